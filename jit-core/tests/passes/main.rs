//! Runs the cases in the `.ir` files beside this one. A case is some IR, the passes to run on it, and the result:
//!
//! ```text
//! case What it shows, in a sentence
//! run ssa, dead-code
//! option JitPromotion=old
//! function ...
//! expect
//! function ...
//! ```
//!
//! The IR is verified before and after each pass. If that fails, the result is the error. With `REFRESH_LISTINGS=1` in
//! the environment, each `expect` part is written afresh, so a new case can leave it out.

use std::fs;
use std::path::Path;

use jit_core::error::Error;
use jit_core::isa::{Target, TargetName};
use jit_core::session::Session;
use jit_core::{Options, ir, pipeline};

const REFRESH: &str = "REFRESH_LISTINGS";
const CASE: &str = "\ncase ";
const EXPECT: &str = "\nexpect\n";

/// `input` starts with the case's title.
fn result_of(input: &str) -> Result<String, String> {
    let directives = |keyword: &'static str| input.lines().filter_map(move |line| line.strip_prefix(keyword));
    let setting = |name: &str| directives("option ").find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    let options = Options { verify: true, ..Options::read(|name| setting(name).map(str::to_owned))? };
    let mut session = Session::optimizing(&options, Target::named(options.target.unwrap_or(TargetName::X64)));
    let text = &input[input.find("\nfunction").expect("a case has a function") + 1..];
    let mut function = ir::parse(text).unwrap_or_else(|fault| panic!("{fault} in\n{text}"));
    jit_core::verifier::verify(&function)?;
    for name in directives("run ").flat_map(|names| names.split(',')) {
        match pipeline::run_pass(name.trim(), &mut function, &mut session) {
            Err(Error::Internal(fault)) => return Err(fault),
            outcome => outcome.unwrap(),
        }
    }
    Ok(function.to_string())
}

#[test]
fn passes_give_the_expected_ir() {
    let mut faults = Vec::new();
    let mut cases = 0;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "ir")) {
        let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        let mut parts = text.split(CASE);
        let mut refreshed = parts.next().unwrap().to_owned();
        assert!(!refreshed.starts_with("case "), "{} must start with a comment", path.display());
        for case in parts {
            let (input, expected) = case.split_once(EXPECT).unwrap_or((case, ""));
            let actual = result_of(input).unwrap_or_else(|fault| format!("error: {fault}\n"));
            if actual.trim() != expected.trim() {
                faults.push(format!("{}: {}\n{actual}", path.display(), input.lines().next().unwrap()));
            }
            refreshed += &format!("{CASE}{}\n{EXPECT}{actual}", input.trim_end());
            cases += 1;
        }
        if std::env::var_os(REFRESH).is_some() {
            fs::write(path, refreshed).unwrap();
            faults.clear();
        }
    }
    assert!(cases > 0);
    assert!(faults.is_empty(), "these cases give other results, which {REFRESH}=1 accepts:\n\n{}", faults.join("\n"));
}
