//! Runs the command in a scratch folder, with a cache of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const BUNDLED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../collections/bundled.jrc");
/// The library that the command embeds as `core`.
pub const CORE_LIBRARY: &str = concat!(env!("OUT_DIR"), "/libjitcore.so");

pub struct Scratch(TempDir);

/// What a command left behind.
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("jit replay é").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_jit-replay"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env("JIT_REPLAY_CACHE", self.path("cache"));
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> Ran {
        let ran = Ran::from(self.command(arguments).output().unwrap());
        assert_eq!(ran.status, Some(status), "jit-replay {arguments}\n{}{}", ran.stdout, ran.stderr);
        ran
    }

    #[track_caller]
    pub fn json(&self, arguments: &str, status: i32) -> Value {
        let arguments = match arguments.split_once(" -- ") {
            Some((ours, command)) => format!("{ours} --json - -- {command}"),
            None => format!("{arguments} --json -"),
        };
        serde_json::from_str(&self.run(&arguments, status).stdout).unwrap()
    }

    /// Builds one of the project's C# programs, and puts it here.
    pub fn add_program(&self, name: &str) {
        let built = succeed(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/build-programs")).arg(name));
        for file in [format!("{name}.dll"), format!("{name}.runtimeconfig.json")] {
            fs::copy(Path::new(built.trim_end()).join(&file), self.path(&file)).unwrap();
        }
    }

    /// Compiles `source`, a file beside this one, to `output` here. `options` are separated by spaces.
    pub fn compile_csharp(&self, source: &str, output: &str, options: &str) {
        let package = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut compiler = Command::new(package.join("../scripts/compile-csharp"));
        compiler.current_dir(self.0.path()).arg(output).args(options.split_whitespace());
        succeed(compiler.arg(package.join("tests/cli").join(source)));
    }

    /// Builds `test_jit.c` as `test-jit.so`.
    pub fn build_test_jit(&self) {
        self.build_jit("test_jit.c", "test-jit.so");
    }

    /// Builds `source`, a file beside this one, as `library` here, with the `core.so` that it loads.
    pub fn build_jit(&self, source: &str, library: &str) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli").join(source);
        fs::copy(CORE_LIBRARY, self.path("core.so")).unwrap();
        succeed(
            Command::new("cc").args(["-shared", "-fPIC", "-O1", "-o"]).arg(self.path(library)).arg(source).arg("-ldl"),
        );
    }
}

/// Runs another program, which must succeed, and gives what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let ran = Ran::from(command.output().unwrap());
    assert_eq!(ran.status, Some(0), "{command:?}\n{}", ran.stderr);
    ran.stdout
}

/// A report without what may differ between two runs.
pub fn repeatable(mut report: Value) -> Value {
    for key in ["timing", "compile_nanoseconds", "notes"] {
        report.as_object_mut().unwrap().remove(key);
    }
    report
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a count"))
}

/// How many percent more instructions the diff JIT executed than the base JIT.
pub fn throughput_percent(report: &Value) -> f64 {
    let [base, diff] = ["base", "diff"].map(|side| number(&report["summary"][side]["jit_instructions"]) as f64);
    (diff - base) * 100.0 / base
}
