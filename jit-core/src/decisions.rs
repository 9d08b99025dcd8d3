//! Numbers the optimiser's optional decisions, so that a regression or a wrong result can be bisected to one of them.
//!
//! Under `JitDecisionLimit=N`, the first N decisions of each method are taken and all later ones are refused. The code
//! is correct whatever N is.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Clones share one count. Without a limit, nothing is counted.
#[derive(Clone, Default)]
pub struct Decisions(Option<Rc<Ledger>>);

#[derive(Default)]
struct Ledger {
    limit: u32,
    /// What each decision does, the refused ones included.
    asked: RefCell<Vec<String>>,
    /// How many of those have been reported.
    reported: Cell<usize>,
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

    /// Shows `visit` what each decision since the last call does, taken or not, if there is a limit.
    #[inline]
    pub fn for_each_new(&self, visit: impl FnMut(&String)) {
        if let Some(ledger) = &self.0 {
            let asked = ledger.asked.borrow();
            asked[ledger.reported.replace(asked.len())..].iter().for_each(visit);
        }
    }
}

impl Ledger {
    #[cold]
    fn count(&self, describe: &dyn Fn() -> String) -> bool {
        let mut asked = self.asked.borrow_mut();
        asked.push(describe());
        asked.len() <= self.limit as usize
    }
}
