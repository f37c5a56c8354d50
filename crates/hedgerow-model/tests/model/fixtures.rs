//! The small random checkpoints of `tools/goldens`, and damaged copies of them.

use std::fs;
use std::path::{Path, PathBuf};

use hedgerow_model::{Batch, LoadOptions, Model, Sequence};
use safetensors::SafeTensors;
use safetensors::tensor::TensorView;
use serde_json::Value;
use tempfile::TempDir;

pub const FAMILIES: [&str; 9] =
    ["llama3", "llama31", "llama32", "falcon3", "qwen25", "qwen25-yarn", "qwen3", "mistral", "smollm2"];

pub fn committed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/goldens").join(name)
}

pub fn try_load(folder: &Path) -> hedgerow_model::Result<Model> {
    Model::load(folder.to_str().unwrap(), &LoadOptions::default())
}

pub fn load(family: &str) -> Model {
    try_load(&committed(family)).unwrap()
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn some_tokens(count: u32) -> Vec<u32> {
    (0..count).map(|index| index * 37 % 251 + 20).collect()
}

/// The logits of the last `rows` tokens.
pub fn logits(model: &Model, tokens: &[u32], rows: usize) -> Vec<f32> {
    let mut batch = Batch::default();
    batch.logits = true;
    batch.push(Sequence::new(tokens).outputs(rows));
    model.forward(batch).unwrap().logits
}

/// The largest difference, relative to the largest expected value.
pub fn relative_error(actual: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(actual.len(), expected.len());
    let difference = actual.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    difference / expected.iter().map(|value| value.abs()).fold(0.0, f32::max)
}

/// A checkpoint that a test may change.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn of(family: &str) -> Self {
        let copy = Self(TempDir::new().unwrap());
        for entry in fs::read_dir(committed(family)).unwrap().map(Result::unwrap) {
            fs::write(copy.0.path().join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
        }
        copy
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn edit(self, file: &str, change: impl FnOnce(&mut Value)) -> Self {
        let mut json = read_json(&self.path(file));
        change(&mut json);
        fs::write(self.path(file), json.to_string()).unwrap();
        self
    }

    /// Rewrites each tensor as any number of named tensors of the same shape.
    pub fn edit_tensors(self, change: impl Fn(&str, &[u8]) -> Vec<(String, Vec<u8>)>) -> Self {
        let path = self.path("model.safetensors");
        let bytes = fs::read(&path).unwrap();
        let old = SafeTensors::deserialize(&bytes).unwrap().tensors();
        let new: Vec<_> = old.iter().map(|(name, view)| (view, change(name, view.data()))).collect();
        let views = new.iter().flat_map(|(view, tensors)| {
            tensors
                .iter()
                .map(|(name, data)| (name, TensorView::new(view.dtype(), view.shape().to_vec(), data).unwrap()))
        });
        safetensors::serialize_to_file(views, None, &path).unwrap();
        self
    }

    pub fn load(&self) -> Model {
        try_load(self.0.path()).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, naming: &str) {
        let message = try_load(self.0.path()).err().expect("the model loaded").to_string();
        assert!(message.contains(naming), "{message:?} does not name {naming:?}");
    }
}
