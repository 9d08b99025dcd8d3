//! Each check of frame addresses, barriers and reads passes a right function and fails the same one with a fault in it.

use jit_ee::Helper;

use super::{HeapReads, verify, verify_barriers, verify_deferred_reads};
use crate::ir::{
    Argument, Block, Builder, Call, CallFlags, Callee, Exit, Flags, Function, Inst, Layout, LocalFlags, Location, Op,
    Place, Region, Role, Type, Value,
};

fn entry(function: &mut Function) -> Builder<'_> {
    Builder { function, block: Block::ENTRY }
}

/// A function with one parameter, whose entry block returns nothing.
fn with_parameter(ty: Type) -> (Function, Value) {
    let mut function = Function::new(0);
    let parameter = entry(&mut function).push(Inst::new(Op::Param(Location::Integer(0)), ty, []));
    function.blocks[Block::ENTRY].set_exit(Exit::Return, &[], &[]);
    (function, parameter)
}

fn address_of_new_local(function: &mut Function, flags: LocalFlags) -> Value {
    let local = function.new_local(Type::I64, flags);
    function.local_address(local, 0)
}

/// Calls something that takes one argument and returns a byref.
fn call(function: &mut Function, argument: Value, flags: CallFlags) -> Value {
    let mut call = Call::new(Callee::Helper(Helper::UNBOX), flags);
    call.arguments.push(Argument { location: Location::Integer(0), role: Role::Value });
    call.results.push(Location::Integer(0));
    entry(function).call(call, &[argument], &[Type::ByRef])
}

#[track_caller]
fn assert_fault(verdict: Result<(), String>, words: &str) {
    assert!(verdict.as_ref().is_err_and(|fault| fault.contains(words)), "{verdict:?}");
}

#[test]
fn a_removed_box_is_not_passed_to_a_tail_call() {
    let pass = |flags| {
        let (mut function, _) = with_parameter(Type::I64);
        let address = address_of_new_local(&mut function, LocalFlags::REMOVED_BOX);
        call(&mut function, address, flags);
        verify(&function)
    };
    assert_eq!(pass(CallFlags::empty()), Ok(()));
    assert_fault(pass(CallFlags::MUST_TAIL), "outlive the frame");
}

#[test]
fn an_address_from_a_removed_box_is_not_returned() {
    let give_back = |flags| {
        let (mut function, _) = with_parameter(Type::I64);
        let address = address_of_new_local(&mut function, flags);
        let result = call(&mut function, address, CallFlags::empty());
        function.results = vec![Location::Integer(0)];
        function.blocks[Block::ENTRY].set_exit(Exit::Return, &[result], &[]);
        verify(&function)
    };
    assert_eq!(give_back(LocalFlags::empty()), Ok(()));
    assert_fault(give_back(LocalFlags::REMOVED_BOX), "returns the address of a removed box");
}

#[test]
fn a_removed_box_is_not_stored_in_a_callers_memory() {
    let (mut function, output) = with_parameter(Type::ByRef);
    let address = address_of_new_local(&mut function, LocalFlags::REMOVED_BOX);
    let place = function.place(output, 0, Flags::empty());
    entry(&mut function).store(place, Type::ByRef, address);
    assert_fault(verify(&function), "outlive the frame");
}

#[test]
fn a_call_does_not_become_a_jump_once_an_address_has_escaped() {
    let (mut function, parameter) = with_parameter(Type::I64);
    let address = address_of_new_local(&mut function, LocalFlags::empty());
    call(&mut function, address, CallFlags::empty());
    call(&mut function, parameter, CallFlags::MAY_TAIL | CallFlags::MUST_TAIL);
    assert_fault(verify(&function), "lets an address into it out");
}

#[test]
fn a_store_of_a_reference_needs_its_barrier() {
    let (mut function, object) = with_parameter(Type::Ref);
    let place = function.place(object, 8, Flags::HEAP);
    entry(&mut function).store(place, Type::Ref, object);
    let store = function.blocks[Block::ENTRY].insts[1];
    let check = |barriers| verify_barriers(&function, [Block::ENTRY].into_iter(), barriers);
    let written = [(store, 1)];
    assert_eq!(check(&written), Ok(()));
    assert_fault(check(&[]), "without a write barrier");

    function.insts[store].flags = Flags::NOT_HEAP;
    assert_fault(verify(&function), "without a write barrier");
}

fn copy_to_new_local(function: &mut Function, source: Value) {
    let layout = function.layouts.push(Layout::opaque(32));
    let local = function.new_struct_local(layout, LocalFlags::TEMPORARY);
    let source = function.place(source, 8, Flags::empty());
    entry(function).copy(Place::local(local), source, layout);
}

#[test]
fn the_importer_reads_a_deferred_struct_once() {
    let (mut function, object) = with_parameter(Type::Ref);
    let deferred = entry(&mut function).push(Inst::new(Op::Alias, Type::Ref, [object]));
    copy_to_new_local(&mut function, deferred);
    assert_eq!(verify_deferred_reads(&function), Ok(()));
    copy_to_new_local(&mut function, deferred);
    assert_fault(verify_deferred_reads(&function), "has become two");
}

/// Checks a pass that adds a load of the field at `offset` to a function that copies bytes 8 to 40 of an object.
fn add_load_after_copy(offset: i32) -> Result<(), String> {
    let (mut function, object) = with_parameter(Type::Ref);
    let mut reads = HeapReads::default();
    copy_to_new_local(&mut function, object);
    reads.verify(&function)?;
    let field = function.place(object, offset, Flags::empty());
    entry(&mut function).load(field, Type::I32);
    reads.verify(&function)
}

#[test]
fn a_pass_does_not_read_copied_bytes_again() {
    assert_eq!(add_load_after_copy(40), Ok(()));
    assert_fault(add_load_after_copy(16), "has become two");
}

#[test]
fn a_pass_does_not_move_a_read_into_a_loop() {
    let (mut function, object) = with_parameter(Type::Ref);
    let body = function.new_block(Region::BODY, 1.0);
    function.blocks[Block::ENTRY].set_exit(Exit::Jump, &[], &[body]);
    function.blocks[body].set_exit(Exit::Jump, &[], &[body]);
    let mut reads = HeapReads::default();
    copy_to_new_local(&mut function, object);
    assert_eq!(reads.verify(&function), Ok(()));

    function.blocks[Block::ENTRY].insts.pop();
    let field = function.place(object, 16, Flags::empty());
    Builder { function: &mut function, block: body }.load(field, Type::I32);
    assert_fault(reads.verify(&function), "has become two");
}
