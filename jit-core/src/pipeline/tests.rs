//! The order that the passes need, and what the table promises for each of them.

use std::cell::RefCell;

use super::*;
use crate::ir::{Block, parse};
use crate::isa::{Target, TargetName};
use crate::options::Options;

/// The first pass must have run once before the second runs at all.
const PREPARES: &[(&Pass, &Pass, &str)] = &[
    (&ADDRESSES, &COPIES, "only locals that are not exposed can be merged"),
    (&ADDRESSES, &PROMOTION, "only locals that are not exposed can be split"),
    (&ADDRESSES, &SSA, "an exposed local must stay in the frame"),
    (&COPIES, &PROMOTION, "a local that is merged away needs no fields"),
    (&PROMOTION, &ESCAPE, "a reference in a field of a struct can be followed once the field is a variable"),
    (&PROMOTION, &ZEROING, "promotion decides which locals stay in the frame"),
    (&PROMOTION, &SSA, "SSA turns the promoted fields into values"),
    (&HANDLERS, &SSA, "a local that a handler reads stays in the frame"),
    (&CFG, &THREADING, "empty blocks hide the edges that settle a test"),
    (&THREADING, &SSA, "threading puts shared values into locals"),
    (&SSA, &NUMBERING, "GVN works on values"),
    (&SSA, &MASKS, "the variables that can become masks are block parameters"),
    (&MASKS, &DEAD_CODE, "it leaves conversions unused"),
    (&NUMBERING, &DEAD_CODE, "GVN leaves instructions unused"),
    (&NUMBERING, &RETHREADING, "GVN shows the flags that were held in memory"),
    (&NUMBERING, &LOOPS, "a check that GVN removes no longer holds back LICM"),
    (&SSA, &RECURSION, "the parameters must be values, and the locals that need zeroing be gone"),
    (&NUMBERING, &BYTE_ROUTINES, "GVN shows that a size is a constant"),
    (&RECURSION, &LOOPS, "LICM works on the loop that it makes"),
    (&UNROLLING, &LOOPS, "a loop that is unrolled needs no inversion"),
    (&REHOISTING, &CLONING, "a check that LICM moves needs no guard"),
    (&UNSWITCHING, &RETHREADING, "the way into the loop often settles its guard"),
    (&UNSWITCHING, &LOOPS, "a call on the path that it removes holds back LICM"),
    (&LOOPS, &REHOISTING, "it finishes the loops that were inverted"),
    (&TEST_CHAINS, &IF_CONVERSION, "a test that has become a select is no link of a chain"),
];

/// The first pass must have run for the last time before the second runs at all.
const PRECEDES: &[(&Pass, &Pass, &str)] = &[
    (&ESCAPE, &THREADING, "a guard may be made to fail only until conclusions are drawn from it"),
    (&ZEROING, &CFG, "joining blocks does not keep `touches_frame` true"),
    (&CLONING, &STRENGTH, "alias analysis tells elements apart by their scale"),
    (&NUMBERING, &STRENGTH, "GVN would fold the addition of zero that widens a counter"),
    (&STRENGTH, &INCREMENTS, "the new counters have steps too"),
    (&NUMBERING, &DIVISION, "GVN knows the range of a quotient, but not of its expansion"),
    (&NUMBERING, &TEST_CHAINS, "GVN learns less from a joined test"),
    (&NUMBERING, &IF_CONVERSION, "GVN learns nothing from a select"),
    (&RETHREADING, &TAIL_MERGING, "threading would copy the merged blocks again"),
    (&NUMBERING, &SHORTCUTS, "a call can be merged only while it is one instruction"),
    (&REHOISTING, &SHORTCUTS, "a call can be hoisted only while it is one instruction"),
    (&NUMBERING, &COOKIES, "GVN assumes that no store overruns into a cookie"),
    (&BRANCHES, &COOKIES, "returns that share an epilog share its check"),
    (&SHORTCUTS, &FINAL_CFG, "shortcuts leave empty blocks"),
];

fn rows(pass: &Pass) -> Vec<usize> {
    (0..SCHEDULE.len()).filter(|&row| SCHEDULE[row].0.name == pass.name).collect()
}

#[test]
fn the_schedule_keeps_the_order_that_passes_need() {
    for (first, second, reason) in PREPARES {
        assert!(rows(first)[0] < rows(second)[0], "{} must run before {}: {reason}", first.name, second.name);
    }
    for (first, second, reason) in PRECEDES {
        let is_done = rows(first).into_iter().all(|row| row < rows(second)[0]);
        assert!(is_done, "{} must not run after {}: {reason}", first.name, second.name);
    }
    assert_eq!(rows(&LAYOUT), [SCHEDULE.len() - 1], "the back end takes the blocks in the order that layout leaves");
}

#[test]
fn every_pass_is_scheduled_and_documented() {
    let page = include_str!("../../../docs/internals/optimiser.md");
    for pass in PASSES {
        assert!(!rows(pass).is_empty(), "{} has no row in the schedule", pass.name);
        assert!(page.contains(&format!("\n| `{}` |", pass.name)), "the optimiser's page does not list {}", pass.name);
    }
}

/// `for (i = 0; i < n; i++) sum += object.field`, which makes the schedule repeat passes after inverting the loop.
const LOOP: &str = "
    function -> Integer(0) [is_profiled]
    b0:
        v0: Ref = Param(Integer(0))
        v1: I32 = Param(Integer(1))
        Jump b1(0, 0)
    b1(v2: I32, v3: I32):
        v4: I32 = Compare(Lt) v2, v1
        Branch v4 b2 b3
    b2:
        v5: I32 = Load { offset: 8, ty: I32 } v0 [may_fault] [field]
        v6: I32 = Binary(Add) v3, v5
        v7: I32 = Binary(Add) v2, 1
        Jump b1(v7, v6)
    b3:
        Return v3
";

/// What the passes publish for [`LOOP`], in order.
fn published(options: &Options) -> Vec<String> {
    let mut session = Session::optimizing(options, Target::named(TargetName::X64));
    let texts = RefCell::new(Vec::new());
    run_passes(&mut parse(LOOP).unwrap(), &mut session, &|_, text| texts.borrow_mut().push(text.to_owned())).unwrap();
    texts.into_inner()
}

fn passes_that_run(skip: &[&'static str]) -> Vec<String> {
    let options = Options { verify: true, dump: stage_names().collect(), skip: skip.to_vec(), ..Options::default() };
    published(&options).iter().map(|dump| dump.split(' ').nth(2).unwrap().to_owned()).collect()
}

#[test]
fn the_first_hash_that_differs_is_that_of_the_skipped_pass() {
    assert!(published(&Options::default()).is_empty());
    let hashes = |skip: &[_]| published(&Options { stage_hashes: true, skip: skip.to_vec(), ..Options::default() });
    for skipped in ["loops", "rehoisting"] {
        let (first, _) = hashes(&[]).into_iter().zip(hashes(&[skipped])).find(|(all, fewer)| all != fewer).unwrap();
        assert_eq!(first.split_once(' ').unwrap().0, skipped);
    }
    // The function has no division, so that pass changes nothing.
    assert_eq!(hashes(&[]), hashes(&["division"]));
}

#[test]
fn decisions_past_the_limit_are_refused() {
    let outcome = |limit| {
        let options = Options { verify: true, decision_limit: Some(limit), ..Options::default() };
        let mut session = Session::optimizing(&options, Target::named(TargetName::X64));
        let mut function = parse(LOOP).unwrap();
        run_passes(&mut function, &mut session, &|_, _| {}).unwrap();
        let mut asked = Vec::new();
        session.decisions.for_each_new(|decision| asked.push(decision.clone()));
        let last = asked.into_iter().take(limit as usize).next_back();
        (function.fingerprint(&function.order, &mut Default::default()), last)
    };
    let [none, inverted, hoisted, all] = [0, 1, 2, u32::MAX].map(outcome);
    assert_eq!(inverted.1.unwrap(), "inversion of the loop at b1");
    assert!(hoisted.1.unwrap().starts_with("hoist of v5 = Load"));
    assert!(none.0 != inverted.0 && inverted.0 != hoisted.0 && hoisted.0 == all.0);
}

#[test]
fn a_skipped_pass_runs_in_none_of_its_rows() {
    assert_eq!(passes_that_run(&[]).iter().filter(|&name| name == "ssa").count(), 2);
    for skipped in optional_pass_names() {
        assert!(passes_that_run(&[]).iter().any(|name| name == skipped), "{skipped} never ran");
        assert!(passes_that_run(&[skipped]).iter().all(|name| name != skipped), "{skipped} still ran");
    }
    assert!(passes_that_run(&["branches"]).iter().all(|name| name != "tail-merging"));
}

#[test]
fn a_panic_names_its_pass() {
    let options = Options::default();
    let mut session = Session::optimizing(&options, Target::named(TargetName::X64));
    let mut function = parse(LOOP).unwrap();
    function.blocks[Block::ENTRY].edges[0].target = Block(99);
    let outcome =
        catch_panic(&mut session, || "panicked".into(), |session| run_passes(&mut function, session, &|_, _| {}));
    assert!(matches!(outcome, Err(Error::Internal(message)) if message == "cfg panicked"));
}
