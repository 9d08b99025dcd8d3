//! Delegates that call one instance method: making them without a call, and calling their method directly.

use jit_ee::il::Opcode;
use jit_ee::{CallKind, ClassHandle, ContextHandle, MethodFlags, MethodHandle};

use super::{CallSite, TailCall};
use crate::error::Result;
use crate::import::Importer;
use crate::import::stack::{Item, Known};
use crate::ir::{Call, CallFlags, Callee, Cond, Flags, Type};
use crate::session::Counter;

/// The runtime's constructor for an instance method. It checks the object for null, and stores it and the code.
const CLOSED_CONSTRUCTOR: &str = "CtorClosed";

impl<'a> Importer<'_, 'a, '_> {
    /// Calls the faster constructor that the runtime has for a delegate of a known method, if it has one.
    /// Returns what is then known of the delegate.
    pub(super) fn construct_delegate(&mut self, site: &CallSite) -> Result<Option<Known>> {
        let (2, Known::Function(method)) = (site.info.sig.arg_count, self.peek(0)?.known()) else { return Ok(None) };
        let class = site.token.class;
        let (constructor, args) = self.runtime.get_delegate_ctor(site.info.method, class, method, self.frame.method);
        if constructor == site.info.method {
            return Ok(None);
        }
        // C# duplicates a delegate in order to keep it in a static field.
        let may_stay =
            self.session.optimize && self.frame.weight > 0.0 && self.frame.next_opcode() != Some(Opcode::Dup);
        let is_closed = may_stay && self.runtime.get_method_name_from_metadata(constructor).name == CLOSED_CONSTRUCTOR;
        let known = if is_closed { Known::Delegate { class, method } } else { Known::Class { class, exact: true } };
        if is_closed && matches!(self.peek(1)?.known(), Known::Class { exact: true, .. }) {
            return self.fill_delegate(site, constructor).map(|()| Some(known));
        }
        let mut signature = self.signature(&site.info.sig)?;
        for &extra in args.extra.iter().take_while(|&&extra| extra != 0) {
            let extra = self.function.address(extra);
            self.push(extra);
            signature.params.push(self.type_of(extra).into());
        }
        self.emit_call(Call::new(Callee::Method(constructor), CallFlags::empty()), &signature, None, &[])?;
        Ok(Some(known))
    }

    /// Does the work of the closed constructor in place, so that neither the delegate nor a closure escapes to it.
    fn fill_delegate(&mut self, site: &CallSite, constructor: MethodHandle) -> Result<()> {
        let code = self.pop_as(Type::I64)?;
        let object = self.pop_object()?;
        let delegate = self.pop_object()?;
        if !self.function.is_non_null(object) {
            let null = self.function.int(Type::Ref, 0);
            let is_null = self.emit().compare(Cond::Eq, object, null);
            let refuse = self.function.new_block(self.region(), 0.0);
            let next = self.function.new_block(self.region(), self.frame.weight);
            self.emit().branch(is_null, refuse, next);
            // The constructor throws before it looks at the delegate.
            self.block = refuse;
            let stack = std::mem::replace(&mut self.stack, [null, null, code].map(Item::from).to_vec());
            let signature = self.signature(&site.info.sig)?;
            self.emit_call(Call::new(Callee::Method(constructor), CallFlags::NO_RETURN), &signature, None, &[])?;
            self.stack = stack;
            self.frame.ended = false;
            self.block = next;
        }
        let offsets = self.runtime.get_ee_info();
        let place = self.dereference(delegate, 0).with(Flags::FIELD);
        self.emit().store(place.at(offsets.delegate_instance_offset as i32), Type::Ref, object);
        self.emit().store(place.at(offsets.delegate_target_offset as i32), Type::I64, code);
        Ok(())
    }

    /// Makes the call of a delegate direct, if it was seen to be made.
    pub(super) fn devirtualize_delegate(&mut self, site: &mut CallSite<'a>) -> Result<()> {
        let delegate = self.stack.get(self.top(site.argument_count())?);
        if let Some(Known::Delegate { method, .. }) = delegate.map(|item| item.known())
            && self.session.options.enable.devirtualization
            && site.tail != TailCall::Explicit
            && let Some(flags) = self.flags_of_delegate_target(site, method)
        {
            self.session.count(Counter::Devirtualized, 1);
            self.call_delegate_target(site, method, flags)?;
        }
        Ok(())
    }

    /// `None` unless the method takes just the delegate's object and the arguments of the call.
    pub(super) fn flags_of_delegate_target(&self, site: &CallSite, method: MethodHandle) -> Option<MethodFlags> {
        let flags = self.runtime.get_method_attribs(method);
        let is_special = flags.intersects(MethodFlags::STATIC | MethodFlags::DELEGATE_INVOKE | MethodFlags::INTRINSIC);
        if is_special || self.runtime.is_value_class(self.runtime.get_method_class(method)) {
            return None;
        }
        let sig = self.runtime.get_method_sig(method, ClassHandle::NULL);
        let is_plain = !sig.has_type_arg() && sig.method_instantiation().is_empty();
        (is_plain && sig.arg_count == site.info.sig.arg_count).then_some(flags)
    }

    /// Replaces the delegate by its object, and `Invoke` by the method that it is known to call.
    pub(super) fn call_delegate_target(
        &mut self,
        site: &mut CallSite,
        method: MethodHandle,
        flags: MethodFlags,
    ) -> Result<()> {
        let position = self.top(site.argument_count())?;
        let delegate = self.this_value(position)?;
        let place = self.dereference(delegate, self.runtime.get_ee_info().delegate_instance_offset as i32);
        self.stack[position] = self.emit().load(place.with(Flags::FIELD), Type::Ref).into();
        let info = &mut site.info;
        info.kind = CallKind::DIRECT;
        info.method = method;
        info.method_flags = flags;
        info.context = ContextHandle::of_method(method);
        info.null_instance_check = false.into();
        Ok(())
    }
}
