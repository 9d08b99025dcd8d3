//! Refuses an output that would replace one of the command's inputs, another output, or a file of another kind.
//!
//! This looks at the parsed command line as a whole, so that it covers every command and each new flag.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use clap::{Arg, ArgMatches, Command};

use super::report_args::STANDARD_OUTPUT;
use crate::host::kind::Kind;
use crate::host::output;
use crate::os::FileId;

/// The flags that name a file to write, and what they write.
const OUTPUT_FLAGS: [(&str, Kind); 8] = [
    ("output", Kind::Collection),
    ("json", Kind::Json),
    ("markdown", Kind::Markdown),
    ("html", Kind::Html),
    ("details", Kind::Csv),
    ("sarif", Kind::Sarif),
    ("mcl", Kind::ContextList),
    ("object", Kind::Object),
];

/// Editing a collection in place is this command's job.
const EDITOR: &str = "mcs";

struct Output<'a> {
    flag: &'a str,
    kind: Kind,
    path: &'a Path,
}

pub fn check(mut command: &Command, mut matches: &ArgMatches) -> Result<()> {
    let may_replace_input = matches.subcommand_name() == Some(EDITOR);
    while let Some((name, inner)) = matches.subcommand() {
        command = command.find_subcommand(name).expect("it was parsed");
        matches = inner;
    }
    let mut outputs = Vec::new();
    let mut inputs = Vec::new();
    for argument in command.get_arguments() {
        let paths = matches.get_raw(argument.get_id().as_str()).into_iter().flatten().map(Path::new);
        match written_by(argument) {
            Some((flag, kind)) => outputs.extend(paths.map(|path| Output { flag, kind, path })),
            None if may_replace_input || !argument.get_possible_values().is_empty() => {}
            None => inputs.extend(paths.filter_map(FileId::of)),
        }
    }
    outputs.retain(|output| output.path != STANDARD_OUTPUT && !output::is_stream(output.path));
    for (index, output) in outputs.iter().enumerate() {
        output.check(&inputs, &outputs[..index])?;
    }
    Ok(())
}

fn written_by(argument: &Arg) -> Option<(&'static str, Kind)> {
    OUTPUT_FLAGS.into_iter().find(|&(flag, _)| argument.get_long() == Some(flag))
}

impl Output<'_> {
    fn check(&self, inputs: &[FileId], earlier: &[Self]) -> Result<()> {
        let Self { flag, kind, path } = *self;
        let name = path.display();
        output::check_writable(path)?;
        let is_input = FileId::of(path).is_some_and(|file| inputs.contains(&file));
        ensure!(!is_input, "--{flag} would replace {name}, which this command reads; name another file");
        if let Some(other) = earlier.iter().find(|other| is_same_place(other.path, path)) {
            bail!("--{} and --{flag} would both go to {name}", other.flag);
        }
        if let Some(found) = Kind::of(path).filter(|&found| found != kind) {
            bail!("--{flag} would replace {name}, which is {found}; name another file, or remove that one first");
        }
        Ok(())
    }
}

/// Whether both paths lead to one file, or will once it has been written.
fn is_same_place(first: &Path, second: &Path) -> bool {
    match [first, second].map(FileId::of) {
        [None, None] => {
            let [folder, other_folder] = [first, second].map(|path| FileId::of(output::folder_of(path)));
            folder == other_folder && first.file_name() == second.file_name()
        }
        [file, other_file] => file == other_file,
    }
}
