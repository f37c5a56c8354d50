//! Telling a folder from a GGUF file, and reading either.

use std::path::Path;

use super::{Checkpoint, DownloadObserver, Tensors};
use crate::gguf::Gguf;
use crate::{Config, Result, Tokenizer};

/// Where a model came from.
pub(crate) enum Source {
    Folder(Checkpoint),
    Gguf(Gguf),
}

/// All that a model's files hold besides its shape and weights.
pub(crate) struct Described {
    pub tokenizer: Tokenizer,
    /// The tokens that end an answer, besides the tokenizer's own.
    pub end_tokens: Vec<u32>,
    pub fingerprint: String,
}

impl Source {
    pub(crate) fn open(name: &str, observer: Option<&DownloadObserver>) -> Result<(Self, Config, Tensors)> {
        let path = Path::new(name);
        // A mistyped file name must not be sent to the hub.
        if path.is_file() || !path.is_dir() && path.extension().is_some_and(|extension| extension == "gguf") {
            let (gguf, config, tensors) = Gguf::open(path)?;
            return Ok((Self::Gguf(gguf), config, tensors));
        }
        let checkpoint = Checkpoint::find(name, observer)?;
        let (config, tensors) = (checkpoint.config()?, Tensors::open(&checkpoint.folder)?);
        Ok((Self::Folder(checkpoint), config, tensors))
    }

    pub(crate) fn describe(&self, config: &Config, tensors: &Tensors) -> Result<Described> {
        match self {
            Self::Folder(checkpoint) => checkpoint.describe(tensors),
            Self::Gguf(gguf) => gguf.describe(config, tensors),
        }
    }
}
