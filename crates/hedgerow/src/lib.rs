//! Traces a language model's response back to the passages that caused it.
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
//! assert_eq!(trace.segments[0].source, "venue");
//! # Ok::<(), hedgerow::Error>(())
//! ```

mod engine;
pub mod report;
mod trace;

pub use engine::{DEFAULT_MODEL, Engine};
pub use hedgerow_input as input;
pub use hedgerow_input::{Case, Passage, Segmentation, Unit};
pub use hedgerow_model::{Download, LoadOptions};
pub use trace::{Highlight, Method, Progress, ScoredSegment, Status, Trace, TraceOptions};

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
}

/// The result of a job.
pub type Result<T> = std::result::Result<T, Error>;
