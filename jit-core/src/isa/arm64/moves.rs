//! The allocator's moves. None of them changes the condition flags.

use super::op::Access;
use super::registers::{SCRATCH, SECOND_SCRATCH, SP, ZERO};
use super::writer::Writer;
use crate::backend::code::Constant;
use crate::backend::frame::STACK_ALIGNMENT;
use crate::backend::isa::Storage;
use crate::backend::output::RelocationTarget;
use crate::ir::Type;
use crate::isa::arm64::opcodes::scalar::*;
use crate::isa::arm64::opcodes::{Shape, advsimd, float_immediate, integer_moves, sve};

/// The pattern of `ptrue` that sets every lane.
const ALL_LANES: i64 = 31;
/// A float or vector that takes more moves than this is loaded.
const MOST_INTEGER_MOVES: usize = 2;

impl Writer<'_, '_> {
    pub fn copy(&mut self, ty: Type, to: Storage, from: Storage) {
        match (to, from) {
            (Storage::Reg(to), Storage::Reg(from)) => self.move_register(ty, to.number().into(), from.number().into()),
            (Storage::Reg(to), Storage::Frame(from)) => {
                self.access(Access::load(ty), to.number().into(), self.in_frame(from))
            }
            (Storage::Frame(to), Storage::Reg(from)) => {
                self.access(Access::store(ty), from.number().into(), self.in_frame(to))
            }
            (Storage::Reg(to), Storage::Constant(constant)) => self.constant(ty, to.number().into(), constant),
            (Storage::Frame(to), _) => self.copy_to_frame(ty, to, from),
            (Storage::Constant(_), _) => unreachable!("a constant is no destination"),
        }
    }

    /// Copies a constant or a slot to the frame through a general register, in pieces.
    fn copy_to_frame(&mut self, ty: Type, to: i32, from: Storage) {
        let piece = if ty.size() == Type::I32.size() { Type::I32 } else { Type::I64 };
        for offset in (0..ty.size() as i32).step_by(piece.size() as usize) {
            let mut register = SECOND_SCRATCH;
            match from {
                Storage::Frame(from) => self.access(Access::load(piece), register, self.in_frame(from + offset)),
                Storage::Constant(Constant::Bits(0)) => register = ZERO,
                Storage::Constant(vector @ Constant::Vector(_)) => {
                    let literal = self.0.literal(ty, vector);
                    self.relative_address(register, literal);
                    self.put(LDR, Shape::X, &[register, register, offset.into()]);
                }
                Storage::Constant(constant) => self.constant(piece, register, constant),
                Storage::Reg(_) => unreachable!("a register is stored whole"),
            }
            self.access(Access::store(piece), register, self.in_frame(to + offset));
        }
    }

    pub fn move_register(&mut self, ty: Type, to: i64, from: i64) {
        match ty {
            Type::Mask => self.put(sve::ORR_P, Shape::X, &[to, from, from, from]),
            _ if ty.is_integer() => self.put(ORR, Shape::scalar(ty.size()), &[to, ZERO, from]),
            _ => self.put(advsimd::ORR_V, Shape::BYTES, &[to, from, from]),
        }
    }

    pub fn swap(&mut self, ty: Type, a: i64, b: i64) {
        if ty.is_integer() {
            [(SCRATCH, a), (a, b), (b, SCRATCH)]
                .into_iter()
                .for_each(|(to, from)| self.move_register(Type::I64, to, from));
        } else if ty == Type::Mask {
            // An exclusive or of predicates would need a third one to govern it.
            self.move_stack_pointer(-i64::from(STACK_ALIGNMENT));
            self.access(Access::store(ty), a, (SP, 0));
            self.move_register(ty, a, b);
            self.access(Access::load(ty), b, (SP, 0));
            self.move_stack_pointer(STACK_ALIGNMENT.into());
        } else {
            [a, b, a].into_iter().for_each(|to| self.put(advsimd::EOR_V, Shape::BYTES, &[to, a, b]));
        }
    }

    fn constant(&mut self, ty: Type, to: i64, constant: Constant) {
        match constant {
            Constant::Local(local, offset) => {
                let (base, offset) = self.in_frame(self.0.frame.locals[local] + offset);
                self.add_offset(to, base, offset);
            }
            Constant::Near(address) => self.relative_address(to, RelocationTarget::Absolute(address)),
            Constant::Bits(bits) if ty.is_integer() => self.integer(to, bits as i64, Shape::scalar(ty.size())),
            Constant::Bits(0) if ty == Type::Mask => self.put(sve::PFALSE, Shape::BYTES, &[to]),
            Constant::Bits(_) if ty == Type::Mask => self.put(sve::PTRUE, Shape::BYTES, &[to, ALL_LANES]),
            Constant::Bits(bits) if self.repeated(ty, to, bits) => {}
            Constant::Bits(_) | Constant::Vector(_) => {
                let literal = self.0.literal(ty, constant);
                self.relative_address(SCRATCH, literal);
                self.put(LDR_F, Shape::scalar(ty.size()), &[to, SCRATCH, 0]);
            }
        }
    }

    /// Makes a float, or a vector that repeats these bits, without reading memory, if that is cheap.
    fn repeated(&mut self, ty: Type, to: i64, bits: u64) -> bool {
        let scalar = Shape::scalar(ty.size());
        if let Some(immediate) = float_immediate(bits, scalar).filter(|_| ty.is_float()) {
            self.put(FMOV_IMM, scalar, &[to, immediate]);
            return true;
        }
        let bits = if ty == Type::F32 { (bits << 32) | (bits & u64::from(u32::MAX)) } else { bits };
        let lane_bytes = [1, 2, 4].into_iter().find(|bytes| bits.rotate_left(8 * bytes) == bits).unwrap_or(8);
        let shape = Shape::vector(lane_bytes, Type::V128.size());
        let lane = (bits >> (64 - 8 * lane_bytes)) as i64;
        if lane_bytes == 1 {
            self.put(advsimd::MOVI, shape, &[to, lane]);
            return true;
        }
        let moves = integer_moves(SCRATCH, lane, Shape::X);
        if moves.len() <= MOST_INTEGER_MOVES {
            moves.iter().for_each(|&word| self.word(word));
            self.put(advsimd::DUP, shape, &[to, SCRATCH]);
        }
        moves.len() <= MOST_INTEGER_MOVES
    }
}
