//! A binary search that can do without some of its answers.

use anyhow::Result;

/// How many points near the middle are tried before a range is given up.
const MOST_TRIES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Good,
    Bad,
    /// As when the JIT, held back, asks what the recording cannot answer.
    Unknown,
}

/// The last point that is known to be good, and the first known to be bad.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub good: usize,
    pub bad: usize,
}

impl Edge {
    /// Narrows it until its ends are neighbours, or nothing can be told of the points between them.
    pub fn narrowed(mut self, mut probe: impl FnMut(usize) -> Result<Probe>) -> Result<Self> {
        let mut unknown = Vec::new();
        let mut tries = 0;
        while tries < MOST_TRIES {
            let middle = self.good.midpoint(self.bad);
            let untried = (self.good + 1..self.bad).filter(|point| !unknown.contains(point));
            // What is unknown comes in runs, so each try goes further from the middle.
            let aim = if tries % 2 == 0 { self.bad } else { self.good };
            let aim = (middle * (MOST_TRIES - tries) + aim * tries) / MOST_TRIES;
            let Some(point) = untried.min_by_key(|point| point.abs_diff(aim)) else { break };
            tries = match probe(point)? {
                Probe::Good => {
                    self.good = point;
                    0
                }
                Probe::Bad => {
                    self.bad = point;
                    0
                }
                Probe::Unknown => {
                    unknown.push(point);
                    tries + 1
                }
            };
        }
        Ok(self)
    }

    pub fn is_sharp(self) -> bool {
        self.good + 1 == self.bad
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_points_widen_the_edge_only_where_they_touch_it() {
        let search = |first_bad: usize| {
            let probe = |point| match point {
                40..60 => Ok(Probe::Unknown),
                _ => Ok(if point < first_bad { Probe::Good } else { Probe::Bad }),
            };
            Edge { good: 0, bad: 100 }.narrowed(probe).unwrap()
        };
        for first_bad in [1, 17, 83, 100] {
            assert_eq!(search(first_bad), Edge { good: first_bad - 1, bad: first_bad });
        }
        let Edge { good, bad } = search(50);
        assert!((30..40).contains(&good) && (60..70).contains(&bad), "{good} and {bad}");
    }
}
