//! The questions that no JIT asks, but that `verify` needs in order to build a method's arguments.

use jit_ee::*;

use super::members::LAYOUT_NODES;
use super::{Subject, Survey};

const NAME_CAPACITY: usize = 256;

impl<'a> Survey<'a, '_> {
    pub(super) fn arguments(&mut self, method: &MethodInfo<'a>) {
        let info = self.info;
        let sig = &method.args;
        self.layout(info.get_method_class(method.method));
        self.value(sig.ret_type(), sig.ret_class);
        let mut arg = sig.args;
        for _ in 0..sig.arg_count {
            let (ty, class) = info.get_arg_type(sig, arg);
            let is_indirect = matches!(ty.ty(), CorInfoType::CLASS | CorInfoType::BYREF | CorInfoType::PTR);
            // Asking for the class loads it, which unoptimised code would not have done yet.
            self.value(ty.ty(), if is_indirect && self.is_optimized { info.get_arg_class(sig, arg) } else { class });
            arg = info.get_arg_next(arg);
        }
    }

    pub(super) fn named_value(&mut self, field: FieldHandle, ty: CorInfoType, class: ClassHandle) {
        self.info.print_field_name(field, &mut [0; NAME_CAPACITY]);
        self.value(ty, class);
    }

    fn value(&mut self, ty: CorInfoType, class: ClassHandle) {
        match ty {
            _ if class.is_null() => {}
            CorInfoType::BYREF | CorInfoType::PTR => self.element(class),
            _ => self.layout(class),
        }
    }

    fn element(&mut self, container: ClassHandle) {
        let (ty, class) = self.info.get_child_type(container);
        self.value(ty, class);
    }

    pub(super) fn layout(&mut self, class: ClassHandle) {
        self.once(Subject::Layout(class), |survey| {
            survey.class(class);
            let flags = survey.info.get_class_attribs(class);
            if flags.contains(ClassFlags::ARRAY) {
                survey.element(class);
            } else if flags.contains(ClassFlags::VALUE_CLASS) {
                survey.struct_fields(class);
            } else if !flags
                .intersects(ClassFlags::VAR_OBJ_SIZE | ClassFlags::INTERFACE | ClassFlags::GENERIC_TYPE_VARIABLE)
            {
                survey.info.get_heap_class_size(class);
                survey.info.get_parent_type(class).non_null().inspect(|parent| survey.layout(*parent));
            }
        });
    }

    fn struct_fields(&mut self, class: ClassHandle) {
        let mut nodes = vec![LayoutNode::default(); LAYOUT_NODES];
        let (_, count) = self.info.get_type_layout(class, &mut nodes);
        for node in nodes[..count].iter().filter(|node| !node.field.is_null()) {
            let is_loaded = node.ty == CorInfoType::VALUECLASS || self.is_optimized;
            let class =
                if is_loaded { self.info.get_field_type(node.field, ClassHandle::NULL).1 } else { ClassHandle::NULL };
            self.named_value(node.field, node.ty, class);
        }
        // What a span holds.
        if self.info.get_class_attribs(class).contains(ClassFlags::BYREF_LIKE) {
            self.info.get_type_instantiation_argument(class, 0).non_null().inspect(|element| self.layout(*element));
        }
    }
}
