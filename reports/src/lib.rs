//! Comparisons of two JITs as data, gate rules, and renderers.
