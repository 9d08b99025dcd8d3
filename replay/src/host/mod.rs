//! What the command finds and keeps on the machine that it runs on: users' files, the cache, and .NET.

pub mod cache;
pub mod descriptions;
pub mod dotnet;
pub mod embedded;
pub mod input;
pub mod kind;
pub mod output;
