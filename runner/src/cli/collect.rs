//! `collect`.

use super::flags::Folder;
use crate::error::Result;
use crate::judge::Summary;
use crate::note;
use crate::present::{self, results, views};
use crate::store::Campaign;

pub fn run(arguments: &Folder) -> Result<()> {
    let campaign = Campaign::open(&arguments.dir)?;
    let summary = Summary::of(&campaign)?;
    results::collect(&campaign.folder, &summary)?;
    note!("Wrote results.csv, results.parquet and summary.json in {}", campaign.folder.display());
    present::show(arguments.json, &summary, || views::cells(&summary.cells).terminal(200))
}
