//! The causes of real JITs' diffs, and the metrics that count sites.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Scratch, number};

/// Checks that the causes account for the whole diff, and gives the largest.
fn largest_cause(report: &Value) -> &str {
    let causes = report["causes"].as_array().unwrap();
    let sum = |field: &str| causes.iter().map(|cause| cause[field].as_i64().unwrap()).sum::<i64>();
    let size = |side: &str| report["summary"][side]["code_bytes"].as_i64().unwrap();
    assert_eq!(
        (sum("methods"), sum("code_bytes")),
        (report["summary"]["differing"].as_i64().unwrap(), size("diff") - size("base"))
    );
    causes[0]["cause"].as_str().unwrap()
}

#[test]
fn promotion_saves_frame_traffic_and_a_switch_stops_inlining() {
    let scratch = Scratch::new();
    let promoted = scratch.json("asmdiffs --shard 1/4", 0);
    assert!(["frame_traffic", "block_copy"].contains(&largest_cause(&promoted)), "{}", promoted["causes"]);

    let outlined = scratch.json("asmdiffs --shard 1/4 --diff-option JitEnableInlining=0", 0);
    assert_eq!(largest_cause(&outlined), "no_longer_inlined");
    let calls = |side: &str| number(&outlined["summary"][side]["calls"]);
    assert!(calls("diff") > calls("base"));
    scratch.run("gate -c 1-60 --base core --diff core --diff-option JitEnableInlining=0 --max calls=+0", 1);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn planted_edits_get_their_causes_and_break_their_rules() {
    let scratch = Scratch::new();
    scratch.compile_csharp("Causes.cs", "base/Causes.dll", "");
    scratch.compile_csharp("Causes.cs", "diff/Causes.dll", "-define:NEW");
    let report = scratch.json("codediff base/Causes.dll diff/Causes.dll", 0);
    largest_cause(&report);
    let method = |name: &str| {
        let mut methods = report["methods"].as_array().unwrap().iter();
        methods.find(|method| method["name"].as_str().unwrap().contains(name)).unwrap()
    };
    fs::write(scratch.path("report.json"), report.to_string()).unwrap();
    for (name, cause, metric) in [
        ("Boxes", "allocation", "allocations"),
        ("Sums", "range_check", "range_checks"),
        ("Dispatches", "indirect_call", "indirect_calls"),
        ("Hashes", "no_longer_inlined", "calls"),
    ] {
        let method = method(name);
        assert_eq!(
            [&method["cause"], &method["base"][metric], &method["diff"][metric]],
            [&json!(cause), &json!(0), &json!(1)],
            "{method}"
        );
        let verdict = scratch.run(&format!("gate --report report.json --max-per-method {metric}=+0"), 1).stdout;
        assert!(verdict.contains(name), "{verdict}");
    }
    let inlines = &method("Hashes")["inlines"];
    assert_eq!(inlines["lost"], json!(["Causes:Mix(int):int"]));
    assert!(inlines["callees"][0]["reason"].is_string(), "{inlines}");
}

/// The metrics come from the bytes, and those of `codediff` on the listings from the names in their text.
#[test]
fn sites_are_counted_alike_in_code_and_in_its_listing() {
    for target in ["x64", "arm64"] {
        let scratch = Scratch::new();
        let replayed = scratch.json(&format!("replay --shard 1/4 --target {target} --listings out"), 0);
        let read = scratch.json("codediff out out", 0);
        for metric in ["allocations", "range_checks", "calls", "indirect_calls"] {
            let count = number(&replayed["summary"][metric]);
            assert!(count > 0 && count == number(&read["summary"]["base"][metric]), "{target} {metric}: {count}");
        }
    }
}
