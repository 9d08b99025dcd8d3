//! Basic blocks and the edges between them.

use super::{Block, Region, Value};

/// How a block ends. Its operands are listed in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Control never gets here.
    Unreachable,
    /// One edge.
    Jump,
    /// `[condition]` The first edge if the `I32` is nonzero, else the second.
    Branch,
    /// `[index]` The edge of that number; the last edge takes every higher unsigned `I32` too.
    Switch,
    /// One operand for each of [`super::Function::results`].
    Return,
    /// Ends a catch. The runtime resumes at that root, which lies in the funclet or body around the catch.
    CatchReturn(Block),
    /// `[verdict]`
    FilterReturn,
    FaultReturn,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub target: Block,
    /// One for each of the target's parameters.
    pub args: Vec<Value>,
    /// The share of its block's runs that take it, if a profile says so, and otherwise zero.
    pub likelihood: f32,
}

impl Edge {
    pub fn new(target: Block, args: &[Value]) -> Self {
        Self::passing(target, args.to_vec())
    }

    pub fn passing(target: Block, args: Vec<Value>) -> Self {
        Self { target, args, likelihood: 0.0 }
    }

    /// Leads where `other` does, as often as before.
    #[inline]
    pub fn redirect(&mut self, other: impl Into<Self>) {
        *self = Self { likelihood: self.likelihood, ..other.into() };
    }
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Self::passing(target, Vec::new())
    }
}

#[derive(Clone, Debug)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub exit: Exit,
    pub operands: Vec<Value>,
    pub edges: Vec<Edge>,
    pub region: Region,
    /// Estimated or measured runs per call of the method; zero for rare blocks, such as those that throw.
    pub weight: f32,
    /// A hint: if it is false, the block mentions no local that is exposed or sliced. The `addresses` pass sets it, and
    /// it stays true to that up to `zeroing`.
    pub touches_frame: bool,
}

impl BlockData {
    pub fn new(region: Region, weight: f32) -> Self {
        let operands = Vec::new();
        let edges = Vec::new();
        Self {
            params: Vec::new(),
            insts: Vec::new(),
            exit: Exit::Unreachable,
            operands,
            edges,
            region,
            weight,
            touches_frame: true,
        }
    }

    #[inline]
    pub fn set_exit(&mut self, exit: Exit, operands: &[Value], targets: &[Block]) {
        self.exit = exit;
        self.operands = operands.to_vec();
        self.edges = targets.iter().map(|&target| target.into()).collect();
    }

    /// The edge that a branch or switch takes for this operand.
    pub fn edge_for(&self, operand: i64) -> usize {
        match self.exit {
            Exit::Branch => usize::from(operand == 0),
            _ => (operand as u32 as usize).min(self.edges.len() - 1),
        }
    }

    /// Records how often a branch takes its first edge.
    pub fn set_likelihood(&mut self, taken: f32) {
        self.edges[0].likelihood = taken;
        self.edges[1].likelihood = 1.0 - taken;
    }

    /// Makes the block jump along one of its edges.
    pub fn keep_edge(&mut self, edge: usize) {
        self.edges.swap(0, edge);
        self.edges.truncate(1);
        self.edges[0].likelihood = 0.0;
        self.operands.clear();
        self.exit = Exit::Jump;
    }

    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> + '_ {
        self.edges.iter().map(|edge| edge.target)
    }

    /// Every value that the exit and its edges use.
    #[inline]
    pub fn exit_uses(&self) -> impl Iterator<Item = Value> + '_ {
        self.operands.iter().chain(self.edges.iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn exit_uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.operands.iter_mut().chain(self.edges.iter_mut().flat_map(|edge| &mut edge.args))
    }
}
