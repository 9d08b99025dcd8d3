//! The findings that concern a method's loops as a whole: their vectors, and how deeply they nest.

use jit_reports::{FindingKind, Place, Reached, Sides, Site};

use super::Survey;

#[derive(Default)]
pub struct Loops {
    /// The size of the widest vectors that they compute with.
    pub computed_bytes: u8,
    /// The same for those that they so much as load, or mask.
    pub touched_bytes: u8,
    pub depth: u8,
    /// A line of the deepest.
    pub place: Place,
}

/// One version of a method, and the callees that the other does not reach.
#[derive(Clone, Copy)]
pub struct Extent<'a> {
    pub survey: &'a Survey<'a>,
    pub own: u32,
    pub callees: &'a [Reached<'a, 'a>],
}

impl<'a> Extent<'a> {
    fn loops(self) -> impl Iterator<Item = (Option<Reached<'a, 'a>>, &'a Loops)> {
        let of = move |index: u32| &self.survey.examined[index as usize].loops;
        self.callees.iter().map(move |&callee| (Some(callee), of(callee.index()))).chain([(None, of(self.own))])
    }

    fn widest(self, bytes: fn(&Loops) -> u8) -> u32 {
        self.loops().map(|(_, loops)| 8 * u32::from(bytes(loops))).max().unwrap_or(0)
    }

    /// The depth of the deepest loop, and `site` in that loop.
    fn deepest(self, site: Site) -> Option<(u8, Site)> {
        let depth =
            |(callee, loops): &(Option<Reached>, &Loops)| loops.depth + u8::from(callee.is_some_and(Reached::in_loop));
        let deepest = self.loops().filter(|(_, loops)| loops.depth > 0).max_by_key(depth)?;
        let site = Site { in_loop: true, place: deepest.1.place.clone(), ..site };
        Some((depth(&deepest), deepest.0.map_or_else(|| site.clone(), |callee| callee.lead_to(&site))))
    }
}

/// Any use of a vector in the diff will do, since code may only load and mask its vectors.
pub fn lost_vectors(versions: Sides<Extent>) -> Option<Site> {
    let old = versions.base.widest(|loops| loops.computed_bytes);
    let new = Some(versions.diff.widest(|loops| loops.touched_bytes)).filter(|&new| new < old)?;
    let subject = if new == 0 { "no vectors".into() } else { format!("{new}-bit vectors") };
    let site = Site { reason: Some(format!("it used {old}-bit ones")), ..Site::new(FindingKind::LostVectors, subject) };
    Some(versions.diff.deepest(site)?.1)
}

pub fn nested_loop(versions: Sides<Extent>) -> Option<Site> {
    let site = || Site::new(FindingKind::NestedLoop, "");
    let (old, _) = versions.base.deepest(site())?;
    versions.diff.deepest(site()).filter(|&(new, _)| new > old).map(|(_, site)| site)
}
