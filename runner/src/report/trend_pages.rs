//! The contexts of compare.hbs and history.hbs.

use super::Templates;
use super::parts::{LegendEntry, VerdictView};
use super::plots::WIDTH;
use crate::analysis::history::{History, Trend};
use crate::analysis::regression::Regression;
use crate::analysis::{Comparison, answers::Tone};
use crate::error::{Exit, Result};
use crate::output::views::history_conclusion;
use crate::plot::curves::{self, ratio_chart};
use crate::plot::{Chart, Curve, Mark, Scale};
use crate::stats::Verdict;
use crate::text::{change, some_of};
use itertools::Itertools;
use serde_json::{Value, json};

pub fn regression_page(regression: &Regression, templates: &Templates) -> Result<String> {
    let (exit, conclusion) = regression.conclusion();
    let tone = match exit {
        Exit::Fine if regression.with_verdict(Verdict::Inconclusive).next().is_none() => Tone::Good,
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
    let tone = if steps().any(|step| step.bands.iter().any(|band| band.slowdown > 1.0)) {
        Tone::Bad
    } else if history.trends.is_empty() || history.short_trends() > 0 {
        Tone::Open
    } else {
        Tone::Good
    };
    let stepped_first = history.trends.iter().sorted_by_key(|trend| trend.change_points.is_empty());
    let context = json!({
        "conclusion": history_conclusion(history),
        "tone": tone,
        "margin": history.margin,
        "campaigns": history.campaigns,
        "trends": stepped_first.map(|trend| trend_panel(history, trend)).collect_vec(),
    });
    templates.render("history", "History", context)
}

fn trend_panel(history: &History, trend: &Trend) -> Value {
    let marks = trend.points.iter().map(|point| {
        let text = format!("{}: {}", point.campaign, change(point.slowdown));
        Mark {
            x: point.index as f64 + 1.0,
            value: point.slowdown,
            interval: point.interval,
            text,
            singles: Vec::new(),
        }
    });
    let curve =
        [Curve { label: trend.benchmark.clone(), slot: 2, marks: marks.collect(), ..Curve::default() }];
    let chart = Chart {
        rules: trend.change_points.iter().map(|step| step.index as f64 + 0.5).collect(),
        ..ratio_chart(
            Scale::counting(history.campaigns.len()),
            "Campaign",
            &curve,
            history.margin.log_ratio(),
        )
    };
    let steps = trend.change_points.iter().map(|step| {
        let bands = step.bands.iter().map(|band| format!("{} {}", band.band, change(band.slowdown))).join(", ");
        json!({"campaign": step.campaign, "change": change(step.slowdown), "bands": bands, "changes": step.changes})
    });
    json!({
        "cell": trend.cell,
        "benchmark": trend.benchmark,
        "chart": chart.inline(WIDTH, 200.0, &format!("{} {} over the campaigns", trend.cell, trend.benchmark)),
        "steps": steps.collect_vec(),
        "broken_in": trend.broken_in,
    })
}
