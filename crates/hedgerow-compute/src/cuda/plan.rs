//! What the GPU derives from a layout once per pass: rotary angles, and the work of each block of each kernel.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::{NoUninit, cast_slice};

use super::driver::{Buffer, Context};
use super::memory::{Format, Matrix, int, starts};
use super::program::TILE;
use super::queue::Queue;
use crate::{Layout, Result};

/// Positions stay below this, and a wider window counts as this wide, so that no kernel's sums overflow.
pub(super) const HORIZON: usize = 1 << 29;
const NOT_MOVED: i32 = -1;
/// Sharing out visits adds at most this many blocks for each head: enough to fill a GPU, with little scratch.
const EXTRA_SHARES: usize = 64;

/// A layout with its tables.
pub struct Plan {
    pub(super) rows: usize,
    /// Cosines then sines: for each row, and then for each distance that a view was moved by.
    pub(super) turns: Matrix,
    pub(super) views: Buffer,
    /// For each store, the end of the slots that are seen.
    pub(super) extents: Vec<usize>,
    pub(super) most_keys: usize,
    pub(super) read_keys: usize,
    runs: Vec<PlannedRun>,
    host_views: Vec<View>,
    /// Made on first use, since they depend on the heads and most passes need few of them.
    tables: Mutex<HashMap<Work, Table>>,
}

#[derive(Clone)]
struct PlannedRun {
    row: usize,
    rows: usize,
    position: usize,
    read_rows: usize,
    views: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, NoUninit)]
#[repr(C)]
struct View {
    store: i32,
    slot: i32,
    len: i32,
    position: i32,
    turn: i32,
}

/// `row`, `rows`, `position` and `column`, then part of a view.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Visit([i32; 4], View);

/// A way to divide a pass among blocks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Work {
    /// Tiles of `size` queries, where a row has `group` of them.
    Queries { group: usize, size: usize },
    /// The same for the rows that are read.
    ReadQueries { group: usize },
    /// Tiles of the keys that are read.
    ReadKeys,
    /// Where the shares of each tile of store zero start.
    ShareStarts,
    /// Where the visits of each share start.
    VisitStarts,
    /// Those visits.
    Visits,
}

#[derive(Clone)]
pub(super) struct Table {
    buffer: Arc<Buffer>,
    pub len: usize,
}

impl Table {
    fn of<T: NoUninit>(context: &Arc<Context>, entries: &[T]) -> Result<Self> {
        Ok(Self { buffer: Arc::new(Buffer::holding(context, entries)?), len: entries.len() })
    }

    pub(super) fn address(&self) -> u64 {
        self.buffer.address
    }
}

impl Queue {
    pub(super) fn plan(&mut self, layout: &Layout, frequencies: &[f32]) -> Result<Plan> {
        let (mut runs, mut views, mut extents) = (Vec::new(), Vec::new(), Vec::new());
        let positions = layout.runs.iter().flat_map(|run| run.position..run.position + run.rows);
        let mut positions: Vec<f32> = positions.map(|position| position as f32).collect();
        let (mut row, mut turns_by_distance) = (0, HashMap::from([(0, NOT_MOVED)]));
        for run in &layout.runs {
            assert!(run.position + run.rows < HORIZON && run.read_rows <= run.rows);
            let first_view = views.len();
            for view in &run.views {
                assert!(view.position + view.slots.len() < HORIZON);
                let distance = int(view.encoded_at) - int(view.position);
                let turn = *turns_by_distance.entry(distance).or_insert_with(|| {
                    positions.push(distance as f32);
                    int(positions.len() - 1)
                });
                extents.resize(extents.len().max(view.store + 1), 0);
                extents[view.store] = view.slots.end.max(extents[view.store]);
                let [store, slot, len, position] =
                    [view.store, view.slots.start, view.slots.len(), view.position].map(int);
                views.push(View { store, slot, len, position, turn });
            }
            let views = first_view..views.len();
            runs.push(PlannedRun { row, rows: run.rows, position: run.position, read_rows: run.read_rows, views });
            row += run.rows;
        }

        let mut turns = Matrix::default();
        turns.reshape(&self.context, positions.len(), 2 * frequencies.len(), Format::F32)?;
        let [positions, frequencies] = self.send([cast_slice(&positions), cast_slice(frequencies)])?;
        // SAFETY: there is a position for each row of the turns, and a frequency for each pair of columns.
        unsafe { self.by_row(c"write_turns", [turns.rows, 1], &[&positions, &frequencies, &turns.cells()]) }?;
        let keys = layout.runs.iter().map(|run| run.views.iter().map(|view| view.slots.len()).sum());
        Ok(Plan {
            rows: row,
            turns,
            views: Buffer::holding(&self.context, &views)?,
            extents,
            most_keys: keys.max().unwrap_or(0),
            read_keys: layout.runs.iter().map(|run| run.read_keys()).sum(),
            runs,
            host_views: views,
            tables: Mutex::default(),
        })
    }
}

impl Plan {
    pub(super) fn moves_views(&self) -> bool {
        self.turns.rows > self.rows
    }

    pub(super) fn table(&self, context: &Arc<Context>, work: Work) -> Result<Table> {
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        let place = match tables.entry(work) {
            Entry::Occupied(table) => return Ok(table.get().clone()),
            Entry::Vacant(place) => place,
        };
        let table = match work {
            Work::Queries { group, size } => Table::of(context, &tiles(self.joined_runs(), group, size)),
            Work::ReadQueries { group } => Table::of(context, &tiles(self.read_runs(), group, TILE)),
            Work::ReadKeys => Table::of(context, &self.read_visits()),
            Work::ShareStarts => Table::of(context, &starts(self.shares().iter().map(Vec::len))),
            Work::VisitStarts => Table::of(context, &starts(self.shares().iter().flatten().map(Vec::len))),
            Work::Visits => Table::of(context, &self.shares().concat().concat()),
        };
        Ok(place.insert(table?).clone())
    }

    /// Joins each run to the one that it continues, or every passage of a context would end in a part-filled tile.
    fn joined_runs(&self) -> Vec<PlannedRun> {
        let mut joined: Vec<PlannedRun> = Vec::new();
        for run in &self.runs {
            match joined.last_mut() {
                Some(last) if self.continues(last, run) => {
                    (last.rows, last.views) = (last.rows + run.rows, run.views.clone())
                }
                _ => joined.push(run.clone()),
            }
        }
        joined
    }

    /// Whether `next` follows `run` and differs only by keys that come too late for `run` to see.
    fn continues(&self, run: &PlannedRun, next: &PlannedRun) -> bool {
        let [views, next_views] = [run, next].map(|run| self.host_views[run.views.clone()].split_last());
        let (Some((last, earlier)), Some((longer, next_earlier))) = (views, next_views) else { return false };
        run.position + run.rows == next.position
            && last.position + last.len >= int(next.position)
            && longer.len >= last.len
            && (View { len: last.len, ..*longer }, next_earlier) == (*last, earlier)
    }

    /// Each run that is read, cut down to those rows.
    fn read_runs(&self) -> Vec<PlannedRun> {
        let read = self.runs.iter().filter(|run| run.read_rows > 0).map(|run| {
            let unread = run.rows - run.read_rows;
            PlannedRun { row: run.row + unread, rows: run.read_rows, position: run.position + unread, ..run.clone() }
        });
        read.collect()
    }

    fn read_visits(&self) -> Vec<Visit> {
        let (mut visits, mut column) = (Vec::new(), 0);
        for run in self.read_runs() {
            for view in &self.host_views[run.views.clone()] {
                for first in (0..view.len).step_by(TILE) {
                    let part = view.within(view.slot + first);
                    visits.push(Visit([run.row, run.rows, run.position, column].map(int), part));
                    column += part.len as usize;
                }
            }
        }
        visits
    }

    /// Each tile's visits, in shares for a block each. Every row of a batch may see the same opening, and one block
    /// would go through them all while the rest of the GPU waited.
    fn shares(&self) -> Vec<Vec<Vec<Visit>>> {
        let (tiles, rows) = (self.visits(), |Visit([_, rows, ..], _): &Visit| *rows as usize);
        let enough = TILE.max(tiles.iter().flatten().map(rows).sum::<usize>().div_ceil(EXTRA_SHARES));
        let share_out = |visits: &Vec<Visit>| {
            let mut held = 0;
            let fills = |visit: &Visit| {
                held = rows(visit) + if held < enough { held } else { 0 };
                held >= enough
            };
            visits.split_inclusive(fills).map(<[Visit]>::to_vec).collect()
        };
        tiles.iter().map(share_out).collect()
    }

    /// For each tile of store zero's slots, the runs that see some of it.
    fn visits(&self) -> Vec<Vec<Visit>> {
        let mut visits = vec![Vec::new(); self.extents.first().map_or(0, |end| end.div_ceil(TILE))];
        for run in self.joined_runs() {
            for view in self.host_views[run.views].iter().filter(|view| view.store == 0 && view.len > 0) {
                let tiles = visits.iter_mut().enumerate().take(((view.slot + view.len) as usize).div_ceil(TILE));
                for (tile, visits) in tiles.skip(view.slot as usize / TILE) {
                    visits.push(Visit([run.row, run.rows, run.position, 0].map(int), view.within(int(tile * TILE))));
                }
            }
        }
        visits
    }
}

impl View {
    /// The part that lies in the tile of slots from `start` on.
    fn within(self, start: i32) -> Self {
        let (slot, end) = (self.slot.max(start), (self.slot + self.len).min(start + int(TILE)));
        Self { slot, len: end - slot, position: self.position + slot - self.slot, ..self }
    }
}

/// The kernels' `Tile`s. Later queries see more keys, so they start first and the short blocks fill in at the end.
fn tiles(runs: Vec<PlannedRun>, group: usize, size: usize) -> Vec<[i32; 6]> {
    let tiles = runs.into_iter().flat_map(|PlannedRun { row, rows, position, views, .. }| {
        let tile = move |first: usize| [row, position, first, (first + size).min(rows * group), views.start, views.end];
        (0..rows * group).step_by(size).map(move |first| tile(first).map(int))
    });
    tiles.rev().collect()
}
