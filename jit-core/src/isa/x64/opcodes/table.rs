//! The opcode table: every instruction that jit-core writes for x64, as Intel's manual lists it.
//!
//! An entry is an opcode byte joined with the attributes below, and a group gives the attributes that its entries share.
//! Instruction selection and the intrinsic rows both name these entries.

use super::{Encoding, Map, Opcode, Prefix};

type Attributes = u64;

const MAP_SHIFT: u32 = 8;
const PREFIX_SHIFT: u32 = 10;
const DIGIT_SHIFT: u32 = 12;
const IMMEDIATE_SHIFT: u32 = 16;
const MEMORY_SHIFT: u32 = 20;
const ENCODING_SHIFT: u32 = 32;

const M0F: Attributes = 1 << MAP_SHIFT;
const M38: Attributes = 2 << MAP_SHIFT;
const M3A: Attributes = 3 << MAP_SHIFT;
const P66: Attributes = 1 << PREFIX_SHIFT;
const PF3: Attributes = 2 << PREFIX_SHIFT;
const PF2: Attributes = 3 << PREFIX_SHIFT;
/// An immediate of one or four bytes. An intrinsic row adds its own.
const IB: Attributes = 1 << IMMEDIATE_SHIFT;
const ID: Attributes = 4 << IMMEDIATE_SHIFT;
/// A memory operand of so many bytes, in place of a whole vector.
const M1: Attributes = 1 << MEMORY_SHIFT;
const M2: Attributes = 2 << MEMORY_SHIFT;
const M4: Attributes = 4 << MEMORY_SHIFT;
const M8: Attributes = 8 << MEMORY_SHIFT;
const M16: Attributes = 16 << MEMORY_SHIFT;
const M32: Attributes = 32 << MEMORY_SHIFT;

// Short names for the flags of `Encoding`.
const W: Attributes = flag(Encoding::W);
const EW: Attributes = flag(Encoding::EVEX_W);
const WR: Attributes = flag(Encoding::W_BY_REGISTER);
const L0: Attributes = flag(Encoding::LENGTH_128);
const VECTOR: Attributes = flag(Encoding::VECTOR);
const VEX: Attributes = flag(Encoding::NO_EVEX);
const EVEX: Attributes = flag(Encoding::NEEDS_EVEX);
const ALWAYS_VEX: Attributes = flag(Encoding::NEEDS_VEX) | VEX;
const BARE: Attributes = flag(Encoding::BARE);
const LOCK: Attributes = flag(Encoding::LOCK);
const BYTE_RM: Attributes = flag(Encoding::BYTE_RM);

const fn flag(encoding: Encoding) -> Attributes {
    (encoding.bits() as Attributes) << ENCODING_SHIFT
}

/// The manual's `/digit`: an extension of the opcode in the `reg` field.
const fn digit(digit: Attributes) -> Attributes {
    (8 | digit) << DIGIT_SHIFT
}

const fn opcode(entry: Attributes) -> Opcode {
    let digit = (entry >> DIGIT_SHIFT) as u8 & 15;
    Opcode {
        map: [Map::One, Map::M0F, Map::M0F38, Map::M0F3A][(entry >> MAP_SHIFT) as usize & 3],
        prefix: [Prefix::None, Prefix::P66, Prefix::F3, Prefix::F2][(entry >> PREFIX_SHIFT) as usize & 3],
        digit: digit.checked_sub(8),
        immediate_bytes: (entry >> IMMEDIATE_SHIFT) as u8 & 15,
        memory_bytes: (entry >> MEMORY_SHIFT) as u8,
        encoding: Encoding::from_bits_retain((entry >> ENCODING_SHIFT) as u16),
        ..Opcode::one_byte(entry as u8)
    }
}

macro_rules! opcodes {
    ($($shared:expr => { $($name:ident $entry:expr),* $(,)? })*) => {
        $($(#[allow(clippy::identity_op, reason = "some opcode bytes are zero")]
        pub const $name: Opcode = opcode($shared | $entry);)*)*

        /// Each mnemonic without its leading `v`. Anything after an underscore only tells forms apart.
        #[cfg(test)]
        pub const MNEMONICS: &[(&str, Opcode)] = &[$($((stringify!($name), $name),)*)*];
    };
}

opcodes! {
    // General-purpose instructions.
    0 => {
        ADD_LOAD 0x03, ADD_STORE 0x01, ADD_BYTE 0x83 | IB, ADD_IMMEDIATE 0x81 | ID,
        MOV_LOAD 0x8B, MOV_STORE 0x89, MOV_IMMEDIATE 0xC7 | digit(0) | ID, MOVSXD 0x63 | W, LEA 0x8D, XCHG 0x87,
        TEST 0x85, TEST_IMMEDIATE 0xF7 | digit(0) | ID, NOT 0xF7 | digit(2), NEG 0xF7 | digit(3),
        MUL 0xF7 | digit(4), IMUL_WIDE 0xF7 | digit(5), DIV 0xF7 | digit(6), IDIV 0xF7 | digit(7),
        IMUL_BYTE 0x6B | IB, IMUL_IMMEDIATE 0x69 | ID, INC 0xFF | digit(0), DEC 0xFF | digit(1), CDQ 0x99 | BARE,
        // The unwinder takes a jump with REX.W for the end of an epilog.
        CALL 0xFF | digit(2), JMP 0xFF | digit(4), TAIL_JMP 0xFF | digit(4) | W,
        // Each of these takes the digit of its operation.
        SHIFT_ONCE 0xD1, SHIFT_IMMEDIATE 0xC1 | IB, SHIFT_BY_CL 0xD3,
        // These hold their register in the opcode byte.
        PUSH 0x50, POP 0x58, MOV_CONSTANT 0xB8, BSWAP 0xC8 | M0F,
        REP_MOVSQ 0xA5 | PF3 | BARE | W, REP_STOSQ 0xAB | PF3 | BARE | W, PAUSE 0x90 | PF3 | BARE,
    }
    M0F => {
        MOVZX_BYTE 0xB6 | BYTE_RM, MOVZX_WORD 0xB7, MOVSX_BYTE 0xBE | BYTE_RM, MOVSX_WORD 0xBF, IMUL 0xAF,
        LOCK_XADD 0xC1 | LOCK, LOCK_CMPXCHG 0xB1 | LOCK,
        BT 0xA3, BSF 0xBC, BSR 0xBD, POPCNT 0xB8 | PF3, TZCNT 0xBC | PF3, LZCNT 0xBD | PF3,
        // A condition code is added to each of these.
        CMOV 0x40, SET 0x90 | digit(0) | BYTE_RM,
        LFENCE 0xAE | digit(5), MFENCE 0xAE | digit(6), SFENCE 0xAE | digit(7), SERIALIZE 0x01 | digit(5),
        MOVNTI 0xC3, MOVNTI_WIDE 0xC3 | W,
        PREFETCHNTA 0x18 | digit(0), PREFETCHT0 0x18 | digit(1), PREFETCHT1 0x18 | digit(2), PREFETCHT2 0x18 | digit(3),
    }
    M38 | PF2 => { CRC32_BYTE 0xF0 | BYTE_RM, CRC32 0xF1 }
    M38 | ALWAYS_VEX => {
        ANDN 0xF2, BEXTR 0xF7, BZHI 0xF5, PDEP 0xF5 | PF2, PEXT 0xF5 | PF3, MULX 0xF6 | PF2,
        BLSR 0xF3 | digit(1), BLSMSK 0xF3 | digit(2), BLSI 0xF3 | digit(3),
        SHLX 0xF7 | P66, SARX 0xF7 | PF3, SHRX 0xF7 | PF2,
    }
    M0F | ALWAYS_VEX => { VZEROUPPER 0x77 | BARE, KMOVQ 0x90 | W, KMOVQ_TO_GENERAL 0x93 | PF2 | W }

    // Vector instructions.
    VECTOR | M0F => {
        ADDPS 0x58, SUBPS 0x5C, MULPS 0x59, DIVPS 0x5E, MINPS 0x5D, MAXPS 0x5F, SQRTPS 0x51,
        ANDPS 0x54, ANDNPS 0x55, ORPS 0x56, XORPS 0x57, UNPCKLPS 0x14, UNPCKHPS 0x15, SHUFPS 0xC6,
        MOVUPS 0x10, MOVUPS_STORE 0x11, MOVAPS 0x28, MOVAPS_STORE 0x29, MOVNTPS 0x2B, CVTDQ2PS 0x5B, CVTPS2PD 0x5A,
        RCPPS 0x53 | VEX, RSQRTPS 0x52 | VEX, CMPPS 0xC2 | VEX, MOVMSKPS 0x50 | VEX, CMPPS_MASK 0xC2 | EVEX,
        CVTPS2UDQ 0x79 | EVEX, CVTTPS2UDQ 0x78 | EVEX, CVTPD2UDQ 0x79 | W | EVEX, CVTTPD2UDQ 0x78 | W | EVEX,
        CVTQQ2PS 0x5B | W | EVEX,
    }
    VECTOR | M0F | L0 => {
        MOVHLPS 0x12, MOVLHPS 0x16, MOVLPS 0x12, MOVHPS 0x16, MOVLPS_STORE 0x13, MOVHPS_STORE 0x17,
        COMISS 0x2F, UCOMISS 0x2E | M4,
    }
    VECTOR | M0F | P66 | EW => {
        ADDPD 0x58, SUBPD 0x5C, MULPD 0x59, DIVPD 0x5E, MINPD 0x5D, MAXPD 0x5F, SQRTPD 0x51,
        ANDPD 0x54, ANDNPD 0x55, ORPD 0x56, XORPD 0x57, UNPCKLPD 0x14, UNPCKHPD 0x15, SHUFPD 0xC6,
        CVTPD2PS 0x5A, CVTTPD2DQ 0xE6, CMPPD 0xC2 | VEX, CMPPD_MASK 0xC2 | EVEX, MOVMSKPD 0x50 | VEX,
        ADDSUBPD 0xD0 | VEX, HADDPD 0x7C | VEX, HSUBPD 0x7D | VEX,
        COMISD 0x2F | L0, UCOMISD 0x2E | L0 | M8, MOVLPD 0x12 | L0, MOVHPD 0x16 | L0,
        PADDQ 0xD4, PSUBQ 0xFB, PMULUDQ 0xF4, PUNPCKLQDQ 0x6C, PUNPCKHQDQ 0x6D,
        PSLLQ 0xF3, PSRLQ 0xD3, PSRAQ 0xE2 | EVEX,
        PSLLQ_BY 0x73 | digit(6), PSRLQ_BY 0x73 | digit(2), PSRAQ_BY 0x72 | digit(4) | EVEX,
        PROLQ 0x72 | digit(1) | EVEX, PRORQ 0x72 | digit(0) | EVEX,
        CVTPD2QQ 0x7B | EVEX, CVTTPD2QQ 0x7A | EVEX, CVTPD2UQQ 0x79 | EVEX, CVTTPD2UQQ 0x78 | EVEX,
    }
    VECTOR | M0F | PF3 | L0 | M4 => {
        ADDSS 0x58, SUBSS 0x5C, MULSS 0x59, DIVSS 0x5E, MINSS 0x5D, MAXSS 0x5F, SQRTSS 0x51, MOVSS 0x10,
        MOVSS_STORE 0x11, CVTSS2SD 0x5A, RCPSS 0x53 | VEX, RSQRTSS 0x52 | VEX, CMPSS 0xC2 | VEX,
        CVTSI2SS 0x2A | WR, CVTSS2SI 0x2D | WR, CVTTSS2SI 0x2C | WR,
        CVTUSI2SS 0x7B | WR | EVEX, CVTSS2USI 0x79 | WR | EVEX, CVTTSS2USI 0x78 | WR | EVEX,
    }
    VECTOR | M0F | PF2 | L0 | M8 => {
        ADDSD 0x58 | EW, SUBSD 0x5C | EW, MULSD 0x59 | EW, DIVSD 0x5E | EW, MINSD 0x5D | EW, MAXSD 0x5F | EW,
        SQRTSD 0x51 | EW, MOVSD 0x10 | EW, MOVSD_STORE 0x11 | EW, CVTSD2SS 0x5A | EW, CMPSD 0xC2 | VEX,
        CVTSI2SD 0x2A | WR, CVTSD2SI 0x2D | WR, CVTTSD2SI 0x2C | WR,
        CVTUSI2SD 0x7B | WR | EVEX, CVTSD2USI 0x79 | WR | EVEX, CVTTSD2USI 0x78 | WR | EVEX,
    }
    VECTOR | M0F | PF3 => {
        MOVSLDUP 0x12, MOVSHDUP 0x16, CVTDQ2PD 0xE6, CVTTPS2DQ 0x5B, PSHUFHW 0x70, MOVQ 0x7E | EW | L0 | M8,
        CVTQQ2PD 0xE6 | W | EVEX, CVTUQQ2PD 0x7A | W | EVEX, CVTUDQ2PD 0x7A | EVEX,
        MOVDQU32 0x6F | EVEX, MOVDQU64 0x6F | W | EVEX, MOVDQU32_STORE 0x7F | EVEX, MOVDQU64_STORE 0x7F | W | EVEX,
    }
    VECTOR | M0F | PF2 => {
        MOVDDUP 0x12 | EW, CVTPD2DQ 0xE6 | EW, PSHUFLW 0x70, CVTUDQ2PS 0x7A | EVEX, CVTUQQ2PS 0x7A | W | EVEX,
        MOVDQU8 0x6F | EVEX, MOVDQU16 0x6F | W | EVEX, MOVDQU8_STORE 0x7F | EVEX, MOVDQU16_STORE 0x7F | W | EVEX,
        ADDSUBPS 0xD0 | VEX, HADDPS 0x7C | VEX, HSUBPS 0x7D | VEX, LDDQU 0xF0 | VEX,
    }
    VECTOR | M0F | P66 => {
        PADDB 0xFC, PADDW 0xFD, PADDD 0xFE, PSUBB 0xF8, PSUBW 0xF9, PSUBD 0xFA,
        PADDSB 0xEC, PADDSW 0xED, PADDUSB 0xDC, PADDUSW 0xDD, PSUBSB 0xE8, PSUBSW 0xE9, PSUBUSB 0xD8, PSUBUSW 0xD9,
        PMULLW 0xD5, PMULHW 0xE5, PMULHUW 0xE4, PMADDWD 0xF5, PSADBW 0xF6, PAVGB 0xE0, PAVGW 0xE3,
        PMINUB 0xDA, PMAXUB 0xDE, PMINSW 0xEA, PMAXSW 0xEE, PAND 0xDB, PANDN 0xDF, POR 0xEB, PXOR 0xEF,
        PCMPEQB 0x74 | VEX, PCMPEQW 0x75 | VEX, PCMPEQD 0x76 | VEX,
        PCMPGTB 0x64 | VEX, PCMPGTW 0x65 | VEX, PCMPGTD 0x66 | VEX,
        PACKSSWB 0x63, PACKSSDW 0x6B, PACKUSWB 0x67, PSHUFD 0x70, PMOVMSKB 0xD7 | VEX, CVTPS2DQ 0x5B,
        PUNPCKLBW 0x60, PUNPCKLWD 0x61, PUNPCKLDQ 0x62, PUNPCKHBW 0x68, PUNPCKHWD 0x69, PUNPCKHDQ 0x6A,
        PSLLW 0xF1, PSLLD 0xF2, PSRLW 0xD1, PSRLD 0xD2, PSRAW 0xE1, PSRAD 0xE2,
        PSLLW_BY 0x71 | digit(6), PSRLW_BY 0x71 | digit(2), PSRAW_BY 0x71 | digit(4),
        PSLLD_BY 0x72 | digit(6), PSRLD_BY 0x72 | digit(2), PSRAD_BY 0x72 | digit(4),
        PSLLDQ 0x73 | digit(7), PSRLDQ 0x73 | digit(3), PROLD 0x72 | digit(1) | EVEX, PRORD 0x72 | digit(0) | EVEX,
        MOVD 0x6E | L0, MOVQ_FROM 0x6E | W | L0, MOVD_TO 0x7E | L0, MOVQ_TO 0x7E | W | L0, PINSRW 0xC4 | L0,
        MASKMOVDQU 0xF7 | L0 | VEX,
        CVTPS2QQ 0x7B | EVEX, CVTTPS2QQ 0x7A | EVEX, CVTPS2UQQ 0x79 | EVEX, CVTTPS2UQQ 0x78 | EVEX,
    }
    VECTOR | M38 | P66 => {
        PSHUFB 0x00, PMADDUBSW 0x04, PMULHRSW 0x0B, PABSB 0x1C, PABSW 0x1D, PABSD 0x1E, PACKUSDW 0x2B,
        PMULLD 0x40, PMULDQ 0x28 | EW, MOVNTDQA 0x2A, PERMILPS 0x0C, PERMILPD 0x0D | EW, PERMD 0x36, PERMPS 0x16,
        PMINSB 0x38, PMINSD 0x39, PMINUW 0x3A, PMINUD 0x3B, PMAXSB 0x3C, PMAXSD 0x3D, PMAXUW 0x3E, PMAXUD 0x3F,
        PMOVSXBW 0x20, PMOVSXBD 0x21, PMOVSXBQ 0x22, PMOVSXWD 0x23, PMOVSXWQ 0x24, PMOVSXDQ 0x25,
        PMOVZXBW 0x30, PMOVZXBD 0x31, PMOVZXBQ 0x32, PMOVZXWD 0x33, PMOVZXWQ 0x34, PMOVZXDQ 0x35,
        PSLLVD 0x47, PSLLVQ 0x47 | W, PSRLVD 0x45, PSRLVQ 0x45 | W, PSRAVD 0x46,
        PBROADCASTB 0x78, PBROADCASTW 0x79, PBROADCASTD 0x58, PBROADCASTQ 0x59 | EW, BROADCASTSS 0x18,
        BROADCASTF128 0x1A, GF2P8MULB 0xCF,
        FMADD213PS 0xA8, FMADD213PD 0xA8 | W, FMSUB213PS 0xAA, FMSUB213PD 0xAA | W,
        FNMADD213PS 0xAC, FNMADD213PD 0xAC | W, FNMSUB213PS 0xAE, FNMSUB213PD 0xAE | W,
        FMADDSUB213PS 0xA6, FMADDSUB213PD 0xA6 | W, FMSUBADD213PS 0xA7, FMSUBADD213PD 0xA7 | W,
        FMADD213SS 0xA9 | L0, FMADD213SD 0xA9 | W | L0, FMSUB213SS 0xAB | L0, FMSUB213SD 0xAB | W | L0,
        FNMADD213SS 0xAD | L0, FNMADD213SD 0xAD | W | L0, FNMSUB213SS 0xAF | L0, FNMSUB213SD 0xAF | W | L0,
    }
    VECTOR | M38 | P66 | VEX => {
        PHADDW 0x01, PHADDD 0x02, PHADDSW 0x03, PHSUBW 0x05, PHSUBD 0x06, PHSUBSW 0x07, PHMINPOSUW 0x41 | L0,
        PSIGNB 0x08, PSIGNW 0x09, PSIGND 0x0A, PTEST 0x17, TESTPS 0x0E, TESTPD 0x0F, PCMPEQQ 0x29, PCMPGTQ 0x37,
        MASKMOVPS 0x2C, MASKMOVPD 0x2D, MASKMOVPS_STORE 0x2E, MASKMOVPD_STORE 0x2F,
        PMASKMOVD 0x8C, PMASKMOVQ 0x8C | W, PMASKMOVD_STORE 0x8E, PMASKMOVQ_STORE 0x8E | W,
        AESENC 0xDC | L0, AESENCLAST 0xDD | L0, AESDEC 0xDE | L0, AESDECLAST 0xDF | L0, AESIMC 0xDB | L0,
        PGATHERDD 0x90, PGATHERDQ 0x90 | W, PGATHERQD 0x91, PGATHERQQ 0x91 | W,
        GATHERDPS 0x92, GATHERDPD 0x92 | W, GATHERQPS 0x93, GATHERQPD 0x93 | W,
        PDPBUSD 0x50, PDPBUSDS 0x51, PDPWSSD 0x52, PDPWSSDS 0x53,
    }
    VECTOR | M38 | P66 | EVEX => {
        PABSQ 0x1F | W, PMULLQ 0x40 | W, PMINSQ 0x39 | W, PMINUQ 0x3B | W, PMAXSQ 0x3D | W, PMAXUQ 0x3F | W,
        PSLLVW 0x12 | W, PSRLVW 0x10 | W, PSRAVW 0x11 | W, PSRAVQ 0x46 | W,
        PROLVD 0x15, PROLVQ 0x15 | W, PRORVD 0x14, PRORVQ 0x14 | W,
        PBLENDMB 0x66, PBLENDMW 0x66 | W, PBLENDMD 0x64, PBLENDMQ 0x64 | W, BLENDMPS 0x65, BLENDMPD 0x65 | W,
        PERMB 0x8D, PERMW 0x8D | W, PERMQ 0x36 | W, PERMPD 0x16 | W, PMULTISHIFTQB 0x83 | W,
        PERMT2B 0x7D, PERMT2W 0x7D | W, PERMT2D 0x7E, PERMT2Q 0x7E | W, PERMT2PS 0x7F, PERMT2PD 0x7F | W,
        PLZCNTD 0x44, PLZCNTQ 0x44 | W, PCONFLICTD 0xC4, PCONFLICTQ 0xC4 | W,
        RCP14PS 0x4C, RCP14PD 0x4C | W, RSQRT14PS 0x4E, RSQRT14PD 0x4E | W,
        GETEXPPS 0x42, GETEXPPD 0x42 | W, SCALEFPS 0x2C, SCALEFPD 0x2C | W,
        RCP14SS 0x4D | L0, RCP14SD 0x4D | W | L0, RSQRT14SS 0x4F | L0, RSQRT14SD 0x4F | W | L0,
        GETEXPSS 0x43 | L0, GETEXPSD 0x43 | W | L0, SCALEFSS 0x2D | L0, SCALEFSD 0x2D | W | L0,
        BROADCASTI32X2 0x59 | M8, BROADCASTF32X4 0x1A | M16, BROADCASTF64X4 0x1B | W | M32,
        PCOMPRESSB 0x63 | M1, PCOMPRESSW 0x63 | W | M2, PCOMPRESSD 0x8B | M4, PCOMPRESSQ 0x8B | W | M8,
        PEXPANDB 0x62 | M1, PEXPANDW 0x62 | W | M2, PEXPANDD 0x89 | M4, PEXPANDQ 0x89 | W | M8,
    }
    VECTOR | M38 | PF3 | EVEX => {
        PMOVM2B 0x28, PMOVM2W 0x28 | W, PMOVM2D 0x38, PMOVM2Q 0x38 | W,
        PMOVB2M 0x29, PMOVW2M 0x29 | W, PMOVD2M 0x39, PMOVQ2M 0x39 | W,
        PMOVWB 0x30, PMOVDB 0x31, PMOVQB 0x32, PMOVDW 0x33, PMOVQW 0x34, PMOVQD 0x35,
        PMOVSWB 0x20, PMOVSDB 0x21, PMOVSQB 0x22, PMOVSDW 0x23, PMOVSQW 0x24, PMOVSQD 0x25,
        PMOVUSWB 0x10, PMOVUSDB 0x11, PMOVUSQB 0x12, PMOVUSDW 0x13, PMOVUSQW 0x14, PMOVUSQD 0x15,
    }
    VECTOR | M3A | P66 => {
        PALIGNR 0x0F, PERMQ_BY 0x00 | W, PERMPD_BY 0x01 | W, PERMILPS_BY 0x04, PERMILPD_BY 0x05 | EW,
        ROUNDPS 0x08, ROUNDPD 0x09 | EW, ROUNDSS 0x0A | L0 | M4, ROUNDSD 0x0B | EW | L0 | M8,
        EXTRACTF128 0x19, INSERTF128 0x18, INSERTPS 0x21 | L0,
        PEXTRB 0x14 | L0, PEXTRW 0x15 | L0, PEXTRD 0x16 | L0, PEXTRQ 0x16 | W | L0,
        PINSRB 0x20 | L0, PINSRD 0x22 | L0, PINSRQ 0x22 | W | L0,
        PCLMULQDQ_WIDE 0x44, GF2P8AFFINEQB 0xCE | W, GF2P8AFFINEINVQB 0xCF | W,
    }
    VECTOR | M3A | P66 | VEX => {
        BLENDPS 0x0C, BLENDPD 0x0D, PBLENDW 0x0E, PBLENDD 0x02, BLENDVPS 0x4A, BLENDVPD 0x4B, PBLENDVB 0x4C,
        DPPS 0x40, DPPD 0x41 | L0, MPSADBW 0x42, PERM2F128 0x06, PCLMULQDQ 0x44 | L0, AESKEYGENASSIST 0xDF | L0,
    }
    VECTOR | M3A | P66 | EVEX => {
        PCMPB 0x3F, PCMPUB 0x3E, PCMPW 0x3F | W, PCMPUW 0x3E | W, PCMPD 0x1F, PCMPUD 0x1E, PCMPQ 0x1F | W, PCMPUQ 0x1E | W,
        PTERNLOGD 0x25, ALIGND 0x03, ALIGNQ 0x03 | W, EXTRACTF64X4 0x1B | W, INSERTF64X4 0x1A | W,
        SHUFF32X4 0x23, SHUFF64X2 0x23 | W, RANGEPS 0x50, RANGEPD 0x50 | W, DBPSADBW 0x42,
        RNDSCALEPS 0x08, RNDSCALEPD 0x09 | W, REDUCEPS 0x56, REDUCEPD 0x56 | W, GETMANTPS 0x26, GETMANTPD 0x26 | W,
        FIXUPIMMPS 0x54, FIXUPIMMPD 0x54 | W, FPCLASSPS 0x66, FPCLASSPD 0x66 | W,
    }
    VECTOR | M3A | P66 | EVEX | L0 => {
        RNDSCALESS 0x0A, RNDSCALESD 0x0B | W, REDUCESS 0x57, REDUCESD 0x57 | W, GETMANTSS 0x27, GETMANTSD 0x27 | W,
        FIXUPIMMSS 0x55, FIXUPIMMSD 0x55 | W, FPCLASSSS 0x67, FPCLASSSD 0x67 | W, RANGESS 0x51, RANGESD 0x51 | W,
    }
}
