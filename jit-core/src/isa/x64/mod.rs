//! x64, from SSE2 to AVX-512 and APX.

mod abi;
mod encoder;
#[cfg(test)]
mod encoder_tests;
mod frame;
pub(super) mod intrinsics;
mod op;
mod opcodes;
mod registers;
mod select;
mod sequences;
mod writer;

use jit_ee::InstructionSets;

use crate::backend::code::{Address, Label, Operand, Terminator, VReg};
use crate::backend::emit::{Assembler, ExtraFlag, GcFormat};
use crate::backend::frame::{FrameLayout, FrameRequest};
use crate::backend::isa::{BarrierRegisters, CallSite, CpuFlags, Isa, RegisterRequest, Sense, Storage, UnwindInfo};
use crate::backend::registers::{Reg, RegisterFile};
use crate::backend::runtime::EntryPoint;
use crate::backend::select::Selector;
use crate::error::Result;
use crate::ir::{Inst, Location, Type, UnaryOp, Value};
use crate::isa::{Description, Features, Target};
use op::Op;
use registers::{RDI, RSI};
use writer::Writer;

/// Each access through `rbp` is a byte shorter than through `rsp`, and from this many on that pays for the register.
const ACCESSES_WORTH_A_FRAME_POINTER: u32 = 8;
const INT3: u8 = 0xCC;
const NOP: u8 = 0x90;

pub static DESCRIPTION: Description = Description {
    convention: abi::CONVENTION,
    intrinsics: &intrinsics::TABLE,
    generate: crate::backend::generate_for::<X64>,
    baseline: InstructionSets::of(&[]),
    host_features,
    needed_for_operation: |op| match op {
        UnaryOp::Floor | UnaryOp::Ceiling | UnaryOp::Round | UnaryOp::Truncate | UnaryOp::PopCount => Features::SSE42,
        UnaryOp::LeadingZeros | UnaryOp::TrailingZeros => Features::AVX2,
        _ => Features::empty(),
    },
    needed_for_vector: |ty| match ty {
        Type::V128 => Some(Features::empty()),
        Type::V256 => Some(Features::AVX2),
        Type::V512 => Some(Features::AVX512),
        _ => None,
    },
    needed_for_simd: Features::AVX2,
};

/// APX is used only if `JitTarget` names it, since its code has never run.
fn host_features(reported: InstructionSets) -> Features {
    use jit_ee::Isa as Set;
    const USED: [(Set, Features); 13] = [
        (Set::SSE42, Features::SSE42),
        (Set::AVX, Features::AVX),
        (Set::AVX2, Features::AVX2),
        (Set::AVX512, Features::AVX512),
        (Set::AVX512_V2, Features::VBMI),
        (Set::AVX512_V3, Features::VBMI2),
        (Set::AES, Features::AES),
        (Set::AES_V256, Features::WIDE_AES),
        (Set::GFNI, Features::GFNI),
        (Set::AVX_VNNI, Features::VNNI),
        (Set::X86_SERIALIZE, Features::SERIALIZE),
        // The runtime names a vector size only to say that it prefers that one.
        (Set::VECTOR128, Features::PREFERS_128_BITS),
        (Set::VECTOR256, Features::PREFERS_256_BITS),
    ];
    USED.into_iter().filter(|&(set, _)| reported.contains(set)).map(|(_, feature)| feature).collect()
}

pub struct X64;

impl Isa for X64 {
    type Op = Op;

    const BARRIER: BarrierRegisters = BarrierRegisters { destination: RDI, value: RSI, source: RSI };
    const GC_FORMAT: GcFormat = GcFormat {
        code_shift: 0,
        safepoint_count_base: 2,
        frame_register_base: 3,
        register_count_base: 2,
        extra_flag: ExtraFlag::ReportOnlyLeaf,
    };
    const PADDING: Option<u32> = Some(writer::PADDING);

    fn registers(request: RegisterRequest) -> RegisterFile {
        registers::file(request)
    }

    #[inline(always)]
    fn argument_register(location: Location) -> Reg {
        registers::argument(location)
    }

    #[inline(always)]
    fn result_register(location: Location) -> Reg {
        registers::result(location)
    }

    fn wants_frame_pointer(selector: &Selector<Self>, local_accesses: u32) -> bool {
        !selector.optimize || local_accesses >= ACCESSES_WORTH_A_FRAME_POINTER
    }

    fn widest_move(target: Target, size: u32) -> Type {
        match target.has(Features::AVX) {
            true if size >= 2 * Type::V512.size() && target.accelerates(Type::V512) => Type::V512,
            true => Type::V256,
            false => Type::V128,
        }
    }

    #[inline(always)]
    fn select(selector: &mut Selector<Self>, value: Value, inst: &Inst) -> Result<()> {
        selector.select(value, inst)
    }

    fn select_branch(selector: &mut Selector<Self>, condition: Value) {
        selector.select_branch(condition);
    }

    fn select_switch(selector: &mut Selector<Self>, index: Value, _cases: u32) {
        selector.select_switch(index);
    }

    #[inline(always)]
    fn select_call(selector: &mut Selector<Self>, call: &CallSite) -> Result<()> {
        selector.call(call)
    }

    #[inline(always)]
    fn address(selector: &mut Selector<Self>, pointer: Value, offset: i32) -> Address {
        selector.address(pointer, offset)
    }

    #[inline(always)]
    fn load(selector: &mut Selector<Self>, ty: Type, to: VReg, address: Address) {
        selector.load(ty, to, address);
    }

    #[inline(never)]
    fn store(selector: &mut Selector<Self>, ty: Type, from: VReg, address: Address) {
        selector.store(ty, from, address);
    }

    fn load_address(selector: &mut Selector<Self>, to: VReg, address: Address) {
        selector.lea(Type::I64, to, address);
    }

    fn probe(selector: &mut Selector<Self>, address: Address) {
        selector.probe(address);
    }

    fn copy_words(selector: &mut Selector<Self>, destination: VReg, source: Option<VReg>, count: u32) {
        selector.copy_words(destination, source, count);
    }

    fn barrier_call(entry: EntryPoint) -> Op {
        Op::Barrier(entry)
    }

    fn return_label(step: crate::backend::code::ReturnLabel) -> Op {
        Op::ReturnLabel(step)
    }

    fn lay_out_frame(request: &FrameRequest) -> FrameLayout {
        frame::lay_out(request)
    }

    fn prolog(assembler: &mut Assembler) -> Result<UnwindInfo> {
        Writer(assembler).prolog()
    }

    fn funclet_prolog(assembler: &mut Assembler) -> UnwindInfo {
        Writer(assembler).funclet_prolog()
    }

    fn epilog(assembler: &mut Assembler, terminator: Terminator) {
        Writer(assembler).epilog(terminator);
    }

    fn funclet_epilog(assembler: &mut Assembler, resume: Option<Label>) {
        Writer(assembler).funclet_epilog(resume);
    }

    #[inline(always)]
    fn encode(assembler: &mut Assembler, op: &Op, operands: &[Operand]) {
        Writer(assembler).encode(op, operands);
    }

    #[inline(always)]
    fn copy(assembler: &mut Assembler, ty: Type, to: Storage, from: Storage, flags: CpuFlags) {
        Writer(assembler).copy(ty, to, from, flags);
    }

    fn swap(assembler: &mut Assembler, ty: Type, a: Reg, b: Reg) {
        Writer(assembler).swap(ty, a, b);
    }

    #[inline(always)]
    fn jump(assembler: &mut Assembler, label: Label) {
        Writer(assembler).jump(label);
    }

    #[inline(always)]
    fn branch(assembler: &mut Assembler, op: &Op, _operands: &[Operand], sense: Sense, label: Label) {
        let Op::Branch(cc) = *op else { unreachable!("{op:?} is no branch") };
        Writer(assembler).jump_if(if sense == Sense::IfTrue { cc } else { cc.negated() }, label);
    }

    fn switch(assembler: &mut Assembler, _op: &Op, operands: &[Operand], labels: &[Label]) {
        Writer(assembler).switch(operands, labels);
    }

    fn throw(assembler: &mut Assembler, entry: EntryPoint) {
        Writer(assembler).call(entry);
        assembler.returned();
    }

    fn trap(assembler: &mut Assembler) {
        assembler.bytes.push(INT3);
    }

    fn nop(assembler: &mut Assembler) {
        assembler.bytes.push(NOP);
    }

    #[inline(always)]
    fn fixup_size(kind: u32, distance: i32) -> u8 {
        writer::fixup_size(kind, distance)
    }

    #[inline(always)]
    fn write_fixup(kind: u32, distance: i32, bytes: &mut [u8]) {
        writer::write_fixup(kind, distance, bytes);
    }
}
