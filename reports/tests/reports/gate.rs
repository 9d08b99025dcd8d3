//! Verdicts on the sample, whose totals fall by 3.6% while two methods grow, by 20% and 2%.

use jit_reports::Judgement::{Accepted, Fail, Pass};
use jit_reports::gate::Gate;
use jit_reports::*;

use crate::sample::{self, PLAIN, compiled, pair};

fn judge(rules: &str, comparison: &Comparison) -> Verdict {
    Gate::from_toml(rules).unwrap().judge(comparison, &|pattern, name| name.contains(pattern))
}

#[test]
fn each_kind_of_rule_passes_at_its_limit_and_fails_past_it() {
    for (table, at_limit, past_limit) in [
        ("max", "code_bytes = '-3.6%'", "code_bytes = '-3.7%'"),
        ("max", "jit_instructions = -72000", "jit_instructions = -72001"),
        ("max", "counters.Spills = -3", "counters.Spills = -4"),
        ("max", "miss_rate = '11.2%'", "miss_rate = '11.1%'"),
        ("max", "newly_declined = 1", "newly_declined = 0"),
        ("max-per-collection", "instructions = -18", "instructions = -19"),
        ("collection.app", "instructions = -18", "instructions = -19"),
        ("max-per-method", "code_bytes = '+20%'", "code_bytes = '+19%'"),
        ("max-per-method", "code_bytes = '+2% or +40'", "code_bytes = '+2% or +39'"),
    ] {
        let passes = |rule| judge(&format!("[{table}]\n{rule}"), &sample::comparison()).passed;
        assert!(passes(at_limit) && !passes(past_limit), "{table} {at_limit}");
    }
}

#[test]
fn a_collections_own_rule_replaces_the_general_one() {
    let rules = "[max-per-collection]\ncode_bytes = '-50%'\n[collection.app]\ncode_bytes = '+0%'";
    assert!(judge(rules, &sample::comparison()).passed);
}

#[test]
fn missing_evidence_fails_and_cannot_be_accepted() {
    let mut timed = sample::comparison();
    timed.summary.meter = Meter::Time;
    for (rule, comparison, expected) in [
        ("[max]\nmiss_rate = '99%'", sample::build([], None), "nothing to compare"),
        ("[max]\ncode_bytes = '+99%'", sample::shard(2, 2), "shard 1 of 2 is absent"),
        ("[max]\njit_instructions = '+99%'", timed.clone(), "not measured"),
        ("[max-per-method]\njit_instructions = '+99%'", timed.clone(), "not measured"),
        ("[max]\ncompile_time = '+99%'", timed, "not measured"),
        ("[max]\njit_allocated_bytes = '+99%'", sample::comparison(), "not measured"),
        ("[max]\ncounters.Typo = '+99%'", sample::comparison(), "not measured"),
        ("[collection.typo]\ncode_bytes = '+99%'", sample::comparison(), "no collection"),
    ] {
        let verdict = judge(&format!("{rule}\n[[accept]]\nreason = 'all is well'"), &comparison);
        assert!(!verdict.passed && verdict.checks[0].measured.contains(expected), "{verdict:?}");
    }
}

#[test]
fn a_new_crash_fails_unless_accepted_by_name() {
    let crashing = pair(2, "B", compiled(8), sample::crash());
    let comparison = sample::build([pair(1, "A", compiled(8), compiled(8)), crashing], None);
    let passes = |accept| judge(&format!("[max]\ncode_bytes = 0\n{accept}"), &comparison).passed;
    assert!(!passes("") && !passes("[[accept]]\nreason = 'known'"));
    assert!(passes("[[accept]]\nreason = 'known'\nmetric = 'newly_failed'\nmethod = 'B'"));
}

#[test]
fn an_acceptance_excuses_only_what_it_names() {
    let rules = "[max]\ninstructions = '-9%'\n[max-per-method]\ncode_bytes = '+5%'\n[[accept]]\nreason = 'unrolled'";
    for (narrowing, expected) in [
        ("", [Accepted, Accepted, Pass]),
        ("metric = 'code_bytes'", [Fail, Accepted, Pass]),
        ("method = 'Grows'", [Fail, Accepted, Pass]),
        ("method = 'Shrinks'", [Fail, Fail, Pass]),
        ("collection = 'other'", [Fail, Fail, Pass]),
        ("up-to = '+10%'", [Accepted, Fail, Pass]),
    ] {
        let verdict = judge(&format!("{rules}\n{narrowing}"), &sample::comparison());
        assert_eq!(verdict.checks.iter().map(|check| check.verdict).collect::<Vec<_>>(), expected, "{narrowing}");
        assert_eq!(verdict.unused_acceptances.is_empty(), expected.contains(&Accepted));
    }
}

#[test]
fn time_fails_only_when_its_whole_interval_is_over() {
    let mut comparison = sample::comparison();
    let rounds = Rounds(vec![Sides::new(90, 98), Sides::new(100, 110), Sides::new(110, 122)]);
    comparison.timing = Timing { full_opts: rounds, ..Timing::default() };
    assert!(judge("[max]\ncompile_time = '+6%'", &comparison).passed);
    assert!(!judge("[max]\ncompile_time = '+5%'", &comparison).passed);
}

#[test]
fn every_report_shows_the_verdict_and_the_reason() {
    let mut comparison = sample::comparison();
    let rules = "[max-per-method]\ncode_bytes = '+1%'\n[[accept]]\nmethod = 'Grows'\nreason = 'now unrolled'";
    comparison.gate = Some(judge(rules, &comparison));
    for text in [comparison.terminal(PLAIN), comparison.render(Format::Markdown), comparison.render(Format::Html)] {
        for part in ["Gate failed: 1 of 2 checks", "2 methods over, worst +40 (+20.00%)", "now unrolled"] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
    }
}
