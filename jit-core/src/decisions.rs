//! Numbers the optimiser's optional decisions, so that a regression or a wrong result can be bisected to one of them.
//!
//! Under `JitDecisionLimit=N`, the first N decisions of each method are taken and all later ones are refused. The code
//! is correct whatever N is.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

/// Clones share one count. Without a limit, nothing is counted.
#[derive(Clone, Default)]
pub struct Decisions(Option<Rc<Ledger>>);

#[derive(Default)]
struct Ledger {
    limit: u32,
    /// How many were asked for, the refused ones included.
    count: Cell<u32>,
    /// What the decision whose number is the limit did.
    at_limit: OnceCell<String>,
}

impl Decisions {
    pub fn new(limit: Option<u32>) -> Self {
        Self(limit.map(|limit| Rc::new(Ledger { limit, ..Ledger::default() })))
    }

    #[inline(always)]
    pub fn are_limited(&self) -> bool {
        self.0.is_some()
    }

    /// Whether the next decision may be taken. `describe` says what it does, starting with its kind.
    #[inline(always)]
    pub fn allow(&mut self, describe: impl Fn() -> String) -> bool {
        self.0.as_ref().is_none_or(|ledger| ledger.count(&describe))
    }

    /// The number of decisions and the description of the one at the limit, if there is a limit.
    pub fn summary(&self) -> Option<(u32, Option<&str>)> {
        self.0.as_ref().map(|ledger| (ledger.count.get(), ledger.at_limit.get().map(String::as_str)))
    }
}

impl Ledger {
    #[cold]
    fn count(&self, describe: &dyn Fn() -> String) -> bool {
        self.count.set(self.count.get() + 1);
        if self.count.get() == self.limit {
            self.at_limit.get_or_init(describe);
        }
        self.count.get() <= self.limit
    }
}
