//! Metrics and listings of small pieces of code. The bytes are llvm-mc's for the assembly beside them.

use std::sync::LazyLock;

use jit_ee::server::{Relocation, Section, Target as Destination};
use jit_ee::{EhClause, ModuleHandle, RelocKind, Token};
use jit_reports::listing::{Bank, Listing, Memory, OperandKind, Register, Value};
use jit_reports::{ContextId, Sides};

use super::*;

const CALLEE: u64 = 0x7F00_0000_1000;
const OTHER_CELL_OF_CALLEE: u64 = 0x7F00_0000_1008;

fn code(hex: &str) -> Code {
    let digits: Vec<u8> = hex.bytes().filter(u8::is_ascii_hexdigit).collect();
    let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap();
    Code { bytes: digits.chunks(2).map(byte).collect(), ..Code::default() }
}

fn relocated(hex: &str, offset: u32, kind: RelocKind, address: u64) -> Code {
    let relocation =
        Relocation { section: Section::Code, offset, kind, target: Destination::External(address), delta: 0 };
    Code { relocations: vec![relocation], ..code(hex) }
}

static NO_HELPERS: LazyLock<Helpers> = LazyLock::new(Helpers::default);

fn measure(code: &Code, target: Target) -> Metrics {
    super::measure(code, target, &NO_HELPERS)
}

struct TestNames;

impl Names for TestNames {
    fn address(&self, address: u64) -> Option<String> {
        [CALLEE, OTHER_CELL_OF_CALLEE].contains(&address).then(|| "C:F(int)".into())
    }

    fn literal(&self, _: ModuleHandle, _: Token) -> Option<String> {
        None
    }

    fn caught_class(&self, _: Token) -> Option<String> {
        None
    }

    fn is_address(&self, value: u64) -> bool {
        value >= CALLEE
    }
}

fn disassembler(code: &Code, target: Target, addresses: Addresses) -> Disassembler<'_> {
    Disassembler { code, target, helpers: &NO_HELPERS, names: &TestNames, addresses }
}

fn listing(code: &Code, target: Target, addresses: Addresses) -> Listing {
    disassembler(code, target, addresses).listing(&ContextId::default(), Detail::Instructions)
}

/// The lines that are neither blank nor commentary, with single spaces.
fn lines(code: &Code, target: Target, addresses: Addresses) -> Vec<String> {
    let text = listing(code, target, addresses).to_string();
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with(';'));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn difference(base: &Code, diff: &Code) -> Option<String> {
    let listings = Sides::new(base, diff);
    let listings = listings.map(|code| disassembler(code, Target::X64, Addresses::Exact));
    Disassembler::differing(&listings, &ContextId::default()).map(|listings| listings.diff.to_string())
}

#[test]
fn rbp_is_the_frame_only_once_it_is_derived_from_rsp() {
    // push rbp; [mov rbp, rsp;] mov eax, [rbp-4]; lea rax, [rsp+8]; add [rsp], eax; pop rbp; ret
    let accesses =
        |frame| measure(&code(&format!("55 {frame} 8B45FC 488D442408 010424 5D C3")), Target::X64).stack_accesses;
    assert_eq!((accesses("4889E5"), accesses("")), (2, 1));
}

#[test]
fn each_loop_multiplies_the_cost() {
    // outer: inc eax; inner: dec ecx; jne inner; dec edx; jne outer; ret
    let nested = measure(&code("FFC0 FFC9 75FC FFCA 75F6 C3"), Target::X64);
    assert_eq!((nested.instructions, nested.weighted_cost), (6, 3 * 8 + 2 * 64 + 1));
}

#[test]
fn a_short_no_op_counts_unless_it_aligns_a_loop() {
    // movabs rax, 0; mov eax, 0; nop; head: call rax; nop; jne head
    assert_eq!(measure(&code("48B80000000000000000 B800000000 90 FFD0 90 75FB"), Target::X64).instructions, 5);
}

#[test]
fn a_cold_block_that_jumps_back_is_no_loop() {
    // jne cold; back: ret; cold: inc eax; jmp back
    assert_eq!(measure(&code("7501 C3 FFC0 EBFB"), Target::X64).weighted_cost, 3);
}

#[test]
fn a_path_that_throws_costs_nothing_and_takes_nothing_from_the_other() {
    // jne throw; div ecx; ret; throw: div ecx; int3
    assert_eq!(measure(&code("7503 F7F1 C3 F7F1 CC"), Target::X64).weighted_cost, 1 + 16 + 1);
}

#[test]
fn a_loop_is_found_through_a_switch() {
    // top: lea rcx, [table]; lea rdx, [top]; jmp rax; case 1: ret; case 0: jmp top
    let table = Relocation {
        section: Section::Code,
        offset: 3,
        kind: RelocKind::REL32,
        target: Destination::Own(Section::Data, 0),
        delta: 0,
    };
    let data = vec![17, 0, 0, 0, 16, 0, 0, 0, 0, 0, 0, 0];
    let code = Code { data, relocations: vec![table], ..code("488D0D00000000 488D15F2FFFFFF FFE0 C3 EBED") };
    assert_eq!(measure(&code, Target::X64).weighted_cost, 3 * 8 + 7 + 1);
    let expected = ["RWD00 dd G_M000_IG03 - G_M000_IG01", "RWD04 dd G_M000_IG02 - G_M000_IG01", "RWD08 dd 00000000h"];
    assert!(lines(&code, Target::X64, Addresses::Exact).ends_with(&expected.map(String::from)));
}

#[test]
fn a_loop_with_two_entries_is_one_loop() {
    // je b; a: inc eax; b: jne a; jne b; ret
    // The exit's branch runs 8 times, and half of the runs of `b` lead there.
    assert_eq!(measure(&code("7402 FFC0 75FC 75FC C3"), Target::X64).weighted_cost, 1 + 8 + 16 + 8 + 1);
}

#[test]
fn a_loop_that_is_left_only_from_its_inner_loop_is_that_loop() {
    // reload: mov ecx, [rdi]; next: dec edx; je done; cmp ecx, edx; jg next; jmp reload; done: ret
    let cost = measure(&code("8B0F FFCA 7406 39D1 7FF8 EBF4 C3"), Target::X64).weighted_cost;
    assert!((cost as f64 - (2.0 * 4.5 + 2.0 * 8.0 + 2.0 * 7.0 + 3.5 + 1.0)).abs() < 1.0, "{cost}");
}

#[test]
fn dead_code_costs_nothing_and_is_no_entry_into_a_loop() {
    // outer: jmp test; [padding, or inc eax;] body: inc eax; test: jl body; dec edx; jne outer; ret
    for dead in ["6690", "FFC0"] {
        let metrics = measure(&code(&format!("EB04 {dead} FFC0 7CFC FFCA 75F4 C3")), Target::X64);
        assert_eq!(metrics.weighted_cost, 3 * 8 + 64 + 56 + 1);
    }
}

#[test]
fn a_handler_counts_a_little_and_leaves_the_loop_that_it_resumes_alone() {
    // outer: inc eax; inner: dec ecx; resume: jne inner; jl outer; ret; handler: div ecx; lea rax, [resume]; ret
    let plain = code("FFC0 FFC9 75FC 7CF8 C3 F7F1 488D05F2FFFFFF C3");
    let clause = EhClause { try_length: 4, handler_offset: 9, handler_length: 19, ..EhClause::default() };
    assert_eq!(
        measure(&Code { eh_clauses: vec![clause], ..plain.clone() }, Target::X64).weighted_cost,
        2 * 8 + 2 * 64 + 2
    );
    assert_eq!(measure(&plain, Target::X64).weighted_cost, 2 * 8 + 2 * 64 + 1);
}

#[test]
fn operands_are_typed() {
    // mov r20w, [r8+r16*2+0x10]; add dword ptr [rbp-4], -2
    let listing = listing(&code("66D5618B644010 8345FCFE"), Target::X64Apx, Addresses::Exact);
    let general = |number, bytes| Register { bank: Bank::X64, number, bytes };
    let memory = |base, index, offset| {
        OperandKind::Memory(Memory { base: Some(base), index, displacement: Value::Constant(offset) })
    };
    let expected = [
        OperandKind::Register(general(20, 2)),
        memory(general(8, 8), Some(general(16, 8)), 16),
        memory(Register::RBP, None, -4),
        OperandKind::Value(Value::Constant(-2)),
    ];
    assert_eq!(kinds(&listing), expected);
}

fn kinds(listing: &Listing) -> Vec<OperandKind> {
    listing
        .instructions
        .iter()
        .flat_map(|instruction| &instruction.operands)
        .map(|operand| operand.kind.clone())
        .collect()
}

/// The decoder and the parser share no code that gives operands or effects, so each checks the other.
#[test]
fn recorded_code_means_the_same_when_it_is_read_back_from_text() {
    let collection = crate::engine::corpus::open_collection(None).unwrap();
    let mut reader = collection.reader();
    for index in 0..collection.len() {
        let context = reader.context(index).unwrap();
        let code = &context.recorded().unwrap().code;
        let names = ContextNames::new(&context, []);
        let helpers = &Helpers::of(&context);
        let disassembler =
            Disassembler { code, target: Target::X64, helpers, names: &names, addresses: Addresses::Exact };
        let listing = disassembler.listing(&ContextId::default(), Detail::Encodings);
        let text = listing.to_string();
        let read = Listing::read(&text);
        let measured = super::measure(code, Target::X64, helpers);
        assert!(read.reads_like(&listing), "{text}");
        for (read, decoded) in kinds(&read).iter().zip(kinds(&listing)) {
            assert_eq!(*read, decoded, "{text}");
        }
        assert_eq!([read.metrics(), listing.metrics()], [measured.clone(), measured], "{text}");
    }
}

#[test]
fn x64_listings_name_labels_callees_and_handles() {
    let code = relocated(
        "FF1500000000 48BF00100000007F0000 48BE00200000007F0000 75E4 0F1F00 C3 0F",
        2,
        RelocKind::REL32,
        CALLEE,
    );
    let mut expected = [
        "G_M000_IG01:",
        "call qword ptr [C:F(int)]",
        "mov rdi, C:F(int)",
        "mov rsi, 0x7F0000002000",
        "jne G_M000_IG01",
        "align [3 bytes]",
        "ret",
        "G_M000_IG02:",
        "(bad) 0F",
    ];
    assert_eq!(lines(&code, Target::X64, Addresses::Exact), expected);
    expected[3] = "mov rsi, 0xD1FFAB1E";
    assert_eq!(lines(&code, Target::X64, Addresses::Hidden), expected);
}

#[track_caller]
fn assert_reads_as(rows: &[(&str, &str)]) {
    let code = code(&rows.iter().map(|row| row.0).collect::<String>());
    assert_eq!(lines(&code, Target::X64Apx, Addresses::Exact)[1..], rows.iter().map(|row| row.1).collect::<Vec<_>>());
    let metrics = measure(&code, Target::X64Apx);
    assert_eq!((metrics.instructions, metrics.stack_accesses, metrics.counters.len()), (rows.len() as u64, 1, 0));
}

#[test]
fn apx_registers_are_read() {
    assert_reads_as(&[
        ("D55C89F8", "mov r16, r31"),
        ("D54501C0", "add r8d, r24d"),
        ("D5D1B6C9", "movzx r17d, r25b"),
        ("66D5618B644010", "mov r20w, word ptr [r8+r16*2+0x10]"),
        ("D5398D0424", "lea rax, [r28+r20]"),
        ("D568892CE4", "mov qword ptr [rsp+r20*8], r21"),
        ("D51156", "push r30"),
        ("D5596B5D0003", "imul r19, qword ptr [r29], 3"),
        ("62A97848100C9A", "vmovups zmm17, zmmword ptr [r18+r27*4]"),
        ("62D9EF082ACA", "vcvtsi2sd xmm1, xmm2, r26"),
        ("62A1FF082CFC", "vcvttsd2si r23, xmm20"),
        ("D510FFD0", "call r16"),
    ]);
}

#[test]
#[cfg(feature = "xed")]
fn xed_reads_the_rest_of_apx() {
    assert_reads_as(&[
        ("62F4FC1003442408", "add r16, rax, qword ptr [rsp+0x8]"),
        ("62FC6418FFF1", "push2 rbx, r17"),
        ("62F4FC0C01C8", "add{nf} rax, rcx"),
    ]);
}

#[test]
fn arm64_listings_name_labels_callees_and_handles() {
    let code = relocated(
        "000082D2 00E0CFF2 00000094 A10B40F9 E0A340A5 60FFFFB5 C0035FD6",
        8,
        RelocKind::ARM64_BRANCH26,
        CALLEE,
    );
    let expected = [
        "G_M000_IG01:",
        "movz x0, #:abs_g0:C:F(int)",
        "movk x0, #:abs_g2:C:F(int)",
        "bl C:F(int)",
        "ldr x1, [x29, #0x10]",
        "ld1w {z0.s}, p0/z, [sp]",
        "cbnz x0, G_M000_IG01",
        "ret",
    ];
    assert_eq!(lines(&code, Target::Arm64Sve, Addresses::Exact), expected);
    let metrics = measure(&code, Target::Arm64Sve);
    assert_eq!((metrics.instructions, metrics.stack_accesses, metrics.weighted_cost), (7, 2, 11 * 8 + 1));
}

#[test]
fn two_addresses_of_one_thing_are_no_difference() {
    let call = |address| relocated("FF1500000000 C3", 2, RelocKind::REL32, address);
    assert_eq!(difference(&call(CALLEE), &call(OTHER_CELL_OF_CALLEE)), None);
    assert!(difference(&call(CALLEE), &call(0x1234)).unwrap().contains("[0x1234]"));
}

#[test]
fn a_difference_beyond_the_instructions_is_shown() {
    let plain = code("4889E5 C3");
    assert!(difference(&plain, &Code { gc_info: vec![0xAB], ..plain.clone() }).unwrap().contains("GCInfo AB"));
    assert!(difference(&plain, &Code { data: vec![1, 0, 0, 0], ..plain.clone() }).unwrap().contains("00000001h"));
    assert!(difference(&plain, &code("488BEC C3")).unwrap().contains("rbp, rsp  (488BEC)"));
}

#[test]
fn any_bytes_can_be_listed() {
    let config =
        proptest::test_runner::Config { failure_persistence: None, ..proptest::test_runner::Config::with_cases(64) };
    let rng = proptest::test_runner::TestRng::deterministic_rng(config.rng_algorithm);
    let check = |bytes: Vec<u8>| {
        let code = Code { bytes, ..Code::default() };
        for target in [Target::X64, Target::X64Apx, Target::Arm64] {
            let scanned: u32 =
                Scan::new(&code, target, &NO_HELPERS).instructions.iter().map(|instruction| instruction.length).sum();
            assert_eq!(scanned as usize, code.bytes.len());
            let listing =
                disassembler(&code, target, Addresses::Exact).listing(&ContextId::default(), Detail::Encodings);
            assert_eq!(listing.metrics(), measure(&code, target));
            assert_eq!(Listing::read(&listing.to_string()).instructions.len(), listing.instructions.len());
        }
        Ok(())
    };
    let bytes = proptest::collection::vec(proptest::num::u8::ANY, 0..200);
    proptest::test_runner::TestRunner::new_with_rng(config, rng).run(&bytes, check).unwrap();
}
