//! Why a method was not compiled.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// Valid, but not something that jit-core compiles. The reason is counted, so it names a kind and no particulars.
    Declined(&'static str),
    /// The IL is invalid.
    BadCode(&'static str),
    /// A bug in jit-core, caught by a verifier.
    Internal(String),
}

pub type Result<T> = std::result::Result<T, Error>;
