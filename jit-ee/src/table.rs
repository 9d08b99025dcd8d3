//! The questions of `ICorJitInfo`. Each has a number, which stands for it in a collection and so never changes. The
//! numbers are the slots of .NET 10, and [other versions](crate::interface) are translated to them.
//!
//! A row gives the number, the C++ and Rust names, a [`Role`](crate::Role) and the signature.
//!
//! - `(inputs => outputs; more inputs) -> result`: the client and the server are generated. Outputs are pointers that
//!   the runtime fills, and the client returns them by value. A result of `Found` makes that an `Option`.
//! - `[parameters] -> result`: a buffer, a callback or a special rule is involved, so the
//!   parameters are raw, and `client/` and `server/` each have a function for the row.

/// Calls `$generate!` with every row.
macro_rules! questions {
    ($generate:ident) => { $generate! {
0 isIntrinsic is_intrinsic Shared (method: MethodHandle) -> bool;
1 notifyMethodInfoUsage notify_method_info_usage Shared (method: MethodHandle) -> bool;
2 getMethodAttribs get_method_attribs Shared (method: MethodHandle) -> MethodFlags;
3 setMethodAttribs set_method_attribs Effect [method: MethodHandle, flags: MethodRuntimeFlags] -> ();
4 getMethodSig get_method_sig Shared (method: MethodHandle => sig: SigInfo<'a>; parent: ClassHandle) -> ();
5 getMethodInfo get_method_info Shared (method: MethodHandle => body: MethodInfo<'a>; context: ContextHandle) -> Found;
6 haveSameMethodDefinition have_same_method_definition Shared (first: MethodHandle, second: MethodHandle) -> bool;
7 getTypeDefinition get_type_definition Shared (class: ClassHandle) -> ClassHandle;
8 canInline can_inline Shared (caller: MethodHandle, callee: MethodHandle) -> InlineResult;
9 beginInlining begin_inlining Effect (inliner: MethodHandle, inlinee: MethodHandle) -> ();
10 reportInliningDecision report_inlining_decision Effect
    [inliner: MethodHandle, inlinee: MethodHandle, result: InlineResult, reason: Text] -> ();
11 canTailCall can_tail_call Shared
    (caller: MethodHandle, declared: MethodHandle, exact: MethodHandle, has_prefix: bool) -> bool;
12 reportTailCallDecision report_tail_call_decision Effect
    [caller: MethodHandle, callee: MethodHandle, has_prefix: bool, result: TailCallResult, reason: Text] -> ();
13 getEHinfo get_eh_info Shared (method: MethodHandle, index: u32 => clause: EhClause) -> ();
14 getMethodClass get_method_class Shared (method: MethodHandle) -> ClassHandle;
15 getMethodVTableOffset get_method_vtable_offset Shared
    (method: MethodHandle => chunk_offset: u32, slot_offset: u32, is_relative: Bool) -> ();
16 resolveVirtualMethod resolve_virtual_method Shared [info: *mut DevirtualizationInfo<'_>] -> bool;
17 getUnboxedEntry get_unboxed_entry Shared (method: MethodHandle => needs_type_arg: Bool) -> MethodHandle;
18 getInstantiatedEntry get_instantiated_entry Shared
    (method: MethodHandle => method_arg: MethodHandle, class_arg: ClassHandle) -> MethodHandle;
19 getDefaultComparerClass get_default_comparer_class Shared (class: ClassHandle) -> ClassHandle;
20 getDefaultEqualityComparerClass get_default_equality_comparer_class Shared (class: ClassHandle) -> ClassHandle;
21 getSZArrayHelperEnumeratorClass get_sz_array_helper_enumerator_class Shared (class: ClassHandle) -> ClassHandle;
22 expandRawHandleIntrinsic expand_raw_handle_intrinsic Own
    (token: &ResolvedToken, caller: MethodHandle => handle: GenericHandleResult) -> ();
23 isIntrinsicType is_intrinsic_type Shared (class: ClassHandle) -> bool;
24 getUnmanagedCallConv get_unmanaged_call_conv Shared
    (method: MethodHandle, sig: Option<&SigInfo<'_>> => suppress_transition: Bool) -> UnmanagedCallConv;
25 pInvokeMarshalingRequired pinvoke_marshaling_required Shared
    (method: MethodHandle, sig: Option<&SigInfo<'_>>) -> bool;
26 satisfiesMethodConstraints satisfies_method_constraints Shared (parent: ClassHandle, method: MethodHandle) -> bool;
27 methodMustBeLoadedBeforeCodeIsRun method_must_be_loaded_before_code_is_run Effect (method: MethodHandle) -> ();
28 getGSCookie get_gs_cookie Shared (=> value: u64, address: Address) -> ();
29 setPatchpointInfo set_patchpoint_info Effect [info: *mut u8] -> ();
30 getOSRInfo get_osr_info Own [il_offset: *mut u32] -> Bytes;
31 resolveToken resolve_token Shared [token: *mut ResolvedToken] -> ();
32 findSig find_sig Shared (module: ModuleHandle, token: Token, context: ContextHandle => sig: SigInfo<'a>) -> ();
33 findCallSiteSig find_call_site_sig Shared
    (module: ModuleHandle, token: Token, context: ContextHandle => sig: SigInfo<'a>) -> ();
34 getTokenTypeAsHandle get_token_type_as_handle Shared (token: &ResolvedToken) -> ClassHandle;
35 getStringLiteral get_string_literal Shared
    [module: ModuleHandle, token: Token, buffer: *mut u16, capacity: i32, start: i32] -> i32;
36 printObjectDescription print_object_description Own
    [object: ObjectHandle, buffer: *mut u8, capacity: usize, needed: *mut usize] -> usize;
37 asCorInfoType as_cor_info_type Shared (class: ClassHandle) -> CorInfoType;
38 getClassNameFromMetadata get_class_name_from_metadata Shared [class: ClassHandle, namespace: *mut Text] -> Text;
39 getTypeInstantiationArgument get_type_instantiation_argument Shared (class: ClassHandle, index: u32) -> ClassHandle;
40 getMethodInstantiationArgument get_method_instantiation_argument Shared
    (method: MethodHandle, index: u32) -> ClassHandle;
41 printClassName print_class_name Shared
    [class: ClassHandle, buffer: *mut u8, capacity: usize, needed: *mut usize] -> usize;
42 isValueClass is_value_class Shared (class: ClassHandle) -> bool;
43 getClassAttribs get_class_attribs Shared (class: ClassHandle) -> ClassFlags;
44 getClassAssemblyName get_class_assembly_name Shared [class: ClassHandle] -> Text;
45 LongLifetimeMalloc long_lifetime_malloc Effect [size: usize] -> Memory;
46 LongLifetimeFree long_lifetime_free Effect [memory: Memory] -> ();
47 getIsClassInitedFlagAddress get_is_class_inited_flag_address Shared
    (class: ClassHandle => address: ConstLookup, offset: i32) -> Found;
48 getClassStaticDynamicInfo get_class_static_dynamic_info Shared (class: ClassHandle) -> Address;
49 getClassThreadStaticDynamicInfo get_class_thread_static_dynamic_info Shared (class: ClassHandle) -> Address;
50 getStaticBaseAddress get_static_base_address Shared (class: ClassHandle, is_gc: bool => base: ConstLookup) -> Found;
51 getClassSize get_class_size Shared (class: ClassHandle) -> u32;
52 getHeapClassSize get_heap_class_size Shared (class: ClassHandle) -> u32;
53 canAllocateOnStack can_allocate_on_stack Shared (class: ClassHandle) -> bool;
54 getClassAlignmentRequirement get_class_alignment_requirement Shared (class: ClassHandle, double_hint: bool) -> u32;
55 getClassGClayout get_class_gc_layout Shared [class: ClassHandle, slots: *mut GcKind] -> u32;
56 getClassNumInstanceFields get_class_num_instance_fields Shared (class: ClassHandle) -> u32;
57 getFieldInClass get_field_in_class Shared (class: ClassHandle, index: i32) -> FieldHandle;
58 getTypeLayout get_type_layout Shared [class: ClassHandle, nodes: *mut LayoutNode, count: *mut usize] -> LayoutResult;
59 checkMethodModifier check_method_modifier Shared [method: MethodHandle, modifier: Text, optional: bool] -> bool;
60 getNewHelper get_new_helper Shared (class: ClassHandle => has_side_effects: Bool) -> Helper;
61 getNewArrHelper get_new_arr_helper Shared (array: ClassHandle) -> Helper;
62 getCastingHelper get_casting_helper Shared (token: &ResolvedToken, throwing: bool) -> Helper;
63 getSharedCCtorHelper get_shared_cctor_helper Shared (class: ClassHandle) -> Helper;
64 getTypeForBox get_type_for_box Shared (class: ClassHandle) -> ClassHandle;
65 getBoxHelper get_box_helper Shared (class: ClassHandle) -> Helper;
66 getUnBoxHelper get_unbox_helper Shared (class: ClassHandle) -> Helper;
67 getRuntimeTypePointer get_runtime_type_pointer Shared (class: ClassHandle) -> ObjectHandle;
68 isObjectImmutable is_object_immutable Shared (object: ObjectHandle) -> bool;
69 getStringChar get_string_char Shared (string: ObjectHandle, index: i32 => value: u16) -> Found;
70 getObjectType get_object_type Shared (object: ObjectHandle) -> ClassHandle;
71 getReadyToRunHelper get_ready_to_run_helper Own
    (token: &ResolvedToken, kind: Address, helper: Helper, caller: MethodHandle => lookup: ConstLookup) -> Found;
72 getReadyToRunDelegateCtorHelper get_ready_to_run_delegate_ctor_helper Own
    (target: &ResolvedToken, constraint: Token, class: ClassHandle, caller: MethodHandle => lookup: Lookup) -> ();
73 initClass init_class Shared [field: FieldHandle, method: MethodHandle, context: ContextHandle] -> InitClassResult;
74 classMustBeLoadedBeforeCodeIsRun class_must_be_loaded_before_code_is_run Effect (class: ClassHandle) -> ();
75 getBuiltinClass get_builtin_class Shared (id: BuiltinClass) -> ClassHandle;
76 getTypeForPrimitiveValueClass get_type_for_primitive_value_class Shared (class: ClassHandle) -> CorInfoType;
77 getTypeForPrimitiveNumericClass get_type_for_primitive_numeric_class Shared (class: ClassHandle) -> CorInfoType;
78 canCast can_cast Shared (child: ClassHandle, parent: ClassHandle) -> bool;
79 compareTypesForCast compare_types_for_cast Shared (from: ClassHandle, to: ClassHandle) -> TypeCompare;
80 compareTypesForEquality compare_types_for_equality Shared (first: ClassHandle, second: ClassHandle) -> TypeCompare;
81 isMoreSpecificType is_more_specific_type Shared (known: ClassHandle, candidate: ClassHandle) -> bool;
82 isExactType is_exact_type Shared (class: ClassHandle) -> bool;
83 isGenericType is_generic_type Shared (class: ClassHandle) -> TypeCompare;
84 isNullableType is_nullable_type Shared (class: ClassHandle) -> TypeCompare;
85 isEnum is_enum Shared (class: ClassHandle => underlying: ClassHandle) -> TypeCompare;
86 getParentType get_parent_type Shared (class: ClassHandle) -> ClassHandle;
87 getChildType get_child_type Shared (class: ClassHandle => child: ClassHandle) -> CorInfoType;
88 isSDArray is_sd_array Shared (class: ClassHandle) -> bool;
89 getArrayRank get_array_rank Shared (class: ClassHandle) -> u32;
90 getArrayIntrinsicID get_array_intrinsic_id Shared (method: MethodHandle) -> ArrayIntrinsic;
91 getArrayInitializationData get_array_initialization_data Shared (field: FieldHandle, size: u32) -> Address;
92 canAccessClass can_access_class Shared
    (token: &ResolvedToken, caller: MethodHandle => helper: HelperDesc) -> AccessAllowed;
93 printFieldName print_field_name Shared
    [field: FieldHandle, buffer: *mut u8, capacity: usize, needed: *mut usize] -> usize;
94 getFieldClass get_field_class Shared (field: FieldHandle) -> ClassHandle;
95 getFieldType get_field_type Shared (field: FieldHandle => class: ClassHandle; owner: ClassHandle) -> CorInfoType;
96 getFieldOffset get_field_offset Shared (field: FieldHandle) -> u32;
97 getFieldInfo get_field_info Shared
    (token: &ResolvedToken, caller: MethodHandle, access: AccessFlags => info: FieldInfo) -> ();
98 getThreadLocalFieldInfo get_thread_local_field_info Shared (field: FieldHandle, is_gc: bool) -> u32;
99 getThreadLocalStaticBlocksInfo get_thread_local_static_blocks_info Shared (=> info: ThreadStaticBlocksInfo) -> ();
100 getThreadLocalStaticInfo_NativeAOT get_thread_local_static_info_native_aot Own (=> info: [u64; 9]) -> ();
101 isFieldStatic is_field_static Shared (field: FieldHandle) -> bool;
102 getArrayOrStringLength get_array_or_string_length Shared (object: ObjectHandle) -> i32;
103 getBoundaries get_boundaries Own
    [method: MethodHandle, count: *mut u32, offsets: *mut *mut u32, implicit_kinds: *mut u32] -> ();
104 setBoundaries set_boundaries Effect [method: MethodHandle, count: u32, map: *mut OffsetMapping] -> ();
105 getVars get_vars Own [method: MethodHandle, count: *mut u32, variables: *mut *mut [u32; 3], extend: *mut Bool] -> ();
106 setVars set_vars Effect [method: MethodHandle, count: u32, variables: Memory] -> ();
107 reportRichMappings report_rich_mappings Effect
    [inlines: Memory, inline_count: u32, mappings: Memory, mapping_count: u32] -> ();
108 reportMetadata report_metadata Effect [key: Text, value: Bytes, length: usize] -> ();
109 allocateArray allocate_array Effect [size: usize] -> Memory;
110 freeArray free_array Effect [array: Memory] -> ();
111 getArgNext get_arg_next Shared (arg: ArgList) -> ArgList;
112 getArgType get_arg_type Shared (sig: &SigInfo<'_>, arg: ArgList => class: ClassHandle) -> TypeWithModifiers;
113 getExactClasses get_exact_classes Shared [base: ClassHandle, capacity: i32, classes: *mut ClassHandle] -> i32;
114 getArgClass get_arg_class Shared (sig: &SigInfo<'_>, arg: ArgList) -> ClassHandle;
115 getHFAType get_hfa_type Shared (class: ClassHandle) -> HfaKind;
116 runWithErrorTrap run_with_error_trap Effect [function: Callback, argument: Memory] -> bool;
117 runWithSPMIErrorTrap run_with_spmi_error_trap Effect [function: Callback, argument: Memory] -> bool;
118 getEEInfo get_ee_info Shared (=> info: EeInfo) -> ();
119 getAsyncInfo get_async_info Shared (=> info: AsyncInfo) -> ();
120 getMethodDefFromMethod get_method_def_from_method Shared (method: MethodHandle) -> Token;
121 printMethodName print_method_name Shared
    [method: MethodHandle, buffer: *mut u8, capacity: usize, needed: *mut usize] -> usize;
122 getMethodNameFromMetadata get_method_name_from_metadata Shared
    [method: MethodHandle, class: *mut Text, namespace: *mut Text, enclosing: *mut Text, capacity: usize] -> Text;
123 getMethodHash get_method_hash Shared (method: MethodHandle) -> u32;
124 getSystemVAmd64PassStructInRegisterDescriptor get_sysv_descriptor Shared
    (class: ClassHandle => descriptor: SysVDescriptor) -> Found;
125 getSwiftLowering get_swift_lowering Shared (class: ClassHandle => lowering: SwiftLowering) -> ();
126 getFpStructLowering get_fp_struct_lowering Shared (class: ClassHandle => lowering: [u64; 4]) -> ();
127 getThreadTLSIndex get_thread_tls_index Shared (=> cell: Address) -> u32;
128 getAddrOfCaptureThreadGlobal get_addr_of_capture_thread_global Shared (=> cell: Address) -> Address;
129 getHelperFtn get_helper_ftn Shared (helper: Helper => entry: ConstLookup, method: MethodHandle) -> ();
130 getFunctionEntryPoint get_function_entry_point Shared
    (method: MethodHandle => entry: ConstLookup; access: AccessFlags) -> ();
131 getFunctionFixedEntryPoint get_function_fixed_entry_point Shared
    (method: MethodHandle, is_unsafe: bool => entry: ConstLookup) -> ();
132 getLazyStringLiteralHelper get_lazy_string_literal_helper Shared (module: ModuleHandle) -> Helper;
133 embedModuleHandle embed_module_handle Shared (module: ModuleHandle => cell: Address) -> ModuleHandle;
134 embedClassHandle embed_class_handle Shared (class: ClassHandle => cell: Address) -> ClassHandle;
135 embedMethodHandle embed_method_handle Shared (method: MethodHandle => cell: Address) -> MethodHandle;
136 embedFieldHandle embed_field_handle Shared (field: FieldHandle => cell: Address) -> FieldHandle;
137 embedGenericHandle embed_generic_handle Shared
    (token: &ResolvedToken, embed_parent: bool, caller: MethodHandle => handle: GenericHandleResult) -> ();
138 getLocationOfThisType get_location_of_this_type Shared (method: MethodHandle => kind: LookupKind) -> ();
139 getAddressOfPInvokeTarget get_address_of_pinvoke_target Shared (method: MethodHandle => target: ConstLookup) -> ();
140 GetCookieForPInvokeCalliSig get_cookie_for_pinvoke_calli_sig Shared (sig: &SigInfo<'_> => cell: Address) -> Address;
141 GetCookieForInterpreterCalliSig get_cookie_for_interpreter_calli_sig Own (sig: &SigInfo<'_>) -> Address;
142 getJustMyCodeHandle get_just_my_code_handle Own (method: MethodHandle => cell: Address) -> Address;
143 GetProfilingHandle get_profiling_handle Own (=> hook: Bool, handle: Address, is_indirect: Bool) -> ();
144 getCallInfo get_call_info Shared
    (token: &ResolvedToken, constrained: Option<&ResolvedToken>, caller: MethodHandle, flags: CallInfoFlags
        => info: CallInfo<'a>) -> ();
145 getStaticFieldContent get_static_field_content Shared
    [field: FieldHandle, buffer: *mut u8, size: i32, offset: i32, ignore_movable: bool] -> bool;
146 getObjectContent get_object_content Shared [object: ObjectHandle, buffer: *mut u8, size: i32, offset: i32] -> bool;
147 getStaticFieldCurrentClass get_static_field_current_class Shared
    [field: FieldHandle, is_speculative: *mut Bool] -> ClassHandle;
148 getVarArgsHandle get_var_args_handle Own (sig: &SigInfo<'_>, method: MethodHandle => cell: Address) -> Address;
149 constructStringLiteral construct_string_literal Shared
    (module: ModuleHandle, token: Token => value: Address) -> AccessType;
150 emptyStringLiteral empty_string_literal Shared (=> value: Address) -> AccessType;
151 getFieldThreadLocalStoreID get_field_thread_local_store_id Shared (field: FieldHandle => cell: Address) -> u32;
152 GetDelegateCtor get_delegate_ctor Shared
    [constructor: MethodHandle, class: ClassHandle, target: MethodHandle, args: *mut DelegateCtorArgs] -> MethodHandle;
153 MethodCompileComplete method_compile_complete Effect (method: MethodHandle) -> ();
154 getTailCallHelpers get_tail_call_helpers Own
    (token: Option<&ResolvedToken>, sig: &SigInfo<'_>, flags: u32 => helpers: TailCallHelpers) -> Found;
155 getAsyncResumptionStub get_async_resumption_stub Mutating () -> MethodHandle;
156 convertPInvokeCalliToCall convert_pinvoke_calli_to_call Shared [token: *mut ResolvedToken, must: bool] -> bool;
157 notifyInstructionSetUsage notify_instruction_set_usage Shared (isa: Isa, is_supported: bool) -> bool;
158 updateEntryPointForTailCall update_entry_point_for_tail_call Effect [entry: *mut ConstLookup] -> ();
159 getSpecialCopyHelper get_special_copy_helper Shared (class: ClassHandle) -> MethodHandle;
160 allocMem alloc_mem Effect [args: *mut AllocMemArgs] -> ();
161 reserveUnwindInfo reserve_unwind_info Effect (is_funclet: bool, is_cold: bool, size: u32) -> ();
162 allocUnwindInfo alloc_unwind_info Effect
    [hot: Address, cold: Address, start: u32, end: u32, size: u32, bytes: Bytes, kind: FuncKind] -> ();
163 allocGCInfo alloc_gc_info Effect [size: usize] -> Memory;
164 setEHcount set_eh_count Effect (count: u32) -> ();
165 setEHinfo set_eh_info Effect [index: u32, clause: *const EhClause] -> ();
166 logMsg log_msg Effect [level: u32, format: Text, arguments: Memory] -> bool;
167 doAssert do_assert Effect [file: Text, line: i32, expression: Text] -> i32;
168 reportFatalError report_fatal_error Effect (result: JitResult) -> ();
169 getPgoInstrumentationResults get_pgo_instrumentation_results Shared
    [method: MethodHandle, schema: *mut *const PgoSchema, count: *mut u32, data: *mut Bytes, source: *mut PgoSource,
        is_dynamic: *mut Bool] -> i32;
170 allocPgoInstrumentationBySchema alloc_pgo_instrumentation_by_schema Mutating
    [method: MethodHandle, schema: *mut PgoSchema, count: u32, data: *mut Address] -> i32;
171 recordCallSite record_call_site Effect (offset: u32, sig: Option<&SigInfo<'_>>, method: MethodHandle) -> ();
172 recordRelocation record_relocation Effect
    [location: Address, writable: Memory, target: Address, kind: RelocKind, delta: i32] -> ();
173 getRelocTypeHint get_reloc_type_hint Shared (target: Address) -> RelocKind;
174 getExpectedTargetArchitecture get_expected_target_architecture Shared () -> u32;
175 getJitFlags get_jit_flags Own [flags: *mut JitFlags, size: u32] -> u32;
// No runtime has this slot. A bridge asks through it what only its own version has.
176 askOwn ask_own Shared [question: *const OwnQuestion, arguments: *const Arguments] -> u64;
    }};
}
