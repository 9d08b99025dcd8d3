//! The library's allocator. While a method compiles, memory comes from an arena that is then reset, so that a compile
//! neither pays for `malloc` nor depends on what the thread compiled before.
//!
//! Blocks come in powers of two, and a freed block is reused for its size. Large blocks, and all that is allocated
//! outside a compile, go to the system. Nothing allocated within [`scope`] may outlive it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, null_mut};
use std::sync::Mutex;

const SMALLEST_BLOCK: usize = 16;
const LARGEST_BLOCK: usize = 128 << 10;
const SIZE_CLASSES: usize = LARGEST_BLOCK.ilog2() as usize + 1;
/// Holds nearly every method. Pages that are never touched cost nothing; a method that needs more goes on with the system.
const CHUNK: Layout = match Layout::from_size_align(8 << 20, 4096) {
    Ok(layout) => layout,
    Err(_) => panic!("the chunk's layout is valid"),
};

struct Arena {
    start: *mut u8,
    used: Cell<usize>,
    /// For each size class, a list linked through the blocks' first words.
    free: [Cell<*mut u8>; SIZE_CLASSES],
    system_bytes: Cell<usize>,
    /// The arena of the compile that this one interrupts: the runtime can call the JIT from within an answer.
    outer: *const Arena,
}

thread_local! {
    static CURRENT: Cell<*const Arena> = const { Cell::new(ptr::null()) };
}

/// Chunks that no compile is using, by exposed address.
static IDLE_CHUNKS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// Runs `work` with a fresh arena.
pub fn scope<T: Copy>(work: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(ptr::null());
    let idle = IDLE_CHUNKS.lock().ok().and_then(|mut chunks| chunks.pop());
    // SAFETY: the layout's size is not zero.
    let start = idle.map_or_else(|| unsafe { System.alloc(CHUNK) }, ptr::with_exposed_provenance_mut);
    if start.is_null() {
        std::alloc::handle_alloc_error(CHUNK);
    }
    let free = [const { Cell::new(null_mut()) }; SIZE_CLASSES];
    let arena = Arena { start, used: Cell::new(0), free, system_bytes: Cell::new(0), outer };
    CURRENT.set(&raw const arena);
    work()
}

/// The memory that the running compile has taken so far.
pub fn allocated_bytes() -> usize {
    with_current(|arena| arena.map_or(0, |arena| arena.used.get() + arena.system_bytes.get()))
}

/// Runs `work` with the system's allocator, for what must outlive the compile.
pub fn outside<T>(work: impl FnOnce() -> T) -> T {
    let current = CURRENT.replace(ptr::null());
    let result = work();
    CURRENT.set(current);
    result
}

impl Drop for Arena {
    /// Also runs when the runtime throws through the compile.
    fn drop(&mut self) {
        CURRENT.set(ptr::null());
        if let Ok(mut chunks) = IDLE_CHUNKS.lock() {
            chunks.push(self.start.expose_provenance());
        }
        CURRENT.set(self.outer);
    }
}

#[inline]
fn with_current<T>(work: impl FnOnce(Option<&Arena>) -> T) -> T {
    // SAFETY: `CURRENT` is null or points to the arena of a `scope` that is still running on this thread.
    work(unsafe { CURRENT.get().as_ref() })
}

#[inline]
fn size_class(size: usize) -> usize {
    ((size.max(SMALLEST_BLOCK) - 1).ilog2() + 1) as usize
}

impl Arena {
    #[inline]
    fn owns(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.start.addr()) < CHUNK.size()
    }

    #[inline]
    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let class = size_class(layout.size());
        let list = self.free.get(class).filter(|_| layout.align() <= SMALLEST_BLOCK)?;
        let block = list.get();
        if !block.is_null() {
            // SAFETY: `give` stored the next link in this free block, which is aligned and at least a word long.
            list.set(unsafe { block.cast::<*mut u8>().read() });
            return Some(block);
        }
        let (used, size) = (self.used.get(), 1 << class);
        (used + size <= CHUNK.size()).then(|| self.start.wrapping_add(self.used.replace(used + size)))
    }

    /// # Safety
    /// `block` came from `take` with this size, and is no longer in use.
    #[inline]
    unsafe fn give(&self, block: *mut u8, size: usize) {
        let next = self.free[size_class(size)].replace(block);
        // SAFETY: the block is ours again, aligned and at least a word long.
        unsafe { block.cast::<*mut u8>().write(next) };
    }
}

pub struct ArenaAllocator;

// SAFETY: a block of the arena is handed out once until it is freed, is aligned to `SMALLEST_BLOCK`, and is freed on
// its own thread before its scope ends. All other requests go to `System` unchanged.
unsafe impl GlobalAlloc for ArenaAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        with_current(|arena| {
            arena.and_then(|arena| arena.take(layout)).unwrap_or_else(|| {
                if let Some(arena) = arena {
                    arena.system_bytes.set(arena.system_bytes.get() + layout.size());
                }
                // SAFETY: the caller's guarantees are passed on.
                unsafe { System.alloc(layout) }
            })
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        with_current(|arena| match arena.filter(|arena| arena.owns(block)) {
            // SAFETY: the arena owns the block, so it came from `take` with this layout.
            Some(arena) => unsafe { arena.give(block, layout.size()) },
            // SAFETY: every other block came from `System`.
            None => unsafe { System.dealloc(block, layout) },
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_block_is_reused_and_a_new_scope_starts_empty() {
        let used = || {
            scope(|| {
                for _ in 0..1000 {
                    std::hint::black_box(vec![0u8; 100]);
                }
                allocated_bytes()
            })
        };
        assert_eq!((used(), used()), (128, 128));
    }

    #[test]
    fn a_nested_scope_leaves_the_outer_one_intact() {
        let sum = scope(|| {
            let mut numbers: Vec<u64> = (0..100).collect();
            scope(|| std::hint::black_box(vec![u64::MAX; 100]).len());
            numbers.extend(100..100_000);
            numbers.iter().sum::<u64>()
        });
        assert_eq!(sum, 99_999 * 100_000 / 2);
    }
}
