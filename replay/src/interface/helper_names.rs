//! The table from which RyuJIT takes the names of helpers for its listings.

use std::collections::BTreeMap;
use std::ffi::CStr;

use object::{Object, ObjectSegment};

const PREFIX: &str = "CORINFO_HELP_";
const FIRST: &str = "UNDEF";

/// The names in order of number, without their prefix. The table is an array of pointers, so each has a relocation.
pub fn in_library(bytes: &[u8]) -> Option<Vec<&str>> {
    let file = object::File::parse(bytes).ok()?;
    let name_at = |address: u64| {
        let within = |segment: object::Segment<'_, '_>| {
            let (start, size) = segment.file_range();
            address.checked_sub(segment.address()).filter(|offset| *offset < size).map(|offset| start + offset)
        };
        let text =
            bytes.get(file.segments().find_map(within)? as usize..).filter(|it| it.starts_with(PREFIX.as_bytes()))?;
        CStr::from_bytes_until_nul(text).ok()?.to_str().ok()?.strip_prefix(PREFIX)
    };
    let relocations = file.dynamic_relocations()?;
    let names: BTreeMap<u64, &str> =
        relocations.filter_map(|(at, it)| Some((at, name_at(it.addend() as u64)?))).collect();
    let (start, _) = names.iter().find(|(_, name)| **name == FIRST)?;
    Some((*start..).step_by(size_of::<u64>()).map_while(|at| names.get(&at).copied()).collect())
}
