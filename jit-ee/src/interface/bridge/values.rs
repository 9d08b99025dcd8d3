//! Translating the arguments and the results of a call.

use std::mem::MaybeUninit;

use super::Bridge;
use crate::interface::layouts::Content;
use crate::interface::own::MAX_PARAMETERS;
use crate::interface::translation::{MAX_STRUCT_SIZE, Route, Way};
use crate::interface::{Arguments, Passing, Shape, Struct, Translation};
use crate::{AccessType, Address, ConstLookup, Helper, unwind};

/// Holds any struct of any version.
#[repr(C, align(16))]
pub(super) struct Room([u8; MAX_STRUCT_SIZE]);

impl Room {
    pub(super) const EMPTY: Self = Self([0; _]);

    pub(super) fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr()
    }
}

impl Bridge<'_> {
    /// The arguments for the far end of `route`, some of which point into `rooms`.
    ///
    /// # Safety
    /// `arguments` must be those of its near end.
    pub(super) unsafe fn pass(
        &self,
        route: &Route,
        arguments: &Arguments,
        rooms: &mut [MaybeUninit<Room>; MAX_PARAMETERS],
    ) -> Arguments {
        let translation = self.translation;
        let mut passed = Arguments::default();
        for ((foreign, parameter), room) in route.parameters.iter().enumerate().zip(rooms) {
            let (from, to) = self.way.ends(parameter.native, foreign);
            let argument = arguments[from];
            passed[to] = match parameter.shape {
                _ if parameter.is_cell => room.write(Room::EMPTY).start() as u64,
                Shape::Struct(of, passing) if argument != 0 && !translation.structs[of as usize].is_plain => {
                    let room = room.write(Room::EMPTY).start();
                    if passing != Passing::Out {
                        // SAFETY: the caller vouches for the argument.
                        unsafe { translation.convert(of, self.way, argument as *const u8, room) };
                    }
                    room as u64
                }
                shape => translation.number(shape, self.way, argument).unwrap_or_else(|| unwind::throw()),
            };
        }
        passed
    }

    /// Fills the outputs among `arguments` from those among `passed`, and gives the near end's result.
    ///
    /// # Safety
    /// `passed` must come from [`Self::pass`] of `arguments`, and `result` from the far end.
    pub(super) unsafe fn bring_back(
        &self,
        route: &Route,
        arguments: &Arguments,
        passed: &Arguments,
        result: u64,
    ) -> u64 {
        let translation = self.translation;
        let way = self.way.back();
        // SAFETY: the caller vouches for the pointers.
        unsafe {
            let mut result = match route.result {
                Shape::Struct(Struct::PatchpointInfo, _) if result != 0 => self.patchpoint_info(result as *const u8),
                shape => translation.number(shape, way, result).unwrap_or(0),
            };
            for (foreign, parameter) in route.parameters.iter().enumerate() {
                let (near, far) = self.way.ends(parameter.native, foreign);
                let output = arguments[near] as *mut u8;
                let filled = passed[far] as *mut u8;
                match parameter.shape {
                    _ if parameter.is_cell => result = convert_cell(way, filled, output, result),
                    Shape::Struct(of, Passing::Out | Passing::InOut) if output != filled => {
                        translation.convert(of, way, filled, output);
                    }
                    _ => {}
                }
            }
            result
        }
    }

    /// # Safety
    /// `info` must be a `PatchpointInfo` of the far end.
    unsafe fn patchpoint_info(&self, info: *const u8) -> u64 {
        let Translation { structs, local_count: [native_count, foreign_count], .. } = self.translation;
        let of = Struct::PatchpointInfo;
        let way = self.way.back();
        let (header, new_header) = way.ends(of.size(), structs[of as usize].foreign_size);
        // SAFETY: the header says how many locals follow it, and the copy has room for both.
        unsafe {
            let count = info.add(*way.ends(native_count, foreign_count).0).cast::<u32>().read_unaligned();
            let locals = std::slice::from_raw_parts(info.add(header), count as usize * size_of::<u32>());
            let mut copy = [&Room::EMPTY.0[..new_header], locals].concat();
            self.translation.convert(of, way, info, copy.as_mut_ptr());
            self.kept.borrow_mut().push_mut(copy).as_ptr() as u64
        }
    }
}

/// Changes between a native `ConstLookup`, and a foreign result with its cell. Gives the result.
///
/// # Safety
/// `from` must be readable, and `to` null or writable.
unsafe fn convert_cell(way: Way, from: *const u8, to: *mut u8, result: u64) -> u64 {
    // SAFETY: the caller vouches for both.
    unsafe {
        if way == Way::ToNative {
            let lookup = match from.cast::<Address>().read() {
                0 => ConstLookup { access: AccessType::VALUE, address: result },
                cell => ConstLookup { access: AccessType::POINTER, address: cell },
            };
            to.cast::<ConstLookup>().as_mut().into_iter().for_each(|output| *output = lookup);
            return 0;
        }
        let ConstLookup { access, address } = from.cast::<ConstLookup>().read();
        let (value, cell) = if access == AccessType::VALUE { (address, 0) } else { (0, address) };
        to.cast::<Address>().as_mut().into_iter().for_each(|output| *output = cell);
        value
    }
}

impl Translation {
    /// Nothing for a helper or an instruction set that the other version lacks.
    fn number(&self, shape: Shape, way: Way, value: u64) -> Option<u64> {
        match shape {
            Shape::Helper => self.helpers.translate(way, value as u32).map(u64::from),
            Shape::Isa => self.sets.numbering.translate(way, value as u32).map(u64::from),
            _ => Some(value),
        }
    }

    /// Copies the fields that both versions have.
    ///
    /// # Safety
    /// `from` and `to` must each have the size of the struct in its version.
    pub(in crate::interface) unsafe fn convert(&self, of: Struct, way: Way, from: *const u8, to: *mut u8) {
        for (field, foreign) in &self.structs[of as usize].fields {
            let (from_offset, to_offset) = way.ends(field.offset, *foreign);
            // SAFETY: each field was found to lie within its struct.
            unsafe {
                let source = from.add(from_offset);
                let destination = to.add(to_offset);
                match field.content {
                    Content::Bytes => destination.copy_from_nonoverlapping(source, field.size),
                    // The runtime leaves a helper unwritten where none applies.
                    Content::Helper => {
                        map(source, destination, |it| self.helpers.translate(way, it).unwrap_or(Helper::UNDEF.0));
                    }
                    Content::Flags => map(source, destination, |it: u64| self.flags.translate(way, it.into()) as u64),
                    Content::Sets => map(source, destination, |it| self.sets.translate(way, it)),
                    Content::Arm { is_runtime, .. } if is_runtime != (from.read() != 0) => {}
                    Content::Nested(nested) | Content::Arm { arm: nested, .. } => {
                        self.convert(nested, way, source, destination);
                    }
                }
            }
        }
    }
}

/// # Safety
/// Both must have room for a `T`.
unsafe fn map<T>(from: *const u8, to: *mut u8, change: impl FnOnce(T) -> T) {
    // SAFETY: the caller vouches for it.
    unsafe { to.cast::<T>().write_unaligned(change(from.cast::<T>().read_unaligned())) }
}
