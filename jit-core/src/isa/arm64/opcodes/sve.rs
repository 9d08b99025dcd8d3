//! The SVE forms.

forms! {
    " Z, Z, Z" [Lane(22)] [D, N, M] {
        ADD_Z 0x04200000, SUB_Z 0x04200400, SQADD_Z 0x04201000, UQADD_Z 0x04201400, SQSUB_Z 0x04201800,
        UQSUB_Z 0x04201c00, FADD_Z 0x65000000, FSUB_Z 0x65000400, FMUL_Z 0x65000800, FRECPS_Z 0x65001800,
        FRSQRTS_Z 0x65001c00, FTSMUL 0x65000c00, FTSSEL 0x0420b000, ZIP1_Z 0x05206000, ZIP2_Z 0x05206400,
        UZP1_Z 0x05206800, UZP2_Z 0x05206c00, TRN1_Z 0x05207000, TRN2_Z 0x05207400, TBL_Z 0x05203000,
    }
    " z$.d, z$.d, z$.d" [] [D, N, M] { AND_Z 0x04203000, ORR_Z 0x04603000, EOR_Z 0x04a03000, BIC_Z 0x04e03000 }
    " Z, Z" [Lane(22)] [D, N] { REV_Z 0x05383800, FRECPE_Z 0x650e3000, FRSQRTE_Z 0x650f3000, FEXPA 0x0420b800 }
    " Z, T" [Lane(22)] [D, N] { SUNPKLO 0x05303800, SUNPKHI 0x05313800, UUNPKLO 0x05323800, UUNPKHI 0x05333800 }
    " Z, p$/m, =, Z" [Lane(22)] [D, PG_LOW, N] {
        MUL_Z 0x04100000, SMAX_Z 0x04080000, UMAX_Z 0x04090000, SMIN_Z 0x040a0000, UMIN_Z 0x040b0000, SABD_Z 0x040c0000,
        UABD_Z 0x040d0000, LSL_Z 0x04138000, LSR_Z 0x04118000, ASR_Z 0x04108000, FDIV_Z 0x650d8000, FMAX_Z 0x65068000,
        FMIN_Z 0x65078000, FMAXNM_Z 0x65048000, FMINNM_Z 0x65058000, FABD_Z 0x65088000, FMULX_Z 0x650a8000,
        FSCALE 0x65098000,
    }
    " Z, p$/m, Z" [Lane(22)] [D, PG_LOW, N] {
        ABS_Z 0x0416a000, NEG_Z 0x0417a000, NOT_Z 0x041ea000, CNOT 0x041ba000, CLS_Z 0x0418a000, CLZ_Z 0x0419a000,
        CNT_Z 0x041aa000, RBIT_Z 0x05278000, REVB 0x05248000, REVH 0x05258000, REVW 0x05268000, SXTB_Z 0x0410a000,
        SXTH_Z 0x0412a000, SXTW_Z 0x0414a000, UXTB_Z 0x0411a000, UXTH_Z 0x0413a000, UXTW_Z 0x0415a000,
        FABS_Z 0x041ca000, FNEG_Z 0x041da000, FSQRT_Z 0x650da000, FRECPX_Z 0x650ca000, FRINTA_Z 0x6504a000,
        FRINTM_Z 0x6502a000, FRINTN_Z 0x6500a000, FRINTP_Z 0x6501a000, FRINTZ_Z 0x6503a000,
    }
    " z$.d, p$/m, z$.s" [] [D, PG_LOW, N] {
        SCVTF_DS 0x65d0a000, UCVTF_DS 0x65d1a000, FCVT_DS 0x65cba000, FCVTZS_DS 0x65dca000, FCVTZU_DS 0x65dda000,
    }
    " z$.s, p$/m, z$.d" [] [D, PG_LOW, N] {
        SCVTF_SD 0x65d4a000, UCVTF_SD 0x65d5a000, FCVT_SD 0x65caa000, FCVTZS_SD 0x65d8a000, FCVTZU_SD 0x65d9a000,
    }
    " z$.s, p$/m, z$.s" [] [D, PG_LOW, N] {
        SCVTF_SS 0x6594a000, UCVTF_SS 0x6595a000, FCVTZS_SS 0x659ca000, FCVTZU_SS 0x659da000,
    }
    " z$.d, p$/m, z$.d" [] [D, PG_LOW, N] {
        SCVTF_DD 0x65d6a000, UCVTF_DD 0x65d7a000, FCVTZS_DD 0x65dea000, FCVTZU_DD 0x65dfa000,
    }
    " z$.s, z$.b, z$.b" [] [D, N, M] { SDOT_S 0x44800000, UDOT_S 0x44800400 }
    " z$.d, z$.h, z$.h" [] [D, N, M] { SDOT_D 0x44c00000, UDOT_D 0x44c00400 }
    " Z, p$/m, Z, Z" [Lane(22)] [D, PG_LOW, N, M] {
        MLA_Z 0x04004000, MLS_Z 0x04006000, FMLA_Z 0x65200000, FMLS_Z 0x65202000, FNMLA 0x65204000, FNMLS 0x65206000,
    }
    " Z, p$, Z, Z" [Lane(22)] [D, PG, N, M] { SEL 0x0520c000 }
    " Z, p$, Z" [Lane(22)] [D, PG_LOW, N] { COMPACT 0x05218000 }
    " F, p$, Z" [Lane(22)] [D, PG_LOW, N] { LASTA 0x05228000, LASTB 0x05238000 }
    " R, p$, Z" [Lane(22)] [D, PG_LOW, N] { LASTA_R 0x0520a000, LASTB_R 0x0521a000 }
    " Z, p$, =, Z" [Lane(22)] [D, PG_LOW, N] { SPLICE 0x052c8000, CLASTA 0x05288000, CLASTB 0x05298000 }
    " F, p$, =, Z" [Lane(22)] [D, PG_LOW, N] { FADDA 0x65182000 }
    " d$, p$, Z" [Lane(22)] [D, PG_LOW, N] { SADDV 0x04002000, UADDV 0x04012000 }
    " F, p$, Z" [Lane(22)] [D, PG_LOW, N] {
        SMAXV_Z 0x04082000, UMAXV_Z 0x04092000, SMINV_Z 0x040a2000, UMINV_Z 0x040b2000, ANDV 0x041a2000, ORV 0x04182000,
        EORV 0x04192000, FADDV 0x65002000, FMAXV_Z 0x65062000, FMINV_Z 0x65072000, FMAXNMV_Z 0x65042000,
        FMINNMV_Z 0x65052000,
    }
    " P, p$/z, Z, Z" [Lane(22)] [PD, PG_LOW, N, M] {
        CMPEQ 0x2400a000, CMPNE 0x2400a010, CMPGT 0x24008010, CMPGE 0x24008000, CMPHI 0x24000010, CMPHS 0x24000000,
        FCMEQ_Z 0x65006000, FCMNE 0x65006010, FCMGT_Z 0x65004010, FCMGE_Z 0x65004000, FCMUO 0x6500c000,
        FACGT_Z 0x6500e010, FACGE_Z 0x6500c010,
    }
    " P, p$/z, Z, z$.d" [Lane(22)] [PD, PG_LOW, N, M] {
        CMPEQ_WIDE 0x24002000, CMPNE_WIDE 0x24002010, CMPGT_WIDE 0x24004010, CMPGE_WIDE 0x24004000,
        CMPLT_WIDE 0x24006000, CMPLE_WIDE 0x24006010, CMPHI_WIDE 0x2400c010, CMPHS_WIDE 0x2400c000,
        CMPLO_WIDE 0x2400e000, CMPLS_WIDE 0x2400e010,
    }
    " Z, Z, z$.d" [Lane(22)] [D, N, M] { LSL_WIDE 0x04208c00, LSR_WIDE 0x04208400, ASR_WIDE 0x04208000 }
    " P, p$/z, Z, #0" [Lane(22)] [PD, PG_LOW, N] { CMPNE_ZERO 0x25008010 }
    " Z, p$/z, #-1" [Lane(22)] [D, PM] { CPY_ONES 0x05101fe0 }
    " P, #$" [Lane(22)] [PD, N] { PTRUE 0x2518e000 }
    " p$.b" [] [PD] { PFALSE 0x2518e400 }
    " p$, p$.b" [] [PG, PN] { PTEST 0x2550c000 }
    " P, p$, =" [] [PD, PN] { PFIRST 0x2558c000 }
    " P, p$, =" [Lane(22)] [PD, PN] { PNEXT 0x2519c400 }
    " p$.b, p$/z, p$.b" [] [PD, PG, PN] { BRKA 0x25104000, BRKB 0x25904000 }
    " p$.b, p$/z, p$.b, p$.b" [] [PD, PG, PN, PM] { ORR_P 0x25804000, BRKPA 0x2500c000, BRKPB 0x2500c010 }
    " P, p$/z, p$.b, =" [] [PD, PG, PN] { BRKN 0x25184000 }
    " P, Y, Y" [Lane(22), Full(12)] [PD, N, M] {
        WHILELT 0x25200400, WHILELE 0x25200410, WHILELO 0x25200c00, WHILELS 0x25200c10,
    }
    " X, p$, P" [Lane(22)] [D, PG, PN] { CNTP 0x25208000 }
    "K X, #$" [Lane(22)] [D, N] { CNT_LANES 0x0420e000 }
    "K {Z}, p$/z, [A]" [Lane(23), Lane(21)] [D, PG_LOW, N] { LD1_Z 0xa400a000, LDNF1 0xa410a000 }
    "K {Z}, p$/z, [A]" [Lane(23)] [D, PG_LOW, N] { LDNT1 0xa400e000, LD1RQ 0xa4002000 }
    "K {Z, +}, p$/z, [A]" [Lane(23)] [D, PG_LOW, N] { LD2_Z 0xa420e000 }
    "K {Z, +, +}, p$/z, [A]" [Lane(23)] [D, PG_LOW, N] { LD3_Z 0xa440e000 }
    "K {Z, +, +, +}, p$/z, [A]" [Lane(23)] [D, PG_LOW, N] { LD4_Z 0xa460e000 }
    " {Z}, p$/z, [A]" [Lane(21)] [D, PG_LOW, N] { LD1B 0xa400a000, LD1H 0xa480a000, LD1W 0xa500a000 }
    " {Z}, p$/z, [A]" [InverseLane(21)] [D, PG_LOW, N] { LD1SB 0xa580a000, LD1SH 0xa500a000, LD1SW 0xa480a000 }
    "K {Z}, p$, [A]" [Lane(23), Lane(21)] [D, PG_LOW, N] { ST1_Z 0xe400e000 }
    "K {Z}, p$, [A]" [Lane(23)] [D, PG_LOW, N] { STNT1 0xe410e000 }
    "K {Z, +}, p$, [A]" [Lane(23)] [D, PG_LOW, N] { ST2_Z 0xe430e000 }
    "K {Z, +, +}, p$, [A]" [Lane(23)] [D, PG_LOW, N] { ST3_Z 0xe450e000 }
    "K {Z, +, +, +}, p$, [A]" [Lane(23)] [D, PG_LOW, N] { ST4_Z 0xe470e000 }
    " {Z}, p$, [A]" [Lane(21)] [D, PG_LOW, N] { ST1B 0xe400e000, ST1H 0xe480e000, ST1W 0xe500e000 }
    " p$, [A, #$, mul vl]" [] [PD, N, RegisterOffset] { LDR_P 0x85800000, STR_P 0xe5800000 }
}
