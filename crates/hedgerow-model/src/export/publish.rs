//! Writing an export so that it appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;

const SCRATCH_PREFIX: &str = ".hedgerow-export-";
const DRAFT: &str = "model";

/// Has `write` make a file or a folder beside `out`, and moves it into place. A failure leaves nothing behind.
pub(super) fn publish(out: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let vacant = || match out.symlink_metadata() {
        Ok(_) => Err(io::Error::other("it already exists")),
        Err(_) => Ok(()),
    };
    vacant()?;
    let parent = out.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !parent.is_dir() {
        return Err(io::Error::other(format!("there is no folder {}", parent.display())));
    }
    remove_abandoned(parent);
    let scratch = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(parent)?;
    // Where folders cannot be locked, none is taken for abandoned either.
    let _lock = File::open(scratch.path()).and_then(|folder| folder.lock().map(|()| folder));
    let draft = scratch.path().join(DRAFT);
    write(&draft)?;
    // Writing may take minutes, and a rename would replace a file that came meanwhile.
    vacant()?;
    fs::rename(draft, out)
}

/// A killed export leaves gigabytes in a hidden folder. A live one locks its folder before it starts the draft.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX)
            && path.join(DRAFT).exists()
            && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(path);
        }
    }
}

/// Some file systems report a full disk only when the file is synced.
pub(super) fn write_file(path: &Path, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(1 << 20, File::create_new(path)?);
    write(&mut file)?;
    file.into_inner()?.sync_all()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn an_abandoned_draft_is_removed_and_a_live_one_is_not() {
        let parent = tempfile::tempdir().unwrap();
        let [abandoned, unrelated] = [".hedgerow-export-killed", "mine"].map(|name| parent.path().join(name));
        [&abandoned, &unrelated].iter().for_each(|folder| fs::create_dir_all(folder.join(DRAFT)).unwrap());
        publish(&parent.path().join("first"), |draft| {
            fs::write(draft, "first")?;
            publish(&parent.path().join("second"), |draft| fs::write(draft, "second"))
        })
        .unwrap();
        assert!(!abandoned.exists() && unrelated.exists());
    }
}
