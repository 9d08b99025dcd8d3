//! Which callees are worth inlining.
//!
//! A callee is inlined if its estimated code is not much larger than the call that it replaces. "Much" grows with
//! what inlining is likely to unlock: constants that decide tests, structs that can be promoted, and loops. It shrinks
//! within a callee that has itself grown the code, so that a chain of them does not multiply it. With a profile it
//! also follows how often the call runs.
//!
//! Everything here is a pure function of facts about the call site and the callee, which `inline.rs` gathers.

use super::decision::Refusal;

/// Bytes of IL. A callee this small is an accessor or a wrapper.
const ALWAYS_INLINED: usize = 16;
/// So is one of this size that has no branch.
const ALWAYS_INLINED_IF_STRAIGHT: usize = 20;
const LARGEST_CANDIDATE: usize = 128;
const LARGEST_HOT_CANDIDATE: usize = 500;
const LARGEST_BURNING_CANDIDATE: usize = 1000;
const LARGEST_FORCED: usize = 8 << 10;
const VALUES_THAT_HALVE_WEIGHT: f32 = 400.0;
const DEEPEST: usize = 20;
/// The budget for a whole method, in bytes of inlinees' IL.
const BUDGET_BASE: usize = 6 << 10;
const BUDGET_PER_BYTE: usize = 20;
const LARGEST_BUDGET: usize = 200 << 10;

/// Bytes of machine code.
const CALL_SIZE: f32 = 6.0;
const ARGUMENT_SIZE: f32 = 3.0;
const STRUCT_ARGUMENT_SIZE: f32 = 8.0;

/// By how many times the code may grow.
const GROWTH: f32 = 3.5;
const GROWTH_IN_LOOP: f32 = 5.0;
const GROWTH_FOR_DECIDED_TEST: f32 = 2.0;
const GROWTH_FOR_CONSTANT: f32 = 1.0;
const GROWTH_FOR_ONLY_CONSTANTS: f32 = 2.0;
const GROWTH_FOR_VECTORS: f32 = 4.0;
const GROWTH_FOR_LOCAL_ADDRESS: f32 = 3.0;
const GROWTH_FOR_ENUMERATOR: f32 = 4.0;
const GROWTH_FOR_STRUCT: f32 = 1.0;
const GROWTH_FOR_KNOWN_CLASS: f32 = 1.0;
const GROWTH_FOR_LEAF: f32 = 1.5;
const GROWTH_FOR_TYPE_TEST: f32 = 3.0;
const GROWTH_FOR_GUARD: f32 = 2.0;
const GROWTH_FOR_NEW_OBJECT: f32 = 8.0;
/// A callee that takes all the growth that it is allowed leaves its own callees this much less.
const GROWTH_USED_UP: f32 = 0.35;
/// With no profile, the growth is halved once a method has about this many bytes of IL, its inlinees' included. A call
/// is a small part of the time of a large method, the more so if it is often skipped, and the passes cost more there.
const CROWDED_IF_SKIPPED: f32 = 360.0;
const CROWDED: f32 = 3000.0;
/// Methods up to this size have all the room.
const UNCROWDED: usize = 150;
/// The share of the growth for a callee with a loop, in whose time the call counts for little.
const SHARE_FOR_LOOP: f32 = 0.7;

/// The share of the usual growth that a method has room for, by its bytes of IL so far and the guessed weight of a call.
pub fn room(il_bytes: usize, weight: f32) -> f32 {
    let crowded = if weight < 1.0 { CROWDED_IF_SKIPPED * weight.max(0.25) } else { CROWDED };
    crowded / (crowded + il_bytes.saturating_sub(UNCROWDED) as f32)
}

pub fn budget(root_il_bytes: usize) -> isize {
    (BUDGET_BASE + BUDGET_PER_BYTE * root_il_bytes).min(LARGEST_BUDGET) as isize
}

/// The larger a method has grown, the less of its time one call takes, and the more the rest of the compile costs.
pub fn taper(weight: f32, values: usize) -> f32 {
    let size = values as f32 / VALUES_THAT_HALVE_WEIGHT;
    weight / (1.0 + size * size)
}

/// Whether the callee asks to be inlined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    None,
    Aggressive,
}

/// How often a call runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heat {
    /// It is on the way to a throw or in a handler, or the profile has hardly seen it.
    Rare,
    Cool,
    /// There is no profile.
    Unknown,
    Warm,
    /// It runs in most calls of the method.
    Hot,
    /// It runs many times in each.
    Burning,
}

impl Heat {
    /// For a measured weight.
    pub fn of(weight: f32) -> Self {
        match weight {
            ..0.02 => Self::Rare,
            ..0.15 => Self::Cool,
            ..0.4 => Self::Warm,
            ..4.0 => Self::Hot,
            _ => Self::Burning,
        }
    }

    /// The most bytes of IL of a callee that does not ask to be inlined.
    pub fn largest_candidate(self) -> usize {
        match self {
            Self::Burning => LARGEST_BURNING_CANDIDATE,
            Self::Hot => LARGEST_HOT_CANDIDATE,
            _ => LARGEST_CANDIDATE,
        }
    }

    fn growth_factor(self) -> f32 {
        match self {
            Self::Rare => 0.0,
            Self::Cool => 0.6,
            Self::Unknown => 1.0,
            Self::Warm => 1.5,
            Self::Hot => 3.0,
            Self::Burning => 4.0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct CalleeFacts {
    pub hint: Hint,
    pub il_bytes: usize,
    /// An estimate, in bytes of machine code.
    pub code_size: u32,
    pub calls: u32,
    pub has_branches: bool,
    pub has_loops: bool,
}

#[derive(Clone, Copy)]
pub struct SiteFacts {
    /// How many inlinees lie around it.
    pub depth: usize,
    /// The bytes of IL that may still be inlined into the method.
    pub budget: isize,
    /// The share of the usual growth that the inlinees around it have left.
    pub growth_share: f32,
    /// See [`room`].
    pub room: f32,
    pub heat: Heat,
}

/// What inlining at one site would unlock.
#[derive(Clone, Copy, Default)]
pub struct Benefits {
    pub scalar_arguments: u32,
    pub struct_arguments: u32,
    pub constant_arguments: u32,
    pub in_loop: bool,
    pub in_tail_position: bool,
    /// A constant argument meets a test in the callee.
    pub decides_test: bool,
    /// An argument is the address of a local, which could then be promoted.
    pub takes_local_address: bool,
    pub returns_struct: bool,
    /// It takes only `this` and returns a `bool`, as `MoveNext` does.
    pub is_test_of_this: bool,
    /// It takes a vector or belongs to a type of vectors, so most of its calls are single instructions.
    pub is_on_vectors: bool,
    /// An argument is a box, a token or a `Type` that would fold away.
    pub knows_class: bool,
    /// The callee is generic and tests types, which its instantiation tends to decide.
    pub decides_type_test: bool,
    /// The call was virtual, and its guard has been paid for.
    pub is_guarded: bool,
    /// An argument is an object or a delegate that the method has made, and that could then stay in the frame.
    pub takes_new_object: bool,
}

pub fn is_worth_scanning(il_bytes: usize, hint: Hint) -> bool {
    il_bytes <= if hint == Hint::Aggressive { LARGEST_FORCED } else { LARGEST_BURNING_CANDIDATE }
}

/// The limits that hold however profitable a callee is.
#[inline]
pub fn check_limits(site: &SiteFacts, callee: &CalleeFacts) -> Result<(), Refusal> {
    // Past the budget, accessors still go in, since each costs no more than its call.
    let is_accessor = callee.il_bytes <= ALWAYS_INLINED && callee.calls == 0;
    match () {
        _ if site.budget < callee.il_bytes as isize && !is_accessor => Err(Refusal::OverBudget),
        _ if site.depth >= DEEPEST => Err(Refusal::TooDeep),
        _ => Ok(()),
    }
}

/// If the callee is worth inlining, gives the share of the usual growth that is left for its own callees.
/// Most callees are decided by their size alone, so `benefits` is called only for the rest.
#[inline]
pub fn decide(site: &SiteFacts, callee: &CalleeFacts, benefits: impl FnOnce() -> Benefits) -> Result<f32, Refusal> {
    let largest_tiny = if callee.has_branches { ALWAYS_INLINED } else { ALWAYS_INLINED_IF_STRAIGHT };
    let is_tiny = callee.il_bytes <= largest_tiny && (site.heat != Heat::Rare || callee.calls <= 1);
    if callee.hint == Hint::Aggressive || is_tiny {
        return Ok(site.growth_share);
    }
    let allowed = allowed_size(site, callee, &benefits());
    let size = callee.code_size as f32;
    if size <= allowed {
        Ok(site.growth_share * (1.0 - GROWTH_USED_UP * size / allowed))
    } else {
        Err(Refusal::Unprofitable)
    }
}

/// The most machine code that may replace the call.
#[inline]
fn allowed_size(site: &SiteFacts, callee: &CalleeFacts, benefits: &Benefits) -> f32 {
    let call_size = CALL_SIZE
        + ARGUMENT_SIZE * benefits.scalar_arguments as f32
        + STRUCT_ARGUMENT_SIZE * benefits.struct_arguments as f32;
    if site.heat == Heat::Rare {
        return call_size;
    }
    let arguments = benefits.scalar_arguments + benefits.struct_arguments;
    let bonuses = [
        (benefits.in_loop && site.heat == Heat::Unknown || site.heat == Heat::Burning, GROWTH_IN_LOOP),
        (benefits.decides_test, GROWTH_FOR_DECIDED_TEST),
        (benefits.constant_arguments == arguments.max(1), GROWTH_FOR_ONLY_CONSTANTS),
        (benefits.constant_arguments > 0, GROWTH_FOR_CONSTANT),
        (benefits.is_on_vectors, GROWTH_FOR_VECTORS),
        (benefits.takes_local_address, GROWTH_FOR_LOCAL_ADDRESS),
        (benefits.takes_local_address && benefits.in_loop && benefits.is_test_of_this, GROWTH_FOR_ENUMERATOR),
        (benefits.struct_arguments > 0 || benefits.returns_struct, GROWTH_FOR_STRUCT),
        (benefits.knows_class, GROWTH_FOR_KNOWN_CLASS),
        (callee.calls == 0, GROWTH_FOR_LEAF),
        (benefits.decides_type_test, GROWTH_FOR_TYPE_TEST),
        (benefits.is_guarded, GROWTH_FOR_GUARD),
        (benefits.takes_new_object, GROWTH_FOR_NEW_OBJECT),
    ];
    let growth = GROWTH + bonuses.iter().filter(|(applies, _)| *applies).map(|(_, bonus)| bonus).sum::<f32>();
    // Nothing is live across a call in tail position, so inlining there crowds no register.
    let growth = if benefits.in_tail_position { growth } else { growth * site.growth_share };
    let growth = growth * site.room * if callee.has_loops && site.heat == Heat::Unknown { SHARE_FOR_LOOP } else { 1.0 };
    call_size * (growth * site.heat.growth_factor()).max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SITE: SiteFacts = SiteFacts { depth: 0, budget: 1000, growth_share: 1.0, room: 1.0, heat: Heat::Unknown };
    const MEDIUM: CalleeFacts =
        CalleeFacts { hint: Hint::None, il_bytes: 60, code_size: 40, calls: 1, has_branches: true, has_loops: false };

    #[test]
    fn a_loop_makes_room_for_a_larger_callee_unless_it_is_rare() {
        let in_loop = || Benefits { in_loop: true, ..Benefits::default() };
        assert_eq!(decide(&SITE, &MEDIUM, Benefits::default), Err(Refusal::Unprofitable));
        assert!(decide(&SITE, &MEDIUM, in_loop).is_ok_and(|share| share < SITE.growth_share));
        assert_eq!(decide(&SiteFacts { heat: Heat::Rare, ..SITE }, &MEDIUM, in_loop), Err(Refusal::Unprofitable));
    }

    #[test]
    fn a_profile_overrules_the_shape_of_the_code() {
        let at = |weight| SiteFacts { heat: Heat::of(weight), ..SITE };
        assert!(decide(&at(10.0), &MEDIUM, Benefits::default).is_ok());
        let in_loop = || Benefits { in_loop: true, ..Benefits::default() };
        assert_eq!(decide(&at(0.1), &MEDIUM, in_loop), Err(Refusal::Unprofitable));
    }

    #[test]
    fn a_large_method_has_no_room_for_a_call_that_is_often_skipped() {
        let leaf = CalleeFacts { code_size: 20, calls: 0, ..MEDIUM };
        let fits = |il_bytes, weight| {
            decide(&SiteFacts { room: room(il_bytes, weight), ..SITE }, &leaf, Benefits::default).is_ok()
        };
        assert_eq!([fits(100, 0.5), fits(1000, 0.5), fits(1000, 1.0)], [true, false, true]);
    }

    #[test]
    fn only_accessors_go_in_past_the_budget() {
        let spent = SiteFacts { budget: 0, ..SITE };
        let accessor = CalleeFacts { il_bytes: 7, calls: 0, ..MEDIUM };
        assert_eq!(check_limits(&spent, &accessor), Ok(()));
        assert_eq!(check_limits(&spent, &CalleeFacts { hint: Hint::Aggressive, ..MEDIUM }), Err(Refusal::OverBudget));
        assert_eq!(check_limits(&SiteFacts { depth: DEEPEST, ..spent }, &accessor), Err(Refusal::TooDeep));
    }
}
