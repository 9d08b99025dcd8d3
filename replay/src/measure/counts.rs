//! Reads what the Valgrind tool writes as a process ends. `program_finish` in `program.c` is the other end.

use std::collections::HashMap;
use std::ops::Range;

/// By the number that the recorder gave each method.
pub type ProcessCounts = HashMap<u64, MethodCounts>;

#[derive(Debug, Default)]
pub struct MethodCounts {
    /// Jumps to the first instruction, which are no calls.
    pub restarts: u64,
    /// With all that it called.
    pub inclusive: u64,
    pub runtime: u64,
    pub collector: u64,
    pub native: u64,
    pub allocated_bytes: u64,
    pub stretches: Vec<Stretch>,
}

/// The instructions that start within `offsets` ran this often. A negative count takes back what a fault cut short.
#[derive(Debug)]
pub struct Stretch {
    pub offsets: Range<u32>,
    pub counted: i64,
    /// Outside the methods of `-m`, but perhaps for them.
    pub elsewhere: i64,
}

/// The processes whose counts are whole, by their ids.
pub fn parse(text: &str) -> HashMap<u64, ProcessCounts> {
    text.split("process ").filter_map(process).collect()
}

fn process(text: &str) -> Option<(u64, ProcessCounts)> {
    let mut lines = text.strip_suffix("end\n")?.lines();
    let id = lines.next()?.parse().ok()?;
    let mut methods = Vec::new();
    for line in lines {
        match line.split_once(' ')? {
            ("method", rest) => {
                let [number, restarts, inclusive, runtime, collector, native, allocated_bytes] = numbers(rest)?;
                let stretches = Vec::new();
                methods.push((
                    number,
                    MethodCounts { restarts, inclusive, runtime, collector, native, allocated_bytes, stretches },
                ));
            }
            ("run", rest) => {
                let [start, end, counted, elsewhere] = numbers::<i64, 4>(rest)?;
                let offsets = start.try_into().ok()?..end.try_into().ok()?;
                methods.last_mut()?.1.stretches.push(Stretch { offsets, counted, elsewhere });
            }
            _ => return None,
        }
    }
    Some((id, methods.into_iter().collect()))
}

fn numbers<T: std::str::FromStr, const N: usize>(text: &str) -> Option<[T; N]> {
    text.split(' ').map(|word| word.parse().ok()).collect::<Option<Vec<T>>>()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_that_are_cut_off_are_no_counts() {
        let whole = "process 7\nmethod 0 0 9 1 2 3 4\nrun 0 5 9 0\nend\n";
        assert_eq!(super::parse(whole)[&7][&0].stretches[0].counted, 9);
        assert!((0..whole.len()).all(|length| super::parse(&whole[..length]).is_empty()));
    }
}
