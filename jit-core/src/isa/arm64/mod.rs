//! arm64: Armv8.1 with AdvSimd, and optionally SVE with vectors of 128 bits.

mod abi;
mod frame;
pub(super) mod intrinsics;
mod moves;
mod op;
mod opcodes;
mod registers;
mod select;
mod sequences;
mod unwind;
mod writer;

use jit_ee::{InstructionSets, Isa as Set};

use crate::backend::code::{Address, Label, Operand, Terminator, Traits, VReg};
use crate::backend::emit::{Assembler, ExtraFlag, GcFormat};
use crate::backend::frame::{Frame, FrameLayout, FrameRequest};
use crate::backend::isa::{BarrierRegisters, CallSite, CpuFlags, Isa, RegisterRequest, Sense, Storage, UnwindInfo};
use crate::backend::output::Output;
use crate::backend::registers::{Reg, RegisterFile};
use crate::backend::runtime::EntryPoint;
use crate::backend::select::Selector;
use crate::error::Result;
use crate::ir::{Inst, Location, Type, Value};
use crate::isa::arm64::opcodes::Shape;
use crate::isa::arm64::opcodes::scalar::{BRK, NOP};
use crate::isa::{Description, Features, Target};
use op::Op;
use registers::{BARRIER_DESTINATION, BARRIER_SOURCE, BARRIER_VALUE};
use writer::Writer;

pub static DESCRIPTION: Description = Description {
    convention: abi::CONVENTION,
    intrinsics: &intrinsics::TABLE,
    generate: crate::backend::generate_for::<Arm64>,
    baseline: InstructionSets::of(&[Set::ADVSIMD, Set::CRC32, Set::ATOMICS]),
    // SVE is used only if `JitTarget` names it.
    host_features: |_| Features::empty(),
    needed_for_operation: |_| Features::empty(),
    needed_for_vector: |ty| matches!(ty, Type::V64 | Type::V128).then_some(Features::empty()),
    needed_for_simd: Features::empty(),
};

pub struct Arm64;

impl Isa for Arm64 {
    type Op = Op;

    const BARRIER: BarrierRegisters =
        BarrierRegisters { destination: BARRIER_DESTINATION, value: BARRIER_VALUE, source: BARRIER_SOURCE };
    const GC_FORMAT: GcFormat = GcFormat {
        code_shift: 2,
        safepoint_count_base: 3,
        frame_register_base: 2,
        register_count_base: 3,
        extra_flag: ExtraFlag::HasTailCalls,
    };
    const LINK_BYTES: u32 = frame::LINK_BYTES;
    const WEAKLY_ORDERED: bool = true;

    fn registers(request: RegisterRequest) -> RegisterFile {
        registers::file(request)
    }

    fn argument_register(location: Location) -> Reg {
        registers::of_location(location)
    }

    fn result_register(location: Location) -> Reg {
        registers::of_location(location)
    }

    /// Even a leaf saves its return address, since the runtime stops a thread by redirecting the saved one.
    fn wants_frame_pointer(_selector: &Selector<Self>, _local_accesses: u32) -> bool {
        true
    }

    fn widest_move(_target: Target, _size: u32) -> Type {
        Type::V128
    }

    fn select(selector: &mut Selector<Self>, value: Value, inst: &Inst) -> Result<()> {
        selector.select(value, inst)
    }

    fn select_branch(selector: &mut Selector<Self>, condition: Value) {
        selector.branch_on(condition);
    }

    fn select_switch(selector: &mut Selector<Self>, index: Value, _cases: u32) {
        let index = selector.reg(index);
        selector.with(Traits::COMPOUND).emit(Op::Switch, &[Operand::read(index)]);
    }

    #[inline(always)]
    fn select_call(selector: &mut Selector<Self>, call: &CallSite) -> Result<()> {
        selector.call(call)
    }

    fn address(selector: &mut Selector<Self>, pointer: Value, offset: i32) -> Address {
        selector.address_of(pointer, offset)
    }

    fn load(selector: &mut Selector<Self>, ty: Type, to: VReg, address: Address) {
        selector.load_from(ty, to, address);
    }

    fn store(selector: &mut Selector<Self>, ty: Type, from: VReg, address: Address) {
        selector.store_at(ty, from, address);
    }

    fn load_address(selector: &mut Selector<Self>, to: VReg, address: Address) {
        selector.compute_address(to, address);
    }

    fn probe(selector: &mut Selector<Self>, address: Address) {
        selector.touch(address);
    }

    fn copy_words(selector: &mut Selector<Self>, destination: VReg, source: Option<VReg>, count: u32) {
        selector.move_words(destination, source, count);
    }

    fn fence(selector: &mut Selector<Self>) {
        selector.fence();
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
        Writer(assembler).prolog();
        Ok(UnwindInfo::new())
    }

    fn funclet_prolog(assembler: &mut Assembler) -> UnwindInfo {
        Writer(assembler).prolog();
        UnwindInfo::new()
    }

    fn epilog(assembler: &mut Assembler, terminator: Terminator) {
        Writer(assembler).epilog(terminator);
    }

    fn funclet_epilog(assembler: &mut Assembler, resume: Option<Label>) {
        let mut writer = Writer(assembler);
        resume.into_iter().for_each(|label| writer.label_address(0, label));
        writer.epilog(Terminator::Return);
    }

    fn finish_unwind_info(output: &mut Output, frame: &Frame, epilogs: &[u32]) {
        frame::describe(output, frame, epilogs);
    }

    fn encode(assembler: &mut Assembler, op: &Op, operands: &[Operand]) {
        Writer(assembler).encode(op, operands);
    }

    fn copy(assembler: &mut Assembler, ty: Type, to: Storage, from: Storage, _flags: CpuFlags) {
        Writer(assembler).copy(ty, to, from);
    }

    fn swap(assembler: &mut Assembler, ty: Type, a: Reg, b: Reg) {
        Writer(assembler).swap(ty, a.number().into(), b.number().into());
    }

    fn jump(assembler: &mut Assembler, label: Label) {
        Writer(assembler).jump(label);
    }

    fn branch(assembler: &mut Assembler, op: &Op, operands: &[Operand], sense: Sense, label: Label) {
        let Op::Branch(word) = *op else { unreachable!("{op:?} is no branch") };
        let word = op::with_registers(word, operands);
        Writer(assembler).refer(if sense == Sense::IfTrue { word } else { writer::inverted(word) }, label);
    }

    fn switch(assembler: &mut Assembler, _op: &Op, operands: &[Operand], labels: &[Label]) {
        Writer(assembler).switch(operands[0].reg.number().into(), labels);
    }

    fn throw(assembler: &mut Assembler, entry: EntryPoint) {
        Writer(assembler).call(entry);
        assembler.returned();
    }

    fn trap(assembler: &mut Assembler) {
        Writer(assembler).put(BRK, Shape::X, &[0]);
    }

    fn nop(assembler: &mut Assembler) {
        Writer(assembler).put(NOP, Shape::X, &[]);
    }

    fn fixup_size(kind: u32, distance: i32) -> u8 {
        writer::fixup_size(kind, distance)
    }

    fn write_fixup(kind: u32, distance: i32, bytes: &mut [u8]) {
        writer::write_fixup(kind, distance, bytes);
    }
}
