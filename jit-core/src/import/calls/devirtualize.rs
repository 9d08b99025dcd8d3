//! Turns a virtual call into a direct one when the object's class decides it.

use jit_ee::{ArgList, CallKind, ClassFlags, CorInfoType, MethodFlags, SigInfo};

use super::{CallSite, TailCall};
use crate::error::Result;
use crate::import::Importer;
use crate::import::boxing::{Boxed, OBJECT_HEADER_BYTES};
use crate::import::stack::Item;
use crate::import::types::Ty;
use crate::ir::{Op, Type};
use crate::session::Counter;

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
        let class_flags = self.runtime.get_class_attribs(class);
        let is_final = exact || (class_flags.contains(ClassFlags::FINAL) && !class_flags.contains(ClassFlags::ARRAY));
        // A derived class can implement an interface anew, whatever is sealed above it.
        let may_resolve = is_final || (site.info.kind == CallKind::VIRTUAL_VTABLE && class != site.token.class);
        if !may_resolve || class_flags.contains(ClassFlags::INTERFACE) {
            return Ok(false);
        }
        let resolved =
            self.runtime.resolve_virtual_method(site.info.method, class, site.info.context, Some(&site.token));
        let Some(found) =
            resolved.filter(|found| !found.is_instantiating_stub.get() && !found.was_array_interface.get())
        else {
            return Ok(false);
        };
        let mut method = found.method;
        let mut flags = self.runtime.get_method_attribs(found.method);
        if !is_final && !flags.contains(MethodFlags::FINAL) {
            return Ok(false);
        }
        if self.runtime.is_value_class(self.runtime.get_method_class(method)) {
            match self.runtime.get_unboxed_entry(method) {
                (unboxed, needs_context) if !unboxed.is_null() && !needs_context.get() => {
                    self.unbox_this(site, position)?;
                    method = unboxed;
                    flags = self.runtime.get_method_attribs(unboxed);
                }
                // The unboxing stub has no IL to inline.
                _ => flags |= MethodFlags::DONT_INLINE,
            }
        }
        let info = &mut site.info;
        info.kind = CallKind::DIRECT;
        info.method = method;
        info.method_flags = flags;
        info.context = found.exact_context;
        info.null_instance_check = true.into();
        self.session.count(Counter::Devirtualized, 1);
        Ok(true)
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
