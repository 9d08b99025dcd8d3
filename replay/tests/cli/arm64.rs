//! jit-core's arm64 code: what its listings show, and that it behaves as its x64 code does.

mod overloads;
mod portable;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use crate::harness::{Scratch, number, succeed};

const TARGETS: [&str; 2] = ["arm64", "arm64-sve"];
const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../jit-core/tests/arm64/Kernels.cs");

/// An instruction as its mnemonic and its operands.
type Line = (String, String);

/// The name and the instructions of each method that `arguments` choose.
fn listings(scratch: &Scratch, arguments: &str) -> Vec<(String, Vec<Line>)> {
    let shown = scratch.run(&format!("show {arguments} --option JitVerify=1"), 0).stdout;
    let method = |text: &str| {
        let instructions = text.lines().filter(|line| line.starts_with(' ')).map(|line| {
            let (mnemonic, operands) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
            (mnemonic.to_owned(), operands.trim().to_owned())
        });
        (text.split('(').next().unwrap().to_owned(), instructions.collect())
    };
    shown.split("; Assembly listing for method ").skip(1).map(method).collect()
}

/// Compiles C# and records its methods as `methods.jrc`.
fn record(source: &Path, scratch: &Scratch) {
    let compile = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/compile-csharp");
    let options = ["-target:library", "-nowarn:CS0169,CS0649,SYSLIB0055,SYSLIB5003"];
    succeed(Command::new(compile).arg(scratch.path("Methods.dll")).args(options).arg(source));
    scratch.run("collect -o methods.jrc --pmi Methods.dll --vector-bits 128", 0);
}

fn record_text(source: &str) -> Scratch {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("Methods.cs"), source).unwrap();
    record(&scratch.path("Methods.cs"), &scratch);
    scratch
}

/// Runs x64's code against arm64's, and gives how many methods ran.
#[track_caller]
fn executed_against_x64(scratch: &Scratch, selection: &str, options: &[&str]) -> u64 {
    let options: String = options.iter().map(|option| format!(" --diff-option {option}")).collect();
    let report = scratch.json(&format!("verify {selection} --inputs 12 --diff-option JitVerify=1{options}"), 0);
    number(&report["summary"]["executed"])
}

#[test]
fn the_bundled_collection_compiles_under_the_verifiers() {
    for target in TARGETS {
        for stress in ["", "--option JitStress=few-registers"] {
            let report = Scratch::new().json(&format!("replay --target {target} --option JitVerify=1 {stress}"), 0);
            let [compiled, contexts] = ["compiled", "contexts"].map(|key| number(&report["summary"][key]));
            assert!(compiled * 100 >= contexts * 95, "{}", report["summary"]);
        }
    }
}

/// How often a method of Masks.cs turns a predicate into a vector, a vector into a predicate, and selects by a predicate.
fn mask_operations(method: &str, options: &str) -> [usize; 3] {
    let listings = listings(&Scratch::new(), &format!("-m Masks:{method} --target arm64-sve {options}"));
    let count = |wanted: fn(&str, &str) -> bool| listings[0].1.iter().filter(|line| wanted(&line.0, &line.1)).count();
    [
        count(|mnemonic, operands| mnemonic == "mov" && operands.contains("/z")),
        count(|mnemonic, operands| mnemonic == "cmpne" && operands.ends_with("#0")),
        count(|mnemonic, operands| mnemonic == "sel" || mnemonic == "mov" && operands.contains("/m")),
    ]
}

#[test]
fn each_mask_scenario_does_what_its_comment_says() {
    let expected = [
        ("OnlyMasks", [0, 0, 2]),
        ("ReadAsVector", [1, 0, 1]),
        ("MixedStores", [1, 0, 0]),
        ("AddressExposed", [1, 0, 0]),
        ("OtherLaneWidth", [0, 0, 1]),
        ("PredicatedSum", [0, 0, 1]),
    ];
    assert_eq!(expected.map(|(method, _)| (method, mask_operations(method, ""))), expected);
    for method in ["OnlyMasks", "PredicatedSum"] {
        assert!(mask_operations(method, "--option JitSkipPasses=masks")[0] >= 2, "{method}");
    }
}

#[test]
#[ignore = "needs qemu-aarch64"]
fn the_bundled_workloads_behave_as_on_x64() {
    assert!(executed_against_x64(&Scratch::new(), "-m Workloads.*:*", &["JitTarget=arm64"]) >= 300);
}

#[test]
#[ignore = "needs the .NET SDK and qemu-aarch64"]
fn the_kernels_behave_as_on_x64_and_use_every_predicate() {
    let scratch = Scratch::new();
    record(Path::new(KERNELS), &scratch);
    let methods = listings(&scratch, "methods.jrc -m *:* --target arm64-sve");
    // The C# compiler's two helpers for an inline array take a reference to more memory than `verify` builds.
    let executable = methods.iter().filter(|(name, _)| !name.contains("[Scalars+Huge,")).count();
    assert_eq!(executed_against_x64(&scratch, "methods.jrc", &["JitTarget=arm64-sve"]), executable as u64);
    // These inline less, and the framework's methods are not in the collection.
    for option in ["JitStress=few-registers,shuffle:1", "JITMinOpts=1"] {
        let executed = executed_against_x64(&scratch, "methods.jrc", &["JitTarget=arm64-sve", option]);
        assert!(executed * 4 >= methods.len() as u64 * 3, "{executed} of {} with {option}", methods.len());
    }

    let pressure = &methods.iter().find(|method| method.0 == "Predicates:Pressure").unwrap().1;
    let words = pressure.iter().flat_map(|line| line.1.split(|letter: char| !letter.is_alphanumeric()));
    let predicates: BTreeSet<u8> = words.filter_map(|word| word.strip_prefix('p')?.parse().ok()).collect();
    assert_eq!(predicates, (0..16).collect());
    assert!(pressure.iter().any(|(mnemonic, operands)| mnemonic == "str" && operands.starts_with('p')));
}
