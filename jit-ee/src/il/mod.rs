//! Reading IL, one instruction at a time, without allocating.

mod opcodes;

pub use opcodes::{Opcode, OperandKind};

const TWO_BYTE_PREFIX: u8 = 0xFE;

/// One instruction. Prefixes are instructions of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub offset: u32,
    /// The offset of the following instruction.
    pub next: u32,
    /// An integer, index or token; a float's bits; a branch's target offset; or a switch's number of cases.
    pub operand: i64,
}

/// Why IL cannot be read, with the offset of the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IlError {
    CutOff(u32),
    UnknownOpcode(u32),
    BranchOutside(u32),
}

impl std::fmt::Display for IlError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::CutOff(offset) => write!(f, "the IL ends within the instruction at IL_{offset:04x}"),
            Self::UnknownOpcode(offset) => write!(f, "unknown opcode at IL_{offset:04x}"),
            Self::BranchOutside(offset) => write!(f, "the branch at IL_{offset:04x} leaves the method"),
        }
    }
}

impl std::error::Error for IlError {}

impl Instruction {
    #[inline]
    pub fn token(&self) -> crate::Token {
        self.operand as u32
    }

    /// A branch's target, which lies within the IL.
    #[inline]
    pub fn target(&self) -> u32 {
        self.operand as u32
    }

    /// The constant of an `ldc.r4` or `ldc.r8`.
    #[inline]
    pub fn float(&self) -> f64 {
        match self.opcode {
            Opcode::LdcR4 => f32::from_bits(self.operand as u32).into(),
            _ => f64::from_bits(self.operand as u64),
        }
    }

    /// The targets of a `switch` that was decoded from `il`, which lie within it.
    pub fn switch_targets<'a>(&self, il: &'a [u8]) -> impl ExactSizeIterator<Item = u32> + Clone + use<'a> {
        let next = self.next;
        let (table, _) = il[next as usize - 4 * self.operand as usize..next as usize].as_chunks();
        table.iter().map(move |distance| next.wrapping_add_signed(i32::from_le_bytes(*distance)))
    }
}

/// Decodes the instruction at `offset`.
#[inline(always)]
pub fn decode(il: &[u8], offset: u32) -> Result<Instruction, IlError> {
    let common = |opcode, length: u32, operand| Ok(Instruction { opcode, offset, next: offset + length, operand });
    let rest = il.get(offset as usize..).unwrap_or_default();
    if let [code, operand @ ..] = rest {
        match opcodes::BY_CODE[usize::from(*code)] {
            Some((opcode, OperandKind::None)) => return common(opcode, 1, 0),
            Some((opcode, OperandKind::Token)) if let Some(token) = operand.first_chunk() => {
                return common(opcode, 5, u32::from_le_bytes(*token).into());
            }
            Some((opcode, OperandKind::U8)) if let [number, ..] = *operand => return common(opcode, 2, number.into()),
            Some((opcode, OperandKind::ShortBranch)) if let [distance, ..] = *operand => {
                let target = i64::from(offset) + 2 + i64::from(distance as i8);
                if (target as usize) < il.len() {
                    return common(opcode, 2, target);
                }
            }
            _ => {}
        }
    }
    // Taking it apart keeps the common cases' results in registers.
    let Instruction { opcode, next, operand, .. } = decode_any(il, offset)?;
    Ok(Instruction { opcode, offset, next, operand })
}

#[inline(never)]
fn decode_any(il: &[u8], offset: u32) -> Result<Instruction, IlError> {
    let mut cursor = Cursor { il, offset, next: offset as usize };
    let code = match cursor.take()? {
        [TWO_BYTE_PREFIX] => 0x100 + usize::from(u8::from_le_bytes(cursor.take()?)),
        [code] => code.into(),
    };
    let (opcode, kind) = opcodes::BY_CODE.get(code).copied().flatten().ok_or(IlError::UnknownOpcode(offset))?;
    let operand = match kind {
        OperandKind::None => 0,
        OperandKind::U8 => u8::from_le_bytes(cursor.take()?).into(),
        OperandKind::U16 => u16::from_le_bytes(cursor.take()?).into(),
        OperandKind::I8 => i8::from_le_bytes(cursor.take()?).into(),
        OperandKind::I32 => i32::from_le_bytes(cursor.take()?).into(),
        OperandKind::Token | OperandKind::F32 => u32::from_le_bytes(cursor.take()?).into(),
        OperandKind::I64 | OperandKind::F64 => i64::from_le_bytes(cursor.take()?),
        OperandKind::ShortBranch => cursor.take().and_then(|bytes| cursor.target(i8::from_le_bytes(bytes).into()))?,
        OperandKind::Branch => cursor.take().and_then(|bytes| cursor.target(i32::from_le_bytes(bytes)))?,
        OperandKind::Switch => cursor.switch_table()?,
    };
    Ok(Instruction { opcode, offset, next: cursor.next as u32, operand })
}

/// Every instruction in order. An error is the last item.
pub fn instructions(il: &[u8]) -> impl Iterator<Item = Result<Instruction, IlError>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let instruction = ((offset as usize) < il.len()).then(|| decode(il, offset))?;
        offset = instruction.map_or(u32::MAX, |instruction| instruction.next);
        Some(instruction)
    })
}

struct Cursor<'a> {
    il: &'a [u8],
    offset: u32,
    next: usize,
}

impl Cursor<'_> {
    #[inline]
    fn take<const N: usize>(&mut self) -> Result<[u8; N], IlError> {
        let bytes = self.il.get(self.next..).and_then(<[u8]>::first_chunk).ok_or(IlError::CutOff(self.offset))?;
        self.next += N;
        Ok(*bytes)
    }

    #[inline]
    fn target(&self, distance: i32) -> Result<i64, IlError> {
        let target = self.next as i64 + i64::from(distance);
        if (0..self.il.len() as i64).contains(&target) { Ok(target) } else { Err(IlError::BranchOutside(self.offset)) }
    }

    fn switch_table(&mut self) -> Result<i64, IlError> {
        let count = u32::from_le_bytes(self.take()?);
        let table = self.il[self.next..].get(..4 * count as usize).ok_or(IlError::CutOff(self.offset))?;
        self.next += table.len();
        for distance in table.as_chunks().0 {
            self.target(i32::from_le_bytes(*distance))?;
        }
        Ok(count.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_operands_and_targets() {
        let il = [0x1F, 0xFF, 0xFE, 0x0C, 0x01, 0x01, 0x45, 1, 0, 0, 0, 2, 0, 0, 0, 0x2B, 0xEF, 0x2A];
        let all: Vec<_> = instructions(&il).map(Result::unwrap).collect();
        let summary: Vec<_> = all.iter().map(|instruction| (instruction.opcode.name(), instruction.operand)).collect();
        assert_eq!(summary, [("ldc.i4.s", -1), ("ldloc", 257), ("switch", 1), ("br.s", 0), ("ret", 0)]);
        assert!(all[2].switch_targets(&il).eq([17]));
    }

    #[test]
    fn refuses_broken_il() {
        assert_eq!(decode(&[0x20, 1, 2], 0), Err(IlError::CutOff(0)));
        assert_eq!(decode(&[0xFE], 0), Err(IlError::CutOff(0)));
        assert_eq!(decode(&[0x45, 0xFF, 0xFF, 0xFF, 0xFF], 0), Err(IlError::CutOff(0)));
        assert_eq!(decode(&[0x00, 0x24], 1), Err(IlError::UnknownOpcode(1)));
        assert_eq!(decode(&[0xFE, 0xFF], 0), Err(IlError::UnknownOpcode(0)));
        assert_eq!(decode(&[0x2B, 0x00], 0), Err(IlError::BranchOutside(0)));
    }
}
