//! The layout of the hub's cache, and checks on its files.
//!
//! `refs/<branch>` holds a commit, and `snapshots/<commit>/<file>` links to `blobs/<etag>`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use crate::Error;
use crate::checkpoint::{Shard, hex, read_json};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Model,
    Dataset,
}

/// A repository on the hub, and its place in the cache.
#[derive(Clone)]
pub(super) struct Repository {
    pub kind: Kind,
    pub owner: String,
    pub name: String,
    /// The root of the whole cache.
    pub cache: PathBuf,
}

impl Repository {
    pub(super) fn new(kind: Kind, owner: &str, name: &str) -> Self {
        // huggingface_hub expands a tilde that no shell has, as in a `.env` file. hf-hub does not.
        let given = hf_hub::resolve_cache_dir();
        let expanded = given.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        Self { kind, owner: owner.to_owned(), name: name.to_owned(), cache: expanded.unwrap_or(given) }
    }

    /// The commit that `revision` stands for, and the file at that commit.
    pub(super) fn find(&self, file: &str, revision: &str) -> Option<(String, PathBuf)> {
        let folder = self.cache.join(self.folder_name());
        let commit = if is_hex(revision, 40) {
            revision.to_owned()
        } else {
            fs::read_to_string(folder.join("refs").join(revision)).ok()?.trim().to_owned()
        };
        let path = folder.join("snapshots").join(&commit).join(file);
        (is_hex(&commit, 40) && path.exists()).then_some((commit, path))
    }

    /// Waits until no other hedgerow is writing to this repository. hf-hub locks single files only, and would fetch
    /// one again after waiting for it.
    pub(super) fn lock(&self) -> io::Result<File> {
        let folder = self.cache.join(".locks").join(self.folder_name());
        fs::create_dir_all(&folder)?;
        let path = folder.join("hedgerow.lock");
        // In a shared cache the file may be another user's.
        let file = File::create(&path).or_else(|error| File::open(&path).map_err(|_| error))?;
        file.lock()?;
        Ok(file)
    }

    fn folder_name(&self) -> String {
        let kind = match self.kind {
            Kind::Model => "models",
            Kind::Dataset => "datasets",
        };
        format!("{kind}--{}--{}", self.owner, self.name)
    }
}

/// What a quick look finds wrong with a cached file. Hashing the weights at every start would take too long.
pub(super) fn damage(path: &Path) -> Option<Error> {
    let fault = match path.extension().and_then(|extension| extension.to_str()) {
        Some("safetensors") => Shard::open(path.to_owned()).and_then(|shard| shard.safetensors_header()).err(),
        Some("json") => read_json::<IgnoredAny>(path).err(),
        _ => path.metadata().is_ok_and(|file| file.len() == 0).then(|| Error::file(path, "the file is empty")),
    };
    // If it was published like this, another download would not help.
    fault.filter(|_| has_its_hash(path) != Some(true))
}

/// Checks a new file, and removes a bad one: hf-hub keeps whatever body it is sent, even an error page. A `size` of
/// zero is unknown.
pub(super) fn verify(path: &Path, size: u64) -> Result<(), String> {
    let actual = path.metadata().map_err(|error| error.to_string())?.len();
    let fault = if size != 0 && actual != size {
        format!("it gave {actual} of {size} bytes")
    } else if has_its_hash(path) == Some(false) {
        "its SHA-256 is not the one that the hub announced".to_owned()
    } else {
        return Ok(());
    };
    for stored in blob(path).as_deref().into_iter().chain([path]) {
        let _ = fs::remove_file(stored);
    }
    Err(format!("{fault}; try again"))
}

/// A large file's blob is named for its SHA-256. Of other files this knows nothing.
fn has_its_hash(path: &Path) -> Option<bool> {
    let blob = blob(path)?;
    let expected = blob.file_name()?.to_str().filter(|name| is_hex(name, 64))?;
    let bytes = Shard::open(path.to_owned()).and_then(|file| file.whole()).ok()?;
    Some(hex(&Sha256::digest(&bytes[..])).eq_ignore_ascii_case(expected))
}

/// Follows one link only: a blob may itself link into a store that repositories share.
fn blob(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.join(fs::read_link(path).ok()?))
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}
