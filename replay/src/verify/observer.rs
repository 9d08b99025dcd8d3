//! Puts values and memory into words in which nothing appears that two correct compilers may do differently: no
//! padding, no NaN payload, and no address of an object or of the stack.

use std::ops::Range;

use jit_ee::Address;

use super::recording::shapes::{Kind, Leaf, POINTER_SIZE, Types};
use super::sandbox::{DEAD_FRAME, STACK, STALE};
use super::values::floats;
use super::values::heap::{Block, Heap};

/// A path and its value.
pub type Effect = (String, String);

pub fn number_text(kind: &Kind, size: usize, bits: u64) -> String {
    let unused = 64 - 8 * size;
    match kind {
        Kind::Bool if bits <= 1 => (bits == 1).to_string(),
        Kind::Float => floats::text(size, bits),
        Kind::Signed | Kind::DecimalFlags | Kind::Length => ((bits << unused).cast_signed() >> unused).to_string(),
        _ => bits.to_string(),
    }
}

/// A little-endian number. Bytes that are not there count as zero.
pub fn load(bytes: &[u8], offset: usize, size: usize) -> u64 {
    let rest = bytes.get(offset..).unwrap_or_default();
    rest.iter().take(size).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// The field or element at a canonical address.
pub fn place_name(heap: &Heap, types: &Types, address: Address) -> String {
    let Some((index, offset)) = heap.find(address) else { return format!("{address:#x}") };
    let Block { path, content, .. } = &heap.blocks[index];
    let path = path.as_deref().unwrap_or("new");
    let leaf = content.leaves(types, path).into_iter().find(|leaf| leaf.offset == offset);
    leaf.map_or_else(|| format!("{path}.@{offset}"), |leaf| leaf.path)
}

/// Observes one run, from its first call to its end.
pub struct Observer<'a> {
    heap: &'a Heap,
    types: &'a Types,
    /// The blocks that have a path, in its order, since the sides may have come to them in different orders.
    named: Vec<&'a Block>,
    /// The allocations that have turned up in the effects, which are numbered in that order.
    reached: Vec<usize>,
    pub effects: Vec<Effect>,
}

impl<'a> Observer<'a> {
    pub fn new(heap: &'a Heap, types: &'a Types) -> Self {
        let mut named: Vec<_> = heap.blocks.iter().filter(|block| block.path.is_some()).collect();
        named.sort_by_key(|block| &block.path);
        Self { heap, types, named, reached: Vec::new(), effects: Vec::new() }
    }

    pub fn note(&mut self, leaf: &Leaf, bits: u64) {
        let text = self.text(leaf, bits);
        self.effects.push((leaf.path.clone(), text));
    }

    /// Any word that points into our memory is taken for a pointer, since unsafe code keeps pointers in integers.
    fn text(&mut self, leaf: &Leaf, bits: u64) -> String {
        let Some((index, offset)) = self.heap.find(bits) else {
            return match bits {
                STALE => "a reference that the collector was not told of".to_owned(),
                DEAD_FRAME => "an address in a dead frame".to_owned(),
                _ if STACK.addresses().contains(&bits) => "an address on the stack".to_owned(),
                0 if leaf.kind.is_address() => "null".to_owned(),
                _ if leaf.kind.is_address() => format!("{bits:#x}"),
                _ => number_text(&leaf.kind, leaf.size, bits),
            };
        };
        let name = self.heap.blocks[index].path.as_deref().map(str::to_owned).unwrap_or_else(|| {
            if !self.reached.contains(&index) {
                self.reached.push(index);
            }
            allocation_name(self.reached.iter().take_while(|&&earlier| earlier != index).count())
        });
        if offset == 0 { name } else { format!("{name} + {offset}") }
    }

    /// Notes how `bytes`, the heap at some moment, differs from what each reachable block held at first.
    pub fn note_memory(&mut self, bytes: &[u8]) {
        for position in 0..self.named.len() {
            let block = self.named[position];
            self.note_block(block, block.path.as_deref().unwrap_or_default(), bytes);
        }
        // Noting one allocation may reach further ones.
        for number in 0.. {
            let Some(&index) = self.reached.get(number) else { break };
            self.note_block(&self.heap.blocks[index], &allocation_name(number), bytes);
        }
    }

    fn note_block(&mut self, block: &Block, path: &str, bytes: &[u8]) {
        let before = &block.initial[..];
        let Some(after) = bytes.get(block.range()).filter(|after| *after != before) else { return };
        for leaf in block.content.leaves(self.types, path) {
            let [old, new] = [before, after].map(|bytes| load(bytes, leaf.offset, leaf.size));
            if old != new && number_text(&leaf.kind, leaf.size, old) != number_text(&leaf.kind, leaf.size, new) {
                self.note(&leaf, new);
            }
        }
        let typed: Vec<_> =
            block.content.parts(self.types).map(|(offset, _, layout)| offset..offset + layout.size).collect();
        self.note_untyped(path, before, after, &typed);
    }

    /// Notes the words that have changed outside the `typed` ranges.
    fn note_untyped(&mut self, path: &str, before: &[u8], after: &[u8], typed: &[Range<usize>]) {
        let mut untyped = after.to_vec();
        for offset in typed.iter().cloned().flatten().filter(|&offset| offset < after.len()) {
            untyped[offset] = before.get(offset).copied().unwrap_or(0);
        }
        for offset in (0..after.len()).step_by(POINTER_SIZE) {
            let word = load(&untyped, offset, POINTER_SIZE);
            if word != load(before, offset, POINTER_SIZE) {
                let path = format!("{path}.@{offset}");
                self.note(&Leaf { path, offset, size: POINTER_SIZE, kind: Kind::Pointer(None) }, word);
            }
        }
    }
}

fn allocation_name(number: usize) -> String {
    format!("new{}", number + 1)
}
