//! Which callees are worth inlining.
//!
//! A callee is inlined if its estimated code is not much larger than the call that it replaces. "Much" grows with
//! what inlining is likely to unlock: constants that decide tests, structs that can be promoted, and loops. It shrinks
//! within a callee that has itself grown the code, so that a chain of them does not multiply it.

use super::CallSite;
use super::decision::Refusal;
use crate::import::Importer;
use crate::import::scan::Scan;
use crate::import::stack::{Item, Known};
use crate::ir::Op;

/// Bytes of IL. A callee this small is an accessor or a wrapper.
const ALWAYS_INLINED: usize = 16;
const LARGEST_CANDIDATE: usize = 128;
const LARGEST_FORCED: usize = 8 << 10;
const DEEPEST: usize = 20;
/// The budget for a whole method, in bytes of inlinees' IL.
const BUDGET_BASE: usize = 6 << 10;
const BUDGET_PER_BYTE: usize = 20;
const LARGEST_BUDGET: usize = 200 << 10;

/// Bytes of machine code.
const CALL_SIZE: f32 = 6.0;
const ARGUMENT_SIZE: f32 = 3.0;
const STRUCT_ARGUMENT_SIZE: f32 = 8.0;

/// By how many times the code may grow.
const GROWTH: f32 = 3.5;
const GROWTH_IN_LOOP: f32 = 5.0;
const GROWTH_FOR_DECIDED_TEST: f32 = 2.0;
const GROWTH_FOR_LOCAL_ADDRESS: f32 = 3.0;
const GROWTH_FOR_STRUCT: f32 = 1.0;
const GROWTH_FOR_KNOWN_CLASS: f32 = 1.0;
const GROWTH_FOR_LEAF: f32 = 1.5;
const GROWTH_FOR_TYPE_TEST: f32 = 3.0;
/// A callee that takes all the growth that it is allowed leaves its own callees this much less.
const GROWTH_USED_UP: f32 = 0.35;

pub fn budget(root_il_bytes: usize) -> isize {
    (BUDGET_BASE + BUDGET_PER_BYTE * root_il_bytes).min(LARGEST_BUDGET) as isize
}

pub fn is_worth_scanning(il_bytes: usize, forced: bool) -> bool {
    il_bytes <= if forced { LARGEST_FORCED } else { LARGEST_CANDIDATE }
}

impl Importer<'_, '_, '_> {
    /// If it is, the share of the usual growth that is left for its own callees.
    pub(super) fn is_worth_inlining(
        &mut self,
        site: &CallSite,
        callee: &Scan,
        il_bytes: usize,
        forced: bool,
    ) -> Result<f32, Refusal> {
        // Past the budget, accessors still go in, since each costs no more than its call.
        let affordable = self.inliner.budget >= il_bytes as isize || (il_bytes <= ALWAYS_INLINED && callee.calls == 0);
        if self.frame.depth >= DEEPEST || !affordable {
            return Err(if affordable { Refusal::TooDeep } else { Refusal::OverBudget });
        }
        let (share, rare) = (self.frame.site.growth_share, self.frame.weight == 0.0);
        if let Some(random) = self.session.shuffled() {
            return (random % 2 == 0).then_some(share).ok_or(Refusal::Stress);
        }
        if forced || (il_bytes <= ALWAYS_INLINED && (!rare || callee.calls <= 1)) {
            return Ok(share);
        }
        let (call_size, growth) = self.weigh(site, callee);
        // Nothing is live across a call in tail position, so inlining there crowds no register.
        let growth = if self.is_in_tail_position() { growth } else { growth * share };
        let allowed = call_size * if rare { 1.0 } else { growth.max(1.0) };
        let size = callee.code_size as f32;
        (size <= allowed).then(|| share * (1.0 - GROWTH_USED_UP * size / allowed)).ok_or(Refusal::Unprofitable)
    }

    /// The size of the call, and by how many times the inlined code may exceed it.
    fn weigh(&self, site: &CallSite, callee: &Scan) -> (f32, f32) {
        let (mut size, mut growth) = (CALL_SIZE, GROWTH);
        let (mut decides_test, mut takes_local, mut takes_struct, mut knows_class) = (false, false, false, false);
        for (item, usage) in self.stack[self.stack.len() - callee.arguments..].iter().zip(&callee.variables) {
            size += if matches!(item, Item::Struct { .. }) { STRUCT_ARGUMENT_SIZE } else { ARGUMENT_SIZE };
            match *item {
                Item::Struct { .. } => takes_struct = true,
                Item::Boxed(_) | Item::Token { .. } | Item::Value(_, Known::Type { .. }) => knows_class = true,
                Item::Value(value, _) => match self.function[value].op {
                    Op::LocalAddress { .. } => takes_local = true,
                    Op::Int(_) | Op::Float(_) => decides_test |= usage.tested,
                    _ => {}
                },
            }
        }
        let sig = &site.info.sig;
        let is_generic = !sig.class_instantiation().is_empty() || !sig.method_instantiation().is_empty();
        let reasons = [
            (self.frame.in_loop, GROWTH_IN_LOOP),
            (decides_test, GROWTH_FOR_DECIDED_TEST),
            (takes_local, GROWTH_FOR_LOCAL_ADDRESS),
            (takes_struct || sig.ret_type() == jit_ee::CorInfoType::VALUECLASS, GROWTH_FOR_STRUCT),
            (knows_class, GROWTH_FOR_KNOWN_CLASS),
            (callee.calls == 0, GROWTH_FOR_LEAF),
            (is_generic && callee.type_tokens > 0, GROWTH_FOR_TYPE_TEST),
        ];
        growth += reasons.iter().filter(|reason| reason.0).map(|reason| reason.1).sum::<f32>();
        (size, growth)
    }
}
