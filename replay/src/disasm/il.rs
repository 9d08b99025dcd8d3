//! A method's IL as text, with names for its tokens. Every line is a comment, so that tools that read listings skip it.

use jit_collections::names;
use jit_ee::il::{self, Instruction, Opcode, OperandKind};
use jit_ee::{ContextHandle, EhClause, EhFlags, JitInfo, MethodInfo, Token, TokenKind};

pub fn il_listing<'a>(info: JitInfo<'a>, method: &MethodInfo<'a>) -> String {
    let line = |instruction: Result<Instruction, il::IlError>| match instruction {
        Ok(it) => format!("; IL_{:04x}  {:<12} {}", it.offset, it.opcode.name(), operand(info, method, it)),
        Err(error) => format!("; {error}"),
    };
    let clauses =
        (0..method.eh_count).filter_map(|index| info.run_with_error_trap(|| info.get_eh_info(method.method, index)));
    let lines = il::instructions(method.il()).map(line).chain(clauses.map(|clause| clause_line(info, method, &clause)));
    lines.map(|line| line.trim_end().to_owned() + "\n").collect()
}

fn operand<'a>(info: JitInfo<'a>, method: &MethodInfo<'a>, instruction: Instruction) -> String {
    let label = |offset: u32| format!("IL_{offset:04x}");
    match instruction.opcode.operand_kind() {
        OperandKind::None => String::new(),
        OperandKind::F32 => format!("{:?}", instruction.float() as f32),
        OperandKind::F64 => format!("{:?}", instruction.float()),
        OperandKind::ShortBranch | OperandKind::Branch => label(instruction.target()),
        OperandKind::Switch => instruction.switch_targets(method.il()).map(label).collect::<Vec<_>>().join(", "),
        OperandKind::Token => token_name(info, method, instruction.opcode, instruction.token()),
        _ => instruction.operand.to_string(),
    }
}

/// The token's number if the recording cannot name it.
pub(super) fn token_name<'a>(info: JitInfo<'a>, method: &MethodInfo<'a>, opcode: Opcode, token: Token) -> String {
    let name = || {
        if opcode == Opcode::Ldstr {
            return names::literal(info, method.scope, token);
        }
        let resolved =
            info.resolve_token(ContextHandle::METHOD_BEING_COMPILED, method.scope, token, token_kind(opcode));
        match (resolved.method.non_null(), resolved.field.non_null()) {
            (Some(callee), _) => names::method(info, callee),
            (_, Some(field)) => names::field(info, field),
            _ => names::class(info, resolved.class),
        }
    };
    info.run_with_error_trap(name).unwrap_or_else(|| format!("0x{token:08X}"))
}

/// How a JIT resolves the token of `opcode`, which is the only way that was recorded.
fn token_kind(opcode: Opcode) -> TokenKind {
    use Opcode::*;
    match opcode {
        Call | Callvirt | Jmp | Ldftn => TokenKind::METHOD,
        Newobj => TokenKind::NEWOBJ,
        Ldvirtftn => TokenKind::LDVIRTFTN,
        Ldfld | Ldflda | Stfld | Ldsfld | Ldsflda | Stsfld => TokenKind::FIELD,
        Constrained => TokenKind::CONSTRAINED,
        Castclass | Isinst => TokenKind::CASTING,
        Newarr => TokenKind::NEWARR,
        Box => TokenKind::BOX,
        Ldtoken => TokenKind::LDTOKEN,
        _ => TokenKind::CLASS,
    }
}

fn clause_line<'a>(info: JitInfo<'a>, method: &MethodInfo<'a>, clause: &EhClause) -> String {
    let span = |start: u32, length: u32| format!("IL_{start:04x}..IL_{:04x}", start.wrapping_add(length));
    let kind = match (clause.flags, clause.class_token_or_filter_offset) {
        (flags, start) if flags.contains(EhFlags::FILTER) => format!("filter IL_{start:04x}"),
        (flags, _) if flags.contains(EhFlags::FINALLY) => "finally".into(),
        (flags, _) if flags.contains(EhFlags::FAULT) => "fault".into(),
        (_, token) => format!("catch {}", token_name(info, method, Opcode::Throw, token)),
    };
    format!(
        "; try {} {kind} {}",
        span(clause.try_offset, clause.try_length),
        span(clause.handler_offset, clause.handler_length)
    )
}
