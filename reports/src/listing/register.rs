//! The registers of x86, x64 and arm64.

/// A register as an operand names it: `eax` and `rax` differ only in `bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub bank: Bank,
    pub number: u8,
    /// 0 if the machine decides, as for SVE.
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    /// The general registers of x86 and x64.
    X64,
    /// The general registers of arm64.
    Arm64,
    /// Vectors and floating-point numbers.
    Vector,
    /// AVX-512's masks and SVE's predicates.
    Mask,
}

/// The first eight registers of x64, in the order of their numbers, at 2 bytes and at 1.
const X64_WORDS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
const X64_BYTES: [&str; 8] = ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil"];

const REGISTERS_IN_BANK: u8 = 32;

impl Register {
    pub const RAX: Self = Self::general(Bank::X64, 0);
    pub const RCX: Self = Self::general(Bank::X64, 1);
    pub const RDX: Self = Self::general(Bank::X64, 2);
    pub const RSP: Self = Self::general(Bank::X64, 4);
    pub const RBP: Self = Self::general(Bank::X64, 5);
    pub const RSI: Self = Self::general(Bank::X64, 6);
    pub const RDI: Self = Self::general(Bank::X64, 7);
    pub const X0: Self = Self::general(Bank::Arm64, 0);
    pub const X1: Self = Self::general(Bank::Arm64, 1);
    pub const FP: Self = Self::general(Bank::Arm64, 29);
    pub const LR: Self = Self::general(Bank::Arm64, 30);
    pub const SP: Self = Self::general(Bank::Arm64, 31);
    /// It shares its encoding with `SP`, so it gets a number of its own here.
    pub const XZR: Self = Self::general(Bank::Arm64, REGISTERS_IN_BANK);

    /// Where an interface call has the address of its cell: `r11` and `x11`.
    pub const DISPATCH_CELLS: [Self; 2] = [Self::general(Bank::X64, 11), Self::general(Bank::Arm64, 11)];

    const fn general(bank: Bank, number: u8) -> Self {
        Self { bank, number, bytes: 8 }
    }

    /// `sp` is taken for arm64's, since no JIT uses the low 16 bits of `rsp`.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "sp" => Some(Self::SP),
            "fp" => Some(Self::FP),
            "lr" => Some(Self::LR),
            "xzr" => Some(Self::XZR),
            "wzr" => Some(Self { bytes: 4, ..Self::XZR }),
            _ => match name.bytes().position(|byte| byte.is_ascii_digit()) {
                Some(digits) => Self::numbered(&name[..digits], &name[digits..]),
                None => Self::lettered(name),
            },
        }
    }

    fn lettered(name: &str) -> Option<Self> {
        let (names, stem, bytes) = match name.as_bytes() {
            [b'r', _, _] => (&X64_WORDS, &name[1..], 8),
            [b'e', _, _] => (&X64_WORDS, &name[1..], 4),
            [.., b'l'] => (&X64_BYTES, name, 1),
            _ => (&X64_WORDS, name, 2),
        };
        let number = names.iter().position(|known| *known == stem)?;
        Some(Self { bank: Bank::X64, number: number as u8, bytes })
    }

    fn numbered(prefix: &str, rest: &str) -> Option<Self> {
        let (digits, suffix) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let (bank, bytes) = match (prefix, suffix) {
            ("r", "") => (Bank::X64, 8),
            ("r", "d") => (Bank::X64, 4),
            ("r", "w") => (Bank::X64, 2),
            ("r", "b" | "l") => (Bank::X64, 1),
            ("x", "") => (Bank::Arm64, 8),
            ("w", "") => (Bank::Arm64, 4),
            ("zmm", "") => (Bank::Vector, 64),
            ("ymm", "") => (Bank::Vector, 32),
            ("xmm" | "q" | "v", "") => (Bank::Vector, 16),
            ("d", "") => (Bank::Vector, 8),
            ("s", "") => (Bank::Vector, 4),
            ("h", "") => (Bank::Vector, 2),
            ("b", "") => (Bank::Vector, 1),
            ("z", "") => (Bank::Vector, 0),
            ("k" | "p", "") => (Bank::Mask, 0),
            _ => return None,
        };
        Some(Self { bank, number: digits.parse().ok().filter(|&number| number < REGISTERS_IN_BANK)?, bytes })
    }

    /// Whether the two are one register, in whatever widths.
    pub fn overlaps(self, other: Self) -> bool {
        self.bank == other.bank && self.number == other.number
    }

    /// Whether it always points to the frame. `rbp` does so only in some methods.
    pub fn is_frame_base(self) -> bool {
        [Self::RSP, Self::SP, Self::FP].iter().any(|base| base.overlaps(self))
    }
}
