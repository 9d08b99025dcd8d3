//! Puts code into the sandbox.
//!
//! A call to anything outside a method goes through a cell that holds the recorded address. Nothing is mapped there,
//! so the call faults and we decide what it means. Once a callee has been loaded, its cell holds its code instead.

use std::ops::Range;

use jit_ee::Address;
use jit_ee::server::{Code, Relocation, Section, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::{Fixup, Machine, Use};
use super::sandbox::{CELLS, CODE, Memory, RUNTIME_DATA};

/// Enough for a vector constant, and for the offsets within a page that arm64 code may have assumed.
const ALIGNMENT: usize = 64;

pub struct Linker {
    machine: &'static dyn Machine,
    /// Code is only ever appended: an emulator does not notice when we overwrite what it has translated.
    code_used: usize,
    /// The offset of each cell, by its recorded address and whether it is only ever called through.
    cells: FxHashMap<(Address, bool), usize>,
    /// The recorded addresses whose calls may go straight to the callee's code.
    bindable: FxHashSet<Address>,
    stubs: FxHashMap<Address, Address>,
    /// The code in which an exception would be caught, filtered or cleaned up after.
    protected: Vec<Range<Address>>,
}

impl Linker {
    pub fn new(machine: &'static dyn Machine) -> Self {
        Self {
            machine,
            code_used: 0,
            cells: FxHashMap::default(),
            bindable: FxHashSet::default(),
            stubs: FxHashMap::default(),
            protected: Vec::new(),
        }
    }

    pub fn is_half_full(&self) -> bool {
        self.code_used > CODE.size / 2
    }

    /// Forgets what was loaded for the previous method.
    pub fn reset(&mut self) {
        *self = Self { code_used: self.code_used, ..Self::new(self.machine) };
    }

    /// Gives the code's address. Nothing if it does not fit, or has a relocation that this machine does not know.
    pub fn load(&mut self, code: &Code, memory: &mut Memory) -> Option<Address> {
        let (start, data) = (self.reserve(code.bytes.len())?, self.reserve(code.data.len())?);
        let base = |section| if section == Section::Code { start } else { data };
        let mut sections = [code.bytes.clone(), code.data.clone()];
        for relocation in &code.relocations {
            let (target, as_load) = match relocation.target {
                Target::Own(section, offset) => (base(section) + u64::from(offset), false),
                Target::External(address) => self.stand_in(code, relocation, address, memory)?,
            };
            let Relocation { section, offset, kind, delta, .. } = *relocation;
            let (address, target) = (base(section) + u64::from(offset), target.wrapping_add_signed(delta.into()));
            let fixup = Fixup { kind, offset: offset as usize, address, target, as_load };
            self.machine.relocate(&mut sections[section as usize], fixup)?;
        }
        for (address, bytes) in [start, data].into_iter().zip(sections) {
            put_code(memory, address, &bytes);
        }
        // A return address just past the end of a try region counts too.
        self.protected.extend(
            code.eh_clauses
                .iter()
                .map(|clause| start + u64::from(clause.try_offset)..start + u64::from(clause.try_length) + 1),
        );
        Some(start)
    }

    /// What an instruction is pointed at in place of `address`, which is out of its reach, and whether it must then
    /// load from there what it meant to compute.
    fn stand_in(
        &mut self,
        code: &Code,
        relocation: &Relocation,
        address: Address,
        memory: &mut Memory,
    ) -> Option<(Address, bool)> {
        if relocation.kind == jit_ee::RelocKind::DIR64 {
            return Some((address, false));
        }
        Some(match self.machine.use_of(&code.bytes, relocation) {
            Use::Call => (self.stub(address, memory)?, false),
            Use::CallThroughCell => (self.cell(address, true, memory)?, false),
            Use::TakeAddress => (self.cell(address, false, memory)?, true),
            Use::Other => (RUNTIME_DATA, false),
        })
    }

    fn reserve(&mut self, size: usize) -> Option<Address> {
        let start = self.code_used;
        self.code_used = Some((start + size).next_multiple_of(ALIGNMENT)).filter(|&end| end < CODE.size)?;
        Some(CODE.start + start as u64)
    }

    fn stub(&mut self, address: Address, memory: &mut Memory) -> Option<Address> {
        if !self.stubs.contains_key(&address) {
            let stub = self.reserve(ALIGNMENT)?;
            let jump = self.machine.jump_through(stub, self.cell(address, true, memory)?);
            put_code(memory, stub, &jump);
            self.stubs.insert(address, stub);
        }
        Some(self.stubs[&address])
    }

    pub fn cell(&mut self, address: Address, is_called: bool, memory: &mut Memory) -> Option<Address> {
        let next = size_of::<Address>() * self.cells.len();
        let is_new = !self.cells.contains_key(&(address, is_called));
        let offset = *self.cells.entry((address, is_called)).or_insert(next);
        let cell = memory.area(CELLS).get_mut(offset..)?.first_chunk_mut()?;
        if is_new {
            *cell = address.to_le_bytes();
        }
        Some(CELLS.start + offset as u64)
    }

    pub fn allow_binding(&mut self, address: Address) {
        self.bindable.insert(address);
    }

    /// Points the cells of calls at one side's callees, where those are loaded.
    pub fn bind(&self, loaded: &FxHashMap<Address, Address>, memory: &mut Memory) {
        let (cells, _) = memory.area(CELLS).as_chunks_mut();
        for (&(address, _), offset) in
            self.cells.iter().filter(|((address, is_called), _)| *is_called && self.bindable.contains(address))
        {
            if let Some(cell) = cells.get_mut(offset / size_of::<Address>()) {
                *cell = loaded.get(&address).unwrap_or(&address).to_le_bytes();
            }
        }
    }

    pub fn has_protected_code(&self) -> bool {
        !self.protected.is_empty()
    }

    pub fn is_protected(&self, address: Address) -> bool {
        self.protected.iter().any(|region| region.contains(&address))
    }
}

fn put_code(memory: &mut Memory, address: Address, bytes: &[u8]) {
    memory.area(CODE)[(address - CODE.start) as usize..][..bytes.len()].copy_from_slice(bytes);
}
