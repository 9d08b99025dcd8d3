//! Struct promotion: the scenarios' table, the file tests in `jit-core/tests/listings`, the dump and the counters.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::harness::{Scratch, number, succeed};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The methods of `Structs.cs`, and the stack accesses that each may have.
const SCENARIOS: &[(&str, u64)] = &[
    ("ManyFields", 0),
    ("NestedFields", 0),
    ("SmallFields", 0),
    ("PaddedFields", 0),
    ("OverlappingFields", 0),
    ("Parameter", 0),
    ("Argument", 0),
    ("Return", 0),
    ("CallResult", 0),
    ("MixedCallResult", 0),
    ("ReturnBuffer", 3),
    ("ReturnBufferIntoUserLocal", 5),
    ("ConstructorTemporary", 8),
    ("AddressInLocal", 0),
    ("Reinterpret", 0),
    ("BitCast", 0),
    ("GenericByRef", 0),
    ("GenericByValue", 0),
    ("WideMultiply", 0),
    ("TupleIntrinsic", 0),
];
/// How many more instructions than RyuJIT one scenario may take.
const INSTRUCTION_ALLOWANCE: u64 = 2;

/// Set it to rewrite the listings in the file tests. Their claims are still checked.
const REFRESH: &str = "REFRESH_LISTINGS";
/// Starts a case's claims: `LIMIT`, then any of `; more with OPTION` and `; the same with OPTION`.
const CLAIMS: &str = "    // stack accesses: ";
/// Starts each line of a case's listing.
const LISTING: &str = "    //| ";

/// A fresh recording of some C# files, in which the framework can be inlined.
struct Recording {
    scratch: Scratch,
    /// For each setting that was asked for, the metrics of each `Class:Method`.
    replays: BTreeMap<String, BTreeMap<String, Value>>,
}

impl Recording {
    fn of(sources: &[PathBuf]) -> Self {
        let scratch = Scratch::new();
        let compiler = Path::new(REPOSITORY).join("scripts/compile-csharp");
        succeed(Command::new(compiler).arg(scratch.path("Cases.dll")).arg("-target:library").args(sources));
        scratch.run("collect -o cases.jrc --pmi ./Cases.dll", 0);
        Self { scratch, replays: BTreeMap::new() }
    }

    fn metric(&mut self, setting: &str, method: &str, metric: &str) -> u64 {
        let methods = self.replays.entry(setting.to_owned()).or_insert_with(|| {
            let report = self.scratch.json(&format!("replay cases.jrc --target x64 {setting}"), 0);
            let named =
                |row: &Value| (row["name"].as_str().unwrap().split('(').next().unwrap().to_owned(), row.clone());
            report["methods"].as_array().unwrap().iter().map(named).collect()
        });
        assert_eq!(methods[method]["status"], "compiled", "{method} with '{setting}'");
        number(&methods[method][metric])
    }

    /// Its labels and instructions.
    fn listing(&self, method: &str) -> Vec<String> {
        let shown = self.scratch.run(&format!("show cases.jrc --target x64 --no-il -m {method}"), 0).stdout;
        let code = shown.lines().filter(|line| !line.is_empty() && !line.starts_with(';') && *line != "G_M000_IG01:");
        code.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn every_scenario_stays_within_its_stack_accesses_and_ryujits_instructions() {
    let mut recording = Recording::of(&[Path::new(REPOSITORY).join("collections/workloads/scenarios/Structs.cs")]);
    let (mut our_total, mut their_total) = (0, 0);
    for &(name, limit) in SCENARIOS {
        let method = format!("Structs:{name}");
        let accesses = recording.metric("", &method, "stack_accesses");
        let [ours, theirs] = ["", "--jit ryujit"].map(|jit| recording.metric(jit, &method, "instructions"));
        assert!(accesses <= limit, "{name} has {accesses} stack accesses");
        assert!(ours <= theirs + INSTRUCTION_ALLOWANCE, "{name} takes {ours} instructions, RyuJIT {theirs}");
        (our_total, their_total) = (our_total + ours, their_total + theirs);
    }
    assert!(our_total < their_total, "{our_total} instructions, RyuJIT {their_total}");
    for [first, second] in [["Reinterpret", "BitCast"], ["GenericByRef", "GenericByValue"]] {
        assert_eq!(recording.listing(&format!("Structs:{first}")), recording.listing(&format!("Structs:{second}")));
    }
}

#[test]
#[ignore = "needs the .NET SDK"]
fn the_file_tests_keep_their_claims_and_listings() {
    let folder = fs::read_dir(Path::new(REPOSITORY).join("jit-core/tests/listings")).unwrap();
    let sources: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    let mut recording = Recording::of(&sources);
    let mut faults = Vec::new();
    for path in &sources {
        let text = fs::read_to_string(path).unwrap();
        let fresh = check_file(&mut recording, &text, &mut faults);
        if std::env::var_os(REFRESH).is_some() {
            fs::write(path, fresh).unwrap();
        } else if fresh != text {
            let changes = similar::TextDiff::from_lines(&text, &fresh).unified_diff().to_string();
            faults.push(format!("{} has other listings; {REFRESH}=1 accepts them:\n{changes}", path.display()));
        }
    }
    assert!(!recording.replays.is_empty(), "no case was found");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Checks the claims of each case, and gives the file with today's listings. A case runs from its claims to a blank line.
fn check_file(recording: &mut Recording, text: &str, faults: &mut Vec<String>) -> String {
    let mut lines = text.lines().filter(|line| !line.starts_with(LISTING)).peekable();
    let mut fresh = String::new();
    let mut class = "";
    let mut case = None::<String>;
    while let Some(line) = lines.next() {
        if let Some(method) = case.take_if(|_| matches!(line, "" | "}")) {
            recording.listing(&method).iter().for_each(|line| writeln!(fresh, "{LISTING}{line}").unwrap());
        }
        class = line.strip_prefix("static class ").unwrap_or(class);
        if let Some(claims) = line.strip_prefix(CLAIMS) {
            let name = lines.peek().and_then(|signature| signature.split('(').next()?.rsplit(' ').next()).unwrap();
            let method = case.insert(format!("{class}:{name}"));
            faults.extend(broken_claims(recording, method, claims));
        }
        writeln!(fresh, "{line}").unwrap();
    }
    fresh
}

fn broken_claims(recording: &mut Recording, method: &str, claims: &str) -> Vec<String> {
    let accesses = recording.metric("", method, "stack_accesses");
    let broken = |claim: &str| {
        let Some((relation, option)) = claim.split_once(" with ") else {
            return (accesses > claim.parse().unwrap()).then(|| format!("{method} has {accesses} stack accesses"));
        };
        let other = recording.metric(&format!("--option {option}"), method, "stack_accesses");
        let holds = match relation {
            "more" => other > accesses,
            "the same" => other == accesses,
            _ => panic!("{method} has the unknown claim '{claim}'"),
        };
        (!holds).then(|| format!("{method} has {accesses} stack accesses, and {other} with {option}"))
    };
    claims.split("; ").filter_map(broken).collect()
}

#[test]
fn the_dump_says_what_was_promoted_or_why_not() {
    let scratch = Scratch::new();
    for (method, mode, explanation) in [
        ("ManyFields", "physical", "promoted 2 of 2 fields: cost"),
        ("ManyFields", "old", "not promoted by its declared fields: it has more than four fields"),
        ("ReturnBuffer", "old", "promoted dependently, so its fields stay in memory: it is a return buffer"),
        ("ReturnBuffer", "both", "left to physical promotion: it is a return buffer"),
        ("ReturnBufferIntoUserLocal", "physical", "in memory and would cost"),
        ("ConstructorTemporary", "physical", "not promoted: its address escapes"),
    ] {
        let command = format!("show -m Structs:{method} --no-il --dump promotion --option JitPromotion={mode}");
        let shown = scratch.run(&command, 0).stdout;
        assert!(shown.contains(explanation), "{command}\n{shown}");
    }
}

#[test]
fn physical_promotion_reads_back_a_return_buffer_that_old_promotion_leaves_dependent() {
    let report = Scratch::new().json("asmdiffs -m Structs:ReturnBuffer", 0);
    let count = |side: &str, counter: &str| report["methods"][0][side]["counters"][counter].as_u64().unwrap_or(0);
    assert_eq!([count("base", "dependent_promotions"), count("base", "promoted_fields")], [1, 0]);
    assert_eq!([count("diff", "dependent_promotions"), count("diff", "write_backs")], [0, 0]);
    assert_eq!(count("diff", "read_backs"), count("diff", "promoted_fields"));
    assert!(count("diff", "read_backs") >= 2);
}
