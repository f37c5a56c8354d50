//! Finding tensors in one safetensors file, in shards, or in a GGUF file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapOptions};
use safetensors::SafeTensors;
use safetensors::tensor::Metadata;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{Format, StoredTensor, read_json};
use crate::gguf::names;
use crate::{Config, Error, Result};

pub(crate) const EMBEDDING: &str = "model.embed_tokens.weight";
pub(crate) const HEAD: &str = "lm_head.weight";
pub(crate) const INDEX: &str = "model.safetensors.index.json";
pub(crate) const SINGLE_FILE: &str = "model.safetensors";

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

/// The names of the weight files. The index decides: some repositories keep a second copy beside the shards.
pub(super) fn weight_files(folder: &Path) -> Result<BTreeSet<String>> {
    let path = folder.join(INDEX);
    if !path.exists() {
        return Ok([SINGLE_FILE.to_owned()].into());
    }
    let names: BTreeSet<String> = read_json::<Index>(&path)?.weight_map.into_values().collect();
    match names.iter().find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
        Some(name) => Err(Error::file(&path, format!("the shard {name} is not in the model's own folder"))),
        // Saving one file over a sharded model removes the shards, but leaves their index.
        None if folder.join(SINGLE_FILE).exists() && !names.iter().any(|name| folder.join(name).exists()) => {
            Ok([SINGLE_FILE.to_owned()].into())
        }
        None => Ok(names),
    }
}

/// Where each tensor of a checkpoint lies. Callers name tensors as transformers does, whatever the file.
pub(crate) struct Tensors {
    /// The folder, or the GGUF file.
    pub path: PathBuf,
    pub shards: Vec<Shard>,
    /// By the name in the file.
    pub entries: BTreeMap<String, Entry>,
    pub naming: Naming,
}

pub(crate) enum Naming {
    Transformers,
    /// With the width of a head, if queries and keys interleave the two halves of each.
    Gguf {
        interleaved: Option<usize>,
    },
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub shard: usize,
    /// Or the name of one that cannot be read, which matters only if the tensor is needed.
    pub format: std::result::Result<Format, String>,
    pub shape: Vec<usize>,
    pub bytes: Range<usize>,
}

impl Tensors {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let (mut shards, mut entries) = (Vec::new(), BTreeMap::new());
        for name in weight_files(folder)? {
            let shard = Shard::open(folder.join(name))?;
            let (data_start, metadata) = shard.safetensors_header()?;
            for (name, info) in metadata.tensors() {
                let (dtype, (start, end)) = (info.dtype.to_string(), info.data_offsets);
                let format = Format::ALL.into_iter().find(|format| format.name == dtype).ok_or(dtype);
                let bytes = data_start + start..data_start + end;
                entries.insert(name, Entry { shard: shards.len(), format, shape: info.shape.clone(), bytes });
            }
            shards.push(shard);
        }
        Ok(Self { path: folder.to_owned(), shards, entries, naming: Naming::Transformers })
    }

    pub(crate) fn stored_name(&self, name: &str) -> String {
        let translated = matches!(self.naming, Naming::Gguf { .. }).then(|| names::translate(name));
        translated.flatten().unwrap_or_else(|| name.to_owned())
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(&self.stored_name(name))
    }

    /// The tensor `name`, which must have this shape.
    pub(crate) fn get(&self, name: &str, shape: &[usize]) -> Result<StoredTensor> {
        let name = self.stored_name(name);
        let wrong = |what: String| Error::file(&self.path, format!("the tensor {name} is {what}"));
        let entry = self.entries.get(&name).ok_or_else(|| wrong("missing".into()))?;
        if entry.shape != shape {
            return Err(wrong(format!("{:?}, but the model's settings imply {shape:?}", entry.shape)));
        }
        let format =
            entry.format.clone().map_err(|other| wrong(format!("{other}; only F32, F16 and BF16 are supported")))?;
        let interleaved = match self.naming {
            Naming::Gguf { interleaved } if names::is_rotated(&name) => interleaved,
            _ => None,
        };
        let bytes = self.shards[entry.shard].map(entry.bytes.clone())?;
        Ok(StoredTensor { format, cols: shape[shape.len() - 1], bytes, interleaved })
    }

    pub(crate) fn vector(&self, name: &str, len: usize) -> Result<Vec<f32>> {
        Ok(self.get(name, &[len])?.vector())
    }

    /// The embedding and the head. A tied checkpoint may hold the shared matrix under either name, or under both.
    pub(crate) fn embedding_and_head(&self, config: &Config) -> Result<(StoredTensor, StoredTensor)> {
        let shared = |name, twin| {
            let name = if config.tied && !self.contains(name) && self.contains(twin) { twin } else { name };
            self.get(name, &[config.vocabulary, config.hidden])
        };
        Ok((shared(EMBEDDING, HEAD)?, shared(HEAD, EMBEDDING)?))
    }

    /// Feeds `hasher` each tensor's name, shape and a sample of its bytes, however the checkpoint is sharded.
    /// Training changes every part of a tensor, and hashing all of a large model would take longer than a trace.
    pub(crate) fn sample(&self, hasher: &mut Sha256) -> Result<()> {
        const SAMPLE_BYTES: usize = 1024;
        for (name, Entry { shard, shape, bytes, .. }) in &self.entries {
            let middle = bytes.start.midpoint(bytes.end);
            hasher.update(format!("{name} {shape:?}"));
            hasher.update(&self.shards[*shard].map(middle..bytes.end.min(middle + SAMPLE_BYTES))?[..]);
        }
        Ok(())
    }
}

/// An open file of weights.
pub(crate) struct Shard {
    pub path: PathBuf,
    file: File,
}

impl Shard {
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        Ok(Self { file: File::open(&path).map_err(|error| Error::file(&path, error))?, path })
    }

    /// Where the data starts, and the tensors in it, which must fill the file exactly.
    pub(super) fn safetensors_header(&self) -> Result<(usize, Metadata)> {
        let (header, metadata) = SafeTensors::read_metadata(&self.whole()?)
            .map_err(|error| Error::file(&self.path, format!("the file is damaged or cut short ({error})")))?;
        Ok((size_of::<u64>() + header, metadata))
    }

    pub(crate) fn whole(&self) -> Result<Mmap> {
        self.map_with(&MmapOptions::new())
    }

    pub(crate) fn map(&self, bytes: Range<usize>) -> Result<Mmap> {
        self.map_with(MmapOptions::new().offset(bytes.start as u64).len(bytes.len()))
    }

    fn map_with(&self, options: &MmapOptions) -> Result<Mmap> {
        // SAFETY: sound unless the file is rewritten in place while in use. Downloads replace files by renaming.
        unsafe { options.map(&self.file) }.map_err(|error| Error::file(&self.path, error))
    }
}
