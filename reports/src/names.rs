//! What methods' names tell: a shorter name, and when two are instantiations of one method of the source.

/// The class and the method of a name such as ``List`1[int]:Add(int):this``, without type arguments or signature.
pub fn source_name(name: &str) -> String {
    let mut source = String::with_capacity(name.len());
    source.extend(stem(name));
    source
}

/// The class alone, as in ``System.Collections.Generic.List`1``.
pub fn type_name(name: &str) -> String {
    stem(name).take_while(|&character| character != ':').collect()
}

/// The class and the method without the namespace, as in ``List`1:Add``.
pub fn short_name(name: &str) -> String {
    let mut short = source_name(name);
    let class = short.find([':', '+']).unwrap_or(0);
    short.drain(..short[..class].rfind('.').map_or(0, |dot| dot + 1));
    short
}

fn stem(name: &str) -> impl Iterator<Item = char> {
    let mut depth = 0_u32;
    name.chars().take_while(|&character| character != '(').filter(move |&character| {
        let was_outside = depth == 0;
        match character {
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_outside && depth == 0
    })
}

/// Overloads stay apart: the two may differ only in parameters that mention their type arguments.
pub fn are_instantiations_of_one_method(first: &str, second: &str) -> bool {
    if !stem(first).eq(stem(second)) {
        return false;
    }
    let [first, second] = [first, second].map(Parts::of);
    let agree =
        |(old, new): (&&str, &&str)| old == new || (first.mentions_argument(old) && second.mentions_argument(new));
    first.type_arguments != second.type_arguments
        && first.parameters.len() == second.parameters.len()
        && first.parameters.iter().zip(&second.parameters).all(agree)
}

struct Parts<'a> {
    /// Of the class, and then of the method.
    type_arguments: Vec<&'a str>,
    parameters: Vec<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(name: &'a str) -> Self {
        let (head, signature) = name.split_once('(').unwrap_or((name, ""));
        let lists = head.split(':').filter_map(|part| part.split_once('[')?.1.strip_suffix(']'));
        let parameters = signature.split(')').next().unwrap_or_default();
        Self { type_arguments: lists.flat_map(list_items).collect(), parameters: list_items(parameters).collect() }
    }

    fn mentions_argument(&self, parameter: &str) -> bool {
        self.type_arguments.iter().any(|argument| parameter.contains(argument))
    }
}

/// Splits a list of types at the commas that are outside all brackets.
pub fn list_items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |character| {
        depth += i64::from(character == '[') - i64::from(character == ']');
        character == ',' && depth == 0
    };
    list.split(is_separator).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instantiations_are_told_from_overloads_and_tiers() {
        for (first, second, expected) in [
            ("List`1[int]:Insert(int,int):this", "List`1[long]:Insert(int,long):this", true),
            ("A:Sort[Pair`2[int,long]](Pair`2[int,long][])", "A:Sort[byte](byte[])", true),
            ("List`1[int]:Add(int):this", "List`1[int]:Add(int):this", false),
            ("List`1[int]:Sort(int):this", "List`1[long]:Sort(System.String):this", false),
            ("List`1[int]:Add(int):this", "List`1[long]:Remove(long):this", false),
            ("A:M(int)", "A:M(long)", false),
        ] {
            assert_eq!(are_instantiations_of_one_method(first, second), expected, "{first} and {second}");
        }
        assert_eq!(source_name("Map`2[int,List`1[long]]:Find[byte](byte[]):this"), "Map`2:Find");
        assert_eq!(short_name("My.Map`2+Node[System.String,int]:.ctor(My.Key):this"), "Map`2+Node:.ctor");
    }
}
