//! Operations on one row at a time. Wide rows make each of a GPU's threads take several columns.

use hedgerow_compute::{Backend, Choice, HeadNorm, Layout, Run};

use crate::attention::{frequencies, rotated};
use crate::{EXACT, assert_close, dot, matrix, numbers, on_each_backend, widened};

fn check_logits(backend: &impl Backend, _: f64) {
    for vocabulary in [301, 2400] {
        // The second row is all negative, so that padding with zeros would win.
        let values: Vec<f32> = [0.0, -10.0]
            .iter()
            .flat_map(|shift| numbers(vocabulary, 1).into_iter().map(move |value| 9.0 * value + shift))
            .collect();
        let sum: f64 = values[..vocabulary].iter().map(|logit| f64::from(*logit).exp()).sum();
        let probability = |token: usize| f64::from(values[token]).exp() / sum;
        let mut order: Vec<usize> = (0..vocabulary).collect();
        order.sort_by(|a, b| values[*b].total_cmp(&values[*a]));

        let mut logits = matrix(backend, vocabulary, &values);
        for count in [1, 7, 400] {
            for best in backend.likeliest(&logits, count).unwrap() {
                assert!(best.iter().map(|choice| choice.token as usize).eq(order.iter().copied().take(count)));
                assert_close(&[best[0].probability], &[probability(order[0])], EXACT);
            }
        }
        let expected = [300, 2].map(|token| probability(token).ln());
        assert_close(&backend.log_probabilities(&logits, &[300, 2]).unwrap(), &expected, EXACT);

        let targets: [&[Choice]; 2] = [&[Choice { token: 5, probability: 0.75 }], &[Choice::certain(9)]];
        let rest = 1.0 - probability(5);
        let expected = [0.75 * (0.75 / probability(5)).ln() + 0.25 * (0.25 / rest).ln(), -probability(9).ln()];
        assert_close(&backend.divergence_gradient(&mut logits, &targets).unwrap(), &expected, EXACT);
        let soft = (0..vocabulary).map(|t| probability(t) - if t == 5 { 0.75 } else { 0.25 * probability(t) / rest });
        let certain = (0..vocabulary).map(|token| probability(token) - f64::from(token == 9));
        assert_close(&backend.download(&logits).unwrap(), &soft.chain(certain).collect::<Vec<_>>(), EXACT);
    }
}

#[test]
fn likeliest_tokens_and_divergences() {
    on_each_backend!(check_logits);
}

fn normed(x: &[f32], gain: &[f32]) -> Vec<f32> {
    let rms = (dot(x, x) / x.len() as f64 + 0.1).sqrt();
    x.iter().zip(gain).map(|(x, gain)| (f64::from(x * gain) / rms) as f32).collect()
}

fn norm_gradient(x: &[f32], gain: &[f32], gradient: &[f32]) -> Vec<f64> {
    let (square, along) = (dot(x, x) / x.len() as f64 + 0.1, dot(&normed(x, gain), gradient) / x.len() as f64);
    (0..x.len()).map(|i| f64::from(gain[i] * gradient[i]) / square.sqrt() - f64::from(x[i]) * along / square).collect()
}

fn check_norm(backend: &impl Backend, rounding: f64) {
    for (rows, cols) in [(70, 37), (3, 1100)] {
        let (values, gain, gradient) = (numbers(rows * cols, 1), numbers(cols, 2), numbers(rows * cols, 3));
        let [x, gains, slopes] = [&values, &gain, &gradient].map(|values| matrix(backend, cols, values));
        let mut out = Default::default();
        backend.rms_norm(&x, &gains, 0.1, &mut out).unwrap();
        let expected: Vec<f32> = values.chunks(cols).flat_map(|row| normed(row, &gain)).collect();
        assert_close(&backend.download(&out).unwrap(), &widened(&expected), rounding);

        backend.copy(&x, &mut out).unwrap();
        backend.rms_norm_gradient(&x, &gains, 0.1, &slopes, &mut out).unwrap();
        let added = values.chunks(cols).zip(gradient.chunks(cols)).flat_map(|(x, by)| norm_gradient(x, &gain, by));
        let expected: Vec<f64> = added.zip(widened(&values)).map(|(added, before)| added + before).collect();
        assert_close(&backend.download(&out).unwrap(), &expected, EXACT);
    }
}

#[test]
fn norms() {
    on_each_backend!(check_norm);
}

fn check_normed_rotation(backend: &impl Backend, _: f64) {
    const POSITION: usize = 30_000;
    for (heads, dim) in [(2, 6), (11, 128)] {
        let (cols, gain, frequencies) = ((heads + 1) * dim, numbers(dim, 1), frequencies(dim));
        let (values, gradient) = (numbers(3 * cols, 2), numbers(3 * cols, 3));
        let (mut forward, mut back) = (Vec::new(), Vec::new());
        for (index, (x, slope)) in values.chunks(dim).zip(gradient.chunks(dim)).enumerate() {
            let (position, turned) = ((POSITION + index / (heads + 1)) as f32, index % (heads + 1) < heads);
            forward.extend(if turned { rotated(&normed(x, &gain), position, &frequencies) } else { x.to_vec() });
            back.extend(if turned {
                norm_gradient(x, &gain, &rotated(slope, -position, &frequencies))
            } else {
                widened(slope)
            });
        }

        let layout = Layout { runs: vec![Run { rows: 3, position: POSITION, views: Vec::new(), read_rows: 0 }] };
        let (plan, gain) = (backend.plan(&layout, &frequencies).unwrap(), matrix(backend, dim, &gain));
        let norm = || Some(HeadNorm { gain: &gain, epsilon: 0.1 });
        let (mut x, mut gradient) = (matrix(backend, cols, &values), matrix(backend, cols, &gradient));
        backend.rotate_gradient(&x, heads, norm(), &plan, &mut gradient).unwrap();
        assert_close(&backend.download(&gradient).unwrap(), &back, EXACT);
        backend.rotate(&mut x, heads, norm(), &plan).unwrap();
        assert_close(&backend.download(&x).unwrap(), &widened(&forward), EXACT);
    }
}

#[test]
fn rotation_of_normed_heads() {
    on_each_backend!(check_normed_rotation);
}

fn check_moving_rows(backend: &impl Backend, _: f64) {
    for cols in [3, 1100] {
        let values = numbers(3 * cols, 1);
        let (mut x, mut picked) = (matrix(backend, cols, &values), Default::default());
        backend.gather(&x, &[2, 0, 2], &mut picked).unwrap();
        backend.scale_rows(&mut picked, &[1.0, -4.0, 0.5]).unwrap();
        backend.scatter_add(&picked, &[2, 0, 2], &mut x).unwrap();
        let expected: Vec<f32> = values.iter().enumerate().map(|(i, x)| x * [-3.0, 1.0, 2.5][i / cols]).collect();
        assert_eq!(backend.download(&x).unwrap(), expected);
        let spans: Vec<_> = (0..300).map(|index| index % cols..cols.min(index % cols + index % 40)).collect();
        backend.sum_columns(&x, &spans, &mut picked).unwrap();
        let sums = expected.chunks(cols).flat_map(|row| spans.iter().map(|span| row[span.clone()].iter().sum()));
        assert_eq!(backend.download(&picked).unwrap(), sums.collect::<Vec<f32>>());
        backend.gather(&x, &[], &mut picked).unwrap();
        assert_eq!(backend.download(&picked).unwrap(), [0f32; 0]);
    }
}

#[test]
fn gathering_scattering_and_summing() {
    on_each_backend!(check_moving_rows);
}
