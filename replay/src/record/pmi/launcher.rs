//! Starts the C# driver, which the command carries within it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::host::dotnet::Dotnet;
use crate::host::{cache, output};

/// It is built for .NET 8, and runs on every later version.
const DRIVER: &[u8] = include_bytes!("../../../../collections/pmi/Pmi.dll");

pub struct Launcher {
    dotnet: Dotnet,
    program: PathBuf,
}

impl Launcher {
    /// Puts the driver into the cache: the .NET host wants a file with a name, and its settings beside it.
    pub fn install(dotnet: Dotnet) -> Result<Self> {
        let config = dotnet.runtime_config(&["System.Runtime.TieredPGO"]);
        let program = cache::folder("pmi")?.join(cache::key(&(DRIVER, &config))).with_extension("dll");
        for (path, contents) in
            [(program.with_extension("runtimeconfig.json"), config.as_bytes()), (program.clone(), DRIVER)]
        {
            if !fs::read(&path).is_ok_and(|old| old == contents) {
                output::write_file(&path, contents)?;
            }
        }
        Ok(Self { dotnet, program })
    }

    pub fn framework(&self) -> PathBuf {
        self.dotnet.runtime_folder()
    }

    /// `collections/pmi/Program.cs` lists the verbs.
    pub fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(self.dotnet.host());
        // These would pick another runtime, run other code in it, or leave its sockets behind when it is killed.
        command
            .env_remove("DOTNET_ROLL_FORWARD")
            .env_remove("DOTNET_STARTUP_HOOKS")
            .env("DOTNET_EnableDiagnostics", "0");
        // The driver is short-lived and does little but compile, and this spares it two mappings for each method.
        command.env("DOTNET_EnableWriteXorExecute", "0");
        command.arg(&self.program).arg(verb);
        command
    }
}
