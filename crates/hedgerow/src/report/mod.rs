//! Results as people read them. Whatever came from the input stays text.

mod terminal;

pub use terminal::{Terminal, printable};
