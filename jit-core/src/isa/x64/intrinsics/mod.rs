//! x64's intrinsics. All are encoded with VEX or EVEX, so they need AVX2; without it they stay calls.

mod arithmetic;
mod avx512;
mod compose;
mod fold;
mod notation;
mod rows;
mod shuffle;

use jit_ee::Isa;

pub use self::notation::ROUNDING_MODES;
use super::opcodes::{Encoding, Opcode};
use crate::ir::{Cond, Type};
use crate::isa::{Category, Features, Target};
use crate::simd::{InstructionSet, Lane, Row, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub form: Form,
    /// One for each lane type. Only those of [`Row::lanes`] are instructions.
    pub opcodes: [Opcode; Lane::ALL.len()],
}

impl Recipe {
    pub fn of(row: &Row) -> &Self {
        let Category::X64(recipe) = &row.category else { unreachable!("{row:?} is not x64's") };
        recipe
    }
}

/// Where the result and the operands `a`, `b` and `c` go: in ModRM.reg, VEX.vvvv and ModRM.rm, in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// No instruction if the result gets `a`'s register.
    Move,
    /// result, -, a
    Unary,
    /// result, a, a: a scalar operation that keeps the upper lanes of its only operand.
    UnaryMerging,
    /// result, a, b
    Binary,
    /// The opcode's extension, result, a
    Extended,
    /// a, -, result
    Extract,
    /// a, b, c, and the result replaces `a`.
    Accumulate,
    /// result, a, b, with `c` in the immediate's upper bits.
    BlendByVector,
    /// result, c, b, under the mask `a`.
    BlendByMask,
    /// a, -, b, and the result is a condition of the flags.
    Flags(FlagTest),
    /// result, -, [a]
    Load,
    /// result, a, [b]
    LoadMerging,
    /// b, -, [a]
    Store,
    /// result, b, [a]
    MaskedLoad,
    /// c, b, [a]
    MaskedStore,
    /// `maskmovdqu`: a, -, b, to the address `c` in `rdi`.
    StoreBytes,
    /// result, -, [a], under the mask `b`. The result replaces `c`.
    LoadUnderMask,
    /// c, -, [a], under the mask `b`.
    StoreUnderMask,
    /// result, -, c, under the mask `b`. The result replaces `a`.
    Expand,
    /// c, -, result, under the mask `b`. The result replaces `a`.
    Compress,
    /// result, a mask, [base + indices * immediate]. The operands are the base and the indices, or else the lanes to
    /// keep, those two and the mask.
    Gather,
    /// A legacy instruction with no operand, or with only `[a]`.
    Bare,
    /// `crc32`: result in place of `a`, from `b`.
    Checksum,
    /// `mulx`: the upper half, then the lower.
    WideMultiply,
    /// `div` or `idiv` of `b:a` by `c`: the quotient, then the remainder.
    WideDivide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagTest {
    Zero,
    Carry,
    NeitherZeroNorCarry,
    /// The comparison of two floats that the instruction made.
    Float(Cond),
}

const SSE: u32 = 1;
const AVX: u32 = 1 << 1;
const FMA: u32 = 1 << 2;
pub const AVX512: u32 = 1 << 3;
const GENERAL: u32 = 1 << 4;
const CRYPTO: u32 = 1 << 5;
const WIDE_CRYPTO: u32 = 1 << 6;
const GFNI: u32 = 1 << 7;
const VNNI: u32 = 1 << 8;

const fn set(class: &'static str, needs: Option<Features>, family: u32, isa: Isa) -> InstructionSet {
    InstructionSet { class, needs, family, on_host: Some(isa) }
}

const fn avx2_and(more: Features) -> Option<Features> {
    Some(Features::AVX2.union(more))
}

const fn avx512_and(more: Features) -> Option<Features> {
    Some(Features::AVX512.union(more))
}

const WITH_AVX2: Option<Features> = Some(Features::AVX2);
const WITH_AVX512: Option<Features> = Some(Features::AVX512);
const WITH_AES: Option<Features> = avx2_and(Features::AES);

const SETS: &[InstructionSet] = &[
    set("X86Base", WITH_AVX2, GENERAL, Isa::X86_BASE),
    set("Sse", WITH_AVX2, SSE, Isa::X86_BASE),
    set("Sse2", WITH_AVX2, SSE, Isa::X86_BASE),
    set("Sse3", WITH_AVX2, SSE, Isa::SSE42),
    set("Ssse3", WITH_AVX2, SSE, Isa::SSE42),
    set("Sse41", WITH_AVX2, SSE, Isa::SSE42),
    set("Sse42", WITH_AVX2, SSE, Isa::SSE42),
    set("Popcnt", WITH_AVX2, GENERAL, Isa::SSE42),
    set("Avx", WITH_AVX2, AVX, Isa::AVX),
    set("Avx2", WITH_AVX2, AVX, Isa::AVX2),
    set("Fma", WITH_AVX2, FMA, Isa::AVX2),
    set("Bmi1", WITH_AVX2, GENERAL, Isa::AVX2),
    set("Bmi2", WITH_AVX2, GENERAL, Isa::AVX2),
    set("Lzcnt", WITH_AVX2, GENERAL, Isa::AVX2),
    set("Aes", WITH_AES, CRYPTO, Isa::AES),
    set("Pclmulqdq", WITH_AES, CRYPTO, Isa::AES),
    set("Pclmulqdq+V256", avx2_and(Features::WIDE_AES), WIDE_CRYPTO, Isa::AES_V256),
    set("Pclmulqdq+V512", avx512_and(Features::WIDE_AES), WIDE_CRYPTO, Isa::AES_V512),
    set("Avx512F", WITH_AVX512, AVX512, Isa::AVX512),
    set("Avx512BW", WITH_AVX512, AVX512, Isa::AVX512),
    set("Avx512CD", WITH_AVX512, AVX512, Isa::AVX512),
    set("Avx512DQ", WITH_AVX512, AVX512, Isa::AVX512),
    set("Avx512Vbmi", avx512_and(Features::VBMI), AVX512, Isa::AVX512_V2),
    set("Avx512Vbmi2", avx512_and(Features::VBMI2), AVX512, Isa::AVX512_V3),
    set("Avx10v1", None, 0, Isa::AVX10_V1),
    set("Avx10v2", None, 0, Isa::AVX10_V2),
    set("AvxVnni", avx2_and(Features::VNNI), VNNI, Isa::AVX_VNNI),
    set("AvxVnniInt8", None, 0, Isa::AVX_VNNI_INT),
    set("AvxVnniInt16", None, 0, Isa::AVX_VNNI_INT),
    set("AvxVnniInt8+V512", None, 0, Isa::AVX_VNNI_INT_V512),
    set("AvxVnniInt16+V512", None, 0, Isa::AVX_VNNI_INT_V512),
    set("Gfni", avx2_and(Features::GFNI), GFNI, Isa::GFNI),
    set("Gfni+V256", avx2_and(Features::GFNI), GFNI, Isa::GFNI_V256),
    set("Gfni+V512", avx512_and(Features::GFNI), GFNI, Isa::GFNI_V512),
    set("X86Serialize", avx2_and(Features::SERIALIZE), GENERAL, Isa::X86_SERIALIZE),
];

static ROWS: [Row; rows::ROWS.len() + avx512::ROWS.len()] = {
    let mut all = [rows::ROWS[0]; _];
    let (first, second) = all.split_at_mut(rows::ROWS.len());
    first.copy_from_slice(rows::ROWS);
    second.copy_from_slice(avx512::ROWS);
    all
};

pub static TABLE: Table = Table {
    namespace: "System.Runtime.Intrinsics.X86",
    sets: SETS,
    rows: &ROWS,
    portable: crate::simd::with_meanings(&ROWS),
    can_encode,
    compose: compose::compose,
    fold: fold::fold,
};

fn can_encode(target: Target, row: &Row, lane: Lane, size: Type) -> bool {
    let encoding = Recipe::of(row).opcodes[lane as usize].encoding;
    if (size == Type::V512 && encoding.contains(Encoding::VECTOR)) || encoding.contains(Encoding::NEEDS_EVEX) {
        target.has(Features::AVX512) && !encoding.contains(Encoding::NO_EVEX)
    } else {
        target.has(Features::AVX2)
    }
}
