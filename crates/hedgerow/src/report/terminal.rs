//! A trace in the terminal.

use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Color, Style};
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use crate::{ScoredSegment, Trace};

const HEADING: Style = Style::new().bold();
const DETAIL: Style = Style::new().dimmed();
const HIGHLIGHT: Style = AnsiColor::Black.on_default().bg_color(Some(Color::Ansi(AnsiColor::Yellow)));
const BAR_CELLS: usize = 12;

/// Displays the best segments of a trace.
pub struct Terminal<'a> {
    /// The trace.
    pub trace: &'a Trace,
    /// How many segments to show.
    pub top: usize,
    /// Whether to use ANSI styles. Without them, the strongest tokens are marked «like this».
    pub colour: bool,
}

impl Display for Terminal<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let trace = self.trace;
        let (heading, detail) = (self.style(HEADING), self.style(DETAIL));
        let author = if trace.generated { " (written by the model)" } else { "" };
        writeln!(out, "{heading}Case{heading:#} {}", printable(&trace.id))?;
        writeln!(out, "{heading}Response{heading:#}{author}: {}", printable(&trace.response))?;
        for (rank, segment) in (1..).zip(trace.segments.iter().take(self.top)) {
            writeln!(
                out,
                "\n{heading}{rank:>2}.{heading:#} {} {:.4}  {heading}{}{heading:#} {detail}[{}:{}]{detail:#}",
                bar(segment.score / trace.segments[0].score),
                segment.score,
                printable(&segment.source),
                segment.start,
                segment.end,
            )?;
            writeln!(out, "    {}", self.highlighted(segment))?;
        }
        writeln!(out)?;
        for note in &trace.notes {
            writeln!(out, "{heading}Note{heading:#}: {}", printable(note))?;
        }
        writeln!(
            out,
            "{detail}Top {} of {} segments, ranked by {} on {} in {:.1} s.{detail:#}",
            self.top.min(trace.segments.len()),
            trace.segments.len(),
            trace.method,
            printable(&trace.model),
            trace.seconds,
        )
    }
}

impl Terminal<'_> {
    fn style(&self, style: Style) -> Style {
        if self.colour { style } else { Style::new() }
    }

    fn highlighted(&self, segment: &ScoredSegment) -> String {
        let mut letters = segment.text.chars();
        let mut take = |count: usize| printable(&letters.by_ref().take(count).collect::<String>());
        let (mut line, mut done) = (String::new(), segment.start);
        for highlight in &segment.highlights {
            line += &take(highlight.start - done);
            let strong = take(highlight.end - highlight.start);
            line += &if self.colour { format!("{HIGHLIGHT}{strong}{HIGHLIGHT:#}") } else { format!("«{strong}»") };
            done = highlight.end;
        }
        line + &take(usize::MAX)
    }
}

fn bar(share: f32) -> String {
    let filled = (share.clamp(0.0, 1.0) * BAR_CELLS as f32).round() as usize;
    "█".repeat(filled) + &"░".repeat(BAR_CELLS - filled)
}

/// `text` on one line, with whatever could steer a terminal, reorder a line or hide from the reader spelt out.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        match (letter, letter.general_category()) {
            _ if letter.is_whitespace() => line.push(' '),
            // Joiners are part of ordinary Persian, Indic and emoji text.
            ('\u{200c}' | '\u{200d}', _) => line.push(letter),
            (_, GeneralCategory::Control | GeneralCategory::Format) => line.extend(letter.escape_unicode()),
            _ => line.push(letter),
        }
    }
    line
}
