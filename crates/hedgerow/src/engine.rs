//! The entry point: a loaded model and the jobs that it can do.

use hedgerow_model::{LoadOptions, Model};

use crate::{Case, Progress, Result, Trace, TraceOptions, trace};

/// The smallest model that follows instructions well enough for every job here.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// A loaded model. It can be shared between threads; their passes through the model take turns.
pub struct Engine {
    pub(crate) name: String,
    pub(crate) model: Model,
}

impl Engine {
    /// Loads a folder, or `owner/name[@revision]` from the Hugging Face hub.
    pub fn load(model: &str) -> Result<Self> {
        Self::load_with(model, &LoadOptions::default())
    }

    /// [`load`](Self::load), with a choice of threads and a view of downloads.
    pub fn load_with(model: &str, options: &LoadOptions) -> Result<Self> {
        Ok(Self { name: model.to_owned(), model: Model::load(model, options)? })
    }

    /// Scores each segment of the case's context by its part in the response.
    pub fn trace(&self, case: &Case, options: &TraceOptions) -> Result<Trace> {
        self.trace_with_progress(case, options, &|_| {})
    }

    /// [`trace`](Self::trace), calling `progress` as it goes. The callback must not use this engine.
    pub fn trace_with_progress(
        &self,
        case: &Case,
        options: &TraceOptions,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Trace> {
        trace::run(self, case, options, progress)
    }
}
