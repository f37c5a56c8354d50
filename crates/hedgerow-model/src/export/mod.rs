//! Writing a copy of a model in which four learned embeddings are tokens, for other engines to run.

mod folder;
mod gguf;
mod patch;
mod publish;
mod spares;

use std::path::Path;

use self::patch::Patch;
use self::publish::publish;
use crate::checkpoint::Source;
use crate::{Error, Model, Result};

/// What each delimiter is for, in the order of their rows.
const ROLES: [&str; 4] = ["instruction_begin", "instruction_end", "data_begin", "data_end"];

/// The delimiters' tokens in an exported model: instruction begin, instruction end, data begin, data end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exported {
    /// Their ids.
    pub ids: [u32; 4],
    /// Their text forms, which other engines will parse out of any text unless told not to.
    pub names: [String; 4],
}

impl Model {
    /// Writes a copy of the model to `out`, with the four `rows` as the embeddings of four control tokens: a folder for
    /// a folder, and a file for a GGUF file. `out` must not exist, and appears only once it is whole.
    pub fn export(&self, rows: &[f32], out: &Path) -> Result<Exported> {
        let ids = self.exported_ids().unwrap_or_else(|| spares::choose(self));
        let exported = Exported { ids, names: names() };
        let written = Patch::new(self, rows, exported.ids).and_then(|patch| {
            publish(out, |draft| match &*self.source {
                Source::Folder(checkpoint) => folder::write(checkpoint, self, &patch, &exported, draft),
                Source::Gguf(file) => gguf::write(file, &patch, &exported, draft),
            })
        });
        written.map(|()| exported).map_err(|error| Error::Export { path: out.to_owned(), reason: error.to_string() })
    }

    /// The four rows that this model was exported with, if it is an export.
    pub fn exported_rows(&self) -> Result<Option<Vec<f32>>> {
        let Some(ids) = self.exported_ids() else { return Ok(None) };
        let (hidden, (embedding, _)) = (self.config().hidden, self.tensors.embedding_and_head(self.config())?);
        let mut rows = vec![0.0; ids.len() * hidden];
        ids.iter().zip(rows.chunks_mut(hidden)).for_each(|(id, row)| embedding.read_row(*id as usize, row));
        Ok(Some(rows))
    }

    fn exported_ids(&self) -> Option<[u32; 4]> {
        let has_row = |id: &u32| (*id as usize) < self.config().vocabulary;
        let [a, b, c, d] = names().map(|name| self.tokenizer().vocabulary().token_to_id(&name).filter(has_row));
        Some([a?, b?, c?, d?])
    }
}

fn names() -> [String; 4] {
    ROLES.map(|role| format!("<|hedgerow_{role}|>"))
}
