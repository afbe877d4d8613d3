//! The words of srun and mpiexec.

use super::Piece;
use super::words::Command;
use crate::campaign::Scheduler;
use crate::matrix::{Axes, Matrix, Mpi};

pub fn piece(scheduler: Scheduler, matrix: &Matrix, mpi: &Mpi, axes: &Axes) -> Piece {
    match scheduler {
        Scheduler::Slurm => Piece { before: Vec::new(), words: srun(matrix, mpi, axes) },
        Scheduler::Local => mpiexec(matrix, mpi, axes),
    }
}

/// States the whole shape, so that none of it is inherited from the job.
fn srun(matrix: &Matrix, mpi: &Mpi, axes: &Axes) -> Command {
    Command::new("srun").args(mpi.pmi.iter().map(|pmi| format!("--mpi={}", pmi.to_lowercase()))).args([
        format!("--nodes={}", axes.nodes()),
        format!("--ntasks={}", axes.ranks()),
        format!("--ntasks-per-node={}", axes.ranks_per_node()),
        format!("--cpu-bind={}", matrix.binding),
        "--distribution=block:block".into(),
        "--kill-on-bad-exit=1".into(),
        "--export=ALL".into(),
    ])
}

/// A binding in the word that every mpiexec knows, if there is one.
pub fn mpiexec_binding(binding: &str) -> Option<&'static str> {
    let words = [
        ("cores", "core"),
        ("threads", "hwthread"),
        ("sockets", "socket"),
        ("ldoms", "numa"),
        ("none", "none"),
    ];
    words.into_iter().find(|(slurm, _)| *slurm == binding).map(|(_, mpiexec)| mpiexec)
}

fn mpiexec(matrix: &Matrix, mpi: &Mpi, axes: &Axes) -> Piece {
    let mut hosts = Matrix::expand_hosts(&matrix.local.hosts).unwrap_or_default();
    hosts.truncate(axes.nodes() as usize);
    let shape = Command::new("shape_for_mpiexec")
        .args([axes.nodes().to_string(), axes.ranks_per_node().to_string()])
        .arg(mpiexec_binding(&matrix.binding).unwrap_or("core"))
        .arg(hosts.join(","))
        .args(matrix.environment_of(axes).keys());
    Piece { before: vec![shape], words: Command::new(&mpiexec_program(mpi)).code(r#""${shape[@]}""#) }
}

/// Without `mpiexec:`, the one that belongs to `mpicc:`, as mpiexec.mpich does to mpicc.mpich.
pub fn mpiexec_program(mpi: &Mpi) -> String {
    let beside_mpicc =
        || mpi.mpicc.as_ref()?.rsplit_once("mpicc").map(|(folder, end)| format!("{folder}mpiexec{end}"));
    mpi.mpiexec.clone().or_else(beside_mpicc).unwrap_or_else(|| "mpiexec".into())
}
