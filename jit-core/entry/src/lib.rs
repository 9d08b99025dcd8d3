//! jit-core as a library that the runtime, or any other host, can load.

mod arena;

use std::sync::atomic::{AtomicPtr, Ordering};

use arena::Ending;
use jit_core::Options;
use jit_ee::{CompiledCode, Host, Jit, JitInfo, JitResult, MethodInfo};

#[global_allocator]
static ALLOCATOR: arena::ArenaAllocator = arena::ArenaAllocator;

/// The options, or what is wrong with them.
type Settings = Result<Options, String>;

/// Settings are replaced but never freed, since another thread may be compiling with them.
static SETTINGS: AtomicPtr<Settings> = AtomicPtr::new(std::ptr::null_mut());

thread_local! {
    /// What this thread's last panic said.
    static PANIC: std::cell::Cell<String> = const { std::cell::Cell::new(String::new()) };
}

struct JitCore;

jit_ee::export_jit!(JitCore);

impl Jit for JitCore {
    fn startup(host: Host) {
        // A panic fails one method, whose report says why; the program's own output stays clean.
        std::panic::set_hook(Box::new(|panic| arena::outside(|| PANIC.set(panic.to_string().replace('\n', " ")))));
        let settings = Options::read(|name| host.get_string_config_value(&std::ffi::CString::new(name).ok()?));
        SETTINGS.store(Box::into_raw(Box::new(settings)), Ordering::Release);
    }

    fn compile<'a>(runtime: JitInfo<'a>, method: &MethodInfo<'a>) -> Result<CompiledCode, JitResult> {
        // SAFETY: the pointer is null or comes from a box that is never freed.
        let options = match unsafe { SETTINGS.load(Ordering::Acquire).as_ref() }.ok_or(JitResult::INTERNAL_ERROR)? {
            Ok(options) => options,
            Err(message) => {
                runtime.report_metadata(jit_ee::metadata::BAD_OPTION, message.as_bytes());
                return Err(JitResult::INTERNAL_ERROR);
            }
        };
        let compile = || {
            let outcome = jit_core::compile(runtime, method, options, || arena::outside(|| PANIC.take()));
            runtime.report_metadata(c"Counter:allocated_bytes", &(arena::allocated_bytes() as u64).to_le_bytes());
            outcome
        };
        let ending = if options.verify { Ending::Poison } else { Ending::Leave };
        // SAFETY: the closure captures nothing that it can change, and its result owns no memory. jit-core and jit-ee's
        // client have no static that could keep an allocation, which a test checks, and the panic hook leaves the arena.
        unsafe { arena::scope(ending, compile) }
    }
}
