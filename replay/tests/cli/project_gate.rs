//! Which commits `scripts/gate-parent` compares. `echo` stands in for `jit-replay`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::harness::{Ran, Scratch, succeed};

struct Project(Scratch);

impl Project {
    fn new() -> Self {
        let project = Self(Scratch::new());
        project.git("init -q -b main");
        let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts");
        succeed(Command::new("cp").arg("-R").arg(scripts).arg(project.0.path("")));
        project.commit("jit-core/entry/Cargo.toml", "Start");
        project
    }

    fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.0.path("")).args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]);
        succeed(git.args(arguments.split(' '))).trim().to_owned()
    }

    /// Changes `file`, and gives the new commit's hash.
    fn commit(&self, file: &str, message: &str) -> String {
        fs::create_dir_all(self.0.path(file).parent().unwrap()).unwrap();
        fs::write(self.0.path(file), message).unwrap();
        self.git("add .");
        self.git(&format!("commit -q -F {file}"));
        self.git("rev-parse HEAD")
    }

    fn run(&self, arguments: &str, base: &str) -> Ran {
        let mut script = Command::new("bash");
        script.arg(self.0.path("scripts/gate-parent")).args(arguments.split(' '));
        Ran::from(script.env("JIT_REPLAY", "echo").env("GATE_BASE", base).output().unwrap())
    }

    #[track_caller]
    fn assert_gates_from(&self, expected: &str, given: &str) {
        assert_eq!(self.run("due", given).status, Some(0));
        let command = self.run("measure 1/1 out.json", given).stdout;
        assert!(command.contains(&format!("--base git:{expected} --diff git:HEAD")), "{command}");
    }
}

#[test]
#[ignore = "needs git"]
fn a_commit_of_docs_hides_no_change_beneath_it() {
    let project = Project::new();
    let pushed = project.git("rev-parse HEAD");
    let first = project.commit("jit-core/a.rs", "First\n\nGate-Accept: code_bytes=It is faster.");
    let second = project.commit("jit-core/b.rs", "Second");
    project.commit("docs/page.md", "Docs");

    project.assert_gates_from(&pushed, &pushed);
    assert!(project.run("judge a.json", &pushed).stdout.contains("--accept=code_bytes=It is faster."));
    project.assert_gates_from(&first, "");
    project.assert_gates_from(&first, &"0".repeat(40));
    assert_eq!(project.run("due", &second).status, Some(1));
    assert_eq!(project.run("due", &"1".repeat(40)).status, Some(2));

    project.git(&format!("branch upstream {pushed}"));
    project.git("branch -q --set-upstream-to upstream");
    project.assert_gates_from(&pushed, "");
}

#[test]
#[ignore = "needs git"]
fn a_merge_is_gated_against_its_first_parent() {
    let project = Project::new();
    project.git("checkout -q -b topic");
    project.commit("jit-core/a.rs", "Change");
    project.commit("docs/page.md", "Docs");
    project.git("checkout -q main");
    let target = project.commit("jit-core/b.rs", "Another change");
    project.git("merge -q --no-edit topic");
    project.assert_gates_from(&target, "");
}

#[test]
#[ignore = "needs git"]
fn the_budget_runs_from_the_commit_that_set_it_and_takes_no_trailer() {
    let project = Project::new();
    let set = project.commit(".ci/budget/bundled.toml", "Set the budget");
    assert_eq!(project.run("budget own.jrc", "").stdout, "");
    project.commit("jit-core/a.rs", "First\n\nGate-Accept: code_bytes=It is faster.");
    project.commit("jit-core/b.rs", "Second\n\nGate-Accept: code_bytes=So is this.");
    let command = project.run("budget own.jrc", "").stdout;
    assert!(
        command.contains(&format!("--base git:{set} --diff git:HEAD")) && !command.contains("--accept"),
        "{command}"
    );

    let raised = project.commit(".ci/budget/bundled.toml", "Raise the budget");
    project.commit("jit-core/a.rs", "Third");
    assert!(project.run("budget own.jrc", "").stdout.contains(&format!("--base git:{raised} ")));
}
