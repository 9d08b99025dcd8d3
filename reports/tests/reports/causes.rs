//! A change of each kind is planted in a small method, and must be found as that kind.

use jit_reports::causes::{Cause, Explanation, InlineDecision, explain};
use jit_reports::listing::Listing;
use jit_reports::{ContextPair, Format, Metric, Sides};
use serde_json::{Value, json};

use crate::formats::assert_contains;
use crate::sample::{self, Text};

/// `code` has its lines separated by semicolons, and `@L1` for a label.
fn listing(code: &str) -> Listing {
    Listing::read(&code.replace(';', "\n").replace("@L", "G_M000_IG0"))
}

fn explained(base: &str, diff: &str, decisions: Sides<&[InlineDecision]>) -> Explanation {
    explain(&Sides::new(base, diff).map(|code| listing(code)), decisions)
}

const CHECKED: &str = "cmp esi, dword ptr [rdi+8];jae @L2;mov eax, dword ptr [rdi+rsi*4+0x10];ret;@L2:;\
                       call CORINFO_HELP_RNGCHKFAIL;int3";

#[test]
fn each_kind_of_change_is_told_in_both_directions() {
    for (cause, base, diff) in [
        (
            Cause::Allocation,
            "mov eax, edi;ret",
            "mov rdi, System.Int32;call CORINFO_HELP_NEWSFAST;mov dword ptr [rax+8], ebx;ret",
        ),
        (Cause::RangeCheck, "mov eax, dword ptr [rdi+rsi*4+0x10];ret", CHECKED),
        (Cause::NullCheck, "call A:F();ret", "cmp byte ptr [rdi], al;call A:F();ret"),
        (Cause::NullCheck, "bl A:F();ret", "ldrb wzr, [x0];bl A:F();ret"),
        (Cause::IndirectCall, "call A:F();ret", "mov rax, qword ptr [rdi];call qword ptr [rax+0x20];ret"),
        (Cause::IndirectCall, "call A:F();ret", "lea r11, [cell of I:F()];call qword ptr [r11];ret"),
        (Cause::NullCheck, "ret", "cmp byte ptr [rdi+rcx], al;ret"),
        (Cause::TailCall, "jmp A:F()", "push rax;call A:F();pop rcx;ret"),
        (Cause::BlockCopy, "ret", "vxorps xmm0, xmm0, xmm0;vmovups ymmword ptr [rsi], ymm0;ret"),
        (Cause::MethodCall, "call A:F();ret", "call A:G();ret"),
        (Cause::HelperCall, "mov qword ptr [rdi], rsi;ret", "call CORINFO_HELP_CHECKED_ASSIGN_REF;ret"),
        (
            Cause::FrameTraffic,
            "add eax, esi;ret",
            "push rax;mov dword ptr [rsp], esi;add eax, dword ptr [rsp];pop rcx;ret",
        ),
        (Cause::BlockCopy, "ret", "vmovups ymm0, ymmword ptr [rsi];vmovups ymmword ptr [rsp], ymm0;ret"),
        (Cause::BlockCopy, "ret", "call CORINFO_HELP_BULK_WRITEBARRIER;ret"),
        (Cause::MemoryAccess, "add eax, eax;ret", "add eax, dword ptr [rdi];ret"),
        (Cause::RegisterMoves, "inc eax;ret", "mov eax, edi;inc eax;ret"),
        (Cause::VectorWidth, "vpaddd ymm0, ymm0, ymm1;ret", "vpaddd xmm0, xmm0, xmm1;vpaddd xmm2, xmm2, xmm3;ret"),
        (Cause::LoopShape, "inc eax;inc eax;ret", "@L1:;inc eax;dec ecx;jne @L1;ret"),
        (
            Cause::LoopShape,
            "imul edx, esi;@L1:;add eax, edx;jne @L1;ret",
            "@L1:;imul edx, esi;add eax, edx;jne @L1;ret",
        ),
        (
            Cause::LoopShape,
            "call qword ptr [rax+8];call qword ptr [rax+8];call qword ptr [rax+8];call qword ptr [rax+8];ret",
            "@L1:;call qword ptr [rax+8];dec ebx;jne @L1;ret",
        ),
        // A tail is duplicated, a loop is inverted, and a loop is peeled.
        (
            Cause::BlockOrder,
            "je @L1;inc edi;jmp @L2;@L1:;dec edi;@L2:;call CORINFO_HELP_NEWSFAST;call A:F();ret",
            "je @L1;inc edi;call CORINFO_HELP_NEWSFAST;call A:F();ret;@L1:;dec edi;call CORINFO_HELP_NEWSFAST;call A:F();ret",
        ),
        (
            Cause::LoopShape,
            "@L1:;call [rax+8];test al, al;je @L2;inc ebx;jmp @L1;@L2:;ret",
            "call [rax+8];test al, al;je @L2;@L1:;inc ebx;call [rax+8];test al, al;jne @L1;@L2:;ret",
        ),
        (
            Cause::LoopShape,
            "@L1:;call A:F();dec ebx;jne @L1;ret",
            "call A:F();dec ebx;je @L2;@L1:;call A:F();dec ebx;jne @L1;@L2:;ret",
        ),
        // A block that only reads differently is no lost copy.
        (
            Cause::InstructionChoice,
            "je @L1;xor eax, eax;inc eax;js @L2;ret;@L1:;xor eax, eax;inc eax;js @L2;@L2:;ret",
            "je @L1;xor eax, eax;inc eax;js @L2;ret;@L1:;xor eax, eax;lea eax, [rdi+1];js @L2;@L2:;ret",
        ),
        (
            Cause::BlockCopy,
            "mov eax, dword ptr [rsi+0xC];mov dword ptr [rdi], eax;ret",
            "lea rsi, [rsi+0xC];mov edx, 4;call System.SpanHelpers:Memmove(byref,byref,nuint);ret",
        ),
        (
            Cause::InstructionChoice,
            "cdq;mov ecx, 10;idiv ecx;ret",
            "movsxd rcx, eax;imul rcx, 0x66666667;sar rcx, 0x22;shr edx, 0x1F;add ecx, edx;sub eax, ecx;ret",
        ),
        // One path makes both calls, so the second is no copy.
        (
            Cause::MethodCall,
            "je @L1;call A:F();@L1:;js @L2;inc eax;@L2:;ret",
            "je @L1;call A:F();@L1:;js @L2;call A:F();@L2:;ret",
        ),
        (Cause::Branches, "inc eax;ret", "test edi, edi;je @L1;inc eax;@L1:;ret"),
        (Cause::BlockOrder, "je @L1;inc eax;ret;@L1:;neg eax;ret", "jne @L1;neg eax;ret;@L1:;inc eax;ret"),
        (
            Cause::BlockOrder,
            "push rbx;je @L1;inc eax;jmp @L2;@L1:;neg eax;@L2:;pop rbx;ret",
            "push rbx;je @L1;inc eax;pop rbx;ret;@L1:;neg eax;pop rbx;ret",
        ),
        (
            Cause::FrameTraffic,
            "ret",
            "mov rax, -0xC0;@L1:;vmovups ymmword ptr [rsp+rax+0xC0], ymm15;add rax, 0x20;jne @L1;ret",
        ),
        (Cause::InstructionChoice, "imul eax, edi, 3;ret", "lea eax, [rdi+rdi*2];ret"),
        (Cause::Constants, "mov eax, dword ptr [rsp+8];ret", "mov eax, dword ptr [rsp+0x10];ret"),
        (Cause::Constants, "ret;RWD00 dd 00000001h", "ret;RWD00 dd 00000002h"),
        (Cause::Registers, "add ecx, dword ptr [rdx];ret", "add esi, dword ptr [r8];ret"),
        (Cause::Metadata, "ret;GCInfo AB", "ret;GCInfo AC"),
        (
            Cause::Other,
            "add eax, 1;sub eax, 1;and eax, 1;or eax, 1;xor eax, 1",
            "neg eax;not eax;shl eax, 1;sar eax, 1",
        ),
    ] {
        for (base, diff) in [(base, diff), (diff, base)] {
            let found = explained(base, diff, Sides::default());
            assert_eq!(found.cause, cause, "{base} to {diff}: {:?}", found.details);
        }
    }
}

#[test]
fn a_detail_names_the_opcodes_and_the_other_causes() {
    let found = explained("imul eax, edi, 3;ret", "lea eax, [rdi+rdi*2];ret", Sides::default());
    assert_eq!(found.details[0].text, "imul -1, lea +1");
    let spills = "mov dword ptr [rsp], esi;".repeat(40);
    let found = explained("mov eax, dword ptr [rdi+rsi*4+0x10];ret", &(spills + CHECKED), Sides::default());
    assert_eq!(
        Vec::from_iter(found.details.iter().map(|detail| detail.cause)),
        [Cause::FrameTraffic, Cause::RangeCheck]
    );
}

fn decision(callee: &str, refusal: Option<&str>) -> InlineDecision {
    InlineDecision { callee: callee.into(), refusal: refusal.map(String::from) }
}

fn lost_inline() -> Explanation {
    let base = [decision("A:F[int]()", None), decision("A:Inner()", None), decision("A:Kept()", None)];
    let diff = [decision("A:F[int]()", Some("too many IL bytes")), decision("A:Kept()", None)];
    explained(CHECKED, "call A:F[int]();ret", Sides::new(&base, &diff))
}

#[test]
fn a_lost_inline_is_named_with_its_reason_and_without_its_own_inlinees() {
    let found = lost_inline();
    assert_eq!(
        (found.cause, found.details[0].text.as_str()),
        (Cause::NoLongerInlined, "A:F[int]() (too many IL bytes)")
    );
    assert_eq!((found.inlines.lost, found.inlines.gained), (vec!["A:F[int]()".to_owned()], vec![]));

    // A JIT with inlining turned off reports nothing, and its call is the evidence.
    let inlined = [decision("A:F()", None)];
    assert_eq!(explained("call A:F()", "inc eax", Sides::new(&[], &inlined)).cause, Cause::NewlyInlined);
    assert_eq!(explained("nop", "nop;inc eax", Sides::new(&[], &inlined)).cause, Cause::InstructionChoice);
}

#[test]
fn sites_are_counted_except_in_code_that_only_throws() {
    let code = "call CORINFO_HELP_NEWARR_1_VC;call A:F();mov rax, 0x7F0000001000;call rax;call [rax+0x20];\
                jae @L2;jae @L2;jb @L1;call CORINFO_HELP_RNGCHKFAIL;int3;@L1:;js @L3;jmp qword ptr [rax+8];\
                @L2:;call CORINFO_HELP_RNGCHKFAIL;int3;\
                @L3:;call CORINFO_HELP_NEWSFAST;call [rax+0x28];call CORINFO_HELP_THROW;int3";
    let metrics = listing(code).metrics();
    let sites = [Metric::Allocations, Metric::RangeChecks, Metric::Calls, Metric::IndirectCalls];
    assert_eq!(sites.map(|metric| metric.of(&metrics)), [1, 3, 5, 2].map(Some));
}

#[test]
fn every_format_leads_with_the_causes() {
    let pair = |context, name: &str, diff_bytes, explanation| ContextPair {
        explanation: Some(explanation),
        ..sample::pair(context, name, sample::compiled(100), sample::compiled(diff_bytes))
    };
    let moves = || explained("ret", "mov eax, edi;ret", Sides::default());
    let pairs = [
        pair(1, "B:M[int](int)", 60, lost_inline()),
        pair(2, "B:M[long](long)", 70, lost_inline()),
        pair(3, "B:N()", 110, lost_inline()),
        pair(4, "B:O()", 103, moves()),
    ];
    let comparison = sample::build(pairs, None);
    assert_contains(
        &comparison.plain(),
        &[
            "No longer inlined 3 -60 2 -70 1 +10",
            "Moves between registers 1 +3 0 0 1 +3",
            "No longer inlined 3 -60 A:F too many IL bytes",
            "-40.00% 2 1 B:M[int](int)",
        ],
    );
    for text in comparison.pages() {
        assert!(text.find("Causes").unwrap() < text.find("Totals").unwrap(), "{text}");
    }
    let json: Value = serde_json::from_str(&comparison.render(Format::Json)).unwrap();
    let first = &json["causes"][0];
    assert_eq!(
        [&first["cause"], &first["methods"], &first["code_bytes"]],
        [&json!("no_longer_inlined"), &json!(3), &json!(-60)]
    );
    assert_eq!(json["methods"][0]["inlines"]["lost"], json!(["A:F[int]()"]));
    assert_eq!(sample::read(&json.to_string()).plain(), comparison.plain());
}
