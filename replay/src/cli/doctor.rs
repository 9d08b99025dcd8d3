//! `doctor`: which outside tools this machine has, and what each absence costs.

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Args;
use jit_ee::{Interface, Library, SettingsHost};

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
        let runtimes = Interface::all().iter().map(|interface| {
            let cost = match interface.is_native() {
                true => "no collect, run or JIT `ryujit` on it; its recordings still replay with jit-core",
                false => "no collect or JIT `ryujit` on it, so its recordings do not replay",
            };
            (interface.description().name.as_str(), self.runtime(interface), cost)
        });
        let tools = [
            ("counters", counters, without_counters),
            ("Valgrind", valgrind, "no measure, no tpdiff --explain, and no instruction counts that repeat exactly"),
            ("qemu", version_of("qemu-aarch64"), "verify cannot execute arm64 code; install qemu-user"),
            ("git", version_of("git"), "no history, and no JIT `git:REV` or `worktree`"),
            ("cargo", version_of("cargo"), "no history, and no JIT `git:REV` or `worktree`"),
            ("cache", cache::folder("").map(|folder| folder.display().to_string()), "no --pmi, Valgrind or built JITs"),
        ];
        let core = ("jit-core", core(), "nothing can use the JIT `core`");
        for (name, found, cost) in [core].into_iter().chain(runtimes).chain(tools) {
            output::print(&match found {
                Ok(detail) => format!("{name:<9} found    {detail}\n"),
                Err(error) => format!("{name:<9} missing  {}\n{:<9} cost     {cost}\n", output::one_line(&error), ""),
            })?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn runtime(&self, interface: &Interface) -> Result<String> {
        let dotnet = Dotnet::find_for(interface, self.dotnet.as_deref())?;
        Library::load(&dotnet.jit_path())?.start(SettingsHost::new([]).host())?;
        let build = dotnet::build_id(&dotnet.jit_path()).unwrap_or("unknown".into());
        Ok(format!("{} in {}, JIT build {build}", dotnet.version, dotnet.root.display()))
    }
}

fn core() -> Result<String> {
    Library::load(&embedded::core_library()?)?.start(SettingsHost::new([]).host())?;
    let contexts = corpus::open_collection(None)?.len();
    Ok(format!("built in, for {}, with a bundled collection of {contexts} contexts", Interface::native()))
}

fn version_of(program: &str) -> Result<String> {
    Ok(process::output(Command::new(program).arg("--version"))?.lines().next().unwrap_or_default().to_owned())
}
