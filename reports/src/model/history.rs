//! The metrics of a run of commits.

use serde::Serialize;

use super::{ContextId, Meter, Method, Metric, Metrics, SCHEMA, Sides};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Commit {
    pub hash: String,
    pub subject: String,
}

/// What one commit made of each context (nothing where it compiled no code), or why it could not be built.
pub type CommitResult = Result<Vec<Option<Metrics>>, String>;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct History {
    pub schema: u32,
    pub summary: HistorySummary,
    /// Sentences that the reader should see beside the figures.
    pub notes: Vec<String>,
    /// Oldest first.
    pub commits: Vec<HistoryPoint>,
    /// The contexts whose code metrics differ between the first and the last commit that could be built.
    pub methods: Vec<Method>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HistorySummary {
    pub commits: usize,
    pub contexts: usize,
    /// The contexts that every commit compiled. All totals cover these alone, so that they can be compared.
    pub compared: usize,
    pub meter: Meter,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HistoryPoint {
    #[serde(flatten)]
    pub commit: Commit,
    /// Why the commit could not be built.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How many of all the contexts this commit compiled.
    pub compiled: usize,
    #[serde(flatten)]
    pub metrics: Option<Metrics>,
    /// The CPU time of the compiles, under the time meter. The caller fills it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_nanoseconds: Option<u64>,
    /// The metrics that this commit moved.
    pub moved: Vec<&'static str>,
}

/// Counts of JIT instructions repeat to within this percentage, so a smaller step marks no commit.
const JIT_NOISE_PERCENT: f64 = 0.001;

impl History {
    /// `commits` is oldest first, and each result lines up with `contexts`.
    pub fn new(meter: Meter, contexts: &[ContextId], commits: &[(Commit, CommitResult)]) -> Self {
        let built: Vec<_> = commits.iter().filter_map(|(_, result)| result.as_ref().ok()).collect();
        let everywhere = |&index: &usize| !built.is_empty() && built.iter().all(|results| results[index].is_some());
        let common: Vec<usize> = (0..contexts.len()).filter(everywhere).collect();
        let mut points: Vec<_> = commits.iter().map(|(commit, result)| point(commit, result, &common)).collect();
        mark_moves(&mut points);
        let changed = |&index: &usize| {
            let metrics = Sides::new(built.first()?[index].clone()?, built.last()?[index].clone()?);
            let code = metrics.map(|m| (m.code_bytes, m.instructions, m.stack_accesses, m.weighted_cost));
            let id = contexts[index].clone();
            (code.base != code.diff).then_some(Method { id, code_differs: true, metrics, ..Method::default() })
        };
        Self {
            schema: SCHEMA,
            summary: HistorySummary { commits: points.len(), contexts: contexts.len(), compared: common.len(), meter },
            notes: Vec::new(),
            commits: points,
            methods: common.iter().filter_map(changed).collect(),
        }
    }
}

fn point(commit: &Commit, result: &CommitResult, common: &[usize]) -> HistoryPoint {
    let point = HistoryPoint { commit: commit.clone(), ..Default::default() };
    match result {
        Err(error) => HistoryPoint { error: Some(error.clone()), ..point },
        Ok(results) => {
            let mut sum = Metrics::default();
            common.iter().filter_map(|&index| results[index].as_ref()).for_each(|metrics| sum += metrics);
            HistoryPoint { compiled: results.iter().flatten().count(), metrics: Some(sum), ..point }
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
