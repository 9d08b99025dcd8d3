//! Tail calls: those that the IL demands, and those that the optimiser may make.

use jit_ee::il::{self, Opcode};
use jit_ee::{CallKind, MethodHandle, Token, TokenKind};

use super::CallSite;
use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::types::Signature;
use crate::ir::{Base, Call, CallFlags, Callee, Exit, Place, Region, Value};

impl Importer<'_, '_, '_> {
    /// Whether the method being compiled returns right after the current instruction.
    pub(super) fn is_in_tail_position(&self) -> bool {
        let next = il::decode(self.frame.il, self.frame.next);
        self.frame.site.is_tail && self.region() == Region::BODY && next.is_ok_and(|next| next.opcode == Opcode::Ret)
    }

    pub(super) fn tail_call_flags(
        &mut self,
        site: Option<&CallSite>,
        demanded: bool,
        signature: &Signature,
    ) -> Result<CallFlags> {
        let wanted = self.session.optimize && self.session.options.enable.tail_calls && !self.root.has_pinned_locals;
        let possible = (demanded || wanted)
            && site.is_none_or(|site| site.opcode != super::CallOpcode::New)
            && signature.result == self.frame.result
            && self.stack.len() == signature.params.len()
            && self.is_in_tail_position();
        if !possible {
            let declined = demanded && self.frame.site.is_tail;
            return if declined {
                Err(Error::Declined("an explicit tail call of another shape"))
            } else {
                Ok(CallFlags::empty())
            };
        }
        let declared = site.map_or(MethodHandle::NULL, |site| site.token.method);
        let exact =
            site.filter(|site| site.info.kind == CallKind::DIRECT).map_or(MethodHandle::NULL, |site| site.info.method);
        Ok(match (self.runtime.can_tail_call(self.frame.method, declared, exact, demanded), demanded) {
            (false, _) => CallFlags::empty(),
            (true, true) => CallFlags::MUST_TAIL,
            (true, false) if self.callers.is_empty() => CallFlags::MAY_TAIL,
            (true, false) if self.runtime.can_tail_call(self.root.method, declared, exact, false) => {
                CallFlags::MAY_TAIL
            }
            (true, false) => CallFlags::empty(),
        })
    }

    /// Ends the block after a call that must become a jump.
    pub(super) fn return_results_of(&mut self, call: Value, buffer: Option<Place>) {
        let results: Vec<_> = match buffer {
            Some(Place { base: Base::Address(address), .. }) => self.function.results.iter().map(|_| address).collect(),
            _ => self.function.results_of(call).collect(),
        };
        self.function.blocks[self.block].set_exit(Exit::Return, &results, &[]);
        self.frame.ended = true;
    }

    /// Imports `jmp`, a tail call with the method's own arguments.
    pub(in crate::import) fn import_jump(&mut self, token: Token) -> Result<()> {
        self.check_return()?;
        let method = self.resolve(token, TokenKind::METHOD).method;
        let sig = self.runtime.get_method_sig(method, jit_ee::ClassHandle::NULL);
        let (signature, arguments) = (self.signature(&sig)?, self.frame.scan.arguments);
        let matches = signature.params.len() == arguments && signature.result == self.frame.result;
        if !self.stack.is_empty() || !matches || self.root.has_epilogue() {
            return Err(Error::BadCode("jmp to a method of another signature"));
        }
        if sig.has_type_arg() {
            return Err(Error::Declined("jmp to shared generic code"));
        }
        for index in 0..arguments {
            let argument = self.load_variable(index);
            self.push(argument);
        }
        self.emit_call(Call::new(Callee::Method(method), CallFlags::MUST_TAIL), &signature, None, &[])
    }
}
