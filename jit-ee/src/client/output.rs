//! Handing over a method, and other reports.
//!
//! The order is: `reserve_unwind_info` for the body and each funclet, `alloc_mem`, relocations, `alloc_unwind_info`,
//! `set_eh_count` and `set_eh_info`, `set_gc_info`.

use std::ffi::CStr;

use super::JitInfo;
use crate::types::*;

/// The memory that a method's code and read-only data go to. It is written here, and runs at another address.
#[derive(Debug)]
pub struct CodeMemory<'a> {
    pub code_address: Address,
    pub code: &'a mut [u8],
    pub data_address: Address,
    pub data: &'a mut [u8],
}

/// # Safety
/// Unless `size` is zero, `address` must be that of `size` bytes that nothing else uses during `'a`.
unsafe fn writable<'a>(address: Address, size: u32) -> &'a mut [u8] {
    // SAFETY: the caller vouches for it.
    if size == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size as usize) } }
}

impl<'a> JitInfo<'a> {
    pub fn alloc_mem(self, code_size: u32, data_size: u32, eh_count: u32, flags: AllocFlags) -> CodeMemory<'a> {
        let mut args = AllocMemArgs { hot_size: code_size, data_size, eh_count, flags, ..Default::default() };
        // SAFETY: the runtime hands out fresh blocks of these sizes, writable until the compile ends.
        unsafe {
            call!(self.alloc_mem(&raw mut args));
            CodeMemory {
                code_address: args.hot,
                code: writable(args.hot_writable, code_size),
                data_address: args.data,
                data: writable(args.data_writable, data_size),
            }
        }
    }

    /// Has the runtime point the field at `offset` in the code, already written, to `target`. For `REL32`, `delta` is
    /// minus the number of bytes that follow the field in its instruction.
    pub fn record_relocation(
        self,
        memory: &mut CodeMemory<'a>,
        offset: u32,
        target: Address,
        kind: RelocKind,
        delta: i32,
    ) {
        let location = memory.code_address + u64::from(offset);
        let field = &mut memory.code[offset as usize..][..kind.field_size()];
        // SAFETY: the field lies within the code.
        unsafe { call!(self.record_relocation(location, field.as_mut_ptr(), target, kind, delta)) }
    }

    /// Describes the body or funclet at `start..end` of the code.
    pub fn alloc_unwind_info(self, code_address: Address, start: u32, end: u32, bytes: &[u8], kind: FuncKind) {
        // SAFETY: the size is that of the bytes.
        unsafe { call!(self.alloc_unwind_info(code_address, 0, start, end, bytes.len() as u32, bytes.as_ptr(), kind)) }
    }

    /// `allocGCInfo`, and the copy into its memory.
    pub fn set_gc_info(self, bytes: &[u8]) {
        // SAFETY: the runtime returns that many writable bytes, or throws.
        unsafe { call!(self.alloc_gc_info(bytes.len())).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    pub fn set_eh_info(self, index: u32, clause: &EhClause) {
        // SAFETY: the clause is readable.
        unsafe { call!(self.set_eh_info(index, clause)) }
    }

    /// Maps code to IL, for line numbers in stack traces.
    #[inline]
    pub fn set_boundaries(self, method: MethodHandle, map: impl ExactSizeIterator<Item = OffsetMapping>) {
        let (array, count) = self.new_array(map);
        // SAFETY: the array has that many items, and the runtime takes it over.
        unsafe { call!(self.set_boundaries(method, count, array)) }
    }

    /// Describes the frame of tier-0 code that has patchpoints, and that starts at `code`.
    pub fn set_patchpoint_info(self, frame: &Tier0Frame, code: Address) {
        let (info, _) = self.new_array(frame.to_bytes(code).into_iter());
        // SAFETY: the array is a whole `PatchpointInfo`, and the runtime takes it over.
        unsafe { call!(self.set_patchpoint_info(info)) }
    }

    /// Reports the inline tree, and maps code to the IL of its nodes.
    pub fn report_rich_mappings(self, tree: &[InlineTreeNode], map: &[RichOffsetMapping]) {
        let (tree, nodes) = self.new_array(tree.iter().copied());
        let (map, mappings) = self.new_array(map.iter().copied());
        // SAFETY: the arrays have that many items, and the runtime takes them over.
        unsafe { call!(self.report_rich_mappings(tree.cast(), nodes, map.cast(), mappings)) }
    }

    /// Puts items into memory that the runtime can free. Returns the array and its length.
    #[inline]
    fn new_array<T>(self, items: impl ExactSizeIterator<Item = T>) -> (*mut T, u32) {
        let capacity = items.len();
        let size = std::alloc::Layout::array::<T>(capacity).expect("the items fit in memory").size();
        // SAFETY: the runtime returns that many writable bytes, aligned for any of its own types, or throws.
        let room = unsafe {
            let array = call!(self.allocate_array(size.max(1)));
            std::slice::from_raw_parts_mut(array.cast::<std::mem::MaybeUninit<T>>(), capacity)
        };
        let count = room.iter_mut().zip(items).map(|(slot, item)| slot.write(item)).count();
        (room.as_mut_ptr().cast(), count as u32)
    }

    pub fn set_method_attribs(self, method: MethodHandle, flags: MethodRuntimeFlags) {
        // SAFETY: no pointer is involved.
        unsafe { call!(self.set_method_attribs(method, flags)) }
    }

    /// Tells the runtime of an inline, which it needs to know to undo one when a profiler replaces the inlinee.
    pub fn report_inlining_decision(
        self,
        inliner: MethodHandle,
        inlinee: MethodHandle,
        result: InlineResult,
        reason: &CStr,
    ) {
        // SAFETY: the string is terminated.
        unsafe { call!(self.report_inlining_decision(inliner, inlinee, result, reason.as_ptr())) }
    }

    /// See [`metadata`](crate::metadata) for the keys that the harness reads. The runtime ignores them all.
    pub fn report_metadata(self, key: &CStr, value: &[u8]) {
        // SAFETY: the key is terminated, and the length is that of the value.
        unsafe { call!(self.report_metadata(key.as_ptr(), value.as_ptr(), value.len())) }
    }
}
