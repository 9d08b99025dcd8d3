//! The library's allocator. While a method compiles, memory comes from an arena that is then reset, so that a compile
//! neither pays for `malloc` nor depends on what the thread compiled before.
//!
//! Allocating moves a pointer and freeing does nothing, which also lets the compiler drop most destructors. Nothing
//! allocated within [`scope`] may outlive it. The little that is allocated outside one, the settings and the text of a
//! panic, comes from the system and is never given back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, null_mut};
use std::sync::Mutex;

/// Every block's size is rounded up to this, so that it needs no aligning.
const GRAIN: usize = 8;
/// Holds nearly every method. Pages that are never touched cost nothing.
const CHUNK_BYTES: usize = 8 << 20;

/// The start of a piece of memory from the system.
#[repr(C, align(64))]
struct Chunk {
    bytes: usize,
    /// The one that filled up before it.
    older: *mut Chunk,
}

/// All zero outside a compile.
#[repr(C)]
#[derive(Clone, Copy)]
struct Arena {
    next: *mut u8,
    end: *mut u8,
    chunk: *mut Chunk,
    /// What was taken from the older chunks.
    older_bytes: usize,
}

// `thread_local!` costs a shared library a call that saves no register, which is dearer than an allocation. This is
// the same variable behind a TLS descriptor, whose call saves them all.
std::arch::global_asm!(
    ".pushsection .tbss.jit_core_arena, \"awT\", @nobits",
    ".globl jit_core_arena",
    ".hidden jit_core_arena",
    ".type jit_core_arena, @tls_object",
    ".balign 8",
    "jit_core_arena: .zero {size}",
    ".popsection",
    size = const size_of::<Arena>(),
);

#[inline]
fn with_arena<T>(work: impl FnOnce(&Cell<Arena>) -> T) -> T {
    let arena: *const Cell<Arena>;
    // SAFETY: this is the ABI's sequence for the address of the thread's own variable, which starts out as a valid
    // arena. Before glibc 2.40, a thread's first use may lose the vector registers.
    unsafe {
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "adrp x0, :tlsdesc:jit_core_arena",
            "ldr x1, [x0, :tlsdesc_lo12:jit_core_arena]",
            "add x0, x0, :tlsdesc_lo12:jit_core_arena",
            ".tlsdesccall jit_core_arena",
            "blr x1",
            "mrs x1, tpidr_el0",
            "add x0, x1, x0",
            out("x0") arena,
            out("x1") _, out("x30") _,
            options(pure, nomem),
        );
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "leaq jit_core_arena@tlsdesc(%rip), %rax",
            "call *jit_core_arena@tlscall(%rax)",
            "addq %fs:0, %rax",
            out("rax") arena,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _, out("xmm5") _,
            out("xmm6") _, out("xmm7") _, out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(att_syntax, pure, nomem),
        );
        work(&*arena)
    }
}

/// First chunks that no compile is using, by exposed address.
static IDLE_CHUNKS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

impl Arena {
    const NONE: Self = Self { next: null_mut(), end: null_mut(), chunk: null_mut(), older_bytes: 0 };

    /// Goes on in `chunk`, which has `bytes` bytes.
    ///
    /// # Safety
    /// The chunk must be writable, and used by nothing else.
    unsafe fn continued_in(self, chunk: *mut Chunk, bytes: usize) -> Self {
        // SAFETY: the caller vouches for it.
        unsafe { chunk.write(Chunk { bytes, older: self.chunk }) };
        let next = chunk.wrapping_add(1).cast();
        let end = chunk.cast::<u8>().wrapping_add(bytes);
        Self { next, end, chunk, older_bytes: self.used_bytes() }
    }

    fn used_bytes(self) -> usize {
        let header = if self.chunk.is_null() { 0 } else { size_of::<Chunk>() };
        self.older_bytes + (self.next.addr() - self.chunk.addr() - header)
    }
}

fn chunk_layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, align_of::<Chunk>()).ok()
}

fn new_chunk(bytes: usize) -> Option<*mut Chunk> {
    // SAFETY: no chunk is empty.
    chunk_layout(bytes).map(|layout| unsafe { System.alloc(layout) }.cast::<Chunk>()).filter(|chunk| !chunk.is_null())
}

/// Puts back the arena of the compile that this one interrupted: the runtime can call the JIT from within an answer.
struct Scope {
    outer: Arena,
    ending: Ending,
}

/// What becomes of the arena's bytes when its scope ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Leave,
    /// They are overwritten with [`POISON`], so that whatever wrongly outlives the scope fails at its next use.
    Poison,
}

/// A word of these is no valid address, and no plausible length or index.
const POISON: u8 = 0xDD;

/// Runs `work` with a fresh arena, from which all that this thread allocates meanwhile comes.
///
/// # Safety
/// Nothing that is allocated or grown during `work`, except within [`outside`], may be used afterwards. So `work` must
/// put no such memory into its result, into anything that it captures, or into a static or a thread-local.
pub unsafe fn scope<T: Copy>(ending: Ending, work: impl FnOnce() -> T) -> T {
    let _scope = Scope { outer: with_arena(|arena| arena.replace(Arena::NONE)), ending };
    let idle = IDLE_CHUNKS.lock().ok().and_then(|mut chunks| chunks.pop()).map(ptr::with_exposed_provenance_mut);
    let Some(chunk) = idle.or_else(|| new_chunk(CHUNK_BYTES)) else {
        std::alloc::handle_alloc_error(Layout::new::<[u8; CHUNK_BYTES]>())
    };
    // SAFETY: the chunk is new, or was idle.
    with_arena(|arena| arena.set(unsafe { Arena::NONE.continued_in(chunk, CHUNK_BYTES) }));
    work()
}

impl Drop for Scope {
    /// Also runs when the runtime throws through the compile.
    fn drop(&mut self) {
        let Arena { mut chunk, next, .. } = with_arena(|arena| arena.replace(Arena::NONE));
        if self.ending == Ending::Poison {
            // SAFETY: these were this scope's, and nothing in them outlives it.
            unsafe { poison(chunk, next) };
        }
        // SAFETY: each chunk came from `new_chunk` with the size in its header, and nothing in it outlives the scope.
        unsafe {
            while let Some(&Chunk { bytes, older }) = chunk.as_ref().filter(|header| !header.older.is_null()) {
                chunk_layout(bytes).inspect(|&layout| System.dealloc(chunk.cast(), layout));
                chunk = older;
            }
        }
        if let (false, Ok(mut chunks)) = (chunk.is_null(), IDLE_CHUNKS.lock()) {
            chunks.push(chunk.expose_provenance());
        }
        with_arena(|arena| arena.set(self.outer));
    }
}

/// Overwrites `newest` up to `next`, and the whole of each older chunk.
///
/// # Safety
/// They must be the chunk and the next free byte of an arena that is no longer used.
#[cold]
unsafe fn poison(newest: *mut Chunk, next: *mut u8) {
    let mut chunk = newest;
    // SAFETY: each chunk has the size in its header, and the header itself is left as it is.
    unsafe {
        while let Some(&Chunk { bytes, older }) = chunk.as_ref() {
            let used = if chunk == newest { next.addr() - chunk.addr() } else { bytes };
            chunk.add(1).cast::<u8>().write_bytes(POISON, used - size_of::<Chunk>());
            chunk = older;
        }
    }
}

/// The memory that the running compile has taken so far.
pub fn allocated_bytes() -> usize {
    with_arena(|arena| arena.get().used_bytes())
}

/// Runs `work` with the system's allocator, for what must outlive the compile.
pub fn outside<T>(work: impl FnOnce() -> T) -> T {
    let current = with_arena(|arena| arena.replace(Arena::NONE));
    let result = work();
    with_arena(|arena| arena.set(current));
    result
}

/// Makes a block at `start` the arena's last, if it fits.
#[inline]
fn claim(arena: &Cell<Arena>, start: *mut u8, size: usize) -> bool {
    // No size exceeds half of the address space, so this does not wrap.
    let next = start.wrapping_add(size.next_multiple_of(GRAIN));
    let fits = next <= arena.get().end;
    if fits {
        // SAFETY: the cell is this thread's, and never borrowed.
        unsafe { (*arena.as_ptr()).next = next };
    }
    fits
}

#[cold]
#[inline(never)]
fn allocate_slowly(layout: Layout) -> *mut u8 {
    with_arena(|arena| {
        if arena.get().chunk.is_null() {
            // SAFETY: the allocator's caller promises that the size is not zero.
            return unsafe { System.alloc(layout) };
        }
        loop {
            let start = arena.get().next.map_addr(|address| address.next_multiple_of(layout.align()));
            if claim(arena, start, layout.size()) {
                return start;
            }
            let bytes = (size_of::<Chunk>() + layout.align() + layout.size() + GRAIN).max(CHUNK_BYTES);
            let Some(chunk) = new_chunk(bytes) else { return null_mut() };
            // SAFETY: the chunk is new.
            arena.set(unsafe { arena.get().continued_in(chunk, bytes) });
        }
    })
}

pub struct ArenaAllocator;

// SAFETY: no byte is handed out twice within a scope, and each block is aligned as asked.
unsafe impl GlobalAlloc for ArenaAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        with_arena(|arena| {
            let start = arena.get().next;
            if layout.align() > GRAIN || !claim(arena, start, layout.size()) {
                return allocate_slowly(layout);
            }
            // SAFETY: outside a compile, nothing fits.
            unsafe { std::hint::assert_unchecked(!start.is_null()) };
            start
        })
    }

    #[inline]
    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let is_last =
            |arena: &Cell<Arena>| block.wrapping_add(layout.size().next_multiple_of(GRAIN)) == arena.get().next;
        if size <= layout.size() || with_arena(|arena| is_last(arena) && claim(arena, block, size)) {
            return block;
        }
        // SAFETY: the caller promises that the new layout is valid, and the new block is larger and apart from the old.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size());
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    /// Scopes take turns, since a test looks at a chunk that has gone back to the idle ones.
    static TURN: Mutex<()> = Mutex::new(());

    fn scope<T: Copy>(work: impl FnOnce() -> T) -> T {
        // SAFETY: the closures of these tests change nothing outside themselves, and return plain numbers.
        unsafe { super::scope(Ending::Leave, work) }
    }

    #[test]
    fn what_outlives_a_scope_is_poisoned() {
        let _turn = TURN.lock();
        // SAFETY: only an address gets out. Its chunk is never freed, and no other scope can take it meanwhile.
        let left_behind =
            |ending| unsafe { super::scope(ending, || black_box(Box::leak(Box::new(7_u64))) as *const u64).read() };
        assert_eq!(left_behind(Ending::Leave), 7);
        assert_eq!(left_behind(Ending::Poison), u64::from_ne_bytes([POISON; 8]));
    }

    /// The one way in which safe code could keep memory past the end of a compile.
    #[test]
    fn the_compiler_has_no_static_that_can_keep_memory() {
        let mut folders = ["../src", "../../jit-ee/src/client", "../../jit-ee/src/il", "../../jit-ee/src/types"]
            .map(|folder| std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
            .to_vec();
        while let Some(path) = folders.pop() {
            if path.is_dir() {
                folders.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
                continue;
            }
            if path.to_string_lossy().ends_with("tests.rs") {
                continue;
            }
            // A static of plain integers can point at nothing.
            let source =
                std::fs::read_to_string(&path).unwrap().replace("std::sync::atomic::{AtomicU64, Ordering}", "");
            for word in ["thread_local!", "static mut ", "std::sync", "spawn("] {
                assert!(!source.contains(word), "{} uses {word}, so it could keep memory of the arena", path.display());
            }
        }
    }

    #[test]
    fn a_new_scope_starts_empty_and_the_last_block_grows_in_place() {
        let _turn = TURN.lock();
        let used = || {
            scope(|| {
                let mut bytes = black_box(vec![0u8; 100]);
                bytes.reserve_exact(900);
                black_box(&bytes);
                allocated_bytes()
            })
        };
        assert_eq!((used(), used()), (1000, 1000));
    }

    #[test]
    fn a_nested_scope_leaves_the_outer_one_intact() {
        let _turn = TURN.lock();
        let sum = scope(|| {
            let mut numbers: Vec<u64> = (0..100).collect();
            scope(|| black_box(vec![u64::MAX; 100]).len());
            numbers.extend(100..100_000);
            numbers.iter().sum::<u64>()
        });
        assert_eq!(sum, 99_999 * 100_000 / 2);
    }

    #[test]
    fn blocks_that_outgrow_a_chunk_are_aligned_and_apart() {
        let _turn = TURN.lock();
        let is_sound = scope(|| {
            let blocks = [1, CHUNK_BYTES / 24, CHUNK_BYTES / 24, CHUNK_BYTES / 4, 1].map(|len| {
                black_box(vec![0u8; 3]);
                black_box(vec![len as u128; len])
            });
            let is_whole = |block: &Vec<u128>| block.iter().all(|&item| item == block.len() as u128);
            allocated_bytes() > 5 * CHUNK_BYTES
                && blocks.iter().all(|block| block.as_ptr().is_aligned() && is_whole(block))
        });
        assert!(is_sound);
    }
}
