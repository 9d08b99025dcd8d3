//! Joining saved results.

use jit_reports::*;

use crate::sample::{self, Text, shard};

fn saved(report: &impl Report) -> Saved {
    Saved::read(report.render(Format::Json).as_bytes()).unwrap()
}

#[test]
fn shards_in_any_order_give_the_unsharded_result() {
    let joined = [3, 1, 4, 2].into_iter().map(|index| saved(&shard(index, 4))).reduce(|a, b| a.join(b).unwrap());
    let Some(Saved::Comparison(joined)) = joined else { panic!() };
    assert_eq!(joined.render(Format::Json), sample::comparison().render(Format::Json));
}

#[test]
fn times_join_only_if_every_shard_has_them() {
    let mut untimed = shard(2, 2);
    untimed.timing = Timing::default();
    let Ok(Saved::Comparison(joined)) = saved(&shard(1, 2)).join(saved(&untimed)) else { panic!() };
    assert!(!joined.plain().contains("Compile time"));
}

#[test]
fn a_result_that_outgrows_memory_reads_back_the_same() {
    let json = sample::large(3000).render(Format::Json);
    assert!(json.len() > 4 << 20);
    assert!(sample::read(&json).render(Format::Json) == json);
}

#[test]
fn replays_join_too() {
    let replay = |shards: Option<Shards>, contexts: &[u32]| {
        let pairs = sample::pairs().into_iter().filter(|pair| contexts.contains(&pair.id.context));
        let mut builder = ReplayBuilder::default();
        for pair in pairs {
            builder.add(&Replayed { id: pair.id, outcome: pair.outcomes.diff, same_as_recorded: false }, 10).unwrap();
        }
        let source = Source { name: "app".into(), digest: "d1".into(), shards, ..Source::default() };
        builder.finish(Subject::default(), vec![source]).unwrap()
    };
    let joined = saved(&replay(Shards::one(2, 2), &[2, 9])).join(saved(&replay(Shards::one(1, 2), &[1, 7])));
    let Ok(Saved::Replay(joined)) = joined else { panic!() };
    assert_eq!(joined.render(Format::Json), replay(None, &[1, 2, 7, 9]).render(Format::Json));
    assert!(joined.plain().contains("4 contexts: 2 compiled (50.00%), 1 declined, 0 missing, 1 failed"));
}

#[test]
fn an_absent_shard_is_named() {
    let joined = saved(&shard(1, 4)).join(saved(&shard(3, 4))).unwrap();
    assert_eq!(joined.incomplete().unwrap().1.absence(), "shards 2, 4 of 4 are absent");
}

#[test]
fn results_of_different_runs_do_not_join() {
    let changed = |change: fn(&mut Comparison)| {
        let mut comparison = shard(2, 4);
        change(&mut comparison);
        comparison
    };
    for (other, expected) in [
        (shard(1, 4), "both cover shard 1/4 of app"),
        (sample::comparison(), "both cover the same contexts"),
        (shard(2, 3), "the number of shards"),
        (changed(|c| c.setup.sides.diff.build = "b2".into()), "the diff"),
        (changed(|c| c.setup.sides.base.options.clear()), "the base"),
        (changed(|c| c.setup.target = Some("arm64".into())), "target"),
        (changed(|c| c.setup.selection = Some("-m Main".into())), "contexts chosen"),
        (changed(|c| c.summary.meter = Meter::Counters), "meter"),
        (changed(|c| c.collections[0].source.digest = "d2".into()), "the contents of app"),
    ] {
        let message = saved(&shard(1, 4)).join(saved(&other)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let whole = sample::comparison().render(Format::Json);
    for (text, expected) in [
        ("", "not a result file"),
        (&whole[..whole.len() / 2], "EOF"),
        ("{\"schema\": 2, \"setup\": 0}", "schema 2"),
        (&sample::history().render(Format::Json), "not a result of"),
    ] {
        let message = Saved::read(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn an_endless_stream_of_another_kind_is_refused() {
    use std::io::{Read, repeat};
    for (start, filler) in [("", 0), ("{\"events\": \"", b'x'), ("", b' '), ("{\"schema\": 2, \"setup\": \"", b'x')] {
        assert!(Saved::read(start.as_bytes().chain(repeat(filler))).is_err());
    }
}
