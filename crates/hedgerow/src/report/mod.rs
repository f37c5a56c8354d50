//! Results as people read them. Whatever came from the input stays text.

mod html;
mod terminal;
mod text;

pub use html::Page;
pub use terminal::Terminal;
pub use text::printable;
