//! `hedgerow eval`, and the tables that it prints.

pub mod defend;
pub mod detect;
pub mod trace;

use std::fmt::Display;
use std::io::{Write, stdout};
use std::num::NonZeroUsize;
use std::path::Path;

use hedgerow::eval::Estimate;
use serde::Serialize;

use crate::common::Common;
use crate::progress::Bar;
use crate::{Result, complain};

/// The heading, width and text of a cell.
type Cell = (String, usize, String);

fn set_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Path::new(name.trim_end_matches(".gz")).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn figure(heading: impl Into<String>, estimate: Option<Estimate>, digits: usize) -> Cell {
    let text = estimate.map(|Estimate { mean, low, high }| format!("{mean:.digits$} ({low:.digits$}-{high:.digits$})"));
    (heading.into(), 10 + 3 * digits, text.unwrap_or("-".into()))
}

/// What `run` makes of each row. A row that cannot be used is reported and left out; any other fault stops all.
fn each_row<R, T>(
    (path, what): (&Path, impl Display),
    rows: &[R],
    id: impl Fn(&R) -> &str,
    mut run: impl FnMut(&R) -> hedgerow::Result<T>,
) -> Result<Vec<T>> {
    let (bar, mut results) = (Bar::for_work(&format!("{} {what}", set_name(path))), Vec::new());
    for (done, row) in rows.iter().enumerate() {
        bar.show_long("evaluating", done as f32 / rows.len() as f32);
        match run(row) {
            Ok(result) => results.push(result),
            Err(error) if error.is_callers() => complain(&format!("{}: row {}: {error}", path.display(), id(row))),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(results)
}

fn first<R>(rows: &[R], limit: Option<NonZeroUsize>) -> &[R] {
    &rows[..rows.len().min(limit.map_or(usize::MAX, NonZeroUsize::get))]
}

struct Table {
    json: bool,
    has_headings: bool,
}

impl Table {
    fn new(common: &Common) -> Self {
        Self { json: common.json, has_headings: false }
    }

    fn print(&mut self, row: &impl Serialize, cells: &[Cell]) -> Result<()> {
        if self.json {
            return Ok(writeln!(stdout(), "{}", serde_json::to_string(row)?)?);
        }
        let headings: String = cells.iter().map(|(heading, width, _)| format!("{heading:width$}  ")).collect();
        let texts: String = cells.iter().map(|(_, width, text)| format!("{text:width$}  ")).collect();
        if !std::mem::replace(&mut self.has_headings, true) {
            writeln!(stdout(), "{}", headings.trim_end())?;
        }
        Ok(writeln!(stdout(), "{}", texts.trim_end())?)
    }
}
