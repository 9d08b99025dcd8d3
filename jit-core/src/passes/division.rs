//! Replaces integer division by a constant with a multiplication by its reciprocal.
//!
//! See Granlund and Montgomery, "Division by Invariant Integers using Multiplication".

use crate::ir::BinaryOp::{self, Add, And, Div, Mul, MulHigh, Rem, Shr, Sub, UDiv, UMulHigh, URem, UShr};
use crate::ir::fold::unsigned;
use crate::ir::{Block, Builder, Cond, Conversion, Function, Op, Type, UnaryOp, Value};
use crate::session::{Events, Session};

#[derive(Clone, Copy, PartialEq)]
struct Division {
    dividend: Value,
    divisor: i64,
    signed: bool,
}

pub fn run(function: &mut Function, session: &mut Session) {
    if !function.has_divisions {
        return;
    }
    for position in 0..function.order.len() {
        if mask_divisibility_test(function, function.order[position]) {
            session.events |= Events::MASKED_REMAINDERS;
        }
    }
    for position in 0..function.order.len() {
        let block = function.order[position];
        // In rare code, the division instruction is kept because it is shorter.
        if function.blocks[block].weight == 0.0 {
            continue;
        }
        let mut last = None;
        for value in std::mem::take(&mut function.blocks[block].insts) {
            function.resolve_args(value);
            let Some(division) = Division::of(function, value) else {
                function.blocks[block].insts.push(value);
                continue;
            };
            let inst = function[value];
            let first_new = function.insts.next_key();
            let mut expander = Expander { builder: Builder { function, block }, ty: inst.ty };
            let quotient = match last {
                Some((earlier, quotient)) if earlier == division => quotient,
                _ => expander.quotient(division),
            };
            last = Some((division, quotient));
            let is_remainder = matches!(inst.op, Op::Binary(Rem | URem));
            let result = if is_remainder { expander.remainder(division, quotient) } else { quotient };
            function.inherit_position(first_new, value);
            function.alias(value, result);
        }
    }
    function.resolve_aliases();
}

/// Whether a remainder by a power of two is zero does not depend on the sign. The remainder may then go unused.
/// Returns whether the block ended in such a test.
fn mask_divisibility_test(function: &mut Function, block: Block) -> bool {
    let insts = &function.blocks[block].insts;
    let Some(&test) = insts.last() else { return false };
    if let Op::Compare(Cond::Eq | Cond::Ne) = function[test].op
        && function.as_int(function[test].arg(1)) == Some(0)
        && let Some((dividend, divisor @ 2..)) = function.with_constant(function[test].arg(0), Rem)
        && divisor.count_ones() == 1
    {
        function.blocks[block].insts.pop();
        let ty = function[dividend].ty;
        function.args_mut(test)[0] =
            Expander { builder: Builder { function, block }, ty }.by(And, dividend, divisor - 1);
        function.blocks[block].insts.push(test);
        return true;
    }
    false
}

impl Division {
    /// Divisors that may throw, and those of the greatest magnitudes, are left to the machine.
    fn of(function: &Function, value: Value) -> Option<Self> {
        let inst = &function[value];
        let Op::Binary(op @ (Div | UDiv | Rem | URem)) = inst.op else { return None };
        let divisor = function.as_int(inst.arg(1))?;
        let signed = matches!(op, Div | Rem);
        let magnitude = if signed { divisor.unsigned_abs() } else { unsigned(inst.ty, divisor) };
        (2..=unsigned(inst.ty, -1) / 2).contains(&magnitude).then_some(Self { dividend: inst.arg(0), divisor, signed })
    }
}

/// The least shift, from `width`, whose multiplier divides every number of `precision` bits exactly.
fn reciprocal(divisor: u64, width: u32, precision: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let candidates = (width..u128::BITS).map(|shift| ((1 << shift) / divisor + 1, shift));
    let mut exact =
        candidates.filter(|&(multiplier, shift)| multiplier * divisor - (1 << shift) <= 1 << (shift - precision));
    exact.next().expect("the error is below the divisor, which is below 2^63")
}

struct Expander<'f> {
    builder: Builder<'f>,
    ty: Type,
}

impl Expander<'_> {
    fn width(&self) -> u32 {
        self.ty.size() * u8::BITS
    }

    fn apply(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.builder.binary(op, self.builder.function[a].ty, a, b)
    }

    fn by(&mut self, op: BinaryOp, a: Value, constant: i64) -> Value {
        let ty = if matches!(op, Shr | UShr) { Type::I32 } else { self.builder.function[a].ty };
        let constant = self.builder.function.int(ty, constant);
        self.apply(op, a, constant)
    }

    fn quotient(&mut self, Division { dividend, divisor, signed }: Division) -> Value {
        let magnitude = divisor.unsigned_abs();
        let quotient = match signed {
            false => return self.unsigned_quotient(dividend, magnitude),
            true if magnitude.is_power_of_two() => {
                let rounded = self.towards_zero(dividend, magnitude.trailing_zeros());
                self.by(Shr, rounded, magnitude.trailing_zeros().into())
            }
            true => self.signed_quotient(dividend, magnitude),
        };
        if divisor < 0 { self.builder.unary(UnaryOp::Neg, quotient) } else { quotient }
    }

    fn remainder(&mut self, Division { dividend, divisor, .. }: Division, quotient: Value) -> Value {
        let product = match self.builder.function.with_constant(quotient, Shr) {
            Some((rounded, count)) if divisor == 1 << count => self.by(And, rounded, -divisor),
            _ => self.by(Mul, quotient, divisor),
        };
        self.apply(Sub, dividend, product)
    }

    /// Adds to a negative dividend what makes a shift by `exponent` round up.
    fn towards_zero(&mut self, dividend: Value, exponent: u32) -> Value {
        let sign = if exponent == 1 { dividend } else { self.by(Shr, dividend, (self.width() - 1).into()) };
        let bias = self.by(UShr, sign, (self.width() - exponent).into());
        self.apply(Add, dividend, bias)
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let width = self.width();
        let (multiplier, shift) = reciprocal(divisor, width, width - 1);
        let floor = if self.ty == Type::I32 {
            let wide = self.builder.convert(Conversion::SignExtend, Type::I64, dividend);
            let product = self.by(Mul, wide, multiplier as i64);
            let shifted = self.by(Shr, product, shift.into());
            self.builder.convert(Conversion::Truncate, Type::I32, shifted)
        } else {
            let high = self.by(MulHigh, dividend, multiplier as i64);
            // A multiplier with its top bit set was taken as 2^64 less.
            let high = if (multiplier as i64) < 0 { self.apply(Add, high, dividend) } else { high };
            self.by(Shr, high, (shift - width).into())
        };
        let negative = self.by(UShr, dividend, (width - 1).into());
        self.apply(Add, floor, negative)
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let width = self.width();
        let (multiplier, shift) = reciprocal(divisor, width, width);
        let fits = multiplier >> width == 0;
        if self.ty == Type::I32 {
            let wide = self.builder.convert(Conversion::ZeroExtend, Type::I64, dividend);
            let quotient = if fits {
                let product = self.by(Mul, wide, multiplier as i64);
                self.by(UShr, product, shift.into())
            } else {
                self.by(UMulHigh, wide, (multiplier << (u64::BITS - shift)) as i64)
            };
            return self.builder.convert(Conversion::Truncate, Type::I32, quotient);
        }
        let high = self.by(UMulHigh, dividend, multiplier as i64);
        if fits {
            return self.by(UShr, high, (shift - width).into());
        }
        // Half of `high + dividend`, which would overflow.
        let difference = self.apply(Sub, dividend, high);
        let half = self.by(UShr, difference, 1);
        let mean = self.apply(Add, half, high);
        self.by(UShr, mean, (shift - width - 1).into())
    }
}
