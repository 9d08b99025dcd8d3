//! Keeps the slot that a class's thread statics happened to get from changing the shape of the code that reads them.
//!
//! .NET 9's JIT scales a slot next to a power of two with a shift and a subtraction or an addition, where it folds any
//! other into a displacement. So adding a thread static would change the code of classes that nobody edited.

/// Above any real slot, and even.
const FIRST_SPARE: u32 = 1 << 20;

/// The number that stands for `slot` in a comparison. Two slots never get the same.
pub fn comparable_thread_slot(slot: u32) -> u32 {
    let is_awkward = (3..FIRST_SPARE).contains(&slot) && [slot - 1, slot + 1].into_iter().any(u32::is_power_of_two);
    if is_awkward { FIRST_SPARE + 2 * slot } else { slot }
}
