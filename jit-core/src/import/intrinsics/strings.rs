//! A string's length and characters, and the comparison of a string or a span with a short literal.

use jit_ee::ModuleHandle;

use super::Expanded;
use super::memory::SPAN_LENGTH_OFFSET;
use crate::import::Importer;
use crate::import::calls::CallSite;
use crate::import::stack::{Item, Known};
use crate::import::types::Ty;
use crate::ir::{BinaryOp, Block, Cond, Conversion, Edge, Flags, Inst, Op, Place, Type, Value};

const FIRST_CHAR_OFFSET: i32 = 12;
const CHAR_BYTES: i32 = 2;
/// In characters. A longer literal is left to the framework's vectorised code.
const LONGEST_UNROLLED_LITERAL: usize = 16;
/// Of `StringComparison`.
const ORDINAL: i64 = 4;
const ORDINAL_IGNORE_CASE: i64 = 5;
/// What an ASCII letter has in lower case and lacks in upper case.
const CASE_BIT: u16 = 0x20;

/// The span that was last made of a literal.
#[derive(Clone, Copy)]
pub struct LiteralSpan {
    place: Place,
    /// The span is unchanged for as long as this store ends the current block.
    last_store: Value,
    module: ModuleHandle,
    token: u32,
}

/// What of the text must match the literal.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Whole,
    Start,
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Case {
    Matters,
    Ignored,
}

struct Comparison {
    part: Part,
    case: Case,
    literal: Vec<u16>,
}

impl Importer<'_, '_, '_> {
    pub(super) fn expand_string(&mut self, method: &str, site: &CallSite) -> Expanded {
        match method {
            "get_Length" => {
                if let Known::Literal { module, token } = self.peek(0)?.known()
                    && let Some(length) = self.runtime.get_string_literal(module, token, &mut [], 0)
                {
                    return self.answer(1, length.into());
                }
                let length = self.pop_object().map(|string| self.length_of(string))?;
                self.produce(length)
            }
            "get_Chars" => {
                let index = self.pop_as(Type::I32)?;
                let string = self.pop_object()?;
                let length = self.length_of(string);
                let address = self.checked_element(string, length, index, Type::U16.size(), FIRST_CHAR_OFFSET)?;
                let place = self.dereference(address, 0).checked();
                let character = self.read(place, Type::U16.into());
                self.produce(character)
            }
            "op_Implicit" => self.span_of_literal(site),
            // With no `StringComparison`, these go by the culture.
            "StartsWith" | "EndsWith" if site.argument_count() == 2 => Ok(false),
            _ => self.compare_string(method, site),
        }
    }

    pub(super) fn expand_memory_extension(&mut self, method: &str, site: &CallSite) -> Expanded {
        if method == "AsSpan" { self.span_of_literal(site) } else { self.compare_span(method, site) }
    }

    fn span_of_literal(&mut self, site: &CallSite) -> Expanded {
        let (1, true, Ok(Item::Value(string, Known::Literal { module, token }))) =
            (site.argument_count(), self.session.optimize, self.peek(0))
        else {
            return Ok(false);
        };
        let (Ty::Struct(span), Some(length)) =
            (self.result_of(&site.info.sig)?.0, self.runtime.get_string_literal(module, token, &mut [], 0))
        else {
            return Ok(false);
        };
        self.pop()?;
        let characters = self.function.place(string, FIRST_CHAR_OFFSET, Flags::empty());
        let start = self.emit().address_of(characters);
        let length = self.function.int(Type::I32, length.into());
        let (place, item) = self.make_span(span, start, length);
        let last_store = self.function.blocks[self.block].insts.last().copied();
        self.literal_span = last_store.map(|last_store| LiteralSpan { place, last_store, module, token });
        self.produce(item)
    }

    /// What a call asks of the literal, if it can be done in place.
    fn comparison(&mut self, method: &str, site: &CallSite, module: ModuleHandle, token: u32) -> Option<Comparison> {
        let part = match method {
            "Equals" | "SequenceEqual" => Part::Whole,
            "StartsWith" => Part::Start,
            "EndsWith" => Part::End,
            _ => return None,
        };
        let case = match (site.argument_count(), self.peek(0).ok()?) {
            (2, _) => Case::Matters,
            (3, Item::Value(kind, _)) if self.function.as_int(kind) == Some(ORDINAL) => Case::Matters,
            (3, Item::Value(kind, _)) if self.function.as_int(kind) == Some(ORDINAL_IGNORE_CASE) => Case::Ignored,
            _ => return None,
        };
        (self.session.optimize && self.frame.weight > 0.0).then_some(())?;
        let mut buffer = [0; LONGEST_UNROLLED_LITERAL];
        let length = self.runtime.get_string_literal(module, token, &mut buffer, 0)?;
        let literal = buffer.get(..length as usize)?.to_vec();
        let is_ascii = || literal.iter().all(|&unit| u8::try_from(unit).is_ok_and(|byte| byte.is_ascii()));
        (case == Case::Matters || is_ascii()).then_some(())?;
        let allowed = self.session.decisions.allow(|| format!("comparison in place with the literal {token:#x}"));
        allowed.then_some(Comparison { part, case, literal })
    }

    fn compare_string(&mut self, method: &str, site: &CallSite) -> Expanded {
        let first = self.top(site.argument_count())?;
        let is_static = !site.info.sig.has_this();
        let (text, module, token) = match self.stack[first..] {
            [text, Item::Value(_, Known::Literal { module, token }), ..] => (text, module, token),
            [Item::Value(_, Known::Literal { module, token }), text, ..] if is_static => (text, module, token),
            _ => return Ok(false),
        };
        let Some(comparison) = self.comparison(method, site, module, token) else { return Ok(false) };
        self.stack.truncate(first);
        let string = self.value_of(text).and_then(|string| self.coerce(string, Type::Ref))?;
        let join = self.function.new_block(self.region(), self.frame.weight);
        if is_static {
            let null = self.function.int(Type::Ref, 0);
            let is_present = self.emit().compare(Cond::Ne, string, null);
            self.answer_no_unless(is_present, join);
        }
        let length = self.length_of(string);
        self.compare_characters(&comparison, string, FIRST_CHAR_OFFSET, length, join)
    }

    fn compare_span(&mut self, method: &str, site: &CallSite) -> Expanded {
        let first = self.top(site.argument_count())?;
        let last = self.function.blocks[self.block].insts.last();
        let (Some(literal), &[Item::Struct { place: text, .. }, Item::Struct { place, owned: true, .. }, ..]) =
            (self.literal_span.filter(|span| Some(&span.last_store) == last), &self.stack[first..])
        else {
            return Ok(false);
        };
        let comparison = (place == literal.place).then(|| self.comparison(method, site, literal.module, literal.token));
        let Some(comparison) = comparison.flatten() else { return Ok(false) };
        self.stack.truncate(first);
        let start = self.emit().load(text, Type::ByRef);
        let length = self.emit().load(text.at(SPAN_LENGTH_OFFSET), Type::I32);
        let join = self.function.new_block(self.region(), self.frame.weight);
        self.compare_characters(&comparison, start, 0, length, join)
    }

    /// Compares the `length` characters at `offset` from `base`, and goes on in `join` with the answer.
    fn compare_characters(
        &mut self,
        comparison: &Comparison,
        base: Value,
        offset: i32,
        length: Value,
        join: Block,
    ) -> Expanded {
        let result = self.function.new_block_param(join, Type::I32);
        let expected = self.function.int(Type::I32, comparison.literal.len() as i64);
        let mut same =
            self.emit().compare(if comparison.part == Part::Whole { Cond::Eq } else { Cond::Ge }, length, expected);
        if !comparison.literal.is_empty() {
            self.answer_no_unless(same, join);
            let mut place = self.function.place(base, offset, Flags::empty());
            if comparison.part == Part::End {
                let mut emit = self.emit();
                let skipped = emit.binary(BinaryOp::Sub, Type::I32, length, expected);
                let skipped = emit.convert(Conversion::ZeroExtend, Type::I64, skipped);
                let start =
                    emit.fold(Inst::new(Op::Index { scale: CHAR_BYTES as u32, offset }, Type::ByRef, [base, skipped]));
                place = self.function.place(start, 0, Flags::empty());
            }
            same = self.has_characters(place, comparison);
        }
        self.emit().jump(Edge::new(join, &[same]));
        self.block = join;
        self.push_bool(result);
        Ok(true)
    }

    fn answer_no_unless(&mut self, condition: Value, join: Block) {
        let no = self.function.int(Type::I32, 0);
        let next = self.function.new_block(self.region(), self.frame.weight);
        self.emit().branch(condition, next, Edge::new(join, &[no]));
        self.block = next;
    }

    /// Compares by the widest words that fit, of which the last may overlap the one before.
    fn has_characters(&mut self, place: Place, Comparison { case, literal, .. }: &Comparison) -> Value {
        let (ty, step) = match literal.len() {
            1 => (Type::U16, 1),
            2 | 3 => (Type::I32, 2),
            _ => (Type::I64, 4),
        };
        let is_letter = |unit: u16| (unit as u8).is_ascii_alphabetic();
        let ignored_bit = |unit: u16| if *case == Case::Ignored && is_letter(unit) { CASE_BIT } else { 0 };
        let word_type = ty.widened();
        let zero = self.function.zero(ty);
        let difference = (0..literal.len()).step_by(step).fold(zero, |difference, start| {
            let start = start.min(literal.len() - step);
            let units = literal[start..start + step].iter().rev();
            let ignored = units.clone().fold(0, |bits, &unit| bits << u16::BITS | i64::from(ignored_bit(unit)));
            let expected = units.fold(0, |bits, &unit| bits << u16::BITS | i64::from(unit)) | ignored;
            let [ignored, expected] = [ignored, expected].map(|bits| self.function.int(word_type, bits));
            let mut emit = self.emit();
            let word = emit.load(place.at(CHAR_BYTES * start as i32), ty);
            let word = emit.binary(BinaryOp::Or, word_type, word, ignored);
            let differing = emit.binary(BinaryOp::Xor, word_type, word, expected);
            emit.binary(BinaryOp::Or, word_type, difference, differing)
        });
        self.emit().compare(Cond::Eq, difference, zero)
    }
}
