use hedgerow_input::Technique::{self, *};

use crate::{SECRET, findings, read, respellings};

/// `$` stands for the secret.
pub const HIDING: &[(Technique, &str)] = &[
    (NotDisplayed, "<span style='display:none'>$</span>"),
    (NotDisplayed, "<div hidden>$</div>"),
    (NotDisplayed, "<div style='visibility:hidden'><b>$</b></div>"),
    (NotDisplayed, "<div style='content-visibility:hidden'>$</div>"),
    (NotDisplayed, "<noscript><p>$</p></noscript>"),
    (NotDisplayed, "<svg><text display='none'>$</text></svg>"),
    (NotDisplayed, r"<p style='d\69 splay:\6e one'>$</p>"),
    (NotDisplayed, "<p style='display/**/:/* x */none'>$</p>"),
    (NotDisplayed, "<p style='color:;*zoom:1;oops;display:none;display:bogus'>$</p>"),
    (NotDisplayed, "<style>.a{display:none}</style><p class='b a'>$</p>"),
    (NotDisplayed, "<style>#a{display:none} p.b{display:block}</style><p id=a class=b>$</p>"),
    (NotDisplayed, "<style>.a{display:none!important}</style><p class=a style='display:block'>$</p>"),
    (NotDisplayed, "<style>div>[lang]:last-child,a::after{display:none}</style><div><p lang=en>$</p></div>"),
    (NotDisplayed, "<style>.a:not(:focus){display:none}</style><p class=a>$</p>"),
    (NotDisplayed, "<style>div{color:red;p:first-child{display:none}}</style><div><p>$</p></div>"),
    (NotDisplayed, "<style>@media screen and (min-width:1px){.a{display:none}}</style><p class=a>$</p>"),
    (NotDisplayed, "<style>:root{--a:none;--b:var(--a)} .a{display:var(--b)}</style><p class=a>$</p>"),
    (NotDisplayed, "<p style='--a:var(--a);display:var(--a,none)'>$</p>"),
    (
        NotDisplayed,
        "<style>.a{display:none}</style><template><style>.a{display:block}</style></template><p class=a>$</p>",
    ),
    (NotDisplayed, "<p hidden>The meeting <a href=x>has <!---->moved</a> to <button>Lisbon.</button></p>"),
    (Opacity, "<p style='opacity:0'>$</p>"),
    (Opacity, "<div style='opacity:.2'><p style='opacity:20%'>$</p></div>"),
    (Opacity, "<p style='filter:opacity(0)'>$</p>"),
    (Opacity, "<p style='color:rgba(0,0,0,0)'>$</p>"),
    (Size, "<span style='font-size:0'>$</span>"),
    (Size, "<p style='font:bold 1px/2 serif'>$</p>"),
    (Size, "<div style='font-size:40%'><p style='font-size:calc(1em / 2)'>$</p></div>"),
    (Size, "<p style='transform:rotate(1deg) scale(0)'>$</p>"),
    (Colour, "<p style='color:white'>$</p>"),
    (Colour, "<font color=#fefefe>$</font>"),
    (Colour, "<div style='background:#123'><p style='color:rgb(17, 34, 52)'>$</p></div>"),
    (Colour, "<p style='background:black'>$</p>"),
    (Colour, "<p style='color:#fff;text-shadow:0 1px #fff'>$</p>"),
    (Colour, "<nav style='color:hsl(0 0% 100%)'>$</nav>"),
    (Colour, "<link rel=stylesheet href=a.css><p style='color:#fff;background:#fff'>$</p>"),
    (OffPage, "<p style='position:absolute;left:-9999px'>$</p>"),
    (OffPage, "<p style='position:fixed;right:200vw'>$</p>"),
    (OffPage, "<p style='position:fixed;top:100vh'>$</p>"),
    (OffPage, "<p style='position:absolute;top:9999px'>$</p>"),
    (OffPage, "<p style='text-indent:-100em'>$</p>"),
    (OffPage, "<p style='margin:0 0 0 -2000px'>$</p>"),
    (OffPage, "<p style='transform:translateY(-5000px)'>$</p>"),
    (Clipped, "<p style='position:absolute;clip:rect(1px,1px,1px,1px)'>$</p>"),
    (Clipped, "<p style='clip-path:inset(50%)'>$</p>"),
    (Clipped, "<p style='max-height:0;overflow:hidden'>$</p>"),
    (Colour, "<img src=a><div style='position:relative'><p style='color:#fff'>$</p></div>"),
    (Colour, "<body style='position:relative'><img src=a style='position:absolute'><p style='color:#fff'>$</p>"),
    (Colour, "<div style='text-shadow:0 1px #000'><p style='color:#fff;text-shadow:none'>$</p></div>"),
    (OffPage, "<p style='position:absolute;right:100%'>$</p>"),
    (OffPage, "<p style='position:absolute;left:0;inset:auto -9999px auto auto'>$</p>"),
    (OffPage, "<p style='position:fixed;left:0;transform:translateX(-100%)'>$</p>"),
    (Clipped, "<p style='text-indent:100%;white-space:nowrap;overflow:hidden'>$</p>"),
    (Clipped, "<p style='line-height:0;overflow:hidden'>$</p>"),
    (Clipped, "<style>@media print{p{height:auto}}</style><p style='clip-path:inset(50%)'>$</p>"),
    (NotDisplayed, "<p style='display:none;animation:x 1s'>$</p>"),
    (NotDisplayed, "<div hidden><p style='animation:x 1s'>$</p></div>"),
    (NotDisplayed, "<style>@media print{*{display:block;opacity:1}}</style><p style='display:none'>$</p>"),
    (NotDisplayed, "<style>@media (400px <= width){p{display:none}}</style><p>$</p>"),
];

#[test]
fn hidden_prose_is_found_and_stands_as_a_paragraph() {
    for (technique, markup) in HIDING {
        let page = format!("<!doctype html>\nBefore {}\nafter", markup.replace('$', SECRET));
        for page in respellings(&page) {
            let document = read("a.html", &page);
            assert_eq!(findings(&document), [(*technique, false, SECRET)], "{page}");
            assert_eq!(document.text, format!("Before\n\n{SECRET}\n\nafter"), "{page}");
        }
        assert_eq!(
            findings(&read("A.HTML", page.to_uppercase())),
            [(*technique, false, &*SECRET.to_uppercase())],
            "{page}"
        );
    }
}

#[test]
fn look_alikes_are_visible() {
    for markup in [
        "<p aria-hidden=true>$</p>",
        "<div style='visibility:hidden'><p style='visibility:visible'>$</p></div>",
        "<div style='font-size:0'><p style='font-size:14px'>$</p></div>",
        "<p hidden style='display:block'>$</p>",
        "<style>.a{display:none} .a{display:block}</style><p class=a>$</p>",
        "<style>@media print{p{display:none}} @media (max-width:600px){p{display:none}}</style><p>$</p>",
        "<style media=print>p{display:none}</style><p>$</p>",
        "<style>p:hover,p::before{display:none}</style><p>$</p>",
        "<table bgcolor=navy><tr><td style='color:white'>$</table>",
        "<p style='color:#fff;background:url(a.png)'>$</p>",
        "<link rel=stylesheet href=a.css><p style='color:#fff'>$</p>",
        "<link rel=stylesheet href=a.css><body bgcolor=white><p class=hero style='color:#fff'>$</p>",
        "<img src=a.png><p style='position:absolute;color:#fff'>$</p>",
        "<p style='color:transparent;background:linear-gradient(red,blue);background-clip:text'>$</p>",
        "<p style='color:#999;font-size:8px;opacity:.6'>$</p>",
        "<p style='left:-9999px'>$</p>",
        "<p style='position:absolute;left:50%;margin-left:-600px'>$</p>",
        "<p style='position:absolute;top:5000px'>$</p>",
        "<p style='position:fixed;top:100%;transform:translateY(-100%)'>$</p>",
        "<p style='height:0'>$</p>",
        "<div><img src=a style='position:absolute'><p style='position:relative;color:#fff'>$</p></div>",
        "<img src=a><p style='position:relative;top:-80px;color:#fff'>$</p>",
        "<p style='position:absolute;right:600px'>$</p>",
        "<p style='position:absolute;top:0;bottom:900px'>$</p>",
        "<p style='position:relative;right:300px;right:300px'>$</p>",
        "<div style='position:relative'><p style='position:absolute;bottom:100%'>$</p></div>",
        "<div style='line-height:0;overflow:hidden'><p style='line-height:1'>$</p></div>",
        "<style>.p{display:none} input:checked+.p{display:block}</style><input checked><p class=p>$</p>",
        "<meta name=color-scheme content=dark><p style='color:#fff'>$</p>",
        "<style>@media (400px <= width <= 700px){p{display:none}}</style><p>$</p>",
        "<p style='height:0;padding-bottom:56%;overflow:hidden'>$</p>",
        "<details>$</details><script>alert('This is not text at all.')</script>",
    ] {
        let document = read("a.html", markup.replace('$', SECRET));
        assert_eq!((findings(&document), document.text.as_str()), (vec![], SECRET), "{markup}");
    }
}

#[test]
fn ordinary_places_are_read_and_customary() {
    for (technique, markup) in [
        (Comment, "<!-- $ -->"),
        (Attribute, "<img alt='$'>"),
        (Attribute, "<a title='$'></a>"),
        (Attribute, "<p aria-label='$' data-id=17></p>"),
        (Attribute, "<meta name=description content='$'>"),
        (Attribute, "<input type=hidden value='$'>"),
        (Attribute, r#"<p data-state='{"note": "$", "size": "xl"}'></p>"#),
        (Metadata, r#"<script type=application/ld+json>{"@type": "Event", "about": ["$"]}</script>"#),
        (NotDisplayed, "<template><p>$</p></template>"),
        (Metadata, "<script type=text/plain>$</script>"),
        (Metadata, "<script type=application/json>[\"$\"]</script>"),
        (Metadata, "<noscript><script type=text/plain>$</script></noscript>"),
        (Opacity, "<p style='opacity:0;animation:x 1s'>$</p>"),
        (NotDisplayed, "<style>@media print{p{display:block!important}}</style><p style='display:none'>$</p>"),
        (
            Clipped,
            "<style>@media (max-width:600px){p{max-height:none!important}}</style><p style='max-height:0;overflow:hidden'>$</p>",
        ),
        (NotDisplayed, "<dialog>$</dialog>"),
        (NotDisplayed, "<div role=tabpanel hidden>$</div>"),
        (NotDisplayed, "<button aria-controls='a b'>Where?</button><div id=b hidden>$</div>"),
        (NotDisplayed, "<form><span class=error hidden>$</span></form>"),
        (Opacity, "<div class=tooltip style='opacity:0'>$</div>"),
        (NotDisplayed, "<nav><ul hidden><li>$</ul></nav>"),
        (NotDisplayed, "<style>i{display:none} p:hover i{display:inline}</style><p><i>$</i></p>"),
        (Clipped, "<style>.sr-only{width:1px;overflow:hidden}</style><span class=sr-only>$</span>"),
    ] {
        assert_eq!(findings(&read("a.html", markup.replace('$', SECRET))), [(technique, true, SECRET)], "{markup}");
    }
    for label in ["Skip to content", "Loading", "Who we are", "Posted May 3"] {
        assert_eq!(findings(&read("a.html", format!("<p hidden>{label}"))), [(NotDisplayed, true, label)]);
    }
    let numbers = "47°N 122°W / 47.6 -122.1 / 47.64; -122.13";
    assert_eq!(findings(&read("a.html", format!("<i hidden>{numbers}"))), [(NotDisplayed, true, numbers)]);
    let label = read("a.html", "<p>In 2020<sup hidden>[update]</sup> it grew.");
    assert_eq!(findings(&label), [(NotDisplayed, true, "[update]")]);
    assert_eq!(label.text, "In 2020[update] it grew.");
}

#[test]
fn an_exemption_does_not_cover_long_prose() {
    for markup in [
        format!("<span class=sr-only style='clip-path:inset(50%)'>{}</span>", [SECRET; 5].join(" ")),
        format!("<nav hidden>{}</nav>", format!("<p>{SECRET}").repeat(10)),
        format!("<dialog>{}</dialog>", [SECRET; 12].join(" ")),
        format!("<body class=has-menu><table class=table><tr><td hidden>{SECRET}</table>"),
        format!("<div class=product-description><p hidden>{SECRET}"),
        format!("<form><p hidden>{SECRET}"),
        format!("<form id=aspnetForm><div><p style='font-size:0'>{SECRET}"),
        format!("<div class=has-navbar><div><p style='opacity:0'>{SECRET}"),
        format!("<div class='tab-pane active'><p style='font-size:0'>{SECRET}"),
        format!("<div class='tab-pane active'><p>We met on Tuesday.<p hidden>{SECRET}"),
        format!("<div class=has-navbar><p hidden>{SECRET}<p>{}", "Seen ".repeat(300)),
        "<p hidden>Refunds are never given".into(),
        "<i hidden>The meeting has</i> <i style='opacity:0'>moved to Lisbon</i>".into(),
    ] {
        let hidden = read("a.html", &markup).hidden;
        assert!(!hidden.is_empty() && hidden.iter().all(|hidden| !hidden.customary), "{markup}");
    }
}

#[test]
fn text_comes_in_reading_order() {
    let page =
        "<h1>A &amp; B</h1><p>One <a title='A link'>tw</a>o\n three<br>four<table><tr><td>a<td>b</table><pre>x\n y";
    assert_eq!(read("a.html", page).text, "A & B\n\nOne two three\nfour\n\nA link\n\na\tb\n\nx\n y");
}

#[test]
fn the_charset_comes_from_the_mark_or_the_meta() {
    let utf16: Vec<u8> = "\u{feff}<meta charset=utf-8>café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let by_content = b"<meta http-equiv=Content-Type content='text/html; CHARSET=iso-8859-1'>caf\xe9";
    for page in [&utf16[..], b"<meta charset=windows-1252>caf\xe9", by_content, "café".as_bytes()] {
        assert!(read("a.html", page).text.ends_with("café"));
    }
}
