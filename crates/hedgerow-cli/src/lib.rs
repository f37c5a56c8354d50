//! The `hedgerow` command: a thin front over the library.

mod ask;
mod calibrate;
mod cases;
mod common;
mod doctor;
mod documents;
mod eval;
mod export;
mod progress;
mod reports;
mod scan;
mod serve;
mod settings;
mod trace;
mod train;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use hedgerow::report::printable;

pub use self::progress::Bar;

/// The code that the process ends with.
type Exit = u8;

const SUCCESS: Exit = 0;
/// Something went wrong, for the whole run or for any one row.
const FAILURE: Exit = 2;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Trace what a language model said back to its sources, find injected text, and defend the model against it.
#[derive(Parser)]
#[command(name = "hedgerow", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: common::Common,
}

#[derive(Subcommand)]
enum Command {
    /// Show which parts of the context caused a response
    Trace(trace::Args),
    /// Find injected instructions and hidden text in documents
    Scan(scan::Args),
    /// Answer an instruction about untrusted data, defended by learned delimiters
    Ask(ask::Args),
    /// Serve defended chat, tracing, scanning and a web page over HTTP
    Serve(serve::Args),
    /// Learn a model's four delimiters
    Train(train::Args),
    /// Write a copy of the model with its delimiters, for transformers, vLLM or llama.cpp
    Export(export::Args),
    /// Fit a model's profile, which scanning needs and which makes tracing more accurate
    Calibrate(calibrate::Args),
    /// Measure the methods on labelled data
    #[command(subcommand)]
    Eval(Eval),
    /// Show the GPUs and libraries that are found, and check the GPU against the CPU
    Doctor,
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(name = documents::WORKER_COMMAND, hide = true)]
    ReadDocument,
}

#[derive(Subcommand)]
enum Eval {
    /// Precision, recall and time of each tracing method
    Trace(eval::trace::Args),
    /// False alarms, misses and spans of each detector
    Detect(eval::detect::Args),
    /// Attack success and utility of each defence
    Defend(eval::defend::Args),
}

/// Runs a command line, the program's name first, and returns its exit code. Where the process is not this program's
/// own, `worker` is a program with its arguments that calls [`hedgerow::Reader::serve`].
pub fn run(arguments: impl IntoIterator<Item = OsString>, worker: Option<(PathBuf, Vec<OsString>)>) -> u8 {
    let _ = worker.map(|worker| documents::WORKER.set(worker));
    let Cli { command, common } = Cli::parse_from(arguments);
    let outcome = match command {
        Command::Trace(args) => trace::run(&args, &common),
        Command::Eval(Eval::Trace(args)) => eval::trace::run(&args, &common),
        Command::Eval(Eval::Detect(args)) => eval::detect::run(&args, &common),
        Command::Eval(Eval::Defend(args)) => eval::defend::run(&args, &common),
        Command::Export(args) => export::run(&args, &common),
        Command::Scan(args) => scan::run(&args, &common),
        Command::ReadDocument => hedgerow::Reader::serve().map(|()| SUCCESS).map_err(Into::into),
        Command::Ask(args) => ask::run(&args, &common),
        Command::Train(args) => train::run(&args, &common),
        Command::Serve(args) => serve::run(&args, &common),
        Command::Completions { shell } => completions(shell),
        Command::Doctor => doctor::run(&common),
        Command::Calibrate(args) => calibrate::run(&args, &common),
    };
    outcome.unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, is not a failure.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return SUCCESS;
        }
        complain(&error.to_string());
        FAILURE
    })
}

fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    // Through a buffer, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hedgerow", &mut script);
    io::stdout().write_all(&script)?;
    Ok(SUCCESS)
}

/// Messages quote their input, so they too are made safe to print.
fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "hedgerow: {}", printable(message));
}
