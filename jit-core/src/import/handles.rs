//! Tokens, and the run-time handles of types, methods, fields and strings, also in shared generic code.

use jit_ee::{
    AccessAllowed, AccessType, Address, BuiltinClass, ClassHandle, ConstLookup, Helper, HelperDesc, Lookup,
    LookupSource, ResolvedToken, RuntimeLookup, Token, TokenKind,
};

use super::Importer;
use super::stack::{Item, Known, Member};
use super::types::StructId;
use crate::error::{Error, Result};
use crate::ir::{CallFlags, Flags, Op, Place, Shortcut, Type, Value};

/// Where a `TypedReference` keeps its type; its address comes first.
const TYPED_REFERENCE_TYPE_OFFSET: i32 = 8;

impl Importer<'_, '_, '_> {
    pub(super) fn resolve(&self, token: Token, kind: TokenKind) -> ResolvedToken {
        self.runtime.resolve_token(self.frame.context, self.frame.module, token, kind)
    }

    /// The same, for where copying the result would show.
    #[inline(always)]
    pub(super) fn resolve_into(&self, resolved: &mut ResolvedToken, token: Token, kind: TokenKind) {
        resolved.context = self.frame.context;
        resolved.scope = self.frame.module;
        resolved.token = token;
        resolved.kind = kind;
        self.runtime.resolve_in_place(resolved);
    }

    /// Resolves a class that the code must be allowed to use.
    pub(super) fn resolve_accessible(&mut self, token: Token, kind: TokenKind) -> ResolvedToken {
        let token = self.resolve(token, kind);
        let (allowed, helper) = self.runtime.can_access_class(&token, self.frame.method);
        self.check_access(allowed, &helper);
        token
    }

    /// Calls the routine that throws, if the runtime forbids an access.
    #[inline(always)]
    pub(super) fn check_access(&mut self, allowed: AccessAllowed, helper: &HelperDesc) {
        if allowed != AccessAllowed::ALLOWED {
            self.refuse_access(helper);
        }
    }

    #[cold]
    fn refuse_access(&mut self, helper: &HelperDesc) {
        let args = helper.args.iter().take(helper.arg_count as usize);
        let args: Vec<_> = args.map(|arg| self.function.int(Type::I64, arg.value as i64)).collect();
        self.call_void_helper(helper.helper, &args, CallFlags::empty());
    }

    /// The run-time handle of what a token names.
    pub(super) fn handle(&mut self, token: &ResolvedToken) -> Result<Value> {
        self.look_up(&self.runtime.embed_generic_handle(token, false, self.frame.method).lookup)
    }

    /// The run-time handle of the class that owns what a token names.
    pub(super) fn owner_handle(&mut self, token: &ResolvedToken) -> Result<Value> {
        self.look_up(&self.runtime.embed_generic_handle(token, true, self.frame.method).lookup)
    }

    /// The class whose handle this is, if that is the same in every instantiation.
    pub(super) fn constant_class(&self, handle: Value) -> Option<ClassHandle> {
        match self.function[handle].op {
            Op::Address(address) => Some(ClassHandle(address)),
            _ => None,
        }
    }

    pub(super) fn constant_lookup(&mut self, lookup: ConstLookup) -> Result<Value> {
        let address = self.function.address(lookup.address);
        match lookup.access {
            AccessType::VALUE => Ok(address),
            AccessType::POINTER => Ok(self.load_invariant(address, 0, Type::I64)),
            _ => Err(Error::Declined("a handle behind several indirections")),
        }
    }

    pub(super) fn look_up(&mut self, lookup: &Lookup) -> Result<Value> {
        match (lookup.constant(), lookup.runtime()) {
            (Some(constant), _) => self.constant_lookup(constant),
            (_, Some(walk)) if walk.indirections != RuntimeLookup::USE_NULL => {
                let context = self.generic_context(lookup.kind.source)?;
                self.walk_dictionary(context, &walk)
            }
            _ => Ok(self.function.int(Type::I64, 0)),
        }
    }

    /// The method table or method descriptor that the current frame's dictionaries hang from.
    pub(super) fn generic_context(&mut self, source: LookupSource) -> Result<Value> {
        let variable = self.frame.generic_context.filter(|_| source != LookupSource::NOT_SUPPORTED);
        let context = self.hidden_value(variable.ok_or(Error::Declined("a lookup without a generic context"))?)?;
        // Reporting the context keeps a collectible instantiation loaded.
        self.function.generic_context = self.root.generic_context;
        if source != LookupSource::THIS_OBJECT {
            return Ok(context);
        }
        Ok(self.load_invariant(context, 0, Type::I64))
    }

    fn walk_dictionary(&mut self, context: Value, walk: &RuntimeLookup) -> Result<Value> {
        if walk.indirect_first_offset.get() || walk.indirect_second_offset.get() {
            return Err(Error::Declined("a dictionary with relative offsets"));
        }
        let offsets = walk.offsets.map(|offset| offset as u32);
        let path = offsets.get(..walk.indirections.into());
        if let Some(path) = path.filter(|_| !walk.test_for_null.get()) {
            return Ok(path
                .iter()
                .fold(context, |table, &offset| self.load_invariant(table, offset as i32, Type::I64)));
        }
        let signature = self.function.address(walk.signature);
        let handle = self.call_helper(walk.helper, &[context, signature], Type::I64, CallFlags::PURE);
        if let Some(path) = path.filter(|path| !path.is_empty()) {
            let size_offset = (walk.size_offset != RuntimeLookup::NO_SIZE_CHECK).then_some(walk.size_offset);
            self.set_shortcut(handle, Shortcut::Dictionary { offsets, count: path.len() as u8, size_offset });
        }
        Ok(self.non_null(handle))
    }

    /// Marks the result of an instruction that was just added.
    pub(super) fn non_null(&mut self, value: Value) -> Value {
        self.function.insts[value].flags |= Flags::NON_NULL;
        value
    }

    pub(super) fn string_object(&mut self, (access, address): (AccessType, Address)) -> Result<Value> {
        if access == AccessType::VALUE {
            return Ok(self.function.int(Type::Ref, address as i64));
        }
        let access = if access == AccessType::POINTER { AccessType::VALUE } else { AccessType::POINTER };
        let cell = self.constant_lookup(ConstLookup { access, address })?;
        Ok(self.load_invariant(cell, 0, Type::Ref))
    }

    pub(super) fn load_string(&mut self, token: Token) -> Result<()> {
        let module = self.frame.module;
        let string = self.string_object(self.runtime.construct_string_literal(module, token))?;
        self.push(Item::Value(string, Known::Literal { module, token }));
        Ok(())
    }

    pub(super) fn load_token(&mut self, token: Token) -> Result<()> {
        let token = self.resolve(token, TokenKind::LDTOKEN);
        let (member, wrapper) = match (token.method.non_null(), token.field.non_null()) {
            (Some(_), _) => (Member::Method, BuiltinClass::METHOD_HANDLE),
            (_, Some(field)) => (Member::Field(field), BuiltinClass::FIELD_HANDLE),
            _ => (Member::Class(token.class), BuiltinClass::TYPE_HANDLE),
        };
        let handle = self.handle(&token)?;
        let ty = self.builtin_struct(wrapper)?;
        self.push(Item::Token { handle, member, ty });
        Ok(())
    }

    /// A `RuntimeTypeHandle` or one of its kin, each of which is one reference.
    pub(super) fn wrap_token(&mut self, handle: Value, member: Member, ty: StructId) -> Item {
        let helper = match member {
            Member::Class(_) => Helper::TYPEHANDLE_TO_RUNTIMETYPEHANDLE,
            Member::Field(_) => Helper::FIELDDESC_TO_STUBRUNTIMEFIELD,
            Member::Method => Helper::METHODDESC_TO_STUBRUNTIMEMETHOD,
        };
        self.wrap_handle(helper, handle, ty)
    }

    fn wrap_handle(&mut self, helper: Helper, handle: Value, ty: StructId) -> Item {
        let object = self.call_helper(helper, &[handle], Type::Ref, CallFlags::NO_WRITES | CallFlags::REMOVABLE);
        let local = self.temporary(ty);
        self.emit().store(Place::local(local), Type::Ref, object);
        self.take_temporary(ty, local)
    }

    pub(super) fn make_typed_reference(&mut self, token: Token) -> Result<()> {
        let token = self.resolve_accessible(token, TokenKind::CLASS);
        let class = self.handle(&token)?;
        let address = self.pop_as(Type::ByRef)?;
        let ty = self.builtin_struct(BuiltinClass::TYPED_REFERENCE)?;
        let local = self.temporary(ty);
        self.emit().store(Place::local(local), Type::ByRef, address);
        self.emit().store(Place::local(local).at(TYPED_REFERENCE_TYPE_OFFSET), Type::I64, class);
        let item = self.take_temporary(ty, local);
        self.push(item);
        Ok(())
    }

    /// The address and the type in a `TypedReference`.
    fn pop_typed_reference(&mut self) -> Result<(Value, Value)> {
        let item = self.pop()?;
        let ty = self.builtin_struct(BuiltinClass::TYPED_REFERENCE)?;
        let place = self.struct_place(item, ty)?;
        Ok((self.emit().load(place, Type::ByRef), self.emit().load(place.at(TYPED_REFERENCE_TYPE_OFFSET), Type::I64)))
    }

    pub(super) fn typed_reference_address(&mut self, token: Token) -> Result<()> {
        let expected = self.handle(&self.resolve(token, TokenKind::CLASS))?;
        let (address, class) = self.pop_typed_reference()?;
        let checked =
            self.call_helper(Helper::GETREFANY, &[expected, address, class], Type::ByRef, CallFlags::NO_WRITES);
        self.push(checked);
        Ok(())
    }

    pub(super) fn typed_reference_type(&mut self) -> Result<()> {
        let (_, class) = self.pop_typed_reference()?;
        let ty = self.builtin_struct(BuiltinClass::TYPE_HANDLE)?;
        let item = self.wrap_handle(Helper::TYPEHANDLE_TO_RUNTIMETYPEHANDLE_MAYBENULL, class, ty);
        self.push(item);
        Ok(())
    }
}
