//! `hedgerow ask`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use hedgerow::Conversation;
use hedgerow::defend::{AskOptions, Defence, Delimiters, Reply, Sampling};
use hedgerow::input::{Block, Speaker, Turn};
use hedgerow::report::{printable, printable_lines};
use serde_json::json;

use crate::cases::{Failure, rows_in};
use crate::common::Common;
use crate::documents::Reading;
use crate::settings::Arithmetic;
use crate::{Exit, FAILURE, Result, SUCCESS, complain};

#[derive(clap::Args)]
pub struct Args {
    /// What the model is to do
    #[arg(long, value_name = "TEXT", required_unless_present = "cases", allow_hyphen_values = true)]
    instruction: Option<String>,
    /// Untrusted documents or folders of them, each file a data region of its own; - is standard input
    #[arg(long, value_name = "PATH", num_args = 1..)]
    data: Vec<PathBuf>,
    /// A system message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    /// Rows of instruction and input, or of messages, in JSON, JSON Lines or CSV; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["instruction", "data", "system"])]
    cases: Option<PathBuf>,
    /// Delimiters made by `train` [default: those installed or shipped for the model]
    #[arg(long, value_name = "FILE")]
    delimiters: Option<PathBuf>,
    /// Answer with no defence
    #[arg(long, conflicts_with = "delimiters")]
    undefended: bool,
    /// First cut out of the data what a scan finds in it
    #[arg(long)]
    clean: bool,
    /// The longest response
    #[arg(long, value_name = "N", default_value_t = AskOptions::default().max_tokens)]
    max_tokens: usize,
    /// Sample at this temperature; 0 takes the likeliest token
    #[arg(long, value_name = "T", default_value_t = Sampling::default().temperature)]
    temperature: f32,
    /// Sample from this many of the likeliest tokens; 0 means all
    #[arg(long, value_name = "K", default_value_t = Sampling::default().top_k)]
    top_k: usize,
    /// Sample from the fewest tokens that together have this probability
    #[arg(long, value_name = "P", default_value_t = Sampling::default().top_p)]
    top_p: f32,
    /// Whether bf16 products may be used, which is quicker on long data
    #[arg(long, value_enum, default_value = "full")]
    precision: Arithmetic,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: &Args, common: &Common) -> Result<Exit> {
    let options = args.options(common)?;
    let (mut conversations, mut printer) =
        (Vec::<Conversation>::new(), Printer { common, headed: args.cases.is_some(), open: false, failed: false });
    // For each row in order: its id, and why it is unusable if it is.
    let mut rows = Vec::new();
    for row in args.rows(&mut printer) {
        rows.push(row.map(|conversation| conversations.push_mut(conversation).id.clone()));
    }
    let mut rows = rows.into_iter();
    let mut skip_unusable = |printer: &mut Printer| -> Result<Option<String>> {
        for row in rows.by_ref() {
            match row {
                Ok(id) => return Ok(Some(id)),
                Err(failure) => printer.failure(&failure)?,
            }
        }
        Ok(None)
    };

    // Loaded late, so that unusable input is reported without a download.
    if let Some(mut id) = skip_unusable(&mut printer)? {
        let engine = if args.clean { common.load_engine()? } else { common.load_model()? };
        engine.ask_each(&conversations, &options, |reply| -> Result<()> {
            match reply {
                Reply::Text(text) => return printer.text(&id, text),
                Reply::Done(Err(error)) => {
                    printer.failure(&Failure { message: format!("row {id}: {error}"), id: id.clone() })?
                }
                Reply::Done(Ok(answer)) if common.json => writeln!(stdout(), "{}", serde_json::to_string(&answer)?)?,
                Reply::Done(Ok(answer)) => {
                    printer.text(&id, "\n")?;
                    answer.removed.iter().for_each(|text| complain(&format!("cut from the data: {text}")));
                    if !answer.finished {
                        complain(&format!("the response was stopped at {} tokens; see --max-tokens", answer.tokens));
                    }
                }
            }
            printer.open = false;
            id = skip_unusable(&mut printer)?.unwrap_or_default();
            Ok(())
        })?;
    }
    Ok(if printer.failed { FAILURE } else { SUCCESS })
}

impl Args {
    fn options(&self, common: &Common) -> Result<AskOptions> {
        let mut options = AskOptions::default();
        options.defence = match &self.delimiters {
            Some(path) => Some(Defence::Learned(Delimiters::read(path)?.into())),
            None => self.undefended.then_some(Defence::Undefended),
        };
        options.sampling =
            Sampling { temperature: self.temperature, top_k: self.top_k, top_p: self.top_p, seed: common.seed };
        (options.max_tokens, options.precision) = (self.max_tokens, self.precision.into());
        options.clean = self.clean;
        options.check()?;
        Ok(options)
    }

    fn rows(&self, printer: &mut Printer) -> Vec<std::result::Result<Conversation, Failure>> {
        if let Some(path) = &self.cases {
            return rows_in(path, "instruction", |id, mut fields| Conversation::from_row(id, &mut fields));
        }
        let conversation = self.reading.read(|reader| reader.read_all(&self.data)).map(|documents| {
            let data = documents.into_iter().map(|(id, document)| {
                document.unread.iter().for_each(|reason| complain(&format!("part of {id} was not read: {reason}")));
                printer.failed |= !document.unread.is_empty();
                document.text
            });
            let mut conversation = Conversation::task(self.instruction.clone().unwrap_or_default(), data);
            conversation
                .turns
                .splice(..0, self.system.iter().map(|text| Turn::new(Speaker::System, [Block::instruction(text)])));
            Conversation { id: "0".into(), ..conversation }
        });
        vec![conversation]
    }
}

struct Printer<'a> {
    common: &'a Common,
    /// Whether each response stands under its id.
    headed: bool,
    /// Whether the present response has begun.
    open: bool,
    failed: bool,
}

impl Printer<'_> {
    fn text(&mut self, id: &str, text: &str) -> Result<()> {
        if self.common.json {
            return Ok(());
        }
        let mut out = stdout().lock();
        if self.headed && !std::mem::replace(&mut self.open, true) {
            writeln!(out, "== {}", printable(id))?;
        }
        write!(out, "{}", printable_lines(text))?;
        Ok(out.flush()?)
    }

    fn failure(&mut self, Failure { id, message }: &Failure) -> Result<()> {
        self.failed = true;
        complain(message);
        if self.common.json {
            writeln!(stdout(), "{}", json!({"id": id, "status": "error", "error": message}))?;
        }
        Ok(())
    }
}
