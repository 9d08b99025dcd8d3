//! Puts a method's listing together.

use jit_ee::ModuleHandle;
use jit_ee::server::Code;
use jit_reports::listing::{Callee, Class, Header, Instruction, Listing, Register, Symbol, Value};
use jit_reports::{ContextId, Sides};

use super::scan::{Scan, Scanned, index_at};
use super::symbols::{self, Addresses, Symbols};
use super::{Helpers, Names, hex, tables};
use crate::target::Target;

/// Makes a string literal when it is first needed, from its module and the low bits of its token.
const LITERAL_HELPER: &str = "CORINFO_HELP_STRCNS";
const STRING_TOKEN_TYPE: u32 = 0x7000_0000;

/// How much a listing says. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Instructions, read-only data and exception clauses.
    Instructions,
    /// GC info and unwind info.
    Tables,
    /// Each instruction's bytes.
    Encodings,
}

/// One compile's code, and all that it takes to list it.
pub struct Disassembler<'a> {
    pub code: &'a Code,
    pub target: Target,
    pub helpers: &'a Helpers,
    pub names: &'a dyn Names,
    pub addresses: Addresses,
}

impl Disassembler<'_> {
    /// The listings of two compiles of one method, with no more detail than it takes to show how they differ. Nothing
    /// if they differ only in which of several addresses of one thing they use.
    pub fn differing(sides: &Sides<Self>, id: &ContextId) -> Option<Sides<Listing>> {
        let details = [Detail::Instructions, Detail::Tables, Detail::Encodings].into_iter();
        let mut listings = details.map(|detail| sides.map(|side| side.listing(id, detail)));
        listings.find(|listings| !listings.base.reads_like(&listings.diff))
    }

    pub fn listing(&self, id: &ContextId, detail: Detail) -> Listing {
        let &Self { code, target, helpers, names, addresses } = self;
        let scan = Scan::new(code, target, helpers);
        let offsets = scan.labels();
        let symbols = Symbols { code, labels: &offsets, names, addresses };

        let mut instructions = super::decoder(target).decode(&code.bytes, &scan.instructions, &symbols);
        for (instruction, scanned) in instructions.iter_mut().zip(&scan.instructions) {
            if scanned.effect.class == Class::Padding {
                *instruction = Instruction::padding(scanned.length);
            }
            if detail == Detail::Encodings {
                instruction.remark = self.encoding(instruction, scanned).into();
            }
            instruction.offset = Some(scanned.offset);
        }

        let mut entries = tables::data(&scan.switches, &symbols);
        entries.extend(code.eh_clauses.iter().map(|clause| tables::clause(clause, &symbols)));
        if detail >= Detail::Tables {
            entries.extend(tables::unwind_and_gc_info(&symbols));
        }
        let place = |(index, &offset)| Some((index_at(&scan.instructions, offset)?, symbols::label(index)));
        let labels: Vec<_> = offsets.iter().enumerate().filter_map(place).collect();
        let mut listing = Listing::new(self.header(id), instructions, &labels, &scan.outline(), entries);
        self.name_lazy_literals(&mut listing);
        listing
    }

    fn header(&self, id: &ContextId) -> Header {
        // Only x64's unwind info states the size of the prolog.
        let unwind = self.code.unwind.first().filter(|_| !self.target.is_arm64());
        Header {
            name: id.name.clone(),
            tier: id.tier.clone(),
            machine: self.target.to_string(),
            jit: String::new(),
            code_bytes: Some(self.code.bytes.len() as u64),
            prolog_bytes: unwind.and_then(|unwind| unwind.bytes.get(1).copied()).map_or(0, u32::from),
        }
    }

    /// Bytes that hold an address say nothing beside its name, so only their number is given.
    fn encoding(&self, instruction: &Instruction, scanned: &Scanned) -> String {
        if instruction.symbol().is_some() || scanned.relocation(self.code).is_some() {
            format!("({} bytes)", scanned.length)
        } else {
            format!("({})", hex(&self.code.bytes[scanned.range()]))
        }
    }

    /// On a path that throws, RyuJIT passes a literal's token to a helper. The literal is shown in place of the token.
    fn name_lazy_literals(&self, listing: &mut Listing) {
        if !listing.instructions.iter().any(|instruction| instruction.uses_helper(LITERAL_HELPER)) {
            return;
        }
        let calls = listing.calls().filter(|call| call.callee == Callee::Helper(LITERAL_HELPER));
        let literals: Vec<_> =
            calls.filter_map(|call| self.lazy_literal(&listing.instructions[..call.index])).collect();
        for (index, literal) in literals {
            listing.instructions[index].operands[1].set_symbol(Symbol::new(&literal));
        }
    }

    /// The index of the instruction that loads the token for a call after `code`, and the literal.
    fn lazy_literal(&self, code: &[Instruction]) -> Option<(usize, String)> {
        let arguments =
            if self.target.is_arm64() { [Register::X0, Register::X1] } else { [Register::RDI, Register::RSI] };
        let [token_load, module_load] = arguments.map(|argument| {
            let mut setup = (0..code.len()).rev().take_while(|&index| !code[index].is_call());
            setup.find(|&index| code[index].first_register().is_some_and(|first| first.overlaps(argument)))
        });
        let row = u32::try_from(code[token_load?].immediate()?).ok()?;
        let module = match code[module_load?].operands.get(1)?.value()? {
            Value::Symbol(symbol) => symbol.address?,
            Value::Constant(address) => address.cast_unsigned(),
            Value::Label(_) => return None,
        };
        Some((token_load?, self.names.literal(ModuleHandle(module), STRING_TOKEN_TYPE | row)?))
    }
}
