//! Takes the places at which the system happened to map a process's memory out of its code.
//!
//! The runtime keeps code, cells, types and static numbers close together. Handle tables, objects and the constant data
//! in assemblies mostly lie far from these, but in some processes they are near, and a JIT then reaches them with
//! shorter instructions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::symbols::{Symbol, static_number};
use crate::{Address, FieldHandle};

/// Which of the addresses in some answers the runtime keeps close to the code.
#[derive(Default)]
pub struct Nearby {
    symbols: FxHashMap<Address, Symbol>,
    numbers: FxHashSet<FieldHandle>,
}

impl Nearby {
    pub fn note(&mut self, key: &[u8], answer: &[u8]) {
        self.numbers.extend(static_number(key, answer));
        Symbol::find_all(key, answer, |address, symbol| _ = self.symbols.entry(address).or_insert(symbol));
    }

    pub fn contains(&self, address: Address) -> bool {
        self.symbols.get(&address).is_some_and(|symbol| match symbol {
            Symbol::StaticField(field) => self.numbers.contains(field),
            _ => !matches!(symbol, Symbol::StaticValue(_) | Symbol::TypeObject(_) | Symbol::String(..)),
        })
    }
}
