//! The vtable of `ICorJitInfo`, generated from the table.

pub(crate) use crate::interface::{Arguments, OwnQuestion};
use crate::types::*;

/// A NUL-terminated UTF-8 string, or null.
pub(crate) type Text = *const std::ffi::c_char;
pub(crate) type Bytes = *const u8;
pub(crate) type Memory = *mut u8;
pub(crate) type Callback = unsafe extern "C-unwind" fn(Memory);
/// A result that says whether the outputs were written.
pub(crate) type Found = bool;

/// A C++ object: a pointer to a pointer to its vtable.
pub(crate) type This = std::ptr::NonNull<&'static Vtable>;

macro_rules! slot_type {
    ([$($name:ident: $ty:ty),*] -> $result:ty) => {
        unsafe extern "C-unwind" fn(This, $($ty),*) -> $result
    };
    (($($name:ident: $ty:ty),* $(=> $($out:ident: $out_ty:ty),* $(; $last:ident: $last_ty:ty)?)?) -> $result:ty) => {
        for<'a> unsafe extern "C-unwind" fn(This, $($ty,)* $($(*mut $out_ty,)* $($last_ty)?)?) -> $result
    };
}

macro_rules! vtable {
    ($($slot:literal $name:ident $rust:ident $role:ident $parameters:tt -> $result:tt;)*) => {
        #[repr(C)]
        pub(crate) struct Vtable {
            $(pub(crate) $rust: slot_type!($parameters -> $result),)*
        }
    };
}

questions!(vtable);

/// Calls a slot of a [`JitInfo`](crate::JitInfo) with raw arguments.
macro_rules! call {
    ($info:ident.$slot:ident($($argument:expr),* $(,)?)) => {
        ($info.vtable().$slot)($info.this, $($argument),*)
    };
}
