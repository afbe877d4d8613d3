//! Job scripts. The stack, launcher, runtime and suite each add words to a cell's command.

pub mod launcher;
pub mod runtime;
mod sbatch;
pub mod stack;
pub mod suite;
#[cfg(test)]
mod tests;
pub mod words;

pub use sbatch::job_name;

use crate::campaign::{Manifest, Scheduler};
use crate::matrix::{Axes, Benchmark, Matrix};
use crate::plan::Job;
use crate::text::slug;
use itertools::Itertools;
use std::collections::HashSet;
use words::{Command, quote};

/// The programs that go into a campaign's bin folder.
pub const HELPERS: [(&str, &str); 2] =
    [("rank.sh", include_str!("shell/rank.sh")), ("sweep.sh", include_str!("shell/sweep.sh"))];

const FUNCTIONS: [&str; 5] = [
    stack::FUNCTIONS,
    include_str!("shell/launch.sh"),
    include_str!("shell/watch.sh"),
    include_str!("shell/turns.sh"),
    include_str!("shell/job.sh"),
];

/// Lines to run before a launch, and words for its command.
pub struct Piece {
    pub before: Vec<Command>,
    pub words: Command,
}

/// Whether a cell's launch has the host's MPI loaded.
pub fn loads_host_mpi(scheduler: Scheduler, axes: &Axes) -> bool {
    scheduler == Scheduler::Local || !axes.in_container() || axes.binds_host_mpi()
}

pub fn render(manifest: &Manifest, job: &Job) -> String {
    let matrix = &manifest.matrix;
    let sizes = matrix.message_sizes();
    let mut text = format!(
        "#!/bin/bash\n{}\n{INTRODUCTION}\n\
         campaign={}\nscheduler={}\njob_nodes={}\nstall={}\ntimeout={}\nsizes={}\n\
         cell_ids=() cell_layouts=() cell_parts=() turn_records=() company_obstacle=\"\"\n\
         pids=() tokens=() logs=() begans=() statuses=() endings=()\n\
         pmix_folders=() mounts=() optional_mounts=() binds=() mpi_mounts=()\n\
         mpi_libraries=\"\" mpiexec_kind=\"\" launcher_words=0\n\n{}\n# ---- Cells ----\n",
        sbatch::directives(manifest, job),
        quote(&manifest.folder),
        manifest.scheduler,
        job.nodes,
        matrix.stall.0.ceil(),
        matrix.timeout.0.ceil(),
        sizes.iter().join(","),
        FUNCTIONS.join("\n"),
    );
    let in_company: HashSet<usize> = job.companies.iter().flatten().copied().collect();
    for &index in &job.cells {
        let cell = &manifest.cells[index];
        let parts = suite::parts(matrix, &sizes, &cell.axes, in_company.contains(&index));
        let layout = format!("{}x{}", cell.axes.nodes(), cell.axes.ranks_per_node());
        let define = Command::new("define").arg(index.to_string()).arg(&cell.id).arg(layout).args(parts);
        let body = cell_lines(manifest.scheduler, matrix, &cell.axes).join("\n    ");
        text += &format!("\n{define}\ncell_{index}() {{\n    {body}\n}}\n");
    }
    let hooks = &matrix.hooks;
    let calls = |name: &str, lines: &[String]| {
        lines.iter().map(|line| format!("{}\n", Command::new("run_hook").arg(name).arg(line))).join("")
    };
    text += "\n# ---- Rounds: a round's number, then its cells in shuffled order, with commas where they take turns ----\n\n";
    for (name, lines) in [("before_round", &hooks.before_round), ("after_round", &hooks.after_round)] {
        let body = if lines.is_empty() { " :; ".into() } else { format!("\n{}", calls(name, lines)) };
        text += &format!("{name}() {{{body}}}\n");
    }
    text += &format!("\nbegin_job\n{}", calls("before_job", &hooks.before_job));
    for round in job.rounds() {
        let companies = job.order(manifest.seed, round).into_iter().map(|company| company.iter().join(","));
        text += &format!("run_round {round} {}\n", companies.format(" "));
    }
    text + &calls("after_job", &hooks.after_job) + "exit 0\n"
}

const INTRODUCTION: &str = "\
# Written by mpimatrix. It skips the launches that raw/ already records, so it is safe to run again.
# The cells and their commands are near the end.
#
# Cells are called by number, quoted text is meant to stay text, and sourced files are the site's.
# shellcheck disable=SC1090,SC1091,SC2015,SC2016,SC2030,SC2031,SC2034,SC2054,SC2088,SC2317,SC2329
";

fn cell_lines(scheduler: Scheduler, matrix: &Matrix, axes: &Axes) -> Vec<String> {
    let mpi = matrix.mpi_of(axes);
    let image = matrix.image_of(axes);
    let mut before = Vec::new();
    let mut outer = Command::default();
    if loads_host_mpi(scheduler, axes) || suite::needs_kernel(matrix, axes) {
        before.push(Command::new("use_build").arg(slug(axes.mpi())));
    }
    if loads_host_mpi(scheduler, axes) {
        before.extend(stack::activation(&mpi));
        outer = stack::around(&mpi);
    }
    if !outer.is_empty() {
        // The launch's clock starts once the package manager has done its work.
        outer = outer.arg("bash").code(r#""$campaign"/bin/rank.sh"#).arg("--stamp");
    }
    let uses_pmix = scheduler == Scheduler::Slurm
        && mpi.pmi.as_ref().is_none_or(|pmi| pmi.to_lowercase().starts_with("pmix"));
    let container = image.as_ref().map(|image| runtime::container(matrix, axes, image, uses_pmix));
    let bin = container.as_ref().map_or(r#""$campaign"/bin"#, |container| container.bin);
    let launcher = launcher::piece(scheduler, matrix, &mpi, axes);
    let mut launcher_words = outer.then(launcher.words).args(matrix.variant_of(axes).launcher_args.0);
    let mut commands = vec![suite::rank(matrix, &mpi, axes, image.as_ref(), bin)];
    if let Some(container) = container {
        before.extend(container.piece.before);
        launcher_words = launcher_words.then(container.launcher_args);
        commands.insert(0, container.piece.words);
    }
    before.extend(stack::exports("", &matrix.environment_of(axes)));
    before.extend(launcher.before);
    if matrix.benchmarks_of(axes).contains(&Benchmark::Spawn) {
        let shape = if scheduler == Scheduler::Local { " - 1 + ${#shape[@]}" } else { "" };
        before.push(
            Command::default().code(format!("launcher_words=$(({}{shape}))", launcher_words.words().len())),
        );
    }
    let launch = commands.into_iter().fold(Command::new("launch").then(launcher_words), Command::then);
    before.iter().chain([&launch]).map(ToString::to_string).collect()
}

/// What a person would type to prepare for a cell's command, without a job script's functions.
pub fn preparation(scheduler: Scheduler, matrix: &Matrix, axes: &Axes) -> Vec<String> {
    let by_hand = |setup: &[String], modules: &[String]| {
        let load =
            (!modules.is_empty()).then(|| Command::new("module").arg("load").args(modules).to_string());
        setup.iter().map(|line| Command::new("eval").arg(line).to_string()).chain(load).collect_vec()
    };
    let (mpi, environment) = (matrix.mpi_of(axes), matrix.environment_of(axes));
    let mut lines = Vec::new();
    if loads_host_mpi(scheduler, axes) {
        lines.extend(by_hand(&mpi.setup, &mpi.modules));
        lines.extend(mpi.spack.iter().map(|spec| format!(r#"eval "$(spack load --sh {})""#, quote(spec))));
        lines.extend(mpi.prefix.iter().map(|prefix| format!(r#"export PATH={}/bin:"$PATH""#, quote(prefix))));
    }
    let mut exports = stack::exports("", &environment);
    if let Some(runtime) = axes.get(crate::matrix::Axis::Runtime) {
        let installation = runtime::installation(matrix, axes);
        lines.extend(by_hand(&installation.setup, &installation.modules));
        if matches!(runtime, "apptainer" | "singularity") {
            exports.extend(stack::exports(&format!("{}ENV_", runtime.to_uppercase()), &environment));
        }
    }
    lines.into_iter().chain(exports.iter().map(ToString::to_string)).collect()
}
