//! The inlining decisions of a compile, with names for their callees.

use std::collections::HashMap;

use jit_collections::Context;
use jit_ee::server::InlineDecision as Reported;
use jit_reports::causes::InlineDecision;
use jit_reports::{Sides, source_name};

use super::sources::Callees;
use crate::engine::workers::Compilation;

/// The reason that both jit-core and RyuJIT give for leaving a virtual call as it is.
const NOT_DIRECT: &str = "target not direct";
/// What the C# compiler puts in the name of a lambda.
const LAMBDA: &str = ">b__";

/// The decisions about the callees that two compiles of one context inline a different number of times. Naming a callee
/// takes many questions, and most methods that differ have no such callee.
pub fn disputed_decisions(
    context: &Context,
    compiled: &Sides<Compilation>,
    callees: &mut Callees,
) -> Sides<Vec<InlineDecision>> {
    let decisions = compiled.map(|compilation| compilation.inlining.as_slice());
    disputed(decisions, |callee| callees.get(context, callee).name.to_string())
}

fn disputed(decisions: Sides<&[Reported]>, mut name: impl FnMut(u64) -> String) -> Sides<Vec<InlineDecision>> {
    let mut more_inlined: HashMap<u64, i64> = HashMap::new();
    for (side, sign) in [(decisions.base, -1), (decisions.diff, 1)] {
        for decision in side.iter().filter(|decision| decision.refusal.is_none()) {
            *more_inlined.entry(decision.callee).or_default() += sign;
        }
    }
    let is_disputed = |method: u64| more_inlined.get(&method).is_some_and(|&more| more != 0);
    let mut of_side = |own: &[Reported], other: &[Reported]| {
        let mut found = Vec::new();
        for decision in own.iter().filter(|decision| is_disputed(decision.callee)) {
            found.push(InlineDecision { callee: name(decision.callee), refusal: decision.refusal.clone() });
        }
        // A side that leaves a call virtual says nothing of the override that the other side inlines there.
        for inlined in
            other.iter().filter(|it| it.refusal.is_none() && is_disputed(it.callee) && !is_disputed(it.caller))
        {
            let callee = name(inlined.callee);
            // RyuJIT names the method itself as the caller of all that it inlines, but an inlinee as that of a refusal.
            let times = |side: &[Reported], call: &Reported| {
                side.iter().filter(|it| (it.caller, it.callee) == (call.caller, call.callee) && is_indirect(it)).count()
            };
            let is_new = |call: &Reported| !is_disputed(call.caller) && times(own, call) > times(other, call);
            let mut indirect = own.iter().filter(|&it| is_indirect(it) && (it.caller == inlined.caller || is_new(it)));
            if indirect.any(|call| may_reach(&name(call.callee), &callee)) {
                found.push(InlineDecision { callee, refusal: Some(NOT_DIRECT.into()) });
            }
        }
        found
    };
    let base = of_side(decisions.base, decisions.diff);
    Sides::new(base, of_side(decisions.diff, decisions.base))
}

fn is_indirect(decision: &Reported) -> bool {
    decision.refusal.as_deref() == Some(NOT_DIRECT)
}

/// Whether an indirect call of `declared` may end in `target`, going by their names.
fn may_reach(declared: &str, target: &str) -> bool {
    let declared = bare_name(declared);
    let target = bare_name(target);
    declared == target || (declared == "Invoke" && target.contains(LAMBDA))
}

/// A method's name without its class, or the interface that it implements explicitly.
fn bare_name(method: &str) -> String {
    source_name(method).rsplit([':', '.']).next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_virtual_call_counts_as_a_refusal_of_the_override_that_the_other_side_inlines() {
        let names = ["A:Root()", "IShape:Area():int:this", "Square:IShape.Area():int:this", "Square:Side():int:this"];
        let call = Reported { caller: 0, callee: 1, refusal: Some(NOT_DIRECT.into()) };
        let inlined = |caller, callee| Reported { caller, callee, refusal: None };
        let base = [call.clone()];
        let diff = [inlined(2, 3), inlined(0, 2), inlined(0, 3), call];
        let found = disputed(Sides::new(base.as_slice(), diff.as_slice()), |method| names[method as usize].to_owned());
        assert_eq!(found.base, [InlineDecision { callee: names[2].into(), refusal: Some(NOT_DIRECT.into()) }]);
        assert!(may_reach("System.Func`1[int]:Invoke():int:this", "A+<>c:<Root>b__0_0():int:this"));
    }

    #[test]
    fn an_override_in_an_inlinee_counts_though_the_jit_names_the_root_as_its_caller() {
        let names = ["A:Root()", "IShape:Area():int:this", "Square:Area():int:this", "A:Helper()"];
        let inlined = |callee| Reported { caller: 0, callee, refusal: None };
        let base = [inlined(3), inlined(2)];
        let diff = [Reported { caller: 3, callee: 1, refusal: Some(NOT_DIRECT.into()) }, inlined(3)];
        let found = disputed(Sides::new(base.as_slice(), diff.as_slice()), |method| names[method as usize].to_owned());
        assert_eq!(found.diff, [InlineDecision { callee: names[2].into(), refusal: Some(NOT_DIRECT.into()) }]);
    }
}
