//! One run's counts, by the name of the method. Methods of one name add up, whatever their process or tier.

use std::collections::BTreeMap;

use jit_collections::Tier;
use jit_collections::live::log::Verdict;
use jit_collections::live::measured::PlacedMethod;
use jit_reports::{Fallback, Metric};

use super::counts::{MethodCounts, ProcessCounts};
use crate::disasm;
use crate::target::Target;

#[derive(Default)]
pub struct Tally {
    /// Those that ran, by themselves or inlined.
    pub methods: BTreeMap<String, Work>,
    /// What threads executed outside the methods of `-m`, while another thread was inside or in `async` methods that
    /// they had called.
    pub other_threads: u64,
    pub fallbacks: Vec<Fallback>,
    /// The work of all code that a later tier may replace.
    provisional: Work,
}

#[derive(Default)]
pub struct Work {
    executed: u64,
    attributed: u64,
    inclusive: u64,
    calls: u64,
    allocated_bytes: u64,
    runtime: u64,
    collector: u64,
    native: u64,
    /// The part of `executed` that came from each inlinee.
    pub inlinees: BTreeMap<String, u64>,
    /// The compilation that executed most. Nothing if the method ran only inlined.
    pub body: Option<Body>,
}

pub struct Body {
    pub method: PlacedMethod,
    /// Each instruction's offset, and how often it ran.
    pub counts: Vec<(u32, u64)>,
    executed: u64,
}

impl Work {
    /// Zero for a metric that is not one of [`Metric::EXECUTED`].
    pub fn get(&self, metric: Metric) -> u64 {
        match metric {
            Metric::ExecutedInstructions => self.executed,
            Metric::AttributedInstructions => self.attributed,
            Metric::InclusiveInstructions => self.inclusive,
            Metric::ExecutedCalls => self.calls,
            Metric::AllocatedBytes => self.allocated_bytes,
            Metric::RuntimeInstructions => self.runtime,
            Metric::CollectorInstructions => self.collector,
            Metric::NativeInstructions => self.native,
            _ => 0,
        }
    }

    fn add(&mut self, body: &Body, counts: &MethodCounts) {
        self.executed += body.executed;
        self.inclusive += counts.inclusive;
        // On-stack replacement goes on with a call that is already counted.
        if body.method.tier != Tier::Tier1Osr {
            self.calls += body.counts[0].1.saturating_sub(counts.restarts);
        }
        self.allocated_bytes += counts.allocated_bytes;
        self.runtime += counts.runtime;
        self.collector += counts.collector;
        self.native += counts.native;
    }
}

impl Tally {
    pub fn sum(&self, metric: Metric) -> u64 {
        // Inclusive counts overlap. All of them together cover each instruction that was executed.
        let metric = if metric == Metric::InclusiveInstructions { Metric::ExecutedInstructions } else { metric };
        self.methods.values().map(|work| work.get(metric)).sum()
    }

    /// The part of the sum that depends on when the runtime's compiler thread got its turn.
    pub fn provisional(&self, metric: Metric) -> u64 {
        match metric {
            Metric::InclusiveInstructions | Metric::AttributedInstructions => self.provisional.executed,
            _ => self.provisional.get(metric),
        }
    }

    pub fn total(&self) -> u64 {
        self.sum(Metric::ExecutedInstructions)
    }

    pub fn add_process(&mut self, methods: Vec<PlacedMethod>, counts: &ProcessCounts) {
        for method in methods {
            if let Some(counts) = counts.get(&method.number).filter(|counts| !counts.stretches.is_empty()) {
                self.add(method, counts);
            }
        }
    }

    fn add(&mut self, method: PlacedMethod, counts: &MethodCounts) {
        let offsets = disasm::instruction_starts(&method.code, Target::X64);
        let mut runs = vec![0_u64; offsets.len()];
        for stretch in &counts.stretches {
            let [first, end] =
                [stretch.offsets.start, stretch.offsets.end].map(|at| offsets.partition_point(|&it| it < at));
            runs[first..end].iter_mut().for_each(|runs| *runs = runs.wrapping_add_signed(stretch.counted));
            self.other_threads = self.other_threads.wrapping_add_signed(stretch.elsewhere * (end - first) as i64);
        }
        let executed = runs.iter().sum();
        if executed == 0 {
            return;
        }
        let body = Body { counts: offsets.into_iter().zip(runs).collect(), method, executed };
        let mut inlinees = BTreeMap::<String, u64>::new();
        for (name, instructions) in body.by_source() {
            self.methods.entry(name.into()).or_default().attributed += instructions;
            if name != body.method.name {
                *inlinees.entry(name.into()).or_default() += instructions;
            }
        }
        self.fallbacks.extend(body.fallback());
        if matches!(body.method.tier, Tier::Tier0 | Tier::InstrumentedTier0 | Tier::InstrumentedTier1) {
            self.provisional.add(&body, counts);
        }

        let work = self.methods.entry(body.method.name.clone()).or_default();
        work.add(&body, counts);
        inlinees.into_iter().for_each(|(name, instructions)| *work.inlinees.entry(name).or_default() += instructions);
        if work.body.as_ref().is_none_or(|known| known.executed < executed) {
            work.body = Some(body);
        }
    }
}

impl Body {
    /// The instructions that came from each node of the inline tree. What the JIT does not place is the method's own.
    fn by_source(&self) -> impl Iterator<Item = (&str, u64)> {
        let PlacedMethod { name, sources, inlinees, .. } = &self.method;
        let mut sums = vec![0; 1 + inlinees.len()];
        let mut places = sources.places.iter().peekable();
        let mut node = 0;
        for &(offset, runs) in &self.counts {
            while let Some((_, place)) = places.next_if(|&&(start, _)| start <= offset) {
                node = place.map_or(0, |place| place.node as usize);
            }
            sums[node] += runs;
        }
        [name].into_iter().chain(inlinees).map(String::as_str).zip(sums).filter(|&(_, sum)| sum > 0)
    }

    fn fallback(&self) -> Option<Fallback> {
        let (Verdict::Declined(reason) | Verdict::Failed(reason)) = &self.method.verdict else { return None };
        Some(Fallback {
            name: self.method.name.clone(),
            reason: reason.clone(),
            failed: matches!(self.method.verdict, Verdict::Failed(_)),
            executed_instructions: self.executed,
        })
    }
}
