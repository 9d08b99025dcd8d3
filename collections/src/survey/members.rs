//! The questions about a class, a callee, a field or the runtime that do not depend on where they are met.

use jit_ee::server::Symbol;
use jit_ee::*;

use super::{Subject, Survey};

/// The capacity that layouts are recorded with, which serves any smaller one that they fit.
pub(super) const LAYOUT_NODES: usize = 256;
const BUILTIN_CLASSES: u32 = 8;
/// Larger structs are not taken apart field by field.
const MAX_LISTED_FIELDS: u32 = 16;
/// Larger structs stand for blocks of static data, and are never copied.
const MAX_GC_SLOTS: usize = 8192;
const POINTERS: [CorInfoType; 3] = [CorInfoType::CLASS, CorInfoType::BYREF, CorInfoType::PTR];

impl<'a> Survey<'a, '_> {
    pub(super) fn runtime(&mut self) {
        let info = self.info;
        let interface = self.memory.interface;
        // Another version may have this as a question of its own.
        self.attempt(|_| info.get_ee_info());
        info.get_expected_target_architecture();
        info.get_gs_cookie();
        info.get_thread_local_static_blocks_info();
        self.reach(info.get_addr_of_capture_thread_global().0);
        info.empty_string_literal();
        for (_, isa) in interface.instruction_sets() {
            info.notify_instruction_set_usage(isa, true);
            info.notify_instruction_set_usage(isa, false);
        }
        for id in (0..BUILTIN_CLASSES).map(BuiltinClass) {
            self.class(info.get_builtin_class(id));
        }
        for helper in interface.helpers() {
            self.attempt(|survey| survey.reach(info.get_helper_ftn(helper).0.address));
        }
    }

    /// Asks whether code can reach `address` with a 32-bit displacement.
    pub(super) fn reach(&self, address: Address) {
        if address != 0 {
            self.info.get_reloc_type_hint(address);
        }
    }

    pub(super) fn signature(&mut self, sig: &SigInfo<'a>) {
        let info = self.info;
        self.class(sig.ret_class);
        let mut arg = sig.args;
        for _ in 0..sig.arg_count {
            let (ty, class) = info.get_arg_type(sig, arg);
            self.class(class);
            // Asking for the class behind a reference or a pointer loads it, and unoptimised code has no use for that.
            if !class.is_null() || self.is_optimized && POINTERS.contains(&ty.ty()) {
                self.class(info.get_arg_class(sig, arg));
            }
            arg = info.get_arg_next(arg);
        }
        for class in sig.class_instantiation().iter().chain(sig.method_instantiation()) {
            self.class(*class);
        }
    }

    /// The hidden argument of a call into shared generic code.
    pub(super) fn instantiation(&mut self, context: ContextHandle) {
        self.class(context.as_class().unwrap_or_default());
        if let Some(method) = context.as_method() {
            self.reach(self.info.embed_method_handle(method).0.0);
        }
    }

    pub(super) fn callee(&mut self, method: MethodHandle) {
        self.once(Subject::Callee(method), |survey| {
            let info = survey.info;
            let flags = info.get_method_attribs(method);
            info.is_intrinsic(method);
            info.get_method_name_from_metadata(method);
            let class = info.get_method_class(method);
            survey.class(class);
            survey.name(Symbol::Entry(method));
            if flags.contains(MethodFlags::INTRINSIC) {
                info.get_array_intrinsic_id(method);
            }
            if flags.contains(MethodFlags::VIRTUAL) && !info.get_class_attribs(class).contains(ClassFlags::INTERFACE) {
                info.get_method_vtable_offset(method);
            }
            if !flags.contains(MethodFlags::ABSTRACT) {
                survey.reach(info.get_function_entry_point(method, AccessFlags::empty()).address);
            }
        });
    }

    pub(super) fn field(&mut self, field: FieldHandle, owner: ClassHandle, access: &FieldInfo) {
        self.once(Subject::Field(field), |survey| {
            let info = survey.info;
            info.get_field_class(field);
            info.get_field_type(field, ClassHandle::NULL);
            info.get_field_type(field, owner);
            if !access.flags.contains(FieldFlags::STATIC) {
                info.get_field_offset(field);
                survey.named_value(field, access.ty, access.class);
                return;
            }
            survey.name(Symbol::StaticField(field));
            survey.reach(access.lookup.address);
            if access.flags.contains(FieldFlags::INIT_CLASS) {
                survey.class_constructor(owner);
            }
        });
    }

    fn class_constructor(&mut self, class: ClassHandle) {
        let info = self.info;
        if !info.get_class_attribs(class).contains(ClassFlags::SHARED_INST) {
            info.get_shared_cctor_helper(class);
            self.reach(info.get_is_class_inited_flag_address(class).map_or(0, |(flag, _)| flag.address));
        }
    }

    pub(super) fn class(&mut self, class: ClassHandle) {
        if class.is_null() {
            return;
        }
        self.once(Subject::Class(class), |survey| {
            let info = survey.info;
            let flags = info.get_class_attribs(class);
            let ty = info.as_cor_info_type(class);
            info.is_value_class(class);
            info.is_intrinsic_type(class);
            info.is_exact_type(class);
            info.get_exact_classes(class, &mut []);
            info.get_class_name_from_metadata(class);
            survey.reach(info.embed_class_handle(class).0.0);
            survey.name(Symbol::Class(class));
            match ty {
                CorInfoType::VOID => {}
                CorInfoType::BYREF | CorInfoType::PTR => survey.class(info.get_child_type(class).1),
                _ if flags.contains(ClassFlags::ARRAY) => {
                    info.is_sd_array(class);
                    survey.class(info.get_child_type(class).1);
                }
                _ if flags.contains(ClassFlags::VALUE_CLASS) => survey.value_class(class, flags),
                CorInfoType::CLASS if !flags.intersects(ClassFlags::INTERFACE | ClassFlags::VAR_OBJ_SIZE) => {
                    info.get_heap_class_size(class);
                    info.can_allocate_on_stack(class);
                    survey.class(info.get_parent_type(class));
                }
                _ => {}
            }
        });
    }

    fn value_class(&mut self, class: ClassHandle, flags: ClassFlags) {
        let info = self.info;
        info.get_class_size(class);
        info.get_class_alignment_requirement(class, false);
        info.get_type_for_primitive_value_class(class);
        info.get_type_for_primitive_numeric_class(class);
        info.is_enum(class);
        info.is_nullable_type(class);
        info.get_sysv_descriptor(class);
        info.get_hfa_type(class);
        if let slots @ ..=MAX_GC_SLOTS = info.gc_slot_count(class) {
            info.get_class_gc_layout(class, &mut vec![GcKind::NONE; slots]);
        }
        let mut nodes = vec![LayoutNode::default(); LAYOUT_NODES];
        let (_, count) = info.get_type_layout(class, &mut nodes);
        for node in &nodes[..count] {
            self.class(node.simd_class);
        }
        if flags.contains(ClassFlags::INTRINSIC_TYPE) {
            self.class(info.get_type_instantiation_argument(class, 0));
        }
        for index in 0..info.get_class_num_instance_fields(class).min(MAX_LISTED_FIELDS) {
            let field = info.get_field_in_class(class, index as i32);
            info.print_field_name(field, &mut []);
            info.get_field_offset(field);
            if let (CorInfoType::VALUECLASS, inner) = info.get_field_type(field, ClassHandle::NULL) {
                self.class(inner);
            }
        }
        if !flags.contains(ClassFlags::BYREF_LIKE) {
            info.get_box_helper(class);
            info.get_unbox_helper(class);
            info.get_type_for_box(class);
        }
    }
}
