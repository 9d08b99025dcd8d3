//! Writes words, memory accesses, and references to labels and to the runtime. Registers are plain numbers here.

use jit_ee::RelocKind;

use super::op::{Access, Condition};
use super::registers::{FP, SCRATCH, SP};
use crate::backend::code::Label;
use crate::backend::emit::Assembler;
use crate::backend::output::RelocationTarget;
use crate::backend::runtime::EntryPoint;
use crate::ir::Type;
use crate::isa::arm64::opcodes::scalar::*;
use crate::isa::arm64::opcodes::{Form, Shape, integer_moves, sve};

pub const WORD: i64 = 4;
/// The most that one addition's immediate can be.
pub const LARGEST_ADDEND: i64 = 0xfff000;
pub const LOW_ADDEND: i64 = 0xfff;
/// A predicate has a bit for each byte of a vector.
const PREDICATE_BYTES: i64 = 2;
const REGISTER_MASK: u32 = 31;

pub struct Writer<'w, 'a>(pub &'w mut Assembler<'a>);

impl Writer<'_, '_> {
    #[inline]
    pub fn word(&mut self, word: u32) {
        self.0.bytes.extend_from_slice(&word.to_le_bytes());
    }

    #[inline]
    pub fn put(&mut self, form: Form, shape: Shape, operands: &[i64]) {
        self.word(form.encode(shape, operands));
    }

    pub fn integer(&mut self, register: i64, value: i64, shape: Shape) {
        integer_moves(register, value, shape).into_iter().for_each(|word| self.word(word));
    }

    /// Writes `to = base + offset`. Either register may be the stack pointer.
    pub fn add_offset(&mut self, to: i64, base: i64, offset: i64) {
        let form = if offset < 0 { SUB_IMM } else { ADD_IMM };
        let amount = offset.abs();
        if form.accepts_at(2, Shape::X, amount) {
            return self.put(form, Shape::X, &[to, base, amount]);
        }
        self.integer(SCRATCH, offset, Shape::X);
        self.put(ADD_SP, Shape::X, &[to, base, SCRATCH]);
    }

    /// The base and offset that reach an offset in the frame.
    pub fn in_frame(&self, offset: i32) -> (i64, i64) {
        (FP, i64::from(offset - self.0.frame.layout.frame_pointer.unwrap_or(0)))
    }

    /// A load or store at any offset, which may take [`SCRATCH`].
    pub fn access(&mut self, access: Access, register: i64, (base, offset): (i64, i64)) {
        if access.ty == Type::Mask {
            return self.access_predicate(if access.store { sve::STR_P } else { sve::LDR_P }, register, base, offset);
        }
        match access.with_offset(offset) {
            _ if self.pair_with_last(access, register, base, offset) => {}
            Some(form) => {
                self.put(form, access.shape(), &[register, base, offset]);
                self.0.joinable = self.0.offset();
            }
            None => {
                self.integer(SCRATCH, offset, Shape::X);
                self.put(access.modes().indexed, access.shape(), &[register, base, SCRATCH, 0]);
            }
        }
    }

    fn access_predicate(&mut self, form: Form, register: i64, base: i64, offset: i64) {
        if offset % PREDICATE_BYTES == 0 && form.accepts_at(2, Shape::X, offset / PREDICATE_BYTES) {
            return self.put(form, Shape::X, &[register, base, offset / PREDICATE_BYTES]);
        }
        self.add_offset(SCRATCH, base, offset);
        self.put(form, Shape::X, &[register, SCRATCH, 0]);
    }

    /// Makes the last instruction a pair, if it is the same access to the bytes just before or after.
    fn pair_with_last(&mut self, access: Access, register: i64, base: i64, offset: i64) -> bool {
        let shape = access.shape();
        let size = i64::from(access.ty.size());
        let is_joinable = self.0.joinable == self.0.offset() && !access.ty.is_small();
        let Some(last) = self.0.bytes.last_chunk_mut().filter(|_| is_joinable) else { return false };
        let word = u32::from_le_bytes(*last);
        let other = i64::from(word & REGISTER_MASK);
        let is_at = |at| access.with_offset(at).is_some_and(|form| form.encode(shape, &[other, base, at]) == word);
        let operands = match () {
            () if is_at(offset - size) => [other, register, base, offset - size],
            () if is_at(offset + size) => [register, other, base, offset],
            () => return false,
        };
        let form = [[LDP_F, LDP], [STP_F, STP]][usize::from(access.store)][usize::from(access.ty.is_integer())];
        let is_overwritten = other == register || other == base && access.ty.is_integer();
        let pairs = (access.store || !is_overwritten) && form.accepts(shape, &operands);
        if pairs {
            *last = form.encode(shape, &operands).to_le_bytes();
        }
        pairs
    }

    /// Puts an address that is within 4 GiB of the code in a register.
    pub fn relative_address(&mut self, register: i64, target: RelocationTarget) {
        self.relocated(RelocKind::ARM64_PAGEBASE_REL21, target, ADRP.encode(Shape::X, &[register]));
        self.relocated(RelocKind::ARM64_PAGEOFFSET_12A, target, ADD_IMM.encode(Shape::X, &[register, register, 0]));
    }

    fn relocated(&mut self, kind: RelocKind, target: RelocationTarget, word: u32) {
        self.0.relocate(self.0.offset(), target, kind, 0);
        self.word(word);
    }

    /// Writes a relative call or jump, as `form` says.
    pub fn go_directly(&mut self, form: Form, code: u64) {
        self.relocated(RelocKind::ARM64_BRANCH26, RelocationTarget::Absolute(code), form.encode(Shape::X, &[0]));
    }

    pub fn call(&mut self, entry: EntryPoint) {
        match entry {
            EntryPoint::Direct(code) => return self.go_directly(BL, code),
            EntryPoint::NearCell(cell) => self.relative_address(SCRATCH, RelocationTarget::Absolute(cell)),
            EntryPoint::FarCell(cell) => self.integer(SCRATCH, cell as i64, Shape::X),
        }
        self.call_through(SCRATCH);
    }

    pub fn call_through(&mut self, cell: i64) {
        self.put(LDR, Shape::X, &[SCRATCH, cell, 0]);
        self.put(BLR, Shape::X, &[SCRATCH]);
    }

    /// Writes a branch or an `adr` whose distance is still zero. That word is the fixup's kind.
    pub fn refer(&mut self, word: u32, label: Label) {
        self.0.fixup(word, label, WORD as u8);
    }

    pub fn jump(&mut self, label: Label) {
        self.refer(B.encode(Shape::X, &[0]), label);
    }

    pub fn label_address(&mut self, register: i64, label: Label) {
        self.refer(ADR.encode(Shape::X, &[register, 0]), label);
    }

    /// Writes code that holds no reference to a label, and goes round it again while the condition holds.
    pub fn repeat_while(&mut self, condition: Condition, body: impl FnOnce(&mut Self)) {
        let start = self.0.offset();
        body(self);
        self.word(condition.branch(i64::from(start) - i64::from(self.0.offset())));
    }

    pub fn move_stack_pointer(&mut self, offset: i64) {
        self.add_offset(SP, SP, offset);
    }
}

fn is(word: u32, form: Form, mask: u32) -> bool {
    word & mask == form.bits() & mask
}

fn is_label_address(word: u32) -> bool {
    is(word, ADR, 0x9f00_0000)
}

/// The conditional branch that is taken when this one is not.
pub fn inverted(word: u32) -> u32 {
    word ^ if is(word, B_COND, 0xff00_0000) { 1 } else { CBZ.bits() ^ CBNZ.bits() }
}

/// The word with its distance filled in, if that fits.
fn reaching(word: u32, distance: i64) -> Option<u32> {
    let (form, operands) = match () {
        () if is(word, B, 0xfc00_0000) => (B, &[distance][..]),
        () if is_label_address(word) => (ADR, &[0, distance][..]),
        () if is(word, TBZ, 0x7e00_0000) => (TBZ, &[0, 0, distance][..]),
        () => (B_COND, &[0, distance][..]),
    };
    form.accepts(Shape::X, operands).then(|| word | (form.encode(Shape::X, operands) ^ form.bits()))
}

/// A branch that does not reach goes round a jump, and an `adr` is followed by additions.
pub fn fixup_size(word: u32, distance: i32) -> u8 {
    let extra = match reaching(word, distance.into()) {
        Some(_) => 0,
        None if is_label_address(word) => distance.unsigned_abs().div_ceil(LARGEST_ADDEND as u32) as u8,
        None => 1,
    };
    (1 + extra) * WORD as u8
}

pub fn write_fixup(word: u32, distance: i32, bytes: &mut [u8]) {
    let distance = i64::from(distance);
    let (words, _) = bytes.as_chunks_mut();
    let near = |word, distance| reaching(word, distance).expect("a method is shorter than a jump").to_le_bytes();
    match words {
        [only] => *only = near(word, distance),
        [first, additions @ ..] if is_label_address(word) => {
            let register = i64::from(word & REGISTER_MASK);
            let mut left = distance & !LOW_ADDEND;
            *first = near(word, distance & LOW_ADDEND);
            for addition in additions {
                let step = left.clamp(-LARGEST_ADDEND, LARGEST_ADDEND);
                let form = if step < 0 { SUB_IMM } else { ADD_IMM };
                *addition = form.encode(Shape::X, &[register, register, step.abs()]).to_le_bytes();
                left -= step;
            }
        }
        _ => words.copy_from_slice(&[near(inverted(word), 2 * WORD), near(B.bits(), distance - WORD)]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::arm64::opcodes::oracle::assemble;

    #[test]
    #[ignore = "needs llvm-mc-19"]
    fn fixups_grow_when_they_do_not_reach() {
        let bit_clear = TBZ.encode(Shape::X, &[3, 40, 0]);
        let zero = CBZ.encode(Shape::W, &[7, 0]);
        let less = Condition::LT.branch(0);
        let address = ADR.encode(Shape::X, &[5, 0]);
        let cases = [
            (bit_clear, 0x7ffc, "tbz x3, #40, #0x7ffc"),
            (bit_clear, 0x8000, "tbnz x3, #40, #8; b #0x7ffc"),
            (zero, -0x10_0000, "cbz w7, #-0x100000"),
            (zero, -0x10_0004, "cbnz w7, #8; b #-0x100008"),
            (less, 0x10_0000, "b.ge #8; b #0xffffc"),
            (address, 0xf_fffc, "adr x5, #0xffffc"),
            (address, -0x10_0004, "adr x5, #0xffc; sub x5, x5, #0x101000"),
            (address, 0x100_1008, "adr x5, #8; add x5, x5, #0xfff000; add x5, x5, #0x2000"),
        ];
        let mut written = Vec::new();
        for (word, distance, _) in cases {
            let mut bytes = vec![0; fixup_size(word, distance).into()];
            write_fixup(word, distance, &mut bytes);
            written.extend(bytes.as_chunks().0.iter().map(|&word| Some(u32::from_le_bytes(word))));
        }
        let lines: Vec<_> = cases.iter().flat_map(|case| case.2.split("; ")).map(String::from).collect();
        assert_eq!(written, assemble(&lines));
    }
}
