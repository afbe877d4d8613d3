//! Statistics, as pure functions on logarithms of times. docs/method.md explains the method.

mod change_points;
mod contrast;
mod drift;
mod estimate;
mod forecast;
mod moderation;
mod series;
#[cfg(test)]
pub mod simulated;
#[cfg(test)]
mod simulations;
#[cfg(test)]
mod tests;
mod verdict;

pub use change_points::change_points;
pub use contrast::{Band, Contrast, levels};
pub use drift::{Case, across_campaigns};
pub use estimate::{Estimate, MIN_ROUNDS, median};
pub use forecast::Closing;
pub use series::{Point, Row, Series, outliers};
pub use verdict::{Rules, Verdict, loss_limit};
