//! What became of each call that might have been inlined, as the runtime is told.

use std::ffi::{CStr, CString};

use jit_ee::{InlineResult, JitInfo, MethodHandle};

/// Why a call was not inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    MarkedNoInlining,
    Synchronized,
    NoIl,
    HasHandlers,
    Catches,
    Varargs,
    TooMuchIl,
    InvalidIl,
    NeedsOwnFrame,
    NeverReturns,
    InliningDisabled,
    NotDirect,
    ExplicitTailCall,
    Recursive,
    ArgumentMismatch,
    TooDeep,
    OverBudget,
    Unprofitable,
    AwaitsProfile,
    Stress,
    PastDecisionLimit,
    RuntimeRefuses,
    FailsToLoad,
    /// The import of the callee was begun, and undone for this reason.
    Unimportable(&'static str),
}

impl Refusal {
    /// `NEVER` holds for the callee wherever it is called, and `FAIL` only for this call.
    fn describe(self) -> (InlineResult, &'static CStr) {
        const NEVER: InlineResult = InlineResult::NEVER;
        const FAIL: InlineResult = InlineResult::FAIL;
        match self {
            Self::MarkedNoInlining => (NEVER, c"marked as not to be inlined"),
            Self::Synchronized => (NEVER, c"is synchronized"),
            Self::NoIl => (NEVER, c"has no IL"),
            Self::HasHandlers => (FAIL, c"has exception handling"),
            Self::Catches => (NEVER, c"catches exceptions"),
            Self::Varargs => (NEVER, c"has a variable argument list"),
            Self::TooMuchIl => (NEVER, c"too many IL bytes"),
            Self::InvalidIl => (NEVER, c"has invalid IL"),
            Self::NeedsOwnFrame => (NEVER, c"has localloc, jmp or an explicit tail call"),
            Self::NeverReturns => (NEVER, c"does not return"),
            Self::InliningDisabled => (FAIL, c"inlining is disabled"),
            Self::NotDirect => (FAIL, c"target not direct"),
            Self::ExplicitTailCall => (FAIL, c"explicit tail prefix"),
            Self::Recursive => (FAIL, c"recursive"),
            Self::ArgumentMismatch => (FAIL, c"arguments do not match the callee"),
            Self::TooDeep => (FAIL, c"too deep"),
            Self::OverBudget => (FAIL, c"inline exceeds budget"),
            Self::Unprofitable => (FAIL, c"unprofitable inline"),
            Self::AwaitsProfile => (FAIL, c"has a loop, and can reach tier 1 by itself"),
            Self::Stress => (FAIL, c"refused at random by JitStress"),
            Self::PastDecisionLimit => (FAIL, c"past JitDecisionLimit"),
            Self::RuntimeRefuses => (FAIL, c"the runtime refuses"),
            Self::FailsToLoad => (FAIL, c"a type fails to load"),
            Self::Unimportable(_) => (FAIL, c"cannot be imported"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct InlineDecision {
    pub caller: MethodHandle,
    pub callee: MethodHandle,
    /// `None` if the call was inlined.
    pub refusal: Option<Refusal>,
}

impl InlineDecision {
    pub fn report(&self, runtime: JitInfo) {
        let report = |result, reason: &CStr| runtime.report_inlining_decision(self.caller, self.callee, result, reason);
        match self.refusal {
            None => report(InlineResult::PASS, c"inlined"),
            Some(Refusal::Unimportable(reason)) => {
                report(InlineResult::FAIL, &CString::new(reason).unwrap_or_default())
            }
            Some(refusal) => {
                let (result, reason) = refusal.describe();
                report(result, reason);
            }
        }
    }
}
