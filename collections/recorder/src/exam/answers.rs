//! The right answers about the subjects in `collections/selftest/Exam.cs`. Each is one that a neighbouring question of
//! the same signature would not give.

use jit_ee::interface::{UNDESCRIBED_FLAG, UNDESCRIBED_SET};
use jit_ee::*;

use super::{METHOD, Subjects};

const NAME_CAPACITY: usize = 64;
const AMD64: u32 = 0x8664;

/// Calls `judge` with each question, and a function that says whether it is answered rightly. Nothing if the subjects
/// are not the expected ones.
pub(super) fn check<'a>(
    info: JitInfo<'a>,
    body: &MethodInfo<'a>,
    subjects: &Subjects,
    judge: impl Fn(Question, &dyn Fn() -> bool),
) -> Option<()> {
    use TypeCompare as Compare;
    let Subjects { types, calls, fields, literal } = subjects;
    let [
        object,
        string,
        int,
        color,
        pair,
        floats,
        nullable,
        base,
        derived,
        shape,
        array,
        grid,
        boxed,
        open,
        lazy,
        vector,
    ] = types.first_chunk()?.map(|token| token.class);
    let [grow, area, guarded, getpid, element, sqrt, get, other_get, shared] = calls.first_chunk()?.map(|it| it.method);
    let [count, seed, name, per_thread, late] = fields.first_chunk()?.map(|token| token.field);
    let root = body.method;
    let here = ContextHandle::METHOD_BEING_COMPILED;
    let text = || ObjectHandle(info.construct_string_literal(body.scope, *literal).1);
    let class_name = |class| info.get_class_name_from_metadata(class).name;
    let is_named = |helper: Helper, start: &str| helper.name_in_any_version().is_some_and(|it| it.starts_with(start));
    let call = |index: usize, flags| info.get_call_info(&calls[index], None, root, flags);
    let field = |index: usize| info.get_field_info(&fields[index], root, AccessFlags::GET);
    let second = || info.get_arg_next(body.args.args);

    macro_rules! expect {
        ($($question:ident: $is_right:expr;)*) => { $(judge(Question::$question, &|| $is_right);)* };
    }
    expect! {
        isIntrinsic: info.is_intrinsic(sqrt) && !info.is_intrinsic(grow);
        notifyMethodInfoUsage: info.notify_method_info_usage(grow);
        getMethodAttribs: info.get_method_attribs(guarded).contains(MethodFlags::STATIC | MethodFlags::DONT_INLINE)
            && info.get_method_attribs(area).contains(MethodFlags::VIRTUAL | MethodFlags::ABSTRACT);
        getMethodSig: info.get_method_sig(sqrt, ClassHandle::NULL).ret_type() == CorInfoType::DOUBLE;
        getMethodInfo: info.get_method_info(guarded, ContextHandle::NULL).is_some_and(|found| found.eh_count == 2);
        haveSameMethodDefinition:
            info.have_same_method_definition(get, other_get) && !info.have_same_method_definition(get, grow);
        getTypeDefinition: info.get_type_definition(boxed) == open;
        canInline: info.can_inline(root, get) == InlineResult::PASS && info.can_inline(root, guarded).0 < 0;
        canTailCall: info.can_tail_call(root, get, get, false) && !info.can_tail_call(guarded, get, get, false);
        getEHinfo: info.get_eh_info(root, 0).flags == EhFlags::FINALLY;
        getMethodClass: info.get_method_class(grow) == base;
        getMethodVTableOffset: info.get_method_vtable_offset(grow).1 == 32;
        resolveVirtualMethod: info.resolve_virtual_method(grow, derived, ContextHandle::NULL, None).is_some_and(|found| {
            found.exact_context.as_class() == Some(derived) && info.get_method_class(found.method) == derived
        });
        getUnboxedEntry: info.get_unboxed_entry(grow).0.is_null();
        getInstantiatedEntry: info.get_instantiated_entry(shared).1 == shared;
        getDefaultComparerClass: class_name(info.get_default_comparer_class(int)) == "GenericComparer`1";
        getDefaultEqualityComparerClass:
            class_name(info.get_default_equality_comparer_class(int)) == "GenericEqualityComparer`1";
        getSZArrayHelperEnumeratorClass: class_name(info.get_sz_array_helper_enumerator_class(int)).starts_with("SZ");
        isIntrinsicType: info.is_intrinsic_type(vector) && !info.is_intrinsic_type(pair);
        getUnmanagedCallConv: info.get_unmanaged_call_conv(getpid, None).0 == UnmanagedCallConv::C;
        pInvokeMarshalingRequired: !info.pinvoke_marshaling_required(getpid, None);
        satisfiesMethodConstraints: info.satisfies_method_constraints(info.get_method_class(shared), shared);
        getGSCookie: matches!(info.get_gs_cookie(), (1.., 0));
        getTokenTypeAsHandle: class_name(info.get_token_type_as_handle(&types[0])).starts_with("RuntimeType");
        getStringLiteral: info.get_string_literal(body.scope, *literal, &mut [], 2) == Some(5);
        printObjectDescription: info.print_object_description(text(), &mut [0; NAME_CAPACITY]) == "literal";
        asCorInfoType:
            [color, string].map(|it| info.as_cor_info_type(it)) == [CorInfoType::SHORT, CorInfoType::CLASS];
        getClassNameFromMetadata: info.get_class_name_from_metadata(int) == TypeName { namespace: "System", name: "Int32" };
        getTypeInstantiationArgument: info.get_type_instantiation_argument(boxed, 0) == int;
        getMethodInstantiationArgument: info.get_method_instantiation_argument(shared, 0) == string;
        printClassName: info.print_class_name(int, &mut [0; NAME_CAPACITY]) == "System.Int32";
        isValueClass: info.is_value_class(pair) && !info.is_value_class(derived);
        getClassAttribs: info.get_class_attribs(shape).contains(ClassFlags::INTERFACE)
            && info.get_class_attribs(pair).contains(ClassFlags::VALUE_CLASS | ClassFlags::CONTAINS_GC_PTR);
        getClassAssemblyName: info.get_class_assembly_name(pair) == "SelfTest";
        getIsClassInitedFlagAddress: info.get_is_class_inited_flag_address(lazy).is_some_and(|(it, _)| it.address != 0);
        getClassStaticDynamicInfo: info.get_class_static_dynamic_info(base) > info.get_class_thread_static_dynamic_info(base);
        getStaticBaseAddress:
            info.get_static_base_address(base, false).is_some_and(|it| it.address == field(1).lookup.address);
        getClassSize: [pair, base].map(|it| info.get_class_size(it)) == [24, 8];
        getHeapClassSize: (12..=16).contains(&info.get_heap_class_size(base));
        canAllocateOnStack: info.can_allocate_on_stack(base);
        getClassAlignmentRequirement: [pair, floats].map(|it| info.get_class_alignment_requirement(it, false)) == [8, 4];
        getClassGClayout: info.get_class_gc_layout(pair, &mut [GcKind::NONE; 3]) == 1;
        getClassNumInstanceFields: info.get_class_num_instance_fields(pair) == 3;
        getFieldInClass: info.get_field_in_class(base, 0) == count;
        getTypeLayout: info.get_type_layout(pair, &mut [LayoutNode::default(); 8]) == (LayoutResult::SUCCESS, 4);
        checkMethodModifier: !info.check_method_modifier(grow, c"Absent", true);
        getNewHelper: is_named(info.get_new_helper(base).0, "NEWSFAST");
        getNewArrHelper: is_named(info.get_new_arr_helper(array), "NEWARR");
        getCastingHelper: info.get_casting_helper(&types[7], true) == Helper::CHKCASTCLASS;
        getSharedCCtorHelper: is_named(info.get_shared_cctor_helper(lazy), "GET");
        getTypeForBox: [nullable, pair].map(|it| info.get_type_for_box(it)) == [int, pair];
        getBoxHelper: info.get_box_helper(nullable) == Helper::BOX_NULLABLE;
        getUnBoxHelper: info.get_unbox_helper(nullable) == Helper::UNBOX_NULLABLE;
        getRuntimeTypePointer: class_name(info.get_object_type(info.get_runtime_type_pointer(pair))) == "RuntimeType";
        isObjectImmutable: info.is_object_immutable(text());
        getStringChar: info.get_string_char(text(), 1) == Some(b'i'.into());
        getObjectType: info.get_object_type(text()) == string;
        initClass: info.init_class(late, root, here).contains(InitClassResult::USE_HELPER);
        getBuiltinClass: [BuiltinClass::OBJECT, BuiltinClass::STRING].map(|it| info.get_builtin_class(it)) == [object, string];
        getTypeForPrimitiveValueClass: info.get_type_for_primitive_value_class(color) == CorInfoType::SHORT
            && info.get_type_for_primitive_value_class(pair) == CorInfoType::UNDEF;
        getTypeForPrimitiveNumericClass:
            [int, color].map(|it| info.get_type_for_primitive_numeric_class(it)) == [CorInfoType::INT, CorInfoType::UNDEF];
        canCast: info.can_cast(derived, shape) && !info.can_cast(base, derived);
        compareTypesForCast:
            [base, string].map(|it| info.compare_types_for_cast(derived, it)) == [Compare::MUST, Compare::MUST_NOT];
        compareTypesForEquality: info.compare_types_for_equality(derived, base) == Compare::MUST_NOT;
        isMoreSpecificType: info.is_more_specific_type(base, derived) && !info.is_more_specific_type(derived, base);
        isExactType: info.is_exact_type(derived) && !info.is_exact_type(base);
        isGenericType: [boxed, pair].map(|it| info.is_generic_type(it)) == [Compare::MUST, Compare::MUST_NOT];
        isNullableType: [nullable, boxed].map(|it| info.is_nullable_type(it)) == [Compare::MUST, Compare::MUST_NOT];
        isEnum: info.is_enum(color).0 == Compare::MUST && info.is_enum(int).0 == Compare::MUST_NOT;
        getParentType: info.get_parent_type(derived) == base;
        getChildType: info.get_child_type(grid).0 == CorInfoType::INT;
        isSDArray: info.is_sd_array(array) && !info.is_sd_array(grid) && !info.is_sd_array(pair);
        getArrayRank: info.get_array_rank(grid) == 2;
        getArrayIntrinsicID:
            [element, grow].map(|it| info.get_array_intrinsic_id(it)) == [ArrayIntrinsic::GET, ArrayIntrinsic::NONE];
        getArrayInitializationData: info.get_array_initialization_data(seed, 1) == 0;
        canAccessClass: info.can_access_class(&types[4], root).0 == AccessAllowed::ALLOWED;
        printFieldName: info.print_field_name(seed, &mut [0; NAME_CAPACITY]) == "Seed";
        getFieldClass: info.get_field_class(late) == lazy;
        getFieldType: info.get_field_type(name, base) == (CorInfoType::CLASS, string);
        getFieldOffset: info.get_field_offset(count) == 8;
        getFieldInfo: (field(0).offset, field(0).ty) == (8, CorInfoType::INT)
            && field(3).accessor == FieldAccessor::STATIC_TLS_MANAGED
            && is_named(field(3).helper, "GETDYNAMIC_NONGCTHREADSTATIC");
        getThreadLocalFieldInfo: info.get_thread_local_field_info(per_thread, false) > 1;
        getThreadLocalStaticBlocksInfo: info.get_thread_local_static_blocks_info().tls_get_addr != 0;
        isFieldStatic: info.is_field_static(seed) && !info.is_field_static(count);
        getArrayOrStringLength: info.get_array_or_string_length(text()) == 7;
        getArgNext: second().0 > body.args.args.0;
        getArgType: info.get_arg_type(&body.args, second()).0.ty() == CorInfoType::CLASS;
        getExactClasses: info.get_exact_classes(base, &mut []).is_none();
        getArgClass: info.get_arg_class(&body.args, second()) == shape;
        getHFAType: [floats, pair].map(|it| info.get_hfa_type(it)) == [HfaKind::FLOAT, HfaKind::NONE];
        runWithErrorTrap: info.run_with_error_trap(|| info.resolve_token(here, body.scope, 0x02FF_FFFF, TokenKind::CLASS)).is_none();
        getEEInfo: info.get_ee_info().page_size.is_power_of_two();
        getMethodDefFromMethod: info.get_method_def_from_method(guarded) == calls[2].token;
        printMethodName: info.print_method_name(root, &mut [0; NAME_CAPACITY]) == METHOD;
        getMethodHash: info.get_method_hash(root) != info.get_method_hash(guarded);
        getSystemVAmd64PassStructInRegisterDescriptor:
            info.get_sysv_descriptor(floats).is_some_and(|it| (it.count, it.classes[0]) == (1, SysVClass::SSE));
        getSwiftLowering: info.get_swift_lowering(floats).count == 2;
        getAddrOfCaptureThreadGlobal: info.get_addr_of_capture_thread_global().0 > u32::MAX.into();
        getHelperFtn: {
            let [first, second] = [Helper::THROW, Helper::MEMCPY].map(|it| info.get_helper_ftn(it).0.address);
            first != 0 && second != 0 && first != second
        };
        getFunctionEntryPoint: info.get_function_entry_point(root, AccessFlags::empty()).access == AccessType::POINTER;
        getFunctionFixedEntryPoint: info.get_function_fixed_entry_point(root, false).access == AccessType::VALUE;
        getLazyStringLiteralHelper: info.get_lazy_string_literal_helper(body.scope) == Helper::STRCNS;
        embedModuleHandle: info.embed_module_handle(body.scope) == (body.scope, 0);
        embedClassHandle: info.embed_class_handle(pair) == (pair, 0);
        embedMethodHandle: info.embed_method_handle(grow) == (grow, 0);
        embedFieldHandle: info.embed_field_handle(seed) == (seed, 0);
        embedGenericHandle: {
            let found = info.embed_generic_handle(&types[4], false, root);
            found.handle_type == HandleType::CLASS && found.lookup.constant().is_some_and(|it| it.address == pair.0)
        };
        getLocationOfThisType: !info.get_location_of_this_type(root).needs_runtime_lookup.get();
        getAddressOfPInvokeTarget: info.get_address_of_pinvoke_target(getpid).address != 0;
        getCallInfo: [0, 1].map(|index| call(index, CallInfoFlags::CALLVIRT).kind) == [CallKind::VIRTUAL_VTABLE, CallKind::VIRTUAL_STUB]
            && call(8, CallInfoFlags::ALLOW_INST_PARAM).sig.has_type_arg();
        getStaticFieldContent: {
            let mut value = [0; 8];
            info.get_static_field_content(seed, &mut value, 0, true) && u64::from_le_bytes(value) == 42
        };
        getObjectContent: {
            let mut length = [0; 4];
            info.get_object_content(text(), &mut length, 8) && u32::from_le_bytes(length) == 7
        };
        getStaticFieldCurrentClass: info.get_static_field_current_class(name) == string;
        emptyStringLiteral: info.get_array_or_string_length(ObjectHandle(info.empty_string_literal().1)) == 0;
        notifyInstructionSetUsage: info.notify_instruction_set_usage(Isa::X86_BASE, true);
        getRelocTypeHint: info.get_reloc_type_hint(1) == RelocKind::NO_HINT;
        getExpectedTargetArchitecture: info.get_expected_target_architecture() == AMD64;
        getJitFlags: {
            let JitFlags { flags, instruction_sets } = info.get_jit_flags();
            flags.contains(CompileFlags::TIER0 | CompileFlags::FROZEN_ALLOC_ALLOWED) && !flags.contains(UNDESCRIBED_FLAG)
                && instruction_sets.contains(Isa::X86_BASE_X64) && !instruction_sets.contains(UNDESCRIBED_SET)
        };
    }
    Some(())
}
