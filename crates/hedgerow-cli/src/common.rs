//! The flags that every command takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use hedgerow::{DEFAULT_CACHE_BYTES, DEFAULT_MODEL, Device, Engine, LoadOptions, Placement, Profile};

use crate::progress::Bar;
use crate::{Result, complain};

const MAX_THREADS: u64 = 1024;

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// A Hugging Face id (owner/name or owner/name@revision), a folder, or a GGUF file
    #[arg(long, global = true, env = "HEDGEROW_MODEL", default_value = DEFAULT_MODEL)]
    pub model: String,
    /// A profile made by `calibrate`, or none [default: the one installed or shipped for the model]
    #[arg(long, global = true, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Memory for encoded segments, which later cases reuse
    #[arg(long, global = true, value_name = "MIB", default_value_t = DEFAULT_CACHE_BYTES >> 20)]
    cache_mib: usize,
    /// Hold the weights in 8 bits, which is less exact but halves memory and speeds up decoding
    #[arg(long, global = true)]
    eight_bit: bool,
    /// Where the model runs
    #[arg(long, global = true, default_value = "auto", value_parser = choice::<Device>())]
    pub device: Device,
    /// Worker threads [default: one per core]
    #[arg(long, global = true, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS))]
    threads: Option<usize>,
    /// The same seed gives the same result
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Print one JSON object per line
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    pub fn threads(&self) -> Option<NonZeroUsize> {
        self.threads.and_then(NonZeroUsize::new)
    }

    /// The model with its profile.
    pub fn load_engine(&self) -> Result<Engine> {
        let mut engine = self.load_model()?;
        match &self.profile {
            Some(path) if path == "none" => {}
            Some(path) => engine.set_profile(Profile::read(path)?)?,
            None => engine.find_profile()?,
        }
        Ok(engine)
    }

    pub fn load_model(&self) -> Result<Engine> {
        let mut options = LoadOptions::default();
        options.device = self.device;
        options.threads = self.threads();
        options.eight_bit = self.eight_bit;
        options.on_download = Some(Bar::for_downloads());
        let mut engine = Engine::load_with(&self.model, &options)?;
        if self.device == Device::Auto && *engine.placement() != Placement::Cpu {
            complain(&format!("running on {}", engine.placement()));
        }
        engine.set_cache_limit(self.cache_mib.saturating_mul(1 << 20));
        Ok(engine)
    }
}

/// Parses one of a library enum's names, and lists them in the help.
pub fn choice<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}
