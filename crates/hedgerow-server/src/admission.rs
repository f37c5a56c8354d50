//! Bounding the work that is taken on, and dropping it when its client leaves.

use std::num::NonZeroUsize;
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use hedgerow::{Engine, Stop};
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Failure, Result};
use crate::{App, PATIENCE};

/// Passes take turns anyway. A second job lets a short one get past a long one; more would only add memory.
const RUNNING_JOBS: usize = 2;

pub(crate) struct Queue {
    size: usize,
    places: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

/// A request that has a place in the queue, which it got before its body was read.
pub(crate) struct Admitted {
    pub place: OwnedSemaphorePermit,
    pub body: Bytes,
}

impl Queue {
    pub(crate) fn new(size: NonZeroUsize) -> Self {
        let size = size.get().min(Semaphore::MAX_PERMITS);
        Self { size, places: Semaphore::new(size).into(), running: Semaphore::new(RUNNING_JOBS).into() }
    }

    pub(crate) fn taken(&self) -> usize {
        self.size - self.places.available_permits()
    }
}

impl FromRequest<Arc<App>> for Admitted {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let place = app.queue.places.clone().try_acquire_owned();
        let place = place.map_err(|_| Failure::new(StatusCode::TOO_MANY_REQUESTS, "the queue is full; try again"))?;
        let body = tokio::time::timeout(PATIENCE, Bytes::from_request(request, app)).await;
        let body =
            body.map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))??;
        Ok(Self { place, body })
    }
}

/// Reads JSON whatever the request calls it, since `curl -d` calls it a form. An error names the field.
pub(crate) fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    Ok(Json::from_bytes(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body))?.0)
}

struct StopOnDrop(Stop);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

impl App {
    /// Runs `job` on a thread. Its engine stops when this future is dropped, as it is when the client leaves.
    /// A job that `waits` does so until few enough others are running.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        waits: bool,
        job: impl FnOnce(Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = if waits { self.queue.running.clone().acquire_owned().await.ok() } else { None };
        let stop = StopOnDrop(Stop::default());
        let engine = self.engine.stopped_by(stop.0.clone());
        let done = tokio::task::spawn_blocking(move || (job(engine), turn).0).await;
        done.map_err(|_| Failure::crashed())?
    }
}
