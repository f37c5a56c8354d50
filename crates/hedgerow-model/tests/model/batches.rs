//! However a sequence is packed, cached or moved, it gives the result of one plain pass.

use std::num::NonZeroUsize;

use hedgerow_model::{Batch, Error, LoadOptions, Model, Precision, Readout, Sequence, Tap};

use crate::fixtures::{FAMILIES, committed, load, logits, relative_error, some_tokens};

fn with_logits<'a>() -> Batch<'a> {
    let mut batch = Batch::default();
    batch.logits = true;
    batch
}

#[test]
fn shared_prefixes_and_cached_blocks_equal_a_plain_pass() {
    for model in FAMILIES.map(load) {
        let tokens = some_tokens(200);
        let expected = logits(&model, &tokens, 3);

        let mut batch = with_logits();
        let first = batch.push(Sequence::new(&tokens[..70]));
        batch.push(Sequence::new(&tokens[5..40]).after(first));
        let second = batch.push(Sequence::new(&tokens[70..150]).after(first));
        batch.push(Sequence::new(&tokens[150..]).after(first).after(second).outputs(3));
        assert!(relative_error(&model.forward(batch).unwrap().logits, &expected) < 1e-4);

        let mut block = model.block(model.config().layers, 150).unwrap();
        for chunk in tokens[..150].chunks(70) {
            let mut batch = Batch::default();
            batch.push(Sequence::new(chunk).extending(&mut block));
            model.forward(batch).unwrap();
        }
        // Only distances matter, so the whole sequence can be moved.
        for position in [0, 333] {
            let mut batch = with_logits();
            batch.push(Sequence::new(&tokens[150..]).at(position).after(&block).outputs(3));
            assert!(relative_error(&model.forward(batch).unwrap().logits, &expected) < 1e-3);
        }
    }
}

#[test]
fn reading_attention_leaves_the_logits_alone() {
    let (model, tokens) = (load("qwen25"), some_tokens(100));
    let readout = Readout::mean(model.config());
    let mut batch = with_logits();
    batch.readout = Some(&readout);
    batch.push(Sequence::new(&tokens).outputs(4));
    let output = model.forward(batch).unwrap();
    assert_eq!(output.logits, logits(&model, &tokens, 4));
    assert!((output.attention(0, 0).iter().sum::<f32>() - 1.0).abs() < 1e-5);
}

#[test]
fn attention_can_be_summed_over_spans() {
    let (model, tokens) = (load("qwen25"), some_tokens(50));
    let readout = Readout::each_head(model.config());
    let read = |spans: Option<&[Vec<_>]>| {
        let mut batch = Batch::default();
        (batch.readout, batch.spans) = (Some(&readout), spans);
        let first = batch.push(Sequence::new(&tokens[..20]).outputs(2));
        batch.push(Sequence::new(&tokens[20..]).after(first).outputs(3));
        model.forward(batch)
    };
    let spans = [vec![3..9, 9..9], vec![15..50, 0..1, 0..20]];
    let (whole, summed) = (read(None).unwrap(), read(Some(&spans)).unwrap());
    for (index, spans) in spans.iter().enumerate() {
        let sums = spans.iter().map(|span| whole.attention(index, 2)[span.clone()].iter().sum());
        assert_eq!(summed.attention(index, 2), sums.collect::<Vec<f32>>());
    }
    assert!(matches!(read(Some(&spans[..1])), Err(Error::Batch(_))));
    assert!(matches!(read(Some(&[vec![0..1, 1..21], vec![]])), Err(Error::Batch(_))));
}

#[test]
fn targets_get_the_log_softmax_of_the_logits() {
    let (model, tokens) = (load("mistral"), some_tokens(300));
    let rows = logits(&model, &tokens[..299], 299);
    let expected = rows
        .chunks(model.config().vocabulary)
        .zip(&tokens[1..])
        .map(|(row, target)| row[*target as usize] - row.iter().map(|logit| logit.exp()).sum::<f32>().ln());
    let mut batch = Batch::default();
    batch.push(Sequence::new(&tokens[..9]).outputs(2));
    batch.push(Sequence::new(&tokens[..299]).predicting(&tokens[1..]));
    assert!(relative_error(&model.forward(batch).unwrap().log_probabilities, &expected.collect::<Vec<_>>()) < 1e-5);
}

#[test]
fn half_precision_stays_close() {
    let (model, tokens) = (load("llama31"), some_tokens(100));
    let mut batch = with_logits();
    batch.precision = Precision::Half;
    batch.push(Sequence::new(&tokens).outputs(9));
    assert!(relative_error(&model.forward(batch).unwrap().logits, &logits(&model, &tokens, 9)) < 0.05);
}

#[test]
fn a_pass_stops_at_the_deepest_layer_that_is_read() {
    let (model, tokens) = (load("llama3"), some_tokens(50));
    let read = |readout: &Readout, channel| {
        let layers = std::sync::atomic::AtomicUsize::new(0);
        let count = |_| _ = layers.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let mut batch = Batch::default();
        batch.readout = Some(readout);
        batch.progress = Some(&count);
        batch.push(Sequence::new(&tokens).outputs(2));
        (model.forward(batch).unwrap().attention(0, channel).to_vec(), layers.into_inner())
    };
    let (shallow, layers) = read(&Readout::new([(0, Tap { head: 1, channel: 0, weight: 1.0 })]), 0);
    assert_eq!(layers, 1);
    assert_eq!(read(&Readout::each_head(model.config()), 1), (shallow, model.config().layers));
}

#[test]
fn threads_do_not_change_a_single_bit() {
    let results = [1, 2, 5].map(|threads| {
        let mut options = LoadOptions::default();
        options.threads = NonZeroUsize::new(threads);
        logits(&Model::load(committed("qwen3").to_str().unwrap(), &options).unwrap(), &some_tokens(700), 5)
    });
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn a_model_can_be_called_from_another_thread_pool() {
    use rayon::prelude::*;
    let (model, tokens) = (load("llama3"), some_tokens(50));
    let expected = logits(&model, &tokens, 1);
    assert!((0..64).into_par_iter().with_max_len(1).all(|_| logits(&model, &tokens, 1) == expected));
}

#[test]
fn impossible_batches_are_errors() {
    let model = load("smollm2");
    let run = |sequence| {
        let mut batch = with_logits();
        batch.push(sequence);
        model.forward(batch).unwrap_err().to_string()
    };
    let (mut small, shallow) = (model.block(99, 1).unwrap(), model.block(1, 1).unwrap());
    assert!(run(Sequence::new(&[1, 2]).at(model.config().window - 1)).contains("window"));
    assert!(run(Sequence::new(&[999_999])).contains("vocabulary"));
    assert!(run(Sequence::new(&[1]).outputs(2)).contains("more outputs"));
    assert!(run(Sequence::new(&[1, 2]).extending(&mut small)).contains("full"));
    assert!(run(Sequence::new(&[1]).after(&shallow)).contains("too few layers"));
    assert!(model.forward(with_logits()).unwrap().logits.is_empty());
}

#[test]
fn a_prompt_too_long_to_answer_is_refused_and_a_full_window_ends_generation() {
    let model = load("smollm2");
    let window = model.config().window as u32;
    assert!(matches!(model.generate(&some_tokens(window), 5, Precision::Full, |_| {}), Err(Error::TooLong { .. })));
    assert!(model.generate(&some_tokens(window - 2), 5, Precision::Full, |_| {}).unwrap().tokens.len() <= 2);
}
