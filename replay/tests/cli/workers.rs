//! A JIT that misbehaves costs one context at a time, and nothing outlives the command.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::harness::{Scratch, number, repeatable, succeed};

/// Each of these methods has exactly one context here.
const FULL_OPTS_STRUCTS: &str = "-m Structs:* -c 1-40";

fn failures(report: &Value) -> Vec<&Value> {
    report["methods"].as_array().unwrap().iter().filter(|method| method["status"] == "failed").collect()
}

#[test]
fn a_crash_and_a_hang_cost_exactly_their_two_contexts() {
    let scratch = Scratch::new();
    scratch.build_test_jit();
    let healthy = scratch.json(&format!("replay {FULL_OPTS_STRUCTS}"), 0);
    let options = "--jit test-jit.so --option CrashOn=ManyFields --option HangOn=SmallFields --timeout 2";
    let report = scratch.json(&format!("replay {FULL_OPTS_STRUCTS} {options}"), 1);

    let [crashed, hung] = failures(&report)[..] else { panic!("{report:#}") };
    assert!(crashed["name"].as_str().unwrap().contains(":ManyFields("));
    assert!(crashed["reason"].as_str().unwrap().contains("signal 11"));
    assert!(hung["name"].as_str().unwrap().contains(":SmallFields("));
    assert!(hung["reason"].as_str().unwrap().contains("hung"));
    let both = healthy["methods"].as_array().unwrap().iter().zip(report["methods"].as_array().unwrap());
    assert_eq!(both.filter(|(healthy, troubled)| healthy != troubled).count(), 2);

    let repro = scratch.json(crashed["repro"].as_str().unwrap().strip_prefix("jit-replay").unwrap(), 1);
    assert_eq!((number(&repro["summary"]["contexts"]), failures(&repro)), (1, vec![crashed]));
}

#[test]
fn hoarding_memory_and_exiting_cost_one_context_each() {
    let scratch = Scratch::new();
    scratch.build_test_jit();
    let options = "--diff test-jit.so --diff-option HoardOn=ManyFields --diff-option ExitOn=SmallFields";
    let report = scratch.json(&format!("asmdiffs {FULL_OPTS_STRUCTS} {options} --memory-limit 64 --mcl bad.mcl"), 1);
    assert_eq!((number(&report["summary"]["failed"]), number(&report["summary"]["differing"])), (2, 0));
    let text = report["left_out"].to_string();
    assert!(text.contains("more than 64 MiB") && text.contains("with status 0"), "{text}");
    assert_eq!(number(&scratch.json("replay -c bad.mcl", 0)["summary"]["contexts"]), 2);
}

#[test]
fn what_a_jit_prints_goes_to_standard_error() {
    let scratch = Scratch::new();
    scratch.build_test_jit();
    let ran =
        scratch.run(&format!("replay {FULL_OPTS_STRUCTS} --jit test-jit.so --option PrintOn=ManyFields --json -"), 0);
    assert!(serde_json::from_str::<Value>(&ran.stdout).is_ok());
    assert_eq!(ran.stderr, "chatter from ManyFields\n");
}

#[test]
fn a_hung_worker_dies_with_a_killed_command() {
    let scratch = Scratch::new();
    scratch.build_test_jit();
    let arguments = "replay -m ManyFields --jit test-jit.so --option HangOn=ManyFields --timeout 1000";
    let mut command = scratch.command(arguments).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(command.stderr.take().unwrap());
    let mut line = String::new();
    stderr.read_line(&mut line).unwrap();
    assert!(line.ends_with("hangs\n"), "{line}");
    command.kill().unwrap();
    command.wait().unwrap();

    // The worker shares the pipe, which therefore ends only when the worker has.
    let (ended, end) = std::sync::mpsc::channel();
    std::thread::spawn(move || ended.send(stderr.read_to_end(&mut Vec::new()).is_ok()));
    assert_eq!(end.recv_timeout(std::time::Duration::from_secs(60)), Ok(true));
}

#[test]
fn results_do_not_depend_on_the_number_of_workers() {
    let scratch = Scratch::new();
    let with = |jobs| repeatable(scratch.json(&format!("asmdiffs -c 1-300 --no-cache {jobs}"), 0));
    assert_eq!(with("--sequential"), with("-j 5"));
}

#[test]
#[ignore = "needs Valgrind"]
fn a_compile_can_be_followed_under_one_of_valgrinds_own_tools() {
    let scratch = Scratch::new();
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["-q", "--tool=none", env!("CARGO_BIN_EXE_jit-replay"), "replay", "-c", "1", "--debug"]);
    let report = succeed(valgrind.env("JIT_REPLAY_CACHE", scratch.path("cache")));
    assert!(report.contains("1 context: 1 compiled"), "{report}");
}
