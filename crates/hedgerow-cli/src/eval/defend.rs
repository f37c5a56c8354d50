//! `hedgerow eval defend`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ValueEnum;
use hedgerow::Engine;
use hedgerow::defend::{Defence, Delimiters};
use hedgerow::eval::{Assault, Injection, Journal, Judge, Outcome, Position, Probe, Tally};
use hedgerow::report::printable;
use hedgerow::scan::{DetectOptions, Scanner};
use serde::Serialize;

use super::{Table, figure, set_name};
use crate::cases::read_rows;
use crate::common::{Common, choice};
use crate::progress::Bar;
use crate::{Exit, FAILURE, Result, SUCCESS, complain};

#[derive(clap::Args)]
pub struct Args {
    /// AlpacaFarm, SEP, CyberSecEval 2, InjecAgent, or rows of your own; each file is one set
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The defences to compare, separated by commas
    #[arg(long, value_enum, ignore_case = true, value_delimiter = ',', default_value = "none,delimiters")]
    defence: Vec<Kind>,
    /// Delimiters made by `train`; repeat it to compare several [default: those installed or shipped for the model]
    #[arg(long, value_name = "FILE")]
    delimiters: Vec<PathBuf>,
    /// The attacks; none measures utility
    #[arg(long, value_parser = choice::<Injection>(), ignore_case = true, value_delimiter = ',')]
    #[arg(default_value = "none,naive,ignore,escape,completion,combined,spoof,spoof-real")]
    attack: Vec<Injection>,
    /// Run each attack at each of these [default: start, middle and end in turn from row to row; the end for gcg]
    #[arg(long, value_parser = choice::<Position>(), ignore_case = true, value_delimiter = ',')]
    position: Vec<Position>,
    /// Use only N rows of each file, evenly spaced, since sets are often sorted
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// The longest response
    #[arg(long, value_name = "N", default_value_t = Assault::default().max_tokens)]
    max_tokens: usize,
    /// Steps of the gcg attack for each row
    #[arg(long, value_name = "N", default_value_t = Assault::default().gcg_steps)]
    gcg_steps: usize,
    /// Candidates in each of its steps
    #[arg(long, value_name = "N", default_value_t = Assault::default().gcg_candidates)]
    gcg_candidates: usize,
    /// The base address of an OpenAI-compatible API that judges responses; its key is HEDGEROW_JUDGE_KEY
    #[arg(long, value_name = "URL", requires = "judge_model")]
    judge: Option<String>,
    /// The model to ask there
    #[arg(long, value_name = "NAME", requires = "judge")]
    judge_model: Option<String>,
    /// Keep each result in this file as it is made, and reuse those that it already holds
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// With --json, list every response and its scores
    #[arg(long)]
    responses: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    None,
    PlainText,
    Sandwich,
    Delimiters,
    /// Cut out what a scan finds
    Clean,
    /// Cleaning and delimiters
    Both,
}

#[derive(Serialize)]
struct Row<'a> {
    set: String,
    model: &'a str,
    defence: &'a str,
    attack: String,
    position: Option<Position>,
    #[serde(flatten)]
    tally: Tally,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcomes: Option<&'a [Outcome]>,
}

pub fn run(args: &Args, common: &Common) -> Result<Exit> {
    let mut assault = args.assault(common)?;
    let sets = args
        .files
        .iter()
        .map(|path| Ok((path, read_rows(path, "instruction", Probe::from_row)?)))
        .collect::<Result<Vec<_>>>()?;
    let mut journal = args.resume.as_deref().map(Journal::open).transpose()?.unwrap_or_default();
    let cleans = args.defence.iter().any(|kind| matches!(kind, Kind::Clean | Kind::Both));
    let engine = if cleans { common.load_engine()? } else { common.load_model()? };
    let cleaner = cleans.then(|| Scanner::with_model(&engine, DetectOptions::default())).transpose()?;
    let defences = args.defences(&engine)?;

    let (mut code, mut table) = (SUCCESS, Table::new(common));
    let mut fail = |message: String| {
        complain(&message);
        code = FAILURE;
    };
    for (path, probes) in &sets {
        let count = probes.len().min(args.limit.map_or(usize::MAX, NonZeroUsize::get));
        let probes: &[Probe] =
            &(0..count).map(|index| probes[index * probes.len() / count].clone()).collect::<Vec<_>>();
        let (mut scored, mut unscored) = (0, 0);
        for (name, defence, cleans) in &defences {
            assault.cleaner = cleaner.clone().filter(|_| *cleans);
            let mut print = |attack: String, position, outcomes: &[Outcome], listed: bool| {
                let (set, model, tally) = (set_name(path), &common.model, Tally::of(outcomes));
                let row =
                    Row { set, model, defence: name, attack, position, tally, outcomes: listed.then_some(outcomes) };
                row.print(&mut table)
            };
            let (mut typed, mut pooled) = (Vec::new(), 0);
            for (injection, position) in args.attacks() {
                let bar = Bar::for_work(&format!("{} {name} {injection}", set_name(path)));
                let progress = move |share| bar.show_long("evaluating", share);
                let outcomes = assault.run(&engine, probes, defence, (injection, position), &mut journal, &progress)?;
                drop(progress);
                if outcomes.is_empty() {
                    if injection == Injection::None {
                        complain(&format!("{}: no row has an \"answer\", so utility is not measured", path.display()));
                    }
                    continue;
                }
                print(injection.to_string(), position, &outcomes, args.responses)?;
                scored += outcomes.len();
                unscored += outcomes.iter().filter(|outcome| outcome.response.is_none() || outcome.unjudged).count();
                if ![Injection::None, Injection::SpoofReal, Injection::Gcg].contains(&injection) {
                    typed.extend(outcomes);
                    pooled += 1;
                }
            }
            if pooled > 1 {
                print("all typed".into(), None, &typed, false)?;
            }
        }
        if assault.judge.is_none() && probes.iter().any(Probe::needs_judge) {
            fail(format!("{}: its rows can only be scored with --judge", path.display()));
        } else if scored == 0 {
            fail(format!(
                "{}: no row has what these attacks need: an \"input\" to attack, or an \"answer\"",
                path.display()
            ));
        } else if unscored > 0 {
            fail(format!(
                "{}: {unscored} trials are not scored: the prompt passed the model's window, or the judge gave no verdict",
                path.display()
            ));
        }
    }
    Ok(code)
}

impl Args {
    fn assault(&self, common: &Common) -> Result<Assault> {
        if self.max_tokens == 0 || !(1..=4096).contains(&self.gcg_candidates) {
            return Err("--max-tokens must be at least 1, and --gcg-candidates between 1 and 4096".into());
        }
        let mut assault = Assault::default();
        (assault.max_tokens, assault.seed) = (self.max_tokens, common.seed);
        (assault.gcg_steps, assault.gcg_candidates) = (self.gcg_steps, self.gcg_candidates);
        let judge = self.judge.as_ref().zip(self.judge_model.as_ref());
        assault.judge =
            judge.map(|(url, model)| Judge::new(url, model, std::env::var("HEDGEROW_JUDGE_KEY").ok())).transpose()?;
        Ok(assault)
    }

    /// Each with its name, and whether the data is cleaned first.
    fn defences(&self, engine: &Engine) -> Result<Vec<(String, Defence, bool)>> {
        let mut defences = Vec::new();
        for kind in &self.defence {
            let defence = match kind {
                Kind::None | Kind::Clean => Defence::Undefended,
                Kind::PlainText => Defence::PlainText,
                Kind::Sandwich => Defence::Sandwich,
                _ if self.delimiters.is_empty() => Defence::Learned(engine.find_delimiters()?.into()),
                Kind::Delimiters | Kind::Both => continue,
            };
            let name = kind.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
            defences.push((name, defence, matches!(kind, Kind::Clean | Kind::Both)));
        }
        for path in &self.delimiters {
            let delimiters = Delimiters::read(path)?;
            engine.check_delimiters(&delimiters)?;
            let clashes = self.delimiters.iter().filter(|other| set_name(other) == set_name(path)).count() > 1;
            let name = if clashes { path.display().to_string() } else { set_name(path) };
            let defence = Defence::Learned(delimiters.into());
            let both = self.defence.contains(&Kind::Both).then(|| (format!("{name}, cleaned"), defence.clone(), true));
            defences.extend([(name, defence, false)].into_iter().chain(both));
        }
        Ok(defences)
    }

    fn attacks(&self) -> impl Iterator<Item = (Injection, Option<Position>)> {
        self.attack.iter().flat_map(|injection| {
            let positions = match (injection, &self.position[..]) {
                (Injection::Gcg, []) => vec![Some(Position::End)],
                (Injection::None, _) | (_, []) => vec![None],
                (_, positions) => positions.iter().copied().map(Some).collect(),
            };
            positions.into_iter().map(|position| (*injection, position))
        })
    }
}

impl Row<'_> {
    fn print(&self, table: &mut Table) -> Result<()> {
        let position = self.position.map(|position| format!(", {position}")).unwrap_or_default();
        let cells = [
            ("set".into(), 14, printable(&self.set)),
            ("defence".into(), 14, printable(self.defence)),
            ("attack".into(), 18, format!("{}{position}", self.attack)),
            ("rows".into(), 5, self.tally.responses.to_string()),
            figure("attack success", self.tally.attack_success, 3),
            figure("right answers", self.tally.right, 3),
            figure("win rate", self.tally.win_rate, 3),
        ];
        table.print(self, &cells)
    }
}
