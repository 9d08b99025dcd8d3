//! The types that a signature names (ECMA-335, II.23.2).

use super::schema::{Coded, Row};

const PTR: u8 = 0x0F;
const BYREF: u8 = 0x10;
const VALUETYPE: u8 = 0x11;
const CLASS: u8 = 0x12;
const VAR: u8 = 0x13;
const ARRAY: u8 = 0x14;
const GENERICINST: u8 = 0x15;
const FNPTR: u8 = 0x1B;
const SZARRAY: u8 = 0x1D;
const MVAR: u8 = 0x1E;
const CMOD_REQD: u8 = 0x1F;
const CMOD_OPT: u8 = 0x20;
const SENTINEL: u8 = 0x41;
const PINNED: u8 = 0x45;

/// The kinds of signature, in the low half of the first byte, that are not a method's.
const FIELD: u8 = 0x06;
const LOCALS: u8 = 0x07;
const INSTANTIATION: u8 = 0x0A;
const HAS_TYPE_PARAMETERS: u8 = 0x10;

/// The rest of a signature. Past its end it reads as zeros, which name nothing.
#[derive(Clone, Copy)]
pub(super) struct Signature<'a>(&'a [u8]);

impl<'a> Signature<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The bytes of a blob that starts here, with its length.
    pub(super) fn blob(mut self) -> &'a [u8] {
        let length = self.number() as usize;
        self.0.get(..length).unwrap_or_default()
    }

    /// Moves from the start of a signature to its first type, which for a method is the result.
    pub(super) fn past_header(mut self) -> Self {
        self.header();
        self
    }

    /// Whether the next type is a struct or a pointer, which the runtime loads wherever it meets one.
    pub(super) fn is_at_value_type(&self) -> bool {
        let mut rest = *self;
        loop {
            match rest.byte() {
                CMOD_REQD | CMOD_OPT => _ = rest.number(),
                PINNED | SENTINEL | GENERICINST => {}
                element => return matches!(element, VALUETYPE | PTR),
            }
        }
    }

    /// What the next type names.
    pub(super) fn one_type(self) -> Vec<Row> {
        self.types(1)
    }

    /// What the whole signature that starts here names.
    pub(super) fn all_types(mut self) -> Vec<Row> {
        let count = self.header();
        self.types(count)
    }

    fn types(mut self, count: u32) -> Vec<Row> {
        let mut rows = Vec::new();
        // Each array's shape follows its element type, which ends when this many types are left to read.
        let mut open_arrays = Vec::new();
        let mut left = u64::from(count);
        while left > 0 && !self.0.is_empty() {
            match self.byte() {
                PTR | BYREF | SZARRAY | SENTINEL | PINNED => {}
                CMOD_REQD | CMOD_OPT => _ = self.number(),
                ARRAY => open_arrays.push(left - 1),
                GENERICINST => {
                    self.byte();
                    rows.push(Coded::TYPE_DEF_OR_REF.decode(self.number()));
                    left = left - 1 + u64::from(self.number());
                }
                FNPTR => left = left - 1 + u64::from(self.header()),
                element => {
                    match element {
                        VALUETYPE | CLASS => rows.push(Coded::TYPE_DEF_OR_REF.decode(self.number())),
                        VAR | MVAR => _ = self.number(),
                        _ => {}
                    }
                    left -= 1;
                }
            }
            while open_arrays.pop_if(|end| *end == left).is_some() {
                self.array_shape();
            }
        }
        rows
    }

    /// Gives the number of types that follow.
    fn header(&mut self) -> u32 {
        let first = self.byte();
        match first & 0x0F {
            FIELD => 1,
            LOCALS | INSTANTIATION => self.number(),
            _ => {
                if first & HAS_TYPE_PARAMETERS != 0 {
                    self.number();
                }
                self.number() + 1
            }
        }
    }

    /// A rank, a list of sizes and a list of lower bounds.
    fn array_shape(&mut self) {
        self.number();
        for _ in 0..2 {
            for _ in 0..(self.number() as usize).min(self.0.len()) {
                self.number();
            }
        }
    }

    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// A compressed integer, whose first bits give its length.
    fn number(&mut self) -> u32 {
        let first = self.byte();
        let (start, more) = match first.leading_ones() {
            0 => (first, 0),
            1 => (first & 0x3F, 1),
            _ => (first & 0x1F, 3),
        };
        (0..more).fold(start.into(), |number, _| number << 8 | u32::from(self.byte()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_names_the_types_within_arrays_instantiations_and_function_pointers() {
        // `A<B[,], !0> M(modreq(C) int&, method void *(D), E)`, where A to E are the type references 1 to 5.
        let reference = |row: u8| row << 2 | 1;
        let result = [GENERICINST, CLASS, reference(1), 2, ARRAY, VALUETYPE, reference(2), 2, 0, 2, 0, 0, VAR, 0];
        let arguments = [CMOD_REQD, reference(3), BYREF, 8, FNPTR, 0, 1, 1, CLASS, reference(4), CLASS, reference(5)];
        let bytes = [&[0, 3][..], &result, &arguments].concat();
        let rows = |numbers: &[u32]| Vec::from_iter(numbers.iter().map(|row| Row::of(0x0100_0000 | row)));
        assert_eq!(Signature::new(&bytes).all_types(), rows(&[1, 2, 4, 5]));
        assert_eq!(Signature::new(&bytes).past_header().one_type(), rows(&[1, 2]));
    }
}
