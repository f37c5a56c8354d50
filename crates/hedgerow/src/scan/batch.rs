//! Scanning many files at once.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::channel;

use hedgerow_input::{BadCase, Case, Document};

use super::{Scan, Scanner};
use crate::{Error, Reader};

impl Scanner {
    /// Scans a row of a file of cases. One that could not be read is `not_inspected`.
    pub fn scan_row(&self, row: &Result<Case, BadCase>) -> Scan {
        row.as_ref().map_or_else(|bad| Scan::not_inspected(&bad.id, bad), |case| self.scan_case(case))
    }

    /// Scans what a [`Reader`] gave. A file that it could not read is `not_inspected`.
    pub fn scan_read(&self, id: &str, document: crate::Result<Document>) -> Scan {
        match document {
            Ok(document) => self.scan(id, &document),
            Err(Error::File { reason, .. }) => Scan::not_inspected(id, reason),
            Err(error) => Scan::not_inspected(id, error),
        }
    }

    /// Scans files and folders on `threads` threads, or one for each core. `on_scan` is told of each file in order, with
    /// its path and the share of all that is done; an error from it stops the rest.
    pub fn scan_files<E>(
        &self,
        reader: &Reader,
        paths: &[PathBuf],
        threads: Option<NonZeroUsize>,
        mut on_scan: impl FnMut(PathBuf, Scan, f32) -> Result<(), E>,
    ) -> Result<(), E> {
        let own: Vec<_> = reader.own_files.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let is_own = |path: &PathBuf| !own.is_empty() && path.canonicalize().is_ok_and(|path| own.contains(&path));
        let files = paths.iter().flat_map(|named| {
            Reader::list(named)
                .into_iter()
                .filter(move |(path, refusal)| path == named || refusal.is_some() || !is_own(path))
        });
        let files: Vec<_> = files.collect();
        let (count, waiting) = (files.len(), &Mutex::new(files.into_iter().enumerate()));
        let threads = threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        std::thread::scope(|scope| {
            let (sender, receiver) = channel();
            for sender in vec![sender; threads.min(count)] {
                scope.spawn(move || {
                    while let Some((index, (path, refusal))) =
                        { waiting.lock().ok().and_then(|mut files| files.next()) }
                    {
                        let id = path.display().to_string();
                        let scan = self.scan_read(&id, refusal.map_or_else(|| reader.read(&path), Err));
                        if sender.send((index, (path, scan))).is_err() {
                            return;
                        }
                    }
                });
            }
            let (mut early, mut next) = (BTreeMap::new(), 0);
            for (index, result) in receiver {
                early.insert(index, result);
                while let Some((path, scan)) = early.remove(&next) {
                    next += 1;
                    on_scan(path, scan, next as f32 / count as f32)?;
                }
            }
            Ok(())
        })
    }
}
