//! How an element looks, given how its parent does.

use scraper::ElementRef;
use scraper::node::Element;

use super::css::{Cascade, DEFAULT_FONT_PIXELS};
use super::declared::{Declared, Display};
use super::interface;
use crate::document::Technique;
use crate::document::builder::Gap;
use crate::document::legibility::{Paint, illegible, is_tiny, is_transparent};
use crate::document::veil::{Allowance, Veil};

const POINTS_PER_PIXEL: f32 = 0.75;
/// How many levels below a visible mark of interface an element may be hidden and still be part of that interface.
pub(super) const MARK_REACH: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Style {
    /// What stands before and after the element.
    pub gap: Gap,
    pub keeps_spaces: bool,
    pub is_visible: bool,
    pub ink: Paint,
    pub font_pixels: f32,
    pub root_font_pixels: f32,
    pub indent: f32,
    /// Whether it is, or is inside, a positioned element, from which offsets are then measured.
    pub is_contained: bool,
    /// Whether its lines have no height in a box that clips them.
    is_flattened: bool,
    /// How it is hidden in a way that nothing inside it can undo.
    pub removed: Option<Technique>,
    backdrop: Paint,
    opacity: f32,
    scale: f32,
    shadow: Paint,
    /// A stroke or a clipped background. Like a shadow, it may show the letters whatever their own colour.
    outline: Paint,
    allowance: Allowance,
    /// What a visible container gives to an element that is hidden within `mark_reach` levels.
    offered: Allowance,
    mark_reach: usize,
}

impl Style {
    pub fn root(cascade: &Cascade) -> Self {
        let unless_restyled =
            |paint| if cascade.has_external_sheet || cascade.is_dark { Paint::Unknown } else { paint };
        Self {
            gap: Gap::None,
            keeps_spaces: false,
            is_visible: true,
            ink: unless_restyled(Paint::BLACK),
            font_pixels: DEFAULT_FONT_PIXELS,
            root_font_pixels: DEFAULT_FONT_PIXELS,
            indent: 0.0,
            is_contained: false,
            is_flattened: false,
            shadow: Paint::CLEAR,
            removed: None,
            backdrop: unless_restyled(Paint::WHITE),
            opacity: 1.0,
            scale: 1.0,
            outline: Paint::CLEAR,
            allowance: Allowance::LABEL,
            offered: Allowance::LABEL,
            mark_reach: 0,
        }
    }

    pub fn of_child(&self, node: ElementRef, mark: Option<Allowance>, declared: &Declared, cascade: &Cascade) -> Self {
        let element = node.value();
        let mut style = self.inherited(element, declared, cascade);
        style.gap = match declared.display {
            Display::Shown(gap) => gap,
            Display::None => Declared::default_gap(element),
        };
        style.keeps_spaces = declared.keeps_spaces.unwrap_or(style.keeps_spaces);
        style.is_visible = declared.is_visible.unwrap_or(style.is_visible);
        style.ink = declared.fill.or(declared.ink).unwrap_or(style.ink);
        style.font_pixels = declared.font_pixels.unwrap_or(style.font_pixels);
        if element.name() == "html" {
            style.root_font_pixels = style.font_pixels;
        }
        style.indent = declared.indent.unwrap_or(style.indent);
        style.is_contained |= declared.is_positioned;
        style.is_flattened = declared.flattens() || style.is_flattened && declared.has_flat_lines != Some(false);
        style.shadow = declared.shadow.unwrap_or(style.shadow);
        style.removed = style.removed.or(declared.removal());
        style.backdrop = declared.background(style.ink).over(style.backdrop);
        style.opacity *= declared.opacity();
        style.scale *= declared.scale();
        style.outline = declared.outline.unwrap_or(style.outline);
        self.pass_on_allowance(&mut style, node, mark, declared);
        style
    }

    /// What the child starts from. Whatever a stylesheet or a picture that is not here could change is unknown.
    fn inherited(&self, element: &Element, declared: &Declared, cascade: &Cascade) -> Self {
        let mut style = *self;
        if cascade.has_external_sheet && (element.attr("class").is_some() || element.id().is_some()) {
            (style.ink, style.backdrop) = (Paint::Unknown, Paint::Unknown);
            // Layouts give a row size 0 to close the spaces in it, and size its cells again by class.
            if is_tiny(style.font_pixels * POINTS_PER_PIXEL) {
                style.font_pixels = DEFAULT_FONT_PIXELS;
            }
        }
        // A box that stays in its place lies over a picture only if something else was lifted out of the flow.
        let is_layer = declared.is_positioned && cascade.has_layers && !matches!(element.name(), "html" | "body");
        if cascade.has_pictures && (is_layer || declared.is_displaced()) {
            style.backdrop = Paint::Unknown;
        }
        style
    }

    fn pass_on_allowance(&self, child: &mut Self, node: ElementRef, mark: Option<Allowance>, declared: &Declared) {
        let is_hidden = self.technique().is_some();
        // A link or a button inside a hidden sentence is part of that sentence.
        if is_hidden && child.gap != Gap::Paragraph && child.technique().is_some() {
            return;
        }
        let offered = if self.mark_reach > 0 { self.offered } else { Allowance::LABEL };
        let Some(technique) = child.technique() else {
            (child.allowance, child.mark_reach) = (Allowance::LABEL, self.mark_reach.saturating_sub(1));
            if let Some(mark) = mark.filter(|_| interface::is_small_container(node)) {
                (child.offered, child.mark_reach) = (mark.max(offered), MARK_REACH);
            }
            return;
        };
        // An interface folds its parts away. It does not leave them in place at size 0 or opacity 0.
        if !is_hidden && !matches!(technique, Technique::Size | Technique::Opacity) {
            child.allowance = offered;
        }
        let own = declared.can_be_revealed.then_some(Allowance::PANEL).or(mark);
        child.allowance = own.map_or(child.allowance, |own| own.max(child.allowance));
    }

    /// A container that shows prose is content, whatever its marks say.
    pub fn show_prose(&mut self) {
        self.mark_reach = 0;
    }

    fn technique(&self) -> Option<Technique> {
        let points = self.font_pixels * self.scale * POINTS_PER_PIXEL;
        let illegible_in = |paint: Paint| illegible(points, paint.faded(self.opacity), self.backdrop);
        self.removed
            .or((!self.is_visible).then_some(Technique::NotDisplayed))
            .or(is_transparent(self.opacity).then_some(Technique::Opacity))
            .or(Declared::is_off_screen([self.indent, 0.0]).then_some(Technique::OffPage))
            .or(self.is_flattened.then_some(Technique::Clipped))
            .or_else(|| illegible_in(self.shadow).and(illegible_in(self.outline)).and(illegible_in(self.ink)))
    }

    pub fn veil(&self) -> Option<Veil> {
        let technique = self.technique()?;
        // No interface but a preheader hides its text by colour.
        let is_excused = technique != Technique::Colour || self.allowance == Allowance::PREHEADER;
        Some(Veil { technique, allowance: if is_excused { self.allowance } else { Allowance::NONE } })
    }
}
