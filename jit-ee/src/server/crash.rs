//! Surviving the crash of a JIT that is rehearsed inside a user's program.
//!
//! A crash cannot be unwound, so the JIT's frames are abandoned with whatever they held. That is sound only while no
//! frame of the runtime's lies among them, so the server sets a new landing place within each of its error traps, and
//! none while it asks the runtime. Every other signal goes to the handler that was there before.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::OnceLock;

const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];

/// Room for a `jmp_buf` of either architecture.
type Landing = [u128; 32];
type Body = unsafe extern "C-unwind" fn(*mut c_void);

static PREVIOUS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

thread_local! {
    static LANDING: Cell<*mut Landing> = const { Cell::new(null_mut()) };
}

unsafe extern "C" {
    fn _setjmp(landing: *mut Landing) -> c_int;
    fn _longjmp(landing: *mut Landing, value: c_int) -> !;
}

/// From now on a crash of a rehearsed JIT ends only its rehearsal. The runtime must have installed its own handlers.
pub fn contain_crashes() {
    // SAFETY: a zeroed action is valid, and the call only fills it in.
    let current = |signal| unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action
    };
    for (signal, previous) in SIGNALS.into_iter().zip(PREVIOUS.get_or_init(|| SIGNALS.map(current))) {
        // The earlier handler must find the stack and the mask that it asked for.
        let sa_flags = previous.sa_flags | libc::SA_SIGINFO;
        let ours = libc::sigaction { sa_sigaction: handle as *const () as usize, sa_flags, ..*previous };
        // SAFETY: the handler has the signature that its flags promise.
        unsafe { libc::sigaction(signal, &raw const ours, null_mut()) };
    }
}

unsafe extern "C-unwind" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    type Handler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut libc::ucontext_t);
    let landing = LANDING.get();
    let previous = SIGNALS.iter().zip(PREVIOUS.get().into_iter().flatten()).find(|(known, _)| **known == signal);
    // SAFETY: the kernel passed the context, a landing place is set only while its frame lives, and the earlier
    // handler is called as its flags ask.
    unsafe {
        match previous {
            _ if !landing.is_null() => {
                libc::pthread_sigmask(libc::SIG_SETMASK, &raw const (*context).uc_sigmask, null_mut());
                _longjmp(landing, 1)
            }
            Some((_, action)) if action.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, Handler>(action.sa_sigaction)(signal, info, context);
            }
            _ => {
                libc::signal(signal, previous.map_or(libc::SIG_DFL, |(_, action)| action.sa_sigaction));
                libc::raise(signal);
            }
        }
    }
}

/// Puts the thread's earlier landing place back when it is dropped.
pub(crate) struct Scope(*mut Landing);

impl Scope {
    /// While this lasts, a crash is the program's.
    pub(crate) fn uncontained() -> Self {
        Self(LANDING.replace(null_mut()))
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        LANDING.set(self.0);
    }
}

/// Runs `body`, and gives nothing if it crashes.
///
/// # Safety
/// Nothing outside `body` may rely on the frames within it being unwound, except within a [`Scope::uncontained`].
pub(crate) unsafe fn contain<T, F: FnOnce() -> T>(body: F) -> Option<T> {
    unsafe extern "C-unwind" fn run<T, F: FnOnce() -> T>(state: *mut c_void) {
        // SAFETY: the argument is the state below.
        let (body, result) = unsafe { &mut *state.cast::<(Option<F>, Option<T>)>() };
        *result = body.take().map(|body| body());
    }

    let mut landing = MaybeUninit::<Landing>::uninit();
    let _scope = Scope(LANDING.replace(landing.as_mut_ptr()));
    let mut state = (Some(body), None::<T>);
    // SAFETY: the callback matches its argument, and the landing place is writable.
    unsafe { call_with_landing(landing.as_mut_ptr(), run::<T, F>, (&raw mut state).cast()) };
    state.1
}

/// Calls `body`, and returns also upon a jump to `landing`. Rust code cannot call `setjmp`, which returns twice.
#[unsafe(naked)]
unsafe extern "C-unwind" fn call_with_landing(landing: *mut Landing, body: Body, argument: *mut c_void) {
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "mov x29, sp",
        "stp x1, x2, [sp, #16]",
        "bl {setjmp}",
        "cbnz w0, 2f",
        "ldp x1, x0, [sp, #16]",
        "blr x1",
        "2: ldp x29, x30, [sp], #32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        setjmp = sym _setjmp,
    );
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rsi",
        "mov [rsp + 8], rdx",
        "call [rip + {setjmp}@GOTPCREL]",
        "test eax, eax",
        "jnz 2f",
        "mov rdi, [rsp + 8]",
        "call [rsp]",
        "2: add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "ret",
        ".cfi_endproc",
        setjmp = sym _setjmp,
    );
}
