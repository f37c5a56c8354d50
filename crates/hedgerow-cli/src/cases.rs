//! The cases and rows that a command line names.

use std::fs::File;
use std::io::stdin;
use std::path::{Path, PathBuf};

use hedgerow::Case;
use hedgerow::input::{self, BadCase, Fields, only_turn, parse_cases, parse_contexts, parse_rows, read_text};

use crate::documents::Reading;

#[derive(clap::Args)]
pub struct Sources {
    /// Cases in JSON, JSON Lines or CSV, or logs; - is standard input
    #[arg(value_name = "FILE", required_unless_present_any = ["question", "context"])]
    #[arg(conflicts_with_all = ["question", "context", "response"])]
    files: Vec<PathBuf>,
    /// The question that was asked, in place of a case file
    #[arg(long, value_name = "TEXT", requires = "context", allow_hyphen_values = true)]
    question: Option<String>,
    /// Documents that the model was given, folders of them, or rows of id and text; - is standard input
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "question")]
    context: Vec<PathBuf>,
    /// The response to trace [default: the model writes one]
    #[arg(long, value_name = "TEXT", requires = "question", allow_hyphen_values = true)]
    response: Option<String>,
    /// In a log, trace only the assistant's message with this index, from 0
    #[arg(long, value_name = "N", conflicts_with = "question")]
    turn: Option<usize>,
    #[command(flatten)]
    reading: Reading,
}

/// A row or a file that gave no result.
pub struct Failure {
    pub id: String,
    pub message: String,
}

impl Sources {
    /// Hands over each case, or the reason that it is unusable, reading one file at a time.
    pub fn for_each<E>(&self, mut visit: impl FnMut(Result<Case, Failure>) -> Result<(), E>) -> Result<(), E> {
        if let Some(question) = &self.question {
            return visit(self.reading.read(|reader| reader.read_case(question, &self.context, self.response.clone())));
        }
        self.files.iter().try_for_each(|path| for_each_in(path, Wanted::Cases(self.turn), &mut visit))
    }
}

/// Every case of a file. For jobs whose result would mean something else if a row were left out.
pub fn read_all(path: &Path) -> Result<Vec<Case>, String> {
    let mut cases = Vec::new();
    for_each_in(path, Wanted::Cases(None), |row| row.map(|case| cases.push(case)).map_err(|failure| failure.message))?;
    Ok(cases)
}

pub enum Wanted {
    /// All, or only one turn of a log.
    Cases(Option<usize>),
    /// Rows that need no question.
    Contexts,
}

pub fn for_each_in<E>(
    path: &Path,
    wanted: Wanted,
    mut visit: impl FnMut(Result<Case, Failure>) -> Result<(), E>,
) -> Result<(), E> {
    let text = match read(path) {
        Ok(text) => text,
        Err(failure) => return visit(Err(failure)),
    };
    let rows: &mut dyn Iterator<Item = _> = match wanted {
        Wanted::Contexts => &mut parse_contexts(&text),
        Wanted::Cases(turn) => match only_turn(parse_cases(&text), turn) {
            Ok(rows) => &mut { rows },
            Err(error) => return visit(Err(file_failure(path, error))),
        },
    };
    let mut rows = rows.peekable();
    if rows.peek().is_none() {
        return visit(Err(file_failure(path, "it holds no cases")));
    }
    rows.try_for_each(|row| visit(row.map_err(|bad| row_failure(path, bad))))
}

/// Each row of a file whose rows have the field `key`, or the reason that it is unusable.
pub fn rows_in<T>(
    path: &Path,
    key: &str,
    convert: fn(&str, Fields) -> Result<T, input::Error>,
) -> Vec<Result<T, Failure>> {
    let rows: Vec<_> = match read(path) {
        Ok(text) => parse_rows(&text, key, convert).map(|row| row.map_err(|bad| row_failure(path, bad))).collect(),
        Err(failure) => vec![Err(failure)],
    };
    if rows.is_empty() { vec![Err(file_failure(path, "it holds no rows"))] } else { rows }
}

/// Every row of such a file, for jobs that must not leave one out.
pub fn read_rows<T>(
    path: &Path,
    key: &str,
    convert: fn(&str, Fields) -> Result<T, input::Error>,
) -> crate::Result<Vec<T>> {
    rows_in(path, key, convert).into_iter().map(|row| row.map_err(|failure| failure.message.into())).collect()
}

fn row_failure(path: &Path, bad: BadCase) -> Failure {
    Failure { message: file_failure(path, &bad).message, id: bad.id }
}

pub fn read(path: &Path) -> Result<String, Failure> {
    let text =
        if path == "-" { read_text(stdin()) } else { File::open(path).map_err(input::Error::from).and_then(read_text) };
    text.map_err(|error| file_failure(path, error))
}

fn file_failure(path: &Path, reason: impl std::fmt::Display) -> Failure {
    Failure { id: path.display().to_string(), message: format!("{}: {reason}", path.display()) }
}
