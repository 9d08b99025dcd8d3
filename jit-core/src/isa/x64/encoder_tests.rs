//! Every form of the encoder, against what LLVM's disassembler makes of the bytes.

use std::io::Write;
use std::process::{Command, Stdio};

use super::encoder::{
    ABSENT, Fields, Rm, VectorStyle, encode, encode_based, encode_between, encode_relative, encode_with_register,
};
use super::intrinsics::{AVX512, Form, ROUNDING_MODES, Recipe};
use super::opcodes::*;
use super::select::intrinsics::{entry_of, opcode_of};
use crate::backend::output::RelocationTarget;
use crate::ir::Type::{self, *};
use crate::isa::Architecture;
use crate::simd::{self, Intrinsic, Lane};

/// An opcode, and its instruction with `r`, `v` and `m` for the three fields, each followed by its size in bytes.
/// Capitals are vector registers, `k` is a mask, `a` is a bare address, and `i` is the immediate.
fn forms() -> Vec<(Opcode, String)> {
    let mut forms = Vec::new();
    let mut add = |opcode, text: &str| forms.push((opcode, text.to_owned()));
    for ty in [U8, U16, I32, I64] {
        let mut sized = |opcode, text: &str| add(opcode, &text.replace('#', &ty.size().to_string()));
        for (alu, name) in [
            (Alu::Add, "add"),
            (Alu::Or, "or"),
            (Alu::AddWithCarry, "adc"),
            (Alu::And, "and"),
            (Alu::Sub, "sub"),
            (Alu::Xor, "xor"),
            (Alu::Compare, "cmp"),
        ] {
            sized(alu.load(ty), &format!("{name} r# m#"));
            sized(alu.store(ty), &format!("{name} m# r#"));
            [1, 1000].into_iter().for_each(|value| sized(alu.immediate(ty, value), &format!("{name} m# i")));
        }
        let unary = [
            (NOT, "not"),
            (NEG, "neg"),
            (MUL, "mul"),
            (IMUL_WIDE, "imul"),
            (DIV, "div"),
            (IDIV, "idiv"),
            (INC, "inc"),
            (DEC, "dec"),
        ];
        unary.into_iter().for_each(|(opcode, name)| sized(opcode.sized(ty), &format!("{name} m#")));
        sized(store(ty), "mov m# r#");
        sized(MOV_IMMEDIATE.sized(ty), "mov m# i");
        sized(TEST.sized(ty), "test m# r#");
        sized(TEST_IMMEDIATE.sized(ty), "test m# i");
        sized(LOCK_XADD.sized(ty), "lock xadd m# r#");
        sized(LOCK_CMPXCHG.sized(ty), "lock cmpxchg m# r#");
    }
    let wide = [
        (MOV_LOAD, "mov r# m#"),
        (LEA, "lea r# a"),
        (IMUL, "imul r# m#"),
        (IMUL_BYTE, "imul r# m# i"),
        (IMUL_IMMEDIATE, "imul r# m# i"),
        (SHIFT_IMMEDIATE.digit(4), "shl m# i"),
        (SHIFT_BY_CL.digit(7), "sar m# cl"),
        (SHIFT_ONCE.digit(5), "shr m#"),
        (CMOV.plus(4), "cmove r# m#"),
        (BT, "bt m# r#"),
        (BSF, "bsf r# m#"),
        (BSR, "bsr r# m#"),
        (POPCNT, "popcnt r# m#"),
        (TZCNT, "tzcnt r# m#"),
        (LZCNT, "lzcnt r# m#"),
        (ANDN, "andn r# v# m#"),
        (SHLX, "shlx r# m# v#"),
        (SARX, "sarx r# m# v#"),
        (SHRX, "shrx r# m# v#"),
    ];
    for ty in [I32, I64] {
        wide.iter().for_each(|&(opcode, text)| add(opcode.wide(ty), &text.replace('#', &ty.size().to_string())));
    }
    let single = [
        (load(U8), "movzx r4 m1"),
        (load(I8), "movsx r4 m1"),
        (load(U16), "movzx r4 m2"),
        (load(I16), "movsx r4 m2"),
        (MOVSXD, "movsxd r8 m4"),
        (SET.plus(12), "setl m1"),
        (CALL, "call m8"),
        (JMP, "jmp m8"),
        (MOVD.memory(4), "movd R4 m4"),
        (MOVD_TO.wide(I64).memory(8), "movq m8 R8"),
        (PCMPEQD, "pcmpeqd R16 V16 M16"),
    ];
    single.into_iter().for_each(|(opcode, text)| add(opcode, text));
    for (ty, suffix) in [(F32, "ss"), (F64, "sd")] {
        let mut sized =
            |opcode, text: &str| add(opcode, &text.replace('#', &ty.size().to_string()).replace('%', suffix));
        let binary = [
            (ADDSS, ADDSD, "add"),
            (SUBSS, SUBSD, "sub"),
            (MULSS, MULSD, "mul"),
            (DIVSS, DIVSD, "div"),
            (MINSS, MINSD, "min"),
            (MAXSS, MAXSD, "max"),
            (SQRTSS, SQRTSD, "sqrt"),
        ];
        for (single, double, name) in binary {
            sized(scalar(ty, single, double), &format!("{name}% R# V# M#"));
        }
        sized(ucomis(ty), "ucomi% R# M#");
        sized(round(ty).with(Encoding::NO_EVEX), "round% R# V# M# i");
        sized(from_integer(ty, I32), "cvtsi2% R# V# m4");
        sized(from_integer(ty, I64), "cvtsi2% R# V# m8");
        sized(truncate_to_integer(ty, I64), "cvtt%2si r8 M#");
    }
    for ty in [V128, V256, V512] {
        let packed = [
            (load(ty), "movups R# M#"),
            (store(ty), "movups M# R#"),
            (MOVAPS, "movaps R# M#"),
            (MOVAPS_STORE, "movaps M# R#"),
            (XORPS, "xorps R# V# M#"),
            (ANDPS, "andps R# V# M#"),
        ];
        packed.into_iter().for_each(|(opcode, text)| add(opcode.over(ty), &text.replace('#', &ty.size().to_string())));
    }
    forms
}

fn general(number: u8, size: u32) -> String {
    const NAMES: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
    match (NAMES.get(usize::from(number)), size) {
        (None, _) => format!("r{number}{}", ["b", "w", "d", ""][size.ilog2() as usize]),
        (Some(name), 1) => format!("{}l", name.trim_end_matches('x')),
        (Some(name), _) => format!("{}{name}", ["", "e", "r"][size.ilog2() as usize - 1]),
    }
}

fn address(base: u8, index: u8, scale: u8, offset: i32) -> String {
    let scale = if scale == 1 { String::new() } else { format!("{scale}*") };
    let index = if index == ABSENT { String::new() } else { format!(" + {scale}{}", general(index, 8)) };
    let offset =
        if offset == 0 { String::new() } else { format!(" {} {}", if offset < 0 { '-' } else { '+' }, offset.abs()) };
    format!("[{}{index}{offset}]", general(base, 8))
}

/// The instruction as LLVM prints it, unless the fields do not suit the form.
fn expected(opcode: Opcode, template: &str, fields: &Fields, style: VectorStyle) -> Option<String> {
    let avx = style == VectorStyle::Avx;
    let is_vector = opcode.encoding.contains(Encoding::VECTOR);
    let legacy = !opcode.encoding.intersects(Encoding::VECTOR | Encoding::NEEDS_VEX);
    let evex = avx && is_vector && !opcode.encoding.contains(Encoding::NO_EVEX);
    let (locked, template) = template.strip_prefix("lock ").map_or((false, template), |rest| (true, rest));
    let (name, operands) = template.split_once(' ')?;
    let register = |kind: char, number: u8, size: u32| match kind.is_uppercase() {
        true => (number < 16 || evex).then(|| format!("{}mm{number}", ["x", "y", "z"][size as usize / 32])),
        false => (number < 16 || legacy).then(|| general(number, size)),
    };
    let mut texts = Vec::new();
    for operand in operands.split(' ').filter(|operand| avx || !operand.starts_with('V')) {
        let kind = operand.chars().next()?;
        let size = operand[1..].parse().unwrap_or(0);
        texts.push(match (kind.to_ascii_lowercase(), fields.rm) {
            ('r', _) => register(kind, fields.reg, size)?,
            ('v', _) => register(kind, fields.vvvv, size)?,
            ('m', Rm::Reg(number)) if !locked => register(kind, number, size)?,
            ('m' | 'a', Rm::Memory { base, index, scale, offset }) if legacy || (base | index) & 16 == 0 => {
                let width = (size > 0).then(|| {
                    ["byte", "word", "dword", "qword", "xmmword", "ymmword", "zmmword"][size.ilog2() as usize]
                });
                width.map_or(String::new(), |width| format!("{width} ptr ")) + &address(base, index, scale, offset)
            }
            ('i', _) => fields.immediate.to_string(),
            ('c', _) => operand.to_owned(),
            _ => return None,
        });
    }
    let prefix = if locked { "lock " } else { ["", "v"][usize::from(avx && is_vector)] };
    (avx || opcode.length == 0).then(|| format!("{prefix}{name} {}", texts.join(", ")))
}

fn cases() -> Vec<(Vec<u8>, String)> {
    let mut places: Vec<_> = [0, 6, 9, 20, 31].map(Rm::Reg).into();
    for (base, offset) in
        [(0, 0), (4, 0), (5, 0), (12, 8), (13, 0), (3, -128), (7, 128), (1, 4096), (20, 0), (29, 0), (2, 100_001)]
    {
        places.push(Rm::at(base, offset));
        places.extend([(1, 1), (12, 4), (28, 8)].map(|(index, scale)| Rm::Memory { base, index, scale, offset }));
    }
    let mut cases = Vec::new();
    for ((opcode, template), style) in
        forms().into_iter().flat_map(|form| [(form.clone(), VectorStyle::Avx), (form, VectorStyle::Sse)])
    {
        let has_third = template.contains(" v") || template.contains(" V");
        for (&rm, (reg, vvvv)) in
            places.iter().flat_map(|rm| [(1, 2), (7, 11), (14, 27), (25, 3)].map(|pair| (rm, pair)))
        {
            let fields = Fields { vvvv: if has_third { vvvv } else { 0 }, immediate: 5, ..Fields::new(reg, rm) };
            if let Some(text) = expected(opcode, &template, &fields, style) {
                let mut bytes = Vec::new();
                encode(&mut bytes, style, opcode, &fields);
                cases.push((bytes, text));
            }
        }
    }
    for (opcode, name, ty) in
        [(PUSH, "push", I64), (POP, "pop", I64), (BSWAP, "bswap", I32), (BSWAP.wide(I64), "bswap", I64)]
    {
        // Only callee-saved registers are pushed.
        for number in 0..if opcode.map == Map::One { 16 } else { 32 } {
            let mut bytes = Vec::new();
            encode_with_register(&mut bytes, opcode, number);
            cases.push((bytes, format!("{name} {}", general(number, Type::size(ty)))));
        }
    }
    cases
}

#[test]
fn the_quick_encoders_agree_with_the_general_one() {
    for (opcode, reg, rm) in
        [I32, I64].into_iter().flat_map(|ty| (0..256).map(move |pair| (LEA.short(ty), pair / 16, pair % 16)))
    {
        let mut quick = Vec::new();
        let mut general = Vec::new();
        encode_relative(&mut quick, opcode, reg);
        encode(
            &mut general,
            VectorStyle::Sse,
            opcode.opcode(),
            &Fields::new(reg as u8, Rm::Relative(RelocationTarget::Data(0))),
        );
        assert_eq!(quick, general, "{opcode:?} {reg}");
        for offset in [None].into_iter().chain([0, 1, 127, 128, -128, -129, i32::MIN].map(Some)) {
            let mut quick = Vec::new();
            let mut general = Vec::new();
            match offset {
                Some(offset) => encode_based(&mut quick, opcode, reg, rm, offset),
                None => encode_between(&mut quick, opcode, reg, rm),
            }
            let place = offset.map_or(Rm::Reg(rm as u8), |offset| Rm::at(rm as u8, offset));
            encode(&mut general, VectorStyle::Sse, opcode.opcode(), &Fields::new(reg as u8, place));
            assert_eq!(quick, general, "{opcode:?} {reg} {place:?}");
        }
    }
}

/// LLVM's text for each instruction.
fn disassemble<'c>(instructions: impl Iterator<Item = &'c Vec<u8>>) -> Vec<String> {
    let input: String = instructions.flatten().map(|byte| format!("{byte}\n")).collect();
    let arguments = ["--disassemble", "--triple=x86_64", "--output-asm-variant=1"];
    let mut llvm =
        Command::new("llvm-mc-19").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    // It reads all of its input before it writes anything.
    llvm.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = String::from_utf8(llvm.wait_with_output().unwrap().stdout).unwrap();
    let words =
        |line: &str| line.split('#').next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    let listing =
        output.lines().map(words).filter(|line| !line.is_empty() && line != ".text").collect::<Vec<_>>().join("\n");
    // LLVM shows the empty index that r20 and r28 need as a base.
    listing.replace("lock\n", "lock ").replace(" + riz", "").lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs llvm-mc-19"]
fn llvm_reads_every_form_as_it_was_meant() {
    let cases = cases();
    let listing = disassemble(cases.iter().map(|(bytes, _)| bytes));
    for ((bytes, text), line) in cases.iter().zip(&listing) {
        assert_eq!(line, text, "{bytes:02x?}");
    }
    assert_eq!(listing.len(), cases.len());
}

/// The instructions that have another name under EVEX.
const EVEX_NAMES: &[(&str, &str)] = &[
    ("pandd", "pand"),
    ("pandnd", "pandn"),
    ("pord", "por"),
    ("pxord", "pxor"),
    ("rndscaleps", "roundps"),
    ("rndscalepd", "roundpd"),
    ("rndscaless", "roundss"),
    ("rndscalesd", "roundsd"),
    ("extractf32x4", "extractf128"),
    ("insertf32x4", "insertf128"),
    ("broadcastf32x4", "broadcastf128"),
];

const OFFSET: i32 = 64;
/// The immediate of the rows that embed a rounding mode.
const ROUND_UP: u16 = 10;

/// Each row of the intrinsics' table, for each lane type, under VEX and under EVEX.
fn intrinsic_cases() -> Vec<(Vec<u8>, Intrinsic)> {
    // No instruction has an alias for this immediate.
    const IMMEDIATE: i32 = 0x2A;
    let mut cases = Vec::new();
    let rows = simd::table(Architecture::X64).rows;
    for (id, lane) in (0..rows.len() as u16).flat_map(|id| Lane::ALL.map(|lane| (id, lane))) {
        for size in [V256, V512] {
            let intrinsic = Intrinsic { architecture: Architecture::X64, id, size, lane, immediate: ROUND_UP };
            // Converting 32 bits to a double is exact, so only the form for 64 bits takes a rounding mode.
            let opcode = opcode_of(intrinsic, if intrinsic.row().immediates == ROUNDING_MODES { I64 } else { I32 });
            // A method that reaches memory has a form for 512 bits only if the runtime's AVX-512 classes have it.
            let is_narrow_access = intrinsic.row().operands.contains('p') && intrinsic.row().families & AVX512 == 0;
            let lacks_evex = is_narrow_access
                || opcode.encoding.contains(Encoding::NO_EVEX)
                || !opcode.encoding.contains(Encoding::VECTOR);
            let needs_512_bits = matches!(
                intrinsic.row().name,
                "ExtractVector256" | "InsertVector256" | "BroadcastVector256ToVector512"
            );
            if !intrinsic.row().has_lane(lane) || if size == V512 { lacks_evex } else { needs_512_bits } {
                continue;
            }
            let rm = match Recipe::of(intrinsic.row()).form {
                Form::Gather => Rm::Memory { base: 0, index: 2, scale: 1, offset: 0 },
                Form::StoreBytes | Form::WideMultiply => Rm::Reg(0),
                // Under EVEX, this comes out right only if the table knows how much memory the instruction covers.
                _ if intrinsic.row().operands.contains('p') => Rm::at(0, OFFSET),
                _ => Rm::Reg(0),
            };
            let mut bytes = Vec::new();
            let opcode = if size == V512 { opcode.with(Encoding::NEEDS_EVEX) } else { opcode };
            encode(&mut bytes, VectorStyle::Avx, opcode, &Fields { immediate: IMMEDIATE, ..Fields::new(1, rm) });
            cases.push((bytes, intrinsic));
        }
    }
    cases
}

#[test]
#[ignore = "needs llvm-mc-19"]
fn llvm_reads_every_row_as_the_instruction_that_it_names() {
    let cases = intrinsic_cases();
    let listing = disassemble(cases.iter().map(|(bytes, _)| bytes));
    for ((bytes, intrinsic), line) in cases.iter().zip(&listing) {
        assert!(
            !line.contains("[rax + ") || line.contains(&format!("+ {OFFSET}]")) || line.contains("gather"),
            "{line}"
        );
        assert_eq!(line.contains("{ru-sae}"), intrinsic.row().immediates == ROUNDING_MODES, "{line}");
        let read = line
            .trim_start_matches("{evex} ")
            .trim_start_matches("{vex} ")
            .split(' ')
            .next()
            .unwrap_or_default()
            .trim_start_matches('v');
        let under_vex = EVEX_NAMES.iter().find(|names| names.0 == read).map_or(read, |names| names.1);
        let mut names = MNEMONICS
            .iter()
            .filter(|(_, entry)| *entry == entry_of(*intrinsic))
            .flat_map(|(name, _)| name.split('_').next());
        assert!(
            names.any(|name| name.eq_ignore_ascii_case(read) || name.eq_ignore_ascii_case(under_vex)),
            "{intrinsic:?} is {bytes:02x?}: {line}"
        );
    }
    assert_eq!(listing.len(), cases.len());
}
