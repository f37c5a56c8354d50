//! Where reports may be written, and standard output beside them.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::Result;

/// What each kind of report has near its start, in every release so far.
pub const HTML: &str = "<title>hedgerow ";
pub const CSV: &str = r#""id","status","score","error","kind""#;
pub const SARIF: &str = r#""name": "hedgerow""#;
/// A journal checks its own content.
pub const JOURNAL: &str = "";
const HEAD_BYTES: u64 = 512;

/// A report replaces only an earlier one: `--html *.html`, with the report's name forgotten, must not destroy a page.
pub fn check_paths(reports: &[(&Option<PathBuf>, &str)]) -> Result<()> {
    let mut taken = Vec::new();
    for (path, mark) in reports.iter().filter_map(|(path, mark)| Some((path.as_deref()?, mark))) {
        hedgerow::check_writable(path)?;
        let (head, folder) = (head(path), std::path::absolute(path)?.with_file_name("").canonicalize()?);
        if !head.is_empty() && !head.contains(mark) {
            let path = path.display();
            return Err(format!("{path} exists and is not an earlier report, so it will not be replaced").into());
        }
        if taken.contains(&(folder.clone(), path.file_name())) {
            return Err(format!("{} is named for two files", path.display()).into());
        }
        taken.push((folder, path.file_name()));
    }
    Ok(())
}

fn head(path: &Path) -> String {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => error.to_string(),
        _ => String::from_utf8_lossy(&bytes).into(),
    }
}

/// Output that a reader such as `head` may close, while the run goes on for its reports and its exit code.
#[derive(Default)]
pub struct Pipe {
    closed: bool,
}

impl Pipe {
    pub fn write(&mut self, out: &mut dyn Write, text: &str) -> io::Result<()> {
        let written = if self.closed { Ok(()) } else { out.write_all(text.as_bytes()) };
        self.closed |= written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        if self.closed { Ok(()) } else { written }
    }
}
