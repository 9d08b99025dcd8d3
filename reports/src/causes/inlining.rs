//! The callees that one side inlined and the other did not.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::census::Census;
use super::{Cause, Detail};
use crate::Sides;

/// Part of the reason that a JIT gives for not inlining a method into a copy of itself.
const RECURSIVE: &str = "recursi";

/// What a JIT did with one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlineDecision {
    pub callee: String,
    /// The JIT's reason, if it did not inline the call.
    pub refusal: Option<String>,
}

/// The decisions that went the other way in one method. What an inlinee would have inlined in turn is not among them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inlines {
    /// The callees that the diff inlines and the base does not.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// Both, with the particulars.
    pub callees: Vec<CalleeChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CalleeChange {
    pub name: String,
    /// At how many more sites the diff inlines it. Negative if at fewer.
    pub sites: i64,
    /// Why the side that does not inline it refused, if its JIT said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What one side did with all the calls of one callee.
#[derive(Clone, Copy, Default)]
struct Fate<'a> {
    inlined: i64,
    refused: i64,
    /// Of the refused calls, those that an inlined copy of the callee may have brought with it.
    recursive: i64,
    reason: Option<&'a str>,
}

impl Inlines {
    pub fn is_empty(&self) -> bool {
        self.callees.is_empty()
    }

    pub(super) fn between(decisions: Sides<&[InlineDecision]>, censuses: &Sides<Census>) -> Self {
        let mut fates: BTreeMap<&str, Sides<Fate>> = BTreeMap::new();
        decisions.base.iter().for_each(|decision| fates.entry(&decision.callee).or_default().base.add(decision));
        decisions.diff.iter().for_each(|decision| fates.entry(&decision.callee).or_default().diff.add(decision));
        let mut inlines = Self::default();
        for (name, Sides { base, diff }) in fates {
            let more_inlined = diff.inlined - base.inlined;
            let calls = censuses.map(|census| {
                [&census.methods, &census.called_to_throw].iter().filter_map(|calls| calls.get(name)).sum::<i64>()
            });
            // A callee that merely vanished from the source, or with its caller's inlinee, is not called in its stead.
            let (names, refusing, more_called) = match more_inlined {
                0 => continue,
                1.. => (&mut inlines.gained, base, base.refused_beyond(diff).max(calls.base - calls.diff)),
                _ => (&mut inlines.lost, diff, diff.refused_beyond(base).max(calls.diff - calls.base)),
            };
            if more_called > 0 {
                names.push(name.into());
                let sites = more_inlined.clamp(-more_called, more_called);
                inlines.callees.push(CalleeChange {
                    name: name.into(),
                    sites,
                    reason: refusing.reason.map(String::from),
                });
            }
        }
        inlines
    }

    /// The cause that these changes are, by the way that most of their sites went.
    pub(super) fn detail(&self) -> Option<Detail> {
        let is_gain = self.callees.iter().map(|callee| callee.sites).sum::<i64>() > 0;
        let same_way = self.callees.iter().rev().filter(|callee| (callee.sites > 0) == is_gain);
        let CalleeChange { name, reason, .. } = same_way.max_by_key(|callee| callee.sites.abs())?;
        let reason = reason.as_ref().map(|reason| format!(" ({}{reason})", if is_gain { "was: " } else { "" }));
        let others = (self.callees.len() > 1).then(|| format!(" and {} more", self.callees.len() - 1));
        Some(Detail {
            cause: if is_gain { Cause::NewlyInlined } else { Cause::NoLongerInlined },
            text: format!("{name}{}{}", reason.unwrap_or_default(), others.unwrap_or_default()),
        })
    }
}

impl<'a> Fate<'a> {
    /// How many more calls this side refused than the side that inlines more of them.
    fn refused_beyond(self, inlining: Self) -> i64 {
        self.refused - (inlining.refused - inlining.recursive)
    }

    fn add(&mut self, decision: &'a InlineDecision) {
        match &decision.refusal {
            None => self.inlined += 1,
            Some(reason) => {
                self.refused += 1;
                self.recursive += i64::from(reason.contains(RECURSIVE));
                self.reason.get_or_insert(reason);
            }
        }
    }
}
