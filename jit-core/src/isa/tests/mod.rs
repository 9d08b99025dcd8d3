//! Tests of the whole back end, with no runtime. The checker is the judge, and is itself shown to find faults.

mod arm64;
mod generator;

use jit_ee::{Helper, MethodHandle};

use super::x64::X64;
use crate::backend::allocate::Allocation;
use crate::backend::code::{Code, Constraints};
use crate::backend::isa::{Isa, RegisterRequest};
use crate::backend::registers::{Class, Reg};
use crate::backend::{EntryPoint, Output, Runtime, allocate, emit, frame, generate, select};
use crate::error::{Error, Result};
use crate::ir::{Function, Type};
use crate::isa::{Architecture, Features, Target, TargetName};
use crate::options::{Options, Stress};
use crate::session::Session;

struct NoRuntime;

impl Runtime for NoRuntime {
    fn helper(&self, helper: Helper) -> Result<EntryPoint> {
        Ok(EntryPoint::Direct(0x1000 + u64::from(helper.0)))
    }

    fn method(&self, method: MethodHandle) -> Result<EntryPoint> {
        Ok(EntryPoint::NearCell(method.0))
    }

    fn is_near(&self, _address: u64) -> bool {
        true
    }
}

const SCALARS: [Type; 7] = [Type::I32, Type::Ref, Type::I64, Type::F64, Type::ByRef, Type::I32, Type::F32];

fn variables(kinds: &[Type], count: usize) -> Vec<Type> {
    kinds.iter().copied().cycle().take(count).collect()
}

/// Runs the stages under the checker, letting `tamper` see and change the allocation.
fn compile_with<T: Isa>(
    function: &Function,
    target: TargetName,
    tamper: impl FnOnce(&mut Code, &mut Allocation),
) -> Result<Output> {
    let options = Options { verify: true, ..Options::default() };
    let mut session = Session::optimizing(&options, Target::named(target));
    let mut selector = select::Selector::<T>::new(function, &session, &NoRuntime);
    selector.run()?;
    let select::Selector { mut code, ops, .. } = selector;
    let registers =
        T::registers(RegisterRequest { target: session.target, frame_pointer: code.needs.frame_pointer, few: false });
    let mut allocation = allocate::run(&mut code, &registers, &mut session);
    tamper(&mut code, &mut allocation);
    let frame = frame::Frame::new::<T>(function, &code, &allocation, &registers)?;
    let method = emit::Method { function, code: &code, allocation: &allocation, frame: &frame, registers: &registers };
    emit::run::<T>(method, &ops, &session, &NoRuntime)
}

#[test]
fn random_functions_pass_the_checker_on_every_target_and_under_stress() {
    let baseline = Target { architecture: Architecture::X64, features: Features::empty() };
    let targets: Vec<_> = TargetName::ALL.iter().map(|&(_, name)| Target::named(name)).chain([baseline]).collect();
    for seed in 0..600 {
        let target = targets[seed as usize % targets.len()];
        let mut kinds = [&SCALARS[..], &[Type::V128]].concat();
        kinds.extend(target.has(Features::AVX512).then_some([Type::V512, Type::Mask]).into_iter().flatten());
        let mut function = generator::function(
            target.architecture,
            seed,
            &variables(&kinds, 3 + seed as usize % 47),
            1 + seed as usize % 23,
        );
        let stress =
            Stress { few_registers: seed % 5 == 1, shuffle: (seed % 7 < 2).then_some(seed), ..Stress::default() };
        let [checked, unchecked] = [true, false].map(|verify| {
            let options = Options { verify, stress, ..Options::default() };
            let mut session = Session::new(&options, target);
            session.optimize = seed % 11 != 0;
            let output = generate(&mut function, &mut session, &NoRuntime);
            output.unwrap_or_else(|error| panic!("seed {seed} for {target:?}: {error:?}\n{function}"))
        });
        assert_eq!((checked.code, checked.gc_info), (unchecked.code, unchecked.gc_info), "seed {seed}");
    }
}

#[test]
fn pressure_reaches_the_upper_registers_and_every_mask() {
    for (ty, wanted) in
        [(Type::I64, 0xFFFF_0000), (Type::Ref, 0xFFFF_0000), (Type::V512, 0xFFFF_0000), (Type::Mask, 0xFE)]
    {
        let function = generator::function(Architecture::X64, 1, &[ty; 40], 12);
        let check = |_: &mut Code, allocation: &mut Allocation| {
            assert_eq!(allocation.used.of(Class::of(ty)) & wanted, wanted, "{ty:?}")
        };
        compile_with::<X64>(&function, TargetName::X64Apx, check).unwrap();
    }
}

fn complaint(tamper: impl FnOnce(&mut Code, &mut Allocation)) -> String {
    let function = generator::function(Architecture::X64, 3, &variables(&SCALARS, 20), 60);
    match compile_with::<X64>(&function, TargetName::X64, tamper) {
        Err(Error::Internal(message)) => message,
        other => panic!("the checker found nothing: {:?}", other.map(|output| output.code.len())),
    }
}

#[test]
fn the_checker_finds_a_wrong_register() {
    let message = complaint(|code, _| {
        let plain = |operand: &&mut crate::backend::code::Operand| {
            (operand.constraints - Constraints::LAST_USE).is_empty() && operand.reg.is(Class::General)
        };
        let operand = code.operands.iter_mut().find(plain).unwrap();
        operand.reg = Reg::new(Class::General, operand.reg.number() ^ 1);
    });
    assert!(message.contains("finds"), "{message}");
}

#[test]
fn the_checker_finds_a_lost_reload() {
    let message = complaint(|_, allocation| {
        allocation
            .moves
            .iter_mut()
            .filter(|step| step.from.as_reg().is_none() && !allocation.variables[step.from.owner()].constant)
            .for_each(|step| step.from = step.to);
    });
    assert!(message.contains("finds"), "{message}");
}

#[test]
fn the_checker_finds_an_unreported_reference_and_a_reported_integer() {
    let unreported =
        complaint(|_, allocation| allocation.steps.iter_mut().for_each(|step| step.gc_after.0 &= u64::from(u32::MAX)));
    assert!(unreported.contains("kind: Void"), "{unreported}");
    let invented = complaint(|_, allocation| {
        allocation.steps.iter_mut().for_each(|step| step.gc_after.0 |= (!step.gc_after.0 & 0xFFCF) << 32)
    });
    assert!(invented.contains("is reported as Ref"), "{invented}");
}

#[test]
fn more_references_in_slots_than_fit_a_word_pass_the_checker() {
    for seed in 0..8 {
        let function = generator::function(Architecture::X64, seed, &variables(&[Type::Ref, Type::ByRef], 150), 10);
        let check = |_: &mut Code, allocation: &mut Allocation| assert!(allocation.slots.len() > 128);
        compile_with::<X64>(&function, TargetName::X64, check).unwrap();
    }
}
