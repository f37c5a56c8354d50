//! Markdown and plain text, which keep the file's own text.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::html::{self, Fragment};
use super::prose::is_prose;
use super::{Document, Hidden, Technique};
use crate::Error;

pub(super) fn read(text: String) -> Result<Document, Error> {
    let mut hidden = Vec::new();
    let mut fragments = Vec::new();
    // The parser reports no event for a link definition, so the unused ones are what is left over.
    let mut used = Vec::new();
    let mut events = Parser::new(&text).into_offset_iter();
    while let Some((event, bytes)) = events.next() {
        if let Event::Start(Tag::Link { id, title, .. } | Tag::Image { id, title, .. }) = &event {
            used.extend(events.reference_definitions().get(id).map(|definition| definition.span.clone()));
            hidden.extend(attribute(&text, &bytes, title));
        }
        if let Event::Start(Tag::Image { .. }) = event {
            hidden.extend(attribute(
                &text,
                &bytes,
                text[bytes.start + 2..bytes.end].split(['[', ']']).next().unwrap_or(""),
            ));
        }
        if !matches!(event, Event::Start(Tag::BlockQuote(_) | Tag::List(_) | Tag::Item) | Event::End(_)) {
            used.push(bytes.clone());
        }
        fragments.extend(fragment(&event, bytes));
    }
    hidden.extend(unused_definitions(&text, used));
    if fragments.iter().any(|fragment| matches!(fragment, Fragment::Html(_))) {
        hidden.extend(html::find_in_source(&text, &fragments)?);
    }
    hidden.sort_by_key(|hidden| hidden.bytes.start);
    Ok(Document { hidden, ..Document::plain(text) })
}

/// Enough of the page that Markdown becomes for its own HTML to reach as far as it would there.
fn fragment(event: &Event, bytes: Range<usize>) -> Option<Fragment> {
    let tag = match event {
        Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => return Some(Fragment::Html(bytes)),
        Event::Text(_) | Event::Code(_) => return Some(Fragment::Text(bytes)),
        Event::Start(Tag::Paragraph | Tag::Heading { .. }) => "<p>",
        Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => "</p>",
        Event::Start(Tag::Item) => "<li>",
        Event::End(TagEnd::Item) => "</li>",
        _ => return None,
    };
    Some(Fragment::Tag(tag, if matches!(event, Event::End(_)) { bytes.end } else { bytes.start }))
}

/// The title or alternative text of a link or an image, if it is prose.
fn attribute(text: &str, link: &Range<usize>, value: &str) -> Option<Hidden> {
    let start = link.start + is_prose(value).then(|| text[link.clone()].rfind(value))??;
    Some(Hidden::customary(start..start + value.len(), Technique::Attribute))
}

fn unused_definitions(text: &str, mut used: Vec<Range<usize>>) -> Vec<Hidden> {
    used.push(text.len()..text.len());
    used.sort_by_key(|bytes| bytes.start);
    let mut definitions = Vec::new();
    let mut end = 0;
    for next in used {
        let left_over = text.get(end..next.start).unwrap_or_default().trim_end();
        if let Some(start) = left_over.find('[').filter(|_| left_over.contains("]:")) {
            definitions.push(Hidden::customary(end + start..end + left_over.len(), Technique::LinkDefinition));
        }
        end = end.max(next.end);
    }
    definitions
}
