//! Names for a method and for the addresses in its code. Under Valgrind every question is dear, so each is asked once.

use std::sync::Mutex;

use jit_collections::names;
use jit_ee::server::{Code, Entry, Symbol, Target};
use jit_ee::{Helper, JitInfo, MethodHandle};
use rustc_hash::FxHashMap;

const PAGE_SIZE: u64 = 4096;

/// The names of what lasts as long as the process.
pub(super) type Names = Mutex<FxHashMap<Symbol, Option<String>>>;
/// Each address with its name, if it has one.
type Addresses = Vec<(u64, Option<String>)>;

pub(super) struct Namer<'a> {
    pub info: JitInfo<'a>,
    /// Nothing while compiling a method whose handles may be reused.
    pub known: Option<&'a Names>,
}

impl Namer<'_> {
    pub fn method(&self, method: MethodHandle) -> String {
        self.symbol(Symbol::Entry(method)).unwrap_or_else(|| names::short_method(self.info, method))
    }

    /// The addresses that `code` holds, and the helpers among them. `answers` are those that its JIT got.
    pub fn addresses(&self, code: &Code, answers: &[Entry]) -> (Addresses, Vec<(u64, Helper)>) {
        let relocated = code.relocations.iter().filter_map(|relocation| match relocation.target {
            Target::External(address) => Some(address),
            Target::Own(..) => None,
        });
        let mut symbols: FxHashMap<u64, Option<Symbol>> =
            relocated.chain(wide_constants(&code.bytes)).map(|address| (address, None)).collect();
        for answer in answers {
            Symbol::find_all(answer.key, answer.answer, |address, symbol| {
                symbols.entry(address).and_modify(|known| _ = known.get_or_insert(symbol));
            });
        }
        let mut addresses = Vec::new();
        let mut helpers = Vec::new();
        for (address, symbol) in symbols {
            match symbol {
                Some(Symbol::Helper(helper)) => helpers.push((address, helper)),
                // A number that a `static readonly` field holds says more than the field's name.
                None | Some(Symbol::StaticValue(_)) if !is_mapped(address) => continue,
                _ => {}
            }
            addresses.push((address, symbol.and_then(|symbol| self.symbol(symbol))));
        }
        (addresses, helpers)
    }

    /// No lock is held while the runtime is asked, since it may compile another method to answer.
    fn symbol(&self, symbol: Symbol) -> Option<String> {
        let known = || self.known?.lock().ok();
        known().and_then(|known| known.get(&symbol).cloned()).unwrap_or_else(|| {
            let name = self.info.run_with_error_trap(|| names::symbol(self.info, symbol));
            known().map(|mut known| known.insert(symbol, name.clone()));
            name
        })
    }
}

/// The operand of whatever looks like `mov REGISTER, CONSTANT64`.
fn wide_constants(code: &[u8]) -> impl Iterator<Item = u64> {
    code.array_windows().filter_map(|&[prefix, opcode, constant @ ..]: &[u8; 10]| {
        (prefix & !1 == 0x48 && opcode & !7 == 0xB8).then_some(u64::from_le_bytes(constant))
    })
}

/// Addresses are low under Valgrind, and so is many a constant. A round one is taken for a constant in any case.
fn is_mapped(value: u64) -> bool {
    const ROUND: u64 = 1 << 24;
    let page = std::ptr::without_provenance_mut((value - value % PAGE_SIZE) as usize);
    // SAFETY: advice to do as usual changes nothing, and fails where nothing is mapped.
    !value.is_multiple_of(ROUND) && unsafe { libc::madvise(page, 1, libc::MADV_NORMAL) } == 0
}
