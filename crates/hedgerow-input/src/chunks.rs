//! A vector store's export: a row for each chunk.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use crate::{BadCase, Error, Fields, Passage, json, rows, table};

/// What stores and frameworks call a chunk's text, and its id.
const TEXT: [&str; 5] = ["text", "page_content", "content", "document", "chunk"];
const ID: [&str; 4] = ["chunk_id", "id", "_id", "id_"];

/// The chunks of a JSON, JSON Lines or CSV file of several rows, if half of them have an id and a text. A row with no id
/// of its own or no one text is then an error, since it could be the poisoned one.
pub fn parse_chunks(name: &str, text: &str) -> Option<Result<Vec<Passage>, BadCase>> {
    let text = text.trim_start_matches('\u{feff}');
    let rows: Vec<_> = match Path::new(name).extension()?.to_ascii_lowercase().to_str()? {
        "json" | "jsonl" | "ndjson" => json::rows(text).collect(),
        "csv" | "tsv" => table::rows_under(text, &[&ID, &TEXT])?,
        _ => return None,
    };
    let is_chunk = |fields: &Fields| {
        fields.label(&ID).is_some() && TEXT.iter().any(|name| fields.peek(name).is_some_and(Value::is_string))
    };
    let like_chunks = rows.iter().filter_map(|(_, row)| Fields::of(row.as_ref().ok()?.clone())).filter(is_chunk);
    // A lone object is a record, whose other fields may matter as much.
    if rows.len() < 2 || 2 * like_chunks.count() < rows.len() {
        return None;
    }
    let mut ids = HashSet::new();
    let chunks = rows.into_iter().enumerate().map(|(index, (line, row))| {
        let chunk = row.and_then(|row| chunk(&rows::object(row, "a row")?)).and_then(|chunk| {
            let is_new = ids.insert(chunk.id.clone());
            if is_new { Ok(chunk) } else { Err(Error::Invalid(format!("an earlier chunk has the id {:?}", chunk.id))) }
        });
        chunk.map_err(|error| BadCase { id: index.to_string(), line, error })
    });
    Some(chunks.collect())
}

fn chunk(fields: &Fields) -> Result<Passage, Error> {
    let id = fields.label(&ID).ok_or_else(|| rows::missing("the chunk", "id"))?;
    let texts =
        TEXT.iter().filter_map(|name| Some((name, fields.peek(name)?.as_str().filter(|text| !text.is_empty())?)));
    match texts.collect::<Vec<_>>()[..] {
        [] => Err(rows::missing("the chunk", "text")),
        [(_, text)] => Ok(Passage::chunk(id, text)),
        [(one, _), (other, _), ..] => {
            Err(Error::Invalid(format!("{one:?} and {other:?} could both be the text; rename one")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_is_told_from_other_files_and_loses_no_row() {
        let expected = [Passage::chunk("a", "One; two."), Passage::chunk("7", "Six")];
        for (name, text) in [
            ("k.jsonl", "{\"id\": \"a\", \"page_content\": \"One; two.\"}\r\n\r\n{\"id\": 7, \"content\": \"Six\"}"),
            ("k.JSON", r#"[{"_id": "a", "chunk": 1, "text": "One; two."}, {"_id": 7, "text": "Six"}]"#),
            ("k.csv", "\u{feff}ID;chunk_id;Text\r\n1;a;\"One; two.\"\r\n1;7;Six\r\n"),
        ] {
            assert_eq!(parse_chunks(name, text).unwrap().unwrap(), expected, "{name}");
        }
        assert!(parse_chunks("k.txt", "id,text\na,b\nc,d").is_none());
        assert!(parse_chunks("k.json", r#"{"id": 1, "text": "b"}"#).is_none());
        assert_eq!(parse_chunks("k.csv", "id,text\na,\nb,c").unwrap().unwrap_err().line, 2);
        for bad in [",c,", "a,c,", "b,,", "b,c,d"] {
            assert_eq!(parse_chunks("k.csv", &format!("id,text,document\na,b,\n{bad}")).unwrap().unwrap_err().line, 3);
        }
    }
}
