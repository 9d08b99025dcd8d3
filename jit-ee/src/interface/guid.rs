//! The GUID that names a version of the interface.

/// As it lies in memory.
pub type Guid = [u8; 16];

/// Changes between the order of the bytes in memory and in text.
fn reorder(mut guid: Guid) -> Guid {
    for little_endian in [0..4, 4..6, 6..8] {
        guid[little_endian].reverse();
    }
    guid
}

/// A GUID as .NET prints it.
pub fn guid_text(guid: Guid) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(reorder(guid)));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

pub fn parse_guid(text: &str) -> Option<Guid> {
    let guid = reorder(u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes());
    guid_text(guid).eq_ignore_ascii_case(text).then_some(guid)
}
