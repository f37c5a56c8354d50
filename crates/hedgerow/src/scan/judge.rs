//! The model's part in a scan, which takes nearly all of its time and can be kept for a later run.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::detect::{DetectOptions, Detection, Excerpt, top_segments};
use crate::journal::{Journal, hash};
use crate::{Case, Engine, Method, Result};

#[derive(Clone, Debug)]
pub(super) struct Judge {
    pub engine: Engine,
    pub options: DetectOptions,
    /// With a hash of the model, the profile and the options.
    journal: Option<(Arc<Mutex<Journal>>, String)>,
}

impl Judge {
    pub(super) fn new(engine: &Engine, options: DetectOptions) -> Result<Self> {
        options.check()?;
        engine.detectors()?;
        Ok(Self { engine: engine.clone(), options, journal: None })
    }

    pub(super) fn resume(&mut self, path: &Path) -> Result<()> {
        let setting = hash(&format!("{} {:?}", self.engine.identity(), self.options));
        self.journal = Some((Mutex::new(Journal::open(path)?).into(), setting));
        Ok(())
    }

    pub(super) fn detect(&self, excerpts: &[Excerpt], question: &str) -> Result<Detection> {
        self.remembered(("detect", excerpts, question), || self.engine.detect(excerpts, question, &self.options))
    }

    pub(super) fn top_segments(&self, case: &Case, method: Method) -> Result<Vec<(usize, Range<usize>)>> {
        self.remembered(format_args!("top {case:?}"), || top_segments(&self.engine, case, method))
    }

    fn remembered<T>(&self, input: impl Serialize, compute: impl FnOnce() -> Result<T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let Some((journal, setting)) = &self.journal else { return compute() };
        let lock = || -> MutexGuard<Journal> { journal.lock().unwrap_or_else(PoisonError::into_inner) };
        let key = json!([setting, input]).to_string();
        if let Some(known) = lock().get(&key) {
            return Ok(known);
        }
        let result = compute()?;
        lock().record(&key, "scan", result)
    }
}
