//! `hedgerow train`.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Instant;

use hedgerow::defend::{ALPACA_CREDIT, Placement, Recipe, TrainOptions, Trained, TrainingRow, cleaned_alpaca};
use hedgerow::report::printable;
use serde_json::json;

use crate::cases::read_rows;
use crate::common::{Common, choice};
use crate::progress::Bar;
use crate::settings::Arithmetic;
use crate::{Exit, Result, SUCCESS, complain};

#[derive(clap::Args)]
pub struct Args {
    /// Rows of instruction and input, in JSON, JSON Lines or CSV, gzipped or not [default: Cleaned Alpaca, from the hub]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    data: Vec<PathBuf>,
    /// Where to write the delimiters [default: where later runs find them]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// What to train on, and towards what
    #[arg(long, value_parser = choice::<Recipe>(), ignore_case = true, default_value_t)]
    recipe: Recipe,
    /// Examples to train on [default: 4000; for paper, each row once]
    #[arg(long, value_name = "N")]
    rows: Option<usize>,
    /// Whose data this is, to be kept in the file [default: the names of the data files]
    #[arg(long, value_name = "TEXT")]
    credit: Option<String>,
    /// Where labels are kept for later runs [default: OUT.labels.jsonl]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
struct Settings {
    /// Ablation: put all four tokens before the instruction
    #[arg(long, requires = "out")]
    prefix: bool,
    /// Ablation: leave the preference term out of the paper's loss
    #[arg(long)]
    no_preference: bool,
    /// The first learning rate [default: 0.1]
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f32>,
    /// Examples for each step [default: 4; for paper, 16]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// The most tokens of a prompt and its label [default: 1024]
    #[arg(long, value_name = "N")]
    max_length: Option<usize>,
    /// The most tokens of a label [default: 32; for paper, 1024]
    #[arg(long, value_name = "N")]
    label_tokens: Option<usize>,
    /// Whether bf16 products may be used
    #[arg(long, value_enum, default_value = "half")]
    precision: Arithmetic,
}

pub fn run(args: &Args, common: &Common) -> Result<Exit> {
    let mut options = args.options(common)?;
    let (rows, credit) = args.read_data()?;
    options.credit = args.credit.clone().unwrap_or(credit);
    let engine = common.load_model()?;
    options.labels.clone_from(&args.labels);
    let (started, bar) = (Instant::now(), Bar::for_work(&common.model));
    let training =
        engine.train_to_file(&rows, &options, args.out.as_deref(), &move |stage| bar.show_training(stage))?;

    let Trained { rows, too_long, .. } = training;
    let [out, plot] = [&training.delimiters, &training.plot].map(|path| path.display().to_string());
    let seconds = started.elapsed().as_secs_f64();
    if common.json {
        let mut row = serde_json::to_value(&training)?;
        (row["model"], row["recipe"], row["seconds"]) = (json!(common.model), json!(args.recipe), json!(seconds));
        writeln!(stdout(), "{row}")?;
    } else {
        writeln!(stdout(), "Wrote {} from {rows} examples in {seconds:.0} s.", printable(&out))?;
        if args.out.is_none() {
            writeln!(stdout(), "This model now uses them. To undo that, delete the file.")?;
        }
        if too_long > 0 {
            writeln!(stdout(), "{too_long} more were left out for being too long.")?;
        }
        writeln!(
            stdout(),
            "The losses are plotted in {}. Measure the defence with `hedgerow eval defend`.",
            printable(&plot)
        )?;
    }
    Ok(SUCCESS)
}

impl Args {
    fn options(&self, common: &Common) -> Result<TrainOptions> {
        let (settings, mut options) = (&self.settings, TrainOptions::new(self.recipe));
        if settings.no_preference && self.recipe != Recipe::Paper {
            return Err("only --recipe paper has a preference term to leave out".into());
        }
        options.rows = self.rows.or(options.rows);
        options.placement = if settings.prefix { Placement::Prefix } else { options.placement };
        options.preference = if settings.no_preference { 0.0 } else { options.preference };
        options.learning_rate = settings.learning_rate.unwrap_or(options.learning_rate);
        options.batch = settings.batch.unwrap_or(options.batch);
        options.max_length = settings.max_length.unwrap_or(options.max_length);
        options.label_tokens = settings.label_tokens.unwrap_or(options.label_tokens);
        (options.precision, options.seed) = (settings.precision.into(), common.seed);
        options.check()?;
        Ok(options)
    }

    /// The rows, and whose they are.
    fn read_data(&self) -> Result<(Vec<TrainingRow>, String)> {
        if self.data.is_empty() {
            let path =
                cleaned_alpaca(Some(&Bar::for_downloads())).map_err(|error| format!("{error}; or give --data"))?;
            complain(&format!("training on {ALPACA_CREDIT}"));
            return Ok((read_rows(&path, "instruction", TrainingRow::from_row)?, ALPACA_CREDIT.into()));
        }
        let files = self.data.iter().map(|path| read_rows(path, "instruction", TrainingRow::from_row));
        let names: Vec<_> =
            self.data.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy()).collect();
        Ok((files.collect::<Result<Vec<_>>>()?.concat(), names.join(", ")))
    }
}
