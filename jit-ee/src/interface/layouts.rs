//! The native layouts of the structs that cross the interface, under the names that the runtime's headers use.

use std::mem::offset_of;

use crate::types::*;

/// A field of a native struct.
#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub offset: usize,
    pub size: usize,
    pub(super) content: Content,
}

/// What has to be done to a field on its way to another version.
#[derive(Clone, Copy)]
pub(super) enum Content {
    Bytes,
    Helper,
    Flags,
    Sets,
    Nested(Struct),
    /// An arm of the union in a [`Lookup`], whose first byte says which is in use.
    Arm {
        arm: Struct,
        is_runtime: bool,
    },
}

impl Field {
    /// The struct that the field is, if it is one.
    pub fn nested(&self) -> Option<Struct> {
        match self.content {
            Content::Nested(nested) | Content::Arm { arm: nested, .. } => Some(nested),
            Content::Bytes | Content::Helper | Content::Flags | Content::Sets => None,
        }
    }
}

fn size_of_field<S, F>(_: fn(&S) -> &F) -> usize {
    size_of::<F>()
}

/// A field's offset and size: those of a Rust field, or two numbers where the Rust type divides the bytes otherwise.
macro_rules! place {
    ($ty:ty, ($offset:literal, $size:literal)) => { ($offset, $size) };
    ($ty:ty, ($($path:ident).+)) => { (offset_of!($ty, $($path).+), size_of_field(|it: &$ty| &it.$($path).+)) };
}

macro_rules! structs {
    ($($rust:ident $name:literal { $($field:ident $place:tt $(= $content:expr)?),* $(,)? })*) => {
        /// A struct of the interface. One that holds another comes after it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Struct {
            $($rust,)*
        }

        impl Struct {
            pub const ALL: &[Self] = &[$(Self::$rust),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$rust => $name,)*
                }
            }

            pub(super) fn rust_name(self) -> &'static str {
                match self {
                    $(Self::$rust => stringify!($rust),)*
                }
            }

            pub fn size(self) -> usize {
                match self {
                    $(Self::$rust => size_of::<$rust>(),)*
                }
            }

            pub fn fields(self) -> Vec<Field> {
                use Content::{Arm, Nested};
                match self {
                    $(Self::$rust => vec![$({
                        let (offset, size) = place!($rust, $place);
                        let content = [$($content,)? Content::Bytes][0];
                        Field { name: stringify!($field), offset, size, content }
                    }),*],)*
                }
            }
        }
    };
}

/// What comes before the offsets of a tier-0 frame's locals.
#[repr(C)]
struct PatchpointInfo {
    saved_registers: u64,
    tier0_code: Address,
    local_count: u32,
    frame_size: i32,
    generic_context: i32,
    kept_this: i32,
    cookie: i32,
    monitor_flag: i32,
}

/// The field of a `PatchpointInfo` that says how many four-byte items follow it.
pub(super) const LOCAL_COUNT: &str = "m_numberOfLocals";

structs! {
    SigInfo "CORINFO_SIG_INFO" {
        callConv(call_conv), retTypeClass(ret_class), retTypeSigClass(ret_sig_class), retType(ret_type), flags(flags),
        numArgs(arg_count), sigInst(32, 32), args(args), pSig(blob), cbSig(blob_size),
        methodSignature(method_signature), scope(scope), token(token),
    }
    MethodInfo "CORINFO_METHOD_INFO" {
        ftn(method), scope(scope), ILCode(il), ILCodeSize(il_size), maxStack(max_stack), EHcount(eh_count),
        options(options), regionKind(region_kind), args(args) = Nested(Self::SigInfo),
        locals(locals) = Nested(Self::SigInfo),
    }
    ResolvedToken "CORINFO_RESOLVED_TOKEN" {
        tokenContext(context), tokenScope(scope), token(token), tokenType(kind), hClass(class), hMethod(method),
        hField(field), pTypeSpec(type_spec), cbTypeSpec(type_spec_size), pMethodSpec(method_spec),
        cbMethodSpec(method_spec_size),
    }
    ConstLookup "CORINFO_CONST_LOOKUP" { accessType(access), handle(address) }
    LookupKind "CORINFO_LOOKUP_KIND" {
        needsRuntimeLookup(needs_runtime_lookup), runtimeLookupKind(source), runtimeLookupFlags(8, 2),
        runtimeLookupArgs(16, 8),
    }
    RuntimeLookup "CORINFO_RUNTIME_LOOKUP" {
        signature(signature), helper(helper) = Content::Helper, indirections(indirections), testForNull(test_for_null),
        sizeOffset(size_offset), offsets(offsets), indirectFirstOffset(indirect_first_offset),
        indirectSecondOffset(indirect_second_offset),
    }
    Lookup "CORINFO_LOOKUP" {
        lookupKind(kind) = Nested(Self::LookupKind),
        runtimeLookup(words) = Arm { arm: Self::RuntimeLookup, is_runtime: true },
        constLookup(24, 16) = Arm { arm: Self::ConstLookup, is_runtime: false },
    }
    GenericHandleResult "CORINFO_GENERICHANDLE_RESULT" {
        lookup(lookup) = Nested(Self::Lookup), compileTimeHandle(compile_time_handle), handleType(handle_type),
    }
    HelperDesc "CORINFO_HELPER_DESC" { helperNum(helper) = Content::Helper, numArgs(arg_count), args(args) }
    CallInfo "CORINFO_CALL_INFO" {
        hMethod(method), methodFlags(method_flags), classFlags(class_flags), sig(sig) = Nested(Self::SigInfo),
        accessAllowed(access_allowed), callsiteCalloutHelper(access_helper) = Nested(Self::HelperDesc),
        thisTransform(this_transform), kind(kind), nullInstanceCheck(null_instance_check), contextHandle(context),
        exactContextNeedsRuntimeLookup(exact_context_needs_runtime_lookup), stubLookup(lookup) = Nested(Self::Lookup),
        instParamLookup(inst_param_lookup) = Nested(Self::ConstLookup), wrapperDelegateInvoke(wrapper_delegate_invoke),
    }
    FieldInfo "CORINFO_FIELD_INFO" {
        fieldAccessor(accessor), fieldFlags(flags), helper(helper) = Content::Helper, offset(offset), fieldType(ty),
        structType(class), accessAllowed(access_allowed), accessCalloutHelper(access_helper) = Nested(Self::HelperDesc),
        fieldLookup(lookup) = Nested(Self::ConstLookup),
    }
    DevirtualizationInfo "CORINFO_DEVIRTUALIZATION_INFO" {
        virtualMethod(virtual_method), objClass(object_class), context(context), pResolvedTokenVirtualMethod(token),
        devirtualizedMethod(result.method), exactContext(result.exact_context), detail(result.detail),
        resolvedTokenDevirtualizedMethod(result.token), resolvedTokenDevirtualizedUnboxedMethod(result.unboxed_token),
        isInstantiatingStub(result.is_instantiating_stub), wasArrayInterfaceDevirt(result.was_array_interface),
    }
    InlinedCallFrameInfo "InlinedCallFrameInfo" {
        size(size), sizeWithSecretStubArg(size_with_secret_arg), offsetOfFrameLink(link_offset),
        offsetOfCallSiteSP(call_site_sp_offset), offsetOfCalleeSavedFP(saved_fp_offset),
        offsetOfCallTarget(call_target_offset), offsetOfReturnAddress(return_address_offset),
        offsetOfSecretStubArg(secret_arg_offset), offsetOfSPAfterProlog(sp_after_prolog_offset),
    }
    EeInfo "CORINFO_EE_INFO" {
        inlinedCallFrameInfo(inlined_call_frame) = Nested(Self::InlinedCallFrameInfo),
        offsetOfThreadFrame(thread_frame_offset), offsetOfGCState(gc_state_offset),
        offsetOfDelegateInstance(delegate_instance_offset), offsetOfDelegateFirstTarget(delegate_target_offset),
        offsetOfWrapperDelegateIndirectCell(wrapper_delegate_cell_offset),
        sizeOfReversePInvokeFrame(reverse_pinvoke_frame_size), osPageSize(page_size),
        maxUncheckedOffsetForNullObject(max_unchecked_null_offset), targetAbi(abi), osType(os),
    }
    ThreadStaticBlocksInfo "CORINFO_THREAD_STATIC_BLOCKS_INFO" {
        tlsIndex(tls_index) = Nested(Self::ConstLookup), tlsGetAddrFtnPtr(tls_get_addr),
        tlsIndexObject(tls_index_object), threadVarsSection(thread_vars_section),
        offsetOfThreadLocalStoragePointer(tls_pointer_offset), offsetOfMaxThreadStaticBlocks(max_blocks_offset),
        offsetOfThreadStaticBlocks(blocks_offset), offsetOfBaseOfThreadLocalData(data_base_offset),
    }
    AsyncInfo "CORINFO_ASYNC_INFO" {
        continuationClsHnd(continuation_class), continuationNextFldHnd(8, 8), continuationResumeFldHnd(16, 8),
        continuationStateFldHnd(24, 8), continuationFlagsFldHnd(32, 8), continuationDataFldHnd(40, 8),
        continuationGCDataFldHnd(48, 8), continuationsNeedMethodHandle(needs_method_handle),
        captureExecutionContextMethHnd(64, 8), restoreExecutionContextMethHnd(72, 8),
        captureContinuationContextMethHnd(80, 8), captureContextsMethHnd(88, 8), restoreContextsMethHnd(96, 8),
    }
    EhClause "CORINFO_EH_CLAUSE" {
        Flags(flags), TryOffset(try_offset), TryLength(try_length), HandlerOffset(handler_offset),
        HandlerLength(handler_length), ClassToken(class_token_or_filter_offset),
    }
    SysVDescriptor "SYSTEMV_AMD64_CORINFO_STRUCT_REG_PASSING_DESCRIPTOR" {
        passedInRegisters(passed_in_registers), eightByteCount(count), eightByteClassifications(classes),
        eightByteSizes(sizes), eightByteOffsets(offsets),
    }
    SwiftLowering "CORINFO_SWIFT_LOWERING" {
        byReference(by_reference), loweredElements(types), offsets(offsets), numLoweredElements(count),
    }
    TailCallHelpers "CORINFO_TAILCALL_HELPERS" {
        flags(flags), hStoreArgs(store_args), hCallTarget(call_target), hDispatcher(dispatcher),
    }
    DelegateCtorArgs "DelegateCtorArgs" { pMethod(caller), pArg3(8, 8), pArg4(16, 8), pArg5(24, 8) }
    AllocMemArgs "AllocMemArgs" {
        hotCodeSize(hot_size), coldCodeSize(cold_size), roDataSize(data_size), xcptnsCount(eh_count), flag(flags),
        hotCodeBlock(hot), hotCodeBlockRW(hot_writable), coldCodeBlock(cold), coldCodeBlockRW(cold_writable),
        roDataBlock(data), roDataBlockRW(data_writable),
    }
    JitFlags "CORJIT_FLAGS" {
        corJitFlags(flags) = Content::Flags, instructionSetFlags(instruction_sets) = Content::Sets,
    }
    PatchpointInfo "PatchpointInfo" {
        m_calleeSaveRegisters(saved_registers), m_tier0Version(tier0_code), m_numberOfLocals(local_count),
        m_totalFrameSize(frame_size), m_genericContextArgOffset(generic_context), m_keptAliveThisOffset(kept_this),
        m_securityCookieOffset(cookie), m_monitorAcquiredOffset(monitor_flag),
    }
    LayoutNode "CORINFO_TYPE_LAYOUT_NODE" {
        simdTypeHnd(simd_class), diagFieldHnd(field), parent(parent), offset(offset), size(size),
        numFields(field_count), type(ty), hasSignificantPadding(has_significant_padding),
    }
    PgoSchema "PgoInstrumentationSchema" {
        Offset(offset), InstrumentationKind(kind), ILOffset(il_offset), Count(count), Other(other),
    }
}

impl Struct {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.name() == name)
    }

    /// Whether a description may lay it out otherwise. A bridge does not look into arrays, or behind a field's pointer.
    pub fn can_differ(self) -> bool {
        !matches!(self, Self::ResolvedToken | Self::LayoutNode | Self::PgoSchema)
    }
}
