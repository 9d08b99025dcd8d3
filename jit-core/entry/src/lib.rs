//! jit-core as a library that the runtime can load.
