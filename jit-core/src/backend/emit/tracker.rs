//! Follows which registers and spill slots hold references as the code is written, and where a thread may be stopped.
//!
//! What is noted for an offset is the state before the instruction there, and the last note for an offset wins.

use crate::backend::registers::GcRegs;

#[derive(Clone, Copy)]
pub struct Snapshot {
    pub offset: u32,
    pub regs: GcRegs,
    /// Where its slots' bits start in the pool.
    slots: u32,
}

pub struct Tracker {
    /// Whether a thread can be stopped between calls too.
    pub interruptible: bool,
    pub regs: GcRegs,
    /// The return address of the latest call.
    pub last_return: u32,
    /// In interruptible code one for each change, and otherwise one for each call.
    pub snapshots: Vec<Snapshot>,
    /// Where the thread can be stopped, ends excluded.
    pub ranges: Vec<(u32, u32)>,
    open_since: Option<u32>,
    /// One bit for each tracked slot.
    slots: Vec<u64>,
    slots_changed: bool,
    pool: Vec<u64>,
}

impl Tracker {
    pub fn new(interruptible: bool, tracked_slots: usize, instructions: usize) -> Self {
        Self {
            interruptible,
            regs: GcRegs::default(),
            last_return: u32::MAX,
            snapshots: Vec::with_capacity(instructions),
            ranges: Vec::new(),
            open_since: None,
            slots: vec![0; tracked_slots.div_ceil(64)],
            slots_changed: tracked_slots > 0,
            pool: Vec::new(),
        }
    }

    pub fn slots_of(&self, snapshot: &Snapshot) -> &[u64] {
        &self.pool[snapshot.slots as usize..][..self.slots.len()]
    }

    /// What is reported if a collection finds the frame at this offset. `None` if it cannot.
    pub fn report_at(&self, offset: u32) -> Option<&Snapshot> {
        let snapshot = self.snapshots[..self.snapshots.partition_point(|snapshot| snapshot.offset <= offset)].last()?;
        let range = self.ranges.get(self.ranges.partition_point(|range| range.1 <= offset));
        let stoppable =
            if self.interruptible { range.is_some_and(|range| range.0 <= offset) } else { snapshot.offset == offset };
        stoppable.then_some(snapshot)
    }

    #[inline]
    pub fn set_slot(&mut self, index: Option<u32>, live: bool) {
        if let Some(index) = index {
            let (word, bit) = (&mut self.slots[index as usize / 64], 1 << (index % 64));
            self.slots_changed |= (*word & bit != 0) != live;
            *word = if live { *word | bit } else { *word & !bit };
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.regs = GcRegs::default();
        for word in &mut self.slots {
            self.slots_changed |= std::mem::take(word) != 0;
        }
    }

    pub fn save(&self) -> (GcRegs, Vec<u64>) {
        (self.regs, self.slots.clone())
    }

    pub fn restore(&mut self, (regs, slots): &(GcRegs, Vec<u64>)) {
        self.slots_changed |= self.slots != *slots;
        self.regs = *regs;
        self.slots.copy_from_slice(slots);
    }

    /// Notes the state after an instruction.
    #[inline]
    pub fn note(&mut self, offset: u32) {
        if self.interruptible && (self.slots_changed || self.snapshots.last().is_none_or(|last| last.regs != self.regs))
        {
            self.take_snapshot(offset);
        }
    }

    /// Notes the state at a label. If a call returns there, only what holds on every way in may be reported for it.
    #[inline]
    pub fn note_label(&mut self, offset: u32) {
        if self.interruptible {
            self.resume(offset);
            self.note(offset);
        } else if offset == self.last_return {
            self.take_snapshot(offset);
        }
    }

    #[inline]
    pub fn returned(&mut self, offset: u32) {
        self.last_return = offset;
        self.note_label(offset);
    }

    fn take_snapshot(&mut self, offset: u32) {
        if std::mem::take(&mut self.slots_changed) {
            self.pool.extend_from_slice(&self.slots);
        }
        let snapshot = Snapshot { offset, regs: self.regs, slots: (self.pool.len() - self.slots.len()) as u32 };
        match self.snapshots.last_mut() {
            Some(last) if last.offset == offset => *last = snapshot,
            _ => self.snapshots.push(snapshot),
        }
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

    #[inline]
    pub fn resume(&mut self, offset: u32) {
        if self.interruptible && self.open_since.is_none() {
            self.open_since = Some(self.ranges.pop_if(|last| last.1 >= offset).map_or(offset, |last| last.0));
        }
    }
}
