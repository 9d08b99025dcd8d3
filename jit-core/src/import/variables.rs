//! The arguments and locals of the IL.
//!
//! A variable that can no longer change stands for its value directly, which carries constants, addresses of locals
//! and known classes into inlinees. The others get a local when they are first used.

use jit_ee::{MethodInfo, SigInfo};

use super::Importer;
use super::scan::Usage;
use super::signatures::{Declared, declared_class};
use super::stack::{Item, Known};
use super::types::Ty;
use crate::error::Result;
use crate::ir::{Base, BinaryOp, Flags, Local, LocalFlags, Op, Place, Type};

#[derive(Clone, Copy)]
enum Home {
    /// Nothing has used it yet.
    Unused,
    Local(Local),
    /// It can no longer change, so each load is replaced by this item (copy propagation).
    Fixed(Item),
}

#[derive(Clone, Copy)]
pub struct Variable {
    ty: Ty,
    /// What holds for every value that it can have.
    known: Known,
    flags: LocalFlags,
    home: Home,
}

impl Variable {
    pub fn new(ty: Ty, known: Known, flags: LocalFlags) -> Self {
        Self { ty, known, flags, home: Home::Unused }
    }

    pub fn known(&self) -> Known {
        self.known
    }

    pub fn ty(&self) -> Ty {
        self.ty
    }

    pub fn is_pinned(&self) -> bool {
        self.flags.contains(LocalFlags::PINNED)
    }

    pub fn pinned_local(&self) -> Option<Local> {
        self.local().filter(|_| self.is_pinned())
    }

    /// The local that holds it, if it has one.
    pub fn local(&self) -> Option<Local> {
        match self.home {
            Home::Local(local) => Some(local),
            _ => None,
        }
    }

    /// The item, with the declared class if nothing better is known.
    fn described(&self, item: Item) -> Item {
        match item {
            Item::Value(value, Known::Nothing) => Item::Value(value, self.known),
            _ => item,
        }
    }
}

impl Importer<'_, '_, '_> {
    /// What a reference's declared class says, when the optimiser can use it.
    #[inline]
    pub(super) fn declared_known(&self, sig: &SigInfo, declared: &Declared, usage: Usage) -> Known {
        if self.session.optimize && declared.ty == Ty::REF && usage.loads > 0 {
            declared_class(self.runtime.get_arg_class(sig, declared.position))
        } else {
            Known::Nothing
        }
    }

    /// Declares the current frame's locals, after its arguments.
    pub(super) fn declare_locals(&mut self, method: &MethodInfo) -> Result<()> {
        let is_root = self.frame.is_root();
        self.for_each_declared(&method.locals, |this, declared| {
            let index = this.frame.variables.len();
            let ty = declared.ty;
            let usage = this.frame.scan.variables[index];
            let needs_zero = this.frame.zero_locals && !usage.stored_first && (usage.loads > 0 || usage.addressed);
            let mut flags = if is_root { LocalFlags::empty() } else { LocalFlags::TEMPORARY };
            flags.set(LocalFlags::ZEROED, is_root && needs_zero);
            flags.set(LocalFlags::PINNED, declared.pinned && matches!(ty, Ty::Scalar(ty) if ty.is_gc()));
            let known = this.declared_known(&method.locals, &declared, usage);
            this.frame.variables.push(Variable::new(ty, known, flags));
            if needs_zero && !is_root {
                let place = this.variable_place(index);
                this.clear(place, ty);
            }
            Ok(())
        })
    }

    /// Whether values may flow from the start of the frame to all of it. None reaches a handler.
    fn can_fix_arguments(&self) -> bool {
        self.session.optimize && self.frame.regions.is_none() && !(self.frame.is_root() && self.root.is_synchronized())
    }

    /// Adds the next argument of an inlinee, which starts out as `item`. `declared` gives what its type says.
    #[inline(always)]
    pub(super) fn bind_argument(
        &mut self,
        ty: Ty,
        item: &Item,
        declared: impl FnOnce(&Self, Usage) -> Known,
    ) -> Result<()> {
        let usage = &self.frame.scan.variables[self.frame.variables.len()];
        if let (&Item::Value(value, known), Ty::Scalar(scalar)) = (item, ty)
            && usage.stores == 0
            && !usage.addressed
            && self.frame.regions.is_none()
            && (self.type_of(value) == scalar
                || scalar == Type::ByRef && matches!(self.function[value].op, Op::LocalAddress { .. }))
        {
            let known = if matches!(known, Known::Nothing) { declared(self, *usage) } else { known };
            let home = Home::Fixed(Item::Value(value, known));
            self.frame.variables.push(Variable { ty, known: Known::Nothing, flags: LocalFlags::TEMPORARY, home });
            return Ok(());
        }
        let known = match item.known() {
            known @ Known::Class { exact: true, .. } if usage.stores == 0 && !usage.addressed => known,
            _ => declared(self, *usage),
        };
        let variable = self.bind(Variable::new(ty, known, LocalFlags::TEMPORARY), *usage, *item)?;
        self.frame.variables.push(variable);
        Ok(())
    }

    /// A variable that starts out as `item`.
    pub(super) fn bind(&mut self, mut variable: Variable, usage: Usage, item: Item) -> Result<Variable> {
        if usage.loads == 0 && !usage.addressed {
            return Ok(variable);
        }
        let unchanging = usage.last_store.is_none() && !usage.addressed && self.can_fix_arguments();
        variable.home = match item {
            // A box that is used once can stay unallocated.
            Item::Boxed(_) if unchanging && usage.loads == 1 && !self.frame.scan.has_loops => Home::Fixed(item),
            Item::Struct { ty, place, owned: true }
                if self.is_whole_local(place, ty.into()) && variable.ty == ty.into() =>
            {
                let Base::Local(local) = place.base else { unreachable!("a whole local is a local") };
                self.home_in(local, usage)
            }
            Item::Struct { place, .. } if unchanging && !self.address_taken.may_be_aliased(place.base) => {
                Home::Fixed(self.conform(item, variable.ty)?.shared())
            }
            Item::Value(..) | Item::Boxed(_) | Item::Token { .. } if unchanging => {
                let item = self.conform(item, variable.ty)?;
                Home::Fixed(variable.described(item).shared())
            }
            _ => {
                let local = self.new_home(&variable);
                self.write(Place::local(local), variable.ty, item)?;
                self.home_in(local, usage)
            }
        };
        Ok(variable)
    }

    /// A variable that lives in an existing local.
    pub(super) fn bind_local(&mut self, variable: Variable, usage: Usage, local: Local) -> Variable {
        Variable { home: self.home_in(local, usage), ..variable }
    }

    pub(super) fn is_whole_local(&self, place: Place, ty: Ty) -> bool {
        let (Base::Local(local), Ty::Struct(ty)) = (place.base, ty) else { return false };
        place.offset == 0 && self.function.locals[local].layout == Some(self.types[ty].layout)
    }

    fn home_in(&mut self, local: Local, usage: Usage) -> Home {
        if usage.addressed {
            self.address_taken.insert(local);
        }
        Home::Local(local)
    }

    pub(super) fn new_home(&mut self, variable: &Variable) -> Local {
        match variable.ty {
            Ty::Scalar(ty) => self.function.new_local(ty, variable.flags),
            Ty::Struct(ty) => self.function.new_struct_local(self.types[ty].layout, variable.flags),
        }
    }

    #[inline]
    fn variable_place(&mut self, index: usize) -> Place {
        Place::local(self.variable_local(index))
    }

    #[inline]
    pub(super) fn variable_local(&mut self, index: usize) -> Local {
        match self.frame.variables[index].home {
            Home::Local(local) => local,
            _ => self.new_variable_local(index),
        }
    }

    fn new_variable_local(&mut self, index: usize) -> Local {
        let variable = self.frame.variables[index];
        let local = self.new_home(&variable);
        self.frame.variables[index].home = self.home_in(local, self.frame.scan.variables[index]);
        local
    }

    /// The value of a variable that has one.
    #[inline]
    pub(super) fn variable_item(&mut self, variable: Variable) -> Item {
        match variable.home {
            Home::Fixed(item) => item,
            Home::Local(local) => variable.described(self.read(Place::local(local), variable.ty)),
            Home::Unused => unreachable!("the variable was bound or given a place"),
        }
    }

    #[inline(always)]
    pub(super) fn push_variable(&mut self, index: usize) {
        match &self.frame.variables[index].home {
            Home::Fixed(item) => self.stack.push(*item),
            _ => {
                let item = self.load_variable(index);
                self.stack.push(item);
            }
        }
    }

    #[inline(never)]
    fn load_variable(&mut self, index: usize) -> Item {
        self.variable_place(index);
        self.variable_item(self.frame.variables[index])
    }

    pub(super) fn push_variable_address(&mut self, index: usize) {
        let place = self.variable_place(index);
        let address = self.emit().address_of(place);
        self.push(address);
    }

    pub(super) fn store_variable(&mut self, index: usize, offset: u32) -> Result<()> {
        let item = self.pop()?;
        let variable = self.frame.variables[index];
        let usage = self.frame.scan.variables[index];
        let is_final = self.frame.dominates_rest && usage.last_store == Some(offset) && !usage.addressed;
        // The target of a `jmp` may read the variable from its place.
        if is_final && self.can_fix_arguments() && !variable.is_pinned() && !self.frame.scan.has_jmp {
            let item = self.conform(item, variable.ty)?;
            if matches!(item, Item::Value(..) | Item::Struct { owned: true, .. }) {
                self.frame.variables[index].home = Home::Fixed(variable.described(item).shared());
                return Ok(());
            }
        }
        // A local with one store is null or of the class that was stored.
        let is_only_store = usage.stores == 1 && !usage.addressed && index >= self.frame.scan.arguments;
        let item = self.materialize(item)?;
        if is_only_store
            && self.session.optimize
            && let known @ (Known::Class { .. } | Known::Delegate { .. } | Known::Likely(_)) = item.known()
        {
            self.frame.variables[index].known = known;
        }
        let place = self.variable_place(index);
        if let (true, Item::Value(value, _), Base::Local(local)) = (self.frame.in_loop, item, place.base)
            && let Some((old, _)) = self.function.with_constant(value, BinaryOp::Add)
            && self.function[old].op == (Op::LoadLocal { local, offset: 0, ty: Type::I64 })
        {
            self.function.insts[value].flags |= Flags::STEP;
        }
        self.write(place, variable.ty, item)
    }
}
