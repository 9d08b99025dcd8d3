//! `tpdiff` and its meters.

use crate::harness::{Scratch, number, succeed, throughput_percent};

#[test]
fn time_is_never_presented_as_instructions() {
    let report = Scratch::new().json("tpdiff -c 1-40 --meter time --rounds 3", 0);
    assert_eq!(report["summary"]["meter"], "time");
    assert!(report["summary"]["base"].get("jit_instructions").is_none());
    assert_eq!(report["timing"]["full_opts"].as_array().unwrap().len(), 3);
    assert!(number(&report["summary"]["diff"]["jit_allocated_bytes"]) > 0);
}

#[test]
#[ignore = "needs Valgrind"]
fn valgrind_counts_and_attributes_added_instructions_exactly() {
    let scratch = Scratch::new();
    scratch.build_test_jit();
    assert_eq!(scratch.run("tpdiff -c 1 --meter valgrind", 0).stderr, "", "the cache's path has a space");
    let sides = "--base test-jit.so --diff test-jit.so --diff-option Spin=1000";
    let report = scratch.json(&format!("tpdiff -c 1-30 -j 1 --explain --no-cache {sides}"), 0);
    let delta = |sides: &serde_json::Value, key: &str| {
        let [base, diff] =
            ["base", "diff"].map(|side| number(if key.is_empty() { &sides[side] } else { &sides[side][key] }));
        diff - base
    };
    let added = number(&report["summary"]["compared"]) * 2 * 0x1000;
    assert_eq!(delta(&report["summary"], "jit_instructions"), added);
    let functions = report["attribution"]["functions"].as_object().unwrap();
    assert_eq!(delta(&functions["spin"], ""), added);
    let attributed: u64 = functions.values().map(|counts| number(&counts["diff"])).sum();
    assert_eq!(attributed, number(&report["summary"]["diff"]["jit_instructions"]));
}

#[test]
#[ignore = "needs Valgrind and .NET 10"]
fn a_jit_costs_exactly_the_same_as_itself_whatever_the_cached_side_ran_under() {
    let scratch = Scratch::new();
    for jit in ["core", "ryujit"] {
        let arguments = format!("tpdiff -c 1-100 --meter valgrind --base {jit} --diff {jit} --json -");
        assert_eq!(throughput_percent(&scratch.json(&arguments.replace("--json -", "-j 1"), 0)), 0.0);

        // The base is now in the cache, and only the diff runs under these conditions.
        let mut other = scratch.command(&format!("{arguments} -j 2"));
        other.current_dir(scratch.path("cache")).env("PADDING", "x".repeat(1000));
        other.env("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX2,-AVX_Fast_Unaligned_Load,-ERMS");
        let report = serde_json::from_str(&succeed(&mut other)).unwrap();
        assert_eq!(throughput_percent(&report), 0.0, "{jit}: {:#}", report["summary"]);
    }
}
