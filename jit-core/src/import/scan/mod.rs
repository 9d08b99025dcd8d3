//! A first look at a method's IL: its blocks and loops, how it uses its variables, and what inlining it would cost.

mod blocks;
mod traits;

use std::ops::Range;
use std::rc::Rc;

use jit_ee::il::{self, IlError, Instruction, Opcode};

use self::blocks::{Borders, End};
use self::traits::{Kind, TRAITS};
use crate::error::{Error, Result};
use crate::ir::{Table, define_index};

define_index!(
    /// A basic block of the IL. They are numbered by offset.
    IlBlock, "il"
);

#[derive(Clone, Copy, Default)]
pub struct BlockInfo {
    pub start: u32,
    pub end: u32,
    /// The edges into it, live or not.
    pub predecessors: u32,
    /// How many backward branches span it.
    pub loop_depth: u8,
    pub throws: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub loads: u32,
    pub stores: u32,
    /// The offset of the last store.
    pub last_store: Option<u32>,
    pub addressed: bool,
    /// Stored before any branch and before any other use.
    pub stored_first: bool,
    /// Loaded just before a test, which a constant would decide.
    pub tested: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    Address,
}

#[derive(Clone, Default)]
pub struct Scan {
    pub blocks: Table<IlBlock, BlockInfo>,
    /// For each offset where a block starts, its number. Empty if there is just one.
    numbers: Vec<u32>,
    /// The arguments, `this` included, then the locals.
    pub variables: Vec<Usage>,
    pub arguments: usize,
    pub returns: bool,
    pub has_loops: bool,
    /// From each target of a backward branch to the last block that branches there, in the order of the targets.
    pub loops: Vec<Range<IlBlock>>,
    /// Whether it does something that only works in a frame of its own.
    pub needs_own_frame: bool,
    /// Whether it has a `jmp`, which hands its arguments on where they arrived.
    pub has_jmp: bool,
    pub has_localloc: bool,
    /// A guess at the bytes of machine code.
    pub code_size: u32,
    pub calls: u32,
    /// Tests of types, which inlining into exact code tends to decide.
    pub type_tokens: u32,
    /// In generic code, a box is often just a test of a type argument.
    pub has_boxes: bool,
}

pub const NO_SUCH_VARIABLE: Error = Error::BadCode("an argument or local that does not exist");
const PREFIXES: [Opcode; 6] =
    [Opcode::Volatile, Opcode::Constrained, Opcode::Tail, Opcode::Readonly, Opcode::Unaligned, Opcode::No];

/// What a call of a throw helper and the branch round it count for, beyond what they cost a run that does not throw.
const THROW_HELPER_SIZE: u32 = 12;

/// The variables that the last two instructions loaded, a half of the word each; all ones for none.
#[derive(Clone, Copy)]
struct Loaded(u64);

impl Loaded {
    const NOTHING: u32 = u32::MAX;

    fn then(self, variable: u32) -> Self {
        Self(self.0 << u32::BITS | u64::from(variable))
    }

    fn variables(self) -> [usize; 2] {
        [(self.0 >> u32::BITS) as usize, self.0 as u32 as usize]
    }
}

/// The state of the walk over the instructions.
struct Walk<'a> {
    scan: &'a mut Scan,
    il: &'a [u8],
    /// `None` for as long as the IL is one block.
    borders: Option<Borders>,
    /// Where the first branch or exception region may let control skip a store.
    straight_until: u32,
    /// How the last instruction leaves its block.
    last: End,
    /// The part of the code size that is unlikely to run.
    rare_size: u32,
}

impl From<IlError> for Error {
    fn from(error: IlError) -> Self {
        Self::BadCode(match error {
            IlError::CutOff(_) => "the IL ends within an instruction",
            IlError::UnknownOpcode(_) => "an unknown opcode",
            IlError::BranchOutside(_) => "a branch leaves the method",
        })
    }
}

impl Scan {
    /// `boundaries` are where exception regions start and end, and `handlers` where the runtime enters them.
    #[inline]
    pub fn new(il: &[u8], arguments: usize, locals: usize, boundaries: &[u32], handlers: &[u32]) -> Result<Rc<Self>> {
        if il.is_empty() {
            return Err(Error::BadCode("the method has no IL"));
        }
        let variables = vec![Usage::default(); arguments + locals];
        let mut shared = Rc::new(Self { variables, arguments, ..Self::default() });
        let scan = Rc::get_mut(&mut shared).expect("it is new");
        let straight_until = boundaries.iter().copied().min().unwrap_or(u32::MAX);
        let mut walk = Walk { scan, il, borders: None, straight_until, last: End::MayContinue, rare_size: 0 };
        boundaries.iter().for_each(|&offset| walk.borders().add_boundary(offset));
        handlers.iter().for_each(|&offset| walk.borders().add_entry(offset));
        walk.run()?;
        Ok(shared)
    }

    /// The block that starts at the target of a branch or the border of a region; at the end, one past the last.
    #[inline]
    pub fn block_at(&self, offset: u32) -> IlBlock {
        IlBlock(self.numbers[offset as usize])
    }
}

impl Walk<'_> {
    fn run(&mut self) -> Result<()> {
        let il = self.il;
        let arguments = self.scan.arguments;
        let mut offset = 0;
        let mut code_size = 0;
        let mut calls = 0;
        let mut loaded = Loaded(u64::MAX);
        while let Some(&byte) = il.get(offset) {
            let traits = &TRAITS[usize::from(byte)];
            let mut variable = Loaded::NOTHING;
            match traits.kind {
                Kind::Plain => {}
                Kind::Call => calls += 1,
                Kind::LoadArgument => variable = self.load(self.argument(traits.variable.into())),
                Kind::LoadLocal => variable = self.load(arguments + usize::from(traits.variable)),
                Kind::Return => {
                    self.scan.returns = true;
                    self.end(offset as u32 + 1, End::Stops);
                }
                Kind::Other => {
                    let instruction = il::decode(il, offset as u32)?;
                    loaded = loaded.then(self.note(&instruction, loaded)?);
                    code_size += u32::from(TRAITS[instruction.opcode as usize].code_size);
                    offset = instruction.next as usize;
                    continue;
                }
            }
            loaded = loaded.then(variable);
            code_size += u32::from(traits.code_size);
            offset += usize::from(traits.length);
        }
        if offset > il.len() {
            return Err(IlError::CutOff(il.len() as u32).into());
        }
        if self.last == End::MayContinue {
            return Err(Error::BadCode("control runs off the end of the method"));
        }
        self.scan.code_size = (self.scan.code_size + code_size).saturating_sub(self.rare_size);
        self.scan.calls = calls;
        self.divide();
        Ok(())
    }

    fn divide(&mut self) {
        let end = self.il.len() as u32;
        match self.borders.take() {
            Some(borders) => borders.divide(self.scan),
            None => {
                let only =
                    BlockInfo { start: 0, end, predecessors: 1, loop_depth: 0, throws: self.last == End::Throws };
                self.scan.blocks = vec![only].into();
            }
        }
    }

    /// Returns the variable that the instruction loads.
    #[inline(always)]
    fn note(&mut self, instruction: &Instruction, loaded: Loaded) -> Result<u32> {
        use Opcode::*;
        let Instruction { opcode, offset, next, .. } = *instruction;
        let operand = instruction.operand as usize;
        let first_local = self.scan.arguments;
        match opcode {
            LdargS | Ldarg => return Ok(self.load(self.argument(operand))),
            LdlocS | Ldloc => return Ok(self.load(first_local + operand)),
            Stloc0 | Stloc1 | Stloc2 | Stloc3 => {
                self.store(first_local + opcode as usize - Stloc0 as usize, instruction)
            }
            StlocS | Stloc => self.store(first_local + operand, instruction),
            StargS | Starg => self.store(self.argument(operand), instruction),
            LdargaS | Ldarga => self.take_address(self.argument(operand))?,
            LdlocaS | Ldloca => self.take_address(first_local + operand)?,
            Ldtoken | Sizeof => self.scan.type_tokens += 1,
            Box => self.scan.has_boxes = true,
            Volatile | Constrained | Readonly | Unaligned => check_prefix(self.il, instruction)?,
            Tail => {
                check_prefix(self.il, instruction)?;
                self.scan.needs_own_frame = true;
            }
            Arglist => self.scan.needs_own_frame = true,
            Localloc => {
                self.scan.needs_own_frame = true;
                self.scan.has_localloc = true;
            }
            Ceq | Cgt | CgtUn | Clt | CltUn => self.test(loaded),
            Jmp => {
                self.scan.returns = true;
                self.scan.needs_own_frame = true;
                self.scan.has_jmp = true;
                self.scan.variables[..first_local].iter_mut().for_each(|argument| argument.loads += 1);
                self.end(next, End::Stops);
            }
            Throw | Rethrow => self.end(next, End::Throws),
            Endfinally | Endfilter => self.end(next, End::Stops),
            // It ends no block for RyuJIT either, which matters to the edges of a profile.
            Br | BrS if instruction.target() == next => {}
            Br | BrS | Leave | LeaveS => {
                self.borders().add_branch(offset, instruction.target());
                self.end(next, End::Stops);
            }
            Switch => {
                instruction.switch_targets(self.il).for_each(|target| self.borders().add_branch(offset, target));
                self.scan.code_size += 4 * operand as u32;
                self.test(loaded);
                self.end(next, End::MayContinue);
            }
            _ if (BrfalseS..=BltUn).contains(&opcode) => {
                self.borders().add_branch(offset, instruction.target());
                self.rare_size += if skips_throw_helper(self.il, instruction) { THROW_HELPER_SIZE } else { 0 };
                self.test(loaded);
                self.end(next, End::MayContinue);
            }
            _ => {}
        }
        Ok(Loaded::NOTHING)
    }

    #[inline]
    fn borders(&mut self) -> &mut Borders {
        self.borders.get_or_insert_with(|| Borders::new(self.il.len()))
    }

    #[inline]
    fn end(&mut self, next: u32, end: End) {
        let is_last = next as usize == self.il.len();
        if is_last {
            self.last = end;
        }
        if self.borders.is_some() || !is_last {
            self.straight_until = 0;
            self.borders().add_end(next, end);
        }
    }

    /// The number of an argument among the variables, which is out of range if there is no such argument.
    #[inline]
    fn argument(&self, number: usize) -> usize {
        if number < self.scan.arguments { number } else { usize::MAX }
    }

    /// `None` if there is no such variable. The stock JIT minds a load or store of one only in code that is reached.
    #[inline]
    fn usage(&mut self, variable: usize) -> Option<&mut Usage> {
        self.scan.variables.get_mut(variable)
    }

    #[inline]
    fn load(&mut self, variable: usize) -> u32 {
        if let Some(usage) = self.usage(variable) {
            usage.loads += 1;
        }
        variable as u32
    }

    fn take_address(&mut self, variable: usize) -> Result<()> {
        self.usage(variable).ok_or(NO_SUCH_VARIABLE)?.addressed = true;
        Ok(())
    }

    #[inline]
    fn store(&mut self, variable: usize, instruction: &Instruction) {
        let straight = instruction.next <= self.straight_until;
        if let Some(usage) = self.usage(variable) {
            usage.stored_first |= straight && usage.loads == 0 && !usage.addressed;
            usage.stores += 1;
            usage.last_store = Some(instruction.offset);
        }
    }

    #[inline]
    fn test(&mut self, loaded: Loaded) {
        for variable in loaded.variables() {
            if let Some(usage) = self.scan.variables.get_mut(variable) {
                usage.tested = true;
            }
        }
    }
}

/// Whether a branch skips just a call with a few constant arguments, which is how the framework throws.
#[inline]
fn skips_throw_helper(il: &[u8], branch: &Instruction) -> bool {
    const CALL: u8 = Opcode::Call as u8;
    const FIRST_CONSTANT: u8 = Opcode::LdcI4M1 as u8;
    const LAST_CONSTANT: u8 = Opcode::LdcI4S as u8;
    match il.get(branch.next as usize..branch.target() as usize) {
        Some([arguments @ .., CALL, _, _, _, _]) => {
            matches!(arguments, [] | [FIRST_CONSTANT..=LAST_CONSTANT, ..]) && arguments.len() <= 4
        }
        _ => false,
    }
}

#[inline(never)]
fn check_prefix(il: &[u8], prefix: &Instruction) -> Result<()> {
    use Opcode::*;
    let mut next = il::decode(il, prefix.next)?;
    // No instruction takes more prefixes than there are kinds, and stopping there keeps the scan linear.
    for _ in 0..PREFIXES.len() {
        if PREFIXES.contains(&next.opcode) {
            next = il::decode(il, next.next)?;
        }
    }
    let accesses_memory = (LdindI1..=StindR8).contains(&next.opcode)
        || matches!(next.opcode, StindI | Ldfld | Stfld | Ldsfld | Stsfld | Ldobj | Stobj | Initobj | Cpblk | Initblk);
    let fits = match prefix.opcode {
        _ if PREFIXES.contains(&next.opcode) => return Err(Error::Declined("a long run of prefixes")),
        Volatile => accesses_memory,
        Unaligned => accesses_memory && matches!(prefix.operand, 1 | 2 | 4),
        Constrained => matches!(next.opcode, Call | Callvirt | Ldftn),
        Tail => matches!(next.opcode, Call | Callvirt | Calli),
        _ => matches!(next.opcode, Ldelema | Call | Callvirt),
    };
    if fits { Ok(()) } else { Err(Error::BadCode("a prefix before an instruction that does not take it")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_bottom_tested_loop() {
        // ldc.i4.0; stloc.0; br.s test; body: ldarg.0; stloc.0; test: ldloc.0; brfalse.s body; ret
        let scan = Scan::new(&[0x16, 0x0A, 0x2B, 2, 0x02, 0x0A, 0x06, 0x2C, 0xFB, 0x2A], 1, 1, &[], &[]).unwrap();
        let blocks: Vec<_> =
            scan.blocks.iter().map(|block| (block.start, block.predecessors, block.loop_depth)).collect();
        assert_eq!(blocks, [(0, 1, 0), (4, 1, 1), (6, 2, 1), (9, 1, 0)]);
        let local = scan.variables[1];
        assert_eq!((local.loads, local.last_store, local.stored_first, local.tested), (1, Some(5), true, true));
    }

    #[test]
    fn refuses_il_that_ends_within_an_operand() {
        assert!(matches!(Scan::new(&[0x00, 0x20, 1, 2], 0, 0, &[], &[]), Err(Error::BadCode(_))));
    }

    #[test]
    fn an_argument_number_never_reaches_a_local() {
        // ldarg.1; ret
        assert_eq!(Scan::new(&[0x03, 0x2A], 1, 1, &[], &[]).unwrap().variables[1].loads, 0);
    }
}
