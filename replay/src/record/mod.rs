//! Recording programs and assemblies in a stock runtime.

pub mod live;
pub mod pmi;
mod recorder;
mod transient;

pub use recorder::Recorder;
pub use transient::Recording;
