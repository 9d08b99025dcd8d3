//! What machine code does not say about assemblies: their source lines, their fields, and what their IL names.
//!
//! `collections/pmi/Plan.cs` describes the lines.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{Context, Result, bail};

use super::plan::MethodId;

#[derive(Default)]
pub struct Description {
    /// In the order of [`MethodId::assembly`].
    pub assemblies: Vec<AssemblyFacts>,
    pub methods: BTreeMap<MethodId, MethodFacts>,
    /// The static fields, by `Class:field`, each class's in the order of the source.
    pub fields: Vec<Field>,
    /// The constant data, by the name of its field.
    pub data: HashMap<String, Data>,
}

#[derive(Default)]
pub struct AssemblyFacts {
    pub name: String,
    pub is_debug: bool,
    /// Empty if there is no PDB.
    pub documents: Vec<Document>,
    /// Why its PDB could not be read.
    pub pdb_problem: Option<String>,
}

/// A source file.
pub struct Document {
    /// As the compiler was given it.
    pub path: String,
    pub sha256: Vec<u8>,
    /// Empty unless the PDB holds it.
    pub content: Vec<u8>,
}

#[derive(Default)]
pub struct MethodFacts {
    /// With its type parameters by name.
    pub name: String,
    /// Whether no other assembly can call it, friends aside.
    pub is_private: bool,
    pub is_virtual: bool,
    pub is_marked_no_inlining: bool,
    pub is_too_long_to_inline: bool,
    pub only_throws: bool,
    /// The native function that it stands for, as in `puts from libc`.
    pub import: Option<String>,
    pub mentions: Vec<Mention>,
    /// In the order of their offsets.
    pub statements: Vec<Statement>,
    pub guards: Vec<Guard>,
    pub catches: Vec<Catch>,
}

/// A stretch of IL that lies on one side of a test.
pub struct Guard {
    pub code: Range<u32>,
    /// Whether it runs if a field or a dictionary's entry is empty, or fills the one that was tested.
    pub is_cache: bool,
    /// Whether it runs if one is empty, and nothing in the method can fill that.
    pub is_unfilled: bool,
}

/// A `try` after whose `catch` the method goes on.
pub struct Catch {
    pub code: Range<u32>,
    pub class: String,
    /// The handler, up to its first branch.
    pub entry: Range<u32>,
}

#[derive(Clone, Copy)]
pub struct Statement {
    pub il_offset: u32,
    /// An index into its assembly's documents.
    pub document: usize,
    pub line: u32,
}

/// Something that an instruction of the IL names.
pub struct Mention {
    pub il_offset: u32,
    pub kind: MentionKind,
    /// Whether the IL goes from here straight to a `throw`.
    pub throws: bool,
    /// A type, a quoted literal, or `Class[arguments]:member[arguments]`.
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MentionKind {
    Call,
    VirtualCall,
    /// The constructor of a delegate that is made once, and kept in a static field.
    CachedDelegate,
    MethodPointer,
    Literal,
    Data,
    StaticLoad,
    /// A store to a static field, or its address.
    Static,
    Type,
}

pub struct Field {
    pub name: String,
    pub type_name: String,
    pub is_private: bool,
    /// `readonly` or `const`.
    pub is_readonly: bool,
}

pub struct Data {
    /// The type of its elements.
    pub element: String,
    pub bytes: Vec<u8>,
}

impl Description {
    /// Takes the fields of one line, and passes over a line of another kind.
    pub(super) fn read(&mut self, fields: &[&str]) -> Result<()> {
        let has = |words: &str, word| words.split(' ').any(|own| own == word);
        match *fields {
            ["method", assembly, token, name, _] => self.method(assembly, token)?.name = name.into(),
            ["debug", assembly] => self.assembly(assembly)?.is_debug = true,
            ["bad-pdb", assembly, reason] => self.assembly(assembly)?.pdb_problem = Some(reason.into()),
            ["document", assembly, path, sha256, content] => {
                let path = String::from_utf8_lossy(&from_hex(path)?).into_owned();
                let document = Document { path, sha256: from_hex(sha256)?, content: from_hex(content)? };
                self.assembly(assembly)?.documents.push(document);
            }
            ["lines", assembly, token, numbers] => {
                let statement =
                    |[il_offset, document, line]: [u32; 3]| Statement { il_offset, document: document as usize, line };
                self.method(assembly, token)?.statements = triples(numbers, statement)?;
            }
            ["guards", assembly, token, numbers] => {
                let guard = |[start, end, cache]: [u32; 3]| Guard {
                    code: start..end,
                    is_cache: cache != 0,
                    is_unfilled: cache == 2,
                };
                self.method(assembly, token)?.guards = triples(numbers, guard)?;
            }
            ["catch", assembly, token, start, end, class, handler, branch] => {
                let entry = handler.parse()?..branch.parse()?;
                let catch = Catch { code: start.parse()?..end.parse()?, class: class.into(), entry };
                self.method(assembly, token)?.catches.push(catch);
            }
            ["traits", assembly, token, words, import] => {
                let method = self.method(assembly, token)?;
                method.is_private = has(words, "private");
                method.is_virtual = has(words, "virtual");
                method.is_marked_no_inlining = has(words, "noinline");
                method.is_too_long_to_inline = has(words, "long");
                method.only_throws = has(words, "throws");
                method.import = (!import.is_empty()).then(|| import.into());
            }
            ["mention", assembly, token, offset, kind, throws, name] => {
                let kind = MentionKind::named(kind).with_context(|| format!("the driver mentions a {kind}"))?;
                let mention =
                    Mention { il_offset: offset.parse()?, kind, throws: !throws.is_empty(), name: name.into() };
                self.method(assembly, token)?.mentions.push(mention);
            }
            ["field", _, name, type_name, words] => self.fields.push(Field {
                name: name.into(),
                type_name: type_name.into(),
                is_private: has(words, "private"),
                is_readonly: has(words, "readonly"),
            }),
            ["data", _, name, element, bytes] => {
                self.data.insert(name.into(), Data { element: element.into(), bytes: from_hex(bytes)? });
            }
            [kind @ ("document" | "lines" | "guards" | "catch" | "traits" | "mention" | "field" | "data"), ..] => {
                bail!("the driver wrote a {kind} line with {} fields", fields.len());
            }
            _ => {}
        }
        Ok(())
    }

    fn assembly(&mut self, number: &str) -> Result<&mut AssemblyFacts> {
        self.assemblies
            .get_mut(number.parse::<usize>()?)
            .context("the driver describes an assembly that it was not given")
    }

    fn method(&mut self, assembly: &str, token: &str) -> Result<&mut MethodFacts> {
        Ok(self.methods.entry(MethodId::parse(assembly, token)?).or_default())
    }
}

impl MentionKind {
    fn named(word: &str) -> Option<Self> {
        Some(match word {
            "call" => Self::Call,
            "virtual" => Self::VirtualCall,
            "cached" => Self::CachedDelegate,
            "pointer" => Self::MethodPointer,
            "literal" => Self::Literal,
            "data" => Self::Data,
            "load" => Self::StaticLoad,
            "static" => Self::Static,
            "type" => Self::Type,
            _ => return None,
        })
    }

    pub fn calls(self) -> bool {
        matches!(self, Self::Call | Self::VirtualCall)
    }
}

fn triples<T>(numbers: &str, item: impl Fn([u32; 3]) -> T) -> Result<Vec<T>> {
    let numbers = numbers.split_whitespace().map(str::parse).collect::<Result<Vec<u32>, _>>()?;
    Ok(numbers.as_chunks().0.iter().copied().map(item).collect())
}

fn from_hex(text: &str) -> Result<Vec<u8>> {
    text.as_bytes().chunks(2).map(|digits| Ok(u8::from_str_radix(str::from_utf8(digits)?, 16)?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_line_of_another_shape_is_an_error() {
        let error = Description::default().read(&["mention", "0", "1", "0", "call", "", "", "A:F"]).unwrap_err();
        assert_eq!(error.to_string(), "the driver wrote a mention line with 8 fields");
    }
}
