//! The files of a model in the Hugging Face layout, and the tensors of any model.

mod format;
mod hub;
mod mapped;
mod source;
mod tensors;

use std::path::{Path, PathBuf};

use hf_chat_template::TokenizerConfig;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokenizers::models::bpe::BPE;
use tokenizers::{DecoderWrapper, NormalizerWrapper, PostProcessorWrapper, PreTokenizerWrapper, TokenizerImpl};

pub(crate) use self::format::Format;
pub use self::hub::{Download, DownloadObserver, dataset_file};
pub(crate) use self::mapped::{MappedTensor, StoredTensor};
pub(crate) use self::source::{Described, Source};
pub(crate) use self::tensors::{EMBEDDING, Entry, HEAD, INDEX, Naming, SINGLE_FILE, Shard, Tensors};
use crate::prompt::Templates;
use crate::{Config, Error, Result, Tokenizer};

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const GENERATION_CONFIG: &str = "generation_config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub(crate) const CHAT_TEMPLATE: &str = "chat_template.jinja";
pub(crate) const TOOL_TEMPLATE: &str = "additional_chat_templates/tool_use.jinja";
pub(crate) const SPECIAL_TOKENS: &str = "special_tokens_map.json";

/// A folder that holds a model.
pub(crate) struct Checkpoint {
    pub folder: PathBuf,
}

impl Checkpoint {
    /// Takes `name` as a folder if there is one, and otherwise as `owner/name[@revision]` on the hub.
    pub(crate) fn find(name: &str, observer: Option<&DownloadObserver>) -> Result<Self> {
        let folder = if Path::new(name).is_dir() { name.into() } else { hub::snapshot(name, observer)? };
        Ok(Self { folder })
    }

    pub(crate) fn config(&self) -> Result<Config> {
        let path = self.folder.join(CONFIG);
        Config::parse(&read_json(&path)?).map_err(|reason| Error::file(&path, reason))
    }

    pub(crate) fn describe(&self, tensors: &Tensors) -> Result<Described> {
        let path = self.folder.join(TOKENIZER);
        let json = read_text(&path)?;
        let inner = parse_tokenizer(&json).map_err(|error| Error::file(&path, error))?;
        let tokenizer =
            Tokenizer::new(inner, &self.tokenizer_config()?).map_err(|reason| Error::file(&self.folder, reason))?;
        Ok(Described { tokenizer, end_tokens: self.end_tokens()?, fingerprint: self.fingerprint(tensors, &json)? })
    }

    /// `tokenizer_config.json`, with what transformers lets other files override.
    fn tokenizer_config(&self) -> Result<TokenizerConfig> {
        let mut config: TokenizerConfig = read_json(&self.folder.join(TOKENIZER_CONFIG))?;
        if let Some(default) = self.optional(CHAT_TEMPLATE, read_text)? {
            config.chat_template = Some(Templates::field(default, self.optional(TOOL_TEMPLATE, read_text)?));
        }
        if !config.extra.contains_key("added_tokens_decoder")
            && let Some(named) = self.optional(SPECIAL_TOKENS, read_json::<TokenizerConfig>)?
        {
            config.bos_token = named.bos_token.or(config.bos_token);
            config.eos_token = named.eos_token.or(config.eos_token);
            config.pad_token = named.pad_token.or(config.pad_token);
            config.unk_token = named.unk_token.or(config.unk_token);
        }
        Ok(config)
    }

    /// Identifies the weights, the tokenizer and the chat template. Stored files depend on this definition.
    fn fingerprint(&self, tensors: &Tensors, tokenizer_json: &str) -> Result<String> {
        let mut hasher = Sha256::new();
        tensors.sample(&mut hasher)?;
        hasher.update(tokenizer_json);
        hasher.update(match self.optional(CHAT_TEMPLATE, read_text)? {
            Some(template) => Value::from(template).to_string(),
            None => read_json::<Value>(&self.folder.join(TOKENIZER_CONFIG))?["chat_template"].to_string(),
        });
        Ok(short_hex(hasher))
    }

    /// Every end token that either config file names: publishers often update only one of them.
    fn end_tokens(&self) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        for name in [CONFIG, GENERATION_CONFIG] {
            let named = &self.optional(name, read_json::<Value>)?.unwrap_or_default()["eos_token_id"];
            let list = named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice);
            tokens.extend(list.iter().filter_map(|id| u32::try_from(id.as_u64()?).ok()));
        }
        Ok(tokens)
    }

    pub(crate) fn optional<T>(&self, name: &str, read: impl Fn(&Path) -> Result<T>) -> Result<Option<T>> {
        let path = self.folder.join(name);
        path.exists().then(|| read(&path)).transpose()
    }
}

/// Tries BPE first: to find out the kind, the library would copy the whole vocabulary twice.
fn parse_tokenizer(json: &str) -> serde_json::Result<tokenizers::Tokenizer> {
    type Bpe = TokenizerImpl<BPE, NormalizerWrapper, PreTokenizerWrapper, PostProcessorWrapper, DecoderWrapper>;
    serde_json::from_str::<Bpe>(json).map(Into::into).or_else(|_| serde_json::from_str(json))
}

pub(crate) fn short_hex(hasher: Sha256) -> String {
    hex(&hasher.finalize()[..16])
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).map_err(|error| Error::file(path, error))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).map_err(|error| Error::file(path, error))
}
