//! Where results go: standard output, standard error, and files that are replaced only by a complete new version.

use std::fs::{self, File, Permissions};
use std::io::ErrorKind::BrokenPipe;
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, ensure};
use jit_collections::Writer;

use crate::os::Signals;

/// What a new file may be, before the user's umask.
const NEW_FILE_MODE: u32 = 0o666;
const BUFFER_BYTES: usize = 64 << 10;

/// Writes to standard output. A reader that has gone away, such as `head`, is not an error.
pub fn print(text: &str) -> Result<()> {
    print_with(|out| Ok(out.write_all(text.as_bytes())?))
}

/// As [`print`], for text too long to hold in memory.
pub fn print_with(fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let is_closed = |error: &anyhow::Error| {
        error.chain().filter_map(|cause| cause.downcast_ref()).any(|cause: &io::Error| cause.kind() == BrokenPipe)
    };
    match write_buffered(io::stdout().lock(), fill) {
        Err(error) if is_closed(&error) => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes one line to standard error. Names in it stay text, and cannot command a terminal or a CI server.
pub fn note(line: &str) {
    // There is nowhere left to report that standard error is closed.
    let _ = writeln!(io::stderr(), "{}", jit_reports::printable(line));
}

/// The same for a line that only somebody who is waiting needs.
pub fn progress(line: &str) {
    if io::IsTerminal::is_terminal(&io::stderr()) {
        note(line);
    }
}

/// Whether standard output should be coloured.
pub fn use_color() -> bool {
    AutoStream::choice(&io::stdout()) != ColorChoice::Never
}

/// An error and its causes on a single line.
pub fn one_line(error: &anyhow::Error) -> String {
    format!("{error:#}").lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// Fails now if `path` could not be written later, so that a long run is not lost to a mistyped folder.
pub fn check_writable(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
    if !is_stream(path) {
        tempfile::tempfile_in(folder_of(path)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Replaces `path` with `contents`, or leaves it as it was.
pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |out| Ok(out.write_all(contents.as_ref())?))
}

/// Replaces `path` with what `fill` writes, or leaves it as it was.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let written = if is_stream(path) {
        File::options().append(true).open(path).map_err(Into::into).and_then(|stream| write_buffered(stream, fill))
    } else {
        // Ctrl-C must wait until the unfinished file has been removed.
        let signals = Signals::catch();
        let replaced = replace(path, &signals, fill);
        signals.deliver();
        replaced
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces `path` with the collection that `fill` writes, or leaves it as it was. Returns the number of contexts.
pub fn write_collection(path: &Path, fill: impl FnOnce(&mut Writer<BufWriter<&File>>) -> Result<()>) -> Result<usize> {
    let unwritable = || format!("cannot write {}", path.display());
    // This can take long, so the file has no name until it is complete.
    let mut draft = tempfile::tempfile_in(scratch_folder(path)).with_context(unwritable)?;
    let mut writer = Writer::new(BufWriter::new(&draft)).with_context(unwritable)?;
    fill(&mut writer)?;
    let count = writer.context_count();
    writer.finish().with_context(unwritable)?;
    draft.rewind().with_context(unwritable)?;
    write_with(path, |out| Ok(io::copy(&mut draft, out).map(drop)?))?;
    Ok(count)
}

/// Where to keep large files on their way to `path`: on its disk, since the temporary folder may be in memory.
pub fn scratch_folder(path: &Path) -> PathBuf {
    if is_stream(path) { std::env::temp_dir() } else { folder_of(path).to_owned() }
}

fn replace(path: &Path, signals: &Signals, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    // Renaming onto a symbolic link would replace the link, not the file that the user means.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(NEW_FILE_MODE), |old| old.permissions());
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder_of(&path))?;
    write_buffered(Interruptible { file: draft.as_file(), signals }, fill)?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}

fn write_buffered(destination: impl Write, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, destination);
    fill(&mut out)?;
    Ok(out.flush()?)
}

/// A file that takes no more once a signal has come.
struct Interruptible<'a> {
    file: &'a File,
    signals: &'a Signals,
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.signals.interrupted() { Err(io::Error::other("interrupted")) } else { self.file.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// A pipe or a device such as `/dev/stdout`, which can be written but not replaced.
pub fn is_stream(path: &Path) -> bool {
    path == Path::new("/dev/stdout") || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use signal_hook::consts::SIGTERM;

    use super::*;

    #[test]
    fn writing_through_a_link_keeps_the_link() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        write_file(&link, "new").unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert!(link.is_symlink());
    }

    /// The signal ends the process, so the test runs itself again as a child.
    #[test]
    fn ctrl_c_while_writing_stops_the_process_and_keeps_the_old_file() {
        const CHILD_OUTPUT: &str = "INTERRUPTED_OUTPUT";
        if let Some(path) = std::env::var_os(CHILD_OUTPUT) {
            let _ = write_with(Path::new(&path), |out| {
                signal_hook::low_level::raise(SIGTERM)?;
                Ok(out.write_all(b"new")?)
            });
            return;
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("report");
        fs::write(&path, "old").unwrap();
        let mut child = Command::new(std::env::current_exe().unwrap());
        let ended = child.arg("ctrl_c_while_writing").env(CHILD_OUTPUT, &path).output().unwrap();
        assert_eq!(ended.status.signal(), Some(SIGTERM));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_missing_folder_is_found_before_the_work() {
        let folder = tempfile::tempdir().unwrap();
        assert!(check_writable(&folder.path().join("report.json")).is_ok());
        assert!(check_writable(&folder.path().join("absent/report.json")).is_err());
        assert!(check_writable(folder.path()).is_err());
    }
}
