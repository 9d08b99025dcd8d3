//! An `ICorJitInfo` of one version that stands for one of another.
//!
//! The recorder sees a foreign runtime through one bridge, and a foreign JIT sees a server through another. Every
//! parameter and result of the interface is an integer or a pointer, so a call is passed on as the values of registers.

mod host;
mod values;

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

use self::values::Room;
use super::translation::{MAX_SLOTS, Route, Target, Way};
use super::{Arguments, OwnQuestion, Struct, Translation};
use crate::vtable::This;
use crate::{JitInfo, MethodHandle, MethodInfo, Question, unwind};

/// A slot with as many parameters as any has. One that has fewer ignores the rest.
type Slot = unsafe extern "C-unwind" fn(This, u64, u64, u64, u64, u64, u64, u64) -> u64;

/// How many parameters follow `this` in registers, on every machine.
const REGISTER_PARAMETERS: usize = 5;

#[repr(C)]
struct Bridge<'a> {
    vtable: &'a [*const (); MAX_SLOTS],
    translation: &'a Translation,
    /// The way that arguments go.
    way: Way,
    inner: This,
    root: MethodHandle,
    /// What results point to.
    kept: RefCell<Vec<Vec<u8>>>,
}

impl Translation {
    /// Gives `compile` the native view of a foreign runtime and of its request.
    ///
    /// # Safety
    /// `runtime` and `method` must be of this version.
    pub(crate) unsafe fn with_runtime<T>(
        &self,
        runtime: This,
        method: *const u8,
        compile: impl for<'a> FnOnce(JitInfo<'a>, &MethodInfo<'a>) -> T,
    ) -> T {
        let mut native = MethodInfo::default();
        // SAFETY: the caller vouches for the request, and the bridge hands out only what the runtime does or it keeps.
        unsafe {
            self.convert(Struct::MethodInfo, Way::ToNative, method, (&raw mut native).cast());
            self.with_bridge(Way::ToForeign, runtime, native.method, |bridge| compile(JitInfo::new(bridge), &native))
        }
    }

    /// Gives `compile` what a foreign JIT needs in place of `info` and `method`.
    pub(crate) fn for_jit<T>(&self, info: JitInfo, method: &MethodInfo, compile: impl FnOnce(This, *mut u8) -> T) -> T {
        let mut room = Room::EMPTY;
        // SAFETY: the request is native, and the room holds any struct.
        unsafe { self.convert(Struct::MethodInfo, Way::ToForeign, std::ptr::from_ref(method).cast(), room.start()) };
        self.with_bridge(Way::ToNative, info.this, method.method, |bridge| compile(bridge, room.start()))
    }

    fn with_bridge<T>(&self, way: Way, inner: This, root: MethodHandle, body: impl FnOnce(This) -> T) -> T {
        // A slot reads its stack only if its caller has put arguments there.
        let mut vtable = *NARROW.as_flattened().first_chunk().expect("there is one for each slot");
        for (slot, route) in self.routes.iter().enumerate() {
            let (index, count) = match (way, &route.target) {
                (Way::ToNative, _) => (slot, route.parameters.len()),
                (Way::ToForeign, Target::Table(question)) => (*question as usize, route.native_count),
                (Way::ToForeign, Target::Own(_)) => continue,
            };
            if count > REGISTER_PARAMETERS {
                vtable[index] = WIDE.as_flattened()[index];
            }
        }
        let bridge = Bridge { vtable: &vtable, translation: self, way, inner, root, kept: RefCell::default() };
        body(NonNull::from(&bridge).cast())
    }
}

impl Bridge<'_> {
    /// # Safety
    /// `this` must be a live bridge, and the arguments those of the slot.
    #[inline(never)]
    unsafe fn dispatch(this: This, slot: usize, arguments: Arguments) -> u64 {
        // SAFETY: the caller vouches for both.
        unsafe {
            let bridge = this.cast::<Self>().as_ref();
            match bridge.way {
                Way::ToNative => bridge.ask_native(slot, arguments),
                Way::ToForeign => bridge.ask_foreign(slot, arguments),
            }
        }
    }

    /// # Safety
    /// The arguments must be those of the version's `slot`.
    unsafe fn ask_native(&self, slot: usize, arguments: Arguments) -> u64 {
        let Some(route) = self.translation.routes.get(slot) else { unwind::throw() };
        // SAFETY: the route turns the arguments into those of its target.
        unsafe {
            self.follow(route, arguments, |arguments| match &route.target {
                Target::Table(question) => self.call_inner(*question as usize, arguments),
                Target::Own(question) => {
                    let inner = JitInfo::new(self.inner);
                    call!(inner.ask_own(question, &raw const arguments))
                }
            })
        }
    }

    /// A question that the version cannot answer throws, as one does that a recording cannot.
    ///
    /// # Safety
    /// The arguments must be those of the question with this number.
    unsafe fn ask_foreign(&self, question: usize, mut arguments: Arguments) -> u64 {
        let Translation { routes, slots, .. } = self.translation;
        // SAFETY: the caller vouches for the arguments, and the route turns them into those of its slot.
        unsafe {
            let slot = if question == Question::askOwn as usize {
                let wanted = (*(arguments[0] as *const OwnQuestion)).identity();
                arguments = *(arguments[1] as *const Arguments);
                routes.iter().position(|route| matches!(&route.target, Target::Own(own) if own.identity() == wanted))
            } else {
                slots[question]
            };
            let is_answerable = |slot: &usize| !routes[*slot].is_root_only || arguments[0] == self.root.0;
            let Some(slot) = slot.filter(is_answerable) else { unwind::throw() };
            routes[slot].is_used.store(true, Ordering::Relaxed);
            self.follow(&routes[slot], arguments, |arguments| self.call_inner(slot, arguments))
        }
    }

    /// # Safety
    /// The arguments must be those of the route's near end, and `call` must take those of its far end.
    #[inline]
    unsafe fn follow(&self, route: &Route, arguments: Arguments, call: impl Fn(Arguments) -> u64) -> u64 {
        if route.is_plain {
            return call(arguments);
        }
        let mut rooms = [const { MaybeUninit::uninit() }; _];
        // SAFETY: the caller vouches for the arguments, and the rooms last until the outputs are read.
        unsafe {
            let passed = self.pass(route, &arguments, &mut rooms);
            self.bring_back(route, &arguments, &passed, call(passed))
        }
    }

    /// # Safety
    /// The arguments must be those of the inner object's `slot`.
    unsafe fn call_inner(&self, slot: usize, [a, b, c, d, e, f, g]: Arguments) -> u64 {
        // SAFETY: the object starts with its vtable pointer, and the caller vouches for the rest.
        unsafe { self.inner.cast::<*const Slot>().read().add(slot).read()(self.inner, a, b, c, d, e, f, g) }
    }
}

/// The slots are numbered by two hexadecimal digits, so that a few lines make all of them.
const DIGITS: usize = 16;

unsafe extern "C-unwind" fn narrow<const HIGH: usize, const LOW: usize>(
    this: This,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
) -> u64 {
    // SAFETY: this is a bridge's vtable.
    unsafe { Bridge::dispatch(this, HIGH * DIGITS + LOW, [a, b, c, d, e, 0, 0]) }
}

unsafe extern "C-unwind" fn wide<const HIGH: usize, const LOW: usize>(
    this: This,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    f: u64,
    g: u64,
) -> u64 {
    // SAFETY: this is a bridge's vtable.
    unsafe { Bridge::dispatch(this, HIGH * DIGITS + LOW, [a, b, c, d, e, f, g]) }
}

macro_rules! every_slot {
    ($function:ident) => { every_slot!($function [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15]) };
    ($function:ident $digits:tt) => { every_slot!($function $digits $digits) };
    ($function:ident [$($high:literal)*] $digits:tt) => { [$(every_slot!($function, $high, $digits)),*] };
    ($function:ident, $high:literal, [$($low:literal)*]) => { [$($function::<$high, $low> as *const ()),*] };
}

const NARROW: &[[*const (); DIGITS]; DIGITS] = &every_slot!(narrow);
const WIDE: &[[*const (); DIGITS]; DIGITS] = &every_slot!(wide);
