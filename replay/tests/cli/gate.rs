//! `gate` and `summarize`: exit statuses, and files as users save them. The rules themselves are tested in `reports`.

use std::fs;

use crate::harness::Scratch;

const CONTEXTS: &str = "-c 1-100 --no-cache";

#[test]
fn a_saved_result_gets_the_verdict_of_a_fresh_one() {
    let scratch = Scratch::new();
    let fresh = scratch.json(&format!("gate {CONTEXTS} --max code_bytes=-99%"), 1);
    fs::write(scratch.path("saved.json"), fresh.to_string()).unwrap();
    assert_eq!(scratch.json("gate --report saved.json --max code_bytes=-99%", 1)["gate"], fresh["gate"]);
    scratch.run("gate --report saved.json --max code_bytes=+99%", 0);

    let rules = "\u{feff}[max]\r\ncode_bytes = \"-99%\"\r\n\r\n[[accept]]\r\nmetric = \"code_bytes\"\r\nreason = \"Größe ist gewollt\"\r\n";
    for bytes in [rules.as_bytes().to_vec(), rules.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        fs::write(scratch.path("gate.toml"), bytes).unwrap();
        assert!(scratch.run("gate --report saved.json --rules gate.toml", 0).stdout.contains("Größe ist gewollt"));
    }
}

#[test]
fn repeated_limits_all_hold_and_replace_those_of_the_file() {
    let scratch = Scratch::new();
    scratch.run("asmdiffs -c 1-20 --no-cache --diff-option JITMinOpts=1 --json r.json", 0);
    let (tight, loose) = ("--max code_bytes=-99%", "--max code_bytes=+100000");
    scratch.run(&format!("gate --report r.json {tight} {loose}"), 1);
    scratch.run(&format!("gate --report r.json {loose} {tight}"), 1);
    fs::write(scratch.path("tight.toml"), "[max]\ncode_bytes = '-99%'").unwrap();
    scratch.run(&format!("gate --report r.json --rules tight.toml {loose}"), 0);
}

#[test]
fn a_result_reads_as_powershell_saves_it() {
    let scratch = Scratch::new();
    let saved = scratch.json("asmdiffs -c 1-20 --no-cache", 0);
    let text = format!("\u{feff}{saved:#}").replace('\n', "\r\n");
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        fs::write(scratch.path("saved.json"), bytes).unwrap();
        assert_eq!(scratch.json("summarize saved.json", 0), saved);
    }
}

#[test]
fn time_does_not_pass_for_instructions() {
    let ran = Scratch::new().run(&format!("gate {CONTEXTS} --meter time --rounds 2 --max jit_instructions=+999%"), 1);
    assert!(ran.stdout.contains("not measured"), "{}", ran.stdout);
}

#[test]
fn an_absent_shard_fails_and_a_repeated_one_is_refused() {
    let scratch = Scratch::new();
    scratch.run(&format!("asmdiffs {CONTEXTS} --shard 1/2 --json 1.json"), 0);
    assert!(scratch.run("summarize 1.json --json part.json", 1).stderr.contains("shard 2 of 2 is absent"));
    assert!(scratch.run("gate --report part.json --max code_bytes=+99%", 1).stdout.contains("shard 2 of 2 is absent"));
    assert!(scratch.run("summarize 1.json 1.json", 2).stderr.contains("both cover shard 1/2"));
}

#[test]
fn wrong_usage_is_not_a_verdict() {
    let scratch = Scratch::new();
    fs::write(scratch.path("typo.toml"), "[max]\ncode_byts = '+1%'").unwrap();
    for (arguments, expected) in [
        ("gate", "no limit"),
        ("gate --base git:HEAD --max code_bytes=0", "add --diff worktree"),
        ("gate --max size=+1%", "unknown metric"),
        ("gate --rules typo.toml", "typo.toml: line 2"),
        ("gate --max code_bytes=0 --report typo.toml", "not a result file"),
        ("gate --max code_bytes=0 --report a.json --base ryujit", "cannot be used with"),
    ] {
        let message = scratch.run(arguments, 2).stderr;
        assert!(message.contains(expected), "{message}");
    }
}
