//! One compile, from the runtime's request to its answer.

use jit_ee::{CompileFlags, CompiledCode, JitFlags, JitInfo, JitResult, MethodInfo, metadata};

use crate::error::{Error, Result};
use crate::import::{self, Body, Imported};
use crate::isa::Target;
use crate::options::{Options, Tier};
use crate::session::{Counter, Session};
use crate::{backend, debug_info, pipeline};

/// Past either of these, a method takes the fast path whatever was asked for.
const MOST_OPTIMIZED_IL_BYTES: usize = 60_000;
const MOST_OPTIMIZED_LOCALS: u16 = 2_000;

const DECLINED_REQUESTS: &[(CompileFlags, &str)] = &[
    (CompileFlags::DEBUG_CODE.union(CompileFlags::DEBUG_ENC), "debuggable code"),
    (CompileFlags::ASYNC, "a runtime-async method"),
    (CompileFlags::PROF_ENTER_LEAVE, "a profiler's hooks"),
    (CompileFlags::RELOC, "relocatable code"),
];

/// Compiles a method and hands it to the runtime. Says through `reportMetadata` what it counted, or why it gave up.
///
/// `last_panic` gives the message of this thread's latest panic, which only the host's panic hook sees whole.
pub fn compile<'a>(
    runtime: JitInfo<'a>,
    method: &MethodInfo<'a>,
    options: &Options,
    last_panic: fn() -> String,
) -> std::result::Result<CompiledCode, JitResult> {
    let request = runtime.get_jit_flags();
    let target = options.target.map_or_else(|| Target::host(request.instruction_sets), Target::named);
    let mut session = Session::new(options, target);
    let outcome =
        pipeline::catch_panic(&mut session, last_panic, |session| run_stages(runtime, method, &request, session));
    session.decisions.for_each_new(|decision| runtime.report_metadata(metadata::DECISION, decision.as_bytes()));
    let (key, text, result) = match &outcome {
        Ok(code) => {
            session.counts().for_each(|(key, count)| runtime.report_metadata(key, &count.to_le_bytes()));
            return Ok(*code);
        }
        Err(Error::Declined(reason)) => (metadata::DECLINE_REASON, *reason, JitResult::SKIPPED),
        Err(Error::BadCode(reason)) => (metadata::FAILURE, *reason, JitResult::BAD_CODE),
        Err(Error::Internal(reason)) => (metadata::FAILURE, reason.as_str(), JitResult::INTERNAL_ERROR),
    };
    runtime.report_metadata(key, text.as_bytes());
    Err(result)
}

/// Decides whether a method goes through the optimiser or takes the fast path, and whether it gets patchpoints.
///
/// A loop can run for any time within one call, so if its frame cannot be replaced it is optimised at tier 0 too. The
/// runtime is not told (`SWITCHED_TO_OPTIMIZED`): it would stop counting the method's calls, and never ask for tier 1,
/// where classes have been initialised and a profile may exist.
fn choose_path(method: &MethodInfo, body: &Body, request: CompileFlags, session: &mut Session) -> Result<()> {
    let options = session.options;
    let is_huge = method.il().len() > MOST_OPTIMIZED_IL_BYTES || method.locals.arg_count > MOST_OPTIMIZED_LOCALS;
    session.optimize = !((request - CompileFlags::TIER0).is_min_opts() || options.min_opts || is_huge);
    session.is_passing = tier_of(request) == Tier::Instrumented;
    if request.contains(CompileFlags::TIER0) {
        let may_run_long = session.optimize && body.has_loops();
        session.has_patchpoints = may_run_long && body.is_replaceable(request, session);
        session.optimize = may_run_long && !session.has_patchpoints && options.enable.tier0_loops;
    } else if request.contains(CompileFlags::OSR) && !(body.has_loops() && body.is_replaceable(request, session)) {
        return Err(Error::Declined("an on-stack replacement of a kind of frame that only the stock JIT makes"));
    }
    Ok(())
}

fn tier_of(request: CompileFlags) -> Tier {
    match () {
        _ if request.contains(CompileFlags::OSR) => Tier::Replacement,
        _ if request.contains(CompileFlags::BB_INSTR) => Tier::Instrumented,
        _ if request.contains(CompileFlags::TIER0) => Tier::First,
        _ => Tier::Final,
    }
}

fn run_stages<'a>(
    runtime: JitInfo<'a>,
    method: &MethodInfo<'a>,
    request: &JitFlags,
    session: &mut Session,
) -> Result<CompiledCode> {
    if let Some((_, reason)) = DECLINED_REQUESTS.iter().find(|(declined, _)| request.flags.intersects(*declined)) {
        return Err(Error::Declined(reason));
    }
    if session.options.target.is_none() && !Target::host_has_baseline(request.instruction_sets) {
        return Err(Error::Declined("the processor lacks instructions that jit-core assumes"));
    }
    if session.options.range.as_ref().is_some_and(|range| !range.contains(&name_hash(runtime, method))) {
        return Err(Error::Declined("outside JitRange"));
    }
    if session.options.tiers.as_ref().is_some_and(|tiers| !tiers.contains(&tier_of(request.flags))) {
        return Err(Error::Declined("not among JitTiers"));
    }
    let publish = &|key: &std::ffi::CStr, text: &str| runtime.report_metadata(key, text.as_bytes());
    let Imported { mut function, decisions } = pipeline::stage(pipeline::IMPORT, session, publish, |session| {
        let imported = pipeline::stages::import(|| {
            let body = Body::scan(runtime, method)?;
            choose_path(method, &body, request.flags, session)?;
            import::import(runtime, body, request, session)
        })?;
        pipeline::review(&imported.function, session).map(|()| imported)
    })?;
    pipeline::publish_hash(pipeline::IMPORT, &function, session, publish);
    pipeline::run_passes(&mut function, session, publish)?;
    if session.options.stops_after_passes {
        return Err(Error::Declined("only the stages' hashes were asked for"));
    }
    let output = pipeline::stage(pipeline::BACKEND, session, publish, |session| {
        backend::generate(&mut function, session, &runtime)
    })?;
    // Nothing can fail from here on, so a method that is declined has handed the runtime nothing.
    let code = output.publish(runtime);
    if request.flags.contains(CompileFlags::DEBUG_INFO) {
        debug_info::report_boundaries(runtime, method.method, &function.source, &output.positions.for_traces);
        if let Some(exact) = &output.positions.exact {
            debug_info::report_rich_mappings(runtime, method.method, &function.source, exact);
        }
    }
    for decision in &decisions {
        session.count(Counter::Inlinees, decision.refusal.is_none().into());
        decision.report(runtime);
    }
    Ok(code)
}

/// FNV-1a of the class's name, the method's name and its IL size, which is the same in every run.
fn name_hash(runtime: JitInfo, method: &MethodInfo) -> u32 {
    let mut class = [0; 512];
    let mut name = [0; 256];
    let class = runtime.print_class_name(runtime.get_method_class(method.method), &mut class);
    let name = runtime.print_method_name(method.method, &mut name);
    let bytes = class.bytes().chain(name.bytes()).chain((method.il().len() as u32).to_le_bytes());
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
