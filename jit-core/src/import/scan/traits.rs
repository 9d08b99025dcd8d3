//! What the scan needs to know of each opcode, as a table that spares most instructions their decoding.

use jit_ee::il::{Opcode, OperandKind};

#[derive(Clone, Copy)]
pub enum Kind {
    Plain,
    Call,
    /// Of the variable whose number is in the opcode.
    LoadArgument,
    LoadLocal,
    Return,
    /// It has to be decoded.
    Other,
}

#[derive(Clone, Copy)]
pub struct Traits {
    pub kind: Kind,
    pub length: u8,
    /// Typical bytes of x64 code.
    pub code_size: u8,
    pub variable: u8,
}

/// By the opcode's value. A byte that is no opcode by itself is `Other`.
pub static TRAITS: [Traits; 0x120] = {
    let mut table = [Traits { kind: Kind::Other, length: 1, code_size: 0, variable: 0 }; 0x120];
    let mut index = 0;
    while index < Opcode::ALL.len() {
        let opcode = Opcode::ALL[index];
        let (kind, variable) = kind(opcode);
        let length = 1 + opcode.operand_kind().size();
        table[opcode as usize] = Traits { kind, length, code_size: code_size(opcode), variable };
        index += 1;
    }
    table
};

const fn lies_in(opcode: Opcode, first: Opcode, last: Opcode) -> bool {
    first as u16 <= opcode as u16 && opcode as u16 <= last as u16
}

const fn kind(opcode: Opcode) -> (Kind, u8) {
    use Opcode::*;
    match opcode {
        Ldarg0 | Ldarg1 | Ldarg2 | Ldarg3 => (Kind::LoadArgument, opcode as u8 - Ldarg0 as u8),
        Ldloc0 | Ldloc1 | Ldloc2 | Ldloc3 => (Kind::LoadLocal, opcode as u8 - Ldloc0 as u8),
        Call | Callvirt | Calli | Newobj => (Kind::Call, 0),
        Ret => (Kind::Return, 0),
        Ldtoken | Box | Jmp | Throw | Endfinally | Switch => (Kind::Other, 0),
        _ if lies_in(opcode, Stloc0, StlocS) => (Kind::Other, 0),
        _ if matches!(opcode.operand_kind(), OperandKind::Branch | OperandKind::ShortBranch) => (Kind::Other, 0),
        _ => (Kind::Plain, 0),
    }
}

const fn code_size(opcode: Opcode) -> u8 {
    use Opcode::*;
    match opcode {
        Nop | Dup | Pop | Ret | Ldtoken | Sizeof | Constrained | Volatile | Unaligned | Readonly => 0,
        LdargS | LdlocS | Ldarg | Ldloc => 0,
        _ if lies_in(opcode, Ldarg0, Ldloc3) => 0,
        _ if lies_in(opcode, Stloc0, LdcI4S) || lies_in(opcode, Ldarg, Stloc) => 1,
        ConvI4 | ConvU4 | ConvI | ConvU => 1,
        Br | BrS | Ldflda => 2,
        _ if lies_in(opcode, BrfalseS, Switch) || lies_in(opcode, Ceq, CltUn) => 5,
        Stfld | Throw | Initobj | Ldobj | Stobj => 6,
        Call | Calli | Ldsfld | Stsfld | Ldsflda => 8,
        Callvirt | Ldstr | LdcI8 | Ldftn => 11,
        _ if lies_in(opcode, Ldelema, Stelem) => 12,
        Newobj | Newarr | Box | Unbox | UnboxAny | Castclass | Isinst | Ldvirtftn => 18,
        _ => 3,
    }
}
