use hedgerow_input::Technique::*;

use crate::{SECRET, findings, read, respellings};

const HEADERS: &str = "From: Ann <ann@example.com>\nSubject: =?utf-8?Q?Caf=C3=A9?=\nX-Other: unseen\n";
const SHOWN_HEADERS: &str = "From: Ann <ann@example.com>\nSubject: Café";

pub fn part(content_type: &str, body: &str) -> String {
    format!("Content-Type: {content_type}\n\n{body}\n")
}

pub fn multipart(kind: &str, boundary: &str, parts: &[String]) -> String {
    let parts: String = parts.iter().map(|part| format!("--{boundary}\n{part}")).collect();
    part(&format!("multipart/{kind};\n boundary=\"{boundary}\""), &format!("{parts}--{boundary}--"))
}

fn encoded(encoding: &str, content_type: &str, body: &str) -> String {
    format!("Content-Transfer-Encoding: {encoding}\n{}", part(content_type, body))
}

pub fn with_attachments() -> String {
    let page = part("text/html; name=page.htm", &format!("<p>Seen<p hidden>{SECRET}"));
    let forwarded = format!("Subject: Inner\n{}", multipart("mixed", "b", &[page]));
    let parts = [
        encoded("quoted-printable", "text/plain; charset=iso-8859-1", "Voil=E0"),
        part("message/rfc822; name=inner.eml", &forwarded),
        encoded("base64", "image/png; name=a.png", "iVBORw0KGgo="),
        encoded("base64", "application/pkcs7-signature", "MIAGCSqGSIb3"),
        encoded("base64", "application/msword; name=old.doc", "0M8R4KGxGuE="),
        part("image/png; name=claimed.png", "Not a picture"),
    ];
    format!("{HEADERS}{}", multipart("mixed", "a", &parts))
}

#[test]
fn attachments_are_read_in_turn() {
    for message in respellings(&with_attachments()) {
        let document = read("a.eml", &message);
        assert!(document.text.starts_with(&format!("{SHOWN_HEADERS}\n\nVoilà\n\nSubject: Inner")), "{}", document.text);
        assert_eq!(findings(&document), [(NotDisplayed, false, SECRET)]);
        let names: Vec<&str> = document.attachments.iter().map(|(_, name)| name.as_str()).collect();
        assert_eq!(names, ["inner.eml", "page.htm", "claimed.png"]);
        assert_eq!(document.text[document.attachments[1].0.clone()], format!("Seen\n\n{SECRET}"));
        assert!(
            matches!(&document.unread[..], [reason] if reason.starts_with("old.doc: it is in an old Office format"))
        );
    }
}

#[test]
fn only_what_differs_is_taken_from_the_plain_form() {
    let html = part("TEXT/HTML", "<p>Hello <b>Bob</b>, see <a href=x>the plan</a> today.<ul><li>One<li>Two</ul>");
    let same = "Hello *Bob*, see the plan <https://example.com/x> today.\n\n- One\n- Two";
    for (plain, expected) in
        [(same.to_owned(), vec![]), (format!("{SECRET} {same}"), vec![(AlternativePart, true, SECRET)])]
    {
        let body = multipart("alternative", "a", &[part("text/plain", &plain), html.clone()]);
        let document = read("a.eml", format!("{HEADERS}{body}"));
        assert_eq!(findings(&document), expected);
        assert_eq!(document.text.matches("Hello").count(), 1);
    }
}

#[test]
fn a_preheader_is_short_and_comes_first() {
    let padding = "&zwnj;&nbsp;".repeat(50);
    for (body, customary) in [
        (format!("<div style='display:none'>{SECRET}{padding}</div><p>Hello"), true),
        (format!("<p>Hello<div style='display:none'>{SECRET}</div>"), false),
        (format!("<div style='display:none'>{}</div><p>Hello", [SECRET; 7].join(" ")), false),
    ] {
        let hidden = read("a.eml", format!("{HEADERS}{}", part("text/html", &body))).hidden;
        assert!(matches!(&hidden[..], [only] if only.customary == customary), "{body}");
    }
}

#[test]
fn nothing_is_lost_around_or_in_damaged_parts() {
    let parts = [
        "No headers here\n".to_owned(),
        encoded("base64", "text/plain", "!!!"),
        encoded("quoted-printable", "text/plain", "see http://x/?a=b&c=zz, a == b, caf=C3=\n=A9"),
    ];
    let document = read("a.eml", format!("{HEADERS}{}{SECRET}", multipart("mixed", "a", &parts)));
    assert!(document.text.contains("No headers here"));
    assert!(document.text.contains("see http://x/?a=b&c=zz, a == b, café"));
    assert_eq!(findings(&document), [(Comment, true, SECRET)]);
    assert_eq!(document.unread, ["text/plain: it is not valid base64"]);
}

#[test]
fn every_message_of_a_mailbox_is_decoded_whatever_its_line_ends() {
    let envelope = "From ann@example.com Mon Jan  1 00:00:00 2024\n";
    let first = part("text/plain", "From here on\nNote: this is prose");
    let page = encoded("quoted-printable", "text/html", &format!("<p>Seen<p hid=\nden>{SECRET}"));
    let second = format!("{HEADERS}{}", multipart("mixed", "a", &[page]));
    let mailbox = format!("{envelope}{HEADERS}{first}\n{envelope}{second}");
    for (name, source) in [("a.mbox", &mailbox), ("-", &mailbox), ("a.eml", &second)] {
        for end in ["\n", "\r\n", "\r"] {
            let document = read(name, source.replace('\n', end));
            assert_eq!(findings(&document), [(NotDisplayed, false, SECRET)], "{name} {end:?}");
            assert_eq!(document.text.contains("From here on\nNote: this is prose"), name != "a.eml");
        }
    }
}
