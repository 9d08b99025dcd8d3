//! The runtime's types and signatures, as the IR sees them.

use jit_ee::{ArgList, BuiltinClass, ClassFlags, ClassHandle, CorInfoType, GcKind, LayoutResult, SigInfo};
use smallvec::SmallVec;

use super::Importer;
use super::stack::Known;
use crate::error::{Error, Result};
use crate::ir::{Layout, LayoutId, LayoutNode, Type, define_index};
use crate::isa::abi::Pieces;
use crate::simd::Lane;

define_index!(StructId, "struct");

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
    /// Of a vector.
    pub lane: Option<Lane>,
    /// Asked for when the struct first crosses a call.
    pieces: Option<Pieces>,
}

pub struct Signature {
    /// With `this` first, as an `I64` that stands for any pointer.
    pub params: Vec<Ty>,
    pub has_this: bool,
    pub result: Ty,
    pub result_known: Known,
}

/// An argument or local, as its signature declares it.
pub struct Declared {
    pub ty: Ty,
    pub declared: CorInfoType,
    pub pinned: bool,
    pub position: ArgList,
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

/// What a declared class says about a reference.
pub fn declared_class(class: ClassHandle) -> Known {
    class.non_null().map_or(Known::Nothing, |class| Known::Class { class, exact: false })
}

impl Importer<'_, '_, '_> {
    #[inline(always)]
    pub(super) fn ty(&mut self, ty: CorInfoType, class: ClassHandle) -> Result<Ty> {
        match primitive(ty) {
            Some(scalar) => Ok(Ty::Scalar(scalar)),
            None => self.value_type(ty, class).map(Ty::Struct),
        }
    }

    #[inline(never)]
    fn value_type(&mut self, ty: CorInfoType, class: ClassHandle) -> Result<StructId> {
        match ty {
            CorInfoType::VALUECLASS => self.struct_type(class),
            CorInfoType::REFANY => self.builtin_struct(BuiltinClass::TYPED_REFERENCE),
            _ => Err(Error::BadCode("a type that no value can have")),
        }
    }

    pub(super) fn class_type(&mut self, class: ClassHandle) -> Result<Ty> {
        match self.ty(self.runtime.as_cor_info_type(class), class)? {
            Ty::VOID => self.struct_type(class).map(Ty::Struct),
            ty => Ok(ty),
        }
    }

    pub(super) fn builtin_struct(&mut self, class: BuiltinClass) -> Result<StructId> {
        self.struct_type(self.runtime.get_builtin_class(class))
    }

    #[inline]
    pub(super) fn struct_type(&mut self, class: ClassHandle) -> Result<StructId> {
        match self.struct_ids.get(&class) {
            Some(&id) => Ok(id),
            None => self.add_struct_type(class),
        }
    }

    #[inline(never)]
    fn add_struct_type(&mut self, class: ClassHandle) -> Result<StructId> {
        let layout = self.describe(class)?;
        let lane = layout.vector.and_then(|_| self.lane_of_class(class));
        let layout = self.function.layouts.push(layout);
        let id = self.structs.push(StructType { class, layout, lane, pieces: None });
        self.struct_ids.reserve(if self.struct_ids.is_empty() { super::USUAL_STRUCTS } else { 0 });
        self.struct_ids.insert(class, id);
        Ok(id)
    }

    fn describe(&mut self, class: ClassHandle) -> Result<Layout> {
        let (flags, size) = (self.runtime.get_class_attribs(class), self.runtime.get_class_size(class));
        if size > LARGEST_STRUCT {
            return Err(Error::Declined("a struct of more than 256 MB"));
        }
        let has_references = flags.intersects(ClassFlags::CONTAINS_GC_PTR | ClassFlags::BYREF_LIKE);
        let vector = if flags.contains(ClassFlags::INTRINSIC_TYPE) { self.classify_vector(class, size)? } else { None };
        let needs_fields =
            self.session.optimize || self.session.target.architecture.describe().convention.classifies_by_fields;
        Ok(Layout {
            size,
            gc_slots: if has_references { self.gc_slots(class, size) } else { Vec::new() },
            nodes: match vector {
                Some(ty) => vec![LayoutNode { parent: None, offset: 0, size, ty, significant_padding: false }],
                None if needs_fields => self.field_tree(class)?,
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
        let (mut usual, mut most) = ([jit_ee::LayoutNode::default(); USUAL_LAYOUT_NODES], Vec::new());
        let listed = match self.runtime.get_type_layout(class, &mut usual) {
            (LayoutResult::SUCCESS, count) => &usual[..count],
            _ => {
                most.resize(MOST_LAYOUT_NODES, jit_ee::LayoutNode::default());
                let (result, count) = self.runtime.get_type_layout(class, &mut most);
                &most[..if result == LayoutResult::SUCCESS { count } else { 0 }]
            }
        };
        let (mut nodes, mut numbers) = (Vec::with_capacity(listed.len()), SmallVec::<[u32; USUAL_LAYOUT_NODES]>::new());
        for node in listed {
            let (parent, number) = (numbers.get(node.parent as usize).copied(), nodes.len() as u32);
            numbers.push(number);
            let nested_simd = node.simd_class.non_null().filter(|_| parent.is_some());
            let vector = nested_simd.map(|class| self.classify_vector(class, node.size)).transpose()?.flatten();
            let (ty, significant_padding) =
                (vector.or(primitive(node.ty)).unwrap_or(Type::Void), node.has_significant_padding.get());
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
        let (name, target) = (self.runtime.get_class_name_from_metadata(class), self.session.target);
        let ty = Type::vector_of_size(size).filter(|&ty| target.has_vector(ty));
        match (name.namespace, name.name) {
            ("System.Runtime.Intrinsics", "Vector64`1" | "Vector128`1" | "Vector256`1" | "Vector512`1") => Ok(ty),
            ("System.Numerics", "Vector`1") => {
                ty.map(Some).ok_or(Error::Declined("Vector<T> was recorded wider than the target's vectors"))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn layout(&self, ty: StructId) -> &Layout {
        &self.function.layouts[self.structs[ty].layout]
    }

    pub(super) fn vector_type(&self, ty: StructId) -> Option<Type> {
        self.layout(ty).vector
    }

    pub(super) fn size_of(&self, ty: StructId) -> u32 {
        self.layout(ty).size
    }

    pub(super) fn size_of_type(&self, ty: Ty) -> u32 {
        match ty {
            Ty::Scalar(ty) => ty.size(),
            Ty::Struct(ty) => self.size_of(ty),
        }
    }

    /// How a struct travels in registers.
    pub(super) fn pieces(&mut self, ty: StructId) -> Pieces {
        if let Some(pieces) = &self.structs[ty].pieces {
            return pieces.clone();
        }
        let classify = self.session.target.architecture.describe().convention.pieces;
        let pieces = classify(self.runtime, self.structs[ty].class, self.layout(ty));
        self.structs[ty].pieces.insert(pieces).clone()
    }

    /// The arguments or locals that a signature lists.
    #[inline]
    pub(super) fn for_each_declared(
        &mut self,
        sig: &SigInfo,
        mut visit: impl FnMut(&mut Self, Declared) -> Result<()>,
    ) -> Result<()> {
        let mut position = sig.args;
        for index in 0..sig.arg_count {
            if index > 0 {
                position = self.runtime.get_arg_next(position);
            }
            let (declared, class) = self.runtime.get_arg_type(sig, position);
            let ty = self.ty(declared.ty(), class)?;
            if ty == Ty::VOID {
                return Err(super::stack::WRONG_TYPE);
            }
            visit(self, Declared { ty, declared: declared.ty(), pinned: declared.is_pinned(), position })?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn signature(&mut self, sig: &SigInfo) -> Result<Signature> {
        if sig.is_vararg() {
            return Err(Error::Declined("a variable argument list"));
        }
        if sig.is_async() {
            return Err(Error::Declined("a runtime-async method"));
        }
        let mut params = Vec::with_capacity(usize::from(sig.arg_count) + 1);
        if sig.has_this() && !sig.has_explicit_this() {
            params.push(Ty::Scalar(Type::I64));
        }
        self.for_each_declared(sig, |_, declared| {
            params.push(declared.ty);
            Ok(())
        })?;
        let (result, result_known) = self.result_of(sig)?;
        Ok(Signature { has_this: sig.has_this() && !params.is_empty(), params, result, result_known })
    }

    #[inline(always)]
    pub(super) fn result_of(&mut self, sig: &SigInfo) -> Result<(Ty, Known)> {
        let ty = self.ty(sig.ret_type(), sig.ret_class)?;
        let known = match ty {
            Ty::REF => declared_class(sig.ret_class),
            Ty::Scalar(ty) if ty.is_small() => Known::Small(ty),
            _ => Known::Nothing,
        };
        Ok((ty, known))
    }
}

impl From<StructId> for Ty {
    fn from(ty: StructId) -> Self {
        Self::Struct(ty)
    }
}
