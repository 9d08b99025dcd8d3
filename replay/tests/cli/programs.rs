//! Real programs give the same results on jit-core as on the stock JIT.
//!
//! The stock JIT takes over silently, so each test also checks what jit-core compiled.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::harness::{Ran, Scratch, number, succeed};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const PROMOTIONS: [&str; 4] = ["none", "old", "physical", "both"];
const TINY_NURSERY: (&str, &str) = ("DOTNET_GCgen0size", "10000");
const HEAP_VERIFY: (&str, &str) = ("DOTNET_HeapVerify", "1");
/// Optimises every method at once, but keeps the framework precompiled, which is quicker than `--optimized`.
const UNTIERED: (&str, &str) = ("DOTNET_TieredCompilation", "0");

/// What a program printed on jit-core, and the report of `run`.
pub struct OnCore {
    pub printed: String,
    pub report: Value,
}

impl OnCore {
    #[track_caller]
    pub fn run(scratch: &Scratch, options: &str, environment: &[(&str, &str)], program: &[&str]) -> Self {
        let mut command = scratch.command(&format!("run {options} --json run.json -- dotnet"));
        let ran = Ran::from(command.args(program).envs(environment.iter().copied()).output().unwrap());
        let troubles: Vec<_> = ran.stdout.lines().filter(|line| !line.ends_with(" ok")).collect();
        assert_eq!(ran.status, Some(0), "{options} {environment:?}\n{}\n{}", troubles.join("\n"), ran.stderr);
        let report: Value = serde_json::from_slice(&fs::read(scratch.path("run.json")).unwrap()).unwrap();
        assert_eq!(report["summary"]["failed"], 0, "{options}\n{}", ran.stderr);
        Self { printed: ran.stdout, report }
    }

    /// At least `least` methods have names that start with `prefix`, and jit-core declined none of them.
    #[track_caller]
    pub fn assert_compiled(&self, prefix: &str, least: usize) {
        let is_own = |name: &Value| name.as_str().unwrap().starts_with(prefix);
        let is_unexpected = |method: &&Value| is_own(&method["name"]);
        let declined: Vec<_> = self.report["methods"].as_array().unwrap().iter().filter(is_unexpected).collect();
        assert!(declined.is_empty(), "{declined:#?}");
        let compiled = self.report["compiled_methods"].as_array().unwrap().iter().filter(|name| is_own(name)).count();
        assert!(compiled >= least, "jit-core compiled only {compiled} methods of {prefix}");
    }
}

pub fn dotnet_root() -> PathBuf {
    std::env::var_os("DOTNET_ROOT").expect("DOTNET_ROOT names the SDK; scripts/test-all sets it").into()
}

fn on_stock_jit(scratch: &Scratch, program: &[&str]) -> String {
    succeed(Command::new(dotnet_root().join("dotnet")).args(program).current_dir(scratch.path("")))
}

pub fn with_programs(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    names.iter().for_each(|name| scratch.add_program(name));
    scratch
}

#[test]
#[ignore = "needs the .NET SDK"]
fn scenarios_and_workloads_print_the_same_in_every_promotion_mode() {
    let scratch = with_programs(&["Structs", "Workloads", "Overlap"]);
    // The stock JIT gets Overlap wrong.
    let programs = [
        ("Structs.dll", on_stock_jit(&scratch, &["Structs.dll"]), "Structs:", 21),
        ("Workloads.dll", on_stock_jit(&scratch, &["Workloads.dll"]), "Workloads.", 80),
        ("Overlap.dll", "445\n".to_owned(), "Overlap:", 2),
    ];
    for (program, expected, prefix, methods) in &programs {
        for promotion in PROMOTIONS {
            let options = format!("--optimized --option JitPromotion={promotion} --option JitVerify=1");
            let on_core = OnCore::run(&scratch, &options, &[TINY_NURSERY, HEAP_VERIFY], &[program]);
            assert_eq!(&on_core.printed, expected, "{program} with {options}");
            on_core.assert_compiled(prefix, *methods);
        }
    }
}

const NO_REPLACEMENT: &str = "--option TC_OnStackReplacement=0";

fn conform(options: &str, environment: &[(&str, &str)], selection: &[&str]) -> OnCore {
    let options = format!("{options} --option JitVerify=1");
    let on_core = OnCore::run(
        &with_programs(&["Conformance"]),
        &options,
        environment,
        &[&["Conformance.dll"], selection].concat(),
    );
    assert!(on_core.printed.ends_with(" passed, 0 failed\n"));
    on_core
}

#[test]
#[ignore = "needs the .NET SDK"]
fn every_conformance_case_passes_optimised() {
    let on_core = conform("--optimized", &[], &[]);
    on_core.assert_compiled("Conformance.", 600);
    on_core.assert_compiled("Emitted.", 400);
    // The runtime's own stubs, for reflection and for slow tail calls.
    for stub in ["InvokeStub_", "IL_STUB_CallTailCallTarget", "DispatchTailCalls"] {
        let compiled = on_core.report["compiled_methods"].as_array().unwrap();
        assert!(compiled.iter().any(|name| name.as_str().unwrap().contains(stub)), "{stub} was not compiled");
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn every_conformance_case_passes_tiered() {
    conform("", &[], &[]).assert_compiled("Conformance.", 600);
    // Loops take the fast path only where they must.
    let selection = ["Arrays", "Collector", "Exceptions", "RawIl", "TailCalls", "Threads"];
    conform("--option JITMinOpts=1", &[], &selection).assert_compiled("Conformance.", 100);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn conformance_cases_pass_in_the_other_promotion_modes_and_under_stress() {
    // These topics have no structs and take most of the time.
    let selection = ["-Integers", "-Conversions", "-Floats", "-HugeMethods"];
    for options in [
        "--option JitPromotion=none --option JitStress=few-registers",
        "--option JitPromotion=old",
        "--option JitPromotion=both --option JitStress=promote-all,inline-all,shuffle:1",
    ] {
        conform(options, &[UNTIERED, TINY_NURSERY], &selection).assert_compiled("Conformance.", 400);
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn cases_that_the_stock_jit_gets_wrong_pass() {
    conform("", &[UNTIERED], &["WrongOnRyuJit"]).assert_compiled("Conformance.WrongOnRyuJit", 10);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn without_replacement_a_loop_is_optimised_at_tier_0_and_still_reaches_tier_1() {
    conform(NO_REPLACEMENT, &[("DOTNET_TieredPGO", "0")], &["Tiers"]).assert_compiled("Conformance.Tiers", 8);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn tier_1_has_the_profile_of_a_loop_and_of_its_inlinees() {
    conform(NO_REPLACEMENT, &[("DOTNET_TieredPGO", "1")], &["Tiers"]).assert_compiled("Conformance.Tiers", 20);
    conform("", &[], &["Tiers", "-Tiers.OnlyLoops"]).assert_compiled("Conformance.Tiers", 20);
}

/// The cases end only once tier 1 has inlined under a guard, for which it must have understood the profile.
#[test]
#[ignore = "needs the .NET SDK"]
fn either_jit_reads_the_profile_of_the_other() {
    for tiers in ["tier0,instrumented", "final"] {
        let on_core = conform(&format!("--option JitTiers={tiers}"), &[], &["Tiers.TierOneFollows"]);
        let count = |list: &str| on_core.report[list].to_string().matches("Tiers:Weigh").count();
        assert_eq!((count("compiled_methods"), count("methods")), if tiers == "final" { (1, 2) } else { (2, 1) });
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn either_jit_replaces_the_frames_of_both_on_the_stack() {
    conform("", &[HEAP_VERIFY], &["Replacement"]).assert_compiled("Conformance.Replacement", 24);
    for tiers in ["tier0,instrumented,final", "osr"] {
        conform(&format!("--option JitTiers={tiers}"), &[HEAP_VERIFY], &["Replacement"]);
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn conformance_cases_pass_with_every_loop_replaced_at_once() {
    let selection = ["-Integers", "-Conversions", "-Floats", "-HugeMethods"];
    let environment = [("DOTNET_OSR_HitLimit", "1"), TINY_NURSERY];
    conform("--option TC_OnStackReplacement_InitialCounter=2", &environment, &selection)
        .assert_compiled("Conformance.", 400);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn invalid_il_that_the_stock_jit_does_not_survive_is_rejected() {
    assert!(conform("--optimized", &[], &["FatalToRyuJit"]).printed.ends_with("2 passed, 0 failed\n"));
}

/// The last entry of a folder of versions.
fn latest(folder: &Path) -> PathBuf {
    let versions = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    versions.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("10.")).max().unwrap()
}

#[test]
#[ignore = "needs the .NET SDK"]
fn the_csharp_compiler_writes_the_same_bytes() {
    let scratch = Scratch::new();
    let text = |path: PathBuf| path.to_str().unwrap().to_owned();
    let references = latest(&dotnet_root().join("packs/Microsoft.NETCore.App.Ref")).join("ref/net10.0");
    let mut arguments = vec![text(latest(&dotnet_root().join("sdk")).join("Roslyn/bincore/csc.dll"))];
    arguments.extend("-nologo -optimize -deterministic -out:Out.dll".split(' ').map(str::to_owned));
    arguments
        .extend(["System.Runtime.dll", "System.Console.dll"].map(|name| format!("-r:{}", text(references.join(name)))));
    let sources = fs::read_dir(format!("{REPOSITORY}/collections/workloads/programs")).unwrap();
    arguments.extend(sources.map(|entry| text(entry.unwrap().path())));
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();

    let take_output = || {
        let bytes = fs::read(scratch.path("Out.dll")).unwrap();
        fs::remove_file(scratch.path("Out.dll")).unwrap();
        bytes
    };
    on_stock_jit(&scratch, &arguments);
    let expected = take_output();
    for (options, environment, least) in [
        ("--optimized --option JitPromotion=physical", ("DOTNET_gcServer", "1"), 10_000),
        ("--optimized --option JitPromotion=old", ("DOTNET_GCgen0size", "100000"), 10_000),
        ("--option JitPromotion=both", ("DOTNET_TieredPGO", "1"), 1_000),
    ] {
        let summary = &OnCore::run(&scratch, options, &[environment], &arguments).report["summary"];
        assert!(take_output() == expected, "the output differs with {options}");
        let (compiled, offered) = (number(&summary["compiled"]), number(&summary["offered"]));
        assert!(compiled >= least && compiled * 100 >= offered * 99, "{options}: {summary}");
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn bisecting_finds_the_one_spoilt_method() {
    let scratch = with_programs(&["Structs"]);
    scratch.build_test_jit();
    let mut bisect = Command::new(format!("{REPOSITORY}/scripts/bisect-method"));
    bisect
        .args("--jit test-jit.so --option SpoilOn=Argument -- dotnet Structs.dll".split(' '))
        .current_dir(scratch.path(""));
    bisect.env("JIT_REPLAY", env!("CARGO_BIN_EXE_jit-replay")).env("DOTNET_EnableWriteXorExecute", "0");
    let printed = succeed(&mut bisect);
    assert_eq!(printed.lines().skip(1).collect::<Vec<_>>(), ["Structs:Argument(int,int):int"], "{printed}");
}
