//! What the stages of one compile share besides the IR.

use std::ffi::CStr;

use crate::analysis::Cfg;
use crate::decisions::Decisions;
use crate::ir::{Function, Spellings};
use crate::isa::Target;
use crate::options::Options;
use crate::verifier::HeapReads;

macro_rules! counters {
    ($($variant:ident $name:literal,)*) => {
        /// Something that jit-core counts and reports with each method.
        #[derive(Clone, Copy)]
        pub enum Counter { $($variant,)* }

        const COUNTER_NAMES: &[&CStr] = &[$($name,)*];
    };
}

counters! {
    Inlinees c"Counter:inlinees",
    Devirtualized c"Counter:devirtualized_calls",
    Profiles c"Counter:profiles",
    UnusableProfiles c"Counter:unusable_profiles",
    GuardedCalls c"Counter:guarded_calls",
    GuardedCasts c"Counter:guarded_casts",
    FrameObjects c"Counter:frame_objects",
    PromotedFields c"Counter:promoted_fields",
    ReadBacks c"Counter:read_backs",
    WriteBacks c"Counter:write_backs",
    MaskLocals c"Counter:mask_locals",
    DependentPromotions c"Counter:dependent_promotions",
}

bitflags::bitflags! {
    /// What has happened in this compile that decides which rows of the pass table run.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Events: u32 {
        /// The method goes through the optimiser.
        const OPTIMIZING = 1;
        /// `escape` has put objects in the frame.
        const MOVED_OBJECTS = 1 << 13;
        /// It has left others, which those may hold.
        const MOVED_SOME_OBJECTS = 1 << 14;
        /// Its second round has put more there.
        const MOVED_INNER_OBJECTS = 1 << 15;
        /// `rethreading` copied blocks, and put the values that they share into locals.
        const RETHREADING_LEFT_LOCALS = 1 << 1;
        /// `rethreading` or `unswitching` changed a loop, or a method that has loops and a profile.
        const STRAIGHTENED_LOOPS = 1 << 2;
        /// `loops` copied the test of a loop in front of it.
        const INVERTED_LOOPS = 1 << 3;
        /// `division` may have left remainders unused.
        const MASKED_REMAINDERS = 1 << 11;
        /// `test-chains` left comparisons unused and blocks empty.
        const JOINED_TESTS = 1 << 4;
        /// `unrolling` copied the rounds of a loop, and put the values that leave it into locals.
        const UNROLLED_LOOPS = 1 << 5;
        /// `cloning` did the same for a second version of a loop.
        const CLONED_LOOPS = 1 << 6;
        /// The method is optimised with a profile, so it is hot and repays more work.
        const PROFILED = 1 << 7;
        /// The code is optimised and not instrumented, so it may run for long.
        const LASTING = 1 << 10;
        /// `unswitching` cloned a loop.
        const UNSWITCHED_LOOPS = 1 << 8;
        /// `handlers` has removed one, whose locals can now become values.
        const REMOVED_HANDLERS = 1 << 9;
    }
}

pub struct Session<'a> {
    pub options: &'a Options,
    pub target: Target,
    /// False on the fast path, for tier-0 and MinOpts requests and for huge methods.
    pub optimize: bool,
    /// Whether it is tier-0 code whose loops can be replaced on the stack.
    pub has_patchpoints: bool,
    /// Whether the runtime has asked for instrumentation, and so will soon replace the code.
    pub is_passing: bool,
    /// The name of the stage that is running, or that ran last.
    pub stage: &'static str,
    pub events: Events,
    pub decisions: Decisions,
    /// The text of the dump, while the running stage is one that the user asked to see.
    pub dump: Option<String>,
    /// The analyses of the CFG, if those that an earlier pass made still hold. A pass that changes an edge must
    /// take them away.
    pub cfg: Option<Box<Cfg>>,
    /// Under `JitVerify`, the reads that the last stage left.
    pub heap_reads: HeapReads,
    /// For `JitStageHashes`.
    pub spellings: Option<Box<Spellings>>,
    counts: [u64; COUNTER_NAMES.len()],
    random: u64,
}

impl<'a> Session<'a> {
    /// It starts on the fast path.
    pub fn new(options: &'a Options, target: Target) -> Self {
        let random = options.stress.shuffle.unwrap_or(0);
        Self {
            options,
            target,
            optimize: false,
            has_patchpoints: false,
            is_passing: false,
            dump: None,
            stage: "start-up",
            events: Events::empty(),
            decisions: Decisions::new(options.decision_limit),
            cfg: None,
            heap_reads: HeapReads::default(),
            spellings: None,
            counts: [0; COUNTER_NAMES.len()],
            random,
        }
    }

    pub fn optimizing(options: &'a Options, target: Target) -> Self {
        Self { optimize: true, ..Self::new(options, target) }
    }

    /// The analyses of the CFG, for a pass that changes no edge.
    #[inline]
    pub fn cfg_of(&mut self, function: &mut Function) -> &Cfg {
        self.cfg.get_or_insert_with(|| Cfg::of(function))
    }

    /// The analyses of the CFG, for a pass that puts them back only if it changes no edge.
    pub fn take_cfg(&mut self, function: &mut Function) -> Box<Cfg> {
        self.cfg.take().unwrap_or_else(|| Cfg::of(function))
    }

    pub fn count(&mut self, counter: Counter, amount: usize) {
        self.counts[counter as usize] += amount as u64;
    }

    /// The counters that are not zero.
    pub fn counts(&self) -> impl Iterator<Item = (&'static CStr, u64)> {
        COUNTER_NAMES.iter().copied().zip(self.counts).filter(|&(_, count)| count > 0)
    }

    /// Adds a line to the running stage's dump, if there is one.
    #[inline]
    pub fn explain(&mut self, line: impl FnOnce() -> String) {
        if let Some(dump) = &mut self.dump {
            dump.push_str(&line());
            dump.push('\n');
        }
    }

    /// Under `JitStress=shuffle:SEED`, a number to make a free choice by in place of the heuristic.
    #[inline]
    pub fn shuffled(&mut self) -> Option<u32> {
        self.options.stress.shuffle?;
        // Knuth's 64-bit linear congruential generator; its upper bits are the good ones.
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        Some((self.random >> 32) as u32)
    }
}
