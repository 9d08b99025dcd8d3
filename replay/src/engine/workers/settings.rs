//! Starts a JIT with the user's options over the recorded ones, and checks that it understood them.

use std::collections::BTreeSet;
use std::fmt::Display;

use anyhow::{Result, bail};
use jit_ee::{Compiler, Interface, Library, SettingsHost};

use super::Counterpart;
use crate::engine::jits::{JitOption, TARGET_OPTION};
use crate::target::Target;

/// A started JIT.
pub struct Started {
    pub compiler: Compiler,
    /// Starting the JIT again with this gives it the same settings.
    pub host: &'static SettingsHost,
    pub reads_target_option: bool,
}

/// The settings that hold unless the recording or the user says otherwise.
///
/// Whether a loop gets padding depends on where it happens to start. In a comparison that would turn a saving of three
/// bytes into a growth of twelve, so comparisons turn padding off, as SuperPMI's do.
pub fn defaults(counterpart: Counterpart) -> impl Iterator<Item = (String, String)> {
    let is_compared = matches!(counterpart, Counterpart::SameContext | Counterpart::OtherProcess);
    is_compared.then(|| ("JitAlignLoops".into(), "0".into())).into_iter()
}

/// `name` is what messages call the JIT.
pub fn start(
    library: &Library,
    name: &str,
    recorded: impl Iterator<Item = (String, String)>,
    options: &[JitOption],
    target: Option<Target>,
) -> Result<Started> {
    let users = options.iter().map(|option| (option.name.clone(), option.value.clone()));
    let target = target.map(|target| (TARGET_OPTION.to_owned(), target.to_string()));
    let host = SettingsHost::new(recorded.chain(users).chain(target));
    let compiler = library.start(host.host())?;
    let known = host.names_read();
    let not_integers = host.not_integers();
    for option in options {
        if !known.contains(&option.name) {
            bail!(unknown_option(option, &title(name, compiler.interface()), &known));
        }
        if not_integers.contains(&option.name) {
            bail!("{option} is not valid: expected a hexadecimal number of at most 32 bits");
        }
    }
    Ok(Started { compiler, host, reads_target_option: known.contains(TARGET_OPTION) })
}

/// A JIT of another version is easily taken for the one of .NET 10.
pub fn title(name: impl Display, interface: &Interface) -> String {
    if interface.is_native() { format!("the JIT {name}") } else { format!("the JIT {name} of {interface}") }
}

fn unknown_option(option: &JitOption, jit: &str, known: &BTreeSet<String>) -> String {
    let wanted = option.name.to_lowercase();
    let distance = |name: &&String| strsim::damerau_levenshtein(&wanted, &name.to_lowercase());
    let suggestion = match known.iter().min_by_key(distance) {
        Some(nearest) => format!("the nearest that it reads is {nearest}"),
        None => "it reads none".to_owned(),
    };
    format!("{jit} has no option {}; {suggestion}", option.name)
}
