//! `doctor`: which outside tools this machine has, and what each absence costs.

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Args;
use jit_ee::{Library, SettingsHost};

use crate::engine::corpus;
use crate::host::dotnet::{self, Dotnet};
use crate::host::{cache, embedded, output};
use crate::meters::{ValgrindTool, probe_counters};
use crate::os::process;

/// Say which outside tools were found, and what each absence costs
#[derive(Args)]
#[command(after_help = "Example:\n  jit-replay doctor --dotnet /usr/share/dotnet")]
pub struct Doctor {
    /// The .NET installation to look at [default: where .NET looks]
    #[arg(long, value_name = "PATH")]
    dotnet: Option<PathBuf>,
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let counters = probe_counters().map(|()| "the processor counts instructions".to_owned());
        let valgrind = ValgrindTool::get().and_then(|_| version_of("valgrind"));
        let without_counters = match valgrind {
            Ok(_) => "no --meter counters, which is several times faster than Valgrind but does not repeat exactly",
            Err(_) => "tpdiff and gate can only measure time, which is noisy",
        };
        let checks = [
            ("jit-core", core(), "nothing can use the JIT `core`"),
            (".NET", self.runtime(), "no collect, run or JIT `ryujit`; recordings still replay with jit-core"),
            ("counters", counters, without_counters),
            ("Valgrind", valgrind, "no measure, no tpdiff --explain, and no instruction counts that repeat exactly"),
            ("qemu", version_of("qemu-aarch64"), "verify cannot execute arm64 code; install qemu-user"),
            ("git", version_of("git"), "no history, and no JIT `git:REV` or `worktree`"),
            ("cargo", version_of("cargo"), "no history, and no JIT `git:REV` or `worktree`"),
            ("cache", cache::folder("").map(|folder| folder.display().to_string()), "no --pmi, Valgrind or built JITs"),
        ];
        for (name, found, cost) in checks {
            output::print(&match found {
                Ok(detail) => format!("{name:<9} found    {detail}\n"),
                Err(error) => format!("{name:<9} missing  {}\n{:<9} cost     {cost}\n", output::one_line(&error), ""),
            })?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn runtime(&self) -> Result<String> {
        let dotnet = Dotnet::find(self.dotnet.as_deref())?;
        Library::load(&dotnet.jit_path())?.start(SettingsHost::new([]).host())?;
        let build = dotnet::build_id(&dotnet.jit_path()).unwrap_or("unknown".into());
        Ok(format!("{} in {}, JIT build {build}", dotnet.version, dotnet.root.display()))
    }
}

fn core() -> Result<String> {
    Library::load(&embedded::core_library()?)?.start(SettingsHost::new([]).host())?;
    Ok(format!("built in, with a bundled collection of {} contexts", corpus::open_collection(None)?.len()))
}

fn version_of(program: &str) -> Result<String> {
    Ok(process::output(Command::new(program).arg("--version"))?.lines().next().unwrap_or_default().to_owned())
}
