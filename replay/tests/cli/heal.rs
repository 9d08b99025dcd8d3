//! `--heal`, against a real runtime.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::harness::{BUNDLED, Scratch, number, succeed};
use crate::recording::with_subject;

const EAGER: &str = "--base ryujit --diff ryujit --diff-option JitAggressiveInlining=1";

/// Each context's number, tier and name.
fn numbering(scratch: &Scratch, collection: &str) -> Vec<String> {
    let listing = scratch.run(&format!("mcs list {collection}"), 0).stdout;
    listing.lines().map(|line| format!("{} {}", &line[..27], line.rsplit("  ").next().unwrap())).collect()
}

fn code_bytes(report: &Value) -> [u64; 2] {
    ["base", "diff"].map(|side| number(&report["summary"][side]["code_bytes"]))
}

fn missing(report: &Value) -> u64 {
    number(&report["summary"]["missing"])
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_healed_comparison_equals_one_that_was_rehearsed_from_the_start() {
    let scratch = Scratch::new();
    scratch.run("collect -o a.jrc --pmi System.Collections.Specialized", 0);
    scratch.run("collect -o b.jrc --also ryujit,JitAggressiveInlining=1 --pmi System.Collections.Specialized", 0);
    let before = numbering(&scratch, "a.jrc");
    // This also leaves the base's results in the cache.
    assert!(missing(&scratch.json(&format!("asmdiffs a.jrc {EAGER}"), 0)) > 50);

    let judged = scratch.json(&format!("gate a.jrc {EAGER} --max code_bytes=+10% --heal"), 1);
    let [base, diff] = code_bytes(&judged);
    assert!(missing(&judged) == 0 && diff > 2 * base, "{}", judged["summary"]);
    assert_eq!(numbering(&scratch, "a.jrc"), before);

    let changes = |collection: &str| {
        let report = scratch.json(&format!("asmdiffs {collection} {EAGER}"), 0);
        let change = |method: &Value| {
            ["/context", "/base/code_bytes", "/diff/code_bytes"].map(|at| number(method.pointer(at).unwrap()))
        };
        (code_bytes(&report), Vec::from_iter(report["methods"].as_array().unwrap().iter().map(change)))
    };
    assert_eq!(changes("a.jrc"), changes("b.jrc"));
    assert_eq!(missing(&scratch.json("replay a.jrc", 0)), 0, "the earlier rehearsals are repeated");
    let healed = fs::read(scratch.path("a.jrc")).unwrap();
    scratch.run(&format!("asmdiffs a.jrc {EAGER} --heal"), 0);
    assert_eq!(fs::read(scratch.path("a.jrc")).unwrap(), healed);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_tiered_program_is_healed_with_its_command() {
    let scratch = Scratch::new();
    scratch.compile_csharp("recorded/Tiered.cs", "Tiered.dll", "");
    scratch.run("collect -o a.jrc -- dotnet Tiered.dll", 0);
    let compare = "asmdiffs a.jrc --base ryujit --diff ryujit --diff-option JitGuardedDevirtualizationMaxTypeChecks=3";
    let before = scratch.json(compare, 0);
    fs::write(scratch.path("before.json"), before.to_string()).unwrap();
    let unhealed = scratch.run("gate --report before.json --max code_bytes=+99%", 1).stdout;
    assert!(unhealed.contains("--heal -- COMMAND...") && !unhealed.contains("No diffs"), "{unhealed}");
    let numbers = numbering(&scratch, "a.jrc");
    assert!(scratch.run(&format!("{compare} --heal"), 2).stderr.contains("--heal -- dotnet App.dll"));

    let ran = scratch.run(&format!("{compare} --json - --heal -- dotnet Tiered.dll"), 0);
    let after: Value = serde_json::from_str(&ran.stdout).unwrap();
    let growth = |report| code_bytes(report)[1] as i64 - code_bytes(report)[0] as i64;
    // Which methods reach tier 1 is up to the clock, so a few may not recur.
    assert!(missing(&after) < missing(&before) && growth(&after) > growth(&before), "{}", after["summary"]);
    assert_eq!(missing(&after) > 0, ran.stderr.contains("stay unknown"), "{}", ran.stderr);
    assert_eq!(numbering(&scratch, "a.jrc"), numbers);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_side_is_rehearsed_for_its_own_target() {
    let scratch = Scratch::new();
    fs::write(scratch.path("Wide.cs"), WIDE).unwrap();
    scratch.compile_csharp(scratch.path("Wide.cs").to_str().unwrap(), "Wide.dll", "-target:library");
    succeed(scratch.command("collect -o a.jrc --no-survey --pmi Wide.dll").env("DOTNET_EnableAVX512", "0"));
    let compare =
        "asmdiffs a.jrc --base ryujit --diff ryujit --diff-option JitTarget=x64-avx512 --diff-option EnableAVX512=1";
    assert_eq!(missing(&scratch.json(compare, 0)), 1);
    let healed = scratch.json(&format!("{compare} --heal"), 0);
    assert_eq!((missing(&healed), healed["methods"].as_array().unwrap().len()), (0, 1));
}

const WIDE: &str = "using System.Runtime.Intrinsics; using System.Runtime.Intrinsics.X86; static class Wide {
    static int Sum(ref int first) => Avx512F.IsSupported ? Vector512.Sum(Vector512.LoadUnsafe(ref first)) : first; }";

#[test]
#[ignore = "needs the .NET SDK"]
fn only_the_recorded_build_of_an_assembly_heals() {
    let scratch = with_subject();
    fs::create_dir(scratch.path("bin")).unwrap();
    fs::rename(scratch.path("Subject.dll"), scratch.path("bin/Subject.dll")).unwrap();
    scratch.run("collect -o a.jrc --no-survey --pmi bin/Subject.dll", 0);
    let recorded = fs::read(scratch.path("a.jrc")).unwrap();

    fs::rename(scratch.path("bin/Subject.dll"), scratch.path("Subject.dll")).unwrap();
    fs::copy(Path::new(BUNDLED).with_file_name("pmi/Pmi.dll"), scratch.path("bin/Subject.dll")).unwrap();
    let refused = scratch.run(&format!("tpdiff a.jrc {EAGER} --meter time --heal"), 2).stderr;
    assert!(refused.contains("Subject.dll is not the build that was recorded"), "{refused}");
    fs::write(scratch.path("cut.jrc"), &recorded[..recorded.len() - 1]).unwrap();
    assert!(scratch.run(&format!("verify cut.jrc {EAGER} --heal"), 2).stderr.contains("it is cut off"));
    assert_eq!(fs::read(scratch.path("a.jrc")).unwrap(), recorded);

    fs::remove_file(scratch.path("bin/Subject.dll")).unwrap();
    assert_eq!(missing(&scratch.json(&format!("asmdiffs a.jrc {EAGER} --heal"), 0)), 0, "it is found beside a.jrc");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_copy_of_the_bundled_collection_heals() {
    let scratch = Scratch::new();
    ["Structs", "Overlap", "Masks", "Workloads"].into_iter().for_each(|name| scratch.add_program(name));
    fs::copy(BUNDLED, scratch.path("bundled.jrc")).unwrap();
    // Which methods reach tier 1 is up to the clock, so this keeps to the contexts that tiering has no part in.
    let untiered = numbering(&scratch, "bundled.jrc").iter().take_while(|line| line.contains("FullOpts")).count();
    let compare = format!("-c 1-{untiered} {EAGER} --diff-option JitExtDefaultPolicyMaxIL=1000");
    assert!(scratch.run(&format!("asmdiffs {compare} --heal"), 2).stderr.contains("heal a copy"));

    let mut heal = scratch.command(&format!("asmdiffs bundled.jrc {compare} --json - --heal --"));
    heal.args([concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/run-bundled"), "structs", "overlap", "workloads"]);
    let healed: Value = serde_json::from_str(&succeed(&mut heal)).unwrap();
    assert_eq!(missing(&healed), 0);
    assert_eq!(numbering(&scratch, "bundled.jrc"), numbering(&scratch, ""));
}
