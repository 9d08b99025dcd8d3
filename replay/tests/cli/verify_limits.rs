//! Where two right compilers may differ, `verify` models the case or skips the method, and still finds the faults
//! beside it.

use std::sync::LazyLock;

use serde_json::Value;

use crate::harness::{Scratch, number};

const RYUJIT_AND_CORE: &str = "--base ryujit --diff core";
const CORE_AND_RYUJIT: &str = "--base core --diff ryujit";
const RETURN: &str = "C3";
const RETURN_ZERO: &str = "31C0 C3";
/// mov eax, [rsp - 16]
const RETURN_UNWRITTEN_STACK: &str = "8B4424F0 C3";

const LACKS_DATA: &str = "reads data of the recorded process that the recording lacks";
const STRAYS: &str = "reaches beyond the memory that it is given";

/// The bytes of a recording of `Unchecked.cs`.
static RECORDING: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let scratch = Scratch::new();
    scratch.compile_csharp("Unchecked.cs", "Unchecked.dll", "-target:library");
    scratch.run("collect -o u.jrc --pmi Unchecked.dll", 0);
    std::fs::read(scratch.path("u.jrc")).unwrap()
});

/// Options that make these bytes one side's code for every method.
fn emitting(side: &str, code: &str) -> String {
    format!(" --{side} test-jit.so --{side}-option Emit={}", code.replace(' ', ""))
}

fn both(base: &str, diff: &str) -> String {
    emitting("base", base) + &emitting("diff", diff)
}

struct Bench(Scratch);

impl Bench {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.build_test_jit();
        std::fs::write(scratch.path("u.jrc"), &*RECORDING).unwrap();
        Self(scratch)
    }

    #[track_caller]
    fn verify(&self, method: &str, jits: &str, status: i32) -> Value {
        let report = self.0.json(&format!("verify u.jrc -m {method} {jits}"), status);
        assert_eq!(number(&report["summary"]["contexts"]), 1, "{report:#}");
        report
    }

    #[track_caller]
    fn assert_agrees(&self, method: &str, jits: &str) {
        assert_eq!(self.verify(method, jits, 0)["summary"]["executed"], 1, "{method}");
    }

    #[track_caller]
    fn assert_skipped(&self, method: &str, jits: &str, reason: &str) {
        let report = self.verify(method, jits, 1);
        assert_eq!(report["skipped"][0]["reason"], reason, "{report:#}");
    }

    #[track_caller]
    fn mismatch(&self, method: &str, jits: &str) -> Value {
        let mut report = self.verify(method, jits, 1);
        assert_eq!(report["summary"]["mismatched"], 1, "{report:#}");
        report["methods"][0].take()
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn il_that_reads_past_a_variable_excuses_only_what_comes_from_the_stack() {
    let bench = Bench::new();
    for method in ["WidenAlways", "WidenSometimes"] {
        bench.assert_skipped(method, RYUJIT_AND_CORE, "reads a variable as a larger type");
    }
    bench.mismatch("WidenSometimes", &both(RETURN_ZERO, "B801000000 C3"));
    bench.mismatch("Narrow", &both(RETURN_ZERO, RETURN_UNWRITTEN_STACK));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_vector_of_objects_holds_no_references() {
    // movzx eax, byte [rsp + 8]
    let mismatch = Bench::new().mismatch("CountLanes", &both(RETURN_ZERO, "0FB6442408 C3"));
    assert_eq!(mismatch["input"], "arg0[0] = 1");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_pointer_that_the_il_does_not_pin_is_no_fault_of_the_gc_info() {
    let bench = Bench::new();
    // mov eax, [rdi], with no call before it.
    bench.assert_skipped(
        "ReadUnpinned",
        &emitting("base", "8B07 C3"),
        "keeps a pointer to memory that it has not pinned",
    );
    // mov dword [rdi], 1. The base side stores into the old copy.
    bench.assert_skipped("WriteUnpinned", &emitting("diff", "C70701000000 C3"), STRAYS);
    bench.mismatch("ReadUnpinned", &emitting("base", "8B07 FFC0 C3"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn what_a_local_happens_to_hold_and_where_an_object_lies_are_not_compared() {
    let bench = Bench::new();
    bench.assert_agrees("BoxOutput", RYUJIT_AND_CORE);
    bench.assert_agrees("BoxAfterHandle", RYUJIT_AND_CORE);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_long_loop_over_a_static_is_told_from_an_endless_one() {
    let bench = Bench::new();
    let jits = emitting("base", RETURN) + " --inputs 12";
    bench.assert_skipped("CountToBound", &jits, "runs for too long");
    assert_eq!(bench.mismatch("CountForEver", &jits)["diff"], "did not finish");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_made_up_table_is_a_guess_even_if_the_code_then_overruns_its_frame() {
    let bench = Bench::new();
    // The base sides know that every entry is 5.
    bench.assert_skipped("LookUp", &emitting("base", "B805000000 C3"), LACKS_DATA);
    bench.assert_skipped("StoreByTable", &emitting("base", RETURN), LACKS_DATA);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_buffer_that_is_overrun_only_on_a_made_up_result_is_no_mismatch() {
    let bench = Bench::new();
    bench.assert_skipped("StoreByCallee", &emitting("base", RETURN_ZERO), STRAYS);
    bench.mismatch("StoreByCallee", &emitting("base", "B801000000 C3"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_made_up_number_that_the_il_takes_for_a_reference_is_no_fault_of_the_gc_info() {
    // mov rax, [rdi]
    Bench::new().assert_skipped("HoldHandle", &emitting("diff", "488B07 C3"), LACKS_DATA);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_reference_from_beyond_the_inputs_is_no_fault_of_the_gc_info() {
    Bench::new().assert_skipped("HoldFarReference", &emitting("base", RETURN), STRAYS);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn small_fields_side_by_side_are_not_taken_for_a_pointer() {
    // An int of 1 or 2, and then bytes of 0 and 33.
    let mismatch = Bench::new().mismatch("Pack", &both("48B8 0100000000210000 C3", "48B8 0200000000210000 C3"));
    assert_eq!(mismatch["base"], format!("returned with result = {}", (33_u64 << 40) + 1));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn either_side_may_expand_what_the_other_leaves_to_a_helper() {
    let bench = Bench::new();
    for jits in [RYUJIT_AND_CORE, CORE_AND_RYUJIT] {
        let summary = &bench.0.json(&format!("verify u.jrc -m Expanded:* {jits}"), 0)["summary"];
        assert!(number(&summary["executed"]) >= 5 && summary["skipped"] == 0, "{summary}");
    }
    // Unless an argument is null, compares the class of the array's elements with that of the object.
    let fast_path = "B801000000 4885FF 7415 4885F6 7410 488B0F 488B4930 31C0 483B0E 0F94C0 90 C3";
    bench.assert_agrees("HasElementClass", &both("B801000000 C3", fast_path));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn the_inputs_get_past_a_test_for_the_likeliest_class() {
    let scratch = Scratch::new();
    scratch.build_jit("faulty_jit.c", "faulty.so");
    scratch.compile_csharp("Guarded.cs", "Guarded.dll", "");
    scratch.run("collect -o g.jrc -- dotnet Guarded.dll", 0);
    for jits in [RYUJIT_AND_CORE, CORE_AND_RYUJIT] {
        assert_eq!(scratch.json(&format!("verify g.jrc -m Guarded:Measure {jits}"), 0)["summary"]["skipped"], 0);
    }
    let report =
        scratch.json("verify g.jrc -m Guarded:Measure --base ryujit --diff faulty.so --diff-option Fault=Constant", 1);
    assert_eq!(report["methods"][0]["input"], "arg0 = new Square, arg1 = 0", "{report:#}");
}
