//! An optimising JIT compiler for .NET.
