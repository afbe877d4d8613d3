//! A campaign one step at a time: plan, build, submit, status, cancel.

use crate::analysis::RESULT_FORMAT;
use crate::campaign::{Campaign, Lock, Manifest, Scheduler};
use crate::cli::{Folder, Plan, Submit};
use crate::diagnose::{self, Status};
use crate::error::{Exit, Result};
use crate::matrix::TimeLimit;
use crate::output::{show, table::Table};
use crate::scheduler::{self, State};
use crate::text::count;
use crate::{drive, note};
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

pub fn announce(manifest: &Manifest) {
    manifest.notes.iter().for_each(|text| note!("Note: {text}"));
}

pub fn extent(manifest: &Manifest) -> String {
    let repeats = manifest.matrix.repeats;
    let more = if repeats.max > repeats.min {
        format!(", and up to {} rounds where needed", repeats.max)
    } else {
        String::new()
    };
    format!(
        "{}, {}, {}: about {:.2} node-hours{more}",
        count(manifest.cells.len(), "cell"),
        count(repeats.min as usize, "round"),
        count(manifest.jobs.len(), &format!("{} job", manifest.scheduler)),
        node_hours(manifest),
    )
}

fn node_hours(manifest: &Manifest) -> f64 {
    manifest.jobs.iter().map(|job| job.node_hours()).sum()
}

pub fn plan(arguments: &Plan) -> Result<()> {
    let expanded = arguments.source.load()?;
    // Plans are often made away from the cluster, so what this machine has does not count.
    let scheduler = arguments.source.asked_scheduler(&expanded).unwrap_or(Scheduler::Slurm);
    let mut manifest = drive::plan(expanded, scheduler)?;
    if let Some(folder) = &arguments.output {
        manifest = drive::create(folder, manifest)?.manifest;
        note!(
            "Wrote {0}. Next: `mpimatrix resume {0}`, or `mpimatrix build {0}` and sbatch",
            folder.display()
        );
    }
    announce(&manifest);
    show(arguments.json, &PlanView(&manifest), || {
        let cells = Table::new(
            ["cell", "ranks"],
            manifest.cells.iter().map(|cell| [cell.id.clone(), cell.axes.ranks().to_string()]),
        );
        let jobs = manifest.jobs.iter().map(|job| {
            let [nodes, cells] = [job.nodes as usize, job.cells.len()].map(|number| number.to_string());
            let [estimate, limit] =
                [TimeLimit(job.estimated_seconds), job.time_limit].map(|time| time.to_string());
            [
                job.name.clone(),
                nodes,
                cells,
                format!("{}-{}", job.first_round, job.last_round),
                estimate,
                limit,
            ]
        });
        let jobs = Table::new(["job", "nodes", "cells", "rounds", "estimate", "time limit"], jobs);
        format!("{}\n{}\n{}\n", cells.terminal(200), jobs.terminal(200), extent(&manifest))
    })
}

/// Built only when it is printed, since a plan may have many cells.
struct PlanView<'a>(&'a Manifest);

impl Serialize for PlanView<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let manifest = self.0;
        let cells = manifest
            .cells
            .iter()
            .map(|cell| json!({"id": cell.id, "axes": cell.axes, "status": Status::Pending, "findings": []}));
        let jobs = manifest.jobs.iter().map(|job| {
            let mut shown = json!(job);
            shown["cells"] = job.cells.iter().map(|&cell| manifest.cells[cell].id.as_str()).collect();
            shown["script"] = format!("jobs/{}.sbatch", job.name).into();
            shown
        });
        let (cells, jobs) = (cells.collect_vec(), jobs.collect_vec());
        json!({"format": RESULT_FORMAT, "cells": cells, "jobs": jobs, "node_hours": node_hours(manifest), "seed": manifest.seed, "notes": manifest.notes})
            .serialize(serializer)
    }
}

pub fn build(arguments: &Folder) -> Result<Exit> {
    let mut campaign = Campaign::open(&arguments.dir)?;
    let _lock = Lock::take(&campaign.folder)?;
    if campaign.has_moved() {
        campaign.write_scripts()?;
    }
    let build = crate::build::build(&campaign)?;
    show(arguments.json, &build, || {
        let row = |(name, mpi): (&String, &crate::build::BuiltMpi)| {
            [
                name.clone(),
                if mpi.failure.is_some() { "failed" } else { "ready" }.into(),
                mpi.library.clone().unwrap_or_default(),
            ]
        };
        Table::new(["mpi", "state", "library"], build.mpi.iter().map(row)).terminal(200)
    })?;
    Ok(if build.mpi.values().any(|mpi| mpi.failure.is_some()) { Exit::Undecided } else { Exit::Fine })
}

pub fn submit(arguments: &Submit) -> Result<()> {
    let mut campaign = Campaign::open(&arguments.folder.dir)?;
    let _lock = Lock::take(&campaign.folder)?;
    drive::reopen(&mut campaign, arguments.scheduler, arguments.placement.in_allocation)?;
    let submitted = drive::start(&campaign, arguments.placement.in_allocation)?;
    show(arguments.folder.json, &json!({"submitted": submitted}), || detached(&campaign, submitted))
}

pub fn detached(campaign: &Campaign, submitted: usize) -> String {
    let folder = campaign.folder.display();
    format!(
        "Submitted {}. Watch with `mpimatrix status {folder}`; finish with `mpimatrix resume {folder}`.\n",
        count(submitted, "job")
    )
}

#[derive(Serialize)]
struct JobStatus<'a> {
    name: &'a str,
    id: Option<String>,
    state: &'static str,
    reason: String,
    launches_done: usize,
    launches: usize,
}

pub fn status(arguments: &Folder) -> Result<()> {
    let campaign = Campaign::open(&arguments.dir)?;
    let queue = scheduler::queue_of(&campaign, false);
    let polled = if drive::is_finished(&campaign)? { Ok(Vec::new()) } else { queue.poll(&campaign) };
    let submissions = polled.inspect_err(|error| note!("Note: {error}")).ok();
    let mut jobs = Vec::new();
    for job in &campaign.manifest.jobs {
        let (launches, missing) = (job.cells.len() * job.rounds().count(), campaign.missing(job)?.len());
        let submission = scheduler::latest(submissions.as_deref().unwrap_or_default(), job);
        let id = submission
            .map(|submission| submission.id.clone())
            .or(scheduler::last_log(&campaign, job).map(|log| log.0));
        let (state, reason) = match submission.map(|submission| &submission.state) {
            _ if missing == 0 => ("done", String::new()),
            Some(State::Pending(reason)) => ("pending", reason.clone()),
            Some(State::Running) => ("running", String::new()),
            Some(State::Ended(how)) => ("stopped", how.clone()),
            None if submissions.is_none() => ("unknown", String::new()),
            None => id.as_ref().map_or(("not submitted", String::new()), |id| {
                ("stopped", queue.ending(id).unwrap_or_default())
            }),
        };
        jobs.push(JobStatus {
            name: &job.name,
            id,
            state,
            reason,
            launches_done: launches - missing,
            launches,
        });
    }
    let cells = diagnose::cells(&campaign)?;
    show(arguments.json, &json!({"format": RESULT_FORMAT, "jobs": jobs, "cells": cells}), || {
        let row = |job: &JobStatus| {
            let launches = format!("{}/{}", job.launches_done, job.launches);
            [
                job.name.into(),
                job.id.clone().unwrap_or_default(),
                job.state.into(),
                launches,
                job.reason.clone(),
            ]
        };
        let tally = cells
            .iter()
            .counts_by(|cell| cell.status)
            .into_iter()
            .sorted()
            .rev()
            .map(|(status, cells)| format!("{cells} {status}"));
        format!(
            "{}Cells: {}\n",
            Table::new(["job", "id", "state", "launches", "reason"], jobs.iter().map(row)).terminal(200),
            tally.format(", ")
        )
    })
}

pub fn cancel(arguments: &Folder) -> Result<()> {
    let campaign = Campaign::open(&arguments.dir)?;
    let cancelled = if campaign.manifest.jobs.is_empty() {
        0
    } else {
        scheduler::queue_of(&campaign, false).cancel(&campaign)?
    };
    show(arguments.json, &json!({"cancelled": cancelled}), || {
        format!("Cancelled {}. What was measured is kept.\n", count(cancelled, "job"))
    })
}
