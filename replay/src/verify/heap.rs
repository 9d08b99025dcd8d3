//! Objects and buffers in the sandbox's memory, laid out as the runtime does it.

use std::rc::Rc;

use jit_ee::{Address, ClassHandle};

use super::sandbox::Area;
use super::shapes::{Class, Kind, Layout, Leaf, POINTER_SIZE, Types};

/// Where an array or string keeps its length, and where its elements start.
pub const LENGTH_OFFSET: usize = 8;
const STRING_ELEMENTS: usize = 12;
pub const ARRAY_ELEMENTS: usize = 16;
/// The size given to an object whose real size is not recorded, beyond its last known field.
const UNKNOWN_SIZE: usize = 256;
/// Zeros after each block, so that a small overrun lands in none.
const GAP: usize = 32;
/// With this much more between blocks, code that reaches from one block into another behaves differently.
pub const OTHER_SPACING: usize = 5 * GAP;

#[derive(Clone)]
pub enum Content {
    /// An object with no elements.
    Instance(ClassHandle),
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

    pub fn class(&self) -> Option<ClassHandle> {
        match self {
            Self::Instance(class) => Some(*class),
            Self::Elements { class, .. } => *class,
        }
    }

    /// The offset, path and layout of each field or element.
    pub fn parts<'t>(&'t self, types: &'t Types) -> Vec<(usize, String, &'t Layout)> {
        match self {
            Self::Instance(class) => match &types.classes[class] {
                Class::Object { ancestry, .. } => {
                    types.fields_of(ancestry).map(|(offset, name, layout)| (offset, name.to_owned(), layout)).collect()
                }
                Class::Boxed(layout) => vec![(POINTER_SIZE, String::new(), &**layout)],
                Class::String | Class::Array(_) => Vec::new(),
            },
            Self::Elements { class: None, element, count: 1, .. } => vec![(0, String::new(), &**element)],
            Self::Elements { start, element, count, .. } => {
                (0..*count).map(|index| (start + index * element.size, format!("[{index}]"), &**element)).collect()
            }
        }
    }

    pub fn leaves(&self, types: &Types, path: &str) -> Vec<Leaf> {
        let place = |(offset, step, layout): (usize, String, &Layout)| {
            layout.placed(&format!("{path}{step}"), offset).collect::<Vec<_>>()
        };
        self.parts(types).into_iter().flat_map(place).collect()
    }

    fn size(&self, types: &Types) -> usize {
        match self {
            Self::Elements { start, element, count, .. } => count.saturating_mul(element.size).saturating_add(*start),
            Self::Instance(class) => {
                let known = self
                    .parts(types)
                    .iter()
                    .map(|(offset, _, layout)| offset + layout.size)
                    .max()
                    .unwrap_or(POINTER_SIZE);
                match types.classes[class] {
                    Class::Object { size, .. } => size.unwrap_or(known + UNKNOWN_SIZE).max(known),
                    _ => known,
                }
            }
        }
    }
}

#[derive(Clone)]
pub struct Block {
    /// The way to it from the arguments; empty for one that the code allocated.
    pub path: String,
    pub offset: usize,
    /// With the gap after it.
    pub size: usize,
    pub content: Content,
}

/// The blocks of one area, in order of address.
#[derive(Clone)]
pub struct Heap {
    pub area: Area,
    pub blocks: Vec<Block>,
    /// Room after each block, beyond the usual gap.
    pub spacing: usize,
}

impl Heap {
    pub fn new(area: Area) -> Self {
        Self { area, blocks: Vec::new(), spacing: 0 }
    }

    /// Where the last block ends.
    pub fn used(&self) -> usize {
        self.blocks.last().map_or(0, |last| last.offset + last.size)
    }

    /// Makes room in `bytes`, the area's zeroed memory, and writes the object's header. Gives the block's offset.
    pub fn allocate(&mut self, types: &Types, content: Content, path: &str, bytes: &mut [u8]) -> Option<usize> {
        let offset = self.used();
        let size = content.size(types).checked_add(GAP + self.spacing)?.checked_next_multiple_of(GAP)?;
        let block = bytes.get_mut(offset..)?.get_mut(..size)?;
        if let Some(class) = content.class() {
            // A class's handle is the address of its method table.
            block[..POINTER_SIZE].copy_from_slice(&class.0.to_le_bytes());
            if let Content::Elements { count, .. } = content {
                block[LENGTH_OFFSET..STRING_ELEMENTS].copy_from_slice(&(count as u32).to_le_bytes());
            }
        }
        self.blocks.push(Block { path: path.to_owned(), offset, size, content });
        Some(offset)
    }

    /// Whether `bytes`, the area's memory, has been written outside the blocks.
    pub fn is_overrun(&self, bytes: &[u8]) -> bool {
        const ZEROS: [u8; 1024] = [0; 1024];
        let gaps = self.blocks.iter().map(|block| &bytes[block.offset..][block.size - GAP - self.spacing..block.size]);
        let rest = &bytes[self.used()..];
        gaps.chain([rest]).flat_map(|outside| outside.chunks(ZEROS.len())).any(|piece| piece != &ZEROS[..piece.len()])
    }

    /// The index of the block that holds `address`, and the offset into it.
    pub fn find(&self, address: Address) -> Option<(usize, usize)> {
        let offset = usize::try_from(address.checked_sub(self.area.start)?).ok()?;
        let index = self.blocks.partition_point(|block| block.offset + block.size <= offset);
        self.blocks.get(index).map(|block| (index, offset - block.offset))
    }
}
