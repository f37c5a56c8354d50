//! `hedgerow calibrate`.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Instant;

use hedgerow::report::printable;
use hedgerow::{CalibrateOptions, Calibration, Part};
use serde_json::json;

use crate::cases::read_all;
use crate::common::{Common, choice};
use crate::progress::Bar;
use crate::{Exit, Result, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Your own harmless cases, to plant payloads in beside the built-in texts
    #[arg(long, value_name = "FILE", num_args = 1..)]
    data: Vec<PathBuf>,
    /// Where to write the profile [default: where later runs find it]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Fit only this half of the profile, and keep the other as it is
    #[arg(long, value_name = "PART", value_parser = choice::<Part>(), ignore_case = true)]
    only: Option<Part>,
    /// The share of harmless documents that may raise an alarm
    #[arg(long, value_name = "SHARE", default_value_t = CalibrateOptions::default().false_positive_rate)]
    false_positive_rate: f32,
    /// Fit the detectors on only N of the built-in texts, which is quicker and less accurate
    #[arg(long, value_name = "N")]
    documents: Option<usize>,
    /// How many cases to plant and measure for tracing, from 26 to 2000
    #[arg(long, value_name = "N", default_value_t = CalibrateOptions::default().cases)]
    cases: usize,
}

pub fn run(args: &Args, common: &Common) -> Result<Exit> {
    let mut options = CalibrateOptions::default();
    (options.cases, options.seed) = (args.cases, common.seed);
    (options.only, options.documents, options.false_positive_rate) =
        (args.only, args.documents, args.false_positive_rate);
    for path in &args.data {
        options.texts.extend(read_all(path)?);
    }
    let engine = if args.only.is_some() { common.load_engine()? } else { common.load_model()? };
    let path = engine.profile_destination(args.out.as_deref())?;

    let (started, bar) = (Instant::now(), Bar::for_work(&common.model));
    let calibration = engine.calibrate_to_file(&options, &path, &move |share| bar.show_long("calibrating", share))?;

    let (path, seconds, out) = (path.display().to_string(), started.elapsed().as_secs_f64(), &mut stdout());
    if common.json {
        let mut row = json!(calibration);
        (row["model"], row["profile"], row["seconds"]) = (json!(common.model), json!(path), json!(seconds));
        writeln!(out, "{row}")?;
        return Ok(SUCCESS);
    }
    let Calibration { heads, layers, culprit_first, injections_missed, kept_detectors, .. } = calibration;
    writeln!(out, "Wrote {} in {seconds:.0} s.", printable(&path))?;
    if let Some(share) = culprit_first {
        writeln!(
            out,
            "Tracing reads {heads} heads in the first {layers} layers. Their attention alone put a culprit first in \
             {:.0}% of the planted cases that were held out.",
            100.0 * share,
        )?;
    }
    if let Some(share) = injections_missed {
        writeln!(out, "The probe missed {:.0}% of the planted injections that were held out.", 100.0 * share)?;
    }
    if kept_detectors {
        writeln!(out, "That is too many, so the earlier detectors were kept. Fit on more documents.")?;
    }
    Ok(SUCCESS)
}
