//! Chooses among the target frameworks of a project or a package.

use anyhow::{Context, Result};

/// `wanted` if it is offered, or with none, the latest that a runtime of the version `major` can load.
pub fn choose<'a>(offered: &'a [String], wanted: Option<&str>, major: u64) -> Result<&'a str> {
    let chosen = match wanted {
        Some(wanted) => offered.iter().find(|name| name.eq_ignore_ascii_case(wanted)),
        None => offered.iter().filter_map(|name| Some((rank(name, major)?, name))).max().map(|(_, name)| name),
    };
    chosen.map(String::as_str).with_context(|| {
        let mut offered = offered.to_vec();
        offered.sort();
        let lack = wanted.map_or_else(|| format!("nothing for .NET {major}"), |wanted| format!("no {wanted}"));
        format!("it targets {}, and {lack}; choose one with --framework", offered.join(", "))
    })
}

/// Nothing for .NET Framework, whose names have no dot, and for one system's own, such as `net8.0-windows`.
fn rank(name: &str, runtime: u64) -> Option<(bool, u64, u64)> {
    let name = name.to_lowercase();
    let (family, version) = name.split_at(name.find(|character: char| character.is_ascii_digit())?);
    let (major, minor) = version.split_once('.')?;
    let major = major.parse().ok().filter(|&major| major <= runtime)?;
    ["net", "netcoreapp", "netstandard"].contains(&family).then_some((
        family != "netstandard",
        major,
        minor.parse().ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_framework_that_the_runtime_loads_is_chosen() {
        let offered = ["net472", "netstandard2.1", "net6.0", "net10.0", "net10.0-windows", "net9.0"].map(String::from);
        assert_eq!([8, 9, 11].map(|major| choose(&offered, None, major).unwrap()), ["net6.0", "net9.0", "net10.0"]);
        assert_eq!(choose(&offered[..2], None, 10).unwrap(), "netstandard2.1");
        assert_eq!(choose(&offered, Some("NET472"), 10).unwrap(), "net472");
        assert!(choose(&offered[..1], None, 10).unwrap_err().to_string().contains("nothing for .NET 10"));
    }
}
