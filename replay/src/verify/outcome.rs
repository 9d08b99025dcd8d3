//! What a run did, as text in which nothing appears that two correct compilers may do differently: no padding, no
//! NaN payload, and no address of an allocation or of the stack.

use std::fmt;

use super::floats;
use super::heap::{Block, Heap};
use super::inputs::Input;
use super::sandbox::STACK;
use super::shapes::{Kind, Layout, Leaf, POINTER_SIZE, Types};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned(Vec<u8>),
    Threw(Exception),
    /// Did what no correct code does.
    Broke(String),
    /// Reached beyond the memory that it was given, as unsafe code does on arguments that break its contract.
    Strayed,
    TimedOut,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exception {
    /// From a fault or from a runtime routine.
    Raised(&'static str),
    /// The run allocated an exception, the first of these. Compilers differ on whether the constructor's arguments
    /// have been evaluated by then, so memory is not compared. The others are what was thrown on the way from there.
    Created(Vec<String>),
    /// The run entered a method that never returns, and could not be followed to the end.
    Unknown,
}

/// A run that has ended, with the memory as it left it.
pub struct Run {
    pub ending: Ending,
    pub input_memory: Vec<u8>,
    pub allocations: Heap,
    pub allocated_memory: Vec<u8>,
}

impl Run {
    /// Whether both left the very same bytes, as they mostly do. That spares putting them into words.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        (&self.ending, &self.input_memory, &self.allocated_memory)
            == (&other.ending, &other.input_memory, &other.allocated_memory)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub ending: Ending,
    /// The result, and each place in memory that has changed, as a path and its value.
    pub effects: Vec<(String, String)>,
}

impl Outcome {
    pub fn of(run: Run, input: &Input, result: Option<&Layout>, types: &Types) -> Self {
        let mut observer = Observer { run: &run, input, types, reached: Vec::new(), effects: Vec::new() };
        if let (Ending::Returned(bytes), Some(layout)) = (&run.ending, result) {
            layout.placed("result", 0).for_each(|leaf| observer.note(&leaf, bytes));
        }
        if matches!(run.ending, Ending::Returned(_) | Ending::Threw(Exception::Raised(_))) {
            observer.note_memory();
        }
        let effects = observer.effects;
        let ending = if let Ending::Returned(_) = run.ending { Ending::Returned(Vec::new()) } else { run.ending };
        Self { ending, effects }
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        match (&self.ending, &other.ending) {
            (Ending::Threw(Exception::Raised(_)), Ending::Threw(Exception::Raised(_))) => self == other,
            (Ending::Threw(Exception::Unknown), Ending::Threw(_))
            | (Ending::Threw(_), Ending::Threw(Exception::Unknown)) => true,
            // One compiler allocates the exception first, and the other its constructor's arguments, which may throw.
            (Ending::Threw(one), Ending::Threw(other)) => one.leads_to(other) || other.leads_to(one),
            _ => self == other,
        }
    }

    /// Whether they differ in nothing but the rounding of floating-point numbers.
    pub fn is_close_to(&self, other: &Self) -> bool {
        /// The coarsest estimate, arm64's, has 8 good bits.
        const TOLERANCE: f64 = 1.0 / 64.0;
        let float = |text: &str| text.parse::<f64>().ok().filter(|_| text.contains(['.', 'e']));
        let is_close = |(one, other): (f64, f64)| (one - other).abs() <= TOLERANCE * one.abs().max(other.abs());
        let agree = |((path, one), (other_path, other)): (&(String, String), &(String, String))| {
            path == other_path && (one == other || float(one).zip(float(other)).is_some_and(is_close))
        };
        self.ending == other.ending
            && self.effects.len() == other.effects.len()
            && self.effects.iter().zip(&other.effects).all(agree)
    }

    /// The outcome without the effects that `other` has too.
    pub fn beside(&self, other: &Self) -> Self {
        let effects = self.effects.iter().filter(|effect| !other.effects.contains(effect)).cloned().collect();
        Self { ending: self.ending.clone(), effects }
    }
}

impl Exception {
    fn name(&self) -> Option<&str> {
        match self {
            Self::Raised(name) => Some(name),
            Self::Created(names) => names.first().map(String::as_str),
            Self::Unknown => None,
        }
    }

    fn leads_to(&self, other: &Self) -> bool {
        matches!(self, Self::Created(names) if names.iter().any(|name| Some(name.as_str()) == other.name()))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.ending {
            Ending::Returned(_) => f.write_str("returned")?,
            Ending::Threw(exception) => write!(f, "threw {}", exception.name().unwrap_or("an exception"))?,
            Ending::Broke(how) => f.write_str(how)?,
            Ending::Strayed => f.write_str("accessed memory that it was not given")?,
            Ending::TimedOut => f.write_str("did not finish")?,
        }
        if self.effects.is_empty() { Ok(()) } else { write!(f, " with {}", assignments(&self.effects)) }
    }
}

pub fn assignments(values: &[(String, String)]) -> String {
    values.iter().map(|(path, value)| format!("{path} = {value}")).collect::<Vec<_>>().join(", ")
}

pub fn number_text(kind: &Kind, size: usize, bits: u64) -> String {
    let unused = 64 - 8 * size;
    match kind {
        Kind::Bool if bits <= 1 => (bits == 1).to_string(),
        Kind::Float => floats::text(size, bits),
        Kind::Signed | Kind::Length => ((bits << unused).cast_signed() >> unused).to_string(),
        _ => bits.to_string(),
    }
}

fn load(bytes: &[u8], offset: usize, size: usize) -> u64 {
    bytes.iter().skip(offset).take(size).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

struct Observer<'a> {
    run: &'a Run,
    input: &'a Input,
    types: &'a Types,
    /// The allocations that have turned up in the effects, which are numbered in that order.
    reached: Vec<usize>,
    effects: Vec<(String, String)>,
}

impl Observer<'_> {
    fn note(&mut self, leaf: &Leaf, bytes: &[u8]) {
        let text = self.text(leaf, load(bytes, leaf.offset, leaf.size));
        self.effects.push((leaf.path.clone(), text));
    }

    /// Any word that points into our memory is taken for a pointer, since unsafe code keeps pointers in integers.
    fn text(&mut self, leaf: &Leaf, bits: u64) -> String {
        let (name, offset) = if let Some((block, offset)) = self.input.heap.find(bits) {
            (self.input.heap.blocks[block].path.clone(), offset)
        } else if let Some((block, offset)) = self.run.allocations.find(bits) {
            if !self.reached.contains(&block) {
                self.reached.push(block);
            }
            (allocation_name(self.reached.iter().take_while(|&&earlier| earlier != block).count()), offset)
        } else {
            return match leaf.kind {
                _ if STACK.addresses().contains(&bits) => "an address on the stack".to_owned(),
                Kind::Object(_) | Kind::Pointer(_) if bits == 0 => "null".to_owned(),
                Kind::Object(_) | Kind::Pointer(_) => format!("{bits:#x}"),
                _ => number_text(&leaf.kind, leaf.size, bits),
            };
        };
        if offset == 0 { name } else { format!("{name} + {offset}") }
    }

    fn note_memory(&mut self) {
        let (before, after) = (&self.input.memory, &self.run.input_memory);
        for block in &self.input.heap.blocks {
            let range = block.offset..block.offset + block.size;
            self.note_block(block, &block.path, &before[range.clone()], &after[range]);
        }
        // Noting one allocation may reach further ones.
        for number in 0.. {
            let Some(&index) = self.reached.get(number) else { break };
            let block = &self.run.allocations.blocks[index];
            self.note_block(
                block,
                &allocation_name(number),
                &vec![0; block.size],
                &self.run.allocated_memory[block.offset..][..block.size],
            );
        }
    }

    fn note_block(&mut self, block: &Block, path: &str, before: &[u8], after: &[u8]) {
        if before == after {
            return;
        }
        for leaf in block.content.leaves(self.types, path) {
            let (old, new) = (load(before, leaf.offset, leaf.size), load(after, leaf.offset, leaf.size));
            if old != new && number_text(&leaf.kind, leaf.size, old) != number_text(&leaf.kind, leaf.size, new) {
                self.note(&leaf, after);
            }
        }
        let typed: Vec<_> =
            block.content.parts(self.types).iter().map(|(offset, _, layout)| *offset..offset + layout.size).collect();
        self.note_untyped(path, before, after, &typed);
    }

    /// Notes the words that have changed outside the `typed` ranges.
    fn note_untyped(&mut self, path: &str, before: &[u8], after: &[u8], typed: &[std::ops::Range<usize>]) {
        let mut untyped = after.to_vec();
        for range in typed.iter().filter(|range| range.end <= before.len()) {
            untyped[range.clone()].copy_from_slice(&before[range.clone()]);
        }
        for offset in (0..before.len()).step_by(POINTER_SIZE) {
            if load(before, offset, POINTER_SIZE) != load(&untyped, offset, POINTER_SIZE) {
                let path = format!("{path}.@{offset}");
                self.note(&Leaf { path, offset, size: POINTER_SIZE, kind: Kind::Pointer(None) }, &untyped);
            }
        }
    }
}

fn allocation_name(number: usize) -> String {
    format!("new{}", number + 1)
}
