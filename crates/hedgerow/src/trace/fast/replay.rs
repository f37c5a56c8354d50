//! Measuring the attention that each sentence gets, by replaying cached segments in small random rounds.
//!
//! Small rounds keep copies of a payload from sharing out their attention. Only the question and the response are run.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use hedgerow_input::{Segment, split_sentences};
use hedgerow_model::{Block, Readout, Rows, Sequence, Tap};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::claims::Claim;
use crate::Result;
use crate::profile::Head;
use crate::trace::job::Job;
use crate::trace::rounds::{self, Round};

/// About six ordinary segments.
const ROUND_TOKENS: usize = 600;
/// Rounds per segment. A long response gets fewer, since each round runs all of it.
const DRAWS: usize = 3;
const TAIL_BUDGET: usize = 600;
/// Caps the read-out of one batch, which is a number for each head and key.
const BATCH_SEQUENCES: usize = 128;
/// The question and the token before the response. One reader for each claim follows.
const SHARED_READERS: usize = 2;

/// A sentence of the context, with the attention that it got.
pub(crate) struct Sentence {
    pub segment: usize,
    /// Its place within the segment's text.
    pub place: Segment,
    tokens: Range<usize>,
    /// `[reader, head]`, as logarithms once all rounds are in.
    attention: Vec<f32>,
}

impl Sentence {
    /// The logarithm of its attention from the question, from the token before the response and from the claim, for
    /// each head in turn; then of its length.
    pub(crate) fn features(&self, claim: usize, heads: usize) -> Vec<f32> {
        let readers = [0, 1, SHARED_READERS + claim];
        let attention = (0..heads).flat_map(|head| readers.map(|reader| self.attention[reader * heads + head]));
        attention.chain([(self.tokens.len().max(1) as f32).ln()]).collect()
    }
}

/// Hands over every sentence of the context in order. Memory is bounded, since a part is finished before the next.
pub(crate) fn measure(job: &Job, claims: &[Claim], heads: &[Head], mut visit: impl FnMut(Sentence)) -> Result<()> {
    let tokens = |segment: usize| job.prompt.segment(segment).len();
    let taps =
        heads.iter().enumerate().map(|(channel, head)| (head.layer, Tap { head: head.head, channel, weight: 1.0 }));
    let replay = Replay { job, claims, readout: Readout::new(taps), heads: heads.len() };
    let layers = Head::depth(heads);
    let draws = (TAIL_BUDGET / job.tail.tokens.len()).clamp(1, DRAWS);
    let mut rng = ChaCha8Rng::seed_from_u64(job.options.seed);

    let everything: Round = (0..job.segments.len()).collect();
    let parts = rounds::fit(&everything, tokens, job.model().batch_rows() / 2);
    for (done, part) in parts.iter().enumerate() {
        let progress = |share: f32| job.report(0.8 * (done as f32 + 0.8 * share) / parts.len() as f32);
        let blocks = job.engine.cache.encode(job, part, layers, &progress)?;
        let mut sentences: Vec<Vec<Sentence>> = part.iter().map(|segment| replay.sentences(*segment)).collect();
        let mut order: Round = (0..part.len()).collect();
        let mut rounds = Vec::new();
        for _ in 0..draws {
            order.shuffle(&mut rng);
            rounds.extend(rounds::fit(&order, |index| tokens(part[index]), ROUND_TOKENS.min(job.room)));
        }
        for rounds in rounds.chunks(BATCH_SEQUENCES.div_ceil(replay.readers())) {
            replay.run(rounds, part, &blocks, &mut sentences)?;
        }
        for mut sentence in sentences.into_iter().flatten() {
            sentence.attention.iter_mut().for_each(|sum| *sum = (*sum / draws as f32 + 1e-7).ln());
            visit(sentence);
        }
    }
    Ok(())
}

struct Replay<'a> {
    job: &'a Job<'a>,
    claims: &'a [Claim],
    readout: Readout,
    heads: usize,
}

impl Replay<'_> {
    fn readers(&self) -> usize {
        SHARED_READERS + self.claims.len()
    }

    /// Line breaks between sentences belong to none: heads rest on them when they have nothing to look for.
    fn sentences(&self, segment: usize) -> Vec<Sentence> {
        let text = self.job.text(segment);
        let chars = self.job.prompt.token_chars(segment, text);
        let mut next = 0;
        let sentences = split_sentences(text).into_iter().map(|place| {
            let visible = (next..chars.len()).filter(|token| !chars[*token].is_empty());
            let mut within = visible.take_while(|token| chars[*token].start < place.chars.end);
            let tokens = within.next().map_or(next..next, |first| first..within.last().unwrap_or(first) + 1);
            next = tokens.end;
            Sentence { segment, place, tokens, attention: vec![0.0; self.readers() * self.heads] }
        });
        sentences.collect()
    }

    /// Rounds hold indices into `part`, `blocks` and `sentences` alike.
    fn run(
        &self,
        rounds: &[Round],
        part: &[usize],
        blocks: &[Arc<Block>],
        sentences: &mut [Vec<Sentence>],
    ) -> Result<()> {
        let prompt = &self.job.prompt;
        let (question, opening) = prompt.suffix().split_at(prompt.suffix().len() - 1);
        let spans = rounds.iter().map(|round| {
            let (mut start, mut spans) = (prompt.prefix().len(), Vec::new());
            for &index in round {
                spans.extend(sentences[index].iter().map(|each| start + each.tokens.start..start + each.tokens.end));
                start += prompt.segment(part[index]).len();
            }
            spans
        });
        let spans: Vec<_> = spans.flat_map(|spans| repeat_n(spans, self.readers())).collect();
        let mut batch = self.job.batch();
        (batch.readout, batch.spans) = (Some(&self.readout), Some(&spans[..]));
        let prefix = batch.push(Sequence::new(prompt.prefix()));
        for round in rounds {
            let mut read = |tokens, earlier: &[Rows]| {
                let sequence =
                    round.iter().fold(Sequence::new(tokens).after(prefix), |s, index| s.after(&*blocks[*index]));
                batch.push(earlier.iter().fold(sequence, |s, rows| s.after(*rows)).outputs(tokens.len()))
            };
            let question = read(question, &[]);
            let opening = read(opening, &[question]);
            for claim in self.claims {
                read(&claim.asked.targets, &[question, opening]);
            }
        }
        let output = self.job.model().forward(batch)?;

        for (index, round) in rounds.iter().enumerate() {
            for cell in 0..self.readers() * self.heads {
                let mut sums = output.attention(index * self.readers() + cell / self.heads, cell % self.heads).iter();
                for &index in round {
                    sentences[index].iter_mut().zip(&mut sums).for_each(|(each, sum)| each.attention[cell] += sum);
                }
            }
        }
        Ok(())
    }
}
