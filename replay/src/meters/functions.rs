//! A JIT's functions and passes, from its symbols, for saying where its instructions went.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use object::{Object, ObjectSymbol, SymbolKind};
use serde::{Deserialize, Serialize};

const NO_PASS: i64 = -1;
const NO_SYMBOL: &str = "(code without a symbol)";
const OUTSIDE_PASSES: &str = "(outside any pass)";

/// Mirrors `Function` in `jitcount.c`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Function {
    pub start: u64,
    pub end: u64,
    /// The index of the pass that a call of this function starts, unless one is running; negative for none.
    pub pass: i64,
}

/// Names the counters of a run: one for each function, one for the JIT's other code, and one for each pass.
#[derive(Default)]
pub struct FunctionTable {
    /// Sorted, with addresses as in the file.
    pub functions: Vec<Function>,
    function_names: Vec<String>,
    pass_names: Vec<String>,
}

/// Instructions by name.
pub type Counts = BTreeMap<String, u64>;

impl FunctionTable {
    /// Prefers symbols in a `.dbg` file beside the library, which is where `dotnet-symbol` puts RyuJIT's.
    pub fn read(library: &Path) -> Result<Self> {
        let separate = library.with_added_extension("dbg");
        let path = if separate.exists() { &separate } else { library };
        let context = || format!("cannot read the symbols of {}", path.display());
        let bytes = fs::read(path).with_context(context)?;
        let file = object::File::parse(&*bytes).with_context(context)?;
        let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let mut symbols: Vec<_> =
            functions.map(|symbol| (symbol.address(), demangle(symbol.name().unwrap_or("?")), symbol.size())).collect();
        // The linker folds identical functions into one, which then has several names.
        symbols.sort();
        symbols.dedup_by_key(|&mut (address, ..)| address);
        let mut table = Self::default();
        for (start, name, size) in symbols {
            let pass = pass_of(&name).map_or(NO_PASS, |pass| table.pass_index(&pass));
            table.functions.push(Function { start, end: start + size, pass });
            table.function_names.push(name);
        }
        Ok(table)
    }

    /// The functions' and the passes' shares of `total` instructions, given the counters' sums by index.
    pub fn attribute(&self, total: u64, counters: &BTreeMap<u32, u64>) -> (Counts, Counts) {
        let mut functions = Counts::new();
        let mut passes = Counts::new();
        for (&index, &count) in counters {
            let (counts, name) = match (index as usize).checked_sub(self.functions.len()) {
                None => (&mut functions, self.function_names[index as usize].as_str()),
                Some(0) => (&mut functions, NO_SYMBOL),
                Some(after) => (&mut passes, self.pass_names[after - 1].as_str()),
            };
            *counts.entry(name.to_owned()).or_default() += count;
        }
        if !passes.is_empty() {
            passes.insert(OUTSIDE_PASSES.into(), total.saturating_sub(passes.values().sum()));
        }
        (functions, passes)
    }

    fn pass_index(&mut self, name: &str) -> i64 {
        let index = self.pass_names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.pass_names.push(name.to_owned());
            self.pass_names.len() - 1
        });
        index as i64
    }
}

/// A name that is the same in every build: without Rust's hash or the suffixes that LLVM adds.
fn demangle(symbol: &str) -> String {
    // Rust's mangled names end in `E`, and hold dots of their own.
    let symbol = symbol.rfind("E.").filter(|_| !symbol.ends_with('E')).map_or(symbol, |end| &symbol[..=end]);
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    let cpp = cpp_demangle::Symbol::new(symbol).ok().and_then(|name| name.demangle().ok());
    cpp.unwrap_or_else(|| symbol.to_owned())
}

/// jit-core's pass table enters each stage through a function that is named after it.
fn pass_of(function: &str) -> Option<String> {
    let name = function.strip_prefix("jit_core::pipeline::stages::")?;
    (!name.contains(':')).then(|| name.to_lowercase().replace('_', "-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_the_same_in_every_build() {
        for suffix in ["", ".llvm.123", ".45"] {
            assert_eq!(demangle(&format!("_ZN8jit_core6fold6417h0123456789abcdefE{suffix}")), "jit_core::fold64");
        }
        assert_eq!(demangle("_ZN8Compiler8fgImportEv"), "Compiler::fgImport()");
        assert_eq!(demangle("memcpy"), "memcpy");
    }

    #[test]
    fn passes_are_named_by_the_pass_table() {
        assert_eq!(pass_of("jit_core::pipeline::stages::DEAD_CODE").unwrap(), "dead-code");
        assert_eq!(pass_of("jit_core::pipeline::stages::import").unwrap(), "import");
        assert_eq!(pass_of("jit_core::passes::ssa::run"), None);
    }
}
