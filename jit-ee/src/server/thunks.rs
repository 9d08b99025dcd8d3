//! The server's vtable, generated from the table.

use super::effects::*;
use super::own::ask_own;
use super::special::*;
use super::{Server, put};
use crate::Question;
use crate::types::*;
use crate::vtable::{Found, This, Vtable};

macro_rules! thunk {
    ($name:ident $rust:ident $role:ident [$($raw:tt)*] -> $result:tt) => {};
    ($name:ident $rust:ident Effect ($($in:ident: $ty:ty),*) -> ()) => {
        unsafe extern "C-unwind" fn $rust(this: This, $($in: $ty),*) {
            // SAFETY: this is a server's vtable.
            if let Some(runtime) = unsafe { Server::runtime_of(this) } {
                runtime.$rust($($in),*);
            }
        }
    };
    ($name:ident $rust:ident $role:ident
        ($($in:ident: $ty:ty),* $(=> $($out:ident: $out_ty:ty),* $(; $last:ident: $last_ty:ty)?)?) -> $result:tt) => {
        #[allow(clippy::extra_unused_lifetimes, reason = "only some rows have outputs that borrow")]
        unsafe extern "C-unwind" fn $rust<'a>(this: This, $($in: $ty,)* $($($out: *mut $out_ty,)* $($last: $last_ty)?)?) -> $result {
            // SAFETY: this is a server's vtable, the table gives the slot's signature, and outputs are null or writable.
            unsafe {
                let server = Server::<'a>::enter(this);
                let outputs = ($($($out,)*)?);
                let (result, $($($out,)*)?) = server.answer(Question::$name, ($($in,)* $($($last,)?)?), |runtime| {
                    // The runtime leaves parts of its outputs unwritten, so it gets zeroed ones of our own.
                    $($(let mut $out = <$out_ty>::default();)*)?
                    (call!(runtime.$rust($($in,)* $($(&raw mut $out,)* $($last)?)?)), $($($out,)*)?)
                });
                outputs.put_all(($($($out,)*)?));
                result
            }
        }
    };
}

/// A tuple of pointers to outputs.
trait Outputs<Values> {
    /// # Safety
    /// Each pointer must be null or writable.
    unsafe fn put_all(self, values: Values);
}

impl Outputs<()> for () {
    unsafe fn put_all(self, (): ()) {}
}

macro_rules! outputs {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part),*> Outputs<($($part,)*)> for ($(*mut $part,)*) {
            #[inline]
            unsafe fn put_all(self, values: ($($part,)*)) {
                // SAFETY: the caller vouches for them.
                unsafe { $(put(self.$index, values.$index);)* }
            }
        }
    )*};
}

outputs!((A 0) (A 0, B 1) (A 0, B 1, C 2));

macro_rules! server_vtable {
    ($($slot:literal $name:ident $rust:ident $role:ident $parameters:tt -> $result:tt;)*) => {
        $(thunk!($name $rust $role $parameters -> $result);)*

        pub(super) const VTABLE: Vtable = Vtable { $($rust),* };
    };
}

questions!(server_vtable);

/// The vtable of a recording, which may keep some methods' IL to itself.
pub(super) const RECORDING_VTABLE: Vtable =
    Vtable { can_inline: can_inline_unless_withheld, get_method_info: get_method_info_unless_withheld, ..VTABLE };

unsafe extern "C-unwind" fn can_inline_unless_withheld(
    this: This,
    caller: MethodHandle,
    callee: MethodHandle,
) -> InlineResult {
    // SAFETY: this is a server's vtable.
    let server = unsafe { Server::enter(this) };
    server.answer(Question::canInline, (caller, callee), |runtime| {
        let is_withheld = server.policy_says(|policy| policy.withholds_il(callee));
        if is_withheld { InlineResult::FAIL } else { runtime.can_inline(caller, callee) }
    })
}

unsafe extern "C-unwind" fn get_method_info_unless_withheld<'a>(
    this: This,
    method: MethodHandle,
    output: *mut MethodInfo<'a>,
    context: ContextHandle,
) -> bool {
    // SAFETY: this is a server's vtable.
    let server = unsafe { Server::enter(this) };
    let (found, body) = server.answer(Question::getMethodInfo, (method, context), |runtime| {
        let is_withheld = server.policy_says(|policy| policy.withholds_il(method));
        let body = if is_withheld { None } else { runtime.get_method_info(method, context) };
        (body.is_some(), body.unwrap_or_default())
    });
    // SAFETY: the output is writable.
    unsafe { put(output, body) };
    found
}
