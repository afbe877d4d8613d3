//! What a cell ran on, as named facts that can be shown and compared.

use super::placement;
use crate::build::{Build, runtime_key};
use crate::campaign::{Manifest, Scheduler};
use crate::ingest::{Launch, Round};
use crate::matrix::{Axes, Interleave, Suite};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

pub const MPI_VERSION: &str = "MPI version";
pub const MPI_LIBRARY: &str = "MPI library";
pub const BINDING: &str = "binding";
pub const NODES: &str = "nodes";
pub const TRANSPORT: &str = "transport";
pub const INTERLEAVE: &str = "interleave";
const BENCHMARK_KERNEL: &str = "benchmark kernel";
/// Starts the name of a fact that is a variable.
pub const VARIABLE: &str = "env ";
/// Separates the values of a fact that did not stay the same.
pub const THEN: &str = " | ";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Facts(pub IndexMap<String, String>);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub what: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl std::fmt::Display for Change {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [old, new] = [&self.old, &self.new].map(|value| value.as_deref().unwrap_or("(none)"));
        write!(formatter, "{}: {old} → {new}", self.what)
    }
}

fn seen_in(launch: &Launch) -> Vec<(String, String)> {
    let evidence = &launch.evidence;
    let of_ranks = |fact: fn(&crate::ingest::Place) -> &String| {
        evidence.ranks.iter().map(fact).sorted().dedup().join(", ")
    };
    // A launch that died while starting has heard from only some of its ranks.
    let if_started = |fact: String| if launch.position.is_some() { fact } else { String::new() };
    let named = [
        (MPI_VERSION, evidence.mpi_version.clone()),
        (MPI_LIBRARY, evidence.mpi_library.clone()),
        ("libfabric", evidence.libfabric.clone()),
        ("UCX", evidence.ucx.clone()),
        ("OS", of_ranks(|rank| &rank.os)),
        ("libc", evidence.libc.clone()),
        ("kernel", of_ranks(|rank| &rank.kernel)),
        (NODES, if_started(of_ranks(|rank| &rank.host))),
        (BINDING, if_started(placement::describe(evidence))),
    ];
    let variables = evidence.environments.values().next().into_iter().flatten();
    let variables = variables
        .map(|(name, value)| (format!("{VARIABLE}{name}"), value.clone().unwrap_or("(withheld)".into())));
    named
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.into(), value))
        .chain(variables)
        .collect()
}

/// How the rounds were measured. `startup` and `spawn` run alone either way.
fn interleaving(rounds: &[Round]) -> String {
    let of_round = |round: &Round| {
        let took_turns = round.launches.iter().any(|launch| launch.company.is_some());
        if took_turns { Interleave::Turns } else { Interleave::Launches }
    };
    rounds.iter().filter(|round| !round.launches.is_empty()).map(of_round).sorted().dedup().join(THEN)
}

/// Shell lines may hold secrets, and a report is passed around.
fn fingerprint<'a>(mut lines: impl Iterator<Item = &'a String>) -> String {
    let text = lines.join("\n");
    if text.is_empty() { text } else { format!("sha256:{}", &crate::text::digest(text)[..8]) }
}

/// The matrix's settings that bear on a cell's values and that its ranks cannot see, by their keys.
fn settings(manifest: &Manifest, axes: &Axes) -> Vec<(&'static str, String)> {
    let matrix = &manifest.matrix;
    let (mpi, variant) = (matrix.mpi_of(axes), matrix.variant_of(axes));
    let mut settings = vec![
        ("scheduler", manifest.scheduler.to_string()),
        ("sizes", matrix.sizes.iter().join(", ")),
        ("launcher_args", variant.launcher_args.0.join(" ")),
        ("setup", fingerprint(mpi.setup.iter())),
    ];
    match manifest.scheduler {
        Scheduler::Slurm => settings.extend([
            ("pmi", mpi.pmi.unwrap_or_default()),
            ("slurm options", matrix.slurm.options.join(" ")),
            ("exclusive", if matrix.slurm.exclusive == Some(false) { "false".into() } else { String::new() }),
        ]),
        Scheduler::Local => settings.push(("mpiexec", mpi.mpiexec.unwrap_or_default())),
    }
    match axes.suite() {
        Suite::Builtin => settings.extend([
            ("time_per_size", matrix.time_per_size.to_string()),
            ("memory_per_rank", matrix.memory_per_rank.to_string()),
        ]),
        _ => settings.push(("suite_args", variant.suite_args.0.join(" "))),
    }
    if let Some(image) = matrix.image_of(axes) {
        settings.extend([
            ("runtime_args", variant.runtime_args.0.join(" ")),
            ("image setup", fingerprint(image.setup.iter())),
            ("binds", image.binds.join(", ")),
        ]);
    }
    let hooks = [&matrix.hooks.before_job, &matrix.hooks.before_round, &matrix.hooks.after_round];
    settings.push(("hooks", fingerprint(hooks.into_iter().flatten())));
    settings
}

impl Facts {
    pub fn gather(manifest: &Manifest, build: &Build, axes: &Axes, rounds: &[Round]) -> Self {
        let matrix = &manifest.matrix;
        let mut values: IndexMap<String, Vec<String>> = IndexMap::new();
        for (name, value) in rounds.iter().flat_map(|round| &round.launches).flat_map(seen_in) {
            let known = values.entry(name).or_default();
            if !known.contains(&value) {
                known.push(value);
            }
        }
        let mut facts = Self(values.into_iter().map(|(name, values)| (name, values.join(THEN))).collect());
        if let Some(image) = matrix.image_of(axes).filter(|_| !rounds.is_empty()) {
            facts.set("image digest", build.images.get(&image.path));
            facts.set("runtime", build.runtimes.get(&runtime_key(axes)));
            facts.set("image", Some(&image.path));
        }
        if !axes.in_container() || axes.binds_host_mpi() {
            let recipe = build.mpi.get(axes.mpi()).into_iter().flat_map(|mpi| &mpi.recipe);
            recipe.for_each(|(name, value)| facts.set(name, Some(value)));
        }
        if !rounds.is_empty() {
            let own_kernel = matrix.image_of(axes).and_then(|image| image.kernel);
            let kernel = own_kernel.or_else(|| build.mpi.get(axes.mpi())?.kernel.clone());
            facts.set(BENCHMARK_KERNEL, kernel.as_ref().filter(|_| axes.suite() == Suite::Builtin));
            facts.set(INTERLEAVE, Some(&interleaving(rounds)));
            settings(manifest, axes).iter().for_each(|(name, value)| facts.set(name, Some(value)));
        }
        facts
    }

    pub fn set(&mut self, name: &str, value: Option<&String>) {
        self.0.extend(value.filter(|value| !value.is_empty()).map(|value| (name.to_string(), value.clone())));
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// What differs from `old`, the transport first. Where one side recorded nothing, nothing is known to differ.
    pub fn changes_from(&self, old: &Self) -> Vec<Change> {
        let both_ran = [self, old].iter().all(|facts| facts.get("OS").is_some());
        let change = |name: &String| Change {
            what: name.clone(),
            old: old.0.get(name).cloned(),
            new: self.0.get(name).cloned(),
        };
        let changes = self.0.keys().chain(old.0.keys()).unique().map(change);
        let known = changes.filter(|change| {
            // Format 1 does not record the benchmark kernel.
            let absence_tells = both_ran && change.what != BENCHMARK_KERNEL;
            change.old != change.new && (absence_tells || (change.old.is_some() && change.new.is_some()))
        });
        known.sorted_by_key(|change| change.what != TRANSPORT).collect()
    }
}
