//! The memory that the sandbox shares with us: a few areas at fixed addresses, with nothing mapped between them.

use std::fs::File;
use std::io;
use std::ops::Range;

use jit_ee::Address;
use memmap2::MmapMut;

use crate::os::sandbox::map_shared;
use crate::verify::machine::VECTOR_REGISTERS;

/// Far from small integers and from the addresses of a .NET process, so that both of those fault.
const FIRST_ADDRESS: Address = 0x2000_0000_0000;
/// The distance between areas, in the sandbox and in the sparse file behind them.
const SPACING: u64 = 16 << 20;
/// Beyond any 32-bit index, so that code which strays from an object faults, and does not read its own bytes.
const FAR: u64 = 1 << 40;

#[derive(Clone, Copy)]
pub struct Area {
    pub start: Address,
    pub size: usize,
    pub protection: i32,
    pub file_offset: u64,
}

const fn area(index: u64, size: usize, protection: i32) -> Area {
    let file_offset = index * SPACING;
    Area { start: FIRST_ADDRESS + file_offset, size, protection: libc::PROT_READ | protection, file_offset }
}

/// The stack of the signal handler, where the stopped code's registers are.
pub const SIGNALS: Area = area(0, 64 << 10, libc::PROT_WRITE);
pub const STACK: Area = area(1, 256 << 10, libc::PROT_WRITE);
/// The first [`space`] of the heap. Any word that points into it is taken for a pointer, so its address is one that a
/// few small fields side by side do not spell.
pub const HEAP: Area = Area { start: FIRST_ADDRESS + FAR + 0x9_D5B7_0000, ..area(2, SPACE_SIZE, libc::PROT_WRITE) };
pub const SPACES: usize = 16;
pub const SPACE_SIZE: usize = 64 << 10;
/// So that no 32-bit index leads from one space into another, whose contents depend on the number of collections.
pub const SPACE_DISTANCE: u64 = FAR / SPACES as u64;
/// Holds a copy of the runtime's data while one instruction accesses it.
pub const BOUNCE: Area = area(3, 4 << 10, libc::PROT_WRITE);
/// The one word that stands for the flag of every class, which says whether its constructor has run.
pub const INIT_FLAG: Address = BOUNCE.start + BOUNCE.size as u64 / 2;
pub const CELLS: Area = area(4, 256 << 10, 0);
pub const CODE: Area = area(5, 12 << 20, libc::PROT_EXEC);
const NEAR_AREAS: [Area; 5] = [SIGNALS, STACK, BOUNCE, CELLS, CODE];

/// A part of the heap. A collection moves an object to the same offset in another one.
#[inline]
pub fn space(number: usize) -> Area {
    let file_offset = HEAP.file_offset + (number * SPACE_SIZE) as u64;
    Area { start: HEAP.start + number as u64 * SPACE_DISTANCE, file_offset, ..HEAP }
}

/// The number of the space that `address` is in.
#[inline]
pub fn space_of(address: Address) -> Option<usize> {
    let position = address.wrapping_sub(HEAP.start);
    (position < FAR && position % SPACE_DISTANCE < SPACE_SIZE as u64).then_some((position / SPACE_DISTANCE) as usize)
}

pub fn areas() -> impl Iterator<Item = Area> {
    NEAR_AREAS.into_iter().chain((0..SPACES).map(space))
}

// Nothing is mapped at the following addresses, so code that reaches one stops.

/// Where the method under test returns to, and where its callees do.
pub const RETURN_ADDRESS: Address = FIRST_ADDRESS + 6 * SPACING;
pub const CALLEE_RETURN: Address = RETURN_ADDRESS + 16;
/// Addresses within reach of the code, which stand for recorded ones that are not.
pub const ALIASES: Range<Address> = FIRST_ADDRESS + 7 * SPACING..FIRST_ADDRESS + 8 * SPACING;
/// The code of every delegate that an input holds.
pub const DELEGATE_CODE: Address = RETURN_ADDRESS + 32;
/// Addresses for what the recorded process had, but the recording does not locate.
pub const MADE_UP: Address = FIRST_ADDRESS + 2 * FAR;
/// Stands for any pointer to a place from which its object has moved.
pub const STALE: Address = FIRST_ADDRESS + 3 * FAR;
/// Stands for any address in a frame that is gone.
pub const DEAD_FRAME: Address = STALE + 8;

impl Area {
    pub fn addresses(self) -> Range<Address> {
        self.start..self.start + self.size as u64
    }
}

/// Our view of the areas. The sandbox may have written anything, so every access is checked.
pub struct Memory(MmapMut);

impl Memory {
    pub fn new(file: &File) -> io::Result<Self> {
        file.set_len(CODE.file_offset + SPACING)?;
        map_shared(file).map(Self)
    }

    fn range(address: Address, size: usize, protection: i32) -> Option<Range<usize>> {
        let near = NEAR_AREAS.iter().find(|area| area.addresses().contains(&address)).copied();
        let area = near.or_else(|| space_of(address).map(space)).filter(|area| area.protection & protection != 0)?;
        let start = (area.file_offset + (address - area.start)) as usize;
        (size as u64 <= area.addresses().end - address).then(|| start..start + size)
    }

    pub fn read(&self, address: Address, size: usize) -> Option<&[u8]> {
        Self::range(address, size, libc::PROT_READ).map(|range| &self.0[range])
    }

    /// Memory that the sandbox could write too.
    pub fn writable(&mut self, address: Address, size: usize) -> Option<&mut [u8]> {
        Self::range(address, size, libc::PROT_WRITE).map(|range| &mut self.0[range])
    }

    pub fn write(&mut self, address: Address, bytes: &[u8]) -> Option<()> {
        self.writable(address, bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    /// A whole area, whatever the sandbox may do with it.
    pub fn area(&mut self, area: Area) -> &mut [u8] {
        &mut self.0[area.file_offset as usize..][..area.size]
    }

    pub fn word(&self, address: Address) -> Option<u64> {
        self.read(address, 8)?.try_into().ok().map(u64::from_le_bytes)
    }

    pub fn set_word(&mut self, address: Address, value: u64) -> Option<()> {
        self.write(address, &value.to_le_bytes())
    }

    pub fn vectors(&self, address: Address) -> Option<[u128; VECTOR_REGISTERS]> {
        let (vectors, _) = self.read(address, 16 * VECTOR_REGISTERS)?.as_chunks();
        Some(std::array::from_fn(|index| u128::from_le_bytes(vectors[index])))
    }
}
