//! One build's methods, with listings that hold nothing which varies between two builds of one source.

use std::collections::{BTreeMap, BTreeSet};

use jit_ee::Token;
use jit_reports::causes::InlineDecision;
use jit_reports::listing::{Header, InlineTree, Listing, Position};
use jit_reports::{ContextId, Outcome, Subject};

use super::class_init::ClassStates;
use super::findings::{Examined, Examiner};
use super::gaps::Unread;
use super::{call_sites, constants, names};
use crate::host::cache;

#[derive(Default)]
pub struct Build {
    pub subject: Subject,
    pub methods: Vec<Version>,
    pub not_compiled: Vec<jit_collections::NotCompiled>,
    pub unread: Vec<Unread>,
    /// The collections that end early.
    pub cut_off: BTreeSet<String>,
    /// The MVID of each assembly, by name.
    pub mvids: BTreeMap<String, String>,
    pub notes: Vec<String>,
}

/// One build's version of a method.
pub struct Version {
    pub id: ContextId,
    /// The assembly, or the file within a folder, that it comes from.
    pub place: String,
    /// Tells apart overloads that are spelled alike. It is zero if not known.
    pub token: Token,
    pub is_private: bool,
    pub outcome: Outcome,
    /// The lines of its listing that say what the code is.
    pub code: String,
    /// What the JIT said about inlining. Printed listings do not say.
    pub inlining: Vec<InlineDecision>,
    pub classes: ClassStates,
    /// It is moved to the build's survey, and `index` then says where.
    pub examined: Examined,
    pub index: Option<u32>,
    /// What `code` leaves out of the listing. Text takes a fraction of the room of the instructions.
    header: Header,
    inlines: InlineTree,
    positions: Vec<Option<Position>>,
}

impl Version {
    pub fn new(id: ContextId, outcome: Outcome, mut listing: Listing) -> Self {
        listing.rename_symbols(names::without_ordinals);
        listing.header.name.clone_from(&id.name);
        listing.header.tier.clone_from(&id.tier);
        let code = listing.code().to_string();
        Self {
            id,
            place: String::new(),
            token: 0,
            is_private: false,
            outcome,
            code,
            inlining: Vec::new(),
            classes: ClassStates::default(),
            examined: Examined::default(),
            index: None,
            positions: listing.instructions.iter().map(|instruction| instruction.position).collect(),
            header: listing.header,
            inlines: listing.inlines,
        }
    }

    /// With its sites, and with its constant data as values.
    pub fn examined(id: ContextId, outcome: Outcome, mut listing: Listing, examiner: &Examiner) -> Self {
        call_sites::find(&mut listing, examiner.facts);
        let examined = examiner.examine(&listing);
        constants::reveal(&mut listing, &examined, examiner.facts);
        let is_private = examined.own().is_some_and(|own| examiner.facts.method(own).is_private);
        Self { examined, is_private, ..Self::new(id, outcome, listing) }
    }

    /// Equal for two compiles of one method to the same code, within one build.
    pub fn fingerprint(&self) -> String {
        cache::key(&(&self.id.collection, self.token, &self.id.name, &self.id.tier, &self.code))
    }

    pub fn listing(&self) -> Listing {
        let mut listing =
            Listing { header: self.header.clone(), inlines: self.inlines.clone(), ..Listing::read(&self.code) };
        if listing.instructions.len() == self.positions.len() {
            listing
                .instructions
                .iter_mut()
                .zip(&self.positions)
                .for_each(|(instruction, &at)| instruction.position = at);
        }
        listing
    }
}

impl Build {
    /// Keeps its methods apart from the same ones for another target.
    pub fn name_after(&mut self, target: &str) {
        let collections = self.methods.iter_mut().map(|method| &mut method.id.collection);
        for name in collections.chain(self.not_compiled.iter_mut().map(|method| &mut method.assembly)) {
            *name = format!("{name} ({target})");
        }
    }
}

pub fn short_digest(value: &impl std::hash::Hash) -> String {
    cache::key(value).chars().take(12).collect()
}
