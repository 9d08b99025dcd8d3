//! How often each instruction runs for one call of its method, from the odds of its branches.
//!
//! The method is that of Wu and Larus (Static Branch Frequency and Program Profile Analysis, 1994). Each loop, from the
//! innermost out, is given its trip count from the chance that control comes back to its header. One pass in reverse
//! postorder then spreads a call over the code.
//!
//! Without a profile the odds do not depend on the order of the blocks, so that moving a block changes no frequency.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Class, Flow, Label, Listing, Outline, Position, Standing, loops, parse};

/// The trips of a loop that has one exit, and of one whose trips cannot be worked out.
const TRIPS: f64 = 8.0;
/// So that one method cannot drown a whole collection.
const MOST_TRIPS: f64 = 64.0;
const MOST_RUNS: f64 = 32_768.0;
/// Of a handler, and of code that is entered in a way that the listing does not show.
const HANDLER_RUNS: f64 = 1.0 / 16.0;
/// The odds of a forward branch that a profile does not speak of, as that of a JIT's own guard. A JIT that has a
/// profile puts the likely path first.
const UNLIKELY: f64 = 1.0 / 16.0;
/// The odds of a path that a profile has never seen taken.
const UNSEEN: f64 = 1.0 / 1024.0;
/// How many passes over the code all loops together may take.
const MOST_PASSES: usize = 32;

/// How often something runs for each call of its method.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Runs(f32);

/// It is never NaN.
impl Eq for Runs {}

impl Runs {
    pub fn per_call(self) -> f64 {
        self.0.into()
    }
}

/// With a profile: the IL that each instruction comes from and how often that ran, if it is known.
pub(super) type Odds<'a> = Option<&'a [Option<(Position, f64)>]>;

/// All that is known of one method's control flow. The slices have an item for each instruction.
#[derive(Clone, Copy)]
pub(super) struct Paths<'a> {
    pub outline: &'a Outline,
    pub entered_at: &'a [Option<u32>],
    pub standings: &'a [Standing],
    /// Empty if no jump goes backwards.
    pub innermost: &'a [Option<usize>],
    pub odds: Odds<'a>,
}

/// The successors of an instruction, each with its probability.
type Edges = SmallVec<[(usize, f64); 2]>;

impl Paths<'_> {
    fn successors(&self, from: usize) -> impl Iterator<Item = usize> {
        let next = Some(from + 1).filter(|_| self.outline.effects[from].flow.falls_through());
        let all = next.into_iter().chain(self.outline.jump_targets(from));
        all.filter(|&to| to < self.standings.len())
    }

    fn edges(&self, from: usize) -> Edges {
        let mut edges: Edges = self.successors(from).map(|to| (to, 1.0)).collect();
        if edges.len() > 1 {
            if self.weigh_by_profile(from, &mut edges).is_none() {
                edges.iter_mut().for_each(|(to, weight)| *weight = self.guess(from, *to));
            }
            let sum: f64 = edges.iter().map(|&(_, weight)| weight).sum();
            edges.iter_mut().for_each(|(_, weight)| *weight /= sum);
        }
        edges
    }

    fn guess(&self, from: usize, to: usize) -> f64 {
        let [here, there] = [from, to].map(|index| self.standings[index]);
        let leaves_loop = there.loop_depth < here.loop_depth
            || (there.loop_depth == here.loop_depth && self.innermost.get(from) != self.innermost.get(to));
        let is_branch = matches!(self.outline.effects[from].flow, Flow::Branch(_));
        match () {
            () if there.only_throws && !here.only_throws => 0.0,
            () if leaves_loop => 1.0 / (TRIPS - 1.0),
            () if self.odds.is_some() && is_branch && to > from + 1 => UNLIKELY,
            () => 1.0,
        }
        .max(f64::MIN_POSITIVE)
    }

    /// A successor may have other predecessors, so only the rarer one's count is taken for that of its edge.
    fn weigh_by_profile(&self, from: usize, edges: &mut Edges) -> Option<()> {
        let counts = self.odds?;
        if edges.iter().any(|&(to, _)| self.standings[to].only_throws) {
            return None;
        }
        for (to, weight) in edges.iter_mut() {
            *weight = counts[*to]?.1;
        }
        if let [(_, first), (_, second)] = &mut edges[..] {
            let (rare, common) = if first < second { (first, second) } else { (second, first) };
            let all = Some(counts[from]?.1).filter(|all| *rare < *all)?.min(*rare + *common);
            *rare = rare.max(all * UNSEEN);
            *common = all - *rare;
        }
        edges.iter().any(|&(_, weight)| weight > 0.0).then_some(())
    }

    fn entries(&self) -> impl Iterator<Item = usize> {
        (0..self.entered_at.len()).filter(|&index| self.entered_at[index] == Some(index as u32))
    }

    /// Puts what enters the code into `runs`. A `finally` that is called runs about as often as its method.
    fn enter(&self, runs: &mut [f64]) {
        // A listing that was read from text takes dead padding for an entry.
        let handlers = self.entries().filter(|&entry| self.outline.effects[entry].class != Class::Padding);
        handlers.for_each(|entry| runs[entry] = HANDLER_RUNS);
        runs.iter_mut().take(1).for_each(|first| *first = 1.0);
        for effect in self.outline.effects.iter().filter(|effect| effect.class == Class::Call) {
            if let Flow::Address(funclet) = effect.flow {
                runs[funclet as usize] = 1.0;
            }
        }
    }

    /// Where an instruction comes from is known only roughly, and a slightly wrong chance of leaving a loop makes a very
    /// wrong trip count. So each loop is scaled until its IL, in its hottest copy, runs as often as the profile says.
    fn scale_loops(&self, counts: &[Option<(Position, f64)>], runs: &mut [f64]) {
        let loop_of = |index: usize| Some((self.innermost[index]?, self.standings[index].loop_depth));
        let counted = || (0..runs.len()).filter_map(|index| Some((index, counts[index]?)));
        let mut hottest = FxHashMap::<_, f64>::default();
        for (index, (Position { inlinee, il_offset }, _)) in counted() {
            let most = hottest.entry((inlinee, il_offset)).or_default();
            *most = most.max(runs[index]);
        }
        let mut sums = FxHashMap::<_, [f64; 2]>::default();
        for (index, (Position { inlinee, il_offset }, count)) in counted() {
            let [recorded, estimated] = sums.entry(loop_of(index)).or_default();
            *recorded += count;
            *estimated += hottest[&(inlinee, il_offset)];
        }
        for (index, runs) in runs.iter_mut().enumerate().filter(|&(index, _)| loop_of(index).is_some()) {
            if let Some([recorded, estimated]) = sums.get(&loop_of(index)).filter(|[_, estimated]| *estimated > UNSEEN)
            {
                *runs *= recorded / estimated;
            }
        }
    }

    fn reverse_postorder(&self) -> Vec<usize> {
        let mut is_visited = vec![false; self.standings.len()];
        let mut order = Vec::with_capacity(is_visited.len());
        let mut path = Vec::new();
        for entry in self.entries() {
            path.push((entry, false));
            while let Some((index, is_done)) = path.pop() {
                if is_done {
                    order.push(index);
                } else if !std::mem::replace(&mut is_visited[index], true) {
                    path.push((index, true));
                    path.extend(self.successors(index).filter(|&to| !is_visited[to]).map(|to| (to, false)));
                }
            }
        }
        order.reverse();
        order
    }
}

pub(super) fn estimate(paths: Paths) -> impl Iterator<Item = Runs> + use<> {
    let mut runs = vec![0.0; paths.standings.len()];
    if paths.innermost.is_empty() {
        paths.enter(&mut runs);
        for from in 0..runs.len() {
            match paths.outline.effects[from].flow {
                Flow::Next if from + 1 < runs.len() => runs[from + 1] += runs[from],
                _ => paths.edges(from).into_iter().for_each(|(to, chance)| runs[to] += runs[from] * chance),
            }
        }
    } else {
        Spread::new(paths).run(&mut runs);
        paths.odds.into_iter().for_each(|counts| paths.scale_loops(counts, &mut runs));
    }
    runs.into_iter().map(|runs| Runs(runs.min(MOST_RUNS) as f32))
}

/// The code in reverse postorder. All indices are places in that order.
struct Spread<'a> {
    paths: Paths<'a>,
    order: Vec<usize>,
    edges: Vec<Edges>,
    /// For a loop's header, how often it runs each time that the loop is entered.
    trips: Vec<f64>,
}

impl<'a> Spread<'a> {
    fn new(paths: Paths<'a>) -> Self {
        let order = paths.reverse_postorder();
        let mut places = vec![0; paths.standings.len()];
        order.iter().enumerate().for_each(|(place, &index)| places[index] = place);
        // A loop with several entries is taken to be entered at its first, since flow is multiplied only there.
        let loop_of = |index: usize| (paths.innermost[index], paths.standings[index].loop_depth);
        let headers: FxHashMap<_, _> = order.iter().rev().map(|&index| (loop_of(index), places[index])).collect();
        let place = |from: usize, to: usize| match headers[&loop_of(to)] {
            header if loop_of(to).1 > loop_of(from).1 && header > places[from] => header,
            _ => places[to],
        };
        let edges =
            |&from: &usize| paths.edges(from).into_iter().map(|(to, chance)| (place(from, to), chance)).collect();
        Self { paths, edges: order.iter().map(edges).collect(), trips: vec![1.0; order.len()], order }
    }

    fn run(mut self, runs: &mut [f64]) {
        let count = self.order.len();
        let mut last_latches = vec![None; count];
        for (from, edges) in self.edges.iter().enumerate() {
            edges.iter().filter(|&&(to, _)| to <= from).for_each(|&(header, _)| last_latches[header] = Some(from));
        }
        let most = if self.paths.odds.is_some() { MOST_RUNS } else { MOST_TRIPS };
        let mut work_left = MOST_PASSES * count;
        let mut flow = vec![0.0; count];
        for (header, last) in last_latches.into_iter().enumerate().rev() {
            let Some(last) = last else { continue };
            work_left = work_left.saturating_sub(last - header);
            let leaving = (work_left > 0).then(|| {
                flow[header..=last].fill(0.0);
                flow[header] = 1.0;
                1.0 - self.spread(&mut flow, header, last)
            });
            self.trips[header] = leaving.filter(|&chance| chance > 1e-9).map_or(TRIPS, |chance| most.min(1.0 / chance));
        }
        self.paths.enter(runs);
        flow.iter_mut().zip(&self.order).for_each(|(flow, &index)| *flow = runs[index]);
        self.spread(&mut flow, 0, count - 1);
        flow.iter().zip(&self.order).for_each(|(&flow, &index)| runs[index] = flow);
    }

    /// Spreads what enters the places from `first` to `last` over them, and gives what comes back to `first`.
    fn spread(&self, flow: &mut [f64], first: usize, last: usize) -> f64 {
        let mut back = 0.0;
        for from in first..=last {
            flow[from] = (flow[from] * self.trips[from]).min(f64::from(f32::MAX));
            for &(to, chance) in &self.edges[from] {
                match to {
                    _ if to == first => back += flow[from] * chance,
                    _ if to > from && to <= last => flow[to] += flow[from] * chance,
                    _ => {}
                }
            }
        }
        back
    }
}

impl Listing {
    /// Takes the odds of the branches from a profile. `count` tells how often a place in the IL ran.
    pub fn weigh_by_profile(&mut self, count: impl Fn(Position) -> Option<f64>) {
        let mut counts = vec![None; self.instructions.len()];
        for (index, instruction) in self.instructions.iter().enumerate().rev() {
            // What the JIT made up, as on an edge that it has split, runs as often as the code that it leads to.
            let leads_to = match instruction.effect.flow {
                Flow::Next => counts.get(index + 1).copied().flatten(),
                _ => None,
            };
            counts[index] = instruction.position.map_or(leads_to, |position| Some((position, count(position)?)));
        }
        let labelled = self.blocks.iter().filter_map(|block| Some((block.instructions.start, block.label?)));
        let labels: Vec<(usize, Label)> = labelled.collect();
        let found = parse::effects::outline(&mut self.instructions.clone(), &labels, &self.entries, None);
        let outline = Outline { effects: self.instructions.iter().map(|it| it.effect).collect(), ..found };
        let standings = loops::analyse(&outline, Some(&counts)).standings;
        for block in &mut self.blocks {
            block.standing.runs = standings.get(block.instructions.start).map(|it| it.runs).unwrap_or_default();
        }
    }
}
