//! Tells which instructions are sites, and of what.

use jit_reports::FindingKind;
use jit_reports::listing::{
    Bank, CallKind, Callee, Class, Instruction, Operand, OperandKind, Register, Symbol, SymbolKind,
};

use super::flow::Paths;

/// What the runtime's routines mean to an author, by a part of their names. The first row that fits decides. A helper
/// in no row, such as a write barrier, is part of some other operation.
const ROUTINES: [(&str, Option<FindingKind>); 21] = [
    ("_NOCTOR", None),
    ("STATIC_BASE", Some(FindingKind::ClassInit)),
    ("HELP_INITCLASS", Some(FindingKind::ClassInit)),
    ("HELP_INITINSTCLASS", Some(FindingKind::ClassInit)),
    ("HELP_CLASSINIT", Some(FindingKind::ClassInit)),
    ("CompilerServices.StaticsHelpers:", Some(FindingKind::ClassInit)),
    ("CompilerServices.InitHelpers:", Some(FindingKind::ClassInit)),
    ("CompilerServices.GenericsHelpers:", None),
    ("HELP_MEMCPY", Some(FindingKind::StructCopy)),
    ("HELP_BULK_WRITEBARRIER", Some(FindingKind::StructCopy)),
    ("HELP_ASSIGN_BYREF", Some(FindingKind::StructCopy)),
    ("HELP_ISINSTANCEOF", Some(FindingKind::Call)),
    ("HELP_CHKCAST", Some(FindingKind::Call)),
    ("HELP_UNBOX", Some(FindingKind::Call)),
    ("HELP_ARRADDR_ST", Some(FindingKind::Call)),
    ("HELP_LDELEMA_REF", Some(FindingKind::Call)),
    ("HELP_MON_ENTER", Some(FindingKind::Call)),
    ("HELP_VIRTUAL_FUNC_PTR", Some(FindingKind::Call)),
    ("HELP_FLTREM", Some(FindingKind::Call)),
    ("HELP_DBLREM", Some(FindingKind::Call)),
    ("CORINFO_HELP_", None),
];

/// The same for the routines with which a failed check throws. The framework's own check the indices of spans and lists.
const FAILURES: [(&str, FindingKind); 6] = [
    ("HELP_RNGCHKFAIL", FindingKind::RangeCheck),
    ("System.ThrowHelper:ThrowIndexOutOfRange", FindingKind::RangeCheck),
    ("System.ThrowHelper:ThrowArgumentOutOfRangeException()", FindingKind::RangeCheck),
    ("System.ThrowHelper:ThrowArgumentOutOfRangeException(int)", FindingKind::RangeCheck),
    ("System.ThrowHelper:ThrowArgumentOutOfRange_Index", FindingKind::RangeCheck),
    ("HELP_OVERFLOW", FindingKind::OverflowCheck),
];

/// How the mnemonics of atomic instructions start, on x64 and on arm64.
const ATOMICS: [&str; 7] = ["lock ", "ldadd", "ldclr", "ldset", "cas", "swp", "ldaxr"];
/// How far apart the load and the store of a copy may be.
const COPY_REACH: usize = 4;

/// What one instruction does.
pub enum Role<'a> {
    /// With the class, if the code names it.
    Allocation {
        is_box: bool,
        class: Option<&'a Symbol>,
    },
    /// A part of a struct's copy, of this many bytes if that is known.
    Copy(Option<u64>),
    Other(FindingKind, &'a str),
}

pub fn of<'a>(code: &'a [Instruction], paths: &Paths<'a>, index: usize) -> Option<Role<'a>> {
    let instruction = &code[index];
    let mnemonic = instruction.mnemonic.as_str();
    if let Some(callee) = paths.callees[index] {
        return of_call(code, index, callee);
    } else if let Some(routine) = paths.failure_of(index) {
        return FAILURES.iter().find(|(part, _)| routine.contains(part)).map(|&(_, kind)| Role::Other(kind, ""));
    }
    let exchanges = mnemonic == "xchg" && instruction.effect.class == Class::Memory;
    match () {
        () if instruction.effect.class == Class::Slow && mnemonic.contains("div") => {
            Some(Role::Other(FindingKind::Division, mnemonic))
        }
        () if exchanges || ATOMICS.iter().any(|start| mnemonic.starts_with(start)) => {
            Some(Role::Other(FindingKind::Atomic, mnemonic))
        }
        () if mnemonic.starts_with("rep movs") => Some(Role::Copy(None)),
        () => copied_bytes(code, index).map(|bytes| Role::Copy(Some(bytes))),
    }
}

fn of_call<'a>(code: &'a [Instruction], index: usize, callee: Callee<'a>) -> Option<Role<'a>> {
    let name = match callee {
        Callee::Funclet => return None,
        Callee::Method(name) | Callee::Helper(name) => name.trim_start_matches("cell of "),
        // JitDisasm writes a virtual callee's name after the brackets.
        Callee::Unknown { .. } => code[index].operands.last()?.text.split_once(']').map_or("", |(_, name)| name),
    };
    match (code[index].effect.call, ROUTINES.iter().find(|(part, _)| name.contains(part))) {
        (Some(CallKind::Allocation), _) => {
            Some(Role::Allocation { is_box: name.contains("HELP_BOX"), class: first_argument(code, index) })
        }
        (Some(CallKind::Indirect), _) => Some(Role::Other(FindingKind::IndirectCall, name)),
        _ if moves_one_reference(code, index) => None,
        (_, Some((_, Some(FindingKind::StructCopy)))) => {
            let mut setup = code[..index].iter().rev().take(COPY_REACH).take_while(|earlier| !earlier.is_call());
            let size =
                setup.find(|earlier| earlier.first_register().is_some_and(|first| first.overlaps(Register::RDX)));
            let size =
                size.filter(|load| load.mnemonic == "mov" && !name.contains("BYREF")).and_then(Instruction::immediate);
            Some(Role::Copy(size.map(i64::unsigned_abs)))
        }
        (_, Some((_, Some(FindingKind::ClassInit)))) => {
            let class = first_argument(code, index).map_or("", |class| class.name.trim_start_matches("statics of "));
            Some(Role::Other(FindingKind::ClassInit, class))
        }
        (_, Some((_, kind))) => kind.map(|kind| Role::Other(kind, name)),
        (_, None) if finds_thread_block(code, index) => None,
        (_, None) => Some(Role::Other(FindingKind::Call, name)),
    }
}

/// A struct that is nothing but a reference, such as a `CancellationToken`, moves at the cost of one.
fn moves_one_reference(code: &[Instruction], index: usize) -> bool {
    const HELPER: &str = "CORINFO_HELP_ASSIGN_BYREF";
    let is_part = |other: &Instruction| {
        other.uses_helper(HELPER) || ["movsq", "rep movs", "ld", "st"].iter().any(|it| other.mnemonic.starts_with(it))
    };
    let mut neighbours = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|at| code.get(at));
    code[index].uses_helper(HELPER) && !neighbours.any(is_part)
}

/// On Linux, code finds its thread's statics by calling the C library with an address.
fn finds_thread_block(code: &[Instruction], index: usize) -> bool {
    let loads = |instruction: &Instruction, register| {
        let is_address = instruction.symbol().is_some_and(|symbol| !symbol.name.contains([':', '"']));
        instruction.first_register() == Some(register) && is_address
    };
    matches!(&code[..index], [.., module, function] if loads(module, Register::RDI) && loads(function, Register::RAX))
}

/// The name that is in the register of the first argument at `index`, as far as moves between registers tell.
fn first_argument(code: &[Instruction], index: usize) -> Option<&Symbol> {
    let mut wanted = vec![Register::RDI, Register::X0];
    let mut is_in_argument = true;
    for earlier in code[..index].iter().rev() {
        if earlier.is_call() && is_in_argument {
            return None;
        }
        let writes = !["cmp", "test", "push", "st"].iter().any(|start| earlier.mnemonic.starts_with(start));
        if writes
            && earlier.first_register().is_some_and(|first| wanted.iter().any(|register| register.overlaps(first)))
        {
            match earlier.operands.get(1).filter(|_| earlier.mnemonic.starts_with("mov")).map(|source| &source.kind)? {
                OperandKind::Register(source) => wanted = vec![*source],
                OperandKind::Value(_) => return earlier.symbol().filter(|symbol| symbol.kind() == SymbolKind::Member),
                _ => return None,
            }
            is_in_argument = false;
        }
    }
    None
}

/// The size of the store at `index`, if it moves a block to or from the frame. RyuJIT copies blocks with the integer form
/// of the move where it has the choice, and keeps the other for vectors that are values.
fn copied_bytes(code: &[Instruction], index: usize) -> Option<u64> {
    let store = &code[index];
    let (load, registers) = match store.mnemonic.as_str() {
        "stp" => ("ldp", 2),
        own if store.operands.first()?.memory().is_some() && (own.starts_with("vmovdqu") || own == "movups") => {
            (own, 1)
        }
        _ => return None,
    };
    let register = store
        .operands
        .iter()
        .find_map(|operand| operand.register())
        .filter(|own| own.bank == Bank::Vector && own.bytes >= 16)?;
    let mut before = code[index.saturating_sub(COPY_REACH)..index].iter().rev();
    let source = before.find(|earlier| earlier.first_register().is_some_and(|first| first.overlaps(register)))?;
    let is_copy = source.mnemonic == load
        && source.effect.class == Class::Memory
        && source.symbol().and_then(Symbol::data_offset).is_none();
    (is_copy && (store.effect.accesses_frame || source.effect.accesses_frame))
        .then(|| registers * u64::from(register.bytes))
}

/// The size of the vectors with which `instruction` computes. Moving and masking are also done to single numbers.
pub fn computed_vector(instruction: &Instruction) -> Option<u8> {
    let mnemonic = instruction.mnemonic.trim_start_matches('v');
    let is_packed = mnemonic.starts_with('p') || mnemonic.ends_with("ps") || mnemonic.ends_with("pd");
    let is_x64_vector = is_packed
        && !["mov", "xor", "andp", "andnp", "orp", "ternlog", "insert"].iter().any(|part| mnemonic.contains(part));
    let has_lanes = instruction.operands.first()?.text.contains('.')
        && !["mov", "ld", "st"].iter().any(|start| mnemonic.starts_with(start));
    let vectors = instruction
        .operands
        .iter()
        .filter_map(|operand| operand.register())
        .filter(|register| register.bank == Bank::Vector);
    vectors.map(|register| register.bytes).max().filter(|&bytes| bytes >= 16 && (is_x64_vector || has_lanes))
}

/// The size of the vectors with which `instruction` does anything that a single number would not need.
pub fn touched_vector(instruction: &Instruction) -> Option<u8> {
    let is_whole = |operand: &Operand| {
        operand.text.contains("mmword ptr") && !instruction.effect.accesses_frame && operand.symbol().is_none()
    };
    let vectors =
        instruction.operands.iter().filter_map(Operand::register).filter(|register| register.bank == Bank::Vector);
    let widest = vectors.map(|register| register.bytes).max();
    widest
        .filter(|&bytes| bytes > 16 || instruction.operands.iter().any(is_whole))
        .or_else(|| computed_vector(instruction))
}

/// Whether a method of another assembly all but surely allocates what it returns, and if so, what that is.
pub fn fresh_result(callee: &str) -> Option<&str> {
    const KEPT: [&str; 8] =
        [":get_", ":Rent(", ":Empty[", "SR:", ":GetName", "Intern", ":GetResourceString", ":Shared"];
    if callee.starts_with("System.Array:Resize[") {
        return Some("System.Array");
    }
    let (start, rest) = callee.split_once("):")?;
    if start.starts_with("System.String:.ctor(") {
        return Some("System.String");
    }
    let result = rest.trim_end_matches(":this");
    if start.starts_with("System.Activator:CreateInstance") {
        return Some("System.Object").filter(|_| result == "System.Object" || result == "System.__Canon");
    }
    let is_query = start.starts_with("System.Linq.")
        && result.starts_with("System.")
        && result.contains('`')
        && !result.starts_with("System.Nullable");
    let is_fresh = is_query
        || start.starts_with("System.Buffers.SearchValues:Create(")
        || ["System.String", "System.Array"].contains(&result)
        || result.ends_with("[]");
    let is_kept = KEPT.iter().any(|part| callee.replace("Internal", "").contains(part));
    (is_fresh && !is_kept).then_some(result)
}
