//! The parts of a rule, and how each is spelled.

use std::fmt;
use std::str::FromStr;

use crate::{FindingKind, Gap, Metric, Sides};

/// A rule that cannot be understood.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RuleError(pub(super) String);

/// What a rule is applied to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Total,
    EachCollection,
    /// One collection, for which this takes the place of `EachCollection`.
    Collection(String),
    EachMethod,
    /// Each method that matches this pattern, for which this takes the place of `EachMethod`.
    Methods(String),
    /// The same methods, in one build. The limit is on the value, and not on its change.
    Required(String),
}

impl Scope {
    pub(super) fn pattern(&self) -> Option<&str> {
        if let Self::Methods(pattern) | Self::Required(pattern) = self { Some(pattern) } else { None }
    }
}

/// What a rule limits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Quantity {
    Metric(Metric),
    /// A counter that the JIT reports.
    Counter(String),
    CompileTime,
    /// How much went unmeasured in one way.
    Gap(Gap),
    /// How many findings there are of one kind.
    Findings(FindingKind),
    FindingsInLoops(FindingKind),
}

const FINDINGS_PREFIX: &str = "findings.";
const LOOP_FINDINGS_PREFIX: &str = "findings_in_loops.";

const COUNTER_PREFIX: &str = "counters.";

impl Quantity {
    /// Whether a site of `kind` adds to it.
    pub fn counts(&self, kind: FindingKind, in_loop: bool) -> bool {
        match *self {
            Self::Findings(own) => kind == own,
            Self::FindingsInLoops(own) => kind == own && in_loop,
            Self::Metric(Metric::Allocations) => kind.allocates(),
            Self::Metric(Metric::RangeChecks) => kind == FindingKind::RangeCheck,
            Self::Metric(Metric::IndirectCalls) => kind == FindingKind::IndirectCall,
            _ => false,
        }
    }

    /// Whether it counts sites, in callees too.
    pub fn follows_calls(&self) -> bool {
        FindingKind::ALL.into_iter().any(|kind| self.counts(kind, true))
    }

    pub fn finding_kind(&self) -> Option<FindingKind> {
        if let Self::Findings(kind) | Self::FindingsInLoops(kind) = *self { Some(kind) } else { None }
    }

    fn fixed() -> impl Iterator<Item = Self> {
        Metric::ALL
            .into_iter()
            .chain(Metric::EXECUTED)
            .map(Self::Metric)
            .chain([Self::CompileTime])
            .chain(Gap::ALL.map(Self::Gap))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Metric(metric) => metric.key(),
            Self::Counter(name) => return write!(f, "{COUNTER_PREFIX}{name}"),
            Self::Findings(kind) => return write!(f, "{FINDINGS_PREFIX}{}", kind.key()),
            Self::FindingsInLoops(kind) => return write!(f, "{LOOP_FINDINGS_PREFIX}{}", kind.key()),
            Self::CompileTime => "compile_time",
            Self::Gap(gap) => gap.key(),
        })
    }
}

impl FromStr for Quantity {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let text = text.trim();
        if let Some(name) = text.strip_prefix(COUNTER_PREFIX) {
            return Ok(Self::Counter(name.into()));
        }
        let key = text.to_lowercase().replace('-', "_");
        if let Some(kind) = key.strip_prefix(FINDINGS_PREFIX) {
            return finding_kind(kind).map(Self::Findings);
        } else if let Some(kind) = key.strip_prefix(LOOP_FINDINGS_PREFIX) {
            return finding_kind(kind).map(Self::FindingsInLoops);
        }
        Self::fixed().find(|quantity| quantity.to_string() == key).ok_or_else(|| {
            let known = Vec::from_iter(Self::fixed().map(|quantity| quantity.to_string())).join(", ");
            let families = format!("{FINDINGS_PREFIX}KIND, {LOOP_FINDINGS_PREFIX}KIND or {COUNTER_PREFIX}NAME");
            RuleError(format!("unknown metric {text:?}; choose from {known}, {families}"))
        })
    }
}

fn finding_kind(key: &str) -> Result<FindingKind, RuleError> {
    FindingKind::ALL.into_iter().find(|kind| kind.key() == key).ok_or_else(|| {
        let known = FindingKind::ALL.map(FindingKind::key).join(", ");
        RuleError(format!("unknown kind of finding {key:?}; choose from {known}"))
    })
}

/// How far a quantity may go: `+2%`, `+64`, or `+2% or +64` to allow whichever is more.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Limit {
    pub percent: Option<f64>,
    pub amount: Option<i64>,
}

impl Limit {
    pub fn allows(self, percent: f64, amount: i64) -> bool {
        self.percent.is_some_and(|limit| percent <= limit) || self.amount.is_some_and(|limit| amount <= limit)
    }

    pub fn allows_change(self, values: Sides<u64>) -> bool {
        self.allows(values.percent(), values.delta())
    }

    /// `plus` is what stands before a number that is not negative.
    fn spell(self, plus: &str) -> String {
        let sign = |negative: bool| if negative { "" } else { plus };
        let percent = self.percent.map(|limit| format!("{}{limit}%", sign(limit.is_sign_negative())));
        let amount = self.amount.map(|limit| format!("{}{limit}", sign(limit < 0)));
        percent.into_iter().chain(amount).collect::<Vec<_>>().join(" or ")
    }
}

impl FromStr for Limit {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let mut limit = Self::default();
        for part in text.split("or").map(str::trim) {
            let understood = match part.strip_suffix('%') {
                Some(number) => {
                    let percent = number.trim_end().parse().ok().filter(|percent: &f64| percent.is_finite());
                    percent.is_some_and(|percent| limit.percent.replace(percent).is_none())
                }
                None => part.parse().is_ok_and(|amount| limit.amount.replace(amount).is_none()),
            };
            if !understood {
                let advice = "write a percentage such as +0.5%, a whole amount such as +64, or \"+0.5% or +64\"";
                return Err(RuleError(format!("{text:?} is not a limit; {advice}")));
            }
        }
        Ok(limit)
    }
}

/// `METRIC=LIMIT`, as `--max` takes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    quantity: Quantity,
    limit: Limit,
}

impl Bound {
    pub(super) fn new(quantity: &str, limit: &str) -> Result<Self, RuleError> {
        let quantity: Quantity = quantity.parse()?;
        let limit: Limit = limit.parse()?;
        if quantity == Quantity::Gap(Gap::UnreadFile) && limit.percent.is_some() {
            return Err(RuleError(format!("{quantity} takes a number of files, such as 1")));
        }
        if quantity.finding_kind().is_some() && (limit.percent.is_some() || limit.amount < Some(0)) {
            return Err(RuleError(format!("{quantity} takes a number of findings, such as 0")));
        }
        let needs_percent = matches!(quantity, Quantity::CompileTime | Quantity::Gap(Gap::Missed));
        if needs_percent && limit.amount.is_some_and(|amount| amount != 0) {
            return Err(RuleError(format!("{quantity} takes a percentage, such as 1%")));
        }
        let limit = if needs_percent { Limit { percent: limit.percent.or(Some(0.0)), amount: None } } else { limit };
        Ok(Self { quantity, limit })
    }
}

impl FromStr for Bound {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let expected = || RuleError("expected METRIC=LIMIT, such as code_bytes=+0.5%".into());
        let (quantity, limit) = text.split_once('=').ok_or_else(expected)?;
        Self::new(quantity, limit)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rule {
    pub scope: Scope,
    pub quantity: Quantity,
    pub limit: Limit,
}

impl Rule {
    pub fn new(scope: Scope, Bound { quantity, limit }: Bound) -> Result<Self, RuleError> {
        let kind = quantity.finding_kind();
        match (&scope, &quantity) {
            (Scope::Required(_), _) if limit.percent.is_some() || limit.amount < Some(0) => {
                return Err(RuleError(format!("a contract has no base, so {quantity} takes a number, such as 0")));
            }
            (Scope::Required(_), _) if kind.is_some_and(FindingKind::is_a_change) => {
                return Err(RuleError(format!("{quantity} needs a base, so it cannot be part of a contract")));
            }
            (Scope::Total, _) | (_, Quantity::Metric(_)) => {}
            (Scope::EachCollection | Scope::Collection(_), _) if kind.is_some() => {
                return Err(RuleError(format!("{quantity} cannot be limited per collection")));
            }
            _ if kind.is_some() => {}
            (Scope::EachMethod | Scope::Methods(_) | Scope::Required(_), _) => {
                return Err(RuleError(format!("{quantity} cannot be limited per method")));
            }
            (_, Quantity::CompileTime) => return Err(RuleError(format!("{quantity} can be limited in total only"))),
            _ => {}
        }
        Ok(Self { scope, quantity, limit })
    }

    pub fn spell_limit(&self) -> String {
        let is_absolute = matches!(self.quantity, Quantity::Gap(_)) || matches!(self.scope, Scope::Required(_));
        self.limit.spell(if is_absolute { "" } else { "+" })
    }
}

/// A written reason for going over limits. It excuses only what it names, and each further part narrows that.
#[derive(Clone, Debug, PartialEq)]
pub struct Acceptance {
    pub(super) reason: String,
    pub(super) quantity: Option<Quantity>,
    pub(super) collection: Option<String>,
    /// A JitDisasm pattern.
    pub(super) method: Option<String>,
    /// A larger excess is not excused, so that an old acceptance cannot hide a new regression.
    pub(super) up_to: Option<Limit>,
}

impl Acceptance {
    pub(super) fn new(quantity: Option<&str>, reason: &str) -> Result<Self, RuleError> {
        if reason.trim().is_empty() {
            return Err(RuleError("accepting a change takes a written reason".into()));
        }
        let quantity = quantity.map(str::parse).transpose()?;
        Ok(Self { reason: reason.trim().into(), quantity, collection: None, method: None, up_to: None })
    }

    pub(super) fn names_nothing(&self) -> bool {
        self.quantity.is_none() && self.collection.is_none() && self.method.is_none()
    }

    /// Naming only a method or a collection accepts that its code changed, and not that it went unmeasured.
    pub(super) fn concerns(&self, quantity: &Quantity) -> bool {
        match &self.quantity {
            Some(named) => named == quantity,
            None => !self.names_nothing() && !matches!(quantity, Quantity::Gap(_)),
        }
    }
}

/// `METRIC=REASON` or `METRIC: REASON`, as `--accept` takes it. Any other text is a reason that names nothing.
impl FromStr for Acceptance {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let is_word = |word: &str| !word.trim().contains(' ');
        match (text.split_once(':'), text.split_once('=')) {
            (Some((word, reason)), _) if !word.contains('=') && word.parse::<Quantity>().is_ok() => {
                Self::new(Some(word), reason)
            }
            // A single word before `=` was meant as a metric, so a mistyped one is an error.
            (_, Some((word, reason))) if is_word(word) => Self::new(Some(word), reason),
            _ => Self::new(None, text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(limit: &str, base: u64, diff: u64) -> bool {
        limit.parse::<Limit>().unwrap().allows_change(Sides::new(base, diff))
    }

    #[test]
    fn a_limit_includes_its_own_value() {
        assert!(allows("+0.1%", 1000, 1001) && !allows("+0.1%", 1000, 1002));
        assert!(allows("+0%", 1000, 1000) && !allows("+0%", 1_000_000_000, 1_000_000_001));
        assert!(allows("+8", 10, 18) && !allows("8", 10, 19));
        assert!(allows("-1 %", 100, 99) && !allows("-1%", 100, 100));
    }

    #[test]
    fn growth_from_nothing_breaks_every_percentage() {
        assert!(!allows("+1000%", 0, 1) && allows("+1000% or +1", 0, 1) && allows("+0%", 0, 0));
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        for text in ["code_bytes", "code_bytes=", "code_bytes=0.5", "code_bytes=1,5%", "code_bytes=1% or 2%"] {
            assert!(text.parse::<Bound>().is_err(), "{text}");
        }
        for text in ["code_bytes=nan%", "code_bytes=inf%", "size=+1%", "miss_rate=1", "unread_files=1%"] {
            assert!(text.parse::<Bound>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_acceptance_needs_a_reason_and_a_real_metric() {
        assert!(["", " ", "code_bytes=", "code_byts=why"].iter().all(|text| text.parse::<Acceptance>().is_err()));
        let named = |text: &str| text.parse::<Acceptance>().unwrap().quantity.map(|quantity| quantity.to_string());
        assert_eq!([named("we now set Unroll=1"), named("note: unrolled")], [None, None]);
        assert_eq!(named("code_bytes: Unroll=1").unwrap(), "code_bytes");
        assert_eq!(named("counters.Spills=see: the design").unwrap(), "counters.Spills");
    }
}
