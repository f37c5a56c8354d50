//! A loaded model: its shape, its tokenizer and its transformer.

use std::num::NonZeroUsize;
use std::sync::Arc;

use hedgerow_compute::InstructionSet;

use crate::checkpoint::{Described, Source, Tensors};
use crate::device::{Budget, Placed, place, required_gpu};
use crate::lineage::lineage;
use crate::transformer::Forward;
use crate::{Batch, Block, Config, Device, DownloadObserver, Error, Output, Placement, Result, Stop, Tokenizer};

/// How to load a model.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// Where the model runs. [`Model::placement`] tells what came of [`Device::Auto`].
    pub device: Device,
    /// Worker threads; one per core by default. Results do not depend on it.
    pub threads: Option<NonZeroUsize>,
    /// Vector instructions; the widest by default.
    pub instructions: Option<InstructionSet>,
    /// Holds 16- and 32-bit matrices in 8 bits, which is less exact but decodes faster.
    pub eight_bit: bool,
    /// Told of downloads.
    pub on_download: Option<DownloadObserver>,
}

/// A language model, ready to run. Clones share its weights.
#[derive(Clone)]
pub struct Model {
    pub(crate) source: Arc<Source>,
    pub(crate) tensors: Arc<Tensors>,
    fingerprint: String,
    lineage: String,
    config: Config,
    tokenizer: Arc<Tokenizer>,
    pub(crate) end_tokens: Vec<u32>,
    pub(crate) transformer: Arc<dyn Forward>,
    placement: Placement,
    pub(crate) budget: Budget,
    /// Ends the passes of this clone, and of those made from it.
    pub stop: Stop,
}

impl Model {
    /// Loads a folder, a GGUF file, or `owner/name[@revision]` from the Hugging Face hub.
    pub fn load(name: &str, options: &LoadOptions) -> Result<Self> {
        // Before the download, which may take minutes.
        let gpu = required_gpu(options.device)?;
        let (source, mut config, tensors) = Source::open(name, options.on_download.as_ref())?;
        config.eight_bit = options.eight_bit;
        let (described, placed) = std::thread::scope(|scope| {
            let described = scope.spawn(|| source.describe(&config, &tensors));
            let placed = place(gpu, &config, &tensors, options);
            (described.join(), placed)
        });
        let Placed { transformer, placement, budget } = placed?;
        let Described { tokenizer, mut end_tokens, fingerprint } =
            described.map_err(|_| Error::file(&tensors.path, "the tokenizer is damaged"))??;

        end_tokens.extend(tokenizer.end_token());
        let lineage = lineage(&config, &tensors, &tokenizer)?;
        Ok(Self {
            source: source.into(),
            tensors: tensors.into(),
            fingerprint,
            lineage,
            config,
            tokenizer: tokenizer.into(),
            end_tokens,
            transformer: transformer.into(),
            placement,
            budget,
            stop: Stop::default(),
        })
    }

    /// Identifies the weights, the tokenizer and the chat template, wherever they were loaded from.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Identifies the model that this one was converted or quantised from, or is itself. It cannot tell a model from
    /// a fine-tune that left the norms and the chat template alone, as LoRA does.
    pub fn lineage(&self) -> &str {
        &self.lineage
    }

    /// Identifies the numbers that are computed with: the fingerprint, any rounding on loading, and the device.
    pub fn numerics(&self) -> String {
        let device = if matches!(self.placement, Placement::Gpu(_)) { "-cuda" } else { "" };
        [self.fingerprint(), if self.config.eight_bit { "-q8" } else { "" }, device].concat()
    }

    /// Where the model runs.
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// Whether the model came from a GGUF file.
    pub fn is_gguf(&self) -> bool {
        matches!(*self.source, Source::Gguf(_))
    }

    /// The model's shape.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The model's tokenizer and chat template.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// An empty block for up to `capacity` tokens of the first `layers` layers. Use it with this model only.
    pub fn block(&self, layers: usize, capacity: usize) -> Result<Block> {
        self.transformer.block(layers, capacity)
    }

    /// Runs a batch.
    pub fn forward<'a>(&'a self, batch: Batch<'a>) -> Result<Output> {
        self.transformer.forward(batch.stopped_by(&self.stop))
    }

    /// How many rows to put in one batch where there is a choice: its activations then take about 256 MiB, or a
    /// quarter of what the weights leave of a GPU.
    pub fn batch_rows(&self) -> usize {
        let Config { hidden, intermediate, key_value_heads, head_dim, .. } = self.config;
        let row_bytes = size_of::<f32>() * (2 * hidden + intermediate + 2 * key_value_heads * head_dim);
        (self.budget.batch / row_bytes).max(1)
    }
}
