//! Methods as an ELF object file, for objdump, llvm-mca and other tools that know nothing of .NET.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use jit_ee::RelocKind;
use jit_ee::server::{Code, Relocation, Section, Target as Destination};
use object::write::{self, Object, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, RelocationFlags, SymbolFlags, SymbolKind, SymbolScope, elf};

use super::Names;
use crate::target::Target;

/// The most that a JIT asks of code or data.
const ALIGNMENT: u64 = 64;
/// `REL32` counts from the end of its field, and ELF from the start.
const REL32_SIZE: i64 = 4;
const ARM64_BL_OPCODE: u8 = 0x94;

pub struct ObjectFile {
    object: Object<'static>,
    target: Target,
    sections: u32,
    imports: BTreeMap<String, SymbolId>,
    /// How many methods of each name there are.
    methods: BTreeMap<String, u32>,
}

impl ObjectFile {
    pub fn new(target: Target) -> Self {
        let architecture = if target.is_arm64() { Architecture::Aarch64 } else { Architecture::X86_64 };
        let object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        Self { object, target, sections: 0, imports: BTreeMap::new(), methods: BTreeMap::new() }
    }

    pub fn add(&mut self, name: &str, code: &Code, names: &dyn Names) -> Result<()> {
        // Two tiers of one method have the same name.
        let namesakes = *self.methods.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        let name = &if namesakes == 1 { name.to_owned() } else { format!("{name}#{namesakes}") };
        let text = self.define(name, SymbolKind::Text, StandardSection::Text, &code.bytes);
        let data = match code.data.is_empty() {
            true => text,
            false => self.define(&format!("{name}.RWD"), SymbolKind::Data, StandardSection::ReadOnlyData, &code.data),
        };
        let own = |section| if section == Section::Code { text } else { data };
        for relocation in &code.relocations {
            let (symbol, offset) = match relocation.target {
                Destination::Own(section, offset) => (own(section).0, offset),
                Destination::External(at) => (self.import(names.address(at).unwrap_or_else(|| format!("0x{at:X}"))), 0),
            };
            let (r_type, bias) = self.elf_kind(relocation, code)?;
            let (_, section, start) = own(relocation.section);
            let addend = i64::from(offset) + i64::from(relocation.delta) + bias;
            let offset = start + u64::from(relocation.offset);
            let flags = RelocationFlags::Elf { r_type };
            self.object.add_relocation(section, write::Relocation { offset, symbol, addend, flags })?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.object.write()?)
    }

    /// Gives the symbol, its section and its offset there.
    fn define(
        &mut self,
        name: &str,
        kind: SymbolKind,
        section: StandardSection,
        bytes: &[u8],
    ) -> (SymbolId, write::SectionId, u64) {
        // In one section, tools would take the padding between methods for instructions.
        let section = self.object.add_subsection(section, self.sections.to_string().as_bytes());
        self.sections += 1;
        let symbol = self.object.add_symbol(symbol(name, kind));
        (symbol, section, self.object.add_symbol_data(symbol, section, bytes, ALIGNMENT))
    }

    fn import(&mut self, name: String) -> SymbolId {
        *self.imports.entry(name).or_insert_with_key(|name| self.object.add_symbol(symbol(name, SymbolKind::Unknown)))
    }

    /// The ELF relocation type, and what it needs added to mean the same.
    fn elf_kind(&self, relocation: &Relocation, code: &Code) -> Result<(u32, i64)> {
        let is_call =
            || code.bytes.get(relocation.offset as usize + 3).is_some_and(|top| top & 0xFC == ARM64_BL_OPCODE);
        Ok(match (relocation.kind, self.target.is_arm64()) {
            (RelocKind::REL32, false) => (elf::R_X86_64_PC32, -REL32_SIZE),
            (RelocKind::DIR64, false) => (elf::R_X86_64_64, 0),
            (RelocKind::REL32, true) => (elf::R_AARCH64_PREL32, -REL32_SIZE),
            (RelocKind::DIR64, true) => (elf::R_AARCH64_ABS64, 0),
            (RelocKind::ARM64_BRANCH26, true) if is_call() => (elf::R_AARCH64_CALL26, 0),
            (RelocKind::ARM64_BRANCH26, true) => (elf::R_AARCH64_JUMP26, 0),
            (RelocKind::ARM64_PAGEBASE_REL21, true) => (elf::R_AARCH64_ADR_PREL_PG_HI21, 0),
            (RelocKind::ARM64_PAGEOFFSET_12A, true) => (elf::R_AARCH64_ADD_ABS_LO12_NC, 0),
            (kind, _) => bail!("ELF for {} has no relocation like {kind:?}", self.target),
        })
    }
}

fn symbol(name: &str, kind: SymbolKind) -> Symbol {
    Symbol {
        name: name.replace('\0', " ").into_bytes(),
        value: 0,
        size: 0,
        kind,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}
