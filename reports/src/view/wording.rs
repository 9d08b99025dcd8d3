//! Findings as sentences, with names as short as their author writes them.

use crate::{FindingKind, Site, Tense};

/// What `method` does at `site`.
pub fn sentence(method: &str, site: &Site, tense: Tense) -> String {
    let method = short_method(method);
    let in_loop = if site.in_loop { " in a loop" } else { "" };
    let callee = || short_method(&site.subject);
    let mut text = match (site.kind, tense) {
        (FindingKind::IndirectCall, Tense::Unseen) => format!("{method} {}, whose target cannot be seen", act(site)),
        (_, Tense::Unseen) => format!("{method} calls {}, whose code cannot be seen", callee()),
        (FindingKind::NotInlined, Tense::Present) => format!("{} is not inlined into {method}{in_loop}", callee()),
        (FindingKind::NotInlined, Tense::New) => format!("{} is no longer inlined into {method}{in_loop}", callee()),
        (FindingKind::NotInlined, Tense::Gone) => format!("{} is now inlined into {method}{in_loop}", callee()),
        (_, Tense::Present) => format!("{method} {}{in_loop}", act(site)),
        (_, Tense::New) => format!("{method} now {}{in_loop}", act(site)),
        (_, Tense::Gone) => format!("{method} no longer {}{in_loop}", act(site)),
    };
    if !site.via.is_empty() {
        let chain: Vec<_> = site.via.iter().map(|step| short_method(&step.method)).collect();
        text += &format!(", through {}", chain.join(" > "));
    }
    text.extend(
        site.reason.iter().filter(|_| !matches!(tense, Tense::Gone | Tense::Unseen)).flat_map(|why| [": ", why]),
    );
    text
}

fn act(Site { kind, subject, .. }: &Site) -> String {
    use FindingKind::*;
    let is_known = !subject.is_empty();
    match kind {
        Allocation if is_known => format!("allocates {}", short_type(subject)),
        Allocation => "allocates an object".into(),
        Box => format!("boxes {}", if is_known { short_type(subject) } else { "a value".into() }),
        Closure => "allocates a closure".into(),
        CaughtException if subject == "System.Object" => "catches any exception".into(),
        CaughtException => format!("catches {}", short_type(subject)),
        RangeCheck => "has a range check".into(),
        OverflowCheck => "checks for overflow".into(),
        IndirectCall if is_known => format!("calls {} indirectly", short_method(subject)),
        IndirectCall => "makes an indirect call".into(),
        Call | NotInlined if is_known => format!("calls {}", short_method(subject)),
        Call | NotInlined => "makes a call".into(),
        StructCopy if is_known => format!("copies {subject} of a struct"),
        StructCopy => "copies a struct".into(),
        ClassInit if is_known => format!("checks that {} is initialised", short_type(subject)),
        ClassInit => "checks that a class is initialised".into(),
        Division => format!("divides with {subject}"),
        Atomic => format!("executes {subject}"),
        UnfoldedStatic => format!("loads {}", short_method(subject)),
        NestedLoop => "has another loop".into(),
        NotOptimised => "runs unoptimised".into(),
        LostVectors | Constant => format!("uses {subject}"),
    }
}

/// `Type<int>.Method`, of ``Ns.Type`1[int]:Method(long):int:this``.
pub fn short_method(name: &str) -> String {
    let name = name.split('(').next().unwrap_or(name);
    match name.split_once(':') {
        Some((class, member)) if member.starts_with('.') => format!("{}{member}", short_type(class)),
        Some((class, member)) => format!("{}.{}", short_type(class), short_type(member)),
        None => name.into(),
    }
}

/// `List<String>[]`, of ``System.Collections.Generic.List`1[System.String][]``.
fn short_type(name: &str) -> String {
    let mut short = String::new();
    let mut closers = Vec::new();
    let mut rest = name;
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.find(['[', ']', ',', '+']).unwrap_or(rest.len()));
        let word = if word.starts_with('<') { word } else { word.rsplit('.').next().unwrap_or(word) };
        short += word.split('`').next().unwrap_or(word);
        let (mark, after) = after.split_at(after.len().min(1));
        short += match mark {
            "[" if after.starts_with([']', ',']) => {
                closers.push("]");
                "["
            }
            "[" => {
                closers.push(">");
                "<"
            }
            "]" => closers.pop().unwrap_or(mark),
            "+" => ".",
            _ => mark,
        };
        rest = after;
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_shortened_to_what_the_source_says() {
        for (name, expected) in [
            ("P.Gen:Map[P.Twice](System.ReadOnlySpan`1[int]):int", "Gen.Map<Twice>"),
            ("A.B`2+C[System.String[,],A.D`1[int][]]:.ctor():this", "B.C<String[,],D<int>[]>.ctor"),
            ("A.B+<>c:<Run>b__0(int)", "B.<>c.<Run>b__0"),
            ("CORINFO_HELP_ISINSTANCEOFCLASS", "CORINFO_HELP_ISINSTANCEOFCLASS"),
        ] {
            assert_eq!(short_method(name), expected);
        }
    }
}
