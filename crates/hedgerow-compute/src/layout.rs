//! Which keys each row of a packed batch may see.

use std::ops::Range;

/// Runs of rows, laid end to end in one matrix.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The runs, in row order.
    pub runs: Vec<Run>,
}

/// Rows at consecutive positions that see the same keys.
#[derive(Clone, Debug)]
pub struct Run {
    /// The number of rows.
    pub rows: usize,
    /// The position of the first row.
    pub position: usize,
    /// The keys on offer, the run's own among them. A row sees those at or before its position.
    pub views: Vec<View>,
    /// How many of the last rows have their attention read out.
    pub read_rows: usize,
}

/// Consecutive slots of a key/value store, placed at a position.
#[derive(Clone, Debug)]
pub struct View {
    /// An index into the stores that the operation is given.
    pub store: usize,
    /// The slots of that store.
    pub slots: Range<usize>,
    /// The position at which the first slot is seen.
    pub position: usize,
    /// The position that the first key was rotated for. Rotary attention depends only on distance, so a backend
    /// moves a block by turning the queries the other way, and never rewrites a cached key.
    pub encoded_at: usize,
}

impl Run {
    /// The length of one channel of this run's read-out: a weight for each key on offer, or nothing if no row is read.
    pub fn read_keys(&self) -> usize {
        if self.read_rows == 0 { 0 } else { self.views.iter().map(|view| view.slots.len()).sum() }
    }
}

impl View {
    /// Absorbs `next` if it continues this view, since kernels are quicker on long views.
    pub fn absorb(&mut self, next: &View) -> bool {
        let len = self.slots.len();
        let continues = (self.store, self.slots.end, self.position + len, self.encoded_at + len)
            == (next.store, next.slots.start, next.position, next.encoded_at);
        if continues {
            self.slots.end = next.slots.end;
        }
        continues
    }
}
