//! Progress bars on standard error. They are drawn only on a terminal, and vanish when dropped.

use std::io::{IsTerminal, Write, stderr};

use hedgerow::report::printable;
use hedgerow::{Download, Progress};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1000;
/// A download this large is worth a line in a log, where no bar is drawn.
const NOTABLE_BYTES: u64 = 50 << 20;

pub struct Bar(ProgressBar);

impl Bar {
    pub fn for_downloads() -> Self {
        Self::new("Downloading {msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")
    }

    pub fn for_work(name: &str) -> Self {
        Self(Self::new("{prefix:.40}: {msg} {wide_bar} {percent}%, {eta} left").0.with_prefix(printable(name)))
    }

    fn new(template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the templates above are valid");
        Self(ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn show_download(&self, download: Download) {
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

    pub fn show(&self, progress: Progress) {
        match progress {
            Progress::Answering(tokens) => {
                self.0.set_message(format!("answering, {tokens} tokens"));
                self.0.reset_eta();
            }
            Progress::Scoring(share) => self.show_share("tracing", share),
        }
    }

    pub fn show_share(&self, activity: &'static str, share: f32) {
        self.0.set_message(activity);
        self.0.set_position((share * STEPS as f32) as u64);
    }
}
