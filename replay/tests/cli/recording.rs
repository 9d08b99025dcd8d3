//! `collect` and `run`, against a real runtime.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::harness::{Ran, Scratch, number, succeed};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn compile_csharp(output: &Path, arguments: &[&str]) {
    succeed(Command::new(format!("{REPOSITORY}/scripts/compile-csharp")).arg(output).args(arguments));
}

/// A scratch folder that has `Subject.dll`.
pub fn with_subject() -> Scratch {
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("subject");
    compile_csharp(&built.join("Subject.dll"), &[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/Subject.cs")]);
    let scratch = Scratch::new();
    for file in ["Subject.dll", "Subject.runtimeconfig.json"] {
        fs::copy(built.join(file), scratch.path(file)).unwrap();
    }
    scratch
}

fn library(scratch: &Scratch, path: &str, source: &str, options: &[&str]) {
    fs::write(scratch.path("library.cs"), source).unwrap();
    let source = scratch.path("library.cs");
    compile_csharp(&scratch.path(path), &[&["-target:library", source.to_str().unwrap()], options].concat());
}

fn listing(scratch: &Scratch, collection: &str) -> String {
    scratch.run(&format!("mcs list {collection}"), 0).stdout
}

#[track_caller]
fn assert_ryujit_repeats_itself(scratch: &Scratch, collection: &str) {
    let summary = &scratch.json(&format!("replay {collection} --jit ryujit"), 0)["summary"];
    assert_eq!(summary["same_as_recorded"], summary["contexts"], "{summary}");
}

/// Starts a command on a subject that sleeps, and returns it with the subject's `/proc` entry once that runs.
fn start_sleeping(scratch: &Scratch, command: &str) -> (Child, PathBuf) {
    fs::create_dir(scratch.path("tmp")).unwrap();
    let mut command = scratch.command(&format!("{command} -- dotnet Subject.dll sleep"));
    command.env("TMPDIR", scratch.path("tmp")).env("DOTNET_EnableDiagnostics", "0");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let id = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (child, Path::new("/proc").join(id))
}

#[test]
fn an_absent_runtime_is_named_with_what_to_install() {
    let scratch = Scratch::new();
    for arguments in
        ["collect -o a.jrc -- dotnet App.dll", "collect -o a.jrc --pmi System.Linq", "run -- dotnet App.dll"]
    {
        let ran = Ran::from(scratch.command(&arguments.replacen(' ', " --dotnet absent ", 1)).output().unwrap());
        assert_eq!((ran.status, ran.stderr.lines().count()), (Some(2), 1), "{}", ran.stderr);
        assert!(ran.stderr.contains("install the .NET 10 runtime"), "{}", ran.stderr);
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn every_tier_is_recorded_and_replays_to_the_same_code() {
    let scratch = with_subject();
    assert_eq!(scratch.run("collect -o a.jrc -- dotnet Subject.dll tiers", 0).stdout, "499999500000\n");
    let listing = listing(&scratch, "a.jrc");
    for (tier, method) in
        [("Tier0 ", ":Main("), ("Tier1-OSR", ":LongLoop("), ("Instrumented Tier0", ":Hot("), ("Tier1 ", ":Hot(")]
    {
        assert!(listing.lines().any(|line| line.contains(tier) && line.contains(method)), "{tier} {method}\n{listing}");
    }
    assert_ryujit_repeats_itself(&scratch, "a.jrc");
    assert_eq!(scratch.json("replay a.jrc", 0)["summary"]["missing"], 0);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn children_are_recorded_and_the_program_keeps_its_streams_and_status() {
    let scratch = with_subject();
    let mut command = scratch.command("collect -o a.jrc -- dotnet Subject.dll parent");
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(b"a line\n").unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!((ran.status, &*ran.stdout), (Some(7), "child read a line\n"));
    assert!(ran.stderr.starts_with("to standard error\n"), "{}", ran.stderr);
    assert!(listing(&scratch, "a.jrc").contains("Subject:InChild(System.String):System.String"));
    assert!(scratch.run("mcs check a.jrc", 0).stdout.contains("2 processes on .NET 10."));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_program_that_is_killed_is_still_recorded_and_counted() {
    let scratch = with_subject();
    scratch.run("collect -o a.jrc -- dotnet Subject.dll crash", 137);
    assert!(listing(&scratch, "a.jrc").contains("Subject:Add(int,int):int"));
    assert_eq!(scratch.run("run --json a.json -- dotnet Subject.dll crash", 137).stdout, "3\n");
    let report: Value = serde_json::from_slice(&fs::read(scratch.path("a.json")).unwrap()).unwrap();
    assert!(report["compiled_methods"].as_array().unwrap().contains(&"Subject:Add(int,int):int".into()), "{report}");
    let [offered, compiled, declined] =
        ["offered", "compiled", "declined"].map(|count| number(&report["summary"][count]));
    assert_eq!((offered, declined), (compiled + declined, report["methods"].as_array().unwrap().len() as u64));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn an_interrupted_recording_spares_the_earlier_one() {
    let scratch = with_subject();
    fs::write(scratch.path("a.jrc"), "earlier").unwrap();
    let (mut collect, _) = start_sleeping(&scratch, "collect -o a.jrc");
    succeed(Command::new("sh").args(["-c", &format!("kill -TERM {}", collect.id())]));
    assert_eq!(collect.wait().unwrap().code(), Some(143));
    assert_eq!(fs::read_to_string(scratch.path("a.jrc")).unwrap(), "earlier");
    assert!(listing(&scratch, "a.interrupted.jrc").contains("Subject:Main"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_killed_command_leaves_nothing_behind() {
    for command in ["collect -o tmp/a.jrc", "run"] {
        let scratch = with_subject();
        let (mut child, subject) = start_sleeping(&scratch, command);
        child.kill().unwrap();
        // The pipe closes when the subject is gone.
        child.wait_with_output().unwrap();
        assert!(fs::read(subject.join("cmdline")).unwrap_or_default().is_empty());
        assert_eq!(fs::read_dir(scratch.path("tmp")).unwrap().count(), 0);
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_full_disk_is_an_error_that_spoils_nothing() {
    let scratch = with_subject();
    let ran = scratch.run("collect -o /dev/full -- dotnet Subject.dll child", 2);
    assert_eq!(ran.stdout, "child read \n");
    assert!(ran.stderr.contains("No space left on device"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn names_and_tiers_are_spelled_as_ryujit_spells_them() {
    let scratch = with_subject();
    let mut collect = scratch.command("collect -o a.jrc --no-survey --pmi Subject.dll System.Threading.Channels");
    succeed(collect.env("DOTNET_JitDisasmSummary", "1").env("DOTNET_JitStdOutFile", "summary.txt"));
    let summary = fs::read_to_string(scratch.path("summary.txt")).unwrap();
    let listing = listing(&scratch, "a.jrc");
    let signature = "(bool,char,sbyte,byte,short,ushort,uint,ulong,nint,nuint,float,int[,],Box`1[System.String][][],byref,int,\
                     System.ValueTuple`2[long,System.Object])";
    assert!(summary.contains(signature) && listing.contains(signature), "{listing}");
    for name in listing.lines().map(|line| line.rsplit("  ").next().unwrap()) {
        // The summary leaves out the result and `this`.
        let (start, _) = name.rsplit_once(')').unwrap();
        assert!(summary.contains(&format!("{start}) [FullOpts")), "{name}");
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn pmi_instantiates_generics_and_serves_jits_that_were_not_rehearsed() {
    let scratch = with_subject();
    assert_eq!(scratch.run("collect -o a.jrc --vector-bits 128 --pmi Subject.dll", 0).stdout, "");
    let listing = listing(&scratch, "a.jrc");
    for name in [
        "Box`1[System.__Canon]:Value",
        "Box`1[double]:Value",
        "Box`1[System.ValueTuple`2[",
        "Larger[int]",
        "Larger[System.__Canon]",
    ] {
        assert!(listing.contains(name), "{name}\n{listing}");
    }
    assert_ryujit_repeats_itself(&scratch, "a.jrc");
    for jit in ["ryujit --option JitEnablePhysicalPromotion=0", "core --option JITMinOpts=1", "core --target arm64"] {
        assert_eq!(scratch.json(&format!("replay a.jrc --jit {jit}"), 0)["summary"]["missing"], 0, "{jit}");
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn rehearsal_prevents_the_misses_of_a_bare_recording() {
    let scratch = with_subject();
    let missing = |flag: &str| {
        scratch.run(&format!("collect -o a.jrc {flag} --pmi Subject.dll"), 0);
        number(&scratch.json("replay a.jrc --jit ryujit --option JitAggressiveInlining=1", 0)["summary"]["missing"])
    };
    assert!(missing("--no-survey") > 0);
    assert_eq!(missing("--also ryujit,JitAggressiveInlining=1"), 0);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn pmi_carries_on_past_what_kills_the_process() {
    let scratch = with_subject();
    scratch.build_test_jit();
    let source = "static class Fatal { [System.Runtime.CompilerServices.ModuleInitializer]
        internal static void Start() => System.Environment.Exit(3); static int Other() => 1; }";
    library(&scratch, "Fatal.dll", source, &[]);
    let ran =
        scratch.run("collect -o a.jrc --also ./test-jit.so,CrashOn=Add --static-values --pmi Fatal.dll Subject.dll", 0);
    assert!(ran.stderr.contains("Fatal:Other():int was left out"), "{}", ran.stderr);
    assert!(ran.stderr.contains("Subject:Add(int,int):int was recorded without survey"), "{}", ran.stderr);
    let listing = listing(&scratch, "a.jrc");
    assert!(
        ["Subject:Main(", "Subject:Add(", "Subject:Kinds("].iter().all(|name| listing.matches(name).count() == 1),
        "{listing}"
    );
}

#[test]
#[ignore = "needs the .NET SDK"]
fn pmi_takes_the_named_file_over_the_frameworks_and_names_what_it_lacks() {
    let scratch = Scratch::new();
    library(&scratch, "elsewhere/Needed.dll", "public struct Needed { public int Value; }", &[]);
    let reference = format!("-reference:{}", scratch.path("elsewhere/Needed.dll").display());
    library(&scratch, "bin/System.Linq.dll", "class Impostor { static int Use(Needed n) => n.Value; }", &[&reference]);
    fs::write(scratch.path("bin/native.dll"), "no assembly").unwrap();
    let ran = scratch.run("collect -o a.jrc --pmi bin", 0);
    assert!(ran.stderr.contains("cannot find Needed; name its folder with --reference"), "{}", ran.stderr);
    scratch.run("collect -o a.jrc --pmi bin/System.Linq.dll --reference elsewhere", 0);
    let names: BTreeSet<_> =
        listing(&scratch, "a.jrc").lines().map(|line| line.rsplit("  ").next().unwrap().to_owned()).collect();
    assert!(names.iter().eq(["Impostor:.ctor():this", "Impostor:Use(Needed):int"]), "{names:?}");
    assert!(
        scratch.run("collect -o a.jrc --pmi bin/native.dll", 2).stderr.contains("native.dll is not a .NET assembly")
    );
    assert!(scratch.run("collect -o a.jrc --pmi System.Lynq", 2).stderr.contains("the nearest is System.Linq"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn only_keeps_the_il_of_other_assemblies_out() {
    let scratch = Scratch::new();
    library(&scratch, "Other.dll", "public class Other { public static int Secret() => 0x12345678; }", &[]);
    let reference = format!("-reference:{}", scratch.path("Other.dll").display());
    library(&scratch, "Own.dll", "class Own { static int Call() => Other.Secret(); }", &[&reference]);
    let shows_secret = |flag: &str| {
        scratch.run(&format!("collect -o a.jrc {flag} --pmi Own.dll"), 0);
        let shown = ["ryujit", "core"].map(|jit| scratch.run(&format!("show a.jrc -m Own:Call --jit {jit}"), 0).stdout);
        shown.map(|listing| listing.contains("12345678"))
    };
    assert_eq!((shows_secret(""), shows_secret("--only Own")), ([true; 2], [false; 2]));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn the_committed_pmi_driver_is_what_its_sources_give() {
    succeed(Command::new(format!("{REPOSITORY}/scripts/build-pmi")).arg("--check"));
}
