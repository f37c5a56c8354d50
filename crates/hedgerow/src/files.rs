//! Writing files that users keep.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// Writes under a temporary name and renames, so that a crash or a full disk spoils no existing file.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        // Renaming onto a symbolic link would replace the link and not its target.
        let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut file = temporary_beside(path)?;
        // Through the file itself, whose errors do not name the temporary path.
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| Error::file(path, error))
}

/// Finds out before a long job, and not after it, that its result has nowhere to go.
pub fn check_writable(path: &Path) -> Result<()> {
    temporary_beside(path).map(drop).map_err(|error| Error::file(path, error))
}

/// Waits for any other run that holds this lock, which lasts as long as the result. It is on the folder because files
/// are replaced by renaming. Where folders cannot be locked, there is none.
pub(crate) fn lock_folder_of(path: &Path) -> Option<File> {
    File::open(folder_of(path)).ok().filter(|folder| folder.lock().is_ok())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    let folder = folder_of(path);
    std::fs::create_dir_all(folder)?;
    tempfile::Builder::new().make_in(folder, |path| File::create_new(path))
}
