//! Job scripts: the same bash for both schedulers, around the commands of their cells.

pub mod by_hand;
mod cell;
mod node_sweep;
#[cfg(test)]
mod policy_tests;
#[cfg(test)]
mod shell_tests;
#[cfg(test)]
mod tests;

use crate::error::{IoContext, Result};
use crate::files;
use crate::model::{Job, OUTPUT_LIMIT, Scheduler};
use crate::shell::{Command, quote};
use crate::site::scheduler::{NodeNeeds, slurm};
use crate::site::stack;
use crate::store::{Campaign, Manifest};
use itertools::Itertools;
use std::collections::HashSet;

/// The programs that go into a campaign's bin folder.
const HELPERS: [(&str, &str); 4] = [
    ("rank.sh", include_str!("shell/rank.sh")),
    ("describe.sh", DESCRIBE),
    ("traffic.sh", include_str!("shell/traffic.sh")),
    ("sweep.sh", SWEEP),
];

/// The functions with which a rank looks around.
pub const DESCRIBE: &str = include_str!("shell/describe.sh");
/// Ends the processes that carry a token.
pub const SWEEP: &str = include_str!("shell/sweep.sh");
const POLICY: &str = include_str!("shell/policy.sh");
const FUNCTIONS: [&str; 9] = [
    stack::FUNCTIONS,
    include_str!("shell/launch.sh"),
    include_str!("shell/output.sh"),
    include_str!("shell/watch.sh"),
    include_str!("shell/site.sh"),
    POLICY,
    include_str!("shell/turns.sh"),
    include_str!("shell/parts.sh"),
    include_str!("shell/job.sh"),
];

const INTRODUCTION: &str = "\
# Written by mpimatrix. It skips the launches that raw/ already records, so it is safe to run again.
# The cells and their commands are near the end.
#
# Cells are called by number, quoted text is meant to stay text, and sourced files are the site's.
# shellcheck disable=SC1090,SC1091,SC2015,SC2016,SC2030,SC2031,SC2034,SC2054,SC2088,SC2317,SC2329
";

/// Writes the scripts of the jobs from `first` on, and then the manifest. Earlier ones stay as a user may have edited them.
pub fn write(campaign: &Campaign, first: usize) -> Result<()> {
    for job in &campaign.manifest.jobs[first..] {
        files::write_program(&campaign.script(job), render(&campaign.manifest, job))?;
    }
    write_surroundings(campaign)?;
    campaign.save()
}

/// Writes again whatever the jobs need and someone has removed or emptied.
pub fn restore(campaign: &Campaign) -> Result<()> {
    let is_lost = |file: &std::path::Path| !file.metadata().is_ok_and(|found| found.len() > 0);
    for job in campaign.manifest.jobs.iter().filter(|job| is_lost(&campaign.script(job))) {
        files::write_program(&campaign.script(job), render(&campaign.manifest, job))?;
    }
    write_surroundings(campaign)
}

fn write_surroundings(campaign: &Campaign) -> Result<()> {
    let manifest = &campaign.manifest;
    if manifest.jobs.is_empty() {
        return Ok(());
    }
    std::fs::create_dir_all(campaign.logs()).writing(&campaign.logs())?;
    if !manifest.matrix.applications.is_empty() {
        // Containers mount it for every launch.
        let work = campaign.folder.join("work");
        std::fs::create_dir_all(&work).writing(&work)?;
    }
    let helpers = HELPERS.map(|(name, text)| (campaign.folder.join("bin").join(name), text.to_string()));
    for (file, text) in helpers.into_iter().chain([(campaign.id_file(), manifest.id() + "\n")]) {
        // On NFS, replacing a file breaks the running jobs that read it.
        if std::fs::read(&file).ok().as_deref() != Some(text.as_bytes()) {
            files::write_program(&file, text)?;
        }
    }
    Ok(())
}

fn render(manifest: &Manifest, job: &Job) -> String {
    let in_company: HashSet<usize> = job.companies.iter().flatten().copied().collect();
    let mut cells =
        job.cells.iter().map(|&cell| cell::definition(manifest, cell, in_company.contains(&cell)));
    format!(
        "#!/bin/bash\n{}\n{INTRODUCTION}\n{}\n{}\n# ---- Cells ----\n\n{}\n{}",
        directives(manifest, job),
        variables(manifest, job),
        FUNCTIONS.join("\n") + &node_sweep::functions(manifest),
        cells.join("\n"),
        rounds(manifest, job),
    )
}

fn directives(manifest: &Manifest, job: &Job) -> String {
    if manifest.scheduler == Scheduler::Local {
        return String::new();
    }
    let request = manifest.request_of(&manifest.cells[job.cells[0]].axes);
    let needs = NodeNeeds::of(job.cells.iter().map(|&cell| &manifest.cells[cell].axes));
    slurm::directives(&request, job, &manifest.job_name(job), &manifest.folder, &needs)
}

fn variables(manifest: &Manifest, job: &Job) -> String {
    let matrix = &manifest.matrix;
    format!(
        "module_reset={}\ncampaign={}\ncampaign_id={}\njob_name={}\noutput_limit={}\nscheduler={}\njob_nodes={}\nstall={}\ntimeout={}\nsizes={}\n\
         cell_ids=() cell_layouts=() cell_turns=() turn_records=() uses_tcp_alone=() company_obstacle=\"\"\n\
         pids=() tokens=() logs=() begans=() statuses=() endings=() has_ended=() relays=() losses=()\n\
         was_suspended=\"\" site_fault=\"\"\n\
         pmix_folders=() mounts=() optional_mounts=() binds=() mpi_mounts=() mpi_files=() fabric_mounts=() fabric_files=() left_out=()\n\
         mpi_libraries=\"\" mpiexec_kind=\"\" own_loader=\"\" launcher_words=0\n",
        matrix.module_reset,
        quote(&manifest.folder),
        manifest.id(),
        quote(&job.name),
        OUTPUT_LIMIT.0,
        manifest.scheduler,
        job.nodes,
        matrix.stall.0.ceil(),
        matrix.timeout.0.ceil(),
        matrix.message_sizes().iter().join(","),
    )
}

fn rounds(manifest: &Manifest, job: &Job) -> String {
    let hooks = &manifest.matrix.hooks;
    let calls = |name: &str, lines: &[String]| {
        if lines.is_empty() {
            String::new()
        } else {
            format!("{}\n", Command::new("run_hook").arg(name).args(lines))
        }
    };
    let mut text = String::from(
        "# ---- Rounds: a round's number, then its cells in shuffled order, with commas where they take turns ----\n\n",
    );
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
