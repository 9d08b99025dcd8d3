//! Answering the questions that only another version of the interface has, going by their shapes alone.

use super::codec::Blob;
use super::key::{Input, KeyWriter};
use super::special::slots;
use super::{Argument, Server};
use crate::interface::{Arguments, OwnQuestion, Shape, Struct};
use crate::types::*;
use crate::vtable::This;
use crate::{Question, Role};

/// Each output starts at a multiple of this among the bytes of an answer.
const OUTPUT_ALIGNMENT: usize = 8;

/// A call of an own question. Its pointers are null or valid.
struct Call<'c> {
    question: &'c OwnQuestion,
    arguments: Arguments,
}

impl Call<'_> {
    /// Each output's position among the arguments, its offset in the answer, and its size.
    fn outputs(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let mut end = 0usize;
        self.question.parameters.iter().enumerate().filter_map(move |(index, shape)| {
            let Shape::Output(size) = *shape else { return None };
            let offset = end.next_multiple_of(OUTPUT_ALIGNMENT);
            end = offset + size;
            Some((index, offset, size))
        })
    }

    fn for_each_input(&self, mut visit: impl FnMut(&dyn Input)) {
        for (&shape, &argument) in self.question.parameters.iter().zip(&self.arguments) {
            // SAFETY: the pointers are null or valid.
            unsafe {
                match shape {
                    Shape::Void | Shape::Output(_) => {}
                    Shape::Method => visit(&MethodHandle(argument)),
                    Shape::Class => visit(&ClassHandle(argument)),
                    Shape::Field => visit(&FieldHandle(argument)),
                    Shape::Struct(Struct::SigInfo, _) => visit(&(argument as *const SigInfo).as_ref()),
                    Shape::Struct(Struct::ResolvedToken, _) => visit(&(argument as *const ResolvedToken).as_ref()),
                    _ => visit(&shape.defined_bits(argument)),
                }
            }
        }
    }
}

impl Input for Call<'_> {
    fn add_to(&self, key: &mut KeyWriter) {
        self.question.identity().add_to(key);
        self.for_each_input(|input| input.add_to(key));
    }

    fn describe(&self, arguments: &mut Vec<Argument>) {
        arguments.push(Argument::OwnQuestion(self.question.identity()));
        self.for_each_input(|input| input.describe(arguments));
    }
}

slots! {
    /// An answer is whether the result is an address, the result, and the outputs.
    fn ask_own(server, question: *const OwnQuestion, arguments: *const Arguments) -> u64 {
        let call = Call { question: &*question, arguments: *arguments };
        let OwnQuestion { role, result: shape, .. } = *call.question;
        if role == Role::Effect {
            return server.live().map_or(0, |runtime| call!(runtime.ask_own(question, arguments)));
        }
        let length = call.outputs().last().map_or(0, |(_, offset, size)| offset + size);
        let (_, result, Blob(outputs)) = server.answer_shared_if(
            Question::askOwn,
            &call,
            |runtime| {
                let outputs = server.allocate(length);
                let mut own = call.arguments;
                call.outputs().for_each(|(index, offset, _)| own[index] = outputs.add(offset) as u64);
                let result = shape.defined_bits(call!(runtime.ask_own(question, &raw const own)));
                (shape == Shape::Address, result, Blob(std::slice::from_raw_parts(outputs, length)))
            },
            |_| role == Role::Shared,
        );
        if outputs.len() != length {
            server.miss(Question::askOwn, &call);
        }
        for (index, offset, size) in call.outputs().filter(|(index, ..)| call.arguments[*index] != 0) {
            (call.arguments[index] as *mut u8).copy_from_nonoverlapping(outputs[offset..].as_ptr(), size);
        }
        result
    }
}
