//! Starting the program with its stack and its heap aligned alike on both sides.
//!
//! Vectorised code does more or less work by the alignment of its data. The length of a path or of the environment would
//! shift that, so that one build differed from its own copy in another folder.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::hint::black_box;
use std::mem::transmute;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use jit_collections::live::measured::MeasurePlan;

use super::{symbol, tool};
use crate::Failure;
use crate::redirect::RUNTIME_FILE;

type Host = *mut c_void;
type Text = *const c_char;
type Execute = unsafe extern "C-unwind" fn(Host, c_uint, c_int, *const Text, Text, *mut c_uint) -> c_int;
type CreateDelegate = unsafe extern "C" fn(Host, c_uint, Text, Text, Text, *mut Option<Collect>) -> c_int;
/// `GC._Collect`. The public method has overloads, among which a host cannot choose.
type Collect = unsafe extern "C" fn(generation: c_int, mode: c_int, is_memory_low: c_int);

const BLOCKING_AND_COMPACTING: c_int = 0x2 | 0x8;

/// Two of the functions that the runtime exports for its host. The second is there only if the heap is to be settled.
static HOSTING: OnceLock<(Execute, Option<CreateDelegate>)> = OnceLock::new();
static COLLECT: Mutex<Option<Collect>> = Mutex::new(None);

#[repr(align(4096))]
struct PageAligned(#[expect(dead_code, reason = "it only takes up room")] u8);

pub(super) fn prepare(plan: &MeasurePlan, stock_jit: &Path) -> Result<(), Failure> {
    let runtime = stock_jit.with_file_name(RUNTIME_FILE);
    let execute = symbol(&runtime, c"coreclr_execute_assembly")?;
    let create = symbol(&runtime, c"coreclr_create_delegate")?;
    // SAFETY: these are the functions' types in `coreclrhost.h`.
    HOSTING.get_or_init(|| unsafe {
        let create = plan.settles_heap.then(|| transmute::<*const (), CreateDelegate>(create));
        (transmute::<*const (), Execute>(execute), create)
    });
    tool::detour(execute, execute_aligned as Execute as *const ());
    Ok(())
}

unsafe extern "C-unwind" fn execute_aligned(
    host: Host,
    domain: c_uint,
    argument_count: c_int,
    arguments: *const Text,
    assembly: Text,
    status: *mut c_uint,
) -> c_int {
    let &(execute, create_delegate) = HOSTING.get().expect("the detour is set after this");
    tool::detour(execute as *const (), std::ptr::null());
    let anchor = PageAligned(0);
    // SAFETY: the host's arguments are passed on, the names are terminated, and a failure leaves the result null.
    let result = unsafe {
        let mut collect = None;
        let [library, class, method] = [c"System.Private.CoreLib", c"System.GC", c"_Collect"].map(|name| name.as_ptr());
        create_delegate.map(|create| create(host, domain, library, class, method, &raw mut collect));
        COLLECT.lock().map(|mut slot| *slot = collect).ok();
        execute(host, domain, argument_count, arguments, assembly, status)
    };
    black_box(&anchor);
    result
}

/// Has the program's first object start a new region. The runtime allocates paths until the last moment, so this is
/// called as the program's first method is compiled.
pub(super) fn settle_heap() {
    if let Some(collect) = COLLECT.lock().ok().and_then(|mut slot| slot.take()) {
        // SAFETY: a JIT's thread may run managed code, as it does whenever a question loads an assembly.
        unsafe { collect(0, BLOCKING_AND_COMPACTING, 0) };
    }
}
