//! `typeof` and its tests, `GetType`, enums, comparers and the runtime's own helpers.

use jit_ee::{ClassFlags, ClassHandle, Helper, TypeCompare};

use super::Expanded;
use crate::error::Error;
use crate::import::Importer;
use crate::import::arithmetic::Sign;
use crate::import::boxing::Boxed;
use crate::import::calls::CallSite;
use crate::import::stack::{Item, Known, Member};
use crate::import::types::Ty;
use crate::ir::{BinaryOp, Call, CallFlags, Callee, Cond, Flags, Inst, Op, Type, Value};

impl Importer<'_, '_, '_> {
    /// The `System.Type` for a run-time handle.
    pub(super) fn type_object(&mut self, class: Option<ClassHandle>, handle: Value) -> Item {
        let frozen =
            self.constant_class(handle).and_then(|class| self.runtime.get_runtime_type_pointer(class).non_null());
        let object = match frozen {
            Some(object) => self.function.int(Type::Ref, object.0 as i64),
            None => {
                let object = self.call_helper(Helper::TYPEHANDLE_TO_RUNTIMETYPE, &[handle], Type::Ref, CallFlags::PURE);
                self.non_null(object)
            }
        };
        Item::Value(object, Known::Type { class, handle })
    }

    fn peek_type(&self, depth: usize) -> Option<ClassHandle> {
        match self.peek(depth).ok()?.known() {
            Known::Type { class, .. } => class,
            _ => None,
        }
    }

    fn answer_if_certain(&mut self, arguments: usize, verdict: TypeCompare) -> Expanded {
        if verdict == TypeCompare::MAY {
            Ok(false)
        } else {
            self.answer(arguments, (verdict == TypeCompare::MUST).into())
        }
    }

    pub(super) fn expand_type(&mut self, method: &str, site: &CallSite) -> Expanded {
        if let Some(expanded) = self.expand_new_type_call(method, site) {
            return expanded;
        }
        match (method, self.peek(0)) {
            ("ToIntPtr", Ok(Item::Token { handle, .. })) => return self.pop().and_then(|_| self.produce(handle)),
            ("get_TypeHandle", Ok(Item::Value(_, Known::Type { class: Some(class), handle }))) => {
                let (Ty::Struct(ty), _) = self.result_of(&site.info.sig)? else { return Ok(false) };
                return self.pop().and_then(|_| self.produce(Item::Token { handle, member: Member::Class(class), ty }));
            }
            _ => {}
        }
        let Some(class) = self.peek_type(0) else { return Ok(false) };
        match (method, self.peek_type(1)) {
            ("get_IsValueType", _) => self.answer(1, self.runtime.is_value_class(class).into()),
            ("get_IsByRefLike", _) => {
                self.answer(1, self.runtime.get_class_attribs(class).contains(ClassFlags::BYREF_LIKE).into())
            }
            ("get_IsEnum" | "get_IsActualEnum", _) => self.answer_if_certain(1, self.runtime.is_enum(class).0),
            ("get_IsGenericType", _) => self.answer_if_certain(1, self.runtime.is_generic_type(class)),
            ("get_IsPrimitive", _) => {
                let is_primitive = self.runtime.get_type_for_primitive_value_class(class) != jit_ee::CorInfoType::UNDEF
                    && self.runtime.is_value_class(class)
                    && self.runtime.as_cor_info_type(class) != jit_ee::CorInfoType::VOID
                    && self.runtime.is_enum(class).0 == TypeCompare::MUST_NOT;
                self.answer(1, is_primitive.into())
            }
            ("GetEnumUnderlyingType", _) => match self.runtime.is_enum(class) {
                (TypeCompare::MUST, underlying) if !underlying.is_null() => {
                    let handle = self.function.address(underlying.0);
                    let object = self.type_object(Some(underlying), handle);
                    self.pop().and_then(|_| self.produce(object))
                }
                _ => Ok(false),
            },
            ("IsAssignableFrom", Some(to)) => self.answer_if_certain(2, self.runtime.compare_types_for_cast(class, to)),
            ("IsAssignableTo", Some(from)) => {
                self.answer_if_certain(2, self.runtime.compare_types_for_cast(from, class))
            }
            _ => Ok(false),
        }
    }

    pub(super) fn compare_types(&mut self, cond: Cond) -> Expanded {
        let a = self.peek(1)?.known();
        let b = self.peek(0)?.known();
        let result = match (a, b) {
            (Known::Type { class: first, handle: a }, Known::Type { class: second, handle: b }) => {
                let verdict =
                    first.zip(second).map_or(TypeCompare::MAY, |(a, b)| self.runtime.compare_types_for_equality(a, b));
                if verdict != TypeCompare::MAY {
                    return self.answer(2, ((verdict == TypeCompare::MUST) == (cond == Cond::Eq)).into());
                }
                self.stack.truncate(self.stack.len() - 2);
                self.emit().compare(cond, a, b)
            }
            // One of the runtime's own types equals nothing but itself.
            (Known::Type { .. }, _) | (_, Known::Type { .. }) => self.pop_comparison(cond, Sign::Signed)?,
            _ => return Ok(false),
        };
        self.push_bool(result);
        Ok(true)
    }

    pub(super) fn expand_object(&mut self, method: &str) -> Expanded {
        match method {
            "GetType" => {
                let (class, handle) = match self.peek(0)? {
                    Item::Boxed(boxed) if !self.boxes[boxed].nullable => {
                        self.pop()?;
                        (Some(self.boxes[boxed].class), self.boxes[boxed].handle)
                    }
                    _ => (None, self.pop_object().map(|object| self.method_table(object))?),
                };
                let object = self.type_object(class, handle);
                self.produce(object)
            }
            "HasFlag" => self.has_flag(),
            "KeepAlive" => {
                let object = self.pop_object()?;
                self.emit().push(Inst::new(Op::KeepAlive, Type::Void, [object]));
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    fn has_flag(&mut self) -> Expanded {
        let (Item::Boxed(set), Item::Boxed(flag)) = (self.peek(1)?, self.peek(0)?) else { return Ok(false) };
        let (
            Boxed { class, contents: Item::Value(set, _), .. },
            Boxed { class: flag_class, contents: Item::Value(flag, _), .. },
        ) = (self.boxes[set], self.boxes[flag])
        else {
            return Ok(false);
        };
        let ty = self.type_of(set);
        if !ty.is_integer() || self.runtime.compare_types_for_equality(class, flag_class) != TypeCompare::MUST {
            return Ok(false);
        }
        self.stack.truncate(self.stack.len() - 2);
        let common = self.emit().binary(BinaryOp::And, ty, set, flag);
        let result = self.emit().compare(Cond::Eq, common, flag);
        self.push_bool(result);
        Ok(true)
    }

    /// The runtime knows the default comparer's class, which lets its calls be devirtualised and the comparer dropped.
    pub(super) fn expand_default_comparer(&mut self, comparer: &str, site: &CallSite) -> Expanded {
        let sig = &site.info.sig;
        let Some(&element) = sig.class_instantiation().first().filter(|_| self.session.optimize && !sig.has_type_arg())
        else {
            return Ok(false);
        };
        let class = if comparer == "Comparer`1" {
            self.runtime.get_default_comparer_class(element)
        } else {
            self.runtime.get_default_equality_comparer_class(element)
        };
        if class.is_null() {
            return Ok(false);
        }
        let mut call = Call::new(Callee::Method(site.info.method), CallFlags::PURE);
        call.results.push(crate::ir::Location::Integer(0));
        let comparer = self.emit().call(call, &[], &[Type::Ref]);
        self.push_new_object(comparer, class);
        Ok(true)
    }

    pub(super) fn expand_runtime_helper(&mut self, method: &str, site: &CallSite) -> Expanded {
        match method {
            "InitializeArray" => self.initialize_array(),
            "CreateSpan" => self.create_span(site),
            "IsReferenceOrContainsReferences" => {
                let has_references = match self.type_argument(site, 0)? {
                    Ty::Scalar(ty) => ty.is_gc(),
                    Ty::Struct(ty) => !self.layout(ty).gc_slots.is_empty(),
                };
                self.answer(0, has_references.into())
            }
            "IsKnownConstant" => {
                let is_constant =
                    matches!(self.peek(0)?, Item::Value(value, _) if self.function.scalar_bits(value).is_some());
                self.answer(1, is_constant.into())
            }
            "GetMethodTable" => {
                let table = self.pop_object().map(|object| self.method_table(object))?;
                self.produce(table)
            }
            "VolatileReadAsByref" => {
                self.prefix.access = Flags::VOLATILE;
                self.load_indirect(Type::ByRef.into()).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    pub(super) fn expand_stub_helper(&mut self, method: &str) -> Expanded {
        match (method, self.root.stub_context) {
            ("GetStubContext", Some(context)) => self.hidden_value(context).and_then(|context| self.produce(context)),
            ("GetStubContext", None) => Err(Error::Declined("a stub context outside a stub")),
            ("NextCallReturnAddress", _) => self.next_call_return_address().and_then(|address| self.produce(address)),
            ("AsyncCallContinuation", _) => Err(Error::Declined("a runtime-async method")),
            _ => Ok(false),
        }
    }
}
