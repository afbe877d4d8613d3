//! results.csv and results.parquet: one row per launch, benchmark and size.

use super::escape;
use crate::diagnose::CellResult;
use crate::error::{IoContext, Result};
use crate::files;
use crate::judge::Summary;
use crate::model::{Axis, Kernel};
use crate::stats;
use itertools::Itertools;
use polars::prelude::*;
use std::path::Path;

/// Cells are written in batches, so that memory does not grow with the campaign.
const CELLS_PER_BATCH: usize = 40;

struct Measurement<'a> {
    cell: &'a CellResult,
    series: &'a stats::Series,
    row: &'a stats::Row,
    size: Option<u64>,
    value: f64,
}

/// The columns that come last, and only in a campaign that has a use for them.
struct Extras {
    axes: Vec<Axis>,
    has_directions: bool,
    has_companies: bool,
}

impl Extras {
    fn of<'a>(cells: impl Iterator<Item = &'a CellResult> + Clone) -> Self {
        let axes = cells.clone().flat_map(|cell| cell.axes.names()).filter(|axis| axis.is_optional());
        let mut series = cells.flat_map(|cell| &cell.series);
        let is_usual = |unit| Kernel::ALL.iter().any(|kernel| kernel.metric().unit == unit);
        Self {
            axes: axes.unique().sorted().collect(),
            has_directions: series.clone().any(|series| !is_usual(series.unit)),
            has_companies: series.any(|series| series.rows.iter().any(|row| row.company.is_some())),
        }
    }
}

pub fn collect(folder: &Path, summary: &Summary) -> Result<()> {
    write_tables(folder, &[(None, &summary.cells)])?;
    files::write_json(&folder.join("summary.json"), summary)
}

/// The rows of some campaigns' cells. If the campaigns have names, those make the first column.
pub fn write_tables(folder: &Path, campaigns: &[(Option<&str>, &[CellResult])]) -> Result<()> {
    let batches = || {
        campaigns
            .iter()
            .flat_map(|&(name, cells)| cells.chunks(CELLS_PER_BATCH).map(move |cells| (name, cells)))
    };
    let extras = Extras::of(campaigns.iter().flat_map(|campaign| campaign.1));
    let frame = |(name, cells), for_csv| frame(name, cells, &extras, for_csv);
    let first_name = campaigns.first().and_then(|campaign| campaign.0);
    let schema = frame((first_name, &[]), false).writing(folder)?.schema().clone();
    let csv = folder.join("results.csv");
    files::write_with(&csv, 0o666, |file| {
        let mut writer = CsvWriter::new(file).batched(&schema).writing(&csv)?;
        batches().try_for_each(|batch| writer.write_batch(&frame(batch, true)?)).writing(&csv)?;
        writer.finish().writing(&csv)
    })?;
    let parquet = folder.join("results.parquet");
    // Made in memory, since this writer would report a full disk as a fault of its own encoding.
    let mut bytes = Vec::new();
    let mut writer = ParquetWriter::new(&mut bytes).batched(&schema).writing(&parquet)?;
    batches().try_for_each(|batch| writer.write_batch(&frame(batch, false)?)).writing(&parquet)?;
    writer.finish().writing(&parquet)?;
    drop(writer);
    files::write(&parquet, bytes)
}

fn measurements(cell: &CellResult) -> impl Iterator<Item = Measurement<'_>> {
    let rows = cell.series.iter().flat_map(|series| series.rows.iter().map(move |row| (series, row)));
    rows.flat_map(move |(series, row)| {
        let values = series.sizes.iter().zip(&row.values).filter(|(_, value)| !value.is_nan());
        values.map(move |(&size, &value)| Measurement { cell, series, row, size, value })
    })
}

/// A column of text, guarded against spreadsheets if it is bound for CSV.
pub fn text_column<'a>(name: &str, for_csv: bool, values: impl Iterator<Item = Option<&'a str>>) -> Column {
    let guarded =
        values.map(|text| text.map(|text| if for_csv { escape::spreadsheet(text) } else { text.into() }));
    StringChunked::from_iter_options(name.into(), guarded).into_column()
}

pub fn whole_column(name: &str, values: impl Iterator<Item = Option<u64>>) -> Column {
    Int64Chunked::from_iter_options(name.into(), values.map(|value| Some(value? as i64))).into_column()
}

pub fn real_column(name: &str, values: impl Iterator<Item = Option<f64>>) -> Column {
    Float64Chunked::from_iter_options(name.into(), values).into_column()
}

pub fn write_csv(path: &Path, columns: Vec<Column>) -> Result<()> {
    let mut frame = DataFrame::new_infer_height(columns).writing(path)?;
    files::write_with(path, 0o666, |file| CsvWriter::new(file).finish(&mut frame).writing(path))
}

fn frame(
    campaign: Option<&str>,
    cells: &[CellResult],
    extras: &Extras,
    for_csv: bool,
) -> PolarsResult<DataFrame> {
    let rows: Vec<Measurement> = cells.iter().flat_map(measurements).collect();
    let each = || rows.iter();
    let mut columns = Vec::from_iter(
        campaign
            .map(|_| text_column(crate::ingest::sheet::CAMPAIGN_COLUMN, for_csv, each().map(|_| campaign))),
    );
    columns.push(text_column("cell", for_csv, each().map(|m| Some(m.cell.id.as_str()))));
    let axis_column = |&axis: &Axis| {
        if axis.is_number() {
            whole_column(axis.word(), each().map(|m| m.cell.axes.count(axis)))
        } else {
            text_column(axis.word(), for_csv, each().map(|m| m.cell.axes.get(axis)))
        }
    };
    columns.extend(Axis::BUILT_IN.iter().filter(|axis| !axis.is_optional()).map(axis_column));
    columns.extend([
        text_column("benchmark", for_csv, each().map(|m| Some(m.series.benchmark.as_str()))),
        text_column("job_id", for_csv, each().map(|m| m.row.allocation.as_deref())),
        whole_column("round", each().map(|m| Some(m.row.round.into()))),
        whole_column("size_bytes", each().map(|m| m.size)),
        real_column("value", each().map(|m| Some(m.value))),
        text_column("unit", for_csv, each().map(|m| Some(m.series.unit.symbol))),
        text_column("status", false, each().map(|m| Some(m.cell.status.word()))),
        whole_column("started_us", each().map(|m| m.row.started.map(|started| started as u64))),
    ]);
    columns.extend(extras.axes.iter().map(axis_column));
    if extras.has_directions {
        columns.push(text_column("better", false, each().map(|m| Some(m.series.unit.better().word()))));
    }
    if extras.has_companies {
        columns.push(text_column("company", for_csv, each().map(|m| m.row.company.as_deref())));
    }
    let mut frame = DataFrame::new_infer_height(columns)?;
    frame.align_chunks();
    Ok(frame)
}
