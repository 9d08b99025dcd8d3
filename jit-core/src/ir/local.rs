//! Locals, and the layouts of structs.

use super::{LayoutId, Type};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct LocalFlags: u8 {
        /// All zero on entry to the method. If it stays in the frame, the prolog sees to that.
        const ZEROED = 1;
        /// Its address escapes: any call or indirect access may touch it. Optimised code only; set by a pass.
        const EXPOSED = 1 << 1;
        /// Pins what it points to. Stays in the frame, and no store to it is dead.
        const PINNED = 1 << 2;
        /// The runtime or the back end reads it. Stays in the frame, and no store to it is dead.
        const RESIDENT = 1 << 3;
        /// A parameter of the method.
        const PARAMETER = 1 << 4;
        /// Made by the compiler, not declared in the method's own IL.
        const TEMPORARY = 1 << 5;
        /// Accessed in part, as another type or as a block, so no variable for SSA. Optimised code only; set by a pass.
        const SLICED = 1 << 6;
        /// Stands in for the contents of a box, so its address must not outlive the frame. Only the verifier reads this.
        const REMOVED_BOX = 1 << 7;
    }
}

/// A piece of the frame. While it stays there, the prolog zeroes its references and the collector always sees them.
#[derive(Clone, Copy, Debug)]
pub struct LocalData {
    /// `Void` for a struct, unless it is one vector.
    pub ty: Type,
    pub layout: Option<LayoutId>,
    pub size: u32,
    pub flags: LocalFlags,
    /// For a parameter that arrives on the stack and stays there, its offset among the stack arguments. That of a
    /// variable in a tier-0 frame that is taken over is negative.
    pub incoming: Option<u32>,
}

/// The struct itself, or a field at any depth.
#[derive(Clone, Copy, Debug)]
pub struct LayoutNode {
    /// The number of the node that declares it; `None` for the root.
    pub parent: Option<u32>,
    /// From the start of the root.
    pub offset: u32,
    pub size: u32,
    /// `Void` for a struct, unless it is one vector.
    pub ty: Type,
    /// Whether bytes that none of its fields covers must be preserved too.
    pub significant_padding: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub size: u32,
    /// The offset of each `Ref` and `ByRef`, ascending.
    pub gc_slots: Vec<(u32, Type)>,
    /// The field tree in preorder. Empty if it is unknown or was not asked for: every byte then counts.
    pub nodes: Vec<LayoutNode>,
    /// Set if the whole struct is one vector, and so is moved as a value.
    pub vector: Option<Type>,
    pub overlapping_fields: bool,
    /// An inline array.
    pub indexable_fields: bool,
    /// A ref struct: never in the heap.
    pub byref_like: bool,
    /// It is or has a buffer that code indexes with no range check: a `fixed` field, or a `stackalloc`.
    pub unsafe_buffer: bool,
}

impl Layout {
    /// Bytes with no references and no known fields.
    pub fn opaque(size: u32) -> Self {
        Self { size, ..Self::default() }
    }

    pub fn gc_slot_at(&self, offset: u32) -> Option<Type> {
        self.gc_slots.binary_search_by_key(&offset, |slot| slot.0).ok().map(|index| self.gc_slots[index].1)
    }
}
