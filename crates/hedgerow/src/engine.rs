//! The entry point: a loaded model and the jobs that it can do.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hedgerow_input::BadCase;
use hedgerow_model::{LoadOptions, Model, Placement};

use crate::stored::{self, Stored};
use crate::trace::{BlockCache, TracedRow, Untraced};
use crate::{Case, Profile, Progress, Result, Stop, Trace, TraceOptions, trace};

/// The smallest model that follows instructions well enough for every job here.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// The memory for encoded segments, unless [`Engine::set_cache_limit`] changes it.
pub const DEFAULT_CACHE_BYTES: usize = 1 << 30;

/// A loaded model. It can be shared between threads, and clones share its weights; their passes take turns.
#[derive(Clone)]
pub struct Engine {
    pub(crate) name: String,
    pub(crate) model: Model,
    pub(crate) profile: Option<Arc<Profile>>,
    /// And not just found.
    pub(crate) profile_was_chosen: bool,
    pub(crate) cache: Arc<BlockCache>,
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_tuple("Engine").field(&self.name).finish()
    }
}

impl Engine {
    /// Loads a folder, or `owner/name[@revision]` from the Hugging Face hub, with its profile if there is one.
    pub fn load(model: &str) -> Result<Self> {
        let mut engine = Self::load_with(model, &LoadOptions::default())?;
        engine.find_profile()?;
        Ok(engine)
    }

    /// Loads a model alone, with a choice of threads and a view of downloads. Follow it with
    /// [`find_profile`](Self::find_profile) or [`set_profile`](Self::set_profile).
    pub fn load_with(model: &str, options: &LoadOptions) -> Result<Self> {
        let cache = BlockCache::new(DEFAULT_CACHE_BYTES).into();
        let (name, model) = (model.to_owned(), Model::load(model, options)?);
        Ok(Self { name, model, profile: None, profile_was_chosen: false, cache })
    }

    /// Where the model runs.
    pub fn placement(&self) -> &Placement {
        self.model.placement()
    }

    /// Uses the profile at [`profile_path`](Self::profile_path), or else a shipped one, if either exists.
    pub fn find_profile(&mut self) -> Result<()> {
        (self.profile, self.profile_was_chosen) = (None, false);
        stored::find(&self.model)?.map_or(Ok(()), |profile| self.use_profile(profile))
    }

    /// Uses `profile`, which must have been made for this model. If it has no detectors, any shipped ones are used.
    pub fn set_profile(&mut self, profile: Profile) -> Result<()> {
        self.use_profile(profile)?;
        self.profile_was_chosen = true;
        Ok(())
    }

    pub(crate) fn use_profile(&mut self, mut profile: Profile) -> Result<()> {
        profile.check(&self.model)?;
        profile.detectors = profile.detectors.or_else(|| stored::shipped::<Profile>(&self.model)?.detectors);
        self.profile = Some(profile.into());
        Ok(())
    }

    /// Where to write a profile so that it is found whenever this model is loaded.
    pub fn profile_path(&self) -> Option<PathBuf> {
        stored::installed_path::<Profile>(&self.model)
    }

    /// `out`, or else [`profile_path`](Self::profile_path), if a profile can be written there without replacing a file
    /// of another kind.
    pub fn profile_destination(&self, out: Option<&Path>) -> Result<PathBuf> {
        stored::destination::<Profile>(&self.model, out)
    }

    /// Empties the cache of encoded segments and caps its memory. The cache changes no result.
    pub fn set_cache_limit(&mut self, bytes: usize) {
        self.cache = BlockCache::new(bytes).into();
    }

    /// A clone whose jobs fail soon after `stop` is raised.
    pub fn stopped_by(&self, stop: Stop) -> Self {
        let mut engine = self.clone();
        engine.model.stop = stop;
        engine
    }

    /// All that a result depends on beside its input and options, for the keys of a journal.
    pub(crate) fn identity(&self) -> String {
        format!("{} {} {:?}", env!("CARGO_PKG_VERSION"), self.model.numerics(), self.profile)
    }

    /// The name that the model was loaded by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Scores each segment of the case's context by its part in the response.
    pub fn trace(&self, case: &Case, options: &TraceOptions) -> Result<Trace> {
        self.trace_with_progress(case, options, &|_| {})
    }

    /// Traces one row of several. Only a fault of the model, the device or a file is an error, and so stops the rest.
    pub fn trace_row(&self, row: std::result::Result<Case, BadCase>, options: &TraceOptions) -> Result<TracedRow> {
        let (id, turn, error) = match row {
            Err(bad) => (bad.id.clone(), None, bad.to_string()),
            Ok(case) => match self.trace(&case, options) {
                Err(error) if error.is_callers() => (case.id, case.turn, error.to_string()),
                traced => return traced.map(TracedRow::Traced),
            },
        };
        Ok(TracedRow::Untraced(Untraced { id, turn, model: self.name.clone(), method: options.method, error }))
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
