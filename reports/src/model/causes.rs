//! The changed methods of a comparison, summed by their main cause.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::Sides;
use crate::causes::Cause;

/// The methods that have one main cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CauseTotals {
    pub cause: Cause,
    pub methods: u64,
    /// The change in their size.
    pub code_bytes: i64,
    pub smaller: Share,
    pub larger: Share,
}

/// Those of a cause's methods that moved one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub methods: u64,
    pub code_bytes: i64,
}

/// Each cause once, the largest change first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Causes(Vec<CauseTotals>);

impl Causes {
    pub fn iter(&self) -> impl Iterator<Item = &CauseTotals> {
        self.0.iter()
    }

    pub(super) fn count(&mut self, cause: Cause, code_bytes: Sides<u64>) {
        let change = code_bytes.delta();
        let share = |is_its_way| if is_its_way { Share { methods: 1, code_bytes: change } } else { Share::default() };
        self.add(&CauseTotals {
            cause,
            methods: 1,
            code_bytes: change,
            smaller: share(change < 0),
            larger: share(change > 0),
        });
    }

    pub(crate) fn add(&mut self, more: &CauseTotals) {
        let Some(own) = self.0.iter_mut().find(|own| own.cause == more.cause) else { return self.0.push(more.clone()) };
        own.methods = own.methods.saturating_add(more.methods);
        own.code_bytes = own.code_bytes.saturating_add(more.code_bytes);
        for (own, more) in [(&mut own.smaller, more.smaller), (&mut own.larger, more.larger)] {
            own.methods = own.methods.saturating_add(more.methods);
            own.code_bytes = own.code_bytes.saturating_add(more.code_bytes);
        }
    }

    pub(super) fn sort(&mut self) {
        self.0.sort_by_key(|totals| (Reverse((totals.code_bytes.unsigned_abs(), totals.methods)), totals.cause));
    }
}
