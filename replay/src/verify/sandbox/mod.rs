//! A child process that runs machine code for us, and stops at every fault.
//!
//! It runs under strict seccomp, so it can only read and write its two pipes; it cannot map more memory. qemu does not
//! work under that mode, so an emulated child has the limits on memory and time alone.

mod memory;
mod program;

use std::ffi::OsStr;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jit_ee::Address;

pub use memory::{
    ALIASES, BOUNCE, CALLEE_RETURN, CELLS, CODE, DEAD_FRAME, DELEGATE_CODE, HEAP, INIT_FLAG, MADE_UP, Memory,
    RETURN_ADDRESS, SPACE_DISTANCE, SPACE_SIZE, SPACES, STACK, STALE, space, space_of,
};

use super::machine::{Machine, Registers};
use crate::os::process::die_with_parent;
use crate::os::sandbox::{INTERRUPT, interrupt, is_readable_within, limit_memory, processor_time};
use crate::os::{NamelessFile, affinity};

/// When we first look at the clock of a child that has not stopped, and how often after that. A timer that ends before
/// the system's next tick is dear to set, and most stops come within microseconds.
const FIRST_POLL: Duration = Duration::from_millis(4);
const POLL_INTERVAL: Duration = Duration::from_micros(550);
/// The processor time in which a child must start, or answer the signal that its time is up.
const PATIENCE: Duration = Duration::from_secs(5);
/// What qemu needs. The areas of shared memory are all that a native child has.
const ADDRESS_SPACE_LIMIT: u64 = 2 << 30;

/// Offsets in `siginfo_t`.
const SIGNAL_CODE: u64 = 8;
const FAULT_ADDRESS: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// An access to memory that is not there, or a jump to it. The address is unknown if it is not canonical.
    Fault(Option<Address>),
    Division,
    /// An illegal instruction or a breakpoint.
    Trap,
    TimeUp,
    /// The process has ended, as it does on a forbidden system call.
    Died,
}

pub struct Sandbox {
    machine: &'static dyn Machine,
    child: Child,
    /// A byte in the first starts the child, and one in the second says that it has stopped. A socket takes twice as long.
    orders: PipeWriter,
    stops: PipeReader,
    /// Whether a run of the present method has used up its time, as further ones then tend to.
    pub is_slow: bool,
    pub memory: Memory,
    /// The registers at the last stop, which the next [`Sandbox::resume`] starts from.
    pub registers: Registers,
    context: Address,
    /// The one that the child is kept on.
    processor: Option<usize>,
    is_dead: bool,
}

impl Sandbox {
    pub fn start(machine: &'static dyn Machine) -> Result<Self> {
        let executable = NamelessFile::in_memory(c"jit-replay-sandbox", &program::executable(machine))?;
        let path = executable.path();
        let emulator = machine.platform().emulator;
        let words: Vec<&OsStr> = emulator.iter().map(OsStr::new).chain([path.as_os_str()]).collect();

        let shared = NamelessFile::in_memory(c"jit-replay-sandbox-memory", &[])?.0;
        let memory = Memory::new(&shared)?;
        let (its_orders, orders) = io::pipe()?;
        let (stops, its_stops) = io::pipe()?;
        let child = limit_memory(die_with_parent(&mut Command::new(words[0])), ADDRESS_SPACE_LIMIT)
            .args(&words[1..])
            .stdin(its_orders)
            .stdout(its_stops)
            .stderr(shared)
            .spawn()
            .with_context(|| match emulator.first() {
                Some(emulator) => {
                    format!("cannot run {emulator}, which this target needs (Debian has it in qemu-user)")
                }
                None => "cannot start the sandbox".to_owned(),
            })?;

        let mut sandbox = Self {
            machine,
            child,
            orders,
            stops,
            is_slow: false,
            memory,
            registers: Registers::default(),
            context: 0,
            processor: None,
            is_dead: false,
        };
        ensure!(sandbox.wait(PATIENCE) == Stop::Fault(Some(0)), "the sandbox did not start");
        let is_confined = sandbox.registers.general[machine.convention().results[0]] == 0;
        ensure!(is_confined || !emulator.is_empty(), "cannot confine the sandbox: this system refuses seccomp");
        Ok(sandbox)
    }

    pub fn is_dead(&self) -> bool {
        self.is_dead
    }

    /// Runs from `self.registers` until the next stop, or for `limit` of processor time.
    pub fn resume(&mut self, limit: Duration) -> Stop {
        let processor = affinity::pin();
        if !self.is_dead && self.processor.replace(processor) != Some(processor) {
            affinity::pin_child(&self.child, processor);
        }
        let written = self.registers.save(self.machine, &mut self.memory, self.context);
        if self.is_dead || written.is_none() || self.orders.write_all(&[0]).is_err() {
            return self.kill();
        }
        self.wait(limit)
    }

    fn wait(&mut self, limit: Duration) -> Stop {
        let mut started = None;
        let mut warned = false;
        let mut interval = if self.is_slow { POLL_INTERVAL } else { FIRST_POLL };
        while !is_readable_within(&self.stops, interval) {
            interval = POLL_INTERVAL;
            // The clock is read only once the child is slow, and counts its own time, not that of a busy machine.
            let Some(now) = processor_time(&self.child) else { return self.kill() };
            let used = now - *started.get_or_insert(now);
            if used > limit + PATIENCE {
                return self.kill();
            } else if used > limit && !warned {
                warned = true;
                self.is_slow = true;
                interrupt(&self.child);
            }
        }
        if self.stops.read_exact(&mut [0]).is_err() {
            return self.kill();
        }
        match self.read_stop() {
            // A signal meant for an earlier run, which stopped by itself just before it arrived.
            Some(Stop::TimeUp) if !warned => self.resume(limit),
            Some(stop) => stop,
            None => self.kill(),
        }
    }

    fn read_stop(&mut self) -> Option<Stop> {
        let information = self.memory.word(program::MAILBOX)?;
        self.context = self.memory.word(program::MAILBOX + 8)?;
        self.memory.word(self.context)?;
        self.registers = Registers::load(self.machine, &self.memory, self.context)?;
        Some(match self.memory.word(information)? as i32 {
            libc::SIGSEGV | libc::SIGBUS => {
                let has_address = self.memory.word(information + SIGNAL_CODE)? as i32 != libc::SI_KERNEL;
                Stop::Fault(self.memory.word(information + FAULT_ADDRESS).filter(|_| has_address))
            }
            libc::SIGFPE => Stop::Division,
            INTERRUPT => Stop::TimeUp,
            _ => Stop::Trap,
        })
    }

    fn kill(&mut self) -> Stop {
        // Either call fails only if the child is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.is_dead = true;
        Stop::Died
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Target;
    use crate::verify::machine::{SystemCall, machine};

    const BRIEFLY: Duration = Duration::from_millis(5);

    fn run(sandbox: &mut Sandbox, offset: usize, code: &[u8]) -> Stop {
        sandbox.memory.area(CODE)[offset..][..code.len()].copy_from_slice(code);
        sandbox.registers.pc = CODE.start + offset as u64;
        sandbox.resume(BRIEFLY)
    }

    #[test]
    fn an_endless_loop_is_stopped_and_the_next_run_works() {
        let mut sandbox = Sandbox::start(machine(Target::X64)).unwrap();
        assert_eq!(run(&mut sandbox, 0, &[0xEB, 0xFE]), Stop::TimeUp); // jmp $
        sandbox.registers.vectors[1] = 0x1234;
        assert_eq!(run(&mut sandbox, 16, &[0x66, 0x0F, 0x7E, 0xC8, 0x8B, 0x00]), Stop::Fault(Some(0x1234))); // movd eax, xmm1; mov eax, [rax]
    }

    #[test]
    fn a_system_call_ends_the_sandbox() {
        let machine = machine(Target::X64);
        let mut code = Vec::new();
        machine.emit_system_call(&mut code, SystemCall::Close, &[u32::MAX.into()]);
        assert_eq!(run(&mut Sandbox::start(machine).unwrap(), 0, &code), Stop::Died);
    }

    #[test]
    #[ignore = "needs qemu-aarch64"]
    fn arm64_registers_go_in_and_out() {
        let mut sandbox = Sandbox::start(machine(Target::Arm64)).unwrap();
        sandbox.registers.vectors[1] = 0x1234;
        sandbox.registers.general[30] = RETURN_ADDRESS;
        let code = [0x9E66_0020_u32, 0x9E67_0002, 0xD65F_03C0].map(u32::to_le_bytes); // fmov x0, d1; fmov d2, x0; ret
        assert_eq!(run(&mut sandbox, 0, code.as_flattened()), Stop::Fault(Some(RETURN_ADDRESS)));
        assert_eq!((sandbox.registers.general[0], sandbox.registers.vectors[2]), (0x1234, 0x1234));
    }
}
