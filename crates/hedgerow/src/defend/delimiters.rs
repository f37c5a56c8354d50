//! The four learned embeddings, and the file that holds them.

use std::path::{Path, PathBuf};

use hedgerow_model::{Exported, Model};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::stored::{self, Stored};
use crate::{Engine, Error, Result};

/// Instruction begin, instruction end, data begin, data end.
pub(crate) const COUNT: usize = 4;

/// Where the four tokens go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    /// Around each instruction and each data region.
    #[default]
    Boundaries,
    /// All before the first instruction: an ablation, which marks no boundary.
    Prefix,
}

/// Delimiters for one model, made by [`Engine::train`](crate::Engine::train).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delimiters {
    format: u32,
    /// The name of the model when they were made.
    pub model: String,
    fingerprint: String,
    /// Recognises the model after conversion to or from GGUF, which changes the fingerprint.
    lineage: String,
    from_gguf: bool,
    /// Where they go.
    pub placement: Placement,
    /// The settings that they were trained with.
    pub recipe: Value,
    /// Whose data they were trained on.
    pub credit: String,
    embeddings: [Vec<f32>; COUNT],
}

impl Stored for Delimiters {
    const NAME: &str = "file of delimiters";
    const FOLDER: &str = "delimiters";
    const FORMAT: u32 = 1;
    const SHIPPED: &[&str] = &[
        include_str!("../../data/delimiters/smollm2-135m.json"),
        include_str!("../../data/delimiters/smollm2-360m.json"),
    ];

    fn check(&self, model: &Model) -> Result<()> {
        let converted = (self.from_gguf || model.is_gguf()) && self.lineage == model.lineage();
        if self.fingerprint != model.fingerprint() && !converted {
            return Err(Error::Options(format!(
                "the delimiters were made for other weights, another tokenizer or another chat template ({}); make \
                 some for this model with `hedgerow train`",
                self.model
            )));
        }
        let whole = |row: &Vec<f32>| row.len() == model.config().hidden && row.iter().all(|number| number.is_finite());
        if !self.embeddings.iter().all(whole) {
            return Err(Error::Options("the delimiters are damaged: their rows do not fit this model".into()));
        }
        Ok(())
    }
}

impl Delimiters {
    pub(crate) fn new(name: &str, model: &Model, placement: Placement, rows: &[f32]) -> Self {
        let hidden = model.config().hidden;
        // An export stores them in the checkpoint's 16 bits. Rounded now, they give the same answers there.
        let rounded = |number: &f32| half::bf16::from_f32(*number).to_f32();
        Self {
            format: Self::FORMAT,
            model: name.into(),
            fingerprint: model.fingerprint().into(),
            lineage: model.lineage().into(),
            from_gguf: model.is_gguf(),
            placement,
            recipe: Value::Null,
            credit: String::new(),
            embeddings: std::array::from_fn(|row| rows[row * hidden..][..hidden].iter().map(rounded).collect()),
        }
    }

    /// Reads their file.
    pub fn read(path: &Path) -> Result<Self> {
        stored::read(path)
    }

    /// Writes the file whole or not at all.
    pub fn write(&self, path: &Path) -> Result<()> {
        stored::write(self, path, "\"embeddings\":[[")
    }

    /// The embeddings end to end: instruction begin, instruction end, data begin, data end.
    pub fn rows(&self) -> Vec<f32> {
        self.embeddings.concat()
    }
}

impl Engine {
    /// The delimiters at [`delimiters_path`](Self::delimiters_path), or else those that the model was exported with,
    /// or else those shipped for it.
    pub fn find_delimiters(&self) -> Result<Delimiters> {
        let installed = self.delimiters_path().is_some_and(|path| path.exists());
        if let Some(rows) = self.model.exported_rows()?.filter(|_| !installed) {
            return Ok(Delimiters::new(&self.name, &self.model, Placement::Boundaries, &rows));
        }
        stored::find(&self.model)?.ok_or_else(|| {
            Error::Options(format!(
                "there are no delimiters for {}; make some with `hedgerow train`, or ask with --undefended",
                self.name
            ))
        })
    }

    /// Refuses delimiters that were made for another model.
    pub fn check_delimiters(&self, delimiters: &Delimiters) -> Result<()> {
        delimiters.check(&self.model)
    }

    /// Where to write delimiters so that they are found whenever this model is loaded.
    pub fn delimiters_path(&self) -> Option<PathBuf> {
        stored::installed_path::<Delimiters>(&self.model)
    }

    /// Writes a copy of the model in which `delimiters` are tokens: a folder, or for a GGUF file another such file.
    pub fn export(&self, delimiters: &Delimiters, out: &Path) -> Result<Exported> {
        delimiters.check(&self.model)?;
        Error::require(
            delimiters.placement == Placement::Boundaries,
            "prefix tokens are an ablation, and cannot be exported",
        )?;
        Ok(self.model.export(&delimiters.rows(), out)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `find` passes over a shipped file that does not parse, so only a test would notice one.
    #[test]
    fn the_shipped_delimiters_open_and_credit_their_data() {
        for text in Delimiters::SHIPPED {
            let delimiters: Delimiters = stored::parse(text).unwrap();
            assert!(delimiters.credit.contains("dolly") && delimiters.recipe["recipe"] == "robust");
        }
    }
}
