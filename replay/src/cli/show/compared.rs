//! Two JITs' listings of each method side by side, with the causes and the IR at the first pass that differs.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use jit_reports::{ContextId, Extent, MethodDiff, Outcome, Sides, printable};

use super::{METHODS_AT_ONCE, Show};
use crate::disasm::{KnownNames, il_listing};
use crate::engine::compare::sources::Callees;
use crate::engine::compare::{CompareArgs, Difference, Side};
use crate::engine::corpus::{Corpus, Member};
use crate::engine::jits::{Jit, JitName, JitOption};
use crate::engine::workers::{Batch, Compilation, Counterpart, Insight};
use crate::host::output;
use crate::meters::Metering;

/// The flags that make sense for one JIT only.
const OF_ONE_JIT: [&str; 4] = ["jit", "dump", "bytes", "object"];

#[derive(Args)]
#[command(next_help_heading = "Two JITs side by side")]
pub struct SidesArgs {
    /// The JIT to compare against [default: core]
    #[arg(long, value_name = "JIT", conflicts_with_all = OF_ONE_JIT)]
    base: Option<JitName>,

    /// The JIT under test [default: core]
    #[arg(long, value_name = "JIT", conflicts_with_all = OF_ONE_JIT)]
    diff: Option<JitName>,

    /// A setting for the base JIT only
    #[arg(long, value_name = "K=V", conflicts_with_all = OF_ONE_JIT)]
    base_option: Vec<JitOption>,

    /// A setting for the diff JIT only
    #[arg(long, value_name = "K=V", conflicts_with_all = OF_ONE_JIT)]
    diff_option: Vec<JitOption>,
}

impl SidesArgs {
    pub fn are_given(&self) -> bool {
        self.base.is_some() || self.diff.is_some() || !self.base_option.is_empty() || !self.diff_option.is_empty()
    }
}

struct Shown<'a> {
    args: &'a Show,
    sides: Sides<Side>,
    /// The same JITs with every stage dumped. They start only if both turn out to have stages.
    dumping: Sides<Side>,
    has_failed: bool,
}

pub fn run(args: &Show, corpus: &Corpus) -> Result<ExitCode> {
    let compare = CompareArgs {
        corpus: args.corpus.clone(),
        base: args.sides.base.clone(),
        diff: args.sides.diff.clone(),
        base_option: args.sides.base_option.clone(),
        diff_option: args.sides.diff_option.clone(),
        jits: args.jit.common.clone(),
        workers: args.workers.clone(),
    };
    let (jits, note) = compare.resolve(corpus)?;
    note.iter().for_each(|note| output::note(note));
    let side = |jit: Jit| {
        Side::new(jit, Metering::PLAIN, &args.workers)
            .map(|side| side.against(Counterpart::SameContext).with(Insight::Stages))
    };
    let both = |jits: Sides<Jit>| anyhow::Ok(Sides::new(side(jits.base)?, side(jits.diff)?));
    let dumping = both(jits.map(|jit| jit.with_option("JitDump", "all")))?;
    let mut shown = Shown { args, sides: both(jits)?, dumping, has_failed: false };
    for member in &corpus.members {
        member.chosen.chunks(METHODS_AT_ONCE).try_for_each(|indices| shown.batch(Batch { member, indices }))?;
    }
    Ok(if shown.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Shown<'_> {
    fn batch(&mut self, batch: Batch) -> Result<()> {
        let member = batch.member;
        let mut reader = member.collection.reader();
        let compiled = self.sides.base.compile(batch)?.into_iter().zip(self.sides.diff.compile(batch)?);
        for (id, (base, diff)) in member.ids(batch.indices)?.iter().zip(compiled) {
            let context = reader.context(id.context as usize - 1).with_context(|| member.unreadable())?;
            let compiled = Sides::new(base, diff);
            let mut callees = Callees::without_definitions();
            let title = format!("; Context {} of {}: {} ({})", id.context, id.collection, id.name, id.tier);
            let mut sections = vec![printable(&title) + "\n"];
            let mut names = KnownNames::default();
            if let Some(mut difference) = Difference::of(&self.sides, &compiled, &context, id, &mut callees, &mut names)
            {
                difference.mark(&compiled, &context, &mut callees);
                sections.extend((!self.args.no_il).then(|| context.inspect(il_listing)).flatten());
                sections.push(self.difference(&difference, member, id)?);
            } else {
                sections.push(self.no_difference(&compiled, member, id));
            }
            output::print(&(sections.join("\n") + "\n"))?;
        }
        Ok(())
    }

    fn difference(&self, difference: &Difference, member: &Member, id: &ContextId) -> Result<String> {
        let dump = |side: &Side| side.compile_one(member, id.context - 1);
        let dump_both = |_| anyhow::Ok(Sides::new(dump(&self.dumping.base)?, dump(&self.dumping.diff)?));
        let dumped = difference.first_pass.as_ref().map(dump_both).transpose()?;
        let shown = MethodDiff {
            listings: &difference.listings,
            details: &difference.explanation.details,
            first_pass: difference.first_pass.as_ref().map(|pass| pass.name.as_str()),
            dumps: dumped.as_ref().and_then(|dumped| difference.dumps(dumped)),
            extent: Extent::Whole,
            color: output::use_color(),
        };
        Ok(shown.text())
    }

    fn no_difference(&mut self, compiled: &Sides<Compilation>, member: &Member, id: &ContextId) -> String {
        let mut text = String::new();
        for ((name, side), (_, compilation)) in self.sides.named().into_iter().zip(compiled.named()) {
            let outcome = side.outcome(compilation, member, id.context);
            self.has_failed |= matches!(outcome, Outcome::Failed { .. });
            let lack = outcome.reason().map(|why| format!("; No code in the {name}, {}: {why}", outcome.status()));
            text.extend(lack.map(|lack| printable(&lack) + "\n"));
        }
        if text.is_empty() { "; The code is the same on both sides.\n".into() } else { text }
    }
}
