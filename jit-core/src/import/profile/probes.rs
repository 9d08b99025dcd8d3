//! Instrumentation: calls to the runtime's routines that count edges, and that sample classes and delegates' methods.
//!
//! The schema grows as the IL is imported. Only then does the runtime allocate the counters, so each probe starts out
//! with a constant that is filled in afterwards.

use std::rc::Rc;

use jit_ee::{Helper, MethodHandle, PgoKind, PgoSchema};
use rustc_hash::FxHashMap;

use super::FrameProfile;
use super::graph::{IlGraph, Role};
use super::section::{HISTOGRAM_SAMPLES, Key};
use crate::import::Importer;
use crate::import::scan::IlBlock;
use crate::ir::{Block, CallFlags, Index, Inst, Op, Table, Type, Value};

/// What a histogram is taken of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sampled {
    Class,
    ClassAtInterfaceCall,
    DelegateMethod,
}

impl Sampled {
    /// The routine, the kind of the table, and the flags of its entries.
    pub(super) fn describe(self) -> (Helper, PgoKind, u32) {
        match self {
            Self::Class => (Helper::CLASSPROFILE32, PgoKind::HISTOGRAM_TYPES, 0x8000_0000),
            Self::ClassAtInterfaceCall => (Helper::CLASSPROFILE32, PgoKind::HISTOGRAM_TYPES, 0xC000_0000),
            Self::DelegateMethod => (Helper::DELEGATEPROFILE32, PgoKind::HISTOGRAM_METHODS, 0x2000_0000),
        }
    }
}

/// The index of an entry in the schema.
type Entry = usize;

/// Where one method's edges are counted.
pub struct Counters {
    key: Key,
    /// The counters of the edge into a block and of the edge out of it, if they are its only ones.
    in_blocks: Table<IlBlock, [Option<Entry>; 2]>,
    on_edges: FxHashMap<(IlBlock, IlBlock), Entry>,
}

struct Probe {
    /// The constant that becomes the address of the entry's data.
    address: Value,
    entry: Entry,
    place: ProbePlace,
}

enum ProbePlace {
    Call(Value),
    /// It gets a block of its own, once the edge has its target.
    Edge(Block, usize),
}

#[derive(Default)]
pub struct Probes {
    schema: Vec<PgoSchema>,
    probes: Vec<Probe>,
    /// All copies of some IL share its entries.
    counters: FxHashMap<MethodHandle, Rc<Counters>>,
    histograms: FxHashMap<(i32, PgoKind), Entry>,
}

impl Probes {
    /// Forgets the probes among the values past this count.
    pub fn truncate(&mut self, values: usize) {
        self.probes.retain(|probe| probe.address.index() < values);
    }

    fn add_entry(&mut self, kind: PgoKind, il_offset: i32, count: i32, other: i32) -> Entry {
        self.schema.push(PgoSchema { offset: 0, kind, il_offset, count, other });
        self.schema.len() - 1
    }
}

impl Importer<'_, '_, '_> {
    /// Adds the current frame's edges to the schema.
    pub(super) fn plan_counters(&mut self, key: Key) -> Rc<Counters> {
        if let Some(known) = self.profiles.probes.counters.get(&self.frame.method) {
            return known.clone();
        }
        let blocks = self.frame.scan.blocks.len();
        let mut counters = Counters { key, in_blocks: Table::filled([None; 2], blocks), on_edges: Default::default() };
        if let Some(graph) = self.il_graph() {
            self.place_counters(&graph, &mut counters);
        }
        self.profiles.probes.counters.entry(self.frame.method).or_insert(Rc::new(counters)).clone()
    }

    fn place_counters(&mut self, graph: &IlGraph, counters: &mut Counters) {
        let counted = || graph.edges.iter().filter(|edge| edge.role == Role::Counted);
        // A single counter would only say how often the method is called.
        if counted().nth(1).is_none() {
            return;
        }
        let blocks = &self.frame.scan.blocks;
        let key = counters.key;
        for edge in counted() {
            let source = key.at(blocks[edge.from].start);
            let entry = self.profiles.probes.add_entry(key.edge_kind(), source, 1, blocks[edge.to].start as i32);
            if graph.edges_of(edge.from).len() == 1 {
                counters.in_blocks[edge.from][1] = Some(entry);
            } else if blocks[edge.to].predecessors == 1 {
                counters.in_blocks[edge.to][0] = Some(entry);
            } else {
                counters.on_edges.insert((edge.from, edge.to), entry);
            }
        }
    }

    /// Counts at the start of a block, so that nothing comes between a tail call and its `ret`.
    #[inline(always)]
    pub(in crate::import) fn count_block(&mut self, block: IlBlock) {
        if let FrameProfile::Probed(counters) = &self.frame.profile {
            for entry in counters.in_blocks[block].into_iter().flatten() {
                self.probe(Helper::COUNTPROFILE32, None, entry);
            }
        }
    }

    fn edge_counter(&self, target: IlBlock) -> Option<Entry> {
        let FrameProfile::Probed(counters) = &self.frame.profile else { return None };
        counters.on_edges.get(&(self.frame.current, target)).copied()
    }

    /// Counts the way that a branch on a constant goes.
    #[inline]
    pub(in crate::import) fn count_settled_branch(&mut self, target: IlBlock) {
        if let Some(entry) = self.edge_counter(target) {
            self.probe(Helper::COUNTPROFILE32, None, entry);
        }
    }

    pub(super) fn count_edges(&mut self, targets: &[IlBlock]) {
        for (edge, &target) in targets.iter().enumerate() {
            if let Some(entry) = self.edge_counter(target) {
                let address = self.function.int(Type::I64, 0);
                self.profiles.probes.probes.push(Probe { address, entry, place: ProbePlace::Edge(self.block, edge) });
            }
        }
    }

    /// Samples the object of the call or cast that is being imported. It may be null.
    pub(in crate::import) fn sample(&mut self, object: Value, sampled: Sampled) {
        let FrameProfile::Probed(counters) = &self.frame.profile else { return };
        if self.type_of(object) != Type::Ref {
            return;
        }
        let il_offset = counters.key.at(self.site_offset());
        let (helper, kind, flags) = sampled.describe();
        let probes = &mut self.profiles.probes;
        let entry = probes.histograms.get(&(il_offset, kind)).copied().unwrap_or_else(|| {
            let entry = probes.add_entry(PgoKind::HISTOGRAM_COUNT32, il_offset, 1, flags as i32);
            probes.add_entry(kind, il_offset, HISTOGRAM_SAMPLES, flags as i32);
            probes.histograms.insert((il_offset, kind), entry);
            entry
        });
        self.probe(helper, Some(object), entry);
    }

    #[inline(never)]
    fn probe(&mut self, helper: Helper, object: Option<Value>, entry: Entry) {
        let address = self.function.int(Type::I64, 0);
        let args = [object.unwrap_or(address), address];
        let call = self.call_helper(helper, &args[usize::from(object.is_none())..], Type::Void, CallFlags::NO_WRITES);
        self.profiles.probes.probes.push(Probe { address, entry, place: ProbePlace::Call(call) });
    }

    /// Has the runtime allocate the counters. If it will not, the code goes without probes.
    pub(in crate::import) fn allocate_counters(&mut self) {
        if self.profiles.probes.probes.is_empty() {
            return;
        }
        let Probes { mut schema, probes, .. } = std::mem::take(&mut self.profiles.probes);
        let Some(data) = self.runtime.alloc_pgo_instrumentation_by_schema(self.root.method, &mut schema) else {
            return self.remove_probes(&probes);
        };
        for Probe { address, entry, place } in probes {
            self.function.insts[address].op = Op::Int((data + schema[entry].offset) as i64);
            if let ProbePlace::Edge(from, edge) = place {
                self.count_on_edge(from, edge, address);
            }
        }
    }

    fn count_on_edge(&mut self, from: Block, edge: usize, address: Value) {
        let source = &self.function.blocks[from];
        let onward = source.edges[edge].clone();
        let weight = source.weight.min(self.function.blocks[onward.target].weight);
        self.block = self.function.new_block(source.region, weight);
        self.function.blocks[from].edges[edge].redirect(self.block);
        let call = self.call_helper(Helper::COUNTPROFILE32, &[address], Type::Void, CallFlags::NO_WRITES);
        self.function.inherit_position(call, address);
        self.emit().jump(onward);
    }

    #[cold]
    fn remove_probes(&mut self, probes: &[Probe]) {
        for probe in probes {
            if let ProbePlace::Call(call) = probe.place {
                self.function.insts[call] = Inst::new(Op::Nop, Type::Void, []);
            }
        }
        self.function.blocks.keys().for_each(|block| self.function.drop_removed(block));
    }
}
