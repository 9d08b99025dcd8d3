//! A source file that a PDB names, and its text if that is at hand.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use super::inputs::MAPPED_ROOT;
use crate::host::input::MIB;
use crate::record::pmi::description::Document;

const MAX_FILE_BYTES: u64 = 64 * MIB;
/// A generated file may have all its code on one line.
const MAX_QUOTED_CHARACTERS: usize = 160;

pub struct SourceFile {
    /// What reports call it.
    pub name: String,
    path: PathBuf,
    document: Document,
    lines: OnceLock<Option<Vec<String>>>,
}

impl SourceFile {
    pub fn new(document: Document, root: &Path) -> Self {
        let given = document.path.replace('\\', "/");
        let under_root = || Path::new(&given).strip_prefix(root).ok()?.to_str();
        let name = given.strip_prefix(MAPPED_ROOT).or_else(under_root).unwrap_or(&given).to_owned();
        Self { path: root.join(&name), name, document, lines: OnceLock::new() }
    }

    /// A file counts only if it is the very one that was compiled. An edited one would put the wrong lines beside the code.
    fn lines(&self) -> Option<&[String]> {
        let read = || {
            self.path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
            std::fs::read(&self.path).ok().filter(|bytes| Sha256::digest(bytes)[..] == self.document.sha256)
        };
        let lines = self.lines.get_or_init(|| {
            let bytes = Some(self.document.content.clone()).filter(|embedded| !embedded.is_empty()).or_else(read)?;
            let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
            let printable = |line: &str| {
                jit_reports::printable(&line.replace('\t', "    "))
                    .trim_end()
                    .chars()
                    .take(MAX_QUOTED_CHARACTERS)
                    .collect()
            };
            Some(text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']).map(printable).collect())
        });
        lines.as_deref()
    }

    fn text(&self, line: u32) -> Option<&str> {
        self.lines()?.get(line.checked_sub(1)? as usize).map(String::as_str)
    }

    /// `File.cs:12: text`, or without the text if that is not at hand.
    pub fn quote(&self, line: u32) -> String {
        let file = jit_reports::printable(self.name.rsplit('/').next().unwrap_or_default());
        self.text(line).map_or_else(|| format!("{file}:{line}"), |text| format!("{file}:{line}: {}", text.trim_start()))
    }

    /// These lines as the comments of a listing.
    pub fn excerpt(&self, lines: RangeInclusive<u32>) -> Option<String> {
        let numbered = lines.map(|line| Some(format!("; {line:5}  {}\n", self.text(line)?)));
        Some(format!("; {}\n{}", jit_reports::printable(&self.name), numbered.collect::<Option<String>>()?))
    }
}
