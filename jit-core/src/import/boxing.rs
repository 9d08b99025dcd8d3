//! Boxing and unboxing. A box stays unallocated while its uses can see through it.

use jit_ee::il::Opcode;
use jit_ee::{ClassFlags, ClassHandle, Helper, ResolvedToken, Token, TokenKind, TypeCompare};

use super::Importer;
use super::casts::Cast;
use super::guards;
use super::scan::Access;
use super::stack::{Item, Known, WRONG_TYPE};
use super::types::Ty;
use super::variables::Variable;
use crate::error::{Error, Result};
use crate::ir::{Block, CallFlags, Cond, Flags, LocalFlags, Place, Table, Type, Value, define_index};

define_index!(BoxId, "box");

/// The method table pointer, after which a box's contents start.
pub const OBJECT_HEADER_BYTES: i32 = 8;

#[derive(Clone, Copy)]
pub struct Boxed {
    pub class: ClassHandle,
    /// The class's run-time handle.
    pub handle: Value,
    pub ty: Ty,
    /// A value, or a struct that does not change.
    pub contents: Item,
    /// The box is then null, or one of the underlying type.
    pub nullable: bool,
}

/// The boxes that stack items stand for. Only this module makes one.
#[derive(Default)]
pub struct Boxes(Table<BoxId, Boxed>);

impl std::ops::Index<BoxId> for Boxes {
    type Output = Boxed;

    #[inline]
    fn index(&self, boxed: BoxId) -> &Boxed {
        &self.0[boxed]
    }
}

/// When a box is allocated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allocation {
    /// Only if a use cannot see through it. A struct's contents need a copy of their own meanwhile.
    Deferred,
    Immediate,
}

impl Importer<'_, '_, '_> {
    pub(super) fn import_box(&mut self, token: Token) -> Result<()> {
        use Opcode::*;
        let token = self.resolve_accessible(token, TokenKind::BOX);
        if !self.runtime.is_value_class(token.class) {
            return self.peek(0).map(drop);
        }
        let item = self.pop()?;
        let may_vanish = matches!(
            self.frame.next_opcode(),
            Some(
                Brtrue | BrtrueS | Brfalse | BrfalseS | Ldnull | Isinst | Castclass | UnboxAny | Call | Callvirt | Ret
            )
        );
        let boxed =
            self.box_item(&token, item, if may_vanish { Allocation::Deferred } else { Allocation::Immediate })?;
        self.push(boxed);
        Ok(())
    }

    pub(super) fn box_item(&mut self, token: &ResolvedToken, item: Item, allocation: Allocation) -> Result<Item> {
        let class = token.class;
        let ty = self.class_type(token.class)?;
        let handle = self.handle(token)?;
        let item = self.wrap_scalar(item, ty);
        let contents = self.conform(item, ty)?;
        let nullable = matches!(ty, Ty::Struct(_)) && self.runtime.is_nullable_type(class) == TypeCompare::MUST;
        let may_vanish = allocation == Allocation::Deferred || matches!(contents, Item::Value(..));
        let contents = if may_vanish { self.own(contents).shared() } else { contents };
        let boxed = self.boxes.0.push(Boxed { class, handle, ty, contents, nullable });
        if may_vanish { Ok(Item::Boxed(boxed)) } else { self.allocate_box(boxed) }
    }

    /// The stock JIT boxes a scalar as a struct of the same size, which some compilers use for wrapper types.
    fn wrap_scalar(&mut self, item: Item, ty: Ty) -> Item {
        let (Item::Value(value, _), Ty::Struct(wrapper)) = (item, ty) else { return item };
        let scalar = self.type_of(value);
        let layout = self.layout(wrapper);
        let has_same_references = layout.gc_slot_at(0) == scalar.is_gc().then_some(scalar);
        if scalar.is_vector() || layout.size != scalar.size() || !has_same_references {
            return item;
        }
        let local = self.temporary(wrapper);
        self.emit().store(Place::local(local), scalar, value);
        self.take_temporary(wrapper, local)
    }

    pub(super) fn allocate_box(&mut self, boxed: BoxId) -> Result<Item> {
        let Boxed { class, handle, ty, contents, nullable } = self.boxes[boxed];
        if matches!(ty, Ty::Struct(ty) if self.layout(ty).byref_like) {
            return Err(Error::BadCode("a ref struct is boxed"));
        }
        if nullable {
            let address = self.address_of_copy(contents, ty)?;
            return Ok(self
                .call_helper(Helper::BOX_NULLABLE, &[handle, address], Type::Ref, CallFlags::empty())
                .into());
        }
        let object = self.copy_to_heap(class, handle, contents, ty)?;
        Ok(Item::Value(object, Known::Class { class, exact: true }))
    }

    /// A new object of a value type's class, which holds `contents`.
    fn copy_to_heap(&mut self, class: ClassHandle, handle: Value, contents: Item, ty: Ty) -> Result<Value> {
        let object = self.allocate(class, handle);
        let place = self.function.place(object, OBJECT_HEADER_BYTES, Flags::HEAP);
        // Nothing can have been read from the new object, so the stack needs no spill.
        let stack = std::mem::take(&mut self.stack);
        let written = self.write(place, ty, contents);
        self.stack = stack;
        written.map(|()| object)
    }

    pub(super) fn allocate(&mut self, class: ClassHandle, handle: Value) -> Value {
        let (helper, has_side_effects) = self.runtime.get_new_helper(class);
        let flags =
            if has_side_effects.get() { CallFlags::NO_WRITES } else { CallFlags::NO_WRITES | CallFlags::REMOVABLE };
        if self.profiles.are_read() && self.frame.weight >= guards::LEAST_WEIGHT {
            self.inliner.allocated.push(class);
        }
        let object = self.call_helper(helper, &[handle], Type::Ref, flags | CallFlags::ALLOCATES);
        self.inliner.last_object = Some(object);
        self.non_null(object)
    }

    /// A new local whose address the code will pass around.
    pub(super) fn addressable_temporary(&mut self, ty: Ty) -> (Place, Value) {
        let local = self.new_home(&Variable::new(ty, Known::Nothing, LocalFlags::TEMPORARY));
        self.address_taken.insert(local);
        (Place::local(local), self.function.local_address(local, 0))
    }

    /// A new local that takes the place of a box's contents. Unlike those, it does not outlive the frame.
    fn box_in_frame(&mut self, ty: Ty) -> (Place, Value) {
        let local = self.new_home(&Variable::new(ty, Known::Nothing, LocalFlags::TEMPORARY | LocalFlags::REMOVED_BOX));
        self.address_taken.insert(local);
        (Place::local(local), self.function.local_address(local, 0))
    }

    /// The address of a copy of a box's contents in the frame. The caller must know that it does not escape.
    pub(super) fn address_of_copy(&mut self, item: Item, ty: Ty) -> Result<Value> {
        let (place, address) = self.box_in_frame(ty);
        let stack = std::mem::take(&mut self.stack);
        let written = self.write(place, ty, item);
        self.stack = stack;
        written.map(|()| address)
    }

    /// An integer that is zero if the box would be null.
    pub(super) fn box_is_present(&mut self, boxed: BoxId) -> Value {
        match self.boxes[boxed] {
            Boxed { nullable: true, contents: Item::Struct { place, .. }, .. } => self.emit().load(place, Type::U8),
            _ => self.function.int(Type::I32, 1),
        }
    }

    /// Imports `unbox`, which gives an address, or `unbox.any`, which loads from it.
    pub(super) fn unbox(&mut self, token: Token, access: Access) -> Result<()> {
        let resolved = self.resolve_accessible(token, TokenKind::CLASS);
        if !self.runtime.get_class_attribs(resolved.class).contains(ClassFlags::VALUE_CLASS) {
            return if access == Access::Load { self.cast(&resolved, Cast::CastClass) } else { Err(WRONG_TYPE) };
        }
        if let Item::Boxed(boxed) = self.peek(0)?
            && access == Access::Load
            && self.holds_same_values(self.boxes[boxed].class, resolved.class)
        {
            self.pop()?;
            self.push(self.boxes[boxed].contents);
            return Ok(());
        }
        let ty = self.class_type(resolved.class)?;
        let class = self.handle(&resolved)?;
        let object = self.pop_object()?;
        let place = if self.runtime.get_unbox_helper(resolved.class) == Helper::UNBOX {
            self.check_unbox(object, class);
            self.function.place(object, OBJECT_HEADER_BYTES, Flags::HEAP)
        } else {
            self.unbox_nullable(object, resolved.class, class, ty, access)?
        };
        let item = if access == Access::Load { self.read(place, ty) } else { self.checked_address(place).into() };
        self.push(item);
        Ok(())
    }

    /// No box holds a `Nullable<T>`, so one is made: in the frame if it is read at once, and otherwise on the heap,
    /// since its address may be returned or passed to a tail call.
    fn unbox_nullable(
        &mut self,
        object: Value,
        class: ClassHandle,
        handle: Value,
        ty: Ty,
        access: Access,
    ) -> Result<Place> {
        let (place, address) = self.box_in_frame(ty);
        let join = self.unbox_nullable_in_place(object, handle, place, ty)?;
        self.call_void_helper(Helper::UNBOX_NULLABLE, &[address, handle, object], CallFlags::empty());
        if let Some(join) = join {
            self.emit().jump(join);
            self.block = join;
        }
        if access == Access::Load || matches!(self.frame.next_opcode(), Some(Opcode::Ldobj | Opcode::Ldfld)) {
            return Ok(place);
        }
        let contents = self.read(place, ty);
        let holder = self.copy_to_heap(class, handle, contents, ty)?;
        Ok(self.function.place(holder, OBJECT_HEADER_BYTES, Flags::HEAP))
    }

    /// The `T` of a constant `Nullable<T>`, in code that is worth the bytes to use it.
    pub(super) fn underlying_class(&self, handle: Value) -> Option<ClassHandle> {
        let class = self.constant_class(handle).filter(|_| self.session.optimize && self.frame.weight > 0.0)?;
        let is_nullable =
            self.runtime.is_value_class(class) && self.runtime.is_nullable_type(class) == TypeCompare::MUST;
        is_nullable.then(|| self.runtime.get_type_for_box(class))
    }

    /// Fills a `Nullable<T>` from null or from a box of just `T`, and goes on in a rare block for all other objects.
    /// Returns the block in which the paths are to join.
    fn unbox_nullable_in_place(&mut self, object: Value, handle: Value, place: Place, ty: Ty) -> Result<Option<Block>> {
        let (Ty::Struct(nullable), Some(underlying)) = (ty, self.underlying_class(handle)) else { return Ok(None) };
        let [_, flag, value, ..] = self.layout(nullable).nodes[..] else { return Ok(None) };
        let value_type = self.class_type(underlying)?;
        self.spill_before_write(None);
        self.clear(place, ty);
        let [test, fill, join] = [(); 3].map(|()| self.function.new_block(self.region(), self.frame.weight));
        let other = self.function.new_block(self.region(), 0.0);
        let null = self.function.int(Type::Ref, 0);
        let is_present = self.emit().compare(Cond::Ne, object, null);
        self.emit().branch(is_present, test, join);

        self.block = test;
        let actual = self.load_invariant(object, 0, Type::I64);
        let expected = self.function.address(underlying.0);
        let is_same = self.emit().compare(Cond::Eq, actual, expected);
        self.emit().branch(is_same, fill, other);

        self.block = fill;
        let contents = self.read(self.function.place(object, OBJECT_HEADER_BYTES, Flags::HEAP), value_type);
        self.write(place.at(value.offset as i32), value_type, contents)?;
        let yes = self.function.int(Type::I32, 1);
        self.emit().store(place.at(flag.offset as i32), Type::U8, yes);
        self.emit().jump(join);
        self.block = other;
        Ok(Some(join))
    }

    /// Whether unboxing one class as the other always succeeds, as between an enum and its underlying type.
    fn holds_same_values(&self, a: ClassHandle, b: ClassHandle) -> bool {
        let primitive = self.runtime.get_type_for_primitive_value_class(a);
        (primitive != jit_ee::CorInfoType::UNDEF && primitive == self.runtime.get_type_for_primitive_value_class(b))
            || self.runtime.compare_types_for_equality(a, b) == TypeCompare::MUST
    }

    /// The routine settles the cases in which the classes differ, and throws if they do not fit.
    fn check_unbox(&mut self, object: Value, class: Value) {
        let region = self.region();
        let weight = self.function.blocks[self.block].weight;
        if !self.session.optimize || weight == 0.0 {
            return self.call_void_helper(Helper::UNBOX, &[class, object], CallFlags::NO_WRITES);
        }
        let actual = self.method_table(object);
        let same = self.emit().compare(Cond::Eq, actual, class);
        let slow = self.function.new_block(region, 0.0);
        let join = self.function.new_block(region, weight);
        self.emit().branch(same, join, slow);
        self.block = slow;
        self.call_void_helper(Helper::UNBOX, &[class, object], CallFlags::NO_WRITES);
        self.emit().jump(join);
        self.block = join;
    }
}
