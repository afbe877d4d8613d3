//! sbatch, squeue and scancel, as busy sites answer them.

use super::{Queue, State, Submission, last_log, watch::poll_patiently};
use crate::error::{Error, Result};
use crate::model::Job;
use crate::model::Order;
use crate::process::{ask, capture, pause};
use crate::site::scheduler::slurm::command;
use crate::store::Campaign;
use crate::{files, note};
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

const SUBMIT_ATTEMPTS: u32 = 8;
/// Only these show that waiting helps: the general policy message also follows permanent refusals.
const SUBMIT_LIMITS: [&str; 4] =
    ["MaxSubmitJob", "GrpSubmitJob", "temporarily unable to accept job", "Resource temporarily"];
const NO_ANSWER: [&str; 3] =
    ["timed out", "Unable to contact slurm controller", "Zero Bytes were transmitted"];

pub struct Slurm;

fn state(word: &str, reason: &str) -> State {
    match word {
        "RUNNING" | "COMPLETING" | "SIGNALING" | "STAGE_OUT" | "RESIZING" => State::Running,
        "COMPLETED" | "CANCELLED" | "FAILED" | "TIMEOUT" | "NODE_FAIL" | "PREEMPTED" | "OUT_OF_MEMORY"
        | "BOOT_FAIL" | "DEADLINE" | "REVOKED" => State::Ended(word.into()),
        "PENDING" => State::Pending(reason.into()),
        _ => State::Pending(word.to_lowercase()),
    }
}

impl Queue for Slurm {
    fn poll(&self, campaign: &Campaign) -> Result<Vec<Submission>> {
        let manifest = &campaign.manifest;
        let jobs: HashMap<String, &Job> =
            manifest.jobs.iter().map(|job| (manifest.job_name(job), job)).collect();
        let user = format!("--user={}", nix::unistd::getuid());
        let answer = capture(command("squeue").args([
            "--noheader",
            "--all",
            "--states=all",
            &user,
            "--format=%i|%T|%j|%r",
        ]));
        if !answer.succeeded {
            let remedy =
                "check Slurm with `sinfo`; submitted jobs go on, and `mpimatrix resume` attaches to them";
            return Err(Error::run(format!("squeue failed: {}", answer.errors), remedy));
        }
        let submission = |line: &str| {
            let [id, word, name, reason] = itertools::Itertools::collect_array(line.trim().splitn(4, '|'))?;
            Some(Submission { job: jobs.get(name)?.name.clone(), id: id.into(), state: state(word, reason) })
        };
        Ok(answer.output.lines().filter_map(submission).collect())
    }

    fn submit(&self, campaign: &Campaign, jobs: &[&Job], known: &[Submission]) -> Result<()> {
        let in_sequence = campaign.manifest.matrix.slurm.order != Some(Order::Parallel);
        let mut previous = known
            .iter()
            .filter(|known| known.is_active())
            .map(|known| known.id.clone())
            .max_by_key(|id| (id.len(), id.clone()));
        for job in jobs {
            let mut options: Vec<String> = same_nodes(campaign, job).into_iter().collect();
            options.extend(previous.filter(|_| in_sequence).map(|id| format!("--dependency=afterany:{id}")));
            let id = self.submit_once(campaign, job, options, known)?;
            note!("Submitted job {} as {id}", job.name);
            previous = Some(id);
        }
        Ok(())
    }

    fn cancel(&self, campaign: &Campaign) -> Result<usize> {
        let active: Vec<_> =
            self.poll(campaign)?.into_iter().filter(Submission::is_active).map(|job| job.id).collect();
        // Last first, or a job would start as soon as the one before it is gone.
        let ids = itertools::Itertools::sorted_by_key(active.iter(), |id| std::cmp::Reverse((id.len(), *id)));
        if !active.is_empty() {
            let answer = capture(command("scancel").args(ids));
            if !answer.succeeded {
                return Err(Error::run(
                    format!("scancel failed: {}", answer.errors),
                    "try again, or use scancel",
                ));
            }
        }
        Ok(active.len())
    }

    fn ending(&self, id: &str) -> Option<String> {
        let states =
            ask("sacct", &["--noheader", "--allocations", "--parsable2", "--format=state", "--jobs", id])?;
        states.lines().last().map(String::from)
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl Slurm {
    fn submit_once(
        &self,
        campaign: &Campaign,
        job: &Job,
        mut options: Vec<String>,
        known: &[Submission],
    ) -> Result<String> {
        let (mut unanswered, mut waits) = (0, 0);
        loop {
            let mut sbatch = command("sbatch");
            let answer = capture(
                sbatch
                    .arg("--parsable")
                    .args(&options)
                    .arg(campaign.script(job))
                    .current_dir(&campaign.folder),
            );
            let ids = answer.output.lines().filter_map(|line| line.split(';').next()?.rsplit(' ').next());
            let mut ids = ids.filter(|id| id.parse::<u64>().is_ok());
            if let Some(id) = ids.next_back().filter(|_| answer.succeeded) {
                return Ok(id.into());
            }
            let says = |signs: &[&str]| signs.iter().any(|sign| answer.errors.contains(sign));
            if says(&SUBMIT_LIMITS) {
                if waits == 0 {
                    note!("Slurm's submit limit is reached; job {} waits for room", job.name);
                }
                waits += 1;
                pause(Duration::from_secs((2 * waits).min(60)))?;
            } else if (says(&NO_ANSWER) || answer.succeeded) && unanswered < SUBMIT_ATTEMPTS {
                // The controller may have taken the job and only its answer was lost.
                note!("sbatch gave no answer for job {}; looking for it in the queue", job.name);
                unanswered += 1;
                pause(Duration::from_secs(2 * u64::from(unanswered)))?;
                let is_new =
                    |found: &Submission| found.job == job.name && known.iter().all(|old| old.id != found.id);
                if let Some(found) = poll_patiently(self, campaign)?.into_iter().find(is_new) {
                    return Ok(found.id);
                }
            } else if says(&["rebooting of nodes is only allowed"]) && drop_reboot(&campaign.script(job))? {
                note!("Slurm lets only admins reboot nodes, so job {} runs without a reboot", job.name);
            } else if says(&["dependency problem"])
                && options.pop_if(|last| last.starts_with("--dependency")).is_some()
            {
                // The job before this one ended so long ago that Slurm has forgotten it.
            } else {
                let remedy = format!(
                    "correct `slurm:` in the matrix and run it anew, or edit {} and run `mpimatrix resume {}`",
                    campaign.script(job).display(),
                    campaign.folder.display()
                );
                return Err(Error::run(format!("Slurm refused job {}: {}", job.name, answer.errors), remedy));
            }
        }
    }
}

/// Returns whether the script had asked for a reboot.
fn drop_reboot(script: &Path) -> Result<bool> {
    let text = files::read_text(script)?;
    let without = text.replacen("#SBATCH --reboot\n", "", 1);
    files::write_program(script, &without).map(|()| without != text)
}

/// Asks for the nodes on which these cells last ran, or says why not.
fn same_nodes(campaign: &Campaign, job: &Job) -> Option<String> {
    let shares_cells =
        |other: &&Job| other.nodes == job.nodes && other.cells.binary_search(&job.cells[0]).is_ok();
    let related = std::iter::once(job).chain(campaign.manifest.jobs.iter().filter(shares_cells));
    let nodes = related.filter_map(|job| last_log(campaign, job)).find_map(|(_, log)| {
        Some(log.lines().find_map(|line| line.strip_prefix("Job ")?.split_once(" runs on "))?.1.to_string())
    })?;
    let states =
        capture(command("sinfo").args(["--noheader", "--Node", "--format=%T", "--nodes", &nodes])).output;
    let is_out =
        |state: &str| ["down", "drain", "fail", "maint", "unk", "inval"].iter().any(|s| state.starts_with(s));
    if states.is_empty() || states.lines().any(|state| is_out(state) || state.ends_with('*')) {
        note!(
            "Job {} cannot have the same nodes as before ({nodes}), since not all are in service",
            job.name
        );
        return None;
    }
    Some(format!("--nodelist={nodes}"))
}
