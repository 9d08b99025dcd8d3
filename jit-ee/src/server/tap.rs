//! Hearing what a JIT reports through `reportMetadata` while it works for a real runtime, which ignores that call.

use std::cell::RefCell;
use std::ffi::CStr;
use std::ptr::NonNull;

use super::effects::bytes_at;
use crate::JitInfo;
use crate::types::*;
use crate::vtable::*;

#[repr(C)]
struct Tap<'a> {
    vtable: &'static Vtable,
    runtime: JitInfo<'a>,
    metadata: RefCell<Vec<(String, Vec<u8>)>>,
}

/// Gives `compile` a stand-in for `runtime`, and returns its result and the keys and values reported to the stand-in.
pub fn listen<'a, T>(runtime: JitInfo<'a>, compile: impl FnOnce(JitInfo<'_>) -> T) -> (T, Vec<(String, Vec<u8>)>) {
    let tap =
        Tap { vtable: &Vtable { report_metadata: note_metadata, ..FORWARDING }, runtime, metadata: RefCell::default() };
    // SAFETY: a tap starts with its vtable, and hands out only what the runtime does.
    let result = compile(unsafe { JitInfo::new(NonNull::from(&tap).cast()) });
    (result, tap.metadata.into_inner())
}

unsafe extern "C-unwind" fn note_metadata(this: This, key: Text, value: Bytes, length: usize) {
    // SAFETY: this is a tap's vtable, the key is terminated, and the length is that of the value.
    let (tap, key, value) = unsafe { (this.cast::<Tap>().as_ref(), CStr::from_ptr(key), bytes_at(value, length)) };
    tap.metadata.borrow_mut().push((key.to_string_lossy().into_owned(), value.to_vec()));
}

macro_rules! forward {
    ($rust:ident [$($name:ident: $ty:ty),* $(,)?] -> $result:ty) => {
        #[allow(clippy::extra_unused_lifetimes, reason = "only some rows have outputs that borrow")]
        unsafe extern "C-unwind" fn $rust<'a>(this: This, $($name: $ty),*) -> $result {
            // SAFETY: this is a tap's vtable, and the runtime takes the same arguments.
            unsafe {
                let runtime = this.cast::<Tap<'a>>().as_ref().runtime;
                call!(runtime.$rust($($name),*))
            }
        }
    };
    ($rust:ident ($($in:ident: $ty:ty),* $(=> $($out:ident: $out_ty:ty),* $(; $last:ident: $last_ty:ty)?)?) -> $result:ty) => {
        forward!($rust [$($in: $ty,)* $($($out: *mut $out_ty,)* $($last: $last_ty)?)?] -> $result);
    };
}

macro_rules! forwarding_vtable {
    ($($slot:literal $name:ident $rust:ident $role:ident $parameters:tt -> $result:tt;)*) => {
        $(forward!($rust $parameters -> $result);)*

        const FORWARDING: Vtable = Vtable { $($rust),* };
    };
}

questions!(forwarding_vtable);
