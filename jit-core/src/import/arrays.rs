//! Arrays: allocation, lengths and elements.

use jit_ee::{
    ArrayIntrinsic, BuiltinClass, CallInfo, ClassFlags, ClassHandle, CorInfoType, Helper, ResolvedToken, Token,
    TokenKind, TypeCompare,
};

use super::Importer;
use super::arithmetic::Sign;
use super::signatures::declared_class;
use super::stack::{Item, Known};
use super::types::{Ty, primitive};
use crate::error::Result;
use crate::ir::{BinaryOp, CallFlags, Cond, Flags, Inst, Layout, LocalFlags, Op, Place, Shortcut, Throw, Type, Value};

/// Of a string too.
const LENGTH_OFFSET: i32 = 8;
/// In a multi-dimensional array the lengths come first, then the lower bounds, then the elements.
pub const ELEMENTS_OFFSET: i32 = 16;
const BOUND_BYTES: i32 = 4;
/// A longer array is never put in the frame.
const LONGEST_IN_FRAME: i64 = 64;

impl Importer<'_, '_, '_> {
    /// Checks the array or string for null.
    pub(super) fn length_of(&mut self, object: Value) -> Value {
        if self.function[object].flags.contains(Flags::INVARIANT)
            && let Some(length) = self.settled_length(object)
        {
            return length;
        }
        let flags = if self.function.is_non_null(object) { Flags::empty() } else { Flags::MAY_FAULT };
        let load = Inst::new(Op::Load { offset: LENGTH_OFFSET, ty: Type::I32 }, Type::I32, [object]);
        self.emit().push(load.with(flags | Flags::INVARIANT | Flags::LENGTH))
    }

    pub(super) fn load_length(&mut self) -> Result<()> {
        let array = self.pop_object()?;
        let length = self.length_of(array);
        // The result is a native integer, which nearly all IL narrows at once.
        let narrowed = self.frame.next_opcode() == Some(jit_ee::il::Opcode::ConvI4);
        let length = if narrowed { length } else { self.widen(length, Sign::Unsigned)? };
        self.push(length);
        Ok(())
    }

    /// The address of element `index` of `length`, after checking the range.
    pub(super) fn checked_element(
        &mut self,
        base: Value,
        length: Value,
        index: Value,
        scale: u32,
        offset: i32,
    ) -> Result<Value> {
        let length = if self.type_of(index) == Type::I64 { self.widen(length, Sign::Unsigned)? } else { length };
        self.check(Cond::ULt, index, length, Throw::IndexOutOfRange);
        let index = self.widen(index, Sign::Unsigned)?;
        let element = Inst::new(Op::Index { scale, offset }, Type::ByRef, [base, index]);
        Ok(self.emit().fold(element.with(Flags::NON_NULL)))
    }

    fn element_place(&mut self, array: Value, index: Value, ty: Ty) -> Result<Place> {
        let length = self.length_of(array);
        let address = self.checked_element(array, length, index, self.types.size_of(ty), ELEMENTS_OFFSET)?;
        Ok(self.dereference(address, 0).checked())
    }

    /// The class that an array of references was declared or made with, and whether it is exactly that array's.
    fn element_class(&mut self, array: Item) -> Option<(ClassHandle, bool)> {
        let Known::Class { class, exact } = array.known() else { return None };
        let flags = self.session.optimize.then(|| self.runtime.get_class_attribs(class))?;
        let (CorInfoType::CLASS, element) =
            flags.contains(ClassFlags::ARRAY).then(|| self.runtime.get_child_type(class))?
        else {
            return None;
        };
        let exact = !flags.contains(ClassFlags::SHARED_INST) && (exact || self.runtime.is_exact_type(element));
        Some((element, exact))
    }

    pub(super) fn load_element(&mut self, ty: Ty) -> Result<()> {
        let element = if ty == Ty::REF { self.element_class(self.peek(1)?) } else { None };
        let index = self.pop_integer()?;
        let array = self.pop_object()?;
        let place = self.element_place(array, index, ty)?;
        let item = match (self.read(place, ty), element) {
            (Item::Value(value, _), Some((class, _))) => Item::Value(value, declared_class(class)),
            (item, _) => item,
        };
        self.push(item);
        Ok(())
    }

    pub(super) fn store_element(&mut self, ty: Ty) -> Result<()> {
        let item = self.pop()?;
        let item = match self.materialize(item)? {
            Item::Value(value, _) if ty == Ty::REF && self.is_null(value) => self.function.int(Type::Ref, 0).into(),
            item => item,
        };
        let needs_check = ty == Ty::REF && !self.always_fits(self.peek(1)?, item);
        let array_class =
            if needs_check && self.frame.in_loop { self.fitting_array_class(self.peek(1)?, item) } else { None };
        let index = self.pop_integer()?;
        let array = self.pop_object()?;
        if needs_check {
            let value = self.value_of(item)?;
            let index = self.widen(index, Sign::Signed)?;
            let call = self.call_helper(Helper::ARRADDR_ST, &[array, index, value], Type::Void, CallFlags::empty());
            if self.session.optimize {
                self.set_shortcut(call, Shortcut::StoreElement { array_class: array_class.map(|class| class.0) });
            }
            return Ok(());
        }
        let place = self.element_place(array, index, ty)?;
        self.write(place, ty, item)
    }

    /// The class that an array was declared with, if an array of just that class can take the reference.
    fn fitting_array_class(&mut self, array: Item, item: Item) -> Option<ClassHandle> {
        let (element, _) = self.element_class(array)?;
        let (class, _) = self.class_of(array)?;
        let fits = element == self.runtime.get_builtin_class(BuiltinClass::OBJECT) || self.class_of(item)?.0 == element;
        (fits && !self.runtime.get_class_attribs(class).contains(ClassFlags::SHARED_INST)).then_some(class)
    }

    /// Also sees the `default` of a type parameter, which C# reads from a local that it has just cleared.
    fn is_null(&self, value: Value) -> bool {
        let function = &self.function;
        let source = match (function[value].op, &function.blocks[self.block].insts[..]) {
            (Op::LoadLocal { local, offset, ty }, &[.., store, load])
                if load == value && function[store].op == (Op::StoreLocal { local, offset, ty }) =>
            {
                function[store].arg(0)
            }
            _ => value,
        };
        function.as_int(source) == Some(0)
    }

    /// Whether an array can take a reference, in spite of covariance.
    fn always_fits(&mut self, array: Item, item: Item) -> bool {
        if matches!(item, Item::Value(value, _) if self.function.as_int(value) == Some(0)) {
            return true;
        }
        let Some((element, true)) = self.element_class(array) else { return false };
        element == self.runtime.get_builtin_class(BuiltinClass::OBJECT)
            || self
                .class_of(item)
                .is_some_and(|(class, _)| self.runtime.compare_types_for_cast(class, element) == TypeCompare::MUST)
    }

    pub(super) fn load_element_address(&mut self, token: Token) -> Result<()> {
        let token = self.resolve(token, TokenKind::CLASS);
        let ty = self.class_type(token.class)?;
        let index = self.pop_integer()?;
        let array = self.pop_object()?;
        let address = if ty == Ty::REF && !self.prefix.readonly && !self.runtime.is_exact_type(token.class) {
            let class = self.handle(&token)?;
            let index = self.widen(index, Sign::Signed)?;
            let address =
                self.call_helper(Helper::LDELEMA_REF, &[array, index, class], Type::ByRef, CallFlags::NO_WRITES);
            self.non_null(address)
        } else {
            let place = self.element_place(array, index, ty)?;
            self.checked_address(place)
        };
        self.push(address);
        Ok(())
    }

    pub(super) fn new_array(&mut self, token: Token) -> Result<()> {
        let token = self.resolve_accessible(token, TokenKind::NEWARR);
        let class = self.handle(&token)?;
        let length = self.pop_integer()?;
        let helper = self.runtime.get_new_arr_helper(token.class);
        let length = self.widen(length, Sign::Signed)?;
        let array = self.call_helper(helper, &[class, length], Type::Ref, CallFlags::NO_WRITES | CallFlags::ALLOCATES);
        if let Some(length @ 1..=LONGEST_IN_FRAME) = self.function.as_int(length)
            && self.session.optimize
            && self.frame.weight > 0.0
        {
            self.describe_array(array, token.class, length as u32);
        }
        self.push_new_object(array, token.class);
        Ok(())
    }

    /// Tells escape analysis the layout of a new array, unless its elements are structs.
    fn describe_array(&mut self, array: Value, class: ClassHandle, length: u32) {
        let (Some(element), Op::Call(call)) =
            (primitive(self.runtime.get_child_type(class).0), self.function[array].op)
        else {
            return;
        };
        let offset_of = |index: u32| ELEMENTS_OFFSET as u32 + index * element.size();
        let gc_slots = (0..length).filter(|_| element.is_gc()).map(|index| (offset_of(index), element)).collect();
        let layout = self.function.layouts.push(Layout { gc_slots, ..Layout::opaque(offset_of(length)) });
        self.function.calls[call].array = Some(layout);
    }

    pub(super) fn push_new_object(&mut self, object: Value, class: ClassHandle) {
        let object = self.non_null(object);
        self.push(Item::Value(object, Known::Class { class, exact: true }));
    }

    /// The length of an array that was allocated with a constant one.
    pub(super) fn allocated_length(&self, array: Value) -> Option<u32> {
        let Op::Call(call) = self.function[array].op else { return None };
        let crate::ir::Callee::Helper(helper) = self.function.calls[call].callee else { return None };
        let allocates = (Helper::NEWARR_1_DIRECT..=Helper::NEWARR_1_ALIGN8).contains(&helper);
        self.function.as_int(*self.function.args(array).get(1).filter(|_| allocates)?)?.try_into().ok()
    }

    /// Imports `newobj` of an array type, whose arguments are its bounds.
    pub(super) fn new_multidimensional_array(&mut self, token: &ResolvedToken, count: u16) -> Result<()> {
        let layout = self.function.layouts.push(Layout::opaque(u32::from(count) * BOUND_BYTES as u32));
        let bounds = self.function.new_struct_local(layout, LocalFlags::TEMPORARY);
        for index in (0..i32::from(count)).rev() {
            let bound = self.pop_as(Type::I32)?;
            self.emit().store(Place::local(bounds).at(index * BOUND_BYTES), Type::I32, bound);
        }
        let helper =
            if self.runtime.get_array_rank(token.class) == 1 { Helper::NEW_MDARR_RARE } else { Helper::NEW_MDARR };
        let args = [
            self.owner_handle(token)?,
            self.function.int(Type::I32, count.into()),
            self.function.local_address(bounds, 0),
        ];
        let array = self.call_helper(helper, &args, Type::Ref, CallFlags::empty());
        // A one-dimensional array whose lower bound is zero gets another class.
        let array = self.non_null(array);
        self.push(array);
        Ok(())
    }

    /// A length or lower bound of a multi-dimensional array, by its position among them.
    fn array_bound(&mut self, array: Value, position: i32, flags: Flags) -> Value {
        let place = self.function.place(array, ELEMENTS_OFFSET + position * BOUND_BYTES, Flags::INVARIANT | flags);
        self.emit().load(place, Type::I32)
    }

    /// Expands `GetLength` and its kin, for a constant dimension of an array whose rank is known.
    pub(super) fn expand_array_bound(&mut self, method: &str) -> Result<bool> {
        if !matches!(method, "GetLength" | "GetLowerBound" | "GetUpperBound") || !self.session.optimize {
            return Ok(false);
        }
        let (Known::Class { class, .. }, Item::Value(dimension, _)) = (self.peek(1)?.known(), self.peek(0)?) else {
            return Ok(false);
        };
        let is_array = self.runtime.get_class_attribs(class).contains(ClassFlags::ARRAY);
        let rank = if is_array { self.runtime.get_array_rank(class) as i32 } else { 0 };
        let Some(dimension) =
            self.function.as_int(dimension).filter(|dimension| rank > 1 && (0..rank.into()).contains(dimension))
        else {
            return Ok(false);
        };
        let array = self.pop().and_then(|_| self.pop_object())?;
        self.null_check(array);
        let length = self.array_bound(array, dimension as i32, Flags::LENGTH);
        let low = self.array_bound(array, rank + dimension as i32, Flags::empty());
        let one = self.function.int(Type::I32, 1);
        let end = self.emit().binary(BinaryOp::Add, Type::I32, low, length);
        let high = self.emit().binary(BinaryOp::Sub, Type::I32, end, one);
        self.push(match method {
            "GetLength" => length,
            "GetLowerBound" => low,
            _ => high,
        });
        Ok(true)
    }

    /// Expands `Get`, `Set` or `Address` of a multi-dimensional array, unless it needs a check of the element's type.
    pub(super) fn access_multidimensional(&mut self, class: ClassHandle, info: &CallInfo) -> Result<bool> {
        let kind = self.runtime.get_array_intrinsic_id(info.method);
        let rank = self.runtime.get_array_rank(class) as i32;
        let (element, element_class) = self.runtime.get_child_type(class);
        let ty = self.ty(element, element_class)?;
        if rank < 2 || kind == ArrayIntrinsic::NONE || (ty == Ty::REF && kind != ArrayIntrinsic::GET) {
            return Ok(false);
        }
        let stored = if kind == ArrayIntrinsic::SET { Some(self.pop()?) } else { None };
        let indices = (0..rank).map(|_| self.pop_as(Type::I32)).collect::<Result<Vec<_>>>()?;
        let array = self.pop_object()?;
        self.null_check(array);
        let mut flat = self.function.int(Type::I32, 0);
        for (dimension, &index) in (0..).zip(indices.iter().rev()) {
            let length = self.array_bound(array, dimension, Flags::LENGTH);
            let low = self.array_bound(array, rank + dimension, Flags::empty());
            let index = self.emit().binary(BinaryOp::Sub, Type::I32, index, low);
            self.check(Cond::ULt, index, length, Throw::IndexOutOfRange);
            let rows = self.emit().binary(BinaryOp::Mul, Type::I32, flat, length);
            flat = self.emit().binary(BinaryOp::Add, Type::I32, rows, index);
        }
        let flat = self.widen(flat, Sign::Unsigned)?;
        let offset = ELEMENTS_OFFSET + 2 * rank * BOUND_BYTES;
        let element = Inst::new(Op::Index { scale: self.types.size_of(ty), offset }, Type::ByRef, [array, flat]);
        let address = self.emit().push(element.with(Flags::NON_NULL));
        let place = self.dereference(address, 0);
        match stored {
            Some(item) => self.write(place, ty, item)?,
            None => {
                let item = if kind == ArrayIntrinsic::GET { self.read(place, ty) } else { address.into() };
                self.push(item);
            }
        }
        Ok(true)
    }
}
