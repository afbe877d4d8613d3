//! Comparisons of campaigns and histories, as tables and short texts.

use super::escape;
use super::table::Table;
use super::views::{SHORT, verdicts};
use crate::judge::Comparison;
use crate::judge::history::{ENOUGH_CAMPAIGNS, History};
use crate::judge::regression::Regression;
use crate::stats::Verdict;
use crate::text::{change, count, some_of};
use itertools::Itertools;

/// Each comparison that is neither proven slower nor cleared: where, how bad it could be, and what would close it.
pub fn open_questions(regression: &Regression) -> Vec<String> {
    let where_open = |comparison: &Comparison, bands: &[crate::stats::Band]| {
        let open = comparison.bands.iter().filter(|band| bands.is_empty() || bands.contains(&band.band));
        let name = |band| {
            if comparison.worst.size_bytes.is_some() { format!("{band} sizes ") } else { String::new() }
        };
        open.map(|band| {
            format!("{}{} ({})", name(band.band), change(band.ratio.slowdown), band.ratio.interval_text())
        })
        .join(", ")
    };
    let describe = |(comparison, open): (&Comparison, &crate::judge::Open)| {
        format!(
            "{}, {}: {}; {}",
            comparison.cell,
            comparison.benchmark,
            where_open(comparison, &open.bands),
            open.remedy()
        )
    };
    regression.open().map(describe).collect()
}

fn first_of(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > SHORT {
        let rest = lines.split_off(SHORT).len();
        lines.push(format!("... and {rest} more"));
    }
    lines
}

/// Lines about a comparison of campaigns: a heading, and what stands under it.
fn regression_notes(regression: &Regression) -> Vec<(String, Vec<String>)> {
    let or_nothing = |changes: Vec<String>| {
        if changes.is_empty() { vec!["nothing that is recorded".into()] } else { changes }
    };
    let broken = regression.broken.iter().map(|cell| {
        let causes =
            cell.findings.iter().take(2).map(|finding| format!("{}: {}", finding.code, finding.message));
        (
            format!("{} worked, and is now {}:", cell.cell, cell.status),
            causes.chain(cell.changes.iter().map(ToString::to_string)).collect(),
        )
    });
    let slower = regression
        .comparisons
        .iter()
        .filter(|c| c.verdict() == Verdict::Slower || c.suspected)
        .unique_by(|c| &c.cell);
    let slower = slower.map(|c| {
        (
            format!("What changed for {}:", c.cell),
            or_nothing(c.changes.iter().map(ToString::to_string).collect()),
        )
    });
    let lists = [
        ("Only in the old", &regression.only_old),
        ("Only in the new", &regression.only_new),
        ("Not comparable", &regression.unjudged),
    ];
    let lists = lists
        .into_iter()
        .filter(|(_, ids)| !ids.is_empty())
        .map(|(what, ids)| format!("{what}: {}", some_of(ids, SHORT)));
    let warnings = regression.warnings.iter().map(|warning| format!("Warning: {warning}"));
    let unsettled = [
        ("Still open:", open_questions(regression)),
        ("Not compared:", regression.uncompared.iter().map(ToString::to_string).collect()),
    ];
    let unsettled = unsettled.into_iter().filter(|(_, lines)| !lines.is_empty());
    broken
        .chain(slower)
        .chain(unsettled.map(|(heading, lines)| (heading.into(), first_of(lines))))
        .chain(lists.chain(warnings).chain([regression.terms()]).map(|line| (line, Vec::new())))
        .collect()
}

fn regression_table(regression: &Regression) -> Table {
    let mut table = verdicts(&regression.comparisons);
    if regression.comparisons.iter().all(|comparison| comparison.cell == comparison.baseline) {
        table.rows.iter_mut().chain([&mut table.header]).for_each(|row| drop(row.remove(1)));
    }
    table
}

pub fn regression(regression: &Regression) -> String {
    let note = |(heading, lines): (String, Vec<String>)| {
        format!("{heading}\n{}", lines.iter().map(|line| format!("  {line}\n")).join(""))
    };
    let table = if regression.comparisons.is_empty() {
        String::new()
    } else {
        regression_table(regression).terminal(SHORT) + "\n"
    };
    format!(
        "{table}{}{}\n",
        regression_notes(regression).into_iter().map(note).join(""),
        regression.conclusion().1
    )
}

pub fn regression_markdown(regression: &Regression) -> String {
    let note = |(heading, lines): (String, Vec<String>)| {
        format!(
            "- {}\n{}",
            escape::markdown(&heading),
            lines.iter().map(|line| format!("  - {}\n", escape::markdown(line))).join("")
        )
    };
    format!(
        "# {}\n\n**{}**\n\n{}\n{}",
        escape::markdown(&format!("{} against {}", regression.new, some_of(&regression.old, 3))),
        escape::markdown(&regression.conclusion().1),
        regression_notes(regression).into_iter().map(note).join(""),
        regression_table(regression).markdown(),
    )
}

pub fn history_conclusion(history: &History) -> String {
    let stepped = history.trends.iter().filter(|trend| !trend.change_points.is_empty()).count();
    let scope = format!(
        "{} over {}",
        count(history.trends.len(), "trend"),
        count(history.campaigns.len(), "campaign")
    );
    let found = match stepped {
        _ if history.trends.is_empty() => "No campaign has a measurement to follow.".into(),
        0 => format!("No change point in {scope}."),
        _ => format!("Change points in {stepped} of {scope}."),
    };
    let incomplete = history.incomplete_campaigns();
    let names = incomplete
        .iter()
        .rev()
        .map(|dated| format!("{} ({})", dated.name, dated.created.strftime("%F")))
        .collect_vec();
    let found = match names.len() {
        0 => found,
        broken => format!(
            "{found} Something broke or is missing in {}: {}.",
            count(broken, "campaign"),
            some_of(&names, 3)
        ),
    };
    match history.short_trends() {
        0 => found,
        short => format!(
            "{found} Too few campaigns to rule one out in {}: that takes {ENOUGH_CAMPAIGNS}.",
            count(short, "trend")
        ),
    }
}

pub fn history(history: &History) -> String {
    let row = |trend: &crate::judge::history::Trend| {
        let latest = trend.points.last().map(|point| change(point.slowdown)).unwrap_or_default();
        let steps = trend
            .change_points
            .iter()
            .map(|step| format!("{} at {}", change(step.slowdown), step.campaign))
            .join(", ");
        let gaps =
            trend.gaps.iter().rev().map(|gap| format!("{} ({})", gap.campaign, gap.reason)).collect_vec();
        [
            trend.cell.clone(),
            trend.benchmark.clone(),
            trend.points.len().to_string(),
            latest,
            steps,
            some_of(&gaps, 2),
        ]
    };
    let trends = history.trends.iter().sorted_by_key(|trend| trend.change_points.is_empty());
    let table = Table::new(
        ["cell", "benchmark", "campaigns", "latest against start", "change points", "gaps"],
        trends.map(row),
    );
    let steps = history
        .trends
        .iter()
        .flat_map(|trend| trend.change_points.iter().map(move |step| (&trend.cell, step)));
    let changes = steps.unique_by(|(cell, step)| (*cell, step.index)).take(SHORT).map(|(cell, step)| {
        let lines = if step.changes.is_empty() {
            "nothing that is recorded".into()
        } else {
            step.changes.iter().join("\n  ")
        };
        format!("What changed for {cell} at {}:\n  {lines}\n", step.campaign)
    });
    format!("{}\n{}{}\n", table.terminal(2 * SHORT), changes.format(""), history_conclusion(history))
}
