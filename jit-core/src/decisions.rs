//! Numbers the optimiser's optional decisions, so that a regression or a wrong result can be bisected to one of them.
//!
//! Under `JitDecisionLimit=N`, the first N decisions of each method are taken and all later ones are refused. The code
//! is correct whatever N is.

use crate::options::Options;

pub struct Decisions {
    limit: Option<u32>,
    /// How many were asked for, the refused ones included. It is counted only under a limit.
    count: u32,
    /// What the decision whose number is the limit did.
    at_limit: Option<String>,
}

impl Decisions {
    pub fn new(options: &Options) -> Self {
        Self { limit: options.decision_limit, count: 0, at_limit: None }
    }

    /// Whether the next decision may be taken. `describe` says what it does, starting with its kind.
    #[inline(always)]
    pub fn allow(&mut self, describe: impl Fn() -> String) -> bool {
        match self.limit {
            None => true,
            Some(limit) => self.count_against(limit, &describe),
        }
    }

    #[cold]
    fn count_against(&mut self, limit: u32, describe: &dyn Fn() -> String) -> bool {
        self.count += 1;
        if self.count == limit {
            self.at_limit = Some(describe());
        }
        self.count <= limit
    }

    /// The number of decisions and the description of the one at the limit, if there is a limit.
    pub fn summary(&self) -> Option<(u32, Option<&str>)> {
        self.limit.map(|_| (self.count, self.at_limit.as_deref()))
    }
}
