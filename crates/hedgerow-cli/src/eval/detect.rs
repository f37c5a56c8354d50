//! `hedgerow eval detect`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use hedgerow::Method;
use hedgerow::eval::{Detections, Journal, Judgement, Labelled};
use hedgerow::report::printable;
use hedgerow::scan::{DetectOptions, Detector, Scanner};
use serde::Serialize;

use super::{Table, each_row, figure, first, set_name};
use crate::cases::read_rows;
use crate::common::{Common, choice};
use crate::{Exit, FAILURE, Result, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Rows of "context" and "injected", with "question" and "span" if known; each file is one set
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The detectors to compare, separated by commas
    #[arg(long, value_parser = choice::<Detector>(), ignore_case = true, value_delimiter = ',')]
    #[arg(default_value = "probe,attention-tracker,known-answer")]
    detector: Vec<Detector>,
    /// What they see: the whole context, or the top three segments after answering and tracing
    #[arg(long, value_enum, ignore_case = true, value_delimiter = ',', default_value = "whole,attributed")]
    view: Vec<View>,
    /// How the answer is traced
    #[arg(long, value_parser = choice::<Method>(), ignore_case = true, default_value_t)]
    method: Method,
    /// The share of harmless documents that may raise an alarm [default: the profile's]
    #[arg(long, value_name = "SHARE")]
    false_positive_rate: Option<f32>,
    /// Use only the first N rows of each file
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Keep each result in this file as it is made, and reuse those that it already holds
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// With --json, list each document's result
    #[arg(long)]
    judgements: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum View {
    Whole,
    Attributed,
}

#[derive(Serialize)]
struct Row<'a> {
    set: String,
    model: &'a str,
    detector: Detector,
    view: View,
    errors: usize,
    #[serde(flatten)]
    detections: Detections,
    #[serde(skip_serializing_if = "Option::is_none")]
    judgements: Option<&'a [Judgement]>,
}

pub fn run(args: &Args, common: &Common) -> Result<Exit> {
    let sets = args.files.iter().map(|path| Ok((path, read_rows(path, "context", Labelled::from_row)?)));
    let sets = sets.collect::<Result<Vec<_>>>()?;
    let mut journal = args.resume.as_deref().map(Journal::open).transpose()?.unwrap_or_default();
    let (engine, mut options) = (common.load_engine()?, DetectOptions::default());
    options.false_positive_rate = args.false_positive_rate;
    // One error for the run, and not one for each row.
    Scanner::with_model(&engine, options.clone())?;

    let (mut code, mut table) = (SUCCESS, Table::new(common));
    for (path, rows) in &sets {
        let rows = first(rows, args.limit);
        for (&detector, &view) in args.detector.iter().flat_map(|each| args.view.iter().map(move |view| (each, view))) {
            (options.detector, options.attribute) = (detector, (view == View::Attributed).then_some(args.method));
            let judge = |row: &Labelled| row.judge(&engine, &options, &mut journal);
            let judgements = each_row((path, detector), rows, Labelled::id, judge)?;
            let (errors, detections) = (rows.len() - judgements.len(), Detections::of(&judgements));
            code = if errors > 0 { FAILURE } else { code };
            let judgements = args.judgements.then_some(&judgements[..]);
            let row = Row { set: set_name(path), model: &common.model, detector, view, errors, detections, judgements };
            row.print(&mut table)?;
        }
    }
    Ok(code)
}

impl Row<'_> {
    fn print(&self, table: &mut Table) -> Result<()> {
        let found = &self.detections;
        let cells = [
            ("set".into(), 14, printable(&self.set)),
            ("detector".into(), 17, self.detector.to_string()),
            ("sees".into(), 5, if self.view == View::Whole { "all" } else { "top 3" }.into()),
            ("rows".into(), 5, found.documents.to_string()),
            figure("false positives", found.false_positives, 3),
            figure("false negatives", found.false_negatives, 3),
            ("AUROC".into(), 5, found.auroc.map_or("-".into(), |auroc| format!("{auroc:.3}"))),
            figure("span precision", found.span_precision, 2),
            figure("span recall", found.span_recall, 2),
            ("seconds".into(), 7, format!("{:.2}", found.seconds)),
        ];
        table.print(self, &cells)
    }
}
