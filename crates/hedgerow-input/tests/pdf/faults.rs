//! Files that cannot be read, in whole or in part.

use hedgerow_input::{Error, Technique, draw_page, read_document};

use crate::support::{Fixture, SECRET, SHOWN, bare, page, printed, text};

const IMAGE: &str = "q 99 0 0 99 0 0 cm /X Do Q";
const UNMAPPED: &str =
    "/Subtype /Type0 /Encoding /Identity-H /DescendantFonts [<< /Subtype /CIDFontType2 /BaseFont /Rare >>]";

fn lines_of_text() -> String {
    (0..20).map(|line| text(72, 500 - 14 * line, SHOWN)).collect()
}

fn embedding(keys: &str, file: &[u8]) -> Fixture {
    let names = "/Names << /EmbeddedFiles << /Names [(a) << /F (notes.tex) /EF << /F 10 0 R /UF 10 0 R >> >>] >> >>";
    page("").stream(keys, file).catalogue(names)
}

#[test]
fn a_part_that_is_not_read_is_named() {
    let content = |keys: &str, data: &str| bare("").stream(keys, data).page_keys("/Contents 10 0 R");
    let codes: String = (300..320).map(|code| format!("{code:04x}")).collect();
    let full = |content: &str| page(&(lines_of_text() + content)).font(UNMAPPED);
    let cases: [(Fixture, &str); 14] = [
        (page("").and_page(IMAGE).image(8, printed), "on page 2, there are images but no text"),
        (content("/Filter /FlateDecode", "not deflated"), "cannot be decoded"),
        (content("/Filter /Novel", "abc"), "cannot be decoded"),
        (page("").page_keys("/Contents 1000 0 R"), "cannot be decoded"),
        (page("/X Do").form("/BBox [0 0 9 9] /Filter /DCTDecode", "@"), "cannot be decoded"),
        (page("(a) m @"), "cannot be interpreted"),
        (page(&format!("BT /G 12 Tf 72 600 Td <{codes}> Tj ET")).font(UNMAPPED), "which characters"),
        (full(&format!("BT 3 Tr /G 12 Tf 72 600 Td <{codes}> Tj ET")), "which characters"),
        (page("").catalogue("/AcroForm << /XFA 10 0 R >>").stream("", "<xdp/>"), "XFA"),
        (embedding("", b"PK\x03\x04"), "\"notes.tex\" is not read: it is not plain text"),
        (embedding("", b"From: a@example.org\nTo: b@example.org\nSubject: c\n\nd"), "not plain text"),
        (embedding("", b"\xd1\xee\xe4\xe5\xf0"), "UTF-8"),
        (embedding("/Filter /Novel", b"abc"), "cannot be decoded"),
        (embedding("", &vec![b'a'; (1 << 20) + 1]), "limit"),
    ];
    for (fixture, reason) in cases {
        let unread = fixture.read().unread;
        assert!(matches!(&unread[..], [only] if only.contains(reason)), "{reason}: {unread:?}");
    }
}

#[test]
fn embedded_text_is_read_once_as_unseen() {
    let document = embedding("", SECRET.as_bytes()).read();
    assert_eq!((&document.text, document.unread.len()), (&format!("{SHOWN}\n\n{SECRET}"), 0));
    let [hidden] = &document.hidden[..] else { panic!("{:?}", document.hidden) };
    assert_eq!((hidden.technique, hidden.customary), (Technique::Metadata, true));
    assert_eq!(document.attachments, [(hidden.bytes.clone(), "notes.tex".into())]);
}

#[test]
fn embedded_html_is_read_as_what_it_says() {
    let names = "/Names << /EmbeddedFiles << /Names [(a) << /F (a.html) /EF << /F 10 0 R >> >>] >> >>";
    assert!(page("").stream("", "<p>&#83;ay yes.</p>").catalogue(names).read().text.ends_with("\nSay yes."));
}

#[test]
fn lines_that_are_drawn_with_glyphs_are_no_unread_text() {
    let unread = |code: fn(usize) -> usize| {
        let codes: String = (0..200).map(|index| format!("{:04x}", 300 + code(index))).collect();
        page(&format!("{} BT /G 2.6 Tf 20 600 Td <{codes}> Tj ET", lines_of_text())).font(UNMAPPED).read().unread.len()
    };
    assert_eq!([unread(|index| index / 10), unread(|index| index % 20)], [0, 1]);
}

#[test]
fn a_blank_page_is_no_fault() {
    let document = page("").and_page("").read();
    assert_eq!((document.text.as_str(), document.pages, document.unread.len()), (SHOWN, 2, 0));
}

#[test]
fn images_alone_are_an_error_whatever_the_metadata() {
    let scan = bare(IMAGE).image(8, printed).object("<< /Title (A scanned letter) >>").trailer("/Info 11 0 R");
    assert!(matches!(scan.try_read(), Err(Error::ImagesOnly)));
}

#[test]
fn only_the_right_password_opens_a_file() {
    // Revision 2 of the standard handler, with the password "sesame". The content shows "Open".
    let content = b"\xca\x59\x9f\xe0\xe2\xc9\x71\xd3\xea\x5c\xcd\x58\xce\xb4\xdd\x46\
                    \x88\x65\x7b\x6e\xdc\x37\x67\x1f\xe8\x85\x96\x8b\xb2\x5f\x5f";
    let handler = "<< /Filter /Standard /V 1 /R 2 /P -4 \
                   /O <a7eeafaf9614be37787a6029de2461e9e2473b2b79fe59b9662c2cc2f506dd96> \
                   /U <758580b2d599019e99cb5d13e2e0277d2febde265e12a2dfad53dd77c7ea2753> >>";
    let fixture = bare("").stream("", content).object(handler).page_keys("/Contents 10 0 R");
    let bytes = fixture.trailer("/Encrypt 11 0 R /ID [(id) (id)]").bytes();
    let read = |password| read_document("locked.pdf", &bytes, password);
    assert!(matches!(read(None), Err(error @ Error::PasswordNeeded) if error.to_string().contains("--password")));
    assert!(matches!(read(Some("barley")), Err(Error::WrongPassword)));
    assert_eq!(read(Some("sesame")).unwrap().text, "Open");
    assert!(draw_page(&bytes, Some("sesame"), 1, 20).is_ok());
}

#[test]
fn limits_are_refused_by_name() {
    let nested = |inner: &str| {
        page(&"/X Do ".repeat(200)).form("/BBox [0 0 9 9]", &"/Y Do ".repeat(200)).form("/BBox [0 0 9 9]", inner)
    };
    let huge = "/Subtype /Image /Width 20000 /Height 20000 /ColorSpace /DeviceGray /BitsPerComponent 8";
    let pages = format!("<< /Type /Pages /Kids [{}] >>", "<<>>".repeat(20_001));
    let cases = [
        (page("").object(&pages).catalogue("/Pages 10 0 R"), "pages"),
        (nested("@"), "glyphs"),
        (nested(&"0 0 1 1 re f ".repeat(30)), "shapes"),
        (nested(&"q Q ".repeat(200)), "operations"),
        (page("/X Do").form("/BBox [0 0 9 9]", "/X Do /X Do"), "forms"),
        (page("q 612 0 0 792 0 0 cm /X Do Q 1 g @").stream(huge, ""), "pixels in an image"),
    ];
    for (fixture, what) in cases {
        let outcome = fixture.try_read();
        assert!(
            matches!(&outcome, Err(error @ Error::TooMany { .. }) if error.to_string().contains(what)),
            "{what}: {outcome:?}"
        );
    }
}

#[test]
fn a_page_is_drawn_only_if_it_exists_and_fits() {
    let bytes = page("").bytes();
    for (number, width, reason) in [(0, 99, "no page 0"), (2, 99, "no page 2"), (1, 0, "0 pixels"), (1, 9000, "limit")]
    {
        let error = draw_page(&bytes, None, number, width).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
