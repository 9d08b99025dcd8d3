//! Calls to native code: `calli`, and a `call` of a P/Invoke method that has nothing to marshal. Any other P/Invoke method
//! is called through the runtime's IL stub, whose `calli` ends up here.

use jit_ee::{AccessType, CompileFlags, ConstLookup, Helper, MethodHandle, SigInfo, UnmanagedCallConv};

use super::{CallSite, TailCall};
use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::signatures::Signature;
use crate::import::stack::Known;
use crate::import::types::Ty;
use crate::ir::{
    Argument, Block, Call, CallFlags, Callee, Flags, HandlerKind, Layout, Local, LocalFlags, Location, Place, Position,
    RegionKind, Role, Shortcut, Transition, Type, Value,
};

/// What all the unmanaged calls of a method share.
#[derive(Clone, Copy)]
pub struct FrameRecord {
    pub record: Local,
    /// Holds the thread's address.
    thread: Local,
    /// If not, the first call on each path sets it up, so that a run of the method that makes none pays nothing.
    is_set_up_on_entry: bool,
}

/// Whether the thread goes into preemptive mode for a call, so that a collection need not wait for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GcTransition {
    Made,
    Suppressed,
}

impl Importer<'_, '_, '_> {
    pub(in crate::import) fn check_unmanaged_convention(
        &self,
        method: MethodHandle,
        sig: Option<&SigInfo>,
    ) -> Result<GcTransition> {
        match self.runtime.get_unmanaged_call_conv(method, sig) {
            (UnmanagedCallConv::SWIFT, _) => Err(Error::Declined("the Swift calling convention")),
            (_, suppressed) => Ok(if suppressed.get() { GcTransition::Suppressed } else { GcTransition::Made }),
        }
    }

    pub(super) fn call_unmanaged(&mut self, sig: &SigInfo, signature: Signature, target: Value) -> Result<()> {
        let transition = self.check_unmanaged_convention(MethodHandle::NULL, Some(sig))?;
        let in_stub = self.root.flags.contains(CompileFlags::IL_STUB) && self.frame.is_root();
        if !in_stub && !self.needs_no_stub(MethodHandle::NULL, sig) {
            return self.call_through_stub(sig, &signature, target);
        }
        // The runtime finds a stub's method through its hidden argument.
        let method = self.stub_context_or_zero()?;
        self.call_native(signature, target, method, transition)
    }

    /// Calls the native code of a P/Invoke method without its stub, if that is possible and worth the frame record.
    #[inline(never)]
    pub(super) fn inline_pinvoke(&mut self, site: &CallSite) -> Result<bool> {
        use UnmanagedCallConv as Convention;
        let method = site.info.method;
        let is_wanted = self.session.optimize
            && self.session.options.enable.inline_pinvoke
            && self.frame.weight > 0.0
            && site.tail == TailCall::Optional
            && !site.info.sig.has_this()
            && !self.root.flags.intersects(CompileFlags::PROF_NO_PINVOKE_INLINE | CompileFlags::USE_PINVOKE_HELPERS);
        if !is_wanted {
            return Ok(false);
        }
        let (convention, suppressed) = self.runtime.get_unmanaged_call_conv(method, None);
        if !matches!(convention, Convention::C | Convention::STDCALL)
            || !self.needs_no_stub(method, &site.info.sig)
            || !self.session.decisions.allow(|| format!("inline P/Invoke of {method:?}"))
        {
            return Ok(false);
        }
        let signature = self.signature(&site.info.sig)?;
        let target = self.pinvoke_target(self.runtime.get_address_of_pinvoke_target(method));
        let method = self.function.int(Type::I64, method.0 as i64);
        let transition = if suppressed.get() { GcTransition::Suppressed } else { GcTransition::Made };
        self.call_native(signature, target, method, transition).map(|()| true)
    }

    /// Until the first call has found the native code, the runtime's cell points to a routine that looks for it.
    fn pinvoke_target(&mut self, ConstLookup { access, address }: ConstLookup) -> Value {
        let loads = match access {
            AccessType::VALUE => 0,
            AccessType::POINTER => 1,
            _ => 2,
        };
        let start = self.function.int(Type::I64, address as i64);
        (0..loads).fold(start, |cell, _| {
            let place = self.function.place(cell, 0, Flags::empty());
            self.emit().load(place, Type::I64)
        })
    }

    fn needs_no_stub(&self, method: MethodHandle, sig: &SigInfo) -> bool {
        // After a catch in this frame, the runtime would leave the frame record linked. Nor may a funclet use the record.
        let only_cleans_up = |region| match &self.function.regions[region].kind {
            RegionKind::Body => true,
            RegionKind::Try(handlers) => handlers.iter().all(|handler| handler.kind == HandlerKind::Fault),
            RegionKind::Funclet => false,
        };
        self.function.enclosing(self.region()).all(only_cleans_up)
            && !self.runtime.pinvoke_marshaling_required(method, Some(sig))
    }

    /// `method` is what stack traces show for the native frames.
    fn call_native(
        &mut self,
        mut signature: Signature,
        target: Value,
        method: Value,
        transition: GcTransition,
    ) -> Result<()> {
        // Native code expects small arguments to be extended, and does not extend a small result.
        for (position, &ty) in (self.top(signature.params.len())?..).zip(&signature.params) {
            if matches!(ty, Ty::Scalar(ty) if ty.is_small()) {
                self.stack[position] = self.conform(self.stack[position], ty)?;
            }
        }
        signature.result_known = Known::Nothing;
        if transition == GcTransition::Suppressed {
            self.emit_call(Call::new(Callee::Indirect, CallFlags::empty()), &signature, None, &[target])?;
            self.poll_for_collection();
        } else {
            self.call_preemptively(&signature, target, method)?;
        }
        if matches!(signature.result, Ty::Scalar(ty) if ty.is_small()) {
            let result = self.pop()?;
            let result = self.conform(result, signature.result)?;
            self.push(result);
        }
        Ok(())
    }

    pub(in crate::import) fn poll_for_collection(&mut self) {
        let poll = self.call_helper(Helper::POLL_GC, &[], Type::Void, CallFlags::empty());
        if self.session.optimize {
            self.set_shortcut(
                poll,
                Shortcut::NotSuspending { trap: self.runtime.get_addr_of_capture_thread_global().0 },
            );
        }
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

    /// Links the frame record to the thread for the time of the call, so that the collector can walk past the native frames.
    fn call_preemptively(&mut self, signature: &Signature, target: Value, method: Value) -> Result<()> {
        let info = self.runtime.get_ee_info();
        let offsets = info.inlined_call_frame;
        let frame = self.root.frame_record.get_or_insert_with(|| {
            let resident = LocalFlags::RESIDENT | LocalFlags::EXPOSED;
            let layout = self.function.layouts.push(Layout::opaque(offsets.size_with_secret_arg));
            let record = self.function.new_struct_local(layout, resident);
            FrameRecord { record, thread: self.function.new_local(Type::I64, resident), is_set_up_on_entry: false }
        });
        frame.is_set_up_on_entry |= self.frame.in_loop || self.root.stub_context.is_some();
        let frame @ FrameRecord { record, thread, .. } = *frame;
        let field = |offset: u32| Place::local(record).at(offset as i32);
        let top_frame = |this: &mut Self| {
            let thread = this.emit().load(Place::local(thread), Type::I64);
            this.function.place(thread, info.thread_frame_offset as i32, Flags::VOLATILE)
        };
        // A box among the arguments would be allocated with the record linked.
        for position in self.top(signature.params.len())?..self.stack.len() {
            self.materialize_at(position)?;
        }
        if !frame.is_set_up_on_entry {
            self.fill_frame_record(frame)?;
        }
        self.emit().store(field(offsets.call_target_offset), Type::I64, method);
        let address = self.function.local_address(record, 0);
        let top = top_frame(self);
        self.emit().store(top, Type::I64, address);
        let transition = Transition {
            frame: record,
            thread,
            stack_pointer_offset: offsets.call_site_sp_offset,
            frame_pointer_offset: offsets.saved_fp_offset,
            return_address_offset: offsets.return_address_offset,
            mode_offset: info.gc_state_offset,
            trap: self.runtime.get_addr_of_capture_thread_global().0,
        };
        let call = Call { transition: Some(Box::new(transition)), ..Call::new(Callee::Indirect, CallFlags::empty()) };
        self.emit_call(call, signature, None, &[target])?;
        let previous = self.emit().load(field(offsets.link_offset), Type::I64);
        let top = top_frame(self);
        self.emit().store(top, Type::I64, previous);
        Ok(())
    }

    /// Sets up the frame record before instruction number `position` of the entry block, unless its calls do.
    #[cold]
    pub(in crate::import) fn set_up_frame_record(&mut self, frame: FrameRecord, position: usize) -> Result<()> {
        if frame.is_set_up_on_entry {
            let rest = self.function.blocks[Block::ENTRY].insts.split_off(position);
            self.block = Block::ENTRY;
            self.fill_frame_record(frame)?;
            self.function.blocks[Block::ENTRY].insts.extend(rest);
            self.function.locate_new_values(Position::PROLOG);
        }
        Ok(())
    }

    fn fill_frame_record(&mut self, frame: FrameRecord) -> Result<()> {
        let context = self.stub_context_or_zero()?;
        let secret = self.runtime.get_ee_info().inlined_call_frame.secret_arg_offset;
        self.emit().store(Place::local(frame.record).at(secret as i32), Type::I64, context);
        let record = self.function.local_address(frame.record, 0);
        let thread = self.call_helper(Helper::INIT_PINVOKE_FRAME, &[record], Type::I64, CallFlags::IDEMPOTENT);
        self.emit().store(Place::local(frame.thread), Type::I64, thread);
        Ok(())
    }
}
