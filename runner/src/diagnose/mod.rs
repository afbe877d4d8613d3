//! Decides what each cell really was, and explains what went wrong.

mod across;
mod advice;
mod application;
mod cell;
mod company;
mod deaths;
mod explanation;
#[cfg(test)]
mod explanation_tests;
mod gather;
mod identity;
mod imported;
mod known;
mod lines;
mod merged;
mod part;
mod placement;
mod quoted;
mod rounds;
mod signs;
mod singletons;
mod stretch;
#[cfg(test)]
mod tests;
mod transport;

pub mod zeros;

pub use across::{second_changes, unlike_runs};
pub use cell::CellResult;
pub use explanation::Explanation;
pub use known::{KnownFailures, telling_lines};
pub use part::Outcome;
pub use quoted::Quoted;
pub use transport::Software;

use crate::error::Result;
use crate::process::side_by_side;
use crate::store::{Build, Campaign};
use crate::{files, ingest};

fn known_failures(campaign: &Campaign) -> Result<KnownFailures> {
    let folder = campaign.known_failures();
    let names = files::names_in(&folder)?
        .into_iter()
        .filter(|name| name.ends_with(".yaml") && !name.starts_with('.'));
    KnownFailures::load(&names.map(|name| folder.join(name)).collect::<Vec<_>>(), &campaign.manifest.matrix)
}

/// Reads and diagnoses every cell, two at a time, so that only the results stay in memory.
pub fn cells(campaign: &Campaign) -> Result<Vec<CellResult>> {
    let manifest = &campaign.manifest;
    if let Some(merged) = &manifest.merged {
        return merged::cells(campaign, merged);
    }
    let (build, known) = (Build::read(campaign)?, known_failures(campaign)?);
    let imported = imported::cells(campaign, &known)?;
    let mut planned = vec![0; manifest.cells.len()];
    for job in &manifest.jobs {
        job.cells.iter().for_each(|&cell| planned[cell] += job.rounds().count());
    }
    let diagnose = |index: usize| {
        let cell = &manifest.cells[index];
        if let Some(imported) = imported.get(&index) {
            return Ok(imported.clone());
        }
        let (rounds, damaged) = ingest::rounds(campaign, index)?;
        let context = cell::Context { manifest, build: &build, known: &known, setup: &manifest.setup(index) };
        Ok(CellResult::of_rounds(&context, cell, &rounds, &damaged, planned[index]))
    };
    let count = manifest.cells.len();
    let (first, second) = side_by_side(
        || (0..count / 2).map(diagnose).collect::<Result<Vec<_>>>(),
        || (count / 2..count).map(diagnose).collect::<Result<Vec<_>>>(),
    );
    let mut results = first?;
    results.extend(second?);
    for hook in ingest::failed_hooks(campaign)? {
        hook.job.cells.iter().for_each(|&cell| results[cell].add(rounds::hook_failed(&hook)));
    }
    across::diagnose(&manifest.matrix, &known, &manifest.pairs(), &mut results);
    let secrets = manifest.secrets();
    results.iter_mut().for_each(|result| result.withhold(&secrets));
    Ok(results)
}
