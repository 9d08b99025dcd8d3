//! The questions that the instructions of one body raise.

use jit_ee::il::{self, Instruction, Opcode};
use jit_ee::server::Symbol;
use jit_ee::*;

use super::{Links, Survey, TailCall};

const CALL_FLAGS: CallInfoFlags = CallInfoFlags::ALLOW_INST_PARAM.union(CallInfoFlags::SECURITY_CHECKS);
const LDFTN_FLAGS: CallInfoFlags = CallInfoFlags::LDFTN.union(CallInfoFlags::SECURITY_CHECKS);

/// A body, and what the walk over it has seen.
struct Walk<'a> {
    body: MethodInfo<'a>,
    context: ContextHandle,
    links: Links,
    /// The type of a `constrained.` prefix.
    constrained: Option<ResolvedToken>,
    /// The method of the latest `ldftn`, for the delegate constructor that follows it.
    delegate_target: Option<MethodHandle>,
    /// Whether the instruction is the last before a `ret`.
    is_last: bool,
}

/// Whose handle code needs for a token.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Embedded {
    Itself,
    /// That of the class of a method or field.
    Owner,
}

impl Walk<'_> {
    fn resolve(&self, info: JitInfo, token: Token, kind: TokenKind) -> ResolvedToken {
        info.resolve_token(self.context, self.body.scope, token, kind)
    }
}

impl<'a> Survey<'a, '_> {
    pub(super) fn body(&mut self, body: &MethodInfo<'a>, context: ContextHandle) -> Links {
        let mut walk = Walk {
            body: *body,
            context,
            links: Links::default(),
            constrained: None,
            delegate_target: None,
            is_last: false,
        };
        self.attempt(|survey| survey.frame(&mut walk));
        let mut instructions = il::instructions(body.il()).map_while(Result::ok).peekable();
        while let Some(instruction) = instructions.next() {
            walk.is_last = instructions.peek().is_some_and(|next| next.opcode == Opcode::Ret);
            if instruction.opcode.operand_kind() == il::OperandKind::Token {
                self.attempt(|survey| survey.instruction(&mut walk, instruction));
            }
        }
        walk.links
    }

    /// What a body needs before its first instruction.
    fn frame(&mut self, walk: &mut Walk<'a>) {
        let info = self.info;
        let body = walk.body;
        self.signature(&body.args);
        self.signature(&body.locals);
        if walk.context == ContextHandle::METHOD_BEING_COMPILED {
            if info
                .init_class(FieldHandle::NULL, MethodHandle::NULL, walk.context)
                .contains(InitClassResult::USE_HELPER)
            {
                info.get_location_of_this_type(body.method);
            }
        } else {
            info.init_class(FieldHandle::NULL, body.method, walk.context);
            // A JIT says so when it relies on a callee never returning. The runtime keeps a list, so no other is named.
            if il::instructions(body.il()).flatten().all(|instruction| instruction.opcode != Opcode::Ret) {
                info.notify_method_info_usage(body.method);
            }
            let class = walk.context.as_class().unwrap_or_else(|| info.get_method_class(body.method));
            walk.links.initializations.push((class, FieldHandle::NULL));
        }
        if self.is_optimized {
            info.get_pgo_instrumentation_results(body.method);
        }
        for index in 0..body.eh_count {
            let clause = info.get_eh_info(body.method, index);
            if clause.flags.is_empty() {
                let token = walk.resolve(info, clause.class_token_or_filter_offset, TokenKind::CLASS);
                self.embed(walk, &token, Embedded::Itself);
            }
        }
    }

    fn instruction(&mut self, walk: &mut Walk<'a>, instruction: Instruction) {
        use Opcode::*;
        let info = self.info;
        let token = instruction.token();
        match instruction.opcode {
            Call | Jmp => self.call(walk, token, TokenKind::METHOD, CALL_FLAGS),
            Callvirt => self.call(walk, token, TokenKind::METHOD, CALL_FLAGS | CallInfoFlags::CALLVIRT),
            Newobj => self.call(walk, token, TokenKind::NEWOBJ, CALL_FLAGS),
            Ldftn => self.call(walk, token, TokenKind::METHOD, LDFTN_FLAGS),
            Ldvirtftn => self.call(walk, token, TokenKind::LDVIRTFTN, LDFTN_FLAGS | CallInfoFlags::CALLVIRT),
            Calli => self.signature(&info.find_sig(walk.body.scope, token, walk.context)),
            Ldfld | Ldsfld => self.field_access(walk, token, AccessFlags::GET),
            Stfld | Stsfld => self.field_access(walk, token, AccessFlags::SET),
            Ldflda | Ldsflda => self.field_access(walk, token, AccessFlags::ADDRESS),
            Ldstr => self.literal(walk.body.scope, token),
            Constrained => walk.constrained = Some(self.type_operand(walk, token, TokenKind::CONSTRAINED)),
            Castclass | Isinst => _ = self.type_operand(walk, token, TokenKind::CASTING),
            Newarr => _ = self.type_operand(walk, token, TokenKind::NEWARR),
            Box => _ = self.type_operand(walk, token, TokenKind::BOX),
            Ldtoken => _ = self.type_operand(walk, token, TokenKind::LDTOKEN),
            Unbox | UnboxAny | Ldelema | Mkrefany | Refanyval => {
                let resolved = self.type_operand(walk, token, TokenKind::CLASS);
                self.embed(walk, &resolved, Embedded::Itself);
                info.get_casting_helper(&resolved, true);
            }
            _ => _ = self.type_operand(walk, token, TokenKind::CLASS),
        }
    }

    fn type_operand(&mut self, walk: &Walk<'a>, token: Token, kind: TokenKind) -> ResolvedToken {
        let info = self.info;
        let resolved = walk.resolve(info, token, kind);
        self.class(resolved.class);
        info.can_access_class(&resolved, walk.body.method);
        match kind {
            TokenKind::CLASS => return resolved,
            TokenKind::CONSTRAINED if !info.is_value_class(resolved.class) => return resolved,
            TokenKind::CASTING => _ = [true, false].map(|throwing| info.get_casting_helper(&resolved, throwing)),
            TokenKind::NEWARR => _ = info.get_new_arr_helper(resolved.class),
            TokenKind::LDTOKEN => {
                self.class(info.get_token_type_as_handle(&resolved));
                if resolved.method.is_null() && resolved.field.is_null() {
                    self.reach(info.get_runtime_type_pointer(resolved.class).0);
                    self.name(Symbol::TypeObject(resolved.class));
                }
            }
            _ => {}
        }
        self.embed(walk, &resolved, Embedded::Itself);
        resolved
    }

    fn embed(&mut self, walk: &Walk<'a>, token: &ResolvedToken, embedded: Embedded) {
        self.reach_lookup(&self.info.embed_generic_handle(token, embedded == Embedded::Owner, walk.body.method).lookup);
    }

    fn reach_lookup(&self, lookup: &Lookup) {
        self.reach(
            lookup.runtime().map(|walk| walk.signature).or(lookup.constant().map(|cell| cell.address)).unwrap_or(0),
        );
    }

    fn literal(&mut self, module: ModuleHandle, token: Token) {
        self.info.get_string_literal(module, token, &mut [], 0);
        self.reach(self.info.construct_string_literal(module, token).1);
    }

    fn field_access(&mut self, walk: &mut Walk<'a>, token: Token, access: AccessFlags) {
        let info = self.info;
        let resolved = walk.resolve(info, token, TokenKind::FIELD);
        let field = info.get_field_info(&resolved, walk.body.method, access);
        self.class(resolved.class);
        self.class(field.class);
        self.field(resolved.field, resolved.class, &field);
        if field.flags.contains(FieldFlags::STATIC) {
            if field.flags.contains(FieldFlags::INIT_CLASS) {
                info.init_class(resolved.field, walk.body.method, walk.context);
                walk.links.initializations.push((info.get_field_class(resolved.field), resolved.field));
            }
            self.embed(walk, &resolved, Embedded::Owner);
        }
    }

    fn call(&mut self, walk: &mut Walk<'a>, token: Token, kind: TokenKind, flags: CallInfoFlags) {
        let info = self.info;
        let caller = walk.body.method;
        let constrained = walk.constrained.take();
        let resolved = walk.resolve(info, token, kind);
        let call = info.get_call_info(&resolved, constrained.as_ref(), caller, flags);
        self.reach_lookup(&call.lookup);
        self.callee(resolved.method);
        self.callee(call.method);
        self.class(resolved.class);
        self.signature(&call.sig);
        if call.sig.has_type_arg() || kind == TokenKind::NEWOBJ {
            self.embed(walk, &resolved, Embedded::Owner);
        }
        if call.sig.has_type_arg() || call.kind == CallKind::VIRTUAL_LDVIRTFTN {
            self.embed(walk, &resolved, Embedded::Itself);
            self.instantiation(call.context);
        }
        if flags.contains(CallInfoFlags::LDFTN) {
            walk.delegate_target = Some(call.method);
            if call.kind == CallKind::DIRECT {
                self.reach(info.get_function_fixed_entry_point(call.method, false).address);
            }
        } else if kind == TokenKind::NEWOBJ {
            self.construction(walk, &resolved, &call);
        }
        if self.is_optimized && !flags.contains(CallInfoFlags::LDFTN) {
            self.optimized_call(walk, &call);
            if walk.is_last && kind == TokenKind::METHOD {
                let exact = if call.kind == CallKind::DIRECT { call.method } else { MethodHandle::NULL };
                info.can_tail_call(caller, resolved.method, exact, false);
                walk.links.tail_calls.push(TailCall { declared: resolved.method, exact, context: call.context });
            }
        }
    }

    fn construction(&mut self, walk: &mut Walk<'a>, resolved: &ResolvedToken, call: &CallInfo) {
        if !call.class_flags.intersects(ClassFlags::VALUE_CLASS | ClassFlags::VAR_OBJ_SIZE) {
            self.info.get_new_helper(resolved.class);
            self.layout(resolved.class);
        }
        if let Some(target) = walk.delegate_target.take().filter(|_| call.class_flags.contains(ClassFlags::DELEGATE)) {
            self.callee(self.info.get_delegate_ctor(call.method, resolved.class, target, walk.body.method).0);
        }
    }

    fn optimized_call(&mut self, walk: &mut Walk<'a>, call: &CallInfo) {
        const NEVER_INLINED: MethodFlags =
            MethodFlags::DONT_INLINE.union(MethodFlags::PINVOKE).union(MethodFlags::SYNCHRONIZED);
        if call.method_flags.contains(MethodFlags::PINVOKE) {
            self.info.get_unmanaged_call_conv(call.method, None);
            self.info.pinvoke_marshaling_required(call.method, Some(&call.sig));
        }
        let inlinee = (call.method, call.context);
        if call.kind == CallKind::DIRECT
            && !call.method_flags.intersects(NEVER_INLINED)
            && !walk.links.callees.contains(&inlinee)
        {
            self.info.can_inline(walk.body.method, call.method);
            if call.context != ContextHandle::METHOD_BEING_COMPILED {
                walk.links.callees.push(inlinee);
            }
        }
    }
}
