//! The commands in the README and the guides work as shown, and the manual's links lead somewhere.
//!
//! A page's commands run in order in one folder. An `sh` block has one command on each line. In a `console` block a
//! command follows `$ `, and the other lines must be in its output. A command must succeed, unless it ends in `FAILS`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use walkdir::WalkDir;

use crate::harness::{Ran, Scratch};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const FAILS: &str = "# exits with 1";
/// What a reader types for `jit-replay` before installing it.
const UNINSTALLED: &str = "cargo run --release --";

/// A command that contains one of these is not run.
const SKIPPED: [&str; 5] = [
    // These build, install or unpack the project.
    "cargo test",
    "cargo install",
    "tar -xf",
    // This builds jit-core from a commit, which `commits` tests.
    "--base git:",
    // This builds the reader's own library, which `authors` tests.
    "--project src/",
];

/// The reader's own files that the pages mention, and the file of a small program that stands in for each.
const STAND_INS: [(&str, &str); 2] =
    [("App.dll", "Overlap.dll"), ("App.runtimeconfig.json", "Overlap.runtimeconfig.json")];

struct Example {
    command: String,
    output: Vec<String>,
}

fn pages_under(folder: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(Path::new(REPOSITORY).join(folder)).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// Each line but the fences, with the language of the block of code that it is in.
fn lines(text: &str) -> Vec<(Option<&str>, &str)> {
    let mut language = None;
    let mut lines = Vec::new();
    for line in text.lines() {
        match line.trim_start().strip_prefix("```") {
            Some(_) if language.is_some() => language = None,
            Some(name) => language = Some(name),
            None => lines.push((language, line)),
        }
    }
    lines
}

fn examples(page: &Path) -> Vec<Example> {
    let text = fs::read_to_string(page).unwrap().replace("\\\n", " ");
    let example = |command: &str| Example { command: command.trim().to_owned(), output: Vec::new() };
    let mut examples = Vec::new();
    for (language, line) in lines(&text) {
        match (language, line.strip_prefix("$ ")) {
            (Some("sh"), _) if !line.trim().is_empty() => examples.push(example(line)),
            (Some("console"), Some(command)) => examples.push(example(command)),
            (Some("console"), None) => examples.last_mut().unwrap().output.push(line.to_owned()),
            _ => {}
        }
    }
    examples
}

/// A folder that has the checkout's scripts and examples, and the stand-ins.
fn readers_folder() -> Scratch {
    let scratch = Scratch::new();
    for folder in ["scripts", "examples"] {
        symlink(Path::new(REPOSITORY).join(folder), scratch.path(folder)).unwrap();
    }
    scratch.add_program("Overlap");
    for (name, stand_in) in STAND_INS {
        fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        fs::copy(scratch.path(stand_in), scratch.path(name)).unwrap();
    }
    scratch
}

fn run(scratch: &Scratch, example: &Example) {
    let Example { command, output } = example;
    let program_folder = Path::new(env!("CARGO_BIN_EXE_jit-replay")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.arg("-c").arg(command.replace(UNINSTALLED, "jit-replay")).current_dir(scratch.path(""));
    shell.env("PATH", format!("{}:{}", program_folder.display(), env::var("PATH").unwrap()));
    let ran = Ran::from(shell.env("JIT_REPLAY_CACHE", scratch.path("cache")).output().unwrap());
    let status = i32::from(command.ends_with(FAILS));
    assert_eq!(ran.status, Some(status), "{command}\n{}{}", ran.stdout, ran.stderr);
    assert!(ran.stdout.contains(&output.join("\n")), "{command} prints something else:\n{}", ran.stdout);
}

fn pages_with_commands() -> Vec<PathBuf> {
    [pages_under("README.md"), pages_under("docs/guides")].concat()
}

#[test]
#[ignore = "needs the .NET SDK and Valgrind"]
fn the_commands_of_the_readme_and_the_guides_work() {
    for page in pages_with_commands() {
        let mut examples = examples(&page);
        examples.retain(|example| !SKIPPED.iter().any(|text| example.command.contains(text)));
        assert!(!examples.is_empty(), "{} has no command to run", page.display());
        let scratch = readers_folder();
        for example in &examples {
            run(&scratch, example);
        }
    }
}

#[test]
fn only_commands_that_are_shown_are_skipped() {
    let examples: Vec<_> = pages_with_commands().iter().flat_map(|page| examples(page)).collect();
    for text in SKIPPED {
        assert!(examples.iter().any(|example| example.command.contains(text)), "no command has {text:?}");
    }
}

/// A page's lines outside its blocks of code.
fn prose(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    lines(&text).into_iter().filter(|(language, _)| language.is_none()).map(|(_, line)| line.to_owned()).collect()
}

/// The names that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &String| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    prose(page).iter().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// The file and the anchor, perhaps empty, of each relative link on a page.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let resolve = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let file = if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) };
        (file, anchor.to_owned())
    };
    // Every other piece is between backticks.
    let text: String = prose(page).join("\n").split('`').step_by(2).collect();
    let targets = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
    targets.filter(|link| !link.contains("://")).map(resolve).collect()
}

#[test]
fn every_link_leads_to_its_file_and_heading() {
    let mut broken = Vec::new();
    for page in ["README.md", "CHANGELOG.md", "docs"].into_iter().flat_map(pages_under) {
        for (file, anchor) in links(&page) {
            let is_found = file.exists() && (anchor.is_empty() || anchors(&file).contains(&anchor));
            if !is_found {
                broken.push(format!("{} links to {}#{anchor}", page.display(), file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let index = Path::new(REPOSITORY).join("docs/README.md");
    let listed: Vec<_> = links(&index).into_iter().map(|(file, _)| file).collect();
    for page in pages_under("docs") {
        assert!(page == index || listed.contains(&page), "the index lacks {}", page.display());
    }
}
