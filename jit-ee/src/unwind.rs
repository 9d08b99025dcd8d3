//! Catching and throwing exceptions that are not Rust panics.
//!
//! The runtime and RyuJIT throw C++ exceptions through our frames, and a replay throws through any JIT.
//! `std::panic::catch_unwind` aborts the process on all of these, and on the panics of another Rust library too. So
//! this module has a frame with a personality routine of its own, which catches anything and can throw it on.

use std::ffi::{c_int, c_void};
use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;

/// The Itanium ABI's `_Unwind_Exception`.
#[repr(C, align(16))]
struct Header {
    class: u64,
    cleanup: Option<unsafe extern "C" fn(c_int, *mut Header)>,
    private: [usize; 2],
}

const SEARCH_PHASE: c_int = 1;
const HANDLER_FRAME: c_int = 4;
const HANDLER_FOUND: c_int = 6;
const INSTALL_CONTEXT: c_int = 7;
const CONTINUE_UNWIND: c_int = 8;
/// DWARF numbers both `rax` and `x0` zero.
const RESULT_REGISTER: c_int = 0;

const OWN_CLASS: u64 = u64::from_ne_bytes(*b"JITREPLY");
const RUST_CLASS: u64 = u64::from_ne_bytes(*b"MOZ\0RUST");

unsafe extern "C-unwind" {
    fn _Unwind_RaiseException(exception: *mut Header) -> c_int;
    fn _Unwind_DeleteException(exception: *mut Header);
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
}

/// Handles every exception, by resuming after the call in [`call_catching`] with the exception as its result.
unsafe extern "C" fn personality(
    _: c_int,
    actions: c_int,
    _: u64,
    exception: *mut Header,
    context: *mut c_void,
) -> c_int {
    if actions & SEARCH_PHASE != 0 {
        HANDLER_FOUND
    } else if actions & HANDLER_FRAME != 0 {
        // SAFETY: the unwinder passed this context.
        unsafe { _Unwind_SetGR(context, RESULT_REGISTER, exception as usize) };
        INSTALL_CONTEXT
    } else {
        CONTINUE_UNWIND
    }
}

type Body = unsafe extern "C-unwind" fn(*mut c_void) -> *mut Header;

/// Returns what `body` returns, or the exception that it throws.
#[unsafe(naked)]
unsafe extern "C-unwind" fn call_catching(argument: *mut c_void, body: Body) -> *mut Header {
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".hidden {personality}",
        ".cfi_personality 0x1b, {personality}",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        "blr x1",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        personality = sym personality,
    );
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".hidden {personality}",
        ".cfi_personality 0x1b, {personality}",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call rsi",
        "pop rcx",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        personality = sym personality,
    );
}

/// A caught exception of any language. Dropping it ends it.
pub struct Exception(NonNull<Header>);

impl Exception {
    fn class(&self) -> u64 {
        // SAFETY: the exception lives until it is dropped.
        unsafe { self.0.as_ref().class }
    }

    /// Whether [`throw`] threw it.
    pub fn is_replayed(&self) -> bool {
        self.class() == OWN_CLASS
    }

    pub fn rethrow(self) -> ! {
        let header = std::mem::ManuallyDrop::new(self).0;
        // SAFETY: the exception is alive, and no longer ours.
        unsafe { _Unwind_RaiseException(header.as_ptr()) };
        // Nothing handles it.
        std::process::abort()
    }
}

impl Drop for Exception {
    fn drop(&mut self) {
        // Deleting the panic of another Rust library aborts the process, so that one is leaked.
        if self.class() != RUST_CLASS {
            // SAFETY: the exception is alive, and ours to end.
            unsafe { _Unwind_DeleteException(self.0.as_ptr()) }
        }
    }
}

/// Runs `body` and catches whatever it throws, except a panic of this library, which passes through.
pub fn catch_foreign<T>(body: impl FnOnce() -> T) -> Result<T, Exception> {
    catch(body).map_err(|exception| if std::thread::panicking() { exception.rethrow() } else { exception })
}

/// Like `std::panic::catch_unwind`, but every exception other than a panic of this library passes through.
pub fn catch_panic<T>(body: impl FnOnce() -> T) -> std::thread::Result<T> {
    catch(body).or_else(|exception| {
        if !std::thread::panicking() {
            exception.rethrow();
        }
        std::panic::catch_unwind(AssertUnwindSafe(|| exception.rethrow()))
    })
}

fn catch<T, F: FnOnce() -> T>(body: F) -> Result<T, Exception> {
    unsafe extern "C-unwind" fn run<T, F: FnOnce() -> T>(state: *mut c_void) -> *mut Header {
        // SAFETY: the argument is the state below.
        let (body, result) = unsafe { &mut *state.cast::<(Option<F>, Option<T>)>() };
        *result = body.take().map(|body| body());
        std::ptr::null_mut()
    }

    let mut state = (Some(body), None::<T>);
    // SAFETY: the callback matches its argument.
    let exception = unsafe { call_catching((&raw mut state).cast(), run::<T, F>) };
    match NonNull::new(exception) {
        Some(header) => Err(Exception(header)),
        None => Ok(state.1.expect("the body returned")),
    }
}

/// Throws an exception that unwinds C++ and Rust frames alike, as the runtime's do.
pub fn throw() -> ! {
    unsafe extern "C" fn free(_: c_int, header: *mut Header) {
        // SAFETY: it is the box below.
        drop(unsafe { Box::from_raw(header) });
    }

    let header = Box::new(Header { class: OWN_CLASS, cleanup: Some(free), private: [0; 2] });
    Exception(Box::leak(header).into()).rethrow()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_foreign_exception_passes_a_panic_catcher_and_runs_destructors() {
        let witness = std::rc::Rc::new(());
        let held = witness.clone();
        let caught = catch_foreign(|| {
            catch_panic(move || {
                let _held = held;
                throw()
            })
        });
        assert!(caught.is_err_and(|exception| exception.is_replayed()));
        assert_eq!(std::rc::Rc::strong_count(&witness), 1);
    }

    #[test]
    fn a_panic_passes_a_foreign_catcher() {
        let caught = catch_panic(|| catch_foreign(|| std::panic::resume_unwind(Box::new(7))).is_ok());
        assert_eq!(caught.unwrap_err().downcast_ref(), Some(&7));
        assert!(!std::thread::panicking());
    }
}
