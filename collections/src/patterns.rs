//! Method patterns as `JitDisasm` reads them: `[Class:]Method[(signature)]`, separated by spaces, with `*` and `?`.

use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatch;

/// A list of patterns, of which a method must match one.
#[derive(Clone, Debug)]
pub struct MethodPatterns(Vec<String>);

impl MethodPatterns {
    /// Whether the method named like `Ns.Type[int]:Method[long](int):long:this` matches.
    pub fn matches(&self, name: &str) -> bool {
        let name = MethodName::split(name);
        self.0.iter().any(|pattern| name.matches(pattern))
    }

    /// The same, or whether the C# compiler made it of a method that matches: a lambda, a local function, or the state
    /// machine of an iterator or an `async` method. Their names do not tell which overload or instantiation they are of.
    pub fn matches_with_parts(&self, name: &str) -> bool {
        let is_origin = |origin: String| {
            let origin = MethodName::split(&origin);
            self.0.iter().any(|pattern| origin.matches(&definition_of(pattern)))
        };
        self.matches(name) || origin_of(name).is_some_and(is_origin)
    }

    /// The same patterns, for a search after which each must have matched something.
    pub fn unmatched(&self) -> UnmatchedPatterns<'_> {
        UnmatchedPatterns { all: self, rest: self.0.clone() }
    }
}

/// Patterns that remember which of them have matched no name yet.
pub struct UnmatchedPatterns<'a> {
    all: &'a MethodPatterns,
    rest: Vec<String>,
}

impl UnmatchedPatterns<'_> {
    /// As [`MethodPatterns::matches`].
    pub fn matches(&mut self, name: &str) -> bool {
        let is_match = self.all.matches(name);
        if is_match {
            self.rest.retain(|pattern| !MethodName::split(name).matches(pattern));
        }
        is_match
    }

    /// Those that matched nothing, if there are any.
    pub fn rest(self) -> Option<MethodPatterns> {
        (!self.rest.is_empty()).then_some(MethodPatterns(self.rest))
    }
}

impl FromStr for MethodPatterns {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let patterns: Vec<_> = text.split_whitespace().map(|pattern| pattern.replace("::", ":")).collect();
        if patterns.is_empty() { Err("the pattern is empty".into()) } else { Ok(Self(patterns)) }
    }
}

impl fmt::Display for MethodPatterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}

/// The three parts of a method's name, or of a pattern.
struct MethodName<'a> {
    class: Option<&'a str>,
    method: &'a str,
    /// From the opening parenthesis on.
    signature: Option<&'a str>,
}

impl<'a> MethodName<'a> {
    fn split(text: &'a str) -> Self {
        let (class, rest) = match text.split_once(':') {
            Some((class, rest)) if !class.contains('(') => (Some(class), rest),
            _ => (None, text),
        };
        let (method, signature) = rest.find('(').map_or((rest, None), |at| (&rest[..at], Some(&rest[at..])));
        Self { class, method, signature }
    }

    /// Parts that the pattern leaves out match anything: the class, its namespace, type arguments, the signature
    /// and the return type.
    fn matches(&self, pattern: &str) -> bool {
        let pattern = MethodName::split(pattern);
        let class = self.class.unwrap_or_default();
        let signature = self.signature.unwrap_or_default();
        let parameters = signature.rfind(')').map_or(signature, |end| &signature[..=end]);
        matches_generic(pattern.method, self.method)
            && pattern.class.is_none_or(|p| matches_generic(p, class) || matches_generic(p, without_namespace(class)))
            && pattern.signature.is_none_or(|p| {
                [signature, signature.trim_end_matches(":this"), parameters].iter().any(|text| glob(p, text))
            })
    }
}

/// `App:Run` for `App+<>c:<Run>b__0_0()` and for `App+<Run>d__3:MoveNext()`.
fn origin_of(name: &str) -> Option<String> {
    let MethodName { class, method, .. } = MethodName::split(name);
    let (outer, nested) = class?.split_once("+<").unwrap_or((class?, ""));
    let innermost = nested.rsplit("+<").next()?;
    let inner = method.strip_prefix('<').unwrap_or(innermost).trim_start_matches('<');
    let (origin, _) = inner.split_once('>').filter(|(origin, _)| !origin.is_empty())?;
    Some(format!("{outer}:{origin}"))
}

/// `pattern` without its type arguments and its signature.
fn definition_of(pattern: &str) -> String {
    let MethodName { class, method, .. } = MethodName::split(pattern);
    format!("{}:{}", class.map_or("*", without_type_arguments), without_type_arguments(method))
}

fn matches_generic(pattern: &str, name: &str) -> bool {
    glob(pattern, name) || glob(pattern, without_type_arguments(name))
}

fn without_type_arguments(name: &str) -> &str {
    name.split('[').next().unwrap_or(name)
}

fn without_namespace(class: &str) -> &str {
    without_type_arguments(class).rfind('.').map_or(class, |dot| &class[dot + 1..])
}

fn glob(pattern: &str, text: &str) -> bool {
    WildMatch::new(pattern).matches(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "System.Span`1[System.Int32]:Slice[long](int,int):System.Span`1[int]:this";

    fn matches(pattern: &str) -> bool {
        pattern.parse::<MethodPatterns>().unwrap().matches(NAME)
    }

    #[test]
    fn parts_left_out_match_anything() {
        for pattern in [
            NAME,
            "*",
            "Slice",
            "Sl?c*",
            "Slice[long]",
            "Other Slice",
            "System.Span`1:Slice",
            "Span`1::Slice",
            "*Span*:*",
            "Slice(int,int)",
            "Slice(int,*)",
        ] {
            assert!(matches(pattern), "{pattern}");
        }
    }

    #[test]
    fn parts_given_must_match_whole() {
        for pattern in ["Slic", "slice", "Span:Slice", "Slice(int)", "Slice[int]", "*Span*", "Int32]:Slice"] {
            assert!(!matches(pattern), "{pattern}");
        }
    }

    #[test]
    fn a_method_has_the_parts_that_the_compiler_made_of_it() {
        let patterns: MethodPatterns = "App:Run".parse().unwrap();
        for part in [
            "App+<>c:<Run>b__0_0()",
            "App+<Run>d__3:MoveNext():this",
            "App:<Run>g__Local|0_0()",
            "App+<>c+<<Run>b__0_0>d:MoveNext()",
        ] {
            assert!(patterns.matches_with_parts(part), "{part}");
        }
        for other in ["App+<>c:.cctor()", "App+<RunAll>d__3:MoveNext():this", "Other:<Run>g__Local|0_0()"] {
            assert!(!patterns.matches_with_parts(other), "{other}");
        }
    }

    #[test]
    fn a_signature_or_type_arguments_lose_no_part() {
        let part = "App`1+<Run>d__3`1[int,long]:MoveNext():this";
        for pattern in ["Run(int)", "App`1:Run(*)", "App`1[int]:Run[long](int):System.Threading.Tasks.Task:this"] {
            assert!(pattern.parse::<MethodPatterns>().unwrap().matches_with_parts(part), "{pattern}");
        }
        assert!(!"App`1:Walk(int)".parse::<MethodPatterns>().unwrap().matches_with_parts(part));
    }

    #[test]
    fn many_stars_stay_quick() {
        assert!(!glob(&format!("{}b", "*a".repeat(200)), &"a".repeat(2000)));
    }
}
