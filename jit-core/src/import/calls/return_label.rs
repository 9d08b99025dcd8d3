//! `StubHelpers.NextCallReturnAddress`, which gives the address that the next call will return to.
//!
//! The stubs of slow tail calls record it, so that the callee can tell that a dispatcher is waiting just above it.
//! Reflection's invoke stubs drop it: they only want the next call to stay a call, with a frame of its own.

use super::{CallSite, TailCall};
use crate::error::{Error, Result};
use crate::import::Importer;
use crate::ir::{Call, CallFlags, Inst, Op, Type, Value};

const UNUSUAL: Error = Error::Declined("a return address that belongs to no single plain call");

/// A method has at most one return label.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReturnLabel {
    Unused,
    /// The IL has asked for it, and the next call gets it.
    Awaited,
    Placed,
}

impl Importer<'_, '_, '_> {
    pub(in crate::import) fn next_call_return_address(&mut self) -> Result<Value> {
        if !self.frame.is_root() || self.root.return_label != ReturnLabel::Unused {
            return Err(UNUSUAL);
        }
        self.root.return_label = ReturnLabel::Awaited;
        Ok(self.emit().push(Inst::new(Op::ReturnLabel, Type::I64, [])))
    }

    /// The flags for the call that gets the label.
    pub(super) fn place_return_label(&mut self, tail: TailCall) -> Result<CallFlags> {
        self.root.return_label = ReturnLabel::Placed;
        if tail == TailCall::Explicit { Err(UNUSUAL) } else { Ok(CallFlags::RETURN_LABEL) }
    }

    /// Makes the call as the IL has it: not expanded, not inlined, and not as a jump.
    #[cold]
    pub(super) fn call_with_return_label(&mut self, site: &CallSite) -> Result<()> {
        let flags = self.place_return_label(site.tail)?;
        let context = site.info.sig.has_type_arg().then(|| self.instantiation_argument(site)).transpose()?;
        let signature = self.signature(&site.info.sig)?;
        let (callee, target) = self.dispatch(site, &signature)?;
        self.emit_call(Call::new(callee, flags), &signature, context, target.as_slice())
    }

    /// Fails if the IL keeps a return address that no call has. That of a string's or an array's constructor is one.
    pub(in crate::import) fn check_return_label(&self) -> Result<()> {
        if self.root.return_label != ReturnLabel::Awaited {
            return Ok(());
        }
        let function = &self.function;
        let is_label = |value: Value| function[value].op == Op::ReturnLabel;
        let is_used = function.blocks.iter().any(|block| {
            let operands = block.insts.iter().flat_map(|&value| function.args(value)).copied();
            operands.chain(block.exit_uses()).any(is_label)
        });
        if is_used { Err(UNUSUAL) } else { Ok(()) }
    }
}
