//! Accepts the spellings of `superpmi.py`, by rewriting them before the command line is parsed.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Each spelling, our flag for it (none for collections, which are positional), and what goes before its value.
const SPELLINGS: &[(&str, Option<&str>, &str)] = &[
    ("-mch_files", None, ""),
    ("-jit_path", Some("--jit"), ""),
    ("-base_jit_path", Some("--base"), ""),
    ("-diff_jit_path", Some("--diff"), ""),
    ("-base_git_hash", Some("--base"), "git:"),
    ("-jitoption", Some("--option"), ""),
    ("-base_jit_option", Some("--base-option"), ""),
    ("-diff_jit_option", Some("--diff-option"), ""),
    ("-compile", Some("--contexts"), ""),
    ("-filter", Some("--filter"), ""),
];

/// What follows `--` belongs to another program, and is left alone.
pub fn translate(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments = arguments.into_iter();
    let mut translated = Vec::new();
    while let Some(argument) = arguments.next() {
        let mut parts = argument.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let spelling = parts.next().and_then(|name| SPELLINGS.iter().find(|(spelling, ..)| *spelling == name));
        if let Some(&(_, flag, prefix)) = spelling {
            translated.extend(flag.map(OsString::from));
            let value = parts.next().map(OsStr::to_owned).or_else(|| arguments.next());
            translated.extend(value.map(|value| [OsStr::new(prefix), &value].into_iter().collect()));
        } else if argument == "--" {
            translated.push(argument);
            translated.extend(&mut arguments);
        } else {
            translated.push(argument);
        }
    }
    translated
}

#[cfg(test)]
mod tests {
    fn translate(line: &str) -> String {
        super::translate(line.split(' ').map(Into::into)).join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn spellings_become_ours() {
        assert_eq!(
            translate("asmdiffs -mch_files a b -base_git_hash abc -jitoption=K=V -filter x y"),
            "asmdiffs a b --base git:abc --option K=V --filter x y"
        );
    }

    #[test]
    fn another_programs_arguments_are_left_alone() {
        assert_eq!(translate("run -jitoption K=V -- app -filter x"), "run --option K=V -- app -filter x");
    }
}
