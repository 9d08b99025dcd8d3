//! `measure`, on `Measured.cs`. A run under Valgrind takes seconds, so each result is put to several uses.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Ran, Scratch, number, succeed};

const BUILDS: &str = "measure --base-in old --diff-in the-new";

/// The folders' names differ in length, which must not move a count.
fn builds() -> Scratch {
    let scratch = Scratch::new();
    for (folder, options) in [("old", ""), ("the-new", "-define:NEW")] {
        let built = format!("{}/measured/{folder}", env!("CARGO_TARGET_TMPDIR"));
        scratch.compile_csharp("Measured.cs", &format!("{built}/Measured.dll"), options);
        succeed(Command::new("cp").arg("-R").arg(built).arg(scratch.path(folder)));
    }
    scratch
}

fn methods(report: &Value) -> impl Iterator<Item = &Value> {
    ["methods", "unchanged"].into_iter().flat_map(|list| report[list].as_array().unwrap())
}

#[track_caller]
fn method<'a>(report: &'a Value, start: &str) -> &'a Value {
    let found = methods(report).find(|method| method["name"].as_str().unwrap().starts_with(start));
    found.unwrap_or_else(|| panic!("no method {start}"))
}

#[track_caller]
fn sides(method: &Value, metric: &str) -> [u64; 2] {
    ["base", "diff"].map(|side| number(&method[side][metric]))
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:#?} are not all in:\n{text}");
}

#[test]
#[ignore = "needs the .NET SDK and Valgrind"]
fn two_builds_are_counted_exactly() {
    let scratch = builds();
    let ran = scratch.run(&format!("{BUILDS} --runs 2 --json run.json -- dotnet Measured.dll"), 0);
    assert_says(&ran.stdout, &["Worse: the diff executes", "+ 300,000 xor eax, 0x5A5A", "hides AVX-512"]);
    let report: Value = serde_json::from_slice(&fs::read(scratch.path("run.json")).unwrap()).unwrap();
    the_counts_are_right(&report);
    the_gate_judges_them(&scratch);
    noise_is_inconclusive(&scratch, &report);
    every_format_has_them(&scratch);
    they_weigh_a_comparison_of_code(&scratch);
    callgrind_agrees(&scratch, &report);
}

fn the_counts_are_right(report: &Value) {
    assert_eq!(report["execution"]["noise"]["executed_instructions"], Value::Null, "{}", report["execution"]);
    let mix = method(report, "Measured:Mix");
    assert_eq!(sides(mix, "executed_instructions"), [600_000, 1_200_000]);
    assert_eq!(sides(mix, "executed_calls"), [300_000; 2]);
    for worse in ["Measured:Inlines", "Measured:Query", "Measured:Search("] {
        let [base, diff] = sides(method(report, worse), "inclusive_instructions");
        assert!(diff > base, "{worse}");
    }
    let [base, diff] = sides(method(report, "Measured:Inlines"), "weighted_cost");
    assert!(diff > base);
    let step = method(report, "Measured:Step");
    assert!(sides(step, "executed_instructions")[0] == 0 && sides(step, "attributed_instructions")[0] >= 50_000);

    let [base, diff] = sides(method(report, "Measured:Hashes"), "inclusive_instructions");
    assert_eq!(base, diff);
    let cast = method(report, "System.Runtime.CompilerServices.CastHelpers:IsInstanceOfAny(");
    assert!(sides(cast, "executed_calls")[0] >= 1000 && sides(cast, "runtime_instructions")[0] >= 10_000);
    assert!(methods(report).all(|method| !method["name"].as_str().unwrap().contains("CastCache:")));
    assert_eq!(sides(method(report, "Measured:Allocates"), "allocated_bytes"), [228_000; 2]);
    // Two moves and the division, which faults.
    assert_eq!(sides(method(report, "Measured:Divide"), "executed_instructions"), [3; 2]);
    for calls in 1..=4 {
        assert_eq!(sides(method(report, &format!("(dynamicClass):Emitted{calls}")), "executed_calls"), [calls; 2]);
    }
    assert!(sides(method(report, "Measured:Search("), "runtime_instructions")[0] == 0);
    assert!(sides(method(report, "Measured:SearchAny"), "runtime_instructions")[1] > 40_000);
    assert!(sides(&report["summary"], "collector_instructions")[0] > 0);
    assert!(methods(report).all(|method| !method["name"].as_str().unwrap().starts_with("System.AppContext:Setup")));
}

fn the_gate_judges_them(scratch: &Scratch) {
    scratch.run("gate --report run.json --max executed_instructions=+0%", 1);
    scratch.run("gate --report run.json --max executed_instructions=+100% --max allocated_bytes=+1%", 0);
    let each = scratch.run("gate --report run.json --max-per-method executed_instructions=+599999", 1);
    assert_says(&each.stdout, &["1 method over", "FAIL +600,000 (+100.00%) 1 Measured:Mix"]);
    for (rule, status) in [
        ("[method.'Measured:Calls']\nexecuted_instructions = '+0%'", 0),
        ("[method.'Measured:Calls']\ninclusive_instructions = '+0%'", 1),
        ("[method.'Measured:Yields']\ninclusive_instructions = '+0%'", 1),
        // It was inlined in the base, where that work is found too.
        ("[method.'Measured:Step']\nexecuted_instructions = '+100%'", 0),
        ("[method.'Measured:Threads']\nexecuted_instructions = '+0%'", 1),
        ("[require.'Measured:Mix']\nexecuted_instructions = 1200000", 0),
        ("[require.'Measured:Query']\nallocated_bytes = 0", 1),
    ] {
        fs::write(scratch.path("rules.toml"), rule).unwrap();
        let ran = Ran::from(scratch.command("gate --report run.json --rules rules.toml").output().unwrap());
        assert_eq!(ran.status, Some(status), "{rule}\n{}{}", ran.stdout, ran.stderr);
    }
}

fn noise_is_inconclusive(scratch: &Scratch, report: &Value) {
    let [base, diff] = sides(&report["summary"], "executed_instructions");
    let verdict = |pointer: &str, value: Value, limit: u64| {
        let mut edited = report.clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        fs::write(scratch.path("edited.json"), edited.to_string()).unwrap();
        let arguments = format!("gate --report edited.json --max executed_instructions=+{limit} --json -");
        let judged: Value = serde_json::from_slice(&scratch.command(&arguments).output().unwrap().stdout).unwrap();
        judged["gate"]["checks"][0]["verdict"].as_str().unwrap().to_owned()
    };
    let noisy = |limit| verdict("/execution/noise", json!({"executed_instructions": 100}), limit);
    let change = diff - base;
    assert_eq!(
        [change - 101, change - 100, change + 99, change + 100].map(noisy),
        ["fail", "inconclusive", "inconclusive", "pass"]
    );
    assert_eq!(verdict("/execution/runs", json!(1), change), "inconclusive");
    assert_eq!(verdict("/execution/other_threads/diff", json!(1), change), "inconclusive");

    // A method's inlined copies bring their noise with them.
    let mut edited = report.clone();
    for method in edited["methods"].as_array_mut().unwrap() {
        method["executed"]["noise"] = json!({"attributed_instructions": 10_000_000});
    }
    fs::write(scratch.path("edited.json"), edited.to_string()).unwrap();
    fs::write(scratch.path("rules.toml"), "[method.'Measured:Step']\nexecuted_instructions = '+100%'").unwrap();
    scratch.run("gate --report edited.json --rules rules.toml", 1);
}

fn every_format_has_them(scratch: &Scratch) {
    scratch.run("summarize run.json --html run.html --markdown run.md --details run.csv", 0);
    let read = |name| fs::read_to_string(scratch.path(name)).unwrap();
    assert_says(
        &read("run.html"),
        &["<summary>Measured:Mix(int):int</summary>", "<td><td><td>300,000<td> xor eax, 0x5A5A"],
    );
    assert_says(&read("run.md"), &["|600,000|1,200,000|"]);
    assert_says(&read("run.csv"), &[r#""Measured:Mix(int):int","FullOpts","True",600000,1200000,"#]);
    assert_says(&scratch.run("summarize run.json run.json", 2).stderr, &["joined with no other"]);
}

fn they_weigh_a_comparison_of_code(scratch: &Scratch) {
    let report = scratch.json("codediff old/Measured.dll the-new/Measured.dll --profile run.json", 0);
    let profile = &report["profile"];
    let ranked = Vec::from_iter(profile["methods"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()));
    assert_eq!(ranked[..2], ["Measured:Mix(int):int", "Measured:Query(int[]):int"]);
    // It changed, and did not run.
    assert!(
        !ranked.iter().any(|name| name.contains("Ends")) && method(&report, "Measured:Ends")["code_differs"] == true
    );
    assert!((20.0..30.0).contains(&profile["touched_share"].as_f64().unwrap()), "{profile}");
    fs::write(scratch.path("code.json"), report.to_string()).unwrap();
    let gate = scratch.run("gate --report code.json --profile run.json --max weighted_cost=+5%", 1);
    assert_says(&gate.stdout, &["weighed by the profile", "The change touches"]);
    assert_says(&scratch.run("asmdiffs --profile code.json", 2).stderr, &["is no profile"]);
}

/// Neither the tool nor the recorder has a part in this: the runtime itself says where the methods lie.
fn callgrind_agrees(scratch: &Scratch, report: &Value) {
    let root = succeed(Command::new("bash").args(["-c", "source ../scripts/dotnet.sh; require_sdk; echo $dotnet"]));
    let mut callgrind = Command::new("valgrind");
    callgrind.current_dir(scratch.path("the-new")).args(
        "--tool=callgrind --callgrind-out-file=counts --dump-instr=yes --dump-line=no --compress-pos=no --vgdb=no \
         --smc-check=all-non-file --aspace-minaddr=0x200000000"
            .split(' '),
    );
    let settings = "TieredCompilation=0 EnableWriteXorExecute=0 GCHeapHardLimit=40000000 gcConcurrent=0 \
                    EnableDiagnostics_IPC=0 EnableDiagnostics_Debugger=0 PerfMapEnabled=3 PerfMapJitDumpPath=.";
    let settings = settings.split(' ').filter_map(|setting| setting.split_once('='));
    callgrind.envs(settings.map(|(name, value)| (format!("DOTNET_{name}"), value)));
    succeed(callgrind.args([root.trim_end(), "Measured.dll", "plain"]));

    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
    let mut counts = BTreeMap::<u64, u64>::new();
    let mut is_call = false;
    for line in fs::read_to_string(scratch.path("the-new/counts")).unwrap().lines() {
        // The line after `calls=` has the cost of the callee.
        let follows_call = std::mem::replace(&mut is_call, line.starts_with("calls="));
        if let Some((address, count)) = line.split_once(' ').filter(|_| line.starts_with("0x") && !follows_call) {
            *counts.entry(hex(address)).or_default() += count.trim().parse::<u64>().unwrap();
        }
    }
    let mut files = fs::read_dir(scratch.path("the-new")).unwrap().map(|entry| entry.unwrap().path());
    let map = fs::read_to_string(files.find(|path| path.extension().is_some_and(|end| end == "map")).unwrap()).unwrap();
    let names = ["Calls", "Mix", "Inlines", "Step", "Query", "Search", "SearchAny", "Allocates"];
    let theirs = names.map(|name| {
        let line = map.lines().find(|line| line.contains(&format!("Measured::{name}(")) && !line.contains("stub"));
        let mut fields = line.unwrap().split(' ').map(hex);
        let start = fields.next().unwrap();
        counts.range(start..start + fields.next().unwrap()).map(|(_, count)| count).sum::<u64>()
    });
    let ours = names.map(|name| sides(method(report, &format!("Measured:{name}(")), "executed_instructions")[1]);
    assert_eq!(ours, theirs);
    assert!(2 * ours.iter().sum::<u64>() > sides(&report["summary"], "executed_instructions")[1]);
}

#[test]
#[ignore = "needs the .NET SDK and Valgrind"]
fn a_pattern_counts_its_methods_and_their_callees_even_where_they_would_be_inlined() {
    let scratch = builds();
    let mut command = scratch.command("measure --base ryujit --diff core --runs 1 --json -");
    command.args(["-m", "Measured:Step Measured:Calls", "--", "sh", "-c", "cd old; dotnet Measured.dll plain; true"]);
    let report: Value = serde_json::from_str(&succeed(&mut command)).unwrap();
    let calls = methods(&report).map(|method| (method["name"].as_str().unwrap(), sides(method, "executed_calls")));
    let expected = [
        ("Measured:Calls():long", [1; 2]),
        ("Measured:Mix(int):int", [300_000; 2]),
        ("Measured:Step(byref,int)", [10_000; 2]),
    ];
    assert_eq!(BTreeMap::from_iter(calls), expected.into());

    let unmatched = scratch.run(&format!("{BUILDS} -m Measured:Calls -- dotnet Measured.dll nothing"), 2);
    assert_says(&unmatched.stderr, &["no method that ran in the base matches 'Measured:Calls'"]);
}

#[test]
#[ignore = "needs the .NET SDK and Valgrind"]
fn growth_in_a_callee_that_was_suspended_passes_no_gate() {
    let limit = "--max executed_instructions=+100% --max allocated_bytes=+100%";
    let report = builds().json(&format!("{BUILDS} --runs 2 -m Measured:Send {limit} -- dotnet Measured.dll awaits"), 1);
    let [base, diff] = ["base", "diff"].map(|side| number(&report["execution"]["other_threads"][side]));
    assert!(diff >= base + 590_000, "{base} {diff}");
    assert_eq!(report["gate"]["checks"][0]["verdict"], "inconclusive");
    assert_eq!(report["gate"]["checks"][1]["verdict"], "inconclusive");
}

#[test]
#[ignore = "needs the .NET SDK and Valgrind"]
fn a_call_that_changes_tier_counts_once() {
    let report =
        builds().json(&format!("{BUILDS} --tiered --runs 1 -m Measured:Calls -- dotnet Measured.dll plain"), 0);
    let calls = method(&report, "Measured:Calls");
    assert_eq!(sides(calls, "executed_calls"), [1; 2]);
    assert_eq!(sides(calls, "inclusive_instructions"), sides(&report["summary"], "executed_instructions"));
    // One run has no range, so this is what ran before its promotion.
    assert!(number(&report["execution"]["noise"]["executed_instructions"]) > 1000);
}

#[test]
#[ignore = "needs the .NET SDK and Valgrind"]
fn a_side_that_behaves_differently_is_reported_first_and_passes_no_gate() {
    let scratch = builds();
    let limit = "--max executed_instructions=+1000000%";
    let ran = scratch.run(&format!("{BUILDS} --runs 1 {limit} -- dotnet Measured.dll ends"), 1);
    assert!(ran.stdout.starts_with("The exit statuses differ"), "{}", ran.stdout);
    assert_says(&ran.stdout, &["The diff failed with exit status 134", "FAIL failed_runs", "FAIL changed_output"]);

    // The spinning thread lets the other finish, and each run has secrets of its own.
    let ran = scratch.run("measure --base-in old --diff-in old --runs 1 -m Threads -- dotnet Measured.dll threads", 1);
    assert!(ran.stdout.starts_with("The sides' standard output differs"), "{}", ran.stdout);
    assert_says(&ran.stdout, &["other threads and resumed async callees executed"]);
    assert!(!ran.stdout.contains("Measured:Mix"), "{}", ran.stdout);
}

#[test]
#[ignore = "needs the .NET SDK and Valgrind"]
fn a_command_that_runs_no_program_is_an_error() {
    assert_says(&Scratch::new().run("measure -- true", 2).stderr, &["the command ran no .NET program"]);
}

#[test]
fn what_cannot_be_measured_is_refused() {
    let scratch = Scratch::new();
    let ran = Ran::from(scratch.command("measure -- dotnet App.dll").env("PATH", "").output().unwrap());
    assert_eq!(ran.status, Some(2));
    assert_says(&ran.stderr, &["Valgrind is not installed"]);
    assert_says(&scratch.run("gate --max executed_instructions=+0%", 2).stderr, &["give the limits to `measure`"]);
}
