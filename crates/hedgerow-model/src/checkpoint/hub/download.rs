//! Downloading one file through hf-hub, with the time limit and the checks that it lacks.

use std::error::Error;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFClientSync, HFError, HFRepositorySync, HFResult, RepoType};

use super::cache::{self, Kind, Repository};

/// A download that brings nothing for this long has failed.
const STALL: Duration = Duration::from_secs(60);

/// How far the download of one file has come.
#[derive(Clone, Copy, Debug)]
pub struct Download<'a> {
    /// The file's name in the repository.
    pub file: &'a str,
    /// Bytes received.
    pub done: u64,
    /// Bytes in all.
    pub total: u64,
}

/// Called, from any thread, as downloads advance.
pub type DownloadObserver = Arc<dyn Fn(Download) + Send + Sync>;

/// A client, and the right to write one repository's files. Errors are reasons to show to the user.
pub(super) struct Downloader {
    repository: Repository,
    client: HFClientSync,
    stall: Duration,
    _lock: File,
}

impl Downloader {
    pub(super) fn new(repository: &Repository) -> Result<Self, String> {
        let lock = repository.lock().map_err(|error| unwritable(repository, &error))?;
        let stall = seconds("HF_HUB_DOWNLOAD_TIMEOUT").unwrap_or(STALL);
        let http = reqwest::Client::builder().user_agent(concat!("hedgerow/", env!("CARGO_PKG_VERSION")));
        let http = http.read_timeout(stall).build().map_err(|error| with_cause(&error))?;
        let client = HFClient::builder().client(http).cache_dir(&repository.cache).build_sync();
        let client = client.map_err(|error| with_cause(&error))?;
        Ok(Self { repository: repository.clone(), client, stall, _lock: lock })
    }

    /// The file's path in the cache, if the hub has it. `replace` distrusts the cached copy.
    pub(super) fn download(
        &self,
        file: &str,
        revision: &str,
        replace: bool,
        observer: Option<&DownloadObserver>,
    ) -> Result<Option<PathBuf>, String> {
        let failed = |reason: String| format!("the download of {file} failed: {reason}");
        let news = self.start(file, revision, replace);
        // hf-hub first asks for a file's size with a client of its own, which would wait for ever.
        let patience = seconds("HF_HUB_ETAG_TIMEOUT").unwrap_or(self.stall);
        let first = news
            .recv_timeout(patience)
            .map_err(|_| failed(format!("the hub did not answer in {} s (HF_HUB_ETAG_TIMEOUT)", patience.as_secs())))?;
        let mut size = None;
        for news in [first].into_iter().chain(news) {
            let done = match news {
                News::Size(bytes) => {
                    size = Some(bytes);
                    0
                }
                News::Received(bytes) => bytes,
                News::Ended(Ok(path)) => {
                    size.map_or(Ok(()), |size| cache::verify(&path, size)).map_err(failed)?;
                    return Ok(Some(path));
                }
                News::Ended(Err(HFError::EntryNotFound { .. })) => return Ok(None),
                News::Ended(Err(HFError::AuthRequired { .. } | HFError::Forbidden { .. })) => {
                    let advice = "Check the name; for a gated or private model, accept its terms and set HF_TOKEN";
                    return Err(format!("the hub refused access. {advice}"));
                }
                // Another tool is fetching this file, and hf-hub waits only ten seconds for it.
                News::Ended(Err(HFError::CacheLockTimeout { path })) => {
                    File::open(path).and_then(|lock| lock.lock()).map_err(|error| failed(error.to_string()))?;
                    return self.download(file, revision, replace, observer);
                }
                News::Ended(Err(HFError::Io(error))) => return Err(failed(unwritable(&self.repository, &error))),
                News::Ended(Err(error)) => return Err(failed(with_cause(&error))),
            };
            if let Some(observer) = observer {
                observer(Download { file, done, total: size.unwrap_or(0) });
            }
        }
        Err(failed("the client crashed".into()))
    }

    fn start(&self, file: &str, revision: &str, replace: bool) -> Receiver<News> {
        let (sender, receiver) = channel();
        let request = Request { file: file.to_owned(), revision: revision.to_owned(), replace, news: sender };
        let (client, Repository { kind, owner, name, .. }) = (self.client.clone(), self.repository.clone());
        std::thread::spawn(move || match kind {
            Kind::Model => request.send(&client.model(owner, name)),
            Kind::Dataset => request.send(&client.dataset(owner, name)),
        });
        receiver
    }
}

struct Request {
    file: String,
    revision: String,
    replace: bool,
    news: Sender<News>,
}

impl Request {
    fn send<T: RepoType>(self, repository: &HFRepositorySync<T>) {
        let progress = Progress::from(Arc::new(Relay(self.news.clone())));
        let request = repository.download_file().filename(self.file).revision(self.revision);
        let _ = self.news.send(News::Ended(request.force_download(self.replace).progress(progress).send()));
    }
}

enum News {
    /// The size that the hub announces. It does not come for a file that was already cached.
    Size(u64),
    Received(u64),
    Ended(HFResult<PathBuf>),
}

struct Relay(Sender<News>);

impl ProgressHandler for Relay {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        let _ = self.0.send(match event {
            DownloadEvent::Start { total_bytes, .. } => News::Size(*total_bytes),
            DownloadEvent::Progress { files } if !files.is_empty() => News::Received(files[0].bytes_completed),
            DownloadEvent::AggregateProgress { bytes_completed, .. } => News::Received(*bytes_completed),
            _ => return,
        });
    }
}

fn seconds(variable: &str) -> Option<Duration> {
    std::env::var(variable).ok()?.parse().ok().filter(|seconds| *seconds > 0).map(Duration::from_secs)
}

fn unwritable(repository: &Repository, error: &std::io::Error) -> String {
    format!("cannot write to the cache {}: {error}; HF_HUB_CACHE can name another", repository.cache.display())
}

/// reqwest's own messages say what it was doing, and only the last source says what went wrong.
fn with_cause(error: &dyn Error) -> String {
    let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}
