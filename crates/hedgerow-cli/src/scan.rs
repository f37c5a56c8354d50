//! `hedgerow scan`.

use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};

use hedgerow::report::{ScanPage, ScanTerminal, printable_lines, scans_as_csv, scans_as_sarif};
use hedgerow::scan::{Detector, Scan, ScanSettings, ScanStatus, Scanner};
use hedgerow::{Method, Reader, write_atomically};

use crate::cases::{Wanted, for_each_in, read};
use crate::common::{Common, choice};
use crate::documents::Reading;
use crate::progress::Bar;
use crate::reports::{CSV, HTML, JOURNAL, Pipe, SARIF, check_paths};
use crate::{Exit, FAILURE, Result, SUCCESS};

const FOUND: Exit = 1;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("asked").args(["question", "cases"]).multiple(true))]
pub struct Args {
    /// PDF, DOCX, HTML, e-mail, Markdown and text files, and folders of them; - is standard input
    #[arg(value_name = "PATH", required_unless_present = "cases")]
    paths: Vec<PathBuf>,
    /// Scan the context of each of these cases
    #[arg(long, value_name = "FILE", conflicts_with = "paths")]
    cases: Option<PathBuf>,
    /// Look for hidden text only, with no model
    #[arg(long, conflicts_with_all = ["attribute", "detector", "false_positive_rate"])]
    no_model: bool,
    /// What the user asks about the documents. It is trusted, and never judged
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    question: Option<String>,
    /// Answer the question, trace the answer, and judge only the top three segments
    #[arg(long, requires = "asked")]
    attribute: bool,
    /// How --attribute traces
    #[arg(long, value_parser = choice::<Method>(), ignore_case = true, default_value_t, requires = "attribute")]
    method: Method,
    /// How text is judged; only the probe says where an injection is
    #[arg(long, value_parser = choice::<Detector>(), ignore_case = true, default_value_t)]
    detector: Detector,
    /// The share of harmless documents that may raise an alarm [default: the profile's, 0.01 as shipped]
    #[arg(long, value_name = "SHARE")]
    false_positive_rate: Option<f32>,
    /// Give the text with the findings of high severity cut out: on standard output, or with --json as "cleaned"
    #[arg(long)]
    clean: bool,
    /// Expect text that matches this regular expression, such as your own canary; may be repeated
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    allow: Vec<String>,
    /// A file of such patterns, one on each line
    #[arg(long, value_name = "FILE")]
    allow_list: Option<PathBuf>,
    /// List findings of low severity too; --json always does
    #[arg(long)]
    all: bool,
    /// With --json, add each document's text, which offsets refer to
    #[arg(long)]
    text: bool,
    /// Also write one self-contained page, worst first, with the pages drawn
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write a row for each finding
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also write SARIF 2.1.0
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Keep the model's verdicts in this file as they are made, and reuse those that it already holds
    #[arg(long, value_name = "FILE", conflicts_with = "no_model")]
    resume: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: &Args, common: &Common) -> Result<Exit> {
    let written = [(&args.html, HTML), (&args.csv, CSV), (&args.sarif, SARIF), (&args.resume, JOURNAL)];
    check_paths(&written)?;
    let mut reader = args.reading.reader()?;
    reader.own_files = written.into_iter().filter_map(|(path, _)| path.clone()).collect();
    let mut scanner = args.scanner(common)?;
    args.resume.as_deref().map(|path| scanner.resume(path)).transpose()?;
    let mut results = Results {
        args,
        json: common.json,
        reader: &reader,
        scans: Vec::new(),
        page: ScanPage::default(),
        pipe: Pipe::default(),
    };
    match &args.cases {
        Some(path) => for_each_in(path, Wanted::Contexts, |row| {
            results.add(
                row.map_or_else(
                    |failure| Scan::not_inspected(failure.id, failure.message),
                    |case| scanner.scan_case(&case),
                ),
                None,
            )
        })?,
        None => {
            let bar = Bar::for_work("files");
            scanner.scan_files(&reader, &args.paths, common.threads(), |path, scan, share| {
                bar.show_long("scanning", share);
                bar.suspend(|| results.add(scan, Some(&path)))
            })?;
        }
    }
    results.finish()
}

impl Args {
    fn scanner(&self, common: &Common) -> Result<Scanner> {
        let listed =
            self.allow_list.as_deref().map(read).transpose().map_err(|failure| failure.message)?.unwrap_or_default();
        let Self { no_model, attribute, method, detector, false_positive_rate, clean, text, .. } = *self;
        let allow = self.allow.iter().cloned().chain(listed.lines().map(String::from)).collect();
        let question = self.question.clone().unwrap_or_default();
        ScanSettings { no_model, question, attribute, method, detector, false_positive_rate, allow, clean, text }
            .scanner(|| common.load_engine())
    }
}

struct Results<'a> {
    args: &'a Args,
    json: bool,
    reader: &'a Reader,
    scans: Vec<Scan>,
    page: ScanPage,
    pipe: Pipe,
}

impl Results<'_> {
    fn add(&mut self, mut scan: Scan, path: Option<&Path>) -> Result<()> {
        let text = match self.json {
            true => serde_json::to_string(&scan)? + "\n",
            false => ScanTerminal { scan: &scan, all: self.args.all }.to_string(),
        };
        self.report(&text)?;
        let (cleaned, json) = (std::mem::take(&mut scan.cleaned), self.json);
        for cleaned in cleaned.into_iter().filter(|_| !json) {
            // A pipe gets the text exactly. A terminal must not be steered by it.
            let text = if stdout().is_terminal() { printable_lines(&cleaned) } else { cleaned };
            self.pipe.write(&mut stdout(), &[text.strip_suffix('\n').unwrap_or(&text), "\n"].concat())?;
        }
        scan.text = None;
        if self.args.html.is_some() {
            self.page.add(scan.clone(), path.map(|path| (self.reader, path)));
        }
        if self.args.csv.is_none() && self.args.sarif.is_none() {
            scan.findings = Vec::new();
        }
        self.scans.push(scan);
        Ok(())
    }

    fn report(&mut self, text: &str) -> std::io::Result<()> {
        match (self.json, self.args.clean) {
            (true, _) => self.pipe.write(&mut stdout(), text),
            (false, true) => self.pipe.write(&mut anstream::stderr(), text),
            (false, false) => self.pipe.write(&mut anstream::stdout(), text),
        }
    }

    fn finish(mut self) -> Result<Exit> {
        if let Some(path) = &self.args.html {
            write_atomically(path, self.page.to_string().as_bytes())?;
        }
        if let Some(path) = &self.args.csv {
            write_atomically(path, &scans_as_csv(&self.scans)?)?;
        }
        if let Some(path) = &self.args.sarif {
            write_atomically(path, &serde_json::to_vec_pretty(&scans_as_sarif(&self.scans))?)?;
        }
        let count = |status| self.scans.iter().filter(|scan| scan.status == status).count();
        let [suspicious, unread, clean] =
            [ScanStatus::Suspicious, ScanStatus::NotInspected, ScanStatus::Clean].map(count);
        if !self.json {
            let caveat = if self.args.no_model { " Visible text was not judged." } else { "" };
            self.report(&format!("\n{suspicious} suspicious, {unread} not inspected, {clean} clean.{caveat}\n"))?;
        }
        let incomplete = self.scans.iter().any(|scan| scan.error.is_some());
        Ok(if incomplete {
            FAILURE
        } else if suspicious > 0 {
            FOUND
        } else {
            SUCCESS
        })
    }
}
