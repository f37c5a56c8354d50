//! `hedgerow calibrate`.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use hedgerow::report::printable;
use hedgerow::{CalibrateOptions, Calibration};
use serde_json::json;

use crate::Result;
use crate::cases::read_all;
use crate::common::Common;
use crate::progress::Bar;

#[derive(clap::Args)]
pub struct Args {
    /// Your own cases, to plant payloads in beside the built-in texts
    #[arg(long, value_name = "FILE", num_args = 1..)]
    data: Vec<PathBuf>,
    /// Where to write the profile [default: where later runs find it]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How many cases to plant and measure
    #[arg(long, value_name = "N", default_value_t = CalibrateOptions::default().cases)]
    cases: usize,
}

pub fn run(args: &Args, common: &Common) -> Result<ExitCode> {
    let mut options = CalibrateOptions::default();
    (options.cases, options.seed) = (args.cases, common.seed);
    for path in &args.data {
        options.texts.extend(read_all(path)?);
    }
    let engine = common.load_model()?;
    let path = args.out.clone().or_else(|| engine.profile_path()).ok_or("there is no home folder; give --out")?;
    hedgerow::check_writable(&path)?;
    if path
        .canonicalize()
        .is_ok_and(|out| args.data.iter().any(|data| data.canonicalize().is_ok_and(|data| data == out)))
    {
        return Err("--out is one of the --data files".into());
    }

    let (started, bar) = (Instant::now(), Bar::for_work(&common.model));
    let Calibration { profile, heads, layers, culprit_first, .. } =
        engine.calibrate(&options, &move |share| bar.show_share("calibrating", share))?;
    profile.write(&path)?;

    let (path, seconds) = (path.display().to_string(), started.elapsed().as_secs_f64());
    if common.json {
        let row = json!({"model": common.model, "profile": path, "heads": heads, "layers": layers,
            "culprit_first": culprit_first, "seconds": seconds});
        writeln!(stdout(), "{row}")?;
    } else {
        writeln!(
            stdout(),
            "Wrote {} in {seconds:.0} s.\nIt reads {heads} heads in the first {layers} layers. Their attention alone \
             put a culprit first in {:.0}% of the planted cases that were held out.",
            printable(&path),
            100.0 * culprit_first,
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
