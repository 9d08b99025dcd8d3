//! Projects, commits, packages and Debug builds.

use std::fs;
use std::process::Command;

use super::{brief, faults, findings, line_of, with_edits};
use crate::codediff::names;
use crate::harness::{Scratch, succeed};

#[test]
#[ignore = "needs the .NET SDK"]
fn a_commit_of_a_project_is_compared_with_the_working_tree() {
    let scratch = Scratch::new();
    let git = |arguments: &str| {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
        succeed(Command::new("git").current_dir(scratch.path("")).args(identity).args(arguments.split(' ')))
    };
    let source = |value: &str| {
        let file = "static string At([System.Runtime.CompilerServices.CallerFilePath] string path = \"\") => path;";
        format!(
            "public static class Lib {{\n{file} public static string File() => At();\npublic static object Get(int x) => {value}; }}"
        )
    };
    let project = "<Project Sdk=\"Microsoft.NET.Sdk\"><PropertyGroup><TargetFramework>net10.0</TargetFramework></PropertyGroup></Project>";
    fs::create_dir(scratch.path("src,1")).unwrap();
    fs::write(scratch.path("src,1/Lib.csproj"), project).unwrap();
    fs::write(scratch.path("src,1/Lib.cs"), source("null")).unwrap();
    ["init -q", "add src,1", "commit -qm First"].into_iter().for_each(|arguments| _ = git(arguments));
    fs::write(scratch.path("src,1/Lib.cs"), source("x")).unwrap();

    let report = scratch.json("codediff git:HEAD worktree --project src,1 --max findings.box=0", 1);
    assert_eq!(names(&report, "methods"), ["Lib:Get(int):System.Object"]);
    assert_eq!((brief(faults(&report)[0]), &faults(&report)[0]["file"]), (("box", 3, false), &"src,1/Lib.cs".into()));
    assert_eq!(git("status --short --untracked-files=no"), " M src,1/Lib.cs\n");

    assert!(scratch.run("codediff git:HEAD worktree", 2).stderr.contains("needs a --project"));
    assert!(scratch.run("check git:absent --project src,1", 2).stderr.contains("has no commit"));
}

/// A ZIP archive whose files are stored as they are.
fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let crc32 = |bytes: &[u8]| {
        let shift = |sum: u32, _| (sum >> 1) ^ (0xEDB8_8320 * (sum & 1));
        !bytes.iter().fold(!0, |sum, &byte| (0..8).fold(sum ^ u32::from(byte), shift))
    };
    let mut archive = Vec::new();
    let mut directory = Vec::new();
    for (name, contents) in files {
        let sizes =
            [crc32(contents), contents.len() as u32, contents.len() as u32, name.len() as u32].map(u32::to_le_bytes);
        let header = [&[20, 0, 0, 0, 0, 0, 0, 0, 33, 0], sizes.as_flattened()].concat();
        directory.extend(
            [b"PK\x01\x02\x14\0", &header[..], &[0; 10], &(archive.len() as u32).to_le_bytes(), name.as_bytes()]
                .concat(),
        );
        archive.extend([b"PK\x03\x04", &header[..], name.as_bytes(), contents].concat());
    }
    let end = [0, files.len() as u32 * 0x1_0001, directory.len() as u32, archive.len() as u32].map(u32::to_le_bytes);
    [&archive[..], &directory, b"PK\x05\x06", end.as_flattened(), &[0; 2]].concat()
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_package_gives_its_latest_library_that_the_runtime_loads() {
    let scratch = with_edits();
    let [old, new] = ["old", "new"].map(|side| fs::read(scratch.path(&format!("{side}/Edits.dll"))).unwrap());
    let files =
        [("lib/net8.0/Edits.dll", &new[..]), ("lib/netstandard2.0/Edits.dll", &old), ("lib/net99.0/Edits.dll", &old)];
    fs::write(scratch.path("Edits.1.0.0.nupkg"), zip(&files)).unwrap();
    let report = scratch.json("codediff old Edits.1.0.0.nupkg -m Middle", 0);
    assert_eq!(brief(findings(&report, "Middle")[0]), ("box", line_of("inner"), false));

    assert!(
        scratch.run("check Edits.1.0.0.nupkg --framework net6.0", 2).stderr.contains("net8.0, net99.0, netstandard2.0")
    );
    fs::write(scratch.path("text.nupkg"), "no archive").unwrap();
    assert!(scratch.run("check text.nupkg", 2).stderr.contains("cannot read text.nupkg"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn a_debug_build_is_refused() {
    let scratch = Scratch::new();
    scratch.compile_csharp("authors/Edits.cs", "Edits.dll", "-target:library -optimize-");
    let message = scratch.run("codediff Edits.dll Edits.dll", 2).stderr;
    assert!(message.contains("is a Debug build, which the JIT does not optimise"), "{message}");
}
