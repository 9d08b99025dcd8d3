//! `git:REV`, `worktree`, `history` and the gate, on a scratch repository of this very source tree.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Scratch, number, succeed, throughput_percent};

const CONTEXTS: &str = "-c 1-300 --repo repo";
const PIPELINE: &str = "jit-core/src/pipeline.rs";

struct Repository<'a>(&'a Scratch);

impl Repository<'_> {
    fn git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
        succeed(Command::new("git").arg("-C").arg(self.0.path("repo")).args(identity).args(arguments))
    }

    fn commit(&self, subject: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message", subject]);
    }

    fn edit(&self, file: &str, change: impl FnOnce(&str) -> Option<String>) {
        let path = self.0.path("repo").join(file);
        let changed = change(&fs::read_to_string(&path).unwrap());
        fs::write(path, changed.unwrap_or_else(|| panic!("{file} no longer has the text that this test edits")))
            .unwrap();
    }
}

fn copy_sources(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_file() && entry.file_name() != ".git" {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        } else if entry.path().is_dir() && entry.file_name() != ".git" && !entry.path().join("CACHEDIR.TAG").exists() {
            copy_sources(&entry.path(), &to.join(entry.file_name()));
        }
    }
}

/// Has `run_passes` call a new function that executes `instructions` of them.
fn add_work(source: &str, instructions: u64) -> Option<String> {
    let start = source.find("pub fn run_passes")?;
    let (head, body) = source.split_at(start + source[start..].find("{\n")? + 2);
    let rounds = instructions / 4;
    Some(format!(
        "{head}added_work();\n{body}\n#[inline(never)]\nfn added_work() {{\n\
         let mut left = {rounds}_u32;\nwhile left > 0 {{ left = std::hint::black_box(left) - 1; }}\n}}\n"
    ))
}

/// The name of the function or pass whose count grew most.
fn largest_increase(counts: &Value) -> &str {
    let increase = |counts: &Value| number(&counts["diff"]) as i64 - number(&counts["base"]) as i64;
    counts.as_object().unwrap().iter().max_by_key(|(_, counts)| increase(counts)).unwrap().0
}

/// One test, because each commit costs an optimised build of jit-core.
#[test]
#[ignore = "needs git and Valgrind"]
fn commits_are_measured_explained_and_gated() {
    let scratch = Scratch::new();
    let repository = Repository(&scratch);
    copy_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), &scratch.path("repo"));
    repository.git(&["init"]);
    repository.commit("Start");
    let last_commit = format!("--base git:HEAD~1 --diff git:HEAD {CONTEXTS} --meter valgrind --no-cache");

    repository.edit(PIPELINE, |source| Some(format!("// A comment that moves every line.\n{source}")));
    repository.commit("Add a comment");
    let unchanged =
        scratch.json(&format!("gate {last_commit} --max jit_instructions=+0.02% --max instructions=+0%"), 0);
    let summary = &unchanged["summary"];
    let per_method = number(&summary["base"]["jit_instructions"]) / number(&summary["compared"]);

    repository.edit(PIPELINE, |source| add_work(source, per_method / 2000));
    repository.commit("Add work");
    let slower = scratch.json(&format!("tpdiff {last_commit} --explain"), 0);
    assert!((0.03..0.1).contains(&throughput_percent(&slower)), "{:#}", slower["summary"]);
    assert_eq!(largest_increase(&slower["attribution"]["functions"]), "jit_core::pipeline::added_work");
    assert!(number(&slower["attribution"]["passes"]["import"]["base"]) > 0);
    scratch.run(&format!("gate {last_commit} --max jit_instructions=+0.02%"), 1);

    let without_promotion = |source: &str| {
        let changed = source.replace("    #[default]\n    Physical,", "    Physical,");
        (changed != source).then(|| changed.replace("enum Promotion {", "enum Promotion {\n    #[default]"))
    };
    repository.edit("jit-core/src/options.rs", without_promotion);
    let status = repository.git(&["status", "--porcelain"]);
    scratch.run(&format!("gate --base git:HEAD --diff worktree {CONTEXTS} --no-cache --max instructions=+0%"), 1);
    assert_eq!(repository.git(&["status", "--porcelain", "--ignored"]), status);
    repository.commit("Stop promoting");

    let ran = scratch.run(&format!("history HEAD~3..HEAD {CONTEXTS} --meter valgrind --json -"), 0);
    assert!(!ran.stderr.contains("Building"), "every build is reused: {}", ran.stderr);
    let history: Value = serde_json::from_str(&ran.stdout).unwrap();
    let moved = |commit: usize| history["commits"][commit]["moved"].as_array().unwrap();
    assert!(moved(1).is_empty() && moved(2) == &["jit_instructions"] && moved(3).contains(&"instructions".into()));
}
