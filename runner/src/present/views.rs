//! Results laid out as tables and short texts.

use super::escape;
use super::table::Table;
use crate::diagnose::CellResult;
use crate::judge::{Comparison, Summary};
use crate::model::{Average, Bytes};
use crate::model::{Code, Finding, Weight};
use crate::present::answers::Answer;
use crate::text::{change, number, some_of};
use itertools::Itertools;

pub(super) const SHORT: usize = 30;

pub fn verdicts<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>) -> Table {
    let row = |c: &Comparison| {
        let [verdict, slowdown] = [c.verdict().to_string(), change(c.overall.slowdown)];
        [
            c.cell.clone(),
            c.baseline.clone(),
            c.benchmark.clone(),
            verdict,
            slowdown,
            c.overall.interval_text(),
            c.remark(),
        ]
    };
    Table::new(
        ["cell", "baseline", "benchmark", "verdict", "time", "95% interval", "remark"],
        comparisons.into_iter().map(row),
    )
}

pub fn cells(cells: &[CellResult]) -> Table {
    let row = |cell: &CellResult| {
        let codes = cell.findings.iter().map(|finding| &finding.code).unique().join(", ");
        [
            cell.id.clone(),
            cell.status.to_string(),
            format!("{}/{}", cell.rounds, cell.rounds_planned),
            cell.transport.describe(),
            codes,
        ]
    };
    Table::new(["cell", "status", "rounds", "transport", "findings"], cells.iter().map(row))
}

/// Every cell's averages at up to six sizes, spread over the range.
pub fn values(cells: &[CellResult], benchmark: &str, average: Average) -> Table {
    let measured = cells.iter().filter_map(|cell| Some((cell, cell.usable(benchmark)?))).collect_vec();
    let all = measured.iter().flat_map(|(_, series)| &series.sizes).copied().sorted().dedup().collect_vec();
    let sizes = (0..6)
        .filter_map(|step| all.get(step * all.len().saturating_sub(1) / 5).copied())
        .dedup()
        .collect_vec();
    let unit = measured.first().map_or("", |(_, series)| series.unit.symbol);
    let heading = |size: &Option<u64>| size.map_or(unit.into(), |size| format!("{} ({unit})", Bytes(size)));
    let rows = measured.iter().map(|(cell, series)| {
        let value = |size: &Option<u64>| Some(number(series.point(series.column(*size)?, average)?.value));
        std::iter::once(cell.id.clone())
            .chain(sizes.iter().map(|size| value(size).unwrap_or_default()))
            .collect()
    });
    Table {
        header: std::iter::once("cell".into()).chain(sizes.iter().map(heading)).collect(),
        rows: rows.collect(),
    }
}

/// Each cell on one line: its best value of each benchmark, and the verdict against its first baseline.
fn overview(summary: &Summary) -> Table {
    let benchmarks = summary.benchmarks().into_iter().take(6).collect_vec();
    let by_cell = summary.comparisons.iter().into_group_map_by(|c| (c.cell.as_str(), c.benchmark.as_str()));
    let field = |cell: &CellResult, benchmark: &str| {
        if let Some(comparisons) = by_cell.get(&(cell.id.as_str(), benchmark)) {
            let first = comparisons[0];
            let other = if first.axis == summary.comparisons[0].axis {
                String::new()
            } else {
                format!(" (by {})", first.axis)
            };
            return Some(format!("{} {}{other}", change(first.overall.slowdown), first.verdict()));
        }
        let series = cell.usable(benchmark)?;
        let values = series.points(Average::Trimmed).into_iter().map(|point| point.value);
        Some(format!(
            "{} {}",
            number(values.reduce(if series.unit.higher_is_better { f64::max } else { f64::min })?),
            series.unit
        ))
    };
    let row = |cell: &CellResult| {
        let fields = benchmarks.iter().map(|benchmark| field(cell, benchmark).unwrap_or("-".into()));
        [cell.id.clone(), cell.status.to_string()].into_iter().chain(fields).collect()
    };
    Table {
        header: ["cell", "status"].iter().chain(&benchmarks).map(ToString::to_string).collect(),
        rows: summary.cells.iter().map(row).collect(),
    }
}

/// Each kind of finding once, with the cells that have it.
pub fn findings(cells: &[CellResult], lightest: Weight) -> String {
    let leading = |cell: &'_ CellResult, finding: &Finding| {
        // How a launch died is no news once its cause is known.
        (finding.weight <= lightest || finding.is(Code::RepeatedOutput) || finding.is(Code::UncleanExit))
            && (finding.weight != Weight::Symptom || cell.findings[0].weight == Weight::Symptom)
    };
    let all = cells.iter().flat_map(|cell| {
        cell.findings.iter().filter(move |f| leading(cell, f)).map(move |finding| (cell, finding))
    });
    let kinds = all.into_group_map_by(|(_, finding)| (finding.weight, &finding.code, &finding.message));
    let describe = |(_, found): (_, Vec<(&CellResult, &Finding)>)| {
        format!("{}\n{}\n", some_of(&found.iter().map(|(cell, _)| &cell.id).collect_vec(), 4), found[0].1)
    };
    kinds.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).take(12).map(describe).collect()
}

fn launched_apart(cells: &[CellResult]) -> String {
    let apart = cells.iter().filter(|cell| cell.has(Code::NoTurns)).map(|cell| &cell.id).collect_vec();
    if apart.is_empty() {
        return String::new();
    }
    format!(
        "Launched alone, for not fitting beside other worlds ({}): {}\n\n",
        Code::NoTurns,
        some_of(&apart, 4)
    )
}

pub fn campaign(summary: &Summary, answers: &[Answer]) -> String {
    let legend = if summary.comparisons.is_empty() {
        "Values are each benchmark's best."
    } else {
        "Values are a baseline's best; percentages are changes in time against it."
    };
    let answers = answers.iter().map(|answer| format!("{} {}\n", answer.question, answer.headline)).join("");
    let missed = summary
        .expectations
        .iter()
        .filter(|checked| checked.outcome != crate::judge::Outcome::Met)
        .take(SHORT);
    let missed = missed.map(|checked| {
        format!(
            "  {}: {}: expected {}, found {}\n",
            checked.outcome, checked.cell, checked.expected, checked.found
        )
    });
    format!(
        "{}{legend}\n\n{}{}{answers}{}",
        overview(summary).terminal(SHORT),
        findings(&summary.cells, Weight::Symptom),
        launched_apart(&summary.cells),
        missed.format("")
    )
}

pub fn campaign_markdown(summary: &Summary, answers: &[Answer]) -> String {
    let answer = |answer: &Answer| {
        format!(
            "- **{}** {}\n",
            escape::markdown(&answer.question),
            escape::markdown(&format!("{} {}", answer.headline, answer.detail))
        )
    };
    let verdicts = if summary.comparisons.is_empty() {
        String::new()
    } else {
        verdicts(&summary.comparisons).markdown() + "\n"
    };
    format!(
        "# {}\n\n{}\n{verdicts}{}",
        escape::markdown(&summary.name),
        answers.iter().map(answer).join(""),
        cells(&summary.cells).markdown()
    )
}
