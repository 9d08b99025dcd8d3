//! Where results go: standard output, standard error, and files that are replaced only by a complete new version.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jit_collections::Writer;

use crate::os::Signals;

/// What a new file may be, before the user's umask.
const NEW_FILE_MODE: u32 = 0o666;

/// Writes to standard output. A reader that has gone away, such as `head`, is not an error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes one line to standard error.
pub fn note(line: &str) {
    // There is nowhere left to report that standard error is closed.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Whether standard output should be coloured.
pub fn use_color() -> bool {
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    io::stdout().is_terminal() && !is_refused && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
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
    replace(path, contents.as_ref()).with_context(|| format!("cannot write {}", path.display()))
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
    draft.rewind().and_then(|()| replace(path, draft)).with_context(unwritable)?;
    Ok(count)
}

/// Where to keep large files on their way to `path`: on its disk, since the temporary folder may be in memory.
pub fn scratch_folder(path: &Path) -> PathBuf {
    if is_stream(path) { std::env::temp_dir() } else { folder_of(path).to_owned() }
}

fn replace(path: &Path, mut contents: impl Read) -> io::Result<()> {
    if is_stream(path) {
        return io::copy(&mut contents, &mut File::options().append(true).open(path)?).map(drop);
    }
    // Renaming onto a symbolic link would replace the link, not the file that the user means.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(NEW_FILE_MODE), |old| old.permissions());
    // Ctrl-C would leave the new file behind under its temporary name.
    let _deferred = Signals::catch();
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder_of(&path))?;
    io::copy(&mut contents, file.as_file_mut())?;
    file.persist(&path)?;
    Ok(())
}

/// A pipe or a device such as `/dev/stdout`, which can be written but not replaced.
fn is_stream(path: &Path) -> bool {
    path == Path::new("/dev/stdout") || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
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

    #[test]
    fn a_missing_folder_is_found_before_the_work() {
        let folder = tempfile::tempdir().unwrap();
        assert!(check_writable(&folder.path().join("report.json")).is_ok());
        assert!(check_writable(&folder.path().join("absent/report.json")).is_err());
        assert!(check_writable(folder.path()).is_err());
    }
}
