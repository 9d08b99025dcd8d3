//! Every method of an assembly is compared, or listed with the reason why not.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use jit_collections::Collection;
use serde_json::Value;

use crate::codediff::names;
use crate::harness::{Scratch, succeed};

/// The rules that the manual suggests for a library.
const RULES: &str = include_str!("../../../examples/codegen.toml");

/// Compiles a file beside this one, unless an earlier test has.
fn built(source: &str, output: &str, options: &[&str]) -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join("coverage").join(output);
    let mut compiler = Command::new(package.join("../scripts/compile-csharp"));
    succeed(compiler.arg(&output).args(options).arg(package.join("tests/cli").join(source)));
    output
}

/// A scratch folder with the builds of `Coverage.cs` in `old` and `new`, and their dependency in `parts`.
fn with_builds() -> Scratch {
    let scratch = Scratch::new();
    let build = |output: &str, options: &[&str]| {
        let file = built("Coverage.cs", output, &[&["-target:library"], options].concat());
        fs::create_dir_all(scratch.path(output).parent().unwrap()).unwrap();
        fs::copy(&file, scratch.path(output)).unwrap();
        file
    };
    let reference = format!("-reference:{}", build("parts/Parts.dll", &["-define:DEPENDENCY"]).display());
    build("old/Coverage.dll", &[&reference]);
    build("new/Coverage.dll", &[&reference, "-define:NEW"]);
    scratch
}

static REPORT: LazyLock<Value> = LazyLock::new(|| with_builds().json("codediff old new -r parts", 0));

#[track_caller]
fn assert_differ(report: &Value, expected: &[&str]) {
    let differing = names(report, "methods");
    for start in expected {
        assert!(differing.iter().any(|name| name.starts_with(start)), "{start} is not among {differing:#?}");
    }
}

/// What the gate prints, having failed.
#[track_caller]
fn failed_gate(scratch: &Scratch, report: &Value, rules: &str) -> String {
    fs::write(scratch.path("report.json"), report.to_string()).unwrap();
    fs::write(scratch.path("rules.toml"), rules).unwrap();
    scratch.run("gate --report report.json --rules rules.toml", 1).stdout
}

#[test]
#[ignore = "needs the .NET SDK"]
fn virtual_methods_and_implementations_are_compared() {
    let classes = ["Implicit:", "Explicit:IRun.", "Struct:", "Base:", "Derived:", "Plain:", "IDefault:"];
    classes.iter().for_each(|class| assert_differ(&REPORT, &[&format!("{class}Run(int)")]));
    assert_differ(&REPORT, &["Generic`1[System.__Canon]:Run(", "Generic`1[int]:Run("]);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn generics_are_instantiated_as_they_are_used_and_as_they_could_be() {
    let used = [
        "Till:Price[Retail]",
        "Store`1[AsBase]:Uncalled",
        "Till:Inner[System.ValueTuple`2[AsCallee,AsCallee]]",
        "Visitor:IVisitor.Visit[AsOverride]",
    ];
    assert_differ(&REPORT, &used);
    assert_differ(
        &REPORT,
        &["Till:Price[NeverPassed]", "Till:Map[int,Identity`1[int]]", "Till:Shared[System.__Canon]"],
    );
    let endless = names(&REPORT, "unchanged").into_iter().filter(|name| name.starts_with("Till:Endless")).count();
    assert!((6..100).contains(&endless), "{endless}");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn whole_literals_are_compared() {
    assert_differ(&REPORT, &["Text:Query(", "Text:Check("]);
}

/// The names in `list` of the report that start with `start`.
fn named(list: &str, start: &str) -> Vec<&'static str> {
    names(&REPORT, list).into_iter().filter(|name| name.starts_with(start)).collect()
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_number_is_an_address_only_if_it_came_from_the_runtime() {
    assert_differ(&REPORT, &["Large:Folded(", "Large:Inlined("]);
    assert!(!named("unchanged", "Stubbed:IL_STUB_").is_empty(), "{:?}", named("unchanged", "Stubbed:"));
    assert_eq!(named("methods", "Stubbed:"), [""; 0]);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn thread_statics_are_told_apart_by_their_class() {
    assert_eq!(named("methods", "PerThread:"), ["PerThread:Number():int", "PerThread:Reference():System.Object"]);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn an_edit_does_not_move_the_dictionary_slots_of_other_methods() {
    assert_eq!(named("methods", "Bag`1"), ["Bag`1[System.__Canon]:Edited():System.Type[]:this"]);
    assert_eq!(named("unchanged", "Bag`1").len(), 3);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_method_that_cannot_be_compiled_is_listed_with_whether_it_changed() {
    let methods = REPORT["not_compiled"].as_array().unwrap();
    let found = Vec::from_iter(methods.iter().map(|m| (m["name"].as_str().unwrap(), m["changed"].as_bool().unwrap())));
    assert_eq!(found, [("Impossible:Edited[T]():int", true), ("Impossible:Same[T]():System.String", false)]);
    assert!(methods.iter().all(|method| method["reason"].as_str().unwrap().contains("constraints")));
    assert!(failed_gate(&Scratch::new(), &REPORT, "[max]\ncode_bytes = \"+1000%\"").contains("not_compiled"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_method_keeps_its_history_through_a_change_of_tier_signature_or_name() {
    assert_eq!(names(&REPORT, "added"), ["Impossible:Renumbers():System.String"]);
    assert!(names(&REPORT, "removed").is_empty());
    let renamed = REPORT["methods"].as_array().unwrap().iter().filter_map(|method| method["base_name"].as_str());
    let expected = ["Paired:Columns(System.String):int", "Paired:Signature(long[]):long"];
    assert_eq!(BTreeSet::from_iter(renamed), expected.into());

    let scratch = with_builds();
    let verdict = failed_gate(&scratch, &scratch.json("codediff old new -r parts -m Paired:*", 0), RULES);
    assert!(verdict.contains("Paired:Tier") && verdict.contains("Paired:Signature"), "{verdict}");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_missing_dependency_fails_the_gate() {
    assert_differ(&REPORT, &["Dependent:Total("]);
    let scratch = with_builds();
    let report = scratch.json("codediff old new -m *Dependent:*", 0);
    // The second has instantiations that do without the dependency.
    assert_eq!(names(&report, "not_compiled"), ["Dependent:Total(int):long", "PartlyDependent:Total[T](long):long"]);
    assert_eq!(report["not_compiled"][0]["missing_dependency"], "Parts");
    failed_gate(&scratch, &report, RULES);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn assemblies_are_recorded_under_the_given_target_and_options() {
    let scratch = with_builds();
    for (arguments, expected) in
        [("--target x64-avx512", "Isa:Wide(byref):int"), ("--option EnableAVX2=0", "Isa:Sse(byref):int")]
    {
        let report = scratch.json(&format!("codediff old new -r parts -m Isa:* {arguments}"), 0);
        assert_eq!((names(&report, "methods"), names(&report, "left_out")), (vec![expected], vec![]), "{arguments}");
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn the_librarys_code_runs_only_with_static_values() {
    let scratch = with_builds();
    let ran = || ["initialiser ran", "constructor ran"].map(|trace| scratch.path(trace).exists());
    let report = scratch.json("codediff old new -r parts -m Startup:Divide", 0);
    assert_eq!((names(&report, "methods"), ran()), (vec![], [false; 2]));
    assert!(names(&REPORT, "unchanged").contains(&"<Module>:.cctor()"));
    let report = scratch.json("codediff old new -r parts -m Startup:Divide --static-values", 0);
    assert_eq!((names(&report, "methods"), ran()), (vec!["Startup:Divide(int):int"], [true; 2]));
}

/// Where the system maps an assembly is chance, so this asks what the replay would be told of the places that it chose.
#[test]
#[ignore = "needs the .NET SDK"]
fn constant_data_is_never_near_by_chance() {
    use jit_ee::RelocKind;
    use jit_ee::server::Symbol;

    let scratch = with_builds();
    scratch.run("collect -o a.jrc --pmi old -r parts", 0);
    let collection = Collection::open(&scratch.path("a.jrc")).unwrap();
    let index = collection.summaries().position(|summary| summary.unwrap().name.starts_with("Data:Look")).unwrap();
    let mut reader = collection.reader();
    let context = reader.context(index).unwrap().regardless_of_addresses();
    let symbols = context.symbols();
    let (data, _) = symbols.iter().find(|(_, symbol)| matches!(symbol, Symbol::StaticField(_))).unwrap();
    assert!(!context.may_reach(data));
    assert_eq!(context.inspect(|info, _| info.get_reloc_type_hint(data)), Some(RelocKind::NO_HINT));
    assert!(names(&REPORT, "methods").iter().all(|name| !name.starts_with("Data:")));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn an_assembly_in_a_folder_is_compiled_or_named() {
    let scratch = with_builds();
    for side in ["old", "new"] {
        fs::create_dir_all(scratch.path(&format!("parts-{side}/runtimes"))).unwrap();
        fs::copy(scratch.path(&format!("{side}/Coverage.dll")), scratch.path(&format!("parts-{side}/runtimes/A.dll")))
            .unwrap();
        fs::write(scratch.path(&format!("parts-{side}/Damaged.dll")), "MZ").unwrap();
        fs::copy(built("Census.cs", "Census.dll", &[]), scratch.path(&format!("parts-{side}/Census.dll"))).unwrap();
    }
    let report = scratch.json("codediff parts-old parts-new", 0);
    assert_eq!(crate::codediff::unread(&report), [("Damaged.dll", false), ("runtimes/A.dll", true)]);
}

/// `JIT_REPLAY_CENSUS=F.jrc` checks that recording of `collect --pmi` instead.
#[test]
#[ignore = "needs the .NET SDK"]
fn the_methods_that_reflection_finds_are_compiled_or_listed() {
    let scratch = Scratch::new();
    let path = env::var_os("JIT_REPLAY_CENSUS").map(PathBuf::from).unwrap_or_else(|| {
        scratch.run("collect -o a.jrc --no-survey --pmi System.Collections.NonGeneric System.Threading.Channels", 0);
        scratch.path("a.jrc")
    });
    let collection = Collection::open(&path).unwrap();
    let compiled: BTreeSet<_> =
        collection.summaries().flatten().map(|summary| (summary.assembly, summary.token)).collect();
    let subject = collection.origins().unwrap().remove(0).assemblies.unwrap();
    let host = env::var_os("DOTNET_ROOT").map_or("dotnet".into(), |root| Path::new(&root).join("dotnet"));
    let program = built("Census.cs", "Census.dll", &[]);
    for file in &subject.files {
        let census = succeed(Command::new(&host).arg(&program).arg(file.path.as_ref().unwrap_or(&file.name)));
        let is_absent = |line: &&str| {
            let token = line.split(' ').nth(1).unwrap().parse().unwrap();
            !compiled.contains(&(file.name.clone(), token))
        };
        let listed = subject.not_compiled.iter().filter(|method| method.assembly == file.name).count();
        let plain: Vec<_> = census.lines().filter(|line| line.ends_with("False")).collect();
        let plain_absent = plain.iter().copied().filter(is_absent).count();
        let total = census.lines().count();
        println!(
            "{}: {total} with IL, {listed} not compiled; {} not generic, {plain_absent} of them",
            file.name,
            plain.len()
        );
        assert_eq!(census.lines().filter(is_absent).count(), listed, "{}", file.name);
        assert!(total > 0 && plain_absent * 200 <= plain.len(), "{}", file.name);
    }
}
