//! Getting the right processes under Valgrind.
//!
//! The user's command starts as it is. A process that is about to load a runtime starts itself again under the tool,
//! before it has done anything. So a shell, or the build of `dotnet run`, goes at full speed and is not counted.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use jit_collections::live::measured::MeasurePlan;
use jit_ee::Interface;

use super::{seeds, tool};
use crate::redirect::JIT_FILE;
use crate::{Failure, complain};

/// Set for all that a command of the SDK starts.
const SDK_VARIABLE: &str = "JIT_REPLAY_IN_SDK";
const MUXER: &str = "dotnet";

static IS_COUNTED: AtomicBool = AtomicBool::new(false);

/// Whether this process's runtime runs under the tool.
pub(crate) fn is_counted() -> bool {
    IS_COUNTED.load(Ordering::Relaxed)
}

/// Called before the process loads `runtime`. It does not return if the process is to be measured and is not yet.
pub(crate) fn prepare(plan: &MeasurePlan, runtime: &Path) {
    if tool::is_present() {
        if !IS_COUNTED.swap(true, Ordering::Relaxed) {
            seeds::fix_addresses();
        }
    } else if let Err(error) = start_again(plan, runtime) {
        complain(&error);
        std::process::exit(1);
    }
}

fn start_again(plan: &MeasurePlan, runtime: &Path) -> Result<(), Failure> {
    let host = env::current_exe()?;
    let Some(assembly) = main_assembly() else {
        if !host.ends_with(MUXER) {
            return Err(format!("{} hosts .NET by itself, and cannot be measured", host.display()).into());
        }
        // SAFETY: the host has started no thread yet.
        unsafe { env::set_var(SDK_VARIABLE, "1") };
        return Ok(());
    };
    if env::var_os(SDK_VARIABLE).is_some() && is_build_tool(&assembly, runtime) {
        return Ok(());
    }
    if Interface::of_library(&runtime.with_file_name(JIT_FILE)).is_none() {
        let known = Interface::known_names();
        return Err(format!("{} runs on {}, which is not {known}", assembly.display(), runtime.display()).into());
    }
    // Valgrind would leave a core file of gigabytes beside a program that crashes.
    // SAFETY: the limit is only read.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    let (launcher, options) = plan.launcher.split_first().ok_or("the plan has no launcher")?;
    let mut command = Command::new(launcher);
    command.args(options).arg(host).args(env::args_os().skip(1)).envs(plan.environment.iter().cloned());
    Err(format!("cannot run {launcher}: {}", command.exec()).into())
}

/// Nothing for a command of the SDK, and for a host that is not one of .NET's own.
pub(super) fn main_assembly() -> Option<PathBuf> {
    let host = env::current_exe().ok()?;
    if !host.ends_with(MUXER) {
        return Some(host.with_added_extension("dll")).filter(|assembly| assembly.exists());
    }
    let is_assembly = |path: &PathBuf| path.extension().is_some_and(|end| end == "dll" || end == "exe");
    let mut arguments = env::args_os().skip(1).map(PathBuf::from).peekable();
    let first = arguments.peek()?;
    let runs_assembly = is_assembly(first) || first == "exec" || first.to_string_lossy().starts_with("--");
    arguments.find(is_assembly).filter(|_| runs_assembly)
}

/// The runtime is `ROOT/shared/FRAMEWORK/VERSION/libcoreclr.so`. The SDK's test host runs the user's code.
fn is_build_tool(assembly: &Path, runtime: &Path) -> bool {
    let sdk = runtime.ancestors().nth(4).and_then(|root| root.join("sdk").canonicalize().ok());
    let is_in_sdk = sdk.zip(assembly.canonicalize().ok()).is_some_and(|(sdk, assembly)| assembly.starts_with(sdk));
    is_in_sdk && !assembly.ends_with("testhost.dll")
}
