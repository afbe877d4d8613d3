//! What a campaign shows: its cells, verdicts and expectations.

pub mod attribution;
mod comparison;
mod coverage;
mod decision;
mod expectations;
pub mod extremes;
mod footing;
pub mod history;
pub mod overlap;
pub mod ranking;
pub mod reference;
pub mod regression;
mod remarks;
pub mod selection;
mod side;
mod size_lists;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod unsettled;
pub mod view;

pub use comparison::{Comparison, Open, Ratio};
pub use coverage::Uncompared;
pub use decision::Decision;
pub use expectations::{Checked, Outcome};
pub use side::{DRIFT, Side, Terms, check_ignored};

use crate::diagnose::{self, CellResult};
use crate::error::Result;
use crate::model::{Looks, Pair, Percent, Status};
use crate::stats::{self, Rules};
use crate::store::{Campaign, Manifest};
use crate::workload;
use comparison::{Outliers, Subject};
use footing::Footing;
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
    /// The campaign's cells that a slice does not show.
    #[serde(skip)]
    pub sliced_off: Vec<CellResult>,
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

    fn judge(manifest: &Manifest, cells: Vec<CellResult>) -> Self {
        Self::judge_among(manifest, &[], cells)
    }

    /// The `unshown` pairs get no verdict, and still count among the report's tests.
    fn judge_among(manifest: &Manifest, unshown: &[Pair], mut cells: Vec<CellResult>) -> Self {
        let (matrix, pairs) = (&manifest.matrix, manifest.pairs());
        let (comparisons, looks) = compare_pairs(manifest, &pairs, unshown, &mut cells);
        let uncompared = missing_verdicts(manifest, &pairs, &cells, &comparisons);
        let expectations = expectations::check(matrix, &cells, &comparisons, &uncompared);
        let (name, margin) = (matrix.name.clone(), matrix.margin);
        let remarks = remarks::of(manifest, &pairs, &cells, looks);
        Self {
            format: RESULT_FORMAT,
            name,
            margin,
            cells,
            comparisons,
            expectations,
            uncompared,
            remarks,
            sliced_off: Vec::new(),
        }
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
    let matrices = manifest.matrices_by_cell();
    let mut missing = Vec::new();
    for pair in pairs {
        let (cell, baseline) = (&cells[pair.cell], &cells[pair.baseline]);
        let asked: Vec<&str> = if let (Some(own), Some(other)) =
            (matrices[pair.cell], matrices[pair.baseline])
        {
            let (own, other) = (workload::metrics(own, &cell.axes), workload::metrics(other, &baseline.axes));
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

/// Also returns the looks of the comparison that was extended most often.
fn compare_pairs(
    manifest: &Manifest,
    pairs: &[Pair],
    unshown: &[Pair],
    cells: &mut [CellResult],
) -> (Vec<Comparison>, Option<Looks>) {
    let jobs = manifest.jobs_by_cell();
    let footing_of = |pair: &Pair| Footing::of(manifest, &jobs, pair);
    let (footings, mut contrasts) = (pairs.iter().chain(unshown).map(footing_of).collect_vec(), Vec::new());
    for (place, (pair, footing)) in pairs.iter().chain(unshown).zip(&footings).enumerate() {
        for series in cells[pair.cell].usable_series() {
            let Some(baseline) = cells[pair.baseline].usable(&series.benchmark) else { continue };
            let contrast = footing.contrast(&footing.part_of(series), &footing.part_of(baseline));
            contrasts.extend(contrast.map(|contrast| (place, [series, baseline], contrast)));
        }
    }
    let mut rules =
        Rules::for_report(manifest.matrix.margin.log_ratio(), 1, contrasts.iter().map(|entry| &entry.2));
    contrasts.retain(|entry| entry.0 < pairs.len());
    let most_looks = contrasts.iter().map(|entry| footings[entry.0].looks).max_by_key(|looks| looks.added);
    let (mut comparisons, mut unstable) = (Vec::new(), Vec::new());
    for (place, sides, contrast) in &contrasts {
        let (pair, footing) = (&pairs[*place], &footings[*place]);
        let sides = sides.map(|side| footing.part_of(side));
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
        let [ours, theirs] = stats::outliers([&sides[0], &sides[1]]);
        let own = diagnose::unstable(benchmark, &baseline.id, [ours, theirs], sides[0].rows.len());
        let other = diagnose::unstable(benchmark, &cell.id, [theirs, ours], sides[1].rows.len());
        let mut findings = diagnose::second_changes(pair.axis, cell, baseline);
        findings.extend(footing.caveat(&baseline.id, contrast));
        findings.extend(own.iter().chain(&other).cloned());
        unstable.extend(
            own.map(|finding| (pair.cell, finding))
                .into_iter()
                .chain(other.map(|finding| (pair.baseline, finding))),
        );
        let outliers = Outliers { cell: ours, baseline: theirs };
        let changes =
            if footing.spans_campaigns() { cell.facts.changes_from(&baseline.facts) } else { Vec::new() };
        rules.looks = footing.looks.parts();
        comparisons.push(Comparison {
            outliers,
            findings,
            changes,
            ..Comparison::judge(subject, contrast, &rules)
        });
    }
    unstable.into_iter().for_each(|(cell, finding)| cells[cell].add(finding));
    (comparisons, most_looks)
}
