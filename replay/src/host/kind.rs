//! Telling the files that the commands read and write apart by their first bytes.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Enough for any signature, after a byte-order mark and some blank lines.
const HEAD_BYTES: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Collection,
    Assembly,
    Library,
    Object,
    Json,
    Sarif,
    Html,
    Csv,
    Markdown,
    Listing,
    ContextList,
    Rules,
}

const BINARY_SIGNATURES: [(&[u8], Kind); 2] = [(b"\x89JRC\r\n\x1a\n", Kind::Collection), (b"MZ", Kind::Assembly)];
const ELF_SIGNATURE: &[u8] = b"\x7fELF";
/// Where an ELF file says what it is, and the value for an object file.
const ELF_TYPE_OFFSET: usize = 16;
const ELF_RELOCATABLE: u8 = 1;

const TEXT_SIGNATURES: [(&str, Kind); 5] = [
    ("{", Kind::Json),
    ("<!DOCTYPE html", Kind::Html),
    ("Context,", Kind::Csv),
    ("; Assembly listing", Kind::Listing),
    ("; Context ", Kind::Listing),
];

/// For the kinds that may start with anything, and for a damaged collection, part of which may still be read.
const EXTENSIONS: [(&str, Kind); 5] = [
    ("md", Kind::Markdown),
    ("mcl", Kind::ContextList),
    ("toml", Kind::Rules),
    ("dasm", Kind::Listing),
    ("jrc", Kind::Collection),
];

impl Kind {
    /// Nothing for a file that is absent, empty or of no kind of ours. `path` must not be a pipe, which this would drain.
    pub fn of(path: &Path) -> Option<Self> {
        let mut head = Vec::new();
        File::open(path).ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok().filter(|&length| length > 0)?;
        Self::by_signature(&head).or_else(|| {
            let extension = path.extension()?;
            EXTENSIONS.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)).map(|&(_, kind)| kind)
        })
    }

    fn by_signature(head: &[u8]) -> Option<Self> {
        if head.starts_with(ELF_SIGNATURE) {
            let is_object = head.get(ELF_TYPE_OFFSET) == Some(&ELF_RELOCATABLE);
            return Some(if is_object { Self::Object } else { Self::Library });
        }
        let text = encoding_rs::UTF_8.decode(head).0;
        if text.trim_start().starts_with('{') && text.contains("\"$schema\"") && text.contains("sarif") {
            return Some(Self::Sarif);
        }
        let binary = BINARY_SIGNATURES.iter().find(|(start, _)| head.starts_with(start)).map(|&(_, kind)| kind);
        binary.or_else(|| {
            TEXT_SIGNATURES.iter().find(|(start, _)| text.trim_start().starts_with(start)).map(|&(_, kind)| kind)
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Collection => "a collection",
            Self::Assembly => "an assembly",
            Self::Library => "a library or program",
            Self::Object => "an object file",
            Self::Json => "a JSON file",
            Self::Sarif => "a SARIF log",
            Self::Html => "a web page",
            Self::Csv => "a table of details",
            Self::Markdown => "a Markdown file",
            Self::Listing => "a listing",
            Self::ContextList => "a list of contexts",
            Self::Rules => "a rules file",
        })
    }
}
