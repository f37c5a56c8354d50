//! Rewriting selectors into ones that can be matched against a page that nobody is touching.

use cssparser::{ParseError, Parser, ToCss, Token};
use scraper::selector::Simple;
use selectors::parser::Selector;

use crate::Error;
use crate::document::limits::{SELECTOR_BYTES, STYLE_DEPTH};

/// Stand-ins in a selector's text. The tokenizer lets no NUL through, so a page cannot write them.
const STATE: &str = "\0state";
const PARENT: &str = "\0parent";

/// The text of each selector in a list.
pub(super) fn split(input: &mut Parser) -> Vec<String> {
    input.parse_comma_separated_ignoring_errors(|input| Ok::<_, ParseError<()>>(rewrite(input).trim().to_owned()))
}

/// The selectors of a rule that may be nested in another.
pub(super) fn nest(selectors: Vec<String>, parents: &[String]) -> Result<Vec<String>, Error> {
    let parent = if parents.is_empty() { ":root".to_owned() } else { format!(":is({})", parents.join(",")) };
    let nest = |selector: String| {
        let is_implied = !parents.is_empty() && !selector.contains(PARENT);
        let selector = if is_implied { format!("{PARENT} {selector}") } else { selector };
        SELECTOR_BYTES.check(selector.len() + selector.matches(PARENT).count() * parent.len())?;
        let selector = selector.replace(PARENT, &parent);
        STYLE_DEPTH.check(bracket_depth(&selector))?;
        Ok(selector)
    };
    selectors.into_iter().map(nest).collect()
}

fn bracket_depth(selector: &str) -> usize {
    let depths = selector.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

pub(super) fn depends_on_state(selector: &str) -> bool {
    selector.contains(STATE)
}

/// States such as `:hover` all hold, or none does. A pseudo-element gives nothing, since it holds none of the text.
pub(super) fn compile(selector: &str, states_hold: bool) -> Option<Selector<Simple>> {
    let selector = selector.replace(STATE, if states_hold { ":is(*)" } else { ":not(*)" });
    let mut input = Parser::new(&selector);
    input.parse_entirely(|input| Selector::parse(&scraper::selector::Parser, input)).ok()
}

fn rewrite(input: &mut Parser) -> String {
    let mut text = String::new();
    while let Ok(token) = input.next_including_whitespace().cloned() {
        if let (Token::Ident(name), true) = (&token, text.ends_with(':') && !text.ends_with("\\:")) {
            let replacement = match name.to_ascii_lowercase().as_str() {
                "link" | "any-link" => Some("[href]".into()),
                "defined" => Some(":is(*)".into()),
                "checked" => Some(format!(":is([checked],option[selected],{STATE})")),
                "hover" | "active" | "focus" | "focus-within" | "focus-visible" | "target" | "visited" | "disabled"
                | "invalid" | "open" => Some(STATE.to_owned()),
                _ => None,
            };
            if let Some(replacement) = replacement {
                text.pop();
                text.push_str(&replacement);
                continue;
            }
        }
        text.push_str(&if token == Token::Delim('&') { PARENT.to_owned() } else { token.to_css_string() });
        if let Token::Function(_) | Token::ParenthesisBlock | Token::SquareBracketBlock = token {
            text.push_str(
                &input.parse_nested_block(|input| Ok::<_, ParseError<()>>(rewrite(input))).unwrap_or_default(),
            );
            text.push(if token == Token::SquareBracketBlock { ']' } else { ')' });
        }
    }
    text
}
