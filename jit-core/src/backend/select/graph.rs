//! The CFG of machine blocks, and the choice of tail calls, which changes it.

use crate::analysis::tail_calls::{frame_is_needed, tail_call};
use crate::backend::code::{Code, EdgeData, Node, NodeData, Span, Terminator};
use crate::ir::{Block, BlockData, CallFlags, Exit, Function, Index, Op, Table, Value};

/// What a block that never runs weighs, so that choices in it still favour less code.
const LEAST_WEIGHT: f32 = 1.0 / 64.0;
/// The same where a profile has shown that, and speed counts for more.
const LEAST_MEASURED_WEIGHT: f32 = 1.0 / 1024.0;

/// What [`Code::node_of`] holds for a block that is not numbered yet: no predecessor is, its turn came before any was,
/// or one is.
const WAITING: Node = Node::NONE;
const PASSED: Node = Node(WAITING.0 - 1);
const READY: Node = Node(WAITING.0 - 2);

/// Numbers the blocks in layout order, but each after one of its predecessors, and leaves out those never reached.
/// Returns the parameters and arguments that [`Code::lists`] is to stand for.
#[inline(never)]
pub fn build(function: &Function, code: &mut Code) -> Vec<Value> {
    let count = function.order.len();
    code.node_of = Table::filled(WAITING, function.blocks.len());
    code.nodes = Table::with_capacity(count);
    if function.has_handlers() {
        function.order.iter().for_each(|&block| code.node_of[block] = READY);
        let targets = function.order.iter().flat_map(|&block| function.blocks[block].successors());
        targets.for_each(|target| code.node_of[target] = WAITING);
    }
    code.node_of[Block::ENTRY] = READY;
    let mut listed = Vec::new();
    let mut due = Vec::new();
    if count > 1 {
        (code.edges, listed, due) =
            (Vec::with_capacity(2 * count), Vec::with_capacity(4 * count), Vec::with_capacity(count));
    }
    code.is_profiled = function.is_profiled;
    let least_weight = if function.is_profiled { LEAST_MEASURED_WEIGHT } else { LEAST_WEIGHT };
    let mut graph = Graph { node_of: &mut code.node_of, nodes: &mut code.nodes, edges: &mut code.edges, least_weight };
    for &first in &function.order {
        if graph.node_of[first.index()] == WAITING {
            graph.node_of[first.index()] = PASSED;
            continue;
        }
        let mut next = Some(first);
        while let Some(block) = next {
            graph.add_node(block, &function.blocks[block], &mut listed, &mut due);
            next = due.pop();
        }
    }
    graph.link_edges();
    listed
}

struct Graph<'a> {
    node_of: &'a mut [Node],
    nodes: &'a mut Table<Node, NodeData>,
    edges: &'a mut Vec<EdgeData>,
    least_weight: f32,
}

impl Graph<'_> {
    /// Adds a node. Until [`Self::link_edges`], its edges hold the numbers of IR blocks in place of nodes.
    #[inline(always)]
    fn add_node(&mut self, block: Block, data: &BlockData, listed: &mut Vec<Value>, due: &mut Vec<Block>) {
        let from = self.nodes.next_key();
        let weight = if data.weight > self.least_weight { data.weight } else { self.least_weight };
        let params = Span { start: listed.len() as u32, len: data.params.len() as u32 };
        data.params.iter().for_each(|&param| listed.push(param));
        self.node_of[block.index()] = from;
        let edges = Span { start: self.edges.len() as u32, len: data.edges.len() as u32 };
        let mut passed = 0;
        for edge in &data.edges {
            let state = &mut self.node_of[edge.target.index()];
            if *state > READY && std::mem::replace(state, READY) == PASSED {
                due.push(edge.target);
            }
            let to = Node(edge.target.0);
            let mut args = Span::default();
            if !edge.args.is_empty() {
                args = Span { start: listed.len() as u32, len: edge.args.len() as u32 };
                edge.args.iter().for_each(|&arg| listed.push(arg));
                passed += args.len;
            }
            let weight = if edge.likelihood > 0.0 { self.least_weight.max(weight * edge.likelihood) } else { weight };
            self.edges.push(EdgeData { from, to, next_incoming: EdgeData::NONE, weight, args, moves: Span::default() });
        }
        self.nodes.push(NodeData {
            block,
            region: data.region,
            weight,
            params,
            edges,
            passed,
            first_incoming: EdgeData::NONE,
            predecessors: 0,
            insts: Span::default(),
            calls: 0,
            terminator: Terminator::Unreachable,
            polls: false,
        });
    }

    #[inline(always)]
    fn link_edges(&mut self) {
        for (index, edge) in self.edges.iter_mut().enumerate().rev() {
            edge.to = self.node_of[edge.to.index()];
            let target = &mut self.nodes[edge.to];
            edge.next_incoming = std::mem::replace(&mut target.first_incoming, index as u32);
            edge.weight = if target.weight < edge.weight { target.weight } else { edge.weight };
            target.predecessors += 1;
        }
    }
}

/// Turns the calls that may become jumps into ones that must, where nothing in the frame can outlive them.
pub fn choose_tail_calls(function: &mut Function) {
    let mut candidates = Vec::with_capacity(function.order.len());
    for &block in &function.order {
        if let Some(value) = tail_call(function, block) {
            candidates.push((block, value));
        }
    }
    if candidates.is_empty() || frame_is_needed(function) {
        return;
    }
    let mut bypassed = Vec::new();
    for (block, value) in candidates {
        let Op::Call(call) = function[value].op else { continue };
        function.calls[call].flags |= CallFlags::MUST_TAIL;
        bypassed.extend(function.blocks[block].successors());
        function.blocks[block].set_exit(Exit::Return, &[], &[]);
    }
    // With handlers, a block that nothing jumps to would be taken for a root.
    if !bypassed.is_empty() && function.has_handlers() {
        let mut orphaned = Table::<Block, bool>::filled(false, function.blocks.len());
        bypassed.iter().for_each(|&block| orphaned[block] = true);
        function
            .order
            .iter()
            .flat_map(|&block| function.blocks[block].successors())
            .for_each(|to| orphaned[to] = false);
        function.order.retain(|&block| !orphaned[block]);
    }
}
