//! Code that runs more often than it did, or on a method's behalf: dropped caches, caught exceptions, and lambdas.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use serde_json::Value;

use super::{brief, faults, findings, is_of, with_builds};
use crate::harness::Scratch;

fn with_frequent() -> Scratch {
    with_builds("Frequent", &["-debug:portable"])
}

static REPORT: LazyLock<Value> = LazyLock::new(|| with_frequent().json("codediff old new --rules codegen.toml", 1));

#[test]
#[ignore = "needs the .NET SDK"]
fn a_dropped_cache_and_a_catch_in_place_of_a_test_fail_and_their_lookalikes_pass() {
    let faults = faults(&REPORT);
    let found = faults.iter().filter(|fault| is_of(fault, "Worse")).map(|fault| brief(fault));
    let lines = (1..).zip(include_str!("Frequent.cs").lines());
    let labelled = lines.filter_map(|(number, line)| Some((line.split_once(" // ")?.1, number, false)));
    assert_eq!(BTreeSet::from_iter(found), BTreeSet::from_iter(labelled));
    // The one that fills its cache through a delegate does call that.
    let lookalikes = faults.iter().filter(|fault| is_of(fault, "Same"));
    let lookalikes = Vec::from_iter(lookalikes.map(|fault| (is_of(fault, "Lazy"), brief(fault).0)));
    assert_eq!(lookalikes, [(true, "indirect_call")]);
    assert_eq!(
        findings(&REPORT, "Called")[0]["message"],
        "Worse.Called now allocates Version, through Worse.Create: it is no longer cached"
    );
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_pattern_covers_what_the_compiler_made_of_its_method_and_of_no_overload() {
    let scratch = Scratch::new();
    fs::write(scratch.path("report.json"), REPORT.to_string()).unwrap();
    let boxes = |rules: String, status| {
        fs::write(scratch.path("rules.toml"), rules).unwrap();
        let report = scratch.json("gate --report report.json --rules rules.toml", status);
        faults(&report).iter().filter(|fault| fault["kind"] == "box").count()
    };
    for table in ["method", "require"] {
        let rule = |method| format!("[{table}.'Parts:{method}']\nfindings.box = 0\n");
        let trust = if table == "require" { "trust = ['System.*:*']" } else { "" };
        for method in ["Lambda()", "Local", "AsyncLambda", "Iterator"] {
            assert_eq!(boxes(rule(method) + trust, 1), 1, "{table} {method}");
        }
        for method in ["Lambda(long)", "Clean"] {
            boxes(rule(method) + trust, 0);
        }
    }
    boxes("[method.'Parts:Lambda']\ncode_bytes = '+0'".into(), 1);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn the_recorded_compile_gives_what_a_replay_does() {
    // With any option the methods are replayed, and this one changes nothing.
    let replayed = with_frequent().json("codediff old new --option JitAlignLoops=0", 0);
    for field in ["findings", "resolved", "summary"] {
        assert_eq!(replayed[field], REPORT[field], "{field}");
    }
    let diffs =
        |report: &Value| Vec::from_iter(report["methods"].as_array().unwrap().iter().map(|it| it["diff"].clone()));
    assert!(diffs(&REPORT).len() > 20 && diffs(&REPORT).iter().all(Value::is_object));
    assert_eq!(diffs(&replayed), diffs(&REPORT));
}
