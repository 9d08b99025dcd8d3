//! The limits that a format sets on what is kept for it.

/// How much of each list a report has room for.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// The length of a list of methods, functions or reasons.
    pub rows: usize,
    /// The length of a list of added or removed methods, or of files.
    pub names: usize,
    /// How many improvements, and how many regressions, are shown as diffs.
    pub examples: usize,
    /// The length at which an example is cut.
    pub diff_lines: usize,
}

impl Room {
    /// How many failures are shown with their repro.
    pub fn failures(self) -> usize {
        2 * self.rows
    }
}
