//! The layout of the stack frame. Every offset is from the stack pointer as the prolog leaves it.

use jit_ee::{Tier0Frame, Tier0Variable};

use super::allocate::{Allocation, Slot};
use super::code::{Code, FrameNeeds};
use super::isa::Isa;
use super::registers::{Reg, RegSet, RegisterFile};
use crate::error::{Error, Result};
use crate::ir::{ContextKind, Function, Local, LocalData, LocalFlags, Location, Replacement, Table, Type};
use crate::isa::abi::RETURN_ADDRESS_SLOT;

const WORD: u32 = Type::POINTER_SIZE;
pub const STACK_ALIGNMENT: u32 = 16;
const LARGEST_FRAME: u64 = 1 << 30;
/// Anything larger is kept away from the base register, where offsets are short.
const LARGEST_SMALL_ITEM: u32 = 16;
/// A plain buffer of this size is aligned as `localloc` would align it.
const SMALLEST_ALIGNED_BUFFER: u32 = 64;

pub struct FrameRequest {
    pub needs: FrameNeeds,
    /// The callee-saved registers that must be saved, not counting the frame pointer.
    pub saved: RegSet,
    /// The size of the outgoing arguments, locals and spill slots, which start at the stack pointer. It is a multiple
    /// of eight.
    pub bytes: u32,
    /// Where the room for [`Isa::LINK_BYTES`] starts.
    pub link: u32,
    /// Whether the stack pointer must be a multiple of [`STACK_ALIGNMENT`].
    pub aligned: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct FrameLayout {
    pub saved: RegSet,
    /// What the prolog allocates besides the room for saved registers.
    pub size: u32,
    pub frame_pointer: Option<i32>,
    /// Where the stack arguments start.
    pub incoming: i32,
    /// Where the return address is kept.
    pub return_address: i32,
}

/// A word of the frame that the collector is told about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GcSlot {
    pub offset: i32,
    pub interior: bool,
    pub pinned: bool,
}

impl GcSlot {
    pub fn new(offset: i32, ty: Type) -> Self {
        Self { offset, interior: ty == Type::ByRef, pinned: false }
    }

    /// The order that the collector's table wants.
    #[inline]
    fn key(&self) -> u32 {
        u32::from(!self.interior && !self.pinned) << 31 | self.offset as u32
    }
}

pub struct Frame {
    pub layout: FrameLayout,
    pub needs: FrameNeeds,
    /// Whether all that the prolog allocates is padding.
    pub is_empty: bool,
    pub locals: Table<Local, i32>,
    pub slots: Table<Slot, i32>,
    /// The whole words that the prolog zeroes.
    pub zeroed: std::ops::Range<i32>,
    /// The register that brings the generic context, and where the prolog stores it. With no register, it is there already.
    pub context: Option<(Reg, i32)>,
    /// The spill slots that hold references, and the index of each among them.
    pub tracked: Vec<GcSlot>,
    pub tracked_index: Table<Slot, Option<u32>>,
    /// The references in locals, which are reported throughout.
    pub untracked: Vec<GcSlot>,
}

#[derive(Clone, Copy)]
enum Owner {
    Slot(Slot),
    Local(Local),
    Context,
}

/// The parts of the frame, from the base register outwards.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Zone {
    Small,
    Zeroed,
    Large,
}

#[derive(Clone, Copy)]
struct Item {
    /// The sort key: by zone, then size, then number.
    rank: u64,
    zone: Zone,
    size: u32,
    alignment: u32,
    owner: Owner,
}

impl Item {
    #[inline]
    fn new(owner: Owner, size: u32) -> Self {
        Self::in_zone(owner, size, if size <= LARGEST_SMALL_ITEM { Zone::Small } else { Zone::Large })
    }

    #[inline]
    fn in_zone(owner: Owner, size: u32, zone: Zone) -> Self {
        let alignment = if size <= 4 { 4 } else { WORD };
        let size = (size.max(1) + alignment - 1) & !(alignment - 1);
        let number = match owner {
            Owner::Slot(slot) => 2 * slot.0,
            Owner::Local(local) => 2 * local.0 + 1,
            Owner::Context => u32::MAX,
        };
        let rank = (zone as u64) << 62 | u64::from(size / 4) << 32 | u64::from(number);
        Self { rank, zone, size, alignment, owner }
    }

    #[inline]
    fn of_local(function: &Function, code: &Code, local: Local) -> Self {
        let data = &function.locals[local];
        let mut has_references = false;
        let mut zeroed = data.flags.contains(LocalFlags::ZEROED);
        each_reference(function, data, |offset, _| {
            has_references = true;
            zeroed = zeroed || !code.initialized.contains(&(local, offset));
        });
        // A register's worth of a struct may be stored past its end.
        let size = if data.layout.is_some() { data.size.next_multiple_of(WORD) } else { data.size };
        let owner = Owner::Local(local);
        let item = if zeroed { Self::in_zone(owner, size, Zone::Zeroed) } else { Self::new(owner, size) };
        let is_buffer = size >= SMALLEST_ALIGNED_BUFFER && !has_references;
        if is_buffer { Self { alignment: STACK_ALIGNMENT, ..item } } else { item }
    }
}

/// Gives the offsets and types of the references in a local.
#[inline(always)]
fn each_reference(function: &Function, local: &LocalData, mut visit: impl FnMut(i32, Type)) {
    match local.layout {
        Some(layout) => function.layouts[layout].gc_slots.iter().for_each(|&(offset, ty)| visit(offset as i32, ty)),
        None if local.ty.is_gc() => visit(0, local.ty),
        None => {}
    }
}

fn used_locals(code: &Code) -> impl Iterator<Item = Local> {
    code.used_locals.entries().filter_map(|(local, &used)| used.then_some(local))
}

impl Frame {
    #[inline]
    pub fn new<T: Isa>(
        function: &Function,
        code: &Code,
        allocation: &Allocation,
        registers: &RegisterFile,
    ) -> Result<Self> {
        let needs = code.needs;
        let items = collect_items::<T>(function, code, allocation);
        let mut locals = Table::filled(0, code.used_locals.len());
        let mut slots = Table::filled(0, allocation.slots.len());
        let mut zeroed = 0..0;
        let mut context_offset = 0;
        let mut aligned = needs.calls || needs.dynamic;
        let alignment = if needs.dynamic || T::LINK_BYTES > 0 { STACK_ALIGNMENT } else { WORD };
        let mut link = needs.outgoing_bytes.next_multiple_of(alignment);
        if let Some(cookie) = function.cookies.above_stack_allocs {
            locals[cookie] = link as i32;
            link += STACK_ALIGNMENT;
        }
        let mut end = u64::from(link + T::LINK_BYTES);
        for item in items {
            // With the frame pointer below them, vectors are reached by offsets in units of their size.
            let is_scaled = T::LINK_BYTES > 0 && item.size.is_multiple_of(STACK_ALIGNMENT);
            let alignment = u64::from(if is_scaled { STACK_ALIGNMENT } else { item.alignment });
            let start = (end + alignment - 1) & !(alignment - 1);
            end = start + u64::from(item.size);
            aligned |= item.alignment == STACK_ALIGNMENT;
            match item.owner {
                Owner::Slot(slot) => slots[slot] = start as i32,
                Owner::Local(local) => locals[local] = start as i32,
                Owner::Context => context_offset = start as i32,
            }
            if item.zone == Zone::Zeroed {
                let first = if zeroed.is_empty() { start as i32 & -(WORD as i32) } else { zeroed.start };
                zeroed = first..end.next_multiple_of(WORD.into()) as i32;
            }
        }
        if end > LARGEST_FRAME {
            return Err(Error::Declined("frame above 1 GiB"));
        }
        let written = if needs.unmanaged_calls || needs.patchpoints {
            RegSet::new(u32::MAX, 0, 0) | allocation.used
        } else {
            allocation.used
        };
        let bytes = (end as u32).next_multiple_of(WORD);
        let saved = written & registers.preserved;
        let layout = T::lay_out_frame(&FrameRequest { needs, saved, bytes, link, aligned });
        let context = function.generic_context.map(|context| match context.location {
            Location::Stack(offset) => (Reg::NONE, layout.incoming + offset as i32),
            location => (T::argument_register(location), context_offset),
        });
        let (tracked, tracked_index, untracked) = Default::default();
        let mut frame = Self {
            layout,
            needs,
            is_empty: bytes == 0,
            locals,
            slots,
            zeroed,
            context,
            tracked,
            tracked_index,
            untracked,
        };
        frame.report_locals(function, code);
        if !allocation.slots.is_empty() {
            frame.report_slots(allocation);
        }
        Ok(frame)
    }

    /// What a replacement must know about it, if it awaits one.
    #[cold]
    pub fn describe(&self, function: &Function, replacement: &Replacement) -> Option<Box<Tier0Frame>> {
        let Replacement::Awaited { homes } = replacement else { return None };
        let pointer = self.layout.frame_pointer?;
        let context = self.context.map(|(_, offset)| offset - pointer);
        let is_this = function.generic_context.is_some_and(|context| context.kind == ContextKind::This);
        let variable =
            |&(home, is_exposed): &(Local, bool)| Tier0Variable { offset: self.locals[home] - pointer, is_exposed };
        Some(Box::new(Tier0Frame {
            // The runtime lowers the stack pointer as a call would.
            size: pointer as u32 + WORD,
            generic_context: context.filter(|_| !is_this),
            kept_this: context.filter(|_| is_this),
            cookie: function.cookies.above_buffers.map(|cookie| self.locals[cookie] - pointer),
            variables: homes.iter().map(variable).collect(),
        }))
    }

    /// Lists the references in locals for the collector, and places the locals that lie among the stack arguments.
    #[inline]
    fn report_locals(&mut self, function: &Function, code: &Code) {
        self.untracked = Vec::with_capacity(code.used_locals.len());
        for local in used_locals(code) {
            let data = &function.locals[local];
            match data.incoming {
                Some(RETURN_ADDRESS_SLOT) => self.locals[local] = self.layout.return_address,
                Some(offset) => self.locals[local] = self.layout.incoming + offset as i32,
                None => {}
            }
            let start = self.locals[local];
            let pinned = data.flags.contains(LocalFlags::PINNED);
            each_reference(function, data, |offset, ty| {
                self.untracked.push(GcSlot { pinned, ..GcSlot::new(start + offset, ty) })
            });
        }
        if let (Some(context), Some((_, offset))) = (function.generic_context, self.context)
            && context.kind == ContextKind::This
        {
            self.untracked.push(GcSlot::new(offset, Type::Ref));
        }
        self.untracked.sort_unstable_by_key(GcSlot::key);
    }

    /// Lists the spill slots that hold references, and places the slots that lie among the stack arguments.
    fn report_slots(&mut self, allocation: &Allocation) {
        let mut tracked = Vec::with_capacity(allocation.slots.len());
        for (slot, data) in allocation.slots.entries() {
            if let Some(offset) = data.incoming {
                self.slots[slot] = self.layout.incoming + offset as i32;
            }
            if data.ty.is_gc() {
                tracked.push((GcSlot::new(self.slots[slot], data.ty), slot));
            }
        }
        tracked.sort_unstable_by_key(|(word, _)| word.key());
        self.tracked_index = Table::filled(None, self.slots.len());
        self.tracked = Vec::with_capacity(tracked.len());
        for (index, (word, slot)) in (0..).zip(tracked) {
            self.tracked_index[slot] = Some(index);
            self.tracked.push(word);
        }
    }
}

/// What needs room in the frame, from the stack pointer upwards.
#[inline]
fn collect_items<T: Isa>(function: &Function, code: &Code, allocation: &Allocation) -> Vec<Item> {
    let most = code.used_locals.len() + allocation.slots.len() + usize::from(function.generic_context.is_some());
    if most == 0 {
        return Vec::new();
    }
    let mut items = Vec::with_capacity(most);
    for local in used_locals(code).filter(|&local| function.locals[local].incoming.is_none()) {
        items.push(Item::of_local(function, code, local));
    }
    let slots = allocation.slots.entries().filter(|(_, data)| data.incoming.is_none());
    items.extend(slots.map(|(slot, data)| Item::new(Owner::Slot(slot), data.ty.size())));
    let context = function.generic_context.filter(|context| !matches!(context.location, Location::Stack(_)));
    items.extend(context.map(|_| Item::new(Owner::Context, WORD)));
    items.sort_unstable_by_key(|item| item.rank);
    if code.needs.frame_pointer && !code.needs.dynamic && T::LINK_BYTES == 0 {
        items.reverse();
    }
    if function.cookies.secret.is_some() {
        arrange_for_cookies(function, &mut items);
    }
    items
}

/// Puts the unsafe buffers above all else and their cookie above them, so that an overrun damages nothing else on its
/// way there. The items that the prolog zeroes stay together.
#[cold]
fn arrange_for_cookies(function: &Function, items: &mut Vec<Item>) {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Layer {
        Plain,
        Zeroed,
        BufferWithReferences,
        ZeroedBuffer,
        Buffer,
        Cookie,
    }
    let cookies = function.cookies;
    items.retain(|item| !matches!(item.owner, Owner::Local(local) if Some(local) == cookies.above_stack_allocs));
    let Some(cookie) = cookies.above_buffers else { return };
    let has_references = |data: &LocalData| data.layout.is_some_and(|id| !function.layouts[id].gc_slots.is_empty());
    items.sort_by_key(|item| match item.owner {
        Owner::Local(local) if local == cookie => Layer::Cookie,
        Owner::Local(local) if function.is_unsafe_buffer(&function.locals[local]) => match item.zone {
            _ if has_references(&function.locals[local]) => Layer::BufferWithReferences,
            Zone::Zeroed => Layer::ZeroedBuffer,
            _ => Layer::Buffer,
        },
        _ if item.zone == Zone::Zeroed => Layer::Zeroed,
        _ => Layer::Plain,
    });
}
