//! Getting the runtime to load us in place of its JIT, without touching its install folder.
//!
//! A release runtime looks for its JIT only beside itself. So this library is preloaded and stands in for `dlopen`.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use jit_collections::live::Task;
use jit_collections::live::log::WARNING;
use jit_ee::Interface;

use crate::{PLAN, complain, measure};

pub(crate) const JIT_FILE: &str = "libclrjit.so";
pub(crate) const RUNTIME_FILE: &str = "libcoreclr.so";

static REDIRECTED: OnceLock<Redirection> = OnceLock::new();

struct Redirection {
    /// The JIT that the runtime asked for.
    stock: PathBuf,
    interface: &'static Interface,
    /// The path that it got instead.
    replacement: CString,
}

pub(crate) fn stock_jit() -> Option<&'static Path> {
    REDIRECTED.get().map(|redirection| &*redirection.stock)
}

/// The version of the runtime that we are in.
pub(crate) fn interface() -> Option<&'static Interface> {
    REDIRECTED.get().map(|redirection| redirection.interface)
}

/// The real `dlopen`, and the path to give it.
#[repr(C)]
struct Call {
    dlopen: *mut c_void,
    path: *const c_char,
}

/// Jumps to the real `dlopen`, which tells from its return address whose search path applies.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("push rsi", "call {redirect}", "pop rsi", "mov rdi, rdx", "jmp rax", redirect = sym redirect);
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        "stp x1, x30, [sp, #-16]!",
        "bl {redirect}",
        "mov x16, x0",
        "mov x0, x1",
        "ldp x1, x30, [sp], #16",
        "br x16",
        redirect = sym redirect,
    );
}

unsafe extern "C" fn redirect(path: *const c_char) -> Call {
    // SAFETY: the name is terminated.
    let dlopen = unsafe { libc::dlsym(libc::RTLD_NEXT, c"dlopen".as_ptr()) };
    // SAFETY: the path is null or terminated.
    let wanted = (!path.is_null()).then(|| Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes())));
    Call { dlopen, path: wanted.and_then(replacement).map_or(path, CStr::as_ptr) }
}

/// Only the first request for the JIT is the runtime's. The second is ours.
fn replacement(wanted: &Path) -> Option<&'static CStr> {
    if wanted.ends_with(RUNTIME_FILE)
        && let Task::Measure(plan) = &PLAN.as_ref()?.task
    {
        measure::prepare(plan, wanted);
    }
    if !wanted.ends_with(JIT_FILE) || REDIRECTED.get().is_some() || !wanted.with_file_name(RUNTIME_FILE).exists() {
        return None;
    }
    if matches!(PLAN.as_ref()?.task, Task::Measure(_)) && !measure::is_counted() {
        return None;
    }
    let replacement = CString::new(PLAN.as_ref()?.library.as_os_str().as_bytes()).ok()?;
    let Some(interface) = Interface::of_library(wanted) else {
        let known = Interface::known_names();
        complain(&format!("{WARNING}{} is not the JIT of {known}, so its process was left alone", wanted.display()));
        return None;
    };
    Some(&REDIRECTED.get_or_init(|| Redirection { stock: wanted.to_owned(), interface, replacement }).replacement)
}
