//! The calls by which a JIT hands over its work. The real compile's go to the runtime; the code is noted either way.

use std::alloc::Layout;
use std::ffi::CStr;

use super::sources::Reported;
use super::special::slots;
use super::{
    Code, InlineDecision, Outcome, Purpose, Relocation, Section, Server, Source, Status, Target, Unwind, crash,
};
use crate::types::*;
use crate::vtable::{Bytes, Callback, Memory, Text, This};
use crate::{CompiledCode, unwind};

/// Where code is said to be when no runtime places it. Nothing is mapped there.
const CODE_ADDRESS: Address = 0x6000_0000_0000;
/// The most that a JIT may ask of code or data.
const ALIGNMENT: usize = 64;

/// What the JIT has handed over so far.
#[derive(Default)]
pub(super) struct Output {
    memory: AllocMemArgs,
    /// The JIT fills this in after it gets it.
    gc_info: (Address, usize),
    code: Code,
    metadata: Vec<(String, Vec<u8>)>,
    inlining: Vec<InlineDecision>,
    /// Present if anybody wants to know.
    pub(super) sources: Option<Reported>,
    /// What the JIT has said of the method being compiled.
    pub(super) root_flags: MethodRuntimeFlags,
}

impl Output {
    fn locate(&self, address: Address) -> Option<(Section, u32)> {
        let within = |start: Address, size: u32| address.checked_sub(start).filter(|offset| *offset < size.into());
        let code = within(self.memory.hot, self.memory.hot_size).map(|offset| (Section::Code, offset as u32));
        code.or(within(self.memory.data, self.memory.data_size).map(|offset| (Section::Data, offset as u32)))
    }

    /// # Safety
    /// The memory that the JIT was given must still be there.
    unsafe fn take_code(&mut self, size: u32) -> Code {
        // SAFETY: the caller vouches for the memory, and the sizes are at most those that were allocated.
        let copy = |address: Address, size: usize| unsafe { bytes_at(address as Bytes, size) }.to_vec();
        let mut code = std::mem::take(&mut self.code);
        code.bytes = copy(self.memory.hot_writable, size.min(self.memory.hot_size) as usize);
        code.data = copy(self.memory.data_writable, self.memory.data_size as usize);
        code.gc_info = copy(self.gc_info.0, self.gc_info.1);
        code.relocations.sort_by_key(|relocation| (relocation.section, relocation.offset));
        for relocation in
            code.relocations.iter().filter(|found| matches!(found.kind, RelocKind::REL32 | RelocKind::DIR64))
        {
            let section = if relocation.section == Section::Code { &mut code.bytes } else { &mut code.data };
            section
                .iter_mut()
                .skip(relocation.offset as usize)
                .take(relocation.kind.field_size())
                .for_each(|byte| *byte = 0);
        }
        code
    }
}

/// # Safety
/// Unless `size` is zero, `bytes` must point to that many.
pub(super) unsafe fn bytes_at<'a>(bytes: Bytes, size: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(bytes, size) } }
}

/// # Safety
/// Unless `count` is zero, `items` must point to that many.
unsafe fn items_at<T: Copy>(items: *const T, count: u32) -> Vec<T> {
    // SAFETY: the caller vouches for it.
    if count == 0 { Vec::new() } else { unsafe { std::slice::from_raw_parts(items, count as usize) }.to_vec() }
}

impl Server<'_> {
    /// Zeroed memory that lasts for the compile.
    pub(super) fn allocate(&self, size: usize) -> Memory {
        let layout = Layout::from_size_align(size, 16).expect("a JIT asks for a size that exists");
        let memory = self.arena.alloc_layout(layout).as_ptr();
        // SAFETY: it has just been allocated.
        unsafe { memory.write_bytes(0, size) };
        memory
    }

    /// Code and data as one block, as in the runtime: RyuJIT takes both to be writable at the same distance.
    fn place(&self, args: &mut AllocMemArgs) {
        let cold = args.hot_size as usize;
        let data = (cold + args.cold_size as usize).next_multiple_of(ALIGNMENT);
        let writable = self.allocate(data + args.data_size as usize) as Address;
        let at = |offset: usize, size: u32| match size {
            0 => (0, 0),
            _ => (CODE_ADDRESS + offset as u64, writable + offset as u64),
        };
        (args.hot, args.hot_writable) = (CODE_ADDRESS, writable);
        (args.cold, args.cold_writable) = at(cold, args.cold_size);
        (args.data, args.data_writable) = at(data, args.data_size);
    }

    /// The outcome of a compile that has just returned this, or thrown.
    pub(super) fn outcome(&self, returned: Option<Result<CompiledCode, JitResult>>) -> Outcome {
        let mut output = self.output.borrow_mut();
        let (status, code) = match (self.missed.get(), returned) {
            (Some(question), _) => (Status::Missed(question.name().into()), Code::default()),
            (None, None) => (Status::Threw, Code::default()),
            (None, Some(Err(result))) => (Status::Returned(result), Code::default()),
            // SAFETY: the arena, or the runtime's `ICorJitInfo`, is still there.
            (None, Some(Ok(compiled))) => (Status::Compiled, unsafe { output.take_code(compiled.size) }),
        };
        let Output { metadata, inlining, sources, .. } = &mut *output;
        let sources = sources.as_ref().map(Reported::sources);
        Outcome { status, code, metadata: std::mem::take(metadata), inlining: std::mem::take(inlining), sources }
    }

    /// Runs `body` and returns `None` if it throws. Only the runtime can clean up after an exception of its own.
    pub(super) fn trap<T>(&self, body: impl FnOnce() -> T) -> Option<T> {
        match self.source {
            Source::Replay(_) => unwind::catch_foreign(body).ok(),
            Source::Runtime(recording, purpose) => {
                let _scope = crash::Scope::uncontained();
                let caught = || match purpose {
                    Purpose::Rehearsal => unwind::catch_foreign(|| self.abandon_on_crash(body)),
                    Purpose::Compile | Purpose::Survey => unwind::catch_foreign(body),
                };
                recording.runtime.run_with_error_trap(|| match caught() {
                    Err(exception) if !exception.is_replayed() => exception.rethrow(),
                    result => result.ok(),
                })?
            }
        }
    }
}

/// Slots that matter only to a runtime.
macro_rules! forwarded {
    ($($slot:ident($($parameter:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        pub(super) unsafe extern "C-unwind" fn $slot(this: This, $($parameter: $ty),*) $(-> $result)? {
            // SAFETY: this is a server's vtable, and the runtime takes the same arguments.
            unsafe { Server::runtime_of(this).map(|runtime| call!(runtime.$slot($($parameter),*))).unwrap_or_default() }
        }
    )*};
}

forwarded! {
    report_tail_call_decision(caller: MethodHandle, callee: MethodHandle, prefix: bool, result: TailCallResult, reason: Text);
    set_patchpoint_info(info: Memory);
    long_lifetime_free(memory: Memory);
    free_array(array: Memory);
    set_vars(method: MethodHandle, count: u32, variables: Memory);
    update_entry_point_for_tail_call(entry: *mut ConstLookup);
    log_msg(level: u32, format: Text, arguments: Memory) -> bool;
}

slots! {
    fn run_with_error_trap(server, function: Callback, argument: Memory) -> bool {
        // The callback is the JIT's own work, so the meter runs.
        let unpaused = server.0;
        drop(server);
        let succeeded = match unpaused.live() {
            Some(runtime) => call!(runtime.run_with_error_trap(function, argument)),
            None => unpaused.trap(|| function(argument)).is_some(),
        };
        if unpaused.missed.get().is_some() && !unpaused.traps_misses {
            unwind::throw();
        }
        succeeded
    }

    /// RyuJIT wraps questions that it can do without, such as names for a listing, in this trap.
    fn run_with_spmi_error_trap(server, function: Callback, argument: Memory) -> bool {
        let unpaused = server.0;
        drop(server);
        let missed_before = unpaused.missed.get();
        let Err(exception) = unwind::catch_foreign(|| function(argument)) else { return true };
        if unpaused.missed.replace(missed_before) == missed_before {
            exception.rethrow();
        }
        false
    }

    /// Only final verdicts are kept. RyuJIT also reports the outcome of its first check of a callee.
    fn report_inlining_decision(server, inliner: MethodHandle, callee: MethodHandle, result: InlineResult, reason: Text) {
        if let Some(runtime) = server.live() {
            call!(runtime.report_inlining_decision(inliner, callee, result, reason));
        }
        let is_wanted = server.live().is_none() || server.output.borrow().sources.is_some();
        if is_wanted && matches!(result, InlineResult::PASS | InlineResult::FAIL | InlineResult::NEVER) {
            let reason = || if reason.is_null() { String::new() } else { CStr::from_ptr(reason).to_string_lossy().into() };
            let refusal = (result != InlineResult::PASS).then(reason);
            server.output.borrow_mut().inlining.push(InlineDecision { caller: inliner.0, callee: callee.0, refusal });
        }
    }

    fn set_boundaries(server, method: MethodHandle, count: u32, map: *mut OffsetMapping) {
        if let Some(sources) = &mut server.output.borrow_mut().sources {
            sources.boundaries = items_at(map, count);
        }
        if let Some(runtime) = server.live() {
            call!(runtime.set_boundaries(method, count, map));
        }
    }

    fn report_rich_mappings(server, inlines: Memory, inline_count: u32, mappings: Memory, mapping_count: u32) {
        if let Some(sources) = &mut server.output.borrow_mut().sources {
            sources.tree = items_at(inlines.cast(), inline_count);
            sources.rich = items_at(mappings.cast(), mapping_count);
        }
        if let Some(runtime) = server.live() {
            call!(runtime.report_rich_mappings(inlines, inline_count, mappings, mapping_count));
        }
    }

    fn set_method_attribs(server, method: MethodHandle, flags: MethodRuntimeFlags) {
        if method == server.root {
            server.output.borrow_mut().root_flags |= flags;
        }
        if let Some(runtime) = server.live() {
            runtime.set_method_attribs(method, flags);
        }
    }

    fn allocate_array(server, size: usize) -> Memory {
        server.live().map_or_else(|| server.allocate(size), |runtime| call!(runtime.allocate_array(size)))
    }

    fn long_lifetime_malloc(server, size: usize) -> Memory {
        server.live().map_or_else(|| libc::malloc(size).cast(), |runtime| call!(runtime.long_lifetime_malloc(size)))
    }

    fn alloc_mem(server, args: *mut AllocMemArgs) {
        match server.live() {
            Some(runtime) => call!(runtime.alloc_mem(args)),
            None => server.place(&mut *args),
        }
        // A JIT that starts again after a failure allocates again.
        let mut output = server.output.borrow_mut();
        (output.memory, output.gc_info, output.code) = (*args, (0, 0), Code::default());
    }

    fn record_relocation(server, location: Address, writable: Memory, target: Address, kind: RelocKind, delta: i32) {
        if let Some(runtime) = server.live() {
            call!(runtime.record_relocation(location, writable, target, kind, delta));
        }
        let mut output = server.output.borrow_mut();
        if let Some((section, offset)) = output.locate(location) {
            let target = output.locate(target).map_or(Target::External(target), |(section, offset)| Target::Own(section, offset));
            output.code.relocations.push(Relocation { section, offset, kind, target, delta });
        }
    }

    fn alloc_unwind_info(server, hot: Address, cold: Address, start: u32, end: u32, size: u32, bytes: Bytes, kind: FuncKind) {
        if let Some(runtime) = server.live() {
            call!(runtime.alloc_unwind_info(hot, cold, start, end, size, bytes, kind));
        }
        let bytes = bytes_at(bytes, size as usize).to_vec();
        server.output.borrow_mut().code.unwind.push(Unwind { start, end, kind, bytes });
    }

    fn alloc_gc_info(server, size: usize) -> Memory {
        let memory = server.live().map_or_else(|| server.allocate(size), |runtime| call!(runtime.alloc_gc_info(size)));
        server.output.borrow_mut().gc_info = (memory as Address, size);
        memory
    }

    fn set_eh_info(server, index: u32, clause: *const EhClause) {
        if let Some(runtime) = server.live() {
            runtime.set_eh_info(index, &*clause);
        }
        let clauses = &mut server.output.borrow_mut().code.eh_clauses;
        clauses.resize(clauses.len().max(index as usize + 1), EhClause::default());
        clauses[index as usize] = *clause;
    }

    fn report_metadata(server, key: Text, value: Bytes, length: usize) {
        let pair = (CStr::from_ptr(key).to_string_lossy().into_owned(), bytes_at(value, length).to_vec());
        server.output.borrow_mut().metadata.push(pair);
    }

    /// Only a checked build of a JIT asserts. Without a runtime, that fails the compile.
    fn do_assert(server, file: Text, line: i32, expression: Text) -> i32 {
        if let Some(runtime) = server.live() {
            return call!(runtime.do_assert(file, line, expression));
        }
        let [file, expression] = [file, expression].map(|text| CStr::from_ptr(text).to_string_lossy());
        let text = format!("assertion failed at {file}:{line}: {expression}");
        server.output.borrow_mut().metadata.push((crate::metadata::FAILURE.to_string_lossy().into_owned(), text.into()));
        unwind::throw()
    }
}
