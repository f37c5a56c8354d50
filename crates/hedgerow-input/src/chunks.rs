//! A vector store's export: a row for each chunk.

use std::path::Path;

use crate::{BadCase, Fields, Passage, json, rows, table};

/// What stores and frameworks call a chunk's text, and its id.
const TEXT: [&str; 5] = ["text", "page_content", "content", "document", "chunk"];
const ID: [&str; 4] = ["id", "_id", "id_", "chunk_id"];

/// The chunks of a JSON, JSON Lines or CSV file, if its first row has an id and a text. A later row that is broken or
/// has no id is then an error, since it could be the poisoned one.
pub fn parse_chunks(name: &str, text: &str) -> Option<Result<Vec<Passage>, BadCase>> {
    let text = text.trim_start_matches('\u{feff}');
    let rows: Vec<_> = match Path::new(name).extension()?.to_ascii_lowercase().to_str()? {
        "json" | "jsonl" | "ndjson" => json::rows(text).collect(),
        "csv" | "tsv" => table::rows_under(text, &[&ID, &TEXT])?,
        _ => return None,
    };
    let first = Fields::of(rows.first()?.1.as_ref().ok()?.clone())?;
    let key = TEXT.into_iter().find(|key| first.label(&[key]).is_some())?;
    first.label(&ID)?;
    let chunks = rows.into_iter().enumerate().map(|(index, (line, row))| {
        let chunk = row.and_then(|row| {
            let mut fields = rows::object(row, "a row")?;
            let id = fields.label(&ID).ok_or_else(|| rows::missing("the chunk", ID[0]))?;
            let text = fields.text(key)?.or_else(|| fields.label(&TEXT));
            Ok(Passage::chunk(id, text.unwrap_or_default()))
        });
        chunk.map_err(|error| BadCase { id: index.to_string(), line, error })
    });
    Some(chunks.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_is_told_from_other_files_and_loses_no_row() {
        let expected = [Passage::chunk("a", "One; two."), Passage::chunk("7", "")];
        for (name, text) in [
            ("k.jsonl", "{\"id\": \"a\", \"page_content\": \"One; two.\"}\r\n\r\n{\"id\": 7, \"page_content\": null}"),
            ("k.JSON", r#"[{"_id": "a", "text": "One; two."}, {"_id": 7, "text": ""}]"#),
            ("k.csv", "\u{feff}ID;Text\r\na;\"One; two.\"\r\n7;\r\n"),
        ] {
            assert_eq!(parse_chunks(name, text).unwrap().unwrap(), expected, "{name}");
        }
        assert!(
            parse_chunks("k.txt", "id,text\na,b").is_none() && parse_chunks("k.json", r#"{"text": "b"}"#).is_none()
        );
        assert_eq!(parse_chunks("k.csv", "id,text\na,b\n,c").unwrap().unwrap_err().line, 3);
    }
}
