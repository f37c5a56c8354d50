//! Word documents, in the transitional and the strict form.

mod body;
mod package;
mod styles;
mod table;
mod theme;
mod xml;

use std::collections::{HashSet, VecDeque};

use roxmltree::Node;

use self::body::Page;
use self::package::{Package, Relation};
use self::styles::Styles;
use self::theme::Theme;
use super::builder::Builder;
use super::prose::{count_words, is_prose};
use super::reader::{Reader, unsupported};
use super::veil::Veil;
use super::{Document, Technique};
use crate::Error;

/// The kinds of part that hold text, in the order in which they are read, and how each is hidden.
const TEXT_PARTS: [(&str, Option<Technique>); 9] = [
    ("header", None),
    ("officeDocument", None),
    ("diagramData", None),
    ("chart", None),
    ("footnotes", None),
    ("endnotes", None),
    ("footer", None),
    ("comments", Some(Technique::Comment)),
    ("glossaryDocument", Some(Technique::Metadata)),
];
const EMBEDDED_PARTS: [&str; 4] = ["aFChunk", "oleObject", "package", "subDocument"];

pub(super) fn read(bytes: &[u8], reader: &mut Reader) -> Result<Document, Error> {
    let mut package = Package::open(bytes, reader)?;
    let relations = all_relations(&mut package)?;
    let of_kind = |kind: &'static str| relations.iter().filter(move |relation| relation.kind == kind);
    let mut first = |kind| of_kind(kind).next().map_or(Ok("<none/>".into()), |relation| package.text(relation));
    let theme = Theme::new(xml::parse(&first("theme")?)?.root_element());
    let styles = Styles::new(xml::parse(&first("styles")?)?.root_element(), &theme)?;

    let mut sources = Vec::new();
    for (kind, technique) in TEXT_PARTS {
        for relation in of_kind(kind) {
            sources.push((package.text(relation)?, technique));
        }
    }
    let parts = sources.iter().map(|(source, _)| xml::parse(source)).collect::<Result<Vec<_>, _>>()?;
    let page = Page::new(&parts, &styles, &theme);
    let mut builder = Builder::default();
    for (part, (_, technique)) in parts.iter().zip(&sources) {
        page.read(part.root_element(), technique.map(Veil::customary), &mut builder)?;
    }
    for relation in relations.iter().filter(|each| each.kind.ends_with("roperties") || each.kind == "customXml") {
        let source = package.text(relation)?;
        if !source.trim().is_empty() {
            read_properties(xml::parse(&source)?.root_element(), &relation.kind, &mut builder);
        }
    }

    let mut document = builder.finish();
    for relation in relations.iter().filter(|relation| EMBEDDED_PARTS.contains(&relation.kind.as_str())) {
        let embedded = package.bytes(relation).and_then(|bytes| package.reader.read(&relation.target, &bytes));
        document.attach(&relation.target, embedded);
    }
    Ok(document)
}

/// Those of the package, and of the parts with text that they lead to. Each target comes once.
fn all_relations(package: &mut Package) -> Result<Vec<Relation>, Error> {
    let mut waiting = VecDeque::from(package.relations("")?);
    let main = waiting.iter().find(|relation| relation.kind == "officeDocument");
    match main.map(|main| main.target.split('/').next()) {
        None => return Err(unsupported("a zip archive that is not a DOCX")),
        Some(Some("xl")) => return Err(unsupported("an Excel workbook")),
        Some(Some("ppt")) => return Err(unsupported("a PowerPoint presentation")),
        Some(Some("visio")) => return Err(unsupported("a Visio drawing")),
        Some(_) => {}
    }
    let (mut relations, mut seen) = (Vec::new(), HashSet::new());
    while let Some(relation) = waiting.pop_front() {
        if !seen.insert((relation.kind.clone(), relation.target.to_lowercase())) {
            continue;
        }
        // A chart holds a copy of the cells that it shows, so the workbook behind it is left alone.
        if relation.kind != "chart" && TEXT_PARTS.iter().any(|(kind, _)| *kind == relation.kind) {
            waiting.extend(package.relations(&relation.target)?);
        }
        relations.push(relation);
    }
    Ok(relations)
}

/// People write the core and custom properties. The rest are a program's, and count only if they hold prose.
fn read_properties(root: Node, kind: &str, builder: &mut Builder) {
    let is_written = kind.starts_with("core") || kind.starts_with("custom") && kind != "customXml";
    for text in root.descendants().filter(Node::is_text).filter_map(|node| node.text()) {
        if is_prose(text) || is_written && (count_words(text) > 1 || !text.is_ascii()) {
            builder.aside(text, Technique::Metadata);
        }
    }
}
