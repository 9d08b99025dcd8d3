//! The parser of JitDisasm listings.

use jit_reports::listing::{Listing, ListingError, parse};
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

fn stack_accesses(listing: &Listing) -> usize {
    listing.instructions().filter(|instruction| listing.accesses_frame(instruction)).count()
}

fn method(machine: &str, code: &str) -> Listing {
    let code: String = code.split(';').map(|line| format!("    {line}\n")).collect();
    one(&format!("; Assembly listing for method M()\n; Emitting {machine}\n{code}; Total bytes of code 9"))
}

#[test]
fn a_listing_gives_its_name_tier_and_metrics() {
    let listing = one(NET_10);
    assert_eq!(
        (listing.name.as_str(), listing.tier.as_str(), listing.min_opts),
        ("App:Sum(int[]):int", "Tier1", false)
    );
    assert_eq!((listing.code_bytes, listing.instructions().count(), stack_accesses(&listing)), (Some(25), 6, 1));
    assert_eq!(stack_accesses(&one(&NET_10.replace("; rbp based", "; rsp based"))), 0);
    assert!(one(&NET_10.replace("(Tier1)", "(Instrumented Tier0)")).min_opts);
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
    let sizes = |text: String| parse(&text).unwrap().iter().map(|listing| listing.code_bytes).collect::<Vec<_>>();
    assert_eq!(sizes(format!("{start}{NET_10}{start}")), [None, Some(25), None]);
    assert_eq!(sizes(format!("{start}{start}{end}{end}{NET_10}")), [None, None, Some(25)]);
}

#[test]
fn errors_name_the_line() {
    assert_eq!(parse(&NET_10.replace("code 25", "code many")), Err(ListingError::Size(19)));
    assert_eq!(parse(&NET_10.replace("push", &"x".repeat(2 << 20))), Err(ListingError::LongLine(6)));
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
        prop_assert_eq!(listing.instructions().count(), code.len());
        prop_assert_eq!(one(&listing.to_string()), listing);
    }
}
