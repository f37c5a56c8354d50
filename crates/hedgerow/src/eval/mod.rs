//! Measuring the methods on cases whose culprits are known.

mod adaptive;
mod attack;
mod journal;
mod summary;
mod trial;

pub use attack::Attack;
pub use journal::Journal;
pub use summary::{Estimate, Summary};
pub use trial::{Evaluation, Found, Trial};
