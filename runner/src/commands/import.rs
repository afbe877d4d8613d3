//! `import`: adds OSU or IMB output to a campaign. Every file is checked before any is added.

use crate::campaign::{Campaign, Import, Lock, Manifest, Scheduler};
use crate::cli;
use crate::diagnose::{KnownFailures, telling_lines};
use crate::error::{Error, Result};
use crate::ingest::import::{axes_of, doubt, series, tables_by_cell};
use crate::ingest::tables::{self, Table};
use crate::matrix::{Axes, Axis, Cell, Matrix, Setting};
use crate::output::{self, views};
use crate::text::{count, digest};
use crate::{files, note};
use itertools::Itertools;
use serde::Serialize;
use std::path::Path;

struct Source<'a> {
    file: &'a Path,
    text: String,
    tables: Vec<Table>,
}

#[derive(Serialize)]
struct Added {
    file: String,
    tables: usize,
    rows: usize,
}

pub fn import(arguments: &cli::Import) -> Result<()> {
    let labels = labels(&arguments.set)?;
    let sources = arguments.files.iter().map(|file| read(file, &labels)).collect::<Result<Vec<_>>>()?;
    let folder = &arguments.output;
    if !Campaign::exists(folder) {
        let name = std::path::absolute(folder)
            .ok()
            .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        let matrix = Matrix { name: name.unwrap_or("imported".into()), ..Matrix::default() };
        Campaign::create(folder, Manifest::new(matrix, Scheduler::Local))?;
    }
    let _lock = Lock::take(folder)?;
    let mut campaign = Campaign::open(folder)?;
    let added =
        sources.iter().map(|source| add(&mut campaign, source, &labels)).collect::<Result<Vec<_>>>()?;
    for Setting(axis, value) in &arguments.baseline {
        campaign.manifest.matrix.baselines.get_or_insert_default().insert(*axis, value.clone());
    }
    campaign.save()?;

    let by_cell = tables_by_cell(&campaign)?;
    let touched = sources
        .iter()
        .flat_map(|source| &source.tables)
        .map(|table| (axes_of(&labels, table), &table.benchmark));
    for (axes, benchmark) in touched.unique() {
        let tables = by_cell.get(&axes).map_or(&[][..], Vec::as_slice);
        for series in series(tables).iter().filter(|series| series.benchmark == *benchmark) {
            if let Some(reason) = doubt(series, tables) {
                let rounds = series.rows.len();
                note!(
                    "Warning: the {rounds} {benchmark} tables of {} count as rounds, but do not look like repeats: {reason}",
                    axes.id()
                );
            }
        }
    }
    output::show(arguments.json, &serde_json::json!({"files": added}), || {
        added
            .iter()
            .map(|added| {
                format!(
                    "{}: added {}, {}\n",
                    added.file,
                    count(added.tables, "table"),
                    count(added.rows, "row")
                )
            })
            .collect()
    })
}

fn labels(settings: &[Setting]) -> Result<Axes> {
    let mut labels = Axes::default();
    for Setting(axis, value) in settings {
        if labels.0.insert(*axis, value.clone()).is_some_and(|earlier| earlier != *value) {
            return Err(Error::input(
                format!("--set gives {axis} two values"),
                "import each set of files on its own",
            ));
        }
    }
    Ok(labels)
}

fn read<'a>(file: &'a Path, labels: &Axes) -> Result<Source<'a>> {
    let (name, text) = (file.display(), files::read_text(file)?);
    let all = tables::parse(&text);
    for table in &all {
        if !table.failed.is_empty() {
            note!(
                "Warning: {name}: left out {} of {} that failed validation",
                count(table.failed.len(), "row"),
                table.benchmark
            );
        }
        if table.is_jumbled {
            note!(
                "Warning: {name}: rows of {} repeat or go backwards, as when two runs share a file; those were left out",
                table.benchmark
            );
        }
    }
    if all.iter().any(|table| table.benchmark.contains("_cuda"))
        && all.iter().any(|table| table.benchmark == "mbw_mr")
    {
        note!("Warning: {name}: other tables ran on GPUs, and osu_mbw_mr does not say whether it did");
    }
    let (tables, empty): (Vec<_>, Vec<_>) = all.into_iter().partition(|table| !table.rows.is_empty());
    if tables.is_empty() {
        let reason = match empty.first() {
            Some(table) if !table.failed.is_empty() => "every row failed validation".into(),
            Some(table) => format!("its {} table has no rows", table.benchmark),
            None if text.trim().is_empty() => "it is empty".into(),
            None => "it has no OSU or IMB table".into(),
        };
        return Err(Error::input(
            format!("{name} holds no results: {reason}"),
            diagnosis(&text, labels, !empty.is_empty())?,
        ));
    }
    for table in empty.iter().filter(|table| table.benchmark != "hello") {
        note!("Warning: {name}: a table of {} has no rows", table.benchmark);
    }
    match tables.iter().find(|table| labels.get(Axis::Suite).is_some_and(|suite| suite != table.suite.word()))
    {
        Some(table) => Err(Error::input(
            format!("{name} holds {} output, against --set suite", table.suite),
            "leave out --set suite",
        )),
        None => Ok(Source { file, text, tables }),
    }
}

fn diagnosis(text: &str, labels: &Axes, has_begun: bool) -> Result<String> {
    let family = crate::diagnose::Family::of(labels.mpi());
    let findings = KnownFailures::load(&[] as &[&Path])?.recognise(&[text], labels, family, true);
    Ok(match findings.is_empty() {
        false => format!(
            "its text shows a known failure, and nothing was imported\n{}",
            findings.iter().map(views::finding).join("")
        ),
        true if has_begun => {
            format!("the run seems to have died, and nothing was imported\n{}", telling_lines(&[text], 4))
        }
        true => "give the programs' own output, titles included; nothing was imported".into(),
    })
}

fn add(campaign: &mut Campaign, source: &Source, labels: &Axes) -> Result<Added> {
    let (file, digest) = (source.file.display().to_string(), digest(&source.text));
    let manifest = &mut campaign.manifest;
    let same_cells = |earlier: &Import| {
        source.tables.iter().all(|table| axes_of(&earlier.labels, table) == axes_of(labels, table))
    };
    if manifest.imports.iter().any(|earlier| earlier.digest == digest && same_cells(earlier)) {
        note!("Note: {file} is already in the campaign with these labels");
        return Ok(Added { file, tables: 0, rows: 0 });
    }
    for axes in source.tables.iter().map(|table| axes_of(labels, table)).unique() {
        match manifest.cells.iter().position(|cell| cell.axes == axes) {
            Some(known) if manifest.jobs.iter().any(|job| job.cells.contains(&known)) => {
                let message =
                    format!("{} is a cell that this campaign runs itself", manifest.cells[known].id);
                return Err(Error::input(message, "tell the two apart, as with --set variant=imported"));
            }
            Some(_) => {}
            None => {
                let candidates =
                    std::iter::once(axes.id()).chain((2..).map(|number| format!("{}_{number}", axes.id())));
                let id = candidates.into_iter().find(|id| manifest.cells.iter().all(|cell| cell.id != *id));
                manifest.cells.push(Cell { id: id.expect("some id is free"), axes });
            }
        }
    }
    let name = source.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    manifest.imports.push(Import { name, digest: digest.clone(), labels: labels.clone() });
    files::write(&campaign.imported(&digest), &source.text)?;
    Ok(Added {
        file,
        tables: source.tables.len(),
        rows: source.tables.iter().map(|table| table.rows.len()).sum(),
    })
}
