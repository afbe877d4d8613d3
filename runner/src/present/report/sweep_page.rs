//! The context of sweep.hbs, for one sweep and for the changes between two.

use super::Templates;
use super::parts::Link;
use crate::error::{Exit, Result};
use crate::judge::sweep::changes::SweepChanges;
use crate::judge::sweep::{Fault, SweepResult};
use crate::present::answers::Tone;
use crate::present::plot::heat_map::HeatMap;
use crate::present::sweep::{tables, words};
use crate::present::table::Table;
use crate::store::Manifest;
use itertools::Itertools;
use serde_json::{Value, json};

/// Of a cell's nodes, the slowest so many are listed. tables/nodes.csv has them all.
const MOST_NODES: usize = 64;

fn tone(exit: Exit) -> Tone {
    match exit {
        Exit::Fine => Tone::Good,
        Exit::Failed => Tone::Bad,
        _ => Tone::Open,
    }
}

fn table(table: Table, most_rows: usize) -> Value {
    let shown = &table.rows[..table.rows.len().min(most_rows)];
    json!({"header": table.header, "rows": shown, "more": table.rows.len() - shown.len()})
}

pub fn of_sweep(
    manifest: &Manifest,
    result: &SweepResult,
    maps: &[Option<HeatMap>],
    templates: &Templates,
) -> Result<String> {
    let fault = |fault: &Fault| json!({"kind": fault.kind, "cell": fault.cell, "sentence": words::sentence(fault), "evidence": words::evidence(fault)});
    let cells = result.cells.iter().zip(&result.sweeps).zip(maps).map(|((cell, sweep), map)| {
        json!({
            "id": cell.id,
            "map": map.as_ref().map(|map| map.svg(&cell.id, None)),
            "remarks": words::remarks(sweep),
            "nodes": table(tables::nodes(sweep), MOST_NODES),
            "findings": cell.findings,
        })
    });
    let link = |fault: &Fault| {
        Some(Link { target: format!("cell-{}", fault.cell.as_ref()?), label: words::sentence(fault) })
    };
    let context = json!({
        "links": result.faults.iter().filter_map(link).take(Link::MOST).collect_vec(),
        "question": "Is any node at fault?",
        "tone": tone(result.exit),
        "headline": words::headline(result),
        "exclude": result.exclude,
        "doubts": words::doubts(result),
        "faults": result.faults.iter().map(fault).collect_vec(),
        "overview": table(tables::cells(result), usize::MAX),
        "cells": cells.collect_vec(),
        "provenance": manifest.public_provenance(),
    });
    templates.render("sweep", &result.name, context)
}

pub fn of_changes(changes: &SweepChanges, templates: &Templates) -> Result<String> {
    let context = json!({
        "question": "Has any node got worse?",
        "tone": tone(changes.exit()),
        "headline": words::changes_headline(changes),
        "exclude": changes.worse,
        "doubts": changes.doubts,
        "overview": table(tables::changes(changes), usize::MAX),
    });
    templates.render("sweep", words::CHANGES_TITLE, context)
}
