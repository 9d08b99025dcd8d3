//! What a listing shows after the code: read-only data, exception clauses, unwind info and GC info.

use std::collections::BTreeMap;

use jit_ee::server::Section;
use jit_ee::{EhClause, EhFlags};
use jit_reports::listing::{Entry, EntryKind, Value};

use super::hex;
use super::switches::{ENTRY_BYTES, Switch};
use super::symbols::{Addresses, Symbols, on_one_line};

const DATA_BYTES_PER_LINE: usize = 16;
const GC_INFO_BYTES_PER_LINE: usize = 32;

/// A line for each case of a jump table, a few words a line for the rest of the data, and then its relocations.
pub fn data(switches: &[Switch], symbols: &Symbols) -> Vec<Entry> {
    let mut lines = BTreeMap::new();
    for Switch { table, base, cases, .. } in switches {
        for (offset, &case) in (*table..).step_by(ENTRY_BYTES).zip(cases) {
            let Value::Label(target) = symbols.place(case) else { continue };
            let kind = EntryKind::Case { offset: Some(offset as u32), target };
            lines.insert(offset, data_line(kind, offset, "dd", &format!("{target} - {}", symbols.place(*base))));
        }
    }
    let words = (0..).step_by(ENTRY_BYTES).zip(symbols.code.data.chunks(ENTRY_BYTES));
    let words: Vec<(usize, &[u8])> = words.filter(|(offset, _)| !lines.contains_key(offset)).collect();
    for run in words.chunk_by(|(last, _), (next, _)| last + ENTRY_BYTES == *next && next % DATA_BYTES_PER_LINE != 0) {
        let value = |(_, bytes): &(usize, &[u8])| hex(&Vec::from_iter(bytes.iter().rev().copied())) + "h";
        let (offset, _) = run[0];
        lines.insert(offset, constants(offset, "dd", &run.iter().map(value).collect::<Vec<_>>().join(", ")));
    }
    let relocations = symbols.code.relocations.iter().filter(|relocation| relocation.section == Section::Data);
    let relocations =
        relocations.map(|r| constants(r.offset as usize, "reloc", &symbols.destination(r.target).to_string()));
    lines.into_values().chain(relocations).collect()
}

fn constants(offset: usize, directive: &str, values: &str) -> Entry {
    data_line(EntryKind::Data { offset: Some(offset as u32) }, offset, directive, values)
}

fn data_line(kind: EntryKind, offset: usize, directive: &str, values: &str) -> Entry {
    Entry { kind, text: format!("RWD{offset:02}  {directive:8} {values}") }
}

/// In a clause that a JIT hands over, both lengths hold end offsets.
pub fn clause(clause: &EhClause, symbols: &Symbols) -> Entry {
    let kind = match (clause.flags, clause.class_token_or_filter_offset) {
        (flags, start) if flags.contains(EhFlags::FILTER) => format!("filter {}", symbols.place(start)),
        (flags, _) if flags.contains(EhFlags::FINALLY) => "finally".into(),
        (flags, _) if flags.contains(EhFlags::FAULT) => "fault".into(),
        (_, token) if symbols.addresses == Addresses::Exact => format!("catch 0x{token:08X}"),
        (_, token) => {
            symbols.names.caught_class(token).map_or("catch".into(), |class| format!("catch {}", on_one_line(&class)))
        }
    };
    let same_try = if clause.flags.contains(EhFlags::SAME_TRY) { "same " } else { "" };
    let duplicate = if clause.flags.contains(EhFlags::DUPLICATE) { " duplicate" } else { "" };
    let protected = span(symbols, clause.try_offset, clause.try_length);
    let handler = span(symbols, clause.handler_offset, clause.handler_length);
    Entry { kind: EntryKind::Clause, text: format!("EH     {same_try}try {protected} {kind} {handler}{duplicate}") }
}

pub fn unwind_and_gc_info(symbols: &Symbols) -> impl Iterator<Item = Entry> {
    let unwind = symbols.code.unwind.iter().map(|unwind| Entry {
        kind: EntryKind::Unwind,
        text: format!("Unwind {}: {}", span(symbols, unwind.start, unwind.end), hex(&unwind.bytes)),
    });
    let gc_info = symbols.code.gc_info.chunks(GC_INFO_BYTES_PER_LINE);
    unwind.chain(gc_info.map(|part| Entry { kind: EntryKind::GcInfo, text: format!("GCInfo {}", hex(part)) }))
}

fn span(symbols: &Symbols, start: u32, end: u32) -> String {
    format!("{}..{}", symbols.place(start), symbols.place(end))
}
