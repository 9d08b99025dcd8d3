//! Collections of recorded method contexts.
