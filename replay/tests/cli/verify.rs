//! `verify` agrees with right code, and finds each kind of wrong code.

use serde_json::Value;

use crate::harness::{Scratch, number};

/// `int Shift(int, int, int)`: its arguments are in edi, esi and edx.
const THREE_INTS: &str = "-m Overlap:Shift";

/// Compares two pieces of machine code, each standing in for the one method that `selection` chooses.
fn compare(scratch: &Scratch, selection: &str, base: &str, diff: &str, status: i32) -> Value {
    let [base, diff] = [base, diff].map(|code| code.replace(' ', ""));
    let jits = format!("--base test-jit.so --diff test-jit.so --base-option Emit={base} --diff-option Emit={diff}");
    scratch.json(&format!("verify {selection} {jits}"), status)
}

#[track_caller]
fn mismatch(scratch: &Scratch, selection: &str, base: &str, diff: &str) -> [String; 3] {
    let report = compare(scratch, selection, base, diff, 1);
    assert_eq!(report["summary"]["mismatched"], 1);
    ["input", "base", "diff"].map(|key| report["methods"][0][key].as_str().unwrap().to_owned())
}

fn with_test_jit() -> Scratch {
    let scratch = Scratch::new();
    scratch.build_test_jit();
    scratch
}

#[test]
fn old_and_physical_promotion_behave_alike() {
    let summary = &Scratch::new().json("verify --inputs 16", 0)["summary"];
    assert!(number(&summary["executed"]) >= 100, "{summary}");
    let counted: u64 = ["identical", "executed", "skipped"].iter().map(|key| number(&summary[key])).sum();
    assert_eq!(counted, number(&summary["contexts"]));
    let by_reason: u64 = summary["skipped_by_reason"].as_object().unwrap().values().map(number).sum();
    assert_eq!(by_reason, number(&summary["skipped"]));
}

#[test]
fn a_wrong_result_comes_with_its_smallest_input_and_a_command_that_repeats_it() {
    let scratch = with_test_jit();
    // lea eax, [rdi+rsi] against mov eax, edi; or eax, esi
    let report = compare(&scratch, THREE_INTS, "8D0437 C3", "89F8 09F0 C3", 1);
    let method = &report["methods"][0];
    assert_eq!(method["input"], "arg0 = 1, arg1 = 1, arg2 = 0");
    assert_eq!([&method["base"], &method["diff"]], ["returned with result = 2", "returned with result = 1"]);
    let again = scratch.json(method["repro"].as_str().unwrap().strip_prefix("jit-replay").unwrap(), 1);
    assert_eq!(&again["methods"][0], method);
}

#[test]
fn each_way_to_go_wrong_is_named() {
    let scratch = with_test_jit();
    for (code, outcome) in [
        ("31DB 31C0 C3", "returned without restoring its caller's registers"), // xor ebx, ebx
        ("31C0 89442408 C3", "wrote into its caller's frame"),                 // mov [rsp+8], eax
        ("31C0 8B00 C3", "threw System.NullReferenceException"),               // mov eax, [0]
        ("31C0 F7F0 C3", "threw System.DivideByZeroException"),                // div eax
        ("B800000080 99 83C9FF F7F9 C3", "threw System.OverflowException"),    // int.MinValue / -1
        ("8B03 C3", "accessed memory that it was not given"),                  // mov eax, [rbx]
        ("0F0B", "ran into a breakpoint or an illegal instruction"),
        ("EBFE", "did not finish"),
    ] {
        assert_eq!(mismatch(&scratch, THREE_INTS, "31C0 C3", code)[2], outcome);
    }
}

#[test]
fn written_memory_is_compared_but_padding_and_nan_payloads_are_not() {
    let scratch = with_test_jit();
    // `void Advance(char)` on a struct of two shorts: a store to the second against none.
    let stores = mismatch(&scratch, "-m Workloads.Position:Advance -c 1-900", "66897702 C3", "C3");
    assert_eq!(stores[1..], ["returned with this.Column = 0", "returned"]);

    // `Money op_UnaryNegation(Money)` returns a long in rax and a byte in dl. Clear edx, or only dl.
    let money = compare(&scratch, "-m Workloads.Money:op_UnaryNegation -c 1-900", "31C0 31D2 C3", "31C0 B200 C3", 0);
    // `double NestedFields(double, int)`: all ones, with and without the sign.
    let nans = compare(&scratch, "-m Structs:NestedFields", "660F76C0 C3", "660F76C0 660F73D001 C3", 0);
    assert_eq!([&money["summary"]["executed"], &nans["summary"]["executed"]], [1, 1]);
}

#[test]
fn an_index_far_beyond_an_object_finds_neither_the_code_nor_another_space() {
    let scratch = with_test_jit();
    // mov eax, [rdi + 48 MiB or 64 KiB]; mov [rdi], ax
    for stray in ["8B8700000003 668907 C3", "8B8700000100 668907 C3"] {
        let report = compare(&scratch, "-m Workloads.Position:Advance -c 1-900", stray, &format!("90 {stray}"), 1);
        assert_eq!(report["summary"]["skipped_by_reason"]["reaches beyond the memory that it is given"], 1, "{report}");
    }
}

#[test]
fn a_base_that_compares_unwritten_stack_with_zero_tells_nothing() {
    // cmp byte [rsp - 16], 0; setne al; movzx eax, al
    let report = compare(&with_test_jit(), THREE_INTS, "807C24F000 0F95C0 0FB6C0 C3", "31C0 C3", 1);
    assert_eq!(report["summary"]["mismatched"], 0);
    assert_eq!(report["summary"]["skipped_by_reason"]["depends on uninitialised memory or on addresses"], 1);
}

#[test]
fn a_diff_that_reads_unwritten_stack_is_a_mismatch() {
    // mov eax, [rsp - 16]
    mismatch(&with_test_jit(), THREE_INTS, "31C0 C3", "8B4424F0 C3");
}

/// The tests that compile real methods under `JitVerify` pass only if that check finds nothing, so it must be able to fail.
#[test]
fn jit_cores_own_verifier_misses_no_omitted_barrier_in_real_methods() {
    let scratch = Scratch::new();
    for target in ["x64", "arm64"] {
        let selection = format!("-c 1-250 --target {target}");
        let listings = scratch.run(&format!("show {selection} --no-il"), 0).stdout;
        let has_barrier = |listing: &&str| {
            ["ASSIGN_REF", "ASSIGN_BYREF", "HELP_BULK_WRITEBARRIER"].iter().any(|name| listing.contains(name))
        };
        let with_barriers = listings.split("; Assembly listing").filter(has_barrier).count();

        let report =
            scratch.json(&format!("replay {selection} --option JitVerify=1 --option JitVerifyOmitsBarriers=1"), 1);
        let is_caught =
            |method: &&Value| method.to_string().contains("stores a reference to the heap without a write barrier");
        let caught = report["methods"].as_array().unwrap().iter().filter(is_caught).count();
        assert!(with_barriers >= 10 && caught == with_barriers, "{target}: {caught} of {with_barriers}");
    }
}

#[test]
fn code_that_makes_a_system_call_is_stopped() {
    // getpid, the most harmless there is.
    let report = compare(&with_test_jit(), THREE_INTS, "31C0 C3", "B827000000 0F05 C3", 1);
    assert_eq!(report["summary"]["skipped_by_reason"]["ended the sandbox, as a system call does"], 1, "{report}");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn the_shipped_jits_miscompile_of_an_overlapping_copy_is_found() {
    let scratch = Scratch::new();
    scratch.add_program("Overlap");
    scratch.run("collect -o overlap.jrc --pmi Overlap.dll", 0);
    let report =
        scratch.json("verify overlap.jrc --base ryujit --diff ryujit --base-option JitEnablePhysicalPromotion=0", 1);
    assert_eq!(report["methods"][0]["name"], "Overlap:Shift(int,int,int):int");
    assert_eq!(report["summary"]["mismatched"], 1);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn what_dotnet_leaves_open_is_no_mismatch_and_hides_none() {
    let scratch = with_test_jit();
    scratch.compile_csharp("Latitude.cs", "Latitude.dll", "-target:library");
    scratch.run("collect -o l.jrc --pmi Latitude.dll", 0);
    // RyuJIT allocates the exception before its message, and jit-core after.
    let refusal = &scratch.json("verify l.jrc -m Refuse --base ryujit --diff core", 0)["summary"];
    assert_eq!([&refusal["executed"], &refusal["inputs"]], [1, 64], "{refusal}");

    // Only RyuJIT checks the default comparer for null, which it never is.
    assert_eq!(scratch.json("verify l.jrc -m IsZero --base ryujit --diff core", 0)["summary"]["executed"], 1);

    // A `Half` comes back in ax: two NaNs, and then a NaN against infinity.
    assert_eq!(compare(&scratch, "l.jrc -m AddHalves", "B8007E0000 C3", "B801FD0000 C3", 0)["summary"]["executed"], 1);
    let halves = mismatch(&scratch, "l.jrc -m AddHalves", "B8007E0000 C3", "B8007C0000 C3");
    assert_eq!(halves[1..], ["returned with result = NaN", "returned with result = inf"]);
    // The floats of a `Vector2` inside a struct: all ones, with and without the sign.
    assert_eq!(
        compare(&scratch, "l.jrc -m Move", "660F76C0 C3", "660F76C0 660F72D001 C3", 0)["summary"]["executed"],
        1
    );

    let (truncate, reciprocal) = ("F30F2CC0 C3", "F30F53C0 C3"); // cvttss2si eax, xmm0 and rcpss xmm0, xmm0
    for (method, base, allowed, wrong, operation) in [
        // Through rax, and by rounding.
        ("Truncate", truncate, "F3480F2CC0 C3", "F30F2DC0 C3", "ConvertToIntegerNative"),
        // An exact division, and the reciprocal of the square root.
        ("Reciprocal", reciprocal, "B80000803F 660F6EC8 F30F5EC8 0F28C1 C3", "F30F52C0 C3", "ReciprocalEstimate"),
    ] {
        let selection = format!("l.jrc -m {method}");
        assert_eq!(compare(&scratch, &selection, base, allowed, 0)["unspecified"][0]["operation"], operation);
        mismatch(&scratch, &selection, base, wrong);
    }
}

#[test]
#[ignore = "needs .NET"]
fn jit_core_behaves_as_ryujit_does_without_that_miscompile() {
    let report = Scratch::new().json("verify --base ryujit --base-option JitEnablePhysicalPromotion=0 --diff core", 0);
    assert!(number(&report["summary"]["executed"]) >= 500, "{report}");
}

#[test]
#[ignore = "needs qemu-aarch64"]
fn arm64_code_behaves_alike_with_and_without_optimisation() {
    for target in ["arm64", "arm64-sve"] {
        let report =
            Scratch::new().json(&format!("verify --target {target} --base-option JITMinOpts=1 --inputs 16"), 0);
        assert!(number(&report["summary"]["executed"]) >= 200, "{report}");
    }
}

#[test]
fn the_summary_gives_the_share_that_was_executed_and_the_json_lists_the_rest() {
    let scratch = Scratch::new();
    let arguments = "verify -c 1-150 --base-option JITMinOpts=1 --inputs 4";
    let text = scratch.run(&format!("{arguments} --json r.json"), 0).stdout;
    let report: Value = serde_json::from_slice(&std::fs::read(scratch.path("r.json")).unwrap()).unwrap();
    let [executed, skipped] = ["executed", "skipped"].map(|key| number(&report["summary"][key]));
    let percent = (1000 * executed / (executed + skipped)) as f64 / 10.0;
    assert!(text.contains(&format!("\nExecuted {percent}% of the methods")), "{text}");
    assert!(text.contains(&format!("\nNo mismatch in the {percent}% that were executed")), "{text}");
    assert!(skipped > 0 && report["skipped"].as_array().unwrap().len() as u64 == skipped, "{report}");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn each_planted_fault_is_caught() {
    let scratch = Scratch::new();
    scratch.build_jit("faulty_jit.c", "faulty.so");
    scratch.compile_csharp("Planted.cs", "Planted.dll", "-target:library");
    scratch.run("collect -o p.jrc --pmi Planted.dll", 0);
    let verify = |methods: &str, fault: &str, status| {
        let jits = format!("--base ryujit --diff faulty.so --diff-option Fault={fault}");
        scratch.json(&format!("verify p.jrc -m Planted:{methods}* {jits}"), status)
    };
    assert_eq!(verify("", "None", 0)["summary"]["executed_percent"], 100.0);

    // Each fault, how many methods are named after it, and what the diff side is then said to do in one of them.
    for (fault, count, symptom) in [
        ("Barrier", 3, "stored a reference in Planted:head without a write barrier"),
        ("Register", 3, "returned with result = "),
        ("Frame", 2, "with arg0 = an address in a dead frame"),
        ("Constant", 11, "called Shape:Scale(int):int:this with arg0 = 19088742"),
    ] {
        let report = verify(fault, fault, 1);
        let methods = report["methods"].as_array().unwrap();
        assert_eq!([number(&report["summary"]["contexts"]), methods.len() as u64], [count; 2], "{report:#}");
        assert!(methods.iter().any(|method| method["diff"].as_str().unwrap().contains(symptom)), "{report:#}");
        assert!(methods.iter().all(|method| method["needs_collection"] == (fault == "Register")), "{report:#}");
    }
}
