//! Statistics, as pure functions on logarithms of times. docs/method.md explains the method.

mod change_points;
mod contrast;
mod drift;
mod estimate;
mod series;
#[cfg(test)]
mod simulations;
mod verdict;

pub use change_points::change_points;
pub use contrast::{Band, Contrast, levels};
pub use drift::across_campaigns;
pub use estimate::{Estimate, median};
pub use series::{Point, Row, Series, outliers};
pub use verdict::{Rules, Verdict};
