//! Turns a virtual call into a direct one when the object's class decides it.

use jit_ee::{
    ArgList, CallKind, ClassFlags, ClassHandle, ContextHandle, CorInfoType, Devirtualization, MethodFlags,
    MethodHandle, SigInfo,
};

use super::{CallSite, TailCall};
use crate::error::Result;
use crate::import::Importer;
use crate::import::boxing::{Boxed, OBJECT_HEADER_BYTES};
use crate::import::stack::Item;
use crate::import::types::Ty;
use crate::ir::{Op, Type};
use crate::session::Counter;

/// How a class relates to that of an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Certainty {
    OrDerived,
    Exact,
}

#[derive(Clone, Copy)]
pub struct Override {
    pub method: MethodHandle,
    pub flags: MethodFlags,
    context: ContextHandle,
    /// See [`CallSite::instantiation`].
    instantiation: Option<u64>,
    /// Whether it takes the address of a box's contents.
    unboxes: bool,
}

impl<'a> Importer<'_, 'a, '_> {
    pub(super) fn devirtualize(&mut self, site: &mut CallSite<'a>) -> Result<bool> {
        let is_virtual = matches!(site.info.kind, CallKind::VIRTUAL_STUB | CallKind::VIRTUAL_VTABLE);
        // An explicit tail call stays as it is. A box must outlive the frame then, and the runtime's helpers for slow tail
        // calls go by the token.
        if !(is_virtual && self.session.optimize && self.session.options.enable.devirtualization)
            || site.tail == TailCall::Explicit
        {
            return Ok(false);
        }
        let position = self.top(site.argument_count())?;
        let Some((class, exact)) = self.class_of(self.stack[position]) else { return Ok(false) };
        let certainty = if exact { Certainty::Exact } else { Certainty::OrDerived };
        let Some(found) = self.find_override(site, class, certainty) else { return Ok(false) };
        self.session.count(Counter::Devirtualized, 1);
        self.call_override(site, found).map(|()| true)
    }

    /// The method that every object of this class runs for a virtual call.
    pub(super) fn find_override(&self, site: &CallSite, class: ClassHandle, certainty: Certainty) -> Option<Override> {
        let class_flags = self.runtime.get_class_attribs(class);
        // An array may be of another class than it was declared with, but the call's interface alone decides its method.
        let is_sealed = match class_flags.contains(ClassFlags::ARRAY) {
            true => !class_flags.contains(ClassFlags::SHARED_INST) && site.info.kind == CallKind::VIRTUAL_STUB,
            false => class_flags.contains(ClassFlags::FINAL),
        };
        let is_final = certainty == Certainty::Exact || is_sealed;
        // A derived class can implement an interface anew, whatever is sealed above it.
        let may_resolve = is_final || (site.info.kind == CallKind::VIRTUAL_VTABLE && class != site.token.class);
        if !may_resolve || class_flags.contains(ClassFlags::INTERFACE) {
            return None;
        }
        let found =
            self.runtime.resolve_virtual_method(site.info.method, class, site.info.context, Some(&site.token))?;
        if found.was_array_interface.get() {
            return self.array_override(site, &found);
        }
        let method = Some(found.method).filter(|_| !found.is_instantiating_stub.get())?;
        let flags = self.runtime.get_method_attribs(method);
        let plain = Override { method, flags, context: found.exact_context, instantiation: None, unboxes: false };
        if !is_final && !flags.contains(MethodFlags::FINAL) {
            return None;
        }
        if !self.runtime.is_value_class(self.runtime.get_method_class(method)) {
            return Some(plain);
        }
        let (method, needs_class) = self.runtime.get_unboxed_entry(method);
        if method.is_null() || needs_class.get() && class_flags.contains(ClassFlags::SHARED_INST) {
            // The unboxing stub has no IL to inline.
            return Some(Override { flags: flags | MethodFlags::DONT_INLINE, ..plain });
        }
        let instantiation = needs_class.get().then_some(class.0);
        Some(Override { method, flags: self.runtime.get_method_attribs(method), instantiation, unboxes: true, ..plain })
    }

    /// Arrays implement `IList<T>` and its kin by generic methods of a helper class.
    fn array_override(&self, site: &CallSite, found: &Devirtualization) -> Option<Override> {
        let mut method = found.method;
        let mut instantiation = None;
        if found.is_instantiating_stub.get() {
            let (shared, exact, _) = self.runtime.get_instantiated_entry(method);
            method = shared.non_null()?;
            instantiation = Some(exact.non_null()?.0);
        }
        // The runtime answers for the array's own element type, but an array has the interfaces of others too.
        let sig = self.runtime.get_method_info(method, found.exact_context)?.args;
        let fits = sig.method_instantiation() == site.info.sig.class_instantiation()
            && sig.has_type_arg() == instantiation.is_some();
        let flags = self.runtime.get_method_attribs(method);
        fits.then_some(Override { method, flags, context: found.exact_context, instantiation, unboxes: false })
    }

    /// Makes the site a direct call.
    pub(super) fn call_override(&mut self, site: &mut CallSite, found: Override) -> Result<()> {
        let position = self.top(site.argument_count())?;
        site.is_on_new_object = self.is_new_object(self.stack[position].known());
        if found.unboxes {
            self.unbox_this(site, position)?;
        }
        site.instantiation = found.instantiation;
        let info = &mut site.info;
        info.kind = CallKind::DIRECT;
        info.method = found.method;
        info.method_flags = found.flags;
        info.context = found.context;
        info.null_instance_check = true.into();
        Ok(())
    }

    /// Replaces a box by the address of its contents. One that nothing else has seen is not allocated, unless that
    /// address may be needed for longer than the call.
    fn unbox_this(&mut self, site: &CallSite, position: usize) -> Result<()> {
        let this = self.stack[position];
        let address = match this {
            Item::Boxed(boxed) if !self.may_outlive_frame(site)? => {
                let Boxed { contents, ty, .. } = self.boxes[boxed];
                self.address_of_copy(contents, ty)?
            }
            item => {
                let object = self.value_of(item)?;
                let place = self.dereference(object, OBJECT_HEADER_BYTES);
                self.checked_address(place)
            }
        };
        self.stack[position] = address.into();
        Ok(())
    }

    /// Whether the `this` of a call may be used after this frame, or this turn of a loop, has ended. A byref can leave
    /// a callee only as its result, within a ref struct that is its result, or within one that it was given to fill.
    fn may_outlive_frame(&mut self, site: &CallSite) -> Result<bool> {
        let sig = &site.info.sig;
        let returns_byref = match self.result_of(sig)?.0 {
            Ty::Scalar(ty) => ty == Type::ByRef,
            Ty::Struct(ty) => self.layout(ty).byref_like,
        };
        let mut escapes = returns_byref;
        let mut position = self.top(sig.arg_count.into())?;
        self.for_each_declared(sig, |this, parameter| {
            let is_pointer = matches!(parameter.declared, CorInfoType::BYREF | CorInfoType::PTR);
            escapes = escapes || is_pointer && this.points_to_ref_struct(this.stack[position], sig, parameter.position);
            position += 1;
            Ok(())
        })?;
        Ok(escapes)
    }

    /// Whether an argument, of a parameter that is a byref or a pointer, may point to a ref struct.
    fn points_to_ref_struct(&self, argument: Item, sig: &SigInfo, parameter: ArgList) -> bool {
        if let Item::Value(address, _) = argument
            && let Op::LocalAddress { local, .. } = self.function[address].op
        {
            return self.function.locals[local].layout.is_some_and(|layout| self.function.layouts[layout].byref_like);
        }
        match self.runtime.get_child_type(self.runtime.get_arg_class(sig, parameter)) {
            (CorInfoType::VALUECLASS, class) => self.runtime.get_class_attribs(class).contains(ClassFlags::BYREF_LIKE),
            (kind, _) => kind == CorInfoType::REFANY,
        }
    }
}
