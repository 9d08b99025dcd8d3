//! A child process that runs machine code for us, and stops at every fault.
//!
//! It runs under strict seccomp, so it can only read and write its socket; it cannot map more memory. qemu does not
//! work under that mode, so an emulated child has the limits on memory and time alone.

mod memory;
mod program;

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jit_ee::Address;

pub use memory::{ALLOCATIONS, Area, CELLS, CODE, INPUTS, Memory, RETURN_ADDRESS, RUNTIME_DATA, STACK};

use super::machine::{Machine, Registers};
use crate::os::process::die_with_parent;

/// How often we look at the clock of a child that has not stopped.
const POLL_INTERVAL: Duration = Duration::from_millis(4);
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
    socket: UnixStream,
    pub memory: Memory,
    /// The registers at the last stop, which the next [`Sandbox::resume`] starts from.
    pub registers: Registers,
    context: Address,
    is_dead: bool,
}

impl Sandbox {
    pub fn start(machine: &'static dyn Machine) -> Result<Self> {
        let mut executable = memory_file(c"jit-replay-sandbox")?;
        executable.write_all(&program::executable(machine))?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), executable.as_raw_fd());
        let words = [machine.emulator(), &[&path]].concat();

        let shared = memory_file(c"jit-replay-sandbox-memory")?;
        let memory = Memory::new(&shared)?;
        let (socket, far_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(POLL_INTERVAL))?;
        let child = limit_memory(die_with_parent(&mut Command::new(words[0])))
            .args(&words[1..])
            .stdin(OwnedFd::from(far_end))
            .stdout(shared)
            .stderr(Stdio::null())
            .spawn()
            .with_context(|| match machine.emulator().first() {
                Some(emulator) => {
                    format!("cannot run {emulator}, which this target needs (Debian has it in qemu-user)")
                }
                None => "cannot start the sandbox".to_owned(),
            })?;

        let mut sandbox =
            Self { machine, child, socket, memory, registers: Registers::default(), context: 0, is_dead: false };
        ensure!(sandbox.wait(PATIENCE) == Stop::Fault(Some(0)), "the sandbox did not start");
        let is_confined = sandbox.registers.general[machine.convention().results[0]] == 0;
        ensure!(
            is_confined || !machine.emulator().is_empty(),
            "cannot confine the sandbox: this system refuses seccomp"
        );
        Ok(sandbox)
    }

    pub fn is_dead(&self) -> bool {
        self.is_dead
    }

    /// Runs from `self.registers` until the next stop, or for `limit` of processor time.
    pub fn resume(&mut self, limit: Duration) -> Stop {
        let written = self.machine.write_context(&mut self.memory, self.context, &self.registers);
        if self.is_dead || written.is_none() || self.socket.write_all(&[0]).is_err() {
            return self.kill();
        }
        self.wait(limit)
    }

    fn wait(&mut self, limit: Duration) -> Stop {
        let mut started = None;
        let mut warned = false;
        loop {
            match self.socket.read(&mut [0]) {
                Ok(1) => break,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                _ => return self.kill(),
            }
            // The clock is read only once the child is slow, and counts its own time, not that of a busy machine.
            let Some(now) = self.processor_time() else { return self.kill() };
            let used = now - *started.get_or_insert(now);
            if used > limit + PATIENCE {
                return self.kill();
            } else if used > limit && !warned {
                warned = true;
                // SAFETY: the child has not been reaped, so the id is still its own.
                unsafe { libc::kill(self.child.id().cast_signed(), program::TIME_UP) };
            }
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
        self.registers = self.machine.read_context(&self.memory, self.context)?;
        Some(match self.memory.word(information)? as i32 {
            libc::SIGSEGV | libc::SIGBUS => {
                let has_address = self.memory.word(information + SIGNAL_CODE)? as i32 != libc::SI_KERNEL;
                Stop::Fault(self.memory.word(information + FAULT_ADDRESS).filter(|_| has_address))
            }
            libc::SIGFPE => Stop::Division,
            program::TIME_UP => Stop::TimeUp,
            _ => Stop::Trap,
        })
    }

    fn processor_time(&self) -> Option<Duration> {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: both outputs are writable.
        let read = unsafe {
            libc::clock_getcpuclockid(self.child.id().cast_signed(), &raw mut clock) == 0
                && libc::clock_gettime(clock, &raw mut time) == 0
        };
        read.then(|| Duration::new(time.tv_sec.cast_unsigned(), time.tv_nsec as u32))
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

fn memory_file(name: &CStr) -> Result<File> {
    // SAFETY: the name is terminated.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    ensure!(descriptor >= 0, "cannot create the sandbox's memory: {}", io::Error::last_os_error());
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

fn limit_memory(command: &mut Command) -> &mut Command {
    let limit = || {
        for (resource, most) in [(libc::RLIMIT_AS, ADDRESS_SPACE_LIMIT), (libc::RLIMIT_CORE, 0)] {
            // SAFETY: the limit is readable. The call fails only if a lower limit is in force, which will do.
            unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(limit) }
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
        (sandbox.registers.vectors[1], sandbox.registers.general[30]) = (0x1234, RETURN_ADDRESS);
        let code = [0x9E66_0020_u32, 0x9E67_0002, 0xD65F_03C0].map(u32::to_le_bytes); // fmov x0, d1; fmov d2, x0; ret
        assert_eq!(run(&mut sandbox, 0, code.as_flattened()), Stop::Fault(Some(RETURN_ADDRESS)));
        assert_eq!((sandbox.registers.general[0], sandbox.registers.vectors[2]), (0x1234, 0x1234));
    }
}
