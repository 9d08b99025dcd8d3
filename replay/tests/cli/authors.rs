//! What a library's author does: findings at source lines, rules and contracts, `show`, and any input under any .NET.

mod frequent;
mod inputs;
mod runtimes;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::codediff::names;
use crate::harness::{Scratch, succeed};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
const EDITS: &str = include_str!("authors/Edits.cs");

/// A scratch folder with the recommended rules, and with `old/NAME.dll` and `new/NAME.dll` built from `NAME.cs`.
fn with_builds(name: &str, options: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    fs::copy(format!("{PACKAGE}/../examples/codegen.toml"), scratch.path("codegen.toml")).unwrap();
    for (side, symbol) in [("old", "OLD"), ("new", "NEW")] {
        let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("authors/{side}/{name}.dll"));
        let mut compiler = Command::new(format!("{PACKAGE}/../scripts/compile-csharp"));
        compiler.arg(&built).args(options).args(["-target:library", "-warn:0", &format!("-define:{symbol}")]);
        succeed(compiler.arg(format!("{PACKAGE}/tests/cli/authors/{name}.cs")));
        fs::create_dir(scratch.path(side)).unwrap();
        for file in [built.with_extension("pdb"), built].iter().filter(|file| file.exists()) {
            fs::copy(file, scratch.path(side).join(file.file_name().unwrap())).unwrap();
        }
    }
    scratch
}

fn with_planted() -> Scratch {
    with_builds("Planted", &["-debug:portable"])
}

/// Its PDB is embedded.
fn with_edits() -> Scratch {
    with_builds("Edits", &["--net8", "-debug:embedded"])
}

/// The number of the line of `Edits.cs` that ends in `label`.
fn line_of(label: &str) -> u64 {
    EDITS.lines().position(|line| line.ends_with(&format!("// {label}"))).unwrap() as u64 + 1
}

/// A finding's kind, its line, and whether it is in a loop.
type Brief<'a> = (&'a str, u64, bool);

fn brief(finding: &Value) -> Brief<'_> {
    (finding["kind"].as_str().unwrap(), finding["line"].as_u64().unwrap_or(0), finding["in_loop"].as_bool().unwrap())
}

fn is_of(finding: &Value, method: &str) -> bool {
    finding["method"].as_str().unwrap().contains(method)
}

fn findings<'a>(report: &'a Value, method: &str) -> Vec<&'a Value> {
    report["findings"].as_array().unwrap().iter().filter(|finding| is_of(finding, method)).collect()
}

/// The findings by which methods fail the gate.
fn faults(report: &Value) -> Vec<&Value> {
    fn list<'a>(parent: &'a Value, name: &str) -> &'a [Value] {
        parent[name].as_array().map_or(&[], Vec::as_slice)
    }
    let failed = report["gate"]["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] == "fail");
    failed.flat_map(|check| list(check, "offenders")).flat_map(|offender| list(offender, "findings")).collect()
}

static PLANTED: LazyLock<Value> =
    LazyLock::new(|| with_planted().json("codediff old new --rules codegen.toml --target x64-sse,x64,x64-avx512", 1));
static EDITED: LazyLock<Value> = LazyLock::new(|| with_edits().json("codediff old new --rules codegen.toml", 1));

#[test]
#[ignore = "needs the .NET SDK"]
fn each_planted_regression_fails_the_recommended_rules_at_its_line() {
    let faults = faults(&PLANTED);
    let planted = [
        ("Box:Log", ("box", 19, false), "now boxes Int32"),
        ("Box:Same", ("box", 23, false), "now boxes Key"),
        ("Bounds:Sum", ("range_check", 28, true), "now has a range check in a loop"),
        ("Bounds:Histogram", ("range_check", 39, true), "now has a range check in a loop"),
        (
            "Inline:Hash",
            ("not_inlined", 48, true),
            "Inline.Mix is no longer inlined into Inline.Hash in a loop: marked",
        ),
        ("Inline:One", ("not_inlined", 49, false), "no longer inlined"),
        ("Devirt:Area", ("indirect_call", 57, false), "now calls Shape.Area indirectly"),
        ("Copy:Use", ("struct_copy", 64, false), "now copies 64 bytes"),
        ("Sig:Count", ("allocation", 86, false), "now allocates String[]"),
        ("Sig:Fields", ("allocation", 87, false), "now allocates String[]"),
        ("Outline:Sum", ("indirect_call", 96, true), "through Outline.Core"),
        ("Linq:Above", ("closure", 103, false), "now allocates a closure"),
        ("Gen:Map", ("box", 113, true), "now boxes Twice in a loop"),
        ("Isa:Avx512", ("division", 124, false), "now divides"),
        ("Isa:Sse", ("division", 138, false), "now divides"),
        ("Statics:Div", ("unfolded_static", 150, false), "no longer readonly"),
    ];
    for (method, expected, words) in planted {
        let fits =
            |it: &&Value| is_of(it, method) && brief(it) == expected && it["message"].as_str().unwrap().contains(words);
        assert!(faults.iter().any(fits), "{method}: {:#?}", findings(&PLANTED, method));
    }
    for fault in faults {
        assert!(planted.iter().any(|(method, ..)| is_of(fault, method)), "{fault}");
        assert!(fault["file"].as_str().unwrap().ends_with("/Planted.cs"));
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn other_kinds_of_regression_fail_at_their_lines_too() {
    let scratch = with_builds("Regressions", &["-debug:portable"]);
    let report = scratch.json("codediff old new --rules codegen.toml --max findings.nested_loop=0", 1);
    let found = Vec::from_iter(faults(&report).into_iter().map(brief).map(|(kind, line, _)| (line, kind)));
    let lines = (1..).zip(include_str!("authors/Regressions.cs").lines());
    let labelled = Vec::from_iter(lines.filter_map(|(number, line)| Some((number, line.split_once(" // ")?.1))));
    let missed = Vec::from_iter(labelled.iter().filter(|expected| !found.contains(expected)));
    assert_eq!((labelled.len(), missed), (20, vec![]), "{found:?}");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn each_target_has_its_own_findings() {
    let targets = |method| Vec::from_iter(findings(&PLANTED, method).iter().map(|it| it["target"].as_str().unwrap()));
    assert_eq!(targets("Isa:Sse"), ["x64-sse"]);
    assert!(targets("Isa:Avx512").iter().all(|&target| target == "x64-avx512"));
    assert_eq!(targets("Box:Log").len(), 3);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn changed_constants_are_shown_as_values() {
    for (method, line, words) in [
        ("Table:.cctor", 75, "int{1,2,3,5} in place of int{1,2,3,4}"),
        ("Table:Utf8", 76, r#""HTTP/1.0"u8 in place of "HTTP/1.1"u8"#),
        ("Text:Query", 66, "owner != @me"),
    ] {
        let found = findings(&PLANTED, method)[0];
        assert!(
            brief(found) == ("constant", line, false) && found["message"].as_str().unwrap().contains(words),
            "{found}"
        );
    }
    let look = PLANTED["methods"].as_array().unwrap().iter().find(|method| method["name"] == "P.Table:Look(int):int");
    assert!(look.unwrap()["listings"]["diff"].as_str().unwrap().contains("byte{1,2,3,4,5,6,7,9}"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_chosen_method_fails_by_itself_and_the_report_leads_with_why() {
    let scratch = with_planted();
    let shown = scratch.run("codediff old new --rules codegen.toml -m Inline:One", 1).stdout;
    let at = |text: &str| shown.find(text).unwrap_or_else(|| panic!("no {text:?} in\n{shown}"));
    assert!(at("Planted.cs:49  Inline.Mix is no longer inlined into Inline.One") < at("Code differs in 1 "));
    assert!(at("Diffs of the methods that failed") < shown.rfind("; Planted.cs:49: public static uint One").unwrap());
    assert!(!shown.contains("Largest improvements"), "{shown}");
    // Its old name does not match.
    assert_eq!(brief(faults(&scratch.json("codediff old new --rules codegen.toml -m Fields", 1))[0]).0, "allocation");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn renaming_reordering_and_adding_change_nothing() {
    let report = with_builds("Refactor", &["-debug:portable"]).json("codediff old new --rules codegen.toml", 0);
    assert_eq!((names(&report, "methods"), findings(&report, "")), (vec![], vec![]));
    assert!(names(&report, "unchanged").contains(&"R.Rename:Compute(int):int"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn what_runs_once_or_only_throws_or_only_moved_breaks_no_rule() {
    let changed = names(&EDITED, "methods");
    for method in [".cctor", "Checked", "Extracted", "Lambda", "Dispatch", "Joined"] {
        let name = format!("Edits.Harmless:{method}");
        assert!(changed.iter().chain(&names(&EDITED, "added")).any(|own| own.starts_with(&name)), "{name}");
    }
    let gone = EDITED["resolved"].as_array().unwrap().iter().filter(|finding| is_of(finding, "Joined"));
    assert_eq!(Vec::from_iter(gone.map(|finding| brief(finding).0)), ["not_inlined"]);
    assert_eq!(faults(&EDITED).into_iter().find(|fault| is_of(fault, "Harmless")), None);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_finding_has_the_line_in_its_inlinee_and_the_jits_reason() {
    let boxed = findings(&EDITED, "Deep:Middle")[0];
    assert_eq!((brief(boxed), &boxed["via"][0]["inlined"]), (("box", line_of("inner"), false), &Value::Bool(true)));
    let lost = findings(&EDITED, "Deep:Guarded")[0];
    assert_eq!(
        (brief(lost), &lost["reason"]),
        (("not_inlined", line_of("guarded"), false), &"has exception handling".into())
    );
}

#[test]
#[ignore = "needs the .NET SDK"]
fn another_native_function_is_a_diff() {
    assert!(names(&EDITED, "methods").contains(&"Edits.Hidden:Process():int"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_rule_for_chosen_methods_follows_their_calls_and_replaces_the_general_one() {
    let scratch = Scratch::new();
    fs::write(scratch.path("report.json"), EDITED.to_string()).unwrap();
    let gate = |rules: &str, status| {
        fs::write(scratch.path("rules.toml"), rules).unwrap();
        scratch.json("gate --report report.json --rules rules.toml", status)
    };
    for limit in ["allocations = '+0'", "findings_in_loops.box = 0"] {
        let report = gate(&format!("[method.'Deep:Outer']\n{limit}"), 1);
        assert_eq!(
            Vec::from_iter(faults(&report).into_iter().map(brief)),
            [("box", line_of("inner"), true)],
            "{limit}"
        );
    }
    gate("[method.'Contract:*']\nallocations = '+0'\ncode_bytes = '+0%'", 0);
    gate("[method.'Deep:Middle']\ncode_bytes = '+0%'", 1);
    gate("[method.'Deep:Muddle']\ncode_bytes = '+1000%'", 1);
    gate("[max-per-method]\nfindings.box = 0\n[method.'Deep:*']\nfindings.box = 1", 0);
    gate("[max]\nfindings.box = 0\n[[accept]]\nreason = 'Kept for the log.'\nmethod = 'Deep:*'", 0);
    gate("[require.'Deep:Outer']\nallocations = 0", 1);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_contract_fails_with_the_chain_of_calls_and_on_what_it_cannot_see() {
    let scratch = with_edits();
    let rules = [
        ("Deep:Outer", "allocations = 0", "fail"),
        ("Contract:Clean", "allocations = 0", "pass"),
        ("Contract:Clean(*)", "range_checks = 0", "pass"),
        ("Contract:Cle*", "code_bytes = 4", "fail"),
        ("Contract:Virtual", "allocations = 0", "fail"),
        ("Contract:Outside", "allocations = 0", "fail"),
        ("Contract:Out*", "allocations = 0\ntrust = ['SpanHelpers:*']", "pass"),
        ("Contract:Absent", "allocations = 0", "fail"),
    ];
    let text: String = rules.iter().map(|(pattern, limit, _)| format!("[require.'{pattern}']\n{limit}\n")).collect();
    fs::write(scratch.path("rules.toml"), text).unwrap();
    let report = scratch.json("check new --rules rules.toml --sarif check.sarif", 1);
    for (pattern, _, verdict) in rules {
        let check = report["gate"]["checks"].as_array().unwrap().iter().find(|check| check["scope"] == pattern);
        assert_eq!(check.unwrap()["verdict"], verdict, "{pattern}");
    }
    let fault = |method| *faults(&report).iter().find(|fault| is_of(fault, method)).unwrap();
    assert_eq!(fault("Outer")["message"], "Deep.Outer boxes Int32 in a loop, through Deep.Middle > Deep.Inner");
    assert_eq!([&fault("Outer")["via"][0]["line"], &fault("Outer")["line"]], [line_of("outer"), line_of("inner")]);
    assert_eq!(brief(fault("Virtual")), ("indirect_call", line_of("virtual"), false));
    assert_eq!(brief(findings(&report, "Deep:Inner")[0]), ("box", line_of("inner"), false));

    let sarif: Value = serde_json::from_slice(&fs::read(scratch.path("check.sarif")).unwrap()).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let boxed = results.iter().find(|result| result["ruleId"] == "box" && result["level"] == "error").unwrap();
    assert_eq!(boxed["locations"][0]["physicalLocation"]["region"]["startLine"], line_of("inner"));
    assert_eq!(boxed["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap().len(), 3);
    assert!(results.iter().any(|result| result["ruleId"] == "limit/code_bytes"));

    assert!(scratch.run("check new --rules codegen.toml", 2).stderr.contains("has no [require"));
    assert!(scratch.run("check new --json check.sarif", 2).stderr.contains("which is a SARIF log"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_method_answers_for_all_the_code_that_it_runs_and_for_each_statement_once() {
    let scratch = with_builds("Reached", &["-debug:portable"]);
    for (method, kind, line) in [("Awaits", "box", 11), ("Yields", "box", 12), ("Grows", "allocation", 13)] {
        let report = scratch.json(&format!("codediff old new --rules codegen.toml -m Reached:{method}"), 1);
        assert!(faults(&report).into_iter().any(|fault| brief(fault) == (kind, line, false)), "{method}");
    }
    scratch.run("codediff old new --rules codegen.toml -m Reached:Finally", 0);
    for (method, kind) in [("Swap", "box"), ("Lambda", "box"), ("Caught", "allocation"), ("Uncached", "allocation")] {
        let report = scratch.json(&format!("codediff old new --rules codegen.toml -m Branches:{method}"), 1);
        assert!(faults(&report).into_iter().any(|fault| brief(fault).0 == kind), "{method}");
    }
    scratch.run("codediff old new --rules codegen.toml -m Branches:Same*", 0);

    fs::write(scratch.path("rules.toml"), "[require.'Reached:Overloaded']\nallocations = 0").unwrap();
    let report = scratch.json("check new --rules rules.toml", 1);
    assert_eq!(brief(findings(&report, "Reached:Yields")[0]), ("allocation", 12, false));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn show_compiles_one_method_and_prints_its_source_and_inline_tree() {
    let scratch = with_edits();
    let shown = scratch.run("show new/Edits.dll -m Middle", 0).stdout;
    let boxing = format!("; > Edits.cs:{}: Kept = i;", line_of("inner"));
    for text in [
        "code by the RyuJIT of .NET 10.",
        "static void Middle(int i)",
        "; inlinee 1 at IL_0001: Edits.Deep:Inner",
        &boxing,
    ] {
        assert!(shown.contains(text), "no {text:?} in\n{shown}");
    }
    assert_eq!(shown.matches("; Assembly listing").count(), 1);
    assert!(
        scratch.run("show new -m Outer", 0).stdout.contains("; not inlined (marked NoInlining): Edits.Deep:Middle")
    );
    assert!(scratch.run("show new -m Absent", 2).stderr.contains("matches -m Absent"));
}
