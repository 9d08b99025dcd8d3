//! What listings show and hide, and the metrics that come from them.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Scratch, number};

fn list<'a>(report: &'a Value, name: &str) -> &'a [Value] {
    report[name].as_array().unwrap()
}

fn names<'a>(report: &'a Value, name: &str) -> Vec<&'a str> {
    let mut names: Vec<_> = list(report, name).iter().map(|method| method["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

/// Compares the two listings in a folder of `listings/`.
fn compare_listings(case: &str) -> Value {
    let scratch = Scratch::new();
    for file in ["base.asm", "diff.asm"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/listings");
        fs::copy(folder.join(case).join(file), scratch.path(file)).unwrap();
    }
    scratch.json("codediff base.asm diff.asm", 0)
}

#[test]
fn where_memory_lay_in_a_run_is_no_diff() {
    for (case, methods) in [("near-far", 1), ("thread-statics", 4)] {
        let summary = &compare_listings(case)["summary"];
        assert_eq!([number(&summary["compared"]), number(&summary["differing"])], [methods, 0], "{case}");
        assert_eq!(summary["base"], summary["diff"]);
    }
}

#[test]
fn methods_that_may_hold_another_threads_lines_are_left_out_by_name() {
    let report = compare_listings("mixed-threads");
    assert_eq!(number(&report["summary"]["compared"]), 0);
    assert_eq!(names(&report, "left_out"), ["Tally:Add(long):long", "Tally:At(int):int", "Tally:Next():int"]);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn whole_literals_and_caught_classes_are_compared() {
    let scratch = Scratch::new();
    scratch.compile_csharp("Literals.cs", "base/Literals.dll", "");
    scratch.compile_csharp("Literals.cs", "diff/Literals.dll", "-define:NEW");
    let report = scratch.json("codediff base/Literals.dll diff/Literals.dll", 0);
    let changed = names(&report, "methods").into_iter().map(|name| name.split([':', '(']).nth(1).unwrap());
    assert_eq!(Vec::from_iter(changed), ["Catches", "Characters", "Large", "Long", "Numbered", "Throws"]);
}

fn cost(method: &Value, side: &str) -> u64 {
    number(&method[side]["weighted_cost"])
}

#[test]
fn a_query_that_promotion_keeps_in_registers_gets_cheaper() {
    let report = Scratch::new().json("asmdiffs -m Queries:FrostsNear", 0);
    let method = &list(&report, "methods")[0];
    assert!(cost(method, "diff") < cost(method, "base"), "{method}");
}

/// Asserts that taking inlines away makes most methods dearer, and none cheaper.
#[track_caller]
fn assert_lost_inlines_cost(arguments: &str) {
    let report = Scratch::new().json(&format!("asmdiffs {arguments}"), 0);
    assert!(cost(&report["summary"], "diff") > cost(&report["summary"], "base"));
    let has =
        |method: &Value, change: &str| method["inlines"][change].as_array().is_some_and(|names| !names.is_empty());
    let methods =
        Vec::from_iter(list(&report, "methods").iter().filter(|method| has(method, "lost") && !has(method, "gained")));
    let cheaper = methods.iter().filter(|method| cost(method, "diff") < cost(method, "base"));
    let cheaper = Vec::from_iter(cheaper.map(|method| format!("{} {}", method["context"], method["name"])));
    let dearer = methods.iter().filter(|method| cost(method, "diff") > cost(method, "base")).count();
    assert!(cheaper.is_empty() && 2 * dearer > methods.len(), "{dearer} of {} are dearer; {cheaper:#?}", methods.len());
}

#[test]
fn work_that_moves_into_a_callee_is_no_gain() {
    assert_lost_inlines_cost("--shard 1/2 --diff-option JITMinOpts=1");
    assert_lost_inlines_cost("--shard 1/2 --diff-option JitEnableInlining=0");
}

#[test]
#[ignore = "needs .NET"]
fn ryujit_without_inlining_is_no_gain() {
    assert_lost_inlines_cost("--shard 1/2 --base ryujit --diff ryujit --diff-option JitNoInline=1");
}

#[test]
#[ignore = "needs .NET"]
fn by_the_recorded_counts_guarded_devirtualisation_is_a_gain() {
    let arguments = "asmdiffs --base ryujit --diff ryujit --diff-option JitEnableGuardedDevirtualization=0";
    let report = Scratch::new().json(arguments, 0);
    let [before, after] = ["base", "diff"].map(|side| number(&report["summary"][side]["code_bytes"]));
    assert!(after < before && cost(&report["summary"], "diff") > cost(&report["summary"], "base"));
    let methods = list(&report, "methods");
    let dearer = methods.iter().filter(|method| cost(method, "diff") > cost(method, "base")).count();
    assert!(3 * dearer >= 2 * methods.len(), "{dearer} of {}", methods.len());
}

#[test]
fn loops_are_padded_in_a_comparison_only_on_request() {
    let scratch = Scratch::new();
    let report = scratch.json("asmdiffs -c 1-200 --diff-option JitAlignLoops=1", 0);
    assert!(number(&report["summary"]["larger"]) > 0 && number(&report["summary"]["smaller"]) == 0);
    for method in list(&report, "methods") {
        let is_padded = |side: &str| method["listings"][side].as_str().unwrap().contains(" align ");
        assert!(!is_padded("base"), "{method}");
    }
    let replayed = scratch.json("replay -c 1-200", 0);
    assert_eq!(replayed["summary"]["code_bytes"], report["summary"]["diff"]["code_bytes"]);
}
