//! Applies the calling convention to a call's arguments and results.

use arrayvec::ArrayVec;
use jit_ee::Helper;

use crate::error::Result;
use crate::import::Importer;
use crate::import::signatures::Signature;
use crate::import::stack::{Item, WRONG_TYPE};
use crate::import::types::{StructId, Ty};
use crate::ir::{
    Argument, Base, Call, CallFlags, Callee, Flags, Local, Location, Op, Place, Role, Shortcut, Type, Value,
};
use crate::isa::abi::{Assigner, MOST_PIECES, StructPassing};

/// A call whose arguments are being added.
struct Outgoing {
    call: Call,
    operands: Vec<Value>,
    assigner: Assigner,
}

impl Outgoing {
    #[inline]
    fn add(&mut self, operand: Value, location: Location, role: Role) {
        self.operands.push(operand);
        self.call.arguments.push(Argument { location, role });
    }

    #[inline]
    fn add_scalar(&mut self, operand: Value, ty: Type) {
        let location = self.assigner.scalar(ty);
        self.add(operand, location, Role::Value);
    }
}

impl Importer<'_, '_, '_> {
    #[inline]
    fn outgoing(&self, mut call: Call, expected: usize) -> Outgoing {
        call.arguments = Vec::with_capacity(expected);
        Outgoing {
            call,
            operands: Vec::with_capacity(expected),
            assigner: Assigner::new(self.session.target.architecture),
        }
    }

    /// Calls a runtime routine whose arguments and result are scalars.
    pub(in crate::import) fn call_helper(
        &mut self,
        helper: Helper,
        args: &[Value],
        result: Type,
        flags: CallFlags,
    ) -> Value {
        if !flags.intersects(CallFlags::NO_WRITES | CallFlags::NO_RETURN) {
            self.spill_before_write(None);
        }
        let mut outgoing = self.outgoing(Call::new(Callee::Helper(helper), flags), args.len());
        for &arg in args {
            outgoing.add_scalar(arg, self.type_of(arg));
        }
        let call = self.finish(outgoing, result.into(), &[]);
        // A routine may be native code, which leaves the upper bits of a small result undefined.
        self.emit().normalize(result, call)
    }

    pub(in crate::import) fn call_void_helper(&mut self, helper: Helper, args: &[Value], flags: CallFlags) {
        self.call_helper(helper, args, Type::Void, flags);
    }

    pub(in crate::import) fn set_shortcut(&mut self, call: Value, shortcut: Shortcut) {
        let Op::Call(call) = self.function[call].op else { unreachable!("only calls have shortcuts") };
        self.function.calls[call].shortcut = Some(shortcut);
    }

    /// Replaces the arguments on the stack by the result of a call. The `extra` operands come after the arguments; the
    /// call already lists the locations of those that are arguments themselves.
    pub(super) fn emit_call(
        &mut self,
        mut call: Call,
        signature: &Signature,
        context: Option<Value>,
        extra: &[Value],
    ) -> Result<()> {
        let first = self.top(signature.params.len())?;
        for position in first..self.stack.len() {
            self.materialize_at(position)?;
        }
        self.spill_lowest(first, None);
        let extra_arguments = std::mem::take(&mut call.arguments);
        let mut outgoing = self.outgoing(call, 2 * signature.params.len() + 2);
        if signature.has_this {
            let this = self.this_value(first)?;
            outgoing.add_scalar(this, Type::I64);
            // A new object that a constructor is called on is needed, and escape analysis need not look at it.
            if let Op::Call(made) = self.function[this].op
                && self.function.calls[made].flags.contains(CallFlags::ALLOCATES)
            {
                self.function.calls[made].flags -= CallFlags::REMOVABLE;
            }
        }
        let buffer = self.pass_return_buffer(&mut outgoing, signature.result)?;
        if let Some(context) = context {
            outgoing.add_scalar(context, Type::I64);
        }
        for index in signature.has_this.into()..signature.params.len() {
            self.check_argument(&self.stack[first + index], signature.params[index])?;
            match (&self.stack[first + index], signature.params[index]) {
                (&Item::Value(value, _), Ty::Scalar(ty)) => self.pass_scalar(&mut outgoing, value, ty)?,
                (&item, Ty::Struct(ty)) => self.pass_struct(&mut outgoing, item, ty)?,
                _ => return Err(WRONG_TYPE),
            }
        }
        self.stack.truncate(first);
        extra_arguments.into_iter().for_each(|argument| outgoing.call.arguments.push(argument));
        if outgoing.call.flags.contains(CallFlags::MAY_TAIL) && !self.fits_in_registers(signature, context) {
            outgoing.call.flags -= CallFlags::MAY_TAIL;
        }
        let flags = outgoing.call.flags;
        let call = self.finish(outgoing, signature.result, extra);
        if flags.contains(CallFlags::MUST_TAIL) {
            self.return_results_of(call, buffer);
        } else if !flags.contains(CallFlags::NO_RETURN) {
            self.push_result(call, signature, buffer);
        }
        Ok(())
    }

    /// Whether a call needs nothing of the caller's frame for its arguments.
    pub(super) fn fits_in_registers(&mut self, signature: &Signature, context: Option<Value>) -> bool {
        let mut assigner = Assigner::new(self.session.target.architecture);
        if self.uses_return_buffer(signature.result) {
            assigner.return_buffer();
        }
        let context = context.map(|_| Ty::Scalar(Type::I64));
        context.iter().chain(&signature.params).all(|&ty| match ty {
            Ty::Scalar(ty) => !matches!(assigner.scalar(ty), Location::Stack(_)),
            Ty::Struct(ty) => {
                matches!(assigner.aggregate(self.types[ty].size, &self.pieces(ty)), StructPassing::Registers(_))
            }
        })
    }

    #[inline(always)]
    fn finish(&mut self, outgoing: Outgoing, result: Ty, extra: &[Value]) -> Value {
        let Outgoing { mut call, mut operands, assigner } = outgoing;
        let (locations, types) = self.result_registers(result);
        call.results = locations;
        call.stack_bytes = assigner.stack_bytes();
        extra.iter().for_each(|&operand| operands.push(operand));
        let returns = !call.flags.contains(CallFlags::NO_RETURN);
        let value = self.emit().call(call, &operands, &types);
        if !returns {
            self.end_path();
        }
        value
    }

    #[inline(always)]
    pub(in crate::import) fn result_registers(&mut self, result: Ty) -> (Vec<Location>, Vec<Type>) {
        let mut assigner = Assigner::new(self.session.target.architecture);
        match result {
            Ty::VOID => (Vec::new(), Vec::new()),
            Ty::Scalar(ty) => (vec![assigner.scalar(ty)], vec![ty.widened()]),
            Ty::Struct(ty) => {
                let pieces = self.pieces(ty);
                let locations = pieces.iter().map(|piece| assigner.scalar(piece.ty)).collect();
                (locations, pieces.iter().map(|piece| piece.ty.widened()).collect())
            }
        }
    }

    fn pass_return_buffer(&mut self, outgoing: &mut Outgoing, result: Ty) -> Result<Option<Place>> {
        let Ty::Struct(ty) = result else { return Ok(None) };
        if !self.uses_return_buffer(result) {
            return Ok(None);
        }
        let forwards = self.is_in_tail_position() && self.frame.result == result && self.types[ty].vector.is_none();
        let own = if forwards || outgoing.call.flags.contains(CallFlags::MUST_TAIL) {
            self.own_return_buffer()?
        } else {
            None
        };
        let place = own.unwrap_or_else(|| Place::local(self.temporary(ty)));
        let address = self.emit().address_of(place);
        let location = outgoing.assigner.return_buffer();
        outgoing.add(address, location, Role::ReturnBuffer(self.types[ty].layout));
        if own.is_none() {
            outgoing.call.flags -= CallFlags::MAY_TAIL;
        }
        Ok(Some(place))
    }

    /// The stock JIT allows fewer conversions in a call than in a store, so that a forgotten `box`, say, makes the
    /// method invalid and does not forge a reference.
    #[inline]
    pub(super) fn check_argument(&self, item: &Item, parameter: Ty) -> Result<()> {
        use Type::{ByRef, F32, F64, I32, I64, Ref};
        let fits = match (item, parameter) {
            (&Item::Value(value, _), Ty::Scalar(ty)) => match (self.type_of(value), ty.widened()) {
                (from, to) if from == to => true,
                // A local's address has the type of an integer here, but is a byref in the IL.
                (I64, I32) => !matches!(self.function[value].op, Op::LocalAddress { .. }),
                (I32 | ByRef, I64) | (I64 | Ref, ByRef) | (F32, F64) | (F64, F32) => true,
                _ => false,
            },
            (&Item::Value(value, _), Ty::Struct(_)) => self.type_of(value).is_vector(),
            (Item::Boxed(_), _) => matches!(parameter, Ty::Scalar(Ref | ByRef)),
            (Item::Struct { .. } | Item::Token { .. }, _) => matches!(parameter, Ty::Struct(_)),
        };
        if fits { Ok(()) } else { Err(WRONG_TYPE) }
    }

    #[inline]
    fn pass_scalar(&mut self, outgoing: &mut Outgoing, value: Value, ty: Type) -> Result<()> {
        // The callee says by itself that it holds a byref.
        let value = if ty == Type::ByRef && self.type_of(value) == Type::I64 { value } else { self.coerce(value, ty)? };
        outgoing.add_scalar(value, ty);
        Ok(())
    }

    #[inline(never)]
    fn pass_struct(&mut self, outgoing: &mut Outgoing, item: Item, ty: StructId) -> Result<()> {
        let pieces = self.pieces(ty);
        let layout = self.types[ty].layout;
        match outgoing.assigner.aggregate(self.types[ty].size, &pieces) {
            StructPassing::Registers(locations) => {
                for (value, location) in self.load_pieces(item, ty)?.into_iter().zip(locations) {
                    outgoing.add(value, location, Role::Value);
                }
            }
            StructPassing::Stack(offset) => match self.conform(item, ty.into())? {
                Item::Value(vector, _) => outgoing.add(vector, Location::Stack(offset), Role::Value),
                item => {
                    let place = self.struct_place(item, ty)?;
                    outgoing.add(self.emit().address_of(place), Location::Stack(offset), Role::StackStruct(layout));
                }
            },
            StructPassing::Reference(location) => {
                let copy = self.own(item);
                let place = self.struct_place(copy, ty)?;
                outgoing.add(self.emit().address_of(place), location, Role::StructCopy(layout));
            }
        }
        Ok(())
    }

    pub(in crate::import) fn load_pieces(&mut self, item: Item, ty: StructId) -> Result<ArrayVec<Value, MOST_PIECES>> {
        let pieces = self.pieces(ty);
        if let (Item::Value(vector, _), [piece]) = (item, &pieces[..])
            && piece.ty == self.type_of(vector)
            && piece.ty.is_vector()
        {
            return Ok(ArrayVec::from_iter([vector]));
        }
        let mut place = self.struct_place(item, ty)?;
        // Only a local that is just this struct is sure to have room after its end.
        if pieces.iter().any(|piece| piece.overhangs()) && !self.is_whole_local(place, ty.into()) {
            let copy = Place::local(self.temporary(ty));
            let layout = self.types[ty].layout;
            self.emit().copy(copy, place, layout);
            place = copy;
        }
        Ok(pieces
            .iter()
            .map(|piece| self.emit().load(place.at(piece.offset as i32).with(Flags::PIECE), piece.ty))
            .collect())
    }

    pub(in crate::import) fn store_pieces(&mut self, local: Local, ty: StructId, values: &[Value]) {
        for (piece, &value) in self.pieces(ty).iter().zip(values) {
            self.emit().store(Place::local(local).at(piece.offset as i32).with(Flags::PIECE), piece.ty, value);
        }
    }

    fn push_result(&mut self, call: Value, signature: &Signature, buffer: Option<Place>) {
        let item = match (signature.result, buffer) {
            (Ty::VOID, _) => return,
            (Ty::Scalar(_), _) => Item::Value(call, signature.result_known),
            (Ty::Struct(ty), Some(Place { base: Base::Local(local), .. })) => self.take_temporary(ty, local),
            (Ty::Struct(ty), Some(place)) => Item::Struct { ty, place, owned: true },
            (Ty::Struct(ty), None) if self.types[ty].vector == Some(self.type_of(call)) => call.into(),
            (Ty::Struct(ty), None) => {
                let local = self.temporary(ty);
                let values: ArrayVec<Value, MOST_PIECES> = self.function.results_of(call).collect();
                self.store_pieces(local, ty, &values);
                self.take_temporary(ty, local)
            }
        };
        self.push(item);
    }
}
