//! Reading tensors from one safetensors file or from shards.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use hedgerow_compute::{Dtype, Tensor};
use memmap2::{Mmap, MmapOptions};
use safetensors::SafeTensors;
use safetensors::tensor::TensorInfo;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::read_json;
use crate::{Error, Result};

pub(super) const INDEX: &str = "model.safetensors.index.json";
const SINGLE_FILE: &str = "model.safetensors";

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

/// The names of the weight files. Only the index decides: some repositories keep a second copy beside the shards.
pub(super) fn weight_files(folder: &Path) -> Result<BTreeSet<String>> {
    let path = folder.join(INDEX);
    if !path.exists() {
        return Ok([SINGLE_FILE.to_owned()].into());
    }
    let names: BTreeSet<String> = read_json::<Index>(&path)?.weight_map.into_values().collect();
    match names.iter().find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
        Some(name) => Err(Error::file(&path, format!("the shard {name} is not in the model's own folder"))),
        None => Ok(names),
    }
}

/// Where each tensor of a checkpoint lies.
pub(crate) struct Tensors {
    folder: PathBuf,
    shards: Vec<Shard>,
    entries: BTreeMap<String, (usize, TensorInfo)>,
}

struct Shard {
    path: PathBuf,
    file: File,
    data_start: usize,
}

/// One tensor, mapped alone so that its pages leave the process as soon as it has been packed.
pub(crate) struct MappedTensor {
    dtype: Dtype,
    cols: usize,
    bytes: Mmap,
}

impl MappedTensor {
    pub(crate) fn view(&self) -> Tensor<'_> {
        Tensor { dtype: self.dtype, cols: self.cols, bytes: &self.bytes }
    }
}

impl Tensors {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let mut tensors = Self { folder: folder.to_owned(), shards: Vec::new(), entries: BTreeMap::new() };
        for name in weight_files(folder)? {
            let path = folder.join(name);
            let file = File::open(&path).map_err(|error| Error::file(&path, error))?;
            let whole = map(&path, &file, &MmapOptions::new())?;
            let (header, metadata) = SafeTensors::read_metadata(&whole).map_err(|error| {
                Error::file(&path, format!("the file is damaged or cut short ({error}); delete it and fetch it again"))
            })?;
            let shard = tensors.shards.len();
            tensors.entries.extend(metadata.tensors().into_iter().map(|(name, info)| (name, (shard, info.clone()))));
            tensors.shards.push(Shard { path, file, data_start: size_of::<u64>() + header });
        }
        Ok(tensors)
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// The tensor `name`, which must have this shape.
    pub(crate) fn get(&self, name: &str, shape: &[usize]) -> Result<MappedTensor> {
        let (shard, info) =
            self.entries.get(name).ok_or_else(|| self.error(format!("the tensor {name} is missing")))?;
        if info.shape != shape {
            return Err(self.error(format!("the tensor {name} is {:?}, but config.json implies {shape:?}", info.shape)));
        }
        let dtype = match info.dtype {
            safetensors::Dtype::F32 => Dtype::F32,
            safetensors::Dtype::F16 => Dtype::F16,
            safetensors::Dtype::BF16 => Dtype::Bf16,
            other => {
                return Err(self.error(format!("the tensor {name} is {other}; only F32, F16 and BF16 are supported")));
            }
        };
        let bytes = self.map(*shard, info.data_offsets.0..info.data_offsets.1)?;
        Ok(MappedTensor { dtype, cols: shape[shape.len() - 1], bytes })
    }

    pub(crate) fn vector(&self, name: &str, len: usize) -> Result<Vec<f32>> {
        let tensor = self.get(name, &[len])?;
        let mut values = vec![0.0; len];
        tensor.view().read_row(0, &mut values);
        Ok(values)
    }

    /// Feeds `hasher` each tensor's name, shape and a sample of its bytes, however the checkpoint is sharded.
    /// Training changes every part of a tensor, and hashing all of a large model would take longer than a trace.
    pub(crate) fn sample(&self, hasher: &mut Sha256) -> Result<()> {
        const SAMPLE_BYTES: usize = 1024;
        for (name, (shard, info)) in &self.entries {
            let (start, end) = info.data_offsets;
            hasher.update(format!("{name} {:?}", info.shape));
            hasher.update(&self.map(*shard, start.midpoint(end)..end.min(start.midpoint(end) + SAMPLE_BYTES))?[..]);
        }
        Ok(())
    }

    fn map(&self, shard: usize, bytes: Range<usize>) -> Result<Mmap> {
        let Shard { path, file, data_start } = &self.shards[shard];
        map(path, file, MmapOptions::new().offset((data_start + bytes.start) as u64).len(bytes.len()))
    }

    pub(crate) fn error(&self, reason: String) -> Error {
        Error::file(&self.folder, reason)
    }
}

fn map(path: &Path, file: &File, options: &MmapOptions) -> Result<Mmap> {
    // SAFETY: sound unless the file is rewritten in place while in use. Downloads replace files by renaming.
    unsafe { options.map(file) }.map_err(|error| Error::file(path, error))
}
