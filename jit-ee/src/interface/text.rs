//! A description as text, which `docs/reference/versions.md` explains.

use std::fmt::{self, Write as _};
use std::str::FromStr;

use super::own::ROLES;
use super::*;
use crate::Question;

const LINE_WIDTH: usize = 120;
const ENCODINGS: [(&str, Encoding); 2] = [("utf-8", Encoding::Utf8), ("utf-16", Encoding::Utf16)];
const CELL_PREFIX: &str = "cell:";

/// The part of the text that a line belongs to.
#[derive(Clone, Copy)]
enum Section {
    Head,
    Slots,
    Signatures,
    OwnQuestions,
    RootOnly,
    Layout,
    Helpers,
    Flags,
    InstructionSets,
    Groups,
}

const SECTIONS: [(&str, Section); 8] = [
    ("slots", Section::Slots),
    ("signatures", Section::Signatures),
    ("own questions", Section::OwnQuestions),
    ("root only", Section::RootOnly),
    ("helpers", Section::Helpers),
    ("flags", Section::Flags),
    ("instruction sets", Section::InstructionSets),
    ("groups", Section::Groups),
];

impl FromStr for Description {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut description = Self::default();
        let mut section = Section::Head;
        for (line, number) in text.lines().zip(1..) {
            let line = line.split('#').next().unwrap_or_default().trim();
            let read = match line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                _ if line.is_empty() => continue,
                Some(heading) => description.start(heading.trim()).map(|started| section = started),
                None => description.add(section, line),
            };
            read.map_err(|problem| format!("line {number}: {problem}"))?;
        }
        let required = [
            ("name", description.name.is_empty()),
            ("guid", description.guid == Guid::default()),
            ("[slots]", description.slots.is_empty()),
            ("[helpers]", description.helpers.is_empty()),
            ("[flags]", description.flags.is_empty()),
            ("[instruction sets]", description.instruction_sets.is_empty()),
        ];
        match required.iter().find(|(_, is_absent)| *is_absent) {
            Some((part, _)) => Err(format!("it has no {part}")),
            None => Ok(description),
        }
    }
}

/// The GUID of a description in the form that [`Description`] prints, without reading the rest.
pub(super) fn guid_in(text: &str) -> Option<Guid> {
    text.lines().find_map(|line| parse_guid(line.strip_prefix("guid ")?))
}

impl Description {
    fn start(&mut self, heading: &str) -> Result<Section, String> {
        if let Some(section) = look_up(&SECTIONS, heading) {
            return Ok(section);
        }
        let ["struct", name, size] = Vec::from_iter(heading.split_whitespace())[..] else {
            let sections = SECTIONS.map(|(name, _)| format!("[{name}]")).join(", ");
            return Err(format!("[{heading}] is none of {sections} and [struct NAME SIZE]"));
        };
        let of = Struct::named(name).ok_or_else(|| format!("there is no struct {name} in {}", Interface::native()))?;
        self.layouts.push(StructLayout { of, size: parse_number(size)?, offsets: Numbers::new() });
        Ok(Section::Layout)
    }

    fn add(&mut self, section: Section, line: &str) -> Result<(), String> {
        let words = || line.split_whitespace().map(String::from);
        match section {
            Section::Head => self.set(line)?,
            Section::Slots => self.slots.extend(words()),
            Section::Signatures => self.signatures.push(parse_signature(line)?),
            Section::OwnQuestions => self.own_questions.push(parse_own_question(line)?),
            Section::RootOnly => {
                line.split_whitespace().try_for_each(|name| parse_question(name).map(|it| self.root_only.push(it)))?;
            }
            Section::Layout => self.layouts.last_mut().map_or(Ok(()), |it| add_numbers(&mut it.offsets, line))?,
            Section::Helpers => add_numbers(&mut self.helpers, line)?,
            Section::Flags => add_numbers(&mut self.flags, line)?,
            Section::InstructionSets => add_numbers(&mut self.instruction_sets, line)?,
            Section::Groups => {
                let (name, parts) = line.split_once(':').ok_or("expected NAME: PART...")?;
                self.groups.push((name.trim().into(), parts.split_whitespace().map(String::from).collect()));
            }
        }
        Ok(())
    }

    fn set(&mut self, line: &str) -> Result<(), String> {
        match line.split_once(char::is_whitespace).map(|(key, value)| (key, value.trim())) {
            Some(("name", name)) => self.name = name.into(),
            Some(("guid", guid)) => self.guid = parse_guid(guid).ok_or_else(|| format!("`{guid}` is not a GUID"))?,
            Some(("settings", encoding)) => {
                self.settings = look_up(&ENCODINGS, encoding).ok_or("expected utf-8 or utf-16")?;
            }
            _ => return Err("expected name, guid or settings, and a value".into()),
        }
        Ok(())
    }
}

fn look_up<T: Copy>(table: &[(&str, T)], wanted: &str) -> Option<T> {
    table.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value)
}

fn parse_number(text: &str) -> Result<u32, String> {
    text.parse::<u16>().map(u32::from).map_err(|_| format!("`{text}` is not a number below 65536"))
}

/// As in a C enum, a name without `=NUMBER` has the number after that of the name before it.
fn add_numbers(numbers: &mut Numbers, line: &str) -> Result<(), String> {
    for word in line.split_whitespace() {
        numbers.push(match word.split_once('=') {
            Some((name, number)) => (name.into(), parse_number(number)?),
            None => (word.into(), numbers.last().map_or(0, |(_, last)| last + 1)),
        });
    }
    Ok(())
}

/// Takes `HEAD(A, B) REST` apart.
fn split_call(line: &str) -> Option<(&str, impl Iterator<Item = &str>, &str)> {
    let (head, rest) = line.split_once('(')?;
    let (parameters, rest) = rest.split_once(')')?;
    Some((head.trim(), parameters.split(',').map(str::trim).filter(|it| !it.is_empty()), rest.trim()))
}

fn parse_question(name: &str) -> Result<Question, String> {
    Question::named(name).ok_or_else(|| format!("{} has no {name}", Interface::native()))
}

fn parse_signature(line: &str) -> Result<Signature, String> {
    let (name, parameters, _) = split_call(line).filter(|it| it.2.is_empty()).ok_or("expected NAME(PARAMETER, ...)")?;
    let question = parse_question(name)?;
    let parameter = |text: &str| match text.strip_prefix(CELL_PREFIX) {
        Some(name) => Parameter::Cell(name.into()),
        None => Parameter::Same(text.into()),
    };
    Ok(Signature { question, parameters: parameters.map(parameter).collect() })
}

fn parse_own_question(line: &str) -> Result<OwnQuestion, String> {
    const EXPECTED: &str = "expected shared, own or effect, and then NAME(SHAPE, ...) -> SHAPE";
    let (head, parameters, rest) = split_call(line).ok_or(EXPECTED)?;
    let (role, name) = head.split_once(char::is_whitespace).ok_or(EXPECTED)?;
    Ok(OwnQuestion::new(
        name.trim(),
        look_up(&ROLES, role).ok_or(EXPECTED)?,
        parameters.map(Shape::parse).collect::<Result<_, _>>()?,
        Shape::parse(rest.strip_prefix("->").ok_or(EXPECTED)?.trim())?,
    ))
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encoding = ENCODINGS.iter().find(|(_, encoding)| *encoding == self.settings).map_or("", |(name, _)| name);
        writeln!(f, "name {}\nguid {}\nsettings {encoding}", self.name, guid_text(self.guid))?;
        section(f, "slots", filled(self.slots.iter().cloned()))?;
        section(f, "signatures", self.signatures.iter().map(Signature::to_string).collect())?;
        section(f, "own questions", self.own_questions.iter().map(OwnQuestion::to_string).collect())?;
        section(f, "root only", filled(self.root_only.iter().map(|question| question.name().into())))?;
        for StructLayout { of, size, offsets } in &self.layouts {
            let fields = offsets.iter().map(|(name, offset)| format!("{name}={offset}"));
            section(f, &format!("struct {} {size}", of.name()), filled(fields))?;
        }
        section(f, "helpers", numbered(&self.helpers))?;
        section(f, "flags", numbered(&self.flags))?;
        section(f, "instruction sets", numbered(&self.instruction_sets))?;
        section(f, "groups", self.groups.iter().map(|(name, parts)| format!("{name}: {}", parts.join(" "))).collect())
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters = self.parameters.iter().map(|parameter| match parameter {
            Parameter::Same(name) => name.clone(),
            Parameter::Cell(name) => format!("{CELL_PREFIX}{name}"),
        });
        write!(f, "{}({})", self.question.name(), Vec::from_iter(parameters).join(", "))
    }
}

fn section(f: &mut fmt::Formatter<'_>, heading: &str, lines: Vec<String>) -> fmt::Result {
    if lines.is_empty() { Ok(()) } else { writeln!(f, "\n[{heading}]\n{}", lines.join("\n")) }
}

fn numbered(numbers: &Numbers) -> Vec<String> {
    let implied = [0].into_iter().chain(numbers.iter().map(|(_, number)| number + 1));
    let word = |((name, number), implied): (&(String, u32), u32)| {
        if *number == implied { name.clone() } else { format!("{name}={number}") }
    };
    filled(numbers.iter().zip(implied).map(word))
}

/// Lines with as many words as fit.
fn filled(words: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut().filter(|line| line.len() + word.len() < LINE_WIDTH) {
            Some(line) => _ = write!(line, " {word}"),
            None => lines.push(word),
        }
    }
    lines
}
