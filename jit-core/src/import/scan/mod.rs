//! A first look at a method's IL: its blocks and loops, how it uses its variables, and what inlining it would cost.

use jit_ee::il::{self, IlError, Instruction, Opcode, OperandKind};

use crate::error::{Error, Result};
use crate::ir::{Index, Table, define_index};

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

#[derive(Default)]
pub struct Scan {
    pub blocks: Table<IlBlock, BlockInfo>,
    /// The arguments, `this` included, then the locals.
    pub variables: Vec<Usage>,
    pub arguments: usize,
    pub returns: bool,
    pub has_loops: bool,
    /// Whether it does something that only works in a frame of its own.
    pub needs_own_frame: bool,
    /// A guess at the bytes of machine code.
    pub code_size: u32,
    pub calls: u32,
    /// Tests of types, which inlining into exact code tends to decide.
    pub type_tokens: u32,
}

/// What the walk over the instructions learns about control flow.
#[derive(Default)]
struct Flow {
    /// Source and target offsets.
    branches: Vec<(u32, u32)>,
    /// The offset after each instruction that ends a block, and its opcode.
    ends: Vec<(u32, Opcode)>,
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
    pub fn new(il: &[u8], arguments: usize, locals: usize, boundaries: &[u32], handlers: &[u32]) -> Result<Self> {
        if il.is_empty() {
            return Err(Error::BadCode("the method has no IL"));
        }
        let mut scan = Self { variables: vec![Usage::default(); arguments + locals], arguments, ..Self::default() };
        let flow = scan.walk(il, boundaries.iter().copied().min().unwrap_or(u32::MAX))?;
        scan.find_blocks(il.len() as u32, &flow, boundaries);
        scan.count_predecessors(&flow, handlers);
        scan.find_loops(&flow);
        Ok(scan)
    }

    /// The block that holds an offset.
    pub fn block_at(&self, offset: u32) -> IlBlock {
        IlBlock::new(self.blocks.partition_point(|block| block.start <= offset) - 1)
    }

    /// The variable that an instruction touches, if any. Its number may be out of range.
    #[inline]
    pub fn variable(&self, instruction: &Instruction) -> Option<(usize, Access)> {
        use Opcode::*;
        let (operand, opcode) = (instruction.operand as usize, instruction.opcode);
        let argument = |number| if number < self.arguments { number } else { usize::MAX };
        let from = |first: Opcode| opcode as usize - first as usize;
        Some(match opcode {
            Ldarg0 | Ldarg1 | Ldarg2 | Ldarg3 => (argument(from(Ldarg0)), Access::Load),
            Ldloc0 | Ldloc1 | Ldloc2 | Ldloc3 => (self.arguments + from(Ldloc0), Access::Load),
            Stloc0 | Stloc1 | Stloc2 | Stloc3 => (self.arguments + from(Stloc0), Access::Store),
            LdargS | Ldarg => (argument(operand), Access::Load),
            StargS | Starg => (argument(operand), Access::Store),
            LdargaS | Ldarga => (argument(operand), Access::Address),
            LdlocS | Ldloc => (self.arguments + operand, Access::Load),
            StlocS | Stloc => (self.arguments + operand, Access::Store),
            LdlocaS | Ldloca => (self.arguments + operand, Access::Address),
            _ => return None,
        })
    }

    /// From `first_region` on, an exception may skip a store.
    fn walk(&mut self, il: &[u8], first_region: u32) -> Result<Flow> {
        let mut flow = Flow::default();
        // The variables that the last two instructions loaded.
        let mut loaded = [None; 2];
        let mut offset = 0;
        while (offset as usize) < il.len() {
            let instruction = il::decode(il, offset)?;
            offset = instruction.next;
            if let Some((variable, access)) = self.variable(&instruction) {
                self.note_access(variable, access, instruction.offset, flow.ends.is_empty() && offset <= first_region)?;
                loaded = [loaded[1], (access == Access::Load).then_some(variable)];
                continue;
            }
            self.note_operation(&instruction, il, &mut flow);
            if is_test(instruction.opcode) {
                loaded.into_iter().flatten().for_each(|variable| self.variables[variable].tested = true);
            }
            loaded = [loaded[1], None];
        }
        Ok(flow)
    }

    fn note_access(&mut self, variable: usize, access: Access, offset: u32, straight: bool) -> Result<()> {
        let usage =
            self.variables.get_mut(variable).ok_or(Error::BadCode("an argument or local that does not exist"))?;
        match access {
            Access::Load => usage.loads += 1,
            Access::Address => usage.addressed = true,
            Access::Store => {
                usage.stored_first |= straight && usage.loads == 0 && !usage.addressed;
                (usage.stores, usage.last_store) = (usage.stores + 1, Some(offset));
            }
        }
        self.code_size += u32::from(access != Access::Load);
        Ok(())
    }

    fn note_operation(&mut self, instruction: &Instruction, il: &[u8], flow: &mut Flow) {
        use Opcode::*;
        let Instruction { opcode, offset, next, .. } = *instruction;
        self.code_size += code_size(opcode);
        match opcode {
            Call | Callvirt | Calli | Newobj => self.calls += 1,
            Ldtoken | Sizeof => self.type_tokens += 1,
            Localloc | Tail | Arglist => self.needs_own_frame = true,
            Switch => {
                flow.branches.extend(instruction.switch_targets(il).map(|target| (offset, target)));
                self.code_size += 4 * instruction.operand as u32;
                flow.ends.push((next, opcode));
            }
            Ret | Jmp | Throw | Rethrow | Endfinally | Endfilter => {
                self.returns |= matches!(opcode, Ret | Jmp);
                if opcode == Jmp {
                    self.needs_own_frame = true;
                    self.variables[..self.arguments].iter_mut().for_each(|argument| argument.loads += 1);
                }
                flow.ends.push((next, opcode));
            }
            _ if matches!(opcode.operand_kind(), OperandKind::Branch | OperandKind::ShortBranch) => {
                flow.branches.push((offset, instruction.target()));
                flow.ends.push((next, opcode));
            }
            _ => {}
        }
    }

    fn find_blocks(&mut self, size: u32, flow: &Flow, boundaries: &[u32]) {
        let mut edges = Vec::with_capacity(flow.ends.len() + flow.branches.len() + boundaries.len() + 2);
        edges.push(0);
        edges.extend(flow.ends.iter().map(|end| end.0));
        edges.extend(flow.branches.iter().map(|branch| branch.1).chain(boundaries.iter().copied()));
        edges.push(size);
        edges.sort_unstable();
        edges.dedup();
        let block = |pair: &[u32]| BlockInfo { start: pair[0], end: pair[1], predecessors: 1, ..BlockInfo::default() };
        self.blocks = edges.windows(2).map(block).collect::<Vec<_>>().into();
    }

    /// Each block starts out with one predecessor, the code before it.
    fn count_predecessors(&mut self, flow: &Flow, handlers: &[u32]) {
        use Opcode::*;
        for target in flow.branches.iter().map(|branch| branch.1).chain(handlers.iter().copied()) {
            let block = self.block_at(target);
            self.blocks[block].predecessors += 1;
        }
        for &(next, opcode) in &flow.ends {
            let block = self.block_at(next - 1);
            self.blocks[block].throws = matches!(opcode, Throw | Rethrow);
            let stops =
                matches!(opcode, Ret | Jmp | Throw | Rethrow | Endfinally | Endfilter | Br | BrS | Leave | LeaveS);
            if let Some(following) = self.blocks.get_mut(block.index() + 1).filter(|_| stops) {
                following.predecessors -= 1;
            }
        }
    }

    fn find_loops(&mut self, flow: &Flow) {
        let mut backward = flow.branches.iter().filter(|(source, target)| target <= source).peekable();
        self.has_loops = backward.peek().is_some();
        if !self.has_loops {
            return;
        }
        // For each loop head, one past the last block that branches back to it.
        let mut loop_ends = vec![0; self.blocks.len()];
        for &(source, target) in backward {
            loop_ends[self.block_at(target).index()] = self.block_at(source).index() + 1;
        }
        let (mut ending, mut depth) = (vec![0u32; self.blocks.len() + 1], 0u32);
        for (index, block) in self.blocks.iter_mut().enumerate() {
            depth -= ending[index];
            if loop_ends[index] > 0 {
                depth += 1;
                ending[loop_ends[index]] += 1;
            }
            block.loop_depth = depth.min(u8::MAX.into()) as u8;
        }
    }
}

fn is_test(opcode: Opcode) -> bool {
    use Opcode::*;
    (BrfalseS..=BltUnS).contains(&opcode) || (Brfalse..=Switch).contains(&opcode) || (Ceq..=CltUn).contains(&opcode)
}

/// Typical bytes of x64 code.
fn code_size(opcode: Opcode) -> u32 {
    use Opcode::*;
    match opcode {
        Nop | Dup | Pop | Ret | Ldtoken | Sizeof | Constrained | Volatile | Unaligned | Readonly => 0,
        Ldnull | ConvI4 | ConvU4 | ConvI | ConvU => 1,
        _ if (LdcI4M1..=LdcI4S).contains(&opcode) => 1,
        Br | BrS | Ldflda => 2,
        _ if is_test(opcode) => 5,
        Stfld | Throw | Initobj | Ldobj | Stobj => 6,
        Call | Calli | Ldsfld | Stsfld | Ldsflda => 8,
        Callvirt | Ldstr | LdcI8 | Ldftn => 11,
        _ if (Ldelema..=Stelem).contains(&opcode) => 12,
        Newobj | Newarr | Box | Unbox | UnboxAny | Castclass | Isinst | Ldvirtftn => 18,
        _ => 3,
    }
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
    fn an_argument_number_never_reaches_a_local() {
        assert!(matches!(Scan::new(&[0x03, 0x2A], 1, 1, &[], &[]), Err(Error::BadCode(_))));
    }
}
