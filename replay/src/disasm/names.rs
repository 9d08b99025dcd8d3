//! The names of addresses and handles, from the answers that a JIT was given.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jit_collections::{Context, names};
use jit_ee::il::Opcode;
use jit_ee::server::{Symbol, comparable_thread_slot, thread_static_slot};
use jit_ee::{ModuleHandle, Question, Token};
use rustc_hash::FxHashMap;

use super::il;

/// Where Linux puts a process's libraries and heaps.
const ADDRESSES: Range<u64> = 0x5500_0000_0000..0x7FFF_FFFF_F000;

/// How far from an address that it was given a JIT may point, as into a table.
const DERIVED_ADDRESS_REACH: u64 = 1 << 24;
/// The answers to these hold the program's own constants.
const CONSTANT_QUESTIONS: [Question; 2] = [Question::getMethodInfo, Question::getStringLiteral];
/// Part of the name of each method whose IL the runtime writes. It puts addresses there as plain numbers.
const STUB_NAME: &str = ":IL_STUB_";

/// How far past a static field an address is taken for one of its parts.
const STATIC_FIELD_REACH: u64 = 64;
/// Where the characters of a string start in its object.
const FIRST_CHARACTER: u64 = 12;

pub trait Names {
    /// What an address or a handle stands for.
    fn address(&self, address: u64) -> Option<String>;

    /// A string literal, in quotes.
    fn literal(&self, module: ModuleHandle, token: Token) -> Option<String>;

    /// The class that a `catch` clause of the method names by its token.
    fn caught_class(&self, token: Token) -> Option<String>;

    /// Whether `value`, which has no name, is to be taken for an address and not for a number of the program's own.
    fn is_address(&self, value: u64) -> bool;
}

pub struct ContextNames<'a> {
    context: &'a Context<'a>,
    symbols: BTreeMap<u64, Symbol>,
    /// The addresses in the answers that came from beyond the context.
    pooled_addresses: Vec<u64>,
    /// A name takes dozens of questions, and most are wanted several times.
    known: RefCell<KnownNames>,
}

pub type KnownNames = FxHashMap<Symbol, String>;

impl<'a> ContextNames<'a> {
    /// `pooled` are the keys and answers that a compile took from beyond the context.
    pub fn new<'p>(context: &'a Context<'a>, pooled: impl IntoIterator<Item = &'p (Vec<u8>, Vec<u8>)>) -> Self {
        let mut symbols: BTreeMap<u64, Symbol> = context.symbols().iter().collect();
        let mut pooled_addresses = Vec::new();
        for (key, answer) in pooled {
            pooled_addresses.extend(addresses_in(key, answer));
            Symbol::find_all(key, answer, |address, symbol| _ = symbols.entry(address).or_insert(symbol));
        }
        // A number that a `static readonly` field holds says more than the field's name.
        symbols.retain(|value, symbol| !matches!(symbol, Symbol::StaticValue(_)) || ADDRESSES.contains(value));
        Self { context, symbols, pooled_addresses, known: RefCell::default() }
    }

    /// Exchanges the names that it has made so far for `others`, which must be of the same process and of lasting handles.
    pub fn swap_known(&self, others: &mut KnownNames) {
        std::mem::swap(&mut *self.known.borrow_mut(), others);
    }

    /// The handles of these do not last, since a stub's tokens mean nothing outside it.
    pub fn forget_literals(&self) {
        let literals = self.symbols.values().filter(|symbol| matches!(symbol, Symbol::String(..)));
        literals.for_each(|literal| _ = self.known.borrow_mut().remove(literal));
    }

    /// The storage that code finds by the number `slot`, if that is one class's.
    pub fn thread_statics(&self, slot: i64) -> Option<String> {
        let asked = self.context.own_answers().filter_map(|own| thread_static_slot(own.key, own.answer));
        let fields =
            asked.filter(|&(_, number)| [number, comparable_thread_slot(number)].map(i64::from).contains(&slot));
        let class = |(field, _)| self.context.inspect(|info, _| names::class(info, info.get_field_class(field)));
        let mut classes: BTreeSet<_> = fields.filter_map(class).collect();
        classes.pop_first().filter(|_| classes.is_empty()).map(|class| format!("thread statics of {class}"))
    }

    /// How many bytes from the start of `symbol` an address still belongs to it.
    fn reach(&self, symbol: Symbol) -> Option<u64> {
        match symbol {
            Symbol::StaticField(_) => Some(STATIC_FIELD_REACH),
            // A span over a literal points at its characters, or just past them.
            Symbol::String(module, token) => {
                let length = self.context.inspect(|info, _| info.get_string_literal(module, token, &mut [], 0))??;
                Some(FIRST_CHARACTER + 2 * u64::from(length) + 1)
            }
            _ => None,
        }
    }
}

impl Names for ContextNames<'_> {
    fn address(&self, address: u64) -> Option<String> {
        let (start, &symbol) = self.symbols.range(..=address).next_back()?;
        let ask = || self.context.inspect(|info, _| names::symbol(info, symbol));
        let name = || match self.known.borrow_mut().entry(symbol) {
            Entry::Occupied(known) => Some(known.get().clone()),
            Entry::Vacant(unknown) => Some(unknown.insert(ask()?).clone()),
        };
        match address - start {
            0 => name(),
            offset if offset < self.reach(symbol)? => Some(format!("{}+{offset}", name()?)),
            _ => None,
        }
    }

    fn literal(&self, module: ModuleHandle, token: Token) -> Option<String> {
        self.context.inspect(|info, _| names::literal(info, module, token))
    }

    fn caught_class(&self, token: Token) -> Option<String> {
        self.context.inspect(|info, method| il::token_name(info, method, Opcode::Throw, token))
    }

    /// A JIT has no address but those that the runtime gave it. Any other number is the program's, however it looks.
    fn is_address(&self, value: u64) -> bool {
        let is_stub = || self.context.summary().is_ok_and(|summary| summary.name.contains(STUB_NAME));
        let own = self.context.own_answers().flat_map(|own| addresses_in(own.key, own.answer));
        let mut given = self.symbols.keys().chain(&self.pooled_addresses).copied().chain(own);
        ADDRESSES.contains(&value)
            && (is_stub() || given.any(|address| address.abs_diff(value) < DERIVED_ADDRESS_REACH))
    }
}

/// Whatever in an answer may be an address.
fn addresses_in<'a>(key: &[u8], answer: &'a [u8]) -> impl Iterator<Item = u64> + use<'a> {
    let holds_constants = CONSTANT_QUESTIONS.iter().any(|&question| key.first() == Some(&(question as u8)));
    let bytes = if holds_constants { &[] } else { answer };
    bytes.array_windows().map(|&word| u64::from_le_bytes(word)).filter(|value| ADDRESSES.contains(value))
}
