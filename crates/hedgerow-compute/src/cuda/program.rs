//! The kernels' source, and the sizes that it is compiled with.

/// Rows of the tile that an attention kernel keeps: 16 for each warp.
pub(super) const TILE: usize = 64;

/// Kernels that are compiled together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Program {
    Rows,
    Attention(Tiling),
}

/// The shape of the attention kernels for one width of head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tiling {
    /// The head's, padded.
    pub width: usize,
    /// Rows that are streamed past a tile at a time.
    pub step: usize,
    /// Tiles that the forward kernel keeps. With two, each key that is loaded serves twice the products.
    pub bands: usize,
}

impl Tiling {
    pub(super) fn of(dim: usize) -> Self {
        assert!((2..=crate::MAX_HEAD_DIM).contains(&dim) && dim.is_multiple_of(2));
        match dim.next_power_of_two().max(32) {
            // Sums fill half of a thread's registers, and the gradient all 99 KiB of a desktop card's shared memory.
            width @ 256 => Self { width, step: 32, bands: 1 },
            width => Self { width, step: 64, bands: 2 },
        }
    }

    /// The shared memory of a kernel that holds so many kept and streamed tiles.
    pub(super) fn shared_bytes(self, kept: usize, streamed: usize) -> usize {
        (kept * TILE + streamed * self.step) * (self.width + 8) * size_of::<u16>()
    }
}

macro_rules! files {
    ($($name:literal),*) => {
        concat!($("#line 1 \"", $name, "\"\n", include_str!(concat!("kernels/", $name))),*)
    };
}

impl Program {
    pub(super) fn threads(self) -> usize {
        match self {
            Self::Rows => 256,
            Self::Attention(_) => TILE / 16 * 32,
        }
    }

    pub(super) fn source(self) -> String {
        let common = format!("#define THREADS {}\n{}", self.threads(), files!("ptx.cu", "matrix.cu"));
        match self {
            Self::Rows => format!("{common}{}", files!("rows.cu", "logits.cu")),
            Self::Attention(Tiling { width, step, bands }) => format!(
                "{common}#define WIDTH {width}\n#define STEP {step}\n#define BANDS {bands}\n{}",
                files!("tiles.cu", "by_queries.cu", "by_keys.cu")
            ),
        }
    }
}
