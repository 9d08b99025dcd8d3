//! Opaque calls: the arguments and the heap are noted for comparison, and what the callee does is made up.
//!
//! The n-th call of a run gets the same result on both sides. It also overwrites the locals that it is given by
//! reference and the numbers in the objects that it is given, so that code which keeps an old copy of one goes wrong.

use std::rc::Rc;

use jit_ee::{Address, ClassFlags};

use super::calls::ResultReport;
use super::convention::{Passing, Placement, widened};
use super::program::{Callee, MadeUp};
use super::{Bench, Step, Thread};
use crate::verify::Reason;
use crate::verify::gc::map_words;
use crate::verify::observer::load;
use crate::verify::outcome::{Call, Ending, Exception, Value};
use crate::verify::recording::shapes::{Kind, Layout, Leaf, POINTER_SIZE};
use crate::verify::sandbox::{STACK, Sandbox, space_of};
use crate::verify::values::heap::Content;
use crate::verify::values::inputs::store;

/// A made-up callee may keep a loop going for ever.
const MOST_CALLS: usize = 100;
/// How many pointers into the stack are followed from an argument, and how many elements of a span there are noted.
const DEEPEST_POINTEE: usize = 2;
const MOST_ELEMENTS: u64 = 16;
/// Made-up values count as this far from the arguments, which keeps the objects behind them few.
const MADE_UP_DEPTH: usize = 1;

/// Where a value was found.
#[derive(Clone, Copy)]
struct Origin {
    /// How many pointers into the stack lead to it from an argument.
    depth: usize,
    /// Its address, if any do.
    address: Option<Address>,
}

impl Origin {
    const ARGUMENT: Self = Self { depth: 0, address: None };
}

impl Thread<'_, '_, '_> {
    pub(super) fn call_opaquely(&mut self, callee: &Rc<Callee>) -> Step {
        let signature = callee.signature.as_ref().ok_or(Reason::CalleeAbsent)?;
        if self.calls.len() == MOST_CALLS {
            return Err(Reason::Slow.into());
        }
        self.synchronize()?;
        self.judge_opacity(callee);
        let return_address = self.pop_return_address()?;
        self.registers().pc = return_address;
        let placement = Placement::of(self.bench.machine, signature);

        let mut arguments = Vec::new();
        let mut pointers = Vec::new();
        for ((name, layout), passing) in signature.arguments().zip(&placement.arguments) {
            let bytes = self.read_argument(passing, layout).ok_or(Ending::Strayed)?;
            self.note_value(&name, layout, &bytes, Origin::ARGUMENT, &mut arguments);
            if !layout.is_struct && layout.leaves[0].kind.is_address() {
                pointers.push((name, &layout.leaves[0].kind, load(&bytes, 0, POINTER_SIZE)));
            }
        }
        let Bench { machine, sandbox: Sandbox { registers, memory, .. }, .. } = &*self.bench;
        if let Some(place) = &placement.generic_context {
            let leaf = Leaf { path: "context".to_owned(), offset: 0, size: POINTER_SIZE, kind: Kind::Pointer(None) };
            let bits = place.read_word(registers, registers.sp, memory);
            arguments.push(Value { leaf, bits, is_left_over: false });
        }
        let never_returns = self.is_doomed || machine.is_breakpoint(memory, return_address);
        let heap = self.collector.heap.bytes.clone();
        let knowledge = &self.program.knowledge;
        let [base_target, diff_target] = self.program.targets;
        let is_avoidable = base_target != diff_target
            || knowledge.is_devirtualized(callee.handle)
            || self.callees.iter().chain([callee]).any(|callee| knowledge.is_called_by_intrinsic(callee.handle));
        self.calls.push(Call { callee: callee.clone(), arguments, heap, guess: self.guess, is_avoidable });
        if never_returns {
            return Err(Ending::Threw(Exception::Unknown).into());
        }

        let path = format!("call{}", self.calls.len());
        for (name, kind, address) in pointers {
            self.overwrite(&format!("{path}.{name}"), kind, address)?;
        }
        match signature.result.as_ref().zip(placement.result) {
            Some((layout, passing)) => self.make_up_result(&format!("{path}.result"), layout, &passing)?,
            None => self.clobber(0),
        }
        self.return_to(return_address, ResultReport::Caller)
    }

    /// The other side may have done this callee's real work, or know something of its result.
    fn judge_opacity(&mut self, callee: &Callee) {
        let knowledge = &self.program.knowledge;
        // A JIT may turn a recursive call into a loop.
        let mut running = self.callees.iter().map(|caller| caller.handle).chain([self.program.root().method.handle]);
        if callee.is_special
            || running.any(|method| method == callee.handle)
            || self.callees.iter().any(|caller| caller.is_special)
            || knowledge.may_be_inlined(callee.handle)
        {
            self.note_guess(Reason::Inlined);
        } else if callee.has_several_result_types {
            self.note_guess(Reason::TypeSystem);
        }
    }

    fn read_argument(&self, passing: &Passing, layout: &Layout) -> Option<Vec<u8>> {
        let Sandbox { registers, memory, .. } = &self.bench.sandbox;
        match passing {
            Passing::Value(place) => place.read(layout.size, registers, registers.sp, memory),
            Passing::Address(place) => {
                memory.read(place.read_word(registers, registers.sp, memory)?, layout.size).map(<[u8]>::to_vec)
            }
        }
    }

    /// Notes the leaves of a value, and what those point to on the stack. What they point to in the heap is compared
    /// with the heap.
    fn note_value(&self, path: &str, layout: &Layout, bytes: &[u8], origin: Origin, values: &mut Vec<Value>) {
        let Origin { depth, address } = origin;
        let Sandbox { registers, memory, .. } = &self.bench.sandbox;
        for (index, leaf) in layout.placed(path, 0).enumerate() {
            let bits = load(bytes, leaf.offset, leaf.size);
            // A local need not be initialised before its address is passed, nor every field of a struct.
            let is_unset = (layout.is_struct || depth > 0) && self.conditions.noise.is_in(bits, leaf.size);
            let is_message = matches!(self.program.made_up_at(bits), Some((MadeUp::Message, _)));
            let observed = self.observed(bits, registers.sp);
            if let Kind::ByRef(Some(target)) | Kind::Pointer(Some(target)) = &leaf.kind
                && observed == STACK.start
                && depth < DEEPEST_POINTEE
            {
                let length = layout.leaves.get(index + 1).filter(|next| next.kind == Kind::Length);
                let count = length.map_or(1, |length| load(bytes, length.offset, length.size).min(MOST_ELEMENTS));
                // A `void*` may lead to a reference, whose first byte is only a part of an address.
                let is_reference =
                    target.size == 1 && length.is_none() && memory.word(bits).and_then(space_of).is_some();
                let reference = is_reference.then(|| Layout::scalar(POINTER_SIZE, Kind::Pointer(None)));
                let target = reference.as_ref().unwrap_or(target);
                for element in 0..count {
                    let address = bits + element * target.size as u64;
                    let Some(bytes) = memory.read(address, target.size) else { break };
                    let origin = Origin { depth: depth + 1, address: Some(address) };
                    self.note_value(&format!("{}[{element}]", leaf.path), target, bytes, origin, values);
                }
            }
            let written = address.and_then(|address| self.overwritten.get(&(address + leaf.offset as u64)));
            // A reference is never noise: a local that is not cleared holds the last one that was put there.
            let is_left_over = written.is_some_and(|&bits| bits == observed || matches!(leaf.kind, Kind::Object(_)));
            values.push(Value { leaf, bits: (!is_unset && !is_message).then_some(observed), is_left_over });
        }
    }

    /// A made-up value, with the pointers that the code must hold.
    fn make_up(&mut self, path: &str, layout: &Layout) -> Step<Vec<u8>> {
        let mut bytes = self.build(|builder| builder.bytes(path, layout, MADE_UP_DEPTH))?;
        map_words(&mut bytes, |word| self.collector.current(word));
        Ok(bytes)
    }

    fn overwrite(&mut self, path: &str, pointer: &Kind, address: Address) -> Step {
        match pointer {
            // A pointer to bytes is mostly one to memory of any type and length.
            Kind::ByRef(Some(target)) | Kind::Pointer(Some(target))
                if (self.registers().sp..STACK.addresses().end).contains(&address)
                    && **target != Layout::scalar(1, Kind::Unsigned) =>
            {
                let bytes = self.make_up(path, target)?;
                for leaf in &target.leaves {
                    let bits = self.collector.canonical(load(&bytes, leaf.offset, leaf.size));
                    self.overwritten.insert(address + leaf.offset as u64, bits);
                }
                Ok(self.memory().write(address, &bytes).ok_or(Ending::Strayed)?)
            }
            // The callee may be meant to initialise it.
            Kind::ByRef(None) | Kind::Pointer(None) if STACK.addresses().contains(&address) => {
                self.note_guess(Reason::UnknownLayout);
                Ok(())
            }
            Kind::Object(_) => {
                self.overwrite_numbers(path, address);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn overwrite_numbers(&mut self, path: &str, object: Address) -> Option<()> {
        let types = &self.program.knowledge.types;
        let (index, _) = self.collector.heap.find(self.collector.canonical(object))?;
        let heap = &mut self.collector.heap;
        let block = &heap.blocks[index];
        if !matches!(block.content, Content::Instance(class) if !types.flags(class).contains(ClassFlags::DELEGATE)) {
            return None;
        }
        let mut leaves = block.content.leaves(types, path);
        leaves.sort_by_key(|leaf| leaf.kind == Kind::Bool);
        for leaf in leaves.iter().filter(|leaf| !leaf.kind.is_address()) {
            if let value @ 1.. = self.chooser.number(&leaf.path, &leaf.kind, leaf.size) {
                store(&mut heap.bytes[block.range()], leaf, value)?;
            }
        }
        self.collector.publish(index, &mut self.bench.sandbox.memory);
        Some(())
    }

    fn make_up_result(&mut self, path: &str, layout: &Layout, passing: &Passing) -> Step {
        let bytes = widened(layout, &self.make_up(path, layout)?);
        let written = match passing {
            Passing::Value(place) => {
                self.clobber(0);
                let Sandbox { registers, memory, .. } = &mut self.bench.sandbox;
                place.write(&bytes, registers, registers.sp, memory)
            }
            Passing::Address(place) => {
                let Sandbox { registers, memory, .. } = &self.bench.sandbox;
                let buffer = place.read_word(registers, registers.sp, memory).ok_or(Ending::Strayed)?;
                self.clobber(0);
                let convention = self.bench.machine.convention();
                if convention.return_buffer.is_none() {
                    self.registers().general[convention.results[0]] = buffer;
                }
                // A callee writes its result without barriers, so a buffer in the heap is found out.
                self.memory().write(buffer, &bytes)
            }
        };
        Ok(written.ok_or(Ending::Strayed)?)
    }
}
