//! Recording neither changes a program, nor gives its data away, nor loses an earlier recording.

use std::fs;
use std::path::Path;
use std::process::Command;

use jit_collections::{Collection, names};
use jit_ee::il::{self, Opcode};

use crate::harness::{Ran, Scratch, succeed};

const PIN: u64 = 73_519_046_281;
const TOKEN: &str = "madeup-tok-ZQ81xk";

/// A scratch folder that has `Host.dll` and its libraries.
pub fn with_host() -> Scratch {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("host");
    let mut references = Vec::new();
    for (name, kind) in [("Plug", "-target:library"), ("Socket", "-target:library"), ("Host", "-target:exe")] {
        let output = built.join(name).with_extension("dll");
        let mut compiler = Command::new(package.join("../scripts/compile-csharp"));
        compiler.arg(&output).args([kind, "-nowarn:CS0649"]).args(&references);
        references.push(format!("-reference:{}", output.display()));
        succeed(compiler.arg(package.join(format!("tests/cli/recorded/{name}.cs"))));
    }
    let scratch = Scratch::new();
    for file in ["Plug.dll", "Socket.dll", "Host.dll", "Host.runtimeconfig.json"] {
        fs::copy(built.join(file), scratch.path(file)).unwrap();
    }
    scratch
}

/// Whether any frame of the collection has these bytes. It reads the file without the product's help.
pub fn holds(collection: &Path, bytes: &[u8]) -> bool {
    const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];
    let file = fs::read(collection).unwrap();
    let frame = |start: usize| {
        let size = zstd::zstd_safe::find_frame_compressed_size(&file[start..]).ok()?;
        zstd::decode_all(&file[start..][..size]).ok()
    };
    let starts = (0..file.len()).filter(|start| file[*start..].starts_with(&ZSTD_MAGIC));
    starts.filter_map(frame).any(|frame| frame.windows(bytes.len()).any(|window| window == bytes))
}

pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// RyuJIT's instructions for a method, without its IL.
fn code(scratch: &Scratch, method: &str) -> String {
    let listing = scratch.run(&format!("show a.jrc -m {method} --jit ryujit"), 0).stdout;
    listing.lines().filter(|line| !line.starts_with(';')).collect()
}

#[test]
#[ignore = "needs the .NET SDK"]
fn static_values_are_recorded_only_on_request() {
    let scratch = with_host();
    let leaks = |flag: &str| {
        let mut collect = scratch.command(&format!("collect -o a.jrc {flag} -- dotnet Host.dll secret"));
        let printed = succeed(collect.env("MY_TOKEN", TOKEN).env("MY_PIN", PIN.to_string()));
        assert!(printed.starts_with(&format!("False {} 9046281 ", PIN + 2)), "{printed}");
        let summary = &scratch.json("replay a.jrc --jit ryujit", 0)["summary"];
        assert_eq!(summary["same_as_recorded"], summary["contexts"], "{summary}");
        assert_eq!(scratch.json("replay a.jrc", 0)["summary"]["missing"], 0);
        for method in ["Secret:Flag", "Secret:Class"] {
            assert!(
                code(&scratch, method).contains("0x5EE1") && !code(&scratch, method).contains("0x5EE2"),
                "{method}"
            );
        }
        assert!(code(&scratch, "Secret:Constant").contains("0x1122334455667788"));
        let file = scratch.path("a.jrc");
        assert!(!holds(&file, &utf16(&TOKEN[..8])) && !holds(&file, TOKEN.as_bytes()));
        [
            holds(&file, &PIN.to_le_bytes()),
            holds(&file, &(PIN + 2).to_le_bytes()),
            holds(&file, &((PIN % 10_000_000) as u32).to_le_bytes()),
            code(&scratch, "Secret:Chosen").contains("0x663"),
        ]
    };
    assert_eq!(leaks(""), [false; 4]);
    assert_eq!(leaks("--static-values"), [true; 4]);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn an_assembly_is_loaded_and_initialised_no_earlier_than_without_recording() {
    let scratch = with_host();
    let plain = scratch.run("collect -o a.jrc --only Nothing -- dotnet Host.dll order", 2).stdout;
    assert!(
        plain.starts_with("configured\n") && plain.contains("\nloaded\n") && plain.contains("sees configured"),
        "{plain}"
    );
    let recorded = scratch.run("collect -o a.jrc --also ryujit,JitAggressiveInlining=1 -- dotnet Host.dll order", 0);
    assert_eq!(recorded.stdout, plain);

    // The rehearsal is stopped only for as long as the program has not loaded the assembly itself.
    let eager = "--base ryujit --diff ryujit --diff-option JitAggressiveInlining=1";
    let missing =
        |method: &str| scratch.json(&format!("asmdiffs a.jrc {eager} -m {method}"), 0)["summary"]["missing"].clone();
    assert_eq!([missing("Order:Maybe"), missing("Order:Afterwards")], [1, 0]);
    let healing = scratch.run(&format!("asmdiffs a.jrc {eager} -m Order:Maybe --heal -- dotnet Host.dll order"), 0);
    assert!(
        healing.stderr.contains(&plain) && healing.stderr.contains("1 contexts stay unknown"),
        "{}",
        healing.stderr
    );
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_program_outlives_a_rehearsed_jit_and_still_gets_its_own_faults() {
    let scratch = with_host();
    scratch.build_test_jit();
    let Ran { stdout, stderr, .. } =
        scratch.run("collect -o a.jrc --also ./test-jit.so,CrashOn=Fatal -- dotnet Host.dll faults", 0);
    assert_eq!(stdout, "division\nnull\n");
    assert!(stderr.contains("warning: ./test-jit.so crashed on Faults:Fatal"), "{stderr}");
    let replayed = scratch.json("replay a.jrc -m Faults:Fatal", 0);
    assert_eq!(replayed["summary"]["compiled"], 1);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_literal_that_only_a_throw_needs_is_recorded_whole() {
    let scratch = with_host();
    scratch.run("collect -o a.jrc --no-survey -- dotnet Host.dll faults", 0);
    let collection = Collection::open(&scratch.path("a.jrc")).unwrap();
    let index = collection.summaries().position(|summary| summary.unwrap().name.starts_with("Faults:Refuse"));
    let literal = collection.reader().context(index.unwrap()).unwrap().inspect(|info, method| {
        let load = il::instructions(method.il()).flatten().find(|instruction| instruction.opcode == Opcode::Ldstr);
        names::literal(info, method.scope, load.unwrap().token())
    });
    assert!(literal.as_ref().is_some_and(|text| text.ends_with("listing's line should be: THE END\"")), "{literal:?}");
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_command_that_fails_spares_the_earlier_recording_and_keeps_its_own() {
    let scratch = with_host();
    scratch.run("collect -o a.jrc --no-survey -- dotnet Host.dll faults", 0);
    let earlier = fs::read(scratch.path("a.jrc")).unwrap();
    scratch.run("collect -o a.jrc --no-survey -- dotnet Nope.dll", 1);
    let mut collect = scratch.command("collect -o a.jrc --no-survey -- sh -c");
    let ran = Ran::from(collect.arg("dotnet Host.dll order; exit 3").output().unwrap());
    assert!(ran.status == Some(3) && ran.stderr.contains("a.jrc stays as it was"), "{}", ran.stderr);
    assert_eq!(fs::read(scratch.path("a.jrc")).unwrap(), earlier);
    assert!(scratch.run("mcs list a.failed.jrc", 0).stdout.contains("Order:Maybe"));
}
