//! The graph of machine blocks, and the choice of tail calls, which changes it.

use crate::backend::code::{Code, EdgeData, Ending, Node, NodeData, Span};
use crate::ir::{Block, CallFlags, Exit, Function, Index, LocalFlags, Op, Region, Table, Value};

/// What a block that never runs weighs, so that choices in it still favour less code.
const LEAST_WEIGHT: f32 = 1.0 / 64.0;

/// Numbers the blocks in layout order, but each after one of its predecessors, and returns them in that order.
pub fn build(function: &Function, code: &mut Code) -> Vec<Block> {
    let order = allocation_order(function, &mut code.node_of);
    code.nodes = Table::with_capacity(order.len());
    code.edges = Vec::with_capacity((order.len() - 1) * 2);
    for &block in &order {
        let (data, from, first_edge) = (&function.blocks[block], code.nodes.next_key(), code.edges.len());
        code.edges.extend(data.successors().map(|to| EdgeData { from, to: code.node_of[to], args: Span::default() }));
        code.nodes.push(NodeData {
            region: data.region,
            weight: data.weight.max(LEAST_WEIGHT),
            insts: Span::default(),
            params: Span::default(),
            edges: Span::new(first_edge, code.edges.len()),
            incoming: Span::default(),
            ending: Ending::Unreachable,
        });
    }
    if !code.edges.is_empty() {
        group_incoming(code);
    }
    order
}

fn allocation_order(function: &Function, node_of: &mut Table<Block, Node>) -> Vec<Block> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Ready,
        Waiting,
        /// Its turn came before any predecessor's.
        Passed,
    }
    *node_of = Table::filled(Node::NONE, function.blocks.len());
    if let [only] = function.order[..] {
        node_of[only] = Node(0);
        return vec![only];
    }
    let mut states = Table::<Block, State>::filled(State::Ready, function.blocks.len());
    for target in function.order.iter().flat_map(|&block| function.blocks[block].successors()) {
        states[target] = State::Waiting;
    }
    states[Block::ENTRY] = State::Ready;
    let (mut order, mut due) = (Vec::with_capacity(function.order.len()), Vec::new());
    for &first in &function.order {
        if states[first] == State::Waiting {
            states[first] = State::Passed;
            continue;
        }
        let mut next = Some(first);
        while let Some(block) = next {
            node_of[block] = Node::new(order.len());
            order.push(block);
            for target in function.blocks[block].successors() {
                if std::mem::replace(&mut states[target], State::Ready) == State::Passed {
                    due.push(target);
                }
            }
            next = due.pop();
        }
    }
    order
}

fn group_incoming(code: &mut Code) {
    for edge in &code.edges {
        code.nodes[edge.to].incoming.end += 1;
    }
    let mut total = 0;
    for node in code.nodes.iter_mut() {
        let count = std::mem::replace(&mut node.incoming, Span { start: total, end: total }).end;
        total += count;
    }
    code.incoming = vec![0; code.edges.len()];
    for (index, edge) in (0..).zip(&code.edges) {
        let incoming = &mut code.nodes[edge.to].incoming;
        code.incoming[incoming.end as usize] = index;
        incoming.end += 1;
    }
}

/// Turns the calls that may become jumps into ones that must, where nothing in the frame can outlive them.
pub fn choose_tail_calls(function: &mut Function) {
    let candidates: Vec<_> =
        function.order.iter().filter_map(|&block| Some((block, tail_call(function, block)?))).collect();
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
    if !bypassed.is_empty() {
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

/// The block's last instruction, if it is a call whose results the method returns as they are.
fn tail_call(function: &Function, block: Block) -> Option<Value> {
    let data = &function.blocks[block];
    let value = *data.insts.last()?;
    let Op::Call(call) = function[value].op else { return None };
    let call = &function.calls[call];
    let (exit, args) = match data.exit {
        Exit::Jump => (&function.blocks[data.edges[0].target], &data.edges[0].args[..]),
        _ => (data, &[][..]),
    };
    let returned = |operand: Value| {
        exit.params.iter().zip(args).find(|(param, _)| **param == operand).map_or(operand, |(_, &arg)| arg)
    };
    let returns_results = exit.exit == Exit::Return
        && (data.exit == Exit::Return || exit.insts.is_empty())
        && call.results.starts_with(&function.results)
        && exit.operands.iter().enumerate().all(|(index, &operand)| returned(operand) == value.result(index));
    let eligible = call.flags.contains(CallFlags::MAY_TAIL)
        && call.stack_bytes == 0
        && call.transition.is_none()
        && data.region == Region::BODY;
    let passes_local = || function.args(value).iter().any(|&arg| matches!(function[arg].op, Op::LocalAddress { .. }));
    (eligible && returns_results && !passes_local()).then_some(value)
}

fn frame_is_needed(function: &Function) -> bool {
    let held = LocalFlags::EXPOSED | LocalFlags::PINNED | LocalFlags::RESIDENT;
    function.reverse_pinvoke_frame.is_some()
        || function.locals.iter().any(|local| local.flags.intersects(held))
        || function.insts.iter().any(|inst| matches!(inst.op, Op::StackAlloc { .. }))
}
