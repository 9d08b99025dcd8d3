//! Shrinks a failing program by deleting statements and declarations while it still fails in the same way.

use std::mem::discriminant;

use anyhow::{Context, Result};

use crate::batch::{Batch, Finding, Tools};
use crate::mode::Mode;
use crate::source::Node;

/// How many deletions are tried side by side in one assembly.
const TRIALS: usize = 40;

pub fn reduce(tools: &Tools, mode: &Mode, mut program: Node) -> Result<Node> {
    let folder = tempfile::tempdir()?;
    let findings = |variants: Vec<Node>| -> Result<Vec<(usize, Finding)>> {
        let named: Vec<_> =
            variants.into_iter().enumerate().map(|(index, variant)| (format!("P{index}"), variant)).collect();
        Batch::build(tools, folder.path(), &named)?.check(mode, named.len())
    };
    let (_, original) = findings(vec![program.clone()])?.pop().context("the program does not fail in this mode")?;
    let still_failing = |variants| -> Result<Vec<usize>> {
        let same =
            findings(variants)?.into_iter().filter(|(_, finding)| discriminant(finding) == discriminant(&original));
        Ok(same.map(|(index, _)| index).collect())
    };

    'shrinking: loop {
        let deletable = program.deletable();
        eprintln!("{} parts left to try", deletable.len());
        for trials in deletable.chunks(TRIALS) {
            let alone = still_failing(trials.iter().map(|&node| program.without(&[node])).collect())?;
            let harmless: Vec<usize> = alone.into_iter().map(|index| trials[index]).collect();
            if harmless.is_empty() {
                continue;
            }
            // Deletions that are harmless one by one may not be together: take the longest run that is.
            let together =
                still_failing((1..=harmless.len()).map(|count| program.without(&harmless[..count])).collect())?;
            program = program.without(&harmless[..=together.last().copied().unwrap_or(0)]);
            continue 'shrinking;
        }
        return Ok(program);
    }
}
