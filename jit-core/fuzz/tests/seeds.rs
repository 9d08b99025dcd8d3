//! A few fixed seeds, in every mode.

use std::path::Path;
use std::process::Command;

#[test]
#[ignore = "needs the .NET SDK, and the jit-replay that `cargo test --workspace` builds"]
fn generated_programs_agree_with_the_reference() {
    let generator = Path::new(env!("CARGO_BIN_EXE_jit-fuzz"));
    let mut check = Command::new(generator);
    let output =
        check.args(["check", "0", "40"]).env("JIT_REPLAY", generator.with_file_name("jit-replay")).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.starts_with("40 of 40 programs agree"), "{printed}{}", String::from_utf8_lossy(&output.stderr));
}
