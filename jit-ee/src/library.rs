//! Loading a JIT from a shared library.

use std::path::{Path, PathBuf};

use crate::{Compiler, Host, INTERFACE_GUID};

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot load {0}")]
    Unloadable(String),
    #[error("{} is not a JIT: it does not export jitStartup and getJit", .0.display())]
    NotAJit(PathBuf),
    #[error("{} implements JIT-EE interface {}, not .NET 10's {}", .0.display(), guid_text(*.1), guid_text(INTERFACE_GUID))]
    OtherInterface(PathBuf, [u8; 16]),
}

/// A GUID as .NET prints it.
pub fn guid_text(mut guid: [u8; 16]) -> String {
    for little_endian in [0..4, 4..6, 6..8] {
        guid[little_endian].reverse();
    }
    let hex = format!("{:032x}", u128::from_be_bytes(guid));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// A loaded JIT. It stays loaded, and its settings are global to it: for two settings at once, load a copy.
pub struct Library {
    path: PathBuf,
    startup: unsafe extern "C-unwind" fn(Host),
    get_jit: unsafe extern "C-unwind" fn() -> Option<Compiler>,
}

impl Library {
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        // A bare file name would be looked for among the system's libraries.
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        // SAFETY: running the library that the user named is the purpose, and it is never unloaded.
        unsafe {
            let library =
                libloading::Library::new(absolute).map_err(|error| LoadError::Unloadable(error.to_string()))?;
            let library = Box::leak(Box::new(library));
            match (library.get(b"jitStartup"), library.get(b"getJit")) {
                (Ok(startup), Ok(get_jit)) => Ok(Self { path: path.to_owned(), startup: *startup, get_jit: *get_jit }),
                _ => Err(LoadError::NotAJit(path.to_owned())),
            }
        }
    }

    /// Starts the JIT, or between compiles gives it the settings of another host.
    pub fn start(&self, host: Host) -> Result<Compiler, LoadError> {
        // SAFETY: these are the two entry points of a JIT, in the order in which the runtime calls them.
        let compiler = unsafe {
            (self.startup)(host);
            (self.get_jit)()
        };
        let compiler = compiler.ok_or_else(|| LoadError::NotAJit(self.path.clone()))?;
        match compiler.interface_guid() {
            INTERFACE_GUID => {
                compiler.target_unix();
                Ok(compiler)
            }
            other => Err(LoadError::OtherInterface(self.path.clone(), other)),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_guid_reads_as_in_the_runtime() {
        assert_eq!(super::guid_text(crate::INTERFACE_GUID), "7a8cbc56-9e19-4321-80b9-a0d2c578c945");
    }
}
