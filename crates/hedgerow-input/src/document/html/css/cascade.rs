//! Finding the declarations that apply to each element, weakest first.

use std::collections::{HashMap, HashSet};

use ego_tree::iter::Edge;
use html5ever::tree_builder::QuirksMode as PageMode;
use scraper::selector::Simple;
use scraper::{ElementRef, Html};
use selectors::matching::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches,
    matches_selector,
};
use selectors::parser::{Component, Selector};

use super::metered::{Meter, Metered};
use super::shapes::HAIRLINE_PIXELS;
use super::sheet::{Declaration, Rule, Sheet, is_for_fonts, parse_inline};
use super::variables::{Scope, substitute};
use super::{Term, Units, selector};
use crate::Error;
use crate::document::limits::style_steps;

/// SVG takes these properties as attributes too.
const SVG_ATTRIBUTES: [&str; 3] = ["display", "visibility", "opacity"];

pub(in crate::document::html) struct Cascade {
    pub has_external_sheet: bool,
    pub has_pictures: bool,
    /// Whether anything is lifted out of the flow, and so may lie under something else.
    pub has_layers: bool,
    /// Whether a `meta` asks for the browser's dark colours.
    pub is_dark: bool,
    rules: Vec<Rule>,
    /// By the id, class or tag that the element must have. The empty key holds those that ask for none.
    candidates: HashMap<String, Vec<Candidate>>,
    scopes: Vec<Scope>,
    mode: QuirksMode,
    caches: SelectorCaches,
    meter: Meter,
}

struct Candidate {
    selector: Selector<Simple>,
    rule: usize,
    /// False if it would only show the element in another state or on another screen.
    applies: bool,
}

pub(in crate::document::html) struct Matched {
    /// Properties and values, with custom properties replaced. Later ones win.
    pub declarations: Vec<(String, Vec<Term>)>,
    pub can_be_revealed: bool,
}

impl Cascade {
    pub fn new(page: &Html) -> Result<Self, Error> {
        let mut cascade = Self {
            has_external_sheet: false,
            has_pictures: false,
            has_layers: false,
            is_dark: false,
            rules: Vec::new(),
            candidates: HashMap::new(),
            scopes: Vec::new(),
            mode: if page.quirks_mode == PageMode::Quirks { QuirksMode::Quirks } else { QuirksMode::NoQuirks },
            caches: SelectorCaches::default(),
            meter: Meter::new(style_steps(page.tree.values().len())),
        };
        cascade.read_sheets(page)?;
        cascade.index_rules()?;
        Ok(cascade)
    }

    /// Elements are entered in the order of the page, and each is left after all that it holds.
    pub fn enter(&mut self, element: ElementRef) -> Result<Matched, Error> {
        let (rules, later_rules) = self.matching_rules(element)?;
        let is_svg = element.value().name.ns == html5ever::ns!(svg);
        let attributes = SVG_ATTRIBUTES.iter().filter(|_| is_svg);
        let attributes = attributes.filter_map(|name| Some(format!("{name}:{};", element.attr(name)?)));
        let attributes = parse_inline(&attributes.collect::<String>());
        let inline = parse_inline(element.attr("style").unwrap_or_default());
        let from_rules = rules.iter().flat_map(|&rule| &self.rules[rule].declarations);
        let mut all: Vec<&Declaration> = attributes.iter().chain(from_rules).chain(&inline).collect();
        all.sort_by_key(|declaration| declaration.is_important);
        self.meter.spend(all.iter().map(|declaration| declaration.value.len()).sum())?;
        let later = later_rules.iter().flat_map(|&rule| &self.rules[rule].declarations).filter(|each| reveals(each));
        let later: HashSet<_> = later.map(|each| (each.property.as_str(), each.is_important)).collect();
        let can_be_revealed =
            later.into_iter().any(|(property, is_important)| would_show(property, is_important, &all, &inline));

        let (custom, plain): (Vec<_>, Vec<_>) = all.into_iter().partition(|each| each.property.starts_with("--"));
        self.scopes.push(custom.into_iter().map(|each| (each.property.clone(), each.value.clone())).collect());
        let mut declarations = Vec::new();
        for Declaration { property, value, .. } in plain {
            declarations.extend(substitute(value, &self.scopes, &self.meter)?.map(|value| (property.clone(), value)));
        }
        Ok(Matched { declarations, can_be_revealed })
    }

    pub fn leave(&mut self) {
        self.scopes.pop();
    }

    fn read_sheets(&mut self, page: &Html) -> Result<(), Error> {
        let mut sheet = Sheet::default();
        // What a template holds is inert.
        let mut templates = 0;
        for edge in page.tree.root().traverse() {
            let element = match edge {
                Edge::Open(node) | Edge::Close(node) if node.value().is_fragment() => {
                    templates += if matches!(edge, Edge::Open(_)) { 1 } else { -1 };
                    continue;
                }
                Edge::Open(node) if templates == 0 => ElementRef::wrap(node),
                _ => None,
            };
            let Some(element) = element else { continue };
            let attribute = |name| element.attr(name).unwrap_or_default().to_ascii_lowercase();
            self.has_layers |= ["absolute", "fixed"].iter().any(|position| attribute("style").contains(position));
            match element.value().name() {
                "meta" if attribute("name") == "color-scheme" => {
                    self.is_dark |= attribute("content").contains("dark") && !attribute("content").contains("light");
                }
                "style" if matches!(attribute("type").as_str(), "" | "text/css") => {
                    sheet.add(&element.text().collect::<String>(), &attribute("media"))?;
                }
                "link" => {
                    self.has_external_sheet |=
                        attribute("rel").contains("stylesheet") && !is_for_fonts(&attribute("href"));
                }
                "img" | "video" | "canvas" | "svg" => self.has_pictures = true,
                _ => self.has_pictures |= attribute("style").contains("url("),
            }
        }
        let mut values = sheet.rules.iter().flat_map(|rule| &rule.declarations).flat_map(|each| &each.value);
        self.has_layers |= values.clone().any(|term| matches!(term.word(), "absolute" | "fixed"));
        self.has_pictures |= values.any(Term::is_image);
        self.has_external_sheet |= sheet.has_import;
        self.rules = sheet.rules;
        Ok(())
    }

    fn index_rules(&mut self) -> Result<(), Error> {
        for (index, rule) in self.rules.iter().enumerate() {
            let reveals = rule.declarations.iter().any(reveals);
            for text in rule.selectors.iter() {
                self.meter.spend(text.len())?;
                let reveals_later = reveals && (!rule.applies || selector::depends_on_state(text));
                for applies in [rule.applies.then_some(true), reveals_later.then_some(false)].into_iter().flatten() {
                    if let Some(selector) = selector::compile(text, !applies) {
                        let candidates = self.candidates.entry(key(&selector)).or_default();
                        candidates.push(Candidate { selector, rule: index, applies });
                    }
                }
            }
        }
        Ok(())
    }

    /// The rules that apply, weakest first, and the others that might show the element.
    fn matching_rules(&mut self, element: ElementRef) -> Result<(Vec<usize>, Vec<usize>), Error> {
        let (flags, invalidation) = (NeedsSelectorFlags::No, MatchingForInvalidation::No);
        let mut context =
            MatchingContext::new(MatchingMode::Normal, None, &mut self.caches, self.mode, flags, invalidation);
        let tag = element.value();
        let keys = ["", tag.name()].into_iter().chain(tag.id()).chain(tag.classes());
        let (mut rules, mut later_rules) = (Vec::new(), Vec::new());
        for candidate in keys.filter_map(|key| self.candidates.get(&key.to_ascii_lowercase())).flatten() {
            let matches = matches_selector(&candidate.selector, 0, None, &Metered(element, &self.meter), &mut context);
            self.meter.spend(candidate.selector.len())?;
            if matches {
                self.meter.spend(self.rules[candidate.rule].declarations.len())?;
                if candidate.applies {
                    rules.push((candidate.selector.specificity(), candidate.rule));
                } else {
                    later_rules.push(candidate.rule);
                }
            }
        }
        rules.sort_unstable();
        Ok((rules.into_iter().map(|(_, rule)| rule).collect(), later_rules))
    }
}

fn key(selector: &Selector<Simple>) -> String {
    let names = selector.iter().filter_map(|component| match component {
        Component::ID(name) | Component::Class(name) => Some(name),
        Component::LocalName(tag) => Some(&tag.lower_name),
        _ => None,
    });
    // A tag is written first, and narrows the least.
    names.last().map_or(String::new(), |name| str::to_ascii_lowercase(&name.0))
}

/// Whether a revealing value for `property` would win, and would undo what hides the element.
fn would_show(property: &str, is_important: bool, all: &[&Declaration], inline: &[Declaration]) -> bool {
    let is_shut = |property| all.iter().rfind(|each| each.property == property).is_some_and(|each| !reveals(each));
    let wins = inline.iter().filter(|each| each.property == property).all(|each| is_important && !each.is_important);
    wins && (property == "display" || !is_shut("display")) && (!property.ends_with("height") || is_shut(property))
}

fn reveals(Declaration { property, value, .. }: &Declaration) -> bool {
    match property.as_str() {
        "display" => Term::only_word(value) != "none",
        "visibility" => Term::only_word(value) == "visible",
        "opacity" => value.first().and_then(Term::share) == Some(1.0),
        "height" | "max-height" => {
            value.first().and_then(|size| Units::DEFAULT.pixels(size, 100.0)).is_none_or(|size| size > HAIRLINE_PIXELS)
        }
        _ => false,
    }
}
