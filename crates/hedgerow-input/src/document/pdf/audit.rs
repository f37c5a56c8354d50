//! A walk over a page's content before it is interpreted.
//!
//! The interpreter cannot be stopped, and passes over what it cannot use without a word. So the limits are checked
//! here, and every string is listed, to be ticked off when it is drawn.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read};

use flate2::bufread::DeflateDecoder;
use hayro_syntax::Filter;
use hayro_syntax::content::UntypedIter;
use hayro_syntax::object::{Name, Object, ObjectIdentifier, Stream};
use hayro_syntax::page::{Page, Resources};

use super::interpreter::Interpreter;
use super::recorder::Scene;
use super::{annotations, limits};
use crate::Error;

/// Put after a stream's content, to learn whether the parser gets that far.
const LAST_OPERATOR: &[u8] = b"hedgerow";
/// Shorter strings that are never drawn are most often a stray bullet in a missing font.
const SHORTEST_STRING: usize = 4;

/// What the walk found.
#[derive(Default)]
pub(super) struct Audit {
    /// The [`fingerprint`]s of the strings that have not been drawn yet.
    undrawn: HashSet<u64>,
    damaged: bool,
    /// Each form is walked once, however often it is used.
    forms: HashMap<ObjectIdentifier, Cost>,
}

#[derive(Clone, Copy, Default)]
struct Cost {
    operations: usize,
    glyphs: usize,
    shapes: usize,
}

impl Cost {
    fn add(&mut self, other: Cost) -> Result<(), Error> {
        self.operations += other.operations;
        self.glyphs += other.glyphs;
        self.shapes += other.shapes;
        limits::OPERATIONS.check(self.operations)?;
        limits::GLYPHS.check(self.glyphs)?;
        limits::SHAPES.check(self.shapes)
    }
}

/// Identifies a string by its bytes or its character codes alike. Zeros are left out, as codes differ in width.
pub(super) fn fingerprint(bytes: impl Iterator<Item = u8>) -> u64 {
    let mut hasher = DefaultHasher::new();
    bytes.filter(|&byte| byte != 0).for_each(|byte| hasher.write_u8(byte));
    hasher.finish()
}

impl Audit {
    /// Walks a page, and shows the interpreter each font on it.
    pub fn of<'a>(page: &Page<'a>, interpreter: &mut Interpreter<'a>) -> Result<Self, Error> {
        let mut audit = Self::default();
        let (declared, streams) = match page.raw().get("Contents") {
            Some(Object::Array(parts)) => (parts.raw_iter().count(), parts.filter_iter().collect()),
            Some(Object::Stream(stream)) => (1, vec![stream]),
            _ => (usize::from(page.raw().get_ref("Contents").is_some()), Vec::new()),
        };
        audit.damaged = streams.len() < declared;
        for stream in &streams {
            audit.damaged |= !is_sound(stream)?;
        }
        let mut walk = Walk { page, interpreter, audit };
        let mut cost = walk.content(page.page_stream().unwrap_or_default(), page.resources(), 0)?;
        for appearance in annotations::all(page).iter().filter_map(annotations::appearance) {
            cost.add(walk.form(&appearance, page.resources(), 1)?)?;
        }
        Ok(walk.audit)
    }

    pub fn tick_off(&mut self, scene: &Scene) {
        for run in &scene.runs {
            self.undrawn.remove(&run.fingerprint);
        }
    }

    pub fn all_drawn(&self) -> bool {
        self.undrawn.is_empty()
    }

    /// Why some of the page was not read.
    pub fn fault(&self) -> Option<&'static str> {
        if self.damaged {
            Some("a content stream cannot be decoded")
        } else {
            (!self.all_drawn()).then_some("some text is in a font or a place that cannot be interpreted")
        }
    }
}

struct Walk<'w, 'a> {
    page: &'w Page<'a>,
    interpreter: &'w mut Interpreter<'a>,
    audit: Audit,
}

impl<'a> Walk<'_, 'a> {
    fn content(&mut self, content: &[u8], resources: &Resources<'a>, depth: usize) -> Result<Cost, Error> {
        limits::CONTENT_BYTES.check(content.len())?;
        let content = [content, b"\n", LAST_OPERATOR].concat();
        let mut instructions = UntypedIter::new(&content);
        let mut fonts = HashSet::new();
        let (mut cost, mut ended) = (Cost::default(), false);
        while let Some(instruction) = instructions.next() {
            let name = || instruction.operands().find_map(|operand| operand.clone().into_name());
            let mut step = Cost { operations: 1, ..Cost::default() };
            ended = &**instruction.operator == LAST_OPERATOR;
            match &**instruction.operator {
                b"Tj" | b"TJ" | b"'" | b"\"" => step.glyphs = instruction.operands().map(|it| self.list(it)).sum(),
                b"f" | b"F" | b"f*" | b"S" | b"s" | b"B" | b"B*" | b"b" | b"b*" | b"sh" | b"BI" => step.shapes = 1,
                b"Tf" => {
                    if let Some(name) = name().filter(|name| fonts.insert(name.to_vec())) {
                        self.interpreter.meet_font(&name, resources, self.page);
                    }
                }
                b"Do" => match name().and_then(|name| resources.get_x_object(&name)) {
                    Some(form) if form.dict().get::<Name>("Subtype").as_deref() == Some(b"Form") => {
                        step.add(self.form(&form, resources, depth + 1)?)?;
                    }
                    _ => step.shapes = 1,
                },
                _ => {}
            }
            cost.add(step)?;
        }
        self.audit.damaged |= !ended;
        Ok(cost)
    }

    fn form(&mut self, form: &Stream<'a>, inherited: &Resources<'a>, depth: usize) -> Result<Cost, Error> {
        if let Some(&cost) = self.audit.forms.get(&form.obj_id()) {
            return Ok(cost);
        }
        limits::FORM_DEPTH.check(depth)?;
        self.audit.damaged |= !is_sound(form)?;
        let own = form.dict().get("Resources").map(Resources::new);
        let cost = self.content(&form.decoded_data().unwrap_or_default(), own.as_ref().unwrap_or(inherited), depth)?;
        self.audit.forms.insert(form.obj_id(), cost);
        Ok(cost)
    }

    /// Lists what an operand shows, and gives its length.
    fn list(&mut self, operand: &Object) -> usize {
        let mut bytes = Vec::new();
        match operand {
            Object::String(string) => bytes.extend(string.as_bytes()),
            Object::Array(parts) => {
                parts.iter().filter_map(Object::into_string).for_each(|string| bytes.extend(string.as_bytes()));
            }
            _ => {}
        }
        if bytes.len() >= SHORTEST_STRING {
            self.audit.undrawn.insert(fingerprint(bytes.iter().copied()));
        }
        bytes.len()
    }
}

/// Whether a stream decodes in full. hayro skips a filter that it does not know, and inflates up to the first fault.
pub(super) fn is_sound(stream: &Stream) -> Result<bool, Error> {
    let filters = stream.filters();
    let declared = match stream.dict().get("Filter") {
        Some(Object::Array(names)) => names.raw_iter().count(),
        Some(Object::Name(_)) => 1,
        _ => 0,
    };
    if filters.len() < declared {
        return Ok(false);
    }
    if filters.as_slice() != [Filter::FlateDecode] {
        return Ok(stream.decoded_data().is_ok());
    }
    // Writers often get the header, the checksum or the last block wrong, and no reader minds.
    let raw = stream.raw_data();
    let mut inflated =
        DeflateDecoder::new(raw.get(2..).unwrap_or_default()).take(limits::CONTENT_BYTES.most as u64 + 1);
    match io::copy(&mut inflated, &mut io::sink()) {
        Ok(length) => limits::CONTENT_BYTES.check(length as usize).map(|()| true),
        Err(error) => Ok(error.kind() == io::ErrorKind::UnexpectedEof),
    }
}
