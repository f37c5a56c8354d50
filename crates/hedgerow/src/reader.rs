//! Reading documents from files and folders, each in a process of its own where the caller offers one.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::channel;
use std::time::Duration;

use hedgerow_input::{Case, Document, Passage, draw_page, parse_chunks, read_bytes, read_document};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{Error, Result};

/// The memory that reading one file may take.
const MEMORY_BYTES: u64 = 2 << 30;
/// What a folder holds without anyone having put it there.
const CLUTTER: [&str; 4] = [".git", ".DS_Store", "Thumbs.db", "desktop.ini"];

/// Opens documents.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reader {
    /// For PDFs that need one.
    pub password: Option<String>,
    /// A program and its arguments that calls [`Reader::serve`]. With one, a parser that hangs or exhausts its memory
    /// costs that file alone. Without, files are read in this process, and only a panic is caught.
    pub worker: Option<(PathBuf, Vec<OsString>)>,
    /// How long the worker may take over one file.
    pub timeout: Duration,
    /// Files that a scan of a folder passes over, since it writes them itself.
    pub own_files: Vec<PathBuf>,
}

impl Default for Reader {
    fn default() -> Self {
        Self { password: None, worker: None, timeout: Duration::from_secs(60), own_files: Vec::new() }
    }
}

/// One line, which the file's bytes follow.
#[derive(Serialize, Deserialize)]
struct Request {
    name: String,
    password: Option<String>,
    seconds: u64,
    /// The page to draw and its width, in place of reading.
    draw: Option<(usize, u16)>,
}

/// A line of this, and then the document as JSON or the page as PNG.
type Outcome = std::result::Result<(), String>;

impl Reader {
    /// The files that `path` names: itself, or all under it in order of name. One that cannot be listed, or is a link or
    /// a device that was merely found in a folder, comes with the reason.
    pub fn list(path: &Path) -> Vec<(PathBuf, Option<Error>)> {
        if !path.is_dir() {
            return vec![(path.to_owned(), None)];
        }
        let entries = WalkDir::new(path).min_depth(1).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(|entry| !CLUTTER.iter().any(|name| entry.file_name() == *name));
        let refused = |path: &Path, reason: &str| (path.to_owned(), Some(Error::file(path, reason)));
        let files = entries.filter_map(|entry| match entry {
            Ok(entry) if entry.file_type().is_dir() => None,
            Ok(entry) if entry.file_type().is_file() => Some((entry.into_path(), None)),
            Ok(entry) => {
                Some(refused(entry.path(), "links and devices in a folder are not followed; name it to have it read"))
            }
            Err(error) => Some(refused(error.path().unwrap_or(path), &error.to_string())),
        });
        let files: Vec<_> = files.collect();
        if files.is_empty() { vec![refused(path, "the folder is empty")] } else { files }
    }

    /// Reads a file, or standard input for `-`.
    pub fn read(&self, path: &Path) -> Result<Document> {
        self.read_bytes(path, &load(path)?)
    }

    /// Reads a file's content. Its `name` only helps to tell the format, and is not opened.
    pub fn read_bytes(&self, name: &Path, bytes: &[u8]) -> Result<Document> {
        serde_json::from_slice(&self.request(name, bytes, None)?).map_err(|error| Error::file(name, error))
    }

    /// Every document under `paths` with its name, or the first that cannot be read: an answer or a trace that left one
    /// out would mislead.
    pub fn read_all(&self, paths: &[PathBuf]) -> Result<Vec<(String, Document)>> {
        // Nothing is lost with an empty file.
        let is_empty = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
        let files = paths.iter().flat_map(|path| Self::list(path)).filter(|(path, _)| !is_empty(path));
        files
            .map(|(path, refusal)| Ok((path.display().to_string(), refusal.map_or_else(|| self.read(&path), Err)?)))
            .collect()
    }

    /// A case whose context is every document under `paths`. A [vector store's export](parse_chunks) gives its chunks.
    pub fn read_case(&self, question: &str, paths: &[PathBuf], response: Option<String>) -> Result<Case> {
        let mut case = Case { id: "0".into(), question: question.into(), response, ..Case::default() };
        for (name, document) in self.read_all(paths)? {
            match parse_chunks(&name, &document.text) {
                None => case.context.push(Passage::file(name, document)),
                Some(chunks) => {
                    case.context.extend(chunks.map_err(|bad| Error::file(name.as_ref(), bad))?);
                    case.notes
                        .push(format!("Each row of {name} is a chunk. Fields other than its text are not traced."));
                }
            }
        }
        case.check()?;
        Ok(case)
    }

    /// A page of a PDF, counted from 1, as a PNG image.
    pub fn draw(&self, path: &Path, page: usize, width: u16) -> Result<Vec<u8>> {
        self.request(path, &load(path)?, Some((page, width)))
    }

    /// The worker's side: answers one request from standard input, within the limits of time and memory.
    pub fn serve() -> io::Result<()> {
        let (mut input, mut line, mut bytes) = (io::stdin().lock(), String::new(), Vec::new());
        input.read_line(&mut line)?;
        let request: Request = serde_json::from_str(&line)?;
        // The time limit ends a worker whose parent was killed. A stricter limit that is already set stays.
        #[cfg(unix)]
        for (resource, limit) in [
            (rlimit::Resource::AS, MEMORY_BYTES),
            (rlimit::Resource::CPU, request.seconds + 1),
            (rlimit::Resource::CORE, 0),
        ] {
            let limit = limit.min(resource.get()?.0);
            let _ = resource.set(limit, limit);
        }
        input.read_to_end(&mut bytes)?;
        let (answer, mut out) = (request.answer(&bytes), io::stdout().lock());
        let outcome: Outcome = answer.as_ref().map(drop).map_err(String::clone);
        writeln!(out, "{}", serde_json::json!(outcome))?;
        out.write_all(&answer.unwrap_or_default()).and_then(|()| out.flush())
    }

    fn request(&self, path: &Path, bytes: &[u8], draw: Option<(usize, u16)>) -> Result<Vec<u8>> {
        let (name, seconds) = (path.display().to_string(), self.timeout.as_secs());
        let request = Request { name, password: self.password.clone(), seconds, draw };
        let answer = match &self.worker {
            None => request.answer(bytes),
            Some((program, arguments)) => self.delegate(Command::new(program).args(arguments), &request, bytes),
        };
        answer.map_err(|reason| Error::file(path, reason))
    }

    fn delegate(&self, worker: &mut Command, request: &Request, bytes: &[u8]) -> std::result::Result<Vec<u8>, String> {
        let spawned = worker.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = spawned.map_err(|error| format!("its reader did not start: {error}"))?;
        let (pipes, (sender, receiver)) = (child.stdin.take().zip(child.stdout.take()), channel());
        let reply = std::thread::scope(|scope| {
            // The worker reads all before it writes, so one thread can do both.
            scope.spawn(move || {
                let (mut input, mut output) = pipes?;
                writeln!(input, "{}", serde_json::json!(request)).and_then(|()| input.write_all(bytes)).ok()?;
                drop(input);
                let mut reply = Vec::new();
                output.read_to_end(&mut reply).ok()?;
                sender.send(reply).ok()
            });
            let reply = receiver.recv_timeout(self.timeout);
            let _ = child.kill();
            reply
        });
        let _ = child.wait();
        if reply == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
            return Err(format!("reading it took longer than the limit of {} s", self.timeout.as_secs_f32()));
        }
        let reply = reply.unwrap_or_default();
        let mut parts = reply.splitn(2, |byte| *byte == b'\n');
        let crashed = || format!("its parser crashed, or passed the limit of {} GiB of memory", MEMORY_BYTES >> 30);
        serde_json::from_slice::<Outcome>(parts.next().unwrap_or_default()).map_err(|_| crashed())??;
        Ok(parts.next().unwrap_or_default().to_vec())
    }
}

fn load(path: &Path) -> Result<Vec<u8>> {
    let bytes =
        if path == "-" { read_bytes(io::stdin()) } else { File::open(path).map_err(Into::into).and_then(read_bytes) };
    bytes.map_err(|error| Error::file(path, error))
}

impl Request {
    fn answer(&self, bytes: &[u8]) -> std::result::Result<Vec<u8>, String> {
        let password = self.password.as_deref();
        let answer = std::panic::catch_unwind(|| match self.draw {
            Some((page, width)) => draw_page(bytes, password, page, width).map_err(|error| error.to_string()),
            None => {
                let document = read_document(&self.name, bytes, password).map_err(|error| error.to_string())?;
                serde_json::to_vec(&document).map_err(|error| error.to_string())
            }
        });
        answer.unwrap_or_else(|_| Err("its parser crashed".into()))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_worker_that_hangs_or_dies_costs_one_file() {
        for (script, naming) in
            [("exec sleep 30", "longer than the limit"), ("kill -SEGV $$", "crashed"), ("echo junk", "crashed")]
        {
            let worker = Some(("sh".into(), vec!["-c".into(), script.into()]));
            let reader = Reader { worker, timeout: Duration::from_secs(1), ..Reader::default() };
            let error =
                reader.read(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"))).unwrap_err().to_string();
            assert!(error.contains(naming), "{error}");
        }
    }
}
