//! x64's intrinsics. All are encoded with VEX or EVEX, so they need AVX2; without it they stay calls.

mod compose;
mod rows;

use jit_ee::Isa;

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
const AVX512: u32 = 1 << 3;
const GENERAL: u32 = 1 << 4;
const CRYPTO: u32 = 1 << 5;

const fn set(class: &'static str, needs: Option<Features>, family: u32, isa: Isa) -> InstructionSet {
    InstructionSet { class, needs, family, on_host: Some(isa) }
}

const WITH_AVX2: Option<Features> = Some(Features::AVX2);
const WITH_AVX512: Option<Features> = Some(Features::AVX512);
const WITH_AES: Option<Features> = Some(Features::AVX2.union(Features::AES));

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
    set("Pclmulqdq+V256", None, 0, Isa::AES_V256),
    set("Pclmulqdq+V512", None, 0, Isa::AES_V512),
    set("Avx512F", WITH_AVX512, AVX512, Isa::AVX512),
    set("Avx512BW", WITH_AVX512, AVX512, Isa::AVX512),
    set("Avx512CD", WITH_AVX512, AVX512, Isa::AVX512),
    set("Avx512DQ", WITH_AVX512, AVX512, Isa::AVX512),
    set("Avx512Vbmi", WITH_AVX512, AVX512, Isa::AVX512_V2),
    set("Avx512Vbmi2", None, 0, Isa::AVX512_V3),
    set("Avx10v1", None, 0, Isa::AVX10_V1),
    set("Avx10v2", None, 0, Isa::AVX10_V2),
    set("AvxVnni", None, 0, Isa::AVX_VNNI),
    set("AvxVnniInt8", None, 0, Isa::AVX_VNNI_INT),
    set("AvxVnniInt16", None, 0, Isa::AVX_VNNI_INT),
    set("Gfni", None, 0, Isa::GFNI),
    set("X86Serialize", None, 0, Isa::X86_SERIALIZE),
];

pub static TABLE: Table = Table {
    namespace: "System.Runtime.Intrinsics.X86",
    sets: SETS,
    rows: rows::ROWS,
    can_encode,
    compose: compose::compose,
};

fn can_encode(target: Target, row: &Row, lane: Lane, size: Type) -> bool {
    let encoding = Recipe::of(row).opcodes[lane as usize].encoding;
    if size == Type::V512 || encoding.contains(Encoding::NEEDS_EVEX) {
        target.has(Features::AVX512) && !encoding.contains(Encoding::NO_EVEX)
    } else {
        target.has(Features::AVX2)
    }
}
