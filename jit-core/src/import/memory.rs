//! Loads and stores through addresses, and the block operations.

use jit_ee::Helper;

use super::Importer;
use super::arithmetic::Sign;
use super::stack::{Item, Known};
use super::types::{StructId, Ty};
use crate::error::{Error, Result};
use crate::ir::fold::NULL_PAGE_BYTES;
use crate::ir::{Base, BinaryOp, CallFlags, Flags, Inst, Layout, LocalFlags, Op, Place, Region, Type, Value};
use crate::simd::Lane;

/// Block operations of a constant size up to this become single instructions.
const LARGEST_INLINE_BLOCK: i64 = 256;
/// A `localloc` of a constant size up to this, outside loops, becomes a local.
const LARGEST_LOCAL_BUFFER: i64 = 1024;

impl Importer<'_, '_, '_> {
    /// The place `offset` bytes from an address that the IL supplied.
    #[inline(always)]
    pub(super) fn dereference(&mut self, address: Value, offset: i32) -> Place {
        let mut flags = std::mem::take(&mut self.prefix.access);
        let inst = &self.function[address];
        if !self.function.is_non_null(address) {
            if offset < NULL_PAGE_BYTES {
                flags |= Flags::MAY_FAULT;
            } else {
                self.null_check(address);
            }
        } else if inst.op == Op::Binary(BinaryOp::Add)
            && let Some(total) =
                self.function.as_int(inst.arg(1)).and_then(|outer| i32::try_from(outer).ok()?.checked_add(offset))
        {
            return self.function.place(inst.arg(0), total, flags | self.heap_flag(inst.arg(0)));
        }
        self.function.place(address, offset, flags | self.heap_flag(address))
    }

    fn heap_flag(&self, address: Value) -> Flags {
        let inst = &self.function[address];
        let base = if matches!(inst.op, Op::Index { .. }) { inst.arg(0) } else { address };
        if self.type_of(base) == Type::Ref { Flags::HEAP } else { Flags::empty() }
    }

    #[inline(never)]
    pub(super) fn null_check(&mut self, address: Value) {
        if !self.function.is_non_null(address) {
            self.emit().push(Inst::new(Op::NullCheck, Type::Void, [address]));
        }
    }

    /// Makes the null check that an access to `place` would have made.
    pub(super) fn check_place(&mut self, place: Place) -> Place {
        if let Base::Address(address) = place.base
            && place.flags.contains(Flags::MAY_FAULT)
        {
            self.null_check(address);
        }
        place.checked()
    }

    /// The address of a place, checked for null.
    pub(super) fn checked_address(&mut self, place: Place) -> Value {
        let place = self.check_place(place);
        match place.base {
            // Whatever is read through the address is a read of its own, and no part of a deferred one.
            Base::Address(alias) if self.function[alias].op == Op::Alias => {
                self.checked_address(Place { base: Base::Address(self.function.resolve(alias)), ..place })
            }
            Base::Address(base)
                if !self.function[base].is_floating() && (place.offset != 0 || self.type_of(base) == Type::Ref) =>
            {
                let ty = if self.type_of(base).is_gc() { Type::ByRef } else { Type::I64 };
                let offset = self.function.int(Type::I64, place.offset.into());
                self.emit().push(Inst::new(Op::Binary(BinaryOp::Add), ty, [base, offset]).with(Flags::NON_NULL))
            }
            _ => self.emit().address_of(place),
        }
    }

    /// Keeps a local whole and in memory if unsafe code reaches outside it.
    #[inline]
    fn guard_bounds(&mut self, place: Place, size: u32) {
        if let Base::Local(local) = place.base {
            let data = &mut self.function.locals[local];
            if place.offset < 0 || i64::from(place.offset) + i64::from(size) > data.size.into() {
                data.flags |= LocalFlags::RESIDENT | LocalFlags::EXPOSED;
            }
        }
    }

    #[inline(always)]
    pub(super) fn read(&mut self, place: Place, ty: Ty) -> Item {
        match ty {
            Ty::Scalar(ty) => {
                self.guard_bounds(place, ty.size());
                Item::Value(self.emit().load(place, ty), if ty.is_small() { Known::Small(ty) } else { Known::Nothing })
            }
            Ty::Struct(ty) => self.read_struct(place, ty),
        }
    }

    fn read_struct(&mut self, place: Place, ty: StructId) -> Item {
        self.guard_bounds(place, self.types[ty].size);
        match self.types[ty].vector {
            Some(vector) => self.emit().load(place, vector).into(),
            None => {
                let mut place = self.check_place(place);
                if self.session.options.verify {
                    place = self.mark_deferred_read(place);
                }
                let item = Item::Struct { ty, place, owned: false };
                if place.flags.contains(Flags::VOLATILE) { self.own(item) } else { item }
            }
        }
    }

    /// Gives a struct that will be read later an address of its own, by which [`crate::verifier::verify_deferred_reads`]
    /// finds every instruction that reads it.
    #[cold]
    fn mark_deferred_read(&mut self, place: Place) -> Place {
        match place.base {
            Base::Address(address) if self.function[address].op != Op::Alias => {
                let alias = Inst::new(Op::Alias, self.type_of(address), [address]);
                Place { base: Base::Address(self.emit().push(alias)), ..place }
            }
            _ => place,
        }
    }

    pub(super) fn write(&mut self, place: Place, ty: Ty, item: Item) -> Result<()> {
        self.guard_bounds(place, self.types.size_of(ty));
        self.spill_before_write(Some(place.base));
        let ty = match ty {
            Ty::Scalar(ty) => ty,
            Ty::Struct(ty) => match (self.types[ty].vector, item) {
                (Some(vector), Item::Value(..)) => vector,
                _ => {
                    let source = self.struct_place(item, ty)?;
                    let layout = self.types[ty].layout;
                    let flags = if self.function.layouts[layout].byref_like { Flags::NOT_HEAP } else { Flags::empty() };
                    self.emit().copy(place.with(flags), source, layout);
                    return Ok(());
                }
            },
        };
        let value = self.value_of(item)?;
        // Memory says by itself whether it holds a byref.
        let value = if ty == Type::ByRef && self.type_of(value) == Type::I64 && matches!(place.base, Base::Address(_)) {
            value
        } else {
            self.coerce(value, ty)?
        };
        self.emit().store(place, ty, value);
        Ok(())
    }

    pub(super) fn clear(&mut self, place: Place, ty: Ty) {
        self.guard_bounds(place, self.types.size_of(ty));
        self.spill_before_write(Some(place.base));
        let scalar = match ty {
            Ty::Scalar(ty) => ty,
            Ty::Struct(ty) => match self.types[ty].vector {
                Some(vector) => vector,
                None => {
                    let layout = self.types[ty].layout;
                    return self.emit().zero(place, layout);
                }
            },
        };
        let zero = self.function.zero(scalar);
        self.emit().store(place, scalar, zero);
    }

    pub(super) fn load_indirect(&mut self, ty: Ty) -> Result<()> {
        let address = self.pop_address()?;
        let place = self.dereference(address, 0);
        let item = self.read(place, ty);
        self.push(item);
        Ok(())
    }

    pub(super) fn store_indirect(&mut self, ty: Ty) -> Result<()> {
        let item = self.pop()?;
        let address = self.pop_address()?;
        let place = self.dereference(address, 0);
        // `stind.i` is also how a byref is stored.
        let is_byref = matches!(item, Item::Value(value, _) if self.type_of(value) == Type::ByRef);
        self.write(place, if is_byref && ty == Ty::Scalar(Type::I64) { Ty::Scalar(Type::ByRef) } else { ty }, item)
    }

    pub(super) fn clear_indirect(&mut self, ty: Ty) -> Result<()> {
        let address = self.pop_address()?;
        let place = self.dereference(address, 0);
        self.clear(place, ty);
        Ok(())
    }

    /// A load that nothing can change, from an address that is not null.
    pub(super) fn load_invariant(&mut self, address: Value, offset: i32, ty: Type) -> Value {
        self.emit().push(Inst::new(Op::Load { offset, ty }, ty, [address]).with(Flags::INVARIANT | Flags::NON_NULL))
    }

    /// Checks the object for null.
    pub(super) fn method_table(&mut self, object: Value) -> Value {
        let place = self.dereference(object, 0).with(Flags::INVARIANT | Flags::NON_NULL);
        self.emit().load(place, Type::I64)
    }

    /// The size of a block operation, if it is small enough to be one instruction.
    fn inline_block_size(&self, size: Value) -> Option<u32> {
        self.function.as_int(size).filter(|size| (1..=LARGEST_INLINE_BLOCK).contains(size)).map(|size| size as u32)
    }

    fn pop_block_size(&mut self) -> Result<Value> {
        let size = self.pop_value()?;
        self.widen(size, Sign::Unsigned)
    }

    /// Takes the prefix of `cpblk` or `initblk`. They may become calls, which order nothing, so `volatile.` is fences.
    fn fence_before_block(&mut self) -> Flags {
        let access = std::mem::take(&mut self.prefix.access);
        self.fence_if_volatile(access);
        access
    }

    fn fence_if_volatile(&mut self, access: Flags) {
        if access.contains(Flags::VOLATILE) {
            self.emit().push(Inst::new(Op::Fence { full: false }, Type::Void, []));
        }
    }

    /// False for the address of a local with references, which must not be moved as anything else.
    fn takes_plain_bytes(&self, address: Value) -> bool {
        !matches!(self.function[address].op, Op::LocalAddress { local, .. } if self.function.has_references(local))
    }

    /// The place of a block operation. That may move a local's padding too, so the local stays in memory.
    fn dereference_bytes(&mut self, address: Value) -> Place {
        let place = self.dereference(address, 0);
        if let Base::Local(local) = place.base {
            self.function.locals[local].flags |= LocalFlags::RESIDENT | LocalFlags::EXPOSED;
        }
        place
    }

    /// Fills a block with stores of the widest type that fits, of which the last may overlap the one before.
    fn fill_with(&mut self, place: Place, byte: u8, size: u32) {
        let target = self.session.target;
        let widths = [Type::V512, Type::V256, Type::V128, Type::I64, Type::I32, Type::U16];
        let is_usable =
            |ty: &Type| ty.size() <= size && (!ty.is_vector() || target.has_simd() && target.accelerates(*ty));
        let ty = widths.into_iter().find(is_usable).unwrap_or(Type::U8);
        let pattern = match ty.is_vector() {
            true => self.function.vector_of_lanes(ty, Lane::U8, |_| byte.into()),
            false => self.function.int(ty.widened(), i64::from_le_bytes([byte; _])),
        };
        for offset in (0..size).step_by(ty.size() as usize) {
            self.emit().store(place.at(offset.min(size - ty.size()) as i32), ty, pattern);
        }
    }

    pub(super) fn copy_block(&mut self) -> Result<()> {
        let size = self.pop_block_size()?;
        let source = self.pop_address()?;
        let destination = self.pop_address()?;
        self.spill_before_write(None);
        let access = self.fence_before_block();
        match self
            .inline_block_size(size)
            .filter(|_| self.takes_plain_bytes(source) && self.takes_plain_bytes(destination))
        {
            Some(size) => {
                let to = self.dereference_bytes(destination);
                let from = self.dereference_bytes(source);
                let layout = self.function.layouts.push(Layout::opaque(size));
                self.emit().copy(to, from, layout);
            }
            None => self.call_void_helper(Helper::MEMCPY, &[destination, source, size], CallFlags::empty()),
        }
        self.fence_if_volatile(access);
        Ok(())
    }

    pub(super) fn fill_block(&mut self) -> Result<()> {
        let size = self.pop_block_size()?;
        let byte = self.pop_as(Type::I32)?;
        let destination = self.pop_address()?;
        self.spill_before_write(None);
        let access = self.fence_before_block();
        match (self.function.as_int(byte), self.inline_block_size(size)) {
            (Some(0), Some(size)) => {
                let place = self.dereference(destination, 0);
                let layout = self.function.layouts.push(Layout::opaque(size));
                self.guard_bounds(place, size);
                self.emit().zero(place, layout);
            }
            (Some(byte), Some(size)) if self.session.optimize && self.takes_plain_bytes(destination) => {
                let place = self.dereference_bytes(destination);
                self.fill_with(place, byte as u8, size);
            }
            (Some(0), None) => self.call_void_helper(Helper::MEMZERO, &[destination, size], CallFlags::empty()),
            _ => self.call_void_helper(Helper::MEMSET, &[destination, byte, size], CallFlags::empty()),
        }
        self.fence_if_volatile(access);
        Ok(())
    }

    pub(super) fn allocate_on_stack(&mut self) -> Result<()> {
        if self.in_funclet(self.region()) {
            return Err(Error::BadCode("localloc in a handler"));
        }
        let size = self.pop_block_size()?;
        if !self.stack.is_empty() {
            return Err(Error::BadCode("localloc with more than its size on the stack"));
        }
        let zeroed = self.frame.zero_locals;
        // A handler that lies before its try can close a loop without any backward branch.
        let may_repeat = self.frame.in_loop || self.frame.regions.as_ref().is_some_and(|it| it.has_early_handler());
        let address = match self.function.as_int(size) {
            Some(size @ 1..=LARGEST_LOCAL_BUFFER) if !may_repeat => {
                let bytes = Layout::opaque((size as u32).next_multiple_of(Type::POINTER_SIZE));
                let layout = self.function.layouts.push(Layout { unsafe_buffer: true, ..bytes });
                let local = self.function.new_struct_local(layout, LocalFlags::TEMPORARY);
                self.address_taken.insert(local);
                if zeroed {
                    self.emit().zero(Place::local(local), layout);
                }
                self.function.local_address(local, 0)
            }
            _ => {
                self.ask_for_cookie()?;
                self.emit().push(Inst::new(Op::StackAlloc { zeroed }, Type::I64, [size]))
            }
        };
        self.push(address);
        Ok(())
    }

    pub(super) fn region(&self) -> Region {
        self.function.blocks[self.block].region
    }
}
