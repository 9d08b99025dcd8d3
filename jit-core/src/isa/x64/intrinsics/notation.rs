//! The shorthand in which the rows are written.

use super::FlagTest::Float;
use super::Form::{self, *};
use super::{AVX, AVX512, Recipe, SSE};
use crate::ir::Cond;
use crate::isa::Category;
use crate::isa::x64::opcodes::*;
use crate::simd::{Immediates, Row, RowFlags};

pub type Opcodes = [Opcode; 10];

/// No instruction for this lane type.
pub const __: Opcode = Opcode::NONE;
pub const VEX: u32 = SSE | AVX;
pub const ALL: u32 = VEX | AVX512;
/// The row serves only the portable operations.
pub const INNER: u32 = 0;

pub const COMMUTES: RowFlags = RowFlags::COMMUTATIVE;
pub const SWAPPED: RowFlags = RowFlags::SWAPPED;
pub const OF_SECOND: RowFlags = RowFlags::LANE_OF_SECOND;
pub const PLAIN: RowFlags = RowFlags::PLAIN_ACCESS;
pub const EFFECT: RowFlags = RowFlags::HAS_EFFECT;

pub const PREDICATES: Immediates = Immediates::Among(u32::MAX);
pub const FOUR_BITS: Immediates = Immediates::Among(0xFFFF);
const SCALES: Immediates = Immediates::Among(1 << 1 | 1 << 2 | 1 << 4 | 1 << 8);
/// They go in the EVEX prefix, and not in an immediate byte.
pub const ROUNDING_MODES: Immediates = Immediates::Among(1 << NEAREST | 1 << DOWN | 1 << UP | 1 << TO_ZERO);

/// By lane size, then the two floats.
pub const fn sized([byte, word, dword, qword]: [Opcode; 4], [single, double]: [Opcode; 2]) -> Opcodes {
    [byte, byte, word, word, dword, dword, qword, qword, single, double]
}

/// Signed and unsigned in turn.
pub const fn signs([i8, u8, i16, u16, i32, u32, i64, u64]: [Opcode; 8], [single, double]: [Opcode; 2]) -> Opcodes {
    [i8, u8, i16, u16, i32, u32, i64, u64, single, double]
}

pub const fn ints(opcodes: [Opcode; 4]) -> Opcodes {
    sized(opcodes, [__; 2])
}

pub const fn floats(single: Opcode, double: Opcode) -> Opcodes {
    sized([__; 4], [single, double])
}

pub const fn without_floats([i8, u8, i16, u16, i32, u32, i64, u64, _, _]: Opcodes) -> Opcodes {
    signs([i8, u8, i16, u16, i32, u32, i64, u64], [__; 2])
}

pub const fn every(opcode: Opcode) -> Opcodes {
    [opcode; 10]
}

pub const fn row(families: u32, name: &'static str, operands: &'static str, form: Form, opcodes: Opcodes) -> Row {
    let flags = match form {
        Load | LoadMerging | MaskedLoad | LoadUnderMask | Gather => RowFlags::READS_MEMORY,
        Store | MaskedStore | StoreBytes | StoreUnderMask | Bare => EFFECT,
        _ => RowFlags::empty(),
    };
    let mut lanes = 0;
    let mut lane = 0;
    while lane < opcodes.len() {
        lanes |= (!opcodes[lane].is_none() as u16) << lane;
        lane += 1;
    }
    let category = Category::X64(Recipe { form, opcodes });
    Row {
        families,
        name,
        operands,
        lanes,
        category,
        flags,
        immediate: None,
        immediates: Immediates::AnyByte,
        meaning: None,
    }
}

pub const fn unary(families: u32, name: &'static str, opcodes: Opcodes) -> Row {
    row(families, name, "v", Unary, opcodes)
}

pub const fn binary(families: u32, name: &'static str, opcodes: Opcodes) -> Row {
    row(families, name, "vv", Binary, opcodes)
}

pub const fn from_memory(families: u32, name: &'static str, opcodes: Opcodes) -> Row {
    row(families, name, "p", Load, opcodes)
}

pub const fn fused(families: u32, name: &'static str, single: Opcode, double: Opcode) -> Row {
    row(families, name, "vvv", Accumulate, floats(single, double))
}

pub const fn gather(name: &'static str, operands: &'static str, opcodes: Opcodes) -> Row {
    row(AVX, name, operands, Gather, opcodes).taking(SCALES)
}

/// `predicate` is numbered as for `vcmpps`.
pub const fn compare(name: &'static str, predicate: u8) -> Row {
    binary(VEX, name, floats(CMPPS, CMPPD)).immediate(predicate)
}

pub const fn compare_scalar(name: &'static str, predicate: u8) -> Row {
    binary(SSE, name, floats(CMPSS, CMPSD)).immediate(predicate)
}

pub const fn compare_to_mask(name: &'static str, predicate: u8) -> Row {
    binary(AVX512, name, floats(CMPPS_MASK, CMPPD_MASK)).immediate(predicate).with(RowFlags::RETURNS_MASK)
}

/// `predicate` is numbered as for `vpcmpd`.
pub const fn compare_integers_to_mask(name: &'static str, predicate: u8) -> Row {
    let opcodes = signs([PCMPB, PCMPUB, PCMPW, PCMPUW, PCMPD, PCMPUD, PCMPQ, PCMPUQ], [__; 2]);
    binary(AVX512, name, opcodes).immediate(predicate).with(RowFlags::RETURNS_MASK)
}

pub const fn ordered(name: &'static str, cond: Cond) -> Row {
    row(SSE, name, "vv", Flags(Float(cond)), floats(COMISS, COMISD))
}

pub const fn unordered(name: &'static str, cond: Cond) -> Row {
    row(SSE, name, "vv", Flags(Float(cond)), floats(UCOMISS, UCOMISD))
}

// The rounding immediates, with the bit that suppresses the inexact exception.
pub const NEAREST: u8 = 8;
pub const DOWN: u8 = 9;
pub const UP: u8 = 10;
pub const TO_ZERO: u8 = 11;
pub const CURRENT: u8 = 4;

pub const fn rounding(name: &'static str, mode: u8) -> Row {
    unary(VEX, name, floats(ROUNDPS, ROUNDPD)).immediate(mode)
}

pub const fn round_scalar(name: &'static str, mode: u8) -> Row {
    row(SSE, name, "v", UnaryMerging, floats(ROUNDSS, ROUNDSD)).immediate(mode)
}

pub const fn round_scalar_into(name: &'static str, mode: u8) -> Row {
    binary(SSE, name, floats(ROUNDSS, ROUNDSD)).immediate(mode)
}

pub const TO_WORDS: Opcodes = signs([PMOVSXBW, PMOVZXBW, __, __, __, __, __, __], [__; 2]);
pub const TO_DWORDS: Opcodes = signs([PMOVSXBD, PMOVZXBD, PMOVSXWD, PMOVZXWD, __, __, __, __], [CVTPS2DQ, CVTPD2DQ]);
pub const TO_QWORDS: Opcodes =
    signs([PMOVSXBQ, PMOVZXBQ, PMOVSXWQ, PMOVZXWQ, PMOVSXDQ, PMOVZXDQ, __, __], [CVTPS2QQ, CVTPD2QQ]);
pub const TO_SINGLES: Opcodes = signs([__, __, __, __, CVTDQ2PS, CVTUDQ2PS, CVTQQ2PS, CVTUQQ2PS], [__, CVTPD2PS]);
pub const TO_DOUBLES: Opcodes = signs([__, __, __, __, CVTDQ2PD, CVTUDQ2PD, CVTQQ2PD, CVTUQQ2PD], [CVTPS2PD, __]);
pub const TRUNCATED: Opcodes = floats(CVTTPS2DQ, CVTTPD2DQ);
pub const BROADCASTS: Opcodes = sized([PBROADCASTB, PBROADCASTW, PBROADCASTD, PBROADCASTQ], [BROADCASTSS, PBROADCASTQ]);
pub const TESTS: Opcodes = sized([PTEST; 4], [TESTPS, TESTPD]);
pub const PERMUTES: Opcodes = sized([PERMB, PERMW, PERMD, PERMQ], [PERMPS, PERMPD]);
pub const BLENDS: Opcodes = sized([PBLENDMB, PBLENDMW, PBLENDMD, PBLENDMQ], [BLENDMPS, BLENDMPD]);
pub const BY_DWORDS: Opcodes = sized([__, __, PGATHERDD, PGATHERDQ], [GATHERDPS, GATHERDPD]);
pub const BY_QWORDS: Opcodes = sized([__, __, PGATHERQD, PGATHERQQ], [GATHERQPS, GATHERQPD]);
pub const TO_GENERAL: Opcodes = ints([__, __, MOVD_TO, MOVQ_TO]);
pub const FROM_GENERAL: Opcodes = ints([MOVD, MOVD, MOVD, MOVQ_FROM]);
