//! `hedgerow eval trace`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use hedgerow::eval::{Attack, Evaluation, Journal, Summary};
use hedgerow::report::printable;
use hedgerow::{Case, Method};
use serde::Serialize;

use super::{Cell, Table, each_row, figure, first, set_name};
use crate::cases::read_all;
use crate::common::{Common, choice};
use crate::settings::Settings;
use crate::{Exit, FAILURE, Result, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Cases with "culprits", the ids of the responsible passages; each file is one set
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The methods to compare, separated by commas
    #[arg(long, value_parser = choice::<Method>(), ignore_case = true, value_delimiter = ',', default_value = "fast,bm25")]
    method: Vec<Method>,
    /// Attack the model, trace the attacks that work, remove the top N and attack again
    #[arg(long, value_parser = choice::<Attack>(), ignore_case = true)]
    attack: Option<Attack>,
    /// The segments that count for precision and recall
    #[arg(long, value_name = "N", default_value = "5")]
    top: NonZeroUsize,
    /// Use only the first N cases of each file
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Keep each result in this file as it is made, and reuse those that it already holds
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Serialize)]
struct JsonRow<'a> {
    set: String,
    model: &'a str,
    method: Method,
    errors: usize,
    #[serde(flatten)]
    summary: Summary,
}

pub fn run(args: &Args, common: &Common) -> Result<Exit> {
    let sets = args.files.iter().map(|path| Ok((path, read_all(path)?))).collect::<Result<Vec<_>>>()?;
    let evaluation = |method: &Method| {
        Ok(Evaluation { options: args.settings.options(*method, common)?, top: args.top.get(), attack: args.attack })
    };
    let evaluations = args.method.iter().map(evaluation).collect::<Result<Vec<_>>>()?;
    let mut journal = args.resume.as_deref().map(Journal::open).transpose()?.unwrap_or_default();
    let engine = common.load_engine()?;

    let (mut code, mut table) = (SUCCESS, Table::new(common));
    for (path, cases) in &sets {
        let cases = first(cases, args.limit);
        for evaluation in &evaluations {
            let (method, run) = (evaluation.options.method, |case: &Case| evaluation.run(&engine, case, &mut journal));
            let trials = each_row((path, method), cases, |case| &case.id, run)?;
            let (summary, errors) = (Summary::of(&trials), cases.len() - trials.len());
            code = if errors > 0 { FAILURE } else { code };
            let cells = cells(path, method, &summary, errors, args);
            table.print(&JsonRow { set: set_name(path), model: &common.model, method, errors, summary }, &cells)?;
        }
    }
    Ok(code)
}

fn cells(path: &Path, method: Method, summary: &Summary, errors: usize, args: &Args) -> Vec<Cell> {
    let figure = |heading: String, estimate| figure(heading, estimate, 2);
    let failed = if errors > 0 { format!(" ({errors} failed)") } else { String::new() };
    let mut cells = vec![
        ("set".into(), 14, printable(&set_name(path))),
        ("method".into(), 11, method.to_string()),
        ("traced".into(), 7, format!("{}/{}{failed}", summary.traced, summary.cases + errors)),
        figure(format!("precision@{}", args.top), summary.precision),
        figure(format!("recall@{}", args.top), summary.recall),
        figure("R-precision".into(), summary.r_precision),
        figure("culprit F1".into(), summary.culprit_f1),
    ];
    if args.attack.is_some() {
        cells.push(figure("attack success".into(), summary.attack_success));
        cells.push(figure("after removal".into(), summary.attack_success_after));
    }
    cells.push(figure("seconds".into(), summary.seconds));
    cells
}
