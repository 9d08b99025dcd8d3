//! Executes both sides' code for each method that differs, with no runtime, and compares what it does.
//!
//! [`recording`] reads what the JITs were told, and [`values`] makes inputs that agree with it. [`execute`] runs the
//! code in a [`sandbox`] and stands in for the runtime, with [`gc`] as its collector. [`outcome`] says what a run did,
//! and [`search`] looks for an input on which the sides differ.

mod compilers;
mod execute;
mod gc;
mod machine;
mod observer;
mod outcome;
mod reason;
mod recording;
mod report;
mod sandbox;
mod search;
mod values;

use std::rc::Rc;

use anyhow::{Result, ensure};

pub use compilers::{Compilers, OwnCallees};
pub use report::Report;
pub use search::Effort;

use self::execute::{Bench, Program};
use self::reason::Reason;
use self::recording::{Body, Compiled, Directory, Methods};
use self::report::Finding;
use self::search::{Search, Verdict};
use crate::engine::corpus::{Corpus, Member};
use crate::engine::workers::{Batch, Compilation, NoCode, Pool, WorkerArgs};
use crate::os::affinity;
use crate::target::Target;

/// As a number, the index into a pair of anything that each side has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Base,
    Diff,
}

/// Another version has other helpers, and writes its GC info otherwise.
pub fn ensure_supported(corpus: &Corpus) -> Result<()> {
    let native = jit_ee::Interface::native();
    for &interface in &corpus.interfaces {
        ensure!(
            interface == native,
            "verify stands in for the runtime of {native} only, and some contexts are of {interface}"
        );
    }
    Ok(())
}

/// `repro` gives the command for one context of a collection.
pub fn run(
    corpus: &Corpus,
    compilers: &Compilers,
    workers: &WorkerArgs,
    effort: Effort,
    repro: &dyn Fn(&Member, u32) -> String,
) -> Result<Report> {
    ensure_supported(corpus)?;
    let pools = &compilers.pools;
    let [base, diff] = pools.each_ref().map(|pool| machine::machine(pool.jit.machine()));
    ensure!(
        pools.iter().all(|pool| pool.jit.machine() != Target::X64Apx),
        "verify cannot run code for {}",
        Target::X64Apx
    );
    let directories = corpus.members.iter().map(Directory::new).collect::<Result<Vec<_>>>()?;
    let batches = workers.map_batches_with(corpus, |kept: &mut Option<Verifier>, batch| {
        let member = corpus.members.iter().take_while(|member| !std::ptr::eq(*member, batch.member)).count();
        let verifier = match kept {
            Some(verifier) if verifier.member == member => verifier,
            _ => kept.insert(Verifier {
                pools,
                member,
                methods: Methods::new(&corpus.members[member], &directories[member], compilers),
                benches: [Bench::new(Side::Base, base)?, Bench::new(Side::Diff, diff)?],
                effort,
            }),
        };
        Ok((member, verifier.batch(batch)?))
    })?;

    let mut report = Report::new(pools.each_ref().map(|pool| &pool.jit), corpus.chosen_count());
    report.not_compiled = corpus.not_compiled()?;
    report.is_emulated = [base, diff].iter().any(|machine| !machine.platform().emulator.is_empty());
    for (member, findings) in batches {
        findings.into_iter().for_each(|finding| report.add(&corpus.members[member], finding, repro));
    }
    Ok(report)
}

/// One thread's means of verifying the methods of one collection.
struct Verifier<'a> {
    pools: &'a [Pool; 2],
    member: usize,
    methods: Methods<'a>,
    benches: [Bench; 2],
    effort: Effort,
}

impl Verifier<'_> {
    /// A finding for each context, but for those on whose code the sides agree.
    fn batch(&mut self, Batch { member, indices }: Batch) -> Result<Vec<Finding>> {
        let base = self.pools[0].compile(member, indices)?;
        let diff = self.pools[1].compile(member, indices)?;
        let mut findings = Vec::new();
        for (&index, (base, diff)) in indices.iter().zip(base.into_iter().zip(diff)) {
            if let Some(verdict) = self.context(index, [base, diff])? {
                let name =
                    if let Verdict::Agrees { .. } = verdict { String::new() } else { self.methods.name(index)? };
                findings.push(Finding { index, name, verdict });
            }
        }
        affinity::release();
        Ok(findings)
    }

    fn context(&mut self, index: u32, compilations: [Compilation; 2]) -> Result<Option<Verdict>> {
        let reason = match compilations.map(Compiled::of) {
            [Ok(base), Ok(diff)] if base.code == diff.code => return Ok(None),
            [Ok(base), Ok(diff)] => return self.method(index, [base, diff]).map(Some),
            [Err(NoCode::Failed(_)), _] | [_, Err(NoCode::Failed(_))] => Reason::Failed,
            [Err(NoCode::Missing(_)), _] | [_, Err(NoCode::Missing(_))] => Reason::Missing,
            _ => Reason::Declined,
        };
        Ok(Some(Verdict::Skipped(reason)))
    }

    fn method(&mut self, index: u32, sides: [Compiled; 2]) -> Result<Verdict> {
        let Some(method) = self.methods.describe(index)? else { return Ok(Verdict::Skipped(Reason::Missing)) };
        let signature = match method.signature.clone() {
            Ok(signature) => signature,
            Err(reason) => return Ok(Verdict::Skipped(reason)),
        };
        let needs_avx512 =
            |pool: &Pool| pool.jit.target.map_or(method.uses_avx512, |target| target == Target::X64Avx512);
        if self.pools.iter().any(needs_avx512) && !has_avx512() {
            return Ok(Verdict::Skipped(Reason::InstructionSet));
        }
        self.benches.iter_mut().try_for_each(Bench::clear)?;
        let root = Rc::new(Body { method: Rc::new(method), sides });
        let program = Program::new(&mut self.methods, root, self.pools.each_ref().map(|pool| pool.jit.target));
        Search::new(&mut self.benches, program, &signature).run(self.effort)
    }
}

/// qemu has no AVX-512, so only an x64 host can.
fn has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512vl");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
