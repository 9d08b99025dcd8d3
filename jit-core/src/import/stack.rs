//! The IL evaluation stack. Structs, boxes and tokens stay symbolic on it until something needs them.

use jit_ee::{ClassHandle, FieldHandle, MethodHandle, ModuleHandle};

use super::Importer;
use super::boxing::BoxId;
use super::types::{StructId, Ty};
use crate::error::{Error, Result};
use crate::ir::{Base, Conversion, Local, LocalFlags, Op, Place, Type, Value};

/// What the importer knows about a value that the IR does not record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    Nothing,
    /// Already normalised as this small type.
    Small(Type),
    /// Null, or an instance of this class or, unless `exact`, of a class derived from it.
    Class {
        class: ClassHandle,
        exact: bool,
    },
    /// Any object, but probably one of just this class that the method has made.
    Likely(ClassHandle),
    /// The `System.Type` of the run-time type handle `handle`, which is `class` if that is known.
    Type {
        class: Option<ClassHandle>,
        handle: Value,
    },
    Literal {
        module: ModuleHandle,
        token: u32,
    },
    /// The entry point of this method.
    Function(MethodHandle),
    /// Null, or a delegate of exactly this class that calls this instance method and no other.
    Delegate {
        class: ClassHandle,
        method: MethodHandle,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Member {
    Class(ClassHandle),
    Field(FieldHandle),
    Method,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// A scalar or a vector.
    Value(Value, Known),
    /// A struct that has not been read from `place` yet. The place is never null. If `owned`, it lies in a
    /// temporary that nothing else refers to, so it stays as it is and whoever takes the item may take the temporary.
    /// An item whose place is behind an address may be used only once, or one read of the heap would become two.
    Struct { ty: StructId, place: Place, owned: bool },
    /// A box that has not been allocated yet.
    Boxed(BoxId),
    /// The result of `ldtoken`: a handle that has not been wrapped in its struct `ty` yet.
    Token { handle: Value, member: Member, ty: StructId },
}

impl From<Value> for Item {
    fn from(value: Value) -> Self {
        Self::Value(value, Known::Nothing)
    }
}

impl Item {
    pub fn known(self) -> Known {
        match self {
            Self::Value(_, known) => known,
            _ => Known::Nothing,
        }
    }

    /// The same item, for one of several uses.
    pub fn shared(self) -> Self {
        match self {
            Self::Struct { ty, place, .. } => Self::Struct { ty, place, owned: false },
            _ => self,
        }
    }
}

const UNDERFLOW: Error = Error::BadCode("the stack underflows");
/// The stock JIT runs much IL whose types do not fit, and programs rely on that, so it decides what such IL means.
pub const WRONG_TYPE: Error = Error::Declined("IL whose types do not fit");

impl Importer<'_, '_, '_> {
    #[inline]
    pub(super) fn push(&mut self, item: impl Into<Item>) {
        self.stack.push(item.into());
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Result<Item> {
        self.stack.pop().ok_or(UNDERFLOW)
    }

    /// The item `depth` below the top.
    #[inline]
    pub(super) fn peek(&self, depth: usize) -> Result<Item> {
        self.stack.iter().rev().nth(depth).copied().ok_or(UNDERFLOW)
    }

    /// The index of the first of the top `count` items.
    #[inline]
    pub(super) fn top(&self, count: usize) -> Result<usize> {
        self.stack.len().checked_sub(count).ok_or(UNDERFLOW)
    }

    #[inline(always)]
    pub(super) fn pop_value(&mut self) -> Result<Value> {
        match self.stack.last() {
            Some(&Item::Value(value, _)) => {
                self.stack.pop();
                Ok(value)
            }
            _ => self.pop_other(),
        }
    }

    #[cold]
    fn pop_other(&mut self) -> Result<Value> {
        let item = self.pop()?;
        self.value_of(item)
    }

    #[inline]
    pub(super) fn pop_as(&mut self, ty: Type) -> Result<Value> {
        let value = self.pop_value()?;
        self.coerce(value, ty)
    }

    /// Pops anything that can be dereferenced.
    #[inline]
    pub(super) fn pop_address(&mut self) -> Result<Value> {
        let value = self.pop_value()?;
        if self.type_of(value).is_pointer_sized() { Ok(value) } else { self.coerce(value, Type::I64) }
    }

    pub(super) fn pop_object(&mut self) -> Result<Value> {
        self.pop_as(Type::Ref)
    }

    #[inline(always)]
    pub(super) fn value_of(&mut self, item: Item) -> Result<Value> {
        match item {
            Item::Value(value, _) => Ok(value),
            Item::Boxed(boxed) => self.value_of_box(boxed),
            Item::Struct { .. } | Item::Token { .. } => Err(WRONG_TYPE),
        }
    }

    #[cold]
    fn value_of_box(&mut self, boxed: BoxId) -> Result<Value> {
        match self.allocate_box(boxed)? {
            Item::Value(value, _) => Ok(value),
            _ => Err(WRONG_TYPE),
        }
    }

    /// The item as a value or a struct: a box is allocated, and a token is wrapped.
    #[inline]
    pub(super) fn materialize(&mut self, item: Item) -> Result<Item> {
        match item {
            Item::Boxed(boxed) => self.allocate_box(boxed),
            Item::Token { handle, member, ty } => Ok(self.wrap_token(handle, member, ty)),
            _ => Ok(item),
        }
    }

    /// Materialises an item that stays on the stack.
    #[inline(always)]
    pub(super) fn materialize_at(&mut self, position: usize) -> Result<()> {
        if let item @ (Item::Boxed(_) | Item::Token { .. }) = self.stack[position] {
            self.stack[position] = self.materialize(item)?;
        }
        Ok(())
    }

    pub(super) fn duplicate(&mut self) -> Result<()> {
        let item = self.pop()?;
        let item = match self.materialize(item)? {
            // Both copies must be the same even if another thread writes meanwhile, so the heap is read now, once.
            item @ Item::Struct { place: Place { base: Base::Address(_), .. }, .. } => self.own(item),
            item => item,
        };
        self.stack.extend([item.shared(); 2]);
        Ok(())
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.function[value].ty
    }

    /// Applies the conversions that IL leaves implicit where a value is stored or passed as `ty`.
    #[inline(always)]
    pub(super) fn coerce(&mut self, value: Value, ty: Type) -> Result<Value> {
        if self.type_of(value) == ty.widened() { Ok(value) } else { self.convert_implicitly(value, ty.widened()) }
    }

    #[inline(never)]
    fn convert_implicitly(&mut self, value: Value, to: Type) -> Result<Value> {
        let from = self.type_of(value);
        let conversion = match (from, to) {
            (Type::F32, Type::F64) | (Type::F64, Type::F32) => Conversion::FloatToFloat,
            (Type::I32, Type::I64) => Conversion::SignExtend,
            (Type::I64, Type::I32) => Conversion::Truncate,
            (Type::I32, Type::ByRef) | (Type::ByRef, Type::I32) => {
                return self.coerce(value, Type::I64).and_then(|word| self.coerce(word, to));
            }
            _ if from.is_pointer_sized() && to.is_pointer_sized() => return Ok(self.retype(value, to)),
            _ => return Err(WRONG_TYPE),
        };
        Ok(self.emit().convert(conversion, to, value))
    }

    fn retype(&mut self, value: Value, to: Type) -> Value {
        match (self.function[value].op, to) {
            (Op::Int(0), _) => self.function.int(to, 0),
            // The collector has nothing to do for these, whatever their type.
            (Op::Int(_) | Op::Address(_) | Op::LocalAddress { .. }, Type::ByRef) => value,
            _ => self.emit().convert(Conversion::Retype, to, value),
        }
    }

    /// The item as it would be after a store to, and a load from, a variable of type `ty`.
    #[inline(always)]
    pub(super) fn conform(&mut self, item: Item, ty: Ty) -> Result<Item> {
        match (item, ty) {
            (Item::Value(value, _), Ty::Scalar(ty)) if self.type_of(value) == ty => Ok(item),
            (Item::Struct { ty: actual, .. }, Ty::Struct(ty)) if actual == ty => Ok(item),
            _ => self.convert_item(item, ty),
        }
    }

    fn convert_item(&mut self, item: Item, ty: Ty) -> Result<Item> {
        let item = self.materialize(item)?;
        match (item, ty) {
            (Item::Value(_, Known::Small(known)), Ty::Scalar(ty)) if known == ty => Ok(item),
            (Item::Value(value, known), Ty::Scalar(ty)) => {
                let value = self.coerce(value, ty)?;
                Ok(Item::Value(self.emit().normalize(ty, value), if ty.is_small() { Known::Small(ty) } else { known }))
            }
            (_, Ty::Struct(ty)) => match (item, self.types[ty].vector) {
                (Item::Value(value, _), Some(vector)) if self.type_of(value) == vector => Ok(item),
                _ => self.struct_place(item, ty).map(|_| item),
            },
            _ => Err(WRONG_TYPE),
        }
    }

    /// Where the bytes of a struct of type `ty` can be read.
    pub(super) fn struct_place(&mut self, item: Item, ty: StructId) -> Result<Place> {
        match self.materialize(item)? {
            Item::Struct { ty: actual, place, .. } if self.types[actual].size == self.types[ty].size => Ok(place),
            Item::Value(value, _) if Some(self.type_of(value)) == self.types[ty].vector => {
                let place = Place::local(self.temporary(ty));
                let vector = self.type_of(value);
                self.emit().store(place, vector, value);
                Ok(place)
            }
            _ => Err(WRONG_TYPE),
        }
    }

    pub(super) fn temporary(&mut self, ty: StructId) -> Local {
        self.function.new_struct_local(self.types[ty].layout, LocalFlags::TEMPORARY)
    }

    /// The item for a temporary that was just filled.
    pub(super) fn take_temporary(&mut self, ty: StructId, local: Local) -> Item {
        let place = Place::local(local);
        match self.types[ty].vector {
            Some(vector) => self.emit().load(place, vector).into(),
            None => Item::Struct { ty, place, owned: true },
        }
    }

    /// Spills a struct: reads it into a temporary of its own, unless it is in one already.
    pub(super) fn own(&mut self, item: Item) -> Item {
        let Item::Struct { ty, place, owned: false } = item else { return item };
        let temporary = Place::local(self.temporary(ty));
        let layout = self.types[ty].layout;
        self.emit().copy(temporary, place, layout);
        Item::Struct { ty, place: temporary, owned: true }
    }

    /// Before a write, spills those of the lowest `count` stack items that it could change. The write is to `written`,
    /// or with `None` to any memory that an address can reach.
    #[inline]
    pub(super) fn spill_lowest(&mut self, count: usize, written: Option<Base>) {
        for index in 0..count {
            let item @ Item::Struct { place, owned: false, .. } = self.stack[index] else { continue };
            let may_overlap = match (place.base, written) {
                (Base::Local(read), Some(Base::Local(written))) => read == written,
                (read, _) => {
                    self.address_taken.may_be_aliased(read)
                        && written.is_none_or(|base| self.address_taken.may_be_aliased(base))
                }
            };
            if may_overlap {
                self.stack[index] = self.own(item);
            }
        }
    }

    #[inline]
    pub(super) fn spill_before_write(&mut self, written: Option<Base>) {
        self.spill_lowest(self.stack.len(), written);
    }
}
