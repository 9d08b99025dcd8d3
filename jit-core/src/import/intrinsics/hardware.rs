//! The classes of hardware intrinsics, expanded from the target's table.

use jit_ee::{Helper, MethodName};
use smallvec::SmallVec;

use super::Expanded;
use super::vectors::Operand;
use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::calls::CallSite;
use crate::import::types::{StructId, Ty, lane_of};
use crate::ir::{BinaryOp, CallFlags, Edge, Exit, Place, Type, Value};
use crate::simd::{self, Immediates, InstructionSet, Intrinsic, Lane, Row, RowFlags, Vectors};

enum Support {
    Expanded(&'static InstructionSet),
    /// The machine that will run the code has it, but jit-core does not: the runtime's own stubs serve.
    Delegated,
    Absent,
}

impl Importer<'_, '_, '_> {
    fn support(&self, name: &MethodName) -> Support {
        let target = self.session.target;
        let [enclosing, outermost] = name.enclosing;
        let table = simd::table(target.architecture);
        let outer = [outermost, enclosing].into_iter().find(|class| !class.is_empty()).unwrap_or(name.class);
        let nested = table
            .sets
            .iter()
            .filter(|_| !enclosing.is_empty())
            .find(|set| set.class.split_once('+') == Some((enclosing, name.class)));
        let set = nested
            .or_else(|| table.sets.iter().find(|set| set.class == outer))
            .filter(|_| table.namespace == name.namespace);
        let for_host = self.session.options.target.is_none() && table.namespace == name.namespace;
        match set {
            Some(set) if set.needs.is_some_and(|needs| target.has(needs)) => Support::Expanded(set),
            Some(set) if for_host && set.on_host.is_some_and(|isa| self.root.instruction_sets.contains(isa)) => {
                Support::Delegated
            }
            None if for_host => Support::Delegated,
            _ => Support::Absent,
        }
    }

    pub(super) fn expand_hardware(&mut self, name: &MethodName, site: &CallSite) -> Expanded {
        let set = match (self.support(name), name.name) {
            (Support::Delegated, _) => return Ok(false),
            (support, "get_IsSupported") => return self.answer(0, matches!(support, Support::Expanded(_)).into()),
            (Support::Expanded(set), _) => set,
            (Support::Absent, _) => {
                self.call_void_helper(Helper::THROW_PLATFORM_NOT_SUPPORTED, &[], CallFlags::NO_RETURN);
                return Ok(true);
            }
        };
        if self.expand_bit_operation(name.name, site)? {
            return Ok(true);
        }
        let Some((operands, result)) = self.vector_signature(site, Self::operand_or_tuple)? else { return Ok(false) };
        let is_method =
            |row: &Row| row.name == name.name && row.families & set.family != 0 && self.accepts(row, &operands, site);
        let rows = simd::table(self.session.target.architecture).rows.iter();
        let Some(flags) = rows.filter(|row| is_method(row)).map(|row| row.flags).next() else { return Ok(false) };
        let size = operands.iter().chain([&result]).map(|operand| operand.ty).filter(|ty| ty.is_vector()).max();
        let lane = self.deciding_lane(flags, &operands, result, site);
        match Intrinsic::find(self.session.target, size.unwrap_or(Type::Void), lane, is_method) {
            Some(intrinsic) => self.apply_row(intrinsic, &operands, result, site),
            None => Ok(false),
        }
    }

    /// The lane type that picks the row's instruction. That of a pointer is the type that it points to.
    fn deciding_lane(&self, flags: RowFlags, operands: &[Operand], result: Operand, site: &CallSite) -> Lane {
        let position = usize::from(flags.contains(RowFlags::LANE_OF_SECOND));
        let operand = if flags.contains(RowFlags::LANE_OF_RESULT) { Some(&result) } else { operands.get(position) };
        operand.and_then(|operand| self.pointee(operand, site).or(operand.lane)).unwrap_or(Lane::U8)
    }

    fn pointee(&self, operand: &Operand, site: &CallSite) -> Option<Lane> {
        let class = operand.is_pointer.then(|| self.runtime.get_arg_class(&site.info.sig, operand.position))?;
        lane_of(self.runtime.get_child_type(class.non_null()?).0)
    }

    fn accepts(&self, row: &Row, operands: &[Operand], site: &CallSite) -> bool {
        let width = |operand: &Operand| operand.lane.map(Lane::size);
        let points_to = |operand: &Operand, size| self.pointee(operand, site).is_some_and(|lane| lane.size() == size);
        let fits = |(kind, operand): (u8, &Operand)| match kind {
            _ if let Some((_, count)) = operand.tuple => kind == b'0' + count,
            b'v' | b'm' => operand.ty.is_vector(),
            b'w' => operand.ty.is_vector() && width(operand) != width(&operands[0]),
            b'o' => operand.ty.is_vector() && operand.lane != operands[0].lane,
            b'd' => operand.ty.is_vector() && width(operand) == Some(4),
            b'q' => operand.ty.is_vector() && width(operand) == Some(8),
            b'p' => operand.is_pointer,
            b'B' => points_to(operand, 1),
            b'H' => points_to(operand, 2),
            b'W' => points_to(operand, 4),
            b'u' => matches!(operand.lane, Some(Lane::U32 | Lane::U64)),
            b's' | b'i' => !operand.ty.is_vector() && !operand.is_pointer,
            _ => false,
        };
        row.operands.len() == operands.len() && row.operands.bytes().zip(operands).all(fits)
    }

    fn apply_row(
        &mut self,
        mut intrinsic: Intrinsic,
        operands: &[Operand],
        result: Operand,
        site: &CallSite,
    ) -> Expanded {
        let row = intrinsic.row();
        if row.flags.contains(RowFlags::PLAIN_ACCESS) {
            let ty = operands.last().filter(|last| !last.is_pointer).unwrap_or(&result).ty;
            let loads = result.ty != Type::Void;
            return if loads { self.load_indirect(ty.into()) } else { self.store_indirect(ty.into()) }.map(|()| true);
        }
        let first = self.top(operands.len())?;
        let mut args = SmallVec::<[Value; 4]>::new();
        let mut immediates = SmallVec::<[Value; 2]>::new();
        for ((position, operand), kind) in (first..).zip(operands).zip(row.operands.bytes()) {
            if let Some((tuple, count)) = operand.tuple {
                let place = self.struct_place(self.stack[position], tuple)?;
                let size = operand.ty.size() as i32;
                args.extend((0..count.into()).map(|index: i32| self.emit().load(place.at(index * size), operand.ty)));
                continue;
            }
            let value = self.operand_value(position, operand)?;
            if kind == b'i' { immediates.push(value) } else { args.push(value) }
        }
        let constants: Option<SmallVec<[i64; 2]>> =
            immediates.iter().map(|&value| self.function.as_int(value)).collect();
        if constants.is_none()
            && row.immediates == Immediates::BitCount
            && let Some(shifted) = self.shift_by_register(intrinsic, args[0], immediates[0])
        {
            self.stack.truncate(first);
            return self.produce(shifted);
        }
        let is_own_stub = site.info.method == self.root.method;
        if constants.is_none() && !(is_own_stub && immediates.len() == 1) {
            return Ok(false);
        }
        if constants.iter().flatten().any(|&constant| row.immediates.refuses(constant as u8)) {
            self.call_void_helper(Helper::THROW_ARGUMENTOUTOFRANGEEXCEPTION, &[], CallFlags::NO_RETURN);
            return Ok(true);
        }
        self.stack.truncate(first);
        if row.flags.contains(RowFlags::HAS_EFFECT) {
            self.spill_before_write(None);
        }
        let Some(constants) = constants else {
            // The method is only this switch, of up to 256 cases, in which no pass would find anything to do.
            self.session.optimize = false;
            return self
                .switch_over_immediates(intrinsic, &args, immediates[0], result.ty)
                .and_then(|value| self.produce(value));
        };
        for (index, constant) in constants.into_iter().enumerate() {
            intrinsic.immediate |= u16::from(constant as u8) << (8 * index);
        }
        if row.flags.contains(RowFlags::TWO_RESULTS) {
            return self.apply_with_two_results(intrinsic, &args, site);
        }
        let value = self.apply(intrinsic, &args, result.ty.widened())?;
        match result.tuple {
            Some((tuple, count)) => self.produce_tuple(tuple, value, count.into()),
            None if result.ty == Type::Void => Ok(true),
            None => self.produce(value),
        }
    }

    /// The overload of a shift that takes its count in a vector, and so needs no constant.
    fn shift_by_register(
        &mut self,
        intrinsic @ Intrinsic { size, lane, .. }: Intrinsic,
        vector: Value,
        count: Value,
    ) -> Option<Value> {
        let target = self.session.target;
        let mut vectors = Vectors { builder: &mut self.emit(), target, size, lane };
        let count = vectors.builder.normalize(Type::U8, count);
        let count = vectors.shaped(Type::V128, Lane::I32).named(
            "ConvertScalarToVector128Int32",
            "s",
            &[count],
            0,
            Type::V128,
        )?;
        vectors.named(intrinsic.row().name, "vv", &[vector, count], 0, size)
    }

    fn apply(&mut self, intrinsic: Intrinsic, args: &[Value], ty: Type) -> Result<Value> {
        let target = self.session.target;
        let mut vectors = Vectors { builder: &mut self.emit(), target, size: intrinsic.size, lane: intrinsic.lane };
        vectors
            .apply(intrinsic, args, ty)
            .ok_or_else(|| Error::Internal(format!("{intrinsic:?} lacks its mask conversion")))
    }

    /// The second result goes into a tuple, or through the last operand if that is a pointer, or nowhere.
    fn apply_with_two_results(&mut self, intrinsic: Intrinsic, args: &[Value], site: &CallSite) -> Expanded {
        let ty = intrinsic.lane.ty();
        let result = self.result_of(&site.info.sig)?.0;
        let (inputs, output) = args.split_at(args.len() - usize::from(intrinsic.row().operands.ends_with('p')));
        let value = self.apply(intrinsic, inputs, ty)?;
        if let [address] = *output {
            let place = self.dereference(address, 0);
            self.write(place, ty.into(), value.result(1).into())?;
        }
        let Ty::Struct(tuple) = result else { return self.produce(value) };
        self.produce_tuple(tuple, value, 2)
    }

    /// Gathers an instruction's results, which all have one type.
    fn produce_tuple(&mut self, tuple: StructId, first: Value, count: usize) -> Expanded {
        let local = self.temporary(tuple);
        let ty = self.function[first].ty;
        for index in 0..count {
            self.emit().store(Place::local(local).at(index as i32 * ty.size() as i32), ty, first.result(index));
        }
        let item = self.take_temporary(tuple, local);
        self.produce(item)
    }

    /// The body of an intrinsic's own method, which serves the callers whose immediate is no constant.
    fn switch_over_immediates(
        &mut self,
        intrinsic: Intrinsic,
        args: &[Value],
        immediate: Value,
        ty: Type,
    ) -> Result<Value> {
        let (mask, count) = intrinsic.row().immediates.distinct(intrinsic.lane);
        let region = self.region();
        let from = self.block;
        let mask = self.function.int(Type::I32, mask.into());
        let index = self.emit().binary(BinaryOp::And, Type::I32, immediate, mask);
        let join = self.function.new_block(region, 1.0);
        let result = self.function.new_block_param(join, ty.widened());
        let mut cases = Vec::new();
        for immediate in 0..count {
            self.block = self.function.new_block(region, 1.0 / f32::from(count));
            cases.push(self.block);
            if intrinsic.row().immediates.refuses(immediate as u8) {
                let stack = std::mem::take(&mut self.stack);
                self.call_void_helper(Helper::THROW_ARGUMENTOUTOFRANGEEXCEPTION, &[], CallFlags::NO_RETURN);
                self.stack = stack;
                self.frame.ended = false;
                continue;
            }
            let value = self.apply(Intrinsic { immediate, ..intrinsic }, args, ty.widened())?;
            self.emit().jump(Edge::new(join, &[value]));
        }
        self.function.blocks[from].set_exit(Exit::Switch, &[index], &cases);
        self.block = join;
        Ok(result)
    }
}
