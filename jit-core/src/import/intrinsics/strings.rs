//! A string's length and characters, and its comparison with a short literal.

use super::Expanded;
use crate::import::Importer;
use crate::import::calls::CallSite;
use crate::import::stack::Known;
use crate::ir::{BinaryOp, Block, Cond, Edge, Flags, Type, Value};

const FIRST_CHAR_OFFSET: i32 = 12;
/// In characters. A longer literal is left to the framework's vectorised code.
const LONGEST_UNROLLED_LITERAL: usize = 12;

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
            "Equals" if !site.info.sig.has_this() && site.info.sig.arg_count == 2 => self.compare_with_literal(),
            _ => Ok(false),
        }
    }

    fn compare_with_literal(&mut self) -> Expanded {
        let literal_at = |depth| match self.peek(depth).ok()?.known() {
            Known::Literal { module, token } => Some((depth, module, token)),
            _ => None,
        };
        let worthwhile = self.session.optimize && self.frame.weight > 0.0;
        let Some((depth, module, token)) = literal_at(0).or(literal_at(1)).filter(|_| worthwhile) else {
            return Ok(false);
        };
        let mut buffer = [0; LONGEST_UNROLLED_LITERAL];
        let length = self.runtime.get_string_literal(module, token, &mut buffer, 0);
        let Some(literal) = length.and_then(|length| buffer.get(..length as usize)) else { return Ok(false) };
        let operands = [self.pop_object()?, self.pop_object()?];
        let string = operands[1 - depth];
        let null = self.function.int(Type::Ref, 0);

        let join = self.function.new_block(self.region(), self.frame.weight);
        let result = self.function.new_block_param(join, Type::I32);
        let is_present = self.emit().compare(Cond::Ne, string, null);
        self.answer_no_unless(is_present, join);
        let actual = self.length_of(string);
        let expected = self.function.int(Type::I32, literal.len() as i64);
        let mut same = self.emit().compare(Cond::Eq, actual, expected);
        if !literal.is_empty() {
            self.answer_no_unless(same, join);
            same = self.has_characters(string, literal);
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
    fn has_characters(&mut self, string: Value, literal: &[u16]) -> Value {
        let (ty, step) = match literal.len() {
            1 => (Type::U16, 1),
            2 | 3 => (Type::I32, 2),
            _ => (Type::I64, 4),
        };
        let word_type = ty.widened();
        let zero = self.function.zero(ty);
        let difference = (0..literal.len()).step_by(step).fold(zero, |difference, start| {
            let start = start.min(literal.len() - step);
            let bits =
                literal[start..start + step].iter().rev().fold(0, |bits, &unit| bits << u16::BITS | i64::from(unit));
            let place = self.function.place(string, FIRST_CHAR_OFFSET + 2 * start as i32, Flags::empty());
            let expected = self.function.int(word_type, bits);
            let mut emit = self.emit();
            let word = emit.load(place, ty);
            let differing = emit.binary(BinaryOp::Xor, word_type, word, expected);
            emit.binary(BinaryOp::Or, word_type, difference, differing)
        });
        self.emit().compare(Cond::Eq, difference, zero)
    }
}
