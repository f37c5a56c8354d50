//! The operations that a transformer is made of, behind the [`Backend`] trait.
//!
//! This crate knows nothing of models or text. [`Cpu`] is the backend for processors, and [`Cuda`] for NVIDIA GPUs.

mod backend;
mod cpu;
mod cuda;
mod layout;
mod tensor;

pub use backend::{Attended, Backend, Choice, HeadNorm, Heads, Precision, Projection, Tap};
pub use cpu::{Cpu, InstructionSet};
pub use cuda::{Cuda, Driver, Found, Gpu};
pub use layout::{Layout, Run, View};
pub use tensor::{Dtype, Q8_BLOCK, Tensor};

/// The widest attention head that backends must handle.
pub const MAX_HEAD_DIM: usize = 256;

/// A failure of the device. Wrong shapes are bugs in the caller, and panic.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused an allocation.
    #[error("out of memory: could not allocate {} MiB", bytes >> 20)]
    OutOfMemory {
        /// The size that was asked for.
        bytes: usize,
    },
    /// The GPU refused an allocation.
    #[error("the GPU is out of memory: could not allocate {} MiB more", bytes.div_ceil(1 << 20))]
    GpuOutOfMemory {
        /// The size that was asked for.
        bytes: usize,
    },
    /// The machine has no NVIDIA driver, or no device for it.
    #[error("there is no GPU: {0}")]
    NoGpu(&'static str),
    /// There is a GPU, but it is too old, lacks a library or has failed.
    #[error("the GPU cannot be used: {0}")]
    Gpu(String),
    /// The worker threads did not start.
    #[error("could not start threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// The result of an operation on a device.
pub type Result<T = ()> = std::result::Result<T, Error>;
