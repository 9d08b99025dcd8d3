//! `collect`: recording the stock JIT's compile of each method, then the rehearsals and the survey.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use bumpalo::Bump;
use jit_collections::live::log::{Validity, WARNING};
use jit_collections::live::{self, MethodMark, Occasion, RecordPlan};
use jit_collections::survey::{Findings, Memory, Survey};
use jit_collections::{Summary, Tier, names};
use jit_ee::server::{
    ClassInit, InlineDecision, Load, Policy, Recorded, Recording, Status, Symbol, contain_crashes, inlinee_body,
    thread_static_slot,
};
use jit_ee::*;

use crate::framework::Framework;
use crate::loads::LoadGuard;
use crate::{Compiled, Failure, Log, complain, exam, statics};

/// Room for the answers of a typical method.
const ARENA_SIZE: usize = 64 << 10;

pub(crate) struct Recorder {
    plan: &'static RecordPlan,
    rehearsals: Vec<Rehearsal>,
    surveyed: Memory,
    framework: Framework,
    loads: LoadGuard,
    log: Log,
}

/// A rehearsal of the plan, with its JIT started.
struct Rehearsal {
    name: &'static str,
    compiler: Compiler,
    occasion: Occasion,
    instruction_sets: Box<dyn Fn(InstructionSets) -> InstructionSets + Send + Sync>,
    has_crashed: AtomicBool,
}

impl Rehearsal {
    fn run<'a>(&'a self, recording: &'a Recording<'a>, method_name: impl FnOnce() -> String) {
        if !self.has_crashed.load(Ordering::Relaxed)
            && recording.rehearse(self.compiler, &*self.instruction_sets).is_err()
        {
            self.has_crashed.store(true, Ordering::Relaxed);
            let method = method_name().escape_debug().to_string();
            complain(&format!(
                "{WARNING}{} crashed on {method}, so later methods were not rehearsed with it",
                self.name
            ));
        }
    }
}

/// The plan's limits on the recording of one method.
struct Limits<'a> {
    recorder: &'a Recorder,
    info: JitInfo<'a>,
}

impl Policy for Limits<'_> {
    fn withholds_il(&self, method: MethodHandle) -> bool {
        self.recorder.plan.withhold_others && !self.recorder.covers(self.info, method)
    }

    fn withholds_value(&self, field: FieldHandle, content: &[u8]) -> bool {
        !self.recorder.plan.static_values
            && statics::may_be_private(self.info, &self.recorder.framework, field, content)
    }

    fn forbids(&self, load: Load) -> bool {
        self.recorder.plan.spares_program && !self.recorder.loads.allows(self.info, &self.recorder.framework, load)
    }
}

impl Recorder {
    pub(crate) fn new(
        plan: &'static RecordPlan,
        log: Log,
        interface: &'static Interface,
        stock_jit: &Path,
        stock_settings: &[(String, String)],
    ) -> Result<Self, Failure> {
        let process = jit_collections::Process { settings: stock_settings.to_vec(), ..Default::default() };
        let rehearsals = fitting_rehearsals(plan, interface).map(|rehearsal| {
            let host = SettingsHost::new(process.replayed_settings().chain(rehearsal.settings.clone()));
            Ok(Rehearsal {
                name: &rehearsal.name,
                has_crashed: AtomicBool::new(false),
                compiler: Library::load(&rehearsal.library)?.start(host.host())?,
                occasion: rehearsal.occasion,
                instruction_sets: Box::new(|sets| rehearsal.instruction_sets.apply(sets)),
            })
        });
        // The driver of `--pmi` is better off dead, as it is started again with a sound JIT.
        if plan.spares_program && !plan.rehearsals.is_empty() {
            contain_crashes();
        }
        Ok(Self {
            plan,
            rehearsals: rehearsals.collect::<Result<_, LoadError>>()?,
            surveyed: Memory::new(interface),
            framework: Framework::beside(stock_jit)?,
            loads: LoadGuard::default(),
            log,
        })
    }

    pub(crate) fn compile<'a>(&self, stock: Compiler, info: JitInfo<'a>, method: &MethodInfo<'a>) -> Compiled {
        self.loads.note_compile(assembly(info, method.method));
        if self.plan.examines {
            exam::hold_if_due(info, method, stock.interface());
        }
        if !self.covers(info, method.method) {
            return stock.compile(info, method);
        }
        let arena = Bump::with_capacity(ARENA_SIZE);
        let limits = Limits { recorder: self, info };
        let recording = Recording::new(info, method, &arena, &limits);
        let mut recorded = match self.plan.compiles_for_comparison {
            // SAFETY: the plan says that the methods which it covers do not run.
            true => unsafe { recording.compile_for_comparison(stock) },
            false => recording.compile(stock),
        };
        if !self.wants(info, method) || self.plan.skips_failures && recorded.outcome.status != Status::Compiled {
            return recorded.returned.unwrap_or_else(|exception| exception.rethrow());
        }
        let flags = info.get_jit_flags();
        let tier = Tier::of(flags.flags, recorded.method_flags);
        let mut findings = Findings::default();
        if recorded.outcome.status == Status::Compiled {
            self.rehearse(&recording, flags.flags, || names::short_method(info, method.method));
            self.survey(&recording, tier, &recorded.outcome.inlining, &mut findings);
        }
        if self.plan.compiles_for_comparison {
            live::account::pack(&mut recorded.outcome);
        }
        let summary = summarize(&recording, &recorded, info, method, flags, tier);
        let is_lasting = !method.scope.is_dynamic() && flags.flags.contains(CompileFlags::FROZEN_ALLOC_ALLOWED);
        let validity = if is_lasting { Validity::Process } else { Validity::Compile };
        let request = recording.request();
        let entries = recording.entries();
        self.log.write(|logger| logger.write_context(summary, &request, &recorded.outcome, &entries, validity));
        if is_lasting {
            self.surveyed.remember(findings);
        }
        recorded.returned.unwrap_or_else(|exception| exception.rethrow())
    }

    fn covers(&self, info: JitInfo, method: MethodHandle) -> bool {
        self.plan.assemblies.is_empty() || {
            let assembly = assembly(info, method);
            self.plan.assemblies.iter().any(|name| name.eq_ignore_ascii_case(assembly))
        }
    }

    fn wants(&self, info: JitInfo, method: &MethodInfo) -> bool {
        let mark = || MethodMark { token: definition(info, method), il_size: method.il().len() as u32 };
        self.plan.wanted.as_ref().is_none_or(|wanted| wanted.contains(&mark()))
    }

    fn rehearse<'a>(&'a self, recording: &'a Recording<'a>, flags: CompileFlags, method_name: impl Fn() -> String) {
        let mut has_structs = None;
        for rehearsal in &self.rehearsals {
            if rehearsal.occasion == Occasion::Always || has_structs == Some(true) {
                rehearsal.run(recording, &method_name);
                has_structs
                    .get_or_insert_with(|| !flags.is_min_opts() && recording.just_asked(Question::getTypeLayout));
            }
        }
    }

    /// Asks what other JITs, and listings, will need.
    fn survey<'a>(
        &self,
        recording: &'a Recording<'a>,
        tier: Tier,
        inlining: &[InlineDecision],
        findings: &mut Findings,
    ) {
        let entries = recording.entries();
        recording.survey(|info, method| {
            let mut survey = Survey::new(info, &self.surveyed, findings);
            survey.literals(method);
            for entry in entries {
                inlinee_body(entry.key, entry.answer, |body| survey.inlined_body(body));
                if self.plan.compiles_for_comparison {
                    ClassInit::find(entry.key, entry.answer).inspect(|init| survey.name(init.member));
                    thread_static_slot(entry.key, entry.answer)
                        .inspect(|&(field, _)| survey.name(Symbol::StaticField(field)));
                }
                Symbol::find_all(entry.key, entry.answer, |address, symbol| {
                    if self.plan.survey { survey.symbol(address, symbol) } else { survey.name(symbol) }
                });
            }
            if self.plan.compiles_for_comparison {
                survey.account(method, inlining);
            }
            if self.plan.survey {
                survey.method(method, tier.into());
            }
        });
    }
}

/// The rehearsals whose JITs are of the runtime's version. `ryujit` has one for each version that is installed.
fn fitting_rehearsals<'p>(plan: &'p RecordPlan, runtime: &Interface) -> impl Iterator<Item = &'p live::Rehearsal> {
    let fits = move |rehearsal: &&live::Rehearsal| rehearsal.interface.0 == runtime.guid();
    for rehearsal in &plan.rehearsals {
        let live::Rehearsal { name, interface, .. } = rehearsal;
        if let Some(own) = Interface::find(interface.0)
            && !plan.rehearsals.iter().filter(fits).any(|fitting| fitting.name == *name)
        {
            complain(&format!("{WARNING}the JIT {name} is for {own}, so it was not rehearsed on {runtime}"));
        }
    }
    plan.rehearsals.iter().filter(fits)
}

fn summarize<'a>(
    recording: &'a Recording<'a>,
    recorded: &Recorded,
    info: JitInfo,
    method: &MethodInfo,
    flags: JitFlags,
    tier: Tier,
) -> Summary {
    // While an exception of the runtime's is in flight, no question may throw another.
    let name = recorded.returned.is_ok().then(|| recording.survey(|info, _| names::method(info, method.method)));
    let name = name.flatten().unwrap_or_else(|| names::short_method(info, method.method));
    let assembly = assembly(info, method.method).to_owned();
    let code_size = (recorded.outcome.status == Status::Compiled).then_some(recorded.outcome.code.bytes.len() as u32);
    let osr_entry = flags.flags.contains(CompileFlags::OSR).then(|| info.get_osr_info().0);
    let mut identity = xxhash_rust::xxh3::Xxh3Default::new();
    let traits = (&name, &assembly, method.il(), flags.flags, flags.instruction_sets, osr_entry, code_size);
    std::hash::Hash::hash(&traits, &mut identity);
    Summary {
        name,
        assembly,
        token: definition(info, method),
        tier,
        il_size: method.il().len() as u32,
        bytes: 0,
        code_size,
        identity: identity.digest(),
    }
}

fn assembly<'a>(info: JitInfo<'a>, method: MethodHandle) -> &'a str {
    info.get_class_assembly_name(info.get_method_class(method))
}

/// The method's token, or zero. The runtime gives the table's number with no row for a method that it made itself.
fn definition(info: JitInfo, method: &MethodInfo) -> Token {
    const ROW: Token = 0x00FF_FFFF;
    let token = if method.scope.is_dynamic() { 0 } else { info.get_method_def_from_method(method.method) };
    if token & ROW == 0 { 0 } else { token }
}
