//! How Valgrind and the runtime are set up, so that a program runs correctly and the same way each time.

use std::env;

use crate::meters::ValgrindTool;

/// Beyond those of every use of the tool.
const VALGRIND_FLAGS: [&str; 6] = [
    "--program",
    // The runtime turns a fault into an exception by reading the registers. Anything less would also let Valgrind drop
    // a null check, whose result nobody reads.
    "--px-default=allregs-at-each-insn",
    // The write barrier and its like fault on behalf of their caller.
    "--px-file-backed=unwindregs-at-mem-access",
    // Below 4 GiB, a JIT would use shorter forms for addresses than it does in any real process.
    "--aspace-minaddr=0x200000000",
    // Otherwise a thread that spins can keep the one that it waits for from ever running.
    "--fair-sched=yes",
    "--max-threads=2000",
];

/// What counting depends on.
const REQUIRED: [(&str, &str); 7] = [
    // Precompiled code is not the JIT's, and would go uncounted.
    ("ReadyToRun", "0"),
    // The same collector as the built-in one, in a library of its own, which tells its work from the runtime's.
    ("GCName", "libclrgcexp.so"),
    ("gcServer", "0"),
    ("gcConcurrent", "0"),
    ("EnableWriteXorExecute", "0"),
    ("EnableDiagnostics", "0"),
    ("RichDebugInfo", "1"),
];

/// What keeps the counts the same from run to run and from machine to machine. The user's environment overrides these.
const STEADY: [(&str, &str); 6] = [
    // Valgrind runs one thread at a time. A runtime that knows this does not spin.
    ("PROCESSOR_COUNT", "1"),
    ("ThreadPool_UnfairSemaphoreSpinLimit", "0"),
    ("HillClimbing_Disable", "1"),
    // The default follows the size of the processor's cache.
    ("GCgen0size", "4000000"),
    // Valgrind has no room for the 256 GiB that the collector would reserve.
    ("GCRegionRange", "400000000"),
    ("TC_CallCountingDelayMs", "0"),
];

/// For `dotnet test`, which otherwise kills a test host that is slow to answer or to end.
pub const PATIENCE: [(&str, &str); 2] =
    [("VSTEST_CONNECTION_TIMEOUT", "3600"), ("VSTEST_TESTHOST_SHUTDOWN_TIMEOUT", "3600000")];

/// The words that start a program under the tool, and the environment that they need.
pub fn launcher(tool: &ValgrindTool) -> (Vec<String>, Vec<(String, String)>) {
    let command = tool.launcher();
    let text = |word: &std::ffi::OsStr| word.to_string_lossy().into_owned();
    let words = [command.get_program()].into_iter().chain(command.get_args()).map(text);
    let environment = command.get_envs().filter_map(|(name, value)| Some((text(name), text(value?))));
    (words.chain(VALGRIND_FLAGS.map(str::to_owned)).collect(), environment.collect())
}

/// The runtime's settings, as environment variables.
pub fn runtime() -> impl Iterator<Item = (String, String)> {
    let variable = |(name, value): (&str, &str)| (format!("DOTNET_{name}"), value.to_owned());
    let steady = STEADY.into_iter().map(variable).filter(|(name, _)| env::var_os(name).is_none());
    steady.chain(REQUIRED.map(variable))
}
