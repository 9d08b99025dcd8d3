//! The first pass that differs, two sides shown together, the one decision, and the page of a pull request.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::harness::{CORE_LIBRARY, Scratch, succeed};

/// The diff promotes less than the base, and so makes worse code.
const WORSE_PROMOTION: &str = "--base-option JitPromotion=physical --diff-option JitPromotion=old";

fn changed(report: &Value) -> impl Iterator<Item = &Value> {
    report["methods"].as_array().unwrap().iter().filter(|method| method["code_differs"] == true)
}

#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part} in\n{text}"));
}

#[test]
fn a_skipped_pass_is_the_first_that_differs() {
    let scratch = Scratch::new();
    let first_passes = |sides: &str| {
        let report = scratch.json(&format!("asmdiffs --shard 1/8 {sides}"), 0);
        BTreeSet::from_iter(changed(&report).map(|method| method["first_pass"].as_str().unwrap().to_owned()))
    };
    for pass in ["copies", "ssa", "numbering", "dead-code", "if-conversion"] {
        assert_eq!(first_passes(&format!("--diff-option JitSkipPasses={pass}")), [pass.into()].into());
    }
    assert_eq!(first_passes("--diff-option JitStress=few-registers"), ["backend".into()].into());
    assert_shows(&scratch.run("asmdiffs -c 1-40", 0).stdout, &["First pass that differs", "promotion"]);
}

#[test]
fn the_brief_report_fits_on_one_screen_and_a_second_run_compiles_nothing() {
    let scratch = Scratch::new();
    let report = scratch.run("asmdiffs --brief", 0).stdout;
    assert_shows(&report, &["Causes", "Spills and frame traffic", "Stack accesses -"]);
    assert!(report.lines().count() <= 40, "{report}");
    assert_shows(&scratch.run("asmdiffs --brief", 0).stdout, &["Both sides' results come from the cache"]);
}

#[test]
fn two_sides_are_shown_together_with_the_ir_at_the_first_pass() {
    let scratch = Scratch::new();
    let shown = scratch.run(&format!("show -m ManyFields {WORSE_PROMOTION}"), 0).stdout;
    assert_shows(&shown, &["First pass that differs: promotion.", "-l0: promoted 2 of 2 fields", "|IL_00"]);
    assert!(shown.lines().any(|line| line.matches("  ret").count() == 2), "{shown}");

    let skipped = scratch.run("show -m ManyFields --diff-option JitSkipPasses=ssa", 0).stdout;
    assert!(skipped.lines().any(|line| line.starts_with('+') && line.contains("LoadLocal")), "{skipped}");
    assert_shows(&skipped, &["On the left is the base, by "]);
    assert_shows(&scratch.run("show -m ManyFields --base core --diff core", 0).stdout, &["the same on both sides"]);
}

#[test]
fn a_regression_is_bisected_to_its_decision() {
    let scratch = Scratch::new();
    let found = scratch.run(&format!("bisect -m ManyFields {WORSE_PROMOTION}"), 0).stdout;
    assert_shows(&found, &["code_bytes rose", "the diff lacks the base's number", "promotion of l0"]);

    let sides = "--diff-option JitEnableInlining=0";
    let report = scratch.json(&format!("asmdiffs -c 1-300 {sides}"), 0);
    let lost_one = |method: &&Value| {
        method["inlines"]["callees"].as_array().unwrap().len() == 1
            && method["diff"]["calls"].as_u64() > method["base"]["calls"].as_u64()
    };
    let method = changed(&report).find(lost_one).unwrap();
    let found = scratch.run(&format!("bisect -c {} {sides} --metric calls", method["context"]), 0).stdout;
    assert_shows(&found, &[&format!("inline of {}", method["inlines"]["lost"][0].as_str().unwrap())]);

    let shared = scratch.run("bisect -m ManyFields --diff-option JitSkipPasses=ssa", 0).stdout;
    assert_shows(&shared, &["which both sides take", "first differ in ssa"]);
    assert_shows(&scratch.run("bisect -m ManyFields --base core --diff core", 1).stdout, &["Nothing to bisect"]);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_mismatch_or_a_failure_is_bisected_to_the_fold_that_brings_it() {
    let scratch = Scratch::new();
    scratch.build_jit("faulty_jit.c", "faulty.so");
    scratch.compile_csharp("Bisected.cs", "Bisected.dll", "-target:library");
    scratch.run("collect -o b.jrc --pmi Bisected.dll", 0);
    let bisect = |method: &str, base: &str, fault: &str| {
        let sides = format!("--base {base} --diff faulty.so --diff-option Fault={fault}");
        scratch.run(&format!("bisect b.jrc -m Bisected:{method} {sides}"), 0).stdout
    };
    for base in ["core", "ryujit"] {
        assert_shows(&bisect("Inlining", base, "Constant"), &["verify finds a mismatch", ", fold of Binary(Xor)"]);
    }
    assert_shows(&bisect("Calling", "core", "Constant"), &["none of its own", "callee    Bisected:Called(int)"]);
    assert_shows(&bisect("Inlining", "core", "Failure"), &["the compile fails", ", fold of Binary(Xor)"]);
}

/// RyuJIT's physical promotion miscompiles this method, and jit-core's code is right whatever it decides.
#[test]
#[ignore = "needs .NET"]
fn a_mismatch_fails_the_page_of_a_pull_request_and_blames_no_innocent_decision() {
    let scratch = Scratch::new();
    let sides = "-m Overlap:Shift --base ryujit --diff core";
    scratch.run(&format!("gate {sides} --max calls=+9 --verify --markdown page.md"), 1);
    assert_shows(&fs::read_to_string(scratch.path("page.md")).unwrap(), &["Gate failed", "1 mismatched", "Causes"]);
    assert_shows(&scratch.run(&format!("bisect {sides}"), 0).stdout, &["verify finds a mismatch", "none: it is there"]);
    assert_shows(&scratch.run("bisect -c 2 --base core --diff ryujit", 2).stderr, &["give jit-core as --diff"]);
}

#[test]
#[ignore = "needs Valgrind"]
fn one_gate_writes_the_verdict_the_causes_the_passes_and_the_verification() {
    let scratch = Scratch::new();
    scratch.run("gate -c 1-12 --max jit_instructions=+90% --verify --markdown page.md", 0);
    let page = fs::read_to_string(scratch.path("page.md")).unwrap();
    assert_shows(&page, &["Gate passed", "Verify: 0 mismatched", "Causes", "First pass", "JIT instructions by pass"]);

    succeed(std::process::Command::new("strip").arg(CORE_LIBRARY).arg("-o").arg(scratch.path("bare.so")));
    let report = scratch.run("tpdiff -c 1 --base core --diff bare.so --explain", 0).stdout;
    assert_shows(&report, &["bare.so has no symbols", "dotnet-symbol"]);
}

#[test]
fn shards_keep_their_verification_and_all_must_have_one() {
    let scratch = Scratch::new();
    scratch.run("asmdiffs -c 1-8 --shard 1/2 --verify --json 1.json", 0);
    scratch.run("asmdiffs -c 1-8 --shard 2/2 --verify --json 2.json", 0);
    scratch.run("asmdiffs -c 1-8 --shard 2/2 --json plain.json", 0);
    let joined = scratch.json("gate --report 1.json 2.json --max calls=+9", 0);
    assert_eq!(joined["verification"]["executed"], joined["summary"]["differing"]);
    assert_shows(&scratch.run("gate --report 1.json plain.json --max calls=+9", 2).stderr, &["--verify"]);
}

#[test]
fn one_context_is_compiled_in_the_foreground_for_a_debugger() {
    let scratch = Scratch::new();
    let [here, in_worker] = ["--debug", ""].map(|flag| scratch.json(&format!("replay -c 2 {flag}"), 0));
    assert_eq!(here["summary"]["code_bytes"], in_worker["summary"]["code_bytes"]);
    assert_shows(&scratch.run("replay -c 1-2 --debug", 2).stderr, &["one context"]);
}
