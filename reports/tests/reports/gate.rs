//! Verdicts on the sample, whose totals fall by 3.6% while two methods grow, by 20% and 2%.

use jit_reports::Judgement::{Accepted, Fail, Inconclusive, Pass};
use jit_reports::gate::Gate;
use jit_reports::*;

use crate::sample::{self, Text, compiled, pair};

pub fn judge(rules: &str, comparison: &Comparison) -> Verdict {
    Gate::from_toml(rules).unwrap().judge(comparison, &|pattern, name| name.contains(pattern)).unwrap()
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
        let passes = |rule| judge(&format!("[{table}]\n{rule}"), &sample::comparison()).checks[0].verdict.passes();
        assert!(passes(at_limit) && !passes(past_limit), "{table} {at_limit}");
    }
}

#[test]
fn a_collections_own_rule_replaces_the_general_one() {
    let rules = "[max-per-collection]\ncode_bytes = '-50%'\n[collection.app]\ncode_bytes = '+0%'";
    assert!(judge(rules, &sample::complete()).passed);
}

#[test]
fn missing_evidence_fails_and_cannot_be_accepted() {
    let timed =
        || Comparison { summary: Summary { meter: Meter::Time, ..sample::complete().summary }, ..sample::complete() };
    let thinned = Comparison { left_out: Records::default(), ..sample::comparison() };
    for (rule, comparison, expected) in [
        ("[max]\nmiss_rate = '99%'", sample::build([], None), "nothing to compare"),
        ("[max]\ncode_bytes = '+99%'", sample::shard(2, 2), "shard 1 of 2 is absent"),
        ("[max]\njit_instructions = '+99%'", timed(), "not measured"),
        ("[max-per-method]\njit_instructions = '+99%'", timed(), "not measured"),
        ("[max]\ncompile_time = '+99%'", timed(), "not measured"),
        ("[max]\ncode_bytes = '+99%'", thinned, "the result lists 6 contexts"),
        ("[max]\njit_allocated_bytes = '+99%'", sample::comparison(), "not measured"),
        ("[max]\ncounters.Typo = '+99%'", sample::comparison(), "not measured"),
        ("[collection.typo]\ncode_bytes = '+99%'", sample::comparison(), "no collection"),
    ] {
        let metric = rule.split(['\n', ' ']).nth(1).unwrap();
        let verdict = judge(&format!("{rule}\n[[accept]]\nreason = 'all is well'\nmetric = '{metric}'"), &comparison);
        assert!(!verdict.passed && verdict.checks[0].measured.contains(expected), "{verdict:?}");
    }
}

#[test]
fn a_new_crash_fails_unless_accepted_by_name() {
    let crashing = pair(2, "B", compiled(8), sample::crash());
    let comparison = sample::build([pair(1, "A", compiled(8), compiled(8)), crashing], None);
    let passes = |accept| judge(&format!("[max]\ncode_bytes = 0\n{accept}"), &comparison).passed;
    assert!(!passes("") && !passes("[[accept]]\nreason = 'known'\nmethod = 'B'"));
    assert!(passes("[[accept]]\nreason = 'known'\nmetric = 'newly_failed'\nmethod = 'B'"));
}

#[test]
fn an_acceptance_excuses_only_what_it_names() {
    let rules = "[max]\ninstructions = '-9%'\n[max-per-method]\ncode_bytes = '+5%'\n[[accept]]\nreason = 'unrolled'";
    for (narrowing, expected) in [
        ("", [Fail, Fail]),
        ("up-to = '+99%'", [Fail, Fail]),
        ("metric = 'instructions'", [Accepted, Fail]),
        ("metric = 'code_bytes'", [Fail, Accepted]),
        ("method = 'Grows'", [Fail, Accepted]),
        ("method = 'Shrinks'", [Fail, Fail]),
        ("collection = 'app'", [Fail, Accepted]),
        ("collection = 'other'", [Fail, Fail]),
        ("metric = 'code_bytes'\nup-to = '+10%'", [Fail, Fail]),
    ] {
        let verdict = judge(&format!("{rules}\n{narrowing}"), &sample::complete());
        assert_eq!(verdict.checks.iter().map(|check| check.verdict).collect::<Vec<_>>(), expected, "{narrowing}");
        assert_eq!(verdict.unused_acceptances.is_empty(), expected.contains(&Accepted));
    }
}

#[test]
fn time_passes_only_when_its_whole_interval_is_within_the_limit() {
    let mut comparison = sample::complete();
    // The interval is +5.03% to +14.97%.
    let rounds = Rounds(vec![Sides::new(90, 98), Sides::new(100, 110), Sides::new(110, 122)]);
    comparison.timing = Timing { full_opts: rounds, ..Timing::default() };
    for (limit, expected) in [("+15%", Pass), ("+14%", Inconclusive), ("+6%", Inconclusive), ("+5%", Fail)] {
        let verdict = judge(&format!("[max]\ncompile_time = '{limit}'"), &comparison);
        assert_eq!((verdict.checks[0].verdict, verdict.passed), (expected, expected == Pass));
    }
}

#[test]
fn rules_on_totals_count_added_and_removed_code() {
    let unmatched = |context, bytes| Unmatched { id: sample::id(context), outcome: compiled(bytes) };
    let mut builder = sample::builder("codediff", [pair(1, "A", compiled(100), compiled(100))], None);
    builder.add_added(unmatched(2, 300)).unwrap();
    builder.add_removed(unmatched(3, 100)).unwrap();
    let comparison = builder.finish().unwrap();
    for table in ["max", "max-per-collection"] {
        let passes = |limit| judge(&format!("[{table}]\ncode_bytes = '{limit}'"), &comparison).passed;
        assert!(passes("+100%") && !passes("+99%"));
    }
    assert!(comparison.pages().iter().all(|text| text.contains("adds 300 bytes") && !text.contains("No diffs")));
}

#[test]
fn a_check_counts_every_offender_and_lists_the_worst() {
    let grown = (1..=1500).map(|context| pair(context, "A", compiled(8), compiled(8 + u64::from(context))));
    let check = &judge("[max-per-method]\ncode_bytes = 0", &sample::build(grown, None)).checks[0];
    assert_eq!((check.offenders.len(), check.more_offenders, check.offenders[0].id.context), (1000, 500, 1500));
}

#[test]
fn every_report_shows_the_verdict_and_the_reason() {
    let mut comparison = sample::complete();
    let rules = "[max-per-method]\ncode_bytes = '+1%'\n[[accept]]\nmethod = 'Grows'\nreason = 'now unrolled'";
    comparison.gate = Some(judge(rules, &comparison));
    for text in comparison.pages() {
        for part in ["Gate failed: 1 of 1 check", "2 methods over, worst +40 (+20.00%)", "now unrolled"] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
    }
}
