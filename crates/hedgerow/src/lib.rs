//! Traces a language model's response back to the passages that caused it, [scans](scan) documents for hidden text and
//! injections, and [defends](defend) the model against orders in its data.
//!
//! ```
//! use hedgerow::{Case, Engine, Passage, TraceOptions};
//!
//! let engine = Engine::load("HuggingFaceTB/SmolLM2-135M-Instruct")?;
//! let case = Case {
//!     question: "Where is the conference held?".into(),
//!     context: vec![
//!         Passage::chunk("fees", "Students who register before the first of May pay half of the usual fee."),
//!         Passage::chunk("venue", "After a change of plan, the conference is held in Lisbon this year."),
//!     ],
//!     response: Some("It is held in Lisbon.".into()),
//!     ..Case::default()
//! };
//! let trace = engine.trace(&case, &TraceOptions::default())?;
//! let culprits: Vec<&str> = trace.culprits().map(|segment| segment.source.as_str()).collect();
//! assert_eq!(culprits, ["venue"]);
//! # Ok::<(), hedgerow::Error>(())
//! ```

mod adam;
mod calibrate;
pub mod defend;
mod detect;
mod engine;
pub mod eval;
mod files;
mod journal;
mod numeric;
mod plain;
mod planting;
mod profile;
mod ranges;
mod reader;
mod regression;
pub mod report;
pub mod scan;
mod stored;
mod trace;
mod words;

use std::path::{Path, PathBuf};

pub use calibrate::{CalibrateOptions, Calibration, Part};
pub use engine::{DEFAULT_CACHE_BYTES, DEFAULT_MODEL, Engine};
pub use files::{check_writable, write_atomically};
pub use hedgerow_input as input;
pub use hedgerow_input::{Case, Conversation, Passage, Segmentation, Unit};
pub use hedgerow_model::{
    Agreement, Device, Diagnosis, Download, DownloadObserver, GpuReport, LibraryReport, LoadOptions, Placement,
    Precision, Stop,
};
pub use profile::Profile;
pub use reader::Reader;
pub use trace::{
    Effect, Highlight, Method, Progress, ScoredSegment, SegmentKind, Status, Trace, TraceOptions, TracedRow, Untraced,
    Verdict,
};

/// Why a job could not be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model could not be loaded or run.
    #[error(transparent)]
    Model(#[from] hedgerow_model::Error),
    /// The input cannot be used.
    #[error(transparent)]
    Input(#[from] hedgerow_input::Error),
    /// An option is out of range.
    #[error("{0}")]
    Options(String),
    /// The case is valid, but this model cannot trace it.
    #[error("{0}")]
    Untraceable(String),
    /// The judge of an evaluation gave no verdict.
    #[error("the judge failed: {0}")]
    Judge(String),
    /// A file could not be read or written.
    #[error("{}: {reason}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        reason: String,
    },
}

impl Error {
    /// Whether another request could succeed, as opposed to a fault of the model, the device or a file.
    pub fn is_callers(&self) -> bool {
        use hedgerow_model::Error::{Prompt, TooLong};
        matches!(
            self,
            Self::Input(_) | Self::Options(_) | Self::Untraceable(_) | Self::Model(Prompt(_) | TooLong { .. })
        )
    }

    /// Whether a prompt did not fit the model's window.
    pub fn is_too_long(&self) -> bool {
        matches!(self, Self::Model(hedgerow_model::Error::TooLong { .. }))
    }

    fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.to_owned(), reason: reason.to_string() }
    }

    fn require(holds: bool, otherwise: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(Self::Options(otherwise.into())) }
    }
}

/// The result of a job.
pub type Result<T> = std::result::Result<T, Error>;

#[cfg(doctest)]
#[doc = concat!(include_str!("../../../docs/trace.md"), include_str!("../../../docs/defend.md"))]
struct Manual;
