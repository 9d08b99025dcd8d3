//! Turns a virtual call into a direct one when the object's class decides it.

use jit_ee::{CallKind, ClassFlags, MethodFlags};

use super::CallSite;
use crate::error::Result;
use crate::import::Importer;
use crate::import::boxing::{Boxed, OBJECT_HEADER_BYTES};
use crate::import::stack::Item;
use crate::session::Counter;

impl<'a> Importer<'_, 'a, '_> {
    pub(super) fn devirtualize(&mut self, site: &mut CallSite<'a>) -> Result<bool> {
        let is_virtual = matches!(site.info.kind, CallKind::VIRTUAL_STUB | CallKind::VIRTUAL_VTABLE);
        if !(is_virtual && self.session.optimize && self.session.options.enable.devirtualization) {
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
        let (mut method, mut flags) = (found.method, self.runtime.get_method_attribs(found.method));
        if !is_final && !flags.contains(MethodFlags::FINAL) {
            return Ok(false);
        }
        if self.runtime.is_value_class(self.runtime.get_method_class(method)) {
            match self.runtime.get_unboxed_entry(method) {
                (unboxed, needs_context) if !unboxed.is_null() && !needs_context.get() => {
                    self.unbox_this(position)?;
                    (method, flags) = (unboxed, self.runtime.get_method_attribs(unboxed));
                }
                // The unboxing stub has no IL to inline.
                _ => flags |= MethodFlags::DONT_INLINE,
            }
        }
        let info = &mut site.info;
        (info.kind, info.method, info.method_flags, info.context) =
            (CallKind::DIRECT, method, flags, found.exact_context);
        info.null_instance_check = true.into();
        self.session.count(Counter::Devirtualized, 1);
        Ok(true)
    }

    /// Replaces a box by the address of its contents. One that nothing else has seen is never allocated.
    fn unbox_this(&mut self, position: usize) -> Result<()> {
        let address = match self.stack[position] {
            Item::Boxed(boxed) => {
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
}
