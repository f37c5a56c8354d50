//! Formatting, direct and through styles.

use std::collections::HashMap;

use roxmltree::Node;

use super::table::REGIONS;
use super::theme::Theme;
use super::xml::{Element, is_on};
use crate::Error;
use crate::document::Technique;
use crate::document::legibility::{Paint, illegible};
use crate::document::limits::{STYLE_DEPTH, STYLES};

const DEFAULT_POINTS: f32 = 10.0;

/// What one level of formatting says about whether text can be seen.
#[derive(Clone, Copy, Default)]
pub(super) struct Format {
    pub paragraph_shading: Option<Paint>,
    pub cell_shading: Option<Paint>,
    run_shading: Option<Paint>,
    highlight: Option<Paint>,
    ink: Option<Paint>,
    is_automatic: Option<bool>,
    points: Option<f32>,
    /// The width of the letters, as a share of their usual width.
    stretch: Option<f32>,
    vanishes: Option<bool>,
}

impl Format {
    /// From the properties among the children of a style, a table, a cell, a paragraph or a run.
    pub fn of(element: Node, theme: &Theme) -> Self {
        let shading = |properties| element.at(&[properties, "shd"]).map(|shading| theme.shading(shading));
        let number = |name, unit| element.value(&["rPr", name])?.trim().trim_end_matches(unit).parse::<f32>().ok();
        let is_in_points = element.value(&["rPr", "sz"]).is_some_and(|size| size.ends_with("pt"));
        let colour = element.at(&["rPr", "color"]).map(|colour| theme.ink(colour));
        let fill = element.at(&["rPr", "textFill"]).and_then(|fill| theme.drawing_fill(fill));
        let is_outlined = element.at(&["rPr", "textOutline", "solidFill"]).is_some();
        let is_automatic = element
            .at(&["rPr", "color"])
            .is_some_and(|colour| colour.get("val") == Some("auto") && colour.get("themeColor").is_none());
        let ink = is_outlined.then_some(Paint::Unknown).or(fill);
        Self {
            paragraph_shading: shading("pPr"),
            cell_shading: shading("tcPr").or_else(|| shading("tblPr")),
            run_shading: shading("rPr"),
            highlight: element.value(&["rPr", "highlight"]).map(highlight),
            ink: ink.or(colour),
            is_automatic: ink.map(|_| false).or(colour.map(|_| is_automatic)),
            points: number("sz", "pt").map(|size| if is_in_points { size } else { size / 2.0 }),
            stretch: number("w", "%").filter(|&percent| percent > 0.0).map(|percent| percent / 100.0),
            vanishes: element.at(&["rPr"]).and_then(|properties| properties.switch("vanish")),
        }
    }

    /// With what it leaves unsaid taken from `base`.
    pub fn or(self, base: Self) -> Self {
        Self {
            paragraph_shading: self.paragraph_shading.or(base.paragraph_shading),
            cell_shading: self.cell_shading.or(base.cell_shading),
            run_shading: self.run_shading.or(base.run_shading),
            highlight: self.highlight.or(base.highlight),
            ink: self.ink.or(base.ink),
            is_automatic: self.is_automatic.or(base.is_automatic),
            points: self.points.or(base.points),
            stretch: self.stretch.or(base.stretch),
            vanishes: self.vanishes.or(base.vanishes),
        }
    }
}

/// Nine of Word's sixteen names mean another colour in CSS, or none.
fn highlight(name: &str) -> Paint {
    let colour = match name {
        "none" => return Paint::CLEAR,
        "green" => "00FF00",
        "darkBlue" => "000080",
        "darkCyan" => "008080",
        "darkGreen" => "008000",
        "darkMagenta" => "800080",
        "darkRed" => "800000",
        "darkYellow" => "808000",
        "darkGray" => "808080",
        "lightGray" => "C0C0C0",
        name => name,
    };
    Paint::parse(colour).unwrap_or(Paint::Unknown)
}

/// A style with all that it is based on.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub format: Format,
    /// What a table style adds in each of `REGIONS`.
    pub regions: [Format; REGIONS.len()],
}

impl Style {
    fn of(element: Node, theme: &Theme) -> Self {
        let region =
            |name| element.children().find(|child| child.name() == "tblStylePr" && child.get("type") == Some(name));
        let regions = REGIONS.map(|name| region(name).map(|region| Format::of(region, theme)).unwrap_or_default());
        Self { format: Format::of(element, theme), regions }
    }

    fn or(self, base: &Self) -> Self {
        let regions = std::array::from_fn(|region| self.regions[region].or(base.regions[region]));
        Self { format: self.format.or(base.format), regions }
    }
}

pub(super) struct Styles {
    defaults: Format,
    by_id: HashMap<String, Style>,
    /// The id of the style that applies when none is named, for each type of style.
    default_ids: HashMap<String, String>,
    plain: Style,
}

impl Styles {
    pub fn new(root: Node, theme: &Theme) -> Result<Self, Error> {
        let (mut own, mut default_ids) = (HashMap::new(), HashMap::new());
        for (id, style) in root.children().filter_map(|style| Some((style.get("styleId")?, style))) {
            own.insert(id, (Style::of(style, theme), style.value(&["basedOn"])));
            STYLES.check(own.len())?;
            if style.get("default").is_some_and(is_on) {
                default_ids.insert(style.get("type").unwrap_or("paragraph").to_owned(), id.to_owned());
            }
        }
        let mut by_id = HashMap::new();
        for (&id, &(mut style, mut base)) in &own {
            let mut chain = vec![id];
            while let Some((id, (next, its_base))) = base.and_then(|id| own.get_key_value(id)) {
                if chain.contains(id) {
                    break;
                }
                chain.push(id);
                STYLE_DEPTH.check(chain.len())?;
                (style, base) = (style.or(next), *its_base);
            }
            by_id.insert(id.to_owned(), style);
        }
        let defaults = root.at(&["docDefaults", "rPrDefault"]).map(|run| Format::of(run, theme)).unwrap_or_default();
        Ok(Self { defaults, by_id, default_ids, plain: Style::default() })
    }

    pub fn get(&self, kind: &str, id: Option<&str>) -> &Style {
        let by_default = || self.by_id.get(self.default_ids.get(kind)?);
        id.and_then(|id| self.by_id.get(id)).or_else(by_default).unwrap_or(&self.plain)
    }

    /// How a run is hidden, given its own formatting and its character, paragraph and table styles.
    pub fn technique(&self, direct: Format, styles: [Format; 3], backdrop: Paint) -> Option<Technique> {
        // `vanish` is a toggle: each style that sets it undoes the last (ECMA-376, 17.7.3).
        let is_toggled = styles.iter().filter(|style| style.vanishes == Some(true)).count() % 2 == 1;
        let format = styles.into_iter().fold(direct, Format::or).or(self.defaults);
        let is_hidden_by_default = self.defaults.vanishes == Some(true) && format.vanishes == Some(true);
        if direct.vanishes.unwrap_or(is_toggled || is_hidden_by_default) {
            return Some(Technique::NotDisplayed);
        }
        let shading = format.run_shading.map_or(backdrop, |shading| shading.over(backdrop));
        // Automatic ink suits the shading, and takes no notice of a highlight.
        let is_black = format.is_automatic != Some(false) && shading == Paint::WHITE;
        let ink = if is_black { Paint::BLACK } else { format.ink.unwrap_or(Paint::Unknown) };
        let points = format.points.unwrap_or(DEFAULT_POINTS) * format.stretch.unwrap_or(1.0).min(1.0);
        illegible(points, ink, format.highlight.map_or(shading, |highlight| highlight.over(shading)))
    }
}
