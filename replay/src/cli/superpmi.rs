//! Accepts the spellings of `superpmi.py`, by rewriting them before the command line is parsed.
//!
//! Its options have one dash, so one that went unnoticed would be misread: `-metrics` as `-m etrics`.

use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail};
use clap::Command;

#[derive(Clone, Copy)]
enum Meaning {
    /// Our flag for it.
    Flag(&'static str),
    /// Our flag, and what goes before its value.
    Prefixed(&'static str, &'static str),
    /// Collections, which are positional here.
    Collections,
    /// What to do instead.
    Advice(&'static str),
}

use Meaning::{Advice, Collections, Flag, Prefixed};

const JIT_BY_NAME: Meaning = Advice("name the JIT with --jit, --base or --diff: ryujit, core, or a library's path");
const TARGET: Meaning = Advice("use --target to generate code for another machine");
const LINUX_ONLY: Meaning = Advice("leave it out: contexts are recorded and replayed on Linux only");
const NO_STORE: Meaning = Advice("there is no store to download from: record with `collect`, and name the .jrc files");
const NO_LOG: Meaning = Advice("use --json for all that a run found, or redirect its output");

const SPELLINGS: &[(&str, Meaning)] = &[
    ("-mch_files", Collections),
    ("-summaries", Collections),
    ("-jit_path", Flag("--jit")),
    ("-base_jit_path", Flag("--base")),
    ("-diff_jit_path", Flag("--diff")),
    ("-base_git_hash", Prefixed("--base", "git:")),
    ("-git_hash", Prefixed("--diff", "git:")),
    ("-jitoption", Flag("--option")),
    ("-base_jit_option", Flag("--base-option")),
    ("-diff_jit_option", Flag("--diff-option")),
    ("-compile", Flag("--contexts")),
    ("-filter", Flag("--filter")),
    ("-output_mch_path", Flag("--output")),
    ("-output_long_summary_path", Flag("--markdown")),
    ("-metrics", Advice("leave it out: every report has all metrics, and `gate --max` limits one")),
    ("-jit_name", JIT_BY_NAME),
    ("-build_type", JIT_BY_NAME),
    ("-core_root", Advice("use --dotnet for an installation, or name the libclrjit.so with --jit, --base or --diff")),
    ("-arch", TARGET),
    ("-target_arch", TARGET),
    ("-mch_arch", TARGET),
    ("-host_os", LINUX_ONLY),
    ("-target_os", LINUX_ONLY),
    ("-assemblies", Advice("name them after --pmi")),
    ("-exclude", Advice("name only the assemblies to record after --pmi, or use --only")),
    ("-pmi_path", Advice("use --reference for the folders that hold dependencies")),
    ("-pattern", Advice("give `mcs merge` the files, or their folder")),
    ("-summary_type", Advice("leave it out: a result says what it is")),
    ("-tag", Advice("use --listings to choose the folder for listings")),
    ("-error_limit", Advice("leave it out: every failure is counted, and --mcl lists them")),
    ("-temp_dir", Advice("leave it out: working files go beside the output")),
    ("-spmi_location", NO_STORE),
    ("-private_store", NO_STORE),
    ("-jit_ee_version", NO_STORE),
    ("-log_file", NO_LOG),
    ("-log_level", NO_LOG),
    ("-spmi_log_file", NO_LOG),
];

/// What follows `--`, or the name of a program to run, belongs to that program and is left alone.
pub fn translate(grammar: &Command, arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let command = arguments.get(1).and_then(|name| grammar.find_subcommand(name));
    let own_count = command.map_or(arguments.len(), |command| count_own(command, &arguments));
    let mut rest = arguments.into_iter();
    let mut own = rest.by_ref().take(own_count).peekable();
    let mut translated = Vec::new();
    let mut collections = Vec::new();
    while let Some(argument) = own.next() {
        let Some((spelling, meaning, attached)) = look_up(&argument) else {
            translated.push(argument);
            continue;
        };
        let (flag, prefix) = match meaning {
            Flag(flag) => (flag, ""),
            Prefixed(flag, prefix) => (flag, prefix),
            Advice(advice) => bail!("superpmi.py's {spelling} is not an option here; {advice}"),
            Collections => {
                collections.extend(attached.map(OsStr::to_owned).into_iter().chain(values(&mut own)));
                continue;
            }
        };
        let value = attached.map(OsStr::to_owned).or_else(|| own.next());
        translated.push(flag.into());
        translated.extend(value.map(|value| [OsStr::new(prefix), &value].into_iter().collect()));
    }
    // Before every flag, where one that takes several values cannot take these too.
    let first_flag = translated.iter().position(is_flag).unwrap_or(translated.len());
    translated.splice(first_flag..first_flag, collections);
    translated.extend(rest);
    Ok(translated)
}

/// The spelling that `argument` is, its meaning, and the value after an `=` in it.
fn look_up(argument: &OsStr) -> Option<(&'static str, Meaning, Option<&OsStr>)> {
    let mut parts = argument.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let name = parts.next()?;
    let &(spelling, meaning) = SPELLINGS.iter().find(|(spelling, _)| *spelling == name)?;
    Some((spelling, meaning, parts.next()))
}

/// How many of `arguments` come before those of another program.
fn count_own(command: &Command, arguments: &[OsString]) -> usize {
    let runs_program = command.get_arguments().any(|argument| argument.is_trailing_var_arg_set());
    let takes_value = |word: &OsString| {
        let is_named = |argument: &clap::Arg| {
            argument.get_long().is_some_and(|long| *word == *format!("--{long}"))
                || argument.get_short().is_some_and(|short| *word == *format!("-{short}"))
        };
        matches!(look_up(word), Some((.., None)))
            || command.get_arguments().any(|argument| is_named(argument) && argument.get_action().takes_values())
    };
    let ends_ours = |index: &usize| {
        let word = &arguments[*index];
        word == "--" || runs_program && !is_flag(word) && !takes_value(&arguments[index - 1])
    };
    (2..arguments.len()).find(ends_ours).unwrap_or(arguments.len())
}

fn values(arguments: &mut Peekable<impl Iterator<Item = OsString>>) -> impl Iterator<Item = OsString> {
    std::iter::from_fn(|| arguments.next_if(|next| !is_flag(next)))
}

fn is_flag(argument: &OsString) -> bool {
    argument.as_bytes().starts_with(b"-")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    fn translate(line: &str) -> String {
        let arguments = format!("jr {line}").split(' ').map(Into::into).collect();
        match super::translate(&crate::cli::Cli::command(), arguments) {
            Ok(words) => words[1..].join(" ".as_ref()).into_string().unwrap(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn spellings_become_ours() {
        assert_eq!(
            translate("asmdiffs -mch_files a b -base_git_hash abc -jitoption=K=V -filter x y"),
            "asmdiffs a b --base git:abc --option K=V --filter x y"
        );
        assert_eq!(translate("replay -filter x -mch_files a b -c 1"), "replay a b --filter x -c 1");
    }

    #[test]
    fn an_option_that_we_lack_says_what_to_use() {
        for (option, advice) in [
            ("-metrics CodeSize", "gate --max"),
            ("-jit_name=x", "--jit"),
            ("-core_root x", "--dotnet"),
            ("-arch x64", "--target"),
        ] {
            let message = translate(&format!("asmdiffs {option}"));
            assert!(message.starts_with("superpmi.py's") && message.contains(advice), "{message}");
        }
    }

    #[test]
    fn another_programs_arguments_are_left_alone() {
        assert_eq!(translate("run -jitoption K=V -- app -filter x"), "run --option K=V -- app -filter x");
        assert_eq!(translate("run --jit core --optimized app -arch x"), "run --jit core --optimized app -arch x");
        assert_eq!(translate("collect -o a.jrc app -filter x"), "collect -o a.jrc app -filter x");
    }
}
