//! Other runtimes. One whose JIT interface is not known prints the code itself.

use std::process::Command;

use super::{PACKAGE, brief, faults, findings, is_of, line_of, with_builds, with_edits};
use crate::codediff::names;
use crate::harness::{Scratch, number, succeed};

/// The builds of `Edits.cs`, with .NET 8 at `net8`.
fn with_dotnet_8() -> Scratch {
    with_dotnet(with_edits(), 8)
}

fn with_dotnet(scratch: Scratch, major: u32) -> Scratch {
    let script = format!(r#"source "$0/../scripts/dotnet.sh" && printf %s "$dotnet{major}""#);
    let root = succeed(Command::new("bash").args(["-c", &script, PACKAGE]));
    std::os::unix::fs::symlink(root, scratch.path(&format!("net{major}"))).unwrap();
    scratch
}

#[test]
#[ignore = "needs the .NET SDK, .NET 8 and .NET 9"]
fn an_upgrade_leaves_nothing_out_and_takes_no_call_for_a_copy_of_another() {
    let report = with_dotnet(with_builds("Shared", &["--net8"]), 9).json("codediff new new --base-dotnet net9", 0);
    assert!(names(&report, "methods").iter().any(|name| name.contains("__Canon")));
    assert_eq!(names(&report, "left_out"), Vec::<&str>::new());
    assert_eq!(findings(&report, "AddAll"), Vec::<&serde_json::Value>::new());
}

#[test]
#[ignore = "needs the .NET SDK, .NET 8 and .NET 9"]
fn a_new_thread_static_changes_no_other_class() {
    let scratch = with_dotnet(with_builds("PerThread", &["--net8"]), 9);
    for runtime in ["--dotnet net9", "--dotnet net9 --option JitNoInline=0", ""] {
        let report = scratch.json(&format!("codediff old new {runtime}"), 0);
        assert_eq!((names(&report, "methods"), names(&report, "added").len()), (vec![], 1), "{runtime}");
    }
}

#[test]
#[ignore = "needs the .NET SDK and .NET 8"]
fn a_build_equals_itself_under_one_runtime_and_is_compared_under_two() {
    let scratch = with_dotnet_8();
    let shown = scratch.run("codediff new new --dotnet net8 --json same.json", 0).stdout;
    assert!(shown.contains("No diffs found.") && shown.contains("no inline tree"), "{shown}");

    let upgrade = scratch.json("codediff new new --base-dotnet net8", 0);
    assert!(
        ["added", "removed", "left_out", "not_compiled"].iter().all(|list| names(&upgrade, list).is_empty()),
        "{upgrade}"
    );
    assert!(number(&upgrade["summary"]["compared"]) > 20 && !names(&upgrade, "methods").is_empty());
    assert!(upgrade["setup"]["base"]["options"].to_string().contains(".NET 8."));
}

#[test]
#[ignore = "needs the .NET SDK and .NET 8"]
fn what_the_text_hides_behind_an_address_still_differs() {
    let report = with_dotnet_8().json("codediff old new --dotnet net8 --rules codegen.toml", 1);
    for method in ["Literal", "Inlines", "Static", "Class", "Process", "get_Data"] {
        let name = format!("Edits.Hidden:{method}(");
        assert!(names(&report, "methods").iter().any(|own| own.starts_with(&name)), "{name}");
    }
    assert_eq!(brief(findings(&report, "Deep:Middle")[0]), ("box", line_of("inner"), false));
    assert_eq!(brief(findings(&report, "Deep:Guarded")[0]), ("not_inlined", line_of("guarded"), false));
    assert_eq!(faults(&report).into_iter().find(|fault| is_of(fault, "Harmless")), None);
}

#[test]
#[ignore = "needs the .NET SDK and .NET 8"]
fn check_and_show_work_too() {
    let scratch = with_dotnet_8();
    let report = scratch.json("check new --dotnet net8 -m Outer", 0);
    assert!(
        findings(&report, "Deep:Outer").into_iter().any(|finding| brief(finding) == ("box", line_of("inner"), true))
    );
    let shown = scratch.run("show new --dotnet net8 -m Middle", 0).stdout;
    assert!(shown.contains("code by the RyuJIT of .NET 8.") && shown.contains("static void Middle(int i)"), "{shown}");
    assert!(scratch.run("check new --dotnet net8 --target arm64", 2).stderr.contains("can only print"));
}
