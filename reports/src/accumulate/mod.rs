//! What reports show of a result's lists, gathered in memory that does not grow with the lists.
//!
//! An [`Accumulator`] sees each record once and keeps counts and a few examples. To add a table to the reports, write
//! one, give it a field in [`Highlights`] and a place in the list that [`Highlights::of`] feeds, and show it in `view`.

mod causes;
mod examples;
mod failed;
mod groups;
mod largest;
mod reasons;
mod room;
mod tallies;
mod top;

use std::collections::HashSet;
use std::io;

pub use self::causes::{Callees, CauseExamples, Way};
pub use self::examples::{Example, Examples};
pub use self::failed::Failed;
pub use self::groups::{Group, Grouping, Groups, Purpose};
pub use self::largest::{Direction, Largest, MethodRow, Unpaired, Work};
pub use self::reasons::{LeftOutReasons, Reasons};
pub use self::room::Room;
pub use self::tallies::{Moves, ReplayTotals, Tallies};
pub use self::top::Top;
use crate::{Comparison, Finding, FindingKind, Method, Record, Records};

/// The most methods whose diffs a report keeps for having failed the gate.
const FAILED_DIFFS: usize = 200;

pub trait Accumulator<T> {
    /// Records come in the order of their contexts.
    fn add(&mut self, record: &T);
}

impl<T, F: FnMut(&T)> Accumulator<T> for F {
    fn add(&mut self, record: &T) {
        self(record);
    }
}

/// Reads `records` once, and shows each to all the accumulators.
pub fn feed<T: Record>(records: &Records<T>, accumulators: &mut [&mut dyn Accumulator<T>]) -> io::Result<()> {
    for record in records.iter() {
        let record = record?;
        accumulators.iter_mut().for_each(|accumulator| accumulator.add(&record));
    }
    Ok(())
}

/// All that a report of a comparison shows beyond its totals.
pub struct Highlights {
    pub tallies: Tallies,
    pub largest: Largest,
    pub work: Work,
    pub examples: Examples,
    pub causes: Groups,
    pub first_passes: Groups,
    pub cause_examples: CauseExamples,
    pub callees: Callees,
    pub failed: Failed,
    pub left_out: LeftOutReasons,
    pub added: Unpaired,
    pub removed: Unpaired,
}

impl Highlights {
    /// They serve any report that has at most this much `room`.
    pub fn of(comparison: &Comparison, room: Room) -> io::Result<Self> {
        let mut all = Self {
            tallies: Tallies::default(),
            largest: Largest::new(room.rows),
            work: Work::new(room.rows),
            examples: Examples::new(room.examples),
            causes: Groups::by(Grouping::Cause),
            first_passes: Groups::by(Grouping::FirstPass),
            cause_examples: CauseExamples::default(),
            callees: Callees::default(),
            failed: Failed::new(comparison, room.names.min(FAILED_DIFFS)),
            left_out: LeftOutReasons::new(room.failures()),
            added: Unpaired::new(room.names),
            removed: Unpaired::new(room.names),
        };
        // Losing an inline makes a method smaller, and that is no improvement.
        let worse = comparison.findings.iter().filter(|finding| finding.site.kind != FindingKind::Constant);
        let worse: HashSet<_> = worse.map(Finding::owner).collect();
        let mut ranked = |method: &Method| {
            if method.metrics.code_bytes().delta() >= 0 || !worse.contains(&(&method.id.collection, method.id.context))
            {
                all.largest.add(method);
                all.examples.add(method);
            }
        };
        feed(
            &comparison.methods,
            &mut [
                &mut all.tallies,
                &mut ranked,
                &mut all.work,
                &mut all.causes,
                &mut all.first_passes,
                &mut all.cause_examples,
                &mut all.callees,
                &mut all.failed,
            ],
        )?;
        // Which methods are shown is known only now, so counting the others like them takes a second pass.
        feed(&comparison.methods, &mut [&mut all.examples.copies(), &mut all.largest.instantiations()])?;
        feed(&comparison.left_out, &mut [&mut all.left_out])?;
        feed(&comparison.added, &mut [&mut all.added])?;
        feed(&comparison.removed, &mut [&mut all.removed])?;
        Ok(all)
    }
}
