//! Loading a JIT from a shared library.

use std::path::{Path, PathBuf};

use crate::interface::{Guid, guid_text};
use crate::{Compiler, CompilerObject, Host, Interface};

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot load {0}")]
    Unloadable(String),
    #[error("{} is not a JIT: it does not export jitStartup and getJit", .0.display())]
    NotAJit(PathBuf),
    #[error("{} implements JIT-EE interface {}, not {}; see `jit-replay interface --help`", .0.display(), guid_text(*.1), Interface::known_text())]
    OtherInterface(PathBuf, Guid),
}

/// A loaded JIT. It stays loaded, and its settings are global to it: for two settings at once, load a copy.
pub struct Library {
    path: PathBuf,
    interface: &'static Interface,
    startup: unsafe extern "C-unwind" fn(Host),
    get_jit: unsafe extern "C-unwind" fn() -> Option<CompilerObject>,
}

impl Library {
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        // A bare file name would be looked for among the system's libraries.
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        // A compiler may have taken the GUID apart. Such a JIT is started as a native one, and then says what it is.
        let interface = Interface::of_library(path).or(Interface::find(crate::INTERFACE_GUID));
        let interface = interface.expect("the native version is known");
        // SAFETY: running the library that the user named is the purpose, and it is never unloaded.
        unsafe {
            let library =
                libloading::Library::new(absolute).map_err(|error| LoadError::Unloadable(error.to_string()))?;
            let library = Box::leak(Box::new(library));
            match (library.get(b"jitStartup"), library.get(b"getJit")) {
                (Ok(startup), Ok(get_jit)) => {
                    Ok(Self { path: path.to_owned(), interface, startup: *startup, get_jit: *get_jit })
                }
                _ => Err(LoadError::NotAJit(path.to_owned())),
            }
        }
    }

    /// Starts the JIT, or between compiles gives it the settings of another host.
    pub fn start(&self, host: Host) -> Result<Compiler, LoadError> {
        let host = self.interface.translation().map_or(host, |translation| translation.host_for_jit(host));
        // SAFETY: these are the two entry points of a JIT, in the order in which the runtime calls them.
        let object = unsafe {
            (self.startup)(host);
            (self.get_jit)()
        };
        let object = object.ok_or_else(|| LoadError::NotAJit(self.path.clone()))?;
        let guid = object.interface_guid();
        let settings = |interface: &Interface| interface.description().settings;
        let interface = Interface::find(guid).filter(|interface| settings(interface) == settings(self.interface));
        Ok(Compiler::new(object, interface.ok_or_else(|| LoadError::OtherInterface(self.path.clone(), guid))?))
    }
}
