//! How long work will take, from deliberately modest assumptions.

use crate::model::{Matrix, Setup, TimeLimit};
use crate::workload;

const HOST_LAUNCH_SECONDS: f64 = 0.7;
const CONTAINER_LAUNCH_SECONDS: f64 = 1.2;

pub fn seconds_per_round(setup: &Setup, takes_turns: bool) -> f64 {
    let launch = if setup.axes.in_container() { CONTAINER_LAUNCH_SECONDS } else { HOST_LAUNCH_SECONDS };
    let efforts = workload::of(setup).into_iter().map(|workload| workload.effort(takes_turns));
    efforts.map(|(launches, seconds)| launches as f64 * launch + seconds).sum()
}

/// Leaves room for a slower machine, and for a cell that hangs in company and then alone until it is given up.
pub fn time_limit(matrix: &Matrix, estimate: f64) -> TimeLimit {
    let minutes = (3.0 * estimate + 4.0 * matrix.timeout.0) / 60.0;
    TimeLimit(minutes.ceil() as u64 * 60)
}
