//! Inputs: seeded choices, and the arguments and objects that they stand for.
//!
//! An input is a map from paths, such as `arg0.Length`, to numbers. A missing path means zero, null or empty, so
//! deleting entries and lowering numbers always leaves a valid, simpler input. Statics and the results of opaque calls
//! have paths too, but are built only when a run comes to them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use jit_ee::{Address, ClassFlags, ClassHandle};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::floats::{self, HALF_SIZE};
use super::heap::{Content, Heap, Residence, Step};
use crate::verify::observer::number_text;
use crate::verify::recording::shapes::{Kind, Layout, Leaf, POINTER_SIZE, Signature, THIS, Types};
use crate::verify::sandbox::DELEGATE_CODE;

pub type Choices = BTreeMap<String, u64>;

/// What the choice for a reference means, beside zero for null. A pointer is never null.
const NEW_OBJECT: u64 = 1;
const ALIAS: u64 = 2;
/// From here on, a new object of one of the classes that the method casts to.
const FIRST_SUBCLASS: u64 = 3;
const MOST_SUBCLASSES: u64 = 12;
/// Where a delegate has the object that it is called with, and its code.
const DELEGATE_TARGET: usize = 8;
const DELEGATE_METHOD: usize = 24;
/// References deeper than this are null.
const DEEPEST: usize = 3;
/// A pointer may be to the first of several elements, so it gets about this much memory.
const BUFFER_BYTES: usize = 64;
const MOST_ELEMENT_LEAVES: usize = 80;
/// For sizing buffers.
const USUAL_PATH_LENGTH: usize = 40;
const USUAL_CHOICES: usize = 20;

const LENGTHS: [u64; 16] = [0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33, 70];
const EDGES: [i64; 16] = [
    -1,
    -2,
    31,
    32,
    63,
    64,
    127,
    128,
    255,
    256,
    0x7FFF,
    0xFFFF,
    i32::MAX as i64,
    i32::MIN as i64,
    u32::MAX as i64,
    i64::MAX,
];
/// The NaN is the one that x64 arithmetic makes, so that it matters little which operand's NaN an operation passes on.
const FLOATS: [f64; 20] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    2.0,
    3.5,
    0.1,
    1e10,
    -1e30,
    2147483648.0,
    4294967296.0,
    9223372036854775808.0,
    f64::MAX,
    f64::MIN_POSITIVE,
    5e-324,
    f64::INFINITY,
    f64::NEG_INFINITY,
    -f64::NAN,
];

/// Which numbers an input may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Any,
    /// Those for which every intrinsic is defined: integers that index the shortest vector, and floats that are
    /// positive and convert to any integer type.
    Tame,
}

/// Where new choices come from.
#[derive(Clone)]
pub struct Dice {
    pub seed: u64,
    /// The method's own constants, since its branches turn on them.
    pub constants: Rc<[i64]>,
    pub domain: Domain,
}

impl Dice {
    /// Each input has its own taste for small numbers: all small ones get past the checks of indices and counts.
    fn small_percent(&self) -> u64 {
        [95, 70, 40, 10][self.seed as usize % 4]
    }

    fn roll(&self, path: &str, kind: &Kind, size: usize) -> u64 {
        let bits = xxh3_64_with_seed(path.as_bytes(), self.seed);
        let percent = bits % 100;
        let variety = (bits >> 8) % 8;
        let pick = (bits >> 16) as usize;
        let noise = xxh3_64_with_seed(path.as_bytes(), !self.seed);
        match kind {
            Kind::Bool => bits & 1,
            Kind::Length => LENGTHS[pick % LENGTHS.len()],
            Kind::Object(_) | Kind::ByRef(_) | Kind::Pointer(_) => match percent {
                0..8 => 0,
                8..20 => ALIAS,
                20..75 if matches!(kind, Kind::Object(_)) => FIRST_SUBCLASS + noise % MOST_SUBCLASSES,
                _ => NEW_OBJECT,
            },
            Kind::DecimalFlags if variety < 4 => noise,
            Kind::Float if self.domain == Domain::Tame => floats::bits(size, 1.0 + (noise % 1000) as f64 / 8.0),
            _ if self.domain == Domain::Tame => noise & 1,
            Kind::Float if variety < 4 => floats::bits(size, FLOATS[pick % FLOATS.len()]),
            Kind::Float if size == HALF_SIZE => noise,
            Kind::Float => floats::bits(size, f64::from(noise as i32) / 65536.0),
            // Small unsigned numbers are mostly text.
            Kind::Unsigned if size <= 2 && percent < self.small_percent() && variety < 6 => match variety {
                0..3 => u64::from(b'0') + noise % 10,
                _ => u64::from(b' ') + noise % 96,
            },
            _ if percent < self.small_percent() => noise % [2, 4, 4, 10][pick % 4],
            _ => match variety {
                0..3 if !self.constants.is_empty() => {
                    (self.constants[pick % self.constants.len()] as u64).wrapping_add(noise % 3).wrapping_sub(1)
                }
                0..3 => EDGES[pick % EDGES.len()] as u64,
                3 => (1u64 << (8 * size - 1)).wrapping_sub(noise & 1),
                4 => EDGES[pick % EDGES.len()] as u64,
                _ => (noise as i64 >> (pick % 64)) as u64,
            },
        }
    }
}

/// A `decimal` has its sign in bit 31, a scale of at most 28 from bit 16, and no other flag.
fn valid_decimal_flags(bits: u64) -> u64 {
    let scale = ((bits >> 16) & 0xFF) % 29;
    (bits & (1 << 31)) | (scale << 16)
}

#[derive(Clone)]
struct Choice {
    path: Range<usize>,
    kind: Kind,
    size: usize,
    value: u64,
}

/// Makes choices, and remembers them.
#[derive(Clone)]
pub struct Chooser {
    given: Rc<Choices>,
    /// For the choices that are not given. Without dice they are zero.
    dice: Option<Dice>,
    /// Those made so far, in order, and their paths, end to end.
    made: Vec<Choice>,
    paths: String,
    /// Each argument, and each other choice that is not zero, as a path and its value. Rolled inputs are never shown,
    /// and have none.
    pub description: Vec<(String, String)>,
}

impl Chooser {
    pub fn new(given: Choices, dice: Option<Dice>) -> Self {
        Self { given: Rc::new(given), dice, made: Vec::new(), paths: String::new(), description: Vec::new() }
    }

    /// One that chooses alike, and has made no choice yet.
    pub fn fresh(&self) -> Self {
        let Self { given, dice, .. } = self;
        Self {
            given: given.clone(),
            dice: dice.clone(),
            made: Vec::new(),
            paths: String::new(),
            description: Vec::new(),
        }
    }

    pub fn is_rolled(&self) -> bool {
        self.dice.is_some()
    }

    /// Whether anything has been chosen, so that another input could differ.
    pub fn has_chosen(&self) -> bool {
        !self.made.is_empty()
    }

    /// The choices so far that are not zero.
    pub fn made(&self) -> impl Iterator<Item = (String, u64)> {
        let made = self.made.iter().filter(|choice| choice.value != 0);
        made.map(|choice| (self.paths[choice.path.clone()].to_owned(), choice.value))
    }

    /// Whether this one would make every choice that `other` has made.
    pub fn would_repeat(&self, other: &Self) -> bool {
        let is_same = |Choice { path, kind, size, value }: &Choice| {
            self.decide(&other.paths[path.clone()], kind, *size) == *value
        };
        other.made.iter().all(is_same)
    }

    fn decide(&self, path: &str, kind: &Kind, size: usize) -> u64 {
        let rolled = || self.dice.as_ref().map(|dice| dice.roll(path, kind, size));
        let value = self.given.get(path).copied().or_else(rolled).unwrap_or(0) & u64::MAX >> (64 - 8 * size);
        if *kind == Kind::DecimalFlags { valid_decimal_flags(value) } else { value }
    }

    fn choose(&mut self, path: &str, kind: &Kind, size: usize) -> u64 {
        let value = self.decide(path, kind, size);
        if self.made.is_empty() {
            self.made.reserve(USUAL_CHOICES);
            self.paths.reserve(USUAL_CHOICES * USUAL_PATH_LENGTH);
        }
        let start = self.paths.len();
        self.paths.push_str(path);
        self.made.push(Choice { path: start..self.paths.len(), kind: kind.clone(), size, value });
        value
    }

    /// A number, which the description shows unless it is zero.
    pub fn number(&mut self, path: &str, kind: &Kind, size: usize) -> u64 {
        let value = self.choose(path, kind, size);
        if value != 0 {
            self.describe(path, || number_text(kind, size, value));
        }
        value
    }

    pub fn flag(&mut self, path: &str) -> bool {
        self.number(path, &Kind::Bool, 1) != 0
    }

    fn describe(&mut self, path: &str, text: impl FnOnce() -> String) {
        if self.dice.is_none() {
            self.description.push((path.to_owned(), text()));
        }
    }
}

pub struct Input {
    /// The bytes of `this`, if there is one, and of each parameter.
    pub arguments: Vec<Vec<u8>>,
    pub heap: Heap,
    pub chooser: Chooser,
}

impl Input {
    /// Nothing if the input does not fit, or needs a layout that is not recorded.
    pub fn build(signature: &Signature, types: &Types, mut chooser: Chooser, spacing: usize) -> Option<Self> {
        let mut heap = Heap::new(spacing);
        let mut builder = Builder { types, chooser: &mut chooser, heap: &mut heap, first_alias: 0 };
        let arguments = signature.arguments().map(|(name, layout)| builder.bytes(&name, layout, 0));
        Some(Self { arguments: arguments.collect::<Option<_>>()?, heap, chooser })
    }
}

pub fn store(bytes: &mut [u8], leaf: &Leaf, value: u64) -> Option<()> {
    bytes
        .get_mut(leaf.offset..leaf.offset + leaf.size)
        .map(|place| place.copy_from_slice(&value.to_le_bytes()[..leaf.size]))
}

/// Turns choices into values, and adds the objects that those point to.
pub struct Builder<'a> {
    types: &'a Types,
    chooser: &'a mut Chooser,
    heap: &'a mut Heap,
    /// The first block that a value may alias.
    first_alias: usize,
}

impl<'a> Builder<'a> {
    /// For values that a run asks for. They alias nothing older, because the sides may ask in different orders.
    pub fn during_run(types: &'a Types, chooser: &'a mut Chooser, heap: &'a mut Heap) -> Self {
        Self { types, chooser, first_alias: heap.blocks.len(), heap }
    }

    /// A value that lies `depth` references from the arguments.
    pub fn bytes(&mut self, path: &str, layout: &Layout, depth: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; layout.size];
        self.fill(&mut bytes, path, std::iter::once((0, Step::Field(""), layout)), depth)?;
        Some(bytes)
    }

    fn length(&mut self, path: &str, element: &Layout) -> usize {
        let length = (self.chooser.choose(path, &Kind::Length, size_of::<u32>()) as usize)
            .min((MOST_ELEMENT_LEAVES / element.leaves.len().max(1)).max(2));
        self.chooser.describe(path, || length.to_string());
        length
    }

    /// Gives each leaf of `parts` its value, at its offset in `bytes`.
    fn fill<'p>(
        &mut self,
        bytes: &mut [u8],
        whole: &str,
        parts: impl Iterator<Item = (usize, Step<'p>, &'p Layout)>,
        depth: usize,
    ) -> Option<()> {
        let mut path = String::with_capacity(whole.len() + USUAL_PATH_LENGTH);
        path.push_str(whole);
        // They are stored last: where fields overlap, a bool must stay 0 or 1.
        let mut bools = Vec::new();
        for (offset, step, layout) in parts {
            path.truncate(whole.len());
            step.append_to(&mut path);
            let part = path.len();
            let mut leaves = layout.leaves.iter().peekable();
            while let Some(leaf) = leaves.next() {
                let length = leaves.next_if(|next| next.kind == Kind::Length);
                path.truncate(part);
                path.push_str(&length.unwrap_or(leaf).path);
                let value = match (&leaf.kind, length) {
                    (Kind::ByRef(Some(element)), Some(length)) => {
                        let count = self.length(&path, element);
                        store(bytes.get_mut(offset..)?, length, count as u64)?;
                        let span = path.rsplit_once('.').map_or("", |(span, _)| span);
                        self.block(span, Content::buffer(element, count), residence(&leaf.kind), depth)?
                    }
                    // A span of unknown elements is empty.
                    (_, Some(_)) => 0,
                    _ => self.value(&path, leaf, depth)?,
                };
                if leaf.kind == Kind::Bool {
                    bools.push((offset, leaf, value));
                } else {
                    store(bytes.get_mut(offset..)?, leaf, value)?;
                }
            }
        }
        bools.into_iter().try_for_each(|(offset, leaf, value)| store(bytes.get_mut(offset..)?, leaf, value))
    }

    fn value(&mut self, path: &str, leaf: &Leaf, depth: usize) -> Option<u64> {
        let Leaf { kind, size, .. } = leaf;
        let is_argument = depth == 0 && !path.contains(['.', '[']);
        let choice = self.chooser.choose(path, kind, *size);
        match kind {
            Kind::Object(class) => {
                let exists = path == THIS || choice != 0 && depth < DEEPEST;
                let object = exists.then(|| self.reference(path, *class, choice, depth)).flatten();
                if object.is_none() && is_argument {
                    self.chooser.describe(path, || "null".to_owned());
                }
                object.or((path != THIS).then_some(0))
            }
            Kind::ByRef(Some(target)) | Kind::Pointer(Some(target)) => {
                let count = if path == THIS || target.is_struct { 1 } else { BUFFER_BYTES / target.size };
                let matches = |content: &Content| match content {
                    Content::Elements { class: None, element, count: 1.., .. } => element == target,
                    _ => false,
                };
                let alias = (choice == ALIAS).then(|| self.alias(path, residence(kind), matches)).flatten();
                alias.or_else(|| self.block(path, Content::buffer(target, count), residence(kind), depth))
            }
            Kind::ByRef(None) | Kind::Pointer(None) => (!is_argument).then_some(0),
            _ => {
                if choice != 0 || is_argument {
                    self.chooser.describe(path, || number_text(kind, *size, choice));
                }
                Some(choice)
            }
        }
    }

    fn reference(&mut self, path: &str, declared: ClassHandle, choice: u64, depth: usize) -> Option<Address> {
        let matches = |content: &Content| content.class() == Some(declared);
        if choice == ALIAS
            && let Some(alias) = self.alias(path, Residence::Movable, matches)
        {
            return Some(alias);
        }
        let subclass = choice.checked_sub(FIRST_SUBCLASS).and_then(|number| {
            let subclasses = self.types.subclasses(declared);
            let index = number.checked_rem(subclasses.len() as u64)?;
            // More classes may be known when this choice is made again.
            self.chooser.made.last_mut()?.value = FIRST_SUBCLASS + index;
            Some(subclasses[index as usize])
        });
        if let Some(subclass) = subclass {
            self.chooser.describe(path, || format!("new {}", self.types.name(subclass)));
        } else if path != THIS && !self.types.has_elements(declared) {
            self.chooser.describe(path, || "new".to_owned());
        }
        self.object(path, subclass.unwrap_or(declared), depth)
    }

    /// The latest block that may stand in for a new one.
    fn alias(&mut self, path: &str, residence: Residence, matches: impl Fn(&Content) -> bool) -> Option<Address> {
        let mut blocks = self.heap.blocks[self.first_alias..].iter();
        let block = blocks.rfind(|block| block.residence == residence && matches(&block.content))?;
        self.chooser.describe(path, || block.path.as_deref().unwrap_or_default().to_owned());
        Some(block.address())
    }

    pub fn object(&mut self, path: &str, class: ClassHandle, depth: usize) -> Option<Address> {
        let mut content = Content::of(self.types, class, || 0)?;
        if let Content::Elements { element, count, .. } = &mut content {
            *count = self.length(&format!("{path}.Length"), element);
        }
        let address = self.block(path, content, Residence::Movable, depth)?;
        if self.types.flags(class).contains(ClassFlags::DELEGATE) {
            // Like a delegate of a static method, it is its own target, which tells a call whose it is.
            let (index, _) = self.heap.find(address)?;
            let bytes = &mut self.heap.bytes[self.heap.blocks[index].range()];
            for (offset, word) in [(DELEGATE_TARGET, address), (DELEGATE_METHOD, DELEGATE_CODE)] {
                bytes[offset..offset + POINTER_SIZE].copy_from_slice(&word.to_le_bytes());
            }
            self.heap.settle(index);
        }
        Some(address)
    }

    pub fn block(&mut self, path: &str, content: Content, residence: Residence, depth: usize) -> Option<Address> {
        let index = self.heap.allocate(self.types, content.clone(), residence)?;
        self.heap.blocks[index].path = Some(path.into());
        let range = self.heap.blocks[index].range();
        let mut bytes = self.heap.bytes[range.clone()].to_vec();
        self.fill(&mut bytes, path, content.parts(self.types), depth + 1)?;
        self.heap.bytes[range].copy_from_slice(&bytes);
        self.heap.settle(index);
        Some(self.heap.blocks[index].address())
    }
}

/// Where the memory behind a pointer may be. A byref must work wherever that is, so it gets the hardest case.
fn residence(pointer: &Kind) -> Residence {
    match pointer {
        Kind::ByRef(Some(target)) if !target.is_byref_like => Residence::Movable,
        _ => Residence::Unmanaged,
    }
}

/// Inputs that differ from `choices` in one entry, simplest first.
pub fn simplifications(choices: &Choices, path: &str, domain: Domain) -> Vec<Choices> {
    let Some(&value) = choices.get(path) else { return Vec::new() };
    let ones = [1f32.to_bits().into(), 1f64.to_bits()];
    let mut smaller = vec![0, 1, 2, ones[0], ones[1], value >> 32, value >> 8, value >> 1, value - 1];
    smaller.retain(|&candidate| candidate < value && !(ones.contains(&value) && candidate > 0));
    smaller.retain(|&candidate| domain == Domain::Any || candidate == 0);
    smaller.dedup();
    let replace = |candidate| {
        choices.iter().map(|(key, &value)| (key.clone(), if key == path { candidate } else { value })).collect()
    };
    smaller.into_iter().map(replace).collect()
}

/// The input with every number cut down to a byte, which leaves no loop a large bound.
pub fn with_small_numbers(choices: &Choices) -> Choices {
    choices.iter().map(|(path, &value)| (path.clone(), value.min(u8::MAX.into()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_get_every_valid_sign_and_scale_and_nothing_else() {
        let flags = |seed| {
            let dice = Dice { seed, constants: Rc::new([-1, 0x00FF_0000]), domain: Domain::Any };
            Chooser::new(Choices::new(), Some(dice)).number("arg0._flags", &Kind::DecimalFlags, 4)
        };
        let valid = [0, 1 << 31].into_iter().flat_map(|sign| (0..=28).map(move |scale| sign | (scale << 16)));
        assert_eq!(std::collections::BTreeSet::from_iter((0..4000).map(flags)), valid.collect());
    }
}
