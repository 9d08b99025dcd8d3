//! The enums that a description cannot renumber, and whether some headers number them as we do.

use jit_ee::interface::same_name;
use jit_ee::*;

use super::headers::Headers;

/// No item of an enum that is not a set of flags is larger.
const MAX_VALUE: u32 = 0x4000;

/// The headers' name for an enum, what its items start with there, and our items.
type Shared = (&'static str, &'static str, Vec<(&'static str, i64)>);

macro_rules! values {
    ($ty:ident) => {
        (0..MAX_VALUE).filter_map(|value| Some(($ty(value).name()?, value.into()))).collect()
    };
}

macro_rules! bits {
    ($ty:ident) => {
        $ty::all().iter_names().map(|(name, flag)| (name, flag.bits().into())).collect()
    };
}

fn shared() -> Vec<Shared> {
    vec![
        ("CorInfoType", "CORINFO_TYPE_", values!(CorInfoType)),
        ("CorInfoTokenKind", "CORINFO_TOKENKIND_", values!(TokenKind)),
        ("CORINFO_FIELD_ACCESSOR", "CORINFO_FIELD_", values!(FieldAccessor)),
        ("CorInfoGenericHandleType", "CORINFO_HANDLETYPE_", values!(HandleType)),
        ("CorInfoClassId", "CLASSID_", values!(BuiltinClass)),
        ("CorInfoCallConvExtension", "", values!(UnmanagedCallConv)),
        ("CorJitFuncKind", "CORJIT_FUNC_", values!(FuncKind)),
        ("CorInfoFlag", "CORINFO_FLG_", bits!(MethodFlags)),
        ("CorInfoFlag", "CORINFO_FLG_", bits!(ClassFlags)),
        ("CORINFO_FIELD_FLAGS", "CORINFO_FLG_FIELD_", bits!(FieldFlags)),
        ("CorInfoMethodRuntimeFlags", "CORINFO_FLG_", bits!(MethodRuntimeFlags)),
        ("CORINFO_ACCESS_FLAGS", "CORINFO_ACCESS_", bits!(AccessFlags)),
        ("CORINFO_CALLINFO_FLAGS", "CORINFO_CALLINFO_", bits!(CallInfoFlags)),
        ("CorInfoInitClassResult", "CORINFO_INITCLASS_", bits!(InitClassResult)),
        ("CORINFO_EH_CLAUSE_FLAGS", "CORINFO_EH_CLAUSE_", bits!(EhFlags)),
    ]
}

/// A sentence for each enum in which an item of the same name as ours has another value.
pub fn renumbered(headers: &Headers) -> Vec<String> {
    let complaint = |(name, prefix, ours): Shared| {
        let differs = |(item, value): &&(String, i64)| {
            let is_same = |ours: &str| item.strip_prefix(prefix).is_some_and(|item| same_name(item, ours));
            ours.iter().any(|(ours, our_value)| is_same(ours) && our_value != value)
        };
        let items = Vec::from_iter(headers.enums.get(name)?.iter().filter(differs).map(|(item, _)| item.as_str()));
        (!items.is_empty()).then(|| format!("{name} gives other numbers to {}, which takes new code", items.join(", ")))
    };
    shared().into_iter().filter_map(complaint).collect()
}
