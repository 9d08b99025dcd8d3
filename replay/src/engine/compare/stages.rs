//! Finds the first stage after which two compiles' IR differs, from the hashes that jit-core reports.

use jit_reports::Sides;
use smol_str::SmolStr;

/// What is to blame when the IR is the same to the end.
const BACKEND: &str = "backend";

/// A stage's name, and the hash of the IR that it left.
type Stage = (SmolStr, u64);

#[derive(Debug, PartialEq, Eq)]
pub struct FirstPass {
    pub name: String,
    /// How many stages each side has been through by its end. Nothing for the back end, which follows them all.
    pub stages_done: Option<Sides<usize>>,
}

/// Nothing unless both sides report their stages. A stage that only one side has, as when a commit adds a pass, counts
/// only if it changed something.
pub fn first_pass(stages: Sides<&[Stage]>) -> Option<FirstPass> {
    (!stages.base.is_empty() && !stages.diff.is_empty()).then_some(())?;
    let mut done = Sides::new(0, 0);
    let mut hashes = Sides::new(0, 0);
    while let Some((name, goes)) = next_stage(Sides::new(&stages.base[done.base..], &stages.diff[done.diff..])) {
        if goes.base {
            hashes.base = stages.base[done.base].1;
            done.base += 1;
        }
        if goes.diff {
            hashes.diff = stages.diff[done.diff].1;
            done.diff += 1;
        }
        if hashes.base != hashes.diff {
            return Some(FirstPass { name: name.into(), stages_done: Some(done) });
        }
    }
    Some(FirstPass { name: BACKEND.into(), stages_done: None })
}

/// The stage that comes next of those that are `left`, and which sides have it.
fn next_stage(left: Sides<&[Stage]>) -> Option<(&str, Sides<bool>)> {
    // How many stages a side has before it gets to the other side's next.
    let wait = |own: &[Stage], other: &[Stage]| {
        other.first().and_then(|(next, _)| own.iter().position(|(name, _)| name == next)).unwrap_or(usize::MAX)
    };
    let goes = match (wait(left.base, left.diff), wait(left.diff, left.base)) {
        (0, _) => Sides::new(true, true),
        (base, diff) if base <= diff && !left.base.is_empty() => Sides::new(true, false),
        _ => Sides::new(false, true),
    };
    Some((&if goes.base { left.base } else { left.diff }.first()?.0, goes))
}

/// The IR of one side at `pass`, out of its `dumps` of all its `stages`, of which `done` were done by then. A stage that
/// was skipped has no dump, and the IR is then as the one before it left it.
pub fn dump_at<'a>(dumps: &'a str, stages: &[Stage], pass: &str, done: Option<usize>) -> &'a str {
    let mut dumps = dumps.split("; ---- ").filter_map(|dump| dump.split_once(" ----\n")).peekable();
    let Some(done) = done else { return dumps.last().map_or("", |(_, text)| text) };
    let ran = stages.iter().take(done).filter_map(|(stage, _)| dumps.next_if(|(name, _)| name == stage));
    match ran.last() {
        Some((name, text)) if name == pass => text,
        // What another stage said of its own work comes before the function.
        Some((_, text)) => &text[text.find("\nfunction").map_or(0, |end| end + 1)..],
        None => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stage_that_one_side_lacks_is_blamed_only_for_what_it_changed() {
        let stages =
            |text: &str| Vec::from_iter(text.split(' ').map(|stage| (stage[..1].into(), stage[1..].parse().unwrap())));
        for (base, diff, expected) in [
            ("a1 b2 c3", "a1 b1 c3", "b"),
            ("a1 b2 c3", "a1 b2 c3", BACKEND),
            ("a1 b2 c3", "a1 n1 b2 c4", "c"),
            ("a1 b2 c3", "a1 n5 b2 c4", "n"),
            ("a1 b2 a2 c3", "a1 b2 c3 n4", "n"),
        ] {
            for (base, diff) in [(base, diff), (diff, base)] {
                let found = first_pass(Sides::new(&stages(base), &stages(diff))).unwrap();
                assert_eq!(found.name, expected, "{base} and {diff}");
            }
        }
        assert_eq!(first_pass(Sides::new(&stages("a1"), &[])), None);
    }
}
