//! How `jit-replay` talks to the recorder library in the processes that it starts: they read a [`Plan`], and all
//! append to one [log](log). Both ends are built together, so none of this is a stable format.

pub mod account;
pub mod log;
pub mod measured;

use std::collections::BTreeSet;
use std::path::PathBuf;

use bincode::{Decode, Encode};
use jit_ee::{InstructionSets, Token};

use crate::InterfaceGuid;
use crate::format::frames::ENCODING;

/// The environment variable that holds the path of the plan.
pub const PLAN_VARIABLE: &str = "JIT_REPLAY_PLAN";

#[derive(Clone, Debug, Encode, Decode)]
pub struct Plan {
    /// The recorder library, which the runtime loads in place of its JIT.
    pub library: PathBuf,
    pub log: PathBuf,
    /// A file for one line about each thing that went wrong, which has room even if the disk is full.
    pub complaints: PathBuf,
    pub task: Task,
}

#[derive(Clone, Debug, Encode, Decode)]
pub enum Task {
    Record(RecordPlan),
    Run(RunPlan),
    Measure(measured::MeasurePlan),
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct RecordPlan {
    pub survey: bool,
    pub rehearsals: Vec<Rehearsal>,
    /// Record only the methods of these assemblies; with none, all.
    pub assemblies: Vec<String>,
    /// Keep the IL of other assemblies' methods out of the recording, by reporting them as not inlinable.
    pub withhold_others: bool,
    /// Let JITs read what the user's code has put in `static readonly` fields.
    pub static_values: bool,
    /// Make no context of a method that the stock JIT does not compile.
    pub skips_failures: bool,
    /// The process runs the user's program, so the survey and the rehearsals must neither load any of it early nor end it.
    pub spares_program: bool,
    /// Make contexts only of these. The others are compiled as if they were recorded, as that shapes later answers.
    pub wanted: Option<BTreeSet<MethodMark>>,
    /// The process runs the program of `interface test`, about which the runtime is to be examined.
    pub examines: bool,
    /// None of the recorded methods will run. Their code is made to be compared, and kept with its [`account`].
    pub compiles_for_comparison: bool,
}

/// Tells most methods apart, in any process that runs the same assemblies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct MethodMark {
    /// [`Summary::token`](crate::Summary::token).
    pub token: Token,
    pub il_size: u32,
}

/// A JIT that compiles each method after the stock one, for the sake of its questions.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Rehearsal {
    /// What messages call the JIT.
    pub name: String,
    /// A copy that nothing else loads, since settings are global to a library.
    pub library: PathBuf,
    /// It is rehearsed only in a runtime of this version.
    pub interface: InterfaceGuid,
    pub settings: Vec<(String, String)>,
    pub occasion: Occasion,
    /// How a JIT that has no option for its target is given one.
    pub instruction_sets: IsaChange,
}

/// A change to the instruction sets that a JIT is told of. The default changes nothing.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct IsaChange {
    removed: [u64; 2],
    added: [u64; 2],
}

impl IsaChange {
    /// What `adjust` does, which must add and remove the same sets whatever it is given.
    pub fn of(adjust: impl Fn(InstructionSets) -> InstructionSets) -> Self {
        let all = InstructionSets([u64::MAX; 2]);
        Self { removed: all.without(adjust(all)).0, added: adjust(InstructionSets::default()).0 }
    }

    pub fn apply(self, sets: InstructionSets) -> InstructionSets {
        sets.without(InstructionSets(self.removed)).union(InstructionSets(self.added))
    }
}

/// Which methods a rehearsal takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Occasion {
    Always,
    /// Optimised ones in which the first rehearsal met a struct. Promotion changes nothing in the others.
    WithStructs,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct RunPlan {
    /// The JIT that is offered each method before the stock one. Nothing for the stock one itself.
    pub library: Option<PathBuf>,
    /// Whether to name the methods that it compiles, too. Naming a method loads the types in its signature.
    pub names_all: bool,
}

impl Plan {
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        bincode::encode_to_vec(self, ENCODING).ok()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bincode::decode_from_slice(bytes, ENCODING).ok().map(|(plan, _)| plan)
    }
}
