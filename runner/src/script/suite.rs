//! The words of each suite: the rank wrapper's options, the program, and the launches of a round.

use super::words::Command;
use crate::matrix::{Axes, Benchmark, Image, Matrix, Mpi, Suite};
use crate::text::slug;
use itertools::Itertools;

fn folder(suite: Suite, osu: &Option<String>, imb: &Option<String>) -> Option<String> {
    match suite {
        Suite::Builtin => None,
        Suite::Osu => osu.clone(),
        Suite::Imb => imb.clone(),
    }
}

/// The host's folder of a suite's programs, unless the cell's image has its own.
pub fn host_folder(matrix: &Matrix, axes: &Axes) -> Option<String> {
    let mpi = matrix.mpi.get(axes.mpi())?;
    let in_image = matrix.image_of(axes).and_then(|image| folder(axes.suite(), &image.osu, &image.imb));
    folder(axes.suite(), &mpi.osu, &mpi.imb).filter(|_| in_image.is_none())
}

/// Whether a cell runs the kernel that `build` provides.
pub fn needs_kernel(matrix: &Matrix, axes: &Axes) -> bool {
    axes.suite() == Suite::Builtin && matrix.image_of(axes).is_none_or(|image| image.kernel.is_none())
}

/// What each rank runs. `bin` is shell code for the campaign's bin folder.
pub fn rank(matrix: &Matrix, mpi: &Mpi, axes: &Axes, image: Option<&Image>, bin: &str) -> Command {
    let mut rank = Command::new("bash").code(format!("{bin}/rank.sh"));
    if let Some(image) = image {
        rank = rank.arg("--in-container").options("--setup", &image.setup);
    }
    rank = match image.filter(|_| !axes.binds_host_mpi()) {
        Some(image) if image.prefix.is_none() => rank.arg("--ask-mpicc"),
        Some(image) => rank.options("--prefix", &image.prefix),
        None => rank
            .options("--prefix", mpi.prefix.iter().filter(|_| axes.suite() != Suite::Builtin))
            .arg("--libraries")
            .code(r#""$mpi_libraries""#),
    };
    let in_image = image.and_then(|image| folder(axes.suite(), &image.osu, &image.imb));
    rank = rank.options("--look-in", in_image.or_else(|| host_folder(matrix, axes)));
    rank = rank.options("--expect", matrix.environment_of(axes).keys()).arg("--");
    if axes.suite() != Suite::Builtin {
        return rank.code(r#""$@""#).args(matrix.variant_of(axes).suite_args.0);
    }
    rank = match image.and_then(|image| image.kernel.as_ref()) {
        Some(kernel) => rank.arg(kernel),
        None => rank.code(format!("{bin}/{}/kernel", slug(axes.mpi()))),
    };
    rank.args(["--ranks", &axes.ranks().to_string(), "--sizes"])
        .code(r#""$sizes""#)
        .args(["--seconds-per-size", &matrix.time_per_size.0.to_string()])
        .args(["--memory-per-rank", &matrix.memory_per_rank.0.to_string(), "--benchmarks"])
        .code(r#""$@""#)
}

/// The launches of one round, as the script's `define` takes them. Only the first takes turns.
pub fn parts(matrix: &Matrix, sizes: &[u64], axes: &Axes, in_company: bool) -> Vec<String> {
    let benchmarks = matrix.benchmarks_of(axes);
    let each = |arguments: fn(Benchmark, &[u64], &Axes) -> String| {
        benchmarks
            .iter()
            .map(|&benchmark| format!("{benchmark}={}", arguments(benchmark, sizes, axes)))
            .collect()
    };
    match axes.suite() {
        Suite::Osu => each(osu),
        Suite::Imb => each(imb),
        // Spawning changes the job and often ends it, so it has a launch to itself.
        Suite::Builtin => {
            let is_apart = |benchmark: &&Benchmark| {
                **benchmark == Benchmark::Spawn || (in_company && !benchmark.takes_turns())
            };
            let (apart, together): (Vec<&Benchmark>, Vec<_>) = benchmarks.iter().partition(is_apart);
            let together = (!together.is_empty()).then(|| together.iter().join(","));
            together.into_iter().chain(apart.iter().map(ToString::to_string)).collect()
        }
    }
}

/// The powers of two that span the sizes, as exponents.
fn exponents(benchmark: Benchmark, sizes: &[u64]) -> (u32, u32) {
    let least = if benchmark == Benchmark::Allreduce { 4 } else { 1 };
    let exponent = |size: Option<&u64>| size.map_or(least, |size| least.max(*size)).ilog2();
    (exponent(sizes.first()), exponent(sizes.last()))
}

fn osu(benchmark: Benchmark, sizes: &[u64], axes: &Axes) -> String {
    let program = match benchmark {
        Benchmark::Barrier => return "osu_barrier".into(),
        Benchmark::Msgrate => "mbw_mr",
        Benchmark::Bw if axes.ranks() > 2 => "mbw_mr",
        Benchmark::Latency if axes.ranks() > 2 => "multi_lat",
        _ => benchmark.word(),
    };
    let (first, last) = exponents(benchmark, sizes);
    format!("osu_{program} -m {}:{}", 1u64 << first, 1u64 << last)
}

fn imb(benchmark: Benchmark, sizes: &[u64], axes: &Axes) -> String {
    let name = match benchmark {
        Benchmark::Bw | Benchmark::Msgrate => "uniband".into(),
        Benchmark::Bibw => "biband".into(),
        Benchmark::Latency if axes.ranks() > 2 => {
            format!("pingpong -multi 0 -map {}x{}", axes.ranks_per_node(), axes.nodes())
        }
        Benchmark::Latency => "pingpong".into(),
        _ => benchmark.to_string(),
    };
    let (first, last) = exponents(benchmark, sizes);
    format!("IMB-MPI1 {name} -npmin {} -msglog {first}:{last}", axes.ranks())
}
