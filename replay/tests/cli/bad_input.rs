//! Bad input to the commands that replay gets one line that names the cause, and spoils nothing.

use std::fs;
use std::process::Command;

use crate::harness::{BUNDLED, Scratch, number, succeed};

#[track_caller]
fn refused(scratch: &Scratch, arguments: &str, cause: &str) {
    let ran = scratch.run(arguments, 2);
    assert!(ran.stderr.lines().count() == 1 && ran.stderr.contains(cause), "{arguments}: {}", ran.stderr);
    assert_eq!(ran.stdout, "");
}

#[test]
fn bad_collections_are_named() {
    let scratch = Scratch::new();
    let mut flipped = fs::read(BUNDLED).unwrap();
    flipped[5000] ^= 4;
    for (name, contents) in
        [("empty.jrc", &[][..]), ("foreign.jrc", &[7; 100]), ("stub.jrc", &flipped[..40]), ("flipped.jrc", &flipped)]
    {
        fs::write(scratch.path(name), contents).unwrap();
        refused(&scratch, &format!("asmdiffs {name}"), name);
    }
    refused(&scratch, "replay absent.jrc", "absent.jrc");
    fs::create_dir(scratch.path("folder")).unwrap();
    refused(&scratch, "replay folder", "no .jrc file in folder");
}

#[test]
fn a_cut_off_collection_replays_its_whole_blocks_and_says_so() {
    let scratch = Scratch::new();
    let whole = fs::read(BUNDLED).unwrap();
    fs::write(scratch.path("cut.jrc"), &whole[..whole.len() / 2]).unwrap();
    let report = scratch.json("replay cut.jrc -c 1-20", 0);
    assert_eq!(number(&report["summary"]["contexts"]), 20);
    assert_eq!(report["collections"][0]["cut_off"], true);
    assert!(scratch.run("replay cut.jrc -c 1-20", 0).stdout.contains("cut is cut off"));
}

#[test]
fn bad_jits_are_named() {
    let scratch = Scratch::new();
    scratch.build_test_jit();
    fs::write(scratch.path("plain.c"), "int plain;").unwrap();
    succeed(Command::new("cc").args(["-shared", "-o", "plain.so", "plain.c"]).current_dir(scratch.path("")));
    refused(&scratch, "replay --jit ryujt", "no JIT ryujt");
    refused(&scratch, "replay --jit plain.c", "plain.c");
    refused(&scratch, "replay --jit plain.so", "plain.so is not a JIT");
    refused(&scratch, "replay --jit test-jit.so --option OtherVersion=1", "c946, not .NET 10's 7a8cbc56");
    refused(&scratch, "replay --jit test-jit.so --option CrashAtStart=1", "cannot start the JIT test-jit.so");
    refused(&scratch, "replay --jit git:HEAD --repo absent", "no git repository");
}

#[test]
fn bad_options_are_named() {
    let scratch = Scratch::new();
    scratch.build_test_jit();
    refused(&scratch, "asmdiffs --diff-option JitPromotoin=old", "the nearest that it reads is JitPromotion");
    refused(&scratch, "replay --option JitPromotion=new", "JitPromotion=new is not valid");
    refused(&scratch, "replay --option JitTarget=mips", "expected one of x64");
    refused(&scratch, "replay --jit test-jit.so --option Spin=yes", "hexadecimal");
    refused(&scratch, "show -c 1 --dump nonsense", "nonsense");
    refused(&scratch, "tpdiff --explain --meter time", "--explain needs");
}

#[test]
fn choosing_nothing_is_an_error() {
    let scratch = Scratch::new();
    refused(&scratch, "asmdiffs -m NoSuchMethod", "no context matches -m NoSuchMethod");
    refused(&scratch, "replay -c 999999", "no context matches -c 999999");
    refused(&scratch, "show", "-m");
}

#[test]
fn a_failed_command_leaves_its_output_files_alone() {
    let scratch = Scratch::new();
    fs::write(scratch.path("old.json"), "precious").unwrap();
    refused(&scratch, "asmdiffs --option JitPromotion=new --json old.json", "not valid");
    assert_eq!(fs::read_to_string(scratch.path("old.json")).unwrap(), "precious");
    refused(&scratch, "asmdiffs --json absent/report.json", "cannot write absent/report.json");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Scratch::new().command("show -c 1-5").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]));
}

#[test]
fn an_instruction_set_cannot_be_switched_for_what_is_recorded() {
    for command in ["asmdiffs --diff-option", "gate --max code_bytes=0 --base-option", "replay --option"] {
        refused(&Scratch::new(), &format!("{command} EnableAVX2=0"), "set DOTNET_EnableAVX2=0 for collect");
    }
}
