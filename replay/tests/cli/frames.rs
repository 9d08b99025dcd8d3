//! What the real runtime learns about jit-core's frames: the lines of stack traces, and stack cookies.

use std::process::{Command, Output};

use serde_json::Value;

use crate::harness::Scratch;

const SOURCES: &str = "../../../jit-core/tests/frames";
const LINES: &str = include_str!("../../../jit-core/tests/frames/Lines.cs");

/// The settings under which a program's own methods are first compiled without, and with, optimisation.
const UNOPTIMIZED: [(&str, &str); 2] = [("DOTNET_TieredCompilation", "1"), ("DOTNET_JitOptimizeTier0Loops", "0")];
const OPTIMIZED: [(&str, &str); 1] = [("DOTNET_TieredCompilation", "0")];

fn with_program(name: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.compile_csharp(&format!("{SOURCES}/{name}.cs"), &format!("{name}.dll"), "-debug:embedded");
    scratch
}

fn on_stock_jit(scratch: &Scratch, environment: &[(&str, &str)], program: &str) -> Output {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("ulimit -c 0; exec \"$DOTNET_ROOT/dotnet\" {program}")]);
    command.current_dir(scratch.path("")).envs(environment.iter().copied()).output().unwrap()
}

fn on_core(scratch: &Scratch, options: &str, environment: &[(&str, &str)], program: &str) -> Output {
    let mut command =
        scratch.command(&format!("run --option JitVerify=1 {options} --json run.json -- dotnet {program}"));
    command.envs(environment.iter().copied()).output().unwrap()
}

/// The stock JIT takes over silently, so this checks that the last run left it none of the cases.
#[track_caller]
fn assert_compiled_the_cases(scratch: &Scratch, least: usize) {
    let report: Value = serde_json::from_slice(&std::fs::read(scratch.path("run.json")).unwrap()).unwrap();
    let is_case = |name: &&Value| name.as_str().unwrap().starts_with("Cases:");
    assert_eq!(report["methods"].as_array().unwrap().iter().map(|method| &method["name"]).find(is_case), None);
    assert!(report["compiled_methods"].as_array().unwrap().iter().filter(is_case).count() >= least);
}

/// What `Lines.cs` must print for the lines that have this mark.
fn marked_lines(mark: &str) -> Vec<String> {
    let cases = LINES.lines().zip(1..).filter_map(|(text, line)| Some((text.split_once(mark)?.1, line)));
    cases.map(|(case, line)| format!("{case}: {line}")).collect()
}

#[test]
#[ignore = "needs the .NET SDK"]
fn stack_traces_give_the_line_that_threw() {
    let scratch = with_program("Lines");
    let always = marked_lines("// => ");
    let unless_shared = marked_lines("// ~> ");
    let all = [always.clone(), unless_shared].concat();
    for (options, environment, expected) in [
        ("", &UNOPTIMIZED[..], &all),
        ("", &OPTIMIZED[..], &always),
        ("--option RichDebugInfo=1 --option JitStress=inline-all", &OPTIMIZED[..], &always),
    ] {
        let printed = String::from_utf8(on_core(&scratch, options, environment, "Lines.dll").stdout).unwrap();
        let missing: Vec<_> = expected.iter().filter(|&line| !printed.lines().any(|it| it == line)).collect();
        assert!(missing.is_empty(), "{options} {environment:?} lacks {missing:?}:\n{printed}");
        assert_eq!(printed.lines().count(), all.len());
        assert_compiled_the_cases(&scratch, 13);
    }
    // The stock JIT agrees with the marks in the cases that throw from a call. It loses the line of some others.
    let stock = String::from_utf8(on_stock_jit(&scratch, &UNOPTIMIZED, "Lines.dll").stdout).unwrap();
    let from_call = |line: &&String| ["Calls", "Inlined", "Equal"].iter().any(|case| line.starts_with(case));
    assert!(always.iter().filter(from_call).all(|line| stock.lines().any(|it| it == line)), "{stock}");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn an_overrun_of_a_buffer_in_the_frame_ends_the_process() {
    let scratch = with_program("Cookies");
    let cases = String::from_utf8(on_stock_jit(&scratch, &OPTIMIZED, "Cookies.dll 0").stdout).unwrap();
    assert_eq!(cases.lines().count(), 11);
    let stock = on_stock_jit(&scratch, &OPTIMIZED, "Cookies.dll 16 FixedBuffer");
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&stock.status), Some(libc::SIGABRT));
    for environment in [&UNOPTIMIZED[..], &OPTIMIZED[..]] {
        assert_eq!(String::from_utf8(on_core(&scratch, "", environment, "Cookies.dll 0").stdout).unwrap(), cases);
        assert_compiled_the_cases(&scratch, 12);
        for case in cases.lines() {
            let ran = on_core(&scratch, "", environment, &format!("Cookies.dll 1 {case}"));
            let aborted = ran.status.code() == Some(128 + libc::SIGABRT);
            assert!(aborted && ran.stdout.is_empty(), "{case} {environment:?}: {ran:?}");
        }
    }
}
