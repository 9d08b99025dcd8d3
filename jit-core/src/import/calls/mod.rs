//! Calls: from the token to a dispatch, an intrinsic or an inline.

mod decision;
mod delegates;
mod devirtualize;
mod emit;
mod guarded;
mod inline;
mod jmp;
mod likely;
mod new;
mod policy;
mod return_label;
mod tail;
mod unmanaged;

use jit_ee::{
    CallInfo, CallInfoFlags, CallKind, ClassFlags, CompileFlags, ContextHandle, Helper, MethodFlags, ResolvedToken,
    ThisTransform, Token, TokenKind,
};

pub use self::decision::InlineDecision;
pub use self::inline::Inliner;
pub use self::return_label::ReturnLabel;
pub use self::tail::TailCall;
pub use self::unmanaged::FrameRecord;
use super::Importer;
use super::boxing::Allocation;
use super::signatures::{Signature, declared_class};
use super::stack::{Item, Known};
use super::types::Ty;
use crate::error::{Error, Result};
use crate::ir::{Call, CallFlags, Callee, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallOpcode {
    Call,
    Virtual,
    New,
}

/// A call instruction, as the runtime resolved it. Devirtualisation refines `info`.
#[derive(Clone)]
pub struct CallSite<'a> {
    pub token: ResolvedToken,
    pub info: CallInfo<'a>,
    pub opcode: CallOpcode,
    pub tail: TailCall,
    pub readonly: bool,
    /// A `constrained.` prefix has chosen the method, which need not be the token's.
    pub is_constrained: bool,
    /// The hidden argument of the shared code that devirtualisation has led to, which the signature does not show.
    pub instantiation: Option<u64>,
    /// A guard has chosen the method.
    pub is_guarded: bool,
    /// Its object is of a class that the method has just made one of.
    pub is_on_new_object: bool,
}

impl CallSite<'_> {
    #[inline(always)]
    fn new(opcode: CallOpcode) -> Self {
        Self {
            token: ResolvedToken::default(),
            info: CallInfo::default(),
            opcode,
            tail: TailCall::Optional,
            readonly: false,
            is_constrained: false,
            instantiation: None,
            is_guarded: false,
            is_on_new_object: false,
        }
    }

    /// The items that it takes from the stack.
    pub fn argument_count(&self) -> usize {
        let sig = &self.info.sig;
        usize::from(sig.arg_count) + usize::from(sig.has_this() && !sig.has_explicit_this())
    }
}

/// The position of no chunk, for a slot in the method table itself.
const NO_VTABLE_CHUNK: u32 = u32::MAX;

impl<'a> Importer<'_, 'a, '_> {
    /// Fills in a new site.
    #[inline(always)]
    fn resolve_call(&mut self, site: &mut CallSite<'a>, token: Token) -> Result<()> {
        let prefix = std::mem::take(&mut self.prefix);
        let opcode = site.opcode;
        let constrained = prefix.constrained.map(|class| self.resolve(class, TokenKind::CONSTRAINED));
        self.resolve_into(
            &mut site.token,
            token,
            if opcode == CallOpcode::New { TokenKind::NEWOBJ } else { TokenKind::METHOD },
        );
        let mut flags = CallInfoFlags::ALLOW_INST_PARAM | CallInfoFlags::SECURITY_CHECKS;
        flags.set(CallInfoFlags::CALLVIRT, opcode == CallOpcode::Virtual);
        self.runtime.get_call_info_in_place(
            &site.token,
            constrained.as_ref(),
            self.frame.method,
            flags,
            &mut site.info,
        );
        self.check_access(site.info.access_allowed, &site.info.access_helper);
        if site.info.method_flags.contains(MethodFlags::DONT_INLINE_CALLER) && !self.frame.is_root() {
            return Err(Error::Declined("an inlinee calls a method that looks at its caller's frame"));
        }
        site.tail = prefix.tail;
        site.readonly = prefix.readonly;
        constrained.as_ref().map_or(Ok(()), |constrained| self.transform_this(site, constrained))
    }

    /// Turns the address that a constrained call takes into the object that its method needs.
    fn transform_this(&mut self, site: &mut CallSite, constrained: &ResolvedToken) -> Result<()> {
        if site.info.this_transform == ThisTransform::NONE {
            site.is_constrained = true;
            return Ok(());
        }
        let position = self.top(site.argument_count())?;
        let address = self.value_of(self.stack[position])?;
        let place = self.dereference(address, 0);
        self.stack[position] = if site.info.this_transform == ThisTransform::DEREF {
            Item::Value(self.emit().load(place, Type::Ref), declared_class(constrained.class))
        } else {
            let ty = self.class_type(constrained.class)?;
            let contents = self.read(place, ty);
            self.box_item(constrained, contents, Allocation::Deferred)?
        };
        Ok(())
    }

    pub(super) fn import_call(&mut self, token: Token, opcode: CallOpcode) -> Result<()> {
        if opcode == CallOpcode::Call && self.expand_known_type_call(token)? {
            return Ok(());
        }
        let mut site = CallSite::new(opcode);
        self.resolve_call(&mut site, token)?;
        if opcode == CallOpcode::Virtual && !site.info.sig.has_this() {
            return Err(Error::BadCode("callvirt of a static method"));
        }
        self.call(&mut site)
    }

    /// Replaces the arguments on the stack by the result.
    fn call(&mut self, site: &mut CallSite<'a>) -> Result<()> {
        self.top(site.argument_count())?;
        if self.root.return_label == ReturnLabel::Awaited {
            return self.call_with_return_label(site);
        }
        if self.may_be_intrinsic(site) && self.try_intrinsic(site)? {
            return Ok(());
        }
        if site.info.kind != CallKind::DIRECT
            && self.devirtualize(site)?
            && self.may_be_intrinsic(site)
            && self.try_intrinsic(site)?
        {
            return Ok(());
        }
        if site.info.method_flags.contains(MethodFlags::DELEGATE_INVOKE) {
            self.devirtualize_delegate(site)?;
        }
        let is_indirect =
            site.info.kind != CallKind::DIRECT || site.info.method_flags.contains(MethodFlags::DELEGATE_INVOKE);
        if is_indirect && (!self.profiles.are_ignored() && self.call_by_profile(site)? || self.call_by_guess(site)?) {
            return Ok(());
        }
        self.inline_or_call(site)
    }

    fn inline_or_call(&mut self, site: &CallSite<'a>) -> Result<()> {
        let context = match site.instantiation {
            Some(handle) => Some(self.function.address(handle)),
            None => site.info.sig.has_type_arg().then(|| self.instantiation_argument(site)).transpose()?,
        };
        let flags = match self.try_inline(site, context)? {
            inline::Outcome::Inlined => return Ok(()),
            inline::Outcome::Call => CallFlags::empty(),
            inline::Outcome::NeverReturns => CallFlags::NO_RETURN,
        };
        self.call_out_of_line(site, context, flags)
    }

    /// Calls a method of the framework about which more is known than its signature says.
    pub(super) fn call_known(&mut self, site: &CallSite, flags: CallFlags) -> Result<bool> {
        let is_plain =
            self.session.optimize && site.tail == TailCall::Optional && site.info.sig.method_instantiation().is_empty();
        if is_plain { self.call_out_of_line(site, None, flags).map(|()| true) } else { Ok(false) }
    }

    #[inline(never)]
    fn call_out_of_line(&mut self, site: &CallSite, context: Option<Value>, flags: CallFlags) -> Result<()> {
        if site.info.method_flags.contains(MethodFlags::PINVOKE) && self.inline_pinvoke(site)? {
            return Ok(());
        }
        let signature = self.signature(&site.info.sig)?;
        let mut flags = flags | self.tail_call_flags(Some(site), site.tail, &signature)?;
        flags.set(
            CallFlags::RECURSIVE,
            site.info.method == self.root.method
                && site.info.kind == CallKind::DIRECT
                && flags.contains(CallFlags::MAY_TAIL)
                && !self.root.flags.contains(CompileFlags::OSR),
        );
        if flags.contains(CallFlags::MUST_TAIL) && !self.fits_in_registers(&signature, context) {
            return self.tail_call_method_slowly(site, signature, context);
        }
        let (callee, target) = self.dispatch(site, &signature)?;
        self.emit_call(Call::new(callee, flags), &signature, context, target.as_slice())
    }

    /// A framework does not mark the intrinsics of another architecture.
    #[inline]
    fn may_be_intrinsic(&self, site: &CallSite) -> bool {
        site.info.method_flags.contains(MethodFlags::INTRINSIC)
            || site.info.class_flags.contains(ClassFlags::ARRAY)
            || self.session.target.is_cross() && !site.info.sig.has_this()
    }

    #[inline(never)]
    fn try_intrinsic(&mut self, site: &CallSite) -> Result<bool> {
        if site.info.class_flags.contains(ClassFlags::ARRAY) {
            return Ok(self.session.optimize && self.access_multidimensional(site.token.class, &site.info)?);
        }
        let is_marked = site.info.method_flags.contains(MethodFlags::INTRINSIC);
        let expanded = self.expand_intrinsic(site)?;
        if !expanded
            && is_marked
            && site.info.method == self.root.method
            && self.frame.is_root()
            && site.info.kind == CallKind::DIRECT
        {
            return Err(Error::Declined("an intrinsic that calls itself and has no expansion"));
        }
        Ok(expanded)
    }

    /// The hidden argument that tells shared code its instantiation.
    fn instantiation_argument(&mut self, site: &CallSite) -> Result<Value> {
        let context = site.info.context;
        let exact = !site.info.exact_context_needs_runtime_lookup.get();
        if site.readonly && site.info.class_flags.contains(ClassFlags::ARRAY) {
            // `Address` then skips its check of the element's type.
            return Ok(self.function.int(Type::I64, 0));
        }
        match (context.as_method(), context.as_class()) {
            (Some(method), _) if exact => {
                self.runtime.method_must_be_loaded_before_code_is_run(method);
                Ok(self.function.address(method.0))
            }
            (Some(_), _) => self.handle(&site.token),
            (_, Some(class)) if exact => {
                self.runtime.class_must_be_loaded_before_code_is_run(class);
                Ok(self.function.address(class.0))
            }
            _ => self.owner_handle(&site.token),
        }
    }

    /// The value of `this`, which stays on the stack.
    #[inline]
    fn this_value(&mut self, position: usize) -> Result<Value> {
        self.materialize_at(position)?;
        let this = self.value_of(self.stack[position])?;
        if self.type_of(this).is_pointer_sized() { Ok(this) } else { Err(super::stack::WRONG_TYPE) }
    }

    #[inline]
    fn check_this(&mut self, site: &CallSite) -> Result<()> {
        if site.info.null_instance_check.get() {
            let this = self.this_value(self.top(site.argument_count())?)?;
            self.null_check(this);
        }
        Ok(())
    }

    /// The callee, and the operand that names it, if it needs one.
    fn dispatch(&mut self, site: &CallSite, signature: &Signature) -> Result<(Callee, Option<Value>)> {
        let info = &site.info;
        let position = self.top(signature.params.len())?;
        let target = match info.kind {
            _ if info.method_flags.contains(MethodFlags::DELEGATE_INVOKE) => self.unwrap_delegate(position)?,
            CallKind::DIRECT => return self.check_this(site).map(|()| (Callee::Method(info.method), None)),
            CallKind::CODE_POINTER => self.check_this(site).and_then(|()| self.look_up(&info.lookup))?,
            CallKind::VIRTUAL_STUB => {
                // The stub reads the object, and the runtime takes a fault there for a null reference in the caller.
                let cell = match info.lookup.constant() {
                    Some(cell) => self.function.address(cell.address),
                    None => self.look_up(&info.lookup)?,
                };
                return Ok((Callee::DispatchCell, Some(cell)));
            }
            CallKind::VIRTUAL_VTABLE => self.this_value(position).and_then(|this| self.vtable_slot(this, info))?,
            _ => self.this_value(position).and_then(|this| self.virtual_function(this, &site.token))?,
        };
        Ok((Callee::Indirect, Some(target)))
    }

    /// Replaces a delegate by its object, and returns its code.
    fn unwrap_delegate(&mut self, position: usize) -> Result<Value> {
        let delegate = self.this_value(position)?;
        let offsets = self.runtime.get_ee_info();
        let place = self.dereference(delegate, offsets.delegate_instance_offset as i32);
        self.stack[position] = self.emit().load(place, Type::Ref).into();
        let place = self.dereference(delegate, offsets.delegate_target_offset as i32).checked();
        Ok(self.emit().load(place, Type::I64))
    }

    fn vtable_slot(&mut self, this: Value, info: &CallInfo) -> Result<Value> {
        let (chunk, slot, is_relative) = self.runtime.get_method_vtable_offset(info.method);
        if is_relative.get() {
            return Err(Error::Declined("a vtable with relative offsets"));
        }
        let table = self.method_table(this);
        let table = if chunk == NO_VTABLE_CHUNK { table } else { self.load_invariant(table, chunk as i32, Type::I64) };
        // The runtime patches slots, so this load is not invariant.
        let place = self.function.place(table, slot as i32, Default::default());
        Ok(self.emit().load(place, Type::I64))
    }

    fn virtual_function(&mut self, this: Value, token: &ResolvedToken) -> Result<Value> {
        let args = [this, self.owner_handle(token)?, self.handle(token)?];
        Ok(self.call_helper(Helper::VIRTUAL_FUNC_PTR, &args, Type::I64, CallFlags::NO_WRITES | CallFlags::IDEMPOTENT))
    }

    /// Imports `ldftn` or `ldvirtftn`.
    pub(super) fn load_function(&mut self, token: Token, opcode: CallOpcode) -> Result<()> {
        let is_virtual = opcode == CallOpcode::Virtual;
        let constrained = self.prefix.constrained.map(|class| self.resolve(class, TokenKind::CONSTRAINED));
        let token = self.resolve(token, if is_virtual { TokenKind::LDVIRTFTN } else { TokenKind::METHOD });
        let mut flags = CallInfoFlags::LDFTN | CallInfoFlags::SECURITY_CHECKS;
        flags.set(CallInfoFlags::CALLVIRT, is_virtual);
        let info = self.runtime.get_call_info(&token, constrained.as_ref(), self.frame.method, flags);
        self.check_access(info.access_allowed, &info.access_helper);
        if is_virtual {
            let this = self.pop_object()?;
            let attributes = info.method_flags & (MethodFlags::VIRTUAL | MethodFlags::FINAL | MethodFlags::STATIC);
            if attributes == MethodFlags::VIRTUAL {
                return self.virtual_function(this, &token).map(|function| self.push(function));
            }
            self.null_check(this);
        }
        let item = if info.kind == CallKind::DIRECT {
            let entry = self.constant_lookup(self.runtime.get_function_fixed_entry_point(info.method, false))?;
            Item::Value(entry, Known::Function(info.method))
        } else {
            self.look_up(&info.lookup)?.into()
        };
        self.push(item);
        Ok(())
    }

    pub(super) fn import_indirect_call(&mut self, token: Token) -> Result<()> {
        let tail = std::mem::take(&mut self.prefix).tail;
        let sig = self.runtime.find_sig(self.frame.module, token, self.frame.context);
        let signature = self.signature(&sig)?;
        let target = self.pop_as(Type::I64)?;
        if sig.is_unmanaged() {
            return self.call_unmanaged(&sig, signature, target);
        }
        if sig.has_type_arg() {
            return Err(Error::Declined("calli with a hidden instantiation argument"));
        }
        let flags = match self.root.return_label {
            ReturnLabel::Awaited => self.place_return_label(tail)?,
            _ => self.tail_call_flags(None, tail, &signature)?,
        };
        if flags.contains(CallFlags::MUST_TAIL) && !self.fits_in_registers(&signature, None) {
            return self.tail_call_slowly(None, &sig, signature, None, |_| Ok(target));
        }
        self.emit_call(Call::new(Callee::Indirect, flags), &signature, None, &[target])
    }

    /// The class that a call's context stands for.
    fn context_class(&self, context: ContextHandle) -> jit_ee::ClassHandle {
        context
            .as_class()
            .unwrap_or_else(|| self.runtime.get_method_class(context.as_method().unwrap_or(self.root.method)))
    }

    pub(super) fn uses_return_buffer(&mut self, result: Ty) -> bool {
        matches!(result, Ty::Struct(ty) if self.pieces(ty).is_empty())
    }
}
