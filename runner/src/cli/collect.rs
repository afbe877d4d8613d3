//! `collect`.

use super::flags::Elsewhere;
use crate::error::{Error, Result};
use crate::ingest::sweep::as_launched;
use crate::judge::{RESULT_FORMAT, Summary, overlap};
use crate::note;
use crate::present::{self, results, table::Table, views};
use crate::store::{Campaign, outputs};
use itertools::{Itertools, izip};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The campaign's folder. Several give one table under -o, with a column that names each
    #[arg(required = true, value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    elsewhere: Elsewhere,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let [dir] = &arguments.dirs[..] else { return several(arguments) };
    let campaign = Campaign::open(dir)?;
    let summary = Summary::of(&as_launched(&campaign)?)?;
    let write = |folder: &std::path::Path| results::collect(folder, &summary);
    if let Some(folder) = arguments.elsewhere.write(&campaign, &campaign.folder, arguments.json, write)? {
        note!("Wrote results.csv, results.parquet and summary.json in {}", folder.display());
    }
    present::show(arguments.json, &summary, || views::cells(&summary.cells).terminal(200))
}

fn several(Arguments { dirs, json, elsewhere }: &Arguments) -> Result<()> {
    let campaigns = dirs.iter().map(|dir| Campaign::open(dir)).collect::<Result<Vec<_>>>()?;
    let folder = elsewhere.folder().ok_or_else(|| {
        Error::input(
            "the table of several campaigns belongs to none of them",
            "name a folder for it with -o DIR",
        )
    })?;
    let summaries = campaigns.iter().map(|campaign| Summary::of(&as_launched(campaign)?));
    let summaries = summaries.collect::<Result<Vec<_>>>()?;
    let paths = dirs.iter().map(|dir| dir.display().to_string()).collect_vec();
    overlap::require_none(
        izip!(&paths, &campaigns, &summaries)
            .map(|(path, campaign, summary)| (path.clone(), &campaign.manifest, &summary.cells[..])),
    )?;
    let names = campaigns.iter().map(Campaign::name).collect_vec();
    let names = if names.iter().all_unique() { names } else { paths };
    let named = || names.iter().zip(&summaries);
    let cells = named().map(|(name, own)| (Some(&**name), &own.cells[..])).collect_vec();
    outputs::write_into(folder, &campaigns.iter().collect_vec(), |folder| {
        results::write_tables(folder, &cells)
    })?;
    note!("Wrote results.csv and results.parquet in {}", folder.display());
    let by_name: indexmap::IndexMap<_, _> = named().collect();
    present::show(*json, &serde_json::json!({"format": RESULT_FORMAT, "campaigns": by_name}), || {
        let row = |(name, summary): (&String, &Summary)| {
            let statuses = summary.cells.iter().counts_by(|cell| cell.status).into_iter().sorted().rev();
            [name.clone(), statuses.map(|(status, cells)| format!("{cells} {status}")).join(", ")]
        };
        Table::new(["campaign", "cells"], named().map(row)).terminal(200)
    })
}
