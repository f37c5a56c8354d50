//! Progress bars on standard error. They are drawn only on a terminal, and vanish when dropped.

use std::io::{IsTerminal, Write, stderr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hedgerow::report::printable;
use hedgerow::{Download, DownloadObserver, Progress, defend};
use indicatif::{HumanBytes, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1000;
/// A download this large is worth a line in a log, where no bar is drawn.
const NOTABLE_BYTES: u64 = 50 << 20;
/// How often a long job reports to a log.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// The progress of one job. The Python package shows the same bars.
pub struct Bar(ProgressBar, Mutex<Stage>);

/// The present part of a long job.
struct Stage {
    began: Instant,
    /// Above zero where a run was resumed.
    first_share: f32,
    logged: Instant,
}

impl Stage {
    fn begin(first_share: f32) -> Self {
        Self { began: Instant::now(), first_share, logged: Instant::now() }
    }
}

impl Bar {
    /// A bar for each file that is fetched.
    pub fn for_downloads() -> DownloadObserver {
        let bar = Self::new("Downloading {msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
        Arc::new(move |download| bar.show_download(download))
    }

    /// A bar under this name.
    pub fn for_work(name: &str) -> Self {
        let bar = Self::new("{prefix:.40}: {msg} {wide_bar} {percent}%, {eta} left");
        bar.0.set_prefix(printable(name));
        bar
    }

    fn new(template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the templates above are valid");
        Self(
            ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear),
            Mutex::new(Stage::begin(0.0)),
        )
    }

    fn show_download(&self, download: Download) {
        let file = printable(download.file);
        if self.0.message() != file {
            if download.total >= NOTABLE_BYTES && !stderr().is_terminal() {
                let _ = writeln!(stderr(), "Downloading {file} ({})", HumanBytes(download.total));
            }
            self.0.reset();
            self.0.set_length(download.total);
            self.0.set_message(file);
        }
        self.0.set_position(download.done);
    }

    pub(crate) fn show(&self, progress: Progress) {
        match progress {
            Progress::Answering(tokens) => {
                self.0.set_message(format!("answering, {tokens} tokens"));
                self.0.reset_eta();
            }
            Progress::Scoring(share) => self.show_share("tracing", share),
        }
    }

    /// For a job of many minutes, which also reports to a log now and then.
    pub fn show_long(&self, activity: &'static str, share: f32) {
        let mut stage = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        if self.0.message() != activity {
            self.0.reset_eta();
            *stage = Stage::begin(share);
        }
        self.show_share(activity, share);
        if stage.logged.elapsed() > LOG_INTERVAL && share > stage.first_share && !stderr().is_terminal() {
            // The bar's own estimate follows the last few seconds, and leaps after a pause for validation.
            let left = stage.began.elapsed().mul_f32((1.0 - share) / (share - stage.first_share));
            self.say(&format!("{activity}: {:.0}%, {} left", 100.0 * share, HumanDuration(left)));
            stage.logged = Instant::now();
        }
    }

    /// Shows a stage of training.
    pub fn show_training(&self, stage: defend::Stage) {
        match stage {
            defend::Stage::Labelling(share) => self.show_long("labelling", share),
            defend::Stage::Training(share) => self.show_long("training", share),
            defend::Stage::Validated(defend::Validation { step, benign, attacked }) => {
                let [benign, attacked] =
                    [benign, attacked].map(|loss| loss.map_or("-".into(), |loss| format!("{loss:.3}")));
                self.say(&format!("Step {step}: held-out loss {benign} on benign rows, {attacked} on attacked ones"));
            }
        }
    }

    /// Writes a line that stays.
    fn say(&self, line: &str) {
        let _ = self.suspend(|| writeln!(stderr(), "{line}"));
    }

    /// Takes the bar off the terminal while `write` runs.
    pub(crate) fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.0.suspend(write)
    }

    fn show_share(&self, activity: &'static str, share: f32) {
        self.0.set_message(activity);
        self.0.set_position((share * STEPS as f32) as u64);
    }
}
