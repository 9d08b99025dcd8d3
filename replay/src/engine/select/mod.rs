//! Choosing contexts: by method name, by number, and by shard.

mod ranges;
mod shard;

use clap::Args;
pub use jit_collections::{MethodPatterns, UnmatchedPatterns};
pub use ranges::ContextSet;
pub use shard::Shard;

/// Which contexts of the collections a command works on.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Choosing contexts")]
pub struct SelectionArgs {
    /// Only methods that match, as in JitDisasm: '[Class:]Method[(signature)]' with * and ?, separated by spaces
    #[arg(short = 'm', long = "methods", value_name = "PATTERN")]
    pub methods: Option<MethodPatterns>,

    /// Only these contexts, counted from 1: a range such as 5,10-99 or an .mcl file
    #[arg(short = 'c', long = "contexts", alias = "compile", value_name = "RANGE|F.mcl", value_parser = ContextSet::from_argument)]
    pub contexts: Option<ContextSet>,

    /// Only the I-th of N equal parts, counted from 1; `summarize` joins the results
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}
