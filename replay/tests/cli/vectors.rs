//! x64's vectors and intrinsics on this machine's processor, against the stock JIT.
//!
//! `scripts/test-all` leaves out the tests named `with_avx512`, and says so, if the processor lacks it.

use std::process::Command;

use crate::harness::{Scratch, number, succeed};
use crate::programs::{OnCore, dotnet_root, with_programs};

const UNTIERED: (&str, &str) = ("DOTNET_TieredCompilation", "0");
const WITHOUT_AVX512: (&str, &str) = ("DOTNET_EnableAVX512", "0");
/// Selects `IsSupported` and `IsHardwareAccelerated`.
const SUPPORT: [&str; 2] = ["Vectors.dll", ".get_Is"];

fn on_stock_jit(scratch: &Scratch, environment: &[(&str, &str)], program: &[&str]) -> String {
    let mut dotnet = Command::new(dotnet_root().join("dotnet"));
    succeed(dotnet.args(program).envs(environment.iter().copied()).current_dir(scratch.path("")))
}

#[track_caller]
fn assert_same_lines(expected: &str, actual: &str) {
    let differing: Vec<_> = expected.lines().zip(actual.lines()).filter(|(a, b)| a != b).map(|(a, _)| a).collect();
    assert!(differing.is_empty() && expected.len() == actual.len(), "{differing:#?}");
}

/// Compares every method that reflection finds, and gives how many overloads the classes whose names start so have.
fn compare_every_method(environment: &[(&str, &str)], classes: &str) -> u64 {
    let scratch = with_programs(&["Vectors"]);
    let expected = on_stock_jit(&scratch, environment, &["Vectors.dll", "--stock"]);
    let on_core = OnCore::run(&scratch, "--option JitVerify=1", environment, &["Vectors.dll"]);
    assert_same_lines(&expected, &on_core.printed);
    on_core.assert_compiled("Vectors:Wrap", 10_000);
    // An intrinsic that has no row would stay a call to a body that jit-core declines.
    on_core.assert_compiled("System.Runtime.Intrinsics.", 100);
    let overloads = |line: &str| line.split(' ').nth(1).unwrap().parse::<u64>().unwrap();
    expected.lines().filter(|line| line.starts_with(classes)).map(overloads).sum()
}

#[test]
#[ignore = "needs the .NET SDK"]
fn every_intrinsic_up_to_avx2_gives_what_the_stock_jit_gives() {
    assert!(compare_every_method(&[UNTIERED, WITHOUT_AVX512], "Avx2.") > 390);
}

#[test]
#[ignore = "needs the .NET SDK and a processor with AVX-512"]
fn with_avx512_every_intrinsic_gives_what_the_stock_jit_gives() {
    assert!(compare_every_method(&[UNTIERED], "Avx512") > 1_450);
}

#[test]
#[ignore = "needs a processor with AVX-512"]
fn with_avx512_the_mask_scenarios_behave_as_without() {
    let report =
        Scratch::new().json("verify -m Masks:* --base-option JitTarget=x64 --diff-option JitTarget=x64-avx512", 0);
    assert!(number(&report["summary"]["executed"]) >= 5, "{report}");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn both_jits_see_the_same_instruction_sets_whatever_the_runtime_is_told() {
    let scratch = with_programs(&["Vectors"]);
    for setting in [
        ("DOTNET_PreferredVectorBitWidth", "128"),
        ("DOTNET_PreferredVectorBitWidth", "256"),
        ("DOTNET_EnableAVX512v2", "0"),
        ("DOTNET_EnableAVX2", "0"),
    ] {
        let environment = [UNTIERED, setting];
        let on_core = OnCore::run(&scratch, "", &environment, &SUPPORT);
        assert_same_lines(&on_stock_jit(&scratch, &environment, &SUPPORT), &on_core.printed);
        on_core.assert_compiled("Vectors:Wrap", 50);
    }
}

#[test]
#[ignore = "needs the .NET SDK and a processor with AVX-512"]
fn with_avx512_a_named_target_binds_the_stock_jit_too() {
    let scratch = with_programs(&["Vectors"]);
    let printed = ["x64", "x64-avx512"].map(|target| {
        let options = format!("--option JitTarget={target}");
        let on_core = OnCore::run(&scratch, &options, &[UNTIERED], &SUPPORT);
        // With an empty range, jit-core leaves every method to the stock JIT.
        let declining = OnCore::run(&scratch, &format!("{options} --option JitRange=0"), &[UNTIERED], &SUPPORT);
        assert_eq!(declining.report["summary"]["compiled"], 0);
        assert_same_lines(&declining.printed, &on_core.printed);
        on_core.printed
    });
    assert_ne!(printed[0], printed[1]);
}
