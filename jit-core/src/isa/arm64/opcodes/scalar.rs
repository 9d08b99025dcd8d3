//! The integer, memory, branch and floating-point forms.

forms! {
    " R, R, R" [Double(31)] [D, N, M] {
        ADD 0x0b000000, ADDS 0x2b000000, SUB 0x4b000000, SUBS 0x6b000000, AND 0x0a000000, ANDS 0x6a000000,
        ORR 0x2a000000, EOR 0x4a000000, BIC 0x0a200000, ORN 0x2a200000, EON 0x4a200000, MUL 0x1b007c00, SDIV 0x1ac00c00,
        UDIV 0x1ac00800, LSLV 0x1ac02000, LSRV 0x1ac02400, ASRV 0x1ac02800, RORV 0x1ac02c00,
    }
    " R, R, R, lsl #$" [Double(31)] [D, N, M, BitNumber(10)] {
        ADD_LSL 0x0b000000, SUB_LSL 0x4b000000, AND_LSL 0x0a000000, ORR_LSL 0x2a000000, EOR_LSL 0x4a000000,
    }
    " R, R, R, lsr #$" [Double(31)] [D, N, M, BitNumber(10)] {
        ADD_LSR 0x0b400000, SUB_LSR 0x4b400000, AND_LSR 0x0a400000, ORR_LSR 0x2a400000, EOR_LSR 0x4a400000,
    }
    " R, R, R, asr #$" [Double(31)] [D, N, M, BitNumber(10)] {
        ADD_ASR 0x0b800000, SUB_ASR 0x4b800000, AND_ASR 0x0a800000, ORR_ASR 0x2a800000, EOR_ASR 0x4a800000,
        SUBS_ASR 0x6b800000,
    }
    " A, A, U, uxtw #$" [] [D, N, M, Unsigned(10, 2)] { ADD_UXTW 0x8b204000 }
    " A, A, U, sxtw #$" [] [D, N, M, Unsigned(10, 2)] { ADD_SXTW 0x8b20c000 }
    " A, A, X, uxtx" [] [D, N, M] { ADD_SP 0x8b206000, }
    " X, A, U, sxtw" [] [D, N, M] { SUBS_SXTW 0xeb20c000 }
    " X, A, X, uxtx" [] [D, N, M] { SUBS_SP 0xeb206000 }
    " S, S, #$" [Double(31)] [D, N, Arithmetic] { ADD_IMM 0x11000000, SUB_IMM 0x51000000 }
    " R, S, #$" [Double(31)] [D, N, Arithmetic] { ADDS_IMM 0x31000000, SUBS_IMM 0x71000000 }
    " S, R, #$" [Double(31)] [D, N, Bitmask] { AND_IMM 0x12000000, ORR_IMM 0x32000000, EOR_IMM 0x52000000 }
    " R, R, #$" [Double(31)] [D, N, Bitmask] { ANDS_IMM 0x72000000 }
    " R, #$, lsl #$" [Double(31)] [D, Unsigned(5, 16), HalfwordShift] {
        MOVZ 0x52800000, MOVN 0x12800000, MOVK 0x72800000,
    }
    " R, R, #$, #$" [Double(31), Double(22)] [D, N, BitNumber(16), BitNumber(10)] { SBFM 0x13000000, UBFM 0x53000000 }
    " R, R, R, #$" [Double(31), Double(22)] [D, N, M, BitNumber(10)] { EXTR 0x13800000 }
    " R, R" [Double(31)] [D, N] { RBIT 0x5ac00000, CLZ 0x5ac01000, CLS 0x5ac01400 }
    " R, R" [Double(31), Double(10)] [D, N] { REV 0x5ac00800 }
    " R, R, R, R" [Double(31)] [D, N, M, A] { MADD 0x1b000000, MSUB 0x1b008000 }
    " X, X, X" [] [D, N, M] { SMULH 0x9b407c00, UMULH 0x9bc07c00 }
    " X, U, U" [] [D, N, M] { SMULL 0x9b207c00, UMULL 0x9ba07c00 }
    " X, U, U, X" [] [D, N, M, A] { UMADDL 0x9ba00000 }
    "O U, U, R" [Double(31), Lane(10)] [D, N, M] { CRC32 0x1ac04000, CRC32C 0x1ac05000 }
    " R, R, R, C" [Double(31)] [D, N, M, Unsigned(12, 4)] { CSEL 0x1a800000, CSINC 0x1a800400 }
    " R, #$, #$, C" [Double(31)] [N, M, PD, Unsigned(12, 4)] { CCMP_IMM 0x7a400800 }
    " #$" [] [Signed(0, 26, 2)] { B 0x14000000, BL 0x94000000 }
    ".C #$" [] [PD, NEAR] { B_COND 0x54000000 }
    " R, #$" [Double(31)] [D, NEAR] { CBZ 0x34000000, CBNZ 0x35000000 }
    " X, #$, #$" [] [D, TestedBit, Signed(5, 14, 2)] { TBZ 0x36000000, TBNZ 0x37000000 }
    " X" [] [N] { BR 0xd61f0000, BLR 0xd63f0000, RET 0xd65f0000 }
    " X, #$" [] [D, Distance] { ADR 0x10000000 }
    " X, #0" [] [D] { ADRP 0x90000000 }
    " #$" [] [Unsigned(5, 16)] { BRK 0xd4200000 }
    "" [] [] { NOP 0xd503201f, YIELD 0xd503203f }
    " ish" [] [] { DMB_ISH 0xd5033bbf }
    " ishld" [] [] { DMB_ISHLD 0xd50339bf }
    "J R, [A, #$]" [Lane(30)] [D, N, ScaledOffset] { LDR 0x39400000, STR 0x39000000 }
    "J R, [A, #$]" [Lane(30)] [D, N, UNSCALED] { LDUR 0x38400000, STUR 0x38000000 }
    "J R, [A, X, lsl #$]" [Lane(30)] [D, N, M, IndexShift] { LDR_INDEX 0x38606800, STR_INDEX 0x38206800 }
    "J R, [A, U, uxtw #$]" [Lane(30)] [D, N, M, IndexShift] { LDR_UXTW 0x38604800, STR_UXTW 0x38204800 }
    "J U, [A, #$]" [Lane(30)] [D, N, ScaledOffset] { LDRS 0x39c00000 }
    "J U, [A, #$]" [Lane(30)] [D, N, UNSCALED] { LDURS 0x38c00000 }
    "J U, [A, X, lsl #$]" [Lane(30)] [D, N, M, IndexShift] { LDRS_INDEX 0x38e06800 }
    "J U, [A, U, uxtw #$]" [Lane(30)] [D, N, M, IndexShift] { LDRS_UXTW 0x38e04800 }
    " F, [A, #$]" [AccessSize] [D, N, ScaledOffset] { LDR_F 0x3d400000, STR_F 0x3d000000 }
    " F, [A, #$]" [AccessSize] [D, N, UNSCALED] { LDUR_F 0x3c400000, STUR_F 0x3c000000 }
    " F, [A, X, lsl #$]" [AccessSize] [D, N, M, IndexShift] { LDR_F_INDEX 0x3c606800, STR_F_INDEX 0x3c206800 }
    " F, [A, U, uxtw #$]" [AccessSize] [D, N, M, IndexShift] { LDR_F_UXTW 0x3c604800, STR_F_UXTW 0x3c204800 }
    " R, R, [A, #$]" [Double(31)] [D, A, N, PairOffset] { LDP 0x29400000, STP 0x29000000 }
    " R, R, [A, #$]!" [Double(31)] [D, A, N, PairOffset] { STP_PRE 0x29800000 }
    " R, R, [A], #$" [Double(31)] [D, A, N, PairOffset] { LDP_POST 0x28c00000 }
    " F, F, [A, #$]" [PairSize] [D, A, N, PairOffset] {
        LDP_F 0x2d400000, STP_F 0x2d000000, LDNP_F 0x2c400000, STNP_F 0x2c000000,
    }
    "J R, [A]" [Lane(30)] [D, N] { LDAR 0x08dffc00, STLR 0x089ffc00 }
    "J R, R, [A]" [Lane(30)] [M, D, N] { SWPAL 0x38e08000, LDADDAL 0x38e00000, CASAL 0x08e0fc00 }
    " F, F" [Double(22)] [D, N] {
        FABS 0x1e20c000, FNEG 0x1e214000, FSQRT 0x1e21c000, FRINTA 0x1e264000, FRINTM 0x1e254000,
        FRINTN 0x1e244000, FRINTP 0x1e24c000, FRINTZ 0x1e25c000,
    }
    " F, F, F" [Double(22)] [D, N, M] {
        FADD 0x1e202800, FSUB 0x1e203800, FMUL 0x1e200800, FDIV 0x1e201800, FMAX 0x1e204800, FMIN 0x1e205800,
        FMAXNM 0x1e206800, FMINNM 0x1e207800,
    }
    " F, F, F, F" [Double(22)] [D, N, M, A] { FMADD 0x1f000000, FMSUB 0x1f008000, FNMADD 0x1f200000, FNMSUB 0x1f208000 }
    " F, F" [Double(22)] [N, M] { FCMP 0x1e202000 }
    " F, #0.0" [Double(22)] [N] { FCMP_ZERO 0x1e202008 }
    " F, F, F, C" [Double(22)] [D, N, M, Unsigned(12, 4)] { FCSEL 0x1e200c00 }
    " F, #I" [Double(22)] [D, Unsigned(13, 8)] { FMOV_IMM 0x1e201000 }
    " F, R" [Double(31), Double(22)] [D, N] { FMOV_FROM_GENERAL 0x1e270000 }
    " R, F" [Double(31), Double(22)] [D, N] { FMOV_TO_GENERAL 0x1e260000 }
    " d$, s$" [] [D, N] { FCVT_WIDEN 0x1e22c000 }
    " s$, d$" [] [D, N] { FCVT_NARROW 0x1e624000 }
    " F, U" [Double(22)] [D, N] { SCVTF_W 0x1e220000 }
    " F, X" [Double(22)] [D, N] { SCVTF_X 0x9e220000, UCVTF_X 0x9e230000 }
    " U, F" [Double(22)] [D, N] { FCVTZS_W 0x1e380000, FCVTZU_W 0x1e390000 }
    " X, F" [Double(22)] [D, N] { FCVTZS_X 0x9e380000, FCVTZU_X 0x9e390000 }
}
