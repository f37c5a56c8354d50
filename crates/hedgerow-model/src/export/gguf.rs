//! A patched copy of a GGUF file.

use std::io::{self, Write};
use std::path::Path;

use super::patch::Patch;
use super::publish::write_file;
use super::{Exported, ROLES};
use crate::gguf::vocabulary::{CONTROL, KINDS, SCORES, TOKENS};
use crate::gguf::{Gguf, Header, Metadata};

const SUPPRESSED: &str = "tokenizer.ggml.suppress_tokens";

pub(super) fn write(source: &Gguf, patch: &Patch, exported: &Exported, out: &Path) -> io::Result<()> {
    let metadata = metadata(source.metadata.clone(), patch.vocabulary, exported).map_err(io::Error::other)?;
    let parts = patch.parts();
    let listed = parts.iter().map(|part| (part.name.as_str(), &part.entry, part.size));
    let header = Header::new(&metadata, listed).map_err(io::Error::other)?;
    write_file(out, |file| {
        file.write_all(&header.bytes)?;
        parts.iter().try_for_each(|part| {
            part.write(file)?;
            file.write_all(&header.padding(part.size))
        })
    })
}

fn metadata(mut metadata: Metadata, rows: usize, exported: &Exported) -> Result<Metadata, String> {
    let (mut tokens, mut kinds): (Vec<String>, Vec<i32>) = (metadata.require(TOKENS)?, metadata.require(KINDS)?);
    let mut suppressed: Vec<i32> = metadata.get(SUPPRESSED)?.unwrap_or_default();
    tokens.resize(rows, String::new());
    kinds.resize(rows, CONTROL);
    for ((id, name), role) in exported.ids.iter().zip(&exported.names).zip(ROLES) {
        // llama.cpp would match a user-defined token even with special parsing off.
        (tokens[*id as usize], kinds[*id as usize]) = (name.clone(), CONTROL);
        suppressed.push(id.cast_signed());
        metadata.set(&format!("hedgerow.{role}_token_id"), id);
    }
    suppressed.sort_unstable();
    suppressed.dedup();
    metadata.set_list(TOKENS, &tokens);
    metadata.set_list(KINDS, &kinds);
    metadata.set_list(SUPPRESSED, &suppressed);
    if let Some(mut scores) = metadata.get::<Vec<f32>>(SCORES)? {
        scores.resize(rows, 0.0);
        metadata.set_list(SCORES, &scores);
    }
    let size = format!("{}.vocab_size", metadata.require::<String>("general.architecture")?);
    if metadata.get::<u32>(&size)?.is_some() {
        metadata.set(&size, &(rows as u32));
    }
    Ok(metadata)
}
