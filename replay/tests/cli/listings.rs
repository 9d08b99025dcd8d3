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

/// The methods that are said to be cheaper although they make other calls, and how many there are whose cost was not judged.
fn cheaper(arguments: &str) -> (Vec<String>, usize) {
    let report = Scratch::new().json(&format!("asmdiffs {arguments}"), 0);
    assert!(cost(&report["summary"], "diff") > cost(&report["summary"], "base"));
    let methods = list(&report, "methods").iter();
    let unjudged = methods.clone().filter(|method| method["cost_unjudged"].is_string()).count();
    let calls = |method: &Value, side: &str| method["listings"][side].as_str().unwrap().matches(" call ").count();
    let cheaper = methods
        .filter(|method| cost(method, "diff") < cost(method, "base") && calls(method, "diff") != calls(method, "base"));
    (cheaper.map(|method| format!("{} {}", method["context"], method["name"])).collect(), unjudged)
}

#[test]
fn work_that_moves_into_a_callee_is_no_gain() {
    for option in ["JITMinOpts=1", "JitEnableInlining=0"] {
        let (cheaper, unjudged) = cheaper(&format!("--diff-option {option}"));
        assert!(cheaper.is_empty() && unjudged > 0, "{option}: {unjudged} not judged, and {cheaper:#?}");
    }
}

#[test]
#[ignore = "needs .NET"]
fn ryujit_without_inlining_is_no_gain() {
    let (cheaper, unjudged) = cheaper("--base ryujit --diff ryujit --diff-option JitNoInline=1");
    assert!(cheaper.is_empty() && unjudged > 0, "{unjudged} not judged, and {cheaper:#?}");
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
