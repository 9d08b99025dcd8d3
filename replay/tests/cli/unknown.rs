//! What was not measured does not pass a gate, and no report calls it "No diffs".

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::{BUNDLED, Ran, Scratch, number, succeed};

const CONTEXTS: &str = "-c 1-60 --no-cache";
const EVERY_FORMAT: &str = "--json r.json --markdown r.md --html r.html --details r.csv";

fn failed_rules(report: &Value) -> Vec<&str> {
    let checks = report["gate"]["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["verdict"] == "fail").map(|check| check["rule"].as_str().unwrap()).collect()
}

/// The terminal report of a command that was given [`EVERY_FORMAT`], and its files.
fn reports(scratch: &Scratch, ran: Ran) -> [String; 5] {
    let read = |name| fs::read_to_string(scratch.path(name)).unwrap();
    [ran.stdout, read("r.md"), read("r.html"), read("r.json"), read("r.csv")]
}

#[test]
fn a_context_that_one_side_declines_fails_until_a_limit_allows_it() {
    let scratch = Scratch::new();
    for (side, rule) in [("diff", "newly_declined"), ("base", "newly_compiled")] {
        let gate = format!("gate {CONTEXTS} --{side}-option JitRange=0-7fffffff --max instructions=+0%");
        assert_eq!(failed_rules(&scratch.json(&gate, 1)), [rule]);
        scratch.run(&format!("{gate} --max {rule}=100%"), 0);
        scratch.run(&format!("{gate} --accept {rule}=intended"), 0);
        scratch.run(&format!("{gate} --accept intended --accept code_bytes:unrolled"), 1);
    }
}

#[test]
fn a_jit_that_fails_on_both_sides_does_not_pass() {
    let scratch = Scratch::new();
    scratch.build_jit("failing_jit.c", "failing.so");
    let gate = "gate -c 1-200 --no-cache --base failing.so --diff failing.so --max code_bytes=+0%";
    let report = scratch.json(gate, 1);
    assert_eq!(failed_rules(&report), ["base_failed"]);
    assert!(number(&report["summary"]["unknown"]["base_bytes"]) > number(&report["summary"]["base"]["code_bytes"]));
}

#[test]
fn a_cut_off_collection_is_unknown_in_every_format() {
    let scratch = Scratch::new();
    fs::write(scratch.path("cut.jrc"), &fs::read(BUNDLED).unwrap()[..60_000]).unwrap();
    let gate = "gate cut.jrc --base core --diff core --no-cache --max code_bytes=+0%";
    let ran = scratch.run(&format!("{gate} {EVERY_FORMAT}"), 1);
    for text in &reports(&scratch, ran)[..3] {
        assert!(text.contains("cut is cut off") && !text.contains("No diffs"), "{text}");
    }
    assert!(failed_rules(&scratch.json("gate --report r.json --max code_bytes=+0%", 1)).contains(&"unread_files"));
    scratch.run(&format!("{gate} --max unread_files=1 --max miss_rate=100%"), 0);
}

#[test]
fn a_part_of_a_selection_that_matches_nothing_is_named() {
    let scratch = Scratch::new();
    fs::copy(BUNDLED, scratch.path("app.jrc")).unwrap();
    for (selection, expected) in [
        (&["-m", "Main Mian"][..], "no context matches -m Mian "),
        (&["-c", "3,999999"], "no context matches -c 999999 "),
        (&["--filter", "app", "ppa"], "no collection's path contains ppa"),
    ] {
        let ran = Ran::from(scratch.command("gate app.jrc --max code_bytes=+0%").args(selection).output().unwrap());
        assert!(ran.status == Some(2) && ran.stderr.contains(expected), "{}", ran.stderr);
    }
    fs::write(scratch.path("three.mcl"), "3 7 11\n").unwrap();
    assert_eq!(scratch.json("replay app.jrc -c three.mcl", 0)["summary"]["contexts"], 3);
}

#[test]
#[ignore = "needs .NET 10"]
fn misses_fail_the_gate_and_the_report_gives_a_command_that_repairs_them() {
    let scratch = Scratch::new();
    let collection = "it's $HOME.jrc";
    succeed(scratch.command("collect --pmi System.Collections.Specialized -o").arg(collection));
    let gate = |more: &str| {
        let sides = "--base ryujit --diff ryujit --diff-option JitAggressiveInlining=1 -m *ListDictionary*:*";
        let mut command = scratch.command(&format!("gate {sides} --no-cache --max code_bytes=+999% {more}"));
        Ran::from(command.arg(collection).output().unwrap())
    };
    let ran = gate(EVERY_FORMAT);
    assert_eq!(ran.status, Some(1), "{}", ran.stderr);
    let [terminal, markdown, html, json, _] = reports(&scratch, ran);
    for text in [&terminal, &markdown, &html] {
        assert!(text.contains("code bytes.") && text.contains("--heal"), "{text}");
    }
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(failed_rules(&report), ["miss_rate"]);
    let reasons =
        report["left_out"].as_array().unwrap().iter().filter_map(|context| context["diff"]["reason"].as_str());
    assert!(reasons.clone().all(|reason| reason.ends_with(')')) && reasons.clone().any(|r| r.contains("System.")));

    let folder = Path::new(env!("CARGO_BIN_EXE_jit-replay")).parent().unwrap();
    let repair = format!("PATH=$0:$PATH; {}", report["repair"].as_str().unwrap());
    let mut shell = Command::new("sh");
    succeed(shell.args(["-c", &repair]).arg(folder).current_dir(scratch.path("")).env("JIT_REPLAY_CACHE", "cache"));
    assert_eq!(gate("").status, Some(0));
}

#[test]
#[ignore = "needs .NET 10 and the SDK"]
fn names_stay_text_in_every_format_and_log() {
    let scratch = Scratch::new();
    scratch.compile_csharp("Names.cs", "Names.dll", "");
    scratch.run("collect --optimized --only Names -o names.jrc -- dotnet Names.dll", 0);
    let sides = "names.jrc -m *Named --base-option JITMinOpts=1 --no-cache --top 99 --examples 99";
    let ran = scratch.run(&format!("gate {sides} --max-per-method code_bytes=-99% {EVERY_FORMAT}"), 1);
    for text in reports(&scratch, ran) {
        assert!(text.contains("error::forged"), "{text}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::")), "{text}");
        assert!(!["\u{1b}", "\u{7}", "\u{202e}", "\u{2028}", "##["].iter().any(|raw| text.contains(raw)), "{text}");
    }
}
