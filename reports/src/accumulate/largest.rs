//! The methods that changed most.

use std::cmp::{Ordering, Reverse};

use super::{Accumulator, Top};
use crate::names::are_instantiations_of_one_method;
use crate::{ContextId, Method, Metric, Sides, Unmatched};

/// Which way a value moved. Lower is better for every metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Fell,
    Rose,
    Stayed,
}

impl Direction {
    pub const ALL: [Self; 3] = [Self::Fell, Self::Rose, Self::Stayed];

    pub fn of(values: Sides<u64>) -> Self {
        match values.diff.cmp(&values.base) {
            Ordering::Less => Self::Fell,
            Ordering::Greater => Self::Rose,
            Ordering::Equal => Self::Stayed,
        }
    }
}

/// The size of a change in millionths of a percent, which can be sorted by.
pub(super) fn relative_size(percent: f64) -> u64 {
    (percent.abs() * 1e6) as u64
}

/// What a list shows of a method.
pub struct MethodRow {
    pub id: ContextId,
    /// The metric that the list is about.
    pub values: Sides<u64>,
    pub cost_percent: Option<f64>,
    /// How many instantiations of its source method the row stands for. It shows the one that changed most.
    pub instantiations: u64,
    /// What the list is sorted by.
    size: u64,
}

type Ranking = Top<Reverse<u64>, MethodRow>;

fn rank(ranking: &mut Ranking, size: u64, method: &Method, values: Sides<u64>) {
    let row =
        || MethodRow { id: method.id.clone(), values, cost_percent: method.cost_percent(), instantiations: 1, size };
    ranking.offer(Reverse(size), row);
}

/// Keeps one row for all the instantiations of a source method.
fn rank_by_source(ranking: &mut Ranking, size: u64, method: &Method, values: Sides<u64>) {
    let is_sibling = |row: &MethodRow| row.is_instantiated_as(&method.id);
    if ranking.iter().any(|row| row.size >= size && is_sibling(row)) {
        return;
    }
    if ranking.has_room_for(&Reverse(size)) {
        ranking.retain(|row| !is_sibling(row));
    }
    rank(ranking, size, method, values);
}

impl MethodRow {
    fn is_instantiated_as(&self, other: &ContextId) -> bool {
        self.id.tier == other.tier && are_instantiations_of_one_method(&self.id.name, &other.name)
    }
}

/// The largest changes of code size in each direction.
pub struct Largest {
    by_amount: [Ranking; 3],
    by_percent: [Ranking; 3],
}

impl Largest {
    pub(super) fn new(rows: usize) -> Self {
        let rankings = || Direction::ALL.map(|_| Top::new(rows));
        Self { by_amount: rankings(), by_percent: rankings() }
    }

    /// Methods of the same size are ranked by their change in cost.
    pub fn by_amount(&self, direction: Direction) -> &Ranking {
        &self.by_amount[direction as usize]
    }

    pub fn by_percent(&self, direction: Direction) -> &Ranking {
        &self.by_percent[direction as usize]
    }

    /// Counts the other instantiations that moved the same way as each row.
    pub(super) fn instantiations(&mut self) -> impl Accumulator<Method> {
        |method: &Method| {
            let direction = Direction::of(method.metrics.code_bytes()) as usize;
            let rows = self.by_amount[direction].iter_mut().chain(self.by_percent[direction].iter_mut());
            rows.filter(|row| method.code_differs && row.is_instantiated_as(&method.id))
                .for_each(|row| row.instantiations += 1);
        }
    }
}

impl Accumulator<Method> for Largest {
    fn add(&mut self, method: &Method) {
        if !method.code_differs {
            return;
        }
        let bytes = method.metrics.code_bytes();
        let direction = Direction::of(bytes);
        let amount = match direction {
            Direction::Stayed => relative_size(method.cost_percent().unwrap_or(0.0)),
            _ => bytes.delta().unsigned_abs(),
        };
        rank_by_source(&mut self.by_amount[direction as usize], amount, method, bytes);
        rank_by_source(&mut self.by_percent[direction as usize], relative_size(bytes.percent()), method, bytes);
    }
}

/// The largest changes in the instructions that the JIT executed, in each direction.
pub struct Work([Ranking; 3]);

impl Work {
    pub(super) fn new(rows: usize) -> Self {
        Self(Direction::ALL.map(|_| Top::new(rows)))
    }

    pub fn largest(&self, direction: Direction) -> &Ranking {
        &self.0[direction as usize]
    }
}

impl Accumulator<Method> for Work {
    fn add(&mut self, method: &Method) {
        if let Some(counts) = method.metrics.get(Metric::JitInstructions) {
            rank(&mut self.0[Direction::of(counts) as usize], counts.delta().unsigned_abs(), method, counts);
        }
    }
}

/// The methods that only one of two builds has. Those without code come first, and then the largest.
pub struct Unpaired {
    pub largest: Top<Option<Reverse<u64>>, Unmatched>,
    pub code_bytes: u64,
}

impl Unpaired {
    pub(super) fn new(rows: usize) -> Self {
        Self { largest: Top::new(rows), code_bytes: 0 }
    }
}

impl Accumulator<Unmatched> for Unpaired {
    fn add(&mut self, method: &Unmatched) {
        let code_bytes = method.outcome.metrics().map(|metrics| metrics.code_bytes);
        self.code_bytes = self.code_bytes.saturating_add(code_bytes.unwrap_or(0));
        self.largest.offer(code_bytes.map(Reverse), || method.clone());
    }
}
