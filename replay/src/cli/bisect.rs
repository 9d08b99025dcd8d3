//! `bisect`: which one of jit-core's decisions broke a method, or made it worse.

use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jit_collections::{Context, names};
use jit_ee::ClassHandle;
use jit_reports::{ContextId, Extent, MethodDiff, Metric, Sides, printable};

use crate::bisect::{Case, Culprit, Decision, Execution, METRICS, Probe, Symptom};
use crate::cli::verify::{self, EffortArgs};
use crate::disasm::KnownNames;
use crate::engine::compare::sources::Callees;
use crate::engine::compare::{CompareArgs, Difference};
use crate::engine::corpus::Corpus;
use crate::engine::jits::{Build, Jit};
use crate::host::output;
use crate::verify::OwnCallees;

/// How jit-core spells a method and a class in a decision.
const METHOD_HANDLE: &str = "MethodHandle(0x";
const CLASS_HANDLE: &str = "ClassHandle(0x";
/// The most suspects that are listed when no single one can be proven.
const MOST_SUSPECTS: usize = 20;

/// Find the one decision of jit-core that makes a method fail, misbehave or get worse
#[derive(Args)]
#[command(
    after_help = "It looks for a failed compile, then for a mismatch as `verify` does, and then for a metric that rose.
The exit status is 1 if no method has anything to bisect.

Examples:
  jit-replay bisect app.jrc -c 12 --base git:main --diff worktree
  jit-replay bisect app.jrc -m 'Parser:Next' --base ryujit --diff core
  jit-replay bisect -m ManyFields --base-option JitPromotion=physical --diff-option JitPromotion=old --metric stack_accesses"
)]
pub struct Bisect {
    /// Look only for the cause of a rise in this metric
    #[arg(long, value_parser = PossibleValuesParser::new(METRICS.map(Metric::key)).map(|key| metric_of(&key)))]
    metric: Option<Metric>,

    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    inputs: EffortArgs,
}

fn metric_of(key: &str) -> Metric {
    METRICS.into_iter().find(|metric| metric.key() == key).expect("it is among the possible values")
}

impl Bisect {
    pub fn run(mut self) -> Result<ExitCode> {
        self.compare.jits.build = Build::Quick;
        let selection = &self.compare.corpus.selection;
        ensure!(
            selection.methods.is_some() || selection.contexts.is_some(),
            "name a method with -m or a context with -c"
        );
        let corpus = Corpus::open(&self.compare.corpus)?;
        let (jits, note) = self.compare.resolve(&corpus)?;
        note.into_iter().chain(corpus.notes()).for_each(|note| output::note(&note));
        let mut status = ExitCode::FAILURE;
        for (position, member) in corpus.members.iter().enumerate() {
            for (&index, id) in member.chosen.iter().zip(member.ids(&member.chosen)?) {
                let alone = self.alone(position, index)?;
                let verify = |jits: &Sides<Jit>, own_callees| self.verify(&alone, jits, own_callees);
                let case = Case { member, index, jits: &jits, workers: &self.compare.workers, verify: &verify };
                output::print(&format!(
                    "{} ({}, context {})\n",
                    printable(&id.name),
                    printable(&id.collection),
                    id.context
                ))?;
                let text = match case.symptom(self.metric)? {
                    Ok(symptom) => {
                        status = ExitCode::SUCCESS;
                        output::print(&field("symptom", &describe(&symptom)))?;
                        self.report(&case, &id, &case.culprit(&symptom)?)?
                    }
                    Err(why) => format!("  Nothing to bisect: {}.\n", printable(&why)),
                };
                output::print(&(text + "\n"))?;
            }
        }
        Ok(status)
    }

    /// The corpus with nothing chosen but one context of its member at `position`.
    fn alone(&self, position: usize, index: u32) -> Result<Corpus> {
        let mut corpus = Corpus::open(&self.compare.corpus)?;
        corpus.members.iter_mut().for_each(|member| member.chosen.clear());
        corpus.members[position].chosen.push(index);
        Ok(corpus)
    }

    fn verify(&self, corpus: &Corpus, jits: &Sides<Jit>, own_callees: OwnCallees) -> Result<Execution> {
        let compilers = verify::compilers(&self.compare, jits, own_callees);
        let found = verify::execute(&self.compare, corpus, &compilers, self.inputs.effort())?;
        // The fault may lie on the very paths that could not be followed.
        let probe = match (found.verification().mismatches.is_empty(), found.is_complete()) {
            (false, _) => Probe::Bad,
            (true, true) => Probe::Good,
            (true, false) => Probe::Unknown,
        };
        Ok(Execution { probe, borrowed: compilers.borrowed() })
    }

    fn report(&self, case: &Case, id: &ContextId, culprit: &Culprit) -> Result<String> {
        let mut reader = case.member.collection.reader();
        let context = reader.context(case.index as usize).with_context(|| case.member.unreadable())?;
        let spell =
            |decision: &Decision| format!("number {}, {}", decision.number, name_handle(&decision.text, &context));
        let mut text = String::new();
        match culprit {
            Culprit::Decision { taken, witnesses } => {
                text += &match taken.map(|decision| decision.as_ref().map(spell)) {
                    Sides { base: None, diff } => field("decision", &diff.unwrap_or_default()),
                    Sides { base: Some(base), diff: None } => {
                        field("decision", &format!("the diff lacks the base's {base}"))
                    }
                    Sides { base, diff: Some(diff) } if base.as_ref() == Some(&diff) => {
                        field("decision", &format!("{diff}, which both sides take"))
                    }
                    Sides { base: Some(base), diff: Some(diff) } => {
                        field("decision", &diff) + &field("the base", &base)
                    }
                };
                text += &field("see it", &self.compare.command_for_one("show", witnesses, case.member, id.context));
                let difference = difference(case, witnesses, &context, id)?;
                text.extend(difference.as_ref().and_then(first_pass));
                text.extend(difference.as_ref().map(changes));
            }
            Culprit::Among(suspects) => {
                let count = suspects.len();
                text += &field(
                    "decision",
                    &format!("one of {count} or what follows from them: the limits between cannot be tested"),
                );
                text.extend(suspects.iter().take(MOST_SUSPECTS).map(|suspect| field("suspect", &spell(suspect))));
            }
            Culprit::NoDecision { cures } => {
                text += &field("decision", "none: it is there with every optional decision refused");
                text.extend(difference(case, case.jits, &context, id)?.as_ref().and_then(first_pass));
                text.extend(cures.iter().map(|pass| field("pass", &format!("it is gone without {pass}"))));
            }
            Culprit::Callee(callee) => {
                text += &field("decision", "none of its own: no mismatch is found when the base compiles its callees");
                for ContextId { name, context, .. } in case.member.ids(callee.as_slice())? {
                    text += &field("callee", &format!("{name} (context {context})"));
                    text += &field("go on", &self.compare.command_for_one("bisect", case.jits, case.member, context));
                }
            }
        }
        Ok(text)
    }
}

fn field(label: &str, value: &str) -> String {
    format!("  {label:9} {}\n", printable(value))
}

fn describe(symptom: &Symptom) -> String {
    match symptom {
        Symptom::Failure(reason) => format!("the compile fails: {reason}"),
        Symptom::Mismatch => "verify finds a mismatch".into(),
        Symptom::Rise(metric, values) => format!("{} rose from {} to {}", metric.key(), values.base, values.diff),
        Symptom::Difference => "the code differs, and is no worse".into(),
    }
}

/// Puts the name of a method or a class in place of its handle.
fn name_handle(decision: &str, context: &Context) -> String {
    let method = |handle| Some(Callees::without_definitions().get(context, handle).name.to_string());
    let class = |handle| context.inspect(|info, _| names::class(info, ClassHandle(handle)));
    let named = replace_handle(decision, METHOD_HANDLE, method);
    named.or_else(|| replace_handle(decision, CLASS_HANDLE, class)).unwrap_or_else(|| decision.into())
}

fn replace_handle(decision: &str, start: &str, name: impl FnOnce(u64) -> Option<String>) -> Option<String> {
    let (before, rest) = decision.split_once(start)?;
    let (digits, after) = rest.split_once(')')?;
    let name = name(u64::from_str_radix(digits, 16).ok()?)?;
    Some(format!("{before}{name}{after}"))
}

fn difference<'a>(
    case: &Case,
    jits: &Sides<Jit>,
    context: &'a Context<'a>,
    id: &ContextId,
) -> Result<Option<Difference>> {
    let Sides { base, diff } = case.run_both(jits)?;
    let compiled = Sides::new(base.compilation, diff.compilation);
    let mut callees = Callees::without_definitions();
    let sides = Sides::new(base.side, diff.side);
    let mut names = KnownNames::default();
    let mut difference = Difference::of(&sides, &compiled, context, id, &mut callees, &mut names);
    difference.iter_mut().for_each(|difference| difference.mark(&compiled, context, &mut callees));
    Ok(difference)
}

fn first_pass(difference: &Difference) -> Option<String> {
    Some(field("pass", &format!("the sides first differ in {}", difference.first_pass.as_ref()?.name)))
}

/// What the decision does to the code, with all later ones refused.
fn changes(difference: &Difference) -> String {
    let listings = &difference.listings;
    MethodDiff {
        listings,
        details: &[],
        first_pass: None,
        dumps: None,
        extent: Extent::Changes,
        color: output::use_color(),
    }
    .text()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_class_of_a_guard_is_named() {
        let decision = format!("guard of a call for {:?}", ClassHandle(0x2a));
        let named = replace_handle(&decision, CLASS_HANDLE, |handle| Some(format!("Class{handle}")));
        assert_eq!(named.as_deref(), Some("guard of a call for Class42"));
    }
}
