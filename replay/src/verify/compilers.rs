//! Which JIT's code each side runs for a method.

use std::collections::BTreeSet;
use std::sync::Mutex;

use anyhow::Result;

use crate::engine::corpus::Member;
use crate::engine::workers::{Compilation, Pool, lock};

/// The callees for which the diff side runs its own JIT's code. For the others it runs the base's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnCallees {
    All,
    /// A mismatch is then the method's own.
    None,
    /// The context with this index.
    One(u32),
}

pub struct Compilers {
    /// The base and the diff.
    pub pools: [Pool; 2],
    own_callees: OwnCallees,
    borrowed: Mutex<BTreeSet<u32>>,
}

impl Compilers {
    pub fn new(pools: [Pool; 2], own_callees: OwnCallees) -> Self {
        Self { pools, own_callees, borrowed: Mutex::default() }
    }

    /// The indices of the callees that have been given the base's code so far.
    pub fn borrowed(&self) -> Vec<u32> {
        lock(&self.borrowed).iter().copied().collect()
    }

    pub(super) fn compile_callee(&self, member: &Member, index: u32) -> Result<[Compilation; 2]> {
        let compile = |pool: &Pool| anyhow::Ok(pool.compile(member, &[index])?.remove(0));
        let base = compile(&self.pools[0])?;
        if [OwnCallees::All, OwnCallees::One(index)].contains(&self.own_callees) {
            return Ok([base, compile(&self.pools[1])?]);
        }
        lock(&self.borrowed).insert(index);
        Ok([base.clone(), base])
    }
}
