//! Rules for addresses and the accesses through them. None forms a pointer that the program did not form.

use super::{Folded, convert, instead};
use crate::ir::{BinaryOp, Flags, Function, Inst, Op, Type, Value};

/// An access this far from null still faults, and the runtime still takes the fault for a null reference.
pub const NULL_PAGE_BYTES: i32 = 2048;
/// Offsets stay this small, so that the back end can add a few of them up.
const LARGEST_OFFSET: i64 = 1 << 28;

fn sum(offset: i32, distance: i64) -> Option<i32> {
    let total = distance.checked_add(offset.into())?;
    (-LARGEST_OFFSET..LARGEST_OFFSET).contains(&total).then_some(total as i32)
}

/// `address + distance`.
pub fn displace(function: &mut Function, inst: &Inst, address: Value, distance: i64) -> Option<Folded> {
    let base = function[address];
    match base.op {
        Op::LocalAddress { local, offset } => {
            Some(Folded::Value(function.local_address(local, sum(offset, distance)?)))
        }
        Op::Index { scale, offset } if base.ty == inst.ty => {
            instead(inst, Op::Index { scale, offset: sum(offset, distance)? }, [base.arg(0), base.arg(1)])
        }
        _ => None,
    }
}

pub fn index(function: &mut Function, inst: &Inst, scale: u32, offset: i32) -> Option<Folded> {
    let distance = sum(offset, function.as_int(inst.arg(1))?.checked_mul(scale.into())?)?;
    instead(inst, Op::Binary(BinaryOp::Add), [inst.arg(0), function.int(Type::I64, distance.into())])
}

/// Moves a constant from operand number `operand` into its `offset`, or drops its `fault` flag. Returns whether it did.
#[inline]
fn absorb(function: &Function, inst: &mut Inst, operand: usize, offset: &mut i32, fault: Flags) -> bool {
    let address = inst.arg(operand);
    if inst.flags.contains(fault) && function.is_non_null(address) {
        inst.flags -= fault;
        return true;
    }
    if let Some((base, distance)) = function.with_constant(address, BinaryOp::Add)
        && !function[address].flags.contains(Flags::STEP)
        && let Some(total) = sum(*offset, distance)
        && function[base].ty.is_gc() == function[address].ty.is_gc()
        && (!inst.flags.contains(fault) || (0..NULL_PAGE_BYTES).contains(&total))
    {
        inst.operands[operand] = base;
        *offset = total;
        return true;
    }
    false
}

/// A quick test for the loads that [`access`] would leave alone.
#[inline]
pub fn may_fold(function: &Function, load: &Inst) -> bool {
    let address = &function[load.arg(0)];
    matches!(address.op, Op::Binary(_) | Op::LocalAddress { .. })
        || load.flags.contains(Flags::MAY_FAULT) && function.is_non_null(load.arg(0))
}

pub fn access(function: &mut Function, inst: &Inst) -> Option<Folded> {
    let (Op::Load { mut offset, ty } | Op::Store { mut offset, ty }) = inst.op else { return None };
    let is_load = matches!(inst.op, Op::Load { .. });
    if let Op::LocalAddress { local, offset: start } = function[inst.arg(0)].op {
        let offset = sum(offset, start.into())?;
        let size = function.locals[local].size;
        let direct = if is_load {
            Inst::new(Op::LoadLocal { local, offset, ty }, inst.ty, [])
        } else {
            Inst::new(Op::StoreLocal { local, offset, ty }, inst.ty, [inst.arg(1)])
        };
        let flags = inst.flags & (Flags::VOLATILE | Flags::PIECE | Flags::NON_NULL | Flags::LENGTH);
        if offset >= 0 && offset as u32 + ty.size() <= size {
            return Some(Folded::Inst(direct.with(flags)));
        }
    }
    let mut simpler = *inst;
    if absorb(function, &mut simpler, 0, &mut offset, Flags::MAY_FAULT) {
        simpler.op = if is_load { Op::Load { offset, ty } } else { Op::Store { offset, ty } };
        return Some(Folded::Inst(simpler));
    }
    if is_load {
        return None;
    }
    if ty == Type::Ref && !inst.flags.intersects(Flags::HEAP | Flags::NOT_HEAP) && is_in_object(function, inst.arg(0)) {
        return Some(Folded::Inst(inst.with(Flags::HEAP)));
    }
    convert::stored_bits(function, inst, ty, 1)
}

fn is_in_object(function: &Function, address: Value) -> bool {
    let inst = &function[address];
    let base = if let Op::Index { .. } = inst.op { &function[inst.arg(0)] } else { inst };
    base.ty == Type::Ref
}

pub fn block_access(function: &Function, inst: &Inst) -> Option<Folded> {
    let mut simpler = *inst;
    let mut op = inst.op;
    let changed = match &mut op {
        Op::Zero { offset, .. } => absorb(function, &mut simpler, 0, offset, Flags::MAY_FAULT),
        Op::Copy { destination_offset, source_offset, .. } => {
            absorb(function, &mut simpler, 0, destination_offset, Flags::MAY_FAULT)
                || absorb(function, &mut simpler, 1, source_offset, Flags::SOURCE_MAY_FAULT)
        }
        _ => false,
    };
    simpler.op = op;
    changed.then_some(Folded::Inst(simpler))
}
