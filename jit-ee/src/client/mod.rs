//! The safe client of `ICorJitInfo`: one method per question, none of which allocates.
//!
//! Any question may throw: the exception unwinds through the caller, and [`JitInfo::run_with_error_trap`] stops it.

mod buffers;
mod names;
mod output;

use std::marker::PhantomData;

pub use buffers::Profile;
pub(crate) use buffers::patchpoint_info_size;
pub use names::{MethodName, TypeName};
pub use output::CodeMemory;

use crate::types::*;
use crate::vtable::{This, Vtable};

/// The runtime, as a JIT sees it during one compile.
///
/// A handle passed to it must be one that it gave out.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct JitInfo<'a> {
    pub(crate) this: This,
    compile: PhantomData<&'a ()>,
}

impl<'a> JitInfo<'a> {
    /// # Safety
    /// `this` must be an `ICorJitInfo`, which with all the memory that it hands out must live for `'a`.
    pub(crate) unsafe fn new(this: This) -> Self {
        Self { this, compile: PhantomData }
    }

    #[inline]
    pub(crate) fn vtable(self) -> &'a Vtable {
        // SAFETY: the object is alive, and starts with its vtable pointer.
        unsafe { self.this.read() }
    }
}

/// What a client method returns, as a type or a value: the result and the outputs, with nothing left to unwrap.
macro_rules! returned {
    (type $result:ty;) => { $result };
    (type (); $($out:ty),+) => { returned!(type list $($out),+) };
    (type Found; $($out:ty),+) => { Option<returned!(type list $($out),+)> };
    (type list $only:ty) => { $only };
    (type list $($out:ty),+) => { ($($out),+) };
    (type $result:ty; $($out:ty),+) => { ($result, $($out),+) };
    (value $result:tt $value:ident;) => { $value };
    (value () $value:ident; $($out:ident),+) => {{ let () = $value; ($($out),+) }};
    (value Found $value:ident; $($out:ident),+) => { $value.then_some(($($out),+)) };
    (value $result:tt $value:ident; $($out:ident),+) => { ($value, $($out),+) };
}

macro_rules! client_method {
    ($name:ident $rust:ident [$($raw:tt)*] -> $result:tt) => {};
    ($name:ident $rust:ident
        ($($in:ident: $ty:ty),* $(=> $($out:ident: $out_ty:ty),* $(; $last:ident: $last_ty:ty)?)?) -> $result:tt) => {
        #[doc = concat!("`", stringify!($name), "`", $(", giving", $(" `", stringify!($out), "`",)*)? ".")]
        #[inline]
        pub fn $rust(self, $($in: $ty,)* $($($last: $last_ty)?)?) -> returned!(type $result; $($($out_ty),*)?) {
            $($(let mut $out = <$out_ty>::default();)*)?
            // SAFETY: the table gives the slot's signature, and the outputs are writable.
            let result = unsafe { call!(self.$rust($($in,)* $($(&raw mut $out,)* $($last)?)?)) };
            returned!(value $result result; $($($out),*)?)
        }
    };
}

macro_rules! client {
    ($($slot:literal $name:ident $rust:ident $role:ident $parameters:tt -> $result:tt;)*) => {
        impl<'a> JitInfo<'a> {
            $(client_method!($name $rust $parameters -> $result);)*
        }
    };
}

questions!(client);
