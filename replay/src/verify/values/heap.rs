//! Objects and buffers in the sandbox's memory, laid out as the runtime does it.

use std::fmt::Write;
use std::ops::Range;
use std::rc::Rc;

use jit_ee::{Address, ClassHandle};

use crate::verify::recording::shapes::{Class, Kind, Layout, Leaf, POINTER_SIZE, Types};
use crate::verify::sandbox::{HEAP, SPACE_SIZE};

/// Where an array or string keeps its length, and where its elements start.
pub const LENGTH_OFFSET: usize = 8;
pub const STRING_ELEMENTS: usize = 12;
pub const ARRAY_ELEMENTS: usize = 16;
/// The size given to an object whose real size is not recorded, beyond its last known field.
pub const UNKNOWN_SIZE: usize = 256;
/// Zeros after each block, so that a small overrun lands in none.
const GAP: usize = 32;
/// With this much more between blocks, code that reaches from one block into another behaves differently.
pub const OTHER_SPACING: usize = 5 * GAP;

#[derive(Clone)]
pub enum Content {
    /// An object with no elements.
    Instance(ClassHandle),
    /// This many bytes, of which nothing is known.
    Untyped(usize),
    /// `class` is that of the array or string; a buffer has none.
    Elements { class: Option<ClassHandle>, start: usize, element: Rc<Layout>, count: usize },
}

impl Content {
    /// An object of this class. `count` is asked for the length of an array or string.
    pub fn of(types: &Types, handle: ClassHandle, count: impl FnOnce() -> usize) -> Option<Self> {
        let (start, element) = match types.classes.get(&handle)? {
            Class::Object { .. } | Class::Boxed(_) => return Some(Self::Instance(handle)),
            Class::String => (STRING_ELEMENTS, Rc::new(Layout::scalar(size_of::<u16>(), Kind::Unsigned))),
            Class::Array(element) => (ARRAY_ELEMENTS, element.clone()),
        };
        Some(Self::Elements { class: Some(handle), start, element, count: count() })
    }

    /// Elements that are in no object.
    pub fn buffer(element: &Rc<Layout>, count: usize) -> Self {
        Self::Elements { class: None, start: 0, element: element.clone(), count }
    }

    pub fn class(&self) -> Option<ClassHandle> {
        match self {
            Self::Untyped(_) => None,
            Self::Instance(class) => Some(*class),
            Self::Elements { class, .. } => *class,
        }
    }

    /// The offset, step and layout of each field or element.
    pub fn parts<'t>(&'t self, types: &'t Types) -> Box<dyn Iterator<Item = (usize, Step<'t>, &'t Layout)> + 't> {
        let whole = |offset, layout| Box::new(std::iter::once((offset, Step::Field(""), layout)));
        match self {
            Self::Instance(class) => match &types.classes[class] {
                Class::Object { ancestry, .. } => Box::new(
                    types.fields_of(ancestry).map(|(offset, name, layout)| (offset, Step::Field(name), layout)),
                ),
                Class::Boxed(layout) => whole(POINTER_SIZE, &**layout),
                Class::String | Class::Array(_) => Box::new(std::iter::empty()),
            },
            Self::Untyped(_) => Box::new(std::iter::empty()),
            Self::Elements { class: None, element, count: 1, .. } => whole(0, &**element),
            Self::Elements { start, element, count, .. } => {
                Box::new((0..*count).map(move |index| (start + index * element.size, Step::Element(index), &**element)))
            }
        }
    }

    pub fn leaves(&self, types: &Types, path: &str) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        let mut part_path = path.to_owned();
        for (offset, step, layout) in self.parts(types) {
            part_path.truncate(path.len());
            step.append_to(&mut part_path);
            leaves.extend(layout.placed(&part_path, offset));
        }
        leaves
    }

    fn size(&self, types: &Types) -> usize {
        match self {
            Self::Untyped(size) => *size,
            Self::Elements { start, element, count, .. } => count.saturating_mul(element.size).saturating_add(*start),
            Self::Instance(class) => {
                let ends = self.parts(types).map(|(offset, _, layout)| offset + layout.size);
                let known = ends.max().unwrap_or(POINTER_SIZE);
                match types.classes[class] {
                    Class::Object { size, .. } => size.unwrap_or(known + UNKNOWN_SIZE).max(known),
                    _ => known,
                }
            }
        }
    }
}

/// The way from a block to one of its parts.
#[derive(Clone, Copy)]
pub enum Step<'t> {
    /// With its dot. Empty for a block of one value.
    Field(&'t str),
    Element(usize),
}

impl Step<'_> {
    pub fn append_to(self, path: &mut String) {
        match self {
            Self::Field(name) => path.push_str(name),
            Self::Element(index) => _ = write!(path, "[{index}]"),
        }
    }
}

/// What a block is to the collector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    /// An object, or what a byref points to, which may be a part of one.
    Movable,
    /// Static storage. It stays where it is, but a store into it needs a write barrier.
    Static,
    /// Native memory, or a ref struct on some caller's stack.
    Unmanaged,
}

#[derive(Clone)]
pub struct Block {
    /// The way to it from the arguments, a static or a call. Nothing for one that the code allocated.
    pub path: Option<Rc<str>>,
    pub offset: usize,
    /// With the gap after it.
    pub size: usize,
    pub content: Content,
    pub residence: Residence,
    /// Its bytes before the code could write to it. Empty for one that the code allocated.
    pub initial: Rc<[u8]>,
}

impl Block {
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.size
    }

    /// The canonical address.
    pub fn address(&self) -> Address {
        HEAP.start + self.offset as u64
    }
}

/// The blocks in order of address, and their bytes. All pointers are [canonical](crate::verify::gc).
#[derive(Clone)]
pub struct Heap {
    pub blocks: Vec<Block>,
    pub bytes: Vec<u8>,
    /// Room after each block, beyond the usual gap.
    spacing: usize,
}

impl Heap {
    pub fn new(spacing: usize) -> Self {
        Self { blocks: Vec::new(), bytes: Vec::new(), spacing }
    }

    /// Adds a block of zeros, with the object's header, and gives its index. Nothing if it does not fit.
    pub fn allocate(&mut self, types: &Types, content: Content, residence: Residence) -> Option<usize> {
        let offset = self.bytes.len();
        let size = content.size(types).checked_add(GAP + self.spacing)?.checked_next_multiple_of(GAP)?;
        self.bytes.resize(offset.checked_add(size).filter(|&end| end <= SPACE_SIZE)?, 0);
        if let Some(class) = content.class() {
            let block = &mut self.bytes[offset..];
            // A class's handle is the address of its method table.
            block[..POINTER_SIZE].copy_from_slice(&class.0.to_le_bytes());
            if let Content::Elements { count, .. } = content {
                block[LENGTH_OFFSET..STRING_ELEMENTS].copy_from_slice(&(count as u32).to_le_bytes());
            }
        }
        self.blocks.push(Block { path: None, offset, size, content, residence, initial: Rc::default() });
        Some(self.blocks.len() - 1)
    }

    /// Takes what a block holds now for what it held at first.
    pub fn settle(&mut self, index: usize) {
        self.blocks[index].initial = self.bytes[self.blocks[index].range()].into();
    }

    /// Whether the gap after any block has been written.
    pub fn is_overrun(&self) -> bool {
        let gap = |block: &Block| &self.bytes[block.range()][block.size - GAP - self.spacing..];
        self.blocks.iter().flat_map(gap).any(|&byte| byte != 0)
    }

    /// The index of the block that holds `address`, and the offset into it.
    #[inline]
    pub fn find(&self, address: Address) -> Option<(usize, usize)> {
        let offset = address.checked_sub(HEAP.start).filter(|&offset| offset < self.bytes.len() as u64)? as usize;
        let index = self.blocks.partition_point(|block| block.offset + block.size <= offset);
        Some((index, offset - self.blocks[index].offset))
    }

    /// Whether we put `word` into memory that a raw pointer leads to.
    pub fn has_native_word(&self, word: u64) -> bool {
        let mut native = self.blocks.iter().filter(|block| block.residence == Residence::Unmanaged);
        native.any(|block| block.initial.as_chunks().0.contains(&word.to_le_bytes()))
    }

    /// Whether `word` is a reference to an object that can move.
    pub fn is_object(&self, word: u64) -> bool {
        let is_object = |block: &Block| block.residence == Residence::Movable && block.content.class().is_some();
        matches!(self.find(word), Some((index, 0)) if is_object(&self.blocks[index]))
    }
}
