//! The rows of the intrinsics that only AVX-512 has.

use super::AVX512;
use super::Form::{self, *};
use super::notation::*;
use crate::isa::x64::opcodes::*;
use crate::simd::Immediates::PartIndex;
use crate::simd::{Row, RowFlags};

/// An overload whose last operand is a rounding mode.
const fn rounded(name: &'static str, operands: &'static str, form: Form, opcodes: Opcodes) -> Row {
    row(AVX512, name, operands, form, opcodes).taking(ROUNDING_MODES)
}

/// A conversion to narrower integers.
const fn narrowing(name: &'static str, opcodes: Opcodes) -> Row {
    row(AVX512, name, "v", Extract, opcodes)
}

const TO_BYTES: Opcodes = ints([__, PMOVWB, PMOVDB, PMOVQB]);
const CUT_TO_WORDS: Opcodes = ints([__, __, PMOVDW, PMOVQW]);
const TWO_TABLES: Opcodes = sized([PERMT2B, PERMT2W, PERMT2D, PERMT2Q], [PERMT2PS, PERMT2PD]);
const CUT_TO_DWORDS: Opcodes = ints([__, __, __, PMOVQD]);
const SATURATED_BYTES: Opcodes = signs([__, __, PMOVSWB, PMOVUSWB, PMOVSDB, PMOVUSDB, PMOVSQB, PMOVUSQB], [__; 2]);
const SATURATED_WORDS: Opcodes = signs([__, __, __, __, PMOVSDW, PMOVUSDW, PMOVSQW, PMOVUSQW], [__; 2]);
const SATURATED_DWORDS: Opcodes = signs([__, __, __, __, __, __, PMOVSQD, PMOVUSQD], [__; 2]);
const TO_UNSIGNED_DWORDS: Opcodes =
    signs([PMOVSXBD, PMOVZXBD, PMOVSXWD, PMOVZXWD, __, __, __, __], [CVTPS2UDQ, CVTPD2UDQ]);
const TO_UNSIGNED_QWORDS: Opcodes =
    signs([PMOVSXBQ, PMOVZXBQ, PMOVSXWQ, PMOVZXWQ, PMOVSXDQ, PMOVZXDQ, __, __], [CVTPS2UQQ, CVTPD2UQQ]);
const LOADS: Opcodes = sized([MOVDQU8, MOVDQU16, MOVDQU32, MOVDQU64], [MOVDQU32, MOVDQU64]);
const STORES: Opcodes =
    sized([MOVDQU8_STORE, MOVDQU16_STORE, MOVDQU32_STORE, MOVDQU64_STORE], [MOVDQU32_STORE, MOVDQU64_STORE]);
const COMPRESSES: Opcodes = sized([PCOMPRESSB, PCOMPRESSW, PCOMPRESSD, PCOMPRESSQ], [PCOMPRESSD, PCOMPRESSQ]);
const EXPANDS: Opcodes = sized([PEXPANDB, PEXPANDW, PEXPANDD, PEXPANDQ], [PEXPANDD, PEXPANDQ]);

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    // Comparisons and tests.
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
    row(AVX512, "Compare", "vvi", Binary, floats(CMPPS_MASK, CMPPD_MASK)).with(RowFlags::RETURNS_MASK).taking(PREDICATES),
    row(AVX512, "Classify", "vi", Unary, floats(FPCLASSPS, FPCLASSPD)).with(RowFlags::RETURNS_MASK),
    row(AVX512, "ClassifyScalar", "vi", Unary, floats(FPCLASSSS, FPCLASSSD)).with(RowFlags::RETURNS_MASK),
    row(AVX512, "MoveMask", "m", Unary, every(KMOVQ_TO_GENERAL)),

    // Arithmetic.
    row(AVX512, "TernaryLogic", "vvvi", Accumulate, every(PTERNLOGD)),
    fused(AVX512, "FusedMultiplyAdd", FMADD213PS, FMADD213PD),
    fused(AVX512, "FusedMultiplySubtract", FMSUB213PS, FMSUB213PD),
    fused(AVX512, "FusedMultiplyAddNegated", FNMADD213PS, FNMADD213PD),
    fused(AVX512, "FusedMultiplySubtractNegated", FNMSUB213PS, FNMSUB213PD),
    row(AVX512, "RotateLeft", "vi", Extended, ints([__, __, PROLD, PROLQ])),
    row(AVX512, "RotateRight", "vi", Extended, ints([__, __, PRORD, PRORQ])),
    binary(AVX512, "RotateLeftVariable", ints([__, __, PROLVD, PROLVQ])),
    binary(AVX512, "RotateRightVariable", ints([__, __, PRORVD, PRORVQ])),
    unary(AVX512, "LeadingZeroCount", ints([__, __, PLZCNTD, PLZCNTQ])),
    unary(AVX512, "DetectConflicts", ints([__, __, PCONFLICTD, PCONFLICTQ])),
    unary(AVX512, "Reciprocal14", floats(RCP14PS, RCP14PD)),
    unary(AVX512, "ReciprocalSqrt14", floats(RSQRT14PS, RSQRT14PD)),
    unary(AVX512, "GetExponent", floats(GETEXPPS, GETEXPPD)),
    binary(AVX512, "Scale", floats(SCALEFPS, SCALEFPD)),
    row(AVX512, "Range", "vvi", Binary, floats(RANGEPS, RANGEPD)).taking(FOUR_BITS),
    fused(AVX512, "FusedMultiplyAddSubtract", FMADDSUB213PS, FMADDSUB213PD),
    fused(AVX512, "FusedMultiplySubtractAdd", FMSUBADD213PS, FMSUBADD213PD),
    row(AVX512, "SumAbsoluteDifferencesInBlock32", "vvi", Binary, every(DBPSADBW)),
    row(AVX512, "RoundScale", "vi", Unary, floats(RNDSCALEPS, RNDSCALEPD)),
    row(AVX512, "Reduce", "vi", Unary, floats(REDUCEPS, REDUCEPD)),
    row(AVX512, "GetMantissa", "vi", Unary, floats(GETMANTPS, GETMANTPD)).taking(FOUR_BITS),
    row(AVX512, "Fixup", "vvvi", Accumulate, floats(FIXUPIMMPS, FIXUPIMMPD)),

    // Arithmetic on the first lane.
    binary(AVX512, "ScaleScalar", floats(SCALEFSS, SCALEFSD)),
    row(AVX512, "RangeScalar", "vvi", Binary, floats(RANGESS, RANGESD)).taking(FOUR_BITS),
    row(AVX512, "FixupScalar", "vvvi", Accumulate, floats(FIXUPIMMSS, FIXUPIMMSD)),
    row(AVX512, "GetExponentScalar", "v", UnaryMerging, floats(GETEXPSS, GETEXPSD)),
    row(AVX512, "GetExponentScalar", "vv", Binary, floats(GETEXPSS, GETEXPSD)),
    row(AVX512, "Reciprocal14Scalar", "v", UnaryMerging, floats(RCP14SS, RCP14SD)),
    row(AVX512, "Reciprocal14Scalar", "vv", Binary, floats(RCP14SS, RCP14SD)),
    row(AVX512, "ReciprocalSqrt14Scalar", "v", UnaryMerging, floats(RSQRT14SS, RSQRT14SD)),
    row(AVX512, "ReciprocalSqrt14Scalar", "vv", Binary, floats(RSQRT14SS, RSQRT14SD)),
    row(AVX512, "RoundScaleScalar", "vi", UnaryMerging, floats(RNDSCALESS, RNDSCALESD)),
    row(AVX512, "RoundScaleScalar", "vvi", Binary, floats(RNDSCALESS, RNDSCALESD)),
    row(AVX512, "ReduceScalar", "vi", UnaryMerging, floats(REDUCESS, REDUCESD)),
    row(AVX512, "ReduceScalar", "vvi", Binary, floats(REDUCESS, REDUCESD)),
    row(AVX512, "GetMantissaScalar", "vi", UnaryMerging, floats(GETMANTSS, GETMANTSD)).taking(FOUR_BITS),
    row(AVX512, "GetMantissaScalar", "vvi", Binary, floats(GETMANTSS, GETMANTSD)).taking(FOUR_BITS),

    // Arithmetic with a rounding mode.
    rounded("Add", "vvi", Binary, floats(ADDPS, ADDPD)),
    rounded("AddScalar", "vvi", Binary, floats(ADDSS, ADDSD)),
    rounded("Subtract", "vvi", Binary, floats(SUBPS, SUBPD)),
    rounded("SubtractScalar", "vvi", Binary, floats(SUBSS, SUBSD)),
    rounded("Multiply", "vvi", Binary, floats(MULPS, MULPD)),
    rounded("MultiplyScalar", "vvi", Binary, floats(MULSS, MULSD)),
    rounded("Divide", "vvi", Binary, floats(DIVPS, DIVPD)),
    rounded("DivideScalar", "vvi", Binary, floats(DIVSS, DIVSD)),
    rounded("Scale", "vvi", Binary, floats(SCALEFPS, SCALEFPD)),
    rounded("ScaleScalar", "vvi", Binary, floats(SCALEFSS, SCALEFSD)),
    rounded("Sqrt", "vi", Unary, floats(SQRTPS, SQRTPD)),
    rounded("SqrtScalar", "vvi", Binary, floats(SQRTSS, SQRTSD)),
    rounded("FusedMultiplyAdd", "vvvi", Accumulate, floats(FMADD213PS, FMADD213PD)),
    rounded("FusedMultiplyAddScalar", "vvvi", Accumulate, floats(FMADD213SS, FMADD213SD)),
    rounded("FusedMultiplySubtract", "vvvi", Accumulate, floats(FMSUB213PS, FMSUB213PD)),
    rounded("FusedMultiplySubtractScalar", "vvvi", Accumulate, floats(FMSUB213SS, FMSUB213SD)),
    rounded("FusedMultiplyAddNegated", "vvvi", Accumulate, floats(FNMADD213PS, FNMADD213PD)),
    rounded("FusedMultiplyAddNegatedScalar", "vvvi", Accumulate, floats(FNMADD213SS, FNMADD213SD)),
    rounded("FusedMultiplySubtractNegated", "vvvi", Accumulate, floats(FNMSUB213PS, FNMSUB213PD)),
    rounded("FusedMultiplySubtractNegatedScalar", "vvvi", Accumulate, floats(FNMSUB213SS, FNMSUB213SD)),
    rounded("FusedMultiplyAddSubtract", "vvvi", Accumulate, floats(FMADDSUB213PS, FMADDSUB213PD)),
    rounded("FusedMultiplySubtractAdd", "vvvi", Accumulate, floats(FMSUBADD213PS, FMSUBADD213PD)),

    // Moving lanes.
    row(AVX512, "BlendVariable", "vvm", BlendByMask, BLENDS).with(SWAPPED),
    row(AVX512, "AlignRight32", "vvi", Binary, every(ALIGND)),
    row(AVX512, "AlignRight64", "vvi", Binary, every(ALIGNQ)),
    row(AVX512, "Shuffle4x128", "vvi", Binary, sized([__, __, SHUFF32X4, SHUFF64X2], [SHUFF32X4, SHUFF64X2])),
    row(AVX512, "ExtractVector256", "vi", Extract, every(EXTRACTF64X4)).taking(PartIndex),
    row(AVX512, "InsertVector256", "vvi", Binary, every(INSERTF64X4)).taking(PartIndex),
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
    row(AVX512, "PermuteVar2x64x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar4x32x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar4x64x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar8x32x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar8x16x2", "vvv", Accumulate, TWO_TABLES),
    row(AVX512, "PermuteVar16x16x2", "vvv", Accumulate, TWO_TABLES),
    binary(AVX512, "PermuteVar4x64", PERMUTES).with(SWAPPED),
    binary(AVX512, "PermuteVar2x64", floats(__, PERMILPD)),
    binary(AVX512, "PermuteVar4x32", floats(PERMILPS, __)),
    row(AVX512, "Permute2x64", "vi", Unary, floats(__, PERMILPD_BY)),
    row(AVX512, "Permute4x32", "vi", Unary, floats(PERMILPS_BY, __)),
    row(AVX512, "Shuffle2x128", "vvi", Binary, sized([__, __, SHUFF32X4, SHUFF64X2], [SHUFF32X4, SHUFF64X2])),
    unary(AVX512, "BroadcastPairScalarToVector128", every(BROADCASTI32X2)),
    unary(AVX512, "BroadcastPairScalarToVector256", every(BROADCASTI32X2)),
    unary(AVX512, "BroadcastPairScalarToVector512", every(BROADCASTI32X2)),
    row(AVX512, "Compress", "vmv", Compress, COMPRESSES),
    row(AVX512, "Expand", "vmv", Expand, EXPANDS),

    // Memory.
    from_memory(AVX512, "BroadcastVector128ToVector512", every(BROADCASTF32X4)),
    from_memory(AVX512, "BroadcastVector256ToVector512", every(BROADCASTF64X4)),
    row(AVX512, "MaskLoad", "pmv", LoadUnderMask, LOADS),
    row(AVX512, "MaskLoadAligned", "pmv", LoadUnderMask, LOADS),
    row(AVX512, "ExpandLoad", "pmv", LoadUnderMask, EXPANDS),
    row(AVX512, "MaskStore", "pmv", StoreUnderMask, STORES),
    row(AVX512, "MaskStoreAligned", "pmv", StoreUnderMask, STORES),
    row(AVX512, "CompressStore", "pmv", StoreUnderMask, COMPRESSES),

    // Conversions of vectors.
    unary(AVX512, "ConvertToVector512Int16", TO_WORDS),
    unary(AVX512, "ConvertToVector512UInt16", TO_WORDS),
    unary(AVX512, "ConvertToVector256Int32", TO_DWORDS),
    unary(AVX512, "ConvertToVector512Int32", TO_DWORDS),
    unary(AVX512, "ConvertToVector128UInt32", TO_UNSIGNED_DWORDS),
    unary(AVX512, "ConvertToVector256UInt32", TO_UNSIGNED_DWORDS),
    unary(AVX512, "ConvertToVector512UInt32", TO_UNSIGNED_DWORDS),
    unary(AVX512, "ConvertToVector128Int64", TO_QWORDS),
    unary(AVX512, "ConvertToVector256Int64", TO_QWORDS),
    unary(AVX512, "ConvertToVector512Int64", TO_QWORDS),
    unary(AVX512, "ConvertToVector128UInt64", TO_UNSIGNED_QWORDS),
    unary(AVX512, "ConvertToVector256UInt64", TO_UNSIGNED_QWORDS),
    unary(AVX512, "ConvertToVector512UInt64", TO_UNSIGNED_QWORDS),
    unary(AVX512, "ConvertToVector128Single", TO_SINGLES),
    unary(AVX512, "ConvertToVector256Single", TO_SINGLES),
    unary(AVX512, "ConvertToVector512Single", TO_SINGLES),
    unary(AVX512, "ConvertToVector128Double", TO_DOUBLES),
    unary(AVX512, "ConvertToVector256Double", TO_DOUBLES),
    unary(AVX512, "ConvertToVector512Double", TO_DOUBLES),
    unary(AVX512, "ConvertToVector512Int32WithTruncation", TRUNCATED),
    unary(AVX512, "ConvertToVector128UInt32WithTruncation", floats(CVTTPS2UDQ, CVTTPD2UDQ)),
    unary(AVX512, "ConvertToVector256UInt32WithTruncation", floats(CVTTPS2UDQ, CVTTPD2UDQ)),
    unary(AVX512, "ConvertToVector512UInt32WithTruncation", floats(CVTTPS2UDQ, CVTTPD2UDQ)),
    unary(AVX512, "ConvertToVector128Int64WithTruncation", floats(CVTTPS2QQ, CVTTPD2QQ)),
    unary(AVX512, "ConvertToVector256Int64WithTruncation", floats(CVTTPS2QQ, CVTTPD2QQ)),
    unary(AVX512, "ConvertToVector512Int64WithTruncation", floats(CVTTPS2QQ, CVTTPD2QQ)),
    unary(AVX512, "ConvertToVector128UInt64WithTruncation", floats(CVTTPS2UQQ, CVTTPD2UQQ)),
    unary(AVX512, "ConvertToVector256UInt64WithTruncation", floats(CVTTPS2UQQ, CVTTPD2UQQ)),
    unary(AVX512, "ConvertToVector512UInt64WithTruncation", floats(CVTTPS2UQQ, CVTTPD2UQQ)),
    narrowing("ConvertToVector128Byte", TO_BYTES),
    narrowing("ConvertToVector128ByteWithSaturation", SATURATED_BYTES),
    narrowing("ConvertToVector256Byte", TO_BYTES),
    narrowing("ConvertToVector256ByteWithSaturation", SATURATED_BYTES),
    narrowing("ConvertToVector128SByte", TO_BYTES),
    narrowing("ConvertToVector128SByteWithSaturation", SATURATED_BYTES),
    narrowing("ConvertToVector256SByte", TO_BYTES),
    narrowing("ConvertToVector256SByteWithSaturation", SATURATED_BYTES),
    narrowing("ConvertToVector128Int16", CUT_TO_WORDS),
    narrowing("ConvertToVector128Int16WithSaturation", SATURATED_WORDS),
    narrowing("ConvertToVector256Int16", CUT_TO_WORDS),
    narrowing("ConvertToVector256Int16WithSaturation", SATURATED_WORDS),
    narrowing("ConvertToVector128UInt16", CUT_TO_WORDS),
    narrowing("ConvertToVector128UInt16WithSaturation", SATURATED_WORDS),
    narrowing("ConvertToVector256UInt16", CUT_TO_WORDS),
    narrowing("ConvertToVector256UInt16WithSaturation", SATURATED_WORDS),
    narrowing("ConvertToVector128Int32", CUT_TO_DWORDS),
    narrowing("ConvertToVector128Int32WithSaturation", SATURATED_DWORDS),
    narrowing("ConvertToVector256Int32", CUT_TO_DWORDS),
    narrowing("ConvertToVector256Int32WithSaturation", SATURATED_DWORDS),
    narrowing("ConvertToVector128UInt32", CUT_TO_DWORDS),
    narrowing("ConvertToVector128UInt32WithSaturation", SATURATED_DWORDS),
    narrowing("ConvertToVector256UInt32", CUT_TO_DWORDS),
    narrowing("ConvertToVector256UInt32WithSaturation", SATURATED_DWORDS),
    rounded("ConvertToVector256Int32", "vi", Unary, floats(__, CVTPD2DQ)),
    rounded("ConvertToVector256UInt32", "vi", Unary, floats(__, CVTPD2UDQ)),
    rounded("ConvertToVector512Int32", "vi", Unary, floats(CVTPS2DQ, __)),
    rounded("ConvertToVector512UInt32", "vi", Unary, floats(CVTPS2UDQ, __)),
    rounded("ConvertToVector512Int64", "vi", Unary, floats(CVTPS2QQ, CVTPD2QQ)),
    rounded("ConvertToVector512UInt64", "vi", Unary, floats(CVTPS2UQQ, CVTPD2UQQ)),
    rounded("ConvertToVector256Single", "vi", Unary, TO_SINGLES),
    rounded("ConvertToVector512Single", "vi", Unary, TO_SINGLES),
    rounded("ConvertToVector512Double", "vi", Unary, signs([__, __, __, __, __, __, CVTQQ2PD, CVTUQQ2PD], [__; 2])),

    // Conversions of the first lane.
    unary(AVX512, "ConvertToUInt32", floats(CVTSS2USI, CVTSD2USI)),
    unary(AVX512, "ConvertToUInt32WithTruncation", floats(CVTTSS2USI, CVTTSD2USI)),
    rounded("ConvertToUInt32", "vi", Unary, floats(CVTSS2USI, CVTSD2USI)),
    rounded("ConvertToInt32", "vi", Unary, floats(CVTSS2SI, CVTSD2SI)),
    unary(AVX512, "ConvertToUInt64", floats(CVTSS2USI, CVTSD2USI)),
    unary(AVX512, "ConvertToUInt64WithTruncation", floats(CVTTSS2USI, CVTTSD2USI)),
    rounded("ConvertToUInt64", "vi", Unary, floats(CVTSS2USI, CVTSD2USI)),
    rounded("ConvertToInt64", "vi", Unary, floats(CVTSS2SI, CVTSD2SI)),
    row(AVX512, "ConvertScalarToVector128Single", "vu", Binary, floats(CVTUSI2SS, __)),
    rounded("ConvertScalarToVector128Single", "vui", Binary, floats(CVTUSI2SS, __)),
    rounded("ConvertScalarToVector128Single", "vsi", Binary, floats(CVTSI2SS, __)),
    row(AVX512, "ConvertScalarToVector128Double", "vu", Binary, floats(__, CVTUSI2SD)),
    rounded("ConvertScalarToVector128Double", "vui", Binary, floats(__, CVTUSI2SD)),
    rounded("ConvertScalarToVector128Double", "vsi", Binary, floats(__, CVTSI2SD)),
    rounded("ConvertScalarToVector128Single", "vvi", Binary, floats(CVTSD2SS, __)),
];
