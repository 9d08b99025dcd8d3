//! `mcs`, on the bundled collection.

use std::fs;

use crate::discretion::{holds, utf16, with_host};
use crate::harness::{BUNDLED, Scratch, number, succeed};

/// The listing without the contexts' numbers.
fn names(scratch: &Scratch, arguments: &str) -> Vec<String> {
    let listing = scratch.run(&format!("mcs list {arguments}"), 0).stdout;
    listing.lines().map(|line| line.trim_start().split_once(' ').unwrap().1.to_owned()).collect()
}

#[test]
fn extract_and_strip_split_a_collection_and_merge_drops_duplicates() {
    let scratch = Scratch::new();
    scratch.run("mcs extract -c 1-40 -o all.jrc", 0);
    scratch.run("mcs extract all.jrc -c 3,10-12 -o few.jrc", 0);
    scratch.run("mcs strip all.jrc -c 3,10-12 -o rest.jrc", 0);
    let [mut all, few, rest] = ["all.jrc", "few.jrc", "rest.jrc"].map(|file| names(&scratch, file));
    assert_eq!((&few, rest.len()), (&names(&scratch, "-c 3,10-12"), 36));
    fs::write(scratch.path("none.mcl"), "").unwrap();
    scratch.run("mcs strip all.jrc -c none.mcl -o copy.jrc", 0);
    assert_eq!(names(&scratch, "copy.jrc"), all);
    scratch.run("mcs merge few.jrc all.jrc rest.jrc -o few.jrc", 0);
    let mut merged = names(&scratch, "few.jrc");
    assert_eq!(merged[..4], few);
    merged.sort();
    all.sort();
    assert_eq!(merged, all);
}

#[test]
fn an_extracted_context_is_small_and_gives_the_same_listing() {
    let scratch = Scratch::new();
    scratch.run("mcs extract -m Structs:ReturnBuffer -o few.jrc", 0);
    assert!(fs::metadata(scratch.path("few.jrc")).unwrap().len() < fs::metadata(BUNDLED).unwrap().len() / 20);
    let code = |collection: &str| {
        let listing = scratch.run(&format!("show {collection} -m Structs:ReturnBuffer"), 0).stdout;
        Vec::from_iter(listing.lines().filter(|line| !line.starts_with(';')).map(str::to_owned))
    };
    assert!(code("few.jrc").iter().any(|line| line.contains("Callee:")));
    assert_eq!(code("few.jrc"), code(""));
}

#[test]
fn check_finds_damage_and_merge_repairs_a_cut() {
    let scratch = Scratch::new();
    assert!(scratch.run("mcs check", 0).stdout.contains("bundled: intact"));
    let mut file = fs::read(BUNDLED).unwrap();
    let middle = file.len() / 2;
    fs::write(scratch.path("cut.jrc"), &file[..middle]).unwrap();
    assert!(scratch.run("mcs check cut.jrc", 2).stderr.contains("is cut off"));
    scratch.run("mcs merge cut.jrc -o whole.jrc", 0);
    scratch.run("mcs check whole.jrc", 0);

    file[middle] ^= 1;
    fs::write(scratch.path("flipped.jrc"), file).unwrap();
    assert!(scratch.run("mcs check flipped.jrc", 2).stderr.contains("flipped.jrc: the block at byte"));
    let before = fs::read(scratch.path("whole.jrc")).unwrap();
    scratch.run("mcs merge flipped.jrc -o whole.jrc", 2);
    scratch.run("mcs strip whole.jrc -m * -o whole.jrc", 2);
    assert_eq!(fs::read(scratch.path("whole.jrc")).unwrap(), before);
}

#[test]
fn the_bundled_collection_has_tier_1_contexts_with_profiles() {
    let report = Scratch::new().run("mcs check", 0).stdout;
    let (start, _) = report.split_once(" are at tier 1 with a profile").unwrap();
    assert!(start.rsplit(' ').next().unwrap().parse::<u32>().unwrap() >= 40, "{report}");
}

#[test]
fn a_file_name_is_printed_as_text() {
    let scratch = Scratch::new();
    let name = "a\x1b[2J\n::error::forged.jrc";
    scratch.run("mcs extract -c 1 -o plain.jrc", 0);
    let written = succeed(scratch.command("mcs extract -c 2 -o").arg(name));
    let printed = ["mcs list plain.jrc", "mcs check"].map(|verb| succeed(scratch.command(verb).arg(name)));
    for text in printed.iter().chain([&written]) {
        assert!(text.contains("forged") && !text.contains('\x1b') && !text.contains("\n::error"), "{text:?}");
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn what_belongs_only_to_dropped_contexts_goes_with_them() {
    let scratch = with_host();
    scratch.run("collect -o all.jrc --pmi Host.dll", 0);
    let traces = |file: &str| [utf16("THE END"), b"Refuse".to_vec()].map(|trace| holds(&scratch.path(file), &trace));
    assert_eq!(traces("all.jrc"), [true; 2]);
    for edit in ["strip all.jrc -m Faults:*", "extract all.jrc -m Secret:*", "merge all.jrc -m Order:*"] {
        scratch.run(&format!("mcs {edit} -o rest.jrc"), 0);
        assert_eq!(traces("rest.jrc"), [false; 2], "{edit}");
        assert_eq!(scratch.json("replay rest.jrc", 0)["summary"]["missing"], 0, "{edit}");
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn merge_keeps_the_contexts_of_other_jit_settings() {
    let scratch = with_host();
    for (file, value) in [("a", "0"), ("again", "0"), ("other", "1")] {
        let mut collect = scratch.command(&format!("collect -o {file}.jrc --no-survey --pmi Host.dll"));
        succeed(collect.env("DOTNET_JitNoInline", value));
    }
    scratch.run("mcs merge a.jrc again.jrc other.jrc -o all.jrc", 0);
    let contexts = |file: &str| number(&scratch.json(&format!("replay {file} --jit ryujit"), 0)["summary"]["contexts"]);
    assert_eq!(contexts("all.jrc"), 2 * contexts("a.jrc"));
}
