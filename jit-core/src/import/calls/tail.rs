//! Tail calls: those that the IL demands, and those that the optimiser may make.

use jit_ee::il::Opcode;
use jit_ee::{CallKind, MethodHandle, SigInfo};

use super::{CallOpcode, CallSite};
use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::signatures::Signature;
use crate::import::stack::Item;
use crate::import::types::Ty;
use crate::ir::{Base, Call, CallFlags, Callee, Exit, LocalFlags, Place, Region, Type, Value};

// What the runtime is told about a call that needs its help, and what it answers.
const IS_CALLVIRT: u32 = 1;
const THIS_IS_BYREF: u32 = 2;
const STORES_TARGET: u32 = 1;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum TailCall {
    /// The optimiser may make the call a jump, if it is in tail position.
    #[default]
    Optional,
    /// The call has the `tail.` prefix.
    Explicit,
}

impl Importer<'_, '_, '_> {
    /// Whether the method being compiled returns right after the current instruction.
    #[inline]
    pub(super) fn is_in_tail_position(&self) -> bool {
        let next = self.frame.il.get(self.frame.next as usize);
        self.frame.site.is_tail && next == Some(&(Opcode::Ret as u8)) && self.region() == Region::BODY
    }

    pub(super) fn tail_call_flags(
        &mut self,
        site: Option<&CallSite>,
        tail: TailCall,
        signature: &Signature,
    ) -> Result<CallFlags> {
        let demanded = tail == TailCall::Explicit;
        let wanted = self.session.optimize && self.session.options.enable.tail_calls && !self.root.has_pinned_locals;
        let possible = (demanded || wanted)
            && self.is_in_tail_position()
            && site.is_none_or(|site| site.opcode != CallOpcode::New)
            && (demanded || signature.result == self.frame.result)
            && self.stack.len() == signature.params.len();
        if !possible {
            let declined = demanded && self.frame.site.is_tail;
            return if declined {
                Err(Error::Declined("a tail. prefix on a call that is not in tail position"))
            } else {
                Ok(CallFlags::empty())
            };
        }
        // The stock JIT too makes this a plain call, even where the result would only widen: a chain of slow tail calls
        // shares one buffer for its result, which has the size that the first caller expects.
        if demanded && !self.is_returned_alike(signature.result) {
            return Ok(CallFlags::empty());
        }
        // Nor does the stock JIT end a frame that holds a buffer from `localloc`, since the callee may be using that.
        if demanded && self.frame.scan.has_localloc {
            return Ok(CallFlags::empty());
        }
        let declared = site.map_or(MethodHandle::NULL, |site| site.token.method);
        // A guarded call may be a jump wherever the virtual call may.
        let exact = site
            .filter(|site| site.info.kind == CallKind::DIRECT && !site.is_guarded)
            .map_or(MethodHandle::NULL, |site| site.info.method);
        // It is the frame of the method being compiled that would end. An inlinee has none, and demands no tail call.
        Ok(match (self.runtime.can_tail_call(self.root.method, declared, exact, demanded), demanded) {
            (false, _) => CallFlags::empty(),
            (true, true) => CallFlags::MUST_TAIL,
            (true, false) => CallFlags::MAY_TAIL,
        })
    }

    /// Whether a result of this type is, bit for bit and register for register, one of the method's own result type.
    pub(super) fn is_returned_alike(&mut self, result: Ty) -> bool {
        let own = self.frame.result;
        let have_same_references = match (result, own) {
            _ if result == own => return true,
            // A struct is not extended to 32 bits.
            (Ty::Struct(_), Ty::Scalar(own)) if own.is_small() => return false,
            (Ty::Struct(a), Ty::Struct(b)) => self.layout(a).gc_slots == self.layout(b).gc_slots,
            _ => true,
        };
        have_same_references
            && self.types.size_of(result) == self.types.size_of(own)
            && self.result_registers(result) == self.result_registers(own)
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

    pub(super) fn tail_call_method_slowly(
        &mut self,
        site: &CallSite,
        signature: Signature,
        context: Option<Value>,
    ) -> Result<()> {
        if site.is_constrained {
            return Err(Error::Declined("a constrained tail call with arguments on the stack"));
        }
        self.check_this(site)?;
        let position = self.top(signature.params.len())?;
        self.tail_call_slowly(Some(site), &site.info.sig, signature, context, |this| match site.info.kind {
            CallKind::DIRECT => {
                this.constant_lookup(this.runtime.get_function_fixed_entry_point(site.info.method, false))
            }
            CallKind::CODE_POINTER => this.look_up(&site.info.lookup),
            _ => this.this_value(position).and_then(|object| this.virtual_function(object, &site.token)),
        })
    }

    /// A tail call whose arguments do not fit the caller's frame. A stub saves them, and the runtime's dispatcher makes
    /// the call, after unwinding to an earlier dispatcher if this method was called by one.
    pub(super) fn tail_call_slowly(
        &mut self,
        site: Option<&CallSite>,
        sig: &SigInfo,
        mut signature: Signature,
        context: Option<Value>,
        target: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<()> {
        let this = signature.has_this.then(|| self.peek(signature.params.len() - 1)).transpose()?;
        let is_byref = matches!(this, Some(Item::Value(this, _)) if self.type_of(this) != Type::Ref);
        let is_virtual = site.is_some_and(|site| site.opcode == CallOpcode::Virtual);
        let flags = if is_virtual { IS_CALLVIRT } else { 0 } | if is_byref { THIS_IS_BYREF } else { 0 };
        let helpers = self.runtime.get_tail_call_helpers(site.map(|site| &site.token), sig, flags);
        let helpers = helpers.ok_or(Error::Declined("an explicit tail call that the runtime has no helpers for"))?;
        if helpers.flags & STORES_TARGET != 0 {
            let target = target(self)?;
            self.push(target);
            signature.params.push(Type::I64.into());
        }
        let result = self.frame.result;
        signature.result = Ty::VOID;
        self.emit_call(Call::new(Callee::Method(helpers.store_args), CallFlags::empty()), &signature, context, &[])?;

        let slot = self.function.new_local(Type::I64, LocalFlags::RESIDENT | LocalFlags::EXPOSED);
        self.function.locals[slot].incoming = Some(crate::isa::abi::RETURN_ADDRESS_SLOT);
        let return_slot = self.function.local_address(slot, 0);
        let call_target =
            self.constant_lookup(self.runtime.get_function_fixed_entry_point(helpers.call_target, false))?;
        let buffer = (result != Ty::VOID).then(|| self.addressable_temporary(result));
        let buffer_address = buffer.map_or_else(|| self.function.int(Type::I64, 0), |(_, address)| address);
        self.stack.extend([return_slot, call_target, buffer_address].map(Item::from));
        signature.params = [Ty::Scalar(Type::I64); 3].into_iter().collect();
        signature.has_this = false;
        self.emit_call(Call::new(Callee::Method(helpers.dispatcher), CallFlags::empty()), &signature, None, &[])?;
        let result = buffer.map(|(place, _)| self.read(place, result));
        self.stack.extend(result);
        Ok(())
    }
}
