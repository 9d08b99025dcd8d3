//! What value numbering does with each kind of instruction.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::Walk;
use super::memory::Key;
use super::table::{hash_of, mix};
use crate::analysis::{Access, Areas};
use crate::ir::fold::{self, Folded, NULL_PAGE_BYTES, Range, reinterpretation};
use crate::ir::{BinaryOp, CallFlags, CallId, Conversion, Flags, Function, Inst, Op, Type, Value};

/// An available expression: an earlier instruction that dominates the current one.
pub struct Available {
    value: Value,
    /// The walk's count of calls at the time.
    calls: u32,
}

impl Walk<'_> {
    /// Visits an instruction, and returns whether it stays in its block.
    #[inline(always)]
    pub(super) fn visit_inst(&mut self, value: Value) -> bool {
        self.function.resolve_args(value);
        match self.function[value].op {
            Op::Param(_) => true,
            Op::Call(call) => self
                .call(value, call)
                .filter(|_| self.may_replace(value))
                .is_none_or(|folded| self.apply(value, folded)),
            _ => self.simplify(value),
        }
    }

    #[inline(always)]
    fn simplify(&mut self, value: Value) -> bool {
        loop {
            let inst = self.function[value];
            // If folding is refused, `improve` must still record what the instruction does.
            let folded = fold::step(self.function, &inst).filter(|_| self.may_replace(value));
            let Some(folded) = folded.or_else(|| self.improve(value, &inst).filter(|_| self.may_replace(value))) else {
                return true;
            };
            if !self.apply(value, folded) {
                return false;
            }
        }
    }

    #[inline(always)]
    fn may_replace(&mut self, value: Value) -> bool {
        let function = &*self.function;
        self.decisions.allow(|| match function[value].op {
            Op::Check { .. } | Op::NullCheck => format!("removal of the check {}", function.describe(value)),
            _ => format!("fold of {}", function.describe(value)),
        })
    }

    /// Replaces an instruction as `folded` says. Returns whether there is still an instruction in its place.
    #[inline]
    fn apply(&mut self, value: Value, folded: Folded) -> bool {
        match folded {
            Folded::Inst(simpler) => {
                self.function.insts[value] = simpler;
                return true;
            }
            Folded::Value(result) => self.function.alias(value, result),
            Folded::Nothing => {}
        }
        false
    }

    /// Looks for a replacement that the facts or earlier instructions allow. If there is none, records what the
    /// instruction does to them.
    #[inline(always)]
    fn improve(&mut self, value: Value, inst: &Inst) -> Option<Folded> {
        match inst.op {
            // Never shared: the back end joins a comparison to its branch.
            Op::Compare(cond) => {
                let holds = self.facts.decide(self.function, cond, inst.arg(0), inst.arg(1))?;
                Some(Folded::Value(self.function.int(Type::I32, holds.into())))
            }
            Op::Check { cond, .. } => {
                if self.facts.decide(self.function, cond, inst.arg(0), inst.arg(1)) == Some(true) {
                    return Some(Folded::Nothing);
                }
                self.facts.assume(self.function, cond, inst.arg(0), inst.arg(1));
                None
            }
            Op::NullCheck => self.dereference(inst.arg(0), 0).then_some(Folded::Nothing),
            Op::Load { .. } | Op::LoadLocal { .. } => self.load(value, inst),
            Op::Store { .. } | Op::StoreLocal { .. } | Op::Copy { .. } | Op::Zero { .. } => self.store(value),
            Op::Binary(BinaryOp::Sub) => self.share(value).or_else(|| {
                self.facts.note_difference(self.function, value, inst.arg(0), inst.arg(1));
                None
            }),
            _ if inst.is_pure() => self.weaken(inst).or_else(|| self.share(value)),
            _ => {
                self.memory.clobber(Areas::written_by(self.function, value));
                None
            }
        }
    }

    /// Whether an address is known not to be null. From here on it is, if an access at `offset` shows that.
    #[inline]
    fn dereference(&mut self, address: Value, offset: i32) -> bool {
        let known = self.facts.is_non_zero(self.function, address);
        if !known && (0..NULL_PAGE_BYTES).contains(&offset) {
            self.facts.assume_non_null(self.function, address);
        }
        known
    }

    fn drop_needless_faults(&mut self, value: Value) {
        let inst = self.function[value];
        let mut review = |operand: usize, offset: i32, fault: Flags| {
            if inst.flags.contains(fault) && self.dereference(inst.arg(operand), offset) {
                self.function.insts[value].flags -= fault;
            }
        };
        match inst.op {
            Op::Store { offset, .. } | Op::Zero { offset, .. } => {
                review(0, offset, Flags::MAY_FAULT);
            }
            Op::Copy { destination_offset, source_offset, .. } if inst.arg(0) != inst.arg(1) => {
                review(0, destination_offset, Flags::MAY_FAULT);
                review(1, source_offset, Flags::SOURCE_MAY_FAULT);
            }
            _ => {}
        }
    }

    fn load(&mut self, value: Value, inst: &Inst) -> Option<Folded> {
        let (Op::Load { ty, offset } | Op::LoadLocal { ty, offset, .. }) = inst.op else { return None };
        if inst.flags.contains(Flags::MAY_FAULT) && self.dereference(inst.arg(0), offset) {
            self.function.insts[value].flags -= Flags::MAY_FAULT;
        }
        if inst.flags.contains(Flags::VOLATILE) {
            self.memory.clobber(Areas::written_by(self.function, value));
            return None;
        }
        let access = Access::of(self.function, value)?;
        let key = Key::new(self.function, access);
        if let Some(contents) = self.memory.contents(self.function, &key) {
            let is_number = |ty: Type| ty.is_float() || matches!(ty, Type::I32 | Type::I64);
            match reinterpretation(self.function, contents, ty) {
                None => return Some(self.reuse(contents, inst.flags)),
                Some(conversion) if is_number(self.function[contents].ty) && is_number(inst.ty) => {
                    return Some(Folded::Inst(Inst::new(Op::Convert(conversion), inst.ty, [contents])));
                }
                Some(_) => {}
            }
        }
        if self.memory.is_still_zero(self.function, &access) {
            return Some(Folded::Value(self.function.zero(ty)));
        }
        self.memory.remember_at(key, value);
        None
    }

    /// `earlier` in place of an instruction, keeping what that one's flags say about the result.
    fn reuse(&mut self, earlier: Value, flags: Flags) -> Folded {
        let news = flags - self.function[earlier].flags;
        if news.contains(Flags::NON_NULL) {
            self.facts.assume_non_null(self.function, earlier);
        }
        if news.contains(Flags::LENGTH) && self.function[earlier].ty == Type::I32 {
            self.facts.assume(self.function, crate::ir::Cond::Ge, earlier, self.zero);
        }
        Folded::Value(earlier)
    }

    fn store(&mut self, value: Value) -> Option<Folded> {
        self.drop_needless_faults(value);
        let inst = self.function[value];
        let access = Access::of(self.function, value)?;
        if inst.flags.contains(Flags::VOLATILE) {
            self.memory.clobber(Areas::written_by(self.function, value));
            return None;
        }
        let clears = match inst.op {
            Op::Store { .. } => matches!(self.function[inst.arg(1)].op, Op::Int(0) | Op::Float(0)),
            op => matches!(op, Op::Zero { .. }),
        };
        if clears && self.memory.is_still_zero(self.function, &access) {
            return Some(Folded::Nothing);
        }
        self.memory.write(access);
        match inst.op {
            Op::Store { .. } => self.memory.remember(self.function, access, inst.arg(1)),
            Op::StoreLocal { .. } => self.memory.remember(self.function, access, inst.arg(0)),
            _ => {}
        }
        None
    }

    fn call(&mut self, value: Value, call: CallId) -> Option<Folded> {
        let data = &self.function.calls[call];
        if data.flags.contains(CallFlags::IDEMPOTENT)
            && data.results.len() <= 1
            && let Some(shared) = self.share(value)
        {
            return Some(shared);
        }
        self.calls += 1;
        self.memory.clobber(Areas::written_by_call(self.function, &self.function[value], call));
        if self.function.calls[call].flags.contains(CallFlags::ALLOCATES) {
            let length = self.function.args(value).get(1).copied().and_then(|length| self.narrowed(length));
            self.memory.allocate(self.function, value, length);
        }
        None
    }

    /// The low half of an `I64`, if that takes no instruction.
    fn narrowed(&mut self, wide: Value) -> Option<Value> {
        match fold::simplify(self.function, Inst::new(Op::Convert(Conversion::Truncate), Type::I32, [wide])) {
            Folded::Value(narrow) => Some(narrow),
            _ => None,
        }
    }

    /// A cheaper operation that does as well for the values that can occur here.
    fn weaken(&mut self, inst: &Inst) -> Option<Folded> {
        let range = |operand: usize| self.facts.range(self.function, inst.arg(operand));
        let op = match inst.op {
            Op::Convert(Conversion::SignExtend) if range(0).low >= 0 => Op::Convert(Conversion::ZeroExtend),
            Op::Convert(Conversion::Normalize(ty)) if range(0).within(Range::of_type(ty)) => {
                return Some(Folded::Value(inst.arg(0)));
            }
            Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem))
                if !inst.ty.is_float() && range(0).low >= 0 && range(1).low >= 0 =>
            {
                Op::Binary(if op == BinaryOp::Div { BinaryOp::UDiv } else { BinaryOp::URem })
            }
            Op::Checked { op, signed } if Range::cannot_overflow(op, signed, inst.ty, range(0), range(1)) => {
                Op::Binary(op)
            }
            _ => return None,
        };
        let mut weaker = *inst;
        weaker.op = op;
        Some(Folded::Inst(weaker))
    }

    /// An earlier instruction with the same operation and operands. If there is none, this one becomes available.
    fn share(&mut self, value: Value) -> Option<Folded> {
        let function = &*self.function;
        let hash = hash_inst(function, &function[value]);
        let found = self.available.find(hash, |earlier| is_same_inst(function, earlier.value, value));
        match found.filter(|earlier| earlier.calls == self.calls || !is_cheaper_than_keeping(function, value)) {
            Some(_) if function[value].ty == Type::Void => Some(Folded::Nothing),
            Some(earlier) => Some(self.reuse(earlier.value, function[value].flags)),
            None if matches!(function[value].op, Op::Intrinsic(_)) && function.results_of(value).count() > 1 => None,
            None => {
                self.available.insert(hash, Available { value, calls: self.calls });
                None
            }
        }
    }
}

/// Whether computing the value again costs less than holding it across a call.
fn is_cheaper_than_keeping(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Binary(BinaryOp::Add) => function[value].ty.is_gc() && function[function[value].arg(1)].is_floating(),
        Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend) => true,
        _ => false,
    }
}

#[inline]
fn hash_inst(function: &Function, inst: &Inst) -> u32 {
    let mut hasher = FxHasher::default();
    match inst.op {
        Op::Call(call) => function.calls[call].callee.hash(&mut hasher),
        Op::Binary(op) => op.hash(&mut hasher),
        op => op.hash(&mut hasher),
    }
    // A sum, so that the order of the operands makes no difference.
    let mut operands = 0u32;
    function.for_each_arg(inst, |arg, definition| operands = operands.wrapping_add(mix(0, hash_of(arg, definition))));
    mix(hasher.finish() as u32, operands)
}

fn is_same_inst(function: &Function, a: Value, b: Value) -> bool {
    let left = function.args(a);
    let right = function.args(b);
    let same = |(&x, &y): (&Value, &Value)| function.same_value(x, y);
    let commutes = matches!(function[a].op, Op::Binary(op) if op.is_commutative());
    function.same_operation(a, b)
        && left.len() == right.len()
        && (left.iter().zip(right).all(same) || (commutes && left.iter().rev().zip(right).all(same)))
}
