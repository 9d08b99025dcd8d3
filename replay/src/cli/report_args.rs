//! The flags that choose where a report goes and how much of it the terminal gets.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use jit_reports::{Comparison, Format, Report, TerminalOptions};

use crate::cli::extracts::ExtractArgs;
use crate::engine::corpus::CorpusArgs;
use crate::engine::workers::Insight;
use crate::host::output;

/// The file name that stands for standard output.
pub const STANDARD_OUTPUT: &str = "-";

#[derive(Args, Clone)]
#[command(next_help_heading = "Reports (a file named - is standard output)")]
pub struct ReportArgs {
    /// Write the whole result as JSON
    #[arg(long, value_name = "F")]
    json: Option<PathBuf>,

    /// Write a summary in SuperPMI's layout, short enough for a pull-request comment
    #[arg(long, value_name = "F")]
    markdown: Option<PathBuf>,

    /// Write one self-contained web page
    #[arg(long, value_name = "F")]
    html: Option<PathBuf>,

    /// Write one row per context, with SuperPMI's column names
    #[arg(long, value_name = "F.csv")]
    details: Option<PathBuf>,

    /// Write the findings and the broken rules at their source lines, for a pull request's annotations
    #[arg(long, value_name = "F")]
    sarif: Option<PathBuf>,

    /// How long the terminal's lists of largest changes are
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,

    /// How many improvements, and how many regressions, the terminal shows as diffs
    #[arg(long, value_name = "N", default_value_t = 2)]
    examples: usize,

    /// End the terminal's report after the causes, so that it fits on one screen
    #[arg(long)]
    brief: bool,
}

impl ReportArgs {
    /// Files are checked for every command in [`outputs`](super::outputs), and this checks standard output.
    pub fn check(&self) -> Result<()> {
        let printed = self.files().into_iter().filter(|&(_, path)| is_standard_output(path));
        ensure!(printed.count() <= 1, "two reports would both go to standard output");
        Ok(())
    }

    /// Prints the terminal report, unless another format goes to standard output, and writes the files.
    pub fn emit(&self, report: &dyn Report) -> Result<()> {
        let files = self.files();
        let mut results = Vec::new();
        if files.iter().all(|&(_, path)| !is_standard_output(path)) {
            let options = TerminalOptions {
                color: output::use_color(),
                top: self.top,
                examples: self.examples,
                brief: self.brief,
            };
            results.push(output::print_with(|out| Ok(out.write_all(report.terminal(options)?.as_bytes())?)));
        }
        // One report that cannot be written must not cost the others.
        for (format, path) in files {
            let fill = |out: &mut dyn Write| Ok(report.write(format, out)?);
            results.push(if path == STANDARD_OUTPUT {
                output::print_with(fill)
            } else {
                output::write_with(path, fill)
            });
        }
        results.into_iter().collect()
    }

    fn files(&self) -> Vec<(Format, &Path)> {
        let chosen = [
            (Format::Json, &self.json),
            (Format::Markdown, &self.markdown),
            (Format::Html, &self.html),
            (Format::Csv, &self.details),
            (Format::Sarif, &self.sarif),
        ];
        chosen.into_iter().filter_map(|(format, path)| Some((format, path.as_deref()?))).collect()
    }
}

fn is_standard_output(path: &Path) -> bool {
    path == STANDARD_OUTPUT || path == "/dev/stdout"
}

/// All that a comparison of two JITs can leave behind.
#[derive(Args)]
pub struct ComparisonOutput {
    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    extracts: ExtractArgs,
}

impl ComparisonOutput {
    pub fn check(&self, corpus: &CorpusArgs) -> Result<()> {
        self.report.check()?;
        self.extracts.check(corpus)
    }

    /// How much the listings are to show. The terminal and Markdown show only short diffs, without marks.
    pub fn insight(&self) -> Insight {
        let outputs = [&self.report.json, &self.report.html, &self.extracts.listings];
        if outputs.iter().any(|output| output.is_some()) { Insight::Sources } else { Insight::Nothing }
    }

    /// The extracts are written even if a report cannot be.
    pub fn emit(&self, comparison: &Comparison) -> Result<()> {
        self.report.emit(comparison).and(self.extracts.write_comparison(comparison))
    }
}
