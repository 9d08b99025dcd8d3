//! What a recording may learn from the runtime, and what it may make the runtime do.

use bumpalo::Bump;

use super::codec::Decoder;
use super::key::recorded_context;
use crate::Question;
use crate::types::*;

/// The limits of a [`Recording`](super::Recording). What is withheld is withheld from the real compile too, so that a
/// replay gives the same code.
pub trait Policy {
    /// Whether `method` is reported as not inlinable, so that its IL stays out of the recording.
    fn withholds_il(&self, method: MethodHandle) -> bool;

    /// Whether `content`, which is part of a `static readonly` field, is reported as unknown.
    fn withholds_value(&self, field: FieldHandle, content: &[u8]) -> bool;

    /// Whether a rehearsal or the survey must miss sooner than cause `load`.
    fn forbids(&self, load: Load) -> bool;
}

/// What the runtime loads in order to answer a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    /// What a token in the IL of `context` names. The module initialisers of its assemblies are run too.
    Token {
        context: ContextHandle,
        scope: ModuleHandle,
        token: Token,
    },
    /// The type at a place in a signature.
    Argument {
        scope: ModuleHandle,
        place: ArgList,
    },
    /// The same, unless it is a reference type.
    ValueArgument {
        scope: ModuleHandle,
        place: ArgList,
    },
    FieldType(FieldHandle),
    ReturnType(MethodHandle),
    /// The library of a P/Invoke, if its calls make no GC transition.
    NativeLibrary(MethodHandle),
}

impl Load {
    pub(super) fn of(question: Question, key: &[u8]) -> Option<Self> {
        use Question::*;
        let arena = Bump::new();
        let mut inputs = Decoder::new(key.get(1..)?, &arena);
        Some(match question {
            resolveToken | getCallInfo | getFieldInfo => {
                let (context, scope, token) = inputs.read();
                Self::Token { context: recorded_context(context), scope, token }
            }
            findSig | findCallSiteSig => {
                let (scope, token, context) = inputs.read();
                Self::Token { context: recorded_context(context), scope, token }
            }
            getArgClass | getArgType => {
                let (_blob, scope): (u64, _) = inputs.read();
                let place = ArgList(u64::from_le_bytes(*key.last_chunk()?));
                if question == getArgClass {
                    Self::Argument { scope, place }
                } else {
                    Self::ValueArgument { scope, place }
                }
            }
            getFieldType => Self::FieldType(inputs.read()),
            getMethodInfo | getMethodSig => Self::ReturnType(inputs.read()),
            getAddressOfPInvokeTarget => Self::NativeLibrary(inputs.read()),
            _ => return None,
        })
    }
}
