//! jit-core inside the real arm64 runtime, under qemu, against that runtime's own JIT.

#[path = "../../fuzz/src/generate/mod.rs"]
mod generate;
#[path = "../../fuzz/src/source.rs"]
mod source;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use tempfile::TempDir;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const GENERATED_PROGRAMS: usize = 300;
const MOST_DISPUTED: usize = 6;
/// Leaves out the case of odd IL that jit-core declines on purpose.
const DECLINED_CASE: &str = "-RawIl.MistakesThatTheStockJitRuns";
/// Every method is compiled once, at tier 0 or optimised.
const TIER_0: Environment = &[("DOTNET_TC_CallCounting", "0"), ("DOTNET_JitOptimizeTier0Loops", "0")];
const OPTIMIZED: Environment = &[("DOTNET_TieredCompilation", "0")];
const VERIFIED: Environment = &[("DOTNET_JitVerify", "1")];

type Environment<'a> = &'a [(&'a str, &'a str)];

/// Gives what a command printed. It must end with one of these statuses.
#[track_caller]
fn output(command: &mut Command, statuses: &[i32]) -> String {
    let output = command.output().unwrap();
    let [printed, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.code().is_some_and(|code| statuses.contains(&code)), "{command:?}\n{printed}\n{errors}");
    printed
}

fn script(name: &str) -> Command {
    let mut command = Command::new(format!("{REPOSITORY}/scripts/{name}"));
    command.current_dir(REPOSITORY);
    command
}

/// jit-core for arm64, built without link-time optimisation, which would take longer than all that it speeds up.
fn library() -> &'static str {
    static LIBRARY: OnceLock<String> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let profile = [("LTO", "off"), ("OPT_LEVEL", "1"), ("CODEGEN_UNITS", "256")];
        let profile = profile.map(|(key, value)| (format!("CARGO_PROFILE_LIBRARY_{key}"), value));
        output(script("build-arm64").envs(profile), &[0]).lines().last().unwrap().to_owned()
    })
}

struct Program {
    folder: TempDir,
}

/// What a program printed on jit-core, and who compiled its methods according to the runtime.
struct OnCore {
    printed: String,
    all_methods: String,
    stock_methods: String,
}

impl Program {
    /// `sources` are C# files, and folders of them.
    fn build(sources: &[&str]) -> Self {
        let program = Self { folder: TempDir::new().unwrap() };
        let mut compile = script("compile-csharp");
        compile.arg(program.path("Program.dll")).args(["--arm64", "-nowarn:CS8974"]);
        for source in sources.iter().map(|source| std::path::Path::new(REPOSITORY).join(source)) {
            match fs::read_dir(&source) {
                Ok(files) => compile.args(files.map(|file| file.unwrap().path())),
                Err(_) => compile.arg(source),
            };
        }
        output(&mut compile, &[0]);
        program
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A status of 1 says that some case failed, which the caller judges by what was printed.
    #[track_caller]
    fn run(&self, mut command: Command, arguments: &[&str]) -> String {
        output(command.arg(self.path("Program.dll")).args(arguments), &[0, 1])
    }

    #[track_caller]
    fn on_stock_jit(&self, arguments: &[&str]) -> String {
        let mut command = script("arm64-dotnet");
        command.envs(TIER_0.iter().copied());
        self.run(command, arguments)
    }

    #[track_caller]
    fn on_x64(&self, argument: &str) -> String {
        let root = std::env::var_os("DOTNET_ROOT").expect("DOTNET_ROOT names the SDK; scripts/test-all sets it");
        let mut command = Command::new(PathBuf::from(root).join("dotnet"));
        command.env("DOTNET_JITMinOpts", "1");
        self.run(command, &[argument])
    }

    #[track_caller]
    fn on_core(&self, environment: Environment, arguments: &[&str]) -> OnCore {
        let mut command = script("arm64-dotnet");
        command.args(["--jit", library(), "--methods"]).arg(self.path("")).envs(environment.iter().copied());
        let printed = self.run(command, arguments);
        let [all_methods, stock_methods] = ["all", "stock"].map(|list| fs::read_to_string(self.path(list)).unwrap());
        OnCore { printed, all_methods, stock_methods }
    }
}

impl OnCore {
    /// The runtime compiled at least `least` of the program's own methods, and asked the stock JIT for none of them.
    #[track_caller]
    fn assert_compiled(&self, least: usize) {
        let is_framework = |line: &&str| {
            ["System.", "Interop", "Microsoft."].iter().any(|space| line.contains(&format!("JIT compiled {space}")))
        };
        let declined: Vec<_> = self.stock_methods.lines().filter(|line| !is_framework(line)).collect();
        assert!(declined.is_empty(), "{declined:#?}");
        let compiled = self.all_methods.lines().filter(|line| line.contains(" [Program] ")).count();
        assert!(compiled >= least, "only {compiled} methods were compiled");
        assert!(self.stock_methods.lines().count() * 50 < self.all_methods.lines().count(), "{}", self.stock_methods);
    }
}

#[test]
#[ignore = "needs the .NET SDK, npm, qemu-aarch64 and an arm64 linker"]
fn the_conformance_cases_that_the_trimmed_framework_allows_pass() {
    let program = Program::build(&["jit-core/tests/conformance"]);
    // The runtime gives the stock JIT even what jit-core rejects as invalid. Huge methods get the same code at both tiers.
    let runs =
        [(TIER_0, &["-InvalidIl", DECLINED_CASE, "-HugeMethods"][..]), (OPTIMIZED, &["-InvalidIl", DECLINED_CASE])];
    let [at_tier_0, optimized] = runs.map(|(tier, selection)| {
        let on_core = program.on_core(&[tier, VERIFIED].concat(), selection);
        on_core.assert_compiled(600);
        on_core.printed
    });
    // The cases check themselves. Those that fail must fail on the stock JIT too, for want of a member.
    let failed = failed_cases(&optimized);
    assert!(failed.len() * 10 <= optimized.lines().count(), "{optimized}");
    let is_trimmed = |line: &str| {
        ["System.MissingMethodException", "System.TypeLoadException"].iter().any(|error| line.contains(error))
    };
    for printed in [&at_tier_0, &optimized, &program.on_stock_jit(&failed)] {
        assert_eq!(failed_cases(printed), failed, "{printed}");
        assert!(printed.lines().filter(|line| line.contains(" FAILED ")).all(is_trimmed), "{printed}");
    }
}

fn failed_cases(printed: &str) -> Vec<&str> {
    printed.lines().filter_map(|line| Some(line.split_once(" FAILED ")?.0)).collect()
}

#[test]
#[ignore = "needs the .NET SDK, npm, qemu-aarch64 and an arm64 linker"]
fn generated_programs_agree_with_the_stock_jit() {
    let sources = TempDir::new().unwrap();
    let batch = sources.path().join("Batch.cs");
    let programs: Vec<_> =
        (0..GENERATED_PROGRAMS as u64).map(|seed| (format!("P{seed}"), generate::program(seed))).collect();
    fs::write(&batch, source::file(&programs)).unwrap();
    let program = Program::build(&[batch.to_str().unwrap()]);
    let expected = program.on_stock_jit(&[]);
    assert_eq!(expected.lines().count(), GENERATED_PROGRAMS);
    for tier in [TIER_0, OPTIMIZED] {
        let on_core = program.on_core(tier, &[]);
        assert_eq!(on_core.printed.lines().count(), GENERATED_PROGRAMS);
        let disputed: Vec<_> = on_core.printed.lines().filter(|line| !expected.contains(line)).collect();
        assert!(disputed.len() <= MOST_DISPUTED, "{tier:?} {disputed:?}");
        // arm64's RyuJIT can garble a copy between overlapping structs, so x64's settles a disagreement.
        for line in disputed {
            assert_eq!(program.on_x64(line.split(' ').next().unwrap()).trim_end(), line, "{tier:?}");
        }
        on_core.assert_compiled(10 * GENERATED_PROGRAMS);
    }
}

#[test]
#[ignore = "needs the .NET SDK, npm, qemu-aarch64 and an arm64 linker"]
fn scenarios_and_workloads_print_the_same() {
    for (source, methods) in
        [("collections/workloads/scenarios/Structs.cs", 21), ("collections/workloads/programs", 80)]
    {
        let program = Program::build(&[source]);
        let on_core = program.on_core(&[OPTIMIZED, &[("DOTNET_GCgen0size", "10000")]].concat(), &[]);
        assert_eq!(on_core.printed, program.on_stock_jit(&[]));
        on_core.assert_compiled(methods);
    }
}

#[test]
#[ignore = "needs the .NET SDK, npm, qemu-aarch64 and an arm64 linker"]
fn only_an_overrun_of_a_buffer_in_the_frame_ends_the_process() {
    const ABORTED: i32 = 134;
    let program = Program::build(&["jit-core/tests/frames/Cookies.cs"]);
    let on_core = program.on_core(OPTIMIZED, &["0"]);
    assert!(on_core.printed.lines().any(|case| case == "FixedBuffer"), "{}", on_core.printed);
    on_core.assert_compiled(10);
    let mut overrun = script("arm64-dotnet");
    overrun.args(["--jit", library()]).arg(program.path("Program.dll")).args(["1", "FixedBuffer"]);
    assert_eq!(output(overrun.current_dir(program.path("")), &[ABORTED]), "");
}

#[test]
#[ignore = "needs the .NET SDK, npm, qemu-aarch64 and an arm64 linker"]
fn a_processor_without_atomic_instructions_is_left_to_the_stock_jit() {
    let on_core =
        Program::build(&["collections/workloads/scenarios/Overlap.cs"]).on_core(&[("QEMU_CPU", "cortex-a53")], &[]);
    assert!(on_core.stock_methods.contains("JIT compiled Overlap:"), "{}", on_core.printed);
}
