//! Going through a page in reading order.

use ego_tree::iter::Children;
use ego_tree::{NodeId, NodeRef};
use scraper::{ElementRef, Html, Node};

use super::css::Cascade;
use super::declared::Declared;
use super::style::{MARK_REACH, Style};
use super::{Medium, attributes, interface, tree};
use crate::Error;
use crate::document::Technique;
use crate::document::builder::Gap;
use crate::document::limits::ELEMENT_DEPTH;
use crate::document::prose::is_sentence;
use crate::document::veil::{Allowance, Veil};

pub(super) enum Piece<'a> {
    Gap(Gap),
    Text(&'a str, Option<Veil>),
    /// A comment, an attribute or metadata.
    Aside(&'a str, Technique),
    /// The text of a script or a stylesheet.
    Code,
}

pub(super) fn walk(page: &Html, medium: Medium, emit: &mut dyn FnMut(NodeId, Piece)) -> Result<(), Error> {
    let mut cascade = Cascade::new(page)?;
    let mut walk = Walk { emit, medium, may_be_preheader: medium == Medium::Mail };
    let controlled = interface::controlled(page);
    let root = page.tree.root();
    let mut open: Vec<(NodeRef<Node>, Children<Node>, Style)> = vec![(root, root.children(), Style::root(&cascade))];
    while let Some((parent, children, style)) = open.last_mut() {
        let Some(node) = children.next() else {
            if parent.value().is_element() {
                (walk.emit)(parent.id(), Piece::Gap(style.gap));
                cascade.leave();
            }
            open.pop();
            continue;
        };
        let mut style = *style;
        match (node.value(), ElementRef::wrap(node)) {
            (Node::Text(text), _) => {
                walk.text(node, text, &style)?;
                // A question may be the heading of a panel.
                if text.trim_end().ends_with(['.', '。']) && style.veil().is_none() && is_sentence(text) {
                    open.iter_mut().rev().take(2 * MARK_REACH).for_each(|(.., style)| style.show_prose());
                }
            }
            // Frameworks leave marks such as <!--$--> behind.
            (Node::Comment(comment), _) if comment.contains(|mark: char| mark.is_alphabetic() || !mark.is_ascii()) => {
                (walk.emit)(node.id(), Piece::Aside(comment, Technique::Comment));
            }
            (_, Some(element)) => {
                let declared = Declared::new(element.value(), &style, cascade.enter(element)?);
                let mark = interface::allowance(element.value(), &controlled);
                style = style.of_child(element, mark, &declared, &cascade);
                walk.open(element, &style);
            }
            _ => {}
        }
        if node.has_children() || node.value().is_element() {
            open.push((node, node.children(), style));
            ELEMENT_DEPTH.check(open.len() - 1)?;
        }
    }
    Ok(())
}

struct Walk<'a> {
    emit: &'a mut dyn FnMut(NodeId, Piece),
    medium: Medium,
    /// Whether this is an e-mail that has shown nothing yet.
    may_be_preheader: bool,
}

impl Walk<'_> {
    fn open(&mut self, element: ElementRef, style: &Style) {
        let gap = if element.value().name() == "br" { Gap::Line } else { style.gap };
        (self.emit)(element.id(), Piece::Gap(gap));
        for text in attributes::texts(element) {
            (self.emit)(element.id(), Piece::Aside(&text, Technique::Attribute));
        }
    }

    fn text(&mut self, node: NodeRef<Node>, text: &str, style: &Style) -> Result<(), Error> {
        let parent = node.parent().and_then(|parent| parent.value().as_element());
        let mut emit = |piece: Piece| (self.emit)(node.id(), piece);
        match parent.map_or("", |parent| parent.name()) {
            name @ ("script" | "style") => {
                let kind = parent.and_then(|parent| parent.attr("type")).unwrap_or_default();
                if name == "script" && !is_javascript(kind) {
                    attributes::prose_in_data(text)
                        .iter()
                        .for_each(|text| emit(Piece::Aside(text, Technique::Metadata)));
                }
                emit(Piece::Code);
            }
            "title" | "desc" => emit(Piece::Aside(&collapse(text), Technique::Metadata)),
            "noscript" | "noframes" | "noembed" | "iframe" if self.medium != Medium::Fallback => {
                let (text, asides) = fallback(text)?;
                let veil =
                    Veil { technique: Technique::NotDisplayed, allowance: interface::allowance_of_fallback(&text) };
                emit(Piece::Text(&text, Some(veil)));
                asides.iter().for_each(|(text, technique)| emit(Piece::Aside(text, *technique)));
            }
            _ => {
                let mut veil = style.veil();
                match &mut veil {
                    Some(veil) if self.may_be_preheader => veil.allowance = Allowance::PREHEADER.max(veil.allowance),
                    None if text.contains(char::is_alphanumeric) => self.may_be_preheader = false,
                    _ => {}
                }
                let collapsed = (!style.keeps_spaces).then(|| collapse(text));
                emit(Piece::Text(collapsed.as_deref().unwrap_or(text), veil));
                // Highlighted code has its line breaks at the ends of texts.
                if style.keeps_spaces && text[text.trim_end().len()..].contains('\n') {
                    emit(Piece::Gap(Gap::Line));
                }
            }
        }
        Ok(())
    }
}

/// The text, and the comments and attributes, in markup that the parser left unread because a browser does not show it.
fn fallback(markup: &str) -> Result<(String, Vec<(String, Technique)>), Error> {
    let (mut text, mut asides) = (String::from(" "), Vec::new());
    walk(&tree::parse(markup, false)?, Medium::Fallback, &mut |_, piece| match piece {
        Piece::Text(run, _) => text.push_str(run),
        Piece::Aside(aside, technique) => asides.push((aside.to_owned(), technique)),
        Piece::Gap(Gap::None) | Piece::Code => {}
        Piece::Gap(_) => text.push(' '),
    })?;
    Ok((collapse(&(text + " ")), asides))
}

fn is_javascript(kind: &str) -> bool {
    let kind = kind.trim().to_ascii_lowercase();
    matches!(kind.as_str(), "" | "module") || kind.ends_with("javascript") || kind.ends_with("ecmascript")
}

/// With one space for each run of white space.
fn collapse(text: &str) -> String {
    let mut collapsed = String::with_capacity(text.len());
    for letter in text.chars().map(|letter| if letter.is_ascii_whitespace() { ' ' } else { letter }) {
        if letter != ' ' || !collapsed.ends_with(' ') {
            collapsed.push(letter);
        }
    }
    collapsed
}
