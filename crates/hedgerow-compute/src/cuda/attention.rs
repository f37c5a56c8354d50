//! Launching attention, its read-out and its gradient.

use std::ffi::CStr;

use bytemuck::{NoUninit, cast_slice};

use super::Cuda;
use super::memory::{Cells, Format, KeyValues, Matrix, int, starts};
use super::module::Argument;
use super::plan::{HORIZON, Plan, Work};
use super::program::{Program, TILE, Tiling};
use super::queue::Queue;
use crate::{Attended, Heads, Result, Tap};

/// A split of fewer keys would spend more on its queries than it saves.
const SPLIT_KEYS: usize = 128;
const MOST_SPLITS: usize = 32;

/// The kernels' struct of this name.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Attention {
    queries: Cells,
    turns: Cells,
    stores: u64,
    views: u64,
    log_sums: u64,
    heads: i32,
    shared_heads: i32,
    dim: i32,
    window: i32,
    scale: f32,
    padding: i32,
}

#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub queries: &'a Matrix,
    pub stores: &'a [(&'a KeyValues, usize)],
    pub heads: Heads,
    pub plan: &'a Plan,
}

impl Queue {
    pub(super) fn attend(&mut self, operands: Operands, out: &mut Matrix) -> Result {
        let Operands { queries, heads, plan, .. } = operands;
        let (bands, group) = (Tiling::of(heads.dim).bands, heads.query / heads.key_value);
        out.reshape(&self.context, queries.rows, queries.cols, Format::Bf16)?;
        let tiles = plan.table(&self.context, Work::Queries { group, size: bands * TILE })?;
        // Decoding has few tiles and many keys. Those are then split until each processor has two blocks.
        let idle = 2 * self.context.gpu.processors / (tiles.len * heads.key_value).max(1);
        let splits = idle.min(plan.most_keys / SPLIT_KEYS).clamp(1, MOST_SPLITS);
        let (attention, _) = self.prepare(operands, splits, [&[], &[]])?;
        let mut parts = out.cells();
        if splits > 1 {
            self.room(1, splits * queries.rows, queries.cols)?;
            parts = self.scratch[1].cells();
        }
        let grid = [tiles.len, heads.key_value, splits];
        // SAFETY: `prepare` checked the operands, and `parts` and the log-sums have every row for each split.
        unsafe {
            self.tiled(c"attend", heads, grid, [bands, 2], &[&attention, &tiles.address(), &parts])?;
            let grid = [if splits > 1 { queries.rows } else { 0 }, heads.query];
            self.by_row(c"join_splits", grid, &[&parts, &attention.log_sums, &int(splits), &out.cells()])
        }
    }

    pub(super) fn read_attention(&mut self, operands: Operands, taps: &[Tap], totals: &mut Matrix) -> Result {
        let Operands { heads, plan, .. } = operands;
        if taps.is_empty() || plan.read_keys == 0 {
            return Ok(());
        }
        assert!(plan.read_keys <= totals.cols);
        assert!(taps.iter().all(|tap| tap.head < heads.query && tap.channel < totals.rows));
        self.widen(totals)?;
        let mut taps = taps.to_vec();
        taps.sort_by_key(|tap| (tap.channel, tap.head));
        let starts = starts(taps.chunk_by(|a, b| a.channel == b.channel).map(<[Tap]>::len));
        let taps: Vec<_> = taps.iter().map(|tap| [tap.head as u32, tap.channel as u32, tap.weight.to_bits()]).collect();
        let channels = starts.len() - 1;
        let (attention, [starts, taps]) = self.prepare(operands, 1, [cast_slice(&starts), cast_slice(&taps)])?;
        let tiles = plan.table(&self.context, Work::ReadQueries { group: heads.query / heads.key_value })?;
        let visits = plan.table(&self.context, Work::ReadKeys)?;
        // SAFETY: `prepare` checked the operands, and the assertions that the taps and the plan lie within `totals`.
        unsafe {
            self.tiled(c"survey", heads, [tiles.len, heads.key_value, 1], [1, 1], &[&attention, &tiles.address()])?;
            let arguments: [&dyn Argument; 5] = [&attention, &visits.address(), &starts, &taps, &totals.cells()];
            self.tiled(c"read_out", heads, [visits.len, channels, 1], [1, 1], &arguments)
        }
    }

    pub(super) fn attend_gradient(
        &mut self,
        Attended { queries, stores, heads, plan, mixed }: Attended<Cuda>,
        gradient: &Matrix,
        by_queries: &mut Matrix,
        by_keys_values: &mut Matrix,
    ) -> Result {
        assert!(!plan.moves_views(), "a view was moved");
        assert_eq!(gradient.format, Format::F32, "a gradient comes from a linear layer");
        assert_eq!([mixed.shape(), gradient.shape()], [queries.shape(); 2]);
        assert_eq!(by_keys_values.cols, 2 * heads.key_value * heads.dim);
        assert!(plan.extents.first().is_none_or(|end| (*end..=stores[0].0.slots).contains(&by_keys_values.rows)));
        self.widen(by_keys_values)?;
        by_queries.reshape(&self.context, queries.rows, queries.cols, Format::F32)?;
        let (a, _) = self.prepare(Operands { queries, stores, heads, plan }, 1, [&[], &[]])?;
        let means = self.room(1, queries.rows, heads.query)?;
        let tiles = plan.table(&self.context, Work::Queries { group: heads.query / heads.key_value, size: TILE })?;
        let (starts, visits) =
            (plan.table(&self.context, Work::VisitStarts)?, plan.table(&self.context, Work::Visits)?);
        let (by_query, by_key) = ([tiles.len, heads.key_value, 1], [starts.len - 1, heads.key_value, 2]);
        let (share_starts, mut shares) = (plan.table(&self.context, Work::ShareStarts)?, Matrix::default());
        shares.reshape(&self.context, (starts.len - 1) * TILE, by_keys_values.cols, Format::F32)?;
        let seen = plan.extents.first().copied().unwrap_or(0);
        let [tiles, starts, visits, share_starts] = [&tiles, &starts, &visits, &share_starts].map(|t| t.address());
        let [mixed, gradient, by_queries, out, shares] =
            [mixed, gradient, by_queries, by_keys_values, &shares].map(Matrix::cells);
        // SAFETY: `prepare` checked the operands, and the assertions the rest. `shares` has a tile for each share, and
        // `out` a row for each slot that is seen.
        unsafe {
            self.tiled(c"survey", heads, by_query, [1, 1], &[&a, &tiles])?;
            self.tiled(
                c"query_gradient",
                heads,
                by_query,
                [2, 2],
                &[&a, &tiles, &mixed, &gradient, &means, &by_queries],
            )?;
            self.tiled(
                c"key_value_gradient",
                heads,
                by_key,
                [2, 2],
                &[&a, &starts, &visits, &gradient, &means, &shares],
            )?;
            self.by_row(c"add_shares", [seen, 1], &[&shares, &share_starts, &int(TILE), &out])
        }
    }

    /// Checks that the plan stays within the operands, and sends the table of stores along with two others.
    fn prepare(&mut self, operands: Operands, splits: usize, others: [&[u8]; 2]) -> Result<(Attention, [u64; 2])> {
        let Operands { queries, stores, heads, plan } = operands;
        assert_eq!(queries.format, Format::F32, "queries come from a linear layer");
        assert!(heads.query.is_multiple_of(heads.key_value) && heads.scale > 0.0);
        assert_eq!((queries.shape(), plan.turns.cols), ((plan.rows, heads.query * heads.dim), heads.dim));
        for (index, end) in plan.extents.iter().enumerate() {
            let (store, _) = stores[index];
            assert!((store.heads, store.dim) == (heads.key_value, heads.dim) && *end <= store.slots);
        }
        let stores: Vec<_> =
            stores.iter().map(|(store, layer)| [store.address(*layer, 0), store.slots as u64]).collect();
        let [stores, first, second] = self.send([cast_slice(&stores), others[0], others[1]])?;
        let attention = Attention {
            queries: queries.cells(),
            turns: plan.turns.cells(),
            stores,
            views: plan.views.address,
            log_sums: self.room(0, splits * queries.rows, heads.query)?,
            heads: int(heads.query),
            shared_heads: int(heads.key_value),
            dim: int(heads.dim),
            window: int(heads.window.unwrap_or(HORIZON).min(HORIZON)),
            scale: heads.scale,
            padding: 0,
        };
        Ok((attention, [first, second]))
    }

    /// # Safety
    /// As for any launch, and the kernel may use only so many `kept` and `streamed` tiles of shared memory.
    unsafe fn tiled(
        &mut self,
        name: &'static CStr,
        heads: Heads,
        grid: [usize; 3],
        [kept, streamed]: [usize; 2],
        arguments: &[&dyn Argument],
    ) -> Result {
        let tiling = Tiling::of(heads.dim);
        // SAFETY: by the caller's promise.
        unsafe {
            self.module(Program::Attention(tiling))?.launch(name, grid, tiling.shared_bytes(kept, streamed), arguments)
        }
    }
}
