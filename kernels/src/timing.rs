//! The one loop that times every benchmark.

use crate::benchmarks::Operation;
use crate::world::{seconds, World};

/// The share of a size's budget that warms up, untimed.
const WARM_UP: f64 = 0.2;

pub struct Timing {
    /// This rank's time inside the operation.
    pub seconds: f64,
    pub iterations: u64,
    pub warm_up_iterations: u64,
}

/// Repeats the operation for about `budget` seconds. All ranks run the same counts, because
/// every count is derived from the slowest rank's clock.
pub fn measure(world: &World, operation: &mut impl Operation, budget: f64) -> Timing {
    let mut timing = Timing { seconds: 0.0, iterations: 0, warm_up_iterations: 0 };
    world.barrier();
    let (mut spent, mut pace, mut count) = (0.0, 0.0, 1);
    while spent < WARM_UP * budget {
        let (_, wall) = batch(world, operation, count);
        timing.warm_up_iterations += count;
        spent += wall;
        pace = wall / count as f64;
        count = iterations_in(WARM_UP * budget - spent, pace).min(4 * count);
    }
    // No batch is ever discarded: keeping only those that ran long enough would favour slow ones.
    let mut left = (1.0 - WARM_UP) * budget;
    while left > 0.1 * budget {
        let count = iterations_in(left, pace);
        let (inside, wall) = batch(world, operation, count);
        timing.seconds += inside;
        timing.iterations += count;
        left -= wall;
        pace = wall / count as f64;
    }
    timing
}

fn iterations_in(span: f64, pace: f64) -> u64 {
    ((span / pace).ceil() as u64).max(1)
}

/// Returns this rank's time inside the operation, and the slowest rank's wall time.
/// The clock is read around each iteration, as OSU reads it.
fn batch(world: &World, operation: &mut impl Operation, count: u64) -> (f64, f64) {
    let mut inside = 0.0;
    let began = seconds();
    // A rank that only answers must not keep its peer waiting for a clock that nobody reads.
    let is_timed = operation.is_timed();
    let clock = || if is_timed { seconds() } else { 0.0 };
    for _ in 0..count {
        let start = clock();
        operation.run();
        inside += clock() - start;
        operation.separate();
    }
    let resolution = 1e-7;
    (inside, world.max(seconds() - began).max(resolution))
}
