//! The library that records a stock runtime's method contexts.
