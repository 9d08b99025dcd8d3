//! Tests of the crate as its callers use it.

mod browser;
mod causes;
mod formats;
mod gate;
mod join;
mod listing;
mod sample;
mod unknown;
