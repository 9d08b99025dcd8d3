//! The analyses of the control-flow graph (CFG), which passes hand on to each other for as long as no edge changes.

use std::cell::OnceCell;

use super::{Dominators, FlowGraph, Loops};
use crate::ir::Function;

pub struct Cfg {
    pub graph: FlowGraph,
    dominators: OnceCell<Dominators>,
    loops: OnceCell<Loops>,
}

impl Cfg {
    /// Analyses a function. This also leaves just the reachable blocks in its `order`, in reverse postorder.
    pub fn of(function: &mut Function) -> Box<Self> {
        let graph = FlowGraph::new(function);
        function.order = graph.order.clone();
        Self::around(graph)
    }

    /// Saves the search, for a function whose `order` is still a reverse postorder of the reachable blocks.
    pub fn of_ordered(function: &Function) -> Box<Self> {
        Self::around(FlowGraph::with_order(function, function.order.clone()))
    }

    fn around(graph: FlowGraph) -> Box<Self> {
        Box::new(Self { graph, dominators: OnceCell::new(), loops: OnceCell::new() })
    }

    #[inline]
    pub fn dominators(&self, function: &Function) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(function, &self.graph))
    }

    /// The natural loops, or `None` if the graph has no cycle.
    #[inline]
    pub fn loops(&self, function: &Function) -> Option<&Loops> {
        let find = || Loops::new(function, &self.graph, self.dominators(function));
        self.graph.has_cycles.then(|| self.loops.get_or_init(find))
    }

    /// Whether it still describes the function. For the verifier.
    pub fn is_current(&self, function: &Function) -> bool {
        let fresh = FlowGraph::new(function);
        let sources = |graph: &FlowGraph, block| {
            let mut sources: Vec<_> = graph.predecessors(block).iter().map(|it| (it.block, it.edge)).collect();
            sources.sort_unstable();
            sources
        };
        self.graph.block_count() == function.blocks.len()
            && fresh.order.len() == self.graph.order.len()
            && fresh.order.iter().all(|&block| sources(&fresh, block) == sources(&self.graph, block))
    }
}
