//! Inputs: seeded choices, and the arguments and objects that they stand for.
//!
//! An input is a map from paths, such as `arg0.Length`, to numbers. A missing path means zero, null or empty, so
//! deleting entries and lowering numbers always leaves a valid, simpler input.

use std::collections::BTreeMap;
use std::rc::Rc;

use jit_ee::{Address, ClassHandle};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::floats::{self, HALF_SIZE};
use super::heap::{Content, Heap};
use super::outcome::number_text;
use super::sandbox::INPUTS;
use super::shapes::{Kind, Layout, Leaf, Signature, Types};

pub type Choices = BTreeMap<String, u64>;

/// What the choice for a reference means, beside zero for null. A pointer is never null.
const NEW_OBJECT: u64 = 1;
const ALIAS: u64 = 2;
/// References deeper than this are null.
const DEEPEST: usize = 3;
/// A pointer may be to the first of several elements, so it gets about this much memory.
const BUFFER_BYTES: usize = 64;
const MOST_ELEMENT_LEAVES: usize = 80;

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
pub struct Dice<'a> {
    pub seed: u64,
    /// The method's own constants, since its branches turn on them.
    pub constants: &'a [i64],
    pub domain: Domain,
}

impl Dice<'_> {
    /// Each input has its own taste for small numbers: all small ones get past the checks of indices and counts.
    fn small_percent(&self) -> u64 {
        [95, 70, 40, 10][self.seed as usize % 4]
    }

    fn roll(&self, path: &str, kind: &Kind, size: usize) -> u64 {
        let bits = xxh3_64_with_seed(path.as_bytes(), self.seed);
        let (percent, variety, pick) = (bits % 100, (bits >> 8) % 8, (bits >> 16) as usize);
        let noise = xxh3_64_with_seed(path.as_bytes(), !self.seed);
        match kind {
            Kind::Bool => bits & 1,
            Kind::Length => LENGTHS[pick % LENGTHS.len()],
            Kind::Object(_) | Kind::Pointer(_) => match percent {
                0..8 => 0,
                8..20 => ALIAS,
                _ => NEW_OBJECT,
            },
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

pub struct Input {
    pub choices: Choices,
    /// The bytes of `this`, if there is one, and of each parameter.
    pub arguments: Vec<Vec<u8>>,
    pub heap: Heap,
    /// The whole of the input area.
    pub memory: Vec<u8>,
    /// Each argument, and each other choice that is not zero, as a path and its value.
    pub description: Vec<(String, String)>,
}

/// Builds what `choices` say, and takes any others from `dice`. Nothing if the input does not fit its area.
pub fn build(
    signature: &Signature,
    types: &Types,
    choices: &Choices,
    dice: Option<Dice>,
    spacing: usize,
) -> Option<Input> {
    let input = Input {
        choices: Choices::new(),
        arguments: Vec::new(),
        heap: Heap { spacing, ..Heap::new(INPUTS) },
        memory: vec![0; INPUTS.size],
        description: Vec::new(),
    };
    let mut builder = Builder { types, given: choices, dice, input };
    let parameters = signature.parameters.iter().enumerate().map(|(index, layout)| (format!("arg{index}"), layout));
    for (name, layout) in signature.this.iter().map(|this| (THIS.to_owned(), this)).chain(parameters) {
        let mut bytes = vec![0; layout.size];
        for (leaf, value) in builder.values(layout.placed(&name, 0).collect(), 0)? {
            store(&mut bytes, &leaf, value)?;
        }
        builder.input.arguments.push(bytes);
    }
    Some(builder.input)
}

const THIS: &str = "this";

fn store(bytes: &mut [u8], leaf: &Leaf, value: u64) -> Option<()> {
    bytes
        .get_mut(leaf.offset..leaf.offset + leaf.size)
        .map(|place| place.copy_from_slice(&value.to_le_bytes()[..leaf.size]))
}

struct Builder<'a> {
    types: &'a Types,
    given: &'a Choices,
    dice: Option<Dice<'a>>,
    input: Input,
}

impl Builder<'_> {
    fn choose(&mut self, path: &str, kind: &Kind, size: usize) -> u64 {
        let rolled = || self.dice.as_ref().map(|dice| dice.roll(path, kind, size));
        let value = self.given.get(path).copied().or_else(rolled).unwrap_or(0) & u64::MAX >> (64 - 8 * size);
        if value != 0 {
            self.input.choices.insert(path.to_owned(), value);
        }
        value
    }

    fn describe(&mut self, path: &str, text: String) {
        self.input.description.push((path.to_owned(), text));
    }

    fn length(&mut self, path: &str, element: &Layout) -> usize {
        let length = (self.choose(path, &Kind::Length, size_of::<u32>()) as usize)
            .min((MOST_ELEMENT_LEAVES / element.leaves.len().max(1)).max(2));
        self.describe(path, length.to_string());
        length
    }

    /// The value of each leaf, in the order in which to store them: where fields overlap, a bool must stay 0 or 1.
    fn values(&mut self, leaves: Vec<Leaf>, depth: usize) -> Option<Vec<(Leaf, u64)>> {
        let mut values = Vec::with_capacity(leaves.len());
        let mut leaves = leaves.into_iter().peekable();
        while let Some(leaf) = leaves.next() {
            let value = match (&leaf.kind, leaves.next_if(|next| next.kind == Kind::Length)) {
                (Kind::Pointer(Some(element)), Some(length)) => {
                    let count = self.length(&length.path, element);
                    let path = leaf.path.rsplit_once('.').map_or("", |(span, _)| span);
                    values.push((length, count as u64));
                    self.buffer(path, element, count, depth)?
                }
                // A span of unknown elements is empty.
                (_, Some(_)) => 0,
                _ => self.value(&leaf, depth)?,
            };
            values.push((leaf, value));
        }
        values.sort_by_key(|(leaf, _)| leaf.kind == Kind::Bool);
        Some(values)
    }

    fn value(&mut self, leaf: &Leaf, depth: usize) -> Option<u64> {
        let is_argument = depth == 0 && !leaf.path.contains(['.', '[']);
        let choice = self.choose(&leaf.path, &leaf.kind, leaf.size);
        match &leaf.kind {
            Kind::Object(class) => {
                let exists = leaf.path == THIS || choice != 0 && depth < DEEPEST;
                let alias = || self.alias(&leaf.path, |content| content.class() == Some(*class));
                let object = (choice == ALIAS && exists)
                    .then(alias)
                    .flatten()
                    .or_else(|| self.object(&leaf.path, *class, depth, exists));
                if object.is_none() && is_argument {
                    self.describe(&leaf.path, "null".to_owned());
                }
                object.or((leaf.path != THIS).then_some(0))
            }
            Kind::Pointer(Some(target)) => {
                let count = if leaf.path == THIS || target.is_struct { 1 } else { BUFFER_BYTES / target.size };
                let matches = |content: &Content| matches!(content, Content::Elements { class: None, element, count: 1.., .. } if element == target);
                (choice == ALIAS)
                    .then(|| self.alias(&leaf.path, matches))
                    .flatten()
                    .or_else(|| self.buffer(&leaf.path, target, count, depth))
            }
            Kind::Pointer(None) => (!is_argument).then_some(0),
            kind => {
                if choice != 0 || is_argument {
                    self.describe(&leaf.path, number_text(kind, leaf.size, choice));
                }
                Some(choice)
            }
        }
    }

    /// The latest block that may stand in for a new one.
    fn alias(&mut self, path: &str, matches: impl Fn(&Content) -> bool) -> Option<Address> {
        let block = self.input.heap.blocks.iter().rfind(|block| matches(&block.content))?;
        let (address, name) = (INPUTS.start + block.offset as u64, block.path.clone());
        self.describe(path, name);
        Some(address)
    }

    fn object(&mut self, path: &str, class: ClassHandle, depth: usize, exists: bool) -> Option<Address> {
        let mut content = Content::of(self.types, class, || 0).filter(|_| exists)?;
        match &mut content {
            Content::Elements { element, count, .. } => *count = self.length(&format!("{path}.Length"), element),
            Content::Instance(_) if path == THIS => {}
            Content::Instance(_) => self.describe(path, "new".to_owned()),
        }
        self.block(path, content, depth)
    }

    fn buffer(&mut self, path: &str, element: &Rc<Layout>, count: usize, depth: usize) -> Option<Address> {
        self.block(path, Content::Elements { class: None, start: 0, element: element.clone(), count }, depth)
    }

    fn block(&mut self, path: &str, content: Content, depth: usize) -> Option<Address> {
        let leaves = content.leaves(self.types, path);
        let offset = self.input.heap.allocate(self.types, content, path, &mut self.input.memory)?;
        for (leaf, value) in self.values(leaves, depth + 1)? {
            store(&mut self.input.memory[offset..], &leaf, value)?;
        }
        Some(INPUTS.start + offset as u64)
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
