//! The versions of the interface.
//!
//! The types and the table of this crate are .NET 10's, which is the *native* version. Any other is a [`Description`],
//! and is spoken through a [bridge](bridge) at each end. So everything between a runtime and a JIT, and everything that
//! is stored, is in native terms.

mod bridge;
mod description;
mod guid;
mod layouts;
mod numbers;
mod own;
mod shapes;
mod text;
mod translation;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use self::description::{Description, Encoding, Numbers, Parameter, Signature, StructLayout, same_name};
pub use self::guid::{Guid, guid_text, parse_guid};
pub use self::layouts::{Field, Struct};
pub use self::numbers::{UNDESCRIBED_FLAG, UNDESCRIBED_SET};
pub(crate) use self::own::Arguments;
pub use self::own::OwnQuestion;
pub use self::shapes::{Passing, Shape};
pub(crate) use self::translation::Translation;
use crate::{Helper, Isa, Question};

/// Names files of descriptions, separated as in `PATH`. They come before the built-in ones.
pub const DESCRIPTIONS_VARIABLE: &str = "JIT_REPLAY_INTERFACES";

const BUILT_IN: [&str; 1] = [include_str!("net9.interface")];

static NATIVE: LazyLock<Interface> = LazyLock::new(|| {
    Interface::new(crate::INTERFACE_GUID, || Details { description: Description::native(), translation: None })
});

static ALL: LazyLock<Vec<&'static Interface>> = LazyLock::new(|| {
    // The command has already refused a file that cannot be used.
    let read = |path| Interface::parse(&std::fs::read_to_string(path).ok()?).ok();
    let users = Interface::described_files().into_iter().filter_map(read);
    let built_in = BUILT_IN.map(Interface::built_in);
    let leak = |interface| &*Box::leak(Box::new(interface));
    let mut all = Vec::new();
    for interface in users.map(leak).chain([&*NATIVE]).chain(built_in.map(leak)) {
        if !all.contains(&interface) {
            all.push(interface);
        }
    }
    all
});

/// A version of the interface that can be recorded and replayed. Two are equal if their GUIDs are.
pub struct Interface {
    guid: Guid,
    /// Worked out on first use, so that a process pays only for the versions that it meets.
    details: LazyLock<Details, Box<dyn FnOnce() -> Details + Send>>,
}

struct Details {
    description: Description,
    /// The native version needs none.
    translation: Option<Translation>,
}

impl Details {
    fn parse(text: &str) -> Result<Self, String> {
        let description = text.parse()?;
        Ok(Self { translation: Some(Translation::new(&description)?), description })
    }
}

impl Interface {
    fn new(guid: Guid, details: impl FnOnce() -> Details + Send + 'static) -> Self {
        Self { guid, details: LazyLock::new(Box::new(details)) }
    }

    fn built_in(text: &'static str) -> Self {
        const VALID: &str = "a built-in description is valid";
        Self::new(text::guid_in(text).expect(VALID), || Details::parse(text).expect(VALID))
    }

    /// The version that jit-core implements.
    pub fn native() -> &'static Self {
        &NATIVE
    }

    /// The known versions: those that the user describes, and then ours, newest first.
    pub fn all() -> &'static [&'static Self] {
        &ALL
    }

    pub fn find(guid: Guid) -> Option<&'static Self> {
        Self::all().iter().copied().find(|interface| interface.guid() == guid)
    }

    /// The version of the JIT at `path`, if it is a known one.
    pub fn of_library(path: &Path) -> Option<&'static Self> {
        Self::of_code(&std::fs::read(path).ok()?)
    }

    pub fn of_code(library: &[u8]) -> Option<&'static Self> {
        Self::all().iter().copied().find(|interface| interface.is_that_of(library))
    }

    /// A JIT tells its version only once it has started, and how to start it depends on the version. But the GUID is
    /// among the bytes of its file.
    pub fn is_that_of(&self, library: &[u8]) -> bool {
        memchr::memmem::find(library, &self.guid).is_some()
    }

    /// The files that [`DESCRIPTIONS_VARIABLE`] names.
    pub fn described_files() -> Vec<PathBuf> {
        let paths = std::env::var_os(DESCRIPTIONS_VARIABLE).unwrap_or_default();
        std::env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()).collect()
    }

    /// Fails also if the description does not agree with itself.
    pub fn parse(text: &str) -> Result<Self, String> {
        let details = Details::parse(text)?;
        Ok(Self::new(details.description.guid, || details))
    }

    pub fn description(&self) -> &Description {
        &self.details.description
    }

    pub fn guid(&self) -> Guid {
        self.guid
    }

    pub fn is_native(&self) -> bool {
        self.guid() == crate::INTERFACE_GUID
    }

    /// The helpers that the runtime has.
    pub fn helpers(&self) -> impl Iterator<Item = Helper> {
        self.description().helpers.iter().map(|(name, _)| numbers::helper_named(name)).filter(|it| *it != Helper::UNDEF)
    }

    /// The instruction sets that the runtime knows, by its names for them.
    pub fn instruction_sets(&self) -> impl Iterator<Item = (&str, Isa)> {
        numbers::stored_sets(&self.description().instruction_sets).map(|(name, _, stored)| (name, Isa(stored)))
    }

    /// The runtime's names for the sets that make up `isa`: itself, its parts, or none if it does not know it.
    pub fn parts_of(&self, isa: Isa) -> Vec<&str> {
        let is_it = |name: &str| isa.name().is_some_and(|ours| same_name(ours, name));
        let itself = self.instruction_sets().filter(|(_, stored)| *stored == isa).map(|(name, _)| name);
        let groups = self.description().groups.iter().filter(|(name, _)| is_it(name));
        itself.chain(groups.flat_map(|(_, parts)| parts).map(String::as_str)).collect()
    }

    /// The slots of a described version's runtime that this process has never called.
    pub fn unused_slots(&self) -> Vec<&str> {
        let is_unused = |slot: usize| self.translation().is_some_and(|it| !it.has_used(slot));
        self.description()
            .slots
            .iter()
            .enumerate()
            .filter(|(slot, _)| is_unused(*slot))
            .map(|(_, name)| &**name)
            .collect()
    }

    pub(crate) fn translation(&self) -> Option<&Translation> {
        self.details.translation.as_ref()
    }

    /// `.NET 10 or .NET 9`.
    pub fn known_names() -> String {
        Vec::from_iter(Self::all().iter().map(ToString::to_string)).join(" or ")
    }

    /// `.NET 10's 7a8cbc56-… or .NET 9's d6218a78-…`, for a message about an unknown version.
    pub fn known_text() -> String {
        let known = Self::all().iter().map(|interface| format!("{interface}'s {}", guid_text(interface.guid())));
        Vec::from_iter(known).join(" or ")
    }
}

impl PartialEq for Interface {
    fn eq(&self, other: &Self) -> bool {
        self.guid() == other.guid()
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description().name)
    }
}

impl OwnQuestion {
    /// The name of the one with this [identity](Self::identity) in any known version.
    pub fn name_of(identity: u32) -> &'static str {
        let mut all = Interface::all().iter().flat_map(|interface| &interface.description().own_questions);
        all.find(|own| own.identity() == identity).map_or(Question::askOwn.name(), |own| &own.name)
    }
}

impl Helper {
    /// Like [`name`](Self::name), but also for a helper that only another version has.
    pub fn name_in_any_version(self) -> Option<&'static str> {
        let names = || Interface::all().iter().flat_map(|interface| &interface.description().helpers);
        self.name().or_else(|| names().map(|(name, _)| &**name).find(|name| numbers::own_helper(name) == self))
    }
}

#[cfg(test)]
mod tests;
