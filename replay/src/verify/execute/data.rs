//! The recorded process's memory: statics, literals and other constants.
//!
//! Code keeps the recorded addresses of these, at which nothing is mapped. An access faults, and the instruction is
//! then carried out on what we hold for that address.

use std::ops::Range;
use std::rc::Rc;

use jit_collections::names;
use jit_ee::server::Symbol;
use jit_ee::{
    AccessType, Address, BuiltinClass, ClassHandle, CorInfoType, FieldAccessor, FieldFlags, FieldHandle, LookupSource,
    ModuleHandle, ObjectHandle, Question, Token,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::convention::push_return_address;
use super::program::MadeUp;
use super::{Bench, Halt, Step, Thread, raise, routines};
use crate::verify::Reason;
use crate::verify::machine::{Access, Base, Effect};
use crate::verify::observer::load;
use crate::verify::outcome::Ending;
use crate::verify::recording::knowledge::StaticField;
use crate::verify::recording::shapes::{Kind, Layout, POINTER_SIZE};
use crate::verify::sandbox::{BOUNCE, STACK, Sandbox, Stop};
use crate::verify::values::heap::{Content, Residence, UNKNOWN_SIZE};

/// The runtime turns a fault below this address into a `NullReferenceException`.
const NULL_PAGE: Address = 0x1000;
/// Where Linux puts a process's executable, heaps and libraries.
const RECORDED_ADDRESSES: Range<Address> = 0x5000_0000_0000..0x8000_0000_0000;
/// How far below the stack a fault still means that it has overflowed.
const STACK_GUARD: u64 = 1 << 20;
/// The most that one instruction reads or writes.
const WIDEST_ACCESS: usize = 64;
const LARGEST_CONSTANT: usize = 1 << 20;
/// Where a `RuntimeType` has the handle of its class.
const TYPE_OBJECT_HANDLE: usize = 24;

/// What we hold for a recorded address.
enum Data {
    /// The rest of a block in the sandbox.
    Mapped(Range<Address>),
    /// Bytes that never change, and the offset of the address in them.
    Constant(Rc<[u8]>, usize),
}

impl Data {
    fn word(word: u64, offset: u64) -> Self {
        Self::Constant(word.to_le_bytes().into(), offset as usize)
    }

    fn len(&self) -> usize {
        match self {
            Self::Mapped(range) => range.end.saturating_sub(range.start) as usize,
            Self::Constant(bytes, offset) => bytes.len().saturating_sub(*offset),
        }
    }
}

impl Thread<'_, '_, '_> {
    /// Reads memory as the code would.
    pub(super) fn read(&mut self, address: Address, size: usize) -> Step<Vec<u8>> {
        if let Some(bytes) = self.memory().read(address, size) {
            return Ok(bytes.to_vec());
        }
        let data = self.data(address)?;
        if data.len() < size { Err(Reason::RuntimeData.into()) } else { Ok(self.bytes_of(&data, size)) }
    }

    pub(super) fn read_word(&mut self, address: Address) -> Step<u64> {
        self.read(address, POINTER_SIZE).map(|bytes| load(&bytes, 0, POINTER_SIZE))
    }

    /// The address in the sandbox of `size` bytes that the code may write.
    pub(super) fn writable(&mut self, address: Address, size: usize) -> Step<Address> {
        if self.memory().writable(address, size).is_some() {
            return Ok(address);
        }
        match self.data(address)? {
            Data::Mapped(range) if size as u64 <= range.end - range.start => Ok(range.start),
            _ => Err(Reason::RuntimeData.into()),
        }
    }

    /// The first `size` bytes, with zeros for those that are not there.
    fn bytes_of(&mut self, data: &Data, size: usize) -> Vec<u8> {
        let length = data.len().min(size);
        let mut bytes = match data {
            Data::Mapped(range) => self.memory().read(range.start, length).unwrap_or_default().to_vec(),
            Data::Constant(bytes, offset) => bytes[*offset..][..length].to_vec(),
        };
        bytes.resize(size, 0);
        bytes
    }

    /// Carries out the instruction that has faulted at `address`.
    pub(super) fn emulate_access(&mut self, address: Address) -> Step {
        let data = self.data(self.bench.linker.recorded(address))?;
        let bytes = self.bytes_of(&data, WIDEST_ACCESS);
        let Bench { machine, sandbox: Sandbox { registers, memory, .. }, .. } = &mut *self.bench;
        let access = machine.access(memory, registers.pc).ok_or(Reason::RuntimeData)?;
        let word = load(&bytes, 0, POINTER_SIZE);
        let next = registers.pc + access.length as u64;
        match access.effect {
            Effect::Load { register, size } => registers.general[register] = load(&bytes, 0, size),
            Effect::Call => push_return_address(*machine, next, registers, memory).ok_or(Ending::Strayed)?,
            Effect::Jump => {}
            _ if access.needs_no_repair() => return self.go_to_copy(&access, &bytes).map(drop),
            Effect::Read | Effect::Other => self.single_step(address, &access, &data, &bytes)?,
        }
        self.registers().pc = if matches!(access.effect, Effect::Call | Effect::Jump) { word } else { next };
        Ok(())
    }

    /// Sends the code to a copy of the instruction, with `bytes` in the bounce buffer. Gives the copy's address.
    fn go_to_copy(&mut self, access: &Access, bytes: &[u8]) -> Step<Address> {
        let Bench { sandbox, linker, .. } = &mut *self.bench;
        let copy = linker.single_step(sandbox.registers.pc, access, &mut sandbox.memory).ok_or(Reason::TooLarge)?;
        sandbox.memory.area(BOUNCE)[..bytes.len()].copy_from_slice(bytes);
        sandbox.registers.pc = copy;
        Ok(copy)
    }

    /// Runs the instruction alone, on a copy of `bytes` in the bounce buffer.
    fn single_step(&mut self, address: Address, access: &Access, data: &Data, bytes: &[u8]) -> Step {
        let copy = self.go_to_copy(access, bytes)?;
        let sandbox = &mut self.bench.sandbox;
        let shift = BOUNCE.start.wrapping_sub(address);
        let base = if let Base::Register(register) = access.base { Some(register) } else { None };
        let original = base.map(|register| (register, sandbox.registers.general[register]));
        if let Some((register, value)) = original {
            sandbox.registers.general[register] = value.wrapping_add(shift);
        }
        if sandbox.resume(self.conditions.time) != Stop::Trap || sandbox.registers.pc == copy {
            return Err(Reason::RuntimeData.into());
        }
        // The instruction may have put its result in the base register.
        if let Some((register, value)) = original
            && sandbox.registers.general[register] == value.wrapping_add(shift)
        {
            sandbox.registers.general[register] = value;
        }
        let after = sandbox.memory.area(BOUNCE)[..bytes.len()].to_vec();
        match data {
            _ if after == bytes => Ok(()),
            Data::Mapped(range) => {
                Ok(sandbox.memory.write(range.start, &after[..data.len().min(after.len())]).ok_or(Ending::Strayed)?)
            }
            Data::Constant(..) => Err(Reason::RuntimeData.into()),
        }
    }

    /// What is at an address that is not mapped, or how the run ends there.
    fn data(&mut self, address: Address) -> Step<Data> {
        let data = match self.program.made_up_at(address) {
            Some((thing, offset)) => self.made_up_data(address - offset, thing, offset)?,
            None if RECORDED_ADDRESSES.contains(&address) => self.recorded_data(address)?,
            None if address < NULL_PAGE => return raise(routines::NULL_REFERENCE),
            // A pointer just below null: whether an access wraps around depends on the offsets that a compiler folds.
            None if address.wrapping_neg() < NULL_PAGE => return Err(Reason::Unsafe.into()),
            None if (STACK.start - STACK_GUARD..STACK.start).contains(&address) => return Err(Reason::TooLarge.into()),
            None => return Err(Ending::Strayed.into()),
        };
        if data.len() == 0 { Err(Reason::RuntimeData.into()) } else { Ok(data) }
    }

    fn made_up_data(&mut self, start: Address, thing: MadeUp, offset: u64) -> Step<Data> {
        match thing {
            MadeUp::Table(source, path) => Ok(Data::word(self.table_word(source, path, offset)?, 0)),
            // It serves as its own cell.
            MadeUp::Entry(..) | MadeUp::DispatchCell(_) => Ok(Data::word(start, offset)),
            MadeUp::TypeObject(class) => self.type_object(start, class, offset),
            MadeUp::Statics(_) => {
                // The sides need not reach one static through the same helper.
                self.note_guess(Reason::RuntimeData);
                let path = format!("statics at {start:#x}");
                self.static_data(start, offset, |thread| {
                    thread.build(|builder| builder.block(&path, Content::Untyped(UNKNOWN_SIZE), Residence::Static, 0))
                })
            }
            MadeUp::Message => {
                self.note_guess(Reason::RuntimeData);
                self.constant(start, offset, |thread| thread.string(&"{0}".encode_utf16().collect::<Vec<_>>()))
            }
        }
    }

    /// An address belongs to the nearest symbol or class below it.
    fn recorded_data(&mut self, address: Address) -> Step<Data> {
        let knowledge = &self.program.knowledge;
        let symbol = knowledge.symbols.range(..=address).next_back().map(|(start, known)| (*start, known.value));
        let class = knowledge.types.classes.range(..=ClassHandle(address)).next_back();
        let class = class.map(|(class, _)| (class.0, Symbol::Class(*class)));
        let (start, symbol) =
            symbol.into_iter().chain(class).max_by_key(|(start, _)| *start).ok_or(Reason::RuntimeData)?;
        let offset = address - start;
        match symbol {
            // A cell holds its own address, at which a call is recognised.
            Symbol::Entry(_) | Symbol::Helper(_) | Symbol::DispatchCell(_) => Ok(Data::word(start, offset)),
            Symbol::Class(class) => Ok(Data::word(self.method_table_word(class, offset - offset % 8)?, offset % 8)),
            Symbol::Method(_) => Ok(Data::word(self.table_word(LookupSource::METHOD_PARAM, Vec::new(), offset)?, 0)),
            Symbol::InitFlag(_) => Ok(Data::word(self.are_classes_initialised(), offset)),
            Symbol::StaticField(field) => self.static_field(start, field, offset),
            Symbol::String(module, token) => {
                self.constant(start, offset, |thread| thread.literal(start, module, token))
            }
            Symbol::Other(Question::emptyStringLiteral) => self.constant(start, offset, |thread| thread.string(&[])),
            Symbol::Other(Question::getAddrOfCaptureThreadGlobal) => Ok(Data::word(0, offset)),
            Symbol::Other(Question::getGSCookie) => Ok(Data::word(start, offset)),
            Symbol::TypeObject(class) => self.type_object(start, class, offset),
            Symbol::StaticValue(_) => {
                self.note_guess(Reason::RuntimeData);
                self.constant(start, offset, |thread| thread.frozen_object(ObjectHandle(start)))
            }
            _ => Err(Reason::RuntimeData.into()),
        }
    }

    fn constant(&mut self, start: Address, offset: u64, make: impl FnOnce(&mut Self) -> Step<Vec<u8>>) -> Step<Data> {
        if !self.program.constants.contains_key(&start) {
            let bytes = make(self)?;
            self.program.constants.insert(start, bytes.into());
        }
        Ok(Data::Constant(self.program.constants[&start].clone(), offset as usize))
    }

    fn string(&mut self, text: &[u16]) -> Step<Vec<u8>> {
        let mut bytes = self.program.builtin_class(BuiltinClass::STRING)?.0.to_le_bytes().to_vec();
        bytes.extend((text.len() as u32).to_le_bytes());
        bytes.extend(text.iter().chain(&[0]).flat_map(|unit| unit.to_le_bytes()));
        bytes.resize(bytes.len().next_multiple_of(POINTER_SIZE), 0);
        Ok(bytes)
    }

    fn literal(&mut self, address: Address, module: ModuleHandle, token: Token) -> Step<Vec<u8>> {
        let text = self.program.methods.inspect(&self.program.user(address), |info| {
            let mut text = vec![0; info.get_string_literal(module, token, &mut [], 0)? as usize];
            info.get_string_literal(module, token, &mut text, 0)?;
            // Otherwise the address is that of a handle.
            (info.construct_string_literal(module, token).0 == AccessType::VALUE).then_some(text)
        })?;
        self.string(&text.flatten().ok_or(Reason::RuntimeData)?)
    }

    /// A JIT answers many questions about a type itself, which this object cannot.
    fn type_object(&mut self, start: Address, class: ClassHandle, offset: u64) -> Step<Data> {
        self.note_guess(Reason::TypeSystem);
        self.constant(start, offset, |thread| {
            let mut bytes = thread.program.builtin_class(BuiltinClass::RUNTIME_TYPE)?.0.to_le_bytes().to_vec();
            bytes.resize(TYPE_OBJECT_HANDLE, 0);
            bytes.extend(class.0.to_le_bytes());
            Ok(bytes)
        })
    }

    /// The header of an object that a `static readonly` field holds. Its fields or elements are zero.
    fn frozen_object(&mut self, object: ObjectHandle) -> Step<Vec<u8>> {
        let header = self.program.describe(&self.program.user(object.0), |describer| {
            let class = describer.ask(|info| info.get_object_type(object))?;
            describer.note_class(class, 0);
            Some([class.0, describer.ask(|info| info.get_array_or_string_length(object)).unwrap_or(0).max(0) as u64])
        })?;
        let mut bytes = header.ok_or(Reason::RuntimeData)?.map(u64::to_le_bytes).concat();
        bytes.resize(UNKNOWN_SIZE, 0);
        Ok(bytes)
    }

    /// `make` gives the canonical address of the static's block, when the run first comes to it.
    fn static_data(
        &mut self,
        start: Address,
        offset: u64,
        make: impl FnOnce(&mut Self) -> Step<Address>,
    ) -> Step<Data> {
        if !self.statics.contains_key(&start) {
            let address = make(self)?;
            let (index, _) = self.collector.heap.find(address).ok_or(Reason::TooLarge)?;
            self.statics.insert(start, index);
        }
        let block = &self.collector.heap.blocks[self.statics[&start]];
        Ok(Data::Mapped(block.address() + offset..block.address() + block.size as u64))
    }

    fn static_field(&mut self, start: Address, field: FieldHandle, offset: u64) -> Step<Data> {
        let known = self.program.knowledge.statics.get(&field).cloned().unwrap_or_default();
        if known.info.is_none_or(|info| info.accessor == FieldAccessor::STATIC_RVA_ADDRESS) {
            let data = self.constant(start, offset, |thread| thread.assembly_data(start, field, &known))?;
            // Unchecked code trusts its own tables, and overruns its buffers on made-up ones.
            if known.content.values().map(|bytes| bytes.len()).sum::<usize>() < self.program.constants[&start].len() {
                self.note_guess(Reason::RuntimeData);
                self.has_made_up_table = true;
            }
            return Ok(data);
        }
        self.static_data(start, offset, |thread| thread.make_static(start, field, &known))
    }

    /// Data in an assembly. The recording has only the parts that a JIT read, so the rest is made up.
    fn assembly_data(&mut self, start: Address, field: FieldHandle, known: &StaticField) -> Step<Vec<u8>> {
        let size = self.program.describe(&self.program.user(start), |describer| {
            match describer.ask(|info| info.get_field_type(field, ClassHandle::NULL))? {
                (CorInfoType::VALUECLASS, class) => describer.ask(|info| info.get_class_size(class) as usize),
                (ty, class) => describer.layout(ty, class, 0).map(|layout| layout.size),
            }
        })?;
        let size = size.filter(|&size| size <= LARGEST_CONSTANT).ok_or(Reason::RuntimeData)?;
        // Mostly zeros and ones, which serve as indices and as booleans.
        let byte = |offset: usize| u8::from(xxh3_64_with_seed(&offset.to_le_bytes(), size as u64).is_multiple_of(3));
        let mut bytes: Vec<u8> = (0..size).map(byte).collect();
        overlay(&mut bytes, known);
        Ok(bytes)
    }

    /// A static is an input like any other, but for what a JIT has been told of its value.
    fn make_static(&mut self, start: Address, field: FieldHandle, known: &StaticField) -> Step<Address> {
        let (path, layout) = self.describe_static(start, field, known)?;
        let address = self.build(|builder| builder.block(&path, Content::buffer(&layout, 1), Residence::Static, 0))?;
        let is_boxed = known.info.is_some_and(|info| info.flags.contains(FieldFlags::STATIC_IN_HEAP));
        let holds_references = layout.leaves.iter().any(|leaf| matches!(leaf.kind, Kind::Object(_)));
        let is_folded = known.object_class.is_some() || !known.content.is_empty();
        if is_folded && holds_references {
            self.note_guess(Reason::RuntimeData);
        }

        let mut known = known.clone();
        // The recording has only a handle to an object that can move.
        known.content.retain(|_, bytes| !holds_references || bytes.len() != POINTER_SIZE || bytes[0] & 1 == 0);
        // A JIT may know that a read-only reference, such as a default comparer, is not null.
        let is_null = self.collector.heap.find(address).is_some_and(|(index, _)| {
            self.collector.heap.bytes[self.collector.heap.blocks[index].range()].iter().all(|&byte| byte == 0)
        });
        let unset_class = known
            .info
            .filter(|info| is_null && holds_references && !layout.is_struct && info.flags.contains(FieldFlags::FINAL));
        let class = match known.info {
            Some(info) if is_boxed => Some(info.class),
            _ => known.object_class.or(unset_class.map(|info| info.class)),
        };
        if let Some(class) = class.filter(|_| is_boxed || known.content.is_empty()) {
            self.program.note_class(class)?;
            let object = self.build(|builder| builder.object(&format!("{path}.Value"), class, 1))?;
            known.content = [(0, object.to_le_bytes().into())].into();
        }
        let heap = &mut self.collector.heap;
        let (index, _) = heap.find(address).ok_or(Reason::TooLarge)?;
        overlay(&mut heap.bytes[heap.blocks[index].range()][..layout.size], &known);
        heap.settle(index);
        self.collector.publish(index, &mut self.bench.sandbox.memory);
        Ok(address)
    }

    /// The name of a static, and the layout of what is at its address.
    fn describe_static(
        &mut self,
        start: Address,
        field: FieldHandle,
        known: &StaticField,
    ) -> Step<(String, Rc<Layout>)> {
        if !self.program.static_fields.contains_key(&field) {
            let info = known.info.ok_or(Reason::RuntimeData)?;
            let described = self.program.describe(&self.program.user(start), |describer| {
                // A struct may be kept in a box, and the address is then that of the reference to it.
                let ty = if info.flags.contains(FieldFlags::STATIC_IN_HEAP) { CorInfoType::CLASS } else { info.ty };
                let name = describer.ask(|info| names::field(info, field))?;
                Some((name, Rc::new(describer.layout(ty, info.class, 0)?)))
            })?;
            self.program.static_fields.insert(field, described);
        }
        self.program.static_fields[&field].clone().ok_or(Halt::GaveUp(Reason::UnknownLayout))
    }
}

fn overlay(bytes: &mut [u8], known: &StaticField) {
    for (&offset, content) in &known.content {
        bytes.iter_mut().skip(offset as usize).zip(content).for_each(|(byte, known)| *byte = *known);
    }
}
