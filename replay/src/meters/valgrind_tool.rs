//! Builds the `jitcount` Valgrind tool on first use, and starts programs under it.
//!
//! The tool links with Valgrind, which is under the GPL, so only its source is part of this program.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};

use crate::host::cache;
use crate::os::NamelessFile;
use crate::os::process;

const SOURCES: [(&str, &str); 4] = [
    ("jitcount.c", include_str!("../../valgrind-tool/jitcount.c")),
    ("program.c", include_str!("../../valgrind-tool/program.c")),
    ("program.h", include_str!("../../valgrind-tool/program.h")),
    ("ir.h", include_str!("../../valgrind-tool/ir.h")),
];
const PROGRAM: &str = "jitcount-amd64-linux";
const PRELOAD: &str = "vgpreload_core-amd64-linux.so";
const PACKAGES: &str = "install valgrind, pkg-config and a C compiler; on Fedora, valgrind-tools-devel too";

/// A tool runs without a C library, at a fixed address.
const COMPILER_FLAGS: &str = "-O2 -DVGA_amd64=1 -DVGO_linux=1 -DVGP_amd64_linux=1 -DVGPV_amd64_linux_vanilla=1 \
    -fno-stack-protector -fno-builtin -fno-strict-aliasing -fno-pie -no-pie -static -nodefaultlibs -nostartfiles \
    -u _start -Wl,--build-id=none -Wl,--wrap=vgPlain_di_notify_mmap,--wrap=sanityCheckIRSB";

/// No user settings, no files in /tmp, no output, and no work that counting does not need.
const VALGRIND_FLAGS: &str = "--command-line-only=yes --tool=jitcount -q --log-file=/dev/null --vgdb=no \
    --smc-check=none --run-libc-freeres=no --run-cxx-freeres=no";

pub struct ValgrindTool {
    folder: PathBuf,
    /// The same folder, open. Valgrind puts its path in `LD_PRELOAD`, where a space or a colon would end it.
    alias: Option<NamelessFile>,
}

impl ValgrindTool {
    /// The tool for the installed Valgrind, or what is missing.
    pub fn get() -> Result<&'static Self> {
        static TOOL: OnceLock<Result<ValgrindTool>> = OnceLock::new();
        TOOL.get_or_init(Self::find_or_build).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// A command that runs `program` under the tool.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = self.launcher();
        command.arg(program);
        command
    }

    /// The same, before the program is named.
    pub fn launcher(&self) -> Command {
        let mut command = Command::new("valgrind");
        let folder = self.alias.as_ref().map_or_else(|| self.folder.clone(), NamelessFile::path);
        command.env("VALGRIND_LIB", folder).args(VALGRIND_FLAGS.split(' '));
        command
    }

    /// Differs between tools that were built from different sources or for different Valgrinds.
    pub fn identity(&self) -> Option<&OsStr> {
        self.folder.file_name()
    }

    fn find_or_build() -> Result<Self> {
        let version = process::output(Command::new("valgrind").arg("--version"))
            .with_context(|| format!("Valgrind is not installed ({PACKAGES})"))?;
        let unbuildable = || format!("Valgrind's counting tool cannot be built ({PACKAGES})");
        let libraries = ask("--libs").with_context(unbuildable)?;
        let folder = cache::folder("tools")?.join(cache::key(&(SOURCES, COMPILER_FLAGS, version, libraries)));
        if !folder.join(PROGRAM).exists() {
            build(&folder).with_context(unbuildable)?;
        }
        let alias = folder.to_string_lossy().contains([' ', ':']).then(|| fs::File::open(&folder)).transpose()?;
        Ok(Self { folder, alias: alias.map(NamelessFile) })
    }
}

fn ask(question: &str) -> Result<String> {
    process::output(Command::new("pkg-config").args([question, "valgrind"]))
}

fn build(folder: &Path) -> Result<()> {
    let libraries = Path::new(&ask("--variable=libdir")?).join("valgrind");
    let prefix = PathBuf::from(ask("--variable=prefix")?);
    let places = [prefix.join("libexec/valgrind"), libraries.clone(), prefix.join("lib/valgrind")];
    let preload = places.iter().map(|place| place.join(PRELOAD)).find(|path| path.exists());

    let scratch = tempfile::tempdir_in(folder.parent().unwrap_or(folder))?;
    std::os::unix::fs::symlink(preload.context(format!("{PRELOAD} is missing"))?, scratch.path().join(PRELOAD))?;
    SOURCES.iter().try_for_each(|(name, text)| fs::write(scratch.path().join(name), text))?;
    let mut compiler = Command::new("cc");
    compiler
        .current_dir(scratch.path())
        .args(["-o", PROGRAM, "jitcount.c", "program.c"])
        .args(COMPILER_FLAGS.split(' '));
    compiler.arg(format!("-Wl,-Ttext-segment={}", ask("--variable=valt_load_address")?));
    compiler.args(ask("--cflags")?.split_whitespace()).args(ask("--libs")?.split_whitespace());
    // Not every Valgrind has this library, and those that do leave it out of their link flags.
    compiler.args(Some(libraries.join("libgcc-sup-amd64-linux.a")).filter(|path| path.exists()));
    process::output(&mut compiler)?;
    // Another process may have finished first, with the same result.
    fs::rename(scratch.path(), folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error.into()) })
}
