//! The type table: the runtime's types, as the IR sees them.

use jit_ee::{BuiltinClass, ClassFlags, ClassHandle, CorInfoType, GcKind, JitInfo, LayoutResult};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::ir::{Layout, LayoutId, LayoutNode, Table, Type, define_index};
use crate::isa::Target;
use crate::isa::abi::Pieces;
use crate::session::Session;
use crate::simd::Lane;

define_index!(StructId, "struct");

type Layouts = Table<LayoutId, Layout>;

/// Few methods meet more structs than this.
const USUAL_STRUCTS: usize = 14;
/// A struct with more fields than this, nested ones included, is treated as plain bytes.
const MOST_LAYOUT_NODES: usize = 256;
/// Enough for nearly every struct, and cheap to clear.
const USUAL_LAYOUT_NODES: usize = 16;
/// Frames and offsets are 32-bit; the runtime's own limit on a struct is lower.
const LARGEST_STRUCT: u32 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Scalar(Type),
    Struct(StructId),
}

impl Ty {
    pub const VOID: Self = Self::Scalar(Type::Void);
    pub const REF: Self = Self::Scalar(Type::Ref);
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        Self::Scalar(ty)
    }
}

pub struct StructType {
    pub class: ClassHandle,
    pub layout: LayoutId,
    pub size: u32,
    /// The type of the value that holds it, if it is one vector.
    pub vector: Option<Type>,
    /// The type of that vector's lanes.
    pub lane: Option<Lane>,
    /// Asked for when the struct first crosses a call.
    pieces: Option<Pieces>,
}

pub fn primitive(ty: CorInfoType) -> Option<Type> {
    use CorInfoType as T;
    Some(match ty {
        T::VOID => Type::Void,
        T::BYTE => Type::I8,
        T::BOOL | T::UBYTE => Type::U8,
        T::SHORT => Type::I16,
        T::CHAR | T::USHORT => Type::U16,
        T::INT | T::UINT => Type::I32,
        T::LONG | T::ULONG | T::NATIVEINT | T::NATIVEUINT | T::PTR => Type::I64,
        T::FLOAT => Type::F32,
        T::DOUBLE => Type::F64,
        T::STRING | T::CLASS => Type::Ref,
        T::BYREF => Type::ByRef,
        _ => return None,
    })
}

pub fn lane_of(ty: CorInfoType) -> Option<Lane> {
    use CorInfoType as T;
    Some(match ty {
        T::BYTE => Lane::I8,
        T::UBYTE => Lane::U8,
        T::SHORT => Lane::I16,
        T::USHORT => Lane::U16,
        T::INT => Lane::I32,
        T::UINT => Lane::U32,
        T::LONG | T::NATIVEINT => Lane::I64,
        T::ULONG | T::NATIVEUINT => Lane::U64,
        T::FLOAT => Lane::F32,
        T::DOUBLE => Lane::F64,
        _ => return None,
    })
}

/// The structs that one compile has met. It asks the runtime about each once, and knows nothing of the importer.
pub struct TypeTable<'a> {
    runtime: JitInfo<'a>,
    target: Target,
    /// Whether layouts need their field trees, which only the optimiser and some calling conventions read.
    needs_fields: bool,
    structs: Table<StructId, StructType>,
    ids: FxHashMap<ClassHandle, StructId>,
}

impl std::ops::Index<StructId> for TypeTable<'_> {
    type Output = StructType;

    #[inline]
    fn index(&self, ty: StructId) -> &StructType {
        &self.structs[ty]
    }
}

impl<'a> TypeTable<'a> {
    #[inline]
    pub fn new(runtime: JitInfo<'a>, session: &Session) -> Self {
        Self {
            runtime,
            target: session.target,
            needs_fields: session.optimize || session.target.architecture.describe().convention.classifies_by_fields,
            structs: Table::with_capacity(USUAL_STRUCTS),
            ids: FxHashMap::default(),
        }
    }

    /// The type that a signature or a field declares. `class` counts only for a struct.
    #[inline(always)]
    pub fn resolve(&mut self, ty: CorInfoType, class: ClassHandle, layouts: &mut Layouts) -> Result<Ty> {
        match primitive(ty) {
            Some(scalar) => Ok(Ty::Scalar(scalar)),
            None => self.resolve_struct(ty, class, layouts).map(Ty::Struct),
        }
    }

    #[inline(never)]
    fn resolve_struct(&mut self, ty: CorInfoType, class: ClassHandle, layouts: &mut Layouts) -> Result<StructId> {
        match ty {
            CorInfoType::VALUECLASS => self.intern(class, layouts),
            CorInfoType::REFANY => self.intern(self.runtime.get_builtin_class(BuiltinClass::TYPED_REFERENCE), layouts),
            _ => Err(Error::BadCode("a type that no value can have")),
        }
    }

    /// The type of a variable of this class.
    pub fn resolve_class(&mut self, class: ClassHandle, layouts: &mut Layouts) -> Result<Ty> {
        match self.resolve(self.runtime.as_cor_info_type(class), class, layouts)? {
            Ty::VOID => self.intern(class, layouts).map(Ty::Struct),
            ty => Ok(ty),
        }
    }

    #[inline]
    pub fn intern(&mut self, class: ClassHandle, layouts: &mut Layouts) -> Result<StructId> {
        match self.ids.get(&class) {
            Some(&id) => Ok(id),
            None => self.add(class, layouts),
        }
    }

    #[inline(never)]
    fn add(&mut self, class: ClassHandle, layouts: &mut Layouts) -> Result<StructId> {
        let layout = self.describe(class)?;
        let Layout { size, vector, .. } = layout;
        let lane = vector.and_then(|_| self.lane_of_class(class));
        let id =
            self.structs.push(StructType { class, layout: layouts.push(layout), size, vector, lane, pieces: None });
        self.ids.reserve(if self.ids.is_empty() { USUAL_STRUCTS } else { 0 });
        self.ids.insert(class, id);
        Ok(id)
    }

    fn describe(&self, class: ClassHandle) -> Result<Layout> {
        let flags = self.runtime.get_class_attribs(class);
        let size = self.runtime.get_class_size(class);
        if size > LARGEST_STRUCT {
            return Err(Error::Declined("a struct of more than 256 MB"));
        }
        let has_references = flags.intersects(ClassFlags::CONTAINS_GC_PTR | ClassFlags::BYREF_LIKE);
        let vector = if flags.contains(ClassFlags::INTRINSIC_TYPE) { self.classify_vector(class, size)? } else { None };
        Ok(Layout {
            size,
            gc_slots: if has_references { self.gc_slots(class, size) } else { Vec::new() },
            nodes: match vector {
                Some(ty) => vec![LayoutNode { parent: None, offset: 0, size, ty, significant_padding: false }],
                None if self.needs_fields => self.field_tree(class)?,
                None => Vec::new(),
            },
            vector,
            overlapping_fields: flags.contains(ClassFlags::OVERLAPPING_FIELDS),
            indexable_fields: flags.contains(ClassFlags::INDEXABLE_FIELDS),
            byref_like: flags.contains(ClassFlags::BYREF_LIKE),
            unsafe_buffer: flags.contains(ClassFlags::UNSAFE_VALUE_CLASS),
        })
    }

    fn gc_slots(&self, class: ClassHandle, size: u32) -> Vec<(u32, Type)> {
        let mut kinds: SmallVec<[GcKind; 32]> =
            smallvec::smallvec![GcKind::NONE; size.div_ceil(Type::POINTER_SIZE) as usize];
        self.runtime.get_class_gc_layout(class, &mut kinds);
        let slot = |(offset, &kind): (u32, &GcKind)| match kind {
            GcKind::REF => Some((offset, Type::Ref)),
            GcKind::BYREF => Some((offset, Type::ByRef)),
            _ => None,
        };
        let mut slots = Vec::with_capacity(kinds.len().min(MOST_LAYOUT_NODES));
        slots.extend((0..size).step_by(Type::POINTER_SIZE as usize).zip(&kinds).filter_map(slot));
        slots
    }

    /// Empty if the struct has too many fields.
    fn field_tree(&self, class: ClassHandle) -> Result<Vec<LayoutNode>> {
        let mut usual = [jit_ee::LayoutNode::default(); USUAL_LAYOUT_NODES];
        let mut most = Vec::new();
        let listed = match self.runtime.get_type_layout(class, &mut usual) {
            (LayoutResult::SUCCESS, count) => &usual[..count],
            _ => {
                most.resize(MOST_LAYOUT_NODES, jit_ee::LayoutNode::default());
                let (result, count) = self.runtime.get_type_layout(class, &mut most);
                &most[..if result == LayoutResult::SUCCESS { count } else { 0 }]
            }
        };
        let mut nodes = Vec::with_capacity(listed.len());
        let mut numbers = SmallVec::<[u32; USUAL_LAYOUT_NODES]>::new();
        for node in listed {
            let parent = numbers.get(node.parent as usize).copied();
            let number = nodes.len() as u32;
            numbers.push(number);
            let nested_simd = node.simd_class.non_null().filter(|_| parent.is_some());
            let vector = nested_simd.map(|class| self.classify_vector(class, node.size)).transpose()?.flatten();
            let ty = vector.or(primitive(node.ty)).unwrap_or(Type::Void);
            let significant_padding = node.has_significant_padding.get();
            nodes.push(LayoutNode { parent, offset: node.offset, size: node.size, ty, significant_padding });
            // The runtime leaves out the fields of nested types such as `Vector3`.
            if let (Some(class), None) = (nested_simd, vector) {
                let fields = self.field_tree(class)?;
                nodes[number as usize].significant_padding |= fields.is_empty();
                let moved = |field: &LayoutNode| LayoutNode {
                    parent: field.parent.map(|parent| number + parent),
                    offset: node.offset + field.offset,
                    ..*field
                };
                nodes.extend(fields.iter().skip(1).map(moved));
            }
        }
        Ok(nodes)
    }

    /// The type of the value that holds an intrinsic vector struct, if the target has such registers.
    fn classify_vector(&self, class: ClassHandle, size: u32) -> Result<Option<Type>> {
        let name = self.runtime.get_class_name_from_metadata(class);
        let target = self.target;
        let ty = Type::vector_of_size(size).filter(|&ty| target.has_vector(ty));
        match (name.namespace, name.name) {
            ("System.Runtime.Intrinsics", "Vector64`1" | "Vector128`1" | "Vector256`1" | "Vector512`1") => Ok(ty),
            ("System.Numerics", "Vector`1") => {
                ty.map(Some).ok_or(Error::Declined("Vector<T> was recorded wider than the target's vectors"))
            }
            _ => Ok(None),
        }
    }

    /// The lane type of a generic vector class, if the framework supports it.
    pub fn lane_of_class(&self, class: ClassHandle) -> Option<Lane> {
        let element = self.runtime.get_type_instantiation_argument(class, 0);
        lane_of(self.runtime.get_type_for_primitive_numeric_class(element))
    }

    #[inline]
    pub fn size_of(&self, ty: Ty) -> u32 {
        match ty {
            Ty::Scalar(ty) => ty.size(),
            Ty::Struct(ty) => self[ty].size,
        }
    }

    /// How a struct travels in registers.
    pub fn pieces(&mut self, ty: StructId, layouts: &Layouts) -> Pieces {
        let StructType { class, layout, pieces, .. } = &mut self.structs[ty];
        let classify =
            || (self.target.architecture.describe().convention.pieces)(self.runtime, *class, &layouts[*layout]);
        pieces.get_or_insert_with(classify).clone()
    }
}

impl From<StructId> for Ty {
    fn from(ty: StructId) -> Self {
        Self::Struct(ty)
    }
}
