//! `measure`: telling Valgrind's tool where each method's code lies, and logging what it takes to list that code.

mod alignment;
mod launch;
mod names;
mod seeds;
mod threads;
mod tool;

use std::ffi::{CStr, CString};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use bumpalo::Bump;
use jit_collections::live::log::{Message, Verdict};
use jit_collections::live::measured::{MeasurePlan, MeasuredProcess, PlacedMethod};
use jit_collections::{MethodPatterns, Tier};
use jit_ee::server::{Load, Policy, Recorded, Recording};
use jit_ee::{
    CompileFlags, Compiler, FieldHandle, Host, Interface, JitInfo, JitResult, Library, MethodHandle, MethodInfo,
};
use rustc_hash::FxHashMap;

pub(crate) use self::launch::{is_counted, prepare};
use self::names::{Namer, Names};
use self::tool::MethodFlags;
use crate::{Compiled, Failure, Log, run};

/// Room for the answers of a typical method.
const ARENA_SIZE: usize = 64 << 10;
/// Until a method of any other assembly is compiled, the runtime is starting up.
const CORE_LIBRARY: &str = "System.Private.CoreLib";
const FINALIZER_LOOP: &str = "System.GC:RunFinalizers(";
const FINALIZER: &str = ":Finalize():this";
/// The body of an `async` method. An iterator's returns a `bool`.
const ASYNC_BODY: &str = ":MoveNext():this";
/// The runtime's caches that hash the addresses of types. How far they probe differs between any two builds.
const ADDRESS_CACHES: [&str; 2] =
    ["System.Runtime.CompilerServices.CastCache:", "System.Runtime.CompilerServices.GenericCache`2"];

pub(crate) struct Meter {
    jit: Option<Compiler>,
    patterns: Option<MethodPatterns>,
    names: Names,
    placed: AtomicU64,
    /// The number of the first compilation of each name.
    families: Mutex<FxHashMap<String, u64>>,
    log: Log,
}

/// Keeps a method that `-m` names from being inlined into one that it does not, where its work could not be told apart.
/// It does the same for the methods of [`ADDRESS_CACHES`].
struct Boundary<'a> {
    meter: &'a Meter,
    namer: &'a Namer<'a>,
    is_inside: bool,
    is_in_cache: bool,
}

impl Policy for Boundary<'_> {
    fn withholds_il(&self, method: MethodHandle) -> bool {
        (!self.is_inside && self.meter.is_chosen(self.namer, method))
            || (!self.is_in_cache && is_of_cache(self.namer, method))
    }

    fn withholds_value(&self, _: FieldHandle, _: &[u8]) -> bool {
        false
    }

    fn forbids(&self, _: Load) -> bool {
        false
    }
}

impl Meter {
    pub(crate) fn new(
        plan: &MeasurePlan,
        log: Log,
        runtime: &Interface,
        stock_jit: &Path,
        host: Host,
    ) -> Result<Self, Failure> {
        let id = RandomState::new().hash_one(std::process::id());
        let program = launch::main_assembly().and_then(|path| Some(path.file_name()?.display().to_string()));
        let process = MeasuredProcess { id, program: program.unwrap_or_default() };
        log.write(|logger| logger.write(&Message::Measuring(process)));
        tool::set_up(plan, id, threads::Layout::of_runtime_beside(stock_jit)?)?;
        seeds::fix_hashes(stock_jit)?;
        alignment::prepare(plan, stock_jit)?;
        let jit = plan.library.as_ref().map(|library| Library::load(library)?.start(host)).transpose()?;
        if let Some(other) = jit.map(Compiler::interface).filter(|own| *own != runtime) {
            return Err(format!("the JIT is for {other}, and the program runs on {runtime}").into());
        }
        Ok(Self {
            jit,
            patterns: plan.methods.as_deref().map(str::parse).transpose()?,
            names: Names::default(),
            placed: AtomicU64::new(0),
            families: Mutex::default(),
            log,
        })
    }

    pub(crate) fn compile<'a>(&self, stock: Compiler, info: JitInfo<'a>, method: &MethodInfo<'a>) -> Compiled {
        tool::note_compile();
        let starts_program = info.get_class_assembly_name(info.get_method_class(method.method)) != CORE_LIBRARY;
        if starts_program {
            alignment::settle_heap();
        }
        let flags = info.get_jit_flags().flags;
        let is_lasting = !method.scope.is_dynamic() && flags.contains(CompileFlags::FROZEN_ALLOC_ALLOWED);
        let namer = Namer { info, known: is_lasting.then_some(&self.names) };
        let boundary = Boundary {
            meter: self,
            namer: &namer,
            is_inside: self.is_chosen(&namer, method.method),
            is_in_cache: is_of_cache(&namer, method.method),
        };
        let arena = Bump::with_capacity(ARENA_SIZE);
        let [offered, fallback] = [(); 2].map(|()| Recording::new(info, method, &arena, &boundary));

        let mut recording = &offered;
        let mut recorded = offered.compile_with_sources(self.jit.unwrap_or(stock));
        let verdict = run::verdict(recorded.returned.as_ref().ok(), &recorded.outcome.metadata);
        if self.jit.is_some() && matches!(recorded.returned, Ok(Err(result)) if result != JitResult::BAD_CODE) {
            recording = &fallback;
            recorded = fallback.compile_with_sources(stock);
        }
        let Recorded { returned, outcome, method_flags } = recorded;
        let placed = returned.unwrap_or_else(|exception| exception.rethrow())?;

        let sources = outcome.sources.unwrap_or_default();
        let (addresses, helpers) = namer.addresses(&outcome.code, &recording.entries());
        let described = PlacedMethod {
            number: self.placed.fetch_add(1, Ordering::Relaxed),
            name: namer.method(method.method),
            tier: Tier::of(flags, method_flags),
            verdict: if self.jit.is_some() { verdict } else { Verdict::Compiled },
            inlinees: sources.inlinees.iter().map(|inlined| namer.method(MethodHandle(inlined.callee))).collect(),
            code: outcome.code,
            sources,
            addresses,
            helpers,
        };
        let flags = MethodFlags {
            starts_program,
            opens_scope: boundary.is_inside,
            may_be_freed: !is_lasting,
            is_idle: described.name.starts_with(FINALIZER_LOOP),
            ends_idleness: described.name.ends_with(FINALIZER),
            is_async: described.name.ends_with(ASYNC_BODY),
        };
        let number = described.number;
        let family =
            self.families.lock().map_or(number, |mut known| *known.entry(described.name.clone()).or_insert(number));
        self.log.write(|logger| logger.write(&Message::Placed(Box::new(described))));
        if boundary.is_in_cache {
            // The tool takes code that it is not told of for the runtime's.
            tool::note_compile();
        } else {
            tool::add_method(number, family, placed, flags);
        }
        Ok(placed)
    }

    fn is_chosen(&self, namer: &Namer, method: MethodHandle) -> bool {
        self.patterns.as_ref().is_some_and(|patterns| patterns.matches_with_parts(&namer.method(method)))
    }
}

fn is_of_cache(namer: &Namer, method: MethodHandle) -> bool {
    let name = namer.method(method);
    ADDRESS_CACHES.into_iter().any(|cache| name.starts_with(cache))
}

/// The address of what `library` exports as `name`. The library stays loaded.
fn symbol(library: &Path, name: &CStr) -> Result<*const (), Failure> {
    let path = CString::new(library.as_os_str().as_bytes())?;
    // SAFETY: the strings are terminated, and the library is one of the runtime's own.
    let address = unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        (!handle.is_null()).then(|| libc::dlsym(handle, name.as_ptr()))
    };
    let address = address.filter(|address| !address.is_null());
    Ok(address.ok_or_else(|| format!("{} has no {}", library.display(), name.to_string_lossy()))?.cast())
}
