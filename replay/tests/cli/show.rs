//! `show`: IL, dumps, listings and object files.

use std::process::Command;

use jit_collections::{Collection, Writer};
use jit_ee::Question;
use jit_reports::listing::{Instruction, Listing};
use jit_reports::short_name;

use crate::harness::{BUNDLED, Scratch, number, succeed};

#[test]
fn il_dump_and_listing_come_in_that_order_with_names() {
    let shown = Scratch::new().run("show -m Structs:CallResult -c 1-40 --dump import", 0).stdout;
    let position = |text: &str| shown.find(text).unwrap_or_else(|| panic!("no {text} in\n{shown}"));
    assert!(
        position("; IL_0000") < position("---- import") && position("---- import") < position("; Assembly listing")
    );
    let calls: Vec<_> =
        shown.lines().filter(|line| line.contains("  call  ") && line.contains("Callee:MakeQuad(int)")).collect();
    assert!(
        calls.first().is_some_and(|il| il.starts_with("; IL_"))
            && calls.last().is_some_and(|code| code.starts_with(' '))
    );
}

#[test]
#[ignore = "needs llvm-19"]
fn llvm_reads_object_files_and_counts_the_same_instructions() {
    let scratch = Scratch::new();
    for (target, machine) in [("x64", "-mtriple=x86_64 -mcpu=znver3"), ("arm64", "-mtriple=aarch64 -mcpu=neoverse-v2")]
    {
        let chosen = format!("-m Structs:* -c 1-40 --target {target}");
        scratch.run(&format!("show {chosen} --object code.o"), 0);
        let objdump =
            |flags: &str| succeed(Command::new("llvm-objdump-19").args(flags.split(' ')).arg(scratch.path("code.o")));
        assert!(objdump("-r").contains("Callee:MakeQuad"));

        let text = objdump("-d --no-show-raw-insn --no-leading-addr --symbolize-operands");
        let is_instruction =
            |line: &&str| line.starts_with([' ', '\t']) && !["nopw", "nopl"].iter().any(|s| line.contains(s));
        let expected = number(&scratch.json(&format!("replay {chosen}"), 0)["summary"]["instructions"]);
        assert_eq!(text.lines().filter(is_instruction).count() as u64, expected, "{text}");

        let straight: Vec<_> = text.lines().filter(is_instruction).filter(|line| !line.contains('<')).collect();
        std::fs::write(scratch.path("code.s"), straight.join("\n")).unwrap();
        succeed(Command::new("llvm-mca-19").args(machine.split(' ')).arg("-iterations=1").arg(scratch.path("code.s")));
    }
}

/// A miss unwinds through jit-core as a panic does. Only the back end asks how far away an address is.
#[test]
fn the_stages_that_ended_before_a_compile_broke_off_are_dumped() {
    let scratch = Scratch::new();
    let bundled = Collection::open(BUNDLED.as_ref()).unwrap();
    let number = bundled.summaries().position(|summary| summary.unwrap().name.starts_with("Structs:CallResult"));
    let mut reader = bundled.reader();
    let context = reader.context(number.unwrap()).unwrap();
    let mut lacking = context.to_new().unwrap();
    lacking.answers.retain(|own| own.key[0] != Question::getRelocTypeHint as u8);
    let mut writer = Writer::new(std::fs::File::create(scratch.path("lacking.jrc")).unwrap()).unwrap();
    let process = writer.add_process(context.process(), None).unwrap();
    writer.add_context(process, lacking).unwrap();
    writer.finish().unwrap();

    let shown = scratch.run("show lacking.jrc -c 1 --dump import,promotion,backend", 0).stdout;
    let stages = ["---- import", "---- promotion", "---- backend", "missing: getRelocTypeHint"];
    assert_eq!(stages.map(|text| shown.contains(text)), [true, true, false, true], "{shown}");
}

/// Each method's listing, as `show` prints it with these arguments.
fn listings(scratch: &Scratch, arguments: &str) -> Vec<Listing> {
    let shown = scratch.run(&format!("show --no-il {arguments}"), 0).stdout;
    let texts = shown.match_indices("; Assembly listing").map(|(start, _)| &shown[start..]);
    texts.map(|text| Listing::read(text.split("; Context ").next().unwrap())).collect()
}

#[test]
#[ignore = "needs the .NET SDK"]
fn both_jits_mark_inlinees_refusals_offsets_and_loops() {
    let scratch = Scratch::new();
    scratch.compile_csharp("Marks.cs", "Marks.dll", "");
    scratch.run("collect -o marks.jrc --pmi Marks.dll", 0);
    for jit in ["core", "ryujit"] {
        let [listing] = &listings(&scratch, &format!("marks.jrc -m Marks:Sum --jit {jit}"))[..] else { panic!() };
        let tree = &listing.inlines;
        let rotates = |instruction: &&Instruction| instruction.mnemonic.starts_with("ro");
        let in_loop = listing.blocks.iter().filter(|block| block.standing.loop_depth == Some(1));
        let rotation = in_loop.flat_map(|block| listing.instructions_of(block)).find(rotates).unwrap();
        let stack = tree.stack(rotation.position.unwrap()).map(|at| short_name(&tree.method_at(at).unwrap().name));
        assert!(
            Vec::from_iter(stack).ends_with(&["Marks:Inner", "Marks:Outer", "Marks:Sum"].map(String::from)),
            "{listing}"
        );
        assert!(tree.refusals.iter().any(|refusal| refusal.callee.starts_with("Marks:Apart")), "{listing}");
        assert_eq!(listing.instructions[0].position, None, "a prolog comes from no IL");
        assert!(listing.to_string().contains("; loop depth 1"));
    }
}
