//! The result types. Their serde form is the JSON that users read, so field names are promises.

mod builder;
mod causes;
mod comparison;
mod execution;
mod findings;
mod gaps;
mod history;
mod inventory;
mod listings;
mod metrics;
mod outcome;
mod profile;
mod records;
mod replay;
mod setup;
mod timing;
mod totals;
mod unknown;
mod verdict;
mod verification;

pub use builder::{ComparisonBuilder, ContextPair};
pub use causes::{CauseTotals, Causes, Share};
pub use comparison::{Attribution, Comparison, LeftOut, Method, Paired, Unmatched};
pub use execution::{ChangedOutput, Executed, Execution, Fallback, Noise};
pub use findings::{Finding, FindingKind, Guards, Place, Site, Step, Tense};
pub use gaps::{Affected, NotCompiled, UnreadFile};
pub use history::{BuildId, Commit, History, HistoryPoint, HistorySummary, Sample};
pub use inventory::{Inspection, Inventory, MethodSites, Reach, Reached};
pub use listings::Listings;
pub use metrics::{Metric, Metrics, Sides};
pub use outcome::{ContextId, Outcome, Status};
pub use profile::{Profile, Weighed, Weighing};
pub use records::{Record, RecordWriter, Records};
pub use replay::{Replay, ReplayBuilder, ReplaySummary, Replayed};
pub use setup::{Meter, Setup, Shards, Source, Subject};
pub use timing::{Interval, Rounds, TimeChange, Timing};
pub use totals::{CollectionTotals, Omissions, Summary, Tally, Totals};
pub use unknown::Unknown;
pub(crate) use unknown::{Gap, Unmeasured};
pub use verdict::{Check, Judgement, Offender, Verdict};
pub use verification::{Mismatch, Verification};

/// The version of the JSON layout. Adding a field does not change it.
pub const SCHEMA: u32 = 1;
