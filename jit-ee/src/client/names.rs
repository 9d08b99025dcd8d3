//! The questions that give names.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use super::JitInfo;
use crate::types::*;
use crate::vtable::Text;

/// A class's name in metadata, such as ``Vector128`1``. Arrays and pointers have an empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeName<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

/// A method's name in metadata. Parts that do not apply are empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MethodName<'a> {
    /// The namespace of the outermost class in `enclosing`, or else of `class`.
    pub namespace: &'a str,
    /// The classes around a nested class, innermost first.
    pub enclosing: [&'a str; 2],
    pub class: &'a str,
    pub name: &'a str,
}

/// # Safety
/// `text` must be null or a terminated string that lives for `'a`.
#[inline]
unsafe fn to_str<'a>(text: Text) -> &'a str {
    // SAFETY: the caller vouches for it.
    let bytes = if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() };
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8. Nearly every name is, and that takes a fifth of the time to check.
        unsafe { str::from_utf8_unchecked(bytes) }
    } else {
        str::from_utf8(bytes).unwrap_or_default()
    }
}

macro_rules! printers {
    ($($slot:ident($handle:ty)),*) => {$(
        /// Writes as much of the name as fits, and returns that part.
        pub fn $slot(self, handle: $handle, buffer: &mut [u8]) -> &str {
            // SAFETY: the capacity is that of the buffer.
            let length = unsafe { call!(self.$slot(handle, buffer.as_mut_ptr(), buffer.len(), null_mut())) };
            buffer[..length].utf8_chunks().next().map_or("", |chunk| chunk.valid())
        }
    )*};
}

impl<'a> JitInfo<'a> {
    printers!(
        print_class_name(ClassHandle),
        print_method_name(MethodHandle),
        print_field_name(FieldHandle),
        print_object_description(ObjectHandle)
    );

    pub fn get_class_name_from_metadata(self, class: ClassHandle) -> TypeName<'a> {
        let mut namespace = null();
        // SAFETY: the output is writable, and names last for the compile.
        unsafe {
            let name = call!(self.get_class_name_from_metadata(class, &raw mut namespace));
            TypeName { namespace: to_str(namespace), name: to_str(name) }
        }
    }

    pub fn get_method_name_from_metadata(self, method: MethodHandle) -> MethodName<'a> {
        let mut class = null();
        let mut namespace = null();
        let mut enclosing = [null(); 2];
        // SAFETY: the outputs are writable, and names last for the compile.
        unsafe {
            let name = call!(self.get_method_name_from_metadata(
                method,
                &raw mut class,
                &raw mut namespace,
                enclosing.as_mut_ptr(),
                enclosing.len()
            ));
            let enclosing = enclosing.map(|text| to_str(text));
            MethodName { namespace: to_str(namespace), enclosing, class: to_str(class), name: to_str(name) }
        }
    }

    pub fn get_class_assembly_name(self, class: ClassHandle) -> &'a str {
        // SAFETY: names last for the compile.
        unsafe { to_str(call!(self.get_class_assembly_name(class))) }
    }
}
