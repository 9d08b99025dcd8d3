//! Stand-ins for the runtime routines that need no runtime.

use jit_ee::{Address, ClassHandle, Helper};

use super::heap::{ARRAY_ELEMENTS, LENGTH_OFFSET};
use super::machine::{Convention, Registers};
use super::sandbox::{Memory, RUNTIME_DATA};
use super::shapes::POINTER_SIZE;

pub const NULL_REFERENCE: &str = "System.NullReferenceException";
pub const DIVIDE_BY_ZERO: &str = "System.DivideByZeroException";
pub const OVERFLOW: &str = "System.OverflowException";
const INDEX_OUT_OF_RANGE: &str = "System.IndexOutOfRangeException";

/// What follows a routine.
pub enum Then {
    Return,
    /// A return that changes no register, as the callers of some routines assume.
    ReturnQuietly,
    ReturnInteger(u64),
    ReturnFloat(u64),
    Throw(&'static str),
    Fault(Address),
    /// An object or, with a length, an array.
    Allocate(ClassHandle, Option<i64>),
    /// These arguments need the real routine.
    GiveUp,
}

pub struct Frame<'a> {
    pub convention: &'a Convention,
    pub registers: &'a mut Registers,
    pub memory: &'a mut Memory,
}

type Routine = fn(&mut Frame) -> Then;

const ROUTINES: &[(&[Helper], Routine)] = &[
    (&[Helper::RNGCHKFAIL], |_| Then::Throw(INDEX_OUT_OF_RANGE)),
    (&[Helper::OVERFLOW], |_| Then::Throw(OVERFLOW)),
    (&[Helper::THROWDIVZERO], |_| Then::Throw(DIVIDE_BY_ZERO)),
    (&[Helper::THROWNULLREF], |_| Then::Throw(NULL_REFERENCE)),
    (&[Helper::THROW_ARGUMENTEXCEPTION], |_| Then::Throw("System.ArgumentException")),
    (&[Helper::THROW_ARGUMENTOUTOFRANGEEXCEPTION], |_| Then::Throw("System.ArgumentOutOfRangeException")),
    (&[Helper::THROW_PLATFORM_NOT_SUPPORTED], |_| Then::Throw("System.PlatformNotSupportedException")),
    (&[Helper::THROW], |frame| if frame.argument(0) == 0 { Then::Throw(NULL_REFERENCE) } else { Then::GiveUp }),
    (&[Helper::STRCNS], message),
    (&[Helper::STACK_PROBE, Helper::POLL_GC], |_| Then::ReturnQuietly),
    (&[Helper::PATCHPOINT], |frame| frame.store(frame.argument(0), &i32::MAX.to_le_bytes(), Then::Return)),
    (&[Helper::ASSIGN_REF, Helper::CHECKED_ASSIGN_REF], write_barrier),
    (&[Helper::ASSIGN_BYREF], copying_barrier),
    (&[Helper::ARRADDR_ST], store_element),
    (&[Helper::MEMCPY, Helper::BULK_WRITEBARRIER], copy),
    (&[Helper::MEMSET, Helper::NATIVE_MEMSET], |frame| frame.fill(frame.argument(1) as u8, frame.argument(2))),
    (&[Helper::MEMZERO], |frame| frame.fill(0, frame.argument(1))),
    (&[Helper::NEWFAST, Helper::NEWSFAST], |frame| Then::Allocate(ClassHandle(frame.argument(0)), None)),
    (&[Helper::NEWARR_1_DIRECT, Helper::NEWARR_1_PTR, Helper::NEWARR_1_VC], |frame| {
        Then::Allocate(ClassHandle(frame.argument(0)), Some(frame.argument(1).cast_signed()))
    }),
    (&[Helper::DBLREM], |frame| Then::ReturnFloat((frame.double(0) % frame.double(1)).to_bits())),
    (&[Helper::FLTREM], |frame| Then::ReturnFloat((frame.single(0) % frame.single(1)).to_bits().into())),
    (&[Helper::DBL2ULNG], |frame| Then::ReturnInteger(frame.double(0) as u64)),
    (&[Helper::DBL2INT_OVF], |frame| frame.checked_conversion(i32::MIN.into(), i32::MAX.into())),
    (&[Helper::DBL2UINT_OVF], |frame| frame.checked_conversion(0, u32::MAX.into())),
    (&[Helper::DBL2LNG_OVF], |frame| frame.checked_conversion(i64::MIN.into(), i64::MAX.into())),
    (&[Helper::DBL2ULNG_OVF], |frame| frame.checked_conversion(0, u64::MAX.into())),
];

pub fn for_helper(helper: Helper) -> Option<Routine> {
    ROUTINES.iter().find(|(helpers, _)| helpers.contains(&helper)).map(|(_, routine)| *routine)
}

/// Framework methods that every other method leans on, and that would lead into the runtime.
pub fn for_method(name: &str) -> Option<Routine> {
    if name == "System.SpanHelpers:Memmove(byref,byref,nuint)" {
        return Some(copy);
    }
    (name.starts_with("System.SR:") && name.ends_with(":System.String")).then_some(message)
}

/// A resource, or a literal that is loaded only on the way to a throw. Code that looked into it would fault.
fn message(_: &mut Frame) -> Then {
    Then::ReturnInteger(RUNTIME_DATA)
}

impl Frame<'_> {
    fn argument(&self, index: usize) -> u64 {
        self.registers.general[self.convention.arguments[index]]
    }

    fn double(&self, index: usize) -> f64 {
        f64::from_bits(self.registers.vectors[index] as u64)
    }

    fn single(&self, index: usize) -> f32 {
        f32::from_bits(self.registers.vectors[index] as u32)
    }

    fn checked_conversion(&self, least: i128, most: i128) -> Then {
        let value = self.double(0);
        if !value.is_nan() && (least..=most).contains(&(value as i128)) {
            Then::ReturnInteger(value as i128 as u64)
        } else {
            Then::Throw(OVERFLOW)
        }
    }

    fn store(&mut self, address: Address, bytes: &[u8], then: Then) -> Then {
        self.memory.write(address, bytes).map_or(Then::Fault(address), |()| then)
    }

    fn fill(&mut self, byte: u8, size: u64) -> Then {
        let address = self.argument(0);
        match self.memory.writable(address, size as usize) {
            Some(block) => block.fill(byte),
            None if size > 0 => return Then::Fault(address),
            None => {}
        }
        Then::ReturnInteger(address)
    }
}

fn write_barrier(frame: &mut Frame) -> Then {
    let [destination, value, ..] = frame.convention.barrier.map(|register| frame.registers.general[register]);
    frame.store(destination, &value.to_le_bytes(), Then::ReturnQuietly)
}

fn copying_barrier(frame: &mut Frame) -> Then {
    let [.., destination, source] = frame.convention.barrier.map(|register| frame.registers.general[register]);
    let Some(value) = frame.memory.word(source) else { return Then::Fault(source) };
    for &register in &frame.convention.barrier[2..] {
        frame.registers.general[register] = frame.registers.general[register].wrapping_add(POINTER_SIZE as u64);
    }
    frame.store(destination, &value.to_le_bytes(), Then::ReturnQuietly)
}

/// Every array here is of exactly its declared type, so the check for covariance would pass.
fn store_element(frame: &mut Frame) -> Then {
    let (array, index, value) = (frame.argument(0), frame.argument(1), frame.argument(2));
    match frame.memory.word(array.wrapping_add(LENGTH_OFFSET as u64)) {
        None => Then::Fault(array),
        Some(length) if index >= u64::from(length as u32) => Then::Throw(INDEX_OUT_OF_RANGE),
        Some(_) => {
            frame.store(array + ARRAY_ELEMENTS as u64 + index * POINTER_SIZE as u64, &value.to_le_bytes(), Then::Return)
        }
    }
}

fn copy(frame: &mut Frame) -> Then {
    let (destination, source, size) = (frame.argument(0), frame.argument(1), frame.argument(2));
    match frame.memory.read(source, size as usize).map(<[u8]>::to_vec) {
        _ if size == 0 => Then::Return,
        Some(bytes) => frame.store(destination, &bytes, Then::Return),
        None => Then::Fault(source),
    }
}
