//! Why a collection cannot be read or written. The messages follow the file's name.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(std::io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("it is not a collection recorded by jit-replay")]
    Foreign,
    #[error("it is a SuperPMI collection, which jit-replay does not read; record with `jit-replay collect`")]
    SuperPmi,
    #[error("it has format version {0}, and this jit-replay reads versions 1 to {ours}", ours = crate::format::VERSION)]
    OtherVersion(u32),
    #[error(
        "it was recorded with JIT-EE interface {}, not {}; name a description of it in {}",
        jit_ee::guid_text(*.0),
        jit_ee::Interface::known_text(),
        jit_ee::interface::DESCRIPTIONS_VARIABLE
    )]
    OtherInterface([u8; 16]),
    #[error("it is cut off before its first whole block of contexts")]
    CutOff,
    #[error("the block at byte {0} is damaged")]
    Damaged(u64),
    #[error("it exceeds the limit of {0}")]
    Limit(&'static str),
    #[error("it has no context {}", .0 + 1)]
    NoSuchContext(usize),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
