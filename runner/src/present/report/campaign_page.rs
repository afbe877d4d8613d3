//! The context of report.hbs.

use super::parts::{VerdictView, status_sign};
use super::plots::{BenchmarkView, Plotter, launch_order};
use super::{Templates, methods::methods};
use crate::diagnose::CellResult;
use crate::error::Result;
use crate::judge::{Checked, Comparison, Summary};
use crate::model::{Average, Axis, Pair, Percent, varying};
use crate::model::{Change, Fact};
use crate::model::{Code, Finding, Weight};
use crate::present::answers::{Answer, answers};
use crate::present::plot::figure::describe;
use crate::present::plot::grouping::{Grouping, Wishes, group};
use crate::store::{Manifest, Provenance};
use itertools::Itertools;
use serde::Serialize;
use std::collections::HashMap;

#[derive(Serialize)]
struct Context<'a> {
    answers: Vec<Answer>,
    margin: Percent,
    average: &'static str,
    filters: Vec<FilterView<'a>>,
    grids: Vec<Grid<'a>>,
    benchmarks: Vec<BenchmarkView<'a>>,
    launch_order: Option<String>,
    expectations: &'a [Checked],
    findings: Vec<FindingGroup<'a>>,
    cells: Vec<CellView<'a>>,
    methods: String,
    provenance: &'a Provenance,
    /// Absent where nothing was launched.
    launched: Option<Launched>,
    notes: &'a [String],
    imports: Vec<&'a str>,
}

#[derive(Serialize)]
struct Launched {
    seed: u64,
    scheduler: &'static str,
    nodes: String,
}

#[derive(Serialize)]
struct FilterView<'a> {
    axis: Axis,
    values: Vec<&'a str>,
}

#[derive(Serialize)]
struct Grid<'a> {
    baseline: Option<&'a str>,
    columns: Vec<&'a str>,
    rows: Vec<GridRow<'a>>,
}

#[derive(Serialize)]
struct GridRow<'a> {
    label: &'a str,
    tiles: Vec<Option<Tile<'a>>>,
}

#[derive(Serialize)]
struct Tile<'a> {
    #[serde(flatten)]
    link: CellLink<'a>,
    status: &'static str,
    sign: &'static str,
    /// The code of the finding that explains a fault, or voids the timings.
    cause: Option<&'a str>,
    verdicts: Vec<VerdictView<'a>>,
}

#[derive(Serialize)]
struct CellLink<'a> {
    index: usize,
    id: &'a str,
}

#[derive(Serialize)]
struct FindingGroup<'a> {
    finding: &'a Finding,
    cells: Vec<CellLink<'a>>,
}

#[derive(Serialize)]
struct CellView<'a> {
    index: usize,
    #[serde(flatten)]
    cell: &'a CellResult,
    sign: &'static str,
    broken: bool,
    axes_json: String,
    verdicts: Vec<VerdictView<'a>>,
    /// What differs from the cell's first baseline, which is normally the host.
    differences: Option<Differences<'a>>,
}

#[derive(Serialize)]
struct Differences<'a> {
    baseline: &'a str,
    changes: Vec<Change>,
}

type ByCell<'a> = HashMap<&'a str, Vec<&'a Comparison>>;

pub fn render(
    manifest: &Manifest,
    summary: &Summary,
    templates: &Templates,
    average: Average,
) -> Result<String> {
    let (cells, pairs) = (&summary.cells, manifest.pairs());
    let baseline_in_words = |pair: &Pair| {
        (pair.axis, pair.axis.label(cells[pair.baseline].axes.get(pair.axis).unwrap_or_default()))
    };
    let baselines = pairs.iter().unique_by(|pair| pair.axis).map(baseline_in_words).collect_vec();
    let compared = baselines.iter().map(|baseline| baseline.0).collect_vec();
    let grouping =
        group(cells, &(0..cells.len()).collect_vec(), &Wishes { compared: &compared, ..Wishes::default() });
    let comparisons: ByCell =
        summary.comparisons.iter().into_group_map_by(|comparison| comparison.cell.as_str());
    let filter = |axis| FilterView {
        axis,
        values: cells.iter().filter_map(|cell| cell.axes.get(axis)).unique().collect(),
    };
    let nodes =
        cells.iter().flat_map(|cell| cell.facts.values(&Fact::Nodes)).flat_map(|nodes| nodes.split(','));
    let nodes = crate::text::some_of(&nodes.map(str::trim).sorted().dedup().collect_vec(), 64);
    let context = Context {
        answers: answers(summary, manifest),
        margin: summary.margin,
        average: describe(average),
        filters: varying(cells.iter().map(|cell| &cell.axes)).into_iter().map(filter).collect(),
        grids: match &baselines[..] {
            [] => vec![grid(cells, &grouping, None, &comparisons)],
            some => {
                some.iter().map(|baseline| grid(cells, &grouping, Some(baseline), &comparisons)).collect()
            }
        },
        benchmarks: Plotter {
            summary,
            grouping: &grouping,
            baselines: &baselines,
            comparisons: &comparisons,
            average,
        }
        .benchmarks(),
        launch_order: launch_order(summary),
        expectations: &summary.expectations,
        findings: finding_groups(cells),
        cells: cell_views(cells, &pairs, &comparisons),
        methods: methods(manifest, summary, average),
        provenance: &manifest.provenance,
        launched: (!manifest.jobs.is_empty()).then(|| Launched {
            seed: manifest.seed,
            scheduler: manifest.scheduler.word(),
            nodes,
        }),
        notes: &manifest.notes,
        imports: manifest.imports.iter().map(|import| import.name.as_str()).collect(),
    };
    templates.render("report", &summary.name, context)
}

fn verdicts<'a>(
    comparisons: &ByCell<'a>,
    cell: &CellResult,
    wanted: impl Fn(&Comparison) -> bool,
) -> Vec<VerdictView<'a>> {
    comparisons
        .get(cell.id.as_str())
        .into_iter()
        .flatten()
        .filter(|comparison| wanted(comparison))
        .map(|c| VerdictView::of(c))
        .collect()
}

fn grid<'a>(
    cells: &'a [CellResult],
    grouping: &'a Grouping,
    baseline: Option<&'a (Axis, String)>,
    comparisons: &ByCell<'a>,
) -> Grid<'a> {
    let tile = |index: usize| {
        let cell = &cells[index];
        Tile {
            link: CellLink { index, id: &cell.id },
            status: cell.status.word(),
            sign: status_sign(cell.status),
            cause: cell
                .findings
                .iter()
                .find(|finding| finding.weight < Weight::Caveat || finding.is(Code::Oversubscribed))
                .map(|finding| finding.code.as_str()),
            verdicts: verdicts(comparisons, cell, |comparison| {
                baseline.is_some_and(|(axis, _)| comparison.axis == axis.word())
            }),
        }
    };
    let rows = grouping.panels.iter().map(|panel| {
        let tiles = (0..grouping.series.len())
            .map(|place| panel.members.iter().find(|member| member.0 == place).map(|member| tile(member.1)));
        GridRow { label: &panel.label, tiles: tiles.collect() }
    });
    Grid {
        baseline: baseline.map(|baseline| baseline.1.as_str()),
        columns: match cells {
            [only] => vec![&only.id],
            _ => grouping.series.iter().map(|series| series.label.as_str()).collect(),
        },
        rows: rows.collect(),
    }
}

/// One example of each code, the weightiest first, with every cell that has it.
fn finding_groups(cells: &[CellResult]) -> Vec<FindingGroup<'_>> {
    let all = cells
        .iter()
        .enumerate()
        .flat_map(|(index, cell)| cell.findings.iter().map(move |finding| (index, finding)));
    let by_code = all
        .into_group_map_by(|(_, finding)| (finding.weight, &finding.code))
        .into_iter()
        .sorted_by(|a, b| a.0.cmp(&b.0));
    let link = |index: usize| CellLink { index, id: &cells[index].id };
    by_code
        .map(|(_, found)| FindingGroup {
            finding: found[0].1,
            cells: found.iter().map(|found| found.0).dedup().map(link).collect(),
        })
        .collect()
}

fn cell_views<'a>(cells: &'a [CellResult], pairs: &[Pair], comparisons: &ByCell<'a>) -> Vec<CellView<'a>> {
    let first_baselines: HashMap<usize, &CellResult> =
        pairs.iter().rev().map(|pair| (pair.cell, &cells[pair.baseline])).collect();
    let view = |(index, cell): (usize, &'a CellResult)| {
        let differences = first_baselines.get(&index).map(|baseline| Differences {
            baseline: &baseline.id,
            changes: cell.facts.changes_from(&baseline.facts),
        });
        CellView {
            index,
            cell,
            sign: status_sign(cell.status),
            broken: cell.is_broken(),
            axes_json: serde_json::to_string(&cell.axes.values).unwrap_or_default(),
            verdicts: verdicts(comparisons, cell, |_| true),
            differences: differences.filter(|differences| !differences.changes.is_empty()),
        }
    };
    cells.iter().enumerate().map(view).collect()
}
