//! The requests of Valgrind's tool. They mirror `replay/valgrind-tool/program.c`.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;

use jit_collections::live::measured::MeasurePlan;
use jit_ee::CompiledCode;

use super::threads;
use crate::Failure;

#[repr(u32)]
enum Request {
    Setup = u32::from_be_bytes([b'J', b'P', 0, 0]),
    Detour,
    Compiling,
    Method,
}

#[repr(C)]
struct Setup {
    counts_path: *const c_char,
    process: u64,
    is_narrowed: u64,
    threads: threads::Layout,
}

pub(super) struct MethodFlags {
    /// Start-up is over.
    pub starts_program: bool,
    /// It is one that `-m` names.
    pub opens_scope: bool,
    /// The runtime may use its memory for other code later.
    pub may_be_freed: bool,
    /// It looks for work, as often as its thread happens to be woken. Nothing under it counts until it has found some.
    pub is_idle: bool,
    pub ends_idleness: bool,
    /// It may be suspended, and go on without its callers on the stack.
    pub is_async: bool,
}

pub(super) fn is_present() -> bool {
    request(Request::Compiling, [0; 5])
}

pub(super) fn set_up(plan: &MeasurePlan, process: u64, threads: threads::Layout) -> Result<(), Failure> {
    let path = CString::new(plan.counts.as_os_str().as_bytes())?;
    let setup = Setup { counts_path: path.as_ptr(), process, is_narrowed: plan.methods.is_some().into(), threads };
    request(Request::Setup, [(&raw const setup).expose_provenance() as u64, 0, 0, 0, 0]);
    Ok(())
}

/// Has calls of the function `from` go to `to`, or if that is null, no longer.
pub(super) fn detour(from: *const (), to: *const ()) {
    request(Request::Detour, [from.addr() as u64, to.addr() as u64, 0, 0, 0]);
}

/// What this thread does until it is back in generated code is not the program's work.
pub(super) fn note_compile() {
    request(Request::Compiling, [0; 5]);
}

/// `family` is the number of the first method that had the same name.
pub(super) fn add_method(number: u64, family: u64, code: CompiledCode, flags: MethodFlags) {
    let MethodFlags { starts_program, opens_scope, may_be_freed, is_idle, ends_idleness, is_async } = flags;
    let bits = [starts_program, opens_scope, may_be_freed, is_idle, ends_idleness, is_async];
    let flags = bits.into_iter().rev().fold(0, |flags, bit| flags << 1 | u64::from(bit));
    request(Request::Method, [number, code.entry, code.size.into(), flags, family]);
}

/// Whether the tool answered.
#[cfg(target_arch = "x86_64")]
fn request(request: Request, [first, second, third, fourth, fifth]: [u64; 5]) -> bool {
    let words = [request as u64, first, second, third, fourth, fifth];
    let mut answer = 0_u64;
    // SAFETY: the rotations add up to nothing, so that only Valgrind sees a meaning in them. The tool only reads.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") answer, options(nostack),
        );
    }
    answer != 0
}

/// The tool is built for x64 only.
#[cfg(not(target_arch = "x86_64"))]
fn request(_: Request, _: [u64; 5]) -> bool {
    false
}
