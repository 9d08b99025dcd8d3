//! Checks the forms against LLVM's assembler.
//!
//! In a class's syntax, each of these capitals prints the next operand:
//!
//! | | | | |
//! |---|---|---|---|
//! | `R` | `w1` or `x1`, by lane | `V` | `v1.4s`, or `s1` as a scalar |
//! | `U`, `X` | `w1`, `x1` | `W`, `G` | `V` and `F` with lanes twice as wide |
//! | `S`, `A` | `R` and `X`, but 31 is the stack pointer | `B`, `E` | `v1.16b`, `v1.s` |
//! | `F` | `s1`, by lane | `H` | `v1.2d`: wide lanes in the shape's width |
//! | `Z`, `P` | `z1.s`, `p1.s` | `$`, `C`, `I` | a number, a condition, a float |
//! | `T` | `Z` with lanes half as wide | `Q` | `v1.16b` in any width |
//! | `Y` | `w1` or `x1`, by width | | |
//!
//! These print none: `=` and `+` are the last register list's first and next register, `^` is the `2` of an upper
//! half, and `J`, `K`, `L` and `O` are the size as in `ldrh`, `ld1w`, `z1.s` and `crc32x`.

use std::io::Write;
use std::process::Command;

use super::{Class, Field, Form, Shape, Sizing, Width, advsimd, scalar, sve};

const CONDITIONS: [&str; 16] =
    ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "nv"];

/// Operands to try, as far as they fit. Between them they set and clear every bit of every field.
fn samples(field: Field, shape: Shape) -> Vec<i64> {
    let bitmasks = [0x0f0f_0f0f, 0x7fff_fffe, 0x5555_5555, 0xff00, 0x6666_6666_6666_6666, -0x1000, 0x3_ffff_0000];
    let powers = (0..28).flat_map(|bit| [1 << bit, (1 << bit) - 1, -(1 << bit), 3 << bit]);
    let fits = |&value: &i64| field.holds(shape, value) && (shape == Shape::X || value >> 32 == value >> 63);
    let mut values: Vec<i64> = powers.chain(bitmasks).filter(fits).collect();
    values.sort_unstable();
    values.dedup();
    values
}

fn float_text(bits: i64) -> String {
    let magnitude = (16 + (bits & 15)) as f64 / 16.0 * 2f64.powi((((bits >> 4) & 7) ^ 4) as i32 - 3);
    format!("{:.8}", if bits < 128 { magnitude } else { -magnitude })
}

fn operand_text(letter: char, shape: Shape, value: i64) -> String {
    let lane = usize::from(shape.lane);
    let size = |lane: usize| ["b", "h", "s", "d", "q", "?"][lane];
    let bytes = if shape.width == Width::Full { 16 } else { 8 };
    let vector = |lane, bytes: usize| format!("v{value}.{}{}", bytes >> lane, size(lane));
    let general = |prefix, last: &str| if value == 31 { last.to_owned() } else { format!("{prefix}{value}") };
    match (letter, shape.width) {
        ('R', _) if lane < 3 => general("w", "wzr"),
        ('S', _) if lane < 3 => general("w", "wsp"),
        ('Y', Width::Full) => general("x", "xzr"),
        ('U' | 'Y', _) => general("w", "wzr"),
        ('R' | 'X', _) => general("x", "xzr"),
        ('S' | 'A', _) => general("x", "sp"),
        ('F', _) | ('V', Width::Scalar) => format!("{}{value}", size(lane)),
        ('G', _) | ('W', Width::Scalar) => format!("{}{value}", size(lane + 1)),
        ('V', _) => vector(lane, bytes),
        ('W', _) => vector(lane + 1, 16),
        ('H', _) => vector(lane + 1, bytes),
        ('B', _) => vector(0, bytes),
        ('Q', _) => vector(0, 16),
        ('T', _) => format!("z{value}.{}", size((lane + 5) % 6)),
        ('E', _) => format!("v{value}.{}", size(lane)),
        ('Z' | 'P', _) => format!("{}{value}.{}", letter.to_ascii_lowercase(), size(lane)),
        ('C', _) => CONDITIONS[value as usize].to_owned(),
        ('I', _) => float_text(value),
        _ => value.to_string(),
    }
}

fn mnemonic(form: Form) -> &'static str {
    form.name.split('_').next().unwrap()
}

fn text(form: Form, shape: Shape, operands: &[i64]) -> String {
    let mut text = mnemonic(form).to_lowercase();
    let mut operands = operands.iter();
    let mut list = None;
    let lane = usize::from(shape.lane);
    for letter in form.class.syntax.chars() {
        match letter {
            '^' => text += if shape.width == Width::Full { "2" } else { "" },
            'J' => text += ["b", "h", "", "", "?"][lane],
            'K' => text += ["b", "h", "w", "d", "?"][lane],
            'O' => text += ["b", "h", "w", "x", "?"][lane],
            'L' => text += ["b", "h", "s", "d", "?"][lane],
            '=' | '+' => {
                let (kind, register) = list.as_mut().unwrap();
                *register = (*register + i64::from(letter == '+')) % 32;
                text += &operand_text(*kind, shape, *register);
            }
            '$' | 'A'..='Z' => {
                let value = *operands.next().unwrap();
                if list.is_none() || text.ends_with('{') {
                    list = Some((letter, value));
                }
                text += &operand_text(letter, shape, value);
            }
            _ => text.push(letter),
        }
    }
    // For bytes, an explicit shift of zero is an encoding of its own.
    text.replace(", lsl #0]", "]").replace("uxtw #0]", "uxtw]")
}

/// What LLVM makes of each line: a word, or nothing if there is no such instruction.
pub fn assemble(lines: &[String]) -> Vec<Option<u32>> {
    let mut source = tempfile::NamedTempFile::new().unwrap();
    source.write_all((lines.join("\n") + "\n").as_bytes()).unwrap();
    let arguments = ["-triple=aarch64", "-mattr=+v8.3a,+sve,+crc,+aes,+sha2,+dotprod", "-show-encoding"];
    let output = Command::new("llvm-mc-19").args(arguments).arg(source.path()).output().expect("llvm-mc-19");
    let mut words = vec![Some(0); lines.len()];
    for error in String::from_utf8_lossy(&output.stderr).lines().filter(|line| line.contains(": error: ")) {
        words[error.split(':').nth(1).unwrap().parse::<usize>().unwrap() - 1] = None;
    }
    let listing = String::from_utf8_lossy(&output.stdout);
    let mut encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")).map(|(_, bytes)| {
        let bytes = bytes.trim_end_matches(']').rsplit(',');
        bytes.fold(0, |word, byte| word << 8 | u32::from_str_radix(&byte[2..], 16).unwrap())
    });
    words.iter_mut().flatten().for_each(|word| *word = encodings.next().unwrap());
    words
}

/// Tries each form as its shape with many operands. Panics on a wrong word, and says which of them LLVM knows.
pub fn check(cases: &[(Form, Shape)]) -> Vec<bool> {
    let mut trials = Vec::new();
    for (case, &(form, shape)) in cases.iter().enumerate() {
        let choices: Vec<_> = form.class.fields.iter().map(|&field| samples(field, shape)).collect();
        for round in 0..choices.iter().map(Vec::len).max().unwrap_or(1) {
            let pick = |(index, values): (usize, &Vec<i64>)| values[(round + 3 * index) % values.len()];
            trials.push((case, choices.iter().enumerate().map(pick).collect::<Vec<_>>()));
        }
    }
    let lines: Vec<_> = trials.iter().map(|(case, operands)| text(cases[*case].0, cases[*case].1, operands)).collect();
    let mut known = vec![false; cases.len()];
    let mut wrong = Vec::new();
    for (((case, operands), line), word) in trials.iter().zip(&lines).zip(assemble(&lines)) {
        let Some(word) = word else { continue };
        let (form, shape) = cases[*case];
        known[*case] = true;
        let ours = form.encode(shape, operands);
        if ours != word {
            wrong.push(format!("{}: {line} is {word:#010x}, not {ours:#010x}", form.name));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    known
}

/// The shapes that a form may have. Half-precision floats are left out.
fn shapes(form: Form) -> impl Iterator<Item = Shape> {
    let Class { syntax, sizings, .. } = *form.class;
    let lanes = match () {
        () if form.name.starts_with('F') || sizings.contains(&Sizing::Double(22)) => 2..4,
        () if form.name.ends_with("_WIDE") => 0..3,
        () if syntax.contains(['J', 'K', 'L', 'O', 'V', 'W', 'E', 'Z', 'P']) => 0..4,
        () if syntax.contains('F') => 0..5,
        () if syntax.contains(['R', 'S']) => 2..4,
        () => 3..4,
    };
    let has_scalar_namesake =
        scalar::ALL.iter().any(|other| other.name.starts_with('F') && other.name == mnemonic(form));
    let widths: &[Width] = match () {
        () if syntax.contains('Y') => &[Width::Half, Width::Full],
        () if !sizings.contains(&Sizing::Vector) => &[Width::Scalar],
        () if syntax.contains('B') || has_scalar_namesake && !syntax.contains('E') => &[Width::Half, Width::Full],
        () => &[Width::Scalar, Width::Half, Width::Full],
    };
    lanes.flat_map(move |lane| widths.iter().map(move |&width| Shape { lane, width }))
}

#[test]
#[ignore = "needs llvm-mc-19"]
fn every_form_agrees_with_llvm() {
    let forms = [scalar::ALL, advsimd::ALL, sve::ALL].concat();
    let cases: Vec<_> = forms.iter().flat_map(|&form| shapes(form).map(move |shape| (form, shape))).collect();
    let known = check(&cases);
    let is_known = |form: &&Form| cases.iter().zip(&known).any(|(case, &known)| known && case.0 == **form);
    let unknown: Vec<_> = forms.iter().filter(|form| !is_known(form)).map(|form| form.name).collect();
    assert!(unknown.is_empty(), "LLVM knows no shape of {unknown:?}");
}
