//! Reads the shapes of values out of a recording.

use std::rc::Rc;

use jit_collections::names;
use jit_ee::server::InstanceField;
use jit_ee::{
    ClassFlags, ClassHandle, CorInfoType, FieldHandle, JitInfo, LayoutNode, LayoutResult, MethodHandle, SigInfo,
};
use rustc_hash::FxHashMap;

use super::shapes::{Class, Kind, Layout, Leaf, POINTER_SIZE, Signature, Types};
use crate::verify::values::floats::HALF_SIZE;

const MOST_LAYOUT_NODES: usize = 128;
const LARGEST_STRUCT: usize = 1024;
const LARGEST_VECTOR_REGISTER: usize = 16;
/// How many pointers deep the types are followed.
const DEEPEST: usize = 3;
const LONGEST_ANCESTRY: usize = 32;
const DECIMAL_FIELDS: [&str; 3] = ["._flags", "._hi32", "._lo64"];

/// Asks a recording about types, and notes the classes that it meets.
pub struct Describer<'a, 't> {
    info: JitInfo<'a>,
    types: &'t mut Types,
    field_classes: FxHashMap<FieldHandle, ClassHandle>,
}

impl<'a, 't> Describer<'a, 't> {
    pub fn new(info: JitInfo<'a>, types: &'t mut Types) -> Self {
        Self { info, types, field_classes: FxHashMap::default() }
    }

    /// The answer, if the recording has it.
    pub fn ask<T>(&self, question: impl FnOnce(JitInfo<'a>) -> T) -> Option<T> {
        self.info.run_with_error_trap(|| question(self.info))
    }

    pub fn note_fields(&mut self, fields: &[InstanceField]) {
        self.field_classes.extend(fields.iter().map(|field| (field.handle, field.info.class)));
        for field in fields {
            let offset = field.info.offset as usize;
            let is_known = self.types.fields.get(&field.owner).is_some_and(|known| known.contains_key(&offset));
            if is_known
                || self
                    .ask(|info| info.get_class_attribs(field.owner))
                    .is_none_or(|flags| flags.contains(ClassFlags::VALUE_CLASS))
            {
                continue;
            }
            if let Some(layout) = self.layout(field.info.ty, field.info.class, 0) {
                let name = self.field_name(field.handle, offset);
                self.types.fields.entry(field.owner).or_default().insert(offset, (name, Rc::new(layout)));
            }
        }
    }

    fn field_name(&self, field: FieldHandle, offset: usize) -> String {
        match self.ask(|info| info.print_field_name(field, &mut [0; 64]).to_owned()) {
            Some(name) => {
                let property = name.strip_prefix('<').and_then(|name| name.strip_suffix(">k__BackingField"));
                format!(".{}", property.unwrap_or(&name))
            }
            None => format!(".@{offset}"),
        }
    }

    pub fn note_cast_target(&mut self, class: ClassHandle) {
        self.note_class(class, 1);
        if self.types.classes.contains_key(&class) && !self.types.cast_targets.contains(&class) {
            self.types.cast_targets.push(class);
        }
    }

    pub fn signature(&mut self, method: MethodHandle, sig: &SigInfo) -> Option<Signature> {
        let mut parameters = Vec::new();
        let mut position = sig.args;
        for _ in 0..sig.arg_count {
            let (ty, class) = self.ask(|info| info.get_arg_type(sig, position))?;
            let class = class
                .non_null()
                .or_else(|| is_pointer(ty.ty()).then(|| self.ask(|info| info.get_arg_class(sig, position)))?);
            parameters.push(self.passed_layout(ty.ty(), class.unwrap_or_default())?);
            position = self.ask(|info| info.get_arg_next(position))?;
        }
        let result = match sig.ret_type() {
            CorInfoType::VOID => None,
            ty => Some(self.passed_layout(ty, sig.ret_class)?),
        };
        let this =
            if sig.has_this() { Some(self.this(self.ask(|info| info.get_method_class(method))?)?) } else { None };
        Some(Signature { this, has_generic_context: sig.has_type_arg(), parameters, result })
    }

    fn this(&mut self, class: ClassHandle) -> Option<Layout> {
        if self.ask(|info| info.get_class_attribs(class))?.contains(ClassFlags::VALUE_CLASS) {
            let ty = self.ask(|info| info.as_cor_info_type(class)).unwrap_or(CorInfoType::VALUECLASS);
            return Some(Layout::scalar(POINTER_SIZE, Kind::ByRef(self.layout(ty, class, 1).map(Rc::new))));
        }
        self.layout(CorInfoType::CLASS, class, 0)
    }

    fn passed_layout(&mut self, ty: CorInfoType, class: ClassHandle) -> Option<Layout> {
        let mut layout = self.layout(ty, class, 0)?;
        if layout.is_struct && layout.size <= 2 * POINTER_SIZE {
            layout.system_v = self.ask(|info| info.get_sysv_descriptor(class))?;
        }
        Some(layout)
    }

    /// `depth` counts the pointers that have been followed to get here.
    pub fn layout(&mut self, ty: CorInfoType, class: ClassHandle, depth: usize) -> Option<Layout> {
        Some(match ty {
            CorInfoType::VALUECLASS => self.struct_layout(class, depth)?,
            CorInfoType::CLASS | CorInfoType::STRING => {
                self.note_class(class, depth + 1);
                Layout::scalar(POINTER_SIZE, Kind::Object(class))
            }
            CorInfoType::BYREF => Layout::scalar(POINTER_SIZE, Kind::ByRef(self.child(class, depth + 1))),
            CorInfoType::PTR => Layout::scalar(POINTER_SIZE, Kind::Pointer(self.child(class, depth + 1))),
            _ => primitive(ty)?,
        })
    }

    /// What a pointer type points to, or an array type holds.
    fn child(&mut self, class: ClassHandle, depth: usize) -> Option<Rc<Layout>> {
        let (ty, child) = self.ask(|info| info.get_child_type(class)).filter(|_| depth <= DEEPEST)?;
        self.layout(if ty == CorInfoType::VOID { CorInfoType::UBYTE } else { ty }, child, depth).map(Rc::new)
    }

    fn is_generic(&self, class: ClassHandle) -> bool {
        self.ask(|info| info.get_type_instantiation_argument(class, 0)).is_some_and(|argument| !argument.is_null())
    }

    fn type_argument(&mut self, class: ClassHandle, depth: usize) -> Option<Layout> {
        let argument =
            self.ask(|info| info.get_type_instantiation_argument(class, 0))?.non_null().filter(|_| depth <= DEEPEST)?;
        self.layout(self.ask(|info| info.as_cor_info_type(argument))?, argument, depth)
    }

    pub fn note_class(&mut self, handle: ClassHandle, depth: usize) {
        if !handle.is_null()
            && !self.types.classes.contains_key(&handle)
            && let Some(class) = self.class(handle, depth)
        {
            self.types.classes.insert(handle, class);
            self.types.names.insert(handle, self.ask(|info| names::class(info, handle)).unwrap_or_default().into());
        }
    }

    fn class(&mut self, handle: ClassHandle, depth: usize) -> Option<Class> {
        let flags = self.ask(|info| info.get_class_attribs(handle))?;
        if flags.contains(ClassFlags::ARRAY) {
            let is_vector = self
                .ask(|info| info.is_sd_array(handle))
                .or_else(|| self.ask(|info| info.get_array_rank(handle) == 1))?;
            return self.child(handle, depth).filter(|_| is_vector).map(Class::Array);
        } else if flags.contains(ClassFlags::VAR_OBJ_SIZE) {
            return Some(Class::String);
        } else if flags.contains(ClassFlags::VALUE_CLASS) {
            let ty = self.ask(|info| info.as_cor_info_type(handle))?;
            return self.layout(ty, handle, depth).map(Rc::new).map(Class::Boxed);
        }
        if flags.contains(ClassFlags::INTERFACE) {
            return Some(Class::Object { flags, size: None, ancestry: vec![handle] });
        }
        let parent = |class: &ClassHandle| self.ask(|info| info.get_parent_type(*class))?.non_null();
        // An abstract class has no instances of its own size.
        let size = self
            .ask(|info| info.get_heap_class_size(handle) as usize)
            .filter(|_| !flags.contains(ClassFlags::ABSTRACT));
        Some(Class::Object {
            flags,
            size,
            ancestry: std::iter::successors(Some(handle), parent).take(LONGEST_ANCESTRY).collect(),
        })
    }

    fn struct_layout(&mut self, class: ClassHandle, depth: usize) -> Option<Layout> {
        let mut nodes = [LayoutNode::default(); MOST_LAYOUT_NODES];
        let (result, count) = self.ask(|info| info.get_type_layout(class, &mut nodes))?;
        let nodes = Some(&nodes[..count]).filter(|nodes| result == LayoutResult::SUCCESS && is_well_formed(nodes))?;
        let mut layout = Layout {
            size: nodes[0].size as usize,
            is_struct: true,
            is_byref_like: self.ask(|info| info.get_class_attribs(class))?.contains(ClassFlags::BYREF_LIKE),
            uniform_member: uniform_member(nodes, |class| self.is_generic(class)),
            ..Layout::default()
        };
        self.add_leaves(nodes, 0, "", class, depth, &mut layout.leaves);
        Some(layout)
    }

    /// Adds the leaves under the struct at `nodes[index]`, whose class may be null.
    fn add_leaves(
        &mut self,
        nodes: &[LayoutNode],
        index: usize,
        path: &str,
        class: ClassHandle,
        depth: usize,
        leaves: &mut Vec<Leaf>,
    ) {
        let whole = &nodes[index];
        let first_leaf = leaves.len();
        // The fields of a generic vector are only storage for its lanes.
        let has_lanes = whole.simd_class.non_null().is_some_and(|class| self.is_generic(class));
        let children: Vec<usize> =
            (index + 1..nodes.len()).filter(|&child| !has_lanes && nodes[child].parent as usize == index).collect();
        let is_span = children.iter().map(|&child| nodes[child].ty).eq([CorInfoType::BYREF, CorInfoType::INT]);
        for (position, &child) in children.iter().enumerate() {
            let node = &nodes[child];
            let is_element = children.len() > 1 && nodes[children[0]].field == nodes[children[1]].field;
            let step = if is_element {
                format!("[{position}]")
            } else {
                self.field_name(node.field, (node.offset - whole.offset) as usize)
            };
            let path = format!("{path}{step}");
            let field_class = self.field_class(node);
            if node.ty == CorInfoType::VALUECLASS {
                self.add_leaves(nodes, child, &path, field_class, depth, leaves);
            } else if let Some(layout) = self.layout(node.ty, field_class, depth) {
                leaves.extend(layout.placed(&path, node.offset as usize));
            }
        }
        if let ([pointer, length], true) = (&mut leaves[first_leaf..], is_span) {
            if pointer.kind == Kind::ByRef(None) {
                pointer.kind = Kind::ByRef(self.type_argument(class, depth + 1).map(Rc::new));
            }
            length.kind = Kind::Length;
        }
        if let [bits @ Leaf { size: HALF_SIZE, .. }] = &mut leaves[first_leaf..]
            && self.ask(|info| names::class(info, class)).is_some_and(|name| name == "System.Half")
        {
            bits.kind = Kind::Float;
            bits.path = path.to_owned();
        }
        // A recording names the fields of a nested struct more often than its class.
        if leaves[first_leaf..].iter().map(|leaf| &leaf.path[path.len()..]).eq(DECIMAL_FIELDS) {
            leaves[first_leaf].kind = Kind::DecimalFlags;
        }
        // Vector lanes and significant padding are data that no field describes.
        let is_vector = children.is_empty() && !whole.simd_class.is_null();
        if is_vector || whole.has_significant_padding.get() {
            let lane = is_vector.then(|| self.lane(whole.simd_class)).flatten();
            fill_gaps(whole, path, &lane.unwrap_or(Layout::scalar(1, Kind::Unsigned)), first_leaf, leaves);
        }
    }

    /// The SIMD classes that are not generic, such as `Vector3` and `Plane`, consist of floats. A vector of anything but
    /// numbers is mere bytes: even `Vector<object>` holds no reference.
    fn lane(&mut self, vector: ClassHandle) -> Option<Layout> {
        match self.ask(|info| info.get_type_instantiation_argument(vector, 0))? {
            ClassHandle::NULL => primitive(CorInfoType::FLOAT),
            _ => self.type_argument(vector, 0).filter(|lane| !lane.is_struct && !lane.leaves[0].kind.is_address()),
        }
    }

    fn field_class(&self, node: &LayoutNode) -> ClassHandle {
        let declared = || self.ask(|info| info.get_field_type(node.field, ClassHandle::NULL).1);
        let needed = is_pointer(node.ty) || node.ty == CorInfoType::VALUECLASS;
        self.field_classes.get(&node.field).copied().or_else(|| needed.then(declared)?).unwrap_or_default()
    }
}

fn is_pointer(ty: CorInfoType) -> bool {
    matches!(ty, CorInfoType::CLASS | CorInfoType::STRING | CorInfoType::BYREF | CorInfoType::PTR)
}

pub fn primitive(ty: CorInfoType) -> Option<Layout> {
    let (size, kind) = match ty {
        CorInfoType::BOOL => (1, Kind::Bool),
        CorInfoType::BYTE => (1, Kind::Signed),
        CorInfoType::UBYTE => (1, Kind::Unsigned),
        CorInfoType::SHORT => (2, Kind::Signed),
        CorInfoType::USHORT | CorInfoType::CHAR => (2, Kind::Unsigned),
        CorInfoType::INT => (4, Kind::Signed),
        CorInfoType::UINT => (4, Kind::Unsigned),
        CorInfoType::LONG | CorInfoType::NATIVEINT => (8, Kind::Signed),
        CorInfoType::ULONG | CorInfoType::NATIVEUINT => (8, Kind::Unsigned),
        CorInfoType::FLOAT => (4, Kind::Float),
        CorInfoType::DOUBLE => (8, Kind::Float),
        _ => return None,
    };
    Some(Layout::scalar(size, kind))
}

/// Whether the struct is of a size that we build, and each of its fields lies within its parent.
fn is_well_formed(nodes: &[LayoutNode]) -> bool {
    let end =
        |node: &LayoutNode| node.offset as usize + primitive(node.ty).map_or(node.size as usize, |layout| layout.size);
    let fits = |node: &LayoutNode| {
        nodes.get(node.parent as usize).is_some_and(|parent| parent.offset <= node.offset && end(node) <= end(parent))
    };
    nodes.first().is_some_and(|root| root.offset == 0 && (1..=LARGEST_STRUCT).contains(&(root.size as usize)))
        && nodes[1..].iter().all(fits)
}

fn fill_gaps(whole: &LayoutNode, path: &str, filler: &Layout, first_leaf: usize, leaves: &mut Vec<Leaf>) {
    for index in 0..whole.size as usize / filler.size {
        let offset = whole.offset as usize + index * filler.size;
        if !leaves[first_leaf..].iter().any(|leaf| (leaf.offset..leaf.offset + leaf.size).contains(&offset)) {
            leaves.extend(filler.placed(&format!("{path}[{index}]"), offset));
        }
    }
}

/// Of the runtime's SIMD classes, the generic ones are vectors, and the others, such as `Vector3`, consist of floats.
fn uniform_member(nodes: &[LayoutNode], is_generic: impl Fn(ClassHandle) -> bool) -> Option<usize> {
    let member = |node: &LayoutNode| match (node.ty, node.simd_class.non_null()) {
        (CorInfoType::FLOAT | CorInfoType::DOUBLE, _) => Some((node.ty, node.size as usize)),
        (_, Some(class)) if is_generic(class) => Some((node.ty, LARGEST_VECTOR_REGISTER.min(node.size as usize))),
        (_, Some(_)) => Some((CorInfoType::FLOAT, size_of::<f32>())),
        (_, None) => None,
    };
    if let Some((_, size)) = member(&nodes[0]) {
        return Some(size);
    }
    let ends = || nodes.iter().filter(|node| node.field_count == 0);
    let first = member(ends().next()?)?;
    let covers = |offset| ends().any(|node| (node.offset..node.offset + node.size).contains(&offset));
    let is_dense = (0..nodes[0].size).step_by(first.1.max(1)).all(covers);
    (is_dense && ends().all(|node| member(node) == Some(first))).then_some(first.1).filter(|&size| size > 0)
}
