//! `doctor` and `debug`: short campaigns that look for faults, not for speed.

use super::{Source, drive, images};
use crate::diagnose::{self, CellResult, telling_lines};
use crate::error::{Error, Exit, Result, choose_from};
use crate::ingest::{self, Launch};
use crate::judge::Summary;
use crate::model::{Axis, Bytes, Expectation, Family, Launcher, Matrix, Repeats, Seconds, SizeRange, Weight};
use crate::shell::quote;
use crate::store::{Campaign, Lock, Manifest};
use crate::{files, plan, script};
use itertools::Itertools;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// One round, and nothing that judges speed.
pub(super) fn briefly(matrix: &mut Matrix) {
    matrix.repeats = Repeats { min: 1, max: 1 };
    matrix.figures.clear();
    matrix.slurm.reboot = false;
    let transport_only = |old: Expectation| {
        Some(Expectation { transport: Some(old.transport?), filter: old.filter, ..Expectation::default() })
    };
    matrix.expect = matrix.expect.drain(..).filter_map(transport_only).collect();
}

/// Launches every cell once, in a new campaign.
pub fn doctor(source: &Source, folder: &Path, in_allocation: bool) -> Result<(Summary, Exit)> {
    let mut expanded = source.load()?;
    let matrix = &mut expanded.matrix;
    briefly(matrix);
    // Large enough for every single-copy path, and for the traffic counters to be read.
    matrix.sizes = [8, 1 << 20].map(|size| SizeRange(Bytes(size), Bytes(size))).into();
    // An application cannot be shortened.
    for application in matrix.applications.values_mut() {
        application.timeout.get_or_insert(matrix.timeout);
    }
    matrix.timeout = Seconds(matrix.timeout.0.min(120.0));
    let mut manifest = source.plan_here(expanded, in_allocation)?;
    plan::as_one_round(&mut manifest);
    images::require(&manifest, folder)?;
    let campaign = drive::create(folder, manifest)?;
    let _lock = Lock::take(&campaign.folder)?;
    drive::announce(&campaign.manifest);
    drive::complete(&campaign, in_allocation)?;
    let summary = Summary::of(&campaign)?;
    let exit = summary.exit_for_working(&campaign.manifest.matrix);
    Ok((summary, exit))
}

fn verbose_settings(family: Option<Family>) -> Vec<(&'static str, &'static str)> {
    let open_mpi = ["OMPI_MCA_pml_base_verbose", "OMPI_MCA_btl_base_verbose", "OMPI_MCA_mtl_base_verbose"]
        .map(|name| (name, "100"));
    let own = [
        (Family::OpenMpi, &open_mpi[..]),
        (Family::Intel, &[("I_MPI_DEBUG", "10")]),
        (Family::Mpich, &[("MPIR_CVAR_DEBUG_SUMMARY", "1")]),
        (Family::Mvapich, &[("MPIR_CVAR_DEBUG_SUMMARY", "1"), ("MV2_SHOW_ENV_INFO", "2")]),
    ];
    let own = own
        .iter()
        .filter(|(owner, _)| family.is_none_or(|family| family == *owner))
        .flat_map(|(_, settings)| *settings);
    [("FI_LOG_LEVEL", "info"), ("UCX_LOG_LEVEL", "info")].iter().chain(own).copied().collect()
}

/// A campaign of one cell, with its MPI told to explain itself.
fn verbose_manifest(original: &Campaign, index: usize, known: &CellResult) -> Manifest {
    let mut matrix = original.manifest.matrix.clone();
    briefly(&mut matrix);
    (matrix.baselines, matrix.baseline_cell, matrix.known_failures) = (None, None, Vec::new());
    let variant =
        matrix.variants.entry(known.axes.get(Axis::Variant).unwrap_or_default().into()).or_default();
    variant.env.extend(
        verbose_settings(known.family()).iter().map(|(name, value)| (name.to_string(), value.to_string())),
    );
    // Start with what failed, so that the printed command shows the failure.
    if let Some(stop) = known.stops.first() {
        matrix.kernels.retain(|kernel| kernel.word() == stop.benchmark);
        matrix.applications.retain(|name, _| *name == stop.benchmark);
    }
    let cells = vec![original.manifest.cells[index].clone()];
    let mut manifest = Manifest { cells, ..Manifest::new(matrix, original.manifest.scheduler) };
    plan::as_one_round(&mut manifest);
    manifest
}

#[derive(Serialize)]
pub struct Debugged {
    pub cell: CellResult,
    /// Empty if it printed none.
    pub first_error: String,
    pub command: String,
    /// Without `.out` or `.err`.
    pub log: PathBuf,
}

/// Launches one cell of a campaign again, in a campaign within it.
pub fn debug(original: &Campaign, id: &str, in_allocation: bool) -> Result<Debugged> {
    let launched = original.manifest.launched().into_iter().sorted().collect_vec();
    let id_of = |index: &usize| &original.manifest.cells[*index].id;
    let index = launched.iter().copied().find(|index| id_of(index) == id).ok_or_else(|| {
        Error::input(
            format!("this campaign launches no cell `{id}`"),
            choose_from(id, launched.iter().map(id_of)),
        )
    })?;
    drive::choose_scheduler(Some(original.manifest.scheduler), in_allocation)?;
    let manifest = verbose_manifest(original, index, &diagnose::cells(original)?[index]);
    let attempts = files::names_in(&original.folder.join("debug"))?.len();
    let folder = original.folder.join(format!("debug/{}-{id}", attempts + 1));
    let campaign = drive::create_from(&folder, manifest, Some(original))?;
    if !drive::complete(&campaign, in_allocation)? {
        return Err(Error::run("the cell was not launched", "see the reason above"));
    }

    let cell = diagnose::cells(&campaign)?.remove(0);
    let launches = ingest::rounds(&campaign, 0)?.0.into_iter().flat_map(|round| round.launches);
    let launch = launches.find_or_first(|launch| !launch.is_complete()).unwrap_or_default();
    Ok(Debugged {
        first_error: if launch.is_complete() { String::new() } else { first_error(&cell, &launch) },
        command: reproduction(&campaign.manifest, &launch.command),
        log: campaign.folder.join(&launch.log),
        cell,
    })
}

fn first_error(cell: &CellResult, launch: &Launch) -> String {
    let cause = cell.findings.iter().find(|finding| finding.weight == Weight::Cause);
    let recognised = cause.and_then(|finding| finding.evidence.lines().next());
    recognised.map_or_else(|| telling_lines(&[&launch.errors, &launch.output], 1), String::from)
}

/// The launch as one line for a login shell. Outside a job, srun needs the job's options too.
fn reproduction(manifest: &Manifest, command: &str) -> String {
    let setup = manifest.setup(0);
    let request = manifest.request_of(setup.axes);
    let options =
        request.named_options().map(|(name, value)| quote(&format!("--{name}={value}")).into_owned() + " ");
    let command = match setup.launcher {
        Launcher::Srun => command.replacen("srun ", &format!("srun {}", options.format("")), 1),
        Launcher::Mpiexec => command.into(),
    };
    format!("({})", script::by_hand::preparation(&setup).into_iter().chain([command]).join(" && "))
}
