//! How long work will take, from deliberately modest assumptions.

use crate::matrix::{Axes, Benchmark, Matrix, Suite, TimeLimit, budget};

const BYTES_PER_SECOND: f64 = 3e9;
const HOST_LAUNCH_SECONDS: f64 = 0.7;
const CONTAINER_LAUNCH_SECONDS: f64 = 1.2;
/// Each turn begins with untimed iterations.
const COST_OF_TURNS: f64 = 1.3;

pub fn seconds_per_round(matrix: &Matrix, sizes: &[u64], axes: &Axes, takes_turns: bool) -> f64 {
    let benchmarks = matrix.benchmarks_of(axes);
    let (launches, large_iterations, per_size, sweep) = match axes.suite() {
        Suite::Builtin => {
            let per_size = matrix.time_per_size.0 * if takes_turns { COST_OF_TURNS } else { 1.0 };
            let starts_alone = takes_turns && benchmarks.contains(&Benchmark::Startup);
            (
                if starts_alone { 2.0 } else { 1.0 },
                2.0,
                per_size,
                sizes.iter().map(|&size| budget::seconds_for(size, per_size)).sum(),
            )
        }
        Suite::Osu | Suite::Imb => (benchmarks.len() as f64, 22.0, 0.05, sizes.len() as f64 * 0.05),
    };
    let bytes = sizes.iter().sum::<u64>() as f64 * axes.ranks_per_node().div_ceil(2) as f64;
    let benchmark_seconds = |benchmark: &Benchmark| {
        let messages = match benchmark {
            Benchmark::Barrier | Benchmark::Startup => return per_size,
            Benchmark::Spawn => return 2.0 * CONTAINER_LAUNCH_SECONDS,
            Benchmark::Bw | Benchmark::Msgrate => 64.0,
            Benchmark::Bibw => 128.0,
            Benchmark::Alltoall | Benchmark::Allgather => axes.ranks().min(512) as f64,
            Benchmark::Latency | Benchmark::Allreduce | Benchmark::Bcast => 2.0,
        };
        sweep + large_iterations * messages * bytes / BYTES_PER_SECOND
    };
    let launch = if axes.in_container() { CONTAINER_LAUNCH_SECONDS } else { HOST_LAUNCH_SECONDS };
    launches * launch + benchmarks.iter().map(benchmark_seconds).sum::<f64>()
}

/// Leaves room for a slower machine, and for a cell that hangs in company and then alone until it is given up.
pub fn time_limit(matrix: &Matrix, estimate: f64) -> TimeLimit {
    let minutes = (3.0 * estimate + 4.0 * matrix.timeout.0) / 60.0;
    TimeLimit(minutes.ceil() as u64 * 60)
}
