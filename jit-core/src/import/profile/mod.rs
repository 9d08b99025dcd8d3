//! Profiles, in the runtime's own schema: instrumented code takes them, and tier 1 reads them.
//!
//! A profile only ever guides. The code is correct however wrong it is.

mod counts;
mod graph;
mod probes;
mod section;

use std::rc::Rc;

use jit_ee::{CompileFlags, EhClause, MethodHandle, MethodInfo, PgoSource};
use rustc_hash::FxHashMap;

use self::counts::Counts;
use self::graph::IlGraph;
pub use self::probes::Sampled;
use self::probes::{Counters, Probes};
pub use self::section::{Guess, Guesses};
use self::section::{Key, Section};
use super::Importer;
use super::scan::IlBlock;
use crate::session::{Counter, Session};

/// The size of each instruction that has a histogram.
const SITE_BYTES: u32 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Ignore,
    Take,
    Read,
}

/// What the import of one method does about its profile.
#[derive(Clone, Default)]
pub enum FrameProfile {
    #[default]
    None,
    Probed(Rc<Counters>),
    Counted(Rc<Counts>),
}

pub struct Profiles<'a> {
    mode: Mode,
    pub probes: Probes,
    sections: FxHashMap<MethodHandle, Option<Section<'a>>>,
    counts: FxHashMap<MethodHandle, FrameProfile>,
    /// The profiles so far that have guests.
    hosts: Vec<Section<'a>>,
    /// Those of the frame that is being entered.
    clauses: Vec<EhClause>,
}

impl Profiles<'_> {
    pub fn new(request: CompileFlags, session: &Session) -> Self {
        let mode = match () {
            _ if !session.options.enable.profiles => Mode::Ignore,
            _ if request.contains(CompileFlags::BB_INSTR) && !request.contains(CompileFlags::OSR) => Mode::Take,
            _ if request.contains(CompileFlags::BB_INSTR_IF_LOOPS) && session.has_patchpoints => Mode::Take,
            _ if request.contains(CompileFlags::TIER1 | CompileFlags::BB_OPT) && session.optimize => Mode::Read,
            _ => Mode::Ignore,
        };
        Self {
            mode,
            probes: Probes::default(),
            sections: FxHashMap::default(),
            counts: FxHashMap::default(),
            hosts: Vec::new(),
            clauses: Vec::new(),
        }
    }

    #[inline]
    pub fn are_read(&self) -> bool {
        self.mode == Mode::Read
    }

    #[inline]
    pub fn are_ignored(&self) -> bool {
        self.mode == Mode::Ignore
    }
}

impl<'a> Importer<'_, 'a, '_> {
    /// Sets up the profile of a frame that has just become the current one.
    #[inline(always)]
    pub(super) fn begin_profile(&mut self, method: &MethodInfo) {
        if !self.profiles.are_ignored() {
            self.frame.profile = self.profile_of_frame(method);
        }
    }

    #[inline(never)]
    fn profile_of_frame(&mut self, method: &MethodInfo) -> FrameProfile {
        let is_guest = self.root.flags.contains(CompileFlags::TIER0) && method.il().len() < Key::GUEST_IL_BYTES;
        let key = match self.profiles.mode {
            Mode::Take if self.frame.is_root() => Some(Key::OWN),
            Mode::Take if is_guest => Some(Key::of_guest(method.method)),
            Mode::Read if self.frame.scan.blocks.len() > 1 => None,
            _ => return FrameProfile::None,
        };
        let clauses = (0..method.eh_count).map(|index| self.runtime.get_eh_info(method.method, index));
        self.profiles.clauses = clauses.collect();
        match key {
            Some(key) => FrameProfile::Probed(self.plan_counters(key)),
            None => self.read_counts(),
        }
    }

    /// `None` also if the method is a single block.
    fn il_graph(&self) -> Option<IlGraph> {
        let frame = &self.frame;
        (frame.scan.blocks.len() > 1).then(|| IlGraph::new(frame.il, &frame.scan, &self.profiles.clauses))?
    }

    fn read_counts(&mut self) -> FrameProfile {
        if let Some(known) = self.profiles.counts.get(&self.frame.method) {
            return known.clone();
        }
        let section = self.section().filter(|section| section.edge_counts().any(|(_, _, count)| count > 0));
        let counts = section.and_then(|section| Counts::solve(self.il_graph()?, &self.frame.scan, &section));
        match (section, &counts) {
            (_, Some(_)) => self.session.count(Counter::Profiles, 1),
            (Some(_), None) => self.session.count(Counter::UnusableProfiles, 1),
            _ => {}
        }
        self.function.is_profiled |= counts.is_some();
        let profile = counts.map_or(FrameProfile::None, |counts| FrameProfile::Counted(Rc::new(counts)));
        self.profiles.counts.insert(self.frame.method, profile.clone());
        profile
    }

    /// The current frame's entries. What it did as a guest of this code says more than what it did for all its callers.
    fn section(&mut self) -> Option<Section<'a>> {
        let method = self.frame.method;
        let Profiles { sections, hosts, .. } = &mut self.profiles;
        *sections.entry(method).or_insert_with(|| {
            let as_guest = |host: &Section<'a>| Section { key: Key::of_guest(method), ..*host };
            hosts.iter().map(as_guest).find(Section::has_run).or_else(|| {
                // A static profile was taken of another program, and often on another machine.
                let profile = self.runtime.get_pgo_instrumentation_results(method);
                let profile = profile.filter(|profile| profile.source == PgoSource::DYNAMIC)?;
                let section = Section { schema: profile.schema, data: profile.data, key: Key::OWN };
                hosts.extend(profile.schema.iter().any(Key::is_of_guest).then_some(section));
                Some(section)
            })
        })
    }

    /// The runs of a block for each run of its frame, if they were counted.
    #[inline]
    pub(super) fn measured_weight(&self, block: IlBlock) -> Option<f32> {
        match &self.frame.profile {
            FrameProfile::Counted(counts) => counts.weight(block),
            _ => None,
        }
    }

    /// Counts the edges of the current block, or gives them their likelihoods. They lead to `targets`.
    #[inline(always)]
    pub(super) fn profile_edges(&mut self, targets: &[IlBlock]) {
        match &self.frame.profile {
            FrameProfile::None => {}
            FrameProfile::Probed(_) => self.count_edges(targets),
            FrameProfile::Counted(counts) => {
                let likelihoods = counts.likelihoods(self.frame.current, targets).unwrap_or_default();
                for (edge, likelihood) in self.function.blocks[self.block].edges.iter_mut().zip(likelihoods) {
                    edge.likelihood = likelihood;
                }
            }
        }
    }

    #[inline]
    pub(super) fn is_probed(&self) -> bool {
        matches!(self.frame.profile, FrameProfile::Probed(_))
    }

    fn site_offset(&self) -> u32 {
        self.frame.next.saturating_sub(SITE_BYTES)
    }

    /// What the call or cast that is being imported has seen, the most frequent first.
    pub(super) fn guesses(&mut self, sampled: Sampled) -> Guesses {
        let (_, kind, _) = sampled.describe();
        let section = self.profiles.are_read().then(|| self.section()).flatten();
        let mut guesses = section.map(|section| section.guesses(self.site_offset(), kind)).unwrap_or_default();
        // Under stress the profile is wrong: any guess may get the largest share.
        if let (Some(random), Some(&first)) = (self.session.shuffled(), guesses.first()) {
            let other = random as usize % guesses.len();
            guesses[0].handle = std::mem::replace(&mut guesses[other].handle, first.handle);
        }
        guesses
    }
}
