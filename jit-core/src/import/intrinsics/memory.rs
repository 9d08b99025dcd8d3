//! `Unsafe`, spans and array data.

use jit_ee::{ClassHandle, FieldHandle};

use super::Expanded;
use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::arithmetic::Sign;
use crate::import::arrays::ELEMENTS_OFFSET;
use crate::import::calls::CallSite;
use crate::import::stack::{Item, Known, Member};
use crate::import::types::{StructId, Ty, primitive};
use crate::ir::{BinaryOp, Cond, Conversion, Flags, Layout, Place, Type, UnaryOp, Value};

/// A span's reference comes first.
pub const SPAN_LENGTH_OFFSET: i32 = 8;

impl Importer<'_, '_, '_> {
    pub(super) fn type_argument(&mut self, site: &CallSite, index: usize) -> Result<Ty> {
        let class = site.info.sig.method_instantiation().get(index).copied();
        self.class_type(class.ok_or(Error::BadCode("an intrinsic lacks its type argument"))?)
    }

    /// `base + count * scale`, which is a byref if `base` is.
    pub(super) fn offset_by(&mut self, base: Value, count: Value, scale: u32) -> Value {
        let ty = if self.type_of(base).is_gc() { Type::ByRef } else { Type::I64 };
        let scale = self.function.int(Type::I64, scale.into());
        let mut emit = self.emit();
        let bytes = emit.binary(BinaryOp::Mul, Type::I64, count, scale);
        emit.binary(BinaryOp::Add, ty, base, bytes)
    }

    pub(super) fn expand_unsafe(&mut self, method: &str, site: &CallSite) -> Expanded {
        let (result, known) = self.result_of(&site.info.sig)?;
        let value = match (method, result) {
            ("As" | "AsRef" | "AsPointer", Ty::Scalar(ty)) => {
                let value = self.pop_as(ty)?;
                return self.produce(Item::Value(value, known));
            }
            ("Add" | "Subtract" | "AddByteOffset" | "SubtractByteOffset", Ty::Scalar(ty)) => {
                let element = self.type_argument(site, 0)?;
                let scale = if method.ends_with("ByteOffset") { 1 } else { self.types.size_of(element) };
                let count = self.pop_as(Type::I64)?;
                let base = self.pop_as(ty)?;
                let count = if method.starts_with("Add") { count } else { self.emit().unary(UnaryOp::Neg, count) };
                self.offset_by(base, count, scale)
            }
            ("ByteOffset", _) => {
                let target = self.pop_address()?;
                let origin = self.pop_address()?;
                self.emit().binary(BinaryOp::Sub, Type::I64, target, origin)
            }
            ("NullRef", _) => self.function.int(Type::ByRef, 0),
            ("IsNullRef", _) => self.pop_test(Cond::Eq)?,
            ("AreSame", _) => self.pop_comparison(Cond::Eq, Sign::Unsigned)?,
            ("IsAddressLessThan", _) => self.pop_comparison(Cond::ULt, Sign::Unsigned)?,
            ("IsAddressGreaterThan", _) => self.pop_comparison(Cond::UGt, Sign::Unsigned)?,
            ("SizeOf", _) => {
                return self.type_argument(site, 0).and_then(|ty| self.answer(0, self.types.size_of(ty).into()));
            }
            ("SkipInit", _) => return self.pop().map(|_| true),
            ("Read" | "ReadUnaligned", _) => return self.load_indirect(result).map(|()| true),
            ("Write" | "WriteUnaligned", _) => {
                return self.type_argument(site, 0).and_then(|ty| self.store_indirect(ty)).map(|()| true);
            }
            ("BitCast", _) => return self.type_argument(site, 0).and_then(|from| self.bit_cast(from, result, site)),
            _ => return Ok(false),
        };
        self.produce(Item::Value(value, known))
    }

    fn bit_cast(&mut self, from: Ty, to: Ty, site: &CallSite) -> Expanded {
        let is_plain = |&class: &ClassHandle| {
            self.runtime.is_value_class(class) && self.runtime.is_nullable_type(class) == jit_ee::TypeCompare::MUST_NOT
        };
        // The method's own IL throws for these.
        if self.types.size_of(from) != self.types.size_of(to)
            || !site.info.sig.method_instantiation().iter().all(is_plain)
        {
            return Ok(false);
        }
        let item = self.pop()?;
        let item = self.conform(item, from)?;
        let result = match (item, from, to) {
            _ if from == to => item,
            (Item::Value(value, _), Ty::Scalar(from), Ty::Scalar(to)) if from.is_float() != to.is_float() => {
                self.emit().convert(Conversion::Bits, to, value).into()
            }
            (_, Ty::Scalar(_), Ty::Scalar(_)) => self.conform(item, to)?,
            (Item::Value(..), Ty::Struct(a), Ty::Struct(b)) if self.types[a].vector == self.types[b].vector => item,
            (Item::Struct { place, .. }, ..) => self.read(place, to),
            // The temporary takes the struct's type, so that the collector knows its references.
            (_, _, Ty::Struct(ty)) => {
                let local = self.temporary(ty);
                self.write(Place::local(local), from, item)?;
                self.take_temporary(ty, local)
            }
            (_, Ty::Struct(ty), _) => self.struct_place(item, ty).map(|place| self.read(place, to))?,
        };
        self.produce(result)
    }

    pub(super) fn expand_span(&mut self, method: &str, site: &CallSite) -> Expanded {
        let (Some(&element), "get_Item" | "get_Length") = (site.info.sig.class_instantiation().first(), method) else {
            return Ok(false);
        };
        let index = (method == "get_Item").then(|| self.pop_as(Type::I32)).transpose()?;
        let span = self.pop_address()?;
        let span = self.dereference(span, 0);
        let length = self.emit().load(span.at(SPAN_LENGTH_OFFSET).with(Flags::LENGTH), Type::I32);
        let Some(index) = index else { return self.produce(length) };
        let start = self.emit().load(span.checked(), Type::ByRef);
        let element = self.class_type(element)?;
        let address = self.checked_element(start, length, index, self.types.size_of(element), 0)?;
        self.produce(address)
    }

    pub(super) fn expand_memory_marshal(&mut self, method: &str, site: &CallSite) -> Expanded {
        if method != "GetArrayDataReference" || site.info.sig.method_instantiation().is_empty() {
            return Ok(false);
        }
        let array = self.pop_object()?;
        let place = self.dereference(array, ELEMENTS_OFFSET);
        let address = self.checked_address(place);
        self.produce(address)
    }

    /// The field of static data whose token is on top of the stack.
    fn peek_data_field(&self) -> Result<Option<FieldHandle>> {
        Ok(match self.peek(0)? {
            Item::Token { member: Member::Field(field), .. } => Some(field),
            _ => None,
        })
    }

    /// Fills a new array of a constant length from static data.
    pub(super) fn initialize_array(&mut self) -> Expanded {
        let (Some(field), Item::Value(array, Known::Class { class, exact: true })) =
            (self.peek_data_field()?, self.peek(1)?)
        else {
            return Ok(false);
        };
        let element = self.allocated_length(array).and_then(|length| {
            let element = primitive(self.runtime.get_child_type(class).0).filter(|ty| !ty.is_gc())?;
            length.checked_mul(element.size()).filter(|&size| size > 0)
        });
        let Some((size, data @ 1..)) =
            element.map(|size| (size, self.runtime.get_array_initialization_data(field, size)))
        else {
            return Ok(false);
        };
        self.stack.truncate(self.stack.len() - 2);
        self.spill_before_write(None);
        let data = self.function.address(data);
        let layout = self.function.layouts.push(Layout::opaque(size));
        let to = self.function.place(array, ELEMENTS_OFFSET, Flags::HEAP);
        let from = self.function.place(data, 0, Flags::empty());
        self.emit().copy(to, from, layout);
        Ok(true)
    }

    /// Makes a span over static data.
    pub(super) fn create_span(&mut self, site: &CallSite) -> Expanded {
        let (Some(field), Ty::Scalar(element), Ty::Struct(span)) =
            (self.peek_data_field()?, self.type_argument(site, 0)?, self.result_of(&site.info.sig)?.0)
        else {
            return Ok(false);
        };
        let (field_type, field_class) = self.runtime.get_field_type(field, ClassHandle::NULL);
        let size = self.ty(field_type, field_class).map(|ty| self.types.size_of(ty))?;
        let data = self.runtime.get_array_initialization_data(field, size);
        if data == 0 || element.is_gc() {
            return Ok(false);
        }
        self.pop()?;
        let data = self.function.address(data);
        let length = self.function.int(Type::I32, (size / element.size()).into());
        let (_, item) = self.make_span(span, data, length);
        self.produce(item)
    }

    pub(super) fn make_span(&mut self, span: StructId, start: Value, length: Value) -> (Place, Item) {
        let local = self.temporary(span);
        let place = Place::local(local);
        self.emit().store(place, Type::ByRef, start);
        self.emit().store(place.at(SPAN_LENGTH_OFFSET), Type::I32, length);
        (place, self.take_temporary(span, local))
    }
}
