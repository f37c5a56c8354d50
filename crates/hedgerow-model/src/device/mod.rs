//! Choosing where a model runs, and how much memory its passes may take there.

mod check;
mod doctor;

use hedgerow_compute::{Cpu, Cuda, Error as DeviceError, InstructionSet};

pub use self::check::Agreement;
pub use self::doctor::{Diagnosis, GpuReport, LibraryReport};
use crate::checkpoint::Tensors;
use crate::transformer::{Forward, Transformer};
use crate::{Config, Error, LoadOptions, Result};

/// Where a model should run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Device {
    /// On a GPU if one can be used, and otherwise on the CPU.
    #[default]
    Auto,
    /// On the CPU. No CUDA library is loaded.
    Cpu,
    /// On the first NVIDIA GPU, or not at all.
    Cuda,
}

/// Where a model does run.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum Placement {
    /// On the CPU, by choice or because there is no GPU.
    #[strum(to_string = "the CPU")]
    Cpu,
    /// On the GPU of this name.
    #[strum(to_string = "{0}")]
    Gpu(String),
    /// On the CPU although there is a GPU, for this reason.
    #[strum(to_string = "the CPU, as {0}")]
    Fallback(String),
}

/// Bytes for whatever can be traded against speed, counted as if every number were an `f32`.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// The activations of one batch.
    pub batch: usize,
    /// Activations that spare the backward pass from running each layer again.
    pub kept: usize,
    /// The keys and values of all streams that are being decoded. One stream may take more.
    pub streams: usize,
}

impl Budget {
    const CPU: Self = Self { batch: 256 << 20, kept: 2 << 30, streams: 2 << 30 };

    /// Workspaces are not given back, so the shares must fit side by side.
    fn of_gpu(free: usize) -> Self {
        Self { batch: free / 4, kept: free / 3, streams: free / 4 }
    }
}

pub(crate) struct Placed {
    pub transformer: Box<dyn Forward>,
    pub placement: Placement,
    pub budget: Budget,
}

/// The GPU, if `device` allows nothing else.
pub(crate) fn required_gpu(device: Device) -> Result<Option<Cuda>> {
    Ok((device == Device::Cuda).then(Cuda::new).transpose()?)
}

pub(crate) fn place(
    required: Option<Cuda>,
    config: &Config,
    tensors: &Tensors,
    options: &LoadOptions,
) -> Result<Placed> {
    let placement = match required {
        Some(cuda) => return on_gpu(cuda, config, tensors),
        None if options.device == Device::Cpu => Placement::Cpu,
        None => match Cuda::new().map_err(Error::from).and_then(|cuda| on_gpu(cuda, config, tensors)) {
            Err(Error::Device(DeviceError::NoGpu(_))) => Placement::Cpu,
            Err(Error::Device(error)) => Placement::Fallback(error.to_string()),
            placed => return placed,
        },
    };
    let cpu = Cpu::new(options.threads, options.instructions.unwrap_or(InstructionSet::BEST))?;
    Ok(Placed {
        transformer: Box::new(Transformer::load(cpu, config.clone(), tensors)?),
        placement,
        budget: Budget::CPU,
    })
}

fn on_gpu(cuda: Cuda, config: &Config, tensors: &Tensors) -> Result<Placed> {
    // Narrower heads use the same kernels, but magnify rounding past the check's tolerance.
    check::require(&check::compare(&cuda, config.head_dim.max(16))?)?;
    let transformer = Box::new(Transformer::load(cuda.clone(), config.clone(), tensors)?);
    // The output head is loaded on first use.
    let free = cuda.free_memory()?.saturating_sub(config.vocabulary * config.hidden * size_of::<half::bf16>());
    Ok(Placed { transformer, placement: Placement::Gpu(cuda.gpu().name.clone()), budget: Budget::of_gpu(free) })
}
