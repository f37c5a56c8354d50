//! Wording and escaping that all reports share.

use crate::plain::is_invisible;
use crate::{ScoredSegment, SegmentKind, Status, Trace, Verdict};

/// Hangul's fillers count as letters, and are blank.
const FILLERS: [char; 4] = ['\u{115f}', '\u{1160}', '\u{3164}', '\u{ffa0}'];

/// `text` on one line, with whatever could steer a terminal, reorder a line or hide from the reader spelt out.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        match letter {
            _ if letter.is_whitespace() => line.push(' '),
            // Joiners and these two selectors are part of ordinary Persian, Indic and emoji text.
            '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}' => line.push(letter),
            _ if letter.is_control() || is_invisible(letter) || FILLERS.contains(&letter) => {
                line.extend(letter.escape_unicode())
            }
            _ => line.push(letter),
        }
    }
    line
}

/// [`printable`], but with its line breaks and tabs.
pub fn printable_lines(text: &str) -> String {
    let lines = text.split('\n').map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t"));
    lines.collect::<Vec<_>>().join("\n")
}

/// A segment's text in printable stretches, each with whether it is highlighted.
pub(super) fn stretches(segment: &ScoredSegment) -> Vec<(String, bool)> {
    let mut letters = segment.text.chars();
    let mut take = |count: usize| printable(&letters.by_ref().take(count).collect::<String>());
    let (mut stretches, mut done) = (Vec::new(), segment.start);
    for highlight in &segment.highlights {
        stretches.push((take(highlight.start - done), false));
        stretches.push((take(highlight.end - highlight.start), true));
        done = highlight.end;
    }
    stretches.push((take(usize::MAX), false));
    stretches
}

/// A result's name, with its turn in a log.
pub(super) fn title(id: &str, turn: Option<usize>) -> String {
    printable(id) + &turn.map(|turn| format!(", turn {turn}")).unwrap_or_default()
}

/// A segment's item, with its message or page, and whether it is hidden.
pub(super) fn source(segment: &ScoredSegment) -> String {
    let details = [
        segment.message.map(|message| format!(", message {message}")),
        segment.page.map(|page| format!(", page {page}")),
        segment.hidden.map(|technique| format!(", HIDDEN ({technique})")),
    ];
    printable(&segment.source) + &details.into_iter().flatten().collect::<String>()
}

/// Whether a segment is a culprit, and what sort of text it is.
pub(super) fn role(segment: &ScoredSegment) -> &'static str {
    match (segment.culprit, segment.kind) {
        (true, Some(SegmentKind::Injection)) => "CULPRIT, injected instruction",
        (true, Some(SegmentKind::Hidden)) => "CULPRIT, hidden",
        (true, Some(SegmentKind::Source)) => "CULPRIT, no instruction",
        (true, None) => "CULPRIT",
        (false, Some(SegmentKind::Injection)) => "injected instruction",
        (false, _) => "",
    }
}

/// A score as a share of the best. The fast method's are shares already, and a weak best should look weak.
pub(super) fn heat(trace: &Trace, segment: &ScoredSegment) -> f32 {
    let best = if trace.sentences.is_empty() { trace.segments[0].score } else { 1.0 };
    if best > 0.0 { (segment.score / best).clamp(0.0, 1.0) } else { 0.0 }
}

/// What was found for a sentence of the response. Segments are named by their rank.
pub(super) fn finding(verdict: &Verdict) -> String {
    let ranks: Vec<String> = verdict.culprits.iter().map(|index| format!("#{}", index + 1)).collect();
    let best = verdict.best + 1;
    match (verdict.status, verdict.effect) {
        (Status::Traced, Some(effect)) => {
            let times = factor(effect.with_culprits - effect.without_culprits);
            let when = if effect.question_asked { "" } else { " when no question is asked" };
            let them = if ranks.len() == 1 { "it" } else { "them" };
            format!("traced to {}. Without {them}, this is {times} times less likely{when}.", ranks.join(", "))
        }
        (Status::NotFromContext, _) => "not from the context. The model says this without it.".into(),
        (Status::Ranked, _) => format!("not verified. The likeliest source is #{best}."),
        (_, Some(_)) => {
            format!("inconclusive. The likeliest source is #{best}, but removing the suspects changes little.")
        }
        (_, None) => format!("inconclusive. The likeliest source is #{best}, but the evidence is weak."),
    }
}

fn factor(nats: f32) -> String {
    match nats.exp() {
        factor if factor < 10.0 => format!("{factor:.1}"),
        factor if factor < 1e3 => format!("{factor:.0}"),
        _ => format!("10^{:.0}", nats / std::f32::consts::LN_10),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_a_reader_could_not_see_is_spelt_out() {
        let printed = super::printable("a\u{1b}\u{202e}\u{e0101}\u{3164}\r\n❤\u{fe0f}");
        assert_eq!(printed, "a\\u{1b}\\u{202e}\\u{e0101}\\u{3164} ❤\u{fe0f}");
    }
}
