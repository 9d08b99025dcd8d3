//! Questions as bytes: the question's number, then the inputs that the answer depends on.
//!
//! A JIT asks hundreds of questions for each method, and a replay finds nearly all by their hash alone. So that is
//! computed a word at a time as the inputs go by, and inlined: for most questions no loop, call or store remains.

use bumpalo::Bump;

use super::Argument;
use crate::types::*;
use crate::{Question, Role};

/// Marks the method being compiled in place of `METHOD_BEING_COMPILED`. Handles are aligned, so none has this bit.
const ROOT_CONTEXT: u64 = 2;

const WORD: usize = size_of::<u64>();
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// Holds any key but those with long lists of type arguments or of profile probes.
pub(crate) type KeyBuffer = [[u8; WORD]; 16];

/// A question that is being asked.
pub struct Key<'k> {
    /// The bytes, and then zeros.
    words: &'k [[u8; WORD]],
    length: usize,
    hash: u64,
    pub(crate) is_shareable: bool,
}

/// A key so far. Its address is never taken, so it lives in registers.
pub(crate) struct KeyWriter<'k> {
    /// Words for which there is no room are only counted.
    words: &'k mut [[u8; WORD]],
    unfinished_word: u64,
    length: usize,
    hash: u64,
    root: MethodHandle,
    is_shareable: bool,
}

impl<'k> KeyWriter<'k> {
    #[inline(always)]
    fn write(question: Question, root: MethodHandle, inputs: &impl Input, words: &'k mut [[u8; WORD]]) -> Self {
        let is_shareable = question.role() == Role::Shared;
        let mut writer = Self { words, unfinished_word: 0, length: 0, hash: GOLDEN_RATIO, root, is_shareable };
        (question as u8, inputs).add_to(&mut writer);
        if !writer.length.is_multiple_of(WORD) {
            writer.finish_word();
        }
        writer
    }

    #[inline(always)]
    fn push<const N: usize>(&mut self, bytes: [u8; N]) {
        let mut word = [0; WORD];
        word[..N].copy_from_slice(&bytes);
        let shifted = u128::from(u64::from_le_bytes(word)) << (8 * (self.length % WORD));
        self.unfinished_word |= shifted as u64;
        if self.length % WORD + N >= WORD {
            self.finish_word();
            self.unfinished_word = (shifted >> u64::BITS) as u64;
        }
        self.length += N;
    }

    #[inline(always)]
    fn finish_word(&mut self) {
        if let Some(word) = self.words.get_mut(self.length / WORD) {
            *word = self.unfinished_word.to_le_bytes();
        }
        self.hash = mix(self.hash, self.unfinished_word);
    }
}

impl<'k> Key<'k> {
    pub(crate) fn new(
        question: Question,
        root: MethodHandle,
        inputs: &impl Input,
        buffer: &'k mut KeyBuffer,
        arena: &'k Bump,
    ) -> Self {
        let mut words = &mut buffer[..];
        loop {
            let KeyWriter { length, hash, is_shareable, .. } = KeyWriter::write(question, root, inputs, words);
            let count = length.div_ceil(WORD);
            if count <= words.len() {
                return Self { words: &words[..count], length, hash, is_shareable };
            }
            words = arena.alloc_slice_fill_default(count);
        }
    }

    /// The [`hash`](Self::hash) that the key would have.
    #[inline(always)]
    pub(crate) fn hash_for(question: Question, root: MethodHandle, inputs: &impl Input) -> u64 {
        KeyWriter::write(question, root, inputs, &mut []).hash
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.words.as_flattened()[..self.length]
    }

    /// Whether the answer is true for other compiles too.
    pub fn is_shareable(&self) -> bool {
        self.is_shareable
    }

    /// Stands for the key in memory, though never in a collection. Among the few hundred keys of a context, two have
    /// the same hash by chance once in 10^14 contexts.
    #[inline]
    pub fn hash(&self) -> u64 {
        self.hash
    }

    /// The [`hash`](Self::hash) of the key with these bytes.
    #[inline]
    pub fn hash_of(bytes: &[u8]) -> u64 {
        let (whole, rest) = bytes.as_chunks();
        let last = (!rest.is_empty()).then(|| last_word(bytes));
        whole.iter().copied().map(u64::from_le_bytes).chain(last).fold(GOLDEN_RATIO, mix)
    }
}

/// The bytes after the last whole word, of which there must be some.
#[inline]
fn last_word(bytes: &[u8]) -> u64 {
    match bytes.last_chunk() {
        Some(last) => u64::from_le_bytes(*last) >> (8 * (WORD - bytes.len() % WORD)),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * u128::from(GOLDEN_RATIO);
    product as u64 ^ (product >> u64::BITS) as u64
}

/// An input of a question.
pub(crate) trait Input {
    fn add_to(&self, key: &mut KeyWriter);

    /// Adds what a reader needs in order to recognise the question.
    fn describe(&self, arguments: &mut Vec<Argument>);
}

/// Implements `Input` for types that convert to bytes and to one argument.
macro_rules! inputs {
    ($($($ty:ty)*: |$value:ident| $bytes:expr, $argument:expr;)*) => {$($(
        impl Input for $ty {
            #[inline(always)]
            fn add_to(&self, key: &mut KeyWriter) {
                let $value = *self;
                key.push($bytes);
            }

            fn describe(&self, arguments: &mut Vec<Argument>) {
                let $value = *self;
                arguments.push($argument);
            }
        }
    )*)*};
}

inputs! {
    u8 u32 u64 i32 usize: |value| value.to_le_bytes(), Argument::Number(value as u64);
    bool: |value| [u8::from(value)], Argument::Flag(value);
    MethodHandle: |value| value.0.to_le_bytes(), Argument::Method(value);
    ClassHandle: |value| value.0.to_le_bytes(), Argument::Class(value);
    FieldHandle: |value| value.0.to_le_bytes(), Argument::Field(value);
    ModuleHandle ArgList: |value| value.0.to_le_bytes(), Argument::Number(value.0);
    TokenKind BuiltinClass Helper Isa PgoKind JitResult:
        |value| value.0.to_le_bytes(), Argument::Number(value.0 as u64);
    CallInfoFlags: |value| value.bits().to_le_bytes(), Argument::Number(value.bits().into());
    // These two are hints that the runtime does not look at.
    AccessFlags: |value| value.difference(AccessFlags::THIS | AccessFlags::NON_NULL).bits().to_le_bytes(),
        Argument::Number(value.bits().into());
}

impl Input for ContextHandle {
    #[inline(always)]
    fn add_to(&self, key: &mut KeyWriter) {
        let context = if *self == Self::METHOD_BEING_COMPILED { key.root.0 | ROOT_CONTEXT } else { self.0 };
        context.add_to(key);
    }

    fn describe(&self, arguments: &mut Vec<Argument>) {
        arguments.push((*self).into());
    }
}

/// The context that a key holds as `word`, with the method being compiled under its own handle.
pub(crate) fn recorded_context(word: u64) -> ContextHandle {
    ContextHandle(word & !ROOT_CONTEXT)
}

impl Input for ObjectHandle {
    #[inline(always)]
    fn add_to(&self, key: &mut KeyWriter) {
        key.is_shareable &= !self.is_movable();
        self.0.add_to(key);
    }

    fn describe(&self, arguments: &mut Vec<Argument>) {
        self.0.describe(arguments);
    }
}

impl Input for ResolvedToken {
    #[inline(always)]
    fn add_to(&self, key: &mut KeyWriter) {
        (self.context, self.scope, self.token, self.kind).add_to(key);
        // A token names a method or a field, never both.
        (self.class, self.method.0 | self.field.0).add_to(key);
    }

    fn describe(&self, arguments: &mut Vec<Argument>) {
        arguments.push(self.into());
    }
}

impl Input for SigInfo<'_> {
    #[inline(always)]
    fn add_to(&self, key: &mut KeyWriter) {
        (self.blob, self.scope, self.class_instantiation(), self.method_instantiation()).add_to(key);
        if self.blob == 0 {
            self.token.add_to(key);
        }
    }

    fn describe(&self, arguments: &mut Vec<Argument>) {
        (self.blob, self.class_instantiation(), self.method_instantiation()).describe(arguments);
    }
}

impl Input for PgoSchema {
    fn add_to(&self, key: &mut KeyWriter) {
        (self.kind, self.il_offset, self.count, self.other).add_to(key);
    }

    fn describe(&self, arguments: &mut Vec<Argument>) {
        self.il_offset.describe(arguments);
    }
}

impl<T: Input + ?Sized> Input for &T {
    #[inline(always)]
    fn add_to(&self, key: &mut KeyWriter) {
        T::add_to(self, key);
    }

    fn describe(&self, arguments: &mut Vec<Argument>) {
        T::describe(self, arguments);
    }
}

impl<T: Input> Input for Option<T> {
    #[inline(always)]
    fn add_to(&self, key: &mut KeyWriter) {
        self.as_slice().add_to(key);
    }

    fn describe(&self, arguments: &mut Vec<Argument>) {
        self.as_slice().describe(arguments);
    }
}

impl<T: Input> Input for [T] {
    #[inline(always)]
    fn add_to(&self, key: &mut KeyWriter) {
        for item in self {
            true.add_to(key);
            item.add_to(key);
        }
        false.add_to(key);
    }

    fn describe(&self, arguments: &mut Vec<Argument>) {
        self.iter().for_each(|item| item.describe(arguments));
    }
}

impl Input for () {
    fn add_to(&self, _: &mut KeyWriter) {}

    fn describe(&self, _: &mut Vec<Argument>) {}
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Input),*> Input for ($($part,)*) {
            #[inline(always)]
            fn add_to(&self, key: &mut KeyWriter) {
                $(self.$index.add_to(key);)*
            }

            fn describe(&self, arguments: &mut Vec<Argument>) {
                $(self.$index.describe(arguments);)*
            }
        }
    )*};
}

tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_its_inputs_end_to_end_at_any_length() {
        for count in 0..40 {
            let numbers: Vec<u32> = (0..count).map(|index| 0x8182_8384 + index).collect();
            let inputs = (&numbers[..], u64::MAX - 1);
            let mut buffer = KeyBuffer::default();
            let arena = Bump::new();
            let key = Key::new(Question::getJitFlags, MethodHandle::NULL, &inputs, &mut buffer, &arena);
            let mut bytes = vec![Question::getJitFlags as u8];
            bytes.extend(numbers.iter().flat_map(|number| [1].into_iter().chain(number.to_le_bytes())));
            bytes.extend([0].into_iter().chain((u64::MAX - 1).to_le_bytes()));
            assert_eq!((key.bytes(), key.hash()), (&bytes[..], Key::hash_of(&bytes)));
            assert_eq!(key.hash(), Key::hash_for(Question::getJitFlags, MethodHandle::NULL, &inputs));
            for position in 0..bytes.len() {
                let mut other = bytes.clone();
                other[position] ^= 0x80;
                assert_ne!(key.hash(), Key::hash_of(&other));
            }
        }
    }
}
