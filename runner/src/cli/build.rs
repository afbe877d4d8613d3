//! `build`.

use super::flags::Folder;
use crate::error::{Exit, Result};
use crate::present::{show, table::Table};
use crate::run::drive;
use crate::store::{Campaign, Lock};

pub fn run(arguments: &Folder) -> Result<Exit> {
    let mut campaign = Campaign::open(&arguments.dir)?;
    let _lock = Lock::take(&campaign.folder)?;
    let build = drive::build(&mut campaign)?;
    let rows = build.mpi.iter().map(|(name, mpi)| {
        let state = if mpi.failure.is_some() { "failed" } else { "ready" };
        [name.clone(), state.into(), mpi.library.clone().unwrap_or_default()]
    });
    show(arguments.json, &build, || Table::new(["mpi", "state", "library"], rows).terminal(200))?;
    Ok(if build.mpi.values().any(|mpi| mpi.failure.is_some()) { Exit::Undecided } else { Exit::Fine })
}
