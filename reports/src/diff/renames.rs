//! Tells the rows that differ only in which register or which slot of the frame they use.

use super::Row;
use crate::listing::{Instruction, Line, Operand, OperandKind, Register};

impl Row<'_> {
    /// One more live value shifts many of these, and they say nothing of what the code does.
    pub fn is_rename(&self) -> bool {
        let (Some(Line::Instruction(base)), Some(Line::Instruction(diff))) = (self.base, self.diff) else {
            return false;
        };
        let is_frame = is_about_frame(base) && is_about_frame(diff);
        let is_alike = |(old, new): (&Operand, &Operand)| match (&old.kind, &new.kind) {
            (OperandKind::Register(_), OperandKind::Register(_)) => shape(old.register()) == shape(new.register()),
            (OperandKind::Memory(from), OperandKind::Memory(to)) => {
                let is_placed_alike =
                    from.displacement == to.displacement && is_about_frame(base) == is_about_frame(diff);
                (shape(from.base), shape(from.index)) == (shape(to.base), shape(to.index))
                    && width_and_scale(old) == width_and_scale(new)
                    && (is_frame || is_placed_alike)
            }
            // The size of the frame, or an offset that is added to its base.
            (OperandKind::Value(_), OperandKind::Value(_)) => {
                old == new || (is_frame && base.operands.iter().all(|operand| operand.memory().is_none()))
            }
            _ => old == new,
        };
        self.changed
            && base.mnemonic == diff.mnemonic
            && base.operands.len() == diff.operands.len()
            && base.operands != diff.operands
            && base.operands.iter().zip(&diff.operands).all(is_alike)
    }
}

/// All of a register but its number.
fn shape(register: Option<Register>) -> Option<Register> {
    register.map(|register| Register { number: 0, ..register })
}

fn width_and_scale(memory: &Operand) -> (&str, Option<u8>) {
    let scale = memory.text.split_once('*').and_then(|(_, scale)| scale.bytes().next());
    (memory.text.split('[').next().unwrap_or_default(), scale)
}

fn is_about_frame(instruction: &Instruction) -> bool {
    let takes_address = |operand: &Operand| {
        let base = operand.memory().and_then(|memory| memory.base).filter(|_| instruction.mnemonic == "lea");
        let is_below_rbp = base == Some(Register::RBP) && operand.text.contains('-');
        is_below_rbp || base.or(operand.register()).is_some_and(Register::is_frame_base)
    };
    instruction.effect.accesses_frame || instruction.operands.iter().any(takes_address)
}

#[cfg(test)]
mod tests {
    use crate::Sides;
    use crate::diff::Alignment;

    #[test]
    fn only_registers_and_places_in_the_frame_are_renames() {
        for (base, diff, expected) in [
            ("add eax, ecx", "add edx, r8d", true),
            ("mov eax, dword ptr [rsp+8]", "mov ecx, dword ptr [rsp+0x10]", true),
            ("mov eax, dword ptr [rdi+rcx*4+8]", "mov eax, dword ptr [rsi+rdx*4+8]", true),
            ("sub rsp, 0x18", "sub rsp, 0x28", true),
            ("add eax, ecx", "add rax, rcx", false),
            ("add eax, 1", "add ecx, 2", false),
            ("mov eax, dword ptr [rdi+8]", "mov eax, dword ptr [rdi+0x10]", false),
            ("mov eax, dword ptr [rdi+rcx*4]", "mov eax, dword ptr [rdi+rcx*8]", false),
            ("mov eax, dword ptr [rsp+8]", "mov eax, dword ptr [rdi+8]", false),
            ("mov dword ptr [rsp+8], 1", "mov dword ptr [rsp+8], 2", false),
        ] {
            let listings = Sides::new(base.to_owned(), diff.to_owned()).read();
            assert_eq!(Alignment::new(&listings).rows[0].is_rename(), expected, "{base} to {diff}");
        }
    }
}
