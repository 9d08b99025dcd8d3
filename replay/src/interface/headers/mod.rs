//! Reading the declarations in a runtime's interface headers, as a compiler for linux-x64 would see them.
//!
//! A C++ compiler would need the rest of a configured checkout, and these headers use little of the language.

mod constants;
mod declarations;
mod tokens;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jit_ee::interface::Guid;

use self::constants::Constants;
use crate::host::input::{self, MIB};

/// Each comes after those whose types it uses.
const FILES: [&str; 6] =
    ["corinfoinstructionset.h", "corinfo.h", "corjitflags.h", "corjit.h", "corjithost.h", "patchpointinfo.h"];
const GUID_FILE: &str = "jiteeversionguid.h";
/// Where the headers are in the folder that the user names: that itself, dotnet/runtime, or dotnet/dotnet.
const FOLDERS: [&str; 3] = [".", "src/coreclr/inc", "src/runtime/src/coreclr/inc"];
pub const POINTER_SIZE: usize = 8;

/// The types that the headers use and do not declare.
const BASIC_TYPES: [(usize, &str); 5] = [
    (1, "bool char int8_t uint8_t BYTE"),
    (2, "short char16_t int16_t uint16_t WCHAR WORD"),
    (4, "int unsigned int32_t uint32_t DWORD BOOL ULONG ULONG32 HRESULT JITINTERFACE_HRESULT mdToken mdMethodDef"),
    (4, "CorInfoHFAElemType"),
    (8, "size_t ssize_t intptr_t uintptr_t int64_t uint64_t PCODE PCCOR_SIGNATURE va_list"),
];

#[derive(Default)]
pub struct Headers {
    pub guid: Guid,
    /// Structs and classes by name, whatever they are nested in.
    pub records: BTreeMap<String, Record>,
    /// The items of each enum.
    pub enums: BTreeMap<String, Vec<(String, i64)>>,
    /// What each typedef stands for, and each enum is stored as.
    aliases: BTreeMap<String, Type>,
    constants: Constants,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Type {
    pub name: String,
    pub pointers: usize,
    pub is_const: bool,
}

#[derive(Default)]
pub struct Record {
    pub base: Option<String>,
    /// The virtual ones.
    pub methods: Vec<Method>,
    /// With those of its anonymous unions.
    pub fields: Vec<Field>,
    /// Nothing if that of a field is unknown.
    pub room: Option<Room>,
}

#[derive(Clone, Copy)]
pub struct Room {
    pub size: usize,
    pub alignment: usize,
}

pub struct Field {
    pub name: String,
    pub offset: usize,
    pub size: usize,
}

pub struct Method {
    pub name: String,
    pub parameters: Vec<Type>,
    pub result: Type,
}

impl Headers {
    pub fn read(checkout: &Path) -> Result<Self> {
        let folder: PathBuf = (FOLDERS.iter().map(|folder| checkout.join(folder)))
            .find(|folder| folder.join(GUID_FILE).exists())
            .with_context(|| format!("there is no {GUID_FILE} in {} or in its {}", checkout.display(), FOLDERS[1]))?;
        let text = |name: &str| input::read_text(&folder.join(name), 2 * MIB);
        let mut headers = Self::default();
        headers.guid = find_guid(&tokens::of(&text(GUID_FILE)?, &mut headers.constants))
            .with_context(|| format!("{} does not define JITEEVersionIdentifier", folder.join(GUID_FILE).display()))?;
        for name in FILES {
            let tokens = tokens::of(&text(name)?, &mut headers.constants);
            headers.declare(&Vec::from_iter(tokens.iter().map(String::as_str)));
        }
        Ok(headers)
    }

    /// The virtual methods of `class` and of its bases, in vtable order.
    pub fn vtable(&self, class: &str) -> Vec<&Method> {
        let base = |record: &&Record| self.records.get(record.base.as_ref()?);
        let lineage = std::iter::successors(self.records.get(class), base).take(self.records.len());
        let mut methods: Vec<&Method> = Vec::new();
        for method in Vec::from_iter(lineage).into_iter().rev().flat_map(|record| &record.methods) {
            if !methods.iter().any(|earlier| earlier.name == method.name) {
                methods.push(method);
            }
        }
        methods
    }

    pub fn room_of(&self, ty: &Type) -> Option<Room> {
        let scalar = |size| Some(Room { size, alignment: size });
        let mut meanings =
            std::iter::successors(Some(ty), |ty| self.aliases.get(&ty.name)).take(self.aliases.len() + 1);
        meanings.find_map(|ty| {
            let basic = BASIC_TYPES.iter().find(|(_, names)| names.split(' ').any(|name| name == ty.name));
            match basic {
                _ if ty.pointers > 0 => scalar(POINTER_SIZE),
                Some((size, _)) => scalar(*size),
                None => self.records.get(&ty.name)?.room,
            }
        })
    }
}

/// It is written as eleven numbers: one of four bytes, two of two, and eight of one.
fn find_guid(tokens: &[String]) -> Option<Guid> {
    let start = tokens.iter().position(|token| token == "JITEEVersionIdentifier")?;
    let numbers = tokens[start..].iter().filter_map(|token| constants::number(token));
    let sizes = [4, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1];
    Vec::from_iter(numbers.zip(sizes).flat_map(|(number, size)| number.to_le_bytes().into_iter().take(size)))
        .try_into()
        .ok()
}
