//! What the dominating branches and checks say about integers and pointers, and what follows from it.

use crate::ir::fold::{Knowledge, Range};
use crate::ir::{BinaryOp, Cond, Conversion, Function, Op, Table, Type, Value};

const NOTHING: u32 = u32::MAX;
/// How many definitions deep a range is worked out.
const RANGE_DEPTH: u32 = 2;
/// How many steps a chain of inequalities may take.
const PROOF_DEPTH: u32 = 3;
/// How many of a value's newest relations are looked at.
const MOST_RELATIONS: usize = 6;

/// What is known about one value by itself.
#[derive(Clone, Copy)]
pub struct Summary {
    pub range: Range,
    pub non_zero: bool,
}

impl Summary {
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self { range: self.range.union(other.range), non_zero: self.non_zero && other.non_zero }
    }
}

struct Fact {
    subject: Value,
    /// What is known of the subject, with all that the older facts say.
    summary: Summary,
    /// A comparison that holds, with the subject on its left and this value on its right.
    relation: Option<(Cond, Value)>,
    older: u32,
}

pub struct Facts {
    facts: Vec<Fact>,
    newest: Table<Value, u32>,
}

/// The ways in which two integers can be ordered, one bit each.
mod order {
    use crate::ir::Cond;

    const EQUAL: u8 = 1;
    const LESS_BELOW: u8 = 1 << 1;
    const LESS_ABOVE: u8 = 1 << 2;
    const GREATER_BELOW: u8 = 1 << 3;
    const GREATER_ABOVE: u8 = 1 << 4;
    pub const SAME_SIGN: u8 = EQUAL | LESS_BELOW | GREATER_ABOVE;
    pub const ANY: u8 = SAME_SIGN | LESS_ABOVE | GREATER_BELOW;

    pub fn allowed_by(cond: Cond) -> u8 {
        let less = LESS_BELOW | LESS_ABOVE;
        let below = LESS_BELOW | GREATER_BELOW;
        match cond {
            Cond::Eq => EQUAL,
            Cond::Ne => ANY & !EQUAL,
            Cond::Lt => less,
            Cond::Le => less | EQUAL,
            Cond::Gt => ANY & !(less | EQUAL),
            Cond::Ge => ANY & !less,
            Cond::ULt => below,
            Cond::ULe => below | EQUAL,
            Cond::UGt => ANY & !(below | EQUAL),
            Cond::UGe => ANY & !below,
        }
    }
}

impl Knowledge for Facts {
    #[inline]
    fn narrow(&self, _: &Function, value: Value, range: Range) -> Range {
        self.newest(value).map_or(range, |fact| range.such_that(Cond::Eq, fact.summary.range))
    }
}

impl Facts {
    pub fn new(function: &Function) -> Self {
        Self {
            facts: Vec::with_capacity(function.order.len() * 4 + 4),
            newest: Table::filled(NOTHING, function.insts.len()),
        }
    }

    pub fn mark(&self) -> usize {
        self.facts.len()
    }

    #[inline]
    pub fn forget_since(&mut self, mark: usize) {
        for fact in self.facts[mark..].iter().rev() {
            self.newest[fact.subject] = fact.older;
        }
        self.facts.truncate(mark);
    }

    #[inline]
    fn newest(&self, value: Value) -> Option<&Fact> {
        self.facts.get(*self.newest.get(value)? as usize)
    }

    #[inline]
    fn relations(&self, value: Value) -> impl Iterator<Item = (Cond, Value)> {
        let facts = std::iter::successors(self.newest(value), |fact| self.facts.get(fact.older as usize));
        facts.take(MOST_RELATIONS).filter_map(|fact| fact.relation)
    }

    #[inline]
    pub fn range(&self, function: &Function, value: Value) -> Range {
        match function[value].op {
            Op::Int(number) => Range::new(number, number),
            _ if function[value].ty.is_gc() => Range::of_type(Type::I64),
            _ => Range::given(function, value, RANGE_DEPTH, self),
        }
    }

    #[inline]
    pub fn is_non_zero(&self, function: &Function, value: Value) -> bool {
        function.is_non_null(value) || self.newest(value).is_some_and(|fact| fact.summary.non_zero)
    }

    #[inline]
    pub fn summary(&self, function: &Function, value: Value) -> Summary {
        Summary { range: self.range(function, value), non_zero: self.is_non_zero(function, value) }
    }

    /// Adds a fact, unless the subject is a constant. `summary` must include what is known already.
    #[inline]
    pub fn record(&mut self, function: &Function, subject: Value, summary: Summary, relation: Option<(Cond, Value)>) {
        if !function[subject].is_floating() {
            let older = std::mem::replace(&mut self.newest[subject], self.facts.len() as u32);
            self.facts.push(Fact { subject, summary, relation, older });
        }
    }

    pub fn assume_non_null(&mut self, function: &Function, pointer: Value) {
        let range = self.newest(pointer).map_or(Range::of_type(Type::I64), |fact| fact.summary.range);
        self.record(function, pointer, Summary { range, non_zero: true }, None);
    }

    pub fn assume(&mut self, function: &Function, cond: Cond, a: Value, b: Value) {
        if !function[a].ty.is_integer() {
            return;
        }
        if function[a].ty.is_gc() && function.as_int(b) == Some(0) {
            let summary = Summary {
                range: Range::of_type(Type::I64),
                non_zero: cond == Cond::Ne || self.is_non_zero(function, a),
            };
            return self.record(function, a, summary, Some((cond, b)));
        }
        let left = self.summary(function, a);
        let right = self.summary(function, b);
        let narrowed = |own: Summary, cond: Cond, other: Summary| Summary {
            range: own.range.such_that(cond, other.range),
            non_zero: own.non_zero
                || (cond == Cond::Ne && other.range == Range::new(0, 0))
                || (cond == Cond::Eq && other.non_zero),
        };
        self.record(function, a, narrowed(left, cond, right), Some((cond, b)));
        if !function[b].is_floating() {
            self.record(function, b, narrowed(right, cond.swapped(), left), Some((cond.swapped(), a)));
        }
    }

    /// The outcome of a comparison, if the facts settle it.
    pub fn decide(&self, function: &Function, cond: Cond, a: Value, b: Value) -> Option<bool> {
        if !function[a].ty.is_integer() {
            return None;
        }
        // With no fact about the operand, this would find nothing that folding has not.
        let is_opaque = matches!(function[a].op, Op::Load { .. } | Op::Call(_) | Op::Param(_) | Op::BlockParam);
        if is_opaque && function[b].is_floating() && self.newest(a).is_none() {
            return None;
        }
        let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
        if is_equality && function.as_int(b) == Some(0) && self.is_non_zero(function, a) {
            return Some(cond == Cond::Ne);
        }
        let left = self.range(function, a);
        let right = self.range(function, b);
        if let Some(outcome) = left.compare(cond, right) {
            return Some(outcome);
        }
        let same_sign = left.low >= 0 && right.low >= 0;
        let stated = self.relations(a).filter(|&(_, other)| function.same_value(other, b));
        let start = if same_sign { order::SAME_SIGN } else { order::ANY };
        let possible = stated.fold(start, |possible, (known, _)| possible & order::allowed_by(known));
        let wanted = order::allowed_by(cond);
        if possible & wanted == 0 || possible & !wanted == 0 {
            return Some(possible & wanted != 0);
        } else if is_equality || function[a].ty.is_gc() {
            return None;
        } else if function[b].is_floating() {
            return (cond == Cond::UGt && self.is_above(function, a, function.as_int(b)?)).then_some(true);
        }
        // Only the outcomes in which a check passes are worth a search.
        let (gap, outcome) = match cond {
            Cond::ULt | Cond::UGe => (1, cond == Cond::ULt),
            Cond::ULe | Cond::UGt => (0, cond == Cond::ULe),
            _ => return None,
        };
        (left.low >= 0 && self.at_most(function, a, gap, b, PROOF_DEPTH)).then_some(outcome)
    }

    /// Whether a value of unknown sign, such as a span's length, has passed the range check of a subscript no lower than this.
    fn is_above(&self, function: &Function, value: Value, subscript: i64) -> bool {
        let covers = |other: Value| function.as_int(other).is_some_and(|checked| checked as u64 >= subscript as u64);
        self.relations(value).any(|(cond, other)| cond == Cond::UGt && covers(other))
    }

    /// Whether `a + gap <= b` can be shown, with no wrapping.
    fn at_most(&self, function: &Function, a: Value, gap: i64, b: Value, depth: u32) -> bool {
        if a == b {
            return gap <= 0;
        }
        let range = |value: Value| self.range(function, value);
        if range(a).high.checked_add(gap).is_some_and(|high| high <= range(b).low) {
            return true;
        } else if depth == 0 {
            return false;
        }
        let via = |bound: Value, more: i64| {
            gap.checked_add(more).is_some_and(|gap| self.at_most(function, bound, gap, b, depth - 1))
        };
        let stated = self.relations(a).any(|(cond, other)| match cond {
            _ if function[other].is_floating() => false,
            Cond::Lt | Cond::Le | Cond::Eq => via(other, -i64::from(cond == Cond::Lt)),
            Cond::ULt | Cond::ULe => range(other).low >= 0 && via(other, -i64::from(cond == Cond::ULt)),
            _ => false,
        });
        let inst = &function[a];
        let is_natural = |operand: usize| range(inst.arg(operand)).low >= 0;
        stated
            || match inst.op {
                // Wrapping upwards only makes a sum smaller.
                Op::Binary(BinaryOp::Add) if let Some(step) = function.as_int(inst.arg(1)) => {
                    let lowest = range(inst.arg(0)).low.checked_add(step);
                    (step > 0 || lowest.is_some_and(|low| low >= Range::of_type(inst.ty).low)) && via(inst.arg(0), step)
                }
                Op::Binary(BinaryOp::Sub) => {
                    is_natural(0) && is_natural(1) && via(inst.arg(0), -range(inst.arg(1)).low)
                }
                Op::Binary(BinaryOp::Rem | BinaryOp::URem) => is_natural(1) && via(inst.arg(1), -1),
                Op::Binary(BinaryOp::And) => (0..2).any(|side| is_natural(side) && via(inst.arg(side), 0)),
                Op::Binary(BinaryOp::Shr | BinaryOp::UShr | BinaryOp::UDiv) | Op::Convert(Conversion::ZeroExtend) => {
                    is_natural(0) && via(inst.arg(0), 0)
                }
                _ => false,
            }
    }

    /// Notes that `a - b` is not negative, if they are known to lie in order above zero.
    pub fn note_difference(&mut self, function: &Function, difference: Value, a: Value, b: Value) {
        let Some((cond, _)) = self.relations(b).find(|&(_, other)| other == a) else { return };
        let upper = self.range(function, a);
        let lower = self.range(function, b);
        let in_order = match cond {
            Cond::Lt | Cond::Le => lower.low >= 0,
            Cond::ULt | Cond::ULe => upper.low >= 0,
            _ => false,
        };
        if in_order {
            let range = Range::new(matches!(cond, Cond::Lt | Cond::ULt).into(), upper.high.max(1));
            self.record(function, difference, Summary { range, non_zero: false }, None);
        }
    }
}
