//! Tells what the numbers in one method's code stand for.

use jit_ee::server::{Code, Section, Target as Destination};
use jit_reports::listing::{Label, Symbol, Value};

use super::Names;
use super::scan::Scanned;

/// What to print for an address that has no name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Addresses {
    Exact,
    /// A placeholder, so that listings from two recordings can be compared.
    Hidden,
}

pub struct Symbols<'a> {
    pub code: &'a Code,
    /// The offsets of the labels, rising.
    pub labels: &'a [u32],
    pub names: &'a dyn Names,
    pub addresses: Addresses,
}

impl Symbols<'_> {
    /// What the relocation in `instruction` refers to, if it has one.
    pub fn relocated(&self, instruction: &Scanned) -> Option<Value> {
        instruction.relocation(self.code).map(|relocation| self.destination(relocation.target))
    }

    /// What an operand refers to that reads as the offset `target`.
    pub fn relative(&self, instruction: &Scanned, target: u64) -> Value {
        self.relocated(instruction).unwrap_or_else(|| self.place(target as u32))
    }

    /// What a 64-bit constant stands for, if it is more than a number.
    pub fn absolute(&self, instruction: &Scanned, value: u64) -> Option<Value> {
        let hidden =
            || (self.addresses == Addresses::Hidden && self.names.is_address(value)).then(|| Symbol::HIDDEN.into());
        let named = || self.names.address(value).or_else(hidden).map(|name| external(&name, value));
        self.relocated(instruction).or_else(named)
    }

    pub fn destination(&self, destination: Destination) -> Value {
        match destination {
            Destination::Own(Section::Code, offset) => self.place(offset),
            Destination::Own(Section::Data, offset) => Value::Symbol(Symbol::data(offset)),
            Destination::External(address) => match (self.names.address(address), self.addresses) {
                (Some(name), _) => external(&name, address),
                (None, Addresses::Hidden) => external(Symbol::HIDDEN, address),
                (None, Addresses::Exact) => Value::Constant(address.cast_signed()),
            },
        }
    }

    /// The label at `offset`. Only broken code refers to a place between labels, which is named by its distance from one.
    pub fn place(&self, offset: u32) -> Value {
        let name = match self.labels.binary_search(&offset) {
            Ok(index) => return Value::Label(label(index)),
            Err(_) if offset as usize == self.code.bytes.len() => "END".into(),
            Err(0) => format!("{offset:+}"),
            Err(after) => {
                format!("{}{:+}", label(after - 1), offset.wrapping_sub(self.labels[after - 1]).cast_signed())
            }
        };
        Value::Symbol(Symbol::new(&name))
    }
}

/// Labels count from 1.
pub fn label(index: usize) -> Label {
    Label(index as u32 + 1)
}

fn external(name: &str, address: u64) -> Value {
    Value::Symbol(Symbol { address: Some(address), ..Symbol::new(&on_one_line(name)) })
}

/// A name may hold any character, and a line break in one would start a line that is no instruction.
pub fn on_one_line(name: &str) -> String {
    if name.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return name.into();
    }
    let mut line = String::with_capacity(name.len());
    for character in name.chars() {
        if character.is_control() { line.extend(character.escape_debug()) } else { line.push(character) }
    }
    line
}
