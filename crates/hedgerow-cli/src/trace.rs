//! `hedgerow trace`.

use std::io::{Write, stdout};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use hedgerow::report::Terminal;
use hedgerow::{Method, Segmentation, Trace, TraceOptions, Unit};
use serde_json::json;

use crate::cases::{Failure, Sources};
use crate::common::{Common, choice};
use crate::progress::Bar;
use crate::{FAILURE, Result, complain};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// How segments are scored
    #[arg(long, value_parser = choice::<Method>(), ignore_case = true, default_value_t)]
    method: Method,
    /// Segments to show; --json always lists them all
    #[arg(long, value_name = "N", default_value = "5")]
    top: NonZeroUsize,
    /// Rank only, as attntrace and daa always do
    #[arg(long)]
    no_verify: bool,
    /// What a segment is
    #[arg(long, value_name = "UNIT", value_parser = choice::<Unit>(), ignore_case = true, default_value_t)]
    segment: Unit,
    /// The target length of a segment
    #[arg(long, value_name = "N", default_value_t = Segmentation::default().words)]
    segment_words: NonZeroUsize,
    /// Score a segment by this many of its strongest tokens
    #[arg(long, value_name = "K", default_value_t = TraceOptions::default().top_k)]
    top_k: usize,
    /// The share of the segments in each round of attntrace
    #[arg(long, value_name = "SHARE", default_value_t = TraceOptions::default().keep)]
    keep: f64,
    /// Rounds of attntrace
    #[arg(long, value_name = "N", default_value_t = TraceOptions::default().rounds)]
    rounds: usize,
    /// The longest response that the model may write
    #[arg(long, value_name = "N", default_value_t = TraceOptions::default().max_tokens)]
    max_tokens: usize,
}

impl Args {
    fn options(&self, common: &Common) -> Result<TraceOptions> {
        let mut options = TraceOptions::default();
        options.method = self.method;
        options.segmentation = Segmentation { unit: self.segment, words: self.segment_words };
        options.top_k = self.top_k;
        options.keep = self.keep;
        options.rounds = self.rounds;
        options.seed = common.seed;
        options.max_tokens = self.max_tokens;
        options.check()?;
        Ok(options)
    }
}

pub fn run(args: &Args, common: &Common) -> Result<ExitCode> {
    let options = args.options(common)?;
    let mut engine = None;
    let mut printer = Printer { args, common, printed: false, failed: false };
    args.sources.for_each(|row| -> Result<()> {
        let case = match row {
            Ok(case) => case,
            Err(failure) => return printer.failure(&failure),
        };
        // Loaded late, so that unusable input is reported without a download.
        let engine = match &mut engine {
            Some(engine) => engine,
            None => engine.insert(common.load_engine()?),
        };
        let bar = Bar::for_work(&case.id);
        let trace = engine.trace_with_progress(&case, &options, &move |progress| bar.show(progress));
        match trace {
            Ok(trace) => printer.trace(&trace),
            Err(error) => printer.failure(&Failure { message: format!("case {}: {error}", case.id), id: case.id }),
        }
    })?;
    Ok(if printer.failed { ExitCode::from(FAILURE) } else { ExitCode::SUCCESS })
}

struct Printer<'a> {
    args: &'a Args,
    common: &'a Common,
    printed: bool,
    failed: bool,
}

impl Printer<'_> {
    fn trace(&mut self, trace: &Trace) -> Result<()> {
        if self.common.json {
            return Ok(writeln!(stdout(), "{}", serde_json::to_string(trace)?)?);
        }
        let colour = AutoStream::choice(&stdout()) != ColorChoice::Never;
        let gap = if std::mem::replace(&mut self.printed, true) { "\n" } else { "" };
        Ok(write!(anstream::stdout(), "{gap}{}", Terminal { trace, top: self.args.top.get(), colour })?)
    }

    fn failure(&mut self, Failure { id, message }: &Failure) -> Result<()> {
        self.failed = true;
        complain(message);
        if self.common.json {
            let (model, method) = (&self.common.model, self.args.method);
            writeln!(
                stdout(),
                "{}",
                json!({"id": id, "model": model, "method": method, "status": "error", "error": message})
            )?;
        }
        Ok(())
    }
}
