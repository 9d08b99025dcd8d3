//! Selects an intrinsic by its row's form.

use smallvec::SmallVec;

use super::{Source, X64};
use crate::backend::code::{Address, Base, Constraints, Operand, Traits, VReg};
use crate::backend::select::Selector;
use crate::ir::{self, Cond, Type, Value};
use crate::isa::x64::intrinsics::{FlagTest, Form, ROUNDING_MODES, Recipe};
use crate::isa::x64::op::{Cc, Op, field};
use crate::isa::x64::opcodes::{Encoding, Opcode};
use crate::isa::x64::registers::{RAX, RDI, RDX};
use crate::simd::{Intrinsic, RowFlags};

fn form_of(intrinsic: Intrinsic) -> Form {
    Recipe::of(intrinsic.row()).form
}

/// The entry of the opcode table that an intrinsic's row names for its lane type.
pub fn entry_of(intrinsic: Intrinsic) -> Opcode {
    Recipe::of(intrinsic.row()).opcodes[intrinsic.lane as usize]
}

/// That entry, completed for the intrinsic's vector size and immediate. `general` is the type of its general registers.
pub fn opcode_of(intrinsic: Intrinsic, general: Type) -> Opcode {
    let form = form_of(intrinsic);
    let rounds = intrinsic.row().immediates == ROUNDING_MODES;
    let has_immediate = match form {
        Form::BlendByVector => true,
        Form::Gather => false,
        _ => intrinsic.row().has_immediate() && !rounds,
    };
    let mut opcode = entry_of(intrinsic).immediate(has_immediate.into());
    if !opcode.encoding.contains(Encoding::VECTOR) {
        return match form {
            Form::Bare | Form::Store => opcode,
            Form::Checksum if intrinsic.lane.size() == 2 => opcode.with(Encoding::WORD),
            _ => opcode.wide(general),
        };
    }
    // How EVEX scales a short offset depends on how much of the vector is in memory, which the table does not say.
    let is_partial_access = intrinsic.size != Type::V512 && intrinsic.row().operands.contains('p');
    if is_partial_access && !opcode.encoding.contains(Encoding::NEEDS_EVEX) {
        opcode = opcode.with(Encoding::NO_EVEX);
    }
    if opcode.encoding.contains(Encoding::W_BY_REGISTER) {
        opcode = opcode.wide(general);
    }
    if rounds {
        return opcode.rounding(intrinsic.immediate as u8);
    }
    if opcode.encoding.contains(Encoding::LENGTH_128) { opcode } else { opcode.over(intrinsic.size) }
}

impl Selector<'_, X64> {
    /// The operands in the instruction's order, and the instruction.
    fn describe(&self, value: Value, intrinsic: Intrinsic) -> (SmallVec<[Value; 3]>, Opcode) {
        let mut args = SmallVec::from_slice(self.function.args(value));
        let flags = intrinsic.row().flags;
        let saves_load =
            || self.is_vector_in_memory(args[0], intrinsic) && !self.is_vector_in_memory(args[1], intrinsic);
        if flags.contains(RowFlags::SWAPPED) || (flags.contains(RowFlags::COMMUTATIVE) && saves_load()) {
            args.reverse();
        }
        let is_wide = match form_of(intrinsic) {
            Form::Checksum => intrinsic.lane.size() == 8,
            _ => args.iter().chain([&value]).any(|&operand| self.function[operand].ty == Type::I64),
        };
        (args, opcode_of(intrinsic, if is_wide { Type::I64 } else { Type::I32 }))
    }

    fn is_vector_in_memory(&self, value: Value, intrinsic: Intrinsic) -> bool {
        let is_whole =
            !entry_of(intrinsic).encoding.contains(Encoding::LENGTH_128) && self.function[value].ty == intrinsic.size;
        let is_literal = self.function.as_vector(value).is_some_and(|bytes| bytes != [0; 64]);
        is_whole && (is_literal || self.foldable_load(value).is_some())
    }

    fn vector_source(&mut self, value: Value, intrinsic: Intrinsic) -> Source {
        match self.function[value].op {
            _ if !self.is_vector_in_memory(value, intrinsic) => Source::Register(self.reg(value)),
            ir::Op::Vector(_) => Source::Memory(Address::new(Base::Literal(self.reg(value)), 0)),
            _ => Source::Memory(self.fold_load(value)),
        }
    }

    #[inline(never)]
    pub(super) fn select_intrinsic(&mut self, value: Value, intrinsic: Intrinsic) {
        use field::{IS4, MASK, REG, RM, VVVV};
        self.code.needs.wide_vectors |= intrinsic.size > Type::V128;
        // The fields of the operands before the last, and of the last and of the result.
        let (leading, last, result): (&[u8], _, _) = match form_of(intrinsic) {
            Form::Unary | Form::UnaryMerging => (&[], RM, REG),
            Form::Binary => (&[VVVV], RM, REG),
            Form::Extended => (&[], RM, VVVV),
            Form::Extract => (&[], REG, RM),
            Form::Accumulate => (&[field::IMPLICIT, VVVV], RM, REG),
            Form::Checksum => (&[field::IMPLICIT], RM, REG),
            Form::BlendByVector => (&[VVVV, RM], IS4, REG),
            Form::BlendByMask => (&[MASK, RM], VVVV, REG),
            Form::Expand => (&[field::IMPLICIT, MASK], RM, REG),
            Form::Compress => (&[field::IMPLICIT, MASK], REG, RM),
            form => return self.select_irregular(value, intrinsic, form),
        };
        let (args, opcode) = self.describe(value, intrinsic);
        let registers: SmallVec<[VReg; 2]> = args[..leading.len()].iter().map(|&arg| self.reg(arg)).collect();
        let may_read_memory = matches!(form_of(intrinsic), Form::Binary | Form::Accumulate)
            && !opcode.encoding.contains(Encoding::ROUNDING);
        let source = if may_read_memory {
            self.vector_source(args[leading.len()], intrinsic)
        } else {
            Source::Register(self.reg(args[leading.len()]))
        };
        let destination = self.reg(value);
        let mut draft = self.draft(opcode).immediate(intrinsic.immediate.into());
        for (&place, &register) in leading.iter().zip(&registers) {
            draft = if place == field::IMPLICIT { draft.tied(register) } else { draft.read(place, register) };
        }
        draft = match source {
            Source::Register(only) if form_of(intrinsic) == Form::UnaryMerging => draft.read(VVVV, only).read(RM, only),
            Source::Register(register) => draft.read(last, register),
            _ => draft.rm(source),
        };
        draft.write(result, destination).done();
    }

    fn select_irregular(&mut self, value: Value, intrinsic: Intrinsic, form: Form) {
        let (args, opcode) = self.describe(value, intrinsic);
        match form {
            Form::Move => self.copy_value(value, args[0]),
            Form::Flags(test) => {
                let cc = self.test_vectors(value, intrinsic, test);
                let result = self.reg(value);
                self.with(Traits::READS_FLAGS | Traits::COMPOUND).emit(Op::Set(cc), &[Operand::write(result)]);
            }
            Form::Bare if args.is_empty() => self.draft(opcode).done(),
            Form::WideMultiply => {
                let [a, b, high, low] = [args[0], args[1], value, value.result(1)].map(|value| self.reg(value));
                self.draft(opcode)
                    .reads_fixed(a, RDX)
                    .read(field::RM, b)
                    .write(field::REG, high)
                    .write(field::VVVV, low)
                    .done();
            }
            Form::WideDivide => {
                let [low, high, divisor, quotient, remainder] =
                    [args[0], args[1], args[2], value, value.result(1)].map(|value| self.reg(value));
                // The runtime decodes a faulting division, and knows no REX2.
                let draft = self.draft(opcode).operand(Operand::read(divisor).with(Constraints::LOW), field::RM);
                draft
                    .reads_fixed(low, RAX)
                    .reads_fixed(high, RDX)
                    .writes_fixed(quotient, RAX)
                    .writes_fixed(remainder, RDX)
                    .done();
            }
            Form::StoreBytes => {
                let [bytes, mask, address] = [args[0], args[1], args[2]].map(|value| self.reg(value));
                self.draft(opcode).read(field::REG, bytes).read(field::RM, mask).reads_fixed(address, RDI).done();
            }
            Form::LoadUnderMask => {
                let address = self.address(args[0], 0);
                let [mask, kept, result] = [args[1], args[2], value].map(|value| self.reg(value));
                self.draft(opcode).tied(kept).memory(address).read(field::MASK, mask).write(field::REG, result).done();
            }
            Form::Gather => self.select_gather(value, &args, opcode, intrinsic.immediate as u8),
            _ => self.select_access(value, args, opcode, form),
        }
    }

    fn select_gather(&mut self, value: Value, args: &[Value], opcode: Opcode, scale: u8) {
        let registers: SmallVec<[VReg; 4]> = args.iter().map(|&arg| self.reg(arg)).collect();
        let (merged, base, index) = match registers[..] {
            [kept, base, index, mask] => (&[kept, mask][..], base, index),
            _ => (&[][..], registers[0], registers[1]),
        };
        let ty = self.function[value].ty;
        // The instruction is invalid if its result is in the register of its indices.
        let result = Operand::write(self.reg(value)).with(Constraints::EARLY_CLOBBER);
        let draft = self.with(Traits::COMPOUND).draft(opcode);
        let draft = merged.iter().fold(draft, |draft, &register| draft.read(field::IMPLICIT, register));
        let draft = draft.memory(Address { base: Base::Reg(base), index, scale, offset: 0 });
        draft.operand(result, field::REG).done_as(|instruction| Op::Gather(instruction, ty));
    }

    /// An intrinsic of which one operand is an address.
    fn select_access(&mut self, value: Value, mut args: SmallVec<[Value; 3]>, opcode: Opcode, form: Form) {
        let address = self.address(args.remove((form == Form::LoadMerging).into()), 0);
        let fields: &[u8] = match form {
            Form::Store => &[field::REG],
            Form::StoreUnderMask => &[field::MASK, field::REG],
            _ => &[field::VVVV, field::REG],
        };
        let registers: SmallVec<[VReg; 2]> = args.iter().map(|&arg| self.reg(arg)).collect();
        let result = (self.function[value].ty != Type::Void).then(|| self.reg(value));
        let draft = self.draft(opcode).memory(address);
        let draft = fields.iter().zip(registers).fold(draft, |draft, (&place, register)| draft.read(place, register));
        result.into_iter().fold(draft, |draft, result| draft.write(field::REG, result)).done();
    }

    /// If a value is a test that only its user needs, sets the flags for it and returns the code that holds if it is true.
    pub(super) fn fused_vector_test(&mut self, value: Value) -> Option<Cc> {
        let intrinsic = self.single_use(value)?.intrinsic()?;
        let Form::Flags(test) = form_of(intrinsic) else { return None };
        Some(self.test_vectors(value, intrinsic, test))
    }

    fn test_vectors(&mut self, value: Value, intrinsic: Intrinsic, test: FlagTest) -> Cc {
        self.code.needs.wide_vectors |= intrinsic.size > Type::V128;
        let (args, opcode) = self.describe(value, intrinsic);
        let a = self.reg(args[0]);
        let b = self.vector_source(args[1], intrinsic);
        self.draft(opcode).read(field::REG, a).rm(b).done();
        match test {
            FlagTest::Zero => Cc::EQUAL,
            FlagTest::Carry => Cc::BELOW,
            FlagTest::NeitherZeroNorCarry => Cc::of(Cond::UGt),
            FlagTest::Float(Cond::Eq) => Cc::ORDERED_EQUAL,
            FlagTest::Float(Cond::Ne) => Cc::ORDERED_EQUAL.negated(),
            FlagTest::Float(cond) => Cc::of(cond.unsigned()),
        }
    }
}
