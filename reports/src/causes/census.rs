//! Counts the instructions of one listing by the role that each plays.

use std::collections::BTreeMap;
use std::ops::Range;

use super::copies::Copies;
use crate::Metrics;
use crate::listing::{Bank, Call, CallKind, Callee, Class, Flow, Instruction, Listing, Operand, Register};

/// How often each name occurs.
pub type Counts<'a> = BTreeMap<&'a str, i64>;

/// Parts of the names of the routines that copy or clear a block of memory.
const BLOCK_ROUTINES: [&str; 8] = [
    "HELP_MEMCPY",
    "HELP_MEMSET",
    "HELP_MEMZERO",
    "HELP_NATIVE_MEMSET",
    "HELP_ASSIGN_BYREF",
    "HELP_BULK_WRITEBARRIER",
    "SpanHelpers:Memmove",
    "SpanHelpers:ClearWithout",
];

/// How the mnemonics start that only move a value, on x64 and on arm64.
const MOVES: [&str; 9] = ["mov", "vmov", "fmov", "ldr", "ldur", "ldp", "str", "stur", "stp"];
const COMPARISONS: [&str; 4] = ["cmp", "test", "tst", "cmn"];

/// The conditional branches that another layout would turn into each other.
const OPPOSITES: [&str; 15] = [
    "je/jne",
    "jl/jge",
    "jg/jle",
    "jb/jae",
    "ja/jbe",
    "js/jns",
    "jo/jno",
    "jp/jnp",
    "b.eq/b.ne",
    "b.lt/b.ge",
    "b.gt/b.le",
    "b.lo/b.hs",
    "b.hi/b.ls",
    "cbz/cbnz",
    "tbz/tbnz",
];

/// A JIT clears the frame with a loop in place of about this many stores.
const CLEARING_LOOP_USES: i64 = 10;

/// The first of arm64's general registers that a method must restore.
const FIRST_SAVED_ARM64: u8 = 19;

#[derive(Default)]
pub struct Census<'a> {
    pub metrics: Metrics,
    /// The methods that it calls, and the helpers that have no count of their own.
    pub methods: Counts<'a>,
    pub helpers: Counts<'a>,
    pub write_barriers: Counts<'a>,
    /// Calls on the way to a throw come and go with the check before them, so they are counted apart.
    pub called_to_throw: Counts<'a>,
    pub helpers_to_throw: Counts<'a>,
    pub tail_calls: i64,
    pub null_checks: i64,
    /// The instructions that copy or clear blocks, and the calls that do.
    pub block_moves: i64,
    pub block_calls: i64,
    /// Divisions and square roots.
    pub slow_opcodes: i64,
    /// The instructions that use the frame, take an address in it, or set it up. An epilog only mirrors the prolog, and
    /// how many copies there are of it is a matter of layout.
    pub frame_uses: i64,
    pub loads_and_stores: i64,
    pub register_moves: i64,
    pub branches: i64,
    pub jumps: i64,
    pub returns: i64,
    /// Comparisons, and conditional branches without regard to their sense.
    pub tests: Counts<'a>,
    /// The instructions that compute something.
    pub opcodes: Counts<'a>,
    /// How many instructions compute with vectors of each size in bytes. Copying and clearing are no computing.
    pub vector_widths: BTreeMap<u8, i64>,
    pub loops: i64,
    pub inside_loops: i64,
    pub outside_loops: i64,
    /// The instructions in further copies of a block, which are in none of the other counts.
    pub copied_by_layout: i64,
    pub copied_by_loops: i64,
}

impl<'a> Census<'a> {
    pub fn of(listing: &'a Listing, copies: &Copies) -> Self {
        let mut census = Self {
            metrics: listing.metrics_of_sites(|index| !copies.hold(index)),
            loops: listing.loops.into(),
            copied_by_layout: copies.by_layout,
            copied_by_loops: copies.by_loops,
            ..Self::default()
        };
        let always_throws = listing.blocks.first().is_some_and(|entry| entry.standing.only_throws);
        for mut call in listing.calls().filter(|call| !copies.hold(call.index)) {
            call.standing.only_throws &= !always_throws;
            census.add_call(call, listing.instructions[call.index].effect.call);
        }
        for block in &listing.blocks {
            let code = listing.instructions_of(block);
            if clears_frame(code, block.instructions.start) {
                census.loops -= 1;
                census.frame_uses += CLEARING_LOOP_USES;
                continue;
            }
            let in_loop = block.standing.loop_depth.is_some_and(|depth| depth > 0);
            let epilog = epilog(code);
            for index in (0..code.len()).filter(|index| !copies.hold(block.instructions.start + index)) {
                *(if in_loop { &mut census.inside_loops } else { &mut census.outside_loops }) += 1;
                if !epilog.contains(&index) {
                    census.add(code, index);
                }
            }
        }
        census
    }

    fn add_call(&mut self, call: Call<'a>, kind: Option<CallKind>) {
        match call.callee {
            _ if matches!(kind, Some(CallKind::Indirect | CallKind::Allocation | CallKind::RangeCheckFailure)) => {}
            Callee::Method(name) if call.standing.only_throws => *self.called_to_throw.entry(name).or_default() += 1,
            Callee::Helper(name) if call.standing.only_throws => *self.helpers_to_throw.entry(name).or_default() += 1,
            Callee::Method(name) | Callee::Helper(name) if BLOCK_ROUTINES.iter().any(|part| name.contains(part)) => {
                self.block_calls += 1;
            }
            Callee::Method(name) => *self.methods.entry(name).or_default() += 1,
            Callee::Helper(name) if name.ends_with("ASSIGN_REF") => *self.write_barriers.entry(name).or_default() += 1,
            Callee::Helper(name) => *self.helpers.entry(name).or_default() += 1,
            Callee::Funclet => *self.methods.entry("a finally handler").or_default() += 1,
            Callee::Unknown { .. } => *self.methods.entry("a method with no name").or_default() += 1,
        }
    }

    /// Counts the instruction at `index` of a block's `code`.
    fn add(&mut self, code: &'a [Instruction], index: usize) {
        let instruction = &code[index];
        let mnemonic = instruction.mnemonic.as_str();
        match instruction.effect.flow {
            _ if matches!(instruction.effect.class, Class::Call | Class::Padding) => {}
            Flow::Trap => {}
            Flow::TailCall => self.tail_calls += 1,
            Flow::Jump(_) => self.jumps += 1,
            Flow::Return => self.returns += 1,
            Flow::Branch(_) | Flow::Switch => {
                self.branches += 1;
                let pair = OPPOSITES.into_iter().find(|pair| pair.split('/').any(|own| own == mnemonic));
                *self.tests.entry(pair.unwrap_or(mnemonic)).or_default() += 1;
            }
            _ if is_null_check(instruction, code.get(index + 1)) => self.null_checks += 1,
            _ if is_block_move(code, index) => self.block_moves += 1,
            _ => self.add_plain(instruction),
        }
    }

    /// An instruction that computes with a memory operand counts both for the access and for what it computes.
    fn add_plain(&mut self, instruction: &'a Instruction) {
        let mnemonic = instruction.mnemonic.as_str();
        let is_move = MOVES.iter().any(|start| mnemonic.starts_with(start));
        self.slow_opcodes += i64::from(instruction.effect.class == Class::Slow);
        if manages_frame(instruction) {
            self.frame_uses += 1;
            return;
        } else if instruction.effect.accesses_frame {
            self.frame_uses += 1;
        } else if instruction.effect.class == Class::Memory {
            self.loads_and_stores += 1;
        } else if is_register_move(instruction) {
            self.register_moves += 1;
            return;
        }
        if let Some(bytes) = vector_bytes(instruction).filter(|_| !is_move && !mnemonic.contains("xor")) {
            *self.vector_widths.entry(bytes).or_default() += 1;
        }
        if COMPARISONS.contains(&mnemonic) {
            *self.tests.entry(mnemonic).or_default() += 1;
        } else if !is_move || instruction.effect.class != Class::Memory {
            *self.opcodes.entry(mnemonic).or_default() += 1;
        }
    }
}

/// Whether a block, whose `code` starts at the index `start`, is a loop that only fills the frame with one vector.
fn clears_frame(code: &[Instruction], start: usize) -> bool {
    let [stores @ .., step, branch] = code else { return false };
    let fills = |store| VectorMove::of(store).is_some_and(|own| own.is_store) && store.effect.accesses_frame;
    branch.effect.flow == Flow::Branch(start as u32)
        && step.immediate().is_some()
        && !stores.is_empty()
        && stores.iter().all(fills)
}

/// The instructions that take the frame down, if a block's `code` leaves the method.
pub fn epilog(code: &[Instruction]) -> Range<usize> {
    let leaves = |(last, _): &(&Instruction, _)| matches!(last.effect.flow, Flow::Return | Flow::TailCall);
    let Some((_, body)) = code.split_last().filter(leaves) else { return 0..0 };
    let takes_down = |instruction: &&Instruction| {
        let target = instruction.first_register();
        let is_saved = target.is_some_and(|own| own.bank == Bank::Arm64 && own.number >= FIRST_SAVED_ARM64);
        matches!(instruction.mnemonic.as_str(), "pop" | "leave" | "vzeroupper")
            || target.is_some_and(|own| own.is_frame_base())
            || (is_saved && instruction.mnemonic.starts_with("ld") && instruction.effect.accesses_frame)
    };
    body.len() - body.iter().rev().take_while(takes_down).count()..body.len()
}

/// The size of the widest whole vector that `instruction` names.
fn vector_bytes(instruction: &Instruction) -> Option<u8> {
    let is_scalar = instruction.mnemonic.ends_with("ss") || instruction.mnemonic.ends_with("sd");
    let vectors =
        instruction.operands.iter().filter_map(Operand::register).filter(|register| register.bank == Bank::Vector);
    vectors.map(|register| register.bytes).max().filter(|&bytes| bytes >= 16 && !is_scalar)
}

/// A load whose value nobody uses is there only to fault.
fn is_null_check(instruction: &Instruction, next: Option<&Instruction>) -> bool {
    let [first, second] = &instruction.operands[..] else { return false };
    let uses_flags = |next: &Instruction| {
        matches!(next.effect.flow, Flow::Branch(_))
            || ["set", "cmov", "sbb", "adc"].iter().any(|start| next.mnemonic.starts_with(start))
    };
    let is_idle_comparison = instruction.mnemonic == "cmp"
        && first.memory().is_some()
        && second.register().is_some_and(|register| register.bytes == 1)
        && !next.is_some_and(uses_flags);
    let is_idle_load =
        instruction.mnemonic.starts_with("ld") && first.register().is_some_and(|r| r.overlaps(Register::XZR));
    (is_idle_comparison || is_idle_load) && !instruction.effect.accesses_frame
}

/// A string instruction, either half of a vector that goes from memory straight to memory, or a store of a vector of
/// zeros outside the frame.
fn is_block_move(code: &[Instruction], index: usize) -> bool {
    let instruction = &code[index];
    let is_string = instruction.effect.class == Class::Memory
        && (instruction.mnemonic.contains("stos")
            || instruction.operands.iter().all(|operand| operand.memory().is_some()))
        && (instruction.mnemonic.contains("stos") || instruction.mnemonic.contains("movs"));
    let Some(own) = VectorMove::of(instruction) else { return is_string };
    // A few loads may come before their stores.
    const REACH: usize = 4;
    let near = if own.is_store {
        &code[index.saturating_sub(REACH)..index]
    } else {
        &code[index + 1..code.len().min(index + 1 + REACH)]
    };
    let zeroes_it = |other: &Instruction| {
        let is_own = |operand: &Operand| operand.register().is_some_and(|register| register.overlaps(own.register));
        other.mnemonic.contains("xor")
            && other.operands.first().is_some_and(is_own)
            && other.operands.iter().all(is_own)
    };
    if own.is_store && !instruction.effect.accesses_frame && near.iter().any(zeroes_it) {
        return true;
    }
    let mut moves = near.iter().filter_map(VectorMove::of);
    moves.any(|other| other.register == own.register && other.is_store != own.is_store)
}

/// A load or a store of a whole vector register.
struct VectorMove {
    register: Register,
    is_store: bool,
}

impl VectorMove {
    fn of(instruction: &Instruction) -> Option<Self> {
        let is_move = MOVES.iter().any(|start| instruction.mnemonic.starts_with(start));
        let is_whole = !instruction.mnemonic.ends_with(['q', 'd']) && vector_bytes(instruction).is_some();
        (instruction.effect.class == Class::Memory && is_move && is_whole).then_some(())?;
        Some(Self {
            register: instruction.operands.iter().find_map(Operand::register)?,
            is_store: instruction.mnemonic.starts_with("st") || instruction.operands[0].memory().is_some(),
        })
    }
}

/// Saves or restores a register, moves the stack pointer, or takes the address of a local.
fn manages_frame(instruction: &Instruction) -> bool {
    let is_frame = |register: Register| register.is_frame_base();
    let takes_address = |operand: &Operand| {
        let base = operand.memory().and_then(|memory| memory.base).filter(|_| instruction.mnemonic == "lea");
        base.is_some_and(|base| is_frame(base) || base == Register::RBP) || operand.register().is_some_and(is_frame)
    };
    matches!(instruction.mnemonic.as_str(), "push" | "pop") || instruction.operands.iter().any(takes_address)
}

pub fn is_register_move(instruction: &Instruction) -> bool {
    let starts_with = |start: &&str| instruction.mnemonic.starts_with(start);
    instruction.operands.iter().all(|operand| operand.register().is_some())
        && MOVES.iter().any(starts_with)
        && !["movzx", "movsx"].iter().any(starts_with)
}
