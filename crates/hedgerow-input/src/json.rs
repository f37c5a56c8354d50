//! Cases from JSON: one object, an array of them, or JSON Lines.

use serde_json::{Deserializer, Map, Value};

use crate::{Case, Error, Passage};

/// A row that is not a usable case.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {error}")]
pub struct BadCase {
    /// Its id if it has one, and otherwise its index.
    pub id: String,
    /// The line on which its JSON starts, from 1.
    pub line: usize,
    /// What is wrong.
    pub error: Error,
}

/// Every case in `text`, in order. A bad row costs that row alone. Cases with no id are named by their index.
pub fn parse_cases(text: &str) -> impl Iterator<Item = Result<Case, BadCase>> {
    let rows = Values { rest: text, line: 1 }.flat_map(|(line, value)| match value {
        Ok(Value::Array(rows)) => rows.into_iter().map(|row| (line, Ok(row))).collect(),
        row => vec![(line, row)],
    });
    rows.enumerate().map(|(index, (line, row))| {
        let mut id = index.to_string();
        row.and_then(|row| case(row, &mut id)).map_err(|error| BadCase { id, line, error })
    })
}

/// Top-level JSON values with their lines.
struct Values<'a> {
    rest: &'a str,
    line: usize,
}

impl Values<'_> {
    fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(bytes);
        self.line += passed.matches('\n').count();
        self.rest = rest;
    }
}

impl Iterator for Values<'_> {
    type Item = (usize, Result<Value, Error>);

    fn next(&mut self) -> Option<Self::Item> {
        // Files that were joined keep their byte order marks.
        let start = self.rest.find(|letter: char| !letter.is_whitespace() && letter != '\u{feff}')?;
        self.advance(start);
        let line = self.line;
        let mut stream = Deserializer::from_str(self.rest).into_iter();
        let value = stream.next()?;
        let error = match value {
            Ok(value) => {
                self.advance(stream.byte_offset());
                return Some((line, Ok(value)));
            }
            Err(error) => error,
        };
        // Only a row of JSON Lines starts in the first column, so a broken indented file gives one error.
        let starts_row = |(at, _): &(usize, &str)| self.rest[at + 1..].starts_with(['{', '\u{feff}']);
        let next_row = self.rest.match_indices(['\n', '\r']).find(starts_row).map_or(self.rest.len(), |(at, _)| at);
        let last_line = line + self.rest[..next_row].trim_end().matches('\n').count();
        self.advance(next_row);
        Some((line, Err(syntax_error(&error, line, last_line))))
    }
}

fn syntax_error(error: &serde_json::Error, first_line: usize, last_line: usize) -> Error {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let line = first_line + error.line().saturating_sub(1);
    let skipped = if last_line > first_line {
        format!("; lines {first_line} to {last_line} were skipped")
    } else {
        String::new()
    };
    Error::Invalid(format!("not valid JSON: {cause} at line {line}, column {}{skipped}", error.column()))
}

fn case(row: Value, id: &mut String) -> Result<Case, Error> {
    let Value::Object(mut fields) = row else {
        return Err(Error::Invalid("a case must be an object with a question and a context".into()));
    };
    if let Some(given) = take_text(&mut fields, "id")? {
        *id = given;
    }
    let question = take_text(&mut fields, "question")?.ok_or_else(|| missing("the case", "question"))?;
    let context = match take(&mut fields, "context")?.ok_or_else(|| missing("the case", "context"))? {
        Value::String(text) => vec![Passage::document("0", text)],
        Value::Array(items) => items.into_iter().enumerate().map(passage).collect::<Result<_, _>>()?,
        _ => return Err(Error::Invalid("\"context\" must be a string or a list".into())),
    };
    let ids = |list: Value| list.as_array()?.iter().cloned().map(text).collect();
    let culprits = take(&mut fields, "culprits")?.and_then(ids);
    let case = Case { id: id.clone(), question, context, response: take_text(&mut fields, "response")?, culprits };
    case.check()?;
    Ok(case)
}

fn passage((index, item): (usize, Value)) -> Result<Passage, Error> {
    let owner = format!("item {index} of the context");
    let (id, text) = match item {
        Value::String(text) => (None, Some(text)),
        Value::Object(mut fields) => (take_text(&mut fields, "id")?, take_text(&mut fields, "text")?),
        _ => return Err(Error::Invalid(format!("{owner} must be a string, or an object with \"text\""))),
    };
    Ok(Passage::chunk(id.unwrap_or_else(|| index.to_string()), text.ok_or_else(|| missing(&owner, "text"))?))
}

/// Ignores letter case and padding: a "Response" taken for an unknown field would have the wrong response traced.
fn take(fields: &mut Map<String, Value>, name: &str) -> Result<Option<Value>, Error> {
    let mut matches = fields.iter_mut().filter(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    match (matches.next(), matches.next()) {
        (Some((first, _)), Some((second, _))) => {
            Err(Error::Invalid(format!("both {first:?} and {second:?} are given")))
        }
        (only, _) => Ok(only.map(|(_, value)| value.take()).filter(|value| !value.is_null())),
    }
}

fn take_text(fields: &mut Map<String, Value>, name: &str) -> Result<Option<String>, Error> {
    let value = take(fields, name)?;
    value.map(|value| text(value).ok_or_else(|| Error::Invalid(format!("{name:?} must be a string")))).transpose()
}

/// Numbers count as text, since spreadsheets and data frames export ids and answers such as 1969 that way.
fn text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn missing(owner: &str, field: &str) -> Error {
    Error::Invalid(format!("{owner} has no {field:?}"))
}
