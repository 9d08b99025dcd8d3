//! `mcs`, on the bundled collection.

use std::fs;

use crate::harness::{BUNDLED, Scratch};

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
