//! Finds a measurement that two campaigns both hold, which joining them would count twice.

use crate::diagnose::CellResult;
use crate::error::{Error, Result};
use crate::stats::Row;
use crate::store::Manifest;
use itertools::Itertools;
use std::collections::HashMap;

/// Two real measurements do not print so many different values alike, and in the same order.
const TELLING_VALUES: usize = 8;

#[derive(PartialEq, Eq, Hash)]
enum Mark<'a> {
    Campaign(String),
    File(&'a str),
    /// Its job and its start, which survive an export and an import.
    Launch(&'a str, i64),
    Values(Vec<u64>),
}

impl Mark<'_> {
    fn cause(&self) -> &'static str {
        match self {
            Self::Campaign(_) => "are the same campaign, or hold copies of one",
            Self::File(_) => "imported the same file",
            Self::Launch(..) | Self::Values(_) => "hold the same launch",
        }
    }
}

fn marks<'a>(manifest: &'a Manifest, cells: &'a [CellResult]) -> Vec<Mark<'a>> {
    let mut marks = Vec::new();
    for run in manifest.runs() {
        marks.push(Mark::Campaign(run.id()));
        marks.extend(run.imports.iter().map(|import| Mark::File(&import.digest)));
    }
    for series in cells.iter().flat_map(|cell| &cell.series) {
        marks.extend(of_values(&series.rows));
        for row in &series.rows {
            // A merged campaign puts the member's name before the job's.
            let job = row.allocation.as_deref().and_then(|job| job.rsplit('/').next());
            let launch = job.zip(row.started).map(|(job, started)| Mark::Launch(job, started));
            marks.extend(launch.or_else(|| of_values(std::slice::from_ref(row))));
        }
    }
    marks
}

fn of_values(rows: &[Row]) -> Option<Mark<'static>> {
    let values =
        rows.iter().flat_map(|row| &row.values).filter(|value| **value > 0.0).map(|value| value.to_bits());
    values.clone().unique().nth(TELLING_VALUES - 1).map(|_| Mark::Values(values.collect()))
}

/// Each campaign comes with the name that the user gave it, and its cells.
pub fn require_none<'a>(
    campaigns: impl IntoIterator<Item = (String, &'a Manifest, &'a [CellResult])>,
) -> Result<()> {
    let (mut holders, mut names) = (HashMap::new(), Vec::new());
    for (name, manifest, cells) in campaigns {
        let marks = marks(manifest, cells);
        if let Some((mark, &holder)) = marks.iter().find_map(|mark| holders.get_key_value(mark)) {
            return Err(Error::input(
                format!("{} and {name} {}", names[holder], Mark::cause(mark)),
                "leave one of them out, since the same measurements would count twice",
            ));
        }
        holders.extend(marks.into_iter().map(|mark| (mark, names.len())));
        names.push(name);
    }
    Ok(())
}
