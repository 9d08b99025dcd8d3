//! The way into and out of the method being compiled: parameters, results, and what the runtime asks to be done first
//! and last.

use arrayvec::ArrayVec;
use jit_ee::{
    ClassHandle, CompileFlags, ContextHandle, FieldHandle, Helper, InitClassResult, InstructionSets, JitFlags,
    LookupSource, MethodFlags, MethodHandle, MethodInfo, MethodOptions,
};

use super::Importer;
use super::calls::{FrameRecord, ReturnLabel};
use super::scan::Usage;
use super::signatures::declared_class;
use super::stack::{Item, Known};
use super::types::{StructId, Ty};
use super::variables::Variable;
use crate::error::{Error, Result};
use crate::ir::{
    Base, CallFlags, ContextKind, Exit, Flags, GenericContext, Handler, HandlerKind, Inst, Layout, Local, LocalFlags,
    Location, Op, Place, Position, Region, RegionKind, Type, Value,
};
use crate::isa::abi::{self, Assigner, MOST_PIECES, StructPassing};

/// The usage of a variable that the IL cannot name.
pub const HIDDEN: Usage =
    Usage { loads: u32::MAX, stores: 0, last_store: None, addressed: false, stored_first: false, tested: false };

/// The method being compiled, as opposed to its inlinees.
pub struct Root {
    pub method: MethodHandle,
    pub flags: CompileFlags,
    /// What the machine that will run the code has.
    pub instruction_sets: InstructionSets,
    attributes: MethodFlags,
    pub return_buffer: Option<Variable>,
    /// An IL stub's hidden argument.
    pub stub_context: Option<Variable>,
    /// How the runtime would learn the instantiation, should the code turn out to depend on it.
    pub generic_context: Option<GenericContext>,
    /// The object that a synchronized method locks, and whether it has.
    monitor: Option<(Local, Local)>,
    pub has_pinned_locals: bool,
    pub return_label: ReturnLabel,
    pub frame_record: Option<FrameRecord>,
    /// In a method with a `jmp`: each argument that came as the address of a copy, and the local that keeps that address.
    pub argument_copies: Vec<(usize, Local)>,
    /// The counter of the patchpoints, if it has any.
    pub countdown: Option<Local>,
    /// The stack cookie of the frame that it takes over.
    pub inherited_cookie: Option<Local>,
}

impl Root {
    pub fn new(method: MethodHandle, request: &JitFlags, attributes: MethodFlags) -> Self {
        Self {
            method,
            flags: request.flags,
            instruction_sets: request.instruction_sets,
            attributes,
            return_buffer: None,
            stub_context: None,
            generic_context: None,
            monitor: None,
            has_pinned_locals: false,
            return_label: ReturnLabel::Unused,
            frame_record: None,
            argument_copies: Vec::new(),
            countdown: None,
            inherited_cookie: None,
        }
    }

    pub fn is_synchronized(&self) -> bool {
        self.attributes.contains(MethodFlags::SYNCHRONIZED)
    }

    /// Whether work is left to do after the IL returns.
    pub fn has_epilogue(&self) -> bool {
        self.is_synchronized() || self.flags.contains(CompileFlags::REVERSE_PINVOKE)
    }
}

/// A parameter that has arrived, but has no variable yet. All must arrive before any other instruction.
pub enum Arrived {
    Value(Value),
    Registers(StructId, ArrayVec<Value, MOST_PIECES>),
    Stack(u32),
    Reference(Value),
}

impl Importer<'_, '_, '_> {
    pub(super) fn import_root(&mut self, method: &MethodInfo) -> Result<()> {
        if method.args.is_vararg() {
            return Err(Error::Declined("a variable argument list"));
        }
        self.frame.result = self.result_of(&method.args)?.0;
        let replaced = self.root.flags.contains(CompileFlags::OSR).then(|| self.take_over_frame(method)).transpose()?;
        if replaced.is_none() {
            self.receive_parameters(method)?;
            self.declare_locals(method)?;
        }
        self.describe_results();
        self.root.has_pinned_locals = self.frame.variables.iter().any(Variable::is_pinned);
        self.frame.site.is_tail = !self.root.has_epilogue();

        self.enter_from_unmanaged()?;
        let start_of_body = self.function.blocks[self.block].insts.len();
        if let Some((entry, tier0)) = replaced {
            self.function.locate_new_values(Position::PROLOG);
            self.import_from(entry, &tier0)?;
        } else {
            self.import_from_start(method)?;
        }
        self.check_return_label()?;
        if self.join_returns(Region::BODY, 1.0)? {
            self.import_epilogue()?;
        }
        self.function.locate_new_values(Position::EPILOG);
        if let Some(record) = self.root.frame_record {
            self.set_up_frame_record(record, start_of_body)?;
        }
        if self.function.layouts.iter().any(|layout| layout.unsafe_buffer) {
            self.ask_for_cookie()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn import_from_start(&mut self, method: &MethodInfo) -> Result<()> {
        self.initialize_own_class()?;
        if self.root.is_synchronized() {
            self.enter_monitor()?;
        }
        if self.session.has_patchpoints {
            self.start_countdown();
        }
        self.function.locate_new_values(Position::PROLOG);
        self.import_body()?;
        if self.session.has_patchpoints {
            self.list_homes(method);
        }
        Ok(())
    }

    /// Learns what a stack cookie must hold.
    pub(super) fn ask_for_cookie(&mut self) -> Result<()> {
        let (secret, address) = self.runtime.get_gs_cookie();
        self.function.cookies.secret = Some(secret);
        if address == 0 { Ok(()) } else { Err(Error::Declined("a stack cookie whose value is not known yet")) }
    }

    pub(super) fn param(&mut self, location: Location, ty: Type) -> Value {
        self.emit().push(Inst::new(Op::Param(location), ty.widened(), []))
    }

    fn receive_parameters(&mut self, method: &MethodInfo) -> Result<()> {
        let mut assigner = Assigner::new(self.session.target.architecture);
        let mut arrived = Vec::with_capacity(self.frame.scan.arguments);
        if method.args.has_this() && !method.args.has_explicit_this() {
            let variable = self.this_variable(self.runtime.get_method_class(method.method), LocalFlags::PARAMETER);
            arrived.push((variable, self.receive(&mut assigner, variable.ty())));
        }
        let buffer =
            self.uses_return_buffer(self.frame.result).then(|| self.param(assigner.return_buffer(), Type::I64));
        let context = method.args.has_type_arg().then(|| self.param(assigner.scalar(Type::I64), Type::I64));
        self.for_each_declared(&method.args, |this, declared| {
            let known = this.declared_known(&method.args, &declared, this.frame.scan.variables[arrived.len()]);
            let variable = Variable::new(declared.ty, known, LocalFlags::PARAMETER);
            arrived.push((variable, this.receive(&mut assigner, declared.ty)));
            Ok(())
        })?;
        let has_stub_context = self.root.flags.contains(CompileFlags::PUBLISH_SECRET_PARAM);
        let stub_context = has_stub_context.then(|| self.param(Location::StubContext, Type::I64));

        self.root.return_buffer = buffer.map(|buffer| self.bind_hidden(buffer)).transpose()?;
        self.root.stub_context = stub_context.map(|context| self.bind_hidden(context)).transpose()?;
        let context = context.or(match arrived.first() {
            Some(&(_, Arrived::Value(this))) if method.options.contains(MethodOptions::CONTEXT_FROM_THIS) => Some(this),
            _ => None,
        });
        if let Some(context) = context {
            let Op::Param(location) = self.function[context].op else { unreachable!("the context is a parameter") };
            self.receive_context(method.options, context, location)?;
        }
        for (index, (variable, arrived)) in arrived.into_iter().enumerate() {
            let variable = self.home_parameter(variable, self.frame.scan.variables[index], arrived)?;
            self.frame.variables.push(variable);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn this_variable(&self, class: ClassHandle, flags: LocalFlags) -> Variable {
        if self.runtime.is_value_class(class) {
            Variable::new(Type::ByRef.into(), Known::Nothing, flags)
        } else {
            Variable::new(Ty::REF, declared_class(class), flags)
        }
    }

    pub(super) fn bind_hidden(&mut self, value: Value) -> Result<Variable> {
        let variable = Variable::new(self.type_of(value).into(), Known::Nothing, LocalFlags::TEMPORARY);
        self.bind(variable, HIDDEN, value.into())
    }

    pub(super) fn hidden_value(&mut self, variable: Variable) -> Result<Value> {
        let item = self.variable_item(variable);
        self.value_of(item)
    }

    pub(super) fn stub_context_or_zero(&mut self) -> Result<Value> {
        match self.root.stub_context {
            Some(context) => self.hidden_value(context),
            None => Ok(self.function.int(Type::I64, 0)),
        }
    }

    pub(super) fn receive_context(&mut self, options: MethodOptions, context: Value, location: Location) -> Result<()> {
        let kind = match self.type_of(context) {
            Type::Ref => ContextKind::This,
            _ if options.contains(MethodOptions::CONTEXT_FROM_METHOD_DESC) => ContextKind::Method,
            _ => ContextKind::Class,
        };
        self.root.generic_context = Some(GenericContext { kind, location });
        if options.contains(MethodOptions::CONTEXT_KEEP_ALIVE) {
            self.function.generic_context = self.root.generic_context;
        }
        self.frame.generic_context = Some(self.bind_hidden(context)?);
        Ok(())
    }

    fn receive(&mut self, assigner: &mut Assigner, ty: Ty) -> Arrived {
        let ty = match ty {
            Ty::Scalar(ty) => {
                return match assigner.scalar(ty) {
                    Location::Stack(offset) if self.frame.scan.has_jmp => Arrived::Stack(offset),
                    location => Arrived::Value(self.param(location, ty)),
                };
            }
            Ty::Struct(ty) => ty,
        };
        let pieces = self.pieces(ty);
        match assigner.aggregate(self.types[ty].size, &pieces) {
            StructPassing::Registers(locations) => {
                let values = pieces.iter().zip(locations).map(|(piece, location)| self.param(location, piece.ty));
                Arrived::Registers(ty, values.collect())
            }
            StructPassing::Stack(offset) => Arrived::Stack(offset),
            StructPassing::Reference(location) => Arrived::Reference(self.param(location, Type::I64)),
        }
    }

    /// Gives a parameter that has arrived its variable.
    pub(super) fn home_parameter(&mut self, variable: Variable, usage: Usage, arrived: Arrived) -> Result<Variable> {
        match arrived {
            _ if usage.loads == 0 && !usage.addressed => Ok(variable),
            Arrived::Value(value) => self.bind(variable, usage, value.into()),
            Arrived::Reference(address) => {
                if self.frame.scan.has_jmp {
                    self.keep_address_for_jmp(address);
                }
                let item = self.read(self.function.place(address, 0, Flags::empty()), variable.ty());
                self.bind(variable, usage, item)
            }
            Arrived::Registers(ty, values) => {
                let local = self.new_home(&variable);
                self.store_pieces(local, ty, &values);
                Ok(self.bind_local(variable, usage, local))
            }
            Arrived::Stack(offset) => {
                let local = self.new_home(&variable);
                let may_overrun = usage.addressed && self.function.is_unsafe_buffer(&self.function.locals[local]);
                self.function.locals[local].incoming = Some(offset);
                if self.frame.scan.has_jmp {
                    // The target of the `jmp` reads it there.
                    self.function.locals[local].flags |= LocalFlags::RESIDENT | LocalFlags::EXPOSED;
                } else if may_overrun {
                    // No cookie guards the stack arguments, so the method works on a copy.
                    let argument = self.read(Place::local(local), variable.ty());
                    return self.bind(variable, usage, argument);
                }
                Ok(self.bind_local(variable, usage, local))
            }
        }
    }

    fn describe_results(&mut self) {
        let architecture = self.session.target.architecture;
        self.function.results = match self.root.return_buffer {
            Some(_) if abi::returns_buffer_address(architecture) => vec![Location::Integer(0)],
            _ => self.result_registers(self.frame.result).0,
        };
    }

    /// The caller's buffer for the result, if there is one.
    pub(super) fn own_return_buffer(&mut self) -> Result<Option<Place>> {
        let address = self.root.return_buffer.map(|buffer| self.hidden_value(buffer)).transpose()?;
        Ok(address.map(|address| self.function.place(address, 0, Flags::NOT_HEAP)))
    }

    /// Imports `ret`.
    pub(super) fn import_return(&mut self) -> Result<()> {
        self.check_return()?;
        if self.stack.len() != usize::from(self.frame.result != Ty::VOID) {
            return Err(Error::BadCode("the stack does not match the result at a return"));
        }
        if self.frame.is_root() && !self.root.has_epilogue() {
            return self.return_to_caller();
        }
        if let Some(&item @ (Item::Value(..) | Item::Struct { .. })) = self.stack.first() {
            self.stack[0] = self.conform(item, self.frame.result)?;
        }
        self.defer_return();
        Ok(())
    }

    /// Ends the current block by returning what is on the stack.
    fn return_to_caller(&mut self) -> Result<()> {
        let mut results = ArrayVec::<Value, MOST_PIECES>::new();
        match (self.stack.pop(), self.frame.result, self.own_return_buffer()?) {
            (None, ..) => {}
            (Some(item), ty, Some(buffer)) => {
                if !matches!(item, Item::Struct { place, .. } if (place.base, place.offset) == (buffer.base, 0)) {
                    self.write(buffer, ty, item)?;
                }
                let Base::Address(address) = buffer.base else { unreachable!("the buffer is the caller's") };
                results.extend(self.function.results.first().map(|_| address));
            }
            (Some(item), Ty::Struct(ty), _) => results = self.load_pieces(item, ty)?,
            (Some(item), ty, _) => {
                let item = self.conform(item, ty)?;
                results.push(self.value_of(item)?);
            }
        }
        self.leave_to_unmanaged();
        if let Some(cookie) = self.root.inherited_cookie {
            self.check_inherited_cookie(cookie);
        }
        self.function.blocks[self.block].set_exit(Exit::Return, &results, &[]);
        Ok(())
    }

    fn import_epilogue(&mut self) -> Result<()> {
        if let Some(item) = self.stack.pop() {
            let item = self.materialize(item)?;
            let item = self.own(item);
            self.push(item);
        }
        self.call_monitor(Helper::MON_EXIT);
        self.return_to_caller()
    }

    fn initialize_own_class(&mut self) -> Result<()> {
        let answer =
            self.runtime.init_class(FieldHandle::NULL, MethodHandle::NULL, ContextHandle::METHOD_BEING_COMPILED);
        if !answer.contains(InitClassResult::USE_HELPER) {
            return Ok(());
        }
        let location = self.runtime.get_location_of_this_type(self.root.method);
        if !location.needs_runtime_lookup.get() {
            self.initialize_class(self.runtime.get_method_class(self.root.method));
            return Ok(());
        }
        let context = self.generic_context(location.source)?;
        let (helper, args) = match location.source {
            LookupSource::THIS_OBJECT => {
                (Helper::INITINSTCLASS, vec![context, self.function.address(self.root.method.0)])
            }
            LookupSource::METHOD_PARAM => (Helper::INITINSTCLASS, vec![self.function.int(Type::I64, 0), context]),
            _ => (Helper::INITCLASS, vec![context]),
        };
        self.call_void_helper(helper, &args, CallFlags::empty());
        Ok(())
    }

    /// Wraps the body in a try whose fault releases the lock.
    fn enter_monitor(&mut self) -> Result<()> {
        let object = self.monitor_object()?;
        let holder = self.function.new_local(Type::Ref, LocalFlags::TEMPORARY);
        let taken = self.function.new_local(Type::I64, LocalFlags::TEMPORARY | LocalFlags::ZEROED);
        self.emit().store(Place::local(holder), Type::Ref, object);
        self.root.monitor = Some((holder, taken));

        let before = self.block;
        let body = self.new_region(RegionKind::Try(Vec::new()), Region::BODY);
        let (entry, region) = self.begin_funclet(Region::BODY);
        self.call_monitor(Helper::MON_EXIT);
        self.function.blocks[entry].set_exit(Exit::FaultReturn, &[], &[]);
        self.function.regions[body].kind = RegionKind::Try(vec![Handler { kind: HandlerKind::Fault, entry, region }]);

        self.block = before;
        self.continue_in(body, 1.0);
        self.frame.site.region = body;
        self.call_monitor(Helper::MON_ENTER);
        Ok(())
    }

    fn monitor_object(&mut self) -> Result<Value> {
        if !self.root.attributes.contains(MethodFlags::STATIC) {
            self.push_variable(0);
            return self.pop_value();
        }
        let location = self.runtime.get_location_of_this_type(self.root.method);
        let class = if !location.needs_runtime_lookup.get() {
            self.function.address(self.runtime.get_method_class(self.root.method).0)
        } else if location.source == LookupSource::METHOD_PARAM {
            let method = self.generic_context(location.source)?;
            self.call_helper(Helper::GETCLASSFROMMETHODPARAM, &[method], Type::I64, CallFlags::PURE)
        } else {
            self.generic_context(location.source)?
        };
        Ok(self.call_helper(Helper::GETSYNCFROMCLASSHANDLE, &[class], Type::Ref, CallFlags::PURE))
    }

    fn call_monitor(&mut self, helper: Helper) {
        if let Some((holder, taken)) = self.root.monitor {
            let args = [self.emit().load(Place::local(holder), Type::Ref), self.function.local_address(taken, 0)];
            self.call_void_helper(helper, &args, CallFlags::empty());
        }
    }

    fn enter_from_unmanaged(&mut self) -> Result<()> {
        if !self.root.flags.contains(CompileFlags::REVERSE_PINVOKE) {
            return Ok(());
        }
        self.check_unmanaged_convention(self.root.method, None)?;
        let layout = self.function.layouts.push(Layout::opaque(self.runtime.get_ee_info().reverse_pinvoke_frame_size));
        let frame = self.function.new_struct_local(layout, LocalFlags::RESIDENT | LocalFlags::EXPOSED);
        self.function.reverse_pinvoke_frame = Some(frame);
        let address = self.function.local_address(frame, 0);
        if !self.root.flags.contains(CompileFlags::TRACK_TRANSITIONS) {
            self.call_void_helper(Helper::JIT_REVERSE_PINVOKE_ENTER, &[address], CallFlags::empty());
            return Ok(());
        }
        let args = [address, self.function.address(self.root.method.0), self.stub_context_or_zero()?];
        self.call_void_helper(Helper::JIT_REVERSE_PINVOKE_ENTER_TRACK_TRANSITIONS, &args, CallFlags::empty());
        Ok(())
    }

    fn leave_to_unmanaged(&mut self) {
        if let Some(frame) = self.function.reverse_pinvoke_frame {
            let address = self.function.local_address(frame, 0);
            let tracked = self.root.flags.contains(CompileFlags::TRACK_TRANSITIONS);
            let helper = if tracked {
                Helper::JIT_REVERSE_PINVOKE_EXIT_TRACK_TRANSITIONS
            } else {
                Helper::JIT_REVERSE_PINVOKE_EXIT
            };
            self.call_void_helper(helper, &[address], CallFlags::empty());
        }
    }
}
