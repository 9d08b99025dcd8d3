//! What was not measured passes no gate, and no report calls it "No diffs".

use jit_reports::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::gate::judge;
use crate::sample::{self, Text, compiled, crash, pair};

/// Rules that the code of every comparison here is within.
const GENEROUS: [&str; 4] = [
    "[max]\ncode_bytes = '+999%'",
    "[max-per-method]\nweighted_cost = '+999%'",
    "[max-per-collection]\ninstructions = '+999%'\n[[accept]]\nreason = 'all is well'",
    "[max]\ncode_bytes = '+999%'\n[[accept]]\nreason = 'known'\nmethod = 'App'\n\
     [[accept]]\nreason = 'known'\ncollection = 'app'\n[[accept]]\nreason = 'known'\nmetric = 'code_bytes'",
];

const ALLOW_ALL: &str = "[max]\nmiss_rate = '100%'\nnewly_declined = '100%'\nnewly_compiled = '100%'\n\
                         newly_failed = '100%'\nbase_failed = '100%'\nnot_compiled = 9\nunread_files = 9";

fn missing() -> Outcome {
    Outcome::Missing { reason: "getClassSize(App.Point)".into() }
}

fn declined() -> Outcome {
    Outcome::Declined { reason: "tail call".into() }
}

fn same(context: u32) -> ContextPair {
    pair(context, "App:Same()", compiled(100), compiled(100))
}

fn assert_unknown(comparison: &Comparison) {
    for rules in GENEROUS {
        assert!(!judge(rules, comparison).passed, "{rules}");
    }
    for text in comparison.pages() {
        assert!(!text.contains("No diffs") && !text.contains("No significant"), "{text}");
    }
}

/// Anything but code on both sides, or on neither because both decline.
fn spoiled_outcomes() -> impl Strategy<Value = (Outcome, Outcome)> {
    let outcome = || proptest::sample::select(vec![compiled(100), declined(), missing(), crash()]);
    (outcome(), outcome()).prop_filter("it is known", |(base, diff)| base != diff || base.status() > Status::Declined)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_gate_passes_spoiled_contexts_without_a_limit_on_them(
        count in 2..60_u32,
        spoiled in proptest::collection::vec((any::<proptest::sample::Index>(), spoiled_outcomes()), 1..6),
        command in proptest::sample::select(vec!["asmdiffs", "tpdiff", "codediff"]),
    ) {
        let mut pairs: Vec<_> = (1..=count).map(same).collect();
        for (index, (base, diff)) in spoiled {
            index.get_mut(&mut pairs[1..]).outcomes = Sides::new(base, diff);
        }
        let fresh = sample::builder(command, pairs, None).finish().unwrap();
        for comparison in [&fresh, &sample::read(&fresh.render(Format::Json))] {
            assert_unknown(comparison);
            prop_assert!(judge(ALLOW_ALL, comparison).passed);
        }
    }
}

#[test]
fn a_method_that_both_sides_decline_is_unknown_only_between_two_builds() {
    let of = |command| sample::builder(command, [same(1), pair(2, "App:B", declined(), declined())], None).finish();
    let two_jits = of("asmdiffs").unwrap();
    assert!(judge(GENEROUS[0], &two_jits).passed && two_jits.plain().contains("No diffs found."));
    assert_unknown(&of("codediff").unwrap());
}

#[test]
fn what_never_became_a_context_is_unknown_if_it_could_hide_a_change() {
    let method = NotCompiled { collection: "other".into(), name: "App:Lost()".into(), ..Default::default() };
    let file = UnreadFile { path: "notes.txt".into(), ..Default::default() };
    let with = |add: &dyn Fn(&mut ComparisonBuilder)| {
        let mut builder = sample::builder("codediff", [same(1)], None);
        add(&mut builder);
        builder.finish().unwrap()
    };
    let harmless = with(&|builder| {
        builder.add_not_compiled(method.clone());
        builder.add_unread_file(file.clone());
    });
    assert!(judge(GENEROUS[0], &harmless).passed);
    for text in harmless.pages() {
        assert!(["Not compiled: 1 method", "App:Lost()", "notes.txt"].iter().all(|part| text.contains(part)), "{text}");
    }
    for comparison in [
        with(&|builder| builder.add_not_compiled(NotCompiled { changed: true, ..method.clone() })),
        with(&|builder| {
            builder.add_not_compiled(NotCompiled { missing_dependency: Some("Dep".into()), ..method.clone() })
        }),
        with(&|builder| builder.add_unread_file(UnreadFile { changed: true, ..file.clone() })),
        with(&|builder| builder.add_added(Unmatched { id: sample::id(2), outcome: declined() }).unwrap()),
    ] {
        assert_unknown(&comparison);
        assert!(!judge("[max]\nmiss_rate = '100%'", &comparison).passed);
        assert!(!judge("[max-per-collection]\nnot_compiled = 0\nunread_files = 0", &comparison).passed);
        assert!(judge(ALLOW_ALL, &comparison).passed);
    }
}

#[test]
fn a_limit_for_one_collection_relaxes_only_that_one() {
    let with_miss_in = |collection: &str| {
        let sources = ["app", "other"].map(|name| Source { name: name.into(), ..Source::default() });
        let mut builder = ComparisonBuilder::new(Setup::default(), Meter::None, sources);
        let mut missed = pair(2, "App:B", compiled(8), missing());
        missed.id.collection = collection.into();
        builder.add(same(1)).and_then(|()| builder.add(missed)).unwrap();
        judge("[collection.app]\nmiss_rate = '50%'", &builder.finish().unwrap()).passed
    };
    assert!(with_miss_in("app") && !with_miss_in("other"));
}

#[test]
fn every_report_gives_the_share_the_question_and_the_repair() {
    let mut comparison = sample::build([same(1), pair(2, "App:B", compiled(300), missing())], None);
    comparison.repair = Some("jit-replay asmdiffs app.jrc --heal".into());
    for text in comparison.pages() {
        for part in ["with 75.00% of the base", "getClassSize(App.Point)", "jit-replay asmdiffs app.jrc --heal"] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
    }
}

#[test]
fn a_result_of_the_first_version_is_judged_as_strictly() {
    let first: Value = serde_json::from_str(include_str!("../data/schema-1.json")).unwrap();
    assert_unknown(&sample::read(&first.to_string()));
    let with_note = |note: &str| {
        let mut json = first.clone();
        json["notes"] = json!([note]);
        sample::read(&json.to_string())
    };
    let lenient = "[max]\nmiss_rate = '100%'\nnewly_declined = 1\nbase_failed = 1";
    assert!(judge(lenient, &with_note("Nothing of note.")).passed);
    for note in [
        "app is cut off: only its first 9 contexts are there.",
        "Both: cannot find Dep; name its folder with --reference",
    ] {
        assert!(!judge(lenient, &with_note(note)).passed, "{note}");
    }
    let cached = "Base results come from the cache, so their compile time is an earlier run's (--no-cache retakes it).";
    assert!(!with_note(cached).plain().contains("Compile time"));
}
