//! The clearest example of each cause, and the callees whose inlining changed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Accumulator, Purpose};
use crate::Method;
use crate::causes::Cause;
use crate::names::source_name;

/// Past this many callees, new ones count as one.
const MAX_CALLEES: usize = 50_000;
const OTHER_CALLEES: &str = "other callees";

/// For each cause, the best example among the methods that grew, and among the rest.
#[derive(Default)]
pub struct CauseExamples(BTreeMap<(Cause, Way), Method>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    NoLarger,
    Larger,
}

impl CauseExamples {
    pub fn get(&self, cause: Cause, way: Way) -> Option<&Method> {
        self.0.get(&(cause, way))
    }
}

pub(super) type Obscurity = (Purpose, bool, u64);

/// Lower is clearer: a method that is not instrumented and has no other cause, and then the one that is shortest to read.
pub(super) fn obscurity(method: &Method) -> Obscurity {
    let bytes = method.metrics.code_bytes();
    (Purpose::of(&method.id), method.cause_details.len() > 1, bytes.base.saturating_add(bytes.diff))
}

impl Accumulator<Method> for CauseExamples {
    fn add(&mut self, method: &Method) {
        let Some(cause) = method.cause else { return };
        let way = if method.metrics.code_bytes().delta() > 0 { Way::Larger } else { Way::NoLarger };
        if self.get(cause, way).is_none_or(|best| obscurity(method) < obscurity(best)) {
            self.0.insert((cause, way), method.clone());
        }
    }
}

/// The sites at which one callee's inlining changed in one way.
#[derive(Default)]
pub struct CalleeSites {
    /// Negative if it is no longer inlined.
    pub sites: i64,
    /// Each caller's change in size is shared among its changed sites.
    pub code_bytes: f64,
    /// As given at the first site that had one.
    pub reason: Option<String>,
}

/// By the callee's name without its type arguments and signature, by whether it is newly inlined, and by the purpose of
/// its callers' code.
#[derive(Default)]
pub struct Callees(BTreeMap<(String, bool, Purpose), CalleeSites>);

impl Callees {
    /// The largest change in size first.
    pub fn sorted(&self, purpose: Purpose) -> Vec<(&str, &CalleeSites)> {
        let chosen = self.0.iter().filter(|(key, _)| key.2 == purpose);
        let mut callees = Vec::from_iter(chosen.map(|((name, ..), sites)| (name.as_str(), sites)));
        callees.sort_by_key(|(_, own)| Reverse((own.code_bytes.abs() as u64, own.sites.unsigned_abs())));
        callees
    }
}

impl Accumulator<Method> for Callees {
    fn add(&mut self, method: &Method) {
        let Some(inlines) = &method.inlines else { return };
        let all_sites: f64 = inlines.callees.iter().map(|callee| callee.sites.unsigned_abs() as f64).sum();
        let bytes_per_site = method.metrics.code_bytes().delta() as f64 / all_sites.max(1.0);
        for callee in &inlines.callees {
            let mut key = (source_name(&callee.name), callee.sites > 0, Purpose::of(&method.id));
            if self.0.len() >= MAX_CALLEES && !self.0.contains_key(&key) {
                key.0 = OTHER_CALLEES.into();
            }
            let own = self.0.entry(key).or_default();
            own.sites = own.sites.saturating_add(callee.sites);
            own.code_bytes += bytes_per_site * callee.sites.unsigned_abs() as f64;
            own.reason = own.reason.take().or_else(|| callee.reason.clone());
        }
    }
}
