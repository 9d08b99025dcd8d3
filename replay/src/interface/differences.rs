//! Where a draft says something else than a known description of the same version.

use jit_ee::interface::{Description, Numbers, Struct, same_name};

/// One slot that is added moves all those after it.
const MAX_SHOWN: usize = 5;

/// A part of a description, and what it says, item by item.
type Part = (&'static str, fn(&Description) -> Vec<String>);

const PARTS: [Part; 8] = [
    ("settings", |it| vec![format!("{:?}", it.settings)]),
    ("slots", |it| it.slots.iter().enumerate().map(|(slot, name)| format!("{name}={slot}")).collect()),
    ("signatures", |it| it.signatures.iter().map(ToString::to_string).collect()),
    ("own questions", |it| it.own_questions.iter().map(ToString::to_string).collect()),
    ("structs", layouts),
    ("helpers", |it| numbered(&it.helpers).collect()),
    ("flags", |it| numbered(&it.flags).collect()),
    ("instruction sets", |it| numbered(&it.instruction_sets).collect()),
];

/// A phrase for each part that differs, which names the items.
pub fn between(draft: &Description, known: &Description) -> Vec<String> {
    let phrase = |(part, items): &Part| {
        let [draft, known] = [draft, known].map(items);
        let sides = [("has", only_in(&draft, &known)), ("lacks", only_in(&known, &draft))];
        let sides = Vec::from_iter(sides.into_iter().filter_map(|(verb, items)| Some(format!("{verb} {}", items?))));
        (!sides.is_empty()).then(|| format!("its {part}: it {}", sides.join(", and ")))
    };
    PARTS.iter().filter_map(phrase).collect()
}

fn only_in(items: &[String], others: &[String]) -> Option<String> {
    let is_alone = |item: &&String| !others.iter().any(|other| same_name(item, other));
    let alone = Vec::from_iter(items.iter().filter(is_alone).map(String::as_str));
    match alone.len() {
        0 => None,
        1..=MAX_SHOWN => Some(alone.join(", ")),
        count => Some(format!("{} and {} more", alone[..MAX_SHOWN].join(", "), count - MAX_SHOWN)),
    }
}

fn numbered(numbers: &Numbers) -> impl Iterator<Item = String> {
    numbers.iter().map(|(name, number)| format!("{name}={number}"))
}

fn layouts(description: &Description) -> Vec<String> {
    let items = |of: &Struct| {
        let (name, layout) = (of.name(), description.layout(*of));
        let fields = numbered(&layout.offsets).map(|field| format!("{name}.{field}"));
        Vec::from_iter(fields.chain([format!("sizeof({name})={}", layout.size)]))
    };
    Struct::ALL.iter().flat_map(items).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_items_that_differ_are_named_but_not_those_that_are_spelt_otherwise() {
        let known = Description::native();
        let mut draft = known.clone();
        draft.instruction_sets.iter_mut().for_each(|(name, _)| *name = name.to_lowercase().replace('_', ""));
        assert!(between(&draft, &known).is_empty());

        draft.slots.swap(0, 2);
        draft.flags.push(("NOVEL".into(), 10));
        let expected = [
            "its slots: it has getMethodAttribs=0, isIntrinsic=2, and lacks isIntrinsic=0, getMethodAttribs=2",
            "its flags: it has NOVEL=10",
        ];
        assert_eq!(between(&draft, &known), expected);
    }
}
