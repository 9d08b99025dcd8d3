//! Telling the runtime's own assemblies from the program's.

use std::path::Path;

use rustc_hash::FxHashSet;

/// A self-contained program lies in the runtime's folder too, so the folder alone does not tell.
const NAME_STARTS: [&str; 7] = [
    "System",
    "Microsoft.CSharp",
    "Microsoft.VisualBasic",
    "Microsoft.Win32",
    "mscorlib",
    "netstandard",
    "WindowsBase",
];

/// The names of the assemblies that come with the runtime.
pub(crate) struct Framework(FxHashSet<String>);

impl Framework {
    pub(crate) fn beside(stock_jit: &Path) -> std::io::Result<Self> {
        let files = std::fs::read_dir(stock_jit.parent().unwrap_or(stock_jit))?.flatten();
        let names = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".dll")?.to_owned()));
        Ok(Self(names.filter(|name| NAME_STARTS.iter().any(|start| name.starts_with(start))).collect()))
    }

    pub(crate) fn has(&self, assembly: &str) -> bool {
        self.0.contains(assembly)
    }
}
