//! Checks the matrix's `expect:` entries.

use super::Comparison;
use crate::diagnose::{CellResult, Status};
use crate::matrix::{Average, Benchmark, Bytes, Expectation, Matrix, Percent, Transport, Unit};
use crate::stats::Verdict;
use crate::text::{change, number};
use crate::words;
use itertools::Itertools;
use serde::Serialize;

words!(Outcome { Missed = "missed", Unknown = "unknown", Met = "met" });

#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    pub cell: String,
    pub expected: String,
    pub found: String,
    pub outcome: Outcome,
}

/// What was found and whether it will do; `None` if it was not measured.
type Found = Option<(String, bool)>;

pub fn check(matrix: &Matrix, cells: &[CellResult], comparisons: &[Comparison]) -> Vec<Checked> {
    let by_cell = comparisons.iter().into_group_map_by(|comparison| comparison.cell.as_str());
    let has_baseline =
        matrix.expect.iter().any(|expectation| expectation.max_slowdown.is_some()).then(|| {
            let plain =
                cells.iter().map(|cell| crate::matrix::Cell { id: String::new(), axes: cell.axes.clone() });
            crate::matrix::pairs(matrix, &plain.collect_vec())
                .iter()
                .map(|pair| pair.cell)
                .collect::<std::collections::HashSet<_>>()
        });
    let mut checked = Vec::new();
    for expectation in &matrix.expect {
        for (index, cell) in
            cells.iter().enumerate().filter(|(_, cell)| expectation.filter.matches(&cell.axes))
        {
            let mut results = expectation
                .bounds()
                .into_iter()
                .map(|limit| bound(cell, expectation.size, limit))
                .collect_vec();
            if let Some(wanted) = expectation.transport {
                let found = Some(cell.transport.main()).filter(|found| *found != Transport::Unknown);
                results.push((
                    format!("transport {wanted}"),
                    found.map(|found| (found.to_string(), found == wanted)),
                ));
            }
            if let Some(limit) =
                expectation.max_slowdown.filter(|_| has_baseline.iter().any(|cells| cells.contains(&index)))
            {
                results.extend(slowdowns(
                    expectation,
                    limit,
                    by_cell.get(cell.id.as_str()).map_or(&[], Vec::as_slice),
                ));
            }
            // A cell that broke misses what it could not show; for any other the question is open.
            let unmeasured = if cell.is_broken() && cell.status != Status::Pending {
                Outcome::Missed
            } else {
                Outcome::Unknown
            };
            for (expected, found) in
                results.into_iter().filter(|(_, found)| found.is_some() || !matrix.may_fail(&cell.axes))
            {
                let judged =
                    found.map(|(found, is_met)| (found, if is_met { Outcome::Met } else { Outcome::Missed }));
                let (found, outcome) = judged.unwrap_or(("not measured".into(), unmeasured));
                checked.push(Checked { cell: cell.id.clone(), expected, found, outcome });
            }
        }
    }
    checked
}

fn bound(
    cell: &CellResult,
    size: Option<Bytes>,
    (benchmark, unit, limit): (Benchmark, Unit, f64),
) -> (String, Found) {
    let points =
        cell.usable(benchmark.word()).map(|series| series.points(Average::Trimmed)).unwrap_or_default();
    let values = points
        .iter()
        .filter(|point| size.is_none_or(|size| point.size == Some(size.0)))
        .map(|point| point.value);
    let best = values.reduce(if unit.is_rate() { f64::max } else { f64::min });
    let at = size.map_or("at its best".into(), |size| format!("at {size}"));
    let expected = format!(
        "{benchmark} {at} {} {} {unit}",
        if unit.is_rate() { "at least" } else { "at most" },
        number(limit)
    );
    (
        expected,
        best.map(|best| {
            (format!("{} {unit}", number(best)), if unit.is_rate() { best >= limit } else { best <= limit })
        }),
    )
}

/// The overall estimate must be within the limit, and so must every size or band that is proven slower.
fn slowdowns(expectation: &Expectation, limit: Percent, comparisons: &[&Comparison]) -> Vec<(String, Found)> {
    let is_named = |comparison: &&&Comparison| {
        expectation.benchmark.is_none_or(|named| named.word() == comparison.benchmark)
    };
    let judge = |comparison: &&Comparison| {
        let found = match expectation.size {
            Some(size) => comparison.sizes.iter().find(|at| at.size_bytes == Some(size.0))?.ratio.slowdown,
            None if comparison.verdict() == Verdict::Slower => comparison.severity(),
            None => comparison.overall.slowdown,
        };
        let at = expectation.size.map(|size| format!(" at {size}")).unwrap_or_default();
        let expected =
            format!("{}{at} at most {limit} slower than {}", comparison.benchmark, comparison.baseline);
        Some((expected, Some((change(found), found.ln() <= limit.log_ratio()))))
    };
    let judged = comparisons.iter().filter(is_named).filter_map(judge).collect_vec();
    if judged.is_empty() { vec![(format!("at most {limit} slower than its baseline"), None)] } else { judged }
}
