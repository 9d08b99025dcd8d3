//! The names of addresses and handles, from the answers that a JIT was given.

use std::collections::BTreeMap;
use std::ops::Range;

use jit_collections::{Context, names};
use jit_ee::il::{Instruction, Opcode, instructions};
use jit_ee::server::Symbol;
use jit_ee::{ModuleHandle, Token};

use super::il;

/// Where Linux puts a process's libraries and heaps.
const ADDRESSES: Range<u64> = 0x5500_0000_0000..0x7FFF_FFFF_F000;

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
}

impl<'a> ContextNames<'a> {
    /// `pooled` are the keys and answers that a compile took from beyond the context.
    pub fn new<'p>(context: &'a Context<'a>, pooled: impl IntoIterator<Item = &'p (Vec<u8>, Vec<u8>)>) -> Self {
        let mut symbols: BTreeMap<u64, Symbol> = context.symbols().iter().collect();
        for (key, answer) in pooled {
            Symbol::find_all(key, answer, |address, symbol| _ = symbols.entry(address).or_insert(symbol));
        }
        // A number that a `static readonly` field holds says more than the field's name.
        symbols.retain(|value, symbol| !matches!(symbol, Symbol::StaticValue(_)) || ADDRESSES.contains(value));
        Self { context, symbols }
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
        let name = || self.context.inspect(|info, _| names::symbol(info, symbol));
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

    fn is_address(&self, value: u64) -> bool {
        // A JIT may turn `x < C` into `x <= C - 1`.
        let loads_it = |load: Instruction| load.opcode == Opcode::LdcI8 && (load.operand as u64).abs_diff(value) <= 1;
        let is_in_il = || self.context.inspect(|_, method| instructions(method.il()).flatten().any(loads_it));
        ADDRESSES.contains(&value) && is_in_il() != Some(true)
    }
}
