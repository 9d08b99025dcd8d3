//! Calls and returns. Each stops the sandbox, so the frames are known without unwinding, and each return is followed
//! by a collection.

use std::rc::Rc;

use jit_ee::server::Symbol;
use jit_ee::{Address, Question};

use super::convention::{LOST_REGISTERS, NOISY_STACK, Noise, pop_return_address, preserves, push_return_address};
use super::program::{Callee, Dispatch, MadeUp};
use super::{Bench, Step, Thread, broke, routines};
use crate::verify::Reason;
use crate::verify::gc::{Location, Moves, Slot};
use crate::verify::machine::{Convention, Registers};
use crate::verify::outcome::Ending;
use crate::verify::recording::shapes::POINTER_SIZE;
use crate::verify::sandbox::{CALLEE_RETURN, CODE, DELEGATE_CODE, RETURN_ADDRESS, STALE, Sandbox};

/// Addresses of a Linux process have this many bits.
const ADDRESS_BITS: u32 = 47;
/// The vector registers that may hold a result.
const VECTOR_RESULTS: usize = 4;

/// A frame that waits for its callee.
pub struct Frame {
    /// As they will be when the callee has returned. The callee runs with noise in those that it preserves, so the
    /// only copy of a reference in one is here, where a collection can update it.
    pub registers: Registers,
    /// How many callees the run was inside.
    depth: usize,
}

/// Who tells the collector about the reference that a call returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResultReport {
    /// The caller's GC info, since the runtime can stop a thread at the return of any managed method.
    Caller,
    /// A helper protects its own result.
    Helper,
}

/// Where a reference is held.
#[derive(Clone, Copy)]
enum Root {
    Register { frame: usize, register: usize },
    Memory(Address),
}

/// With a bit for each register.
fn register_set<'r>(registers: impl Iterator<Item = &'r usize>) -> u32 {
    registers.fold(0, |set, register| set | 1 << register)
}

impl Thread<'_, '_, '_> {
    /// Control has reached an address at which there is no code.
    pub(super) fn call(&mut self, address: Address) -> Step {
        let (method, dispatch) = match (self.program.knowledge.symbol(address), self.program.made_up_at(address)) {
            (Some(Symbol::Helper(helper)), _) => {
                return self.run_routine(routines::for_helper(helper).ok_or(Reason::Routine(helper.0))?);
            }
            (Some(Symbol::Other(Question::getThreadLocalStaticBlocksInfo)), _) => {
                return self.run_routine(routines::uninterrupted_statics);
            }
            (Some(Symbol::Entry(method)), _) => (method, Dispatch::Direct),
            (Some(Symbol::DispatchCell(method)), _) | (_, Some((MadeUp::DispatchCell(method), 0))) => {
                self.resolve_virtual(method)?
            }
            (_, Some((MadeUp::Entry(method, dispatch), 0))) => (method, dispatch),
            (_, Some((MadeUp::Table(_, slot), 0))) => self.resolve_vtable_slot(&slot)?,
            _ if address == DELEGATE_CODE => (self.resolve_delegate()?, Dispatch::Indirect),
            _ if address >> ADDRESS_BITS != 0 => return Err(Ending::Strayed.into()),
            _ => return Err(Reason::IndirectCall.into()),
        };
        let user = self.program.user(if self.program.knowledge.symbol(address).is_some() { address } else { method.0 });
        let callee = self.program.callee(method, dispatch, user)?;
        if let Some(routine) = routines::for_method(&callee.name).filter(|_| dispatch == Dispatch::Direct) {
            return self.run_routine(routine);
        }
        self.is_doomed |= dispatch == Dispatch::Direct && self.program.knowledge.never_return.contains(&method);
        match self.program.body(&callee, self.callees.len())? {
            Some(body) => self.load(&body).and_then(|entry| self.enter(callee, entry)),
            None => self.call_opaquely(&callee),
        }
    }

    /// Takes the return address off the stack, and poisons what lies below the caller's frame.
    pub(super) fn pop_return_address(&mut self) -> Step<Address> {
        let Bench { machine, sandbox: Sandbox { registers, memory, .. }, .. } = &mut *self.bench;
        let address = pop_return_address(*machine, registers, memory).ok_or(Ending::Strayed)?;
        self.poison_dead_frames()?;
        Ok(address)
    }

    fn poison_dead_frames(&mut self) -> Step {
        let start = self.registers().sp.wrapping_sub(NOISY_STACK as u64);
        let fill = self.conditions.stack_fill.unwrap_or(self.conditions.noise.0);
        self.memory().writable(start, NOISY_STACK).ok_or(Reason::TooLarge)?.fill(fill);
        Ok(())
    }

    fn enter(&mut self, callee: Rc<Callee>, entry: Address) -> Step {
        let mut return_address = self.pop_return_address()?;
        let Bench { machine, sandbox: Sandbox { registers, memory, .. }, .. } = &mut *self.bench;
        let is_tail_call = matches!(return_address, RETURN_ADDRESS | CALLEE_RETURN);
        if !is_tail_call {
            let waiting = Registers { pc: return_address, ..registers.clone() };
            self.frames.push(Frame { registers: waiting, depth: self.callees.len() });
            for &register in machine.convention().preserved {
                registers.general[register] = self.conditions.noise.register(register);
            }
            return_address = CALLEE_RETURN;
        }
        push_return_address(*machine, return_address, registers, memory).ok_or(Ending::Strayed)?;
        self.start_at(entry);
        self.callees.push(callee);
        Ok(())
    }

    /// A prolog may push an unused register to make room, and a local that is never set then holds its value. So those
    /// registers are filled as the stack is.
    pub(super) fn start_at(&mut self, entry: Address) {
        let Convention { arguments, preserved, return_buffer, link, .. } = self.bench.machine.convention();
        let used = register_set(arguments.iter().chain(*preserved).chain(return_buffer).chain(link));
        let fill = Noise(self.conditions.stack_fill.unwrap_or(self.conditions.noise.0)).register(0);
        let registers = self.registers();
        registers.pc = entry;
        for (register, value) in registers.general.iter_mut().enumerate() {
            if used >> register & 1 == 0 {
                *value = fill;
            }
        }
    }

    pub(super) fn leave_callee(&mut self) -> Step {
        let Frame { registers: caller, depth } = self.frames.pop().ok_or(Ending::Strayed)?;
        let Bench { machine, sandbox: Sandbox { registers, .. }, .. } = &mut *self.bench;
        let mut has_kept_noise = true;
        for &register in machine.convention().preserved {
            let left = std::mem::replace(&mut registers.general[register], caller.general[register]);
            has_kept_noise &= left == self.conditions.noise.register(register);
        }
        if !has_kept_noise || !preserves(*machine, &caller, registers) || registers.sp != caller.sp {
            return self.smashed(format!("called {}, which {LOST_REGISTERS}", self.callees[depth].name));
        }
        self.callees.truncate(depth);
        self.poison_dead_frames()?;
        self.return_to(caller.pc, ResultReport::Caller)
    }

    /// Fills the registers that a callee need not preserve with noise, all but the first `results` of each kind.
    pub(super) fn clobber(&mut self, results: usize) {
        let convention = self.bench.machine.convention();
        let noise = self.conditions.noise;
        let Registers { general, vectors, .. } = self.registers();
        let kept = register_set(convention.preserved.iter().chain(convention.results.iter().take(results)));
        for (register, value) in general.iter_mut().enumerate() {
            if kept >> register & 1 == 0 {
                *value = noise.register(register);
            }
        }
        for (register, value) in vectors.iter_mut().enumerate().skip(results) {
            if !convention.preserved_vectors.contains(&register) {
                *value = noise.vector(register);
            }
        }
    }

    /// Ends a call whose result is in its registers.
    pub(super) fn return_to(&mut self, address: Address, report: ResultReport) -> Step {
        self.clobber(VECTOR_RESULTS);
        self.registers().pc = address;
        // After a tail call there is no frame to return to yet.
        if CODE.addresses().contains(&address) { self.collect(report) } else { Ok(()) }
    }

    /// Brings the collector's copy of the heap up to date, which shows whether a barrier was left out.
    pub(super) fn synchronize(&mut self) -> Step {
        let Some(address) = self.collector.synchronize(&mut self.bench.sandbox.memory) else { return Ok(()) };
        let place = crate::verify::observer::place_name(&self.collector.heap, &self.program.knowledge.types, address);
        broke(format!("stored a reference in {place} without a write barrier"))
    }

    fn collect(&mut self, report: ResultReport) -> Step {
        self.synchronize()?;
        if self.conditions.moves == Moves::Nothing {
            return Ok(());
        }
        let registers = self.registers().clone();
        self.frames.push(Frame { registers, depth: self.callees.len() });
        let moved = self.move_objects(report);
        if let Some(innermost) = self.frames.pop() {
            *self.registers() = innermost.registers;
        }
        moved
    }

    /// Moves the objects, and updates the references that the frames report.
    fn move_objects(&mut self, report: ResultReport) -> Step {
        let mut roots = Vec::new();
        let mut pinned = Vec::new();
        for frame in 0..self.frames.len() {
            let Some(slots) = self.bench.linker.live_slots(self.frames[frame].registers.pc) else {
                return broke("has GC info that the runtime cannot read");
            };
            for slot in slots.iter() {
                let Some(root) = self.root_of(frame, slot) else { continue };
                let word = self.collector.canonical(self.read_root(root)?);
                // Unsafe code makes byrefs that point anywhere.
                if !slot.is_interior {
                    self.check_reference(slot, word)?;
                }
                roots.push((root, word));
                pinned.extend(slot.is_pinned.then_some(word));
            }
        }
        let result =
            Root::Register { frame: self.frames.len() - 1, register: self.bench.machine.convention().results[0] };
        let buffers = self.root.buffers.clone().step_by(POINTER_SIZE).map(Root::Memory);
        for root in buffers.chain((report == ResultReport::Helper).then_some(result)) {
            roots.push((root, self.collector.canonical(self.read_root(root)?)));
        }

        self.collector.relocate(self.conditions.moves, &pinned, &mut self.bench.sandbox.memory);
        for (root, word) in roots.into_iter().filter(|&(_, word)| self.collector.heap.find(word).is_some()) {
            let word = self.collector.current(word);
            match root {
                Root::Register { frame, register } => self.frames[frame].registers.general[register] = word,
                Root::Memory(address) => self.bench.sandbox.memory.set_word(address, word).ok_or(Ending::Strayed)?,
            }
        }
        Ok(())
    }

    fn check_reference(&mut self, slot: &Slot, word: u64) -> Step {
        let heap = &self.collector.heap;
        if word == 0 || heap.find(word).is_some() {
            return Ok(());
        }
        // The runtime's own structures hold references in fields that the IL declares as numbers, and we made those up.
        let is_made_up = heap.has_native_word(word);
        if is_made_up {
            self.note_guess(Reason::RuntimeData);
        }
        if word == STALE || word >> ADDRESS_BITS != 0 {
            let is_result = slot.location == Location::Register(self.bench.machine.convention().results[0]);
            let wrong_callee = (is_result && word != STALE && self.has_guessed_types).then_some(Reason::TypeSystem);
            self.doubts.broken_rule = is_made_up.then_some(Reason::RuntimeData).or(wrong_callee);
            return self.smashed(format!("reports {} to the collector where it holds no reference", slot.location));
        }
        Ok(())
    }

    /// Nothing for a register that a callee has destroyed, which the runtime passes over.
    fn root_of(&self, frame: usize, slot: &Slot) -> Option<Root> {
        let registers = &self.frames[frame].registers;
        match slot.location {
            Location::Register(register) => {
                let is_innermost = frame + 1 == self.frames.len();
                let survives = is_innermost || self.bench.machine.convention().preserved.contains(&register);
                survives.then_some(Root::Register { frame, register })
            }
            Location::Stack(offset) => Some(Root::Memory(registers.sp.wrapping_add_signed(offset))),
            Location::Frame(base, offset) => Some(Root::Memory(registers.general[base].wrapping_add_signed(offset))),
        }
    }

    fn read_root(&self, root: Root) -> Step<u64> {
        match root {
            Root::Register { frame, register } => Ok(self.frames[frame].registers.general[register]),
            Root::Memory(address) => {
                self.bench.sandbox.memory.word(address).map_or_else(|| broke("reports a slot outside the stack"), Ok)
            }
        }
    }
}
