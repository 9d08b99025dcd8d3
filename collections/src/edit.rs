//! Copying contexts from one collection to another, and checking a whole collection.

use std::io::Write;

use crate::error::Error;
use crate::format::entries::Entries;
use crate::format::frames::Kind;
use crate::pool::Pool;
use crate::survey::{Findings, Memory, Survey};
use crate::{Collection, Context, Process, Summary, Writer};

/// How much of a process's pool goes with its contexts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PoolCopy {
    Whole,
    /// What a survey of the copied contexts asks for. The rest is about other methods.
    Surveyed,
}

/// Which side of a copy failed.
#[derive(Debug)]
pub enum CopyError {
    Reading(Error),
    Writing(Error),
}

use CopyError::{Reading, Writing};

impl Collection {
    /// Adds the contexts that `keep` accepts, by number and summary, to `writer`.
    pub fn copy_to(
        &self,
        writer: &mut Writer<impl Write>,
        pool: PoolCopy,
        mut keep: impl FnMut(usize, &Summary) -> bool,
    ) -> Result<(), CopyError> {
        let mut kept = vec![Vec::new(); self.directory.processes.len()];
        for (number, summary) in self.summaries().enumerate() {
            if keep(number, &summary.map_err(Reading)?) {
                let (block, _) = self.locate(number).map_err(Reading)?;
                kept[self.directory.blocks[block].process as usize].push(number);
            }
        }
        let mut reader = self.reader();
        for (frames, numbers) in self.directory.processes.iter().zip(kept).filter(|(_, numbers)| !numbers.is_empty()) {
            writer.begin_process(&frames.process).map_err(Writing)?;
            let (memory, mut surveyed) = (Memory::default(), Entries::default());
            for number in numbers {
                let context = reader.context(number).map_err(Reading)?;
                let copy = context.to_new().map_err(Reading)?;
                if pool == PoolCopy::Surveyed {
                    survey_again(&context, !copy.summary.tier.is_min_opts(), &memory, &mut surveyed);
                }
                writer.add_context(copy).map_err(Writing)?;
            }
            let mut share =
                |entries: &Entries| entries.iter().try_for_each(|(key, answer)| writer.add_shared(key, answer));
            share(&surveyed).map_err(Writing)?;
            let source = Pool::new(&self.source, frames);
            for number in (0..frames.pool.len()).filter(|_| pool == PoolCopy::Whole) {
                share(&source.read_frame(number).map_err(Reading)?).map_err(Writing)?;
            }
        }
        Ok(())
    }

    /// Reads everything, and fails at the first thing that is damaged.
    pub fn check(&self) -> Result<(), Error> {
        let mut reader = self.reader();
        for number in 0..self.len() {
            let context = reader.context(number)?;
            context.summary()?;
            context.recorded()?;
        }
        for frames in &self.directory.processes {
            self.source.frame::<Process>(frames.offset, Kind::Process)?;
            let pool = Pool::new(&self.source, frames);
            (0..frames.pool_index.len()).try_for_each(|page| pool.read_page(page).map(drop))?;
            (0..frames.pool.len()).try_for_each(|number| pool.read_frame(number).map(drop))?;
        }
        Ok(())
    }
}

/// Repeats the survey of `context` on the recording, and adds the shareable answers that it uses to `used`.
fn survey_again(context: &Context, is_optimized: bool, memory: &Memory, used: &mut Entries) {
    let symbols = context.symbols();
    let mut findings = Findings::default();
    let answers = context.inspect_pool(|info, method| {
        let mut survey = Survey::new(info, memory, &mut findings);
        symbols.iter().for_each(|(address, symbol)| survey.symbol(address, symbol));
        survey.method(method, is_optimized);
    });
    answers.into_iter().for_each(|(key, answer)| _ = used.push(key, answer));
    memory.remember(findings);
}
