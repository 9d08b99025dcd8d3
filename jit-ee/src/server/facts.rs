//! What recorded answers say about the running program, for a tool that stands in for the runtime.

use std::rc::Rc;

use bumpalo::Bump;

use super::codec::{Blob, Decoder};
use super::{ANSWERED, Symbol};
use crate::Question;
use crate::il::{self, Opcode};
use crate::types::*;

/// Something that a JIT was told, and that its code may therefore rely on.
#[derive(Clone, Debug)]
pub enum Fact {
    StaticField(FieldHandle, FieldInfo),
    /// Bytes of a `static readonly` field, at an offset into it.
    StaticContent(FieldHandle, u32, Vec<u8>),
    /// The exact class of the object in a `static readonly` field.
    StaticClass(FieldHandle, ClassHandle),
    /// A call in the IL of this method.
    Call(MethodHandle, RecordedCall),
    /// A walk through a generic dictionary, and the shared form of what it finds.
    Lookup(LookupSource, RuntimeLookup, Symbol),
    /// A method whose IL throws and has no `ret`.
    NeverReturns(MethodHandle),
    /// What a virtual method resolves to in a class.
    Override {
        declared: MethodHandle,
        class: ClassHandle,
        target: MethodHandle,
    },
    /// A class that the IL casts or unboxes to.
    CastTarget(ClassHandle),
    Cast {
        from: ClassHandle,
        to: ClassHandle,
        succeeds: TypeCompare,
    },
}

/// An answer of `getCallInfo`, kept as bytes because its signature borrows memory.
#[derive(Clone, Debug)]
pub struct RecordedCall(Rc<[u8]>);

impl RecordedCall {
    pub fn read<T>(&self, look: impl FnOnce(&CallInfo) -> T) -> T {
        look(&Decoder::new(&self.0, &Bump::new()).read())
    }
}

/// The part of a key that is a `ResolvedToken`: its context, scope, token and kind, and then its class and member.
type TokenKey<Member> = ((u64, u64, u64), ClassHandle, Member);

impl Fact {
    /// Calls `found` with each fact in an answer.
    pub fn find_all(key: &[u8], answer: &[u8], mut found: impl FnMut(Self)) {
        use Question::*;
        let ([slot, inputs @ ..], [ANSWERED, outputs @ ..]) = (key, answer) else { return };
        let Some(question) = Question::from_slot(*slot) else { return };
        let arena = Bump::new();
        let mut key = Decoder::new(inputs, &arena);
        let mut answer = Decoder::new(outputs, &arena);
        match question {
            getFieldInfo => {
                let (_, _, field): TokenKey<FieldHandle> = key.read();
                let info: FieldInfo = answer.read();
                if info.flags.contains(FieldFlags::STATIC) {
                    found(Self::StaticField(field, info));
                }
            }
            getStaticFieldContent => {
                let (field, _length, offset): (_, u32, _) = key.read();
                if let Some(Blob(bytes)) = answer.read() {
                    found(Self::StaticContent(field, offset, bytes.to_vec()));
                }
            }
            getStaticFieldCurrentClass => {
                if let Some(class) = answer.read::<ClassHandle>().non_null() {
                    found(Self::StaticClass(key.read(), class));
                }
            }
            getCallInfo => {
                let call: CallInfo = answer.read();
                key.read::<TokenKey<u64>>();
                // The token of a `constrained.` prefix is a list of one or none.
                while key.read() {
                    key.read::<TokenKey<u64>>();
                }
                found(Self::Call(key.read(), RecordedCall(outputs.into())));
                let target = match call.kind {
                    CallKind::VIRTUAL_STUB => Symbol::DispatchCell(call.method),
                    CallKind::CODE_POINTER => Symbol::Entry(call.method),
                    _ => return,
                };
                Self::of_lookup(&call.lookup, target).into_iter().for_each(found);
            }
            embedGenericHandle | expandRawHandleIntrinsic => {
                let result: GenericHandleResult = answer.read();
                Self::of_lookup(&result.lookup, Symbol::of_handle(&result)).into_iter().for_each(found);
            }
            getMethodInfo => {
                if let (true, body) = answer.read()
                    && never_returns(&body)
                {
                    found(Self::NeverReturns(key.read()));
                }
            }
            resolveVirtualMethod => {
                if let (true, target) = answer.read() {
                    found(Self::Override { declared: key.read(), class: key.read(), target });
                }
            }
            getCastingHelper => found(Self::CastTarget(key.read::<TokenKey<u64>>().1)),
            getUnBoxHelper => found(Self::CastTarget(key.read())),
            compareTypesForCast => found(Self::Cast { from: key.read(), to: key.read(), succeeds: answer.read() }),
            _ => {}
        }
    }

    fn of_lookup(lookup: &Lookup, result: Symbol) -> Option<Self> {
        lookup.runtime().map(|walk| Self::Lookup(lookup.kind.source, walk, result))
    }
}

fn never_returns(body: &MethodInfo) -> bool {
    let opcodes = || il::instructions(body.il()).flatten().map(|instruction| instruction.opcode);
    !opcodes().any(|opcode| matches!(opcode, Opcode::Ret | Opcode::Jmp))
        && opcodes().any(|opcode| opcode == Opcode::Throw)
}
