//! Recording programs and assemblies in a stock runtime.

mod heal;
pub mod instruction_sets;
pub mod live;
pub mod pmi;
mod recorder;
mod transient;

pub use heal::HealArgs;
pub use recorder::Recorder;
pub use transient::Recording;
