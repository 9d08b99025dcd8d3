//! The AdvSimd forms. Most also have a scalar shape.

forms! {
    " V, V, V" [Vector, Lane(22)] [D, N, M] {
        ADD_V 0x0e208400, SUB_V 0x2e208400, MUL_V 0x0e209c00, MLA 0x0e209400, MLS 0x2e209400, PMUL 0x2e209c00,
        ADDP 0x0e20bc00, SABD 0x0e207400, UABD 0x2e207400, SABA 0x0e207c00, UABA 0x2e207c00, SQADD 0x0e200c00,
        UQADD 0x2e200c00, SQSUB 0x0e202c00, UQSUB 0x2e202c00, SHADD 0x0e200400, UHADD 0x2e200400, SRHADD 0x0e201400,
        URHADD 0x2e201400, SHSUB 0x0e202400, UHSUB 0x2e202400, SMAX 0x0e206400, UMAX 0x2e206400, SMIN 0x0e206c00,
        UMIN 0x2e206c00, SMAXP 0x0e20a400, UMAXP 0x2e20a400, SMINP 0x0e20ac00, UMINP 0x2e20ac00, CMEQ 0x2e208c00,
        CMGT 0x0e203400, CMGE 0x0e203c00, CMHI 0x2e203400, CMHS 0x2e203c00, CMTST 0x0e208c00, SSHL 0x0e204400,
        USHL 0x2e204400, SRSHL 0x0e205400, URSHL 0x2e205400, SQSHL 0x0e204c00, UQSHL 0x2e204c00, SQRSHL 0x0e205c00,
        UQRSHL 0x2e205c00, SQDMULH 0x0e20b400, SQRDMULH 0x2e20b400, ZIP1 0x0e003800, ZIP2 0x0e007800, UZP1 0x0e001800,
        UZP2 0x0e005800, TRN1 0x0e002800, TRN2 0x0e006800,
    }
    " B, B, B" [Vector] [D, N, M] {
        AND_V 0x0e201c00, BIC_V 0x0e601c00, ORR_V 0x0ea01c00, ORN_V 0x0ee01c00, EOR_V 0x2e201c00, BSL 0x2e601c00,
    }
    " V, V, V" [Vector, Double(22)] [D, N, M] {
        FADD_V 0x0e20d400, FSUB_V 0x0ea0d400, FMUL_V 0x2e20dc00, FDIV_V 0x2e20fc00, FMLA 0x0e20cc00, FMLS 0x0ea0cc00,
        FMULX 0x0e20dc00, FABD 0x2ea0d400, FADDP 0x2e20d400, FMAX_V 0x0e20f400, FMIN_V 0x0ea0f400, FMAXNM_V 0x0e20c400,
        FMINNM_V 0x0ea0c400, FMAXP 0x2e20f400, FMINP 0x2ea0f400, FMAXNMP 0x2e20c400, FMINNMP 0x2ea0c400,
        FCMEQ 0x0e20e400, FCMGT 0x2ea0e400, FCMGE 0x2e20e400, FACGT 0x2ea0ec00, FACGE 0x2e20ec00, FRECPS 0x0e20fc00,
        FRSQRTS 0x0ea0fc00,
    }
    " V, V" [Vector, Lane(22)] [D, N] {
        ABS 0x0e20b800, NEG 0x2e20b800, SQABS 0x0e207800, SQNEG 0x2e207800, SUQADD 0x0e203800, USQADD 0x2e203800,
        CLS_V 0x0e204800, CLZ_V 0x2e204800, REV16 0x0e201800, REV32 0x2e200800, REV64 0x0e200800, URECPE 0x0e21c800,
        URSQRTE 0x2e21c800,
    }
    " B, B" [Vector] [D, N] { MVN 0x2e205800, CNT 0x0e205800, RBIT_V 0x2e605800 }
    " V, V" [Vector, Double(22)] [D, N] {
        FABS_V 0x0ea0f800, FNEG_V 0x2ea0f800, FSQRT_V 0x2ea1f800, FRINTA_V 0x2e218800, FRINTM_V 0x0e219800,
        FRINTN_V 0x0e218800, FRINTP_V 0x0ea18800, FRINTZ_V 0x0ea19800, FRECPE 0x0ea1d800, FRSQRTE 0x2ea1d800,
        FRECPX 0x0ea1f800, SCVTF 0x0e21d800, UCVTF 0x2e21d800, FCVTAS 0x0e21c800, FCVTAU 0x2e21c800, FCVTMS 0x0e21b800,
        FCVTMU 0x2e21b800, FCVTNS 0x0e21a800, FCVTNU 0x2e21a800, FCVTPS 0x0ea1a800, FCVTPU 0x2ea1a800,
        FCVTZS 0x0ea1b800, FCVTZU 0x2ea1b800,
    }
    "^ W, V, V" [Vector, Lane(22)] [D, N, M] {
        SADDL 0x0e200000, UADDL 0x2e200000, SSUBL 0x0e202000, USUBL 0x2e202000, SABDL 0x0e207000, UABDL 0x2e207000,
        SABAL 0x0e205000, UABAL 0x2e205000, SMULL_V 0x0e20c000, UMULL_V 0x2e20c000, SMLAL 0x0e208000, UMLAL 0x2e208000,
        SMLSL 0x0e20a000, UMLSL 0x2e20a000, SQDMULL 0x0e20d000, SQDMLAL 0x0e209000, SQDMLSL 0x0e20b000,
        PMULL 0x0e20e000,
    }
    "^ W, W, V" [Vector, Lane(22)] [D, N, M] { SADDW 0x0e201000, UADDW 0x2e201000, SSUBW 0x0e203000, USUBW 0x2e203000 }
    "^ V, W, W" [Vector, Lane(22)] [D, N, M] {
        ADDHN 0x0e204000, RADDHN 0x2e204000, SUBHN 0x0e206000, RSUBHN 0x2e206000,
    }
    "^ V, W" [Vector, Lane(22)] [D, N] { XTN 0x0e212800, SQXTN 0x0e214800, UQXTN 0x2e214800, SQXTUN 0x2e212800 }
    "^ V, W" [Vector] [D, N] { FCVTN 0x0e616800, FCVTXN 0x2e616800 }
    "^ W, V" [Vector] [D, N] { FCVTL 0x0e617800 }
    "^ W, V" [Vector, LaneBit(19)] [D, N] { SXTL 0x0f00a400, UXTL 0x2f00a400 }
    " H, V" [Vector, Lane(22)] [D, N] { SADDLP 0x0e202800, UADDLP 0x2e202800, SADALP 0x0e206800, UADALP 0x2e206800 }
    " F, V" [Vector, Lane(22)] [D, N] {
        ADDV 0x0e31b800, SMAXV 0x0e30a800, UMAXV 0x2e30a800, SMINV 0x0e31a800, UMINV 0x2e31a800,
    }
    " G, V" [Vector, Lane(22)] [D, N] { SADDLV 0x0e303800, UADDLV 0x2e303800 }
    " s$, v$.4s" [] [D, N] { FMAXV 0x6e30f800, FMINV 0x6eb0f800, FMAXNMV 0x6e30c800, FMINNMV 0x6eb0c800 }
    " d$, v$.2d" [] [D, N] { ADDP_PAIR 0x5ef1b800 }
    " F, v$.2L" [Double(22)] [D, N] {
        FADDP_PAIR 0x7e30d800, FMAXP_PAIR 0x7e30f800, FMINP_PAIR 0x7eb0f800, FMAXNMP_PAIR 0x7e30c800,
        FMINNMP_PAIR 0x7eb0c800,
    }
    " V, V, #$" [Vector] [D, N, ShiftLeft] {
        SHL 0x0f005400, SLI 0x2f005400, SQSHL_IMM 0x0f007400, UQSHL_IMM 0x2f007400, SQSHLU 0x2f006400,
    }
    " V, V, #$" [Vector] [D, N, ShiftRight] {
        SSHR 0x0f000400, USHR 0x2f000400, SRSHR 0x0f002400, URSHR 0x2f002400, SSRA 0x0f001400, USRA 0x2f001400,
        SRSRA 0x0f003400, URSRA 0x2f003400, SRI 0x2f004400,
    }
    "^ W, V, #$" [Vector] [D, N, ShiftLeft] { SSHLL 0x0f00a400, USHLL 0x2f00a400 }
    "^ V, W, #$" [Vector] [D, N, ShiftRight] {
        SHRN 0x0f008400, RSHRN 0x0f008c00, SQSHRN 0x0f009400, UQSHRN 0x2f009400, SQRSHRN 0x0f009c00, UQRSHRN 0x2f009c00,
        SQSHRUN 0x2f008400, SQRSHRUN 0x2f008c00,
    }
    " V, V, E[$]" [Vector, Lane(22)] [D, N, FactorRegister, FactorLane] {
        MUL_LANE 0x0f008000, MLA_LANE 0x2f000000, MLS_LANE 0x2f004000, SQDMULH_LANE 0x0f00c000,
        SQRDMULH_LANE 0x0f00d000, FMUL_LANE 0x0f009000, FMULX_LANE 0x2f009000, FMLA_LANE 0x0f001000,
        FMLS_LANE 0x0f005000,
    }
    "^ W, V, E[$]" [Vector, Lane(22)] [D, N, FactorRegister, FactorLane] {
        SMULL_LANE 0x0f00a000, UMULL_LANE 0x2f00a000, SMLAL_LANE 0x0f002000, UMLAL_LANE 0x2f002000,
        SMLSL_LANE 0x0f006000, UMLSL_LANE 0x2f006000, SQDMULL_LANE 0x0f00b000, SQDMLAL_LANE 0x0f003000,
        SQDMLSL_LANE 0x0f007000,
    }
    " V, E[$]" [Vector, LaneBit(16)] [D, N, LaneNumber] { DUP_LANE 0x0e000400 }
    " V, R" [Vector, LaneBit(16)] [D, N] { DUP 0x0e000c00 }
    " E[$], R" [LaneBit(16)] [D, LaneNumber, N] { INS 0x4e001c00 }
    " E[$], E[$]" [LaneBit(16)] [D, LaneNumber, N, SourceLane] { INS_LANE 0x6e000400 }
    " R, E[$]" [LaneBit(16), Double(30)] [D, N, LaneNumber] { UMOV 0x0e003c00 }
    " U, E[$]" [LaneBit(16)] [D, N, LaneNumber] { SMOV 0x0e002c00 }
    " B, B, B, #$" [Vector] [D, N, M, ByteNumber] { EXT 0x2e000000 }
    " B, #$" [Vector] [D, VectorByte] { MOVI 0x0f00e400 }
    " B, {Q}, B" [Vector] [D, N, M] { TBL_1 0x0e000000, TBX_1 0x0e001000 }
    " B, {Q, +}, B" [Vector] [D, N, M] { TBL_2 0x0e002000, TBX_2 0x0e003000 }
    " B, {Q, +, +}, B" [Vector] [D, N, M] { TBL_3 0x0e004000, TBX_3 0x0e005000 }
    " B, {Q, +, +, +}, B" [Vector] [D, N, M] { TBL_4 0x0e006000, TBX_4 0x0e007000 }
    " {V}, [A]" [Vector, Lane(10)] [D, N] { LD1R 0x0d40c000 }
    " {V, +}, [A]" [Vector, Lane(10)] [D, N] {
        LD1_2 0x0c40a000, LD2 0x0c408000, LD2R 0x0d60c000, ST1_2 0x0c00a000, ST2 0x0c008000,
    }
    " {V, +, +}, [A]" [Vector, Lane(10)] [D, N] {
        LD1_3 0x0c406000, LD3 0x0c404000, LD3R 0x0d40e000, ST1_3 0x0c006000, ST3 0x0c004000,
    }
    " {V, +, +, +}, [A]" [Vector, Lane(10)] [D, N] {
        LD1_4 0x0c402000, LD4 0x0c400000, LD4R 0x0d60e000, ST1_4 0x0c002000, ST4 0x0c000000,
    }
    " {E}[$], [A]" [] [D, MemoryLane, N] { LD1_LANE 0x0d400000, ST1_LANE 0x0d000000 }
    " {E, +}[$], [A]" [] [D, MemoryLane, N] { LD2_LANE 0x0d600000, ST2_LANE 0x0d200000 }
    " {E, +, +}[$], [A]" [] [D, MemoryLane, N] { LD3_LANE 0x0d402000, ST3_LANE 0x0d002000 }
    " {E, +, +, +}[$], [A]" [] [D, MemoryLane, N] { LD4_LANE 0x0d602000, ST4_LANE 0x0d202000 }
}
