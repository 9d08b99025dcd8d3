//! Finding a context's like in a new recording.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context as _, Result};
use jit_collections::{Collection, Context, Tier};
use jit_ee::CompileFlags;

/// What the runtime asked the JIT for. The answers, and with a profile the code too, may differ from run to run.
#[derive(PartialEq, Eq, Hash)]
struct Request {
    assembly: String,
    token: u32,
    name: String,
    tier: Tier,
    il: Vec<u8>,
    flags: CompileFlags,
    osr_entry: Option<u32>,
    settings: BTreeMap<String, String>,
}

impl Request {
    fn of(context: &Context) -> Result<Self> {
        let summary = context.summary()?;
        let request = context.inspect(|info, method| {
            let flags = info.get_jit_flags().flags;
            Self {
                assembly: summary.assembly.clone(),
                token: summary.token,
                name: summary.name.clone(),
                tier: summary.tier,
                il: method.il().to_vec(),
                flags,
                osr_entry: flags.contains(CompileFlags::OSR).then(|| info.get_osr_info().0),
                settings: context.process().replayed_settings().collect(),
            }
        });
        request.with_context(|| format!("the context of {} does not say what was asked for", summary.name))
    }
}

/// Maps contexts of `new` to the `missed` contexts of `old` that they can replace, one for one.
pub fn pair(old: &Collection, missed: &[u32], new: &Collection) -> Result<BTreeMap<u32, u32>> {
    let mut candidates = HashMap::<Request, Vec<(u32, u64)>>::new();
    let mut reader = new.reader();
    for index in 0..new.len() {
        let context = reader.context(index)?;
        candidates.entry(Request::of(&context)?).or_default().push((index as u32, context.summary()?.identity));
    }
    let mut pairs = BTreeMap::new();
    let mut reader = old.reader();
    for &index in missed {
        let context = reader.context(index as usize)?;
        let identity = context.summary()?.identity;
        // Several processes or load contexts can make the same request. One with code of the same size is the closest.
        if let Some(alike) = candidates.get_mut(&Request::of(&context)?).filter(|alike| !alike.is_empty()) {
            let closest = alike.iter().position(|(_, other)| *other == identity).unwrap_or(0);
            pairs.insert(alike.remove(closest).0, index);
        }
    }
    Ok(pairs)
}
