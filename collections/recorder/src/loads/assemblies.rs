//! The program's assemblies that the runtime has loaded, which are those whose files it has mapped.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jit_ee::{Address, ModuleHandle};
use rustc_hash::{FxHashMap, FxHashSet};

use super::metadata::Metadata;
use crate::framework::Framework;

pub(super) type Loaded = Arc<Assembly>;

pub(super) struct Assembly {
    /// Unique in the process.
    pub(super) number: usize,
    pub(super) metadata: Metadata,
}

/// Part of an assembly's file in memory.
struct Mapping {
    addresses: Range<Address>,
    file_offset: u64,
    path: PathBuf,
}

#[derive(Default)]
pub(super) struct Assemblies {
    mappings: Vec<Mapping>,
    /// Whether `mappings` was read since the latest compile began.
    is_current: bool,
    /// The modules that were loaded when `mappings` was read.
    known_scopes: FxHashSet<ModuleHandle>,
    /// Nothing for a file that cannot be read.
    by_path: FxHashMap<PathBuf, Option<Loaded>>,
    /// The assemblies that are loaded, and whose module initialisers are not still to run.
    ready: FxHashMap<String, Loaded>,
    /// The assemblies that have had a method compiled, which comes no earlier than their module initialisers.
    running: FxHashSet<String>,
}

impl Assemblies {
    pub(super) fn note_compile(&mut self, assembly: &str) {
        self.is_current = false;
        if !self.running.contains(assembly) {
            self.running.insert(assembly.to_owned());
        }
    }

    /// The assembly `name`, if using it loads and runs nothing. One that came from no file is never known to be so.
    pub(super) fn ready(&mut self, name: &str) -> Option<Loaded> {
        if let Some(assembly) = self.ready.get(name) {
            return Some(assembly.clone());
        }
        if !self.is_current {
            self.read_mappings();
        }
        let is_named = |path: &&PathBuf| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(name));
        let path = self.mappings.iter().map(|mapping| &mapping.path).find(is_named)?.clone();
        let assembly = self.open(&path)?;
        if assembly.metadata.has_module_initializer() && !self.running.contains(name) {
            return None;
        }
        self.ready.insert(name.to_owned(), assembly.clone());
        Some(assembly)
    }

    /// The program's assembly that `address` of the module `scope` lies in, and the offset in its file.
    pub(super) fn at(&mut self, scope: ModuleHandle, address: Address, framework: &Framework) -> Option<(Loaded, u64)> {
        if self.known_scopes.insert(scope) {
            self.read_mappings();
        }
        let mapping = self.mappings.get(self.mappings.partition_point(|mapping| mapping.addresses.end <= address))?;
        let offset = address.checked_sub(mapping.addresses.start)? + mapping.file_offset;
        let path = Some(&mapping.path)
            .filter(|path| !path.file_stem().is_some_and(|stem| framework.has(&stem.to_string_lossy())))?;
        Some((self.open(&path.clone())?, offset))
    }

    fn open(&mut self, path: &Path) -> Option<Loaded> {
        let number = self.by_path.len();
        let read = || Some(Arc::new(Assembly { number, metadata: Metadata::read(&std::fs::read(path).ok()?)? }));
        self.by_path.entry(path.to_owned()).or_insert_with(read).clone()
    }

    fn read_mappings(&mut self) {
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        self.mappings = String::from_utf8_lossy(&maps).lines().filter_map(Mapping::parse).collect();
        self.is_current = true;
    }
}

impl Mapping {
    /// A line is `START-END PERMISSIONS OFFSET DEVICE INODE PATH`.
    fn parse(line: &str) -> Option<Self> {
        let (numbers, path) =
            line.split_at(line.find('/').filter(|_| line.ends_with(".dll") || line.ends_with(".exe"))?);
        let mut fields = numbers.split([' ', '-']).map(|field| u64::from_str_radix(field, 16).ok());
        let addresses = fields.next()??..fields.next()??;
        let file_offset = u64::from_str_radix(numbers.split(' ').nth(2)?, 16).ok()?;
        Some(Self { addresses, file_offset, path: path.into() })
    }
}
