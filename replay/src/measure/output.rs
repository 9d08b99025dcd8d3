//! What a run printed, and whether the two sides print the same.
//!
//! A line that differs between the runs of one side, such as a time, says nothing about the sides. So each side is taken
//! to print those lines that all its runs print.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::path::Path;

use jit_reports::{ChangedOutput, Sides};
use xxhash_rust::xxh3::xxh3_64;

const STREAMS: [&str; 2] = ["standard output", "standard error"];
/// How much of a line a report quotes.
const QUOTED_CHARACTERS: usize = 300;

pub struct Output {
    streams: [Stream; 2],
}

/// The text stays on disk, and only a hash of each line is in memory.
struct Stream {
    file: File,
    lines: Vec<u64>,
}

impl Output {
    /// The two builds' own `folder`s read alike.
    pub fn read([out, error]: [File; 2], folder: Option<&Path>) -> io::Result<Self> {
        let folder = folder.map(Path::to_string_lossy);
        let hash = |line: Vec<u8>| match (&folder, str::from_utf8(&line)) {
            (Some(folder), Ok(text)) => xxh3_64(text.replace(&**folder, ".").as_bytes()),
            _ => xxh3_64(&line),
        };
        let read = |file: File| {
            let lines = lines_of(&file)?.map(|line| line.map(hash)).collect::<io::Result<_>>()?;
            io::Result::Ok(Stream { file, lines })
        };
        Ok(Self { streams: [read(out)?, read(error)?] })
    }

    /// The line that is most likely to say why the run failed.
    pub fn complaint(&self) -> Option<String> {
        let [out, error] = self.streams.each_ref().map(|stream| {
            let lines = lines_of(&stream.file).into_iter().flatten().map_while(Result::ok);
            lines.filter(|line| !line.trim_ascii().is_empty())
        });
        error.take(1).last().or_else(|| out.last()).map(|line| quoted(&line))
    }
}

fn lines_of(mut file: &File) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    file.rewind()?;
    Ok(BufReader::new(file).split(b'\n'))
}

fn quoted(line: &[u8]) -> String {
    String::from_utf8_lossy(line).trim_end().chars().take(QUOTED_CHARACTERS).collect()
}

/// The first difference between the sides, and how many lines vary from run to run.
pub fn compare(runs: &Sides<Vec<&Output>>) -> (Option<ChangedOutput>, u64) {
    let mut changed = None;
    let mut varying = 0;
    for (index, name) in STREAMS.into_iter().enumerate() {
        let streams = runs.map(|runs| Vec::from_iter(runs.iter().map(|run| &run.streams[index])));
        let lines = streams.map(|streams| Vec::from_iter(streams.iter().map(|stream| &stream.lines[..])));
        let Comparison { differing, unsteady } = compare_lines(&lines);
        varying += unsteady as u64;
        let quote =
            |stream: &Stream, line: Option<usize>| Some(quoted(&lines_of(&stream.file).ok()?.nth(line?)?.ok()?));
        changed = changed.or(differing.map(|at| ChangedOutput {
            stream: name.into(),
            lines: Sides::new(quote(streams.base[0], at.base), quote(streams.diff[0], at.diff)),
        }));
    }
    (changed, varying)
}

#[derive(Debug, PartialEq)]
struct Comparison {
    /// The indices of the lines in each side's first run.
    differing: Option<Sides<Option<usize>>>,
    unsteady: usize,
}

fn compare_lines(runs: &Sides<Vec<&[u64]>>) -> Comparison {
    let first = runs.map(|runs| runs[0]);
    let is_steady =
        |index: usize| runs.named().iter().all(|(_, runs)| runs.iter().all(|run| run[index] == runs[0][index]));
    let are_aligned = runs.base.iter().chain(&runs.diff).all(|run| run.len() == first.base.len());
    let unsteady = if are_aligned { (0..first.base.len()).filter(|&index| !is_steady(index)).count() } else { 0 };
    let in_place = || {
        let index = (0..first.base.len()).find(|&index| is_steady(index) && first.base[index] != first.diff[index])?;
        Some(Sides::new(Some(index), Some(index)))
    };
    let repeats = |runs: &Vec<&[u64]>| runs.iter().all(|run| *run == runs[0]);
    if are_aligned && let Some(differing) = in_place() {
        return Comparison { differing: Some(differing), unsteady };
    }
    if repeats(&runs.base) && repeats(&runs.diff) {
        let common = first.base.iter().zip(first.diff).take_while(|(base, diff)| base == diff).count();
        let differing = (!are_aligned).then(|| first.map(|lines| (common < lines.len()).then_some(common)));
        return Comparison { differing, unsteady: 0 };
    }
    // Threads print in any order. A line then differs if one side always prints it and the other never does. It may
    // still stand for one that varies on the other side, as a time of which two runs happen to agree.
    let seen = runs.map(|runs| runs_with_each_line(runs));
    let varying =
        |lines: &[u64], seen: &HashMap<u64, usize>, runs: usize| lines.iter().filter(|line| seen[line] < runs).count();
    let varying =
        Sides::new(varying(first.base, &seen.base, runs.base.len()), varying(first.diff, &seen.diff, runs.diff.len()));
    let own = |lines: &[u64], seen: &HashMap<u64, usize>, runs: usize, other: &HashMap<u64, usize>| -> Vec<usize> {
        (0..lines.len()).filter(|&index| seen[&lines[index]] == runs && !other.contains_key(&lines[index])).collect()
    };
    let base = own(first.base, &seen.base, runs.base.len(), &seen.diff);
    let diff = own(first.diff, &seen.diff, runs.diff.len(), &seen.base);
    let is_explained = base.len() + varying.base == diff.len() + varying.diff && (base.is_empty() || diff.is_empty());
    let differs = !(is_explained || base.is_empty() && diff.is_empty());
    Comparison {
        differing: differs.then(|| Sides::new(base.first().copied(), diff.first().copied())),
        unsteady: unsteady.max(varying.base).max(varying.diff),
    }
}

fn runs_with_each_line(runs: &[&[u64]]) -> HashMap<u64, usize> {
    let mut seen = HashMap::new();
    for (earlier, run) in runs.iter().enumerate() {
        for line in *run {
            let count = seen.entry(*line).or_insert(0);
            *count += usize::from(*count == earlier);
        }
    }
    seen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differ(base: &[&[u64]], diff: &[&[u64]]) -> bool {
        compare_lines(&Sides::new(base.to_vec(), diff.to_vec())).differing.is_some()
    }

    #[test]
    fn a_time_in_the_output_hides_no_other_difference() {
        assert!(!differ(&[&[1, 80, 2], &[1, 81, 2]], &[&[1, 82, 2], &[1, 83, 2]]));
        assert!(!differ(&[&[1, 80, 2], &[1, 80, 2]], &[&[1, 82, 2], &[1, 83, 2]]));
        assert!(differ(&[&[1, 80, 2], &[1, 81, 2]], &[&[1, 82, 3], &[1, 83, 3]]));
        assert!(differ(&[&[1, 80, 2], &[1, 81, 2]], &[&[1, 82], &[1, 83]]));
    }

    #[test]
    fn order_counts_unless_it_varies_by_itself() {
        assert!(differ(&[&[1, 2], &[1, 2]], &[&[2, 1], &[2, 1]]));
        assert!(differ(&[&[1, 1], &[1, 1]], &[&[1], &[1]]));
        assert!(!differ(&[&[1, 2], &[2, 1]], &[&[2, 1], &[2, 1]]));
        assert!(differ(&[&[1, 2], &[2, 1]], &[&[3, 1], &[1, 3]]));
    }
}
