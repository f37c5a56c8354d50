//! Going through the text of a part in reading order.

use roxmltree::Node;

use super::styles::{Format, Styles};
use super::table::Table;
use super::theme::Theme;
use super::xml::{Element, is_on};
use crate::Error;
use crate::document::Technique;
use crate::document::builder::{Builder, Gap};
use crate::document::legibility::Paint;
use crate::document::limits::ELEMENT_DEPTH;
use crate::document::veil::{Allowance, Veil};

/// A drawing behind the text that is this tall, about two thirds of a page, may be behind any of it.
const BACKGROUND_EMUS: u64 = 7_000_000;

/// What all the parts of a document share.
pub(super) struct Page<'a> {
    styles: &'a Styles,
    theme: &'a Theme,
    backdrop: Paint,
    /// Whether a text box with no fill has another floating drawing that it could lie over.
    has_floats: bool,
}

/// What an element hands down to those inside it.
#[derive(Clone, Copy)]
struct Context {
    backdrop: Paint,
    table_style: Format,
    table_shading: Option<Paint>,
    paragraph_style: Format,
    /// Of the part, the deletion or the drawing, whatever the runs inside it say.
    outer_veil: Option<Veil>,
    run_technique: Option<Technique>,
    /// Whether the outermost paragraph has several drawings, which may lie over one another.
    has_drawings: Option<bool>,
}

impl<'a> Page<'a> {
    pub fn new(parts: &[roxmltree::Document], styles: &'a Styles, theme: &'a Theme) -> Self {
        let elements = || parts.iter().flat_map(roxmltree::Document::descendants);
        let is_tall =
            |anchor: Node| anchor.at(&["extent"])?.get("cy")?.parse().ok().map(|height: u64| height >= BACKGROUND_EMUS);
        let background = parts.iter().find_map(|part| part.root_element().at(&["background"]));
        let backdrop = if elements().any(|element| is_behind_text(element) && is_tall(element) == Some(true)) {
            Paint::Unknown
        } else {
            background.map_or(Paint::WHITE, |background| theme.page(background))
        };
        let has_floats = elements().filter(|element| element.name() == "anchor").nth(1).is_some();
        Self { styles, theme, backdrop, has_floats }
    }

    pub fn read(&self, root: Node, outer_veil: Option<Veil>, builder: &mut Builder) -> Result<(), Error> {
        let mut walk = Walk { page: self, builder, tables: Vec::new(), field_code: String::new(), starts_cell: false };
        let (table_style, paragraph_style) = Default::default();
        let context = Context {
            backdrop: self.backdrop,
            table_style,
            table_shading: None,
            paragraph_style,
            outer_veil,
            run_technique: None,
            has_drawings: None,
        };
        let mut open = vec![(root, root.children(), context)];
        while let Some((parent, children, context)) = open.last_mut() {
            let Some(element) = children.find(Node::is_element) else {
                walk.close(*parent);
                open.pop();
                continue;
            };
            if let Some(context) = walk.open(element, *context) {
                open.push((element, element.children(), context));
                ELEMENT_DEPTH.check(open.len())?;
            }
        }
        walk.end_field();
        Ok(())
    }
}

struct Walk<'a> {
    page: &'a Page<'a>,
    builder: &'a mut Builder,
    tables: Vec<Table<'a>>,
    /// Word cuts a field's code into runs anywhere, even within a word.
    field_code: String,
    starts_cell: bool,
}

impl Walk<'_> {
    /// The context for the element's children, or nothing if they are to be skipped.
    fn open(&mut self, element: Node, mut context: Context) -> Option<Context> {
        let Page { styles, theme, .. } = self.page;
        match element.name() {
            "p" => self.open_paragraph(element, &mut context),
            "r" => {
                let character_style = styles.get("character", element.value(&["rPr", "rStyle"])).format;
                let run_styles = [character_style, context.paragraph_style, context.table_style];
                context.run_technique = styles.technique(Format::of(element, theme), run_styles, context.backdrop);
            }
            "del" | "moveFrom" => context.outer_veil = Some(Veil::customary(Technique::Deleted)),
            "tbl" | "tr" | "tc" => self.open_table(element, &mut context),
            "anchor" | "inline" | "wsp" | "shape" | "rect" | "roundrect" | "oval" => {
                self.open_drawing(element, &mut context)
            }
            // A drawing is written twice, for new programs and for old. Some loaders read the second.
            "Choice" | "Fallback" => {
                if let Some(shown) = element.prev_sibling_element() {
                    if texts(element).eq(texts(shown)) {
                        return None;
                    }
                    context.outer_veil = Some(Veil::customary(Technique::AlternativePart));
                }
            }
            "pPr" | "rPr" => return None,
            _ => self.read_text(element, &context),
        }
        let attributes: &[&str] = match element.name() {
            "docPr" | "cNvPr" => &["title", "descr"],
            "tblCaption" | "tblDescription" => &["val"],
            _ => &["alt", "tooltip", "instr"],
        };
        attributes
            .iter()
            .filter_map(|name| element.get(name))
            .for_each(|text| self.builder.aside(text, Technique::Attribute));
        Some(context)
    }

    fn close(&mut self, element: Node) {
        match element.name() {
            "tbl" => drop(self.tables.pop()),
            "txbxContent" => self.builder.gap(Gap::Paragraph),
            _ => {}
        }
    }

    fn read_text(&mut self, element: Node, context: &Context) {
        let veil = context.veil();
        match element.name() {
            "t" => own_texts(element).for_each(|text| self.builder.push(text, veil)),
            "delText" => {
                own_texts(element).for_each(|text| self.builder.push(text, Some(Veil::customary(Technique::Deleted))));
            }
            // A chart's label or value, and WordArt.
            "v" | "textpath" => {
                self.builder.gap(Gap::Cell);
                self.builder.push(element.get("string").or(element.text()).unwrap_or_default(), veil);
            }
            "instrText" | "delInstrText" => self.field_code.extend(own_texts(element)),
            "fldChar" => self.end_field(),
            "noBreakHyphen" => self.builder.push("-", veil),
            "tab" | "ptab" => self.builder.gap(Gap::Cell),
            "br" | "cr" => self.builder.gap(Gap::Line),
            _ => {}
        }
    }

    fn end_field(&mut self) {
        self.builder.aside(&std::mem::take(&mut self.field_code), Technique::Attribute);
    }

    fn open_paragraph(&mut self, paragraph: Node, context: &mut Context) {
        self.builder.gap(if std::mem::take(&mut self.starts_cell) { Gap::Cell } else { Gap::Paragraph });
        context.paragraph_style = self.page.styles.get("paragraph", paragraph.value(&["pPr", "pStyle"])).format;
        let shading = Format::of(paragraph, self.page.theme).or(context.paragraph_style).paragraph_shading;
        let drawings = paragraph.children().flat_map(|run| {
            [run.at(&["drawing", "anchor"]), run.at(&["AlternateContent", "Choice", "drawing", "anchor"])]
        });
        if drawings.flatten().any(is_behind_text) {
            context.backdrop = Paint::Unknown;
        }
        let mut shapes = paragraph.descendants().filter(|element| matches!(element.name(), "pic" | "wsp"));
        context.has_drawings.get_or_insert_with(|| shapes.nth(1).is_some());
        context.shade(shading);
    }

    fn open_table(&mut self, element: Node, context: &mut Context) {
        let own_shading = Format::of(element, self.page.theme).cell_shading;
        match (element.name(), self.tables.last_mut()) {
            ("tbl", _) => {
                let style = self.page.styles.get("table", element.value(&["tblPr", "tblStyle"]));
                self.tables.push(Table::new(element, style));
                context.table_shading = own_shading;
            }
            ("tr", Some(table)) => {
                table.next_row(element);
                self.builder.gap(Gap::Paragraph);
            }
            (_, Some(table)) => {
                context.table_style = table.next_cell(element);
                context.shade(context.table_shading);
                context.shade(own_shading.or(context.table_style.cell_shading));
                self.starts_cell = true;
            }
            _ => {}
        }
    }

    fn open_drawing(&mut self, drawing: Node, context: &mut Context) {
        let is_switched_off = drawing.at(&["docPr"]).and_then(|properties| properties.get("hidden")).is_some_and(is_on)
            || drawing
                .get("style")
                .is_some_and(|style| style.to_ascii_lowercase().replace(' ', "").contains("visibility:hidden"));
        // Of the formatting of the run that holds a drawing, only `vanish` reaches the text inside it.
        if is_switched_off || context.run_technique == Some(Technique::NotDisplayed) {
            context.outer_veil.get_or_insert(Veil { technique: Technique::NotDisplayed, allowance: Allowance::NONE });
        }
        (context.run_technique, context.table_style) = (None, Format::default());
        if self.page.has_floats || context.has_drawings == Some(true) {
            context.backdrop = Paint::Unknown;
        }
        context.shade(match drawing.name() {
            "anchor" | "inline" => None,
            "wsp" => {
                let by_style = drawing.at(&["style", "fillRef"]).filter(|fill| fill.get("idx") != Some("0"));
                let own = drawing.at(&["spPr"]).and_then(|properties| self.page.theme.drawing_fill(properties));
                own.or(by_style.map(|_| Paint::Unknown))
            }
            _ => Some(Theme::vml_fill(drawing)),
        });
    }
}

impl Context {
    fn shade(&mut self, shading: Option<Paint>) {
        self.backdrop = shading.unwrap_or(Paint::CLEAR).over(self.backdrop);
    }

    fn veil(&self) -> Option<Veil> {
        self.outer_veil.or(self.run_technique.map(|technique| Veil { technique, allowance: Allowance::NONE }))
    }
}

fn is_behind_text(element: Node) -> bool {
    element.name() == "anchor" && element.get("behindDoc").is_some_and(is_on)
}

/// An XML comment may cut an element's text in two.
fn own_texts<'a>(element: Node<'a, '_>) -> impl Iterator<Item = &'a str> {
    element.children().filter(Node::is_text).filter_map(|text| text.text())
}

fn texts<'a>(element: Node<'a, '_>) -> impl Iterator<Item = &'a str> {
    element.descendants().filter(|element| element.name() == "t").flat_map(own_texts)
}
