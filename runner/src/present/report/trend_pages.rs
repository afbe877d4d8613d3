//! The contexts of compare.hbs and history.hbs.

use super::Templates;
use super::parts::{LegendEntry, VerdictView};
use super::plots::WIDTH;
use crate::error::{Error, Exit, Result};
use crate::judge::Comparison;
use crate::judge::history::{History, Trend, TrendPoint};
use crate::judge::regression::Regression;
use crate::present::answers::Tone;
use crate::present::escape;
use crate::present::plot::curves::{self, ratio_chart};
use crate::present::plot::{Chart, Curve, Mark, Scale};
use crate::present::trend_views::{history_conclusion, open_questions};
use crate::text::{change, some_of};
use itertools::Itertools;
use serde_json::{Value, json};

/// Takes the place of a page that could not be made. It uses no template, since that may be what failed.
pub fn error_page(error: &Error) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>No result · mpimatrix</title>\n\
         <h1>No result</h1>\n<p><b>{}</b></p>\n<p>{}</p>\n",
        escape::xml(&error.message),
        escape::xml(&error.remedy)
    )
}

pub fn regression_page(regression: &Regression, templates: &Templates) -> Result<String> {
    let (exit, conclusion) = regression.conclusion();
    let tone = match exit {
        Exit::Fine => Tone::Good,
        Exit::Failed => Tone::Bad,
        _ => Tone::Open,
    };
    let benchmarks = regression
        .comparisons
        .iter()
        .map(|comparison| comparison.benchmark.as_str())
        .sorted()
        .dedup()
        .collect_vec();
    let by_cell = regression.comparisons.iter().into_group_map_by(|comparison| &comparison.cell);
    let worst_first = regression.comparisons.iter().map(|comparison| &comparison.cell).unique();
    let context = json!({
        "conclusion": conclusion,
        "tone": tone,
        "terms": regression.terms(),
        "warnings": regression.warnings,
        "broken": regression.broken,
        "only_old": regression.only_old,
        "only_new": regression.only_new,
        "unjudged": regression.unjudged,
        "open": open_questions(regression),
        "uncompared": regression.uncompared,
        "verdicts": regression.comparisons.iter().map(VerdictView::of).collect_vec(),
        "cells": worst_first.map(|cell| regression_panel(&by_cell[cell], &benchmarks, regression.margin.log_ratio())).collect_vec(),
    });
    templates.render(
        "compare",
        &format!("{} against {}", regression.new, some_of(&regression.old, 3)),
        context,
    )
}

fn regression_panel(comparisons: &[&Comparison], benchmarks: &[&str], margin: f64) -> Value {
    let curve = |comparison: &&Comparison| {
        let slot = 1 + benchmarks.partition_point(|name| *name < comparison.benchmark.as_str());
        Curve { label: comparison.benchmark.clone(), slot, ..curves::ratios(comparison) }
    };
    let sized = comparisons.iter().filter(|comparison| comparison.worst.size_bytes.is_some());
    let sizes =
        sized.clone().flat_map(|comparison| &comparison.sizes).filter_map(|at| at.size_bytes).collect_vec();
    let (drawn, id) =
        (sized.map(curve).sorted_by_key(|curve| curve.slot).collect_vec(), &comparisons[0].cell);
    let chart = ratio_chart(Scale::sizes(&sizes), curves::SIZE_TITLE, &drawn, margin);
    json!({
        "id": id,
        "changes": comparisons[0].changes,
        "legend": drawn.iter().map(LegendEntry::of).collect_vec(),
        "chart": (!drawn.is_empty()).then(|| chart.inline(WIDTH, 220.0, &format!("{id}: new time against old"))),
    })
}

pub fn history_page(history: &History, templates: &Templates) -> Result<String> {
    let steps = || history.trends.iter().flat_map(|trend| &trend.change_points);
    let is_broken_now = history.campaigns.last().is_some_and(|latest| !latest.troubled.is_empty());
    let tone = if is_broken_now || steps().any(|step| step.bands.iter().any(|band| band.slowdown > 1.0)) {
        Tone::Bad
    } else if history.trends.is_empty()
        || history.short_trends() > 0
        || !history.incomplete_campaigns().is_empty()
    {
        Tone::Open
    } else {
        Tone::Good
    };
    let dates = date_scale(history);
    let stepped_first = history.trends.iter().sorted_by_key(|trend| trend.change_points.is_empty());
    let context = json!({
        "conclusion": history_conclusion(history),
        "tone": tone,
        "margin": history.margin,
        "campaigns": history.campaigns,
        "trends": stepped_first.map(|trend| trend_panel(history, trend, &dates)).collect_vec(),
    });
    templates.render("history", "History", context)
}

/// Each campaign's place, labelled with its date, and with its time too where dates repeat.
fn date_scale(history: &History) -> Scale {
    let labels = |format: &str| {
        history.campaigns.iter().map(|dated| dated.created.strftime(format).to_string()).collect_vec()
    };
    let days = labels("%F");
    let labels = if 2 * days.iter().unique().count() > days.len() { days } else { labels("%F %H:%M") };
    Scale::dated(labels)
}

fn trend_panel(history: &History, trend: &Trend, dates: &Scale) -> Value {
    let mark = |point: &TrendPoint| {
        let date = history.campaigns[point.index].created.strftime("%F");
        Mark {
            x: point.index as f64,
            value: point.slowdown,
            interval: point.interval,
            text: format!("{} ({date}): {}", point.campaign, change(point.slowdown)),
            singles: Vec::new(),
        }
    };
    // A line across a gap would pass for a measurement.
    let unbroken = trend.points.chunk_by(|earlier, later| earlier.index + 1 == later.index);
    let curve = |points: &[TrendPoint]| Curve {
        label: trend.benchmark.clone(),
        slot: 2,
        marks: points.iter().map(mark).collect(),
        ..Curve::default()
    };
    let curves = unbroken.map(curve).collect_vec();
    let chart = Chart {
        rules: trend.change_points.iter().map(|step| step.index as f64 - 0.5).collect(),
        gaps: trend.gaps.iter().map(|gap| gap.index as f64).collect(),
        ..ratio_chart(dates.clone(), "Date (UTC)", &curves, history.margin.log_ratio())
    };
    let gaps = trend.gaps.iter().map(|gap| {
        json!({"campaign": gap.campaign, "created": history.campaigns[gap.index].created, "reason": gap.reason})
    });
    let steps = trend.change_points.iter().map(|step| {
        let bands = step.bands.iter().map(|band| format!("{} {}", band.band, change(band.slowdown))).join(", ");
        let created = history.campaigns[step.index].created;
        json!({"campaign": step.campaign, "created": created, "change": change(step.slowdown), "bands": bands, "changes": step.changes})
    });
    json!({
        "cell": trend.cell,
        "benchmark": trend.benchmark,
        "chart": chart.inline(WIDTH, 200.0, &format!("{} {} over the campaigns", trend.cell, trend.benchmark)),
        "steps": steps.collect_vec(),
        "broken_in": trend.broken_in,
        "gaps": gaps.collect_vec(),
    })
}
