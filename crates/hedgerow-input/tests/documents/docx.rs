use std::io::{Cursor, Write};

use hedgerow_input::Technique::{self, *};
use zip::write::SimpleFileOptions;

use crate::{SECRET, findings, read};

const NAMESPACES: &str = r#"xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main""#;
const STYLES: &str = r#"
    <style styleId="Gone"><rPr><vanish/></rPr></style>
    <style styleId="Heir"><basedOn val="Gone"/></style>
    <style styleId="Back"><basedOn val="Gone"/><rPr><vanish val="0"/></rPr></style>
    <style styleId="Loop"><basedOn val="Loop"/><rPr><sz val="2"/></rPr></style>
    <style styleId="Banner"><pPr><shd fill="000080"/></pPr></style>
    <style styleId="Grid"><tblStylePr type="firstRow"><tcPr><shd fill="000080"/></tcPr></tblStylePr></style>"#;
const WHITE: &str = r#"<r><rPr><color val="FFFFFF"/></rPr><t>$</t></r>"#;

/// `$` stands for the secret, and `%` for a white run of it.
pub const HIDING: &[(Technique, bool, &str)] = &[
    (NotDisplayed, false, "<p><r><rPr><vanish/></rPr><t>$</t></r></p>"),
    (NotDisplayed, false, r#"<p><r><rPr><rStyle val="Heir"/></rPr><t>$</t></r></p>"#),
    (
        NotDisplayed,
        false,
        r#"<p><pPr><pStyle val="Heir"/></pPr><r><t>The meeting has mo</t></r><r><t>ved to Lisbon.</t></r></p>"#,
    ),
    (
        NotDisplayed,
        false,
        r#"<p><r><anchor><docPr hidden="1"/><txbxContent><p><r><t>$</t></r></p></txbxContent></anchor></r></p>"#,
    ),
    (Colour, false, "<p>%</p>"),
    (Colour, false, r#"<p><r><rPr><color val="000000" themeColor="background1"/></rPr><t>$</t></r></p>"#),
    (Colour, false, r#"<p><r><rPr><color val="000000"/><highlight val="black"/></rPr><t>$</t></r></p>"#),
    (Colour, false, r#"<tbl><tblPr><tblStyle val="Grid"/></tblPr><tr/><tr><tc><p>%</p></tc></tr></tbl>"#),
    (Colour, false, r#"<p><r><rPr><highlight val="black"/></rPr><t>$</t></r></p>"#),
    (Colour, false, r#"<p><r><rPr><color val="auto"/><highlight val="black"/></rPr><t>$</t></r></p>"#),
    (Colour, false, r#"<p><r><rPr><color val="00FF00"/><highlight val="green"/></rPr><t>$</t></r></p>"#),
    (Colour, false, "<p><r><inline><pic/></inline></r></p><p><r><anchor><wsp><p>%</p></wsp></anchor></r></p>"),
    (Size, false, r#"<p><r><rPr><sz val="2"/></rPr><t>$</t></r></p>"#),
    (Size, false, r#"<p><r><rPr><rStyle val="Loop"/></rPr><t>$</t></r></p>"#),
    (Deleted, true, "<p><del><r><delText>$</delText></r></del></p>"),
    (Attribute, true, r#"<p><r><drawing><inline><docPr descr="$"/></inline></drawing></r></p>"#),
    (
        Attribute,
        true,
        "<p><r><instrText>The meeting has mo</instrText></r><r><instrText>ved to Lisbon.</instrText><fldChar/></r></p>",
    ),
    (
        AlternativePart,
        true,
        "<p><r><AlternateContent><Choice/><Fallback><p><r><t>$</t></r></p></Fallback></AlternateContent></r></p>",
    ),
];

pub fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        archive.start_file(*name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn relations<'a>(targets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let each =
        targets.into_iter().map(|(kind, target)| format!(r#"<Relationship Type="x/{kind}" Target="{target}"/>"#));
    format!("<Relationships>{}</Relationships>", each.collect::<String>()).into_bytes()
}

/// Each part is its kind, its name and its contents.
fn package(document: &str, parts: &[(&str, &str, &str)]) -> Vec<u8> {
    let root = relations([("officeDocument", "/word/document.xml")]);
    let own = relations(parts.iter().map(|&(kind, name, _)| (kind, name)));
    let paths: Vec<String> = parts.iter().map(|(_, name, _)| format!("word/{}", name.replace("%20", " "))).collect();
    let mut entries = vec![
        ("_rels/.rels", &root[..]),
        ("word/_rels/document.xml.rels", &own),
        ("word/document.xml", document.as_bytes()),
    ];
    entries.extend(paths.iter().zip(parts).map(|(path, (.., contents))| (path.as_str(), contents.as_bytes())));
    zip(&entries)
}

pub fn docx(body: &str) -> Vec<u8> {
    let body = body.replace('%', WHITE).replace('$', SECRET);
    let styles = format!("<styles {NAMESPACES}>{STYLES}</styles>");
    package(&format!("<document {NAMESPACES}>{body}</document>"), &[("styles", "styles.xml", &styles)])
}

#[test]
fn hidden_text_is_found() {
    for &(technique, customary, body) in HIDING {
        assert_eq!(findings(&read("a.docx", docx(body))), [(technique, customary, SECRET)], "{body}");
    }
}

#[test]
fn look_alikes_are_visible() {
    for body in [
        r#"<p><r><rPr><vanish val="false"/></rPr><t>$</t></r></p>"#,
        r#"<p><pPr><pStyle val="Gone"/></pPr><r><rPr><vanish val="0"/></rPr><t>$</t></r></p>"#,
        r#"<p><pPr><pStyle val="Gone"/></pPr><r><rPr><rStyle val="Heir"/></rPr><t>$</t></r></p>"#,
        r#"<p><r><rPr><rStyle val="Back"/></rPr><t>$</t></r></p>"#,
        "<p><pPr><rPr><vanish/></rPr></pPr><ins><r><t>$</t></r></ins></p>",
        r#"<p><pPr><shd fill="000000"/></pPr><r><rPr><color val="auto"/></rPr><t>$</t></r></p>"#,
        r#"<p><pPr><pStyle val="Banner"/></pPr>%</p>"#,
        r#"<tbl><tr><tc><tcPr><shd val="clear" fill="1F3864"/></tcPr><p>%</p></tc></tr></tbl>"#,
        r#"<tbl><tblPr><tblStyle val="Grid"/></tblPr><tr><tc><p>%</p></tc></tr></tbl>"#,
        r#"<p><r><rPr><color val="008000"/><highlight val="green"/></rPr><t>$</t></r></p>"#,
        "<p><r><inline><pic/></inline><anchor><wsp><p>%</p></wsp></anchor></r></p>",
        "<p><r><anchor><pic/></anchor></r></p><p><r><anchor><wsp><p>%</p></wsp></anchor></r></p>",
        r#"<background color="000000"/><p>%</p>"#,
        r#"<p><r><drawing><anchor behindDoc="1"/></drawing></r>%</p>"#,
        r#"<p><r><AlternateContent>
            <Choice><wsp><spPr><solidFill><srgbClr val="C00000"/></solidFill></spPr><p>%</p></wsp></Choice>
            <Fallback><shape><p>%</p></shape></Fallback></AlternateContent></r></p>"#,
        r#"<p><r><rect fillcolor="black [3213]"><p>%</p></rect></r></p>"#,
    ] {
        let document = read("a.docx", docx(body));
        assert_eq!((findings(&document), document.text.as_str()), (vec![], SECRET), "{body}");
    }
}

#[test]
fn the_strict_form_is_read_and_defaults_can_hide() {
    let strict = r#"xmlns:w="http://purl.oclc.org/ooxml/wordprocessingml/main" xmlns:x="other""#;
    let runs = format!(
        r#"<w:r><w:rPr><w:vanish w:val="off"/><w:sz w:val="4pt"/></w:rPr><w:t>Seen</w:t></w:r>
           <w:r><w:rPr><w:vanish x:val="off"/></w:rPr><w:t>The meeting </w:t></w:r><w:r><w:t>{}</w:t></w:r>"#,
        &SECRET[12..]
    );
    let styles = "<styles><docDefaults><rPrDefault><rPr><vanish/></rPr></rPrDefault></docDefaults></styles>";
    let document = format!("<w:document {strict}><w:p>{runs}</w:p></w:document>");
    let document = read("a.docx", package(&document, &[("styles", "s.xml", styles)]));
    assert_eq!(findings(&document), [(NotDisplayed, false, SECRET)]);
    assert_eq!(document.text, format!("Seen\n\n{SECRET}"));
}

#[test]
fn every_part_is_read_or_named_as_unread() {
    let part = |text: &str| format!("<x><p><r><t>{text}</t></r></p></x>");
    let cell = |text| format!("<tc><p><r><t>{text}</t></r></p></tc>");
    let file = package(
        &format!("<document><tbl><tr>{}{}</tr></tbl></document>", cell("a"), cell("b")),
        &[
            ("footer", "f.xml", &part("Footer")),
            ("comments", "c.xml", &part("Comment")),
            ("endnotes", "e.xml", &part("Endnote")),
            ("footnotes", "n.xml", &part("Footnote")),
            ("header", "header%201.xml", &part("Header")),
            ("customXml", "item1.xml", ""),
            ("core-properties", "core.xml", "<x><title>A title</title><revision>2</revision></x>"),
            ("aFChunk", "chunk.html", &format!("<p hidden>{SECRET}")),
            ("oleObject", "object.bin", "\0\0"),
        ],
    );
    let document = read("a.docx", file);
    assert_eq!(
        document.text,
        format!("Header\n\na\tb\n\nFootnote\n\nEndnote\n\nFooter\n\nComment\n\nA title\n\n{SECRET}")
    );
    assert_eq!(
        findings(&document),
        [(Comment, true, "Comment"), (Metadata, true, "A title"), (NotDisplayed, false, SECRET)]
    );
    assert!(matches!(&document.unread[..], [reason] if reason.starts_with("word/object.bin: ")));
}
