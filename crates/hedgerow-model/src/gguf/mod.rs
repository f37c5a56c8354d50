//! llama.cpp's file format, which holds a whole model in one file.

pub(crate) mod blocks;
mod config;
mod header;
mod metadata;
pub(crate) mod names;
mod pipeline;
#[cfg(test)]
mod tests;
pub(crate) mod vocabulary;
mod writer;

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub(crate) use self::metadata::Metadata;
pub(crate) use self::writer::Header;
use crate::checkpoint::{Described, Naming, Shard, Tensors, short_hex};
use crate::{Config, Error, Result};

/// A GGUF file that holds a model.
pub(crate) struct Gguf {
    pub path: PathBuf,
    pub metadata: Metadata,
}

impl Gguf {
    pub(crate) fn open(path: &Path) -> Result<(Self, Config, Tensors)> {
        let invalid = |reason| Error::file(path, reason);
        let shard = Shard::open(path.to_owned())?;
        let (metadata, entries) = header::read(&shard.whole()?).map_err(invalid)?;
        let mut config = config::read(&metadata, &entries).map_err(invalid)?;
        // For llama the converter reorders queries and keys, so that RoPE turns neighbouring numbers together.
        let interleaved = (config::architecture(&metadata).map_err(invalid)? == "llama").then_some(config.head_dim);
        let tensors =
            Tensors { path: path.to_owned(), shards: vec![shard], entries, naming: Naming::Gguf { interleaved } };
        if tensors.contains(names::ROPE_DIVISORS) {
            let divisors = tensors.vector(names::ROPE_DIVISORS, config.head_dim / 2)?;
            config.rope.frequencies.iter_mut().zip(divisors).for_each(|(frequency, divisor)| *frequency /= divisor);
        }
        Ok((Self { path: path.to_owned(), metadata }, config, tensors))
    }

    pub(crate) fn describe(&self, config: &Config, tensors: &Tensors) -> Result<Described> {
        let (tokenizer, end_tokens) =
            vocabulary::read(&self.metadata, config.vocabulary).map_err(|reason| Error::file(&self.path, reason))?;
        Ok(Described { tokenizer, end_tokens, fingerprint: self.fingerprint(tensors)? })
    }

    /// Identifies the weights, the tokenizer and the chat template. Stored files depend on this definition.
    fn fingerprint(&self, tensors: &Tensors) -> Result<String> {
        let mut hasher = Sha256::new();
        tensors.sample(&mut hasher)?;
        for (key, value) in self.metadata.0.iter().filter(|(key, _)| key.starts_with("tokenizer.")) {
            hasher.update(key);
            hasher.update(value);
        }
        Ok(short_hex(hasher))
    }
}
