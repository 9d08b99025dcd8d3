//! What the stages of one compile share besides the IR.

use std::ffi::CStr;

use crate::analysis::Shape;
use crate::ir::{Function, HeapReads};
use crate::isa::Target;
use crate::options::Options;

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
    PromotedFields c"Counter:promoted_fields",
    ReadBacks c"Counter:read_backs",
    WriteBacks c"Counter:write_backs",
    MaskLocals c"Counter:mask_locals",
    DependentPromotions c"Counter:dependent_promotions",
}

pub struct Session<'a> {
    pub options: &'a Options,
    pub target: Target,
    /// False on the fast path, for tier-0 and MinOpts requests and for huge methods.
    pub optimize: bool,
    /// The text of the dump, while the running stage is one that the user asked to see.
    pub dump: Option<String>,
    /// Left by the last pass if it still holds. A pass that changes an edge must take it away.
    pub shape: Option<Box<Shape>>,
    /// Under `JitVerify`, the reads that the last stage left.
    pub heap_reads: HeapReads,
    counts: [u64; COUNTER_NAMES.len()],
    random: u64,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Options, target: Target, optimize: bool) -> Self {
        let random = options.stress.shuffle.unwrap_or(0);
        Self {
            options,
            target,
            optimize,
            dump: None,
            shape: None,
            heap_reads: HeapReads::default(),
            counts: [0; COUNTER_NAMES.len()],
            random,
        }
    }

    /// For a pass that changes no edge.
    #[inline]
    pub fn shape_of(&mut self, function: &mut Function) -> &Shape {
        self.shape.get_or_insert_with(|| Shape::of(function))
    }

    pub fn take_shape(&mut self, function: &mut Function) -> Box<Shape> {
        self.shape.take().unwrap_or_else(|| Shape::of(function))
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
