//! Decides what each cell really was, and explains what went wrong.

mod across;
mod cell;
mod company;
mod deaths;
pub mod facts;
mod finding;
mod identity;
mod known;
mod placement;
#[cfg(test)]
mod tests;
mod transport;

pub use across::{second_changes, unstable};
pub use cell::{CellResult, Status};
pub use finding::{Code, Family, Finding, Weight};
pub use known::{KnownFailures, telling_lines};

use crate::build::Build;
use crate::campaign::Campaign;
use crate::error::Result;
use crate::{files, ingest};
use std::path::PathBuf;

/// Where a campaign keeps its copies of the site's known failures.
pub fn site_failures_folder(campaign: &Campaign) -> PathBuf {
    campaign.folder.join("known-failures")
}

pub fn known_failures(campaign: &Campaign) -> Result<KnownFailures> {
    let folder = site_failures_folder(campaign);
    let names = files::names_in(&folder)?
        .into_iter()
        .filter(|name| name.ends_with(".yaml") && !name.starts_with('.'));
    KnownFailures::load(&names.map(|name| folder.join(name)).collect::<Vec<_>>())
}

/// Reads and diagnoses every cell, one at a time, so that only the results stay in memory.
pub fn cells(campaign: &Campaign) -> Result<Vec<CellResult>> {
    let manifest = &campaign.manifest;
    let (build, known) = (Build::read(campaign)?, known_failures(campaign)?);
    let context = cell::Context { manifest, build: &build, known: &known };
    let (imported, sizes) = (ingest::import::tables_by_cell(campaign)?, manifest.matrix.message_sizes());
    let mut planned = vec![0; manifest.cells.len()];
    for job in &manifest.jobs {
        job.cells.iter().for_each(|&cell| planned[cell] += job.rounds().count());
    }
    let mut results = Vec::new();
    for (index, cell) in manifest.cells.iter().enumerate() {
        results.push(match imported.get(&cell.axes) {
            Some(tables) => CellResult::of_tables(cell, tables),
            None => {
                let (rounds, damaged) = ingest::rounds(campaign, index, &sizes)?;
                CellResult::of_rounds(&context, cell, &rounds, &damaged, planned[index])
            }
        });
    }
    across::diagnose(&manifest.matrix, &known, &manifest.pairs(), &mut results);
    Ok(results)
}
