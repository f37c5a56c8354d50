//! The zip that holds a document's parts, and the relations between them.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{Cursor, Read};

use percent_encoding::percent_decode_str;
use zip::ZipArchive;

use super::xml;
use crate::Error;
use crate::document::limits::PARTS;
use crate::document::reader::Reader;

pub(super) struct Package<'a, 'password> {
    pub reader: &'a mut Reader<'password>,
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// By name in lower case, since Word ignores case.
    entries: HashMap<String, usize>,
}

pub(super) struct Relation {
    /// The end of the relation's type, which the transitional and the strict form share.
    pub kind: String,
    /// A path from the top of the package, or an address outside it.
    pub target: String,
}

impl<'a, 'password> Package<'a, 'password> {
    pub fn open(bytes: &'a [u8], reader: &'a mut Reader<'password>) -> Result<Self, Error> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        PARTS.check(archive.len())?;
        let names =
            archive.file_names().enumerate().map(|(index, name)| Ok((name.map_err(damaged)?.to_lowercase(), index)));
        let entries = names.collect::<Result<HashMap<_, _>, Error>>()?;
        let entries = entries.into_iter().map(|(name, index)| (name.replace('\\', "/"), index)).collect();
        Ok(Self { reader, archive, entries })
    }

    /// The relations of a part, or of the package if `part` is empty.
    pub fn relations(&mut self, part: &str) -> Result<Vec<Relation>, Error> {
        let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
        let list = Relation { kind: String::new(), target: resolve(folder, &format!("_rels/{name}.rels")) };
        if self.index(&list.target).is_none() {
            return Ok(Vec::new());
        }
        let source = self.text(&list)?;
        let list = xml::parse(&source)?;
        let relations = list.root_element().children().filter_map(|relation| {
            let kind = relation.attribute("Type")?.rsplit('/').next()?.to_owned();
            let target = relation.attribute("Target")?;
            let is_outside = relation.attribute("TargetMode") == Some("External");
            Some(Relation { kind, target: if is_outside { target.to_owned() } else { resolve(folder, target) } })
        });
        Ok(relations.collect())
    }

    pub fn text(&mut self, relation: &Relation) -> Result<String, Error> {
        Ok(encoding_rs::UTF_8.decode(&self.bytes(relation)?).0.into_owned())
    }

    pub fn bytes(&mut self, Relation { target, .. }: &Relation) -> Result<Vec<u8>, Error> {
        let index =
            self.index(target).ok_or_else(|| Error::Invalid(format!("the DOCX does not hold its part {target}")))?;
        let entry = self.archive.by_index(index).map_err(damaged)?;
        let size = entry.size();
        self.reader.unpack(size)?;
        let mut bytes = Vec::new();
        entry.take(size + 1).read_to_end(&mut bytes).map_err(damaged)?;
        if bytes.len() as u64 > size {
            return Err(damaged(format!("{target} is larger than it claims")));
        }
        Ok(bytes)
    }

    /// A target is a URI, and programs differ on whether the entry's name keeps its escapes.
    fn index(&self, target: &str) -> Option<usize> {
        let unescaped = || self.entries.get(&percent_decode_str(target).decode_utf8_lossy().to_lowercase());
        self.entries.get(&target.to_lowercase()).or_else(unescaped).copied()
    }
}

pub(super) fn damaged(cause: impl Display) -> Error {
    Error::Invalid(format!("the DOCX cannot be read: {cause}"))
}

fn resolve(folder: &str, target: &str) -> String {
    let mut path = Vec::new();
    for step in (if target.starts_with('/') { "" } else { folder }).split('/').chain(target.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(path.pop()),
            _ => path.push(step),
        }
    }
    path.join("/")
}
