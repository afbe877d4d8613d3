//! What a campaign shows: its cells, verdicts and expectations.

pub mod attribution;
mod comparison;
mod coverage;
mod decision;
mod expectations;
pub mod extremes;
pub mod history;
pub mod ranking;
pub mod reference;
pub mod regression;
mod side;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod unsettled;

pub use comparison::{Comparison, Open, Ratio};
pub use coverage::Uncompared;
pub use decision::Decision;
pub use expectations::{Checked, Outcome};
pub use side::{Side, Terms, check_ignored};

use crate::diagnose::{self, CellResult};
use crate::error::Result;
use crate::model::{Code, Finding, Status};
use crate::model::{Pair, Percent};
use crate::stats::{self, Contrast, Rules};
use crate::store::{Campaign, Manifest};
use crate::workload;
use comparison::{Outliers, Subject};
use itertools::Itertools;
use serde::Serialize;
use std::collections::HashSet;

/// The `format` of everything that is printed as JSON. It would change only if a field went or changed its meaning.
pub const RESULT_FORMAT: u32 = 1;

/// The content of summary.json.
#[derive(Serialize)]
pub struct Summary {
    pub format: u32,
    pub name: String,
    pub margin: Percent,
    pub cells: Vec<CellResult>,
    pub comparisons: Vec<Comparison>,
    pub expectations: Vec<Checked>,
    /// The pairs and benchmarks that have no verdict.
    pub uncompared: Vec<MissingVerdict>,
    /// Sentences that a reader needs beside every verdict: how the campaign was sliced, judged anew, extended or merged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

#[derive(Serialize)]
pub struct MissingVerdict {
    #[serde(flatten)]
    pub subject: Uncompared,
    pub baseline: String,
    pub axis: &'static str,
}

impl Summary {
    pub fn of(campaign: &Campaign) -> Result<Self> {
        Ok(Self::judge(&campaign.manifest, diagnose::cells(campaign)?))
    }

    fn judge(manifest: &Manifest, mut cells: Vec<CellResult>) -> Self {
        let (matrix, pairs) = (&manifest.matrix, manifest.pairs());
        let comparisons = compare_pairs(manifest, &pairs, &mut cells);
        let uncompared = missing_verdicts(manifest, &pairs, &cells, &comparisons);
        let expectations = expectations::check(matrix, &cells, &comparisons, &uncompared);
        let (name, margin) = (matrix.name.clone(), matrix.margin);
        let remarks = Vec::new();
        Self { format: RESULT_FORMAT, name, margin, cells, comparisons, expectations, uncompared, remarks }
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
}

fn missing_verdicts(
    manifest: &Manifest,
    pairs: &[Pair],
    cells: &[CellResult],
    comparisons: &[Comparison],
) -> Vec<MissingVerdict> {
    let judged: HashSet<_> = comparisons.iter().map(|c| (&*c.cell, &*c.baseline, &*c.benchmark)).collect();
    let launched = manifest.launched();
    let mut missing = Vec::new();
    for pair in pairs {
        let (cell, baseline) = (&cells[pair.cell], &cells[pair.baseline]);
        let asked: Vec<&str> = if launched.contains(&pair.cell) && launched.contains(&pair.baseline) {
            let [own, other] = [cell, baseline].map(|side| workload::metrics(&manifest.matrix, &side.axes));
            own.iter().filter(|metric| other.contains(metric)).map(|metric| metric.name).collect()
        } else {
            cell.series
                .iter()
                .chain(&baseline.series)
                .map(|series| series.benchmark.as_str())
                .unique()
                .collect()
        };
        for benchmark in
            asked.into_iter().filter(|benchmark| !judged.contains(&(&cell.id, &baseline.id, benchmark)))
        {
            let reason = match [cell, baseline].into_iter().find(|side| side.usable(benchmark).is_none()) {
                Some(side) if side.status == Status::Ok => format!("{} has no value", side.id),
                Some(side) => format!("{} is {}", side.id, side.status),
                None => "the two have no size in common".into(),
            };
            let subject = Uncompared::new(cell, benchmark, reason);
            missing.push(MissingVerdict { subject, baseline: baseline.id.clone(), axis: pair.axis.word() });
        }
    }
    missing
}

fn separate_jobs(baseline: &CellResult) -> Finding {
    Finding::new(
        Code::SeparateJobs,
        format!("It ran in other jobs than {}, so its rounds are not paired.", baseline.id),
        "The two ask Slurm for different things.",
        "A difference includes whatever else tells their nodes and their hours apart.",
    )
}

fn compare_pairs(manifest: &Manifest, pairs: &[Pair], cells: &mut [CellResult]) -> Vec<Comparison> {
    let (matrix, mut contrasts) = (&manifest.matrix, Vec::new());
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
        findings.extend((!manifest.can_share_a_job(pair)).then(|| separate_jobs(baseline)));
        findings.extend(own.iter().chain(&other).cloned());
        unstable.extend(
            own.map(|finding| (pair.cell, finding))
                .into_iter()
                .chain(other.map(|finding| (pair.baseline, finding))),
        );
        let outliers = Outliers { cell: ours, baseline: theirs };
        comparisons.push(Comparison { outliers, findings, ..Comparison::judge(subject, contrast, &rules) });
    }
    unstable.into_iter().for_each(|(cell, finding)| cells[cell].add(finding));
    comparisons
}
