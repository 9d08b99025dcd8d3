//! The dispatch from each IL opcode to the code that imports it.

use jit_ee::il::{self, Instruction, Opcode};
use jit_ee::{Helper, Token, TokenKind};

use super::Importer;
use super::arithmetic::{Integer, Sign};
use super::calls::{CallOpcode, TailCall};
use super::casts::Cast;
use super::fields::FieldOpcode;
use super::flow::Flow;
use super::scan::{Access, IlBlock};
use super::types::Ty;
use crate::error::{Error, Result};
use crate::ir::{BinaryOp, CallFlags, Cond, Flags, Inst, Op, Type, UnaryOp, Value};

/// What the prefixes so far ask of the next instruction.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Prefix {
    pub access: Flags,
    pub constrained: Option<Token>,
    pub tail: TailCall,
    pub readonly: bool,
}

/// The types of `ldind.*` and `ldelem.*`, in the order of their opcodes.
const LOADED_TYPES: [Type; 11] = {
    use Type::*;
    [I8, U8, I16, U16, I32, I32, I64, I64, F32, F64, Ref]
};
const STORED_TYPES: [Type; 7] = [Type::Ref, Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];
const STORED_ELEMENT_TYPES: [Type; 8] =
    [Type::I64, Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64, Type::Ref];
const BRANCH_CONDITIONS: [Cond; 10] = {
    use Cond::*;
    [Eq, Ge, Gt, Le, Lt, Ne, UGe, UGt, ULe, ULt]
};
const COMPARISONS: [Cond; 5] = [Cond::Eq, Cond::Gt, Cond::UGt, Cond::Lt, Cond::ULt];
const BINARY_OPS: [BinaryOp; 10] = {
    use BinaryOp::*;
    [Add, Sub, Mul, Div, UDiv, Rem, URem, And, Or, Xor]
};
const SHIFTS: [BinaryOp; 3] = [BinaryOp::Shl, BinaryOp::Shr, BinaryOp::UShr];
const CHECKED_OPS: [BinaryOp; 3] = [BinaryOp::Add, BinaryOp::Mul, BinaryOp::Sub];
const CHECKED_TARGETS: [Integer; 8] =
    [Integer::I8, Integer::U8, Integer::I16, Integer::U16, Integer::I32, Integer::U32, Integer::I64, Integer::U64];
const CHECKED_UNSIGNED_TARGETS: [Integer; 10] = {
    use Integer as I;
    [I::I8, I::I16, I::I32, I::I64, I::U8, I::U16, I::U32, I::U64, I::I64, I::U64]
};

impl Importer<'_, '_, '_> {
    /// Imports a block, and those that follow it at once.
    pub(super) fn import_block(&mut self, mut block: IlBlock) -> Result<()> {
        while let Flow::GoesOnIn(next) = self.import_instructions(block)? {
            block = next;
        }
        Ok(())
    }

    #[inline(always)]
    fn import_instructions(&mut self, block: IlBlock) -> Result<Flow> {
        const FIRST_SHORT_LOAD: u8 = Opcode::Ldarg0 as u8;
        const FIRST_SHORT_LOCAL: u8 = Opcode::Ldloc0 as u8;
        const LAST_SHORT_LOAD: u8 = Opcode::Ldloc3 as u8;
        const MINUS_ONE: u8 = Opcode::LdcI4M1 as u8;
        const EIGHT: u8 = Opcode::LdcI4_8 as u8;
        if let Some(counter) = self.root.countdown {
            self.count_down(block, counter);
        }
        self.count_block(block);
        let il = self.frame.il;
        let info = &self.frame.scan.blocks[block];
        let code = &il[..info.end as usize];
        let mut offset = info.start as usize;
        self.frame.ended = false;
        while let Some(&byte) = code.get(offset) {
            // A third of all instructions. What they add gets the position of the next.
            if let FIRST_SHORT_LOAD..=LAST_SHORT_LOAD = byte {
                let variable = match byte.checked_sub(FIRST_SHORT_LOCAL) {
                    Some(number) => self.frame.local(number.into())?,
                    None => self.frame.argument((byte - FIRST_SHORT_LOAD).into())?,
                };
                self.push_variable(variable);
                offset += 1;
                continue;
            }

            if let MINUS_ONE..=EIGHT = byte {
                self.push_int(Type::I32, i64::from(byte - MINUS_ONE) - 1)?;
                offset += 1;
                continue;
            }
            let instruction = il::decode(il, offset as u32)?;
            self.frame.next = instruction.next;
            offset = instruction.next as usize;
            if offset > code.len() {
                return Err(Error::BadCode("a branch into the middle of an instruction"));
            }
            let flow = self.import_instruction(&instruction)?;
            if let Some(start) = self.frame.start {
                self.function.locate_new_values(start.at(instruction.offset));
            }
            if let Some(flow) = flow {
                return Ok(flow);
            }
        }
        self.jump(self.following_block()?)
    }

    #[inline]
    fn following_block(&self) -> Result<IlBlock> {
        let next = IlBlock(self.frame.current.0 + 1);
        self.frame.scan.blocks.get(next).map(|_| next).ok_or(Error::BadCode("control runs off the end of the method"))
    }

    /// `None` if the block goes on.
    #[inline(always)]
    fn import_instruction(&mut self, instruction: &Instruction) -> Result<Option<Flow>> {
        use Opcode::*;
        let opcode = instruction.opcode;
        let operand = instruction.operand as usize;
        match opcode {
            Nop | Unaligned | No => {}
            LdargS | Ldarg => self.push_variable(self.frame.argument(operand)?),
            LdlocS | Ldloc => self.push_variable(self.frame.local(operand)?),
            LdargaS | Ldarga => self.push_variable_address(self.frame.argument(operand)?),
            LdlocaS | Ldloca => self.push_variable_address(self.frame.local(operand)?),
            StargS | Starg => self.store_variable(self.frame.argument(operand)?, instruction.offset)?,
            StlocS | Stloc => self.store_variable(self.frame.local(operand)?, instruction.offset)?,
            Stloc0 | Stloc1 | Stloc2 | Stloc3 => {
                self.store_variable(self.frame.local(opcode as usize - Stloc0 as usize)?, instruction.offset)?;
            }
            Volatile => self.prefix.access = Flags::VOLATILE,
            Constrained => self.prefix.constrained = Some(instruction.token()),
            Tail => self.prefix.tail = TailCall::Explicit,
            Readonly => self.prefix.readonly = true,
            Ret => return self.import_return().map(|()| Some(Flow::Leaves)),
            Jmp | Throw | Rethrow | Endfinally | Endfilter | Leave | LeaveS => {
                return self.import_exit(*instruction).map(Some);
            }
            BrS | Br if instruction.target() == instruction.next => {}
            BrS | BrfalseS | BrtrueS | BeqS | BgeS | BgtS | BleS | BltS | BneUnS | BgeUnS | BgtUnS | BleUnS
            | BltUnS => {
                return self.import_branch(opcode as usize - BrS as usize, instruction.target()).map(Some);
            }
            Br | Brfalse | Brtrue | Beq | Bge | Bgt | Ble | Blt | BneUn | BgeUn | BgtUn | BleUn | BltUn => {
                return self.import_branch(opcode as usize - Br as usize, instruction.target()).map(Some);
            }
            Switch => return self.import_switch(*instruction).map(Some),
            _ => {
                self.import_operation(instruction)?;
                self.prefix = Prefix::default();
                return Ok(self.frame.ended.then_some(Flow::Leaves));
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn import_exit(&mut self, instruction: Instruction) -> Result<Flow> {
        match instruction.opcode {
            Opcode::Jmp => self.import_jmp(instruction.token())?,
            Opcode::Throw => {
                let exception = self.pop_object()?;
                self.call_void_helper(Helper::THROW, &[exception], CallFlags::NO_RETURN);
            }
            Opcode::Rethrow => {
                self.check_rethrow()?;
                self.call_void_helper(Helper::RETHROW, &[], CallFlags::NO_RETURN);
            }
            Opcode::Endfinally => self.end_cleanup()?,
            Opcode::Endfilter => self.end_filter()?,
            _ => return self.leave(self.frame.scan.block_at(instruction.target())),
        }
        Ok(Flow::Leaves)
    }

    #[inline(never)]
    fn import_switch(&mut self, instruction: Instruction) -> Result<Flow> {
        let index = self.pop_switch_index()?;
        let cases = instruction.switch_targets(self.frame.il).map(|target| self.frame.scan.block_at(target));
        let targets: Vec<_> = cases.chain([self.following_block()?]).collect();
        self.switch(index, &targets)
    }

    /// `form` counts from `br` or `br.s`: the long and short branches come in the same order.
    fn import_branch(&mut self, form: usize, target: u32) -> Result<Flow> {
        let target = self.frame.scan.block_at(target);
        let condition = match form {
            0 => return self.jump(target),
            1 => self.pop_test(Cond::Eq)?,
            2 => self.pop_test(Cond::Ne)?,
            form => {
                let cond = BRANCH_CONDITIONS[form - 3];
                let is_signed = matches!(cond, Cond::Eq | Cond::Ge | Cond::Gt | Cond::Le | Cond::Lt);
                self.pop_comparison(cond, if is_signed { Sign::Signed } else { Sign::Unsigned })?
            }
        };
        self.branch(condition, target, self.following_block()?)
    }

    fn pop_switch_index(&mut self) -> Result<Value> {
        let mut index = self.pop_integer()?;
        if self.type_of(index) == Type::I64 {
            // No case is that high, so all such indices take the default.
            let limit = self.function.int(Type::I64, u32::MAX.into());
            let fits = self.emit().compare(Cond::ULt, index, limit);
            index = self.emit().fold(Inst::new(Op::Select, Type::I64, [fits, index, limit]));
        }
        self.coerce(index, Type::I32)
    }

    #[inline]
    fn push_int(&mut self, ty: Type, constant: i64) -> Result<()> {
        let value = self.function.int(ty, constant);
        self.push(value);
        Ok(())
    }

    fn push_float(&mut self, ty: Type, bits: i64) -> Result<()> {
        let value = self.function.insts.push(Inst::new(Op::Float(bits as u64), ty, []));
        self.push(value);
        Ok(())
    }

    pub(super) fn type_operand(&mut self, token: Token) -> Result<Ty> {
        let class = self.resolve(token, TokenKind::CLASS).class;
        self.class_type(class)
    }

    #[inline(always)]
    fn import_operation(&mut self, instruction: &Instruction) -> Result<()> {
        use Opcode::*;
        let opcode = instruction.opcode;
        let token = instruction.token();
        let from = |first: Opcode| opcode as usize - first as usize;
        match opcode {
            Ldnull => self.push_int(Type::Ref, 0),

            LdcI4S | LdcI4 => self.push_int(Type::I32, instruction.operand),
            LdcI8 => self.push_int(Type::I64, instruction.operand),
            LdcR4 => self.push_float(Type::F32, instruction.operand),
            LdcR8 => self.push_float(Type::F64, instruction.operand),
            Ldstr => self.load_string(token),
            Ldtoken => self.load_token(token),
            Dup => self.duplicate(),
            Pop => self.pop().map(drop),

            Add | Sub | Mul | Div | DivUn | Rem | RemUn | And | Or | Xor => self.binary(BINARY_OPS[from(Add)]),
            Shl | Shr | ShrUn => self.shift(SHIFTS[from(Shl)]),
            Neg => self.unary(UnaryOp::Neg),
            Not => self.unary(UnaryOp::Not),
            AddOvf | MulOvf | SubOvf => self.checked_binary(CHECKED_OPS[from(AddOvf) / 2], Sign::Signed),
            AddOvfUn | MulOvfUn | SubOvfUn => self.checked_binary(CHECKED_OPS[from(AddOvf) / 2], Sign::Unsigned),
            Ceq | Cgt | CgtUn | Clt | CltUn => self.compare(COMPARISONS[from(Ceq)]),
            Ckfinite => self.check_finite(),

            ConvI1 => self.convert_to_integer(Integer::I8),
            ConvU1 => self.convert_to_integer(Integer::U8),
            ConvI2 => self.convert_to_integer(Integer::I16),
            ConvU2 => self.convert_to_integer(Integer::U16),
            ConvI4 => self.convert_to_integer(Integer::I32),
            ConvU4 => self.convert_to_integer(Integer::U32),
            ConvI8 | ConvI => self.convert_to_integer(Integer::I64),
            ConvU8 | ConvU => self.convert_to_integer(Integer::U64),
            ConvR4 => self.convert_to_float(Type::F32, Sign::Signed),
            ConvR8 => self.convert_to_float(Type::F64, Sign::Signed),
            // Going through a double would round twice.
            ConvRUn if self.frame.next_opcode() == Some(ConvR4) => self.convert_to_float(Type::F32, Sign::Unsigned),
            ConvRUn => self.convert_to_float(Type::F64, Sign::Unsigned),
            ConvOvfI => self.convert_checked(Integer::I64, Sign::Signed),
            ConvOvfU => self.convert_checked(Integer::U64, Sign::Signed),

            Call => self.import_call(token, CallOpcode::Call),
            Callvirt => self.import_call(token, CallOpcode::Virtual),
            Newobj => self.import_new(token),
            Calli => self.import_indirect_call(token),
            Ldftn => self.load_function(token, CallOpcode::Call),
            Ldvirtftn => self.load_function(token, CallOpcode::Virtual),

            Ldfld => self.access_field(token, Access::Load, FieldOpcode::Instance),
            Ldflda => self.access_field(token, Access::Address, FieldOpcode::Instance),
            Stfld => self.access_field(token, Access::Store, FieldOpcode::Instance),
            Ldsfld => self.access_field(token, Access::Load, FieldOpcode::Static),
            Ldsflda => self.access_field(token, Access::Address, FieldOpcode::Static),
            Stsfld => self.access_field(token, Access::Store, FieldOpcode::Static),

            StindI => self.store_indirect(Type::I64.into()),
            Ldobj => self.type_operand(token).and_then(|ty| self.load_indirect(ty)),
            Stobj => self.type_operand(token).and_then(|ty| self.store_indirect(ty)),
            Initobj => self.type_operand(token).and_then(|ty| self.clear_indirect(ty)),
            Cpobj => {
                self.type_operand(token).and_then(|ty| self.load_indirect(ty).and_then(|()| self.store_indirect(ty)))
            }
            Sizeof => self.type_operand(token).and_then(|ty| self.push_int(Type::I32, self.types.size_of(ty).into())),
            Cpblk => self.copy_block(),
            Initblk => self.fill_block(),
            Localloc => self.allocate_on_stack(),

            Newarr => self.new_array(token),
            Ldlen => self.load_length(),
            Ldelema => self.load_element_address(token),
            Ldelem => self.type_operand(token).and_then(|ty| self.load_element(ty)),
            Stelem => self.type_operand(token).and_then(|ty| self.store_element(ty)),

            Box => self.import_box(token),
            Unbox => self.unbox(token, Access::Address),
            UnboxAny => self.unbox(token, Access::Load),
            Castclass => self.import_cast(token, Cast::CastClass),
            Isinst => self.import_cast(token, Cast::IsInstance),
            Mkrefany => self.make_typed_reference(token),
            Refanyval => self.typed_reference_address(token),
            Refanytype => self.typed_reference_type(),
            Break => {
                self.call_void_helper(Helper::USER_BREAKPOINT, &[], CallFlags::empty());
                Ok(())
            }

            _ if (LdindI1..=LdindRef).contains(&opcode) => self.load_indirect(LOADED_TYPES[from(LdindI1)].into()),
            _ if (StindRef..=StindR8).contains(&opcode) => self.store_indirect(STORED_TYPES[from(StindRef)].into()),
            _ if (LdelemI1..=LdelemRef).contains(&opcode) => self.load_element(LOADED_TYPES[from(LdelemI1)].into()),
            _ if (StelemI..=StelemRef).contains(&opcode) => {
                self.store_element(STORED_ELEMENT_TYPES[from(StelemI)].into())
            }
            _ if (ConvOvfI1..=ConvOvfU8).contains(&opcode) => {
                self.convert_checked(CHECKED_TARGETS[from(ConvOvfI1)], Sign::Signed)
            }
            _ if (ConvOvfI1Un..=ConvOvfUUn).contains(&opcode) => {
                self.convert_checked(CHECKED_UNSIGNED_TARGETS[from(ConvOvfI1Un)], Sign::Unsigned)
            }
            _ => Err(Error::BadCode("arglist in a method with a fixed argument list")),
        }
    }
}
