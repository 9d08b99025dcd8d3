//! Instance fields, statics, thread statics and class initialisation.

use jit_ee::{
    AccessFlags, AccessType, ClassFlags, ClassHandle, FieldAccessor, FieldFlags, FieldInfo, Helper, InitClassResult,
    ObjectHandle, ResolvedToken, Token, TokenKind,
};

use super::Importer;
use super::boxing::OBJECT_HEADER_BYTES;
use super::scan::Access;
use super::signatures::declared_class;
use super::stack::{Item, Known, WRONG_TYPE};
use super::thread_statics;
use super::types::{StructId, Ty};
use crate::error::{Error, Result};
use crate::ir::{CallFlags, Flags, Inst, Op, Place, Shortcut, Type, Value};
use crate::simd::Lane;

/// A read-only static struct within these limits is read at compile time.
const LARGEST_CONSTANT_STRUCT: usize = 64;
const MOST_CONSTANT_FIELDS: usize = 4;

/// Which opcode accesses a field. One that takes an object may name a static field too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldOpcode {
    Instance,
    Static,
}

impl Importer<'_, '_, '_> {
    pub(super) fn access_field(&mut self, number: Token, access: Access, opcode: FieldOpcode) -> Result<()> {
        let has_object = opcode == FieldOpcode::Instance;
        let mut token = ResolvedToken::default();
        let mut info = FieldInfo::default();
        self.resolve_into(&mut token, number, TokenKind::FIELD);
        let asked = match access {
            Access::Load => AccessFlags::GET,
            Access::Store => AccessFlags::SET,
            Access::Address => AccessFlags::ADDRESS,
        };
        self.runtime.get_field_info_in_place(&token, self.frame.method, asked, &mut info);
        self.check_access(info.access_allowed, &info.access_helper);
        let ty = self.ty(info.ty, info.class)?;
        if info.accessor == FieldAccessor::INSTANCE {
            return if has_object { self.access_instance_field(&token, &info, ty, access) } else { Err(WRONG_TYPE) };
        }
        if has_object {
            let object = self.top(1 + usize::from(access == Access::Store))?;
            self.stack.remove(object);
        }
        self.access_static(&token, &info, ty, access)
    }

    #[inline(never)]
    fn access_static(&mut self, token: &ResolvedToken, info: &FieldInfo, ty: Ty, access: Access) -> Result<()> {
        if access == Access::Load
            && let Some(constant) = self.constant_static(token, info, ty)?
        {
            self.push(constant);
            return Ok(());
        }
        let flags = std::mem::take(&mut self.prefix.access);
        let place = self.static_place(token, info)?.with(flags);
        match access {
            Access::Load => self.load_static(place, token, info, ty),
            Access::Address => self.push_address(place),
            Access::Store => return self.pop().and_then(|item| self.write(place, ty, item)),
        }
        Ok(())
    }

    fn push_address(&mut self, place: Place) {
        let address = self.checked_address(place);
        self.push(address);
    }

    #[inline(always)]
    fn read_field(&mut self, place: Place, info: &FieldInfo, ty: Ty) -> Item {
        match self.read(place, ty) {
            Item::Value(value, _) if ty == Ty::REF => Item::Value(value, declared_class(info.class)),
            item => item,
        }
    }

    #[inline(always)]
    fn field_place(&mut self, owner: Value, offset: i32) -> Place {
        let flags = if self.type_of(owner) == Type::Ref { Flags::FIELD } else { Flags::empty() };
        self.dereference(owner, offset).with(flags)
    }

    fn access_instance_field(&mut self, token: &ResolvedToken, info: &FieldInfo, ty: Ty, access: Access) -> Result<()> {
        let offset = info.offset as i32;
        if access == Access::Store {
            let item = self.pop()?;
            let address = self.pop_address()?;
            let place = self.field_place(address, offset);
            return self.write(place, ty, item);
        }
        let is_address = match self.peek(0)? {
            Item::Value(value, _) => self.type_of(value).is_pointer_sized(),
            item => matches!(item, Item::Boxed(_)),
        };
        let (place, owned) = if is_address {
            let address = self.pop_address()?;
            (self.field_place(address, offset), false)
        } else {
            let item = self.pop()?;
            let owner = self.class_type(token.class)?;
            let Ty::Struct(owner) = owner else {
                // The one field of a primitive or an enum is the value itself.
                self.push(item);
                return Ok(());
            };
            (self.struct_place(item, owner)?.at(offset), matches!(item, Item::Struct { owned: true, .. }))
        };
        match access {
            Access::Address => self.push_address(place),
            _ => match self.read_field(place, info, ty) {
                Item::Struct { ty, place, owned: read } => self.push(Item::Struct { ty, place, owned: owned || read }),
                item => self.push(item),
            },
        }
        Ok(())
    }

    /// The value of a static that cannot change any more.
    fn constant_static(&mut self, token: &ResolvedToken, info: &FieldInfo, ty: Ty) -> Result<Option<Item>> {
        let value = match (info.accessor, ty) {
            (FieldAccessor::INTRINSIC_ZERO, _) => self.function.int(Type::I64, 0),
            (FieldAccessor::INTRINSIC_IS_LITTLE_ENDIAN, _) => self.function.int(Type::I32, 1),
            (FieldAccessor::INTRINSIC_EMPTY_STRING, _) => self.string_object(self.runtime.empty_string_literal())?,
            (_, Ty::Scalar(ty)) if self.is_settled(info) => {
                let mut bytes = [0; 8];
                let bytes = &mut bytes[..ty.size() as usize];
                if !self.runtime.get_static_field_content(token.field, bytes, 0, true) {
                    return Ok(None);
                }
                self.constant_of_bytes(ty, bytes)
            }
            (_, Ty::Struct(ty)) if self.is_settled(info) => return Ok(self.constant_struct(token, ty)),
            _ => return Ok(None),
        };
        Ok(Some(Item::Value(value, if ty == Ty::REF { declared_class(info.class) } else { Known::Nothing })))
    }

    /// A small struct of plain fields, as a copy that promotion will make constants of.
    fn constant_struct(&mut self, token: &ResolvedToken, ty: StructId) -> Option<Item> {
        let layout = self.layout(ty);
        let is_plain = layout.gc_slots.is_empty()
            && !layout.overlapping_fields
            && !layout.indexable_fields
            && layout.nodes.iter().all(|node| !node.significant_padding);
        let fields =
            Vec::from_iter(layout.nodes.iter().filter(|node| node.ty != Type::Void).map(|node| (node.offset, node.ty)));
        let mut bytes = [0; LARGEST_CONSTANT_STRUCT];
        let bytes = bytes.get_mut(..layout.size as usize)?;
        let vector = self.types[ty].vector;
        (vector.is_some() || is_plain && (1..=MOST_CONSTANT_FIELDS).contains(&fields.len())).then_some(())?;
        self.runtime.get_static_field_content(token.field, bytes, 0, true).then_some(())?;
        if let Some(vector) = vector {
            return Some(self.constant_of_bytes(vector, bytes).into());
        }
        let local = self.temporary(ty);
        for (offset, field) in fields {
            let constant = self.constant_of_bytes(field, &bytes[offset as usize..][..field.size() as usize]);
            self.emit().store(Place::local(local).at(offset as i32), field, constant);
        }
        Some(self.take_temporary(ty, local))
    }

    fn constant_of_bytes(&mut self, ty: Type, bytes: &[u8]) -> Value {
        if ty.is_vector() {
            return self.function.vector_of_lanes(ty, Lane::U8, |index| bytes[index].into());
        }
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << u8::BITS | u64::from(byte));
        if ty.is_float() {
            return self.function.insts.push(Inst::new(Op::Float(bits), ty, []));
        }
        let constant = self.function.int(ty.widened(), bits as i64);
        self.emit().normalize(ty, constant)
    }

    /// Whether a static is read-only and its class has been initialised.
    fn is_settled(&self, info: &FieldInfo) -> bool {
        let at_address = matches!(info.accessor, FieldAccessor::STATIC_ADDRESS | FieldAccessor::STATIC_RVA_ADDRESS);
        let settled = info.flags & (FieldFlags::FINAL | FieldFlags::INIT_CLASS) == FieldFlags::FINAL;
        self.session.optimize && at_address && settled
    }

    fn load_static(&mut self, place: Place, token: &ResolvedToken, info: &FieldInfo, ty: Ty) {
        let current =
            (ty == Ty::REF && self.is_settled(info)).then(|| self.runtime.get_static_field_current_class(token.field));
        let item = match current.and_then(ClassHandle::non_null) {
            Some(class) => {
                let object = self.emit().load(place.with(Flags::INVARIANT | Flags::NON_NULL), Type::Ref);
                self.settled_objects.push((object, token.field));
                Item::Value(object, Known::Class { class, exact: true })
            }
            None => self.read_field(place, info, ty),
        };
        self.push(item);
    }

    /// The length of an array or a string, if it was loaded from a static that cannot change any more.
    #[cold]
    pub(super) fn settled_length(&mut self, object: Value) -> Option<Value> {
        let &(_, field) = self.settled_objects.iter().rfind(|settled| settled.0 == object)?;
        let mut handle = [0; 8];
        self.runtime.get_static_field_content(field, &mut handle, 0, false).then_some(())?;
        let length = self.runtime.get_array_or_string_length(ObjectHandle(u64::from_le_bytes(handle)).non_null()?);
        (length >= 0).then(|| self.function.int(Type::I32, length.into()))
    }

    fn static_place(&mut self, token: &ResolvedToken, info: &FieldInfo) -> Result<Place> {
        if info.flags.contains(FieldFlags::INIT_CLASS) {
            let answer = self.runtime.init_class(token.field, self.frame.method, self.frame.context);
            if answer.contains(InitClassResult::DONT_INLINE) && !self.frame.is_root() {
                return Err(Error::Declined("a class initialisation that cannot be inlined"));
            }
            if answer.contains(InitClassResult::USE_HELPER) {
                self.initialize_owner(token)?;
            }
        }
        let (base, offset) = match info.accessor {
            FieldAccessor::STATIC_ADDRESS | FieldAccessor::STATIC_RVA_ADDRESS => {
                (self.constant_lookup(info.lookup)?, 0)
            }
            FieldAccessor::STATIC_GENERICS_STATIC_HELPER => {
                let class = self.owner_handle(token)?;
                (self.static_base(info.helper, class), info.offset)
            }
            FieldAccessor::STATIC_SHARED_STATIC_HELPER | FieldAccessor::STATIC_TLS_MANAGED
                if thread_statics::takes_index(info.helper) =>
            {
                (self.thread_static_base(token.field, info.helper), info.offset)
            }
            FieldAccessor::STATIC_SHARED_STATIC_HELPER | FieldAccessor::STATIC_TLS_MANAGED => {
                let key = self.static_base_key(token, info.helper);
                (self.static_base(info.helper, key), info.offset)
            }
            _ => return Err(Error::Declined("a field that was added by an edit, or is native thread-local data")),
        };
        if info.flags.contains(FieldFlags::STATIC_IN_HEAP) {
            let boxed = self.load_invariant(base, offset as i32, Type::Ref);
            return Ok(self.function.place(boxed, OBJECT_HEADER_BYTES, Flags::HEAP));
        }
        // Statics that are references live in arrays on the heap.
        Ok(self.function.place(base, offset as i32, Flags::HEAP))
    }

    /// What a routine that finds a block of statics takes as its argument.
    fn static_base_key(&mut self, token: &ResolvedToken, helper: Helper) -> Value {
        use Helper as H;
        let address = match helper {
            H::GETDYNAMIC_GCTHREADSTATIC_BASE
            | H::GETDYNAMIC_NONGCTHREADSTATIC_BASE
            | H::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR
            | H::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR => {
                self.runtime.get_class_thread_static_dynamic_info(token.class)
            }
            _ => return self.class_key(token.class, helper),
        };
        self.function.address(address)
    }

    fn class_key(&mut self, class: ClassHandle, helper: Helper) -> Value {
        use Helper as H;
        let is_dynamic = (H::GETDYNAMIC_GCSTATIC_BASE..=H::GETPINNED_NONGCSTATIC_BASE).contains(&helper)
            || (H::GETDYNAMIC_GCSTATIC_BASE_NOCTOR..=H::GETPINNED_NONGCSTATIC_BASE_NOCTOR).contains(&helper);
        self.function.address(if is_dynamic { self.runtime.get_class_static_dynamic_info(class) } else { class.0 })
    }

    fn static_base(&mut self, helper: Helper, key: Value) -> Value {
        let base = self.call_helper(helper, &[key], Type::ByRef, CallFlags::IDEMPOTENT);
        self.non_null(base)
    }

    fn initialize_owner(&mut self, token: &ResolvedToken) -> Result<()> {
        let handle = self.owner_handle(token)?;
        match self.constant_class(handle) {
            Some(_) => self.initialize_class(token.class),
            None => self.call_void_helper(Helper::INITCLASS, &[handle], CallFlags::IDEMPOTENT),
        }
        Ok(())
    }

    pub(super) fn initialize_class(&mut self, class: ClassHandle) {
        let helper = self.runtime.get_shared_cctor_helper(class);
        let key = self.class_key(class, helper);
        let call = self.call_helper(helper, &[key], Type::Void, CallFlags::IDEMPOTENT);
        if self.session.optimize
            && !self.runtime.get_class_attribs(class).contains(ClassFlags::SHARED_INST)
            && let Some((flag, offset)) = self.runtime.get_is_class_inited_flag_address(class)
            && flag.access == AccessType::VALUE
        {
            self.set_shortcut(call, Shortcut::Initialized { flag: flag.address.wrapping_add_signed(offset.into()) });
        }
    }
}
