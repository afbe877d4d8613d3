//! What a comparison of campaigns could not compare, and which of that has stopped working.

use super::Comparison;
use crate::diagnose::{CellResult, Code, Finding, Status};
use crate::matrix::{Bytes, Matrix};
use crate::stats::{Band, Series};
use crate::text::{number, some_of};
use itertools::Itertools;
use serde::Serialize;

/// Something that was asked for and has no verdict.
#[derive(Clone, Debug, Serialize)]
pub struct Uncompared {
    pub cell: String,
    /// A benchmark, perhaps with sizes; empty for the whole cell.
    pub what: String,
    pub reason: String,
    /// Whether the cell itself is sound, and only has nothing to be held against.
    #[serde(skip)]
    pub lacks_reference: bool,
}

impl Uncompared {
    pub fn new(cell: &CellResult, what: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { cell: cell.id.clone(), what: what.into(), reason: reason.into(), lacks_reference: false }
    }

    fn for_lack_of_reference(cell: &CellResult, what: impl Into<String>, reason: &str) -> Self {
        Self { lacks_reference: cell.status == Status::Ok, ..Self::new(cell, what, reason) }
    }
}

impl std::fmt::Display for Uncompared {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = [&self.cell, &self.what].into_iter().filter(|part| !part.is_empty()).join(", ");
        write!(formatter, "{subject}: {}", self.reason)
    }
}

/// How one cell of the new campaign stands against its earlier selves, speed apart.
#[derive(Default)]
pub struct Coverage {
    pub has_stopped_working: bool,
    /// What shows that, where the cell's own findings do not.
    pub findings: Vec<Finding>,
    pub uncompared: Vec<Uncompared>,
    pub warnings: Vec<String>,
}

fn at_sizes(benchmark: &str, sizes: &[Option<u64>]) -> String {
    let sizes = sizes.iter().flatten().copied().map(Bytes).collect_vec();
    if sizes.is_empty() { benchmark.into() } else { format!("{benchmark} at {}", some_of(&sizes, 3)) }
}

/// The sizes at which most rounds print a rate of zero, where the old values were far above the last digit.
fn sizes_at_zero(series: &Series, earlier: &[&Series]) -> Vec<Option<u64>> {
    let zeros = |column: usize| series.rows.iter().filter(|row| row.values[column] == 0.0).count();
    let was_clear = |size| {
        let values = earlier
            .iter()
            .flat_map(|old| old.column(size).into_iter().flat_map(|column| old.positive(column)));
        crate::stats::median(values.collect()) > 2.0 * series.resolution
    };
    let is_at_zero = |(column, size): &(usize, Option<u64>)| {
        series.unit.is_rate() && zeros(*column) >= series.rounds_at(*size).max(1) && was_clear(*size)
    };
    series.sizes.iter().copied().enumerate().filter(is_at_zero).map(|(_, size)| size).collect()
}

impl Coverage {
    /// `matrix` is the new campaign's, or `None` if the cell was imported. `compared` are the cell's verdicts.
    pub fn of(
        cell: &CellResult,
        matrix: Option<&Matrix>,
        earlier: &[&CellResult],
        compared: &[&Comparison],
    ) -> Self {
        let mut coverage = Self::default();
        if earlier.is_empty() {
            coverage.uncompared.push(Uncompared::for_lack_of_reference(
                cell,
                "",
                "no old campaign has this cell",
            ));
            return coverage;
        }
        let old_series = earlier.iter().flat_map(|old| old.usable_series());
        for benchmark in old_series.clone().map(|series| &series.benchmark).unique() {
            let same = old_series.clone().filter(|series| series.benchmark == *benchmark).collect_vec();
            coverage.look_for_losses(cell, matrix, benchmark, &same);
        }
        coverage.has_stopped_working |=
            cell.is_broken() && earlier.iter().any(|old| old.status == Status::Ok);
        if coverage.has_stopped_working {
            coverage.uncompared.clear();
        } else if cell.is_broken() {
            let reason = format!("it is {}, and did not work in the old campaigns either", cell.status);
            coverage.uncompared.push(Uncompared::new(cell, "", reason));
        } else if cell.status == Status::Ok {
            coverage.look_for_unjudged(cell, matrix, compared);
        }
        coverage
    }

    /// What the old campaigns measured of one benchmark, and the new one did not.
    fn look_for_losses(
        &mut self,
        cell: &CellResult,
        matrix: Option<&Matrix>,
        benchmark: &str,
        old: &[&Series],
    ) {
        let series = cell.usable(benchmark);
        let at_zero = series.map(|series| sizes_at_zero(series, old)).unwrap_or_default();
        if let Some(series) = series.filter(|_| !at_zero.is_empty()) {
            let message = format!("{} now reads zero.", at_sizes(benchmark, &at_zero));
            let evidence = format!("That is under {} {}.", number(series.resolution), series.unit);
            self.stopped(Finding::new(Code::ResultsLost, message, evidence, "Read the log at these sizes."));
        }
        let known = old.iter().flat_map(|old| old.measured_sizes()).sorted().dedup();
        let missing =
            known.filter(|size| !at_zero.contains(size) && series.is_none_or(|series| !series.has(*size)));
        let sizes_asked = matrix.map(Matrix::message_sizes).unwrap_or_default();
        let is_asked = |size: &Option<u64>| {
            matrix.is_none_or(|matrix| {
                matrix.benchmarks_of(&cell.axes).iter().any(|asked| asked.word() == benchmark)
                    && size.is_none_or(|size| sizes_asked.contains(&size))
            })
        };
        let (lost, dropped): (Vec<_>, Vec<_>) = missing.partition(is_asked);
        let name = |sizes: &[Option<u64>]| {
            if series.is_some() { at_sizes(benchmark, sizes) } else { benchmark.into() }
        };
        let unasked_or_imported = if matrix.is_some() { &dropped } else { &lost };
        if !unasked_or_imported.is_empty() {
            self.warnings.push(format!("{} no longer measures {}.", cell.id, name(unasked_or_imported)));
        }
        if lost.is_empty() || cell.status == Status::Pending {
            return;
        }
        let ends_early = series.is_some_and(|series| series.sizes.last() < lost.last());
        let error = cell.errors_after.iter().find(|(of, _)| of == benchmark && ends_early);
        if cell.is_broken() || error.is_some() {
            let evidence = error.map(|(_, line)| line.clone()).unwrap_or_default();
            let message = format!("{} was measured before, and now is not.", name(&lost));
            self.stopped(Finding::new(
                Code::ResultsLost,
                message,
                evidence,
                "Read the log after its last result.",
            ));
        } else {
            self.uncompared.push(Uncompared::new(cell, name(&lost), "the new campaign has no value"));
        }
    }

    fn stopped(&mut self, finding: Finding) {
        self.has_stopped_working = true;
        self.findings.push(finding);
    }

    /// What a working cell was to measure, and no verdict covers.
    fn look_for_unjudged(&mut self, cell: &CellResult, matrix: Option<&Matrix>, compared: &[&Comparison]) {
        for series in cell.usable_series() {
            let benchmark = &series.benchmark;
            let Some(comparison) = compared.iter().find(|comparison| comparison.benchmark == *benchmark)
            else {
                self.uncompared.push(Uncompared::for_lack_of_reference(
                    cell,
                    benchmark,
                    "no old campaign has it",
                ));
                continue;
            };
            let is_judged =
                |size: &Option<u64>| comparison.bands.iter().any(|judged| judged.band == Band::of(*size));
            let unjudged = series.measured_sizes().filter(|size| !is_judged(size)).collect_vec();
            if !unjudged.is_empty() {
                let (what, reason) =
                    (at_sizes(benchmark, &unjudged), "too few rounds on both sides have these sizes");
                self.uncompared.push(Uncompared::for_lack_of_reference(cell, what, reason));
            }
        }
        for asked in
            matrix.iter().flat_map(|matrix| matrix.benchmarks_of(&cell.axes)).map(|asked| asked.word())
        {
            if cell.usable(asked).is_none() && self.uncompared.iter().all(|known| known.what != asked) {
                self.uncompared.push(Uncompared::new(cell, asked, "neither campaign has a value"));
            }
        }
    }
}
