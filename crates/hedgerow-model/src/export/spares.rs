//! Finding four token ids that the model can do without.

use crate::Model;

/// What publishers call the tokens that they set aside, in lower case.
const SET_ASIDE: [&str; 4] = ["reserved", "unused", "[control_", "<special_"];
/// A template may put these tokens together from a message's role, and so never spell them.
const SPEAKERS: &str = "system user assistant tool";

/// Takes padding rows, then reserved tokens, then special tokens that no conversation uses. Any that are still wanting
/// lie past the end of the embedding.
pub(super) fn choose(model: &Model) -> [u32; 4] {
    let vocabulary = model.tokenizer().vocabulary();
    let first_free = vocabulary.get_vocab(true).into_values().max().map_or(0, |last| last + 1);
    let rows = first_free.max(model.config().vocabulary as u32);

    let is_token = |text| vocabulary.token_to_id(text).is_some();
    let added = vocabulary.get_added_tokens_decoder();
    let idle = added.iter().filter(|(id, token)| {
        let name = &token.content;
        // Renaming a token that a merge makes would break that merge.
        let merged = name.char_indices().any(|(cut, _)| is_token(&name[..cut]) && is_token(&name[cut..]));
        let word = name.trim_matches(|letter: char| !letter.is_alphanumeric());
        let written = model.tokenizer().templates.mention(word) || SPEAKERS.contains(word);
        token.special && !merged && !written && !model.end_tokens.contains(id) && !model.tokenizer().has_role(**id)
    });
    let is_set_aside = |name: &str| SET_ASIDE.iter().any(|word| name.to_lowercase().contains(word));
    let mut idle: Vec<_> = idle.map(|(id, token)| (!is_set_aside(&token.content), *id)).collect();
    idle.sort_unstable();

    let mut ids = (first_free..rows).chain(idle.into_iter().map(|(_, id)| id)).chain(rows..);
    [(); 4].map(|()| ids.next().unwrap_or_default())
}
