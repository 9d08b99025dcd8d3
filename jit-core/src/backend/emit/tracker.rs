//! Follows which registers and spill slots hold references as the code is written, and where a thread may be stopped.
//!
//! What is noted for an offset is the state before the instruction there, and the last note for an offset wins.

use super::interruptibility::Interruptibility;
use crate::backend::registers::GcRegs;

/// The registers and spill slots that hold live references.
#[derive(Clone, Copy)]
pub struct Live {
    pub regs: GcRegs,
    /// One bit for each of the first 64 tracked slots, which in nearly every method are all.
    pub slots: u64,
}

#[derive(Clone, Copy)]
pub struct Snapshot {
    pub offset: u32,
    pub live: Live,
    /// Where the bits of any further slots start in the pool.
    further: u32,
}

pub struct Tracker {
    /// Whether a thread can be stopped between calls too.
    pub interruptible: bool,
    pub live: Live,
    /// The return address of the latest call.
    pub last_return: u32,
    /// The live sets: one for each change in fully interruptible code, and otherwise one for each safepoint.
    pub snapshots: Vec<Snapshot>,
    /// The interruptible ranges, with exclusive ends.
    pub ranges: Vec<(u32, u32)>,
    open_since: Option<u32>,
    /// The live set of the latest snapshot, or [`Self::UNNOTED`] if the slots beyond the first 64 have changed since.
    noted: Live,
    /// The words of the further slots: those of each snapshot, and in the end those of the present.
    pool: Vec<u64>,
    further_words: usize,
    /// Whether a snapshot relies on the last words of the pool.
    is_shared: bool,
}

impl Tracker {
    const UNNOTED: Live = Live { regs: GcRegs(u64::MAX), slots: 0 };

    #[inline(always)]
    pub fn new(interruptibility: Interruptibility, tracked_slots: usize, instructions: usize) -> Self {
        let interruptible = interruptibility == Interruptibility::Full;
        let further_words = tracked_slots.saturating_sub(1) / 64;
        Self {
            interruptible,
            live: Live { regs: GcRegs::default(), slots: 0 },
            last_return: u32::MAX,
            snapshots: Vec::with_capacity(2 * instructions),
            ranges: Vec::with_capacity(if interruptible { 16 } else { 0 }),
            open_since: None,
            noted: Self::UNNOTED,
            pool: vec![0; further_words],
            further_words,
            is_shared: false,
        }
    }

    /// The liveness of the slots beyond the first 64.
    #[inline]
    pub fn further_slots(&self, snapshot: &Snapshot) -> &[u64] {
        &self.pool[snapshot.further as usize..][..self.further_words]
    }

    pub fn has_further_slots(&self) -> bool {
        self.further_words > 0
    }

    pub fn reports_slot(&self, snapshot: &Snapshot, index: u32) -> bool {
        let further = (index as usize / 64).checked_sub(1);
        further.map_or(snapshot.live.slots, |word| self.further_slots(snapshot)[word]) >> (index % 64) & 1 != 0
    }

    /// What is reported if a collection finds the frame at this offset. `None` if it cannot.
    pub fn report_at(&self, offset: u32) -> Option<&Snapshot> {
        let snapshot = self.snapshots[..self.snapshots.partition_point(|snapshot| snapshot.offset <= offset)].last()?;
        let range = self.ranges.get(self.ranges.partition_point(|range| range.1 <= offset));
        let stoppable =
            if self.interruptible { range.is_some_and(|range| range.0 <= offset) } else { snapshot.offset == offset };
        stoppable.then_some(snapshot)
    }

    #[inline(always)]
    pub fn set_live(&mut self, slot: Option<u32>) {
        match slot {
            Some(index @ ..64) => self.live.slots |= 1 << index,
            Some(index) => self.change_further()[index as usize / 64 - 1] |= 1 << (index % 64),
            None => {}
        }
    }

    #[inline(always)]
    pub fn set_dead(&mut self, slot: Option<u32>) {
        match slot {
            Some(index @ ..64) => self.live.slots &= !(1 << index),
            Some(index) => self.change_further()[index as usize / 64 - 1] &= !(1 << (index % 64)),
            None => {}
        }
    }

    #[cold]
    fn change_further(&mut self) -> &mut [u64] {
        if std::mem::take(&mut self.is_shared) {
            self.pool.extend_from_within(self.pool.len() - self.further_words..);
        }
        let start = self.pool.len() - self.further_words;
        self.noted = Self::UNNOTED;
        &mut self.pool[start..]
    }

    #[inline]
    pub fn clear(&mut self) {
        self.live = Live { regs: GcRegs::default(), slots: 0 };
        if self.has_further_slots() {
            self.change_further().fill(0);
        }
    }

    /// The state, for [`Self::restore`].
    #[inline(always)]
    pub fn save(&mut self) -> Snapshot {
        self.is_shared = true;
        Snapshot { offset: 0, live: self.live, further: (self.pool.len() - self.further_words) as u32 }
    }

    pub fn restore(&mut self, saved: &Snapshot) {
        self.live = saved.live;
        if self.has_further_slots() {
            self.pool.extend_from_within(saved.further as usize..saved.further as usize + self.further_words);
            self.noted = Self::UNNOTED;
            self.is_shared = false;
        }
    }

    /// Notes the state after an instruction of interruptible code.
    #[inline(always)]
    pub fn note(&mut self, offset: u32) {
        if self.noted.regs != self.live.regs || self.noted.slots != self.live.slots {
            self.take_snapshot(offset);
        }
    }

    /// Notes the state at a label. If a call returns there, only what holds on every way in may be reported for it.
    #[inline(always)]
    pub fn note_label(&mut self, offset: u32) {
        if self.interruptible {
            self.resume(offset);
            self.note(offset);
        } else if offset == self.last_return {
            self.take_snapshot(offset);
        }
    }

    #[inline(always)]
    pub fn returned(&mut self, offset: u32) {
        self.last_return = offset;
        self.note_label(offset);
    }

    #[inline(never)]
    fn take_snapshot(&mut self, offset: u32) {
        let snapshot = Snapshot { offset, ..self.save() };
        self.noted = self.live;
        if let Some(last) = self.snapshots.last_mut().filter(|last| last.offset == offset) {
            *last = snapshot;
        } else if self.snapshots.len() == self.snapshots.capacity() {
            // Growing is a tail call, so that the common path saves no registers.
            self.grow_and_take_snapshot(offset);
        } else {
            self.snapshots.push(snapshot);
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_and_take_snapshot(&mut self, offset: u32) {
        self.snapshots.reserve(1);
        self.take_snapshot(offset);
    }

    /// The thread can be stopped at this offset, but not after it. Returns whether it could be stopped up to here.
    #[inline]
    pub fn suspend_after(&mut self, offset: u32) -> bool {
        let was_open = self.open_since.is_some();
        self.close(offset + 1);
        was_open
    }

    #[inline]
    pub fn close(&mut self, end: u32) {
        if let Some(start) = self.open_since.take().filter(|&start| start < end) {
            self.ranges.push((start, end));
        }
    }

    /// Opens an interruptible range, or extends the last one. Only fully interruptible code may call this.
    #[inline(always)]
    pub fn resume(&mut self, offset: u32) {
        if self.open_since.is_none() {
            self.open_since = Some(self.ranges.pop_if(|last| last.1 >= offset).map_or(offset, |last| last.0));
        }
    }
}
