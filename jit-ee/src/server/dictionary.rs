//! Takes the order in which a process compiled its methods out of their lookups in generic dictionaries.
//!
//! The runtime gives a lookup the next free slot of its class's or method's dictionary, and a late slot needs a check of
//! the dictionary's size. So a method's code depends on which others were compiled before it.

use std::cell::RefCell;

use bumpalo::Bump;

use super::codec::{Decoder, Value};
use super::{ANSWERED, comparable_thread_slot};
use crate::Question;
use crate::types::*;

const SLOT_BYTES: u64 = 8;
/// Leaves room for the type arguments, with which a dictionary starts.
const FIRST_SLOT: u64 = 4;

/// Numbers the slots in the order in which one compile asks for them, as if each dictionary had room for all.
#[derive(Default)]
pub struct DictionarySlots {
    /// The runtime keeps one signature for each slot.
    signatures: RefCell<Vec<Address>>,
    arena: Bump,
}

impl DictionarySlots {
    /// What to give in place of `answer`, if that names a slot of a dictionary or of thread statics.
    pub fn renumber(&self, key: &[u8], answer: &[u8]) -> Option<&[u8]> {
        let ([slot, ..], [ANSWERED, outputs @ ..]) = (key, answer) else { return None };
        let mut outputs = Decoder::new(outputs, &self.arena);
        let mut renumbered = vec![ANSWERED];
        match Question::from_slot(*slot)? {
            Question::embedGenericHandle => {
                let result: GenericHandleResult = outputs.read();
                GenericHandleResult { lookup: self.moved(result.lookup)?, ..result }.encode(&mut renumbered);
            }
            Question::getCallInfo => {
                let call: CallInfo = outputs.read();
                CallInfo { lookup: self.moved(call.lookup)?, ..call }.encode(&mut renumbered);
            }
            Question::getThreadLocalFieldInfo => comparable_thread_slot(outputs.read()).encode(&mut renumbered),
            _ => return None,
        }
        Some(self.arena.alloc_slice_copy(&renumbered))
    }

    /// A lookup that cannot find null reads a type argument, whose place is fixed.
    fn moved(&self, lookup: Lookup) -> Option<Lookup> {
        let signature = lookup.runtime().filter(|walk| walk.test_for_null.get())?.signature;
        let mut signatures = self.signatures.borrow_mut();
        let number = signatures.iter().position(|known| *known == signature).unwrap_or_else(|| {
            signatures.push(signature);
            signatures.len() - 1
        });
        lookup.with_slot_at((FIRST_SLOT + number as u64) * SLOT_BYTES)
    }
}
