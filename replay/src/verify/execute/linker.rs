//! Puts code into the sandbox.
//!
//! A call to anything outside a method goes through a cell that holds the recorded address. Nothing is mapped there,
//! so every call faults and we decide what it means. An access to recorded data faults too, at an alias of its address.

use std::collections::BTreeMap;
use std::rc::Rc;

use jit_ee::server::{Code, Relocation, Section, Symbol, Target};
use jit_ee::{Address, MethodHandle, RelocKind};
use rustc_hash::FxHashMap;

use crate::verify::gc::{self, Slot};
use crate::verify::machine::{Access, Base, Fixup, Machine, Use};
use crate::verify::recording::knowledge::Knowledge;
use crate::verify::sandbox::{ALIASES, BOUNCE, CELLS, CODE, INIT_FLAG, Memory};

/// Enough for a vector constant, and for the offsets within a page that arm64 code may have assumed.
const ALIGNMENT: usize = 64;
/// The distance between aliases. Each is in the middle of its room, since a relocation may add a little either way.
const ALIAS_ROOM: u64 = 1 << 10;

pub struct Linker {
    machine: &'static dyn Machine,
    /// Code is only ever appended: an emulator does not notice when we overwrite what it has translated.
    code_used: usize,
    /// The methods that are loaded, by their addresses.
    loaded: BTreeMap<Address, Rc<Code>>,
    entries: FxHashMap<MethodHandle, Address>,
    /// The cell that holds each recorded address.
    cells: FxHashMap<Address, Address>,
    stubs: FxHashMap<Address, Address>,
    /// The recorded address that each alias stands for.
    aliases: Vec<Address>,
    /// The copy of each instruction that has been run alone.
    steps: FxHashMap<Address, Address>,
    live_slots: FxHashMap<Address, Option<Rc<[Slot]>>>,
}

impl Linker {
    pub fn new(machine: &'static dyn Machine) -> Self {
        Self {
            machine,
            code_used: 0,
            loaded: BTreeMap::new(),
            entries: FxHashMap::default(),
            cells: FxHashMap::default(),
            stubs: FxHashMap::default(),
            aliases: Vec::new(),
            steps: FxHashMap::default(),
            live_slots: FxHashMap::default(),
        }
    }

    pub fn is_half_full(&self) -> bool {
        self.code_used > CODE.size / 2
    }

    /// Forgets what was loaded for the previous method.
    pub fn reset(&mut self) {
        *self = Self { code_used: self.code_used, ..Self::new(self.machine) };
    }

    /// The address of a method's code, which is loaded if it has not been. A call of its own goes to `own_entry`.
    /// Nothing if it does not fit, or has a relocation that this machine does not know.
    pub fn entry(
        &mut self,
        method: MethodHandle,
        code: &Rc<Code>,
        own_entry: Address,
        knowledge: &Knowledge,
        memory: &mut Memory,
    ) -> Option<Address> {
        if !self.entries.contains_key(&method) {
            let start = self.load(code, own_entry, knowledge, memory)?;
            self.entries.insert(method, start);
            self.loaded.insert(start, code.clone());
        }
        Some(self.entries[&method])
    }

    fn load(&mut self, code: &Code, own_entry: Address, knowledge: &Knowledge, memory: &mut Memory) -> Option<Address> {
        let start = self.reserve(code.bytes.len() + 1)?;
        let data = self.reserve(code.data.len())?;
        let base = |section| if section == Section::Code { start } else { data };
        let mut sections = [code.bytes.clone(), code.data.clone()];
        for relocation in &code.relocations {
            let Relocation { section, offset, kind, delta, target } = *relocation;
            let is_call = section == Section::Code && self.machine.use_of(&code.bytes, relocation) == Use::Call;
            let (target, as_load) = match target {
                Target::Own(Section::Code, 0) if is_call => (self.stub(own_entry, memory)?, false),
                Target::Own(section, offset) => (base(section) + u64::from(offset), false),
                // Code tests these so often that a stop for each would double its time.
                Target::External(address) if matches!(knowledge.symbol(address), Some(Symbol::InitFlag(_))) => {
                    (INIT_FLAG, false)
                }
                Target::External(address) => self.stand_in(code, relocation, address, memory)?,
            };
            let address = base(section) + u64::from(offset);
            let target = target.wrapping_add_signed(delta.into());
            let fixup = Fixup { kind, offset: offset as usize, address, target, as_load };
            self.machine.relocate(&mut sections[section as usize], fixup)?;
        }
        for (address, bytes) in [start, data].into_iter().zip(sections) {
            put_code(memory, address, &bytes);
        }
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
        if relocation.kind == RelocKind::DIR64 {
            return Some((address, false));
        }
        Some(match self.machine.use_of(&code.bytes, relocation) {
            Use::Call => (self.stub(address, memory)?, false),
            Use::CallThroughCell => (self.cell(address, memory)?, false),
            Use::TakeAddress => (self.cell(address, memory)?, true),
            Use::Other => (self.alias(address)?, false),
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
            let jump = self.machine.jump_through(stub, self.cell(address, memory)?);
            put_code(memory, stub, &jump);
            self.stubs.insert(address, stub);
        }
        Some(self.stubs[&address])
    }

    fn cell(&mut self, address: Address, memory: &mut Memory) -> Option<Address> {
        if !self.cells.contains_key(&address) {
            let offset = size_of::<Address>() * self.cells.len();
            *memory.area(CELLS).get_mut(offset..)?.first_chunk_mut()? = address.to_le_bytes();
            self.cells.insert(address, CELLS.start + offset as u64);
        }
        Some(self.cells[&address])
    }

    fn alias(&mut self, address: Address) -> Option<Address> {
        let alias = ALIASES.start + self.aliases.len() as u64 * ALIAS_ROOM + ALIAS_ROOM / 2;
        self.aliases.push(address);
        ALIASES.contains(&alias).then_some(alias)
    }

    /// The recorded address that an alias stands for. Any other address stands for itself.
    pub fn recorded(&self, address: Address) -> Address {
        let offset = address.wrapping_sub(ALIASES.start);
        let recorded = self.aliases.get((offset / ALIAS_ROOM) as usize);
        recorded.map_or(address, |recorded| recorded.wrapping_add(offset % ALIAS_ROOM).wrapping_sub(ALIAS_ROOM / 2))
    }

    /// A copy of the instruction at `pc` that stops the sandbox after it, or that goes on with the next one if it
    /// [can](Access::needs_no_repair). One that accesses memory relative to the code accesses the bounce buffer instead.
    pub fn single_step(&mut self, pc: Address, access: &Access, memory: &mut Memory) -> Option<Address> {
        if !self.steps.contains_key(&pc) {
            let copy = self.reserve(ALIGNMENT)?;
            let mut bytes = memory.read(pc, access.length)?.to_vec();
            if let Base::Code(field) = access.base {
                let displacement = BOUNCE.start.wrapping_sub(copy + access.length as u64) as u32;
                *bytes.get_mut(field..)?.first_chunk_mut()? = displacement.to_le_bytes();
            }
            if access.needs_no_repair() {
                let next = self.cell(pc + access.length as u64, memory)?;
                bytes.extend(self.machine.jump_through(copy + access.length as u64, next));
            } else {
                bytes.extend(self.machine.platform().illegal_instruction);
            }
            put_code(memory, copy, &bytes);
            self.steps.insert(pc, copy);
        }
        Some(self.steps[&pc])
    }

    /// The method that `address` is in or just after, and the offset into it.
    fn locate(&self, address: Address) -> Option<(&Code, u32)> {
        let (start, code) = self.loaded.range(..=address).next_back()?;
        Some((&**code, (address - start) as u32)).filter(|_| address - start <= code.bytes.len() as u64)
    }

    /// The slots that the GC info reports at `address`. Nothing if it cannot be read.
    pub fn live_slots(&mut self, address: Address) -> Option<Rc<[Slot]>> {
        if !self.live_slots.contains_key(&address) {
            let (code, offset) = self.locate(address)?;
            let slots = gc::live_slots(self.machine.gc_format(), &code.gc_info, offset);
            self.live_slots.insert(address, slots.map(Rc::from));
        }
        self.live_slots[&address].clone()
    }

    pub fn has_protected_code(&self) -> bool {
        self.loaded.values().any(|code| !code.eh_clauses.is_empty())
    }

    /// Whether an exception here would be caught, filtered or cleaned up after.
    pub fn is_protected(&self, address: Address) -> bool {
        // The length is the offset of the end, and a return address may lie there.
        self.locate(address).is_some_and(|(code, offset)| {
            code.eh_clauses.iter().any(|clause| (clause.try_offset..=clause.try_length).contains(&offset))
        })
    }
}

fn put_code(memory: &mut Memory, address: Address, bytes: &[u8]) {
    memory.area(CODE)[(address - CODE.start) as usize..][..bytes.len()].copy_from_slice(bytes);
}
