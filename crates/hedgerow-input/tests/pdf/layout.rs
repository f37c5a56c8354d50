//! Words, their order and their places.

use hayro::vello_cpu::Pixmap;
use hedgerow_input::draw_page;

use crate::support::{Fixture, SHOWN, bare, page, text};

#[test]
fn text_comes_in_reading_order() {
    let show = |operators: &str| bare(&format!("BT /F 12 Tf 14 TL 72 700 Td {operators} ET"));
    let mapped = |operators: &str, characters: &str| {
        show(&format!("/G 12 Tf {operators}")).mapped_font((0xE0..).zip(characters.chars().map(String::from)))
    };
    let cell = |column: i32, row: i32| {
        text(72 + 250 * column, 700 - 14 * row, &format!("This is line {row} of column {column} here"))
    };
    let columns = "This is line 0 of column 0 here\nThis is line 1 of column 0 here\n\n\
                   This is line 0 of column 1 here\nThis is line 1 of column 1 here";
    let widths = format!("/FirstChar 97 /LastChar 122 /Widths [{}]", "350 ".repeat(26));
    let type3 = "/Subtype /Type3 /FontMatrix [1 0 0 1 0 0] /FirstChar 97 /LastChar 97 /Widths [50] \
                 /Encoding << /Differences [97 /a97] >> /CharProcs << /a97 10 0 R >>";
    let vertical = "/Subtype /Type0 /Encoding /UniJIS-UCS2-V \
                    /DescendantFonts [<< /Subtype /CIDFontType0 /BaseFont /Mincho \
                    /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>]";
    let cases: [(&str, Fixture, &str); _] = [
        ("gaps and kerning", show("[(o) 30 (n) -40 (e) -250 (two)] TJ"), "one two"),
        ("letter spacing", show("2 Tc [(WIDE) -400 (TITLE)] TJ"), "WIDE TITLE"),
        (
            "substitute font",
            show("/G 12 Tf [(mum) -250 (wow)] TJ").font(&format!("/Subtype /Type1 /BaseFont /Rare {widths}")),
            "mum wow",
        ),
        (
            "bitmap font",
            show("/G 0.12 Tf [(aa) -30000 (a)] TJ").stream("", "50 0 d0 0 0 45 60 re f").font(type3),
            "aa a",
        ),
        ("paragraphs", show("(one) Tj (two) ' T* (three) '"), "one\ntwo\n\nthree"),
        ("pages", show("(one) Tj").and_page(&text(72, 700, "two")), "one\n\ntwo"),
        ("hyphens", show("(a bro-) Tj (ken Anglo-) ' (Saxon word) '"), "a broken Anglo-\nSaxon word"),
        ("accent", show(r"[(caf\264) 444 (e)] TJ"), "café"),
        ("accent on a wide letter", show(r"[(T) -220 (\250) 553 (OR)] TJ"), "TÖR"),
        ("superscript", show("(km) Tj /F 8 Tf 4 Ts (2) Tj"), "km2"),
        ("columns", bare(&[cell(0, 0), cell(0, 1), cell(1, 0), cell(1, 1)].concat()), columns),
        ("columns in turns", bare(&[cell(0, 0), cell(1, 0), cell(0, 1), cell(1, 1)].concat()), columns),
        ("table", show("[(a) -9000 (1)] TJ T* [(b) -9000 (2)] TJ"), "a 1\nb 2"),
        ("bottom up", show("(two) Tj 0 14 Td (one) Tj"), "one\ntwo"),
        (
            "footer first",
            bare(&[text(99, 40, "9"), text(72, 700, "first line"), text(72, 686, "a")].concat()),
            "first line\na\n\n9",
        ),
        ("rotated", show("(one two) Tj (three) '").page_keys("/Rotate 90"), "one two\nthree"),
        ("right to left", mapped(r"(\345\344 12 \343\342\341\340) Tj", "שלוםאב"), "שלום 12 אב"),
        ("Arabic forms", mapped(r"(\342\341\340) Tj", "\u{FEB3}\u{FEFC}\u{FEE1}"), "سلام"),
        ("vertical", show("/G 12 Tf <65e5672c> Tj -15 0 Td <8a9e> Tj").font(vertical), "日本\n語"),
    ];
    let read = cases.into_iter().map(|(name, fixture, expected)| (name, fixture.read(), expected));
    let wrong: Vec<_> = read.filter(|(_, it, expected)| it.text != *expected || !it.hidden.is_empty()).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn places_line_up_with_the_drawn_page() {
    for rotation in [0, 90, 180, 270] {
        let fixture = page("").page_keys(&format!("/Rotate {rotation} /CropBox [50 620 300 740]"));
        let png = draw_page(&fixture.bytes(), None, 1, 150).unwrap();
        let pixels = Pixmap::from_png(std::io::Cursor::new(png)).unwrap();
        assert_eq!(pixels.width(), 150);
        let (width, height) = (f32::from(pixels.width()), f32::from(pixels.height()));
        let inked = pixels.data().iter().zip(0..).filter(|(pixel, _)| pixel.r < 240);
        let inked = inked.map(|(_, index): (_, u16)| (f32::from(index % 150), f32::from(index / 150)));
        let ink = inked.fold([width, height, 0.0, 0.0], |[left, top, right, bottom], (x, y)| {
            [left.min(x), top.min(y), right.max(x + 1.0), bottom.max(y + 1.0)]
        });
        let document = fixture.read();
        let [place] = &document.places[..] else { panic!("{:?}", document.places) };
        assert_eq!(&document.text[place.bytes.clone()], SHOWN);
        for ((share, side), ink) in place.area.into_iter().zip([width, height, width, height]).zip(ink) {
            assert!((share * side - ink).abs() < 2.0, "{rotation}: {} against {ink}", share * side);
        }
    }
}
