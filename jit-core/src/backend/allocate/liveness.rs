//! Liveness analysis by path exploration, in time and space proportional to the size of the live sets.
//!
//! One backward walk finds each value's last use in each block. A value that is used outside its own block is *global*.
//! The paths from those uses back to the definitions are followed for a *group* of 64 globals at once, and a block keeps
//! a word only for the groups that are live in it. A last use on such a path turns out not to be one.

use super::{Variable, Variables};
use crate::backend::code::{Code, Constraints, MachineInst, Node, Operand, VReg};
use crate::backend::registers::{Class, Reg, each_bit};
use crate::ir::{Index, Table, define_index};

const NONE: u32 = u32::MAX;
const END: Node = Node(Node::NONE.0 - 1);
const GROUP_SIZE: u32 = u64::BITS;

define_index!(Global, "global");

impl Global {
    /// Marks a value that is local to its block.
    pub const NONE: Self = Self(u32::MAX);

    #[inline]
    pub fn group(self) -> u32 {
        self.0 / GROUP_SIZE
    }

    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.0 % GROUP_SIZE)
    }
}

/// The live-in and live-out sets of one block, for one group of globals. Block parameters are not live-in.
#[derive(Clone, Copy)]
pub struct Word {
    pub live_in: u64,
    pub live_out: u64,
    defined: u64,
    pub group: u32,
    /// The block's word for another group.
    next: u32,
    /// The next block on the worklist, or `END`. It is `Node::NONE` while the block is not on the list.
    next_waiting: Node,
}

impl Word {
    const EMPTY: Self = Self { live_in: 0, live_out: 0, defined: 0, group: 0, next: NONE, next_waiting: Node::NONE };

    /// Reuses this word for a new group. The earlier group's sets move to `later_words`, which will be appended to the
    /// first word of each of the `blocks`.
    #[cold]
    #[inline(never)]
    fn start_group(&mut self, group: u32, blocks: usize, later_words: &mut Vec<Self>) {
        let earlier = std::mem::replace(self, Self { group, ..Self::EMPTY });
        if earlier.live_in | earlier.live_out != 0 {
            self.next = (blocks + later_words.len()) as u32;
            later_words.push(earlier);
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Group {
    /// The members of the group in each register class.
    pub classes: [u64; Class::ALL.len()],
    /// The GC references that have a spill slot, and those of them that are stored at their definitions. Both are
    /// filled in when slots are assigned.
    pub references_with_slots: u64,
    pub stored_at_definition: u64,
    /// The members whose live interval has been extended to the last block that they are live out of.
    ended: u64,
    last_use: u32,
}

/// An upward-exposed use: the last use of a global in a block that does not define it.
#[derive(Clone, Copy)]
struct ExposedUse {
    global: Global,
    node: Node,
    /// The index of the operand, or `NONE` for an argument of an edge.
    operand: u32,
    /// The calls in the block that come before it.
    calls: u32,
    /// The previous use of a member of the same group.
    previous: u32,
}

pub struct Liveness {
    globals: Table<Global, VReg>,
    pub groups: Vec<Group>,
    /// The first word of each block, then the others. Empty if nothing is global.
    words: Vec<Word>,
}

impl Liveness {
    #[inline]
    pub fn words(&self, node: Node) -> impl Iterator<Item = &Word> {
        let mut next = node.0;
        std::iter::from_fn(move || self.words.get(next as usize).inspect(|word| next = word.next))
    }

    /// Whether a global is in the live set that `end` picks from a block's word.
    #[inline(always)]
    fn has(&self, node: Node, global: Global, end: impl Fn(&Word) -> u64) -> bool {
        let mut next = node.0;
        while let Some(word) = self.words.get(next as usize) {
            if word.group == global.group() {
                return end(word) & global.bit() != 0;
            }
            next = word.next;
        }
        false
    }

    #[inline(always)]
    pub fn is_live_in(&self, node: Node, global: Global) -> bool {
        self.has(node, global, |word| word.live_in)
    }

    #[inline]
    pub fn is_live_out(&self, node: Node, global: Global) -> bool {
        self.has(node, global, |word| word.live_out)
    }

    /// A quick, conservative test that everything live out of one block is live into the other.
    #[inline]
    pub fn keeps_all(&self, from: Node, to: Node) -> bool {
        let (Some(from), Some(to)) = (self.words.get(from.index()), self.words.get(to.index())) else { return true };
        from.live_out == to.live_in && from.group == to.group && from.next == NONE
    }

    /// The members of a group whose bits are set.
    #[inline]
    pub fn each(&self, group: u32, bits: u64) -> impl Iterator<Item = VReg> {
        each_bit(bits).map(move |bit| self.globals[Global(group * GROUP_SIZE + bit)])
    }
}

#[inline]
pub fn analyse(code: &mut Code, variables: &mut Variables) -> Liveness {
    let expected = if code.edges.is_empty() { 0 } else { code.vregs.len() };
    let globals = Table::with_capacity(expected);
    let groups = Vec::with_capacity(expected.div_ceil(GROUP_SIZE as usize));
    let mut found = ExposedUses {
        liveness: Liveness { globals, groups, words: Vec::new() },
        list: Vec::with_capacity(2 * expected),
    };
    walk_blocks(code, variables, &mut found);
    let ExposedUses { mut liveness, list } = found;
    if !list.is_empty() {
        liveness.follow_paths(code, variables, &list);
        liveness.pass_through_blocks(code, variables);
    }
    liveness
}

struct ExposedUses {
    liveness: Liveness,
    list: Vec<ExposedUse>,
}

impl ExposedUses {
    #[inline(always)]
    fn add(&mut self, global: Global, node: Node, operand: u32, calls: u32) {
        let group = &mut self.liveness.groups[global.group() as usize];
        let previous = std::mem::replace(&mut group.last_use, self.list.len() as u32);
        self.list.push(ExposedUse { global, node, operand, calls, previous });
    }

    #[inline(never)]
    fn new_global(&mut self, vreg: VReg, class: Class) -> Global {
        let Liveness { globals, groups, .. } = &mut self.liveness;
        let global = globals.push(vreg);
        if global.0.is_multiple_of(GROUP_SIZE) {
            groups.push(Group { last_use: NONE, ..Group::default() });
        }
        groups[global.group() as usize].classes[class as usize] |= global.bit();
        global
    }
}

#[inline(never)]
fn walk_blocks(code: &mut Code, variables: &mut [Variable], exposed: &mut ExposedUses) {
    let insts = &code.insts[..];
    let lists = &code.lists[..];
    let operands = &mut code.operands[..];
    let mut node = code.nodes.next_key();
    for data in code.nodes.iter().rev() {
        node.0 -= 1;
        let mut walk = Walk { variables, exposed, node, weight: data.weight, calls: data.calls, passed: 0.0 };
        let mut position = 2 * data.insts.end();
        if data.passed > 0 {
            lists[data.args().range()].iter().for_each(|&arg| _ = walk.read(arg, Reg::NONE, position - 1, NONE));
        }
        for inst in insts[data.insts.range()].iter().rev() {
            position -= 2;
            if inst.count > 0 || inst.is_call() {
                walk.instruction(inst, position, operands);
            }
        }
        if !data.params.is_empty() {
            lists[data.params.range()].iter().for_each(|&param| _ = walk.define(param, position, 0.0));
        }
    }
}

/// The backward walk over one block.
struct Walk<'a> {
    variables: &'a mut [Variable],
    exposed: &'a mut ExposedUses,
    node: Node,
    weight: f32,
    /// The number of calls above the current instruction, and the summed weight of those below it.
    calls: u32,
    passed: f32,
}

impl Walk<'_> {
    #[inline(always)]
    fn instruction(&mut self, inst: &MachineInst, position: u32, operands: &mut [Operand]) {
        let mut at = inst.first as usize;
        let first_result = inst.first as usize + usize::from(inst.uses);
        for index in first_result..inst.operands().end {
            let result = &mut operands[index];
            if self.define(result.vreg, position + 1, self.weight) {
                result.constraints |= Constraints::LAST_USE;
            }
        }
        if inst.is_call() {
            std::hint::cold_path();
            self.calls -= 1;
            self.passed += self.weight;
        }
        while at < first_result {
            let operand = &mut operands[at];
            if self.read(operand.vreg, operand.reg, position, at as u32) {
                operand.constraints |= Constraints::LAST_USE;
                if operand.has(Constraints::TIED) {
                    let vreg = operand.vreg;
                    self.variables[vreg.index()].tied_result =
                        self.variables[operands[first_result].vreg.index()].tied_result;
                }
            }
            at += 1;
        }
    }

    /// Returns whether it seems to be the last use.
    #[inline(always)]
    fn read(&mut self, vreg: VReg, hint: Reg, position: u32, operand: u32) -> bool {
        let variable = &mut self.variables[vreg.index()];
        variable.use_weight += self.weight;
        if hint.is_some() {
            variable.hint = hint;
        }
        let last_seen_in = std::mem::replace(&mut variable.seen_in, self.node);
        if last_seen_in == Node::NONE {
            variable.end = position;
            if variable.home == self.node {
                // Its definition adds the calls after that, so those after this use are taken off.
                variable.calls_crossed -= self.passed;
                return true;
            }
            variable.global = self.exposed.new_global(vreg, variable.class);
        } else if last_seen_in == self.node || variable.home == self.node {
            return false;
        }
        self.exposed.add(variable.global, self.node, operand, self.calls);
        true
    }

    /// Returns whether nothing uses the value. Every use has been seen, as blocks are numbered after their dominators.
    #[inline(always)]
    fn define(&mut self, vreg: VReg, position: u32, weight: f32) -> bool {
        let variable = &mut self.variables[vreg.index()];
        debug_assert_eq!(variable.home, self.node, "{vreg:?}");
        variable.start = position;
        variable.definition_weight = weight;
        let is_unused = variable.seen_in == Node::NONE;
        if is_unused {
            variable.end = position;
        } else {
            variable.calls_crossed += self.passed;
        }
        is_unused
    }
}

impl Liveness {
    #[inline(never)]
    fn follow_paths(&mut self, code: &mut Code, variables: &mut [Variable], exposed: &[ExposedUse]) {
        self.words = Vec::with_capacity(code.nodes.len() * self.groups.len().min(8));
        self.words.resize(code.nodes.len(), Word::EMPTY);
        let mut later_words = Vec::with_capacity(self.words.capacity() - code.nodes.len());
        for (group, members) in (0..).zip(self.globals.chunks(GROUP_SIZE as usize)) {
            let mut paths = Paths { words: &mut self.words, later_words: &mut later_words, group, first_waiting: END };
            for (bit, vreg) in members.iter().enumerate() {
                paths.word(variables[vreg.index()].home).defined |= 1 << bit;
            }
            let last = exposed.get(self.groups[group as usize].last_use as usize);
            let exposed = std::iter::successors(last, |exposed_use| exposed.get(exposed_use.previous as usize));
            // The later blocks are visited first.
            exposed.clone().for_each(|exposed_use| paths.enter(exposed_use.node, |_| exposed_use.global.bit()));
            paths.follow(code);
            for exposed_use in exposed {
                if self.words[exposed_use.node.index()].live_out & exposed_use.global.bit() != 0 {
                    if let Some(operand) = code.operands.get_mut(exposed_use.operand as usize) {
                        operand.constraints -= Constraints::LAST_USE;
                    }
                } else if exposed_use.calls > 0 {
                    let calls_crossed = exposed_use.calls as f32 * code.nodes[exposed_use.node].weight;
                    variables[self.globals[exposed_use.global].index()].calls_crossed += calls_crossed;
                }
            }
        }
        self.words.extend_from_slice(&later_words);
    }

    /// Extends each global's interval to the last block that it is live out of, and adds the weight of the calls in the
    /// blocks that it is live through.
    #[inline(never)]
    fn pass_through_blocks(&mut self, code: &Code, variables: &mut [Variable]) {
        for (node, data) in code.nodes.iter().enumerate().rev() {
            let mut next = node;
            while let Some(word) = self.words.get(next) {
                let ended = &mut self.groups[word.group as usize].ended;
                let ending = word.live_out & !std::mem::replace(ended, *ended | word.live_out);
                for vreg in self.each(word.group, ending) {
                    let end = &mut variables[vreg.index()].end;
                    *end = (*end).max(2 * data.insts.end() - 1);
                }
                if data.calls > 0 {
                    let calls_crossed = data.calls as f32 * data.weight;
                    let passing = self.each(word.group, word.live_in & word.live_out);
                    passing.for_each(|vreg| variables[vreg.index()].calls_crossed += calls_crossed);
                }
                next = word.next as usize;
            }
        }
    }
}

/// The backward search for one group, whose word comes first in each block that it has reached.
struct Paths<'a> {
    /// The first word of each block, and the words of earlier groups.
    words: &'a mut [Word],
    later_words: &'a mut Vec<Word>,
    group: u32,
    first_waiting: Node,
}

impl Paths<'_> {
    #[inline(always)]
    fn word(&mut self, node: Node) -> &mut Word {
        let blocks = self.words.len();
        let word = &mut self.words[node.index()];
        if word.group != self.group {
            word.start_group(self.group, blocks, self.later_words);
        }
        word
    }

    /// Marks the values that `bits` gives as live into a block, and puts the block on the worklist.
    #[inline(always)]
    fn enter(&mut self, node: Node, bits: impl FnOnce(&mut Word) -> u64) {
        let first = self.first_waiting;
        let word = self.word(node);
        let bits = bits(word);
        if bits != 0 {
            word.live_in |= bits;
            if word.next_waiting == Node::NONE {
                word.next_waiting = first;
                self.first_waiting = node;
            }
        }
    }

    #[inline(always)]
    fn follow(&mut self, code: &Code) {
        while let Some(word) = self.words.get_mut(self.first_waiting.index()) {
            let data = &code.nodes[self.first_waiting];
            let live = word.live_in;
            self.first_waiting = std::mem::replace(&mut word.next_waiting, Node::NONE);
            assert!(data.predecessors > 0, "a value is used and never defined");
            for edge in code.edges_into(data) {
                self.enter(edge.from, |word| {
                    word.live_out |= live;
                    live & !(word.defined | word.live_in)
                });
            }
        }
    }
}
