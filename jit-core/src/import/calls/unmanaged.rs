//! Calls to native code. A `call` of a P/Invoke method goes through the runtime's IL stub, whose `calli` ends up here.

use jit_ee::{CompileFlags, Helper, MethodHandle, SigInfo, UnmanagedCallConv};

use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::signatures::Signature;
use crate::import::stack::Known;
use crate::import::types::Ty;
use crate::ir::{
    Argument, Call, CallFlags, Callee, Flags, Layout, LocalFlags, Location, Place, Region, Role, Transition, Type,
    Value,
};

impl Importer<'_, '_, '_> {
    /// Returns whether the transition to preemptive mode is suppressed.
    pub(in crate::import) fn check_unmanaged_convention(
        &self,
        method: MethodHandle,
        sig: Option<&SigInfo>,
    ) -> Result<bool> {
        match self.runtime.get_unmanaged_call_conv(method, sig) {
            (UnmanagedCallConv::SWIFT, _) => Err(Error::Declined("the Swift calling convention")),
            (_, suppressed) => Ok(suppressed.get()),
        }
    }

    pub(super) fn call_unmanaged(&mut self, sig: &SigInfo, mut signature: Signature, target: Value) -> Result<()> {
        let suppressed = self.check_unmanaged_convention(MethodHandle::NULL, Some(sig))?;
        let in_stub = self.root.flags.contains(CompileFlags::IL_STUB) && self.frame.is_root();
        // After a catch in this frame, the runtime would leave the frame record linked.
        let is_plain = || {
            self.region() == Region::BODY && !self.runtime.pinvoke_marshaling_required(MethodHandle::NULL, Some(sig))
        };
        if !in_stub && !is_plain() {
            return self.call_through_stub(sig, &signature, target);
        }
        // Native code expects small arguments to be extended, and does not extend a small result.
        for (position, &ty) in (self.top(signature.params.len())?..).zip(&signature.params) {
            if matches!(ty, Ty::Scalar(ty) if ty.is_small()) {
                self.stack[position] = self.conform(self.stack[position], ty)?;
            }
        }
        signature.result_known = Known::Nothing;
        if suppressed {
            self.emit_call(Call::new(Callee::Indirect, CallFlags::empty()), &signature, None, &[target])?;
            self.call_void_helper(Helper::POLL_GC, &[], CallFlags::empty());
        } else {
            self.call_preemptively(&signature, target)?;
        }
        if matches!(signature.result, Ty::Scalar(ty) if ty.is_small()) {
            let result = self.pop()?;
            let result = self.conform(result, signature.result)?;
            self.push(result);
        }
        Ok(())
    }

    /// Lets the runtime make a stub that marshals for this signature.
    fn call_through_stub(&mut self, sig: &SigInfo, signature: &Signature, target: Value) -> Result<()> {
        let cookie = self.function.address(self.runtime.get_cookie_for_pinvoke_calli_sig(sig).0);
        let mut call = Call::new(Callee::Helper(Helper::PINVOKE_CALLI), CallFlags::empty());
        call.arguments.extend(
            [Location::PInvokeTarget, Location::PInvokeCookie].map(|location| Argument { location, role: Role::Value }),
        );
        self.emit_call(call, signature, None, &[target, cookie])
    }

    /// Links a frame record to the thread for the time of the call, so that the collector can walk past the native frames.
    fn call_preemptively(&mut self, signature: &Signature, target: Value) -> Result<()> {
        let info = self.runtime.get_ee_info();
        let offsets = info.inlined_call_frame;
        let resident = LocalFlags::RESIDENT | LocalFlags::EXPOSED;
        let layout = self.function.layouts.push(Layout::opaque(offsets.size_with_secret_arg));
        let frame = self.function.new_struct_local(layout, resident);
        let thread_local = self.function.new_local(Type::I64, resident);
        let field = |offset: u32| Place::local(frame).at(offset as i32);

        // The runtime finds a stub's method through its hidden argument.
        let context = self.stub_context_or_zero()?;
        self.emit().store(field(offsets.secret_arg_offset), Type::I64, context);
        let record = self.function.local_address(frame, 0);
        let thread = self.call_helper(Helper::INIT_PINVOKE_FRAME, &[record], Type::I64, CallFlags::empty());
        self.emit().store(field(offsets.call_target_offset), Type::I64, context);
        self.emit().store(Place::local(thread_local), Type::I64, thread);
        let top_frame = self.function.place(thread, info.thread_frame_offset as i32, Flags::VOLATILE);
        self.emit().store(top_frame, Type::I64, record);

        let transition = Transition {
            frame,
            thread: thread_local,
            stack_pointer_offset: offsets.call_site_sp_offset,
            frame_pointer_offset: offsets.saved_fp_offset,
            return_address_offset: offsets.return_address_offset,
            mode_offset: info.gc_state_offset,
            trap: self.runtime.get_addr_of_capture_thread_global().0,
        };
        let call = Call { transition: Some(Box::new(transition)), ..Call::new(Callee::Indirect, CallFlags::empty()) };
        self.emit_call(call, signature, None, &[target])?;
        let previous = self.emit().load(field(offsets.link_offset), Type::I64);
        self.emit().store(top_frame, Type::I64, previous);
        Ok(())
    }
}
