//! A model's identity across conversion and quantisation.

use sha2::{Digest, Sha256};

use crate::checkpoint::{Tensors, short_hex};
use crate::{Config, Result, Tokenizer};

/// Plain words, which every reading of a family's tokenizer splits alike.
const PROBE: &str = "The quick brown fox jumps over the lazy dog while seven hedgehogs sleep beneath a hawthorn";

/// Hashes what converters leave alone. They keep norm gains as f32 at every quantisation, and full training changes
/// those. The number of embedding rows is left out, since an export may add some. Stored files depend on this
/// definition.
pub(crate) fn lineage(config: &Config, tensors: &Tensors, tokenizer: &Tokenizer) -> Result<String> {
    let Config { layers, heads, key_value_heads, head_dim, hidden, intermediate, .. } = *config;
    let mut hasher = Sha256::new();
    hasher.update(format!("{layers} {heads} {key_value_heads} {head_dim} {hidden} {intermediate}\n"));
    let norms = (0..layers).flat_map(|layer| {
        ["input", "post_attention"].map(|norm| format!("model.layers.{layer}.{norm}_layernorm.weight"))
    });
    for name in norms.chain(["model.norm.weight".to_owned()]) {
        hasher.update(tensors.vector(&name, hidden)?.iter().flat_map(|gain| gain.to_le_bytes()).collect::<Vec<_>>());
    }
    for id in tokenizer.encode(PROBE)?.ids {
        hasher.update(id.to_le_bytes());
    }
    hasher.update(tokenizer.templates.default_source().trim());
    Ok(short_hex(hasher))
}
