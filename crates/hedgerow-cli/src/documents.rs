//! The documents that a command line names.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use hedgerow::Reader;

use crate::Result;
use crate::cases::Failure;

/// The hidden command under which this program reads one file for itself.
pub const WORKER_COMMAND: &str = "read-document";

/// What is run in its place where this program is not an executable of its own.
pub static WORKER: OnceLock<(PathBuf, Vec<OsString>)> = OnceLock::new();

#[derive(clap::Args)]
#[command(next_help_heading = "Documents")]
pub struct Reading {
    /// Opens PDFs that need a password
    #[arg(long, env = "HEDGEROW_PASSWORD", hide_env_values = true, value_name = "TEXT", allow_hyphen_values = true)]
    password: Option<String>,
    /// The longest that reading one file may take
    #[arg(long, value_name = "SECONDS", default_value_t = Reader::default().timeout.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

impl Reading {
    pub fn reader(&self) -> Result<Reader> {
        let mut reader = Reader::default();
        (reader.password, reader.timeout) = (self.password.clone(), Duration::from_secs(self.timeout));
        reader.worker = Some(match WORKER.get() {
            Some(worker) => worker.clone(),
            None => (std::env::current_exe()?, vec![WORKER_COMMAND.into()]),
        });
        Ok(reader)
    }

    pub fn read<T>(&self, read: impl FnOnce(&Reader) -> hedgerow::Result<T>) -> std::result::Result<T, Failure> {
        let reader = self.reader().map_err(|error| Failure { id: "0".into(), message: error.to_string() })?;
        read(&reader).map_err(|error| {
            let id =
                if let hedgerow::Error::File { path, .. } = &error { path.display().to_string() } else { "0".into() };
            Failure { id, message: error.to_string() }
        })
    }
}
