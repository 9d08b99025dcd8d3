//! A stream of bits, with the variable-length numbers of the format.

/// Fills each byte from its lowest bit.
pub struct Bits {
    bytes: Vec<u8>,
    word: u64,
    filled: u32,
}

impl Bits {
    #[inline]
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), word: 0, filled: 0 }
    }

    /// `value` must fit in `count` bits, at most 32.
    #[inline(always)]
    pub fn put(&mut self, value: u64, count: u32) {
        self.word |= value << self.filled;
        self.filled += count;
        if self.filled >= 32 {
            self.bytes.extend_from_slice(&(self.word as u32).to_le_bytes());
            self.word >>= 32;
            self.filled -= 32;
        }
    }

    /// Like [`Self::put`], for up to 64 bits.
    #[inline(always)]
    pub fn put_wide(&mut self, value: u64, count: u32) {
        if count <= 32 { self.put(value, count) } else { self.put_halves(value, count) }
    }

    #[inline(never)]
    fn put_halves(&mut self, value: u64, count: u32) {
        self.put(value & u64::from(u32::MAX), 32);
        self.put(value >> 32, count - 32);
    }

    #[inline]
    pub fn flag(&mut self, set: bool) -> bool {
        self.put(set.into(), 1);
        set
    }

    #[inline(always)]
    pub fn unsigned(&mut self, mut value: u32, base: u32) {
        while value >> base != 0 {
            self.put(u64::from(value & ((1 << base) - 1) | 1 << base), base + 1);
            value >>= base;
        }
        self.put(value.into(), base + 1);
    }

    #[inline(always)]
    pub fn signed(&mut self, mut value: i32, base: u32) {
        loop {
            let more = !matches!(value >> (base - 1), 0 | -1);
            self.put((value & ((1 << base) - 1) | i32::from(more) << base) as u64, base + 1);
            if !more {
                return;
            }
            value >>= base;
        }
    }

    pub fn len(&self) -> u32 {
        self.bytes.len() as u32 * 8 + self.filled
    }

    #[inline]
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.finish();
        self.bytes
    }

    /// Flushes the last bits. Nothing may be written afterwards.
    #[inline]
    pub fn finish(&mut self) -> &[u8] {
        let length = self.len().div_ceil(8) as usize;
        self.bytes.extend_from_slice(&(self.word as u32).to_le_bytes());
        self.bytes.truncate(length);
        &self.bytes
    }
}
