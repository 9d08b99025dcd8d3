//! The parser of listings, and what is concluded from a pair of them.

use jit_reports::Sides;
use jit_reports::listing::{Callee, Listing, ListingError, compare_costs, differ_by_chance, parse};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const NET_10: &str = "\
; Assembly listing for method App:Sum(int[]):int (Tier1)
; Emitting BLENDED_CODE for generic X64 + VEX on Unix
; rbp based frame

G_M000_IG01:                ;; offset=0x0000
       55                   push     rbp
       488D6C2410           lea      rbp, [rsp+0x10]
       48BF987333D3C67F0000 mov      rdi, 0x7FC6D3337398
; ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ (mov: 3) 32B boundary ...............................
                            align    [0 bytes for IG02]

G_M000_IG02:                ;; offset=0x0010
       038518FFFFFF         add      eax, dword ptr [rbp-0xE8]
       7CF8                 jl       SHORT G_M000_IG02
       C3                   ret

RWD00  \tdq\t3FD0000000000000h\t;         0.25

; Total bytes of code 25
";

/// The same code from an older, checked runtime, with other display settings.
const OLDER: &str = "\
; Assembly listing for method App:Sum(int[]):int
; Emitting BLENDED_CODE for X64 CPU with AVX - Unix
; Tier-1 compilation
; optimized code
; rbp based frame
;  V00 arg0         [V00,T00] (  3,  3   )     ref  ->  rdi
G_M41720_IG01:              ;; offset=0000H
       push     rbp
       lea      rbp, [rsp+10H]
       mov      rdi, 0xD1FFAB1E
\t\t\t\t\t\t;; size=16 bbWeight=1 PerfScore 1.75
G_M41720_IG02:
       add      eax, dword ptr [rbp-E8H]
       jl       SHORT G_M41720_IG02
       ret
RWD00  \tdq\t3FD0000000000000h
; Total bytes of code 25, prolog size 6, PerfScore 9.15, instruction count 6 (MethodHash=5d075d07) for method App:Sum
";

fn one(text: &str) -> Listing {
    let [listing] = parse(text).unwrap().try_into().unwrap();
    listing
}

fn stack_accesses(listing: &Listing) -> u64 {
    listing.metrics().stack_accesses
}

fn method(machine: &str, code: &str) -> Listing {
    let code: String = code.split(';').map(|line| format!("    {line}\n")).collect();
    one(&format!("; Assembly listing for method M()\n; Emitting {machine}\n{code}; Total bytes of code 9"))
}

#[test]
fn a_listing_gives_its_name_tier_and_metrics() {
    let listing = one(NET_10);
    assert_eq!(
        (listing.header.name.as_str(), listing.header.tier.as_str(), listing.header.is_min_opts()),
        ("App:Sum(int[]):int", "Tier1", false)
    );
    assert_eq!((listing.header.code_bytes, listing.instructions.len(), stack_accesses(&listing)), (Some(25), 6, 1));
    assert_eq!(stack_accesses(&one(&NET_10.replace("; rbp based", "; rsp based"))), 0);
    assert!(one(&NET_10.replace("(Tier1)", "(Instrumented Tier0)")).header.is_min_opts());
}

#[test]
fn versions_and_ways_of_saving_read_alike() {
    let flattened: String = NET_10.lines().map(|line| format!("{}\n", line.trim())).collect();
    let with_output =
        format!("Hello{}done\n", NET_10.replace("G_M000_IG02:", "mov along, says the program\nG_M000_IG02:"));
    for text in [OLDER, &NET_10.replace('\n', "\r\n"), &NET_10.replace('\n', "\r"), &flattened, &with_output] {
        assert_eq!(one(text), one(NET_10), "{text}");
    }
}

#[test]
fn addresses_tokens_and_guards_are_hidden_and_constants_are_not() {
    let guard = "mov rax, #;mov qword ptr [rbp-0x08], rax;call F;mov rcx, #;cmp qword ptr [rbp-0x08], rcx;je L;\
                 call CORINFO_HELP_FAIL_FAST";
    for (machine, code, values, is_hidden) in [
        ("X64 on Unix", "mov rdi, #", ["0x7F10C111F418", "0x7FC6C2400720"], true),
        ("X64 on Unix", "call [(reloc #)]", ["0x7f10c111f418", "0x7fc6c2400720"], true),
        ("X64 on Windows", "mov rcx, #", ["0x1F2A3400008", "0x7FFA12345678"], true),
        ("generic X86 on Windows", "mov ecx, #", ["0x5A41F28", "0x7B00A14"], true),
        ("ARM64 on Apple", "movz x0, ##;movk x0, #0x512 LSL #16;movk x0, #1 LSL #32", ["0x1238", "0xA0"], true),
        ("X64 on Unix", "mov edi, #;mov rsi, 0x7F10C111F418;call [CORINFO_HELP_STRCNS]", ["1", "0x3F5"], true),
        ("X64 on Unix", guard, ["0x5A1B2C3D4E5F6071", "0x11D2C3B4A59687"], true),
        ("X64 on Unix", "mov edi, #;call F", ["1", "0x3F5"], false),
        ("X64 on Unix", "mov rax, #", ["0x123456789", "0x123456788"], false),
        ("X64 on Unix", "mov rax, #", ["0x7FFFFFFFFFFF", "0x3FFFFFFFFFFF"], false),
        ("X64 on Windows", "mov rax, #", ["0xC92A69C000", "0xE8D4A51000"], false),
        ("ARM64 on Unix", "movz w0, ##;movk w0, #0x512 LSL #16", ["0x1238", "0xA0"], false),
    ] {
        let with = |value: &str| {
            let code = if machine.starts_with("ARM") {
                code.replace("##", &format!("#{value}"))
            } else {
                code.replace('#', value)
            };
            method(machine, &code)
        };
        assert_eq!(with(values[0]) == with(values[1]), is_hidden, "{machine}: {code} with {values:?}");
    }
}

#[test]
fn a_thread_statics_slot_is_hidden_and_its_field_offset_is_not() {
    let access = |slot: u32, field: u32| {
        let code = format!(
            "cmp dword ptr [rax], {slot};jle L;mov rdi, qword ptr [rax+0x08];mov rax, qword ptr [rdi+0x{:02X}];\
             test rax, rax;je L;mov rax, gword ptr [rax+0x{field:02X}];ret;\
             mov edi, {slot};call CORINFO_HELP_GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED",
            slot * 8
        );
        method("X64 on Unix", &code)
    };
    assert_eq!(access(2, 16), access(21, 16));
    assert_ne!(access(2, 16), access(2, 24));
}

#[test]
fn cut_off_and_interleaved_listings_are_not_trusted() {
    let (start, end) = NET_10.split_at(NET_10.find("G_M000_IG02:").unwrap());
    let sizes =
        |text: String| parse(&text).unwrap().iter().map(|listing| listing.header.code_bytes).collect::<Vec<_>>();
    assert_eq!(sizes(format!("{start}{NET_10}{start}")), [None, Some(25), None]);
    assert_eq!(sizes(format!("{start}{start}{end}{end}{NET_10}")), [None, None, Some(25)]);
    // The lines of the thread that was interrupted may lie in any listing that was printed meanwhile.
    assert_eq!(sizes(format!("{start}{NET_10}{start}{end}{end}{NET_10}")), [None, None, None, Some(25)]);
    assert_eq!(sizes(NET_10.replace("G_M000_IG02:", "G_M000_IG01:")), [None]);
}

#[test]
fn errors_name_the_line() {
    assert_eq!(parse(&NET_10.replace("code 25", "code many")), Err(ListingError::Size(19)));
    assert_eq!(parse(&NET_10.replace("push", &"x".repeat(2 << 20))), Err(ListingError::LongLine(6)));
    assert_eq!(parse("; Tally.Twice(Int32)\n  ret\n; Total bytes of code 1"), Err(ListingError::NoHeader(3)));
}

#[test]
fn padding_is_no_part_of_the_code() {
    let padded = NET_10.replace("[0 bytes for", "[7 bytes for").replace("code 25", "code 32");
    assert_eq!(one(&padded), one(NET_10));
}

#[test]
fn a_loop_is_found_through_the_jump_table_of_a_release_runtime() {
    let switch = |distance: &str| {
        let code = "G_M000_IG01:|lea rax, [reloc @RWD00]|lea rcx, G_M000_IG01|jmp rax|G_M000_IG02:|ret|G_M000_IG03:|\
                    jmp G_M000_IG01|RWD00 dd 00000010h ; case G_M000_IG02|dd #h ; case G_M000_IG03";
        let code = code.replace('|', "\n  ").replace('#', distance);
        one(&format!("; Assembly listing for method M()\n{code}\n; Total bytes of code 9"))
    };
    assert_eq!(switch("00000011").metrics().weighted_cost, 3 * 8 + 7 + 1);
    assert_eq!(switch("00000011"), switch("00000015"));
}

/// Two methods on x64, in which `@` stands for an address.
fn pair(base: &str, diff: &str) -> Sides<Listing> {
    Sides::new(base, diff).map(|code| method("X64 on Unix", &code.replace('@', "0x7FE289E6B058")))
}

#[test]
fn only_near_against_far_is_forgiven() {
    let near = "add rdi, qword ptr [(reloc @)];mov rax, rdi;ret";
    for (base, diff, is_chance) in [
        (near, "mov rax, @;add rdi, qword ptr [rax];mov rax, rdi;ret", true),
        ("mov eax, dword ptr [(reloc @)];add eax, 1", "mov rax, @;mov eax, dword ptr [rax];add eax, 1", true),
        ("lea rdi, [(reloc @)];call F", "mov rdi, @;call F", true),
        ("call [CORINFO_HELP_NEWFAST]", "call CORINFO_HELP_NEWFAST", true),
        ("call [CORINFO_HELP_NEWFAST]", "call CORINFO_HELP_BOX", false),
        (near, "mov rax, @;add rdi, qword ptr [rax+0x08];mov rax, rdi;ret", false),
        (near, "mov rax, @;add rdi, dword ptr [rax];mov rax, rdi;ret", false),
        (near, "mov rax, @;sub rdi, qword ptr [rax];mov rax, rdi;ret", false),
        (near, "mov rdi, @;add rdi, qword ptr [rdi];mov rax, rdi;ret", false),
        (near, "mov rcx, @;add rdi, qword ptr [(reloc @)];mov rax, rdi;ret", false),
        ("inc qword ptr [(reloc @)];mov rcx, rax", "mov rax, @;inc qword ptr [rax];mov rcx, rax", false),
        ("mov rax, @;inc qword ptr [rax]", "mov rcx, @;inc qword ptr [rcx]", false),
        ("inc qword ptr [A:x]", "mov rax, A:y;inc qword ptr [rax]", false),
        (near, near, false),
    ] {
        let verdicts = [differ_by_chance(&pair(base, diff)), differ_by_chance(&pair(diff, base))];
        assert_eq!(verdicts, [is_chance; 2], "{base} against {diff}");
    }
}

#[test]
fn a_callee_is_found_through_the_registers_that_hold_it() {
    for (code, expected) in [
        ("call qword ptr [A:F(int,long)]", Callee::Method("A:F(int,long)")),
        ("jmp A:F[int]()", Callee::Method("A:F[int]()")),
        ("mov rax, A:F();mov edi, 1;call qword ptr [rax]", Callee::Method("A:F()")),
        ("movz x1, #:abs_g0:A:F();movk x1, #:abs_g1:A:F();ldr x1, [x1];blr x1", Callee::Method("A:F()")),
        ("bl CORINFO_HELP_BOX", Callee::Helper("CORINFO_HELP_BOX")),
        ("mov rax, qword ptr [rax+0x40];call [rax+0x28]", Callee::Unknown { slot: 0x28 }),
    ] {
        assert_eq!(Vec::from_iter(method("code", code).calls().map(|call| call.callee)), [expected], "{code}");
    }
}

#[test]
fn a_fall_in_cost_is_judged_only_if_no_work_can_have_moved_into_a_callee() {
    let work = "div ecx;div ecx;div ecx;div ecx";
    let in_loop = |code: &str| format!("G_M000_IG01:;{code};jne G_M000_IG01");
    for (base, diff, is_judged) in [
        (work.into(), "nop".into(), true),
        (format!("{work};call A:F()"), "call [A:F()]".into(), true),
        (work.into(), "call CORINFO_HELP_CHECKED_ASSIGN_REF".into(), true),
        ("nop".into(), "call A:F()".into(), true),
        (work.into(), "call A:F()".into(), false),
        (work.into(), "jmp A:F()".into(), false),
        (work.into(), "call CORINFO_HELP_MEMCPY".into(), false),
        (format!("{work};call A:F()"), "call A:F();call A:F()".into(), false),
        (format!("{work};call A:F()"), in_loop("call A:F()"), false),
        ("call [rax+0x20];call [rax+0x20]".into(), String::from("call [rax+0x20]"), false),
    ] {
        assert_eq!(compare_costs(&pair(&base, &diff)).unjudged.is_none(), is_judged, "{base} against {diff}");
    }
}

#[test]
fn a_loop_in_place_of_recursion_is_not_judged() {
    for (callee, is_judged) in [("A:F()", false), ("A:G()", true)] {
        let mut listings = pair(&format!("div ecx;call {callee};ret"), "G_M000_IG01:;div ecx;jne G_M000_IG01;ret");
        listings.base.header.name = "A:F()".into();
        listings.diff.header.name = "A:F()".into();
        assert_eq!(compare_costs(&listings).unjudged.is_none(), is_judged, "{callee}");
    }
}

fn instruction() -> impl Strategy<Value = String> {
    "(mov|add|movz|movk|cmp|call) (eax|w0|rdi), (\\[rsp\\+0x[0-9A-F]{2}\\]|#?0x[0-9A-F]{1,12}( LSL #(16|32|99))?|G_M000_IG01)"
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damage_never_panics_or_invents_a_method(edits in prop::collection::vec((any::<prop::sample::Index>(), 0..9_usize, "\\PC{0,3}|\n"), 1..8)) {
        let mut text: Vec<char> = [NET_10, OLDER].concat().chars().collect();
        for (at, length, insertion) in edits {
            let start = at.index(text.len());
            text.splice(start..text.len().min(start + length), insertion.chars());
        }
        prop_assert!(parse(&String::from_iter(text)).unwrap_or_default().len() <= 2);
    }

    #[test]
    fn a_printed_listing_reads_back_as_itself(code in prop::collection::vec(instruction(), 1..12)) {
        let listing = method("code", &code.join(";"));
        prop_assert_eq!(listing.instructions.len(), code.len());
        prop_assert!(one(&listing.to_string()).reads_like(&listing));
        prop_assert!(Listing::read(&listing.code().to_string()).reads_like(&listing));
    }
}
