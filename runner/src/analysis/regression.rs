//! A campaign against earlier ones.

use super::comparison::{Comparison, Outliers, Subject};
use crate::campaign::{Campaign, FORMAT};
use crate::diagnose::facts::{self, Change};
use crate::diagnose::{self, CellResult, Code, Finding, Status};
use crate::error::{Error, Exit, Result};
use crate::matrix::{Axes, Axis, Bytes, Percent};
use crate::stats::{self, Rules, Verdict};
use crate::text::{count, some_of};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

/// The `axis` of a comparison between campaigns.
pub const AXIS: &str = "campaign";

#[derive(Clone, Debug)]
pub struct Terms {
    pub margin: Percent,
    pub drift: Percent,
    pub ignore: Vec<Axis>,
}

/// A campaign with its cells read.
pub struct Side {
    pub campaign: Campaign,
    pub cells: Vec<CellResult>,
}

impl Side {
    pub fn open(folder: &std::path::Path) -> Result<Self> {
        let campaign = Campaign::open(folder)?;
        Ok(Self { cells: diagnose::cells(&campaign)?, campaign })
    }

    /// Opens each folder once, and puts them in the order of their creation unless `keep_order`.
    pub fn open_all(folders: &[std::path::PathBuf], keep_order: bool) -> Result<Vec<Self>> {
        let sides = folders.iter().map(|folder| Self::open(folder)).collect::<Result<Vec<_>>>()?;
        let sides = sides.into_iter().unique_by(|side| side.campaign.folder.clone());
        Ok(sides
            .sorted_by_key(|side| (!keep_order).then_some(side.campaign.manifest.provenance.created))
            .collect())
    }

    pub fn name(&self) -> String {
        self.campaign.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The cells by what they are matched on. An absent axis counts as having its default value.
    pub fn keyed(&self, ignore: &[Axis]) -> Result<IndexMap<Axes, &CellResult>> {
        let mut keyed = IndexMap::new();
        for cell in &self.cells {
            let is_ignored = |axis: Axis| {
                ignore.contains(&axis) || (axis.is_container_only() && ignore.contains(&Axis::Target))
            };
            let key = cell.axes.keeping(|axis| !is_ignored(axis) && cell.axes.get(axis) != axis.unspoken());
            if let Some(twin) = keyed.insert(key, cell) {
                return Err(Error::input(
                    format!("in {}, {} and {} differ only in what is ignored", self.name(), twin.id, cell.id),
                    "use --ignore between campaigns that each have one value of that axis; within one, use `baselines`",
                ));
            }
        }
        Ok(keyed)
    }
}

/// A cell that worked and now does not.
#[derive(Clone, Debug, Serialize)]
pub struct Broken {
    pub cell: String,
    pub status: Status,
    pub allowed: bool,
    pub findings: Vec<Finding>,
    pub changes: Vec<Change>,
}

#[derive(Serialize)]
pub struct Regression {
    pub format: u32,
    pub old: Vec<String>,
    pub new: String,
    pub margin: Percent,
    /// The standard deviation between campaigns that was allowed for.
    pub drift: Percent,
    pub drift_estimated: bool,
    /// Worst first.
    pub comparisons: Vec<Comparison>,
    pub broken: Vec<Broken>,
    pub only_old: Vec<String>,
    pub only_new: Vec<String>,
    /// Cells on both sides that could not be compared.
    pub unjudged: Vec<String>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    is_unfinished: bool,
    #[serde(skip)]
    fell_back: bool,
}

impl Regression {
    /// `old` is in order of age, oldest first.
    pub fn between(old: &[Side], new: &Side, terms: &Terms) -> Result<Self> {
        let old_cells = old.iter().map(|side| side.keyed(&terms.ignore)).collect::<Result<Vec<_>>>()?;
        let new_cells = new.keyed(&terms.ignore)?;
        let earlier = |key: &Axes| old_cells.iter().filter_map(|cells| cells.get(key).copied()).collect_vec();
        let (matched, only_new): (Vec<_>, Vec<_>) =
            new_cells.iter().map(|(key, cell)| (*cell, earlier(key))).partition(|(_, old)| !old.is_empty());

        let (mut subjects, mut cases) = (Vec::new(), Vec::new());
        for (cell, earlier) in &matched {
            for series in cell.usable_series() {
                // An old campaign with fewer sizes would cost the comparison the others.
                let measured = earlier.iter().filter_map(|old| Some((*old, old.usable(&series.benchmark)?)));
                let fullest = measured
                    .max_set_by_key(|(_, old)| old.measured_sizes().filter(|&size| series.has(size)).count());
                let (olds, old_series): (Vec<&CellResult>, Vec<_>) = fullest.into_iter().unzip();
                if let Some(latest) = olds.last() {
                    subjects.push((*cell, *latest));
                    cases.push((series, old_series));
                }
            }
        }
        let (contrasts, drift) = stats::across_campaigns(&cases, terms.drift.log_ratio());
        let looks = new.campaign.manifest.matrix.repeats.looks().len();
        let rules = Rules::for_report(terms.margin.log_ratio(), looks, contrasts.iter().flatten());
        let judged = itertools::izip!(&subjects, &cases, &contrasts).filter_map(
            |((cell, old), (series, old_series), contrast)| {
                let benchmark = series.benchmark.as_str();
                let failed_alone = cell.lost_launches(benchmark) && !old.lost_launches(benchmark);
                let subject =
                    Subject { cell: &cell.id, baseline: &old.id, axis: AXIS, benchmark, failed_alone };
                let [ours, theirs] = stats::outliers([series, old_series.last()?]);
                Some(Comparison {
                    outliers: Outliers { cell: ours, baseline: theirs },
                    findings: diagnose::unstable(
                        benchmark,
                        "the old campaign",
                        [ours, theirs],
                        series.rows.len(),
                    )
                    .into_iter()
                    .collect(),
                    changes: cell.facts.changes_from(&old.facts),
                    // More rounds do not shrink the drift, so no number of them can be promised.
                    rounds_needed: None,
                    ..Comparison::judge(subject, contrast.as_ref()?, rules)
                })
            },
        );
        let order = |c: &Comparison| (c.verdict() != Verdict::Slower, !c.suspected, c.verdict());
        let comparisons = judged
            .sorted_by(|a, b| order(a).cmp(&order(b)).then(b.severity().total_cmp(&a.severity())))
            .collect_vec();

        let latest = || matched.iter().filter_map(|(cell, earlier)| Some((*cell, *earlier.last()?)));
        let broken = latest().filter_map(|(cell, old)| broke(new, cell, old)).collect_vec();
        let is_told = |cell: &CellResult| {
            comparisons.iter().any(|c| c.cell == cell.id) || broken.iter().any(|b| b.cell == cell.id)
        };
        let moved = latest().filter_map(|(cell, old)| {
            cell.facts.changes_from(&old.facts).into_iter().find(|c| c.what == facts::NODES)
        });
        let moved = moved.collect_vec();
        let warning = moved.first().map(|first| {
            format!(
                "The nodes differ for {} ({first}), so a difference may be the hardware's.",
                count(moved.len(), "cell")
            )
        });
        Ok(Self {
            format: FORMAT,
            old: old.iter().map(Side::name).collect(),
            new: new.name(),
            margin: terms.margin,
            drift: Percent((drift.exp_m1() * 1000.0).round() / 10.0),
            drift_estimated: cases.iter().any(|(_, old)| old.len() > 1),
            only_old: old_cells
                .iter()
                .flatten()
                .filter(|(key, _)| !new_cells.contains_key(*key))
                .map(|(_, cell)| cell.id.clone())
                .unique()
                .collect(),
            only_new: only_new.iter().map(|(cell, _)| cell.id.clone()).collect(),
            unjudged: latest().filter(|(cell, _)| !is_told(cell)).map(|(cell, _)| cell.id.clone()).collect(),
            is_unfinished: latest().any(|(cell, _)| cell.status == Status::Pending),
            comparisons,
            broken,
            warnings: warning.into_iter().chain(latest().flat_map(|(cell, old)| losses(cell, old))).collect(),
            fell_back: latest().any(|(cell, old)| has_fallen_back(cell, old)),
        })
    }

    pub fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &Comparison> {
        self.comparisons.iter().filter(move |comparison| comparison.verdict() == verdict)
    }

    /// The exit code, and a sentence that explains it.
    pub fn conclusion(&self) -> (Exit, String) {
        let (slower, broken) = (
            self.with_verdict(Verdict::Slower).count(),
            self.broken.iter().filter(|cell| !cell.allowed).count(),
        );
        let suspected = self.comparisons.iter().filter(|comparison| comparison.suspected).count();
        let total = count(self.comparisons.len(), "comparison");
        let is_unproven = |c: &Comparison| {
            c.overall.interval.is_none() && c.overall.slowdown.ln() > self.margin.log_ratio()
        };
        let undecided = |text: &str| (Exit::Undecided, text.to_string());
        match () {
            () if slower + broken > 0 => {
                let parts = [
                    (slower, format!("slower in {slower} of {total}")),
                    (broken, format!("{} stopped working", count(broken, "cell"))),
                ];
                (
                    Exit::Failed,
                    format!(
                        "Regression: {}.",
                        parts.iter().filter(|part| part.0 > 0).map(|part| &part.1).join(", and ")
                    ),
                )
            }
            () if self.comparisons.is_empty() => undecided(
                "Nothing to judge: the campaigns have no measured cell and benchmark in common. Try --ignore AXIS.",
            ),
            () if self.comparisons.iter().all(|c| c.overall.interval.is_none()) => {
                undecided("Nothing to judge: each side needs at least three rounds.")
            }
            () if suspected > 0 => undecided(&format!(
                "Suspected regression in {suspected} of {total}: measure again with more rounds."
            )),
            () if self.fell_back => undecided("Suspected regression: a cell has fallen back to TCP."),
            () if self.comparisons.iter().any(is_unproven) => {
                undecided("Suspected regression, with too few rounds to judge it: each side needs three.")
            }
            () if self.is_unfinished => {
                undecided("No regression so far, but the new campaign is not finished.")
            }
            () => {
                let tally = Verdict::ALL
                    .iter()
                    .rev()
                    .map(|&verdict| (self.with_verdict(verdict).count(), verdict))
                    .filter(|tally| tally.0 > 0);
                (
                    Exit::Fine,
                    format!(
                        "No regression found in {total}: {}.",
                        tally.map(|(number, verdict)| format!("{number} {verdict}")).join(", ")
                    ),
                )
            }
        }
    }

    pub fn terms(&self) -> String {
        let source = if self.drift_estimated { "estimated from the old campaigns" } else { "assumed" };
        format!("Margin {}; drift {} for each campaign ({source}).", self.margin, self.drift)
    }
}

fn has_fallen_back(cell: &CellResult, old: &CellResult) -> bool {
    cell.has(Code::TcpFallback) && !old.has(Code::TcpFallback)
}

/// What a cell that still works has lost, and no verdict would show.
fn losses(cell: &CellResult, old: &CellResult) -> Vec<String> {
    let missing = old.usable_series().iter().filter(|_| cell.status == Status::Ok).filter_map(|earlier| {
        let Some(series) = cell.usable(&earlier.benchmark) else { return Some(earlier.benchmark.clone()) };
        let sizes =
            earlier.measured_sizes().filter(|&size| !series.has(size)).flatten().map(Bytes).collect_vec();
        (!sizes.is_empty()).then(|| format!("{} at {}", earlier.benchmark, some_of(&sizes, 3)))
    });
    let missing = missing.map(|what| format!("{} no longer measures {what}.", cell.id));
    missing
        .chain(has_fallen_back(cell, old).then(|| format!("{} has fallen back to TCP.", cell.id)))
        .collect()
}

fn broke(new: &Side, cell: &CellResult, old: &CellResult) -> Option<Broken> {
    let worked = old.status == Status::Ok && cell.is_broken();
    let half_worked = !old.usable_series().is_empty() && cell.is_broken() && cell.usable_series().is_empty();
    (worked || half_worked).then(|| Broken {
        cell: cell.id.clone(),
        status: cell.status,
        allowed: new.campaign.manifest.matrix.may_fail(&cell.axes),
        findings: cell.findings.clone(),
        changes: cell.facts.changes_from(&old.facts),
    })
}
