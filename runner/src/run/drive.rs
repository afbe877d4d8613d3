//! Takes a campaign from its matrix to its last launch.

use super::queue::{self, Queue};
use super::{images, inputs};
use crate::config::Expanded;
use crate::diagnose::KnownFailures;
use crate::error::{Error, Exit, IoContext, Result};
use crate::model::Scheduler;
use crate::process::Interruptible;
use crate::shell::quote;
use crate::site::scheduler::slurm;
use crate::store::{Build, Campaign, Manifest};
use crate::text::count;
use crate::{build, ingest, note, plan, script};
use itertools::Itertools;
use std::path::{Path, PathBuf};

pub fn choose_scheduler(asked: Option<Scheduler>, in_allocation: bool) -> Result<Scheduler> {
    match asked {
        Some(Scheduler::Local) if in_allocation => {
            Err(Error::input("--in-allocation launches with srun", "drop it, or drop --scheduler local"))
        }
        _ if in_allocation && std::env::var_os("SLURM_JOB_ID").is_none() => Err(Error::input(
            "--in-allocation was given outside a Slurm job",
            "run it under salloc or sbatch, or drop the option",
        )),
        Some(Scheduler::Local) => Ok(Scheduler::Local),
        _ if in_allocation || slurm::is_available() => Ok(Scheduler::Slurm),
        Some(Scheduler::Slurm) => {
            Err(Error::run("Slurm is not set up on this machine", "use a login node, or `--scheduler local`"))
        }
        None => Ok(Scheduler::Local),
    }
}

/// The manifest of a new campaign, with the jobs of its first look.
pub fn plan(expanded: Expanded, scheduler: Scheduler) -> Result<Manifest> {
    KnownFailures::load(&expanded.matrix.known_failures, &expanded.matrix)?;
    let mut manifest = Manifest {
        cells: expanded.cells,
        notes: expanded.notes,
        ..Manifest::new(expanded.matrix, scheduler)
    };
    if scheduler == Scheduler::Slurm {
        let taken = slurm::complete(&mut manifest.matrix.slurm, |name| std::env::var(name).ok());
        manifest.notes.extend((!taken.is_empty()).then(|| format!("your variables add {}", taken.join(" "))));
    }
    plan::check_launchers(&manifest)?;
    plan::check_sizes(&mut manifest)?;
    plan::fill_nodes(&mut manifest)?;
    plan::make_room_in_timeout(&mut manifest);
    let (cells, rounds) = ((0..manifest.cells.len()).collect_vec(), 1..=manifest.matrix.repeats.min);
    plan::add_jobs(&mut manifest, &cells, rounds);
    plan::note_unused_nodes(&mut manifest);
    manifest.renew_advice();
    let tight = manifest.jobs.iter().find(|job| job.estimated_seconds > job.time_limit.0);
    manifest.notes.extend(tight.map(|job| {
        format!("one round of job {} may not fit into `slurm.time`, and cannot be split", job.name)
    }));
    Ok(manifest)
}

pub fn create(folder: &Path, manifest: Manifest) -> Result<Campaign> {
    create_from(folder, manifest, None)
}

/// With `original`, applications read what they read there.
pub(super) fn create_from(
    folder: &Path,
    manifest: Manifest,
    original: Option<&Campaign>,
) -> Result<Campaign> {
    inputs::check_place(folder, &manifest)?;
    Campaign::create(folder, manifest, |campaign| {
        inputs::copy(campaign, original)?;
        script::write(campaign, 0)
    })
}

pub fn announce(manifest: &Manifest) {
    manifest.notes.iter().for_each(|text| note!("Note: {text}"));
}

fn rewrite_scripts(campaign: &mut Campaign) -> Result<()> {
    campaign.settle()?;
    script::write(campaign, 0)
}

/// Builds for the place where the campaign now lies. The caller holds its lock.
pub fn build(campaign: &mut Campaign) -> Result<Build> {
    if campaign.has_moved() {
        queue::end_leftovers(campaign)?;
        rewrite_scripts(campaign)?;
    }
    script::restore(campaign)?;
    build::build(campaign)
}

/// Returns the number of jobs that were stopped.
pub fn cancel(campaign: &Campaign) -> Result<usize> {
    queue::end_leftovers(campaign)?;
    if campaign.manifest.jobs.is_empty() { Ok(0) } else { queue::queue_of(campaign, false).cancel(campaign) }
}

/// A new folder in `parent`, whose name starts with `name` and sorts by time.
pub fn dated_folder(parent: &Path, name: &str) -> PathBuf {
    let stem = format!("{}-{}", crate::text::slug(name), jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let candidates = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
    candidates.map(|name| parent.join(name)).find(|folder| !folder.exists()).expect("some name is free")
}

/// Readies an existing campaign for more launches. The caller holds its lock.
pub fn reopen(campaign: &mut Campaign, asked: Option<Scheduler>, in_allocation: bool) -> Result<()> {
    queue::end_leftovers(campaign)?;
    let mut has_run = false;
    for cell in 0..campaign.manifest.cells.len() {
        let (whole, damaged) = ingest::rounds(campaign, cell)?;
        has_run |= !whole.is_empty();
        for round in damaged {
            let record = campaign.record(cell, round);
            std::fs::rename(&record, record.with_extension("damaged")).writing(&record)?;
        }
    }
    if is_finished(campaign)? && !campaign.has_moved() {
        return Ok(());
    }
    let planned = campaign.manifest.scheduler;
    let wanted = match asked {
        None if planned == Scheduler::Local || is_finished(campaign)? => planned,
        None if has_run => choose_scheduler(Some(planned), in_allocation)?,
        asked => choose_scheduler(asked, in_allocation)?,
    };
    if wanted != planned {
        if has_run {
            let message = format!(
                "this campaign began under the {planned} scheduler, and rounds of two launchers are not comparable"
            );
            return Err(Error::input(message, "start a new campaign"));
        }
        note!("Rewriting the job scripts for the {wanted} scheduler");
        campaign.manifest.scheduler = wanted;
        plan::check_launchers(&campaign.manifest)?;
        plan::fill_nodes(&mut campaign.manifest)?;
        build::forget(campaign)?;
    }
    if wanted != planned || campaign.has_moved() { rewrite_scripts(campaign) } else { Ok(()) }
}

pub fn is_finished(campaign: &Campaign) -> Result<bool> {
    campaign
        .manifest
        .jobs
        .iter()
        .map(|job| campaign.missing(job))
        .process_results(|mut jobs| jobs.all(|left| left.is_empty()))
}

/// Refuses a campaign that is wider than the allocation that it is to run in.
pub(super) fn require_room(manifest: &Manifest, in_allocation: bool) -> Result<()> {
    let needed = manifest.jobs.iter().map(|job| job.nodes).max().unwrap_or(1);
    let allocated = std::env::var("SLURM_JOB_NUM_NODES").ok().and_then(|nodes| nodes.parse::<u64>().ok());
    if let Some(allocated) = allocated.filter(|&allocated| in_allocation && allocated < needed) {
        let message =
            format!("this allocation has {}, and a cell needs {needed}", count(allocated as usize, "node"));
        return Err(Error::run(message, "ask for more nodes, or drop --in-allocation"));
    }
    Ok(())
}

/// Builds, and submits what is missing. Returns the number of jobs submitted.
pub fn start(campaign: &Campaign, in_allocation: bool) -> Result<usize> {
    if is_finished(campaign)? {
        return Ok(0);
    }
    require_room(&campaign.manifest, in_allocation)?;
    images::require_or_warn(&campaign.manifest, &campaign.folder)?;
    let missing = campaign.manifest.jobs.iter().map(|job| campaign.missing(job)).flatten_ok();
    let running: Vec<usize> = missing.map_ok(|(cell, _)| cell).try_collect()?;
    images::require_unchanged(campaign, &campaign.manifest, &running.into_iter().unique().collect_vec())?;
    script::restore(campaign)?;
    build::build(campaign)?;
    let queue = queue::queue_of(campaign, in_allocation);
    let _guard = Interruptible::begin();
    queue::submit_missing(&*queue, campaign).map_err(|error| interrupted(&*queue, campaign, error))
}

/// Runs what is missing and waits for it. Returns whether every planned launch now has a record.
pub fn complete(campaign: &Campaign, in_allocation: bool) -> Result<bool> {
    if is_finished(campaign)? {
        return Ok(true);
    }
    start(campaign, in_allocation)?;
    let queue = queue::queue_of(campaign, in_allocation);
    let _guard = Interruptible::begin();
    let last_seen = queue::wait(&*queue, campaign).map_err(|error| interrupted(&*queue, campaign, error))?;
    campaign.require_in_place()?;
    let is_finished = is_finished(campaign)?;
    if !is_finished {
        queue::end_leftovers(campaign)?;
        queue::explain_unfinished(&*queue, campaign, &last_seen)?;
        note!("`mpimatrix resume {}` runs what is missing", quote(&campaign.folder.to_string_lossy()));
    }
    Ok(is_finished)
}

fn interrupted(queue: &dyn Queue, campaign: &Campaign, error: Error) -> Error {
    let folder = campaign.folder.to_string_lossy();
    let folder = quote(&folder);
    let (message, remedy) = match error.exit {
        Exit::Interrupted if queue.is_remote() => (
            "interrupted; the submitted jobs go on",
            format!("attach with `mpimatrix resume {folder}`, or stop them with `mpimatrix cancel {folder}`"),
        ),
        Exit::Interrupted => {
            let _ = queue.cancel(campaign);
            ("interrupted; every rank was stopped", format!("continue with `mpimatrix resume {folder}`"))
        }
        _ => return error,
    };
    Error::new(Exit::Interrupted, message, remedy)
}

/// Plans rounds up to `last_round` for the `wanted` cells.
pub fn extend(campaign: &mut Campaign, wanted: &[usize], last_round: u32) -> Result<()> {
    let (first_job, first_round) = (campaign.manifest.jobs.len(), campaign.manifest.last_round() + 1);
    note!("Adding rounds {first_round} to {last_round} for {}", count(wanted.len(), "cell"));
    plan::add_jobs(&mut campaign.manifest, wanted, first_round..=last_round);
    script::write(campaign, first_job)
}
