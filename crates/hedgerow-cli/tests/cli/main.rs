//! The command as users run it, in one program so that the tests link once.

mod calibrate;
mod eval;
mod hub;
mod readme;
mod support;
mod trace;
mod verdicts;
