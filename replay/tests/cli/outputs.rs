//! An output never replaces an input, another output, or a file of another kind.

use std::collections::BTreeMap;
use std::fs;

use crate::harness::{BUNDLED, CORE_LIBRARY, Scratch};

/// A folder with one file of each kind.
fn with_files() -> Scratch {
    let scratch = Scratch::new();
    fs::copy(BUNDLED, scratch.path("app.jrc")).unwrap();
    fs::copy(CORE_LIBRARY, scratch.path("jit.so")).unwrap();
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../collections/pmi/Pmi.dll"), scratch.path("Lib.dll")).unwrap();
    fs::write(scratch.path("rules.txt"), "[max]\ncode_bytes = '+1%'\n").unwrap();
    std::os::unix::fs::symlink("s1.json", scratch.path("link")).unwrap();
    scratch.run("asmdiffs -c 1 --json s1.json --html page --details table --markdown summary.md --mcl list.mcl", 0);
    fs::write(scratch.path("list.mcl"), "1\n").unwrap();
    fs::copy(scratch.path("s1.json"), scratch.path("s2.json")).unwrap();
    scratch
}

fn contents(scratch: &Scratch) -> BTreeMap<std::path::PathBuf, Vec<u8>> {
    let paths = fs::read_dir(scratch.path("")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
}

#[test]
fn a_file_that_would_be_lost_is_refused() {
    let scratch = with_files();
    let before = contents(&scratch);
    for (arguments, cause) in [
        ("asmdiffs --html app.jrc", "which is a collection"),
        ("asmdiffs app.jrc --json ./app.jrc", "which this command reads"),
        ("summarize --html s1.json s2.json", "which is a JSON file"),
        ("summarize s1.json --json link", "which this command reads"),
        ("gate --report s1.json --max code_bytes=+0% --json s1.json", "which this command reads"),
        ("gate --rules rules.txt --markdown rules.txt", "which this command reads"),
        ("collect -o Lib.dll --pmi Lib.dll", "which this command reads"),
        ("collect -o Lib.dll --pmi .", "which is an assembly"),
        ("codediff Lib.dll Lib.dll --html Lib.dll", "which this command reads"),
        ("run --json Lib.dll -- dotnet Lib.dll", "which this command reads"),
        ("replay -c list.mcl --mcl list.mcl", "which this command reads"),
        ("show -c 1 --object jit.so", "which is a library"),
        ("verify --json page", "which is a web page"),
        ("tpdiff --markdown table", "which is a table of details"),
        ("history a..b --html summary.md", "which is a Markdown file"),
        ("mcs extract -c 1 -o s1.json", "which is a JSON file"),
        ("asmdiffs --json new --mcl ./new", "would both go to"),
    ] {
        let ran = scratch.run(arguments, 2);
        assert!(ran.stderr.contains(cause), "{arguments}: {}", ran.stderr);
    }
    assert!(contents(&scratch) == before);
}

#[test]
fn an_output_replaces_an_earlier_one_of_its_kind() {
    let scratch = with_files();
    let before = fs::read(scratch.path("s1.json")).unwrap();
    scratch.run("asmdiffs -c 2 --json s1.json --html page --details table --markdown summary.md --mcl list.mcl", 0);
    assert_ne!(fs::read(scratch.path("s1.json")).unwrap(), before);
    (0..2).for_each(|_| _ = scratch.run("show -c 1 --object method.o", 0));
}
