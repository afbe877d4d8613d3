//! What a campaign shows: its cells, verdicts and expectations.

pub mod answers;
pub mod attribution;
mod comparison;
mod expectations;
pub mod history;
pub mod regression;

pub use comparison::{Comparison, Ratio};
pub use expectations::{Checked, Outcome};

use crate::campaign::{Campaign, FORMAT};
use crate::diagnose::{self, CellResult, Code, Status};
use crate::error::{Exit, Result};
use crate::matrix::{Matrix, Pair, Percent};
use crate::stats::{self, Contrast, Rules, Verdict};
use comparison::{Outliers, Subject};
use itertools::Itertools;
use serde::Serialize;

/// The content of summary.json.
#[derive(Serialize)]
pub struct Summary {
    pub format: u32,
    pub name: String,
    pub margin: Percent,
    pub cells: Vec<CellResult>,
    pub comparisons: Vec<Comparison>,
    pub expectations: Vec<Checked>,
}

impl Summary {
    pub fn of(campaign: &Campaign) -> Result<Self> {
        let matrix = &campaign.manifest.matrix;
        let mut cells = diagnose::cells(campaign)?;
        let comparisons = compare_pairs(matrix, &campaign.manifest.pairs(), &mut cells);
        let expectations = expectations::check(matrix, &cells, &comparisons);
        Ok(Self {
            format: FORMAT,
            name: matrix.name.clone(),
            margin: matrix.margin,
            cells,
            comparisons,
            expectations,
        })
    }

    /// The benchmarks that have data, in the order in which cells give them.
    pub fn benchmarks(&self) -> Vec<&str> {
        self.cells
            .iter()
            .flat_map(|cell| &cell.series)
            .map(|series| series.benchmark.as_str())
            .unique()
            .collect()
    }

    /// A container that is slower than the host is a result, not an error.
    pub fn exit(&self, matrix: &Matrix) -> Exit {
        let of_cell = |cell: &CellResult| match cell.status {
            Status::Pending if !cell.has(Code::TcpFallback) => Exit::Undecided,
            _ if matrix.may_fail(&cell.axes) => Exit::Fine,
            _ if cell.is_broken() || cell.has(Code::TcpFallback) => Exit::Failed,
            _ => Exit::Fine,
        };
        let of_expectation = |checked: &Checked| match checked.outcome {
            Outcome::Missed => Exit::Failed,
            Outcome::Unknown => Exit::Undecided,
            Outcome::Met => Exit::Fine,
        };
        self.cells
            .iter()
            .map(of_cell)
            .chain(self.expectations.iter().map(of_expectation))
            .fold(Exit::Fine, Exit::or)
    }
}

/// The exit code under `--require`.
pub fn require(verdict: Verdict, comparisons: &[&Comparison]) -> Exit {
    match comparisons.iter().all(|comparison| comparison.verdict() == verdict) {
        _ if comparisons.is_empty() => Exit::Undecided,
        true => Exit::Fine,
        false => Exit::Failed,
    }
}

fn compare_pairs(matrix: &Matrix, pairs: &[Pair], cells: &mut [CellResult]) -> Vec<Comparison> {
    let mut contrasts = Vec::new();
    for pair in pairs {
        for series in cells[pair.cell].usable_series() {
            let Some(baseline) = cells[pair.baseline].usable(&series.benchmark) else { continue };
            contrasts.extend(
                Contrast::between(series, baseline).map(|contrast| (pair, [series, baseline], contrast)),
            );
        }
    }
    let looks = matrix.repeats.looks().len();
    let rules = Rules::for_report(matrix.margin.log_ratio(), looks, contrasts.iter().map(|entry| &entry.2));
    let (mut comparisons, mut unstable) = (Vec::new(), Vec::new());
    for (pair, sides, contrast) in &contrasts {
        let (cell, baseline, benchmark) =
            (&cells[pair.cell], &cells[pair.baseline], sides[0].benchmark.as_str());
        let failed_alone = cell.lost_launches(benchmark) && !baseline.lost_launches(benchmark);
        let subject = Subject {
            cell: &cell.id,
            baseline: &baseline.id,
            axis: pair.axis.word(),
            benchmark,
            failed_alone,
        };
        let [ours, theirs] = stats::outliers(*sides);
        let own = diagnose::unstable(benchmark, &baseline.id, [ours, theirs], sides[0].rows.len());
        let other = diagnose::unstable(benchmark, &cell.id, [theirs, ours], sides[1].rows.len());
        let mut findings = diagnose::second_changes(pair.axis, cell, baseline);
        findings.extend(own.iter().chain(&other).cloned());
        unstable.extend(
            own.map(|finding| (pair.cell, finding))
                .into_iter()
                .chain(other.map(|finding| (pair.baseline, finding))),
        );
        let outliers = Outliers { cell: ours, baseline: theirs };
        comparisons.push(Comparison { outliers, findings, ..Comparison::judge(subject, contrast, rules) });
    }
    unstable.into_iter().for_each(|(cell, finding)| cells[cell].add(finding));
    comparisons
}
