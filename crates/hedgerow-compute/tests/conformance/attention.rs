//! Attention, its read-out and its gradient.

use std::ops::Range;

use hedgerow_compute::{Attended, Backend, Heads, Layout, Run, Tap, View};

use crate::{assert_close, dot, matrix, numbers, on_each_backend};

/// The slots of store one, which holds keys from an earlier pass. Store zero has the rows of the layout.
const CACHED: usize = 400;

pub fn frequencies(dim: usize) -> Vec<f32> {
    (0..dim / 2).map(|pair| 0.5f32.powi(pair as i32 % 9)).collect()
}

pub fn rotated(head: &[f32], position: f32, frequencies: &[f32]) -> Vec<f32> {
    let (mut out, half) = (head.to_vec(), frequencies.len());
    for (pair, frequency) in frequencies.iter().enumerate() {
        let (sine, cosine) = (position * frequency).sin_cos();
        out[pair] = head[pair] * cosine - head[pair + half] * sine;
        out[pair + half] = head[pair + half] * cosine + head[pair] * sine;
    }
    out
}

fn view(store: usize, slots: Range<usize>, position: usize, encoded_at: usize) -> View {
    View { store, slots, position, encoded_at }
}

fn run(rows: usize, position: usize, read_rows: usize, views: &[View]) -> Run {
    Run { rows, position, views: views.to_vec(), read_rows }
}

/// Three runs: a long one, a short one elsewhere, and one that sees both moved and in the other order.
fn moved() -> Vec<Run> {
    vec![
        run(150, 0, 1, &[view(0, 0..150, 0, 0)]),
        run(7, 40, 0, &[view(0, 150..157, 40, 40)]),
        run(70, 163, 69, &[view(0, 150..157, 2, 40), view(0, 0..150, 9, 0), view(0, 157..227, 163, 163)]),
    ]
}

/// A cached opening, a prompt in two runs, and two responses that share it. The last run sees nothing of the others.
fn branching() -> Vec<Run> {
    let opening = || view(1, 0..9, 0, 0);
    vec![
        run(50, 9, 0, &[opening(), view(0, 0..50, 9, 9)]),
        run(35, 59, 2, &[opening(), view(0, 0..85, 9, 9)]),
        run(5, 94, 5, &[opening(), view(0, 0..90, 9, 9)]),
        run(45, 94, 3, &[opening(), view(0, 0..85, 9, 9), view(0, 90..135, 94, 94)]),
        run(3, 139, 0, &[view(0, 135..138, 139, 139)]),
    ]
}

/// Single rows, with many keys and with few.
fn decoding() -> Vec<Run> {
    vec![
        run(1, CACHED, 1, &[view(1, 0..CACHED, 0, 0), view(0, 0..1, CACHED, CACHED)]),
        run(1, 23, 1, &[view(1, 30..33, 20, 30), view(0, 1..2, 23, 23)]),
    ]
}

struct Problem {
    heads: Heads,
    layout: Layout,
    queries: Vec<f32>,
    /// By store; not yet rotated.
    keys_values: [Vec<f32>; 2],
    gradient: Vec<f32>,
}

/// The gradients are at the queries and keys before their rotation. The read-out is `[head, key]`.
struct Solution {
    mixed: Vec<f64>,
    read: Vec<Vec<f64>>,
    by_queries: Vec<f64>,
    by_keys_values: Vec<f64>,
}

impl Problem {
    fn new(runs: Vec<Run>, (query, key_value, dim, window): (usize, usize, usize, Option<usize>)) -> Self {
        let rows: usize = runs.iter().map(|run| run.rows).sum();
        let (heads, layout) =
            (Heads { query, key_value, dim, scale: 6.0 / (dim as f32).sqrt(), window }, Layout { runs });
        let [queries, gradient] = [1, 4].map(|seed| numbers(rows * query * dim, seed));
        let keys_values = [(rows, 2), (CACHED, 3)].map(|(rows, seed)| numbers(rows * 2 * key_value * dim, seed));
        Self { heads, layout, queries, keys_values, gradient }
    }

    fn solve(&self) -> Solution {
        let (heads @ Heads { dim, .. }, frequencies) = (self.heads, frequencies(self.heads.dim));
        let turned = |head: &[f32], position: f32| rotated(head, position, &frequencies);
        let (mut mixed, mut read, mut by_queries) = (Vec::new(), vec![Vec::new(); heads.query], Vec::new());
        let mut by_keys_values = vec![0.0; self.keys_values[0].len()];
        let mut inputs = self.queries.chunks(dim).zip(self.gradient.chunks(dim));
        for run in &self.layout.runs {
            let slots = |view: &View| view.slots.clone().zip(view.position..).zip(std::iter::repeat(view.store));
            let keys: Vec<_> = run.views.iter().flat_map(slots).collect();
            let mut totals = vec![vec![0.0; run.read_keys()]; heads.query];
            for (row, head) in (0..run.rows).flat_map(|row| (0..heads.query).map(move |head| (row, head))) {
                let (position, shared) = (run.position + row, head / (heads.query / heads.key_value));
                let (query, gradient) = inputs.next().unwrap();
                let cell = |slot: usize, kind: usize| ((slot * 2 + kind) * heads.key_value + shared) * dim;
                let stored =
                    |key: usize, kind: usize| &self.keys_values[keys[key].1][cell(keys[key].0.0, kind)..][..dim];
                let distance = |key: usize| position as f32 - keys[key].0.1 as f32;
                let window = 0.0..heads.window.map_or(f32::MAX, |window| window as f32);
                let seen: Vec<usize> = (0..keys.len()).filter(|key| window.contains(&distance(*key))).collect();
                let turned_keys: Vec<_> = seen.iter().map(|key| turned(stored(*key, 0), -distance(*key))).collect();
                let weights: Vec<f64> =
                    turned_keys.iter().map(|key| (dot(query, key) * f64::from(heads.scale)).exp()).collect();
                let sum: f64 = weights.iter().sum();
                let mean: f64 =
                    seen.iter().zip(&weights).map(|(key, w)| w / sum * dot(stored(*key, 1), gradient)).sum();

                let (mut out, mut by_query) = (vec![0.0; dim], vec![0.0; dim]);
                for ((&key, weight), turned_key) in seen.iter().zip(&weights).zip(&turned_keys) {
                    let (weight, ((slot, _), store)) = (weight / sum, keys[key]);
                    let by_score = weight * (dot(stored(key, 1), gradient) - mean) * f64::from(heads.scale);
                    add(&mut out, weight, stored(key, 1));
                    add(&mut by_query, by_score, turned_key);
                    if store == 0 {
                        add(&mut by_keys_values[cell(slot, 0)..], by_score, &turned(query, distance(key)));
                        add(&mut by_keys_values[cell(slot, 1)..], weight, gradient);
                    }
                    if row >= run.rows - run.read_rows {
                        totals[head][key] += weight / run.read_rows as f64;
                    }
                }
                mixed.extend(out);
                by_queries.extend(by_query);
            }
            read.iter_mut().zip(totals).for_each(|(read, totals)| read.extend(totals));
        }
        Solution { mixed, read, by_queries, by_keys_values }
    }

    /// Rotates one store's keys and puts them, in two parts, in its second layer.
    fn store<B: Backend>(&self, backend: &B, index: usize, plan: &B::Plan) -> B::KeyValues {
        let cols = 2 * self.heads.key_value * self.heads.dim;
        let (mut x, rows) = (matrix(backend, cols, &self.keys_values[index]), self.keys_values[index].len() / cols);
        backend.rotate(&mut x, self.heads.key_value, None, plan).unwrap();
        let mut store = backend.key_values(self.heads, 2, rows).unwrap();
        backend.store(&x, 0..rows / 2, &mut store, 1, 0).unwrap();
        backend.store(&x, rows / 2..rows, &mut store, 1, rows / 2).unwrap();
        store
    }

    fn check<B: Backend>(&self, backend: &B, rounding: f64, differentiable: bool) {
        let (heads, expected) = (self.heads, self.solve());
        println!("{heads:?}");
        let [plan, earlier] = [&self.layout, &Layout { runs: vec![run(CACHED, 0, 0, &[])] }]
            .map(|layout| backend.plan(layout, &frequencies(heads.dim)).unwrap());
        let (own, cached) = (self.store(backend, 0, &plan), self.store(backend, 1, &earlier));
        let (stores, plan) = (&[(&own, 1), (&cached, 1)], &plan);
        let [mut queries, gradient] =
            [&self.queries, &self.gradient].map(|x| matrix(backend, heads.query * heads.dim, x));
        backend.rotate(&mut queries, heads.query, None, plan).unwrap();
        let [mut mixed, mut totals, mut by_queries, mut by_keys_values] = Default::default();
        let assert =
            |actual: &B::Matrix, expected: &[f64]| assert_close(&backend.download(actual).unwrap(), expected, rounding);

        backend.attend(&queries, stores, heads, plan, &mut mixed).unwrap();
        assert(&mixed, &expected.mixed);

        // Twice, since it must add. The middle channel has no tap.
        let (first, last) = (&expected.read[0], &expected.read[heads.query - 1]);
        let taps = [(heads.query - 1, 2, 0.125), (0, 0, 0.5), (0, 2, 0.375)].map(|(head, channel, weight)| Tap {
            head,
            channel,
            weight,
        });
        backend.zero(3, first.len(), &mut totals).unwrap();
        (0..2).for_each(|_| backend.read_attention(&queries, stores, heads, plan, &taps, &mut totals).unwrap());
        let blend = first.iter().zip(last).map(|(first, last)| 0.75 * first + 0.25 * last).collect();
        assert(&totals, &[first.clone(), vec![0.0; first.len()], blend].concat());

        if differentiable {
            let cols = 2 * heads.key_value * heads.dim;
            backend.zero(self.keys_values[0].len() / cols, cols, &mut by_keys_values).unwrap();
            let attended = Attended { queries: &queries, stores, heads, plan, mixed: &mixed };
            backend.attend_gradient(attended, &gradient, &mut by_queries, &mut by_keys_values).unwrap();
            backend.rotate_gradient(&queries, heads.query, None, plan, &mut by_queries).unwrap();
            let keys_values = matrix(backend, cols, &self.keys_values[0]);
            backend.rotate_gradient(&keys_values, heads.key_value, None, plan, &mut by_keys_values).unwrap();
            assert(&by_queries, &expected.by_queries);
            assert(&by_keys_values, &expected.by_keys_values);
        }
    }
}

fn add(sums: &mut [f64], factor: f64, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * f64::from(*value));
}

fn check_moved(backend: &impl Backend, rounding: f64) {
    for shape in [(6, 2, 10, None), (2, 2, 16, Some(20)), (7, 1, 2, Some(1)), (2, 1, 128, None), (1, 1, 256, Some(99))]
    {
        Problem::new(moved(), shape).check(backend, rounding, false);
    }
}

#[test]
fn attention_over_moved_blocks_and_sliding_windows() {
    on_each_backend!(check_moved);
}

fn check_gradient(backend: &impl Backend, rounding: f64) {
    for shape in [(6, 2, 10, None), (2, 2, 64, Some(20)), (7, 1, 80, Some(70)), (4, 1, 128, None), (2, 1, 256, None)] {
        Problem::new(branching(), shape).check(backend, rounding, true);
    }
}

#[test]
fn gradients_of_shared_rows() {
    on_each_backend!(check_gradient);
}

fn check_decoding(backend: &impl Backend, rounding: f64) {
    for shape in [(8, 2, 128, None), (3, 1, 20, Some(70)), (1, 1, 256, None)] {
        Problem::new(decoding(), shape).check(backend, rounding, false);
    }
}

#[test]
fn single_rows_over_many_keys() {
    on_each_backend!(check_decoding);
}
