//! .NET 9 beside .NET 10, and the descriptions of versions of the interface.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Ran, Scratch, number, succeed};
use crate::programs::dotnet_root;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const RUNTIMES: &str = "shared/Microsoft.NETCore.App";
const OLD_AGAINST_PHYSICAL: &str =
    "--dotnet nine --base ryujit --diff ryujit --base-option JitEnablePhysicalPromotion=0";

/// A folder with three installations: `nine`, `ten`, and `both`.
fn with_installations() -> Scratch {
    let script = format!("source {REPOSITORY}/scripts/dotnet.sh && echo \"$dotnet9\"");
    let nine = PathBuf::from(succeed(Command::new("bash").args(["-c", &script])).trim_end());
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("both").join(RUNTIMES)).unwrap();
    fs::copy(dotnet_root().join("dotnet"), scratch.path("both/dotnet")).unwrap();
    symlink(dotnet_root().join("host"), scratch.path("both/host")).unwrap();
    for (name, root) in [("nine", nine), ("ten", dotnet_root())] {
        symlink(&root, scratch.path(name)).unwrap();
        for runtime in fs::read_dir(root.join(RUNTIMES)).unwrap().flatten() {
            symlink(runtime.path(), scratch.path("both").join(RUNTIMES).join(runtime.file_name())).unwrap();
        }
    }
    scratch
}

#[track_caller]
fn assert_reproduced(scratch: &Scratch, arguments: &str, least: u64) {
    let summary = &scratch.json(&format!("replay --jit ryujit {arguments}"), 0)["summary"];
    assert!(number(&summary["contexts"]) >= least, "{summary}");
    assert_eq!(summary["same_as_recorded"], summary["contexts"], "{summary}");
}

#[test]
#[ignore = "needs .NET 9 and 10"]
fn the_assemblies_of_net9_are_recorded_replayed_and_compared() {
    let scratch = with_installations();
    let collected =
        scratch.run("collect -o nine.jrc --dotnet nine --pmi System.Formats.Asn1 System.Threading.Channels", 0);
    assert!(
        collected.stderr.contains("core is for .NET 10, so it was not rehearsed on .NET 9"),
        "{}",
        collected.stderr
    );
    assert_reproduced(&scratch, "nine.jrc --dotnet nine", 600);

    let report = scratch.json(&format!("asmdiffs nine.jrc {OLD_AGAINST_PHYSICAL}"), 0);
    assert!(report["causes"].as_array().unwrap().iter().any(|group| group["cause"] != "other"), "{}", report["causes"]);
    scratch.run(&format!("gate nine.jrc {OLD_AGAINST_PHYSICAL} --heal --max code_bytes=+1%"), 0);

    let listings = |target| {
        scratch.run(&format!("show nine.jrc --jit ryujit --dotnet nine --target {target} -c 1-1500"), 0).stdout
    };
    assert!(listings("x64-avx512").contains("zmm") && !listings("x64").contains("zmm"));

    for (command, message) in [
        ("replay nine.jrc", "the JIT core is for .NET 10, and the contexts are of .NET 9"),
        ("replay nine.jrc --jit ryujit --dotnet ten", "not .NET 9; install the .NET 9 runtime"),
        ("replay --jit ryujit --dotnet nine", "no ryujit fits the contexts of .NET 10"),
        ("replay nine.jrc --jit ryujit --dotnet nine --target x64-apx", "ryujit of .NET 9 cannot target x64-apx"),
        (
            "replay nine.jrc --jit ryujit --dotnet nine --option JitNoInlin=1",
            "the nearest that it reads is JitNoInline",
        ),
        ("verify nine.jrc", "of .NET 10 only, and some contexts are of .NET 9"),
    ] {
        let refusal = scratch.run(command, 2).stderr;
        assert!(refusal.contains(message), "{command}: {refusal}");
    }
}

#[test]
#[ignore = "needs .NET 9 and 10"]
fn a_command_that_starts_both_versions_records_both() {
    let scratch = with_installations();
    fs::copy(Path::new(REPOSITORY).join("collections/selftest/SelfTest.dll"), scratch.path("SelfTest.dll")).unwrap();
    for major in [9, 10] {
        let framework = format!(r#"{{"name": "Microsoft.NETCore.App", "version": "{major}.0.0"}}"#);
        let config = format!(r#"{{"runtimeOptions": {{"framework": {framework}}}}}"#);
        fs::write(scratch.path(&format!("{major}.json")), config).unwrap();
    }
    let script = "for major in 9 10; do dotnet exec --runtimeconfig $major.json SelfTest.dll || exit; done";
    let mut collect = scratch.command("collect -o both.jrc --dotnet both --also ryujit,JitNoInline=1 -- sh -c");
    succeed(
        collect.arg(script).env("DOTNET_TC_CallCountingDelayMs", "0").env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
    );

    assert_reproduced(&scratch, "both.jrc --dotnet both", 200);
    let rehearsed = scratch.json("replay both.jrc --dotnet both --jit ryujit --option JitNoInline=1", 0);
    assert_eq!(rehearsed["summary"]["missing"], 0);
    let listed = scratch.run("mcs list both.jrc -m SelfTest:LongLoop", 0).stdout;
    assert_eq!(listed.matches("Tier1-OSR").count(), 2, "{listed}");
    let refusal = scratch.run("gate both.jrc --dotnet ten --base ryujit --diff ryujit --max code_bytes=+0%", 2).stderr;
    assert!(refusal.contains("no ryujit fits the contexts of .NET 9"), "{refusal}");
    let on_core = scratch.run("replay both.jrc", 0).stdout;
    assert!(on_core.contains("it is a context of .NET 9, and the JIT is for .NET 10"), "{on_core}");
    let gate = "gate both.jrc --base core --diff core --max code_bytes=+0% --max miss_rate=100%";
    assert!(scratch.run(gate, 1).stdout.contains("other_version"));
    scratch.run(&format!("{gate} --max other_version=100%"), 0);

    // One of the two methods is of each version, and so is one of the shards.
    for shard in [1, 2] {
        let sides = "--dotnet both --base ryujit --diff ryujit -m SelfTest:Main";
        scratch.run(&format!("asmdiffs both.jrc {sides} --shard {shard}/2 --json {shard}.part"), 0);
    }
    scratch.run("summarize 1.part 2.part", 0);
}

#[test]
#[ignore = "needs .NET 9 and 10, and Valgrind"]
fn a_library_is_checked_and_measured_on_net9() {
    let scratch = with_installations();
    fs::copy(Path::new(REPOSITORY).join("collections/selftest/SelfTest.dll"), scratch.path("SelfTest.dll")).unwrap();
    let findings = scratch.json("check SelfTest.dll --dotnet nine -m SelfTest:Arrays", 0)["findings"].take();
    // One of the three arrays comes from a helper that only .NET 9 has.
    let allocations = findings.as_array().unwrap().iter().filter(|finding| finding["kind"] == "allocation");
    assert_eq!(allocations.count(), 3, "{findings}");
    let shown = scratch.run("show SelfTest.dll --dotnet nine -m SelfTest:Statics", 0).stdout;
    assert!(shown.contains("getMethodSync") && shown.contains("CORINFO_HELP_MON_ENTER_STATIC"), "{shown}");
    assert!(scratch.run("codediff SelfTest.dll SelfTest.dll --dotnet nine", 0).stdout.contains("No diffs found"));

    let config = r#"{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "9.0.0"}}}"#;
    fs::write(scratch.path("SelfTest.runtimeconfig.json"), config).unwrap();
    // Only .NET 9 has this option, and the installation has .NET 10 too.
    let options = "--option JitDoReversePostOrderLayout=1 --diff-option JitNoInline=1";
    let sides = format!("--dotnet both --runs 1 --base ryujit --diff ryujit {options}");
    let mut measure = scratch.command(&format!("measure {sides} --json - -- dotnet SelfTest.dll"));
    let report = succeed(measure.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"));
    let summary = &serde_json::from_str::<serde_json::Value>(&report).unwrap()["summary"];
    let [base, diff] = ["base", "diff"].map(|side| number(&summary[side]["executed_instructions"]));
    assert!(0 < base && base < diff && number(&summary["base"]["allocated_bytes"]) > 10_000, "{summary}");

    // Only .NET 10 has this one.
    for command in
        ["run --jit ryujit --option JitInlineBudget=0", "collect -o nine.jrc --also ryujit,JitInlineBudget=0"]
    {
        let mut command = scratch.command(&format!("{command} --dotnet both -- dotnet SelfTest.dll"));
        let said = Ran::from(command.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1").output().unwrap()).stderr;
        assert!(said.contains("ryujit of .NET 9 has no option JitInlineBudget"), "{said}");
        assert!(!said.contains("No method was offered"), "{said}");
    }
}

#[test]
#[ignore = "needs .NET 9 and 10"]
fn the_self_test_accepts_the_descriptions_and_rejects_wrong_ones() {
    let scratch = with_installations();
    for version in ["9", "10"] {
        let verdict = scratch.run(&format!("interface test {version} --dotnet both"), 0).stdout;
        assert!(
            verdict.contains(&format!("The description of .NET {version} fits the runtime {version}.")),
            "{verdict}"
        );
    }
    let nine = scratch.run("interface show 9", 0).stdout;
    for (first, second, complaint) in [
        // A replay reproduces every method under this mistake.
        ("isGenericType", "isNullableType", "isGenericType gave a wrong answer"),
        ("getFieldClass", "getArgNext", "FAILED"),
        ("setEHinfo", "logMsg", "no exception clauses arrived"),
        ("FLTREM", "DBLREM", "the JIT calls helper 25 FLTREM, and the description calls it DBLREM"),
        ("BMI1", "BMI2", "another number for the instruction set BMI"),
    ] {
        let swapped = nine.replacen(first, "@", 1).replacen(second, first, 1).replacen('@', second, 1);
        fs::write(scratch.path("swapped"), swapped).unwrap();
        let verdict = scratch.run("interface test swapped --dotnet nine", 1).stdout;
        assert!(verdict.contains(complaint) && verdict.contains("does not fit"), "{first}: {verdict}");
    }
}

#[test]
fn a_users_description_is_known_to_every_command() {
    let scratch = Scratch::new();
    let with_description = |arguments: &str, bytes: &[u8]| {
        fs::write(scratch.path("mine"), bytes).unwrap();
        Ran::from(scratch.command(arguments).env("JIT_REPLAY_INTERFACES", "mine").output().unwrap())
    };
    // As PowerShell saves it. It is .NET 10's own, so jit-core compiles the same code through a bridge.
    let ten = scratch.run("interface show 10", 0).stdout.replace(".NET 10", "my runtime").replace('\n', "\r\n");
    let saved = Vec::from_iter(format!("\u{feff}{ten}").encode_utf16().flat_map(u16::to_le_bytes));
    assert!(with_description("interface show", &saved).stdout.contains("c945  my runtime\n"));
    assert_eq!(with_description("show -c 1-60", &saved).stdout, scratch.run("show -c 1-60", 0).stdout);

    let refused = with_description("replay", ten.replace("[flags]", "[flag]").as_bytes());
    assert_eq!(refused.status, Some(2));
    assert!(
        refused.stderr.contains("JIT_REPLAY_INTERFACES is not valid: cannot read mine: line "),
        "{}",
        refused.stderr
    );
}

#[test]
fn a_draft_takes_what_it_can_from_the_headers_and_lists_the_rest() {
    let scratch = Scratch::new();
    let folder = scratch.path("runtime/src/coreclr/inc");
    fs::create_dir_all(&folder).unwrap();
    for file in include_str!("made-up-headers.txt").split("\n== ").skip(1) {
        let (name, text) = file.split_once('\n').unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
    let Ran { stdout: draft, stderr, .. } = scratch.run("interface draft runtime --name Next", 1);
    for part in [
        "name Next\nguid 01234567-89ab-cdef-0001-020304050607\nsettings utf-16\n",
        "[slots]\nisValueClass getFieldType getNovelty getEEInfo getLocationOfThisType getJitFlags\n",
        "[signatures]\ngetFieldType(field, class)\n",
        "own getNovelty(class, sig, short, out:16) -> bool\nshared getEEInfo(out:24) -> void\n",
        "[struct CORINFO_LOOKUP_KIND 8]\nneedsRuntimeLookup=0 runtimeLookupKind=4\n",
        "[helpers]\nUNDEF THROW NOVEL=8 BOX\n",
        "[flags]\nTIER0=2 TIER1\n",
        "[instruction sets]\nX86Base=1 AVX512F\n\n[groups]\nAVX512: AVX512F\n",
    ] {
        assert!(draft.contains(part), "{part}\n{draft}");
    }
    let unmatched = [
        "CorInfoType gives other numbers to CORINFO_TYPE_INT",
        "CORINFO_LOOKUP_KIND has no place for depth (2 bytes at 2)",
        "getFieldType lacks parameters",
        "getNovelty is new",
    ];
    assert_eq!(stderr.lines().count(), unmatched.len(), "{stderr}");
    assert!(unmatched.iter().all(|problem| stderr.contains(problem) && draft.contains(problem)), "{stderr}");
    assert!(scratch.run("interface draft .", 2).stderr.contains("there is no jiteeversionguid.h in ."));
}
