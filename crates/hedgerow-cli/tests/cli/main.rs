//! The command as users run it, in one program so that the tests link once.

mod ask;
mod calibrate;
mod detect;
mod eval;
mod eval_defend;
mod gpu;
mod hub;
mod readme;
mod reports;
mod scan;
mod serve;
mod sources;
mod stored;
mod support;
mod trace;
mod train;
mod verdicts;
