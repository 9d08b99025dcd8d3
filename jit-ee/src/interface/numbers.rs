//! A version's numbers for helpers, flags and instruction sets, and the numbers under which those are stored.
//!
//! What the native version has too is stored under its native number, and the rest under numbers that it leaves free.

use rustc_hash::FxHashMap;

use super::own::lasting_hash;
use super::translation::Way;
use super::{Description, Numbers, same_name};
use crate::{CompileFlags, Helper, Isa};

/// Set in the stored flags if the runtime set one that its description does not name.
pub const UNDESCRIBED_FLAG: CompileFlags = CompileFlags::from_bits_retain(1 << (u64::BITS - 1));
/// The same for instruction sets.
pub const UNDESCRIBED_SET: Isa = Isa(u128::BITS - 1);

const OWN_HELPER: u32 = 1 << 31;
const FIRST_OWN_FLAG: u32 = 40;
const FIRST_OWN_SET: u32 = 64;

pub(super) fn own_helper(name: &str) -> Helper {
    Helper(OWN_HELPER | lasting_hash(name))
}

pub(super) fn helper_named(name: &str) -> Helper {
    (0..Helper::COUNT).map(Helper).find(|helper| helper.name() == Some(name)).unwrap_or_else(|| own_helper(name))
}

fn native_set(name: &str) -> Option<u32> {
    (0..FIRST_OWN_SET).find(|&number| Isa(number).name().is_some_and(|ours| same_name(ours, name)))
}

fn native_flag(name: &str) -> Option<u32> {
    let (_, flag) = CompileFlags::all().iter_names().find(|(ours, _)| same_name(ours, name))?;
    Some(flag.bits().trailing_zeros())
}

/// Each bit's name, its number in the version, and its stored number.
fn stored_bits(
    bits: &Numbers,
    native: fn(&str) -> Option<u32>,
    first_own: u32,
) -> impl Iterator<Item = (&str, u32, u32)> {
    // Collections hold the stored numbers, so those must not depend on the order in which a description lists the bits.
    let mut bits = Vec::from_iter(bits);
    bits.sort_by_key(|(_, number)| number);
    let mut own = first_own..;
    bits.into_iter().filter_map(move |(name, number)| Some((&**name, *number, native(name).or_else(|| own.next())?)))
}

pub(super) fn stored_sets(sets: &Numbers) -> impl Iterator<Item = (&str, u32, u32)> {
    stored_bits(sets, native_set, FIRST_OWN_SET)
}

/// Numbers that correspond one to one.
pub(super) struct Numbering {
    to_native: FxHashMap<u32, u32>,
    to_foreign: FxHashMap<u32, u32>,
}

impl Numbering {
    fn new<'a>(numbers: impl Iterator<Item = (&'a str, u32, u32)>) -> Result<Self, String> {
        let mut numbering = Self { to_native: FxHashMap::default(), to_foreign: FxHashMap::default() };
        for (name, foreign, native) in numbers {
            if numbering.to_native.insert(foreign, native).or(numbering.to_foreign.insert(native, foreign)).is_some() {
                return Err(format!("{name} or its number, {foreign}, is listed twice"));
            }
        }
        Ok(numbering)
    }

    pub(super) fn of_helpers(description: &Description) -> Result<Self, String> {
        Self::new(description.helpers.iter().map(|(name, number)| (&**name, *number, helper_named(name).0)))
    }

    pub(super) fn translate(&self, way: Way, number: u32) -> Option<u32> {
        way.ends(&self.to_foreign, &self.to_native).0.get(&number).copied()
    }
}

/// The numbering of the bits of a set.
pub(super) struct Bits {
    pub(super) numbering: Numbering,
    undescribed: u128,
    /// The stored bit of each group, and those of its parts.
    groups: Vec<(u128, u128)>,
}

impl Bits {
    /// The last of `width` bits marks what is not described.
    fn new(bits: &[(&str, u32, u32)], width: u32) -> Result<Self, String> {
        if let Some((name, ..)) = bits.iter().find(|(_, number, stored)| *number >= width || *stored >= width - 1) {
            return Err(format!("there is no room for {name} among {width} bits"));
        }
        Ok(Self { numbering: Numbering::new(bits.iter().copied())?, undescribed: 1 << (width - 1), groups: Vec::new() })
    }

    pub(super) fn of_flags(description: &Description) -> Result<Self, String> {
        Self::new(&Vec::from_iter(stored_bits(&description.flags, native_flag, FIRST_OWN_FLAG)), u64::BITS)
    }

    pub(super) fn of_sets(description: &Description) -> Result<Self, String> {
        let sets = Vec::from_iter(stored_sets(&description.instruction_sets));
        let mut bits = Self::new(&sets, u128::BITS)?;
        let stored = |wanted: &str| sets.iter().find(|(name, ..)| same_name(name, wanted)).map(|set| 1u128 << set.2);
        for (name, parts) in &description.groups {
            let whole = native_set(name).filter(|_| stored(name).is_none());
            let whole = whole.ok_or_else(|| format!("the group {name} must be a native set that the version lacks"))?;
            let parts = parts.iter().map(|part| stored(part).ok_or_else(|| format!("{part} is no instruction set")));
            bits.groups.push((1 << whole, Result::<Vec<_>, _>::from_iter(parts)?.iter().fold(0, |all, it| all | it)));
        }
        Ok(bits)
    }

    /// A group is stored as present if any part is. So taking a group away, or adding one, does the same to its parts.
    pub(super) fn translate(&self, way: Way, mut bits: u128) -> u128 {
        if way == Way::ToForeign {
            for &(whole, parts) in &self.groups {
                match (bits & whole, bits & parts) {
                    (0, _) => bits &= !parts,
                    (_, 0) => bits |= parts,
                    _ => {}
                }
            }
        }
        let lost = if way == Way::ToNative { self.undescribed } else { 0 };
        let members = (0..u128::BITS).filter(|bit| bits >> bit & 1 != 0);
        let translated = members.map(|bit| self.numbering.translate(way, bit).map_or(lost, |bit| 1 << bit));
        let translated = translated.fold(0, |all, bit| all | bit);
        let wholes = self.groups.iter().filter(|(_, parts)| way == Way::ToNative && translated & parts != 0);
        wholes.fold(translated, |all, (whole, _)| all | whole)
    }
}
