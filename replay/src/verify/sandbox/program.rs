//! The sandbox's program: a static executable of a dozen system calls, with no C library.
//!
//! It maps the shared memory, catches every fault, gives up all other system calls, and then faults. Its signal
//! handler tells the parent and waits. The parent edits the saved registers, so returning from the handler runs
//! whatever the parent wants.

use jit_ee::Address;
use object::elf::{self, FileHeader64, Ident, ProgramHeader64};
use object::{LittleEndian as LE, U16, U32, U64};

use super::memory::{CELLS, SIGNALS, areas};
use crate::os::sandbox::INTERRUPT;
use crate::verify::machine::{Machine, SystemCall};

/// Standard input and output are pipes to the parent; standard error is the shared memory's file.
const ORDERS: u64 = 0;
const STOPS: u64 = 1;
const SHARED_FILE: u64 = 2;

/// Where the handler leaves the addresses of its `siginfo_t` and `ucontext_t`. A spare byte follows them.
pub const MAILBOX: Address = SIGNALS.start;
const SPARE_BYTE: Address = MAILBOX + 16;
const CAUGHT: [i32; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, INTERRUPT];
/// x64 delivers no signal without this flag, although the handler never returns to the restorer.
const SA_RESTORER: i32 = 0x0400_0000;

/// Near the shared memory, so that one relative jump reaches it.
const LOAD_ADDRESS: Address = SIGNALS.start - (1 << 20);
const HEADERS_SIZE: usize = size_of::<FileHeader64<LE>>() + size_of::<ProgramHeader64<LE>>();

pub fn executable(machine: &dyn Machine) -> Vec<u8> {
    let mut file = vec![0; HEADERS_SIZE];
    let handler = here(&mut file);
    machine.emit_handler_entry(&mut file, MAILBOX);
    machine.emit_system_call(&mut file, SystemCall::Write, &[STOPS, SPARE_BYTE, 1]);
    machine.emit_system_call(&mut file, SystemCall::Read, &[ORDERS, SPARE_BYTE, 1]);
    machine.emit_system_call(&mut file, SystemCall::SignalReturn, &[]);

    let flags = (libc::SA_SIGINFO | libc::SA_ONSTACK | SA_RESTORER) as u64;
    let action = constant(&mut file, &[handler, flags, handler, u64::MAX]);
    let stack = constant(&mut file, &[SIGNALS.start, 0, SIGNALS.size as u64]);

    let entry = here(&mut file);
    let mut call = |call, arguments: &[u64]| machine.emit_system_call(&mut file, call, arguments);
    for area in areas() {
        let flags = (libc::MAP_SHARED | libc::MAP_FIXED) as u64;
        call(
            SystemCall::Map,
            &[area.start, area.size as u64, area.protection as u64, flags, SHARED_FILE, area.file_offset],
        );
    }
    call(SystemCall::Close, &[SHARED_FILE]);
    call(SystemCall::SignalStack, &[stack, 0]);
    for signal in CAUGHT {
        call(SystemCall::SignalAction, &[signal as u64, action, 0, size_of::<u64>() as u64]);
    }
    // The result stays in a register, where the parent finds it at the first stop.
    call(SystemCall::ProcessControl, &[libc::PR_SET_SECCOMP as u64, libc::SECCOMP_MODE_STRICT.into(), 0, 0, 0]);
    // The first cell holds zero as yet.
    file.extend(machine.jump_through(LOAD_ADDRESS + file.len() as u64, CELLS.start));

    let headers = headers(machine.platform().elf_machine, entry, file.len() as u64);
    file[..HEADERS_SIZE].copy_from_slice(&headers);
    file
}

/// Aligns the end of the file, and returns its address.
fn here(file: &mut Vec<u8>) -> Address {
    file.resize(file.len().next_multiple_of(8), 0);
    LOAD_ADDRESS + file.len() as u64
}

fn constant(file: &mut Vec<u8>, words: &[u64]) -> Address {
    let address = here(file);
    file.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    address
}

/// The whole file is one readable and executable segment.
fn headers(machine: u16, entry: Address, file_size: u64) -> Vec<u8> {
    let half = |value| U16::new(LE, value);
    let word = |value| U32::new(LE, value);
    let long = |value| U64::new(LE, value);
    let file = FileHeader64 {
        e_ident: Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: half(elf::ET_EXEC),
        e_machine: half(machine),
        e_version: word(elf::EV_CURRENT.into()),
        e_entry: long(entry),
        e_phoff: long(size_of::<FileHeader64<LE>>() as u64),
        e_shoff: long(0),
        e_flags: word(0),
        e_ehsize: half(size_of::<FileHeader64<LE>>() as u16),
        e_phentsize: half(size_of::<ProgramHeader64<LE>>() as u16),
        e_phnum: half(1),
        e_shentsize: half(0),
        e_shnum: half(0),
        e_shstrndx: half(0),
    };
    let segment = ProgramHeader64 {
        p_type: word(elf::PT_LOAD),
        p_flags: word(elf::PF_R | elf::PF_X),
        p_offset: long(0),
        p_vaddr: long(LOAD_ADDRESS),
        p_paddr: long(LOAD_ADDRESS),
        p_filesz: long(file_size),
        p_memsz: long(file_size),
        p_align: long(1 << 16),
    };
    [object::bytes_of(&file), object::bytes_of(&segment)].concat()
}
