//! The inlining decisions of a compile, with names for their callees.

use std::collections::HashMap;

use jit_collections::Context;
use jit_reports::Sides;
use jit_reports::causes::InlineDecision;

use super::sources::Callees;
use crate::engine::workers::Compilation;

/// The decisions about the callees that two compiles of one context inline a different number of times. Naming a callee
/// takes many questions, and most methods that differ have no such callee.
pub fn disputed_decisions(
    context: &Context,
    compiled: &Sides<Compilation>,
    callees: &mut Callees,
) -> Sides<Vec<InlineDecision>> {
    let mut more_inlined: HashMap<u64, i64> = HashMap::new();
    for (compilation, sign) in [(&compiled.base, -1), (&compiled.diff, 1)] {
        for decision in compilation.inlining.iter().filter(|decision| decision.refusal.is_none()) {
            *more_inlined.entry(decision.callee).or_default() += sign;
        }
    }
    compiled.map(|compilation| {
        named(context, compilation, callees, |callee| more_inlined.get(&callee).is_some_and(|&more| more != 0))
    })
}

fn named(
    context: &Context,
    compilation: &Compilation,
    callees: &mut Callees,
    is_wanted: impl Fn(u64) -> bool,
) -> Vec<InlineDecision> {
    let wanted = compilation.inlining.iter().filter(|decision| is_wanted(decision.callee));
    let named = wanted.map(|decision| InlineDecision {
        callee: callees.get(context, decision.callee).name.to_string(),
        refusal: decision.refusal.clone(),
    });
    named.collect()
}
