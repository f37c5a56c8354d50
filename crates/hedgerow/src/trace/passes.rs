//! Running many contexts through the model in full. Whatever opening they share is computed once.

use std::collections::HashMap;

use hedgerow_model::{Batch, Output, Readout, Rows, Sequence};

use super::job::{Job, Tail};
use crate::Result;

/// The prompt's prefix, some pieces of context, and a tail.
pub(crate) struct Pass<'a> {
    pub pieces: Vec<&'a [u32]>,
    pub tail: &'a Tail,
}

/// For each pass, the mean attention that the rows predicting its targets give to each token of its pieces.
pub(crate) fn attention(
    job: &Job,
    passes: &[Pass],
    readout: &Readout,
    progress: &(dyn Fn(f32) + Sync),
) -> Result<Vec<Vec<f32>>> {
    run(job, passes, Some(readout), progress, |output, pass, place| {
        let tokens = pass.pieces.iter().map(|piece| piece.len()).sum();
        output.attention(place.index, 0)[job.prompt.prefix().len()..][..tokens].to_vec()
    })
}

/// For each pass, the log-probability of all its targets.
pub(crate) fn likelihoods(job: &Job, passes: &[Pass], progress: &(dyn Fn(f32) + Sync)) -> Result<Vec<f32>> {
    run(job, passes, None, progress, |output, pass, place| {
        output.log_probabilities[place.first_target..][..pass.tail.targets.len()].iter().sum()
    })
}

fn run<T: Clone + Default>(
    job: &Job,
    passes: &[Pass],
    readout: Option<&Readout>,
    progress: &(dyn Fn(f32) + Sync),
    read: impl Fn(&Output, &Pass, Place) -> T,
) -> Result<Vec<T>> {
    // Sorted, passes that open alike fall in the same batch.
    let mut order: Vec<usize> = (0..passes.len()).collect();
    order.sort_by_key(|pass| &passes[*pass].pieces);
    let mut results = vec![T::default(); passes.len()];
    let mut done = 0;
    while done < passes.len() {
        let mut tree = Tree::new(job, readout.is_none());
        let places: Vec<Place> = order[done..].iter().map_while(|pass| tree.add(&passes[*pass])).collect();
        let report = |share: f32| progress((done as f32 + share * places.len() as f32) / passes.len() as f32);
        let mut batch = tree.batch;
        batch.readout = readout;
        batch.progress = Some(&report);
        let output = job.model().forward(batch)?;
        for (pass, place) in order[done..].iter().zip(&places) {
            results[*pass] = read(&output, &passes[*pass], *place);
        }
        done += places.len();
    }
    Ok(results)
}

/// Where a pass's results are in a batch's output.
#[derive(Clone, Copy, Default)]
struct Place {
    index: usize,
    first_target: usize,
}

/// A batch of passes, as a tree of pieces. Node zero is the prefix.
struct Tree<'a> {
    batch: Batch<'a>,
    max_rows: usize,
    predicts: bool,
    nodes: Vec<Rows>,
    children: HashMap<(usize, &'a [u32]), usize>,
    leaves: HashMap<(usize, *const Tail), Place>,
    next_place: Place,
}

impl<'a> Tree<'a> {
    fn new(job: &'a Job, predicts: bool) -> Self {
        let mut batch = job.batch();
        let nodes = vec![batch.push(Sequence::new(job.prompt.prefix()))];
        let (children, leaves, next_place) = Default::default();
        Self { batch, max_rows: job.model().batch_rows(), predicts, nodes, children, leaves, next_place }
    }

    /// Adds a pass, unless the batch is already full.
    fn add(&mut self, pass: &Pass<'a>) -> Option<Place> {
        if !self.leaves.is_empty() && self.batch.rows() >= self.max_rows {
            return None;
        }
        let after =
            |tokens, path: &[Rows]| path.iter().fold(Sequence::new(tokens), |sequence, rows| sequence.after(*rows));
        let (mut node, mut path) = (0, vec![self.nodes[0]]);
        for piece in &pass.pieces {
            node = *self.children.entry((node, piece)).or_insert_with(|| {
                self.nodes.push(self.batch.push(after(piece, &path)));
                self.nodes.len() - 1
            });
            path.push(self.nodes[node]);
        }
        Some(*self.leaves.entry((node, pass.tail)).or_insert_with(|| {
            let Tail { tokens, targets } = pass.tail;
            let sequence = after(tokens, &path);
            self.batch.push(if self.predicts { sequence.predicting(targets) } else { sequence.outputs(targets.len()) });
            let place = self.next_place;
            self.next_place = Place { index: place.index + 1, first_target: place.first_target + targets.len() };
            place
        }))
    }
}
