//! The steps of prologs and epilogs, and the unwind info that describes them, in the `.xdata` format of Windows on Arm.

use std::ops::Range;

use super::registers::{FP, LR, SP};
use crate::isa::arm64::opcodes::scalar::*;
use crate::isa::arm64::opcodes::{Form, Shape};

/// One instruction of a prolog. The epilog undoes it with one instruction, which has the same unwind code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Lowers the stack pointer by an amount that one instruction can hold.
    Allocate(u32),
    /// Lowers the stack pointer, and saves the frame pointer and the return address there.
    PushLink(u32),
    /// Saves them at the stack pointer.
    SaveLink,
    /// Saves a callee-saved register, or two neighbours.
    Save {
        float: bool,
        register: u8,
        pair: bool,
        offset: u32,
    },
    SetFramePointer,
    /// An instruction that the unwinder ignores.
    Other(u32),
}

const NOP_CODE: u8 = 0xe3;
const END: u8 = 0xe4;
/// Ends the prolog of this fragment. The codes after it describe the frame that an earlier fragment built.
const END_CHAINED: u8 = 0xe5;

/// The most code that one record can describe.
const LONGEST_FRAGMENT: u32 = (1 << 20) - 4;
const MOST_EPILOGS: usize = u16::MAX as usize;

impl Step {
    /// The most that [`Step::PushLink`] can allocate and the epilog's one instruction release.
    pub const LARGEST_PUSH: u32 = 496;

    /// The instruction in the prolog, and the one in the epilog.
    pub fn words(self) -> [u32; 2] {
        let both = |forms: [Form; 2], operands: &[i64]| forms.map(|form| form.encode(Shape::X, operands));
        match self {
            Self::Allocate(bytes) => both([SUB_IMM, ADD_IMM], &[SP, SP, bytes.into()]),
            Self::PushLink(bytes) => [(STP_PRE, -i64::from(bytes)), (LDP_POST, bytes.into())]
                .map(|(form, offset)| form.encode(Shape::X, &[FP, LR, SP, offset])),
            Self::SaveLink => both([STP, LDP], &[FP, LR, SP, 0]),
            Self::Save { float, register, pair, offset } => {
                let first = i64::from(register);
                let offset = i64::from(offset);
                match pair {
                    true => both(if float { [STP_F, LDP_F] } else { [STP, LDP] }, &[first, first + 1, SP, offset]),
                    false => both(if float { [STR_F, LDR_F] } else { [STR, LDR] }, &[first, SP, offset]),
                }
            }
            Self::SetFramePointer => [[FP, SP, 0], [SP, FP, 0]].map(|operands| ADD_IMM.encode(Shape::X, &operands)),
            Self::Other(word) => [word; 2],
        }
    }

    fn write_code(self, codes: &mut Vec<u8>) {
        let (code, length) = match self {
            Self::Allocate(bytes @ ..0x200) => (bytes / 16, 1),
            Self::Allocate(bytes @ ..0x8000) => (0xc000 | (bytes / 16), 2),
            Self::Allocate(bytes) => (0xe000_0000 | (bytes / 16), 4),
            Self::PushLink(bytes) => (0x80 | (bytes / 8 - 1), 1),
            Self::SaveLink => (0x40, 1),
            Self::Save { float, register, pair, offset } => {
                let (opcodes, first) = if float { ([0xdc00, 0xd800], 8) } else { ([0xd000, 0xc800], 19) };
                (opcodes[usize::from(pair)] | u32::from(register - first) << 6 | (offset / 8), 2)
            }
            Self::SetFramePointer => (0xe1, 1),
            Self::Other(_) => (NOP_CODE.into(), 1),
        };
        codes.extend_from_slice(&code.to_be_bytes()[4 - length..]);
    }
}

/// The frame of the body or of a funclet.
pub struct Unwind<'a> {
    pub prolog: &'a [Step],
    /// What every epilog undoes, in the prolog's order. A return or a jump follows.
    pub epilog: &'a [Step],
    /// Where each epilog begins, ascending.
    pub epilog_starts: &'a [u32],
}

impl Unwind<'_> {
    /// The records for this range of code: one, unless it is very long.
    pub fn records(&self, code: Range<u32>) -> Vec<(Range<u32>, Vec<u8>)> {
        let epilog_bytes = 4 * (self.epilog.len() as u32 + 1);
        let mut records = Vec::new();
        let mut start = code.start;
        while start < code.end {
            let first = self.epilog_starts.partition_point(|&epilog| epilog < start);
            let one_too_many = self.epilog_starts.get(first + MOST_EPILOGS).copied().unwrap_or(code.end);
            let limit = one_too_many.min(start + LONGEST_FRAGMENT);
            let straddling = self.epilog_starts.iter().find(|&&epilog| epilog < limit && limit < epilog + epilog_bytes);
            let end = straddling.copied().unwrap_or(limit);
            records.push((start..end, self.record(start..end, code.start)));
            start = end;
        }
        records
    }

    fn record(&self, code: Range<u32>, prolog_start: u32) -> Vec<u8> {
        let has_prolog = code.start == prolog_start;
        let sequence = |steps: &[Step], codes: &mut Vec<u8>| {
            steps.iter().rev().for_each(|step| step.write_code(codes));
            codes.push(END);
        };
        let mut codes = if has_prolog { vec![] } else { vec![END_CHAINED] };
        let mut epilog_codes = vec![];
        sequence(self.prolog, &mut codes);
        sequence(self.epilog, &mut epilog_codes);
        if !self.prolog.starts_with(self.epilog) {
            codes.extend_from_slice(&epilog_codes);
        }
        let epilog_index = (codes.len() - epilog_codes.len()) as u32;
        codes.resize(codes.len().next_multiple_of(4), END);

        let epilogs = self.epilog_starts.iter().filter(|start| code.contains(start));
        let length = code.len() as u32 / 4;
        let count = epilogs.clone().count() as u32;
        let words = codes.len() as u32 / 4;
        let header = if count < 32 && words < 32 {
            vec![length | count << 22 | words << 27]
        } else {
            vec![length, count | words << 16]
        };
        let scopes = epilogs.map(|start| ((start - code.start) / 4) | epilog_index << 22);
        header.into_iter().chain(scopes).flat_map(u32::to_le_bytes).chain(codes).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::isa::arm64::opcodes::oracle::assemble;

    const STEPS: &[Step] = &[
        Step::Allocate(48),
        Step::Save { float: false, register: 21, pair: true, offset: 8 },
        Step::Save { float: false, register: 28, pair: false, offset: 488 },
        Step::Save { float: true, register: 14, pair: true, offset: 32 },
        Step::Save { float: true, register: 9, pair: false, offset: 0 },
        Step::Allocate(0x12_3000),
        Step::Allocate(0xff0),
        Step::SaveLink,
        Step::PushLink(Step::LARGEST_PUSH),
        Step::SetFramePointer,
    ];

    /// The instructions that LLVM reads in a record, the prolog's first.
    fn decoded(record: &[u8]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let bytes = record.iter().map(u8::to_string).collect::<Vec<_>>().join(",");
        let source = format!("f: ret\n.section .xdata,\"dr\"\nx: .byte {bytes}\n.section .pdata,\"dr\"\n.rva f, x\n");
        std::fs::write(folder.path().join("f.s"), source).unwrap();
        let run = |tool, arguments: &[&str]| Command::new(tool).args(arguments).current_dir(&folder).output().unwrap();
        run("llvm-mc-19", &["-triple=aarch64-windows", "-filetype=obj", "-o", "f.o", "f.s"]);
        let report = String::from_utf8(run("llvm-readobj-19", &["--unwind", "f.o"]).stdout).unwrap();
        let instructions = report.lines().filter_map(|line| Some(line.split_once("; ")?.1));
        let explicit =
            |text: &str| if text.matches(',').count() == 1 { text.replace("sp, #", "sp, sp, #") } else { text.into() };
        instructions.filter(|&text| text != "end").map(explicit).collect()
    }

    #[test]
    #[ignore = "needs llvm-mc-19 and llvm-readobj-19"]
    fn llvm_reads_the_codes_as_the_instructions_that_they_describe() {
        for (epilog, count) in [(STEPS, 1), (&STEPS[..9], 2), (&STEPS[1..], 40)] {
            let starts: Vec<u32> = (1..=count).map(|index| index * 64).collect();
            let records = Unwind { prolog: STEPS, epilog, epilog_starts: &starts }.records(0..4096);
            let prolog = STEPS.iter().rev().map(|step| Some(step.words()[0]));
            let epilogs = starts.iter().flat_map(|_| epilog.iter().rev().map(|step| Some(step.words()[1])));
            assert_eq!(assemble(&decoded(&records[0].1)), prolog.chain(epilogs).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_record_has_no_more_epilogs_than_its_header_can_count() {
        let starts: Vec<u32> = (1..=70_000).map(|index| index * 12).collect();
        let records = Unwind { prolog: STEPS, epilog: &STEPS[..1], epilog_starts: &starts }.records(0..900_000);
        let counts: Vec<_> = records.iter().map(|(_, record)| u16::from_le_bytes([record[4], record[5]])).collect();
        assert_eq!(counts, [65_535, 4_465]);
    }

    #[test]
    fn long_code_is_split_outside_epilogs() {
        let unwind = Unwind { prolog: STEPS, epilog: STEPS, epilog_starts: &[0xf_fff0] };
        let records = unwind.records(0..0x18_0000);
        assert_eq!([&records[0].0, &records[1].0], [&(0..0xf_fff0), &(0xf_fff0..0x18_0000)]);
        assert_eq!(records[1].1[8], END_CHAINED);
    }
}
