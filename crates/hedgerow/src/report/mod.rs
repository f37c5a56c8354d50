//! Results as people read them. Whatever came from the input stays text.

mod html;
mod incidents;
mod loss;
mod scan_files;
mod scan_html;
mod scan_text;
mod terminal;
mod text;

pub use html::Page;
pub use incidents::incident;
pub use loss::LossPlot;
pub use scan_files::{scans_as_csv, scans_as_sarif};
pub use scan_html::ScanPage;
pub use scan_text::ScanTerminal;
pub use terminal::Terminal;
pub use text::{printable, printable_lines};

/// The style sheet of the HTML reports.
pub const STYLE: &str = include_str!("../../templates/report.css");
