//! The metrics of a run of commits.

use std::io;

use serde::{Deserialize, Serialize};

use super::{
    ContextId, LeftOut, Meter, Method, Metric, Metrics, NotCompiled, Outcome, Record, RecordWriter, Records, SCHEMA,
    Sides, Source, Status, Unknown,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Commit {
    pub hash: String,
    pub subject: String,
}

/// A build of the JIT. Commits that leave the library as it was share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildId(pub usize);

/// What one build made of one context.
#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub id: ContextId,
    pub build: BuildId,
    pub outcome: Outcome,
    /// The CPU time of the first build and of this one, which were measured in turn.
    pub nanoseconds: Option<Sides<u64>>,
    /// The size of the code that was recorded with the context.
    pub recorded_bytes: Option<u64>,
}

impl Record for Sample {
    fn id(&self) -> &ContextId {
        &self.id
    }
}

#[derive(Debug, Default, Serialize)]
pub struct History {
    pub schema: u32,
    pub summary: HistorySummary,
    pub collections: Vec<Source>,
    /// Sentences that the reader should see beside the figures.
    pub notes: Vec<String>,
    /// The command that records what the missing contexts lack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<String>,
    /// Oldest first.
    pub commits: Vec<HistoryPoint>,
    /// The contexts whose code metrics differ between the first and the last commit that could be built.
    pub methods: Records<Method>,
    /// The contexts that a commit did not compile. `base` is the first commit's outcome, and `diff` the worst later one.
    pub left_out: Records<LeftOut>,
    pub not_compiled: Vec<NotCompiled>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HistorySummary {
    pub commits: usize,
    pub contexts: u64,
    /// The contexts that every commit compiled. All totals cover these alone, so that they can be compared.
    pub compared: u64,
    pub meter: Meter,
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HistoryPoint {
    #[serde(flatten)]
    pub commit: Commit,
    /// Why the commit could not be built.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How many of all the contexts this commit compiled.
    pub compiled: u64,
    /// How many of them it could not compile because the recording lacks an answer.
    pub missing: u64,
    #[serde(flatten)]
    pub metrics: Option<Metrics>,
    /// The CPU time of the compiles, under the time meter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_nanoseconds: Option<u64>,
    /// The first commit's time, taken in turn with this one's. Times from different runs cannot be compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_nanoseconds: Option<u64>,
    /// The metrics that this commit moved.
    pub moved: Vec<&'static str>,
}

/// Counts of JIT instructions repeat to within this percentage, so a smaller step marks no commit.
const JIT_NOISE_PERCENT: f64 = 0.001;

impl History {
    /// `commits` is oldest first, each with its build or the reason why it has none. Samples of other builds are
    /// ignored. The caller may then fill in `notes` and `repair`.
    pub fn new(
        meter: Meter,
        collections: Vec<Source>,
        not_compiled: Vec<NotCompiled>,
        commits: Vec<(Commit, Result<BuildId, String>)>,
        samples: &Records<Sample>,
    ) -> io::Result<Self> {
        let mut builds: Vec<BuildId> = commits.iter().filter_map(|(_, build)| build.clone().ok()).collect();
        builds.dedup();
        let mut sums = Sums::new(&builds);
        let mut of_one_context: Vec<Sample> = Vec::new();
        for sample in samples.iter() {
            let sample = sample?;
            if of_one_context.last().is_some_and(|last| last.id != sample.id) {
                sums.add_context(&std::mem::take(&mut of_one_context))?;
            }
            of_one_context.push(sample);
        }
        sums.add_context(&of_one_context)?;

        let mut points: Vec<_> = commits.into_iter().map(|(commit, build)| sums.point(commit, build)).collect();
        mark_moves(&mut points);
        let mut summary = HistorySummary { commits: points.len(), meter, ..sums.summary };
        summary.unknown.count_inputs(collections.iter(), &not_compiled, &[]);
        Ok(Self {
            schema: SCHEMA,
            summary,
            collections,
            commits: points,
            methods: sums.methods.finish()?,
            left_out: sums.left_out.finish()?,
            not_compiled,
            ..Self::default()
        })
    }
}

/// The figures for the contexts so far.
#[derive(Default)]
struct Sums {
    /// Oldest first.
    builds: Vec<(BuildId, HistoryPoint)>,
    summary: HistorySummary,
    methods: RecordWriter<Method>,
    left_out: RecordWriter<LeftOut>,
}

impl Sums {
    fn new(builds: &[BuildId]) -> Self {
        let empty = HistoryPoint { metrics: Some(Metrics::default()), ..HistoryPoint::default() };
        Self { builds: builds.iter().map(|&build| (build, empty.clone())).collect(), ..Self::default() }
    }

    fn add_context(&mut self, unordered: &[Sample]) -> io::Result<()> {
        let of_build = |(build, _): &(BuildId, _)| unordered.iter().find(|sample| sample.build == *build);
        let samples: Vec<&Sample> = self.builds.iter().filter_map(of_build).collect();
        let (Some(first), Some(last)) = (samples.first(), samples.last()) else { return Ok(()) };
        self.summary.contexts += 1;
        for ((_, point), sample) in self.builds.iter_mut().zip(&samples) {
            point.compiled += u64::from(sample.outcome.status() == Status::Compiled);
            point.missing += u64::from(sample.outcome.status() == Status::Missing);
        }
        let everywhere = samples.iter().all(|sample| sample.outcome.status() == Status::Compiled);
        let Some((base, diff)) = first.outcome.metrics().zip(last.outcome.metrics()).filter(|_| everywhere) else {
            return self.add_left_out(first, &samples);
        };
        self.summary.compared += 1;
        self.builds.iter_mut().zip(&samples).for_each(|((_, point), sample)| point.add(sample));
        let code = |m: &Metrics| (m.code_bytes, m.instructions, m.stack_accesses, m.weighted_cost);
        if code(base) == code(diff) {
            return Ok(());
        }
        let metrics = Sides::new(base.clone(), diff.clone());
        self.methods.push(&Method { id: first.id.clone(), code_differs: true, metrics, ..Method::default() })
    }

    fn add_left_out(&mut self, first: &Sample, all: &[&Sample]) -> io::Result<()> {
        let worst_later = all[1..].iter().max_by_key(|sample| sample.outcome.status()).map_or(first, |sample| sample);
        let outcomes = Sides::new(first.outcome.clone(), worst_later.outcome.clone());
        let context = LeftOut { id: first.id.clone(), outcomes, recorded_bytes: first.recorded_bytes };
        if all.iter().any(|sample| sample.outcome.status() != Status::Declined) {
            self.summary.unknown.add_context(&context);
        }
        self.left_out.push(&context)
    }

    fn point(&self, commit: Commit, build: Result<BuildId, String>) -> HistoryPoint {
        let sums = self.builds.iter().find(|(known, _)| Ok(known) == build.as_ref());
        HistoryPoint { commit, error: build.err(), ..sums.map(|(_, point)| point.clone()).unwrap_or_default() }
    }
}

impl HistoryPoint {
    fn add(&mut self, sample: &Sample) {
        if let (Some(sum), Some(metrics)) = (&mut self.metrics, sample.outcome.metrics()) {
            *sum += metrics;
        }
        if let Some(nanoseconds) = sample.nanoseconds {
            *self.baseline_nanoseconds.get_or_insert(0) += nanoseconds.base;
            *self.compile_nanoseconds.get_or_insert(0) += nanoseconds.diff;
        }
    }
}

fn mark_moves(points: &mut [HistoryPoint]) {
    let mut previous: Option<Metrics> = None;
    for point in points {
        let Some(current) = point.metrics.clone() else { continue };
        if let Some(before) = previous.replace(current.clone()) {
            let step = Sides::new(before, current);
            let moved = |&metric: &Metric| {
                let noise = if metric == Metric::JitInstructions { JIT_NOISE_PERCENT } else { 0.0 };
                step.get(metric).is_some_and(|values| values.percent().abs() > noise)
            };
            point.moved = Metric::ALL.into_iter().filter(moved).map(Metric::key).collect();
        }
    }
}
