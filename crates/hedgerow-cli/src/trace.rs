//! `hedgerow trace`.

use std::io::{Write, stdout};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anstream::{AutoStream, ColorChoice};
use hedgerow::report::{Page, Terminal, incident};
use hedgerow::{Method, Trace, Untraced, write_atomically};
use serde_json::json;

use crate::cases::{Failure, Sources};
use crate::common::{Common, choice};
use crate::progress::Bar;
use crate::reports::{self, Pipe};
use crate::settings::Settings;
use crate::{Exit, FAILURE, Result, SUCCESS, complain};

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
    /// Also write one self-contained page with a heat map of each case
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Trace only this part of the response
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    span: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: &Args, common: &Common) -> Result<Exit> {
    let mut options = args.settings.options(args.method, common)?;
    options.span.clone_from(&args.span);
    reports::check_paths(&[(&args.html, reports::HTML)])?;
    let mut engine = None;
    let page = args.html.as_ref().map(|_| Page::default());
    let mut printer =
        Printer { args, common, printed: 0, failed: false, page, incidents: Vec::new(), pipe: Pipe::default() };
    let outcome = args.sources.for_each(|row| -> Result<()> {
        let case = match row {
            Ok(case) => case,
            Err(failure) => return printer.failure(&failure, None),
        };
        // Loaded late, so that unusable input is reported without a download.
        let engine = match &mut engine {
            Some(engine) => engine,
            None => engine.insert(common.load_engine()?),
        };
        let bar = Bar::for_work(&case.id);
        let trace = engine.trace_with_progress(&case, &options, &move |progress| bar.show(progress));
        match trace {
            Ok(trace) => printer.trace(trace),
            Err(error) => {
                let turn = case.turn.map(|turn| format!(", turn {turn}")).unwrap_or_default();
                printer
                    .failure(&Failure { message: format!("case {}{turn}: {error}", case.id), id: case.id }, case.turn)
            }
        }
    });
    let outcome = outcome.and_then(|()| printer.sum_up());
    // Whatever stopped the run, the page keeps what was finished, and says that it is not all.
    if let Some((path, mut page)) =
        args.html.as_deref().zip(printer.page.filter(|page| outcome.is_ok() || !page.traces.is_empty()))
    {
        page.errors.extend(outcome.as_ref().err().map(|error| format!("The run stopped early: {error}")));
        write_atomically(path, page.to_string().as_bytes())?;
    }
    outcome?;
    Ok(if printer.failed { FAILURE } else { SUCCESS })
}

struct Printer<'a> {
    args: &'a Args,
    common: &'a Common,
    printed: usize,
    failed: bool,
    page: Option<Page>,
    incidents: Vec<String>,
    pipe: Pipe,
}

impl Printer<'_> {
    fn trace(&mut self, trace: Trace) -> Result<()> {
        let printed = self.print(&trace);
        if let Some(page) = &mut self.page {
            page.traces.push(trace);
        }
        printed
    }

    fn print(&mut self, trace: &Trace) -> Result<()> {
        if self.common.json {
            return self.write(&mut stdout(), &(serde_json::to_string(trace)? + "\n"));
        }
        let colour = AutoStream::choice(&stdout()) != ColorChoice::Never;
        let gap = if self.printed > 0 { "\n" } else { "" };
        self.printed += 1;
        self.incidents.extend(incident(trace));
        self.write(&mut anstream::stdout(), &format!("{gap}{}", Terminal { trace, top: self.args.top.get(), colour }))
    }

    fn sum_up(&mut self) -> Result<()> {
        if self.printed < 2 || self.incidents.is_empty() {
            return Ok(());
        }
        let lines: String = self.incidents.iter().map(|line| format!("  {line}\n")).collect();
        self.write(&mut stdout(), &format!("\nOf {} responses:\n{lines}", self.printed))
    }

    /// A closed pipe ends the run, unless a page is still wanted.
    fn write(&mut self, out: &mut dyn Write, text: &str) -> Result<()> {
        Ok(if self.page.is_some() { self.pipe.write(out, text) } else { out.write_all(text.as_bytes()) }?)
    }

    fn failure(&mut self, Failure { id, message }: &Failure, turn: Option<usize>) -> Result<()> {
        self.failed = true;
        complain(message);
        if let Some(page) = &mut self.page {
            page.errors.push(message.clone());
        }
        if self.common.json {
            let (id, model, error) = (id.clone(), self.common.model.clone(), message.clone());
            let row = json!(Untraced { id, turn, model, method: self.args.method, error });
            self.write(&mut stdout(), &format!("{row}\n"))?;
        }
        Ok(())
    }
}
