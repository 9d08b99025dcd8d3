//! Calls every overload of Arm's intrinsics, and compares its code with the instruction that .NET's reference names.

use std::process::Command;

use super::{Line, listings, record_text};
use crate::harness::succeed;

const NAMESPACE: &str = "System.Runtime.Intrinsics.Arm.";
/// Every overload of these must be expanded.
const COMPLETE: &[&str] = &["AdvSimd.", "ArmBase.", "Crc32."];
const FEWEST_SVE_OVERLOADS: usize = 850;

/// What the reference says, and what else the disassembler may print.
const SPELLINGS: &[(&str, &str)] = &[
    ("dup", "mov"),
    ("ins", "mov"),
    ("umov", "mov"),
    ("sel", "mov"),
    ("ld1", "ldr"),
    ("st1", "str"),
    ("sxtl", "sshll"),
    ("sxtl2", "sshll2"),
    ("uxtl", "ushll"),
    ("uxtl2", "ushll2"),
    ("faclt", "facgt"),
    ("facle", "facge"),
];
/// The reference gives arrangements for these that no instruction has, or names the wrong one of two instructions.
const LOOSELY_DOCUMENTED: &[&str] = &["Load", "Store", "PolynomialMultiplyWidening", "AddPairwiseWideningScalar"];
const WRONGLY_DOCUMENTED: &[&str] = &["Sve.ExtractLastActiveElementScalar"];
/// Instructions in the reference that do not exist.
const MISPRINTS: &[(&str, &str)] = &[("smov", "wd, vn.s[lane]"), ("st2", "{ vt.2s, vt+1.2s, vt+2.2s }[index], [xn]")];

struct Overload {
    /// With its class.
    name: String,
    parameters: Vec<String>,
    instruction: Option<Line>,
}

impl Overload {
    /// `member` is what follows the namespace in a `<member>` element.
    fn parse(member: &str) -> Self {
        let (signature, text) = member.split_once('"').unwrap();
        let (name, parameters) = signature.trim_end_matches(')').split_once('(').unwrap_or((signature, ""));
        let mut depth = 0;
        let parameters = parameters.split_terminator(|letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            letter == ',' && depth == 0
        });
        let paragraphs = text.split("</summary>").next().unwrap().split("<para>").skip(1);
        let mut words =
            paragraphs.filter_map(|text| text.split('<').next()?.trim().trim_start_matches("A64: ").split_once(' '));
        let is_mnemonic =
            |word: &str| word.chars().all(|letter| letter.is_ascii_uppercase() || letter.is_ascii_digit());
        let instruction = words.find(|(word, _)| is_mnemonic(word));
        Self {
            name: name.to_owned(),
            parameters: parameters
                .map(|ty| ty.replace('{', "<").replace('}', ">").replace("System.Void", "void"))
                .collect(),
            instruction: instruction.map(|(mnemonic, operands)| (mnemonic.to_lowercase(), operands.to_lowercase())),
        }
    }

    fn is_any(&self, parts: &[&str]) -> bool {
        parts.iter().any(|part| self.name.contains(part))
    }

    /// A method that calls it, with one for each immediate.
    fn caller(&self, number: usize) -> String {
        let argument = |(index, ty): (usize, &String)| match ty.rsplit('.').next().unwrap() {
            "Byte" | "SveMaskPattern" | "SvePrefetchType" => format!("({ty})1"),
            _ => format!("a{index}"),
        };
        let arguments: Vec<_> = self.parameters.iter().enumerate().map(argument).collect();
        let parameters: String =
            self.parameters.iter().enumerate().map(|(index, ty)| format!("{ty} a{index}, ")).collect();
        let call = format!("{NAMESPACE}{}({})", self.name, arguments.join(", "));
        let is_void = self.is_any(&[".Store", ".Yield", ".Scatter", "Prefetch", ".SetFfr"]);
        let body = if is_void { call } else { format!("System.Runtime.CompilerServices.Unsafe.Write(result, {call})") };
        format!("static void M{number}({parameters}void* result) => {body};\n")
    }

    fn is_in(&self, code: &[Line]) -> bool {
        let Some((mnemonic, operands)) = &self.instruction else { return true };
        if MISPRINTS.contains(&(mnemonic, operands)) {
            return true;
        }
        let is_exact = !self.is_any(LOOSELY_DOCUMENTED) && self.is_any(COMPLETE);
        code.iter().any(|line| {
            SPELLINGS.contains(&(mnemonic, &line.0))
                || line.0 == *mnemonic && (!is_exact || arrangements(&line.1) == arrangements(operands))
        })
    }
}

/// Such as `4s` and `h`.
fn arrangements(operands: &str) -> Vec<&str> {
    let words =
        operands.split('.').skip(1).filter_map(|rest| rest.split(|letter: char| !letter.is_alphanumeric()).next());
    words.filter(|word| !word.is_empty()).collect()
}

fn overloads() -> Vec<Overload> {
    let script = r#"source "$0" && require_sdk && cat "$reference_assemblies/System.Runtime.Intrinsics.xml""#;
    let settings = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/dotnet.sh");
    let reference = succeed(Command::new("bash").args(["-c", script, settings]));
    let start = format!("<member name=\"M:{NAMESPACE}");
    let members = reference.split(&start).skip(1).map(Overload::parse);
    members.filter(|overload| overload.is_any(COMPLETE) || overload.name.starts_with("Sve.")).collect()
}

#[test]
#[ignore = "needs the .NET SDK"]
fn every_overload_becomes_its_documented_instruction() {
    let overloads = overloads();
    let callers: String = overloads.iter().enumerate().map(|(number, overload)| overload.caller(number)).collect();
    let scratch = record_text(&format!("static unsafe class Overloads {{\n{callers}}}"));
    let methods = listings(&scratch, "methods.jrc -m Overloads:M* --target arm64-sve");
    assert_eq!(methods.len(), overloads.len());

    let (mut wrong, mut sve) = (Vec::new(), 0);
    for (name, code) in &methods {
        let overload = &overloads[name.strip_prefix("Overloads:M").unwrap().parse::<usize>().unwrap()];
        let is_call = code.iter().any(|line| ["b", "bl", "br", "blr"].contains(&line.0.as_str()));
        let is_right = if is_call { !overload.is_any(COMPLETE) } else { overload.is_in(code) };
        if !is_right && !overload.is_any(WRONGLY_DOCUMENTED) {
            wrong.push(format!("{} should be {:?}, not {code:?}", overload.name, overload.instruction));
        }
        sve += usize::from(!is_call && !overload.is_any(COMPLETE));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(sve >= FEWEST_SVE_OVERLOADS, "only {sve} overloads of Sve are expanded");
}
