//! Which locals the IL has taken the address of, so that calls and indirect stores may change them.

use crate::ir::{Base, Index, Local, Table};

pub struct AddressTaken(Table<Local, bool>);

impl AddressTaken {
    pub fn with_capacity(locals: usize) -> Self {
        Self(Table::with_capacity(locals))
    }

    pub fn insert(&mut self, local: Local) {
        if self.0.len() <= local.index() {
            self.0.resize(local.index() + 1, false);
        }
        self.0[local] = true;
    }

    /// Notes that no address of the local is in use any more.
    #[inline]
    pub fn remove(&mut self, local: Local) {
        if let Some(taken) = self.0.get_mut(local.index()) {
            *taken = false;
        }
    }

    /// Forgets all but the first `locals`.
    pub fn truncate(&mut self, locals: usize) {
        self.0.truncate(locals);
    }

    /// Whether a call or a store through an address may change what is at `base`.
    #[inline]
    pub fn may_be_aliased(&self, base: Base) -> bool {
        match base {
            Base::Local(local) => self.0.get(local) == Some(&true),
            Base::Address(_) => true,
        }
    }
}
