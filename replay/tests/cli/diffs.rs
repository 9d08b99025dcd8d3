//! `asmdiffs` and `replay` on the bundled collection.

use std::fs;

use serde_json::Value;

use crate::harness::{BUNDLED, CORE_LIBRARY, Scratch, number, repeatable};

fn methods(report: &Value) -> &[Value] {
    report["methods"].as_array().unwrap()
}

#[test]
fn physical_promotion_beats_the_old_one_by_default() {
    let scratch = Scratch::new();
    let report = scratch.json("asmdiffs", 0);
    let summary = &report["summary"];
    let count = |key: &str| number(&summary[key]);
    assert_eq!(count("contexts"), count("compared") + count("declined") + count("missing"));
    assert_eq!(count("differing"), methods(&report).len() as u64);
    assert!(count("smaller") > count("larger"));
    assert!(number(&summary["diff"]["stack_accesses"]) < number(&summary["base"]["stack_accesses"]));
    let bytes =
        |sides: &Value| number(&sides["diff"]["code_bytes"]) as i64 - number(&sides["base"]["code_bytes"]) as i64;
    assert_eq!(bytes(summary), methods(&report).iter().map(bytes).sum::<i64>());
    assert!(report["notes"].to_string().contains("JitPromotion=old and JitPromotion=physical"));
}

#[test]
fn a_jit_does_not_differ_from_a_copy_of_itself() {
    let scratch = Scratch::new();
    fs::copy(CORE_LIBRARY, scratch.path("copy.so")).unwrap();
    let report = scratch.json("asmdiffs --diff copy.so", 0);
    assert_eq!(number(&report["summary"]["differing"]), 0);
    assert!(number(&report["summary"]["compared"]) > 500);
}

#[test]
fn four_shards_join_to_the_unsharded_result() {
    let scratch = Scratch::new();
    for shard in 1..=4 {
        scratch.run(&format!("asmdiffs -c 1-300 --no-cache --shard {shard}/4 --json {shard}.json"), 0);
    }
    let joined = scratch.json("summarize 3.json 1.json 4.json 2.json", 0);
    assert_eq!(repeatable(joined), repeatable(scratch.json("asmdiffs -c 1-300 --no-cache", 0)));
}

#[test]
fn cached_results_equal_fresh_ones_and_follow_the_options() {
    let scratch = Scratch::new();
    let run = |arguments: &str| {
        let report = scratch.json(&format!("asmdiffs -c 1-100 {arguments}"), 0);
        let is_cached = report["notes"].to_string().contains("from the cache");
        assert_eq!(is_cached, report["timing"]["full_opts"] == serde_json::json!([]), "no time is from another run");
        (is_cached, repeatable(report))
    };
    let (_, fresh) = run("--base-option JitPromotion=none --no-cache");
    assert!(!scratch.path("cache").exists());
    assert_eq!(run("--base-option JitPromotion=none"), (false, fresh.clone()));
    assert_eq!(run("--base-option JitPromotion=none"), (true, fresh.clone()));
    assert!(!run("--base-option JitPromotion=old --diff-option JitPromotion=both").0);
    assert!(run("--base-option JitPromotion=physical").0, "the diff is cached too");

    for entry in fs::read_dir(scratch.path("cache/results")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        bytes[1] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(run("--base-option JitPromotion=none"), (false, fresh));
}

#[test]
fn listings_add_up_to_the_report_and_replace_earlier_ones() {
    let scratch = Scratch::new();
    scratch.run("asmdiffs -c 1-200 --listings out", 0);
    let report = scratch.json("asmdiffs -c 1-40 --listings out", 0);
    assert!(!methods(&report).is_empty());
    for side in ["base", "diff"] {
        let folder = scratch.path("out").join(side).join("bundled");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), methods(&report).len());
        for method in methods(&report) {
            let listing = fs::read_to_string(folder.join(format!("{}.dasm", method["context"]))).unwrap();
            let footer = format!("; Total bytes of code {}, prolog size ", method[side]["code_bytes"]);
            assert!(listing.starts_with("; Assembly listing for method ") && listing.contains(&footer), "{listing}");
            assert!(listing.contains(" code by core, "), "{listing}");
        }
    }
}

#[test]
fn superpmi_spellings_mean_the_same() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("all/sub")).unwrap();
    fs::copy(BUNDLED, scratch.path("all/sub/Wanted.jrc")).unwrap();
    fs::write(scratch.path("all/other.jrc"), "not read").unwrap();
    fs::copy(CORE_LIBRARY, scratch.path("jit.so")).unwrap();
    let theirs = "asmdiffs -mch_files all -filter WANTED -base_jit_path jit.so -diff_jit_path jit.so -compile 1-30 \
                  -base_jit_option JitPromotion=none -jitoption JitVerify#1 --sequential";
    let ours = "asmdiffs all/sub/Wanted.jrc --base jit.so --diff jit.so -c 1-30 --base-option JitPromotion=none \
                --option JitVerify=1";
    assert_eq!(repeatable(scratch.json(theirs, 0)), repeatable(scratch.json(ours, 0)));
}

#[test]
#[ignore = "needs .NET 10"]
fn ryujit_reproduces_the_recorded_code() {
    let summary = &Scratch::new().json("replay --jit ryujit", 0)["summary"];
    assert_eq!(summary["same_as_recorded"], summary["contexts"]);
}
