//! Finds IL that reads a variable as a larger type, as `*(long*)&flag` does. What lies beside a variable is up to the
//! compiler. Generic code does this in instantiations that no program makes, but that a recording of all methods has.

use jit_ee::il::{self, Instruction, Opcode, OperandKind};
use jit_ee::{ClassHandle, ContextHandle, CorInfoType, JitInfo, MethodInfo, SigInfo, TokenKind};

use super::describer::primitive;
use super::shapes::POINTER_SIZE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overread {
    /// Before the method's first branch.
    Always,
    /// On some path, which a test of the sizes may well rule out.
    Sometimes,
}

pub fn find<'a>(info: JitInfo<'a>, method: &MethodInfo<'a>) -> Option<Overread> {
    let mut certainty = Overread::Always;
    // The instruction that took the address which is on top of the stack.
    let mut address = None;
    for instruction in il::instructions(method.il()).map_while(Result::ok) {
        match instruction.opcode {
            Opcode::Ldloca | Opcode::LdlocaS | Opcode::Ldarga | Opcode::LdargaS => address = Some(instruction),
            Opcode::ConvU | Opcode::ConvI => {}
            _ => {
                let is_too_wide = |address| {
                    let size = size_read(info, method, instruction)?;
                    Some(size > variable_size(info, method, address)?)
                };
                if let Some(address) = address.take()
                    && info.run_with_error_trap(|| is_too_wide(address)) == Some(Some(true))
                {
                    return Some(certainty);
                }
            }
        }
        if matches!(
            instruction.opcode.operand_kind(),
            OperandKind::ShortBranch | OperandKind::Branch | OperandKind::Switch
        ) {
            certainty = Overread::Sometimes;
        }
    }
    None
}

/// How many bytes an instruction loads through the address on top of the stack. Nothing if they cannot be too many.
fn size_read(info: JitInfo, method: &MethodInfo, instruction: Instruction) -> Option<usize> {
    match instruction.opcode {
        Opcode::LdindI2 | Opcode::LdindU2 => Some(2),
        Opcode::LdindI4 | Opcode::LdindU4 | Opcode::LdindR4 => Some(4),
        Opcode::LdindI8 | Opcode::LdindR8 | Opcode::LdindI | Opcode::LdindRef => Some(8),
        Opcode::Ldobj => {
            let context = ContextHandle::METHOD_BEING_COMPILED;
            let class = info.resolve_token(context, method.scope, instruction.token(), TokenKind::CLASS).class;
            Some(size_of_type(info, info.as_cor_info_type(class), class))
        }
        _ => None,
    }
}

fn variable_size<'a>(info: JitInfo<'a>, method: &MethodInfo<'a>, address: Instruction) -> Option<usize> {
    let (variables, index): (&SigInfo, _) = match address.opcode {
        Opcode::Ldloca | Opcode::LdlocaS => (&method.locals, address.operand),
        _ => (&method.args, address.operand - i64::from(method.args.has_this())),
    };
    (0..variables.arg_count.into()).contains(&index).then(|| {
        let position = (0..index).fold(variables.args, |position, _| info.get_arg_next(position));
        let (ty, class) = info.get_arg_type(variables, position);
        size_of_type(info, ty.ty(), class)
    })
}

fn size_of_type(info: JitInfo, ty: CorInfoType, class: ClassHandle) -> usize {
    match ty {
        CorInfoType::VALUECLASS | CorInfoType::REFANY => info.get_class_size(class) as usize,
        _ => primitive(ty).map_or(POINTER_SIZE, |layout| layout.size),
    }
}
