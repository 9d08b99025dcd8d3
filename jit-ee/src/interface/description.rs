//! What sets one version of the interface apart, as plain data.

use super::{Guid, OwnQuestion, Struct};
use crate::{CompileFlags, Helper, INTERFACE_GUID, Isa, Question};

/// Names with their numbers or offsets.
pub type Numbers = Vec<(String, u32)>;

/// A thing that the native version has too goes by its native name, and anything else by its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    /// What messages call it, such as `.NET 9`.
    pub name: String,
    pub guid: Guid,
    /// That of the names and values of settings.
    pub settings: Encoding,
    /// The questions, in vtable order.
    pub slots: Vec<String>,
    /// Those that take other parameters than in the native version.
    pub signatures: Vec<Signature>,
    pub own_questions: Vec<OwnQuestion>,
    /// The questions about a method that the runtime can answer only for the one being compiled.
    pub root_only: Vec<Question>,
    /// The structs that are laid out otherwise.
    pub layouts: Vec<StructLayout>,
    pub helpers: Numbers,
    pub flags: Numbers,
    pub instruction_sets: Numbers,
    /// The native instruction sets that this version has only in parts, each with those.
    pub groups: Vec<(String, Vec<String>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf16,
}

/// Which of a question's native parameters a version has, and in what order. The others are zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub question: Question,
    pub parameters: Vec<Parameter>,
}

/// A native parameter, by its name in the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter {
    Same(String),
    /// In place of a `CORINFO_CONST_LOOKUP`, the value is the result, or else this output gets the cell that holds it.
    Cell(String),
}

/// The offsets of those native fields that a version has. Each has its native size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructLayout {
    pub of: Struct,
    pub size: u32,
    pub offsets: Numbers,
}

impl Description {
    /// The native version's, from the table and the types.
    pub fn native() -> Self {
        let named = |name: Option<&str>, number: u32| Some((name?.to_owned(), number));
        let flags = CompileFlags::all().iter_names().map(|(name, flag)| (name.into(), flag.bits().trailing_zeros()));
        Self {
            name: ".NET 10".into(),
            guid: INTERFACE_GUID,
            slots: Question::slots().map(|question| question.name().into()).collect(),
            helpers: (0..Helper::COUNT).filter_map(|number| named(Helper(number).name(), number)).collect(),
            flags: flags.collect(),
            instruction_sets: (0..u64::BITS).filter_map(|number| named(Isa(number).name(), number)).collect(),
            ..Self::default()
        }
    }

    /// How this version lays out `of`.
    pub fn layout(&self, of: Struct) -> StructLayout {
        self.layouts.iter().find(|layout| layout.of == of).cloned().unwrap_or_else(|| StructLayout::native(of))
    }
}

impl StructLayout {
    pub fn native(of: Struct) -> Self {
        let offsets = of.fields().iter().map(|field| (field.name.into(), field.offset as u32)).collect();
        Self { of, size: of.size() as u32, offsets }
    }

    pub(super) fn offset(&self, field: &str) -> Option<usize> {
        self.offsets.iter().find(|(name, _)| name == field).map(|(_, offset)| *offset as usize)
    }
}

/// Whether two names of a flag or an instruction set differ only in case and underscores, as ours and the headers' do.
pub fn same_name(first: &str, second: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }
    letters(first).eq(letters(second))
}
