//! `jmp`: a tail call with the method's own arguments.
//!
//! The target has the same signature, so it looks for each argument where this method got it. Those that came on the
//! stack therefore live there throughout, and only those that came in registers are passed.

use jit_ee::{ClassHandle, Token, TokenKind};

use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::stack::{Item, WRONG_TYPE};
use crate::import::types::Ty;
use crate::ir::{Call, CallFlags, Callee, ContextKind, Flags, Local, LocalFlags, Location, Op, Place, Type, Value};

impl Importer<'_, '_, '_> {
    pub(in crate::import) fn import_jmp(&mut self, token: Token) -> Result<()> {
        self.check_return()?;
        let method = self.resolve(token, TokenKind::METHOD).method;
        let sig = self.runtime.get_method_sig(method, ClassHandle::NULL);
        let mut signature = self.signature(&sig)?;
        let arguments = self.frame.scan.arguments;
        if !self.stack.is_empty() || signature.params.len() != arguments || self.root.has_epilogue() {
            return Err(Error::BadCode("jmp to a method of another signature"));
        }
        if !self.is_returned_alike(signature.result) {
            return Err(WRONG_TYPE);
        }
        if sig.has_type_arg() || self.root.generic_context.is_some_and(|context| context.kind != ContextKind::This) {
            return Err(Error::Declined("jmp with a hidden instantiation argument"));
        }
        signature.params.clear();
        for index in 0..arguments {
            signature.params.extend(self.hand_on_argument(index)?);
        }
        self.emit_call(Call::new(Callee::Method(method), CallFlags::MUST_TAIL), &signature, None, &[])
    }

    /// Keeps the address of the caller's copy of the argument that is being received, which the target will be given.
    pub(in crate::import) fn keep_address_for_jmp(&mut self, address: Value) {
        let holder = self.function.new_local(Type::I64, LocalFlags::RESIDENT | LocalFlags::EXPOSED);
        if let Op::Param(Location::Stack(offset)) = self.function[address].op {
            self.function.locals[holder].incoming = Some(offset);
        }
        self.emit().store(Place::local(holder), Type::I64, address);
        self.root.argument_copies.push((self.frame.variables.len(), holder));
    }

    /// Puts an argument's current value where the target looks for it. If that is a register, pushes the value and
    /// returns its type.
    fn hand_on_argument(&mut self, index: usize) -> Result<Option<Ty>> {
        let variable = self.frame.variables[index];
        if let Some(&(_, holder)) = self.root.argument_copies.iter().find(|copy| copy.0 == index) {
            let address = self.emit().load(Place::local(holder), Type::I64);
            let item = self.variable_item(variable);
            self.write(self.function.place(address, 0, Flags::empty()), variable.ty(), item)?;
            let in_register = self.function.locals[holder].incoming.is_none();
            self.stack.extend(in_register.then(|| Item::from(address)));
            return Ok(in_register.then_some(Type::I64.into()));
        }
        if let Some(local) = variable.local().filter(|&local| self.function.locals[local].incoming.is_some()) {
            self.keep_reported(local);
            return Ok(None);
        }
        self.push_variable(index);
        Ok(Some(variable.ty()))
    }

    /// The collector is told only of the locals that the code mentions, so one that holds references gets a mention.
    fn keep_reported(&mut self, local: Local) {
        let data = self.function.locals[local];
        let reference = match data.layout {
            Some(layout) => self.function.layouts[layout].gc_slots.first().copied(),
            None => data.ty.is_gc().then_some((0, data.ty)),
        };
        if let Some((offset, ty)) = reference {
            self.emit().load(Place::local(local).at(offset as i32).with(Flags::VOLATILE), ty);
        }
    }
}
