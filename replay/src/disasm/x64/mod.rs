//! x64, read by iced, with APX added on top.

mod apx;
mod operands;
#[cfg(feature = "xed")]
mod xed;

use iced_x86::{DecoderOptions, FlowControl, Mnemonic, OpKind, Register};
use jit_reports::listing::{Class, Effect, Flow, Instruction};

use self::apx::Raised;
use self::operands::Printer;
use super::calls::{Link, Source};
use super::scan::index_at;
use super::{Decoder, Scanned, Symbols, unreadable};

const NOP: u8 = 0x90;
const LOOP_ALIGNMENT: u32 = 16;

pub struct X64;

/// What some bytes are.
enum Decoded {
    Known(iced_x86::Instruction, Raised),
    /// An instruction of which there is only the text.
    #[cfg(feature = "xed")]
    Printed(String),
    Unreadable,
}

/// Calls `found` with the offset, the length and the meaning of each instruction.
fn decode_all(bytes: &[u8], mut found: impl FnMut(u32, usize, Decoded)) {
    let mut decoder = iced_x86::Decoder::new(64, bytes, DecoderOptions::NONE);
    while decoder.can_decode() {
        let offset = decoder.position();
        let plain = decoder.decode();
        if !plain.is_invalid() {
            found(offset as u32, plain.len(), Decoded::Known(plain, Raised::default()));
            continue;
        }
        let (length, decoded) = decode_apx(&bytes[offset..], offset as u32).unwrap_or((1, Decoded::Unreadable));
        found(offset as u32, length, decoded);
        decoder.set_position(offset + length).expect("an instruction ends within its bytes");
        decoder.set_ip((offset + length) as u64);
    }
}

fn decode_apx(bytes: &[u8], offset: u32) -> Option<(usize, Decoded)> {
    let decoded = apx::decode(bytes, offset).map(|(known, length, raised)| (length, Decoded::Known(known, raised)));
    #[cfg(feature = "xed")]
    let decoded = decoded.or_else(|| xed::decode(bytes).map(|(length, text)| (length, Decoded::Printed(text))));
    decoded
}

impl Decoder for X64 {
    fn scan(&self, bytes: &[u8]) -> Vec<Scanned> {
        let mut instructions = Vec::with_capacity(bytes.len() / 3);
        // Without a frame pointer, rbp is an ordinary register and may point anywhere.
        let mut has_frame_pointer = false;
        decode_all(bytes, |offset, length, decoded| {
            let effect = match decoded {
                Decoded::Known(known, _) => {
                    has_frame_pointer |= sets_frame_pointer(&known);
                    let is_frame = |r| r == Register::RSP || (r == Register::RBP && has_frame_pointer);
                    let in_memory = accesses_memory(&known);
                    let accesses_frame = in_memory && (is_frame(known.memory_base()) || is_frame(known.memory_index()));
                    let class = class(&known).unwrap_or(if in_memory { Class::Memory } else { Class::Plain });
                    Effect { flow: flow(&known), class, call: None, accesses_frame }
                }
                #[cfg(feature = "xed")]
                Decoded::Printed(text) => {
                    let accesses_frame = text.contains("[rsp") || (text.contains("[rbp") && has_frame_pointer);
                    let class = if text.contains('[') { Class::Memory } else { Class::Plain };
                    Effect { class, accesses_frame, ..Effect::default() }
                }
                Decoded::Unreadable => Effect { class: Class::Unreadable { bytes: 1 }, ..Effect::default() },
            };
            instructions.push(Scanned { offset, length: length as u32, effect });
        });
        mark_short_padding(&mut instructions, bytes);
        instructions
    }

    fn link(&self, bytes: &[u8], scanned: &[Scanned]) -> Link {
        let bytes = scanned.last().map_or(&[][..], |last| &bytes[last.range()]);
        let decoded = iced_x86::Decoder::new(64, bytes, DecoderOptions::NONE).decode();
        let number = |register: Register| register.is_gpr().then(|| register.full_register().number() as u8);
        let is_jump = decoded.flow_control() != FlowControl::Next;
        let is_plain_address = decoded.memory_index() == Register::None && decoded.memory_displacement64() == 0;
        let operand = u32::from(!is_jump);
        let source = match decoded.op_kind(operand) {
            _ if !is_jump && decoded.mnemonic() != Mnemonic::Mov => None,
            OpKind::Register => number(decoded.op_register(operand)).map(Source::Register),
            OpKind::Memory if is_plain_address => number(decoded.memory_base()).map(Source::Cell),
            OpKind::Immediate64 => Some(Source::Constant(decoded.immediate64())),
            _ => None,
        };
        Link { destination: number(decoded.op0_register()), source }
    }

    fn decode(&self, bytes: &[u8], scanned: &[Scanned], symbols: &Symbols) -> Vec<Instruction> {
        let mut printer = Printer::new(symbols);
        let mut instructions = Vec::with_capacity(scanned.len());
        decode_all(bytes, |_, _, decoded| {
            let scanned = &scanned[instructions.len()];
            instructions.push(match decoded {
                Decoded::Known(known, raised) => printer.instruction(&known, raised, scanned),
                #[cfg(feature = "xed")]
                Decoded::Printed(text) => {
                    let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
                    let name = symbols.relocated(scanned).map_or("rip".into(), |target| target.to_string());
                    Instruction::new(mnemonic, jit_reports::listing::Operand::read_all(&operands.replace("rip", &name)))
                }
                Decoded::Unreadable => unreadable(&bytes[scanned.range()]),
            });
        });
        instructions
    }
}

/// A one-byte no-op may be needed, as after a call that ends a region. It is padding if it aligns a loop.
fn mark_short_padding(instructions: &mut [Scanned], bytes: &[u8]) {
    for index in 0..instructions.len() {
        let Scanned { offset, effect: Effect { flow, .. }, .. } = instructions[index];
        let head =
            flow.branch_target().filter(|&head| head <= offset && head > 0 && head.is_multiple_of(LOOP_ALIGNMENT));
        let before = head.and_then(|head| index_at(instructions, head - 1));
        if let Some(nop) = before.filter(|&before| bytes[instructions[before].range()] == [NOP]) {
            instructions[nop].effect.class = Class::Padding;
        }
    }
}

/// The first thing done to rbp after saving it is to derive it from rsp.
fn sets_frame_pointer(decoded: &iced_x86::Instruction) -> bool {
    decoded.op0_register() == Register::RBP
        && match decoded.mnemonic() {
            Mnemonic::Mov => decoded.op1_register() == Register::RSP,
            Mnemonic::Lea => decoded.memory_base() == Register::RSP,
            _ => false,
        }
}

fn accesses_memory(decoded: &iced_x86::Instruction) -> bool {
    decoded.op_kinds().any(|kind| kind == OpKind::Memory)
        && !matches!(decoded.mnemonic(), Mnemonic::Lea | Mnemonic::Nop)
}

fn flow(decoded: &iced_x86::Instruction) -> Flow {
    let target = || u32::try_from(decoded.near_branch_target()).unwrap_or(u32::MAX);
    match decoded.flow_control() {
        FlowControl::ConditionalBranch => Flow::Branch(target()),
        FlowControl::UnconditionalBranch => Flow::Jump(target()),
        FlowControl::Call if decoded.is_call_near() => Flow::Address(target()),
        FlowControl::IndirectBranch => Flow::TailCall,
        FlowControl::Return => Flow::Return,
        FlowControl::Interrupt => Flow::Trap,
        _ if decoded.mnemonic() == Mnemonic::Lea && decoded.is_ip_rel_memory_operand() => {
            Flow::Address(u32::try_from(decoded.ip_rel_memory_address()).unwrap_or(u32::MAX))
        }
        _ => Flow::Next,
    }
}

/// Nothing if the class depends on the operands.
fn class(decoded: &iced_x86::Instruction) -> Option<Class> {
    use Mnemonic::*;
    match decoded.mnemonic() {
        Nop if decoded.len() > 1 => Some(Class::Padding),
        Call => Some(Class::Call),
        _ if decoded.is_string_instruction() => Some(Class::Memory),
        Div | Idiv | Divss | Divsd | Divps | Divpd | Vdivss | Vdivsd | Vdivps | Vdivpd => Some(Class::Slow),
        Sqrtss | Sqrtsd | Sqrtps | Sqrtpd | Vsqrtss | Vsqrtsd | Vsqrtps | Vsqrtpd => Some(Class::Slow),
        _ => None,
    }
}
