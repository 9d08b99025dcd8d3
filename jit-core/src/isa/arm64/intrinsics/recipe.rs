//! How a row becomes an instruction, and the notation in which rows are written.

use crate::ir::Type;
use crate::isa::Category;
use crate::isa::arm64::opcodes::{Form, Shape, Width};
use crate::simd::{Immediates, Lane, Row, RowFlags};

/// What decides an instruction's [`Width`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// The result, or if that is no vector, the widest operand.
    Result,
    /// The first operand: a vector, or an integer whose 64 bits count as the full width.
    First,
    Fixed(Width),
    /// There are no lanes: the widest operand is accessed whole.
    Whole,
}

/// What an intrinsic that only sets the flags gives as its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagTest {
    Any,
    First,
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recipe {
    /// For signed, unsigned and floating-point lanes.
    forms: Forms,
    /// A letter for each of the form's operands:
    ///
    /// | | |
    /// |---|---|
    /// | `a` `b` `c` `z` | The first, second, third and last operand in the IR |
    /// | `A` `B` `C` | The same, and the result takes its register |
    /// | `r` `s` | The first and second result |
    /// | `l` `R` `L` | In consecutive registers: the tuple operand, the results, and both |
    /// | `i` `j` `k` | The first and second immediate, and the first times the lane's size |
    /// | `0` `1` `t` | Zero, one, and a predicate that is all true |
    pub pattern: &'static str,
    pub span: Span,
    /// The size of the instruction's lanes, where it is not that of the method's.
    lane_bytes: Option<u8>,
    /// How many vectors it gives as a tuple, or zero.
    pub tuple: u8,
    pub test: Option<FlagTest>,
}

impl Recipe {
    pub fn of(row: &Row) -> &Self {
        let Category::Arm64(recipe) = &row.category else { unreachable!("{row:?} is not arm64's") };
        recipe
    }

    pub const fn form(&self, lane: Lane) -> Form {
        self.forms[if lane.is_float() { 2 } else { !lane.is_signed() as usize }]
    }

    /// `ty` is the type of what the [`Span`] names.
    pub fn shape(&self, lane: Lane, ty: Type) -> Shape {
        let bytes = self.lane_bytes.map_or(lane.size(), u32::from);
        // No instruction works on a vector of one lane; computing a second one does no harm.
        let is_full = matches!(ty, Type::V128 | Type::I64) || ty == Type::V64 && bytes == 8;
        let width = match self.span {
            Span::Fixed(width) => width,
            Span::Whole => return Shape::scalar(ty.size()),
            _ if is_full => Width::Full,
            _ => Width::Half,
        };
        Shape { width, ..Shape::scalar(bytes) }
    }
}

pub type Forms = [Form; 3];
pub const __: Form = Form::NONE;

pub const fn all(form: Form) -> Forms {
    [form; 3]
}

pub const fn ints(form: Form) -> Forms {
    [form, form, __]
}

pub const fn floats(form: Form) -> Forms {
    [__, __, form]
}

/// [`Row::operands`] and [`Recipe::pattern`].
pub type Layout = (&'static str, &'static str);

pub const UNARY: Layout = ("v", "ra");
pub const BINARY: Layout = ("vv", "rab");
pub const BINARY_INTO: Layout = ("vvv", "Abc");

/// `lanes` has a digit for each size of integer, `f` for floats and `d` for doubles.
pub const fn row(name: &'static str, (operands, pattern): Layout, forms: Forms, lanes: &str) -> Row {
    const LETTERS: &[u8] = b"11224488fd";
    let recipe = Recipe { forms, pattern, span: Span::Result, lane_bytes: None, tuple: 0, test: None };
    let mut lane_bits = 0;
    let mut index = 0;
    while index < Lane::ALL.len() * lanes.len() {
        let lane = Lane::ALL[index % Lane::ALL.len()];
        if LETTERS[lane as usize] == lanes.as_bytes()[index / Lane::ALL.len()] && recipe.form(lane).bits() != 0 {
            lane_bits |= lane.bit();
        }
        index += 1;
    }
    Row {
        families: 0,
        name,
        operands,
        lanes: lane_bits,
        category: Category::Arm64(recipe),
        flags: RowFlags::empty(),
        immediate: None,
        immediates: Immediates::AnyByte,
        meaning: None,
    }
}

/// Declares the methods that change a row's recipe.
macro_rules! modifiers {
    ($($(#[$doc:meta])* $name:ident($($parameter:ident: $ty:ty)?) $field:ident = $value:expr;)*) => {
        impl Row {
            $($(#[$doc])* pub(super) const fn $name(mut self, $($parameter: $ty)?) -> Self {
                if let Category::Arm64(recipe) = &mut self.category {
                    recipe.$field = $value;
                }
                self
            })*
        }
    };
}

modifiers! {
    scalar() span = Span::Fixed(Width::Scalar);
    /// The narrow lanes are in the lower half.
    lower() span = Span::Fixed(Width::Half);
    upper() span = Span::Fixed(Width::Full);
    whole() span = Span::Whole;
    across() span = Span::First;
    bytes() lane_bytes = Some(1);
    in_lanes_of(bytes: u8) lane_bytes = Some(bytes);
    giving(vectors: u8) tuple = vectors;
    testing(test: FlagTest) test = Some(test);
}

impl Row {
    pub(super) const fn of_result(self) -> Self {
        self.with(RowFlags::LANE_OF_RESULT)
    }

    pub(super) const fn of_second(self) -> Self {
        self.with(RowFlags::LANE_OF_SECOND)
    }

    pub(super) const fn loads(self) -> Self {
        self.with(RowFlags::READS_MEMORY)
    }

    pub(super) const fn stores(self) -> Self {
        self.with(RowFlags::HAS_EFFECT)
    }

    pub(super) const fn mask(self) -> Self {
        self.with(RowFlags::RETURNS_MASK)
    }
}
