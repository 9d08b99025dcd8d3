//! The packaged command, its help, its completions and `doctor`.

use std::fs;
use std::process::Command;

use crate::harness::{Ran, Scratch, succeed};
use crate::recording::with_subject;

#[test]
fn every_command_has_an_example_and_is_completed() {
    let scratch = Scratch::new();
    let help = scratch.run("--help", 0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.contains(&"asmdiffs"), "{help}");
    let completions = scratch.run("completions bash", 0).stdout;
    for command in commands {
        let help = scratch.run(&format!("{command} --help"), 0).stdout;
        let examples = help.split_once("Example").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("jit-replay {command}")), "{command} has no example");
        assert!(completions.contains(command));
    }
}

#[test]
fn doctor_says_what_each_absence_costs() {
    let scratch = Scratch::new();
    let report = succeed(scratch.command("doctor --dotnet absent").env("PATH", ""));
    let lines: Vec<_> = report.lines().map(|line| Vec::from_iter(line.split_whitespace())).collect();
    assert_eq!(lines[0][..2], ["jit-core", "found"]);
    for tool in [".NET 10", ".NET 9", "Valgrind", "qemu"] {
        let start = Vec::from_iter(tool.split(' ').chain(["missing"]));
        assert!(lines.windows(2).any(|pair| pair[0].starts_with(&start) && pair[1][0] == "cost"), "{report}");
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn the_package_works_outside_the_checkout() {
    let scratch = with_subject();
    let mut package = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/package"));
    let archive = succeed(package.arg(scratch.path("")).env("JIT_REPLAY", env!("CARGO_BIN_EXE_jit-replay")));
    fs::create_dir(scratch.path("prefix")).unwrap();
    succeed(
        Command::new("tar").args(["--strip-components=1", "-xf", archive.trim(), "-C"]).arg(scratch.path("prefix")),
    );
    assert!(scratch.path("prefix/share/zsh/site-functions/_jit-replay").is_file());

    let doctor = scratch.run("doctor", 0).stdout;
    let dotnet = doctor
        .lines()
        .find_map(|line| line.strip_prefix(".NET")?.split_once(" in ")?.1.rsplit_once(", JIT"))
        .unwrap()
        .0;
    let installed = |arguments: &str| {
        let mut command = Command::new(scratch.path("prefix/bin/jit-replay"));
        command.env_clear().env("HOME", scratch.path("")).env("TMPDIR", scratch.path("")).env("DOTNET_ROOT", dotnet);
        let ran = Ran::from(command.args(arguments.split(' ')).current_dir(scratch.path("")).output().unwrap());
        assert_eq!(ran.status, Some(0), "{arguments}\n{}", ran.stderr);
        ran
    };
    assert!(installed("asmdiffs -m Structs:*").stdout.contains("JitPromotion=physical"));
    installed("collect -o program.jrc -- dotnet Subject.dll child");
    installed("collect -o library.jrc --pmi Subject.dll");
    assert!(installed("replay program.jrc library.jrc").stdout.contains(" 0 missing, 0 failed"));
    let ran = installed("run -- dotnet Subject.dll child");
    assert_eq!(ran.stdout, "child read \n");
    assert!(ran.stderr.starts_with("core compiled") && !ran.stderr.starts_with("core compiled 0 "), "{}", ran.stderr);
}

#[test]
fn the_action_installs_a_releases_archive_only_if_its_checksum_is_right() {
    let scratch = Scratch::new();
    let name = "jit-replay-9.8.7-linux-x64.tar.gz";
    let publish = format!(
        "mkdir -p root/bin v9.8.7 && printf '#!/bin/sh\\necho released' >root/bin/jit-replay && chmod +x root/bin/* &&
        tar -czf v9.8.7/{name} root && cd v9.8.7 && sha256sum {name} >{name}.sha256"
    );
    succeed(Command::new("sh").args(["-c", &publish]).current_dir(scratch.path("")));
    let install = || {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/install-for-ci"));
        script.args(["prefix", "file:///proc/self/cwd", "v9.8.7"]).current_dir(scratch.path(""));
        // Should it try to build, that fails at once.
        Ran::from(script.env("JIT_REPLAY", "/bin/false").output().unwrap())
    };
    assert_eq!(install().stdout, "released\n");
    fs::write(scratch.path("v9.8.7").join(name), "damaged").unwrap();
    let refused = install();
    assert!(refused.status == Some(2) && refused.stderr.contains("does not match its checksum"), "{}", refused.stderr);
}
