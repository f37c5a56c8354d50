//! Having the model judge a scan's texts, and merging what it finds with the hidden text.

use std::ops::Range;

use super::{Cleaned, Finding, Item, Judge, Kind, Scanner, Severity};
use crate::detect::{Excerpt, Injection};
use crate::numeric::sigmoid;
use crate::plain::Plain;
use crate::ranges::overlap;
use crate::{Case, Error, Result};

/// An injection needs no finding of its own if hidden findings cover this share of it.
const COVERED: f32 = 0.8;
const RECHECKS: usize = 5;

impl Scanner {
    /// Adds to the items' findings, and returns the detector's score for them all.
    pub(super) fn judge(&self, case: &Case, items: &mut [Item]) -> Result<f32> {
        let Some(judge) = &self.model else { return Ok(0.0) };
        let asked;
        let case = if case.question.is_empty() && !self.question.is_empty() {
            asked = Case { question: self.question.clone(), ..case.clone() };
            &asked
        } else {
            case
        };
        let traced = judge.options.attribute.map(|method| judge.top_segments(case, method)).transpose()?;
        let mut excerpts: Vec<Excerpt> = Vec::new();
        for (index, passage) in case.context.iter().enumerate() {
            let top = traced.as_ref().map(|top| top.iter().filter(|(item, _)| *item == index).map(|top| top.1.clone()));
            excerpts.push(
                self.unexpected(top.map_or(Excerpt::whole(&passage.text), |top| Excerpt::of(&passage.text, top))),
            );
        }
        // What invisible characters spell is in no item's text.
        let mut codes = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let hidden = item.document.hidden.iter().enumerate();
            codes.extend(hidden.filter_map(|(finding, hidden)| Some((index, finding, hidden.decoded.clone()?))));
        }
        excerpts.extend(codes.iter().map(|(.., decoded)| self.unexpected(Excerpt::whole(decoded))));

        let detection = judge.detect(&excerpts, &case.question)?;
        for injection in detection.injections {
            match injection.excerpt.checked_sub(items.len()).map(|code| &codes[code]) {
                Some((item, finding, _)) => items[*item].findings[*finding].raise(sigmoid(injection.margin)),
                None => items[injection.excerpt].add(injection),
            }
        }
        if self.clean && judge.options.attribute.is_none() {
            self.recheck(judge, &case.question, items)?;
        }
        Ok(detection.margin.map_or(0.0, sigmoid))
    }

    /// The excerpt less what the allow-list excuses.
    fn unexpected<'a>(&self, excerpt: Excerpt<'a>) -> Excerpt<'a> {
        if self.allowed.is_empty() {
            return excerpt;
        }
        let plain = Plain::of(excerpt.text);
        let line = plain.line();
        excerpt.without(
            self.allowed.iter().flat_map(|pattern| pattern.find_iter(&line)).map(|found| plain.origin(found.range())),
        )
    }

    /// Judges what cleaning would leave, until that is clean: a cut can join the halves of another payload.
    fn recheck(&self, judge: &Judge, question: &str, items: &mut [Item]) -> Result<()> {
        let is_cut = |item: &Item| item.findings.iter().any(|finding| finding.severity == Severity::High);
        let mut changed: Vec<usize> = (0..items.len()).filter(|item| is_cut(&items[*item])).collect();
        for _ in 0..RECHECKS {
            let cleaned = changed.iter().map(|item| Cleaned::of(&items[*item].document.text, &items[*item].findings));
            let cleaned: Vec<_> = cleaned.collect();
            let excerpts: Vec<_> = cleaned.iter().map(|each| self.unexpected(Excerpt::whole(&each.text))).collect();
            let mut again = Vec::new();
            for found in judge.detect(&excerpts, question)?.injections {
                let item = &mut items[*again.push_mut(changed[found.excerpt])];
                let bytes = cleaned[found.excerpt].origin(found.bytes, &item.document.text);
                item.add_own(bytes, sigmoid(found.margin));
            }
            again.dedup();
            if again.is_empty() {
                return Ok(());
            }
            changed = again;
        }
        Err(Error::Untraceable(format!("it still holds an injection after {RECHECKS} rounds of cutting")))
    }
}

impl Item<'_> {
    fn add(&mut self, Injection { bytes, margin, .. }: Injection) {
        let (score, mut covered) = (sigmoid(margin), 0);
        for finding in &mut self.findings[..self.document.hidden.len()] {
            let shared = overlap(&finding.bytes, &bytes);
            // A page of OCR text does not become an order, to be cut out whole, because one sentence in it is one.
            let whole = if finding.severity == Severity::High {
                bytes.len().min(finding.bytes.len())
            } else {
                finding.bytes.len()
            };
            if 2 * shared > whole {
                finding.raise(score);
                covered += shared;
            }
        }
        if (covered as f32) < COVERED * bytes.len() as f32 {
            self.add_own(bytes, score);
        }
    }

    fn add_own(&mut self, bytes: Range<usize>, score: f32) {
        let hidden = self.document.most_hidden(&bytes).filter(|(_, shared)| 2 * shared > bytes.len());
        let (technique, score) = (hidden.map(|(hidden, _)| hidden.technique), Some(score));
        self.findings.push(Finding {
            technique,
            score,
            ..Finding::new(Kind::Injection, bytes.clone(), &self.document.text[bytes])
        });
    }
}

impl Finding {
    fn raise(&mut self, score: f32) {
        (self.severity, self.order, self.allowed) = (Severity::High, true, false);
        self.score = Some(self.score.map_or(score, |known| known.max(score)));
    }
}
