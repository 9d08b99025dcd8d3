//! Tells each call's kind without decoding operands or looking up names, so that it can be done for every method.

use jit_collections::Context;
use jit_ee::server::{Code, Symbol, Target as Destination};
use jit_ee::{Helper, Question};
use jit_reports::listing::{CallKind, Class, Flow};
use serde::{Deserialize, Serialize};

use super::{Decoder, Scanned};

/// How many instructions before a call may be loading its target.
const SETUP_INSTRUCTIONS: usize = 16;
/// `r11` and `x11`, in which an interface call has the address of its cell.
const DISPATCH_CELL: u8 = 11;

/// The addresses that one compile was given for the helpers whose calls are counted apart.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Helpers(Vec<(u64, Helper)>);

impl Helpers {
    /// From the answers that `context` holds, and those that it has taken from the pool so far.
    pub fn of(context: &Context) -> Self {
        let mut helpers = Vec::new();
        let answers = context.own_answers().map(|own| (own.key, own.answer)).chain(context.pooled_answers());
        for (key, answer) in answers.filter(|(key, _)| key.first() == Some(&(Question::getHelperFtn as u8))) {
            Symbol::find_all(key, answer, |address, symbol| match symbol {
                Symbol::Helper(helper) if kind(helper) != CallKind::Direct => helpers.push((address, helper)),
                _ => {}
            });
        }
        Self(helpers)
    }

    fn kind_at(&self, address: u64) -> Option<CallKind> {
        self.0.iter().find(|&&(own, _)| own == address).map(|&(_, helper)| kind(helper))
    }
}

impl FromIterator<(u64, Helper)> for Helpers {
    fn from_iter<T: IntoIterator<Item = (u64, Helper)>>(helpers: T) -> Self {
        Self(helpers.into_iter().filter(|&(_, helper)| kind(helper) != CallKind::Direct).collect())
    }
}

fn kind(helper: Helper) -> CallKind {
    helper.name_in_any_version().map_or(CallKind::Direct, CallKind::of_helper)
}

/// What an instruction contributes to the target of a call. Registers are general ones, by number.
pub struct Link {
    pub destination: Option<u8>,
    /// Where it takes its value or its target from. Nothing if it computes it, or loads it from a table.
    pub source: Option<Source>,
}

pub enum Source {
    Register(u8),
    /// The memory that this register points to.
    Cell(u8),
    Constant(u64),
}

/// Sets the kind of each call and tail call.
pub fn classify(code: &Code, decoder: &dyn Decoder, helpers: &Helpers, instructions: &mut [Scanned]) {
    for index in 0..instructions.len() {
        let effect = instructions[index].effect;
        let calls_funclet = matches!(effect.flow, Flow::Address(_));
        if (effect.class == Class::Call && !calls_funclet) || effect.flow == Flow::TailCall {
            let lead_up = &instructions[index.saturating_sub(SETUP_INSTRUCTIONS)..=index];
            instructions[index].effect.call = Some(trace(code, decoder, helpers, lead_up));
        }
    }
}

/// Follows the target of the call that ends `lead_up` back to an address. One that leads to none is indirect.
fn trace(code: &Code, decoder: &dyn Decoder, helpers: &Helpers, lead_up: &[Scanned]) -> CallKind {
    let link = |index: usize| decoder.link(&code.bytes, &lead_up[..=index]);
    let is_setup =
        |&index: &usize| lead_up[index].effect.class != Class::Call && lead_up[index].effect.flow.falls_through();
    let mut index = lead_up.len() - 1;
    let mut kind = CallKind::Direct;
    loop {
        if let Some(Destination::External(address)) = lead_up[index].relocation(code).map(|found| found.target) {
            return helpers.kind_at(address).unwrap_or(kind);
        }
        let register = match link(index).source {
            Some(Source::Constant(address)) => return helpers.kind_at(address).unwrap_or(kind),
            Some(Source::Cell(DISPATCH_CELL)) => {
                kind = CallKind::Indirect;
                DISPATCH_CELL
            }
            Some(Source::Register(register) | Source::Cell(register)) => register,
            None => return CallKind::Indirect,
        };
        match (0..index).rev().take_while(is_setup).find(|&earlier| link(earlier).destination == Some(register)) {
            Some(writer) => index = writer,
            None => return CallKind::Indirect,
        }
    }
}
