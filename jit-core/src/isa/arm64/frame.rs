//! Prologs and epilogs.
//!
//! From the top, a frame is: the callee-saved registers, the locals and spill slots, the caller's frame pointer and
//! the return address, and the outgoing arguments. The frame pointer points at its own saved value, so that it reaches
//! the locals with the long, positive offsets. A funclet has the same frame without the locals, and the body's frame pointer.

use jit_ee::FuncKind;
use smallvec::SmallVec;

use super::op::{Access, Condition};
use super::registers::{LR, SCRATCH, SECOND_SCRATCH, SP, ZERO};
use super::unwind::{Step, Unwind};
use super::writer::{LARGEST_ADDEND, LOW_ADDEND, WORD, Writer};
use crate::backend::code::Terminator;
use crate::backend::frame::{Frame, FrameLayout, FrameRequest, STACK_ALIGNMENT};
use crate::backend::output::{FunctionPart, Output};
use crate::backend::registers::{Class, Reg, RegSet};
use crate::ir::Type;
use crate::isa::arm64::opcodes::scalar::*;
use crate::isa::arm64::opcodes::{Shape, advsimd, integer_moves};

pub const LINK_BYTES: u32 = 16;
pub const PAGE_BYTES: i64 = 4096;
const SLOT: u32 = Type::POINTER_SIZE;
/// Holds no argument, so the prolog may use it.
const ZEROING_VECTOR: i64 = 16;
/// Up to this many bytes are zeroed from the zero register, and up to the second many without a loop.
const MOST_ZEROED_BY_WORDS: i32 = 48;
const MOST_ZEROED_UNROLLED: i32 = 256;

type Steps = SmallVec<[Step; 16]>;

fn saved_bytes(saved: RegSet) -> u32 {
    let count = saved.of(Class::General).count_ones() + saved.of(Class::Vector).count_ones();
    (count * SLOT).next_multiple_of(STACK_ALIGNMENT)
}

pub fn outgoing_bytes(frame: &Frame) -> u32 {
    frame.needs.outgoing_bytes.next_multiple_of(STACK_ALIGNMENT)
}

pub fn lay_out(request: &FrameRequest) -> FrameLayout {
    let size = request.bytes.next_multiple_of(STACK_ALIGNMENT);
    let link = request.link as i32;
    FrameLayout {
        saved: request.saved,
        size,
        frame_pointer: Some(link),
        incoming: (size + saved_bytes(request.saved)) as i32,
        return_address: link + SLOT as i32,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Body,
    Funclet,
}

/// The prolog of the body or of a funclet.
struct Plan {
    steps: Steps,
    /// Those of the steps that an epilog undoes.
    undone: std::ops::Range<usize>,
}

impl Plan {
    fn new(frame: &Frame, part: Part) -> Self {
        let funclet = part == Part::Funclet;
        let saved = frame.layout.saved;
        // In the body, a stack cookie may lie between the outgoing arguments and the frame pointer.
        let outgoing =
            frame.layout.frame_pointer.filter(|_| !funclet).map_or(outgoing_bytes(frame), |link| link as u32);
        let mut steps = Steps::new();
        let locals = if funclet { LINK_BYTES } else { frame.layout.size - outgoing };
        let fixed = locals + saved_bytes(saved);
        if i64::from(fixed + outgoing) >= PAGE_BYTES {
            probe(&mut steps, fixed + outgoing);
        }
        let first_undone = steps.len();
        if fixed <= Step::LARGEST_PUSH {
            steps.push(Step::PushLink(fixed));
            save(&mut steps, saved, locals);
        } else {
            allocate(&mut steps, saved_bytes(saved));
            save(&mut steps, saved, 0);
            allocate(&mut steps, locals);
            steps.push(Step::SaveLink);
        }
        let fixed_steps = steps.len();
        steps.extend((!funclet).then_some(Step::SetFramePointer));
        allocate(&mut steps, outgoing);
        // The body releases all that lies below the frame pointer in one step.
        let end = if funclet { steps.len() } else { fixed_steps + usize::from(outgoing > 0 || frame.needs.dynamic) };
        Self { steps, undone: first_undone..end }
    }

    fn epilog(&self) -> &[Step] {
        &self.steps[self.undone.clone()]
    }
}

/// Touches each page of a large frame in order, before the stack pointer moves.
fn probe(steps: &mut Steps, bytes: u32) {
    let ends = [(SCRATCH, -PAGE_BYTES), (SECOND_SCRATCH, -i64::from(bytes))];
    let setup = ends.into_iter().flat_map(|(register, value)| integer_moves(register, value, Shape::X));
    let body = [
        LDR_INDEX.encode(Shape::W, &[ZERO, SP, SCRATCH, 0]),
        SUB_IMM.encode(Shape::X, &[SCRATCH, SCRATCH, PAGE_BYTES]),
        SUBS.encode(Shape::X, &[ZERO, SCRATCH, SECOND_SCRATCH]),
    ];
    steps.extend(setup.chain(body).chain([Condition::GE.branch(-WORD * body.len() as i64)]).map(Step::Other));
}

fn allocate(steps: &mut Steps, bytes: u32) {
    let mut left = i64::from(bytes);
    while left > 0 {
        let step = if left > LOW_ADDEND { (left & !LOW_ADDEND).min(LARGEST_ADDEND) } else { left };
        steps.push(Step::Allocate(step as u32));
        left -= step;
    }
}

fn save(steps: &mut Steps, saved: RegSet, mut offset: u32) {
    for class in [Class::General, Class::Vector] {
        let mut registers = Reg::each(class, saved.of(class)).map(Reg::number).peekable();
        while let Some(register) = registers.next() {
            let pair = registers.next_if_eq(&(register + 1)).is_some();
            steps.push(Step::Save { float: class == Class::Vector, register, pair, offset });
            offset += SLOT << u32::from(pair);
        }
    }
}

/// Gives each part its unwind info, which holds the final offsets of its epilogs.
pub fn describe(output: &mut Output, frame: &Frame, epilogs: &[u32]) {
    for FunctionPart { kind, start, end, .. } in std::mem::take(&mut output.parts) {
        let plan = Plan::new(frame, if kind == FuncKind::ROOT { Part::Body } else { Part::Funclet });
        let [first, last] = [start, end].map(|bound| epilogs.partition_point(|&epilog| epilog < bound));
        let unwind = Unwind { prolog: &plan.steps, epilog: plan.epilog(), epilog_starts: &epilogs[first..last] };
        for (code, record) in unwind.records(start..end) {
            output.parts.push(FunctionPart { kind, start: code.start, end: code.end, unwind: record.into() });
        }
    }
}

impl Writer<'_, '_> {
    fn plan(&self) -> Plan {
        Plan::new(self.0.frame, if self.0.in_funclet { Part::Funclet } else { Part::Body })
    }

    pub fn prolog(&mut self) {
        let frame = self.0.frame;
        self.plan().steps.iter().for_each(|step| self.word(step.words()[0]));
        if self.0.in_funclet {
            return;
        }
        self.zero_frame(frame.zeroed.start, frame.zeroed.end);
        if let Some((register, offset)) = frame.context {
            self.access(Access::store(Type::I64), register.number().into(), self.in_frame(offset));
        }
        self.0.cookies().for_each(|(offset, secret)| {
            self.integer(SECOND_SCRATCH, secret as i64, Shape::X);
            self.access(Access::store(Type::I64), SECOND_SCRATCH, self.in_frame(offset));
        });
    }

    pub fn epilog(&mut self, terminator: Terminator) {
        self.0.epilogs.push(self.0.offset());
        self.plan().epilog().iter().rev().for_each(|step| self.word(step.words()[1]));
        if terminator != Terminator::TailCall {
            self.put(RET, Shape::X, &[LR]);
        }
    }

    fn zero_frame(&mut self, mut start: i32, end: i32) {
        let vector = Type::V128.size() as i32;
        let pair = 2 * Type::V128.size() as i32;
        if end - start > MOST_ZEROED_BY_WORDS {
            if start % vector != 0 {
                self.access(Access::store(Type::I64), ZERO, self.in_frame(start));
                start += SLOT as i32;
            }
            self.put(advsimd::MOVI, Shape::BYTES, &[ZEROING_VECTOR, 0]);
            let bytes = (end - start) / pair * pair;
            if bytes > MOST_ZEROED_UNROLLED {
                self.zero_in_loop(start, bytes, pair);
            } else {
                for offset in (start..start + bytes).step_by(vector as usize) {
                    self.access(Access::store(Type::V128), ZEROING_VECTOR, self.in_frame(offset));
                }
            }
            start += bytes;
        }
        for offset in (start..end).step_by(SLOT as usize) {
            self.access(Access::store(Type::I64), ZERO, self.in_frame(offset));
        }
    }

    fn zero_in_loop(&mut self, start: i32, bytes: i32, step: i32) {
        let (base, offset) = self.in_frame(start);
        self.add_offset(SECOND_SCRATCH, base, offset);
        self.integer(SCRATCH, bytes.into(), Shape::X);
        self.repeat_while(Condition::NE, |writer| {
            writer.put(STP_F, Shape::Q, &[ZEROING_VECTOR, ZEROING_VECTOR, SECOND_SCRATCH, 0]);
            writer.put(ADD_IMM, Shape::X, &[SECOND_SCRATCH, SECOND_SCRATCH, step.into()]);
            writer.put(SUBS_IMM, Shape::X, &[SCRATCH, SCRATCH, step.into()]);
        });
    }
}
