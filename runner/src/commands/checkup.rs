//! `doctor` and `debug`: short campaigns that look for faults, not for speed.

use super::steps;
use crate::analysis::Summary;
use crate::campaign::{Campaign, Lock, Manifest, Scheduler};
use crate::cli::{Debug, Doctor};
use crate::diagnose::{self, CellResult, Family, Weight, telling_lines};
use crate::error::{Error, Exit, Result, choose_from};
use crate::matrix::{Axis, Benchmark, Bytes, Expectation, Matrix, Repeats, Seconds, SizeRange};
use crate::output::{self, views};
use crate::script::{self, words::quote};
use crate::text::count;
use crate::{drive, files, ingest, note};
use itertools::Itertools;
use serde_json::json;

/// One round, and nothing that judges speed.
fn briefly(matrix: &mut Matrix) {
    matrix.repeats = Repeats { min: 1, max: 1 };
    matrix.figures.clear();
    matrix.slurm.reboot = false;
    let transport_only = |old: Expectation| {
        Some(Expectation { transport: Some(old.transport?), filter: old.filter, ..Expectation::default() })
    };
    matrix.expect = matrix.expect.drain(..).filter_map(transport_only).collect();
}

pub fn doctor(arguments: &Doctor) -> Result<Exit> {
    let in_allocation = arguments.placement.in_allocation;
    let mut expanded = arguments.source.load()?;
    let matrix = &mut expanded.matrix;
    briefly(matrix);
    // Large enough for every single-copy path, and for the traffic counters to be read.
    matrix.sizes = [8, 1 << 20].map(|size| SizeRange(Bytes(size), Bytes(size))).into();
    matrix.timeout = Seconds(matrix.timeout.0.min(120.0));
    let scheduler = arguments.source.scheduler_here(&expanded, in_allocation)?;
    let mut manifest = drive::plan(expanded, scheduler)?;
    drive::as_one_job(&mut manifest);
    let folder = arguments.output.clone().unwrap_or_else(|| drive::dated_folder("".as_ref(), "doctor"));
    let campaign = drive::create(&folder, manifest)?;
    let lock = Lock::take(&campaign.folder)?;
    steps::announce(&campaign.manifest);
    drive::complete(&campaign, in_allocation)?;

    let summary = Summary::of(&campaign)?;
    let exit = summary.exit(&Matrix { baselines: None, ..campaign.manifest.matrix.clone() });
    let working = summary.cells.iter().filter(|cell| cell.status == diagnose::Status::Ok).count();
    output::show(arguments.json, &summary, || {
        let (table, findings) =
            (views::cells(&summary.cells).terminal(200), views::findings(&summary.cells, Weight::Caveat));
        format!("{table}\n{findings}{working} of {} worked.\n", count(summary.cells.len(), "cell"))
    })?;
    drop(lock);
    if arguments.output.is_some() || exit != Exit::Fine || std::fs::remove_dir_all(&folder).is_err() {
        note!("The logs are in {}", folder.display());
    }
    Ok(exit)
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
    (matrix.baselines, matrix.known_failures) = (None, Vec::new());
    let variant =
        matrix.variants.entry(known.axes.get(Axis::Variant).unwrap_or_default().into()).or_default();
    variant.env.extend(
        verbose_settings(known.family()).iter().map(|(name, value)| (name.to_string(), value.to_string())),
    );
    // Start with what failed, so that the printed command shows the failure.
    let failed = known.stops.first().and_then(|stop| stop.benchmark.parse::<Benchmark>().ok());
    matrix.benchmarks = failed.map_or(matrix.benchmarks, |failed| vec![failed]);
    let cells = vec![original.manifest.cells[index].clone()];
    let mut manifest = Manifest { cells, ..Manifest::new(matrix, original.manifest.scheduler) };
    drive::as_one_job(&mut manifest);
    manifest
}

pub fn debug(arguments: &Debug) -> Result<()> {
    let original = Campaign::open(&arguments.folder.dir)?;
    let launched =
        original.manifest.jobs.iter().flat_map(|job| job.cells.iter().copied()).unique().collect_vec();
    let id = |index: &usize| &original.manifest.cells[*index].id;
    let index = launched.iter().copied().find(|index| *id(index) == arguments.cell).ok_or_else(|| {
        Error::input(
            format!("this campaign launches no cell `{}`", arguments.cell),
            choose_from(&arguments.cell, launched.iter().map(id)),
        )
    })?;
    drive::choose_scheduler(Some(original.manifest.scheduler), arguments.placement.in_allocation)?;
    let manifest = verbose_manifest(&original, index, &diagnose::cells(&original)?[index]);
    let attempts = files::names_in(&original.folder.join("debug"))?.len();
    let campaign =
        drive::create(&original.folder.join(format!("debug/{}-{}", attempts + 1, arguments.cell)), manifest)?;
    if !drive::complete(&campaign, arguments.placement.in_allocation)? {
        return Err(Error::run("the cell was not launched", "see the reason above"));
    }

    let cell = diagnose::cells(&campaign)?.remove(0);
    let (rounds, _) = ingest::rounds(&campaign, 0, &campaign.manifest.matrix.message_sizes())?;
    let launches = rounds.into_iter().flat_map(|round| round.launches);
    let launch = launches.find_or_first(|launch| !launch.is_complete()).unwrap_or_default();
    let recognised =
        cell.findings.iter().find(|finding| finding.weight == Weight::Cause && !launch.is_complete());
    let first_error = match recognised.and_then(|finding| finding.evidence.lines().next()) {
        Some(line) => line.to_string(),
        None if launch.is_complete() => String::new(),
        None => telling_lines(&[&launch.errors, &launch.output], 1),
    };
    let (command, log) =
        (reproduction(&campaign.manifest, &launch.command), campaign.folder.join(&launch.log));
    output::show(
        arguments.folder.json,
        &json!({"cell": cell, "first_error": first_error, "command": command, "log": log}),
        || {
            let error = if first_error.is_empty() {
                "No error was printed.".into()
            } else {
                format!("First error:\n  {first_error}")
            };
            let findings = cell.findings.iter().map(views::finding).join("");
            let (id, status, log) = (&cell.id, cell.status, log.display());
            format!(
                "{id}: {status}\n{findings}\n{error}\n\nVerbose output: {log}.out and .err\n\nTo reproduce without mpimatrix:\n{command}\n"
            )
        },
    )
}

/// The launch as one line for a login shell. Outside a job, srun needs the job's options too.
fn reproduction(manifest: &Manifest, command: &str) -> String {
    let options = manifest
        .matrix
        .slurm
        .named_options()
        .map(|(name, value)| quote(&format!("--{name}={value}")).into_owned() + " ");
    let command = match manifest.scheduler {
        Scheduler::Slurm => command.replacen("srun ", &format!("srun {}", options.format("")), 1),
        Scheduler::Local => command.into(),
    };
    let steps = script::preparation(manifest.scheduler, &manifest.matrix, &manifest.cells[0].axes);
    format!("({})", steps.into_iter().chain([command]).join(" && "))
}
