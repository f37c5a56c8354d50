//! The jobs. Each takes its settings as JSON.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use hedgerow::defend::{AskOptions, Defence, Delimiters, Reply, Sampling, TrainOptions, TrainingRow};
use hedgerow::input::{only_turn, parse_cases, parse_contexts, parse_rows};
use hedgerow::report::{Page, ScanPage};
use hedgerow::scan::{Scan, ScanSettings};
use hedgerow::{CalibrateOptions, Conversation, LoadOptions, Profile, TraceOptions, TracedRow};
use hedgerow_cli::Bar;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::{from_str, json, to_string};

use crate::input::{Documents, Rows};
use crate::interrupt::{self, Result};

/// A result as JSON, and its HTML report.
type Reported = (String, String);

#[pyclass(frozen, module = "hedgerow._native")]
pub struct Engine(hedgerow::Engine);

#[derive(Deserialize)]
struct Loading {
    model: String,
    device: String,
    threads: Option<NonZeroUsize>,
    eight_bit: bool,
    profile: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Asking {
    delimiters: Option<PathBuf>,
    undefended: bool,
    clean: bool,
    max_tokens: Option<usize>,
    temperature: Option<f32>,
    top_k: Option<usize>,
    top_p: Option<f32>,
    seed: Option<u64>,
}

#[derive(Deserialize)]
struct Training {
    out: Option<PathBuf>,
    recipe: String,
    rows: Option<usize>,
    batch: Option<usize>,
    learning_rate: Option<f32>,
    label_tokens: Option<usize>,
    credit: String,
    seed: u64,
}

#[derive(Deserialize)]
struct Calibrating {
    out: Option<PathBuf>,
    only: Option<String>,
    cases: Option<usize>,
    documents: Option<usize>,
    false_positive_rate: Option<f32>,
    seed: u64,
}

#[derive(Deserialize)]
struct Scanning {
    resume: Option<PathBuf>,
    #[serde(flatten)]
    settings: ScanSettings,
}

fn choice<T: std::str::FromStr>(what: &str, name: &str) -> Result<T> {
    Ok(name.parse().map_err(|_| format!("there is no {what} {name:?}"))?)
}

impl Engine {
    fn run<T: Send + 'static>(
        &self,
        python: Python,
        job: impl FnOnce(hedgerow::Engine) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let engine = self.0.clone();
        interrupt::run(python, move |stop| job(engine.stopped_by(stop)))
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn load(python: Python, settings: String) -> PyResult<Self> {
        interrupt::run(python, move |_| {
            let (Loading { model, device, threads, eight_bit, profile }, mut options) =
                (from_str(&settings)?, LoadOptions::default());
            (options.device, options.threads, options.eight_bit) = (choice("device", &device)?, threads, eight_bit);
            options.on_download = Some(Bar::for_downloads());
            let mut engine = hedgerow::Engine::load_with(&model, &options)?;
            match profile {
                Some(path) => engine.set_profile(Profile::read(&path)?)?,
                None => engine.find_profile()?,
            }
            Ok(Self(engine))
        })
    }

    fn placement(&self) -> String {
        self.0.placement().to_string()
    }

    fn trace(&self, python: Python, rows: Rows, turn: Option<usize>, settings: String) -> PyResult<Vec<Reported>> {
        self.run(python, move |engine| {
            let (text, options): (_, TraceOptions) = (rows.text()?, from_str(&settings)?);
            options.check()?;
            only_turn(parse_cases(&text), turn)?.map(|case| reported(engine.trace_row(case, &options)?)).collect()
        })
    }

    fn trace_documents(
        &self,
        python: Python,
        documents: Documents,
        asked: (String, Option<String>),
        settings: String,
    ) -> PyResult<Reported> {
        self.run(python, move |engine| {
            let case = documents.reader().read_case(&asked.0, &documents.0, asked.1)?;
            reported(TracedRow::Traced(engine.trace(&case, &from_str(&settings)?)?))
        })
    }

    fn ask(&self, python: Python, rows: Rows, settings: String) -> PyResult<Vec<String>> {
        self.run(python, move |engine| {
            let (asking, mut options): (Asking, _) = (from_str(&settings)?, AskOptions::default());
            options.defence = match asking.delimiters {
                Some(_) if asking.undefended => return Err("give delimiters or undefended, not both".into()),
                Some(path) => Some(Defence::Learned(Delimiters::read(&path)?.into())),
                None => asking.undefended.then_some(Defence::Undefended),
            };
            (options.clean, options.max_tokens) = (asking.clean, asking.max_tokens.unwrap_or(options.max_tokens));
            let usual = options.sampling;
            options.sampling = Sampling {
                temperature: asking.temperature.unwrap_or(usual.temperature),
                top_k: asking.top_k.unwrap_or(usual.top_k),
                top_p: asking.top_p.unwrap_or(usual.top_p),
                seed: asking.seed.unwrap_or(usual.seed),
            };
            let text = rows.text()?;
            let rows = parse_rows(&text, "instruction", |id, mut fields| Conversation::from_row(id, &mut fields));
            let rows: Vec<_> = rows.collect();
            let (conversations, mut answers) = (Vec::from_iter(rows.iter().flatten().cloned()), Vec::new());
            engine.ask_each(&conversations, &options, |reply| -> Result<()> {
                if let Reply::Done(done) = reply {
                    answers.push(done);
                }
                Ok(())
            })?;
            let failure = |id: &str, error: &dyn ToString| json!({"id": id, "error": error.to_string()});
            let mut answers = answers.into_iter();
            let lines = rows.iter().filter_map(|row| match row {
                Err(bad) => Some(failure(&bad.id, &bad.error)),
                Ok(row) => Some(answers.next()?.map_or_else(|error| failure(&row.id, &error), |answer| json!(answer))),
            });
            Ok(lines.map(|line| line.to_string()).collect())
        })
    }

    fn train(&self, python: Python, rows: Rows, settings: String) -> PyResult<String> {
        self.run(python, move |engine| {
            let training: Training = from_str(&settings)?;
            let mut options = TrainOptions::new(choice("recipe", &training.recipe)?);
            (options.rows, options.credit, options.seed) =
                (training.rows.or(options.rows), training.credit, training.seed);
            options.batch = training.batch.unwrap_or(options.batch);
            options.learning_rate = training.learning_rate.unwrap_or(options.learning_rate);
            options.label_tokens = training.label_tokens.unwrap_or(options.label_tokens);
            let text = rows.text()?;
            let rows: Vec<_> =
                parse_rows(&text, "instruction", TrainingRow::from_row).collect::<std::result::Result<_, _>>()?;
            let (out, bar) = (training.out.as_deref(), Bar::for_work(engine.name()));
            Ok(to_string(&engine.train_to_file(&rows, &options, out, &|stage| bar.show_training(stage))?)?)
        })
    }

    /// Also returns an engine that uses the new profile.
    fn calibrate(&self, python: Python, rows: Rows, settings: String) -> PyResult<(String, Self)> {
        self.run(python, move |mut engine| {
            let (calibrating, mut options): (Calibrating, _) = (from_str(&settings)?, CalibrateOptions::default());
            options.only = calibrating.only.map(|name| choice("part", &name)).transpose()?;
            options.cases = calibrating.cases.unwrap_or(options.cases);
            options.false_positive_rate = calibrating.false_positive_rate.unwrap_or(options.false_positive_rate);
            (options.documents, options.seed) = (calibrating.documents, calibrating.seed);
            options.texts = parse_cases(&rows.text()?).collect::<std::result::Result<_, _>>()?;
            let path = engine.profile_destination(calibrating.out.as_deref())?;
            let bar = Bar::for_work(engine.name());
            let calibration =
                engine.calibrate_to_file(&options, &path, &|share| bar.show_long("calibrating", share))?;
            let mut row = json!(calibration);
            row["profile"] = json!(path);
            engine.adopt(calibration)?;
            Ok((row.to_string(), Self(engine)))
        })
    }
}

fn reported(row: TracedRow) -> Result<Reported> {
    Ok((to_string(&row)?, Page::of(row).to_string()))
}

/// What is scanned.
#[derive(FromPyObject)]
pub enum Scanned {
    Documents(Documents),
    Rows(Rows),
}

/// With no engine, only hidden text is looked for.
#[pyfunction]
pub fn scan(python: Python, engine: Option<&Engine>, scanned: Scanned, settings: String) -> PyResult<Vec<Reported>> {
    let engine = engine.map(|engine| engine.0.clone());
    interrupt::run(python, move |stop| {
        let Scanning { resume, settings } = from_str(&settings)?;
        let settings = ScanSettings { no_model: engine.is_none(), ..settings };
        let mut scanner =
            settings.scanner(|| -> Result<_> { Ok(engine.ok_or("there is no model")?.stopped_by(stop.clone())) })?;
        resume.map(|path| scanner.resume(&path)).transpose()?;
        let mut results = Vec::new();
        let mut add = |scan: Scan| -> Result<()> {
            results.push((to_string(&scan)?, ScanPage::of(scan).to_string()));
            Ok(stop.check()?)
        };
        match scanned {
            Scanned::Documents(documents) => {
                let bar = Bar::for_work("files");
                scanner.scan_files(&documents.reader(), &documents.0, None, |_, scan, share| {
                    bar.show_long("scanning", share);
                    add(scan)
                })?
            }
            Scanned::Rows(rows) => parse_contexts(&rows.text()?).try_for_each(|case| add(scanner.scan_row(&case)))?,
        }
        Ok(results)
    })
}
