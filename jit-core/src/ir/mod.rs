//! The one intermediate representation, from import to instruction selection.
//!
//! A [`Function`] is a graph of blocks that hold instructions. An instruction is named by the [`Value`] that it
//! defines, and every value is defined once and dominates its uses. Variables start out as [`Local`]s, pieces of the
//! frame that are read and written by offset; promotion splits them, and SSA turns them into values and block parameters.
//!
//! - **Structs are never values.** They live in locals or behind addresses. The importer applies the calling convention,
//!   so a struct that travels in registers is loaded and stored in [`Flags::PIECE`]s.
//! - **Constants and addresses of locals float**: they are in no block and can be used anywhere. "Floating" always
//!   means this, and has nothing to do with floating-point numbers.
//! - **Several results.** An instruction's further results are the [`Op::Result`] values that follow it in numbering.
//! - **Exceptions are not edges.** Handler entries and the blocks where a catch resumes are *roots*: nothing jumps to
//!   them and no value reaches them, so whatever they need stays in a local. A `finally` is imported twice, as a fault
//!   handler and as plain code on the normal path.
//! - **`I64`, `Ref` and `ByRef` mix freely as operands.** A value's own type says how the collector sees it.

mod block;
mod builder;
mod call;
pub mod fold;
mod function;
mod hash;
mod index;
mod inst;
mod local;
mod region;
mod source;
mod text;
mod types;

pub use self::hash::Spellings;
pub use block::{BlockData, Edge, Exit};
pub use builder::{Base, Builder, Place};
pub use call::{Argument, Call, CallFlags, Callee, Location, Role, Shortcut, Transition};
pub use function::{ContextKind, Cookies, Function, GenericContext, Replacement};
pub(crate) use index::define_index;
pub use index::{Block, CallId, Index, LayoutId, Local, Region, RetainCopied, Table, Value, VectorId};
pub use inst::{AtomicOp, BinaryOp, Cond, Conversion, Flags, Inst, Op, Throw, UnaryOp};
pub use local::{Layout, LayoutNode, LocalData, LocalFlags};
pub use region::{Handler, HandlerKind, RegionData, RegionKind};
pub use source::{Inlinee, Position, SourceMap};
pub use text::parse;
pub use types::Type;
