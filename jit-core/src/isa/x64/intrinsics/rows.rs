//! The table of x64's intrinsics. Where several rows fit, the first that the target can encode is taken.

use super::FlagTest::{Carry, Float, NeitherZeroNorCarry, Zero};
use super::Form::{self, *};
use super::{AVX, AVX512, CRYPTO, FMA, GENERAL, Recipe, SSE};
use crate::ir::Cond;
use crate::isa::Category;
use crate::isa::x64::opcodes::*;
use crate::simd::{Meaning as M, Row, RowFlags};

type Opcodes = [Opcode; 10];

/// No instruction for this lane type.
const __: Opcode = Opcode::NONE;
const VEX: u32 = SSE | AVX;
const ALL: u32 = VEX | AVX512;
/// The row serves only the portable operations.
const INNER: u32 = 0;

const COMMUTES: RowFlags = RowFlags::COMMUTATIVE;
const SWAPPED: RowFlags = RowFlags::SWAPPED;
const OF_SECOND: RowFlags = RowFlags::LANE_OF_SECOND;
const PLAIN: RowFlags = RowFlags::PLAIN_ACCESS;
const EFFECT: RowFlags = RowFlags::HAS_EFFECT;

/// By lane size, then the two floats.
const fn sized([byte, word, dword, qword]: [Opcode; 4], [single, double]: [Opcode; 2]) -> Opcodes {
    [byte, byte, word, word, dword, dword, qword, qword, single, double]
}

/// Signed and unsigned in turn.
const fn signs([i8, u8, i16, u16, i32, u32, i64, u64]: [Opcode; 8], [single, double]: [Opcode; 2]) -> Opcodes {
    [i8, u8, i16, u16, i32, u32, i64, u64, single, double]
}

const fn ints(opcodes: [Opcode; 4]) -> Opcodes {
    sized(opcodes, [__; 2])
}

const fn floats(single: Opcode, double: Opcode) -> Opcodes {
    sized([__; 4], [single, double])
}

const fn every(opcode: Opcode) -> Opcodes {
    [opcode; 10]
}

const fn row(families: u32, name: &'static str, operands: &'static str, form: Form, opcodes: Opcodes) -> Row {
    let flags = match form {
        Load | LoadMerging | MaskedLoad => RowFlags::READS_MEMORY,
        Store | MaskedStore | Bare => EFFECT,
        _ => RowFlags::empty(),
    };
    let mut lanes = 0;
    let mut lane = 0;
    while lane < opcodes.len() {
        lanes |= (!opcodes[lane].is_none() as u16) << lane;
        lane += 1;
    }
    let category = Category::X64(Recipe { form, opcodes });
    Row { families, name, operands, lanes, category, flags, immediate: None, meaning: None }
}

const fn unary(families: u32, name: &'static str, opcodes: Opcodes) -> Row {
    row(families, name, "v", Unary, opcodes)
}

const fn binary(families: u32, name: &'static str, opcodes: Opcodes) -> Row {
    row(families, name, "vv", Binary, opcodes)
}

const fn from_memory(families: u32, name: &'static str, opcodes: Opcodes) -> Row {
    row(families, name, "p", Load, opcodes)
}

const fn fused(families: u32, name: &'static str, single: Opcode, double: Opcode) -> Row {
    row(families, name, "vvv", Accumulate, floats(single, double))
}

/// `predicate` is numbered as for `vcmpps`.
const fn compare(name: &'static str, predicate: u8) -> Row {
    binary(VEX, name, floats(CMPPS, CMPPD)).immediate(predicate)
}

const fn compare_scalar(name: &'static str, predicate: u8) -> Row {
    binary(SSE, name, floats(CMPSS, CMPSD)).immediate(predicate)
}

const fn compare_to_mask(name: &'static str, predicate: u8) -> Row {
    binary(AVX512, name, floats(CMPPS_MASK, CMPPD_MASK)).immediate(predicate).with(RowFlags::RETURNS_MASK)
}

/// `predicate` is numbered as for `vpcmpd`.
const fn compare_integers_to_mask(name: &'static str, predicate: u8) -> Row {
    let opcodes = signs([PCMPB, PCMPUB, PCMPW, PCMPUW, PCMPD, PCMPUD, PCMPQ, PCMPUQ], [__; 2]);
    binary(AVX512, name, opcodes).immediate(predicate).with(RowFlags::RETURNS_MASK)
}

const fn ordered(name: &'static str, cond: Cond) -> Row {
    row(SSE, name, "vv", Flags(Float(cond)), floats(COMISS, COMISD))
}

const fn unordered(name: &'static str, cond: Cond) -> Row {
    row(SSE, name, "vv", Flags(Float(cond)), floats(UCOMISS, UCOMISD))
}

// The rounding immediates, with the bit that suppresses the inexact exception.
const NEAREST: u8 = 8;
const DOWN: u8 = 9;
const UP: u8 = 10;
const TO_ZERO: u8 = 11;
const CURRENT: u8 = 4;

const fn rounding(name: &'static str, mode: u8) -> Row {
    unary(VEX, name, floats(ROUNDPS, ROUNDPD)).immediate(mode)
}

const fn round_scalar(name: &'static str, mode: u8) -> Row {
    row(SSE, name, "v", UnaryMerging, floats(ROUNDSS, ROUNDSD)).immediate(mode)
}

const fn round_scalar_into(name: &'static str, mode: u8) -> Row {
    binary(SSE, name, floats(ROUNDSS, ROUNDSD)).immediate(mode)
}

const TO_WORDS: Opcodes = signs([PMOVSXBW, PMOVZXBW, __, __, __, __, __, __], [__; 2]);
const TO_DWORDS: Opcodes = signs([PMOVSXBD, PMOVZXBD, PMOVSXWD, PMOVZXWD, __, __, __, __], [CVTPS2DQ, CVTPD2DQ]);
const TO_QWORDS: Opcodes = signs([PMOVSXBQ, PMOVZXBQ, PMOVSXWQ, PMOVZXWQ, PMOVSXDQ, PMOVZXDQ, __, __], [__, CVTPD2QQ]);
const TO_SINGLES: Opcodes = signs([__, __, __, __, CVTDQ2PS, CVTUDQ2PS, __, __], [__, CVTPD2PS]);
const TO_DOUBLES: Opcodes = signs([__, __, __, __, CVTDQ2PD, CVTUDQ2PD, CVTQQ2PD, CVTUQQ2PD], [CVTPS2PD, __]);
const TRUNCATED: Opcodes = floats(CVTTPS2DQ, CVTTPD2DQ);
const TO_BYTES: Opcodes = ints([__, PMOVWB, PMOVDB, PMOVQB]);
const CUT_TO_WORDS: Opcodes = ints([__, __, PMOVDW, PMOVQW]);
const BROADCASTS: Opcodes = sized([PBROADCASTB, PBROADCASTW, PBROADCASTD, PBROADCASTQ], [BROADCASTSS, PBROADCASTQ]);
const TESTS: Opcodes = sized([PTEST; 4], [TESTPS, TESTPD]);
const PERMUTES: Opcodes = sized([PERMB, PERMW, PERMD, PERMQ], [PERMPS, PERMPD]);
const TWO_TABLES: Opcodes = sized([PERMT2B, PERMT2W, PERMT2D, PERMT2Q], [PERMT2PS, PERMT2PD]);
const BLENDS: Opcodes = sized([PBLENDMB, PBLENDMW, PBLENDMD, PBLENDMQ], [BLENDMPS, BLENDMPD]);
const TO_GENERAL: Opcodes = ints([__, __, MOVD_TO, MOVQ_TO]);
const FROM_GENERAL: Opcodes = ints([MOVD, MOVD, MOVD, MOVQ_FROM]);

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    // Rows that the portable operations use too.
    row(INNER, "", "v", Move, every(MOVAPS)).means(M::Reinterpret),
    binary(ALL, "Add", sized([PADDB, PADDW, PADDD, PADDQ], [ADDPS, ADDPD])).with(COMMUTES).means(M::Add),
    binary(ALL, "Subtract", sized([PSUBB, PSUBW, PSUBD, PSUBQ], [SUBPS, SUBPD])).means(M::Sub),
    binary(ALL, "MultiplyLow", sized([__, PMULLW, PMULLD, PMULLQ], [MULPS, MULPD])).with(COMMUTES).means(M::Mul),
    binary(ALL, "Divide", floats(DIVPS, DIVPD)).means(M::Div),
    binary(ALL, "And", sized([PAND; 4], [ANDPS, ANDPD])).with(COMMUTES).means(M::And),
    binary(ALL, "Or", sized([POR; 4], [ORPS, ORPD])).with(COMMUTES).means(M::Or),
    binary(ALL, "Xor", sized([PXOR; 4], [XORPS, XORPD])).with(COMMUTES).means(M::Xor),
    binary(INNER, "", sized([PANDN; 4], [ANDNPS, ANDNPD])).with(SWAPPED).means(M::AndNot),
    compare_integers_to_mask("CompareEqual", 0).means(M::Equal),
    compare_integers_to_mask("CompareGreaterThan", 6).means(M::Greater),
    compare_integers_to_mask("CompareGreaterThanOrEqual", 5).means(M::GreaterOrEqual),
    compare_to_mask("CompareEqual", 0).means(M::Equal),
    compare_to_mask("CompareGreaterThan", 14).means(M::Greater),
    compare_to_mask("CompareGreaterThanOrEqual", 13).means(M::GreaterOrEqual),
    binary(VEX, "CompareEqual", ints([PCMPEQB, PCMPEQW, PCMPEQD, PCMPEQQ])).with(COMMUTES).means(M::Equal),
    binary(VEX, "CompareGreaterThan", signs([PCMPGTB, __, PCMPGTW, __, PCMPGTD, __, PCMPGTQ, __], [__; 2])).means(M::Greater),
    compare("CompareEqual", 0).means(M::Equal),
    compare("CompareGreaterThan", 14).means(M::Greater),
    compare("CompareGreaterThanOrEqual", 13).means(M::GreaterOrEqual),
    row(INNER, "", "m", Unary, sized([PMOVM2B, PMOVM2W, PMOVM2D, PMOVM2Q], [PMOVM2D, PMOVM2Q])).means(M::MaskToVector),
    unary(INNER, "", sized([PMOVB2M, PMOVW2M, PMOVD2M, PMOVQ2M], [PMOVD2M, PMOVQ2M])).means(M::VectorToMask),
    row(INNER, "", "m", Unary, every(KMOVQ_TO_GENERAL)).means(M::MaskBits),
    row(INNER, "", "mvv", BlendByMask, BLENDS).means(M::Blend),
    row(INNER, "", "vvv", Accumulate, every(PTERNLOGD)).immediate(0xCA).means(M::Select),
    unary(VEX, "MoveMask", sized([PMOVMSKB, __, MOVMSKPS, MOVMSKPD], [MOVMSKPS, MOVMSKPD])).means(M::SignBits),
    row(INNER, "", "s", Unary, FROM_GENERAL).means(M::FromScalar),
    row(SSE, "Extract", "vi", Extract, signs([__, PEXTRB, __, PEXTRW, PEXTRD, PEXTRD, PEXTRQ, PEXTRQ], [__; 2])).means(M::GetLane).with(RowFlags::PICKS_LANE),
    row(INNER, "", "vi", Unary, floats(PERMILPS_BY, PERMILPD_BY)).means(M::GetLane),
    row(SSE, "Insert", "vsi", Binary, ints([PINSRB, PINSRW, PINSRD, PINSRQ])).means(M::SetLane).with(RowFlags::PICKS_LANE),
    row(ALL, "ShiftLeftLogical", "vi", Extended, ints([__, PSLLW_BY, PSLLD_BY, PSLLQ_BY])).means(M::ShiftLeft).with(RowFlags::COUNTS_BITS),
    row(ALL, "ShiftRightLogical", "vi", Extended, ints([__, PSRLW_BY, PSRLD_BY, PSRLQ_BY])).means(M::UnsignedShiftRight).with(RowFlags::COUNTS_BITS),
    row(ALL, "ShiftRightArithmetic", "vi", Extended, ints([__, PSRAW_BY, PSRAD_BY, PSRAQ_BY])).means(M::ShiftRight).with(RowFlags::COUNTS_BITS),
    binary(ALL, "Min", signs([PMINSB, PMINUB, PMINSW, PMINUW, PMINSD, PMINUD, PMINSQ, PMINUQ], [MINPS, MINPD])).means(M::Min),
    binary(ALL, "Max", signs([PMAXSB, PMAXUB, PMAXSW, PMAXUW, PMAXSD, PMAXUD, PMAXSQ, PMAXUQ], [MAXPS, MAXPD])).means(M::Max),
    binary(ALL, "AddSaturate", signs([PADDSB, PADDUSB, PADDSW, PADDUSW, __, __, __, __], [__; 2])).with(COMMUTES).means(M::AddSaturate),
    binary(ALL, "SubtractSaturate", signs([PSUBSB, PSUBUSB, PSUBSW, PSUBUSW, __, __, __, __], [__; 2])).means(M::SubSaturate),
    unary(ALL, "Abs", signs([PABSB, __, PABSW, __, PABSD, __, PABSQ, __], [__; 2])).means(M::Abs),
    unary(ALL, "Sqrt", floats(SQRTPS, SQRTPD)).means(M::Sqrt),
    fused(FMA, "MultiplyAdd", FMADD213PS, FMADD213PD).means(M::MultiplyAdd),
    rounding("Floor", DOWN).means(M::Floor),
    rounding("Ceiling", UP).means(M::Ceiling),
    rounding("RoundToNearestInteger", NEAREST).means(M::Round),
    rounding("RoundToZero", TO_ZERO).means(M::Truncate),
    unary(INNER, "", signs([PMOVSXBW, PMOVZXBW, PMOVSXWD, PMOVZXWD, PMOVSXDQ, PMOVZXDQ, __, __], [CVTPS2PD, __])).means(M::WidenLower),
    unary(INNER, "", signs([__, __, __, __, CVTDQ2PS, CVTUDQ2PS, CVTQQ2PD, CVTUQQ2PD], [__; 2])).means(M::ToFloat),
    unary(INNER, "", floats(CVTTPS2DQ, CVTTPD2QQ)).means(M::ToIntegerNative),

    // Arithmetic.
    binary(ALL, "Multiply", signs([__, __, __, __, PMULDQ, PMULUDQ, __, __], [MULPS, MULPD])).with(COMMUTES),
    binary(ALL, "MultiplyHigh", signs([__, __, PMULHW, PMULHUW, __, __, __, __], [__; 2])).with(COMMUTES),
    binary(ALL, "MultiplyHighRoundScale", ints([__, PMULHRSW, __, __])).with(COMMUTES),
    binary(ALL, "MultiplyAddAdjacent", ints([PMADDUBSW, PMADDWD, __, __])),
    binary(ALL, "AndNot", sized([PANDN; 4], [ANDNPS, ANDNPD])),
    binary(ALL, "Average", ints([PAVGB, PAVGW, __, __])).with(COMMUTES),
    binary(ALL, "SumAbsoluteDifferences", ints([PSADBW, __, __, __])),
    row(VEX, "MultipleSumAbsoluteDifferences", "vvi", Binary, ints([MPSADBW, __, __, __])),
    binary(VEX, "AddSubtract", floats(ADDSUBPS, ADDSUBPD)),
    binary(VEX, "HorizontalAdd", sized([__, PHADDW, PHADDD, __], [HADDPS, HADDPD])),
    binary(VEX, "HorizontalSubtract", sized([__, PHSUBW, PHSUBD, __], [HSUBPS, HSUBPD])),
    binary(VEX, "HorizontalAddSaturate", ints([__, PHADDSW, __, __])),
    binary(VEX, "HorizontalSubtractSaturate", ints([__, PHSUBSW, __, __])),
    binary(VEX, "Sign", ints([PSIGNB, PSIGNW, PSIGND, __])),
    unary(SSE, "MinHorizontal", ints([__, PHMINPOSUW, __, __])),
    row(VEX, "DotProduct", "vvi", Binary, floats(DPPS, DPPD)),
    unary(VEX, "Reciprocal", floats(RCPPS, __)),
    unary(VEX, "ReciprocalSqrt", floats(RSQRTPS, __)),
    rounding("RoundToNegativeInfinity", DOWN),
    rounding("RoundToPositiveInfinity", UP),
    rounding("RoundCurrentDirection", CURRENT),
    fused(FMA, "MultiplySubtract", FMSUB213PS, FMSUB213PD),
    fused(FMA, "MultiplyAddNegated", FNMADD213PS, FNMADD213PD),
    fused(FMA, "MultiplySubtractNegated", FNMSUB213PS, FNMSUB213PD),
    fused(FMA, "MultiplyAddSubtract", FMADDSUB213PS, FMADDSUB213PD),
    fused(FMA, "MultiplySubtractAdd", FMSUBADD213PS, FMSUBADD213PD),

    // Arithmetic on the first lane.
    binary(SSE, "AddScalar", floats(ADDSS, ADDSD)),
    binary(SSE, "SubtractScalar", floats(SUBSS, SUBSD)),
    binary(SSE, "MultiplyScalar", floats(MULSS, MULSD)),
    binary(SSE, "DivideScalar", floats(DIVSS, DIVSD)),
    binary(SSE, "MinScalar", floats(MINSS, MINSD)),
    binary(SSE, "MaxScalar", floats(MAXSS, MAXSD)),
    binary(SSE, "SqrtScalar", floats(SQRTSS, SQRTSD)),
    binary(SSE, "ReciprocalScalar", floats(RCPSS, __)),
    binary(SSE, "ReciprocalSqrtScalar", floats(RSQRTSS, __)),
    row(SSE, "SqrtScalar", "v", UnaryMerging, floats(SQRTSS, SQRTSD)),
    row(SSE, "ReciprocalScalar", "v", UnaryMerging, floats(RCPSS, __)),
    row(SSE, "ReciprocalSqrtScalar", "v", UnaryMerging, floats(RSQRTSS, __)),
    round_scalar("FloorScalar", DOWN),
    round_scalar("CeilingScalar", UP),
    round_scalar("RoundToNearestIntegerScalar", NEAREST),
    round_scalar("RoundToNegativeInfinityScalar", DOWN),
    round_scalar("RoundToPositiveInfinityScalar", UP),
    round_scalar("RoundToZeroScalar", TO_ZERO),
    round_scalar("RoundCurrentDirectionScalar", CURRENT),
    round_scalar_into("FloorScalar", DOWN),
    round_scalar_into("CeilingScalar", UP),
    round_scalar_into("RoundToNearestIntegerScalar", NEAREST),
    round_scalar_into("RoundToNegativeInfinityScalar", DOWN),
    round_scalar_into("RoundToPositiveInfinityScalar", UP),
    round_scalar_into("RoundToZeroScalar", TO_ZERO),
    round_scalar_into("RoundCurrentDirectionScalar", CURRENT),
    fused(FMA, "MultiplyAddScalar", FMADD213SS, FMADD213SD),
    fused(FMA, "MultiplySubtractScalar", FMSUB213SS, FMSUB213SD),
    fused(FMA, "MultiplyAddNegatedScalar", FNMADD213SS, FNMADD213SD),
    fused(FMA, "MultiplySubtractNegatedScalar", FNMSUB213SS, FNMSUB213SD),

    // Comparisons and tests.
    binary(SSE, "CompareLessThan", signs([PCMPGTB, __, PCMPGTW, __, PCMPGTD, __, __, __], [__; 2])).with(SWAPPED),
    compare("CompareLessThan", 1),
    compare("CompareLessThanOrEqual", 2),
    compare("CompareUnordered", 3),
    compare("CompareNotEqual", 4),
    compare("CompareNotLessThan", 5),
    compare("CompareNotLessThanOrEqual", 6),
    compare("CompareOrdered", 7),
    compare("CompareNotGreaterThanOrEqual", 9),
    compare("CompareNotGreaterThan", 10),
    row(AVX, "Compare", "vvi", Binary, floats(CMPPS, CMPPD)).with(RowFlags::TAKES_PREDICATE),
    row(AVX, "CompareScalar", "vvi", Binary, floats(CMPSS, CMPSD)).with(RowFlags::TAKES_PREDICATE),
    compare_scalar("CompareScalarEqual", 0),
    compare_scalar("CompareScalarLessThan", 1),
    compare_scalar("CompareScalarLessThanOrEqual", 2),
    compare_scalar("CompareScalarUnordered", 3),
    compare_scalar("CompareScalarNotEqual", 4),
    compare_scalar("CompareScalarNotLessThan", 5),
    compare_scalar("CompareScalarNotLessThanOrEqual", 6),
    compare_scalar("CompareScalarOrdered", 7),
    compare_scalar("CompareScalarNotGreaterThanOrEqual", 9),
    compare_scalar("CompareScalarNotGreaterThan", 10),
    compare_scalar("CompareScalarGreaterThanOrEqual", 13),
    compare_scalar("CompareScalarGreaterThan", 14),
    ordered("CompareScalarOrderedEqual", Cond::Eq),
    ordered("CompareScalarOrderedNotEqual", Cond::Ne),
    ordered("CompareScalarOrderedGreaterThan", Cond::Gt),
    ordered("CompareScalarOrderedGreaterThanOrEqual", Cond::Ge),
    ordered("CompareScalarOrderedLessThan", Cond::Gt).with(SWAPPED),
    ordered("CompareScalarOrderedLessThanOrEqual", Cond::Ge).with(SWAPPED),
    unordered("CompareScalarUnorderedEqual", Cond::Eq),
    unordered("CompareScalarUnorderedNotEqual", Cond::Ne),
    unordered("CompareScalarUnorderedGreaterThan", Cond::Gt),
    unordered("CompareScalarUnorderedGreaterThanOrEqual", Cond::Ge),
    unordered("CompareScalarUnorderedLessThan", Cond::Gt).with(SWAPPED),
    unordered("CompareScalarUnorderedLessThanOrEqual", Cond::Ge).with(SWAPPED),
    row(VEX, "TestZ", "vv", Flags(Zero), TESTS),
    row(VEX, "TestC", "vv", Flags(Carry), TESTS),
    row(VEX, "TestNotZAndNotC", "vv", Flags(NeitherZeroNorCarry), TESTS),

    // Shifts.
    binary(ALL, "ShiftLeftLogical", ints([__, PSLLW, PSLLD, PSLLQ])),
    binary(ALL, "ShiftRightLogical", ints([__, PSRLW, PSRLD, PSRLQ])),
    binary(ALL, "ShiftRightArithmetic", ints([__, PSRAW, PSRAD, PSRAQ])),
    binary(ALL, "ShiftLeftLogicalVariable", ints([__, PSLLVW, PSLLVD, PSLLVQ])),
    binary(ALL, "ShiftRightLogicalVariable", ints([__, PSRLVW, PSRLVD, PSRLVQ])),
    binary(ALL, "ShiftRightArithmeticVariable", ints([__, PSRAVW, PSRAVD, PSRAVQ])),
    row(ALL, "ShiftLeftLogical128BitLane", "vi", Extended, every(PSLLDQ)).with(RowFlags::COUNTS_BYTES),
    row(ALL, "ShiftRightLogical128BitLane", "vi", Extended, every(PSRLDQ)).with(RowFlags::COUNTS_BYTES),
    row(ALL, "AlignRight", "vvi", Binary, every(PALIGNR)).with(RowFlags::COUNTS_BYTES),

    // Moving lanes.
    binary(ALL, "Shuffle", ints([PSHUFB, __, __, __])),
    row(ALL, "Shuffle", "vi", Unary, ints([__, __, PSHUFD, __])),
    row(ALL, "Shuffle", "vvi", Binary, floats(SHUFPS, SHUFPD)),
    row(ALL, "ShuffleHigh", "vi", Unary, ints([__, PSHUFHW, __, __])),
    row(ALL, "ShuffleLow", "vi", Unary, ints([__, PSHUFLW, __, __])),
    binary(ALL, "UnpackLow", sized([PUNPCKLBW, PUNPCKLWD, PUNPCKLDQ, PUNPCKLQDQ], [UNPCKLPS, UNPCKLPD])),
    binary(ALL, "UnpackHigh", sized([PUNPCKHBW, PUNPCKHWD, PUNPCKHDQ, PUNPCKHQDQ], [UNPCKHPS, UNPCKHPD])),
    binary(ALL, "PackSignedSaturate", ints([__, PACKSSWB, PACKSSDW, __])),
    binary(ALL, "PackUnsignedSaturate", ints([__, PACKUSWB, PACKUSDW, __])),
    row(VEX, "Blend", "vvi", Binary, sized([__, PBLENDW, PBLENDD, __], [BLENDPS, BLENDPD])),
    row(VEX, "BlendVariable", "vvv", BlendByVector, sized([PBLENDVB; 4], [BLENDVPS, BLENDVPD])),
    row(SSE, "Extract", "vi", Unary, floats(PERMILPS_BY, __)).with(RowFlags::PICKS_LANE),
    row(SSE, "Insert", "vvi", Binary, floats(INSERTPS, __)),
    binary(SSE, "MoveScalar", floats(MOVSS, MOVSD)),
    unary(SSE, "MoveScalar", ints([__, __, __, MOVQ])),
    binary(SSE, "MoveHighToLow", floats(MOVHLPS, __)),
    binary(SSE, "MoveLowToHigh", floats(MOVLHPS, __)),
    unary(SSE, "MoveAndDuplicate", floats(__, MOVDDUP)),
    unary(SSE, "MoveLowAndDuplicate", floats(MOVSLDUP, __)),
    unary(SSE, "MoveHighAndDuplicate", floats(MOVSHDUP, __)),
    unary(ALL, "DuplicateEvenIndexed", floats(MOVSLDUP, MOVDDUP)),
    unary(ALL, "DuplicateOddIndexed", floats(MOVSHDUP, __)),
    row(AVX, "Permute", "vi", Unary, floats(PERMILPS_BY, PERMILPD_BY)),
    binary(AVX, "PermuteVar", floats(PERMILPS, PERMILPD)),
    row(AVX, "Permute2x128", "vvi", Binary, every(PERM2F128)),
    row(ALL, "Permute4x64", "vi", Unary, sized([__, __, __, PERMQ_BY], [__, PERMPD_BY])),
    binary(AVX, "PermuteVar8x32", PERMUTES).with(SWAPPED),
    row(ALL, "ExtractVector128", "vi", Extract, every(EXTRACTF128)).with(RowFlags::PICKS_PART),
    row(ALL, "InsertVector128", "vvi", Binary, every(INSERTF128)).with(RowFlags::PICKS_PART),
    unary(AVX, "BroadcastScalarToVector128", BROADCASTS),
    unary(AVX, "BroadcastScalarToVector256", BROADCASTS),

    // Conversions.
    unary(SSE, "ConvertToVector128Int16", TO_WORDS),
    unary(VEX, "ConvertToVector128Int32", TO_DWORDS),
    unary(SSE, "ConvertToVector128Int64", TO_QWORDS),
    unary(VEX, "ConvertToVector128Single", TO_SINGLES),
    unary(SSE, "ConvertToVector128Double", TO_DOUBLES),
    unary(VEX, "ConvertToVector128Int32WithTruncation", TRUNCATED),
    unary(AVX, "ConvertToVector256Int16", TO_WORDS),
    unary(AVX, "ConvertToVector256Int32", TO_DWORDS),
    unary(AVX, "ConvertToVector256Int64", TO_QWORDS),
    unary(AVX, "ConvertToVector256Single", TO_SINGLES),
    unary(AVX, "ConvertToVector256Double", TO_DOUBLES),
    unary(ALL, "ConvertToVector256Int32WithTruncation", TRUNCATED),
    unary(SSE, "ConvertToInt32", floats(CVTSS2SI, CVTSD2SI)),
    unary(SSE, "ConvertToInt64", floats(CVTSS2SI, CVTSD2SI)),
    unary(SSE, "ConvertToInt32WithTruncation", floats(CVTTSS2SI, CVTTSD2SI)),
    unary(SSE, "ConvertToInt64WithTruncation", floats(CVTTSS2SI, CVTTSD2SI)),
    row(VEX, "ConvertToInt32", "v", Extract, TO_GENERAL),
    row(VEX, "ConvertToUInt32", "v", Extract, TO_GENERAL),
    row(SSE, "ConvertToInt64", "v", Extract, TO_GENERAL),
    row(SSE, "ConvertToUInt64", "v", Extract, TO_GENERAL),
    row(SSE, "ConvertScalarToVector128Int32", "s", Unary, FROM_GENERAL),
    row(SSE, "ConvertScalarToVector128UInt32", "s", Unary, FROM_GENERAL),
    row(SSE, "ConvertScalarToVector128Int64", "s", Unary, FROM_GENERAL),
    row(SSE, "ConvertScalarToVector128UInt64", "s", Unary, FROM_GENERAL),
    row(SSE, "ConvertScalarToVector128Single", "vs", Binary, floats(CVTSI2SS, __)),
    row(SSE, "ConvertScalarToVector128Double", "vs", Binary, floats(__, CVTSI2SD)),
    binary(SSE, "ConvertScalarToVector128Single", floats(CVTSD2SS, __)),
    binary(SSE, "ConvertScalarToVector128Double", floats(__, CVTSS2SD)),

    // Memory.
    from_memory(ALL, "LoadVector128", every(MOVUPS)).with(PLAIN),
    from_memory(ALL, "LoadVector256", every(MOVUPS)).with(PLAIN),
    from_memory(ALL, "LoadVector512", every(MOVUPS)).with(PLAIN),
    from_memory(ALL, "LoadAlignedVector128", every(MOVUPS)).with(PLAIN),
    from_memory(ALL, "LoadAlignedVector256", every(MOVUPS)).with(PLAIN),
    from_memory(ALL, "LoadAlignedVector512", every(MOVUPS)).with(PLAIN),
    row(ALL, "Store", "pv", Store, every(MOVUPS_STORE)).with(PLAIN),
    row(ALL, "StoreAligned", "pv", Store, every(MOVUPS_STORE)).with(PLAIN),
    row(ALL, "StoreAlignedNonTemporal", "pv", Store, every(MOVNTPS)),
    from_memory(ALL, "LoadAlignedVector128NonTemporal", every(MOVNTDQA)),
    from_memory(ALL, "LoadAlignedVector256NonTemporal", every(MOVNTDQA)),
    from_memory(ALL, "LoadAlignedVector512NonTemporal", every(MOVNTDQA)),
    from_memory(SSE, "LoadDquVector128", every(LDDQU)),
    from_memory(AVX, "LoadDquVector256", every(LDDQU)),
    from_memory(SSE, "LoadScalarVector128", sized([__, __, MOVD, MOVQ], [MOVSS, MOVSD])),
    from_memory(SSE, "LoadAndDuplicateToVector128", floats(__, MOVDDUP)),
    row(SSE, "LoadLow", "vp", LoadMerging, floats(MOVLPS, MOVLPD)),
    row(SSE, "LoadHigh", "vp", LoadMerging, floats(MOVHPS, MOVHPD)),
    row(SSE, "StoreScalar", "pv", Store, sized([__, __, MOVSS_STORE, MOVSD_STORE], [MOVSS_STORE, MOVSD_STORE])),
    row(SSE, "StoreLow", "pv", Store, every(MOVLPS_STORE)),
    row(SSE, "StoreHigh", "pv", Store, every(MOVHPS_STORE)),
    row(AVX, "MaskLoad", "pv", MaskedLoad, sized([__, __, PMASKMOVD, PMASKMOVQ], [MASKMOVPS, MASKMOVPD])),
    row(AVX, "MaskStore", "pvv", MaskedStore, sized([__, __, PMASKMOVD_STORE, PMASKMOVQ_STORE], [MASKMOVPS_STORE, MASKMOVPD_STORE])),
    from_memory(AVX, "BroadcastScalarToVector128", BROADCASTS),
    from_memory(AVX, "BroadcastScalarToVector256", BROADCASTS),
    from_memory(AVX, "BroadcastVector128ToVector256", every(BROADCASTF128)),
    from_memory(SSE, "ConvertToVector128Int16", TO_WORDS),
    from_memory(SSE, "ConvertToVector128Int32", TO_DWORDS),
    from_memory(SSE, "ConvertToVector128Int64", TO_QWORDS),
    from_memory(AVX, "ConvertToVector256Int16", TO_WORDS),
    from_memory(AVX, "ConvertToVector256Int32", TO_DWORDS),
    from_memory(AVX, "ConvertToVector256Int64", TO_QWORDS),
    row(SSE, "Prefetch0", "p", Bare, every(PREFETCHT0)),
    row(SSE, "Prefetch1", "p", Bare, every(PREFETCHT1)),
    row(SSE, "Prefetch2", "p", Bare, every(PREFETCHT2)),
    row(SSE, "PrefetchNonTemporal", "p", Bare, every(PREFETCHNTA)),
    row(SSE, "LoadFence", "", Bare, every(LFENCE)),
    row(SSE, "StoreFence", "", Bare, every(SFENCE)),
    row(SSE, "MemoryFence", "", Bare, every(MFENCE)),

    // General registers.
    row(GENERAL, "Pause", "", Bare, every(PAUSE)),
    row(GENERAL, "AndNot", "ss", Binary, every(ANDN)),
    row(GENERAL, "BitFieldExtract", "ss", Binary, every(BEXTR)).with(SWAPPED),
    row(GENERAL, "ZeroHighBits", "ss", Binary, every(BZHI)).with(SWAPPED),
    row(GENERAL, "ParallelBitDeposit", "ss", Binary, every(PDEP)),
    row(GENERAL, "ParallelBitExtract", "ss", Binary, every(PEXT)),
    row(GENERAL, "ResetLowestSetBit", "s", Extended, every(BLSR)),
    row(GENERAL, "GetMaskUpToLowestSetBit", "s", Extended, every(BLSMSK)),
    row(GENERAL, "ExtractLowestSetBit", "s", Extended, every(BLSI)),
    row(GENERAL, "MultiplyNoFlags", "ss", WideMultiply, every(MULX)).with(RowFlags::TWO_RESULTS),
    row(GENERAL, "MultiplyNoFlags", "ssp", WideMultiply, every(MULX)).with(RowFlags::TWO_RESULTS),
    row(GENERAL, "DivRem", "sss", WideDivide, signs([__, __, __, __, IDIV, DIV, IDIV, DIV], [__; 2])).with(RowFlags::TWO_RESULTS).with(EFFECT).with(OF_SECOND),
    row(SSE, "Crc32", "ss", Checksum, ints([CRC32_BYTE, CRC32, CRC32, CRC32])).with(OF_SECOND),

    // AES and carry-less multiplication.
    binary(CRYPTO, "Encrypt", every(AESENC)),
    binary(CRYPTO, "EncryptLast", every(AESENCLAST)),
    binary(CRYPTO, "Decrypt", every(AESDEC)),
    binary(CRYPTO, "DecryptLast", every(AESDECLAST)),
    unary(CRYPTO, "InverseMixColumns", every(AESIMC)),
    row(CRYPTO, "KeygenAssist", "vi", Unary, every(AESKEYGENASSIST)),
    row(CRYPTO, "CarrylessMultiply", "vvi", Binary, every(PCLMULQDQ)),

    // AVX-512 only.
    compare_integers_to_mask("CompareLessThan", 1),
    compare_integers_to_mask("CompareLessThanOrEqual", 2),
    compare_integers_to_mask("CompareNotEqual", 4),
    compare_to_mask("CompareLessThan", 1),
    compare_to_mask("CompareLessThanOrEqual", 2),
    compare_to_mask("CompareUnordered", 3),
    compare_to_mask("CompareNotEqual", 4),
    compare_to_mask("CompareNotLessThan", 5),
    compare_to_mask("CompareNotLessThanOrEqual", 6),
    compare_to_mask("CompareOrdered", 7),
    compare_to_mask("CompareNotGreaterThanOrEqual", 9),
    compare_to_mask("CompareNotGreaterThan", 10),
    row(AVX512, "Compare", "vvi", Binary, floats(CMPPS_MASK, CMPPD_MASK)).with(RowFlags::RETURNS_MASK).with(RowFlags::TAKES_PREDICATE),
    row(AVX512, "BlendVariable", "vvm", BlendByMask, BLENDS).with(SWAPPED),
    row(AVX512, "TernaryLogic", "vvvi", Accumulate, every(PTERNLOGD)),
    fused(AVX512, "FusedMultiplyAdd", FMADD213PS, FMADD213PD),
    fused(AVX512, "FusedMultiplySubtract", FMSUB213PS, FMSUB213PD),
    fused(AVX512, "FusedMultiplyAddNegated", FNMADD213PS, FNMADD213PD),
    fused(AVX512, "FusedMultiplySubtractNegated", FNMSUB213PS, FNMSUB213PD),
    row(AVX512, "RotateLeft", "vi", Extended, ints([__, __, PROLD, PROLQ])),
    row(AVX512, "RotateRight", "vi", Extended, ints([__, __, PRORD, PRORQ])),
    binary(AVX512, "RotateLeftVariable", ints([__, __, PROLVD, PROLVQ])),
    binary(AVX512, "RotateRightVariable", ints([__, __, PRORVD, PRORVQ])),
    row(AVX512, "AlignRight32", "vvi", Binary, every(ALIGND)),
    row(AVX512, "AlignRight64", "vvi", Binary, every(ALIGNQ)),
    row(AVX512, "Shuffle4x128", "vvi", Binary, sized([__, __, SHUFF32X4, SHUFF64X2], [SHUFF32X4, SHUFF64X2])),
    row(AVX512, "ExtractVector256", "vi", Extract, every(EXTRACTF64X4)).with(RowFlags::PICKS_PART),
    row(AVX512, "InsertVector256", "vvi", Binary, every(INSERTF64X4)).with(RowFlags::PICKS_PART),
    unary(AVX512, "BroadcastScalarToVector512", BROADCASTS),
    binary(AVX512, "PermuteVar8x64", PERMUTES).with(SWAPPED),
    binary(AVX512, "PermuteVar16x32", PERMUTES).with(SWAPPED),
    binary(AVX512, "PermuteVar32x16", PERMUTES).with(SWAPPED),
    binary(AVX512, "PermuteVar16x16", PERMUTES).with(SWAPPED),
    binary(AVX512, "PermuteVar8x16", PERMUTES).with(SWAPPED),
    binary(AVX512, "PermuteVar64x8", PERMUTES).with(SWAPPED),
    binary(AVX512, "PermuteVar32x8", PERMUTES).with(SWAPPED),
    binary(AVX512, "PermuteVar16x8", PERMUTES).with(SWAPPED),
    row(AVX512, "PermuteVar8x64x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar16x32x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar32x16x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar64x8x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar32x8x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar16x8x2", "vvv", Accumulate, TWO_TABLES),
    binary(AVX512, "MultiShift", every(PMULTISHIFTQB)),
    unary(AVX512, "LeadingZeroCount", ints([__, __, PLZCNTD, PLZCNTQ])),
    unary(AVX512, "DetectConflicts", ints([__, __, PCONFLICTD, PCONFLICTQ])),
    unary(AVX512, "Reciprocal14", floats(RCP14PS, RCP14PD)),
    unary(AVX512, "ReciprocalSqrt14", floats(RSQRT14PS, RSQRT14PD)),
    unary(AVX512, "GetExponent", floats(GETEXPPS, GETEXPPD)),
    binary(AVX512, "Scale", floats(SCALEFPS, SCALEFPD)),
    row(AVX512, "Range", "vvi", Binary, floats(RANGEPS, RANGEPD)),
    row(AVX512, "RoundScale", "vi", Unary, floats(ROUNDPS, ROUNDPD)),
    unary(AVX512, "ConvertToVector512Int16", TO_WORDS),
    unary(AVX512, "ConvertToVector512UInt16", TO_WORDS),
    unary(AVX512, "ConvertToVector512Int32", TO_DWORDS),
    unary(AVX512, "ConvertToVector512UInt32", signs([PMOVSXBD, PMOVZXBD, PMOVSXWD, PMOVZXWD, __, __, __, __], [CVTPS2UDQ, __])),
    unary(AVX512, "ConvertToVector512Int64", TO_QWORDS),
    unary(AVX512, "ConvertToVector512UInt64", signs([PMOVSXBQ, PMOVZXBQ, PMOVSXWQ, PMOVZXWQ, PMOVSXDQ, PMOVZXDQ, __, __], [__, CVTPD2UQQ])),
    unary(AVX512, "ConvertToVector512Single", TO_SINGLES),
    unary(AVX512, "ConvertToVector512Double", TO_DOUBLES),
    unary(AVX512, "ConvertToVector512Int32WithTruncation", TRUNCATED),
    unary(AVX512, "ConvertToVector512UInt32WithTruncation", floats(CVTTPS2UDQ, __)),
    unary(AVX512, "ConvertToVector512Int64WithTruncation", floats(__, CVTTPD2QQ)),
    unary(AVX512, "ConvertToVector512UInt64WithTruncation", floats(__, CVTTPD2UQQ)),
    row(AVX512, "ConvertToVector128Byte", "v", Extract, TO_BYTES),
    row(AVX512, "ConvertToVector128SByte", "v", Extract, TO_BYTES),
    row(AVX512, "ConvertToVector256Byte", "v", Extract, TO_BYTES),
    row(AVX512, "ConvertToVector256SByte", "v", Extract, TO_BYTES),
    row(AVX512, "ConvertToVector128Int16", "v", Extract, CUT_TO_WORDS),
    row(AVX512, "ConvertToVector128UInt16", "v", Extract, CUT_TO_WORDS),
    row(AVX512, "ConvertToVector256Int16", "v", Extract, CUT_TO_WORDS),
    row(AVX512, "ConvertToVector256UInt16", "v", Extract, CUT_TO_WORDS),
    row(AVX512, "ConvertToVector256Int32", "v", Extract, ints([__, __, __, PMOVQD])),
    row(AVX512, "ConvertToVector256UInt32", "v", Extract, ints([__, __, __, PMOVQD])),
];
