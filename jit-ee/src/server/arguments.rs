//! The inputs of a question that a recording cannot answer, kept so that a report can name them.

use crate::types::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Method(MethodHandle),
    Class(ClassHandle),
    Field(FieldHandle),
    Flag(bool),
    /// A token, an address, an index, or a handle that has no name.
    Number(u64),
    /// The [identity](crate::interface::OwnQuestion::identity) of the question itself, which comes first.
    OwnQuestion(u32),
}

impl From<ContextHandle> for Argument {
    fn from(context: ContextHandle) -> Self {
        let named = context.as_method().map(Self::Method).or(context.as_class().map(Self::Class));
        named.unwrap_or(Self::Number(context.0))
    }
}

/// A token stands for what it has been resolved to, if anything.
impl From<&ResolvedToken> for Argument {
    fn from(token: &ResolvedToken) -> Self {
        let member = token.method.non_null().map(Self::Method).or(token.field.non_null().map(Self::Field));
        member.or(token.class.non_null().map(Self::Class)).unwrap_or(Self::Number(token.token.into()))
    }
}
