//! Results kept as they are made, so that a job that was stopped goes on where it was.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// How each line starts, with `#` for a digit of the key.
const LINE_START: &str = "{\"key\":\"################################\",\"label\":";

/// Results by a hash of everything that they depend on. The default keeps them in memory only.
#[derive(Debug, Default)]
pub struct Journal {
    results: HashMap<String, Box<RawValue>>,
    file: Option<(PathBuf, File)>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    key: String,
    label: String,
    result: Box<RawValue>,
}

impl Journal {
    /// Reads a JSON Lines file if it exists, and appends to it from then on.
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |error| Error::file(path, error);
        path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(failed)?;
        let mut file = File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut file, &mut bytes).map_err(failed)?;
        let text = String::from_utf8_lossy(&bytes);
        if !text.lines().all(is_ours) {
            return Err(Error::file(path, "it exists and is not a journal of results or of labels"));
        }
        // A line that a crash cut short is closed off, and its work is done again.
        if !text.is_empty() && !text.ends_with('\n') {
            writeln!(file).map_err(failed)?;
        }
        let lines = text.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok());
        Ok(Self { results: lines.map(|line| (line.key, line.result)).collect(), file: Some((path.to_owned(), file)) })
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.results.get(&hash(key))?.get()).ok()
    }

    pub(crate) fn record<T: Serialize>(&mut self, key: &str, label: &str, result: T) -> Result<T> {
        let json = to_raw_value(&result).expect("results are plain data");
        let line = Line { key: hash(key), label: label.to_owned(), result: json };
        if let Some((path, file)) = &mut self.file {
            let text = serde_json::to_string(&line).map_err(|error| Error::file(path, error))? + "\n";
            file.write_all(text.as_bytes()).map_err(|error| Error::file(path, error))?;
        }
        self.results.insert(line.key, line.result);
        Ok(result)
    }
}

/// True also of a line that a crash cut short.
fn is_ours(line: &str) -> bool {
    line.bytes()
        .zip(LINE_START.bytes())
        .all(|(byte, wanted)| byte == wanted || (wanted == b'#' && byte.is_ascii_hexdigit()))
}

pub(crate) fn hash(key: &str) -> String {
    Sha256::digest(key)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}
