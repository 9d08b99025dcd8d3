//! jit-core's pass table and the text of its IR, on the methods of the bundled collection.

use std::collections::BTreeSet;

use jit_core::{ir, pipeline};

use crate::harness::{Scratch, number};

#[test]
fn every_dump_is_parsed_back_to_the_same_valid_ir() {
    let scratch = Scratch::new();
    let mut functions = 0;
    for arguments in ["--shard 1/16 --dump all", "--shard 2/16 --dump all --target arm64", "--dump layout"] {
        let shown = scratch.run(&format!("show -m * --no-il {arguments}"), 0).stdout;
        // A dump starts with the pass's own remarks, and a line of comment follows it.
        for rest in shown.split("\nfunction").skip(1) {
            let text = format!("function{}\n", rest[..rest.find("\n;").unwrap()].trim_end());
            let function = ir::parse(&text).unwrap_or_else(|fault| panic!("{fault} in\n{text}"));
            assert_eq!(function.to_string(), text);
            jit_core::verifier::verify(&function).unwrap_or_else(|fault| panic!("{fault} in\n{text}"));
            functions += 1;
        }
    }
    assert!(functions > 2000, "only {functions} functions were dumped");
}

#[test]
fn the_ir_stays_valid_with_any_one_pass_skipped() {
    let scratch = Scratch::new();
    for pass in pipeline::optional_pass_names() {
        let report = scratch.json(&format!("replay --shard 1/4 --option JitVerify=1 --option JitSkipPasses={pass}"), 0);
        assert!(number(&report["summary"]["compiled"]) > 200, "{pass}: {:#}", report["summary"]);
    }
}

/// One side skips the passes that clean up after others, and the other side skips the rest.
#[test]
#[ignore = "needs Valgrind"]
fn no_code_of_a_skipped_pass_is_executed() {
    const CLEAN_UPS: [(&str, &str); 4] =
        [("ssa", "ssa"), ("numbering", "numbering"), ("dead-code", "dead_code"), ("cfg", "flow::simplify")];
    let clean_ups = CLEAN_UPS.map(|(name, _)| name).join(",");
    let others: Vec<_> =
        pipeline::optional_pass_names().filter(|name| !clean_ups.split(',').any(|it| it == *name)).collect();
    let sides = format!("--base-option JitSkipPasses={clean_ups} --diff-option JitSkipPasses={}", others.join(","));
    let report = Scratch::new().json(&format!("tpdiff --shard 1/4 --meter valgrind --explain --no-cache {sides}"), 0);
    let executed = |table: &str, side: &str| -> BTreeSet<&str> {
        let counts = report["attribution"][table].as_object().unwrap().iter();
        counts.filter(|(_, counts)| number(&counts[side]) > 0).map(|(name, _)| name.as_str()).collect()
    };
    for (pass, module) in CLEAN_UPS {
        assert!(!executed("passes", "base").contains(pass) && executed("passes", "diff").contains(pass), "{pass}");
        let module = format!("jit_core::passes::{module}::");
        assert_eq!(executed("functions", "base").iter().find(|function| function.contains(&module)), None);
    }
    for pass in others {
        assert!(!executed("passes", "diff").contains(pass), "{pass}");
    }
    assert!(executed("passes", "base").is_superset(&["import", "threading", "loops", "select", "emit"].into()));
}
