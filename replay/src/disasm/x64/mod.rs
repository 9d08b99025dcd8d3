//! x64, read by iced, with APX added on top.

mod apx;
#[cfg(feature = "xed")]
mod xed;

use iced_x86::{
    DecoderOptions, FlowControl, Formatter, FormatterOutput, FormatterTextKind, IntelFormatter, MemorySizeOptions,
    Mnemonic, NumberKind, OpKind, Register,
};

use self::apx::Raised;
use super::listing::Symbols;
use super::{Class, Decoder, Flow, Instruction, Text};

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
    fn scan(&self, bytes: &[u8]) -> Vec<Instruction> {
        let mut instructions = Vec::with_capacity(bytes.len() / 3);
        // Without a frame pointer, rbp is an ordinary register and may point anywhere.
        let mut has_frame_pointer = false;
        decode_all(bytes, |offset, length, decoded| {
            let (flow, class, accesses_frame) = match decoded {
                Decoded::Known(known, _) => {
                    has_frame_pointer |= sets_frame_pointer(&known);
                    let is_frame = |r| r == Register::RSP || (r == Register::RBP && has_frame_pointer);
                    let in_memory = accesses_memory(&known);
                    let in_frame = in_memory && (is_frame(known.memory_base()) || is_frame(known.memory_index()));
                    (flow(&known), class(&known, in_memory), in_frame)
                }
                #[cfg(feature = "xed")]
                Decoded::Printed(text) => {
                    let in_frame = text.contains("[rsp") || (text.contains("[rbp") && has_frame_pointer);
                    (Flow::Next, if text.contains('[') { Class::Memory } else { Class::Plain }, in_frame)
                }
                Decoded::Unreadable => (Flow::Next, Class::Unreadable, false),
            };
            instructions.push(Instruction { offset, length: length as u32, flow, class, accesses_frame });
        });
        mark_short_padding(&mut instructions, bytes);
        instructions
    }

    fn print(&self, bytes: &[u8], instructions: &[Instruction], symbols: &Symbols) -> Vec<Text> {
        let mut formatter = formatter();
        let mut texts = Vec::with_capacity(instructions.len());
        decode_all(bytes, |_, _, decoded| {
            let instruction = &instructions[texts.len()];
            texts.push(match decoded {
                Decoded::Known(known, raised) => {
                    let mut mnemonic = String::new();
                    formatter.format_mnemonic(&known, &mut mnemonic);
                    let mut operands = Operands { instruction, symbols, raised, text: String::new(), symbolic: false };
                    formatter.format_all_operands(&known, &mut operands);
                    Text { mnemonic, operands: operands.text, symbolic: operands.symbolic }
                }
                #[cfg(feature = "xed")]
                Decoded::Printed(text) => {
                    let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
                    let name = symbols.relocated(instruction);
                    let operands = operands.replace("rip", name.as_deref().unwrap_or("rip"));
                    Text { mnemonic: mnemonic.into(), operands, symbolic: name.is_some() }
                }
                Decoded::Unreadable => Text::unreadable(&bytes[instruction.range()]),
            });
        });
        texts
    }
}

/// A one-byte no-op may be needed, as after a call that ends a region. It is padding if it aligns a loop.
fn mark_short_padding(instructions: &mut [Instruction], bytes: &[u8]) {
    for index in 0..instructions.len() {
        let Instruction { offset, flow, .. } = instructions[index];
        let head =
            flow.branch_target().filter(|&head| head <= offset && head > 0 && head.is_multiple_of(LOOP_ALIGNMENT));
        let before = head.and_then(|head| instructions.binary_search_by_key(&(head - 1), |i| i.offset).ok());
        if let Some(nop) = before.filter(|&before| bytes[instructions[before].range()] == [NOP]) {
            instructions[nop].class = Class::Padding;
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
        FlowControl::IndirectBranch if !decoded.is_ip_rel_memory_operand() => Flow::Indirect,
        FlowControl::IndirectBranch | FlowControl::Return | FlowControl::Interrupt => Flow::Stop,
        _ if decoded.mnemonic() == Mnemonic::Lea && decoded.is_ip_rel_memory_operand() => {
            Flow::Address(u32::try_from(decoded.ip_rel_memory_address()).unwrap_or(u32::MAX))
        }
        _ => Flow::Next,
    }
}

fn class(decoded: &iced_x86::Instruction, accesses_memory: bool) -> Class {
    use Mnemonic::*;
    match decoded.mnemonic() {
        Nop if decoded.len() > 1 => Class::Padding,
        Call => Class::Call,
        Div | Idiv | Divss | Divsd | Divps | Divpd | Vdivss | Vdivsd | Vdivps | Vdivpd => Class::Slow,
        Sqrtss | Sqrtsd | Sqrtps | Sqrtpd | Vsqrtss | Vsqrtsd | Vsqrtps | Vsqrtpd => Class::Slow,
        _ if accesses_memory => Class::Memory,
        _ => Class::Plain,
    }
}

/// Intel syntax, as near to JitDisasm's as iced comes.
fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_space_after_operand_separator(true);
    options.set_memory_size_options(MemorySizeOptions::Always);
    options.set_show_branch_size(false);
    options.set_branch_leading_zeros(false);
    options.set_signed_immediate_operands(true);
    formatter
}

/// Collects the operands' text, with a name in place of each number that has one.
struct Operands<'a> {
    instruction: &'a Instruction,
    symbols: &'a Symbols<'a>,
    raised: Raised,
    text: String,
    symbolic: bool,
}

impl FormatterOutput for Operands<'_> {
    fn write(&mut self, text: &str, _: FormatterTextKind) {
        self.text.push_str(text);
    }

    fn write_register(
        &mut self,
        decoded: &iced_x86::Instruction,
        _: u32,
        operand: Option<u32>,
        text: &str,
        _: Register,
    ) {
        let by = match operand.map(|operand| (operand, decoded.op_kind(operand))) {
            Some((operand, OpKind::Register)) => std::mem::take(&mut self.raised.operands[operand as usize]),
            Some(_) if self.text.ends_with('[') && decoded.memory_base() != Register::None => self.raised.base,
            Some(_) if self.text.ends_with(['[', '+']) => self.raised.index,
            _ => 0,
        };
        if by == 0 { self.text.push_str(text) } else { self.text.push_str(&apx::raised_name(text, by)) }
    }

    fn write_number(
        &mut self,
        decoded: &iced_x86::Instruction,
        _: u32,
        operand: Option<u32>,
        text: &str,
        value: u64,
        _: NumberKind,
        _: FormatterTextKind,
    ) {
        let (name, symbolic) = match operand.map(|operand| decoded.op_kind(operand)) {
            Some(OpKind::NearBranch64) => self.symbols.relative(self.instruction, value),
            Some(OpKind::Memory) if decoded.is_ip_rel_memory_operand() => {
                self.symbols.relative(self.instruction, value)
            }
            Some(OpKind::Immediate64) => match self.symbols.absolute(self.instruction, decoded.immediate64()) {
                Some(name) => {
                    // The formatter has already written the sign of a negative number.
                    self.text.truncate(self.text.trim_end_matches('-').len());
                    (name, true)
                }
                None => (text.to_owned(), false),
            },
            _ => (text.to_owned(), false),
        };
        self.text.push_str(&name);
        self.symbolic |= symbolic;
    }
}
