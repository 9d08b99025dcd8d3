//! Where in the IL each instruction comes from.
//!
//! Positions are kept beside the instructions, by value number. An instruction that a pass moves, or changes in place,
//! therefore keeps its position. A pass that makes new instructions for an old one calls
//! [`Function::inherit_position`]. The verifier checks that every instruction that can throw has a position, since
//! those are the ones that stack traces show.

use jit_ee::{MethodHandle, OffsetMapping};

use super::{Function, Index, Table, Value};

/// An IL instruction of the method or of one of its inlinees.
///
/// The method's own positions are its IL offsets. Each inlinee has a range of its own above those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u32);

impl Position {
    /// The start of the method's own IL.
    pub const START: Self = Self(0);
    pub const UNKNOWN: Self = Self(OffsetMapping::NO_MAPPING);
    pub const PROLOG: Self = Self(OffsetMapping::PROLOG);
    pub const EPILOG: Self = Self(OffsetMapping::EPILOG);
    const FIRST_INLINED: Self = Self(1 << 31);

    /// The position `offset` bytes of IL further on.
    #[inline]
    #[must_use]
    pub fn at(self, offset: u32) -> Self {
        Self(self.0 + offset)
    }

    /// Whether it is that of an IL instruction, and not one of the special positions.
    pub fn is_in_il(self) -> bool {
        self < Self::EPILOG
    }
}

/// One call that was replaced by its callee's code.
#[derive(Clone, Debug)]
pub struct Inlinee {
    pub method: MethodHandle,
    pub call: Position,
    pub positions: std::ops::Range<Position>,
}

#[derive(Default)]
pub struct SourceMap {
    /// Values past its end have no position.
    pub(super) positions: Table<Value, Position>,
    /// Each comes after the one that it was inlined into. They are listed only under `RichDebugInfo=1`; otherwise an
    /// inlinee's instructions have the position of the outermost call.
    pub inlinees: Vec<Inlinee>,
}

impl SourceMap {
    #[inline]
    pub fn of(&self, value: Value) -> Position {
        self.positions.get(value).copied().unwrap_or(Position::UNKNOWN)
    }

    /// Whether any instruction has a position.
    pub fn is_present(&self) -> bool {
        !self.positions.is_empty()
    }

    pub fn set(&mut self, value: Value, position: Position) {
        self.extend_to(value.index() + 1, Position::UNKNOWN);
        self.positions[value] = position;
    }

    #[inline(always)]
    fn extend_to(&mut self, len: usize, position: Position) {
        self.positions.grow_by_fours(len, position);
    }

    /// Returns the position of the start of the inlinee's IL.
    pub fn add_inlinee(&mut self, method: MethodHandle, call: Position, il_bytes: u32) -> Position {
        let start = self.inlinees.last().map_or(Position::FIRST_INLINED, |last| last.positions.end);
        self.inlinees.push(Inlinee { method, call, positions: start..start.at(il_bytes) });
        start
    }

    /// Forgets the values and inlinees past these counts.
    pub fn truncate(&mut self, values: usize, inlinees: usize) {
        self.positions.truncate(values);
        self.inlinees.truncate(inlinees);
    }

    /// The index of the inlinee that a position lies in, if it lies in one, and its IL offset there.
    #[inline]
    pub fn resolve(&self, position: Position) -> (Option<usize>, u32) {
        if !(Position::FIRST_INLINED..Position::EPILOG).contains(&position) {
            return (None, position.0);
        }
        let index = self.inlinees.partition_point(|inlinee| inlinee.positions.end <= position);
        (Some(index), position.0 - self.inlinees[index].positions.start.0)
    }

    /// The position as a stack trace shows it: for an inlinee's code, that of the call in the method's own IL.
    #[inline]
    pub fn outermost(&self, mut position: Position) -> Position {
        while let (Some(index), _) = self.resolve(position) {
            position = self.inlinees[index].call;
        }
        position
    }
}

impl Function {
    /// Gives a position to all the values that were made since the last call. This is how the importer sets positions.
    #[inline(always)]
    pub fn locate_new_values(&mut self, position: Position) {
        self.source.extend_to(self.insts.len(), position);
    }

    /// Gives the position of `from` to `to`, which throws in its place now.
    pub fn move_position(&mut self, from: Value, to: Value) {
        if self.source.is_present() {
            self.source.set(to, self.source.of(from));
        }
    }

    /// Gives the position of `original` to the values from `first` on, which were made to do its work.
    #[inline]
    pub fn inherit_position(&mut self, first: Value, original: Value) {
        if self.source.is_present() {
            self.source.extend_to(first.index(), Position::UNKNOWN);
            self.locate_new_values(self.source.of(original));
        }
    }
}
