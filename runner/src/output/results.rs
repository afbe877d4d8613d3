//! results.csv and results.parquet: one row per launch, benchmark and size.

use super::escape;
use crate::analysis::Summary;
use crate::diagnose::CellResult;
use crate::error::{IoContext, Result};
use crate::files;
use crate::matrix::Axis;
use crate::stats;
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

pub fn collect(folder: &Path, summary: &Summary) -> Result<()> {
    let batches = || summary.cells.chunks(CELLS_PER_BATCH);
    let schema = frame(&[], false).writing(folder)?.schema().clone();
    let csv = folder.join("results.csv");
    files::write_with(&csv, 0o666, |file| {
        let mut writer = CsvWriter::new(file).batched(&schema).writing(&csv)?;
        batches().try_for_each(|cells| writer.write_batch(&frame(cells, true)?)).writing(&csv)?;
        writer.finish().writing(&csv)
    })?;
    let parquet = folder.join("results.parquet");
    files::write_with(&parquet, 0o666, |file| {
        let mut writer = ParquetWriter::new(file).batched(&schema).writing(&parquet)?;
        batches().try_for_each(|cells| writer.write_batch(&frame(cells, false)?)).writing(&parquet)?;
        writer.finish().map(drop).writing(&parquet)
    })?;
    files::write_json(&folder.join("summary.json"), summary)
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

fn frame(cells: &[CellResult], for_csv: bool) -> PolarsResult<DataFrame> {
    let rows: Vec<Measurement> = cells.iter().flat_map(measurements).collect();
    let each = || rows.iter();
    let mut columns = vec![text_column("cell", for_csv, each().map(|m| Some(m.cell.id.as_str())))];
    columns.extend(Axis::ALL.iter().map(|&axis| match axis {
        Axis::Ranks => whole_column("ranks", each().map(|m| m.cell.axes.stated_ranks())),
        _ if axis.is_number() => whole_column(axis.word(), each().map(|m| m.cell.axes.parsed(axis))),
        _ => text_column(axis.word(), for_csv, each().map(|m| m.cell.axes.get(axis))),
    }));
    columns.extend([
        text_column("benchmark", for_csv, each().map(|m| Some(m.series.benchmark.as_str()))),
        text_column("job_id", for_csv, each().map(|m| m.row.allocation.as_deref())),
        whole_column("round", each().map(|m| Some(m.row.round.into()))),
        whole_column("size_bytes", each().map(|m| m.size)),
        real_column("value", each().map(|m| Some(m.value))),
        text_column("unit", false, each().map(|m| Some(m.series.unit.word()))),
        text_column("status", false, each().map(|m| Some(m.cell.status.word()))),
        whole_column("started_us", each().map(|m| m.row.started.map(|started| started as u64))),
    ]);
    let mut frame = DataFrame::new_infer_height(columns)?;
    frame.align_chunks();
    Ok(frame)
}
