//! `submit`.

use super::flags::{Folder, Placement};
use crate::error::Result;
use crate::model::Scheduler;
use crate::present::show;
use crate::run::drive;
use crate::store::{Campaign, Lock};
use crate::text::count;
use clap::Args;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    folder: Folder,
    /// Change to slurm or local, if nothing has run yet
    #[arg(long)]
    scheduler: Option<Scheduler>,
    #[command(flatten)]
    placement: Placement,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut campaign = Campaign::open(&arguments.folder.dir)?;
    let _lock = Lock::take(&campaign.folder)?;
    drive::reopen(&mut campaign, arguments.scheduler, arguments.placement.in_allocation)?;
    let submitted = drive::start(&campaign, arguments.placement.in_allocation)?;
    show_submitted(arguments.folder.json, &campaign, submitted)
}

pub fn show_submitted(json: bool, campaign: &Campaign, submitted: usize) -> Result<()> {
    let (jobs, folder) = (count(submitted, "job"), campaign.folder.display());
    show(json, &serde_json::json!({"submitted": submitted}), || {
        format!(
            "Submitted {jobs}. Watch with `mpimatrix status {folder}`; finish with `mpimatrix resume {folder}`.\n"
        )
    })
}
