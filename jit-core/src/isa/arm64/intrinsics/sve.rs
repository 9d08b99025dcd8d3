//! The rows of `Sve`. A method with no mask of its own runs under a predicate that is all true.

use super::recipe::*;
use crate::isa::arm64::opcodes::Form;
use crate::isa::arm64::opcodes::sve::*;
use crate::simd::{Meaning as M, Row};

const EACH: Layout = ("v", "rta");
const MERGING: Layout = ("vv", "Atb");
const ACCUMULATING: Layout = ("vvv", "Atbc");
const BY_WIDE: Layout = ("vw", "rab");
const COMPARE: Layout = ("vv", "rtab");
const COMPARE_REVERSED: Layout = ("vv", "rtba");
const COMPARE_WIDE: Layout = ("vw", "rtab");
const GOVERNED: Layout = ("mv", "rab");
const LOAD: Layout = ("mp", "rab");

const fn true_mask(name: &'static str) -> Row {
    row(name, ("i", "ri"), all(PTRUE), "1248fd").of_result().mask()
}

const fn false_mask(name: &'static str) -> Row {
    row(name, ("", "r"), all(PFALSE), "1248fd").of_result().mask()
}

const fn counting(name: &'static str, operands: &'static str, form: Form) -> Row {
    row(name, (operands, "rab"), ints(form), "1248").of_result().across().mask()
}

#[rustfmt::skip]
pub const PORTABLE: &[Row] = &[
    row("CompareEqual", COMPARE_WIDE, [CMPEQ_WIDE, __, __], "124").mask(),
    row("CompareEqual", COMPARE, [CMPEQ, CMPEQ, FCMEQ_Z], "1248fd").mask().means(M::Equal),
    row("CompareGreaterThan", COMPARE_WIDE, [CMPGT_WIDE, CMPHI_WIDE, __], "124").mask(),
    row("CompareGreaterThan", COMPARE, [CMPGT, CMPHI, FCMGT_Z], "1248fd").mask().means(M::Greater),
    row("CompareGreaterThanOrEqual", COMPARE_WIDE, [CMPGE_WIDE, CMPHS_WIDE, __], "124").mask(),
    row("CompareGreaterThanOrEqual", COMPARE, [CMPGE, CMPHS, FCMGE_Z], "1248fd").mask().means(M::GreaterOrEqual),
    row("ConditionalSelect", ("mvv", "rabc"), all(SEL), "1248fd").means(M::Blend),
    row("", ("m", "ra"), all(CPY_ONES), "1248fd").means(M::MaskToVector),
    row("", ("v", "rta"), all(CMPNE_ZERO), "1248fd").means(M::VectorToMask),
    row("", MERGING, ints(MUL_Z), "8").means(M::Mul),
];

#[rustfmt::skip]
pub const OTHERS: &[Row] = &[
    // Predicates.
    true_mask("CreateTrueMaskByte"), false_mask("CreateFalseMaskByte"),
    true_mask("CreateTrueMaskSByte"), false_mask("CreateFalseMaskSByte"),
    true_mask("CreateTrueMaskInt16"), false_mask("CreateFalseMaskInt16"),
    true_mask("CreateTrueMaskUInt16"), false_mask("CreateFalseMaskUInt16"),
    true_mask("CreateTrueMaskInt32"), false_mask("CreateFalseMaskInt32"),
    true_mask("CreateTrueMaskUInt32"), false_mask("CreateFalseMaskUInt32"),
    true_mask("CreateTrueMaskInt64"), false_mask("CreateFalseMaskInt64"),
    true_mask("CreateTrueMaskUInt64"), false_mask("CreateFalseMaskUInt64"),
    true_mask("CreateTrueMaskSingle"), false_mask("CreateFalseMaskSingle"),
    true_mask("CreateTrueMaskDouble"), false_mask("CreateFalseMaskDouble"),
    counting("CreateWhileLessThanMask8Bit", "uu", WHILELO), counting("CreateWhileLessThanMask8Bit", "ss", WHILELT),
    counting("CreateWhileLessThanMask16Bit", "uu", WHILELO), counting("CreateWhileLessThanMask16Bit", "ss", WHILELT),
    counting("CreateWhileLessThanMask32Bit", "uu", WHILELO), counting("CreateWhileLessThanMask32Bit", "ss", WHILELT),
    counting("CreateWhileLessThanMask64Bit", "uu", WHILELO), counting("CreateWhileLessThanMask64Bit", "ss", WHILELT),
    counting("CreateWhileLessThanOrEqualMask8Bit", "uu", WHILELS), counting("CreateWhileLessThanOrEqualMask8Bit", "ss", WHILELE),
    counting("CreateWhileLessThanOrEqualMask16Bit", "uu", WHILELS), counting("CreateWhileLessThanOrEqualMask16Bit", "ss", WHILELE),
    counting("CreateWhileLessThanOrEqualMask32Bit", "uu", WHILELS), counting("CreateWhileLessThanOrEqualMask32Bit", "ss", WHILELE),
    counting("CreateWhileLessThanOrEqualMask64Bit", "uu", WHILELS), counting("CreateWhileLessThanOrEqualMask64Bit", "ss", WHILELE),
    row("CreateBreakAfterMask", ("mm", "rab"), ints(BRKA), "1248").mask(),
    row("CreateBreakBeforeMask", ("mm", "rab"), ints(BRKB), "1248").mask(),
    row("CreateBreakAfterPropagateMask", ("mmm", "rabc"), ints(BRKPA), "1248").mask(),
    row("CreateBreakBeforePropagateMask", ("mmm", "rabc"), ints(BRKPB), "1248").mask(),
    row("CreateBreakPropagateMask", ("mm", "Bta"), ints(BRKN), "1248").bytes().mask(),
    row("CreateMaskForFirstActiveElement", ("mm", "Ba"), ints(PFIRST), "1248").bytes().mask(),
    row("CreateMaskForNextActiveElement", ("mm", "Ba"), ints(PNEXT), "1248").mask(),
    row("TestAnyTrue", ("mm", "ab"), all(PTEST), "1248fd").testing(FlagTest::Any),
    row("TestFirstTrue", ("mm", "ab"), all(PTEST), "1248fd").testing(FlagTest::First),
    row("TestLastTrue", ("mm", "ab"), all(PTEST), "1248fd").testing(FlagTest::Last),
    row("GetActiveElementCount", ("mm", "rab"), all(CNTP), "1248fd"),
    row("Count8BitElements", ("i", "ri"), ints(CNT_LANES), "1248").in_lanes_of(1),
    row("Count16BitElements", ("i", "ri"), ints(CNT_LANES), "1248").in_lanes_of(2),
    row("Count32BitElements", ("i", "ri"), ints(CNT_LANES), "1248").in_lanes_of(4),
    row("Count64BitElements", ("i", "ri"), ints(CNT_LANES), "1248").in_lanes_of(8),

    // Comparisons.
    row("CompareLessThan", COMPARE_WIDE, [CMPLT_WIDE, CMPLO_WIDE, __], "124").mask(),
    row("CompareLessThan", COMPARE_REVERSED, [CMPGT, CMPHI, FCMGT_Z], "1248fd").mask(),
    row("CompareLessThanOrEqual", COMPARE_WIDE, [CMPLE_WIDE, CMPLS_WIDE, __], "124").mask(),
    row("CompareLessThanOrEqual", COMPARE_REVERSED, [CMPGE, CMPHS, FCMGE_Z], "1248fd").mask(),
    row("CompareNotEqualTo", COMPARE_WIDE, [CMPNE_WIDE, __, __], "124").mask(),
    row("CompareNotEqualTo", COMPARE, [CMPNE, CMPNE, FCMNE], "1248fd").mask(),
    row("CompareUnordered", COMPARE, floats(FCMUO), "fd").mask(),
    row("AbsoluteCompareGreaterThan", COMPARE, floats(FACGT_Z), "fd").mask(),
    row("AbsoluteCompareGreaterThanOrEqual", COMPARE, floats(FACGE_Z), "fd").mask(),
    row("AbsoluteCompareLessThan", COMPARE_REVERSED, floats(FACGT_Z), "fd").mask(),
    row("AbsoluteCompareLessThanOrEqual", COMPARE_REVERSED, floats(FACGE_Z), "fd").mask(),

    // Arithmetic.
    row("Abs", EACH, [ABS_Z, __, FABS_Z], "1248fd"),
    row("AbsoluteDifference", MERGING, [SABD_Z, UABD_Z, FABD_Z], "1248fd"),
    row("Add", BINARY, [ADD_Z, ADD_Z, FADD_Z], "1248fd"),
    row("AddSaturate", BINARY, [SQADD_Z, UQADD_Z, __], "1248"),
    row("And", BINARY, ints(AND_Z), "1248"),
    row("BitwiseClear", BINARY, ints(BIC_Z), "1248"),
    row("BooleanNot", EACH, ints(CNOT), "1248"),
    row("Divide", MERGING, floats(FDIV_Z), "fd"),
    row("DotProduct", BINARY_INTO, [SDOT_S, UDOT_S, __], "4"),
    row("DotProduct", BINARY_INTO, [SDOT_D, UDOT_D, __], "8"),
    row("FloatingPointExponentialAccelerator", UNARY, ints(FEXPA), "48"),
    row("FusedMultiplyAdd", ACCUMULATING, floats(FMLA_Z), "fd"),
    row("FusedMultiplyAddNegated", ACCUMULATING, floats(FNMLA), "fd"),
    row("FusedMultiplySubtract", ACCUMULATING, floats(FMLS_Z), "fd"),
    row("FusedMultiplySubtractNegated", ACCUMULATING, floats(FNMLS), "fd"),
    row("LeadingSignCount", EACH, ints(CLS_Z), "1248"),
    row("LeadingZeroCount", EACH, ints(CLZ_Z), "1248"),
    row("Max", MERGING, [SMAX_Z, UMAX_Z, FMAX_Z], "1248fd"),
    row("MaxNumber", MERGING, floats(FMAXNM_Z), "fd"),
    row("Min", MERGING, [SMIN_Z, UMIN_Z, FMIN_Z], "1248fd"),
    row("MinNumber", MERGING, floats(FMINNM_Z), "fd"),
    row("Multiply", BINARY, floats(FMUL_Z), "fd"),
    row("Multiply", MERGING, ints(MUL_Z), "1248"),
    row("MultiplyAdd", ACCUMULATING, ints(MLA_Z), "1248"),
    row("MultiplyExtended", MERGING, floats(FMULX_Z), "fd"),
    row("MultiplySubtract", ACCUMULATING, ints(MLS_Z), "1248"),
    row("Negate", EACH, [NEG_Z, __, FNEG_Z], "1248fd"),
    row("Not", EACH, ints(NOT_Z), "1248"),
    row("Or", BINARY, ints(ORR_Z), "1248"),
    row("PopCount", EACH, all(CNT_Z), "1248fd"),
    row("ReciprocalEstimate", UNARY, floats(FRECPE_Z), "fd"),
    row("ReciprocalExponent", EACH, floats(FRECPX_Z), "fd"),
    row("ReciprocalSqrtEstimate", UNARY, floats(FRSQRTE_Z), "fd"),
    row("ReciprocalSqrtStep", BINARY, floats(FRSQRTS_Z), "fd"),
    row("ReciprocalStep", BINARY, floats(FRECPS_Z), "fd"),
    row("ReverseBits", EACH, ints(RBIT_Z), "1248"),
    row("ReverseElement8", EACH, ints(REVB), "248"),
    row("ReverseElement16", EACH, ints(REVH), "48"),
    row("ReverseElement32", EACH, ints(REVW), "8"),
    row("RoundAwayFromZero", EACH, floats(FRINTA_Z), "fd"),
    row("RoundToNearest", EACH, floats(FRINTN_Z), "fd"),
    row("RoundToNegativeInfinity", EACH, floats(FRINTM_Z), "fd"),
    row("RoundToPositiveInfinity", EACH, floats(FRINTP_Z), "fd"),
    row("RoundToZero", EACH, floats(FRINTZ_Z), "fd"),
    row("Scale", MERGING, floats(FSCALE), "fd"),
    row("ShiftLeftLogical", BY_WIDE, ints(LSL_WIDE), "124"),
    row("ShiftLeftLogical", MERGING, ints(LSL_Z), "1248"),
    row("ShiftRightArithmetic", BY_WIDE, ints(ASR_WIDE), "124"),
    row("ShiftRightArithmetic", MERGING, ints(ASR_Z), "1248"),
    row("ShiftRightLogical", BY_WIDE, ints(LSR_WIDE), "124"),
    row("ShiftRightLogical", MERGING, ints(LSR_Z), "1248"),
    row("SignExtend8", EACH, ints(SXTB_Z), "248"),
    row("SignExtend16", EACH, ints(SXTH_Z), "48"),
    row("SignExtend32", EACH, ints(SXTW_Z), "8"),
    row("Sqrt", EACH, floats(FSQRT_Z), "fd"),
    row("Subtract", BINARY, [SUB_Z, SUB_Z, FSUB_Z], "1248fd"),
    row("SubtractSaturate", BINARY, [SQSUB_Z, UQSUB_Z, __], "1248"),
    row("TrigonometricSelectCoefficient", BINARY, floats(FTSSEL), "fd"),
    row("TrigonometricStartingValue", BINARY, floats(FTSMUL), "fd"),
    row("Xor", BINARY, ints(EOR_Z), "1248"),
    row("ZeroExtend8", EACH, ints(UXTB_Z), "248"),
    row("ZeroExtend16", EACH, ints(UXTH_Z), "48"),
    row("ZeroExtend32", EACH, ints(UXTW_Z), "8"),

    // Conversions. Narrow lanes are the even ones.
    row("ConvertToDouble", EACH, [SCVTF_DS, UCVTF_DS, FCVT_DS], "4f"),
    row("ConvertToDouble", EACH, [SCVTF_DD, UCVTF_DD, __], "8"),
    row("ConvertToSingle", EACH, [SCVTF_SD, UCVTF_SD, FCVT_SD], "8d"),
    row("ConvertToSingle", EACH, [SCVTF_SS, UCVTF_SS, __], "4"),
    row("ConvertToInt32", EACH, floats(FCVTZS_SS), "f"),
    row("ConvertToInt32", EACH, floats(FCVTZS_SD), "d"),
    row("ConvertToUInt32", EACH, floats(FCVTZU_SS), "f"),
    row("ConvertToUInt32", EACH, floats(FCVTZU_SD), "d"),
    row("ConvertToInt64", EACH, floats(FCVTZS_DS), "f"),
    row("ConvertToInt64", EACH, floats(FCVTZS_DD), "d"),
    row("ConvertToUInt64", EACH, floats(FCVTZU_DS), "f"),
    row("ConvertToUInt64", EACH, floats(FCVTZU_DD), "d"),

    // Rearrangements.
    row("ReverseElement", UNARY, all(REV_Z), "1248fd"),
    row("TransposeEven", BINARY, all(TRN1_Z), "1248fd"),
    row("TransposeOdd", BINARY, all(TRN2_Z), "1248fd"),
    row("UnzipEven", BINARY, all(UZP1_Z), "1248fd"),
    row("UnzipOdd", BINARY, all(UZP2_Z), "1248fd"),
    row("VectorTableLookup", BINARY, all(TBL_Z), "1248fd"),
    row("ZipHigh", BINARY, all(ZIP2_Z), "1248fd"),
    row("ZipLow", BINARY, all(ZIP1_Z), "1248fd"),
    row("Compact", GOVERNED, all(COMPACT), "48fd"),
    row("Splice", ("mvv", "Bac"), all(SPLICE), "1248fd"),
    row("SignExtendWideningLower", UNARY, ints(SUNPKLO), "248").of_result(),
    row("SignExtendWideningUpper", UNARY, ints(SUNPKHI), "248").of_result(),
    row("ZeroExtendWideningLower", UNARY, ints(UUNPKLO), "248").of_result(),
    row("ZeroExtendWideningUpper", UNARY, ints(UUNPKHI), "248").of_result(),

    // Reductions.
    row("AddAcross", EACH, [SADDV, UADDV, FADDV], "124fd"),
    row("AddAcross", EACH, ints(UADDV), "8"),
    row("AddSequentialAcross", MERGING, floats(FADDA), "fd"),
    row("ExtractAfterLastActiveElementScalar", GOVERNED, [LASTA_R, LASTA_R, LASTA], "48fd"),
    row("ConditionalExtractAfterLastActiveElementAndReplicate", ("mvv", "Bac"), all(CLASTA), "1248fd"),
    row("ExtractLastActiveElementScalar", GOVERNED, [LASTB_R, LASTB_R, LASTB], "48fd"),
    row("ConditionalExtractLastActiveElementAndReplicate", ("mvv", "Bac"), all(CLASTB), "1248fd"),
    row("AndAcross", EACH, ints(ANDV), "1248"),
    row("MaxAcross", EACH, [SMAXV_Z, UMAXV_Z, FMAXV_Z], "1248fd"),
    row("MaxNumberAcross", EACH, floats(FMAXNMV_Z), "fd"),
    row("MinAcross", EACH, [SMINV_Z, UMINV_Z, FMINV_Z], "1248fd"),
    row("MinNumberAcross", EACH, floats(FMINNMV_Z), "fd"),
    row("OrAcross", EACH, ints(ORV), "1248"),
    row("XorAcross", EACH, ints(EORV), "1248"),

    // Loads and stores.
    row("LoadVector", LOAD, all(LD1_Z), "1248fd").loads(),
    row("LoadVectorNonFaulting", LOAD, all(LDNF1), "1248fd").loads(),
    row("LoadVectorNonTemporal", LOAD, all(LDNT1), "1248fd").loads(),
    row("LoadVector128AndReplicateToVector", LOAD, all(LD1RQ), "1248fd").loads(),
    row("Load2xVectorAndUnzip", ("mp", "Rab"), all(LD2_Z), "1248fd").loads().giving(2),
    row("Load3xVectorAndUnzip", ("mp", "Rab"), all(LD3_Z), "1248fd").loads().giving(3),
    row("Load4xVectorAndUnzip", ("mp", "Rab"), all(LD4_Z), "1248fd").loads().giving(4),
    row("LoadVectorByteZeroExtendToInt16", LOAD, ints(LD1B), "2").loads(),
    row("LoadVectorByteZeroExtendToUInt16", LOAD, ints(LD1B), "2").loads(),
    row("LoadVectorByteZeroExtendToInt32", LOAD, ints(LD1B), "4").loads(),
    row("LoadVectorByteZeroExtendToUInt32", LOAD, ints(LD1B), "4").loads(),
    row("LoadVectorByteZeroExtendToInt64", LOAD, ints(LD1B), "8").loads(),
    row("LoadVectorByteZeroExtendToUInt64", LOAD, ints(LD1B), "8").loads(),
    row("LoadVectorSByteSignExtendToInt16", LOAD, ints(LD1SB), "2").loads(),
    row("LoadVectorSByteSignExtendToUInt16", LOAD, ints(LD1SB), "2").loads(),
    row("LoadVectorSByteSignExtendToInt32", LOAD, ints(LD1SB), "4").loads(),
    row("LoadVectorSByteSignExtendToUInt32", LOAD, ints(LD1SB), "4").loads(),
    row("LoadVectorSByteSignExtendToInt64", LOAD, ints(LD1SB), "8").loads(),
    row("LoadVectorSByteSignExtendToUInt64", LOAD, ints(LD1SB), "8").loads(),
    row("LoadVectorUInt16ZeroExtendToInt32", LOAD, ints(LD1H), "4").loads(),
    row("LoadVectorUInt16ZeroExtendToUInt32", LOAD, ints(LD1H), "4").loads(),
    row("LoadVectorUInt16ZeroExtendToInt64", LOAD, ints(LD1H), "8").loads(),
    row("LoadVectorUInt16ZeroExtendToUInt64", LOAD, ints(LD1H), "8").loads(),
    row("LoadVectorInt16SignExtendToInt32", LOAD, ints(LD1SH), "4").loads(),
    row("LoadVectorInt16SignExtendToUInt32", LOAD, ints(LD1SH), "4").loads(),
    row("LoadVectorInt16SignExtendToInt64", LOAD, ints(LD1SH), "8").loads(),
    row("LoadVectorInt16SignExtendToUInt64", LOAD, ints(LD1SH), "8").loads(),
    row("LoadVectorUInt32ZeroExtendToInt64", LOAD, ints(LD1W), "8").loads(),
    row("LoadVectorUInt32ZeroExtendToUInt64", LOAD, ints(LD1W), "8").loads(),
    row("LoadVectorInt32SignExtendToInt64", LOAD, ints(LD1SW), "8").loads(),
    row("LoadVectorInt32SignExtendToUInt64", LOAD, ints(LD1SW), "8").loads(),
    row("StoreAndZip", ("mpv", "cab"), all(ST1_Z), "1248fd").stores(),
    row("StoreAndZip", ("mp2", "lab"), all(ST2_Z), "1248fd").stores(),
    row("StoreAndZip", ("mp3", "lab"), all(ST3_Z), "1248fd").stores(),
    row("StoreAndZip", ("mp4", "lab"), all(ST4_Z), "1248fd").stores(),
    row("StoreNonTemporal", ("mpv", "cab"), all(STNT1), "1248fd").stores(),
    row("StoreNarrowing", ("mBv", "cab"), ints(ST1B), "248").stores(),
    row("StoreNarrowing", ("mHv", "cab"), ints(ST1H), "48").stores(),
    row("StoreNarrowing", ("mWv", "cab"), ints(ST1W), "8").stores(),
];
