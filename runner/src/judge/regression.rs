//! A campaign against earlier ones.

use super::comparison::{Comparison, Open, Outliers, Subject};
use super::coverage::{Coverage, Uncompared};
use super::side::{Side, Terms};
use super::{RESULT_FORMAT, remarks, selection, size_lists};
use crate::diagnose::{self, CellResult};
use crate::error::{Exit, Result};
use crate::model::{Change, Fact};
use crate::model::{Code, Finding, Status};
use crate::model::{Looks, Matrix, Percent};
use crate::stats::{self, Case, MIN_ROUNDS, Rules, Series, Verdict};
use crate::text::{count, some_of};
use itertools::Itertools;
use serde::Serialize;
use std::collections::{HashMap, HashSet};

/// The `axis` of a comparison between campaigns.
pub const AXIS: &str = "campaign";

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
    /// The loss that must be ruled out in every band for the check to pass.
    pub ruled_out: Percent,
    /// The standard deviation between campaigns that was allowed for.
    pub drift: Percent,
    pub drift_estimated: bool,
    /// Worst first.
    pub comparisons: Vec<Comparison>,
    pub broken: Vec<Broken>,
    pub only_old: Vec<String>,
    pub only_new: Vec<String>,
    /// Cells on both sides that could not be compared at all.
    pub unjudged: Vec<String>,
    /// Whatever keeps the check from passing by having no verdict.
    pub uncompared: Vec<Uncompared>,
    pub warnings: Vec<String>,
    /// The cells that use TCP, and did not.
    #[serde(skip)]
    pub fallen_back: Vec<String>,
    #[serde(skip)]
    pub is_unfinished: bool,
    /// When the latest old campaign was made, and the new one.
    #[serde(skip)]
    pub dates: [jiff::Timestamp; 2],
    /// The new campaign's cells that were compared, for their caveats.
    #[serde(skip)]
    pub cells: Vec<CellResult>,
}

/// A cell of the new campaign, and the same cell in each old one that has it, by that campaign's place.
struct Lineage<'a> {
    cell: &'a CellResult,
    /// What it was to measure; none if it was imported.
    matrix: Option<&'a Matrix>,
    earlier: Vec<(usize, &'a CellResult)>,
}

impl<'a> Lineage<'a> {
    fn latest(&self) -> Option<&'a CellResult> {
        self.earlier.last().map(|(_, old)| *old)
    }

    /// The old series to hold `series` against. One that is short of rounds or sizes would cost the
    /// comparison what the others have.
    fn references(&self, series: &Series) -> Vec<(usize, &'a CellResult, &'a Series)> {
        let measured =
            self.earlier.iter().filter_map(|&(side, old)| Some((side, old, old.usable(&series.benchmark)?)));
        let sizes_with = |old: &Series, rounds| {
            series.measured_sizes().filter(|&size| old.rounds_at(size) >= rounds).count()
        };
        let alike = measured.filter(|(_, _, old)| old.unit == series.unit);
        alike.max_set_by_key(|(_, _, old)| (sizes_with(old, MIN_ROUNDS), sizes_with(old, 1)))
    }
}

impl Regression {
    /// `old` is in order of age, oldest first.
    pub fn between(old: &[&Side], new: &Side, terms: &Terms) -> Result<Self> {
        let Terms { ignore, only, .. } = terms;
        let known = old.iter().copied().chain([new]).flat_map(|side| &side.cells).map(|cell| &cell.axes);
        selection::require_match(only, known, new.cells.iter().map(|cell| &cell.axes))?;
        let old_cells = old.iter().map(|side| side.keyed_among(ignore, only)).collect::<Result<Vec<_>>>()?;
        let (new_cells, matrices) = (new.keyed_among(ignore, only)?, matrices_by_id(new));
        let lineages = new_cells.iter().map(|(key, cell)| Lineage {
            cell,
            matrix: matrices[&*cell.id],
            earlier: old_cells
                .iter()
                .enumerate()
                .filter_map(|(side, cells)| Some((side, *cells.get(key)?)))
                .collect(),
        });
        let only_old = old_cells
            .iter()
            .flatten()
            .filter(|(key, cell)| !new_cells.contains_key(*key) && only.matches(&cell.axes));
        let mut regression = Self {
            format: RESULT_FORMAT,
            old: old.iter().map(|side| side.name()).collect(),
            new: new.name(),
            margin: terms.margin,
            ruled_out: as_percent(stats::loss_limit(terms.margin.log_ratio())),
            drift: terms.drift,
            drift_estimated: false,
            comparisons: Vec::new(),
            broken: Vec::new(),
            only_old: only_old.map(|(_, cell)| cell.id.clone()).unique().collect(),
            only_new: Vec::new(),
            unjudged: Vec::new(),
            uncompared: Vec::new(),
            warnings: Vec::new(),
            fallen_back: Vec::new(),
            dates: [old.last().copied().unwrap_or(new), new]
                .map(|side| side.campaign.manifest.provenance.created),
            cells: Vec::new(),
            is_unfinished: new
                .cells
                .iter()
                .any(|cell| cell.status == Status::Pending && only.matches(&cell.axes)),
        };
        let (mut lineages, looks) = (lineages.collect_vec(), looks(old, new));
        regression.compare_speeds(&lineages, terms, looks.parts());
        if !only.0.is_empty() {
            lineages.retain(|lineage| only.matches(&lineage.cell.axes));
            regression.keep_only(&lineages, terms, new);
        }
        regression.warnings.extend(
            remarks::spending(looks)
                .map(|rule| format!("A campaign was extended after this comparison could be seen. {rule}")),
        );
        regression.cells = lineages.iter().map(|lineage| lineage.cell.clone()).collect();
        regression.warn_of_changes(&lineages);
        regression.account_for_cells(&lineages, new);
        regression.warn_of_size_lists(&lineages, old);
        Ok(regression)
    }

    fn compare_speeds(&mut self, lineages: &[Lineage], terms: &Terms, looks: usize) {
        let (mut cases, mut subjects) = (Vec::new(), Vec::new());
        for lineage in lineages {
            for series in lineage.cell.usable_series() {
                let references = lineage.references(series);
                if !references.is_empty() {
                    cases.push(Case {
                        new: series,
                        old: references.iter().map(|reference| reference.2).collect(),
                    });
                    subjects.push((lineage.cell, references));
                }
            }
        }
        let (contrasts, drift) =
            stats::across_campaigns(&cases, terms.drift.log_ratio(), terms.margin.log_ratio());
        let judged = contrasts.iter().flatten().map(|across| &across.contrast);
        let rules = Rules::for_report(terms.margin.log_ratio(), looks, judged);
        (self.drift, self.drift_estimated) = (as_percent(drift), cases.iter().any(|case| case.old.len() > 1));
        let mut odd_campaigns = Vec::new();
        for ((cell, references), case, across) in itertools::izip!(&subjects, &cases, &contrasts) {
            let Some(across) = across else { continue };
            odd_campaigns.extend(across.odd.iter().map(|&odd| references[odd].0));
            let latest_typical = (0..references.len()).rfind(|place| !across.odd.contains(place));
            let (_, old, old_series) = references[latest_typical.unwrap_or(0)];
            let benchmark = case.new.benchmark.as_str();
            let failed_alone = cell.lost_launches(benchmark) && !old.lost_launches(benchmark);
            let subject = Subject { cell: &cell.id, baseline: &old.id, axis: AXIS, benchmark, failed_alone };
            let outliers = stats::outliers([case.new, old_series]);
            self.comparisons.push(Comparison {
                outliers: Outliers { cell: outliers[0], baseline: outliers[1] },
                findings: Vec::from_iter(diagnose::unstable(
                    benchmark,
                    "the old campaign",
                    outliers,
                    case.new.rows.len(),
                )),
                changes: cell.facts.changes_from(&old.facts),
                ..Comparison::judge(subject, &across.contrast, &rules)
            });
        }
        let order =
            |c: &Comparison| (c.verdict() != Verdict::Slower, !c.suspected, c.open.is_none(), c.verdict());
        self.comparisons.sort_by(|a, b| order(a).cmp(&order(b)).then(b.severity().total_cmp(&a.severity())));
        // By chance a campaign is odd in a comparison or two.
        let often_odd =
            odd_campaigns.into_iter().counts().into_iter().filter(|(_, times)| 4 * times > cases.len());
        for (side, times) in often_odd.sorted() {
            let (name, comparisons) = (&self.old[side], count(times, "comparison"));
            self.warnings
                .push(format!("{name} is unlike the other old campaigns, and is left out of {comparisons}."));
        }
    }

    fn keep_only(&mut self, lineages: &[Lineage], terms: &Terms, new: &Side) {
        self.warnings.push(format!(
            "This is a slice: the {} of {} with {}.{}",
            lineages.len(),
            count(new.cells.len(), "cell"),
            terms.only.in_words(),
            remarks::corrected_for(self.comparisons.len())
        ));
        let ids: HashSet<&str> = lineages.iter().map(|lineage| &*lineage.cell.id).collect();
        self.comparisons.retain(|comparison| ids.contains(&*comparison.cell));
    }

    fn warn_of_size_lists(&mut self, lineages: &[Lineage], old: &[&Side]) {
        let matrices = old.iter().map(|side| matrices_by_id(side)).collect_vec();
        let pairs =
            lineages.iter().flat_map(|lineage| lineage.earlier.iter().map(move |earlier| (lineage, earlier)));
        self.warnings.extend(size_lists::warning(pairs.map(|(lineage, &(side, old))| {
            [(lineage.cell, lineage.matrix), (old, matrices[side][&*old.id])]
        })));
    }

    fn warn_of_changes(&mut self, lineages: &[Lineage]) {
        let changes = lineages
            .iter()
            .filter_map(|lineage| Some(lineage.cell.facts.changes_from(&lineage.latest()?.facts)));
        let changes = changes.flatten().collect_vec();
        for (fact, subject, consequence) in [
            (Fact::Nodes, "The nodes differ", "so a difference may be the hardware's"),
            (
                Fact::Interleave,
                "The way of measuring differs",
                "and the intervals are widened to allow for it",
            ),
        ] {
            let changed = changes.iter().filter(|change| change.what == fact).collect_vec();
            if let Some(first) = changed.first() {
                self.warnings.push(format!(
                    "{subject} for {} ({first}), {consequence}.",
                    count(changed.len(), "cell")
                ));
            }
        }
        let unlike = changes.iter().filter(|change| matches!(change.what, Fact::OfLog(..))).collect_vec();
        if !unlike.is_empty() {
            self.warnings.push(format!("The logs are not of like runs ({}).", some_of(&unlike, 3)));
        }
    }

    fn account_for_cells(&mut self, lineages: &[Lineage], new: &Side) {
        let matrix = &new.campaign.manifest.matrix;
        let by_cell = self.comparisons.iter().into_group_map_by(|comparison| comparison.cell.as_str());
        for lineage in lineages {
            let (cell, earlier) = (lineage.cell, lineage.earlier.iter().map(|(_, old)| *old).collect_vec());
            let compared = by_cell.get(cell.id.as_str()).map_or(&[][..], Vec::as_slice);
            let coverage = Coverage::of(cell, lineage.matrix, &earlier, compared);
            let allowed = matrix.may_fail(&cell.axes);
            self.warnings.extend(coverage.warnings);
            self.uncompared
                .extend(coverage.uncompared.into_iter().filter(|_| !(allowed && cell.is_broken())));
            let Some(latest) = lineage.latest() else {
                self.only_new.push(cell.id.clone());
                continue;
            };
            if coverage.has_stopped_working {
                let last_working = earlier.iter().rfind(|old| old.status == Status::Ok).unwrap_or(&latest);
                self.broken.push(Broken {
                    cell: cell.id.clone(),
                    status: cell.status.min(Status::Partial),
                    allowed,
                    findings: cell
                        .findings
                        .iter()
                        .cloned()
                        .chain(coverage.findings)
                        .sorted_by_key(|f| f.weight)
                        .collect(),
                    changes: cell.facts.changes_from(&last_working.facts),
                });
            } else if compared.is_empty() {
                self.unjudged.push(cell.id.clone());
            }
            if cell.has(Code::TcpFallback)
                && earlier.iter().any(|old| !old.series.is_empty() && !old.has(Code::TcpFallback))
            {
                self.warnings.push(format!("{} has fallen back to TCP.", cell.id));
                self.fallen_back.push(cell.id.clone());
            }
        }
    }

    pub fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &Comparison> {
        self.comparisons.iter().filter(move |comparison| comparison.verdict() == verdict)
    }

    pub fn open(&self) -> impl Iterator<Item = (&Comparison, &Open)> {
        self.comparisons.iter().filter_map(|comparison| Some((comparison, comparison.open.as_ref()?)))
    }

    /// The exit code, and a sentence that explains it.
    pub fn conclusion(&self) -> (Exit, String) {
        match (self.failure(), self.doubt()) {
            (Some(failure), _) => (Exit::Failed, format!("Regression: {failure}.")),
            (None, Some(doubt)) => (Exit::Undecided, doubt),
            (None, None) => (Exit::Fine, self.clearance()),
        }
    }

    fn total(&self) -> String {
        count(self.comparisons.len(), "comparison")
    }

    fn failure(&self) -> Option<String> {
        let slower = self.with_verdict(Verdict::Slower).count();
        let broken = self.broken.iter().filter(|cell| !cell.allowed).count();
        let parts = [
            (slower > 0).then(|| format!("slower in {slower} of {}", self.total())),
            (broken > 0).then(|| format!("{} stopped working", count(broken, "cell"))),
        ];
        (slower + broken > 0).then(|| parts.into_iter().flatten().join(", and "))
    }

    fn doubt(&self) -> Option<String> {
        if self.comparisons.is_empty() {
            let advice = if self.unjudged.is_empty() { " Try --ignore AXIS." } else { "" };
            return Some(format!(
                "Nothing to judge: the campaigns have no measured cell and benchmark in common.{advice}"
            ));
        } else if self.comparisons.iter().all(|comparison| comparison.overall.interval.is_none()) {
            return Some("Nothing to judge: each side needs at least three rounds.".into());
        }
        let (total, mut doubts) = (self.total(), Vec::new());
        let suspected = self.comparisons.iter().filter(|comparison| comparison.suspected).count();
        if suspected > 0 {
            doubts.push(format!("Suspected regression in {suspected} of {total}."));
        }
        if !self.fallen_back.is_empty() {
            doubts.push("Suspected regression: a cell has fallen back to TCP.".into());
        }
        let unproven = self.open().filter(|(_, open)| !open.bands.is_empty()).count();
        if unproven > 0 {
            doubts.push(format!("A loss of {} is not ruled out in {unproven} of {total}.", self.ruled_out));
        }
        let hardest = self
            .open()
            .map(|(_, open)| open)
            .max_by_key(|open| (open.rounds.is_none(), open.on_both_sides, open.rounds));
        doubts.extend(hardest.map(|open| format!("For the hardest, {}.", open.remedy())));
        if !self.uncompared.is_empty() {
            let cells = self.uncompared.iter().map(|uncompared| &uncompared.cell).unique().collect_vec();
            doubts.push(format!("Not everything was compared, in {}.", some_of(&cells, 3)));
        }
        if self.is_unfinished {
            doubts.push("The new campaign is not finished.".into());
        }
        (!doubts.is_empty()).then(|| format!("Undecided. {}", doubts.join(" ")))
    }

    fn clearance(&self) -> String {
        let tally = Verdict::ALL.iter().rev().map(|&verdict| (self.with_verdict(verdict).count(), verdict));
        let tally =
            tally.filter(|(number, _)| *number > 0).map(|(number, verdict)| format!("{number} {verdict}"));
        let mut text = format!(
            "No regression found in {}: {}. A loss of {} is ruled out in every band.",
            self.total(),
            tally.format(", "),
            self.ruled_out
        );
        if !self.only_old.is_empty() {
            text += &format!(" The new campaign lacks {} of the old.", count(self.only_old.len(), "cell"));
        }
        text
    }

    pub fn terms(&self) -> String {
        let source = if self.drift_estimated { "estimated from the old campaigns" } else { "assumed" };
        format!("Margin {}; drift {} for each campaign ({source}).", self.margin, self.drift)
    }
}

fn matrices_by_id(side: &Side) -> HashMap<&str, Option<&Matrix>> {
    side.cells.iter().map(|cell| &*cell.id).zip(side.campaign.manifest.matrices_by_cell()).collect()
}

/// An old campaign's extension is a look too, if the new one was there to be compared with it.
fn looks(old: &[&Side], new: &Side) -> Looks {
    let (new, old) = (&new.campaign.manifest, old.iter().flat_map(|side| side.campaign.manifest.runs()));
    let began = new.runs().iter().map(|run| run.provenance.created).min();
    let later = old.flat_map(|run| &run.extensions).filter(|extension| Some(extension.created) > began);
    new.looks().with(Looks { planned: 1, added: later.count() })
}

fn as_percent(log_ratio: f64) -> Percent {
    Percent((log_ratio.exp_m1() * 1000.0).round() / 10.0)
}
