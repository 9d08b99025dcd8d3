//! `codediff` on listings, assemblies and collections.

use std::fs;

use serde_json::Value;

use crate::harness::{Scratch, number};

/// The names in one of a report's lists, sorted.
pub fn names<'a>(report: &'a Value, list: &str) -> Vec<&'a str> {
    let mut names: Vec<_> = report[list].as_array().unwrap().iter().map(|m| m["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

/// The files that a report names as unread, and whether each could hide a change.
pub fn unread(report: &Value) -> Vec<(&str, bool)> {
    let files = report["unread_files"].as_array().unwrap().iter();
    files.map(|file| (file["path"].as_str().unwrap(), file["changed"].as_bool().unwrap())).collect()
}

/// `code` has its lines separated by semicolons.
fn listing(name: &str, code: &str, bytes: u32) -> String {
    let code: String = code.split(';').map(|line| format!("       {line}\n")).collect();
    format!("; Assembly listing for method {name} (FullOpts)\n{code}\n; Total bytes of code {bytes}\n\n")
}

#[test]
fn listings_are_matched_compared_and_gated() {
    let scratch = Scratch::new();
    let looping = |body| format!("G_M000_IG01:;{body};dec edi;jne SHORT G_M000_IG01;ret");
    let old = [
        listing("A+<>c:<Run>b__0_0():int:this", "mov rax, 0x7F10C111F418;ret", 11),
        listing("A:Sum(int):int", &looping("add eax, edi"), 7),
        listing("A:Gone()", "ret", 1),
    ];
    let new = [
        listing("A:New()", "ret", 1),
        listing("A:Sum(int):int", &looping("add eax, dword ptr [rsp+0x08]"), 9),
        listing("A+<>c:<Run>b__1_0():int:this", "mov rax, 0x7FC6C2400720;ret", 11),
    ];
    // As PowerShell saves a program's output.
    let saved = format!("\u{feff}Starting\n{}", old.concat()).replace('\n', "\r\n");
    fs::write(scratch.path("old.txt"), Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    fs::create_dir(scratch.path("new")).unwrap();
    for (index, text) in new.iter().enumerate() {
        fs::write(scratch.path(&format!("new/{index}.asm")), text).unwrap();
    }

    let report = scratch.json("codediff old.txt new", 0);
    let lists = ["methods", "added", "removed"].map(|list| names(&report, list));
    assert_eq!(lists, [["A:Sum(int):int"], ["A:New()"], ["A:Gone()"]]);
    let metrics = ["code_bytes", "instructions", "stack_accesses", "weighted_cost"];
    assert_eq!(metrics.map(|metric| number(&report["methods"][0]["base"][metric])), [7, 4, 0, 3 * 8 + 1]);
    assert_eq!(metrics.map(|metric| number(&report["methods"][0]["diff"][metric])), [9, 4, 1, 4 * 8 + 1]);

    fs::write(scratch.path("report.json"), report.to_string()).unwrap();
    scratch.run("gate --report report.json --max instructions=+0%", 0);
    scratch.run("gate --report report.json --max-per-method code_bytes=+1", 1);
}

/// Writes each file into the folders `old` and `new`, with the contents for each.
fn write_folders(scratch: &Scratch, files: &[(&str, &str, &str)]) {
    for (name, old, new) in files {
        for (side, text) in [("old", old), ("new", new)] {
            fs::create_dir_all(scratch.path(side)).unwrap();
            fs::write(scratch.path(side).join(name), text).unwrap();
        }
    }
}

#[test]
fn a_method_in_two_files_is_compared_in_each() {
    let scratch = Scratch::new();
    let short = listing("A:M()", "ret", 1);
    let long = listing("A:M()", "imul edi, edi;ret", 4);
    write_folders(&scratch, &[("first.asm", &short, &short), ("second.asm", &short, &long)]);
    let report = scratch.json("codediff old new", 0);
    assert_eq!((names(&report, "methods"), names(&report, "added")), (vec!["A:M()"], vec![]));

    write_folders(&scratch, &[("first.asm", &long, &short)]);
    assert_eq!(names(&scratch.json("codediff old new", 0), "methods"), ["A:M()"; 2]);
}

#[test]
fn no_file_in_a_folder_of_listings_is_ignored_without_being_named() {
    let scratch = Scratch::new();
    let ours = listing("A:M()", "ret", 1);
    let foreign = |code| format!("```assembly\n; A.Twice(Int32)\n       {code}\n; Total bytes of code 4\n```\n");
    write_folders(&scratch, &[("a.asm", &ours, &ours), ("notes.txt", "same", "same"), (".hidden", "1", "2")]);
    let gate = |status| {
        let report = scratch.json("codediff old new", 0);
        fs::write(scratch.path("report.json"), report.to_string()).unwrap();
        scratch.run("gate --report report.json --max code_bytes=+0%", status);
        report
    };
    assert_eq!(unread(&gate(0)), [(".hidden", false), ("notes.txt", false)]);

    write_folders(&scratch, &[("twice.asm", &foreign("add edi, edi"), &foreign("imul edi, edi"))]);
    assert_eq!(unread(&gate(1))[2], ("twice.asm", true));
    let shown = scratch.run("codediff old new", 0).stdout;
    assert!(shown.contains("twice.asm") && !shown.contains("same build") && !shown.contains("No diffs"), "{shown}");
}

#[test]
fn unusable_sides_are_named() {
    let scratch = Scratch::new();
    fs::write(scratch.path("good.asm"), listing("A:M()", "ret", 1)).unwrap();
    fs::write(scratch.path("notes.txt"), "no code here").unwrap();
    fs::write(scratch.path("a.dll"), "MZ").unwrap();
    fs::copy(crate::harness::BUNDLED, scratch.path("a.jrc")).unwrap();
    for (arguments, expected) in [
        ("good.asm absent.asm", "cannot read absent.asm"),
        ("good.asm notes.txt", "notes.txt holds no"),
        ("a.dll good.asm", "cannot be compared with a.dll"),
        ("good.asm good.asm --jit core", "do not apply"),
        ("a.jrc a.jrc --jit core --option EnableAVX2=0", "set DOTNET_EnableAVX2=0 for collect"),
        ("good.asm good.asm -m Other", "no method of either build matches"),
    ] {
        let message = scratch.run(&format!("codediff {arguments}"), 2).stderr;
        assert!(message.contains(expected) && message.lines().count() == 1, "{message}");
    }
}

/// Compiles `Library.cs` to `output` in the scratch folder.
fn build(scratch: &Scratch, output: &str, options: &str) {
    scratch.compile_csharp("Library.cs", output, &format!("-deterministic- {options}"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn only_an_edit_and_the_methods_that_inline_it_show() {
    let scratch = Scratch::new();
    build(&scratch, "first/Library.dll", "");
    build(&scratch, "second/Library.dll", "");
    build(&scratch, "edited/Library.dll", "-define:SHIFTED,EDITED");

    let rebuilt = scratch.json("codediff first/Library.dll second/Library.dll", 0);
    assert_ne!(rebuilt["setup"]["base"]["build"], rebuilt["setup"]["diff"]["build"]);
    assert!(number(&rebuilt["summary"]["compared"]) > 20);
    assert!(["methods", "added", "removed", "left_out"].iter().all(|list| names(&rebuilt, list).is_empty()));

    let edited = scratch.json("codediff first edited", 0);
    assert_eq!(names(&edited, "methods"), ["Library:Inlines(int):int", "Library:Scale(int):int"]);
    assert_eq!(edited["summary"]["compared"], rebuilt["summary"]["compared"]);
    assert!(names(&edited, "added").iter().all(|name| name.contains("Added")) && names(&edited, "added").len() == 4);

    build(&scratch, "constructed/Library.dll", "-define:CONSTRUCTED");
    assert_eq!(names(&scratch.json("codediff first constructed", 0), "methods"), ["Counter:Next():int"]);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_missing_dependency_is_named_with_the_flag_that_supplies_it() {
    let scratch = Scratch::new();
    build(&scratch, "parts/Parts.dll", "-define:DEPENDENCY -target:library");
    build(&scratch, "app/Library.dll", "-define:DEPENDENT -reference:parts/Parts.dll");
    let without = scratch.run("codediff app app", 0).stdout;
    assert!(without.contains("cannot find Parts; name its folder with --reference"), "{without}");
    let with = scratch.json("codediff app app --reference parts -m Uses", 0);
    assert_eq!(names(&with, "unchanged"), ["Library:Uses(Part):int"]);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn the_order_of_class_initialisation_is_no_diff() {
    let scratch = Scratch::new();
    build(&scratch, "Library.dll", "");
    scratch.run("collect -o late.jrc --optimized --only Library -- dotnet Library.dll", 0);
    scratch.run("collect -o early.jrc --optimized --only Library -- dotnet Library.dll initialise", 0);
    let report = scratch.json("codediff late.jrc early.jrc", 0);
    assert_eq!((names(&report, "methods"), names(&report, "left_out")), (vec![], vec!["Library:Clamp(int):int"]));
    assert!(report["left_out"][0]["diff"]["reason"].as_str().unwrap().starts_with("Settings was initialised"));
}
