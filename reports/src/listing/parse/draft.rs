//! A listing whose footer is still to come.

use super::effects;
use super::line::{self, Dialect, Parsed};
use crate::listing::marks::Marks;
use crate::listing::volatile::{self, AddressSpace};
use crate::listing::{Entry, Header, Instruction, Label, Listing};

/// What the comments of a runtime that names no tier in the header say, most telling first.
const TIER_COMMENTS: [(&str, &str); 6] = [
    ("OSR variant", "Tier1-OSR"),
    ("Tier-1 compilation", "Tier1"),
    ("Tier-0 compilation", "Tier0"),
    ("MinOpts code", "MinOpts"),
    ("compiler->opts.MinOpts() is true", "MinOpts"),
    ("debuggable code", "Debug"),
];

pub struct Draft {
    dialect: Dialect,
    header: Header,
    /// The index of the most telling of `TIER_COMMENTS` so far.
    tier_comment: usize,
    /// Whether `rbp` points to the frame, if a comment has said so.
    has_frame_pointer: Option<bool>,
    addresses: AddressSpace,
    marks: Marks,
    lines: Vec<DraftLine>,
}

struct DraftLine {
    parsed: Parsed,
    is_indented: bool,
}

/// The lines of a draft, by kind.
#[derive(Default)]
struct Parts {
    instructions: Vec<Instruction>,
    labels: Vec<(usize, Label)>,
    entries: Vec<Entry>,
    padding_bytes: u32,
}

impl Draft {
    /// `header` is the method's name, followed by remarks in parentheses.
    pub fn new(header: &str, dialect: Dialect) -> Self {
        let mut name = header.trim();
        let mut tier = "";
        // A signature's parenthesis has no space before it.
        while let Some((before, remark)) = name.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (")) {
            if remark.contains(['(', ')']) {
                break;
            }
            name = before.trim_end();
            if !remark.starts_with("MethodHash") {
                tier = remark;
            }
        }
        Self {
            dialect,
            header: Header { name: name.into(), tier: tier.into(), ..Header::default() },
            tier_comment: TIER_COMMENTS.len(),
            has_frame_pointer: None,
            addresses: AddressSpace::default(),
            marks: Marks::default(),
            lines: Vec::new(),
        }
    }

    pub fn add(&mut self, text: &str) {
        if let Some(comment) = text.trim().strip_prefix(';') {
            self.read_comment(comment.trim_start());
        } else if let Some(mut parsed) = line::read(text, self.dialect) {
            if let Parsed::Instruction(instruction) = &mut parsed {
                instruction.position = self.marks.position;
                instruction.source.clone_from(&self.marks.source);
            }
            self.lines.push(DraftLine { parsed, is_indented: text.starts_with(char::is_whitespace) });
        }
    }

    fn read_comment(&mut self, comment: &str) {
        if let Some(machine) = comment.strip_prefix("Emitting ") {
            self.addresses = AddressSpace::of(machine);
        } else if let Some(register) = comment.strip_suffix(" based frame") {
            self.has_frame_pointer = Some(matches!(register, "rbp" | "ebp"));
        } else if let Some(index) = TIER_COMMENTS.iter().position(|(start, _)| comment.starts_with(start)) {
            self.tier_comment = self.tier_comment.min(index);
        } else {
            self.marks.read(comment, &self.header.name);
        }
    }

    /// `code_bytes` is what the footer says, if there is one.
    pub fn finish(mut self, code_bytes: Option<u32>) -> Listing {
        let Parts { mut instructions, labels, entries, padding_bytes } = self.take_parts();
        let mut header = self.header;
        if header.tier.is_empty() {
            header.tier = TIER_COMMENTS.get(self.tier_comment).map_or("FullOpts", |&(_, tier)| tier).into();
        }
        // A label that comes twice is another thread's.
        let is_one_method = labels.is_sorted_by(|(_, earlier), (_, later)| earlier < later);
        header.code_bytes =
            code_bytes.filter(|_| is_one_method).and_then(|bytes| bytes.checked_sub(padding_bytes)).map(u64::from);
        let outline = effects::outline(&mut instructions, &labels, &entries, self.has_frame_pointer);
        let mut listing = Listing::new(header, instructions, &labels, &outline, entries);
        listing.inlines = self.marks.tree;
        if self.dialect == Dialect::JitDisasm {
            volatile::hide(&mut listing.instructions, &self.addresses);
        }
        listing
    }

    fn take_parts(&mut self) -> Parts {
        // The JIT indents instructions, so one that is not indented is the program's output, unless an editor has
        // removed all the indentation.
        let is_indented_instruction =
            |line: &DraftLine| line.is_indented && matches!(line.parsed, Parsed::Instruction(_));
        let needs_indent = self.dialect == Dialect::JitDisasm && self.lines.iter().any(is_indented_instruction);
        let mut parts = Parts { instructions: Vec::with_capacity(self.lines.len()), ..Parts::default() };
        for DraftLine { parsed, is_indented } in self.lines.drain(..) {
            match parsed {
                Parsed::Label(label) => parts.labels.push((parts.instructions.len(), label)),
                Parsed::Instruction(_) if needs_indent && !is_indented => {}
                Parsed::Instruction(instruction) => parts.instructions.push(instruction),
                Parsed::Padding(bytes) => parts.padding_bytes = parts.padding_bytes.saturating_add(bytes),
                Parsed::Entry(entry) => parts.entries.push(entry),
            }
        }
        parts
    }
}
