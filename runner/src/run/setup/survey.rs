//! What this machine offers: MPIs, Slurm, a container runtime and images.

use crate::files;
use crate::model::Family;
use crate::model::Mode;
use crate::process::{ask, capture};
use crate::site::runtime::{self, BuiltIn};
use crate::site::scheduler::slurm;
use crate::site::stack::FUNCTIONS;
use itertools::Itertools;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct FoundMpi {
    pub family: Option<Family>,
    /// The matrix key that reaches it, and its value.
    pub reached_by: (&'static str, String),
}

pub struct FoundSlurm {
    pub pmi: Vec<String>,
    /// Names and node counts, the default first.
    pub partitions: Vec<(String, u64)>,
    pub binds_cpus: bool,
}

pub struct FoundRuntime {
    pub runtime: &'static BuiltIn,
    pub modes: Vec<Mode>,
}

fn everything_said(command: &mut Command) -> String {
    let outcome = capture(command);
    format!("{}\n{}", outcome.output, outcome.errors)
}

/// The MPI that a launcher's `--version` speaks of.
fn family_of_launcher(version: &str) -> Option<Family> {
    Family::of(version)
        .or(version.contains("OpenRTE").then_some(Family::OpenMpi))
        .or(version.contains("HYDRA").then_some(Family::Mpich))
}

/// One MPI of each family: a module if there is one, since jobs start with none loaded.
pub fn mpis() -> Vec<FoundMpi> {
    let list = format!("{FUNCTIONS}\nreset_modules\ndeclare -F module >/dev/null && module -t avail");
    let listing = everything_said(Command::new("bash").args(["-c", &list]));
    let names = listing
        .lines()
        .filter(|line| !line.ends_with([':', '/']) && !line.contains(' '))
        .map(|line| line.split('(').next().unwrap_or(line));
    // Packages built with an MPI name it too, but after their own name.
    let family = |name: &str| {
        Family::of(
            name.trim_start_matches("mpi/")
                .split(['/', '-'])
                .take(if name.starts_with("intel") { 3 } else { 1 })
                .join("-")
                .as_str(),
        )
    };
    let modules = names.rev().filter_map(|name| {
        Some(FoundMpi { family: Some(family(name)?), reached_by: ("modules", name.into()) })
    });
    let on_path = ["mpicc.openmpi", "mpicc.mpich", "mpicc"].into_iter().filter_map(|name| {
        let mpicc = which::which(name).ok()?;
        let version = everything_said(
            Command::new(mpicc.with_file_name(name.replace("mpicc", "mpiexec"))).arg("--version"),
        );
        Some(FoundMpi {
            family: family_of_launcher(&version),
            reached_by: ("mpicc", mpicc.display().to_string()),
        })
    });
    modules.chain(on_path).unique_by(|mpi| mpi.family).collect()
}

pub fn slurm() -> Option<FoundSlurm> {
    let listing = slurm::is_available()
        .then(|| ask("sinfo", &["--noheader", "--summarize", "--format=%P %D %a"]))??;
    let partitions = listing.lines().filter_map(|line| {
        let (name, nodes, _) =
            line.split(' ').collect_tuple().filter(|fields: &(_, _, &str)| fields.2 == "up")?;
        Some((name, nodes.parse().ok()?))
    });
    let partitions = partitions
        .sorted_by_key(|(name, _)| !name.ends_with('*'))
        .map(|(name, nodes)| (name.trim_end_matches('*').into(), nodes));
    let plugins = everything_said(Command::new("srun").arg("--mpi=list"));
    let configuration = ask("scontrol", &["show", "config"]).unwrap_or_default();
    Some(FoundSlurm {
        pmi: ["pmix", "pmi2", "cray_shasta"]
            .into_iter()
            .filter(|pmi| plugins.contains(pmi))
            .map(String::from)
            .collect(),
        partitions: partitions.collect(),
        binds_cpus: configuration.lines().any(|line| {
            line.starts_with("TaskPlugin ") && (line.contains("affinity") || line.contains("cgroup"))
        }),
    })
}

pub fn runtimes() -> Vec<FoundRuntime> {
    let installed = runtime::BUILT_IN.iter().filter(|runtime| which::which(runtime.program).is_ok());
    let allows_userns = capture(Command::new("unshare").args(["--user", "true"])).succeeded;
    let found = installed.map(|&runtime| {
        let help = everything_said(Command::new(runtime.program).args(["exec", "--help"]));
        let has_starter = || {
            let settings = ask(runtime.program, &["buildcfg"]).unwrap_or_default();
            let starter = settings
                .lines()
                .find_map(|line| line.strip_prefix("LIBEXECDIR="))
                .map(|folder| format!("{folder}/{}/bin/starter-suid", runtime.name));
            starter
                .and_then(|starter| std::fs::metadata(starter).ok())
                .is_some_and(|starter| starter.mode() & 0o4000 != 0)
        };
        let works = |mode: &Mode| match mode {
            Mode::Suid => has_starter(),
            Mode::Userns => allows_userns,
            Mode::Sharens => allows_userns && (runtime.runs_folders || help.contains("--sharens")),
        };
        FoundRuntime { runtime, modes: runtime.modes.iter().copied().filter(works).collect() }
    });
    found.filter(|found| !found.modes.is_empty()).collect()
}

pub fn images(runtime: &BuiltIn) -> Vec<PathBuf> {
    let entries = [".", "images"].into_iter().flat_map(|folder| {
        files::names_in(folder.as_ref())
            .unwrap_or_default()
            .into_iter()
            .map(move |name| Path::new(folder).join(name))
    });
    let suits = |path: &PathBuf| {
        if runtime.runs_folders {
            path.join("etc/os-release").exists()
        } else {
            path.extension().is_some_and(|ending| ending == "sif")
        }
    };
    entries.filter(suits).collect()
}

/// The MPIs whose launchers an image has on its PATH.
pub fn families_in(runtime: &BuiltIn, image: &Path) -> Vec<Family> {
    let mut command = Command::new(runtime.program);
    if runtime.runs_folders {
        command.arg(image).arg("--")
    } else {
        command.arg("exec").arg(image)
    };
    let ask_each =
        "for m in mpiexec mpiexec.openmpi mpiexec.mpich; do $m --version 2>/dev/null; echo ====; done";
    capture(command.args(["sh", "-c", ask_each]))
        .output
        .split("====")
        .filter_map(family_of_launcher)
        .unique()
        .collect()
}
