//! Turning text into tokens, with control tokens kept apart from text.

use std::ops::Range;

use hf_chat_template::TokenizerConfig;
use tokenizers::normalizer::Range as NormalizedRange;
use tokenizers::{
    Model, NormalizedString, Normalizer, OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer,
};

use super::Templates;
use crate::{Error, Result};

/// Token ids with the bytes of the text that each stands for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tokens {
    /// The ids.
    pub ids: Vec<u32>,
    /// For each id, whole characters of the text. Tokens that share a character share its range.
    pub offsets: Vec<Range<usize>>,
}

/// What [`Tokenizer::decode_next`] remembers of the last few tokens.
#[derive(Default)]
pub struct TextStream(Vec<u32>, String, usize);

/// A model's vocabulary and chat template.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    pub(crate) templates: Templates,
    end_token: Option<u32>,
    /// The tokens for the start, the end, padding and the unknown.
    roles: Vec<u32>,
}

impl Tokenizer {
    pub(crate) fn new(inner: tokenizers::Tokenizer, config: &TokenizerConfig) -> std::result::Result<Self, String> {
        let templates = Templates::new(config)?;
        let roles = [&config.eos_token, &config.bos_token, &config.pad_token, &config.unk_token]
            .map(|token| inner.token_to_id(token.as_ref()?.as_str()?));
        Ok(Self { inner, templates, end_token: roles[0], roles: roles.into_iter().flatten().collect() })
    }

    /// Encodes untrusted text. No added token, special or not, can come of it.
    pub fn encode(&self, text: &str) -> Result<Tokens> {
        self.encode_run(text, false)
    }

    /// The text of `ids`, without special tokens.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.inner.decode(ids, true).map_err(Error::prompt)
    }

    /// The text that one more token adds. It is empty until a character is whole.
    pub fn decode_next(&self, TextStream(ids, prefix, index): &mut TextStream, id: u32) -> Result<String> {
        let text = tokenizers::step_decode_stream(&self.inner, vec![id], true, ids, prefix, index);
        Ok(text.map_err(Error::prompt)?.unwrap_or_default())
    }

    /// What [`decode_next`](Self::decode_next) has held back.
    pub fn decode_rest(&self, TextStream(ids, prefix, _): &TextStream) -> Result<String> {
        Ok(self.decode(ids)?.get(prefix.len()..).unwrap_or_default().into())
    }

    /// Whether `id` is a control token, or any other that was added to the learned vocabulary.
    pub fn is_added(&self, id: u32) -> bool {
        self.inner.get_added_vocabulary().get_added_tokens_decoder().contains_key(&id)
    }

    pub(crate) fn vocabulary(&self) -> &tokenizers::Tokenizer {
        &self.inner
    }

    pub(crate) fn has_role(&self, id: u32) -> bool {
        self.roles.contains(&id)
    }

    pub(crate) fn end_token(&self) -> Option<u32> {
        self.end_token
    }

    /// The added tokens in trusted text, with their bytes.
    pub(super) fn added_tokens(&self, text: &str) -> Vec<(u32, Range<usize>)> {
        let split = self.inner.get_added_vocabulary().extract_and_normalize(self.inner.get_normalizer(), text);
        let splits = split.get_splits(OffsetReferential::Original, OffsetType::Byte);
        splits
            .iter()
            .filter_map(|(_, (start, end), tokens)| Some((tokens.as_ref()?.first()?.id, *start..*end)))
            .collect()
    }

    /// The tokenizer's own pipeline, less its first step, which is to look for added tokens. Turning off special
    /// tokens would not do: those marked `special: false`, such as Qwen's `<tool_call>`, would still be matched.
    pub(super) fn encode_run(&self, text: &str, after_control: bool) -> Result<Tokens> {
        if text.is_empty() {
            return Ok(Tokens::default());
        }
        // SentencePiece puts a space before the start of a text only, which it knows by the offset.
        let lead = usize::from(after_control);
        let mut normalized = NormalizedString::from([&" "[..lead], text].concat())
            .slice(NormalizedRange::Original(lead..lead + text.len()))
            .ok_or_else(|| Error::prompt("the text cannot be normalised"))?;
        if let Some(normalizer) = self.inner.get_normalizer() {
            normalizer.normalize(&mut normalized).map_err(Error::prompt)?;
        }
        let mut words = PreTokenizedString::from(normalized);
        if let Some(splitter) = self.inner.get_pre_tokenizer() {
            splitter.pre_tokenize(&mut words).map_err(Error::prompt)?;
        }
        words.tokenize(|word| self.spell(word.get())).map_err(Error::prompt)?;
        let encoding = words.into_encoding(None, 0, OffsetType::Byte).map_err(Error::prompt)?;

        let offsets = encoding.get_offsets().iter().map(|(start, end)| {
            text.floor_char_boundary(start.saturating_sub(lead))..text.ceil_char_boundary(end.saturating_sub(lead))
        });
        Ok(Tokens { ids: encoding.get_ids().to_vec(), offsets: offsets.collect() })
    }

    /// Some vocabularies can reach an added token by merging its letters. Such a token is spelt out in two halves.
    fn spell(&self, word: &str) -> tokenizers::Result<Vec<tokenizers::Token>> {
        let tokens = self.inner.get_model().tokenize(word)?;
        let Some(added) = tokens.iter().find(|token| self.is_added(token.id)) else { return Ok(tokens) };
        let middle = word.ceil_char_boundary(word.len() / 2).min(word.floor_char_boundary(word.len() - 1));
        if middle == 0 {
            return Err(format!("the model can write {word:?} only as its control token {}", added.value).into());
        }
        let mut tokens = self.spell(&word[..middle])?;
        tokens.extend(self.spell(&word[middle..])?.into_iter().map(|mut token| {
            token.offsets = (token.offsets.0 + middle, token.offsets.1 + middle);
            token
        }));
        Ok(tokens)
    }
}
