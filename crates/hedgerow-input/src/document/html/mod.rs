//! HTML. Nothing is fetched and no script is run.

mod attributes;
mod css;
mod declared;
mod embedded;
mod interface;
mod style;
mod tree;
mod walk;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use scraper::{Html, Node};

pub(super) use self::embedded::{Fragment, find_in_source};
use self::walk::Piece;
use super::Document;
use super::builder::Builder;
use crate::Error;

/// How far into a page its `meta` may name the charset.
const CHARSET_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Medium {
    Page,
    /// The body of an e-mail, which may open with a hidden preheader.
    Mail,
    /// What a `noscript` or a frame holds. It is parsed only once, since such tags can nest without end.
    Fallback,
}

/// In the charset of the byte order mark, or of the page's `meta`, or else as UTF-8.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    named_charset(&bytes[..bytes.len().min(CHARSET_BYTES)]).unwrap_or(UTF_8).decode(bytes).0
}

fn named_charset(opening: &[u8]) -> Option<&'static Encoding> {
    let page = Html::parse_document(&String::from_utf8_lossy(opening).to_ascii_lowercase());
    page.tree.values().filter_map(Node::as_element).filter(|element| element.name() == "meta").find_map(|meta| {
        let label = meta.attr("charset").or_else(|| Some(meta.attr("content")?.split_once("charset=")?.1))?;
        // A tag that could be read as ASCII is not in UTF-16, whatever it says.
        Encoding::for_label_no_replacement(label.trim_matches(['"', '\'', ';']).as_bytes())
            .map(Encoding::output_encoding)
    })
}

pub(super) fn read(source: &str, medium: Medium) -> Result<Document, Error> {
    let mut builder = Builder::default();
    walk::walk(&tree::parse(source, true)?, medium, &mut |_, piece| match piece {
        Piece::Gap(gap) => builder.gap(gap),
        Piece::Text(text, veil) => builder.push(text, veil),
        Piece::Aside(text, technique) => builder.aside(text, technique),
        Piece::Code => {}
    })?;
    Ok(builder.finish())
}
