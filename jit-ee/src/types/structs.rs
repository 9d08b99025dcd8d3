//! The plain structs of the interface: fields, layouts, the runtime's own offsets, and what a JIT hands over.

use super::*;

/// How to reach a field.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct FieldInfo {
    pub accessor: FieldAccessor,
    pub flags: FieldFlags,
    pub helper: Helper,
    pub offset: u32,
    pub ty: CorInfoType,
    pub class: ClassHandle,
    pub access_allowed: AccessAllowed,
    pub access_helper: HelperDesc,
    /// The address, for `STATIC_ADDRESS` and `STATIC_RVA_ADDRESS`.
    pub lookup: ConstLookup,
}

/// A struct or one of its fields, nested ones included, in preorder.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct LayoutNode {
    /// Set for vector types.
    pub simd_class: ClassHandle,
    pub field: FieldHandle,
    /// The parent's index; `u32::MAX` for the root.
    pub parent: u32,
    /// From the start of the root.
    pub offset: u32,
    pub size: u32,
    pub field_count: u32,
    pub ty: CorInfoType,
    pub has_significant_padding: Bool,
}

/// How System V passes a struct. The other fields mean something only if `passed_in_registers`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SysVDescriptor {
    pub passed_in_registers: Bool,
    pub count: u8,
    pub classes: [SysVClass; 2],
    pub sizes: [u8; 2],
    pub offsets: [u8; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SwiftLowering {
    pub by_reference: Bool,
    pub types: [CorInfoType; 4],
    pub offsets: [u32; 4],
    pub count: u64,
}

/// An exception clause. In those that a JIT hands over, both lengths hold *end offsets*.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct EhClause {
    pub flags: EhFlags,
    pub try_offset: u32,
    pub try_length: u32,
    pub handler_offset: u32,
    pub handler_length: u32,
    pub class_token_or_filter_offset: u32,
}

/// The layout of the frame that an inlined P/Invoke links to its thread.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct InlinedCallFrameInfo {
    pub size: u32,
    pub size_with_secret_arg: u32,
    pub link_offset: u32,
    pub call_site_sp_offset: u32,
    pub saved_fp_offset: u32,
    pub call_target_offset: u32,
    pub return_address_offset: u32,
    pub secret_arg_offset: u32,
    pub sp_after_prolog_offset: u32,
}

/// Offsets into the runtime's own data.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct EeInfo {
    pub inlined_call_frame: InlinedCallFrameInfo,
    pub thread_frame_offset: u32,
    pub gc_state_offset: u32,
    pub delegate_instance_offset: u32,
    pub delegate_target_offset: u32,
    pub wrapper_delegate_cell_offset: u32,
    pub reverse_pinvoke_frame_size: u32,
    pub page_size: u64,
    pub max_unchecked_null_offset: u64,
    pub abi: u32,
    pub os: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadStaticBlocksInfo {
    pub tls_index: ConstLookup,
    pub tls_get_addr: Address,
    pub tls_index_object: Address,
    pub thread_vars_section: Address,
    pub tls_pointer_offset: u32,
    pub max_blocks_offset: u32,
    pub blocks_offset: u32,
    pub data_base_offset: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct AsyncInfo {
    pub continuation_class: ClassHandle,
    pub continuation_fields: [FieldHandle; 6],
    pub needs_method_handle: Bool,
    pub context_methods: [MethodHandle; 5],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct TailCallHelpers {
    pub flags: u32,
    pub store_args: MethodHandle,
    pub call_target: MethodHandle,
    pub dispatcher: MethodHandle,
}

/// The arguments that a faster delegate constructor takes after the object and the code; zero where absent.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct DelegateCtorArgs {
    pub caller: MethodHandle,
    pub extra: [u64; 3],
}

/// One entry of a profile.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct PgoSchema {
    /// Where the entry's items are in the profile's data.
    pub offset: u64,
    pub kind: PgoKind,
    pub il_offset: i32,
    pub count: i32,
    pub other: i32,
}

impl PgoSchema {
    /// Where the entry's items end in the profile's data.
    pub fn end(&self) -> usize {
        (self.offset as usize).saturating_add(self.count.max(0) as usize * self.kind.item_size())
    }
}

/// Maps a native offset to an IL offset, for debuggers and stack traces.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OffsetMapping {
    pub native_offset: u32,
    pub il_offset: u32,
    pub source: u32,
}

impl OffsetMapping {
    // The IL offsets of code that belongs to no IL instruction.
    pub const NO_MAPPING: u32 = u32::MAX;
    pub const PROLOG: u32 = u32::MAX - 1;
    pub const EPILOG: u32 = u32::MAX - 2;
}

/// The method being compiled, which is node 0, or one of its inlinees.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InlineTreeNode {
    pub method: MethodHandle,
    /// The offset of the call in its parent's IL.
    pub il_offset: u32,
    /// The numbers of its first child and of its next sibling, or 0 if there is none.
    pub child: u32,
    pub sibling: u32,
}

/// Maps a native offset to an IL offset in one node of the inline tree.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RichOffsetMapping {
    pub native_offset: u32,
    pub inlinee: u32,
    pub il_offset: u32,
    pub source: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AllocMemArgs {
    pub(crate) hot_size: u32,
    pub(crate) cold_size: u32,
    pub(crate) data_size: u32,
    pub(crate) eh_count: u32,
    pub(crate) flags: AllocFlags,
    pub(crate) hot: Address,
    pub(crate) hot_writable: Address,
    pub(crate) cold: Address,
    pub(crate) cold_writable: Address,
    pub(crate) data: Address,
    pub(crate) data_writable: Address,
}
