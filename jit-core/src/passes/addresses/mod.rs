//! Finds the locals whose address escapes, once every address that can be followed has been.
//!
//! Sets [`LocalFlags::EXPOSED`] and [`LocalFlags::SLICED`], which the passes after it rely on.

mod propagate;

use crate::analysis::accesses::{Access, AccessKind, for_each_access, for_each_escape};
use crate::ir::{Block, Flags, Function, Local, LocalFlags, Op, Table, Type};
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.locals.is_empty() {
        return;
    }
    let mut survey = Survey::of(function);
    // The variables of a frame that is taken over may hold addresses already, so one that goes there has escaped.
    let may_follow = session.options.enable.address_propagation && function.replacement.is_none();
    if survey.worth_following && may_follow && propagate::run(function, &survey.flags) {
        survey = Survey::of(function);
    }
    for (data, &flags) in function.locals.iter_mut().zip(survey.flags.iter()) {
        data.flags = flags;
    }
    function.blocks.iter_mut().for_each(|data| data.touches_frame = false);
    for (block, local) in survey.mentions {
        if survey.flags[local].intersects(LocalFlags::EXPOSED | LocalFlags::SLICED) {
            function.blocks[block].touches_frame = true;
        }
    }
}

struct Survey {
    flags: Table<Local, LocalFlags>,
    mentions: Vec<(Block, Local)>,
    /// Whether an address is used by something other than a call, and so might yet turn out not to escape.
    worth_following: bool,
}

impl Survey {
    fn of(function: &Function) -> Self {
        let flags = function.locals.iter().map(|data| data.flags).collect::<Vec<_>>().into();
        let mut survey = Self { flags, mentions: Vec::with_capacity(function.insts.len() / 2), worth_following: false };
        function.order.iter().for_each(|&block| survey.visit(function, block));
        survey
    }

    #[inline(always)]
    fn visit(&mut self, function: &Function, block: Block) {
        let data = &function.blocks[block];
        for &value in &data.insts {
            let inst = &function[value];
            for_each_access(function, value, |access| {
                self.flags[access.local] |= implied(function, &access, inst.flags);
                self.mentions.push((block, access.local));
            });
            for_each_escape(function, value, |local| {
                self.expose(block, local);
                self.worth_following |= !matches!(inst.op, Op::Call(_));
            });
        }
        data.exit_uses().for_each(|value| {
            if let Op::LocalAddress { local, .. } = function[value].op {
                self.expose(block, local);
                self.worth_following = true;
            }
        });
    }

    fn expose(&mut self, block: Block, local: Local) {
        self.flags[local] |= LocalFlags::EXPOSED;
        self.mentions.push((block, local));
    }
}

/// What one access says about its local.
#[inline]
fn implied(function: &Function, access: &Access, flags: Flags) -> LocalFlags {
    let data = &function.locals[access.local];
    if let AccessKind::Load(ty) | AccessKind::Store(ty) = access.kind
        && access.offset == 0
        && (ty == data.ty || ty.is_small() && data.ty.is_small() && ty.size() == data.size)
    {
        return LocalFlags::empty();
    }
    let room = if flags.contains(Flags::PIECE) { data.size.next_multiple_of(Type::POINTER_SIZE) } else { data.size };
    if access.end() > room { LocalFlags::EXPOSED | LocalFlags::RESIDENT } else { LocalFlags::SLICED }
}
