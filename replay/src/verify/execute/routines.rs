//! Stand-ins for the runtime's helpers, and for the few framework methods that would lead into the runtime.

use jit_ee::server::Symbol;
use jit_ee::{Address, BuiltinClass, ClassHandle, Helper, MethodHandle, ModuleHandle, Token};

use super::calls::ResultReport;
use super::convention::pop_return_address;
use super::program::{Dispatch, MadeUp};
use super::{Bench, Step, Thread, broke, raise};
use crate::verify::Reason;
use crate::verify::observer::load;
use crate::verify::outcome::{Ending, Exception};
use crate::verify::recording::shapes::{Class, POINTER_SIZE};
use crate::verify::sandbox::{STACK, Sandbox};
use crate::verify::values::heap::{ARRAY_ELEMENTS, Content, LENGTH_OFFSET, Residence, UNKNOWN_SIZE};

pub const NULL_REFERENCE: &str = "System.NullReferenceException";
pub const DIVIDE_BY_ZERO: &str = "System.DivideByZeroException";
pub const OVERFLOW: &str = "System.OverflowException";
const INDEX_OUT_OF_RANGE: &str = "System.IndexOutOfRangeException";
const INVALID_CAST: &str = "System.InvalidCastException";

/// The key of the static storage that stands for a thread's record of its statics. No helper is given this.
const THREAD_RECORD: u64 = 1 << 63;

/// How a routine returns.
pub enum Return {
    Void,
    Integer(u64),
    Float(u64),
    /// With no collection and no other change to the registers, as the callers of some routines assume.
    Quietly,
}

type Routine = fn(&mut Thread) -> Step<Return>;

const HELPERS: &[(&[Helper], Routine)] = &[
    (&[Helper::RNGCHKFAIL], |_| raise(INDEX_OUT_OF_RANGE)),
    (&[Helper::OVERFLOW], |_| raise(OVERFLOW)),
    (&[Helper::THROWDIVZERO], |_| raise(DIVIDE_BY_ZERO)),
    (&[Helper::THROWNULLREF], |_| raise(NULL_REFERENCE)),
    (&[Helper::THROW_ARGUMENTEXCEPTION], |_| raise("System.ArgumentException")),
    (&[Helper::THROW_ARGUMENTOUTOFRANGEEXCEPTION], |_| raise("System.ArgumentOutOfRangeException")),
    (&[Helper::THROW_PLATFORM_NOT_SUPPORTED], |_| raise("System.PlatformNotSupportedException")),
    (&[Helper::THROW_TYPE_NOT_SUPPORTED], |_| raise("System.NotSupportedException")),
    (&[Helper::THROW], throw),
    (&[Helper::FAIL_FAST], |_| Err(Ending::Strayed.into())),
    (&[Helper::STRCNS], lazy_literal),
    (&[Helper::MON_ENTER], |thread| thread.store(thread.argument(1), &[1]).map(|_| Return::Void)),
    (&[Helper::MON_EXIT], |_| Ok(Return::Void)),
    (&[Helper::INIT_PINVOKE_FRAME], current_thread),
    (&[Helper::STACK_PROBE], |_| Ok(Return::Quietly)),
    (&[Helper::POLL_GC, Helper::INITCLASS, Helper::INITINSTCLASS], |_| Ok(Return::Void)),
    (&[Helper::PATCHPOINT], |thread| thread.store(thread.argument(0), &i32::MAX.to_le_bytes()).map(|_| Return::Void)),
    (
        &[
            Helper::CLASSPROFILE32,
            Helper::CLASSPROFILE64,
            Helper::DELEGATEPROFILE32,
            Helper::DELEGATEPROFILE64,
            Helper::VTABLEPROFILE32,
            Helper::VTABLEPROFILE64,
            Helper::COUNTPROFILE32,
            Helper::COUNTPROFILE64,
            Helper::VALUEPROFILE32,
            Helper::VALUEPROFILE64,
        ],
        |_| Ok(Return::Void),
    ),
    (&[Helper::ASSIGN_REF], heap_barrier),
    (&[Helper::CHECKED_ASSIGN_REF], write_barrier),
    (&[Helper::ASSIGN_BYREF], copying_barrier),
    (&[Helper::BULK_WRITEBARRIER], copy_references),
    (&[Helper::ARRADDR_ST], store_element),
    (&[Helper::LDELEMA_REF], |thread| thread.element_address().map(Return::Integer)),
    (&[Helper::MEMCPY], copy),
    (&[Helper::MEMSET, Helper::NATIVE_MEMSET], |thread| thread.fill(thread.argument(1) as u8, thread.argument(2))),
    (&[Helper::MEMZERO], |thread| thread.fill(0, thread.argument(1))),
    (&[Helper::NEWFAST, Helper::NEWSFAST, Helper::NEWFAST_MAYBEFROZEN, Helper::NEWSFAST_FINALIZE], |thread| {
        thread.allocate(thread.class_argument(), 0).map(Return::Integer)
    }),
    (&[Helper::NEWARR_1_DIRECT, Helper::NEWARR_1_PTR, Helper::NEWARR_1_VC, Helper::NEWARR_1_MAYBEFROZEN], |thread| {
        thread.allocate(thread.class_argument(), thread.argument(1).cast_signed()).map(Return::Integer)
    }),
    (&[Helper::BOX], box_value),
    (&[Helper::UNBOX], unbox),
    (&[Helper::UNBOX_TYPETEST], |thread| thread.check_unbox(ClassHandle(thread.argument(1))).map(|()| Return::Void)),
    (
        &[Helper::ISINSTANCEOFINTERFACE, Helper::ISINSTANCEOFARRAY, Helper::ISINSTANCEOFCLASS, Helper::ISINSTANCEOFANY],
        |thread| Ok(Return::Integer(thread.cast()?.unwrap_or(0))),
    ),
    (
        &[
            Helper::CHKCASTINTERFACE,
            Helper::CHKCASTARRAY,
            Helper::CHKCASTCLASS,
            Helper::CHKCASTANY,
            Helper::CHKCASTCLASS_SPECIAL,
        ],
        |thread| thread.cast()?.map_or_else(|| raise(INVALID_CAST), |object| Ok(Return::Integer(object))),
    ),
    (&[Helper::RUNTIMEHANDLE_CLASS, Helper::RUNTIMEHANDLE_METHOD], |thread| {
        thread.look_up(thread.argument(1)).map(Return::Integer)
    }),
    (&[Helper::TYPEHANDLE_TO_RUNTIMETYPE, Helper::TYPEHANDLE_TO_RUNTIMETYPEHANDLE], |thread| {
        Ok(Return::Integer(thread.type_object_of(thread.class_argument())))
    }),
    (&[Helper::VIRTUAL_FUNC_PTR], virtual_entry),
    (
        &[
            Helper::GET_GCSTATIC_BASE,
            Helper::GETDYNAMIC_GCSTATIC_BASE,
            Helper::GETPINNED_GCSTATIC_BASE,
            Helper::GET_GCTHREADSTATIC_BASE,
            Helper::GETDYNAMIC_GCTHREADSTATIC_BASE,
            Helper::GET_GCTHREADSTATIC_BASE_NOCTOR,
            Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR,
            Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED,
        ],
        |thread| Ok(Return::Integer(thread.statics(thread.argument(0)))),
    ),
    (
        &[
            Helper::GET_NONGCSTATIC_BASE,
            Helper::GETDYNAMIC_NONGCSTATIC_BASE,
            Helper::GETPINNED_NONGCSTATIC_BASE,
            Helper::GET_NONGCTHREADSTATIC_BASE,
            Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE,
            Helper::GET_NONGCTHREADSTATIC_BASE_NOCTOR,
            Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR,
            Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED,
        ],
        // These statics lie apart from those that hold references.
        |thread| Ok(Return::Integer(thread.statics(!thread.argument(0)))),
    ),
    // A few numbers of each thread are in its own record, at an offset that the code knows.
    (&[Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED2], |thread| {
        Ok(Return::Integer(thread.statics(THREAD_RECORD) + u64::from(thread.argument(0) as u32)))
    }),
    (&[Helper::DBLREM], |thread| Ok(Return::Float((thread.double(0) % thread.double(1)).to_bits()))),
    (&[Helper::FLTREM], |thread| Ok(Return::Float((thread.single(0) % thread.single(1)).to_bits().into()))),
    (&[Helper::DBL2ULNG], |thread| Ok(Return::Integer(thread.double(0) as u64))),
    (&[Helper::DBL2INT_OVF], |thread| thread.checked_conversion(i32::MIN.into(), i32::MAX.into())),
    (&[Helper::DBL2UINT_OVF], |thread| thread.checked_conversion(0, u32::MAX.into())),
    (&[Helper::DBL2LNG_OVF], |thread| thread.checked_conversion(i64::MIN.into(), i64::MAX.into())),
    (&[Helper::DBL2ULNG_OVF], |thread| thread.checked_conversion(0, u64::MAX.into())),
];

/// By the start of their names.
const METHODS: &[(&str, Routine)] = &[
    ("System.SpanHelpers:Memmove(byref,byref,nuint)", copy),
    // A JIT that inlines this calls its two parts, whose names start alike.
    ("System.Buffer:BulkMoveWithWriteBarrier", copy_references),
    ("System.String:FastAllocateString(nint)", |thread| thread.allocate_string(thread.argument(0).cast_signed())),
    ("System.String:FastAllocateString(ptr,nint)", |thread| thread.allocate_string(thread.argument(1).cast_signed())),
    ("System.Threading.Interlocked:ExchangeObject(", |thread| exchange(thread, None)),
    ("System.Threading.Interlocked:CompareExchangeObject(", |thread| exchange(thread, Some(thread.argument(2)))),
    ("System.Object:GetType()", |thread| {
        thread.class_of(thread.argument(0)).map(|class| Return::Integer(thread.type_object_of(class)))
    }),
];

pub fn for_helper(helper: Helper) -> Option<Routine> {
    HELPERS.iter().find(|(helpers, _)| helpers.contains(&helper)).map(|(_, routine)| *routine)
}

pub fn for_method(name: &str) -> Option<Routine> {
    if name.starts_with("System.SR:") && name.ends_with(":System.String") {
        return Some(message);
    }
    METHODS.iter().find(|(start, _)| name.starts_with(start)).map(|(_, routine)| *routine)
}

/// A literal that is loaded only on the way to a throw. Its address is recorded if some code holds that too.
fn lazy_literal(thread: &mut Thread) -> Step<Return> {
    const STRING_TABLE: Token = 0x7000_0000;
    let literal = Symbol::String(ModuleHandle(thread.argument(1)), STRING_TABLE | thread.argument(0) as Token);
    thread.program.knowledge.address_of(literal).map_or_else(|| message(thread), |address| Ok(Return::Integer(address)))
}

/// The runtime's record of the thread, to which a native call links its frame. Nothing compares what is stored there.
fn current_thread(thread: &mut Thread) -> Step<Return> {
    let heap = &mut thread.collector.heap;
    let index = heap.allocate(&thread.program.knowledge.types, Content::Untyped(UNKNOWN_SIZE), Residence::Unmanaged);
    let address = heap.blocks[index.ok_or(Reason::TooLarge)?].address();
    thread.collector.publish_new(&mut thread.bench.sandbox.memory);
    Ok(thread.return_quietly(address))
}

fn exchange(thread: &mut Thread, expected: Option<Address>) -> Step<Return> {
    let old = thread.read_word(thread.argument(0))?;
    if expected.is_none_or(|expected| expected == old) {
        thread.store_references(thread.argument(0), &thread.argument(1).to_le_bytes())?;
    }
    Ok(Return::Integer(old))
}

/// A resource. The other side may have the real text.
fn message(thread: &mut Thread) -> Step<Return> {
    thread.note_guess(Reason::RuntimeData);
    Ok(Return::Integer(thread.program.address_of(MadeUp::Message)))
}

/// The C library's routine for thread-local storage. Code that finds zeros there goes on to call a helper.
pub fn uninterrupted_statics(thread: &mut Thread) -> Step<Return> {
    let address = thread.statics(THREAD_RECORD);
    Ok(thread.return_quietly(address))
}

/// An exception that the run did not allocate comes from an input or an opaque call.
fn throw(thread: &mut Thread) -> Step<Return> {
    if thread.argument(0) == 0 { raise(NULL_REFERENCE) } else { Err(Ending::Threw(Exception::Unknown).into()) }
}

/// The barrier that does not check whether its destination is in the heap.
fn heap_barrier(thread: &mut Thread) -> Step<Return> {
    let [destination, _] = thread.bench.machine.convention().barrier;
    if STACK.addresses().contains(&thread.registers().general[destination]) {
        return broke("used the unchecked write barrier for a store into the stack");
    }
    write_barrier(thread)
}

fn write_barrier(thread: &mut Thread) -> Step<Return> {
    let registers = thread.bench.machine.convention().barrier;
    let [destination, value] = registers.map(|register| thread.registers().general[register]);
    thread.store_references(destination, &value.to_le_bytes()).map(|()| Return::Quietly)
}

fn copying_barrier(thread: &mut Thread) -> Step<Return> {
    let [destination, source] = thread.bench.machine.convention().copying_barrier.map(|register| {
        let address = &mut thread.registers().general[register];
        std::mem::replace(address, address.wrapping_add(POINTER_SIZE as u64))
    });
    let value = thread.read(source, POINTER_SIZE)?;
    thread.store_references(destination, &value).map(|()| Return::Quietly)
}

/// Every array here is of exactly its declared type, so the check for covariance would pass.
fn store_element(thread: &mut Thread) -> Step<Return> {
    let address = thread.element_address()?;
    thread.store_references(address, &thread.argument(2).to_le_bytes()).map(|()| Return::Void)
}

fn copy(thread: &mut Thread) -> Step<Return> {
    if let size @ 1.. = thread.argument(2) {
        let bytes = thread.read(thread.argument(1), size as usize)?;
        thread.store(thread.argument(0), &bytes)?;
    }
    Ok(Return::Void)
}

fn copy_references(thread: &mut Thread) -> Step<Return> {
    if let size @ 1.. = thread.argument(2) {
        let bytes = thread.read(thread.argument(1), size as usize)?;
        thread.store_references(thread.argument(0), &bytes)?;
    }
    Ok(Return::Void)
}

fn box_value(thread: &mut Thread) -> Step<Return> {
    let class = thread.class_argument();
    let object = thread.allocate(class, 0)?;
    let Some(Class::Boxed(layout)) = thread.program.knowledge.types.classes.get(&class) else {
        return Err(Reason::UnknownLayout.into());
    };
    let value = thread.read(thread.argument(1), layout.size)?;
    thread.store_references(object + POINTER_SIZE as u64, &value).map(|()| Return::Integer(object))
}

fn unbox(thread: &mut Thread) -> Step<Return> {
    let object = thread.argument(1);
    let class = thread.class_of(object)?;
    thread.check_unbox(class).map(|()| Return::Integer(object + POINTER_SIZE as u64))
}

/// The entry point of a generic virtual method.
fn virtual_entry(thread: &mut Thread) -> Step<Return> {
    thread.class_of(thread.argument(0))?;
    let method = MethodHandle(thread.argument(2));
    Ok(Return::Integer(thread.program.address_of(MadeUp::Entry(method, Dispatch::Indirect))))
}

impl Thread<'_, '_, '_> {
    pub(super) fn run_routine(&mut self, routine: Routine) -> Step {
        let result = routine(self)?;
        if let Return::Quietly = result {
            let Bench { machine, sandbox: Sandbox { registers, memory, .. }, .. } = &mut *self.bench;
            registers.pc = pop_return_address(*machine, registers, memory).ok_or(Ending::Strayed)?;
            return Ok(());
        }
        let return_address = self.pop_return_address()?;
        self.clobber(0);
        let general = self.bench.machine.convention().results[0];
        match result {
            Return::Integer(value) => self.registers().general[general] = value,
            Return::Float(bits) => self.registers().vectors[0] = bits.into(),
            Return::Void | Return::Quietly => {}
        }
        self.return_to(return_address, ResultReport::Helper)
    }

    fn return_quietly(&mut self, value: u64) -> Return {
        let result = self.bench.machine.convention().results[0];
        self.registers().general[result] = value;
        Return::Quietly
    }

    fn class_argument(&self) -> ClassHandle {
        ClassHandle(self.argument(0))
    }

    fn double(&self, index: usize) -> f64 {
        f64::from_bits(self.bench.sandbox.registers.vectors[index] as u64)
    }

    fn single(&self, index: usize) -> f32 {
        f32::from_bits(self.bench.sandbox.registers.vectors[index] as u32)
    }

    fn checked_conversion(&self, least: i128, most: i128) -> Step<Return> {
        let value = self.double(0);
        let fits = !value.is_nan() && (least..=most).contains(&(value as i128));
        if fits { Ok(Return::Integer(value as i128 as u64)) } else { raise(OVERFLOW) }
    }

    /// Gives the address in the sandbox that was written.
    fn store(&mut self, address: Address, bytes: &[u8]) -> Step<Address> {
        let address = self.writable(address, bytes.len())?;
        self.memory().write(address, bytes).ok_or(Ending::Strayed)?;
        Ok(address)
    }

    fn store_references(&mut self, address: Address, bytes: &[u8]) -> Step {
        let address = self.store(address, bytes)?;
        self.collector.note_barrier(address, bytes.len(), &self.bench.sandbox.memory);
        Ok(())
    }

    fn fill(&mut self, byte: u8, size: u64) -> Step<Return> {
        if size > 0 {
            let address = self.writable(self.argument(0), size as usize)?;
            self.memory().writable(address, size as usize).ok_or(Ending::Strayed)?.fill(byte);
        }
        Ok(Return::Integer(self.argument(0)))
    }

    /// Of the array of references in the first argument, at the index in the second.
    fn element_address(&mut self) -> Step<Address> {
        let length = self.read(self.argument(0).wrapping_add(LENGTH_OFFSET as u64), size_of::<u32>())?;
        if self.argument(1) >= load(&length, 0, length.len()) {
            return raise(INDEX_OUT_OF_RANGE);
        }
        Ok(self.argument(0) + ARRAY_ELEMENTS as u64 + self.argument(1) * POINTER_SIZE as u64)
    }

    /// The second argument, if it is null or an instance of the first.
    fn cast(&mut self) -> Step<Option<Address>> {
        let object = self.argument(1);
        Ok((object == 0 || self.is_instance(object, self.class_argument())?).then_some(object))
    }

    fn check_unbox(&mut self, class: ClassHandle) -> Step {
        if class == self.class_argument() {
            return Ok(());
        } else if matches!(self.program.knowledge.types.classes.get(&class), Some(Class::Boxed(_))) {
            // An enum unboxes to its integer too.
            self.note_guess(Reason::TypeSystem);
        }
        raise(INVALID_CAST)
    }

    /// Storage that starts as zeros.
    fn statics(&mut self, key: u64) -> Address {
        self.program.address_of(MadeUp::Statics(key))
    }

    fn allocate_string(&mut self, length: i64) -> Step<Return> {
        let class = self.program.builtin_class(BuiltinClass::STRING)?;
        self.allocate(class, length).map(Return::Integer)
    }

    fn allocate(&mut self, class: ClassHandle, length: i64) -> Step<Address> {
        self.program.note_class(class)?;
        let types = &self.program.knowledge.types;
        if types.name(class).ends_with("Exception") {
            self.exceptions.push(types.name(class).to_owned());
            if self.exceptions.len() == 1 && self.has_handler() {
                return Err(Reason::Handler.into());
            } else if !self.conditions.builds_exceptions {
                return Err(Ending::Threw(Exception::Unknown).into());
            }
        }
        let Ok(length) = usize::try_from(length) else { return raise(OVERFLOW) };
        let content = Content::of(types, class, || length).ok_or(Reason::UnknownLayout)?;
        let index = self.collector.heap.allocate(types, content, Residence::Movable).ok_or(Reason::TooLarge)?;
        self.collector.publish_new(&mut self.bench.sandbox.memory);
        Ok(self.collector.current(self.collector.heap.blocks[index].address()))
    }
}
