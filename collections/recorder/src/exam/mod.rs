//! `interface test`: asking the runtime questions whose answers are known.
//!
//! A replay cannot show that a description has two slots the wrong way round. The recorder's bridge makes the same
//! mistake as the JIT's, so the two cancel, and every answer is stored under the wrong question.

mod answers;

use jit_collections::live::log::UNUSED_SLOTS;
use jit_ee::il::{self, Opcode};
use jit_ee::*;

use crate::complain;

const CLASS: &str = "Exam";
const METHOD: &str = "Subjects";

/// The tokens in the IL of `Exam.Subjects`, in order.
#[derive(Default)]
struct Subjects {
    types: Vec<ResolvedToken>,
    calls: Vec<ResolvedToken>,
    fields: Vec<ResolvedToken>,
    literal: Token,
}

/// Complains of each wrong answer, if `method` is the one that lists the subjects.
pub(crate) fn hold_if_due<'a>(info: JitInfo<'a>, method: &MethodInfo<'a>, interface: &Interface) {
    let name = info.get_method_name_from_metadata(method.method);
    if (name.class, name.name) != (CLASS, METHOD) {
        return;
    }
    let description = interface.description();
    let judge = |question: Question, is_right: &dyn Fn() -> bool| {
        let name = question.name();
        let is_ours = description.slots.iter().any(|slot| slot == name)
            && !description.own_questions.iter().any(|own| own.name == name);
        if is_ours && info.run_with_error_trap(is_right) != Some(true) {
            complain(&format!("{name} gave a wrong answer"));
        }
    };
    if info.run_with_error_trap(|| answers::check(info, method, &Subjects::of(info, method), judge)).flatten().is_some()
    {
        complain(&format!("{UNUSED_SLOTS}{}", interface.unused_slots().join(" ")));
    }
}

impl Subjects {
    fn of(info: JitInfo, method: &MethodInfo) -> Self {
        let mut subjects = Self::default();
        let mut previous = Opcode::Nop;
        for instruction in il::instructions(method.il()).flatten() {
            let resolve = |kind| {
                info.resolve_token(ContextHandle::METHOD_BEING_COMPILED, method.scope, instruction.token(), kind)
            };
            match instruction.opcode {
                Opcode::Ldtoken => subjects.types.push(resolve(TokenKind::LDTOKEN)),
                // This is the other half of a `typeof`.
                Opcode::Call if previous == Opcode::Ldtoken => {}
                Opcode::Call | Opcode::Callvirt => subjects.calls.push(resolve(TokenKind::METHOD)),
                Opcode::Ldfld | Opcode::Ldsfld => subjects.fields.push(resolve(TokenKind::FIELD)),
                Opcode::Ldstr => subjects.literal = instruction.token(),
                _ => {}
            }
            previous = instruction.opcode;
        }
        subjects
    }
}
