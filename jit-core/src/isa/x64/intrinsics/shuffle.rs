//! The portable shuffles, from x64's permutations within 128-bit blocks and across them.

use crate::ir::{Type, Value};
use crate::isa::Features;
use crate::simd::{Lane, Meaning, Vectors};

/// The bytes within which most of AVX's shuffles stay.
const BLOCK: usize = 16;
const DWORD: usize = 4;
/// A `pshufb` index that gives zero.
const NO_BYTE: u64 = 0x80;
const SWAP_BLOCKS: u8 = 1;

/// [`Meaning::Shuffle`], on lanes of unsigned integers.
pub fn shuffle(v: &mut Vectors, vector: Value, indices: Value) -> Option<Value> {
    let Some(sources) = v.constant_indices(indices) else { return by_variable(v, vector, indices) };
    let lanes_in_block = BLOCK / v.lane.size() as usize;
    let crosses = |(lane, source): (usize, &Option<usize>)| {
        source.is_some_and(|source| source / lanes_in_block != lane / lanes_in_block)
    };
    if sources.iter().enumerate().any(crosses)
        && let Some(moved) = in_one_instruction(v, vector, indices)
    {
        if sources.iter().all(Option::is_some) {
            return Some(moved);
        }
        let (size, lane) = (v.size, v.lane);
        let kept = v.function().vector_of_lanes(size, lane, |lane| sources[lane].map_or(0, |_| u64::MAX));
        return v.op(Meaning::And, &[moved, kept]);
    }
    (v.lane == Lane::U8).then(|| bytes_by_constant(v, vector, &sources))?
}

fn by_variable(v: &mut Vectors, vector: Value, indices: Value) -> Option<Value> {
    if (v.size, v.lane) == (Type::V128, Lane::U8) {
        // Saturation sets the top bit of exactly the indices that are out of range.
        let bias = v.splat(NO_BYTE - BLOCK as u64);
        return v.op(Meaning::AddSaturate, &[indices, bias]).and_then(|indices| within_blocks(v, vector, indices));
    }
    let moved = permute(v, vector, indices)?;
    let count = v.splat(v.count() as u64);
    let in_range = v.op(Meaning::Greater, &[count, indices])?;
    v.op(Meaning::And, &[moved, in_range])
}

/// [`Meaning::ShuffleNative`], on lanes of unsigned integers.
pub fn permute(v: &mut Vectors, vector: Value, indices: Value) -> Option<Value> {
    if let Some(moved) = in_one_instruction(v, vector, indices) {
        return Some(moved);
    }
    match (v.lane, v.size) {
        (Lane::U8, Type::V256) => {
            let swapped = swap_blocks(v, vector)?;
            let choices = [within_blocks(v, swapped, indices)?, within_blocks(v, vector, indices)?];
            let own_block = v.function().vector_of_lanes(Type::V256, Lane::U8, |byte| (byte & BLOCK) as u64);
            let block_bit = v.splat(BLOCK as u64);
            let wanted_block = v.op(Meaning::And, &[indices, block_bit])?;
            let is_near = v.op(Meaning::Equal, &[wanted_block, own_block])?;
            v.op(Meaning::Select, &[is_near, choices[1], choices[0]])
        }
        (Lane::U16 | Lane::U64, _) => {
            // Lane i is the halves 2i and 2i + 1.
            let half = Lane::unsigned(v.lane.size() / 2);
            let bits = half.size() * u8::BITS;
            let low = v.op(Meaning::Add, &[indices, indices])?;
            let high = v.op_at(Meaning::ShiftLeft, &[low], bits as u8)?;
            let one = v.splat(1 << bits);
            let halves = v.op(Meaning::Or, &[low, high]).and_then(|both| v.op(Meaning::Or, &[both, one]))?;
            permute(&mut v.with_lane(half), vector, halves)
        }
        _ => None,
    }
}

fn in_one_instruction(v: &mut Vectors, vector: Value, indices: Value) -> Option<Value> {
    let size = v.size;
    match (v.lane, size) {
        (Lane::U8, Type::V128) => within_blocks(v, vector, indices),
        (Lane::U32, Type::V128) => v.with_lane(Lane::F32).named("PermuteVar", "vv", &[vector, indices], 0, size),
        (Lane::U64, Type::V128) => None,
        (Lane::U8, _) if !v.target.has(Features::VBMI) => None,
        // The row has an instruction for every lane type.
        _ => v.named("PermuteVar8x32", "vv", &[vector, indices], 0, size),
    }
}

fn within_blocks(v: &mut Vectors, bytes: Value, indices: Value) -> Option<Value> {
    let size = v.size;
    v.named("Shuffle", "vv", &[bytes, indices], 0, size)
}

fn swap_blocks(v: &mut Vectors, vector: Value) -> Option<Value> {
    (v.size == Type::V256).then(|| v.named("Permute2x128", "vvi", &[vector, vector], SWAP_BLOCKS, Type::V256))?
}

/// The immediate of `pshufd`, if every block moves whole doublewords of its own in the same way.
fn dword_pattern(sources: &[Option<usize>]) -> Option<u8> {
    let picked = |dword: usize| sources[dword * DWORD].unwrap_or(0) % BLOCK / DWORD;
    let expected = |byte: usize| byte / BLOCK * BLOCK + picked(byte % BLOCK / DWORD) * DWORD + byte % DWORD;
    let fits = sources.iter().enumerate().all(|(byte, &source)| source == Some(expected(byte)));
    fits.then(|| (0..BLOCK / DWORD).map(|dword| (picked(dword) as u8) << (2 * dword)).sum())
}

fn bytes_by_constant(v: &mut Vectors, bytes: Value, sources: &[Option<usize>]) -> Option<Value> {
    let size = v.size;
    if let Some(pattern) = dword_pattern(sources) {
        return v.with_lane(Lane::U32).named("Shuffle", "vi", &[bytes], pattern, size);
    }
    let near = |byte: usize| sources[byte].filter(|source| source / BLOCK == byte / BLOCK);
    let far = |byte: usize| sources[byte].filter(|source| source / BLOCK != byte / BLOCK);
    let pick = |v: &mut Vectors, from: Value, source: &dyn Fn(usize) -> Option<usize>| {
        let control = |byte| source(byte).map_or(NO_BYTE, |source| (source % BLOCK) as u64);
        let control = v.function().vector_of_lanes(size, Lane::U8, control);
        within_blocks(v, from, control)
    };
    if (0..sources.len()).all(|byte| far(byte).is_none()) {
        return pick(v, bytes, &near);
    }
    let swapped = swap_blocks(v, bytes)?;
    let parts = [pick(v, bytes, &near)?, pick(v, swapped, &far)?];
    v.op(Meaning::Or, &parts)
}
