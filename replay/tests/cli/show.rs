//! `show`: IL, dumps, listings and object files.

use std::process::Command;

use crate::harness::{Scratch, number, succeed};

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
