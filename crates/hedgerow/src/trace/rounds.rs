//! Choosing which segments each round keeps.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

/// The indices of some segments, in the order that the model reads them.
pub(super) type Round = Vec<usize>;

/// `rounds` independent draws of a share `keep` of the segments, then as many more as it takes to draw every one.
pub(super) fn draw(segments: usize, keep: f64, rounds: usize, seed: u64) -> Vec<Round> {
    let size = ((segments as f64 * keep) as usize).max(1);
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut order: Vec<usize> = (0..segments).collect();
    let mut drawn = vec![false; segments];
    let mut draws = Vec::new();
    while draws.len() < rounds || drawn.contains(&false) {
        order.shuffle(&mut rng);
        if draws.len() >= rounds {
            order.sort_by_key(|segment| drawn[*segment]);
        }
        let mut round = order[..size].to_vec();
        round.sort_unstable();
        for segment in &round {
            drawn[*segment] = true;
        }
        draws.push(round);
    }
    draws
}

/// Cuts a round into parts of at most `room` tokens. The parts are of about equal length, because attention is shared
/// out within a part, and a short one would inflate its segments' scores. A segment longer than `room` is a part.
pub(super) fn fit(round: &[usize], tokens: impl Fn(usize) -> usize, room: usize) -> Vec<Round> {
    let cut = |limit: usize| {
        let mut parts: Vec<Round> = Vec::new();
        let mut length = 0;
        for &segment in round {
            length += tokens(segment);
            match parts.last_mut() {
                Some(part) if length <= limit => part.push(segment),
                _ => {
                    parts.push(vec![segment]);
                    length = tokens(segment);
                }
            }
        }
        parts
    };
    let fewest = cut(room).len();
    let (mut too_short, mut enough) = (0, room);
    while enough - too_short > 1 {
        let limit = too_short.midpoint(enough);
        if cut(limit).len() > fewest { too_short = limit } else { enough = limit }
    }
    cut(enough)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_segment_is_drawn_even_by_too_few_rounds() {
        for (segments, keep, rounds, size) in [(1, 0.4, 30, 1), (2, 0.4, 1, 1), (50, 0.1, 2, 5), (7, 1.0, 1, 7)] {
            let draws = draw(segments, keep, rounds, 3);
            assert!(draws.iter().all(|round| round.len() == size && round.is_sorted()));
            assert!((0..segments).all(|segment| draws.iter().any(|round| round.contains(&segment))));
            assert!((rounds..=rounds + segments / size).contains(&draws.len()));
        }
    }

    #[test]
    fn draws_are_uniform_and_follow_the_seed() {
        let draws = draw(10, 0.4, 2000, 1);
        for segment in 0..10 {
            assert!((720..880).contains(&draws.iter().filter(|round| round.contains(&segment)).count()));
        }
        assert_eq!(draws, draw(10, 0.4, 2000, 1));
        assert_ne!(draws, draw(10, 0.4, 2000, 2));
    }

    #[test]
    fn a_long_round_is_cut_evenly() {
        assert_eq!(fit(&[0, 1, 2], |_| 10, 30), [[0, 1, 2]]);
        assert_eq!(fit(&[0, 1, 2, 3, 4, 5], |_| 10, 50), [[0, 1, 2], [3, 4, 5]]);
    }
}
