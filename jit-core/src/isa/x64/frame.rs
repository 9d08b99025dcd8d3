//! Prologs, epilogs and their unwind info, which has the format of Windows x64.
//!
//! From the top, a frame is: the return address, `rbp` if it is the frame pointer, the other saved registers, and the rest.
//! In a replacement, the rest starts with what is left of the tier-0 frame.

use jit_ee::Helper;

use super::encoder::Rm;
use super::op::Cc;
use super::opcodes::{self, Alu};
use super::registers::{R11, RAX, RBP, RCX, RSP, SCRATCH_VECTOR};
use super::writer::{Writer, register};
use crate::backend::code::{Label, Terminator};
use crate::backend::frame::{FrameLayout, FrameRequest, STACK_ALIGNMENT};
use crate::backend::isa::{CpuFlags, UnwindInfo};
use crate::backend::registers::{Class, Reg};
use crate::error::Result;
use crate::ir::Type;

pub const PAGE_BYTES: u32 = 4096;
const WORD: u32 = Type::POINTER_SIZE;
const RET: u8 = 0xC3;
/// The furthest from the stack pointer that the unwind info can place the frame pointer.
const LARGEST_FRAME_POINTER_OFFSET: u32 = 240;
const SHORT_REACH: i32 = 128;
const MOST_ZEROING_STORES: i32 = 6;

mod unwind_op {
    pub const PUSH: u8 = 0;
    pub const ALLOCATE_LARGE: u8 = 1;
    pub const ALLOCATE_SMALL: u8 = 2;
    pub const SET_FRAME_POINTER: u8 = 3;
    pub const SAVE_FAR: u8 = 5;
}

pub fn lay_out(request: &FrameRequest) -> FrameLayout {
    let needs = request.needs;
    let saved_bytes = request.saved.of(Class::General).count_ones() * WORD;
    let above = saved_bytes + WORD + if needs.frame_pointer { WORD } else { 0 };
    let bytes = request.bytes + needs.inherited_bytes.saturating_sub(saved_bytes);
    let size = if request.aligned { (bytes + above).next_multiple_of(STACK_ALIGNMENT) - above } else { bytes };
    let frame_pointer = if needs.dynamic {
        (size / STACK_ALIGNMENT * STACK_ALIGNMENT).min(LARGEST_FRAME_POINTER_OFFSET)
    } else {
        size + saved_bytes
    };
    let frame_pointer = needs.frame_pointer.then_some(frame_pointer as i32);
    let incoming = (size + above) as i32;
    FrameLayout { saved: request.saved, size, frame_pointer, incoming, return_address: incoming - WORD as i32 }
}

/// Unwind codes, which are listed last instruction first, and so are collected from the end of a buffer.
struct Unwind {
    start: u32,
    frame_register: u8,
    bytes: [u8; Self::CAPACITY],
    first: usize,
}

impl Unwind {
    /// Holds the longest, a replacement's: the header, a push, two of the largest allocations and five saves.
    const CAPACITY: usize = 48;

    fn new(writer: &Writer) -> Self {
        Self { start: writer.0.offset(), frame_register: 0, bytes: [0; _], first: Self::CAPACITY }
    }

    #[inline]
    fn prepend(&mut self, entry: [u8; 2]) {
        self.first -= entry.len();
        self.bytes[self.first..][..entry.len()].copy_from_slice(&entry);
    }

    fn prepend_long(&mut self, number: u32) {
        [number >> 16, number].into_iter().for_each(|half| self.prepend((half as u16).to_le_bytes()));
    }

    #[inline]
    fn note(&mut self, writer: &Writer, op: u8, info: u8) {
        self.prepend([(writer.0.offset() - self.start) as u8, op | info << 4]);
    }

    fn allocation(&mut self, writer: &Writer, size: u32) {
        if size <= 16 * WORD {
            return self.note(writer, unwind_op::ALLOCATE_SMALL, (size / WORD - 1) as u8);
        }
        match u16::try_from(size / WORD) {
            Ok(words) => self.prepend(words.to_le_bytes()),
            Err(_) => self.prepend_long(size),
        }
        self.note(writer, unwind_op::ALLOCATE_LARGE, (size / WORD > u16::MAX.into()).into());
    }

    #[inline]
    fn finish(mut self) -> UnwindInfo {
        const VERSION: u8 = 1;
        let prolog_size = self.bytes.get(self.first).map_or(0, |&last| last);
        let count = (Self::CAPACITY - self.first) / 2;
        self.prepend([count as u8, self.frame_register]);
        self.prepend([VERSION, prolog_size]);
        UnwindInfo::from_slice(&self.bytes[self.first..])
    }
}

impl Writer<'_, '_> {
    pub fn prolog(&mut self) -> Result<UnwindInfo> {
        let frame = self.0.frame;
        let mut unwind = Unwind::new(self);
        let FrameLayout { saved, size, frame_pointer, .. } = frame.layout;
        if let Some(pointer) = frame_pointer {
            // The stack pointer serves where only its offset fits a byte.
            let limit = if frame.needs.dynamic { i32::MIN } else { (pointer - SHORT_REACH).min(SHORT_REACH) };
            self.0.bases = (limit, pointer);
        }
        if frame.needs.inherited_bytes > 0 {
            self.extend_inherited_frame(&mut unwind)?;
        } else {
            if frame_pointer.is_some() {
                self.push(RBP, &mut unwind);
                if !frame.needs.dynamic {
                    self.move_register(Type::I64, RBP, RSP);
                }
            }
            Reg::each(Class::General, saved.of(Class::General)).for_each(|reg| self.push(reg, &mut unwind));
            self.allocate_with_probes(size, &mut unwind)?;
        }
        if let Some(offset) = frame_pointer.filter(|_| frame.needs.dynamic) {
            self.op(opcodes::LEA.wide(Type::I64), RBP, Rm::at(RSP.number(), offset));
            unwind.note(self, unwind_op::SET_FRAME_POINTER, 0);
            unwind.frame_register = RBP.number() | offset as u8;
        }
        if !frame.zeroed.is_empty() {
            self.zero_frame(frame.zeroed.start, frame.zeroed.end);
        }
        if let Some((reg, offset)) = frame.context.filter(|(reg, _)| reg.is_some()) {
            self.based(opcodes::MOV_STORE.short(Type::I64), reg, self.in_frame(offset));
        }
        self.0.cookies().for_each(|(offset, secret)| {
            self.integer(RAX, secret, CpuFlags::Dead);
            self.based(opcodes::MOV_STORE.short(Type::I64), RAX, self.in_frame(offset));
        });
        Ok(unwind.finish())
    }

    /// The runtime has restored the caller's registers, but for the frame pointer. They are saved where pushes would have
    /// put them, so that the epilog is the usual one.
    #[cold]
    fn extend_inherited_frame(&mut self, unwind: &mut Unwind) -> Result<()> {
        let frame = self.0.frame;
        let mut offset = frame.layout.frame_pointer.expect("a replacement keeps the frame pointer") as u32;
        unwind.note(self, unwind_op::PUSH, RBP.number());
        unwind.allocation(self, frame.needs.inherited_bytes);
        self.allocate_with_probes(offset - frame.needs.inherited_bytes, unwind)?;
        for reg in Reg::each(Class::General, frame.layout.saved.of(Class::General)) {
            offset -= WORD;
            self.based(opcodes::MOV_STORE.short(Type::I64), reg, self.in_frame(offset as i32));
            unwind.prepend_long(offset);
            unwind.note(self, unwind_op::SAVE_FAR, reg.number());
        }
        Ok(())
    }

    #[inline(always)]
    fn allocate_with_probes(&mut self, size: u32, unwind: &mut Unwind) -> Result<()> {
        if size >= PAGE_BYTES {
            self.op(opcodes::LEA.wide(Type::I64), R11, Rm::at(RSP.number(), -(size as i32)));
            self.call(self.0.runtime.helper(Helper::STACK_PROBE)?);
            self.move_register(Type::I64, RSP, R11);
            unwind.allocation(self, size);
        } else if size > 0 {
            self.allocate(size, unwind);
        }
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, reg: Reg, unwind: &mut Unwind) {
        self.with_register(opcodes::PUSH, reg);
        unwind.note(self, unwind_op::PUSH, reg.number());
    }

    fn allocate(&mut self, size: u32, unwind: &mut Unwind) {
        if size == WORD {
            self.with_register(opcodes::PUSH, RAX);
        } else {
            self.alu_register(Alu::Sub, Type::I64, RSP, size as i32);
        }
        unwind.allocation(self, size);
    }

    fn zero_frame(&mut self, mut start: i32, end: i32) {
        if end - start == WORD as i32 {
            self.integer(RAX, 0, CpuFlags::Dead);
            return self.based(opcodes::MOV_STORE.short(Type::I64), RAX, self.in_frame(start));
        }
        let ty = if end - start >= Type::V256.size() as i32 && self.has_avx() { Type::V256 } else { Type::V128 };
        let step = ty.size() as i32;
        self.zero_vector(SCRATCH_VECTOR);
        if end - start > MOST_ZEROING_STORES * step {
            let looped = (end - start) / (2 * step) * (2 * step);
            start += looped;
            let (base, offset) = self.in_frame(start);
            self.integer(RAX, i64::from(-looped) as u64, CpuFlags::Dead);
            self.repeat_while(Cc::NOT_EQUAL, |writer| {
                for offset in [offset, offset + step] {
                    writer.op(
                        opcodes::store(ty),
                        SCRATCH_VECTOR,
                        Rm::Memory { base: base.number(), index: RAX.number(), scale: 1, offset },
                    );
                }
                writer.alu(Alu::Add, Type::I64, register(RAX), 2 * step);
            });
        }
        for offset in (start..end).step_by(step as usize) {
            self.op(opcodes::store(ty), SCRATCH_VECTOR, self.frame(offset.min(end - step)));
        }
    }

    /// The unwinder recognises an epilog by its form: one adjustment of the stack pointer, pops, and a return or jump.
    pub fn epilog(&mut self, terminator: Terminator) {
        let frame = self.0.frame;
        let FrameLayout { saved, size, frame_pointer, .. } = frame.layout;
        if frame.needs.wide_vectors {
            self.bare(opcodes::VZEROUPPER);
        }
        match frame_pointer.filter(|_| frame.needs.dynamic) {
            Some(offset) => self.op(opcodes::LEA.wide(Type::I64), RSP, Rm::at(RBP.number(), size as i32 - offset)),
            None => self.release(size, terminator),
        }
        let mut pushed = saved.of(Class::General);
        while let Some(number) = pushed.checked_ilog2() {
            self.with_register(opcodes::POP, Reg::new(Class::General, number as u8));
            pushed ^= 1 << number;
        }
        if frame_pointer.is_some() {
            self.with_register(opcodes::POP, RBP);
        }
        if terminator != Terminator::TailCall {
            self.0.bytes.push(RET);
        }
    }

    fn release(&mut self, size: u32, terminator: Terminator) {
        match size {
            0 => {}
            // Before a tail call, `rcx` may hold an argument. A pop of a word that was written in parts would stall.
            WORD if terminator != Terminator::TailCall && self.0.frame.is_empty => {
                self.with_register(opcodes::POP, RCX)
            }
            _ => self.alu_register(Alu::Add, Type::I64, RSP, size as i32),
        }
    }

    /// The runtime saves every callee-saved register around a funclet, and gives it the frame pointer.
    fn funclet_size(&self) -> u32 {
        self.0.frame.needs.outgoing_bytes.next_multiple_of(STACK_ALIGNMENT) + WORD
    }

    pub fn funclet_prolog(&mut self) -> UnwindInfo {
        let mut unwind = Unwind::new(self);
        self.0.bases.0 = i32::MIN;
        self.allocate(self.funclet_size(), &mut unwind);
        unwind.finish()
    }

    pub fn funclet_epilog(&mut self, resume: Option<Label>) {
        if let Some(label) = resume {
            self.label_address(RAX, label);
        }
        self.release(self.funclet_size(), Terminator::Return);
        self.0.bytes.push(RET);
    }
}
