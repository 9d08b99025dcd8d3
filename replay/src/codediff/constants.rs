//! Shows the constants that machine code holds only as addresses, so that a change in one is a diff that can be read.

use std::collections::HashSet;

use jit_reports::listing::{Entry, Listing, SymbolKind};

use super::build::short_digest;
use super::facts::Facts;
use super::findings::Examined;
use super::names::without_ordinals;
use crate::record::pmi::description::{Data, Mention, MentionKind};

/// How many values of a table a name holds. A digest stands for the rest.
const SHOWN_VALUES: usize = 32;

/// The types of elements: their names in a signature and in the framework, and how each reads.
type Element = (&'static str, &'static str, usize, fn(u64) -> String);
const ELEMENTS: [Element; 11] = [
    ("byte", "System.Byte", 1, |bits| bits.to_string()),
    ("sbyte", "System.SByte", 1, |bits| (bits as i8).to_string()),
    ("short", "System.Int16", 2, |bits| (bits as i16).to_string()),
    ("ushort", "System.UInt16", 2, |bits| bits.to_string()),
    ("char", "System.Char", 2, |bits| bits.to_string()),
    ("int", "System.Int32", 4, |bits| (bits as i32).to_string()),
    ("uint", "System.UInt32", 4, |bits| bits.to_string()),
    ("long", "System.Int64", 8, |bits| (bits as i64).to_string()),
    ("ulong", "System.UInt64", 8, |bits| bits.to_string()),
    ("float", "System.Single", 4, |bits| format!("{:?}", f32::from_bits(bits as u32))),
    ("double", "System.Double", 8, |bits| format!("{:?}", f64::from_bits(bits))),
];

/// The type of the elements, and their values. Data of any other type reads as bytes.
pub fn values(data: &Data) -> (&'static str, impl ExactSizeIterator<Item = String>) {
    let fits = |(name, full_name, size, _): &&Element| {
        [*name, *full_name].contains(&&*data.element) && data.bytes.len().is_multiple_of(*size)
    };
    let &(name, _, size, spell) = ELEMENTS.iter().find(fits).unwrap_or(&ELEMENTS[0]);
    (
        name,
        data.bytes
            .chunks(size)
            .map(move |bytes| spell(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))),
    )
}

/// `int{1,2,3}`, or `"text"u8`. No two tables get the same name.
pub fn spell(data: &Data) -> String {
    let (element, values) = values(data);
    let text = data.bytes.strip_suffix(&[0]).filter(|text| element == "byte" && !text.is_empty());
    if let Some(text) =
        text.filter(|text| text.iter().all(|byte| (b' '..=b'~').contains(byte) || b"\r\n\t".contains(byte)))
    {
        return format!("\"{}\"u8", text.escape_ascii());
    }
    let rest =
        (values.len() > SHOWN_VALUES).then(|| format!("...{}_in_all#{}", values.len(), short_digest(&data.bytes)));
    format!("{element}{{{}}}", Vec::from_iter(values.take(SHOWN_VALUES).chain(rest)).join(","))
}

/// Puts values in place of the names of constant data, and lists after the code what it has no name for.
pub fn reveal(listing: &mut Listing, examined: &Examined, facts: &Facts) {
    let mentions: Vec<&Mention> = examined.bodies.iter().flat_map(|&body| &facts.method(body).mentions).collect();
    let symbols = || listing.instructions.iter().filter_map(|instruction| instruction.symbol());
    let hides_addresses = symbols().any(|symbol| symbol.kind() == SymbolKind::Hidden);
    let named: HashSet<_> = symbols().map(|symbol| without_offset(&symbol.name).0).collect();
    let unnamed = |mention: &&Mention| match mention.kind {
        _ if let Some(import) = facts.import(mention) => Some(import.to_owned()),
        _ if !hides_addresses => None,
        MentionKind::Data if named.contains(mention.name.as_str()) => None,
        MentionKind::Data => facts.description.data.get(&mention.name).map(spell),
        _ if examined.has_inline_tree => None,
        MentionKind::Literal => Some(mention.name.clone()),
        // The mentions of an inlinee of the library's own stand for it, but not for its type arguments.
        MentionKind::Call
            if !facts.overloads(&mention.name).is_empty()
                && !mention.name.contains('[')
                && !mention.name.ends_with(":.ctor") =>
        {
            None
        }
        _ => Some(without_ordinals(&mention.name)),
    };
    let entries: Vec<_> = mentions.iter().filter_map(unnamed).map(|name| Entry::mention(&name)).collect();
    listing.entries.extend(entries);
    name_data(listing, facts);
}

pub fn name_data(listing: &mut Listing, facts: &Facts) {
    if !facts.description.data.is_empty() {
        listing.rename_symbols(|name| {
            let (field, offset) = without_offset(name);
            facts.description.data.get(field).map_or_else(|| name.into(), |data| spell(data) + offset)
        });
    }
}

/// Splits `Class:field+8` before its plus.
fn without_offset(name: &str) -> (&str, &str) {
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    name.split_at(stem.strip_suffix('+').map_or(name.len(), str::len))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_reads_as_its_source_wrote_it() {
        let spelled = |element: &str, bytes: &[u8]| spell(&Data { element: element.into(), bytes: bytes.into() });
        assert_eq!(spelled("System.Int32", &[1, 0, 0, 0, 255, 255, 255, 255]), "int{1,-1}");
        assert_eq!(spelled("double", &1.5_f64.to_le_bytes()), "double{1.5}");
        assert_eq!(spelled("byte", b"GET \"\r\n\0"), r#""GET \"\r\n"u8"#);
        assert_eq!(spelled("My.Enum", &[1, 2]), "byte{1,2}");
        assert_ne!(spelled("byte", &[[1; 99], [2; 99]].concat()), spelled("byte", &[[1; 99], [3; 99]].concat()));
    }
}
