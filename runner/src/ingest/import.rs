//! Imported files: which cell each table belongs to, and the series that the tables make.

use super::tables::{self, Table};
use crate::campaign::Campaign;
use crate::error::Result;
use crate::matrix::{Axes, Axis};
use crate::stats::{Row, Series, median};
use crate::text::shorten;
use itertools::Itertools;
use std::collections::HashMap;

/// The user's labels, and what the table says of itself.
pub fn axes_of(labels: &Axes, table: &Table) -> Axes {
    let mut axes = labels.clone();
    axes.set(Axis::Suite, table.suite);
    if let Some(ranks) = table.ranks.filter(|&ranks| labels.stated_ranks() != Some(ranks)) {
        axes.set(Axis::Ranks, ranks);
    }
    axes
}

/// Every imported table that has rows, by cell, in the order of import.
pub fn tables_by_cell(campaign: &Campaign) -> Result<HashMap<Axes, Vec<Table>>> {
    let mut by_cell: HashMap<Axes, Vec<Table>> = HashMap::new();
    for import in &campaign.manifest.imports {
        let text = crate::files::read_text(&campaign.imported(&import.digest))?;
        for table in tables::parse(&text).into_iter().filter(|table| !table.rows.is_empty()) {
            by_cell.entry(axes_of(&import.labels, &table)).or_default().push(table);
        }
    }
    Ok(by_cell)
}

/// Each further table of a benchmark is a further round.
pub fn series(tables: &[Table]) -> Vec<Series> {
    let mut all: Vec<Series> = Vec::new();
    for table in tables {
        let known =
            all.iter().position(|series| series.benchmark == table.benchmark && series.unit == table.unit);
        let index = known.unwrap_or_else(|| {
            all.push(Series::new(&table.benchmark, table.unit));
            all.len() - 1
        });
        let series = &mut all[index];
        series.resolution = series.resolution.max(table.resolution);
        let row = Row { round: series.rows.len() as u32 + 1, ..Row::default() };
        series.push(row, table.rows.iter().map(|row| (row.size, row.value)));
    }
    all
}

/// Why a series' rounds do not look like repeats of one experiment, if they do not.
pub fn doubt(series: &Series, tables: &[Table]) -> Option<String> {
    let own = tables.iter().filter(|table| table.benchmark == series.benchmark);
    let contexts: [fn(&Table) -> &str; 2] = [|table| table.options.trim(), |table| &table.setting];
    let differing = |context: &fn(&Table) -> &str| {
        own.clone().map(context).filter(|text| !text.is_empty()).unique().next_tuple()
    };
    if let Some((one, other)) = contexts.iter().find_map(differing) {
        return Some(format!(
            "one follows \"{}\" and another \"{}\"",
            shorten(one, 100),
            shorten(other, 100)
        ));
    }
    let first_sizes = series.rows.iter().map(|row| row.values.iter().position(|value| !value.is_nan()));
    if !first_sizes.into_iter().all_equal() {
        return Some("they start at different sizes".into());
    }
    // Repeats scatter by a few percent with the odd outlier; other nodes or settings move many tables far.
    let distances =
        series.deviations().into_iter().flatten().map(f64::abs).sorted_by(f64::total_cmp).collect_vec();
    let far = median(distances[distances.len() / 2..].to_vec());
    (far > 1.1f64.ln()).then(|| format!("many lie {:.0}% or more from their median", far.exp_m1() * 100.0))
}
