//! Takes methods' names apart, and removes the numbers that compilers put in generated ones.
//!
//! A lambda is `<Outer>b__6_0`: the first lambda in the type's member number 6. Adding any member above it renames it,
//! along with closures, local functions, state machines and their fields. Those are not changes to the code.

use jit_reports::{list_items, source_name};

/// Stands for the numbers that were removed.
const ERASED: char = '#';

/// The kinds of C# name, `<...>K__suffix`, that end in ordinals. Others, such as `<>y__InlineArray3`, mean their digits.
const NUMBERED_KINDS: &[u8] = b"bcdfgopsuE5789";

/// The length of the checksum of its source's path that names a `file` type.
const CHECKSUM_DIGITS: usize = 64;

/// What comes before the ordinals or line numbers in the names from the Visual Basic and F# compilers.
const OTHER_MARKERS: [&str; 3] = ["$__", "$StateMachine_", "@"];

/// The parts of `Ns.Class[int]:Method[long](int):long`, without ordinals.
pub struct MethodName {
    pub class: String,
    pub method: String,
    /// The class's and the method's.
    pub type_arguments: [String; 2],
    /// What follows the opening parenthesis.
    pub signature: String,
}

impl MethodName {
    pub fn of(name: &str) -> Self {
        fn split(text: &str, at: char) -> (&str, &str) {
            text.split_once(at).unwrap_or((text, ""))
        }
        let name = without_ordinals(name);
        let (class, rest) = name.split_once(':').unwrap_or(("", &name));
        let (method, signature) = split(rest, '(');
        let (class, of_class) = split(class, '[');
        let (method, of_method) = split(method, '[');
        let type_arguments = [of_class.into(), of_method.into()];
        Self { class: class.into(), method: method.into(), type_arguments, signature: signature.into() }
    }

    /// What all instantiations and overloads have in common.
    pub fn definition(self) -> (String, String) {
        (self.class, self.method)
    }

    pub fn has_parameters(&self) -> bool {
        !self.signature.is_empty() && !self.signature.starts_with(')')
    }
}

/// `Class:member`, with no type arguments, signature or ordinals: what a mention in IL and a symbol in code share.
pub fn member(name: &str) -> String {
    without_ordinals(&source_name(name))
}

/// Whether the name that some IL has is that of `subject`, a type or a method, or of that type's constructor.
pub fn is_about(mention: &str, subject: &str) -> bool {
    let mention = source_name(mention);
    !subject.is_empty() && [&mention, mention.trim_end_matches(":.ctor")].contains(&source_name(subject).as_str())
}

/// A method's name without its class, and without the interface that an explicit implementation has before it.
pub fn own_name(name: &str) -> String {
    member(name).rsplit([':', '.']).next().unwrap_or_default().to_owned()
}

/// The method that holds the body of an iterator or an `async` method, if `name` is the iterator's class or constructor,
/// or the framework's method that starts the state machine.
pub fn state_machine_body(name: &str) -> Option<String> {
    let source = source_name(name);
    let class = if source.starts_with("System.Runtime.CompilerServices.") && source.ends_with(":Start") {
        type_arguments(name).last()?
    } else {
        let class = source.trim_end_matches(":.ctor");
        name.split(':').next().filter(|_| is_state_machine(class) && !class.contains(':'))?
    };
    Some(format!("{class}:MoveNext()"))
}

/// Whether C# made the method of a lambda, of a local function, or of the body of an iterator or an `async` method.
pub fn is_generated(name: &str) -> bool {
    let name = source_name(name);
    let (class, method) = name.split_once(':').unwrap_or(("", &name));
    method.contains(">b__") || method.contains(">g__") || method == "MoveNext" && is_state_machine(class)
}

pub fn is_lambda(name: &str) -> bool {
    source_name(name).split_once(':').is_some_and(|(_, method)| method.contains(">b__"))
}

/// That of a lambda or a local function has no number.
fn is_state_machine(class: &str) -> bool {
    class.contains(">d__") || class.contains(">d`") || class.ends_with(">d")
}

/// The types of the parameters in a method's name.
pub fn parameters(name: &str) -> impl Iterator<Item = &str> {
    list_items(name.split(['(', ')']).nth(1).unwrap_or_default())
}

/// The class's type arguments in a method's name, and then the method's own.
pub fn type_arguments(name: &str) -> impl Iterator<Item = &str> {
    let parts = name.split('(').next().unwrap_or_default().split(':');
    parts.filter_map(|part| part.split_once('[')?.1.strip_suffix(']')).flat_map(list_items)
}

/// `text` with the numbers of each generated name in it replaced by `#`.
pub fn without_ordinals(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'<' | b'>' | b'$' | b'@')) {
        let (kept, erased) = ordinals(&rest[at..]).filter(|&(_, erased)| erased > 0).unwrap_or((1, 0));
        result += &rest[..at + kept];
        result.extend((erased > 0).then_some(ERASED));
        rest = &rest[at + kept + erased..];
    }
    result + rest
}

/// If `text` starts at a generated name's marker: how many bytes lie before its ordinals, and how many they take.
fn ordinals(text: &str) -> Option<(usize, usize)> {
    let run = |from: usize, belongs: fn(&u8) -> bool| text.as_bytes()[from..].iter().take_while(|b| belongs(b)).count();
    match text.as_bytes() {
        [b'>', b'F', ..] if run(2, u8::is_ascii_hexdigit) == CHECKSUM_DIGITS => Some((2, CHECKSUM_DIGITS)),
        [b'>', kind, b'_', b'_', ..] if NUMBERED_KINDS.contains(kind) => {
            let length = run(4, |&byte| byte.is_ascii_alphanumeric() || b"_|".contains(&byte) || !byte.is_ascii());
            let stem = text[4..4 + length].trim_end_matches(|c: char| c.is_ascii_digit() || c == '_').len();
            Some((4 + stem, length - stem))
        }
        // The field that caches a method group's delegate, `<0>__Method`.
        [b'<', ..] => Some((1, run(1, u8::is_ascii_digit))).filter(|(_, digits)| text[1 + digits..].starts_with(">__")),
        _ => {
            let marker = OTHER_MARKERS.iter().find(|marker| text.starts_with(**marker))?;
            Some((marker.len(), run(marker.len(), |&byte| byte.is_ascii_digit() || byte == b'-')))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_names_lose_their_ordinals() {
        let file_type = format!("<Parser>F{}__Helper:Run()", "A1".repeat(32));
        for (name, expected) in [
            ("App+<>c:<Sum2>b__16_0(int):int:this", "App+<>c:<Sum2>b__#(int):int:this"),
            ("App+<>c__DisplayClass3_0`1[int]:<Run>b__1()", "App+<>c__DisplayClass#`1[int]:<Run>b__#()"),
            ("App:<Run>g__Größe2|3_1(byref)", "App:<Run>g__Größe2|#(byref)"),
            ("App+<<Main>$>d__0:MoveNext()", "App+<<Main>$>d__#:MoveNext()"),
            ("mov rax, [App+<>c:<>9__6_0]  ; <0>__Parse", "mov rax, [App+<>c:<>9__#]  ; <#>__Parse"),
            (&file_type, "<Parser>F#__Helper:Run()"),
            ("Lib+total@12-3:Invoke(int)", "Lib+total@#:Invoke(int)"),
            ("Lib+_Closure$__4-0:_Lambda$__1()", "Lib+_Closure$__#:_Lambda$__#()"),
        ] {
            assert_eq!(without_ordinals(name), expected);
        }
    }

    #[test]
    fn a_state_machine_leads_to_its_body() {
        let start =
            "System.Runtime.CompilerServices.AsyncTaskMethodBuilder`1[int]:Start[A+<F>d__1`1[long]](byref):this";
        assert_eq!(state_machine_body(start).as_deref(), Some("A+<F>d__1`1[long]:MoveNext()"));
        for name in ["A+<F>d__1", "A+<F>d__1:.ctor"] {
            assert_eq!(state_machine_body(name).as_deref(), Some("A+<F>d__1:MoveNext()"));
        }
        for name in ["A:Start[A+<F>d__1](byref)", "Box`1[A+<F>d__1]", "A+<F>d__1:Dispose"] {
            assert_eq!(state_machine_body(name), None);
        }
    }

    #[test]
    fn other_numbers_stay() {
        for text in
            ["App:Sum2(Vector128`1[int])", "<>y__InlineArray3`1", "<X1>k__BackingField", "[reloc @RWD08]", "<1>"]
        {
            assert_eq!(without_ordinals(text), text);
        }
    }
}
