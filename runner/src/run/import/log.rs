//! Checks the tables of an OSU or IMB log.

use crate::diagnose::{KnownFailures, telling_lines};
use crate::error::{Error, Result};
use crate::ingest::sheet::Hints;
use crate::model::{Axes, Axis, Buffers, Family};
use crate::note;
use crate::text::count;
use crate::workload::tables::Table;
use itertools::Itertools;
use std::path::{Display, Path};

/// Returns the tables that have rows.
pub fn check(file: &Path, text: &str, all: Vec<Table>, hints: &Hints) -> Result<Vec<Table>> {
    let name = file.display();
    warn(&name, &all);
    let (tables, empty): (Vec<_>, Vec<_>) = all.into_iter().partition(|table| !table.rows.is_empty());
    if tables.is_empty() {
        let reason = match empty.first() {
            Some(table) if !table.failed.is_empty() => "every row failed validation".into(),
            Some(table) if table.impossible_rows > 0 => {
                "every row holds nan, inf or a negative number".into()
            }
            Some(table) => format!("its {} table has no rows", table.benchmark),
            None if text.trim().is_empty() => "it is empty".into(),
            None => "it has no OSU or IMB table, and no column headed `value`".into(),
        };
        return Err(Error::input(
            format!("{name} holds no results: {reason}"),
            diagnosis(text, &hints.labels, !empty.is_empty()),
        ));
    }
    for table in empty.iter().filter(|table| table.benchmark != "hello") {
        note!("Warning: {name}: a table of {} has no rows", table.benchmark);
    }
    if !hints.columns.is_empty() || !hints.constants.is_empty() {
        let remedy = "--column, and --set of benchmark, unit or better, are for CSV and Parquet";
        return Err(Error::input(
            format!("{name} holds {} output, which names its own columns", tables[0].suite),
            remedy,
        ));
    }
    tables.iter().try_for_each(|table| check_labels(&name, table, &hints.labels))?;
    Ok(tables)
}

fn warn(name: &Display, all: &[Table]) {
    for table in all {
        if !table.failed.is_empty() {
            note!(
                "Warning: {name}: left out {} of {} that failed validation",
                count(table.failed.len(), "row"),
                table.benchmark
            );
        }
        if table.impossible_rows > 0 {
            let rows = count(table.impossible_rows, "row");
            note!(
                "Warning: {name}: left out {rows} of {} with nan, inf or a negative number",
                table.benchmark
            );
        }
        if table.is_jumbled {
            note!(
                "Warning: {name}: rows of {} repeat or go backwards, as when two runs share a file; those were left out",
                table.benchmark
            );
        }
    }
    if all.iter().any(|table| table.benchmark.contains("_cuda"))
        && all.iter().any(|table| table.benchmark == "mbw_mr")
    {
        note!("Warning: {name}: other tables ran on GPUs, and osu_mbw_mr does not say whether it did");
    }
}

fn check_labels(name: &Display, table: &Table, labels: &Axes) -> Result<()> {
    if labels.get(Axis::Suite).is_some_and(|suite| suite != table.suite.word()) {
        return Err(Error::input(
            format!("{name} holds {} output, against --set suite", table.suite),
            "leave out --set suite",
        ));
    }
    let is_on_gpu = ["_cuda", "_rocm"].iter().any(|device| table.benchmark.contains(device));
    let contradiction = match labels.parsed(Axis::Buffers) {
        Some(Buffers::Host) => is_on_gpu.then(|| format!("its table is {}", table.benchmark)),
        Some(gpu) => table.name_with_buffers(gpu).err(),
        None => None,
    };
    contradiction.map_or(Ok(()), |evidence| {
        Err(Error::input(
            format!("{name} is against --set buffers: {evidence}"),
            "correct the label, or leave it out",
        ))
    })
}

fn diagnosis(text: &str, labels: &Axes, has_begun: bool) -> String {
    let ends = ends_of(text);
    let findings = KnownFailures::built_in().recognise(&ends, labels, Family::of(labels.mpi()), true);
    if !findings.is_empty() {
        format!("its text shows a known failure, and nothing was imported\n{}", findings.iter().join(""))
    } else if has_begun {
        format!("the run seems to have died, and nothing was imported\n{}", telling_lines(&ends, 4))
    } else {
        "give the programs' own output, titles included, or for a table use --column value=HEADER; nothing was imported".into()
    }
}

/// A failure shows at the start of a long log or at its end.
fn ends_of(text: &str) -> [&str; 2] {
    let (start, rest) = text.split_at(text.floor_char_boundary(1 << 19));
    [start, &rest[rest.ceil_char_boundary(rest.len().saturating_sub(1 << 19))..]]
}
