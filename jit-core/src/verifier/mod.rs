//! Checks the invariants of the IR.
//!
//! - Every reachable block is listed once, and every value is defined once and dominates its uses.
//! - Operands, edge arguments and exits have the right number and types. `I64`, `Ref` and `ByRef` count as one.
//! - No alias, removed instruction or floating value is in a block.
//! - No edge leads to the entry or a root, or crosses the border of a funclet, and each exit suits its funclet.
//! - No address into the frame outlives it by the compiler's doing ([`frame`]).
//! - No store hides a reference from the write barrier ([`barriers`]), and no read of the heap becomes two ([`reads`]).
//! - Every instruction that can throw has an IL position, if any instruction has one.
//!
//! [`hints`] checks the flags by which passes skip work. Nothing checks what the other flags promise, nor that a `ByRef`
//! stays within its object.

use crate::analysis::{BitSet, Dominators, FlowGraph};
use crate::ir::{
    BinaryOp, Block, Callee, Conversion, Exit, Function, Op, Position, Region, RegionKind, Table, Type, Value,
};

type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

mod barriers;
mod frame;
mod hints;
mod reads;
#[cfg(test)]
mod safety_tests;

pub use barriers::verify_barriers;
pub use frame::verify_frame_addresses;
pub use hints::{Hint, verify_hint};
pub use reads::{HeapReads, verify_deferred_reads};

/// The error names the first fault and where it is.
pub fn verify(function: &Function) -> Verdict {
    require!(function.order.first() == Some(&Block::ENTRY), "the entry is not the first block");
    let graph = FlowGraph::new(function);
    let dominators = Dominators::new(function, &graph);
    let mut verifier = Verifier { function, dominators, places: Table::filled(None, function.insts.len()) };
    let mut listed = BitSet::new(function.blocks.len());
    for &block in &function.order {
        require!(listed.insert(block), "{block:?} is listed twice");
    }
    for &block in &graph.order {
        require!(listed.contains(block), "{block:?} is reachable but not listed");
        verifier.define(block)?;
        for root in function.exceptional_successors(block).chain([Block::ENTRY]) {
            require!(graph.predecessors(root).is_empty(), "an edge leads to the root {root:?}");
            require!(function.blocks[root].params.is_empty(), "the root {root:?} has parameters");
        }
    }
    for &block in &graph.order {
        for (position, &value) in function.blocks[block].insts.iter().enumerate() {
            let verdict = verifier.check_inst(value, block, position + 1);
            verdict.map_err(|fault| format!("{value:?} = {:?} in {block:?}: {fault}", function[value].op))?;
        }
        verifier.check_exit(block).map_err(|fault| format!("the exit of {block:?}: {fault}"))?;
    }
    verify_frame_addresses(function)?;
    barriers::verify_heap_writes(function)
}

struct Verifier<'f> {
    function: &'f Function,
    dominators: Dominators,
    /// The block of each definition, and its position: 0 for a parameter, from 1 for an instruction.
    places: Table<Value, Option<(Block, usize)>>,
}

/// The type that stands for all that may take the place of this one.
fn class(ty: Type) -> Type {
    if ty.is_pointer_sized() { Type::I64 } else { ty.widened() }
}

impl Verifier<'_> {
    fn define(&mut self, block: Block) -> Verdict {
        let data = &self.function.blocks[block];
        for (&value, position) in data.params.iter().map(|param| (param, 0)).chain(data.insts.iter().zip(1..)) {
            let inst = &self.function[value];
            let misplaced = inst.is_floating() || matches!(inst.op, Op::Nop | Op::Alias | Op::Result(_));
            require!(
                !misplaced && (inst.op == Op::BlockParam) == (position == 0),
                "{value:?} = {:?} is out of place in {block:?}",
                inst.op
            );
            require!(!inst.ty.is_small(), "{value:?} has a small type");
            require!(self.places[value].replace((block, position)).is_none(), "{value:?} is defined twice");
        }
        Ok(())
    }

    fn check_use(&self, value: Value, block: Block, position: usize) -> Verdict {
        let Some(inst) = self.function.insts.get(value) else { return Err("an operand is missing".to_owned()) };
        require!(inst.ty != Type::Void, "{value:?} has no result");
        if let (Op::Int(constant), Type::I32) = (inst.op, inst.ty) {
            require!(i32::try_from(constant).is_ok(), "the constant {value:?} is not sign-extended");
        }
        let available = inst.is_floating()
            || self.places[self.function.definition(value)].is_some_and(|(home, defined)| {
                if home == block { defined < position } else { self.dominators.dominates(home, block) }
            });
        require!(available, "{value:?} = {:?} does not dominate its use", inst.op);
        Ok(())
    }

    fn check_types(&self, values: &[Value], expected: &[Type]) -> Verdict {
        let actual = || values.iter().map(|&value| self.function[value].ty);
        require!(
            actual().map(class).eq(expected.iter().copied().map(class)),
            "has {:?} where {expected:?} is expected",
            actual().collect::<Vec<_>>()
        );
        Ok(())
    }

    fn check_inst(&self, value: Value, block: Block, position: usize) -> Verdict {
        use Type::{I32, I64, Void};
        let function = self.function;
        let inst = &self.function[value];
        let args = function.args(value);
        args.iter().try_for_each(|&arg| self.check_use(arg, block, position))?;
        let is_lost = function.source.is_present() && function.source.of(value) == Position::UNKNOWN;
        require!(!(is_lost && inst.may_throw()), "can throw but has no IL position");
        let ty = inst.ty;
        let first = args.first().map_or(Void, |&arg| function[arg].ty);
        let signature = |operands: &[Type], result: Type| {
            require!(class(ty) == class(result), "gives {ty:?} where {result:?} is expected");
            self.check_types(args, operands)
        };
        match inst.op {
            Op::Param(_) | Op::Exception => {
                let earlier = &function.blocks[block].insts[..position - 1];
                let leads = earlier.last().is_none_or(|&last| matches!(function[last].op, Op::Param(_)));
                require!(leads && (block == Block::ENTRY) != (inst.op == Op::Exception), "is out of place");
                signature(&[], ty)
            }
            Op::Unary(_) => signature(&[ty], ty),
            Op::Binary(
                BinaryOp::Shl | BinaryOp::Shr | BinaryOp::UShr | BinaryOp::RotateLeft | BinaryOp::RotateRight,
            ) => signature(&[ty, I32], ty),
            Op::Binary(_) | Op::Checked { .. } => signature(&[ty, ty], ty),
            Op::Compare(_) => signature(&[first, first], I32),
            Op::Convert(conversion) => {
                require!(converts(conversion, first, ty), "cannot turn {first:?} into {ty:?}");
                signature(&[first], ty)
            }
            Op::Select => signature(&[I32, ty, ty], ty),
            Op::Index { .. } => signature(&[I64, I64], I64),
            Op::LoadLocal { ty, .. } => signature(&[], ty),
            Op::StoreLocal { ty, .. } => signature(&[ty], Void),
            Op::Load { ty, .. } => signature(&[I64], ty),
            Op::Store { ty, .. } => signature(&[I64, ty], Void),
            Op::Copy { .. } => signature(&[I64, I64], Void),
            Op::Zero { .. } | Op::NullCheck => signature(&[I64], Void),
            Op::Atomic { op: crate::ir::AtomicOp::CompareExchange, ty } => signature(&[I64, ty, ty], ty),
            Op::Atomic { ty, .. } => signature(&[I64, ty], ty),
            Op::Fence { .. } => signature(&[], Void),
            Op::Check { .. } => signature(&[first, first], Void),
            Op::KeepAlive => signature(&[first], Void),
            Op::StackAlloc { .. } => signature(&[I64], I64),
            Op::Call(call) => {
                let call = &function.calls[call];
                let names_callee = matches!(call.callee, Callee::Indirect | Callee::DispatchCell);
                require!(args.len() == call.arguments.len() + usize::from(names_callee), "has the wrong operand count");
                require!(call.results.is_empty() == (ty == Void), "has the wrong result count");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn check_exit(&self, block: Block) -> Verdict {
        let function = self.function;
        let data = &self.function.blocks[block];
        data.exit_uses().try_for_each(|value| self.check_use(value, block, usize::MAX))?;
        let funclet = self.funclet_of(block);
        let (edges, in_place) = match data.exit {
            Exit::Unreachable => (0..=0, true),
            Exit::Jump => (1..=1, true),
            Exit::Branch => (2..=2, true),
            Exit::Switch => (1..=usize::MAX, true),
            Exit::Return => (0..=0, funclet == Region::BODY),
            Exit::CatchReturn(_) | Exit::FilterReturn | Exit::FaultReturn => (0..=0, funclet != Region::BODY),
        };
        require!(in_place, "{:?} does not suit {funclet:?}", data.exit);
        require!(edges.contains(&data.edges.len()), "{:?} has {} edges", data.exit, data.edges.len());
        match data.exit {
            Exit::Branch | Exit::Switch | Exit::FilterReturn => self.check_types(&data.operands, &[Type::I32])?,
            Exit::Return => require!(data.operands.len() == function.results.len(), "has the wrong result count"),
            _ => self.check_types(&data.operands, &[])?,
        }
        for edge in &data.edges {
            require!(self.funclet_of(edge.target) == funclet, "the edge to {:?} leaves {funclet:?}", edge.target);
            let params: Vec<_> = function.blocks[edge.target].params.iter().map(|&param| function[param].ty).collect();
            self.check_types(&edge.args, &params).map_err(|fault| format!("the edge to {:?} {fault}", edge.target))?;
        }
        Ok(())
    }

    fn funclet_of(&self, block: Block) -> Region {
        let mut regions = self.function.enclosing(self.function.blocks[block].region);
        regions.find(|&region| self.function.regions[region].kind == RegionKind::Funclet).unwrap_or(Region::BODY)
    }
}

fn converts(conversion: Conversion, from: Type, to: Type) -> bool {
    use Type::{I32, I64};
    match conversion {
        Conversion::Normalize(small) => small.is_small() && (from, to) == (I32, I32),
        Conversion::SignExtend | Conversion::ZeroExtend => (from, to) == (I32, I64),
        Conversion::Truncate => from.is_pointer_sized() && to == I32,
        Conversion::IntToFloat => from.is_integer() && to.is_float(),
        Conversion::UintToFloat => from.is_pointer_sized() && to.is_float(),
        Conversion::FloatToInt | Conversion::FloatToUint | Conversion::FloatToIntNative => {
            from.is_float() && to.is_integer()
        }
        Conversion::FloatToFloat => from.is_float() && to.is_float(),
        Conversion::Bits => from != to,
        Conversion::Retype => from.is_pointer_sized() && to.is_pointer_sized(),
    }
}
