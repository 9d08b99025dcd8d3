//! The findings that two builds' IL and metadata tell better than their code: constants, and fields that were constant.

use std::collections::HashSet;

use jit_reports::{FindingKind, Sides, Site};

use super::Examined;
use super::changes::{counts, take_one};
use crate::codediff::constants;
use crate::codediff::facts::Facts;
use crate::codediff::names::{member, without_ordinals};
use crate::codediff::renames::Renames;
use crate::record::pmi::MethodId;
use crate::record::pmi::description::{Data, Mention, MentionKind};

/// How much of a long value a finding shows, around the first character that differs.
const SHOWN_CHARACTERS: usize = 48;

/// The diff's names of the static fields that were `readonly` or `const`, and are not.
pub fn unfolded_fields(facts: Sides<&Facts>, renames: &Renames) -> HashSet<String> {
    let old = facts.base.description.fields.iter().filter(|field| field.is_readonly);
    let were_readonly: HashSet<_> = old.map(|field| renames.apply(&without_ordinals(&field.name))).collect();
    let mutable = facts.diff.description.fields.iter().filter(|field| !field.is_readonly);
    mutable.map(|field| without_ordinals(&field.name)).filter(|name| were_readonly.contains(name)).collect()
}

/// The first load of each of these fields. The code is the same unless the class is initialised, as it is in a real run.
pub fn loads_of(fields: &HashSet<String>, facts: &Facts, examined: &Examined) -> Vec<Site> {
    let mut left = fields.clone();
    let mentions =
        examined.bodies.iter().flat_map(|&body| facts.method(body).mentions.iter().map(move |it| (body, it)));
    let is_load = |it: &Mention| matches!(it.kind, MentionKind::StaticLoad | MentionKind::Static) && !it.throws;
    let site = |(body, load): (MethodId, &Mention)| Site {
        place: facts.place(body, load.il_offset),
        reason: Some("it is no longer readonly, so the JIT cannot take its value for a constant".into()),
        ..Site::new(FindingKind::UnfoldedStatic, &load.name)
    };
    mentions.filter(|(_, it)| is_load(it) && left.remove(&member(&it.name))).map(site).collect()
}

struct Constant<'a> {
    mention: &'a Mention,
    text: String,
    data: Option<&'a Data>,
}

/// The literals, tables and imports that have taken the place of others, in the IL that both versions are made of.
pub fn changed_constants(facts: Sides<&Facts>, examined: Sides<&Examined>) -> Vec<Site> {
    let mut sites = Vec::new();
    for (index, &new) in examined.diff.bodies.iter().enumerate() {
        let name = without_ordinals(&facts.diff.method(new).name);
        let namesake =
            || examined.base.bodies.iter().copied().find(|&old| without_ordinals(&facts.base.method(old).name) == name);
        let counterpart = if index == 0 { examined.base.own() } else { namesake() };
        let Some(old) = counterpart else { continue };
        let mut left = Sides::new(constants_of(facts.base, old), constants_of(facts.diff, new));
        let texts = left.map(|side| counts(side.iter().map(|constant| constant.text.clone())));
        for (side, mut others) in [(&mut left.base, texts.diff), (&mut left.diff, texts.base)] {
            side.retain(|constant| !take_one(&mut others, &constant.text));
        }
        for (before, now) in
            left.base.iter().zip(&left.diff).filter(|(before, now)| before.mention.kind == now.mention.kind)
        {
            sites.push(Site { place: facts.diff.place(new, now.mention.il_offset), ..describe(before, now) });
        }
    }
    sites
}

fn constants_of(facts: &Facts, body: MethodId) -> Vec<Constant<'_>> {
    let mentions = facts.method(body).mentions.iter().filter(|mention| !mention.throws);
    let constants = mentions.filter_map(|mention| {
        let data = facts.description.data.get(&mention.name).filter(|_| mention.kind == MentionKind::Data);
        let literal = || (mention.kind == MentionKind::Literal).then(|| mention.name.clone());
        let text = data.map(constants::spell).or_else(literal).or_else(|| facts.import(mention).map(String::from))?;
        Some(Constant { mention, text, data })
    });
    constants.collect()
}

fn describe(before: &Constant, now: &Constant) -> Site {
    let site = |subject: String| Site::new(FindingKind::Constant, subject);
    if let Some((old, new)) =
        before.data.zip(now.data).filter(|_| now.text.len() > SHOWN_CHARACTERS && !now.text.starts_with('"'))
    {
        let [old, new] = [old, new].map(|data| Vec::from_iter(constants::values(data).1));
        let mut changed = (0..old.len().min(new.len())).filter(|&index| old[index] != new[index]);
        if let Some(index) = changed.next().filter(|_| old.len() == new.len()) {
            let others =
                Some(changed.count()).filter(|&count| count > 0).map(|count| format!(", and {count} more differ"));
            let place = format!("at index {index} of a table of {}{}", new.len(), others.unwrap_or_default());
            return site(format!("{} in place of {} {place}", new[index], old[index]));
        }
    }
    let same = before.text.chars().zip(now.text.chars()).take_while(|(old, new)| old == new).count();
    let excerpt = |text: &str| {
        let length = text.chars().count();
        let start = same.saturating_sub(SHOWN_CHARACTERS / 2).min(length.saturating_sub(SHOWN_CHARACTERS));
        let dots = |is_cut| if is_cut { "..." } else { "" };
        let middle: String = text.chars().skip(start).take(SHOWN_CHARACTERS).collect();
        format!("{}{middle}{}", dots(start > 0), dots(start + SHOWN_CHARACTERS < length))
    };
    site(format!("{} in place of {}", excerpt(&now.text), excerpt(&before.text)))
}
