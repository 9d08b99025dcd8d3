//! The comparison of two JITs on the same contexts, which `asmdiffs`, `tpdiff`, `gate` and `verify` share.

mod block_counts;
mod cache;
mod commands;
mod cost;
mod difference;
pub mod inlining;
mod pair;
mod second_look;
mod series;
mod side;
pub mod sources;
mod stages;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::Result;
use clap::Args;
use jit_reports::{Attribution, Comparison, ComparisonBuilder, Setup, Sides, Verification};

pub use difference::Difference;
pub use series::Series;
pub use side::{Side, namer};

use self::pair::Comparer;
use self::second_look::SecondLook;
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::{Jit, JitArgs, JitName, JitOption, shell_word};
use crate::engine::workers::{Counterpart, Insight, WorkerArgs, lock};
use crate::meters::{Counts, Metering};

const PROMOTION_OPTION: &str = "JitPromotion";
const DEFAULT_SIDES_NOTE: &str =
    "No JIT and no option was named, so the sides are jit-core with JitPromotion=old and JitPromotion=physical.";
const QUICK_BUILD_NOTE: &str =
    "jit-core was built the quick way, so the cost of compiling is not compared (tpdiff measures it).";

#[derive(Args, Clone)]
pub struct CompareArgs {
    #[command(flatten)]
    pub corpus: CorpusArgs,

    /// The JIT to compare against: core, ryujit, a library's path, git:REV or worktree [default: core]
    #[arg(long, value_name = "JIT", help_heading = "JITs")]
    pub base: Option<JitName>,

    /// The JIT under test [default: core]
    #[arg(long, value_name = "JIT", help_heading = "JITs")]
    pub diff: Option<JitName>,

    /// A setting for the base JIT only
    #[arg(long, value_name = "K=V", help_heading = "JITs")]
    pub base_option: Vec<JitOption>,

    /// A setting for the diff JIT only
    #[arg(long, value_name = "K=V", help_heading = "JITs")]
    pub diff_option: Vec<JitOption>,

    #[command(flatten)]
    pub jits: JitArgs,

    #[command(flatten)]
    pub workers: WorkerArgs,
}

impl CompareArgs {
    /// Finds or builds both JITs for `corpus`, and says what a reader might not expect of them.
    pub fn resolve(&self, corpus: &Corpus) -> Result<(Sides<Jit>, Option<String>)> {
        let names = Sides::new(self.base.clone(), self.diff.clone());
        resolve_sides(&self.jits, &names, Sides::new(&self.base_option, &self.diff_option), |common, name, options| {
            common.resolve_for_replay(name, options)?.fitted(corpus)
        })
    }
}

/// The same for any command that has two JITs, each of which is found by `resolve`.
pub fn resolve_sides(
    common: &JitArgs,
    names: &Sides<Option<JitName>>,
    options: Sides<&[JitOption]>,
    resolve: impl Fn(&JitArgs, &JitName, &[JitOption]) -> Result<Jit>,
) -> Result<(Sides<Jit>, Option<String>)> {
    let has_options = [&common.options[..], options.base, options.diff].iter().any(|list| !list.is_empty());
    let is_default = *names == Sides::default() && !has_options;
    let side = |name: &Option<JitName>, options: &[JitOption], promotion: &str| {
        let default = [JitOption { name: PROMOTION_OPTION.into(), value: promotion.into() }];
        resolve(common, &name.clone().unwrap_or_default(), if is_default { &default } else { options })
    };
    let base = side(&names.base, options.base, "old")?;
    let diff = side(&names.diff, options.diff, "physical")?;
    let are_same = (&base.digest, &base.options, base.target) == (&diff.digest, &diff.options, diff.target);
    let same_note = are_same.then_some("Both sides are the same build with the same options.");
    let note = is_default.then_some(DEFAULT_SIDES_NOTE).or(same_note);
    Ok((Sides::new(base, diff), note.map(str::to_owned)))
}

/// Compiles the chosen contexts with both JITs. `command` is the name under which the report appears, and `insight`
/// is how much its listings are to show.
pub fn run(args: &CompareArgs, command: &str, metering: Metering, insight: Insight) -> Result<Comparison> {
    let corpus = Corpus::open(&args.corpus)?;
    let (jits, note) = args.resolve(&corpus)?;
    let target = args.jits.target;
    let setup = Setup {
        command: command.into(),
        sides: jits.map(|jit| jit.subject(target)),
        target: target.map(|target| target.to_string()),
        selection: corpus.selection_text(),
    };
    let target_note = jits.base.machine().note().or(jits.diff.machine().note());
    let side =
        |jit| Side::new(jit, metering, &args.workers)?.against(Counterpart::SameContext).cached(&corpus, &args.workers);
    let sides = Sides::new(side(jits.base)?, side(jits.diff)?);
    let comparer = Comparer {
        second_look: SecondLook::new(&sides, insight, &corpus, &args.workers)?,
        sides,
        insight,
        rounds: metering.rounds,
    };

    let mut builder = ComparisonBuilder::new(setup, metering.meter, corpus.sources());
    corpus.not_compiled()?.into_iter().for_each(|method| builder.add_not_compiled(method));
    let totals = Mutex::new((builder, Sides::default()));
    args.workers.map_batches_with(&corpus, |kept, batch| {
        let pairs = comparer.batch(batch, kept)?;
        let (builder, breakdowns) = &mut *lock(&totals);
        for (pair, breakdown) in pairs {
            builder.add(pair)?;
            add_breakdown(breakdowns, breakdown);
        }
        Ok(())
    })?;
    let Comparer { sides, second_look, .. } = comparer;
    sides.map(Side::finish);
    second_look.finish();

    let (builder, breakdowns) = totals.into_inner()?;
    let mut comparison = builder.finish()?;
    comparison.notes.extend([note, target_note, cost_note(&sides, metering)].into_iter().flatten());
    let left_out = comparison.summary.totals.left_out;
    if left_out.base.missing + left_out.diff.missing > 0 {
        comparison.repair = Some(args.repair_command(&corpus)?);
        comparison.notes.extend(commands::obstacles(&corpus)?);
    }
    if metering.explain {
        comparison.attribution = attribution(&sides, &comparison, &breakdowns);
        comparison.notes.extend(symbol_notes(&sides));
    }
    Ok(comparison)
}

/// Failure if either JIT failed on any context, or `--verify` did. Differences, misses and declined contexts are results.
pub fn exit_status(comparison: &Comparison) -> ExitCode {
    let is_verified = comparison.verification.as_ref().is_none_or(Verification::has_passed);
    if comparison.summary.totals.omitted.failed == 0 && is_verified { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Says why the report has no compile time.
fn cost_note(sides: &Sides<Side>, metering: Metering) -> Option<String> {
    let is_cached = |side: &Side| side.cache.as_ref().is_some_and(|cache| cache.hits() > 0);
    let cached = match sides.map(is_cached) {
        _ if !sides.base.jit().shows_its_cost() || !sides.diff.jit().shows_its_cost() => {
            return Some(QUICK_BUILD_NOTE.into());
        }
        _ if metering.meter.counts_instructions() => return None,
        Sides { base: true, diff: true } => "Both sides'",
        Sides { base: true, .. } => "Base",
        Sides { diff: true, .. } => "Diff",
        _ => return None,
    };
    Some(format!("{cached} results come from the cache, so compile time is not compared (--no-cache measures it)."))
}

/// Says how to get the symbols of a JIT that has none, without which `--explain` cannot name anything.
fn symbol_notes(sides: &Sides<Side>) -> BTreeSet<String> {
    let note = |side: &Side| {
        let library = shell_word(&side.jit().library.display().to_string());
        format!(
            "{} has no symbols, so --explain cannot say where its instructions go. For a released RyuJIT, run \
             `dotnet tool install -g dotnet-symbol` and then `dotnet-symbol --symbols {library}`, which puts a .dbg \
             file beside the library. For a JIT of your own, keep its .dbg file there, or do not strip it.",
            side.jit().name
        )
    };
    [&sides.base, &sides.diff].into_iter().filter(|side| side.functions.functions.is_empty()).map(note).collect()
}

/// Each side's sums of its [`FunctionTable`](crate::meters::FunctionTable)'s counters.
type Breakdowns = Sides<BTreeMap<u32, u64>>;

fn add_breakdown(sums: &mut Breakdowns, breakdown: Sides<Vec<(u32, u64)>>) {
    for (sums, counts) in [(&mut sums.base, breakdown.base), (&mut sums.diff, breakdown.diff)] {
        for (index, count) in counts {
            *sums.entry(index).or_default() += count;
        }
    }
}

fn attribution(sides: &Sides<Side>, comparison: &Comparison, breakdowns: &Breakdowns) -> Attribution {
    let totals = comparison.summary.totals.metrics.map(|metrics| metrics.jit_instructions.unwrap_or(0));
    let (base_functions, base_passes) = sides.base.functions.attribute(totals.base, &breakdowns.base);
    let (diff_functions, diff_passes) = sides.diff.functions.attribute(totals.diff, &breakdowns.diff);
    Attribution {
        functions: side_by_side(base_functions, diff_functions),
        passes: side_by_side(base_passes, diff_passes),
    }
}

fn side_by_side(base: Counts, diff: Counts) -> BTreeMap<String, Sides<u64>> {
    let mut both: BTreeMap<_, _> = base.into_iter().map(|(name, count)| (name, Sides::new(count, 0))).collect();
    for (name, count) in diff {
        both.entry(name).or_default().diff = count;
    }
    both
}
