//! Intrinsics, each selected by its row's recipe.

use smallvec::SmallVec;

use super::super::Arm64;
use super::super::op::{Condition, Op, UNNAMED};
use super::super::registers::v;
use super::{Arg, Number, Update, Write};
use crate::backend::code::{Operand, VReg};
use crate::backend::select::Selector;
use crate::error::{Error, Result};
use crate::ir::Value;
use crate::isa::arm64::intrinsics::{FlagTest, Recipe, Span};
use crate::isa::arm64::opcodes::{Form, Shape};
use crate::simd::{Intrinsic, Meaning};

/// Where the registers that an instruction wants to be consecutive start.
const FIRST_OF_LIST: u8 = 4;

fn recipe(intrinsic: Intrinsic) -> &'static Recipe {
    Recipe::of(intrinsic.row())
}

impl Selector<'_, Arm64> {
    pub(super) fn intrinsic(&mut self, value: Value, intrinsic: Intrinsic) -> Result<()> {
        if intrinsic.meaning() == Some(Meaning::Reinterpret) {
            self.copy_value(value, self.function[value].arg(0));
        } else if let Some(condition) = self.test_by_intrinsic(value) {
            let result = self.reg(value);
            self.set(result, condition);
        } else if !self.write_intrinsic(value, intrinsic) {
            return Err(Error::Declined("an intrinsic's immediate is out of range"));
        }
        Ok(())
    }

    /// If the value is an intrinsic that only sets the flags, writes it, and says how they show its result.
    pub(super) fn test_by_intrinsic(&mut self, value: Value) -> Option<Condition> {
        let intrinsic = self.function[value].intrinsic()?;
        let condition = match recipe(intrinsic).test? {
            FlagTest::Any => Condition::NE,
            FlagTest::First => Condition::MI,
            FlagTest::Last => Condition::LO,
        };
        self.write_intrinsic(value, intrinsic).then_some(condition)
    }

    fn shape_of_intrinsic(&self, value: Value, intrinsic: Intrinsic) -> Shape {
        let recipe = recipe(intrinsic);
        let result = self.function[value].ty;
        let ty = match recipe.span {
            Span::First => self.function[self.function.args(value)[0]].ty,
            _ if result.is_vector() => result,
            _ => intrinsic.size,
        };
        recipe.shape(intrinsic.lane, ty)
    }

    /// Fails if the instruction cannot hold the immediates.
    fn write_intrinsic(&mut self, value: Value, intrinsic: Intrinsic) -> bool {
        let recipe = recipe(intrinsic);
        let shape = self.shape_of_intrinsic(value, intrinsic);
        let form = recipe.form(intrinsic.lane);
        let mut args = SmallVec::<[Arg; Form::MOST_OPERANDS]>::new();
        for (index, letter) in recipe.pattern.bytes().enumerate() {
            let arg = self.intrinsic_operand(value, intrinsic, letter);
            if matches!(arg, Number(number) if !form.accepts_at(index, shape, number)) {
                return false;
            }
            args.push(arg);
        }
        let listed = |operands: SmallVec<[VReg; 4]>, make: fn(VReg) -> Operand| {
            (FIRST_OF_LIST..).zip(operands).map(move |(number, vreg)| make(vreg).fixed(v(number)).field(UNNAMED))
        };
        let mut sources = SmallVec::new();
        let mut results = SmallVec::new();
        if recipe.pattern.contains(['l', 'L']) {
            sources = self.tuple_operand(value, intrinsic).iter().map(|&vector| self.reg(vector)).collect();
        }
        if recipe.pattern.contains(['R', 'L']) {
            results = self.function.results_of(value).map(|result| self.reg(result)).collect();
        }
        self.uses(form, shape, &args);
        listed(sources, Operand::read).chain(listed(results, Operand::write)).for_each(|operand| self.operand(operand));
        let word = self.results(form, shape, &args);
        self.emit(Op::Word(word), &[]);
        true
    }

    /// What a letter of [`Recipe::pattern`] stands for.
    fn intrinsic_operand(&mut self, value: Value, intrinsic: Intrinsic, letter: u8) -> Arg {
        let args = self.function.args(value);
        let [first, second] = intrinsic.immediate.to_le_bytes().map(i64::from);
        match letter {
            b'a'..=b'c' => self.read(args[usize::from(letter - b'a')]),
            b'z' => self.read(args[args.len() - 1]),
            b'A'..=b'C' => Update(self.reg(args[usize::from(letter - b'A')]), self.reg(value)),
            b'r' | b's' => Write(self.reg(value.result(usize::from(letter - b'r')))),
            b'l' | b'R' | b'L' => Number(FIRST_OF_LIST.into()),
            b'i' => Number(first),
            b'j' => Number(second),
            b'k' => Number(first * i64::from(intrinsic.lane.size())),
            b'0' | b'1' => Number((letter - b'0').into()),
            b't' => Arg::Read(self.all_lanes()),
            _ => unreachable!("{intrinsic:?} has an unknown letter in its pattern"),
        }
    }
}

impl<'a> Selector<'a, Arm64> {
    fn tuple_operand(&self, value: Value, intrinsic: Intrinsic) -> &'a [Value] {
        let mut kinds = intrinsic.row().operands.bytes().enumerate();
        let (position, count) = kinds.find(|(_, kind)| kind.is_ascii_digit()).expect("a list comes from a tuple");
        &self.function.args(value)[position..][..usize::from(count - b'0')]
    }
}
