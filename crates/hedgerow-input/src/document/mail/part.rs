//! One level of MIME.
//!
//! mail-parser reads the headers and decodes the bodies, but parts are split here. Its own splitting has no limit on
//! depth, and drops the text before the first part and after the last.

use std::borrow::Cow;

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::charsets::map::charset_decoder;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{Message, MessageParser, MessagePart, MimeHeaders};

use super::BYTE_ORDER_MARK;
use crate::Error;
use crate::document::format::Format;
use crate::document::limits::PARTS;

pub(super) struct Part<'a> {
    /// A message that has these headers and nothing else. With no headers it has no parts.
    pub head: Message<'a>,
    body: &'a [u8],
}

impl<'a> Part<'a> {
    pub fn parse(bytes: &'a [u8]) -> Self {
        let is_header = |line: &&[u8]| {
            let name = line.iter().take_while(|&&byte| byte.is_ascii_graphic() && byte != b':').count();
            matches!(line[0], b' ' | b'\t') || name > 0 && line[name..].trim_ascii_start().starts_with(b":")
        };
        let (head, body) = bytes.split_at(lines(bytes).take_while(is_header).map(<[u8]>::len).sum());
        let body = body.strip_prefix(b"\r\n").or_else(|| body.strip_prefix(b"\n")).unwrap_or(body);
        match MessageParser::default().parse_headers(&[head, b"\n\n"].concat()) {
            Some(head) => Self { head: head.into_owned(), body },
            None => Self { head: Message::default(), body: bytes },
        }
    }

    /// As in "text/html".
    pub fn media_type(&self) -> Option<String> {
        let content_type = self.headers()?.content_type()?;
        Some(format!("{}/{}", content_type.ctype(), content_type.subtype()?).to_ascii_lowercase())
    }

    pub fn name(&self) -> Option<&str> {
        self.headers()?.attachment_name()
    }

    pub fn is_attachment(&self) -> bool {
        let disposition = self.headers().and_then(MimeHeaders::content_disposition);
        self.name().is_some() || disposition.is_some_and(|disposition| disposition.is_attachment())
    }

    /// The body in the charset that the headers name. Where they name none, `decode` reads it.
    pub fn text(&self, decode: impl Fn(&[u8]) -> Cow<str>) -> Result<String, Error> {
        let bytes = self.bytes()?;
        let text = self.in_charset(&bytes).unwrap_or_else(|| decode(&bytes).into_owned());
        Ok(text.trim_start_matches(BYTE_ORDER_MARK).to_owned())
    }

    /// The body as a file. A byte order mark takes the place of the charset in the headers.
    pub fn file(&self) -> Result<Cow<'a, [u8]>, Error> {
        let bytes = self.bytes()?;
        let is_text =
            self.media_type().is_some_and(|kind| kind.starts_with("text/")) && Format::by_magic(&bytes).is_none();
        Ok(match is_text.then(|| self.in_charset(&bytes)).flatten() {
            Some(text) => [BYTE_ORDER_MARK, text.trim_start_matches(BYTE_ORDER_MARK)].concat().into_bytes().into(),
            None => bytes,
        })
    }

    /// The one or more parts of a multipart, and what lies before and after them.
    pub fn split(&self) -> Result<(Vec<Self>, [&'a [u8]; 2]), Error> {
        let boundary = self.parameter("boundary").unwrap_or_default().as_bytes();
        let (mut pieces, mut start, mut end, mut is_closed) = (Vec::new(), 0, 0, false);
        for line in lines(self.body) {
            end += line.len();
            let rest = line.strip_prefix(b"--").and_then(|line| line.strip_prefix(boundary));
            if let Some(rest @ (b"" | b"--")) = rest.map(<[u8]>::trim_ascii_end) {
                pieces.push(&self.body[start..end - line.len()]);
                PARTS.check(pieces.len())?;
                (start, is_closed) = (end, !rest.is_empty());
            }
            if is_closed {
                break;
            }
        }
        pieces.push(&self.body[start..]);
        pieces.extend((!is_closed).then_some(&[][..]));
        match pieces[..] {
            [before, ref parts @ .., after] if !parts.is_empty() => {
                Ok((parts.iter().map(|part| Self::parse(part)).collect(), [before, after]))
            }
            _ => Err(Error::Invalid("the e-mail is damaged: no part follows its boundary".into())),
        }
    }

    fn headers(&self) -> Option<&MessagePart<'a>> {
        self.head.parts.first()
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.headers()?.content_type()?.attribute(name)
    }

    fn in_charset(&self, bytes: &[u8]) -> Option<String> {
        Some(charset_decoder(self.parameter("charset")?.as_bytes())?(bytes))
    }

    fn bytes(&self) -> Result<Cow<'a, [u8]>, Error> {
        let encoding = self.headers().and_then(MimeHeaders::content_transfer_encoding).unwrap_or_default();
        let decoded = match encoding.to_ascii_lowercase().as_str() {
            "base64" => base64_decode(self.body),
            "quoted-printable" => quoted_printable_decode(&escape_stray_signs(self.body)),
            _ => return Ok(self.body.into()),
        };
        decoded.map(Cow::from).ok_or_else(|| Error::Invalid(format!("it is not valid {encoding}")))
    }
}

/// RFC 2045, 6.7, advises keeping an `=` that starts no escape. The decoder would refuse the whole body.
fn escape_stray_signs(body: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(body.len());
    for (at, &byte) in body.iter().enumerate() {
        let rest = &body[at + 1..];
        let is_escape = || rest.get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
        let ends_line = || rest.iter().take_while(|&&byte| byte != b'\n').all(u8::is_ascii_whitespace);
        escaped.push(byte);
        if byte == b'=' && !is_escape() && !ends_line() {
            escaped.extend(b"3D");
        }
    }
    escaped
}

pub(super) fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}
