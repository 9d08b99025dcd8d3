//! Constant folding and algebraic identities, shared by the importer and the optimiser.
//!
//! Each rule looks at an instruction's operands and their definitions, and gives something simpler with the same
//! result and the same exceptions. Rules are applied until none fits.

mod address;
mod arithmetic;
mod compare;
mod constant;
mod convert;
mod range;
mod repack;

pub use address::NULL_PAGE_BYTES;
pub use compare::decide;
pub use convert::reinterpretation;
pub use range::{Knowledge, Range};

use super::{Edge, Flags, Function, Inst, Op, Type, Value};

pub enum Folded {
    /// An existing value or a constant does the job.
    Value(Value),
    /// The instruction to use, perhaps a simpler one.
    Inst(Inst),
    /// The instruction has no result and would do nothing.
    Nothing,
}

/// Simplifies an instruction by looking at its operands' definitions. Adds only floating values to `function`.
pub fn simplify(function: &mut Function, mut inst: Inst) -> Folded {
    loop {
        match step(function, &inst) {
            None => return Folded::Inst(inst),
            Some(_) if function.decisions.are_limited() && !may_fold(function, &inst) => return Folded::Inst(inst),
            Some(Folded::Inst(simpler)) => inst = simpler,
            Some(done) => return done,
        }
    }
}

/// Working out constants is no decision. Without it the importer would take branches that the target cannot run, and
/// ask questions that no recording answers.
#[cold]
fn may_fold(function: &Function, inst: &Inst) -> bool {
    let mut operands = Vec::new();
    function.for_each_arg(inst, |operand, _| operands.push(operand));
    let describe = || {
        let operands = operands.iter().map(|&operand| format!("{:?}", function[operand].op));
        format!("fold of {:?} on {}", inst.op, Vec::from_iter(operands).join(" and "))
    };
    operands.iter().all(|&operand| function[operand].is_floating()) || function.decisions.clone().allow(describe)
}

/// Applies one rule, if one fits.
#[inline(always)]
pub fn step(function: &mut Function, inst: &Inst) -> Option<Folded> {
    match inst.op {
        Op::Unary(op) => arithmetic::unary(function, inst, op),
        Op::Binary(op) if inst.ty.is_float() => arithmetic::float_binary(function, inst, op),
        Op::Binary(op) => arithmetic::binary(function, inst, op),
        Op::Checked { op, signed } => arithmetic::checked(function, inst, op, signed),
        Op::Compare(cond) => compare::compare(function, inst, cond),
        Op::Check { cond, throw } => compare::check(function, inst, cond, throw),
        Op::Select => compare::select(function, inst),
        Op::Convert(conversion) => convert::convert(function, inst, conversion),
        Op::Index { scale, offset } => address::index(function, inst, scale, offset),
        Op::Load { .. } if !address::may_fold(function, inst) => None,
        Op::Load { .. } | Op::Store { .. } => address::access(function, inst),
        Op::Copy { .. } | Op::Zero { .. } => address::block_access(function, inst),
        Op::StoreLocal { ty, .. } => convert::stored_bits(function, inst, ty, 0),
        Op::Intrinsic(intrinsic) => crate::simd::simplify(function, inst, intrinsic).map(Folded::Value),
        Op::NullCheck => function.is_non_null(inst.arg(0)).then_some(Folded::Nothing),
        Op::KeepAlive => function[inst.arg(0)].is_floating().then_some(Folded::Nothing),
        _ => None,
    }
}

impl Function {
    /// Whether its definition alone shows that a pointer is not null.
    #[inline]
    pub fn is_non_null(&self, value: Value) -> bool {
        let inst = &self[value];
        match inst.op {
            Op::Int(constant) => constant != 0 && inst.ty == Type::Ref,
            Op::Address(_) | Op::LocalAddress { .. } => true,
            _ => inst.flags.contains(Flags::NON_NULL),
        }
    }

    /// Whether these are one value or equal constants, which are not shared.
    #[inline]
    pub fn same_value(&self, a: Value, b: Value) -> bool {
        a == b
            || match (self[a].op, self[b].op) {
                (Op::Int(x), Op::Int(y)) => x == y,
                (Op::Vector(x), Op::Vector(y)) => self[a].ty == self[b].ty && self.vectors[x] == self.vectors[y],
                (x, y) => self[a].is_floating() && x == y && self[a].ty == self[b].ty,
            }
    }

    /// Whether two instructions do the same, operands aside.
    #[inline]
    pub fn same_operation(&self, a: Value, b: Value) -> bool {
        self[a].ty == self[b].ty
            && match (self[a].op, self[b].op) {
                (Op::Call(x), Op::Call(y)) => self.calls[x] == self.calls[y],
                (x, y) => x == y,
            }
    }

    pub fn same_edge(&self, a: &Edge, b: &Edge) -> bool {
        a.target == b.target && a.args.iter().zip(&b.args).all(|(&a, &b)| self.same_value(a, b))
    }

    /// The other operand and the constant, if `value` is `op` with a constant on the right.
    #[inline]
    pub fn with_constant(&self, value: Value, op: super::BinaryOp) -> Option<(Value, i64)> {
        let inst = &self[value];
        match inst.op {
            Op::Binary(actual) if actual == op => Some((inst.arg(0), self.as_int(inst.arg(1))?)),
            _ => None,
        }
    }
}

fn constant(function: &mut Function, ty: Type, value: i64) -> Option<Folded> {
    Some(Folded::Value(function.int(ty, value)))
}

/// Another way to compute the same result.
fn instead<const N: usize>(inst: &Inst, op: Op, args: [Value; N]) -> Option<Folded> {
    Some(Folded::Inst(Inst::new(op, inst.ty, args).with(inst.flags)))
}

/// `value` as the result, if the collector would see it the same way.
fn forward(function: &Function, inst: &Inst, value: Value) -> Option<Folded> {
    (function[value].ty == inst.ty || function[value].is_floating()).then_some(Folded::Value(value))
}

fn bit_width(ty: Type) -> u32 {
    ty.size() * u8::BITS
}

/// The bits of an integer constant, without the sign extension of an `I32`.
pub fn unsigned(ty: Type, value: i64) -> u64 {
    if ty == Type::I32 { u64::from(value as u32) } else { value as u64 }
}
