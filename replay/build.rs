//! Builds the two loadable libraries, which the binary embeds because cargo installs only binaries.
//!
//! They are built by a nested cargo, always optimised, in a target folder that all profiles share. Setting
//! `JIT_REPLAY_CORE_LIBRARY` or `JIT_REPLAY_RECORDER_LIBRARY` to a file embeds that instead.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

struct Library {
    package: &'static str,
    file: &'static str,
    variable: &'static str,
    /// What it is built from, besides `COMMON_SOURCES`.
    sources: &'static [&'static str],
}

const COMMON_SOURCES: [&str; 4] = ["Cargo.toml", "Cargo.lock", "jit-ee/Cargo.toml", "jit-ee/src"];
const LIBRARIES: [Library; 2] = [
    Library {
        package: "jit-core-entry",
        file: "libjitcore.so",
        variable: "JIT_REPLAY_CORE_LIBRARY",
        sources: &["jit-core/Cargo.toml", "jit-core/src", "jit-core/entry"],
    },
    Library {
        package: "jit-recorder",
        file: "libjitrecorder.so",
        variable: "JIT_REPLAY_RECORDER_LIBRARY",
        sources: &["collections/Cargo.toml", "collections/src", "collections/recorder"],
    },
];

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let workspace = Path::new(&env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR")).join("..");
    // `OUT_DIR` is `target/PROFILE/build/PACKAGE/out`.
    let target = out.ancestors().nth(4).unwrap_or(&out).join("embedded");
    let (prebuilt, unbuilt): (Vec<_>, Vec<_>) = LIBRARIES.iter().partition(|library| prebuilt_path(library).is_some());
    for library in prebuilt {
        let path = prebuilt_path(library).expect("it is prebuilt");
        println!("cargo::rerun-if-changed={}", path.display());
        embed(&path, &out.join(library.file));
    }
    if !unbuilt.is_empty() {
        build(&workspace, &target, &unbuilt);
    }
    for library in unbuilt {
        for source in COMMON_SOURCES.iter().chain(library.sources) {
            println!("cargo::rerun-if-changed={}", workspace.join(source).display());
        }
        embed(&target.join("library").join(library.file), &out.join(library.file));
    }
}

fn prebuilt_path(library: &Library) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={}", library.variable);
    env::var_os(library.variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn build(workspace: &Path, target: &Path, libraries: &[&Library]) {
    let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"));
    cargo.current_dir(workspace).args(["build", "--profile=library", "--target-dir"]).arg(target);
    cargo.args(libraries.iter().map(|library| format!("--package={}", library.package)));
    // These would tie the libraries to how the outer cargo was started, as by clippy or a coverage tool.
    for variable in [
        "RUSTC_WORKSPACE_WRAPPER",
        "CLIPPY_ARGS",
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTFLAGS",
        "CARGO_BUILD_TARGET",
        "CARGO_BUILD_BUILD_DIR",
    ] {
        cargo.env_remove(variable);
    }
    let status = cargo.stdout(std::io::stderr()).status().expect("cannot start cargo");
    assert!(status.success(), "the embedded libraries did not build");
}

fn embed(library: &Path, copy: &Path) {
    fs::copy(library, copy).unwrap_or_else(|error| panic!("cannot embed {}: {error}", library.display()));
}
