//! Fetching models and data from the Hugging Face hub into the cache that other tools share.

mod cache;
mod download;

use std::path::{Path, PathBuf};

use self::cache::{Kind, Repository};
use self::download::Downloader;
pub use self::download::{Download, DownloadObserver};
use super::tensors::{INDEX, weight_files};
use super::{
    CHAT_TEMPLATE, CONFIG, Checkpoint, GENERATION_CONFIG, SPECIAL_TOKENS, TOKENIZER, TOKENIZER_CONFIG, TOOL_TEMPLATE,
};
use crate::{Error, Result};

/// The revisions that this release was tested with, so that a publisher's update cannot change a result.
const PINNED: [(&str, &str); 3] = [
    ("HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"),
    ("HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951"),
    ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674"),
];

/// The cache folder of `owner/name[@revision]`. A model that is already whole there costs no request.
pub(super) fn snapshot(name: &str, observer: Option<&DownloadObserver>) -> Result<PathBuf> {
    let unavailable = |reason: String| Error::Unavailable { model: name.to_owned(), reason };
    let (id, revision) = name
        .split_once('@')
        .unwrap_or_else(|| (name, PINNED.iter().find(|(id, _)| *id == name).map_or("main", |(_, revision)| revision)));
    let is_name = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    let (owner, repository) = id
        .split_once('/')
        .filter(|(owner, repository)| is_name(owner) && is_name(repository) && revision.split('/').all(is_name))
        .ok_or_else(|| unavailable("it is neither a folder nor a hub id of the form owner/name".into()))?;

    Hub::new(Repository::new(Kind::Model, owner, repository), observer)
        .cache_first(|hub| hub.model(revision), unavailable)
}

/// The cached copy of one file of a data set on the hub, downloaded if need be.
pub fn dataset_file(owner: &str, name: &str, file: &str, observer: Option<&DownloadObserver>) -> Result<PathBuf> {
    let unavailable = |reason| Error::DataUnavailable { name: format!("{owner}/{name}"), reason };
    Hub::new(Repository::new(Kind::Dataset, owner, name), observer)
        .cache_first(|hub| hub.require(file, "main"), unavailable)
}

/// The variable that forbids the network, if one does.
fn offline() -> Option<&'static str> {
    let given = |name| Some((name, std::env::var(name).ok().filter(|value| !value.is_empty())?));
    let (name, value) = given("HF_HUB_OFFLINE").or_else(|| given("TRANSFORMERS_OFFLINE"))?;
    ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()).then_some(name)
}

enum Failure {
    /// This file is not in the cache, and the hub has not been asked.
    Uncached(String),
    /// For this reason.
    Unavailable(String),
    /// The files came, but cannot be used.
    Unusable(Error),
}

type Fetched<T> = std::result::Result<T, Failure>;

struct Hub<'a> {
    repository: Repository,
    observer: Option<&'a DownloadObserver>,
    /// Made on first use, since loading the system's certificates would slow every start.
    downloader: Option<Downloader>,
    /// Whether to ask the hub for files that the cache lacks. Damaged ones are replaced either way.
    asking: bool,
}

impl<'a> Hub<'a> {
    fn new(repository: Repository, observer: Option<&'a DownloadObserver>) -> Self {
        Self { repository, observer, downloader: None, asking: false }
    }

    fn cache_first(
        mut self,
        fetch: impl Fn(&mut Self) -> Fetched<PathBuf>,
        unavailable: impl Fn(String) -> Error,
    ) -> Result<PathBuf> {
        loop {
            match (fetch(&mut self), offline()) {
                (Ok(path), _) => return Ok(path),
                (Err(Failure::Unusable(error)), _) => return Err(error),
                (Err(Failure::Unavailable(reason)), _) => return Err(unavailable(reason)),
                (Err(Failure::Uncached(file)), Some(variable)) => {
                    return Err(unavailable(format!(
                        "{file} is not in the cache, and {variable} forbids downloading it"
                    )));
                }
                // Look once more after waiting for the lock: its holder may have fetched everything.
                (Err(Failure::Uncached(_)), None) if self.downloader.is_none() => {
                    self.downloader = Some(Downloader::new(&self.repository).map_err(&unavailable)?);
                }
                (Err(Failure::Uncached(_)), None) => self.asking = true,
            }
        }
    }

    fn model(&mut self, revision: &str) -> Fetched<PathBuf> {
        let config = self.require(CONFIG, revision)?;
        let checkpoint = Checkpoint { folder: config.parent().unwrap_or(Path::new("")).to_owned() };
        // Refuse an unsupported model before fetching gigabytes of it.
        checkpoint.config().map_err(Failure::Unusable)?;
        // The folder is named for its commit, which keeps all files at one revision even if the branch moves.
        let commit = checkpoint.folder.file_name().and_then(|name| name.to_str()).unwrap_or(revision);

        // Optional files come first, so that a cache with the required ones is known to be whole.
        for file in [GENERATION_CONFIG, SPECIAL_TOKENS, CHAT_TEMPLATE, TOOL_TEMPLATE, INDEX] {
            self.fetch(file, commit)?;
        }
        self.require(TOKENIZER_CONFIG, commit)?;
        // Another tool may have fetched everything but the template's file.
        if checkpoint.tokenizer_config().map_err(Failure::Unusable)?.chat_template.is_none() {
            return Err(self.lacking(CHAT_TEMPLATE, "it has no chat template; use an instruction-tuned model".into()));
        }
        self.require(TOKENIZER, commit)?;
        for file in weight_files(&checkpoint.folder).map_err(Failure::Unusable)? {
            self.require(&file, commit)?;
        }
        Ok(checkpoint.folder)
    }

    fn require(&mut self, file: &str, revision: &str) -> Fetched<PathBuf> {
        self.fetch(file, revision)?
            .ok_or_else(|| self.lacking(file, format!("the hub has no {file} under that name and revision")))
    }

    fn lacking(&self, file: &str, on_the_hub: String) -> Failure {
        if self.asking { Failure::Unavailable(on_the_hub) } else { Failure::Uncached(file.to_owned()) }
    }

    fn fetch(&mut self, file: &str, revision: &str) -> Fetched<Option<PathBuf>> {
        let Some((commit, path)) = self.repository.find(file, revision) else {
            return if self.asking { self.download(file, revision, false) } else { Ok(None) };
        };
        match (cache::damage(&path), offline()) {
            (Some(damage), Some(variable)) => {
                Err(Failure::Unavailable(format!("{variable} forbids replacing a damaged file. {damage}")))
            }
            (Some(_), None) => self.download(file, &commit, true),
            // The branch may have moved since a download that never ended.
            (None, _) if self.asking && commit != revision => self.download(file, revision, false),
            (None, _) => Ok(Some(path)),
        }
    }

    fn download(&mut self, file: &str, revision: &str, replace: bool) -> Fetched<Option<PathBuf>> {
        let downloader = match &mut self.downloader {
            Some(downloader) => downloader,
            none => none.insert(Downloader::new(&self.repository).map_err(Failure::Unavailable)?),
        };
        downloader.download(file, revision, replace, self.observer).map_err(Failure::Unavailable)
    }
}
