//! What the browser's defaults, an element's attributes and its CSS declare about it.

use scraper::node::Element;

use super::css::{Matched, SCREEN_PIXELS, Term, Units, shapes};
use super::interface::lists;
use super::style::Style;
use crate::document::Technique;
use crate::document::builder::Gap;
use crate::document::legibility::Paint;

const BLOCKS: &str = "p div li tr h1 h2 h3 h4 h5 h6 address article aside blockquote body caption center dd details \
    dialog dl dt fieldset figcaption figure footer form header hr legend main menu nav ol option pre section summary \
    table template text textarea ul";
const BLOCK_DISPLAYS: &str = "block flex grid table list-item flow-root table-row table-caption -webkit-box";
const INLINE_DISPLAYS: &str = "inline contents ruby initial unset inherit revert";
const BOX_DISPLAYS: &str = "inline-block inline-flex inline-grid inline-table table-cell table-row-group";
/// Text that is moved this far left or up, or this far right, is off the screen.
const OFF_SCREEN_BEFORE_PIXELS: f32 = 500.0;
const OFF_SCREEN_RIGHT_PIXELS: f32 = 3000.0;
/// Pages scroll down, so only an absurd offset hides.
const OFF_SCREEN_DOWN_PIXELS: f32 = 9000.0;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Display {
    #[default]
    None,
    Shown(Gap),
}

/// Pairs are across, then down. Lengths are in pixels.
#[derive(Default)]
pub(super) struct Declared {
    pub display: Display,
    pub is_visible: Option<bool>,
    pub keeps_spaces: Option<bool>,
    pub ink: Option<Paint>,
    /// `-webkit-text-fill-color`, which wins over `color`.
    pub fill: Option<Paint>,
    pub font_pixels: Option<f32>,
    pub indent: Option<f32>,
    pub outline: Option<Paint>,
    pub shadow: Option<Paint>,
    /// Whether `line-height` is 0.
    pub has_flat_lines: Option<bool>,
    pub is_positioned: bool,
    /// Whether a pointer, an animation or another screen would show it.
    pub can_be_revealed: bool,
    is_animated: bool,
    is_fixed: bool,
    is_out_of_flow: bool,
    /// Whether its insets are measured from a box of unknown size, and not from the screen.
    is_contained: bool,
    /// `left` and `top`, then `right` and `bottom`.
    insets: [[Option<f32>; 2]; 2],
    /// Whether `transform` moves it left or up by all of its own size.
    is_pulled_back: [bool; 2],
    has_height: bool,
    never_wraps: bool,
    background: Option<Paint>,
    background_is_ink: bool,
    has_background_image: bool,
    skips_contents: bool,
    /// From `opacity` and `filter`.
    opacities: [Option<f32>; 2],
    /// From `transform`, `scale` and `zoom`.
    scales: [Option<f32>; 3],
    /// From the margins, `transform` and `translate`.
    shifts: [[f32; 2]; 3],
    /// From `clip` and `clip-path`.
    clips: [bool; 2],
    /// From the size and the greatest size.
    is_collapsed: [[bool; 2]; 2],
    /// From the least size, and padding as a share of the width, which is how a box keeps its proportions.
    is_propped_open: [bool; 2],
    hides_overflow: bool,
}

impl Declared {
    pub fn new(element: &Element, parent: &Style, matched: Matched) -> Self {
        let mut declared = Self { can_be_revealed: matched.can_be_revealed, ..Self::by_default(element) };
        // Other lengths are in terms of the element's own font, so that is settled first.
        let mut units = Units { em: parent.font_pixels, rem: parent.root_font_pixels };
        let font_size = |(property, value): &(String, Vec<Term>)| units.font_size(property, value);
        declared.font_pixels = matched.declarations.iter().rev().find_map(font_size);
        units.em = declared.font_pixels.unwrap_or(units.em);
        // So is its position, which says what a share in an inset is a share of.
        let positions = matched.declarations.iter().filter(|(property, _)| property == "position");
        let mut positions = positions.map(|(_, value)| Term::only_word(value));
        let position = positions.rfind(|word| lists("static relative absolute fixed sticky", word)).unwrap_or("static");
        (declared.is_positioned, declared.is_fixed) = (position != "static", position == "fixed");
        declared.is_out_of_flow = lists("absolute fixed", position);
        declared.is_contained = !declared.is_fixed && (parent.is_contained || !declared.is_out_of_flow);
        for (property, value) in &matched.declarations {
            declared.set_paint(property, value, parent);
            declared.set_layout(property, value, units);
        }
        // No animation runs on what is not displayed.
        let is_displayed = declared.display != Display::None && parent.removed != Some(Technique::NotDisplayed);
        declared.can_be_revealed |= declared.is_animated && is_displayed;
        declared
    }

    pub fn default_gap(element: &Element) -> Gap {
        match element.name() {
            "td" | "th" => Gap::Cell,
            "img" | "button" | "input" | "select" | "label" => Gap::Space,
            name if lists(BLOCKS, name) => Gap::Paragraph,
            _ => Gap::None,
        }
    }

    fn by_default(element: &Element) -> Self {
        let has = |name| element.attr(name).is_some();
        let colour = |name| element.attr(name).and_then(Paint::parse);
        let name = element.name();
        let is_hidden =
            has("hidden") || has("popover") || name == "dialog" && !has("open") || matches!(name, "datalist" | "rp");
        // These have colours of their own, or draw with `fill`.
        let own_paint = matches!(name, "button" | "select" | "textarea" | "mark" | "svg").then_some(Paint::Unknown);
        let ink = match name {
            "a" if has("href") => Some(Paint::Unknown),
            "font" => colour("color"),
            "body" => colour("text"),
            _ => own_paint,
        };
        Self {
            display: if is_hidden { Display::None } else { Display::Shown(Self::default_gap(element)) },
            skips_contents: name == "template" && !has("shadowrootmode")
                || matches!(name, "video" | "audio" | "canvas"),
            keeps_spaces: matches!(name, "pre" | "textarea").then_some(true),
            ink,
            background: colour("bgcolor").or(own_paint),
            has_background_image: has("background"),
            ..Self::default()
        }
    }

    /// A value that is not valid changes nothing, as in a browser.
    fn set_paint(&mut self, property: &str, value: &[Term], parent: &Style) -> Option<()> {
        let word = Term::only_word(value);
        let ink = || match (word, value) {
            ("inherit" | "unset" | "currentcolor", _) => Some(parent.ink),
            ("initial", _) => Some(Paint::BLACK),
            (_, [colour]) => colour.paint(),
            _ => None,
        };
        match property {
            "color" => self.ink = Some(ink()?),
            "-webkit-text-fill-color" if word != "currentcolor" => self.fill = Some(ink()?),
            "color-scheme" if word == "dark" => {
                self.ink.get_or_insert(Paint::Unknown);
                self.background.get_or_insert(Paint::Unknown);
            }
            "background" | "background-color" => {
                let (colour, has_image) = (value.iter().find_map(Term::paint), value.iter().any(Term::is_image));
                (colour.is_some() || has_image || lists("none currentcolor inherit initial unset", word))
                    .then_some(())?;
                (self.background, self.background_is_ink) = (colour, word == "currentcolor");
                if property == "background" {
                    self.has_background_image = has_image;
                }
            }
            "background-image" => self.has_background_image = value.iter().any(Term::is_image),
            "background-clip" | "-webkit-background-clip" if word == "text" => self.outline = Some(Paint::Unknown),
            "text-shadow" if word == "none" => self.shadow = Some(Paint::CLEAR),
            "text-shadow" => self.shadow = Some(value.iter().find_map(Term::paint)?),
            "-webkit-text-stroke" => self.outline = Some(value.iter().find_map(Term::paint)?),
            "opacity" => self.opacities[0] = Some(value.first()?.share()?),
            "filter" => self.opacities[1] = value.iter().find_map(|term| term.arguments("opacity")?.first()?.share()),
            "visibility" if lists("visible hidden collapse", word) => self.is_visible = Some(word == "visible"),
            "animation" | "animation-name" => self.is_animated = word != "none",
            _ => {}
        }
        Some(())
    }

    fn set_layout(&mut self, property: &str, value: &[Term], units: Units) -> Option<()> {
        let word = Term::only_word(value);
        let axis = usize::from(["top", "bottom", "height", "-y"].iter().any(|end| property.ends_with(end)));
        let length = |term: &Term, whole| if term.word() == "auto" { Some(0.0) } else { units.pixels(term, whole) };
        let first = |whole| length(value.first()?, whole);
        // Of the sides in a shorthand, the top comes first and the left last.
        let corner = |whole| Some([length(value.get(3).or(value.get(1)).or(value.first())?, whole)?, first(whole)?]);
        let inset = |term: &Term, whole| if term.word() == "auto" { Some(None) } else { length(term, whole).map(Some) };
        let wholes = [SCREEN_PIXELS, if self.is_contained { [0.0; 2] } else { SCREEN_PIXELS }];
        let is_thin = || Some(word.is_empty() && first(SCREEN_PIXELS[axis])? <= shapes::HAIRLINE_PIXELS);
        match property {
            "display" if lists("none table-column table-column-group", word) => self.display = Display::None,
            "display" if lists(BLOCK_DISPLAYS, word) => self.display = Display::Shown(Gap::Paragraph),
            "display" if lists(BOX_DISPLAYS, word) => self.display = Display::Shown(Gap::Space),
            "display" if lists(INLINE_DISPLAYS, word) => self.display = Display::Shown(Gap::None),
            "content-visibility" => self.skips_contents |= word == "hidden",
            "white-space" => {
                (self.keeps_spaces, self.never_wraps) = (Some(word.starts_with("pre")), lists("nowrap pre", word))
            }
            "line-height" => self.has_flat_lines = Some(word.is_empty() && first(units.em)? == 0.0),
            "font" => self.has_flat_lines = Some(false),
            "left" | "top" => self.insets[0][axis] = inset(value.first()?, wholes[0][axis])?,
            "right" | "bottom" => self.insets[1][axis] = inset(value.first()?, wholes[1][axis])?,
            "inset" => {
                let top = value.first()?;
                let (right, bottom) = (value.get(1).unwrap_or(top), value.get(2).unwrap_or(top));
                let pair = |across, down, whole: [f32; 2]| Some([inset(across, whole[0])?, inset(down, whole[1])?]);
                self.insets = [pair(value.get(3).unwrap_or(right), top, wholes[0])?, pair(right, bottom, wholes[1])?];
            }
            // Column layouts pull a box back by a share of the page, and it stays in view.
            "margin-left" | "margin-top" => self.shifts[0][axis] = first(0.0)?,
            "margin" => self.shifts[0] = corner(0.0)?,
            "text-indent" => self.indent = Some(first(SCREEN_PIXELS[0])?),
            "transform" | "-webkit-transform" => {
                let (scale, shift) = shapes::transform(value, units)?;
                (self.scales[0], self.shifts[1]) = (Some(scale), shift);
                self.is_pulled_back = shapes::pulls_back(value);
            }
            "translate" => self.shifts[2] = shapes::shift(value, units),
            "scale" => self.scales[1] = shapes::scale(value),
            "zoom" => self.scales[2] = shapes::scale(value).filter(|&zoom| zoom > 0.0),
            "clip" => self.clips[0] = shapes::is_empty(value, units)?,
            "clip-path" | "-webkit-clip-path" => self.clips[1] = shapes::is_empty(value, units)?,
            "width" | "height" => {
                self.is_collapsed[0][axis] = is_thin()?;
                self.has_height |= axis == 1 && word.is_empty();
            }
            "max-width" | "max-height" => self.is_collapsed[1][axis] = is_thin()?,
            "min-width" | "min-height" => self.is_propped_open[axis] = word.is_empty() && !is_thin()?,
            "padding-top" | "padding-bottom" => self.is_propped_open[1] |= first(SCREEN_PIXELS[0])? > first(0.0)?,
            "overflow" | "overflow-x" | "overflow-y" => {
                let hides = value.iter().any(|term| lists("hidden clip auto scroll", term.word()));
                (hides || word == "visible").then_some(())?;
                self.hides_overflow = hides || self.hides_overflow && property != "overflow";
            }
            _ => {}
        }
        Some(())
    }

    /// How the element is hidden with all that it holds, if it is.
    pub fn removal(&self) -> Option<Technique> {
        let shift = [0, 1].map(|axis| self.shift(axis));
        // No scrolling reaches it. At the very edge, a transform by its own size may bring it back.
        let edge = |axis: usize| SCREEN_PIXELS[axis] + if self.scales[0].is_some() { 1.0 } else { 0.0 };
        let is_fixed_outside = self.is_fixed && (0..2).any(|axis| shift[axis] >= edge(axis));
        let has_no_room = |axis: usize| self.is_collapsed.iter().any(|size| size[axis]) && !self.is_propped_open[axis];
        if self.display == Display::None || self.skips_contents {
            Some(Technique::NotDisplayed)
        } else if is_fixed_outside || (0..2).any(|axis| self.ends_before_screen(axis)) || Self::is_off_screen(shift) {
            Some(Technique::OffPage)
        } else {
            let is_pushed_out = self.never_wraps && self.indent.is_some_and(|indent| indent >= SCREEN_PIXELS[0]);
            let is_boxed_in = self.hides_overflow && (has_no_room(0) || has_no_room(1) || is_pushed_out);
            (self.clips.contains(&true) || is_boxed_in).then_some(Technique::Clipped)
        }
    }

    /// How far it is moved right or down. `left` and `top` win over `right` and `bottom`.
    fn shift(&self, axis: usize) -> f32 {
        let inset = match self.insets.map(|inset| inset[axis].filter(|_| self.is_positioned)) {
            [Some(near), _] => near,
            // Out of the flow it starts at the far edge, so a positive inset brings it into view.
            [None, Some(far)] if !self.is_out_of_flow || far < 0.0 => -far,
            _ => 0.0,
        };
        inset + self.shifts.iter().map(|shift| shift[axis]).sum::<f32>()
    }

    /// Whether its far edge is left of the screen, or above it.
    fn ends_before_screen(&self, axis: usize) -> bool {
        let slack = if self.is_contained || self.scales[0].is_some() { OFF_SCREEN_BEFORE_PIXELS } else { 0.0 };
        match self.insets.map(|inset| inset[axis].filter(|_| self.is_out_of_flow)) {
            [Some(_), _] => self.is_fixed && self.is_pulled_back[axis] && self.shift(axis) <= 0.0,
            [None, Some(far)] => far - self.shift(axis) >= SCREEN_PIXELS[axis] + slack,
            [None, None] => false,
        }
    }

    pub fn is_displaced(&self) -> bool {
        self.is_out_of_flow || self.is_positioned && (0..2).any(|axis| self.shift(axis) != 0.0)
    }

    /// Whether it clips to the height of its lines, and they have none.
    pub fn flattens(&self) -> bool {
        self.has_flat_lines == Some(true) && self.hides_overflow && !self.has_height && !self.is_propped_open[1]
    }

    pub fn is_off_screen([across, down]: [f32; 2]) -> bool {
        across.min(down) <= -OFF_SCREEN_BEFORE_PIXELS
            || across >= OFF_SCREEN_RIGHT_PIXELS
            || down >= OFF_SCREEN_DOWN_PIXELS
    }

    pub fn background(&self, ink: Paint) -> Paint {
        match (self.has_background_image, self.background_is_ink) {
            (true, _) => Paint::Unknown,
            (_, true) => ink,
            _ => self.background.unwrap_or(Paint::CLEAR),
        }
    }

    pub fn opacity(&self) -> f32 {
        self.opacities.iter().flatten().map(|opacity| opacity.clamp(0.0, 1.0)).product()
    }

    pub fn scale(&self) -> f32 {
        self.scales.iter().flatten().product()
    }
}
