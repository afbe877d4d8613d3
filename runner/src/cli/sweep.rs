//! `sweep`, and what `resume`, `report`, `figure` and `compare` do with one.

use super::flags::{Judging, Look, Page, Placement, SourceFlags};
use super::submit::show_submitted;
use crate::error::{Error, Exit, Result};
use crate::files;
use crate::judge::Decision;
use crate::judge::sweep::{SweepResult, changes::SweepChanges};
use crate::model::{Figure, Kind, Percent, Preset};
use crate::note;
use crate::present::check_files::CheckFiles;
use crate::present::plot::heat_map::HeatMap;
use crate::present::report::{Templates, sweep_page};
use crate::present::sweep::{words, write_all};
use crate::present::{plan_view, print};
use crate::run::{drive, images, sweep};
use crate::store::{Campaign, Lock};
use clap::Args;
use itertools::Itertools;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: SourceFlags,
    /// The new sweep's folder, which the nodes must see [default: NAME-DATE-TIME]
    #[arg(short, long, value_name = "DIR", value_parser = super::flags::destination())]
    output: Option<PathBuf>,
    /// So many nodes: the first of slurm.nodelist, or without that any of the partition
    #[arg(long, value_name = "N")]
    nodes: Option<usize>,
    /// Measure every pair of nodes, which finds every slow link
    #[arg(long)]
    all_pairs: bool,
    /// The smallest slowdown that is a fault
    #[arg(long, default_value = "10%")]
    margin: Percent,
    /// Submit and return; `resume` finishes the sweep
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    placement: Placement,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// A folder whose templates replace the built-in ones of the same name
    #[arg(long, value_name = "DIR")]
    templates: Option<PathBuf>,
}

struct Finishing<'a> {
    detach: bool,
    in_allocation: bool,
    json: bool,
    templates: Templates,
    files: &'a CheckFiles,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let Arguments { nodes, all_pairs, margin, detach, json, placement: Placement { in_allocation }, .. } =
        *arguments;
    let templates = Templates::load(arguments.templates.as_deref())?;
    let manifest =
        sweep::plan(&arguments.source.source(), &sweep::Wishes { nodes, all_pairs, margin, in_allocation })?;
    let folder =
        arguments.output.clone().unwrap_or_else(|| drive::dated_folder(Path::new(""), &manifest.matrix.name));
    images::require(&manifest, &folder)?;
    let campaign = drive::create(&folder, manifest)?;
    let _lock = Lock::take(&campaign.folder)?;
    drive::announce(&campaign.manifest);
    note!("{}: {}", folder.display(), plan_view::extent(&campaign.manifest));
    Finishing { detach, in_allocation, json, templates, files: &CheckFiles::default() }.finish(campaign)
}

/// Takes a campaign that has been locked and reopened.
pub fn resume(
    campaign: Campaign,
    detach: bool,
    placement: Placement,
    flags: (&Judging, &Look),
    files: &CheckFiles,
) -> Result<Exit> {
    let (judging, templates) = (flags.0, Templates::load(flags.1.templates.as_deref())?);
    refuse_unfitting(judging, judging.tolerance.margin.is_some())?;
    Finishing { detach, in_allocation: placement.in_allocation, json: judging.json, templates, files }
        .finish(campaign)
}

fn refuse_unfitting(judging: &Judging, has_late_margin: bool) -> Result<()> {
    let given = [
        ("--require", judging.require.is_some()),
        ("--drift", judging.tolerance.drift.is_some()),
        ("--margin", has_late_margin),
    ];
    match given.into_iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => Err(Error::input(format!("{flag} does not apply to a sweep here"), "drop it")),
        None => Ok(()),
    }
}

fn decision<'a>(exit: Exit) -> Decision<'a> {
    Decision { campaign: None, regression: None, cells: &[], exit, reason: None }
}

impl Finishing<'_> {
    fn finish(self, mut campaign: Campaign) -> Result<Exit> {
        if self.detach && !drive::is_finished(&campaign)? {
            let jobs = drive::start(&campaign, self.in_allocation)?;
            return show_submitted(self.json, &campaign, jobs).map(|()| Exit::Fine);
        }
        sweep::complete(&mut campaign, self.in_allocation)?;
        let result = SweepResult::of(&campaign)?;
        let page = write_all(&campaign.folder, &campaign.manifest, &result, &self.templates)?;
        let (json, markdown) = (self.json.then_some(&result), || words::sweep_markdown(&result));
        self.files.deliver(&decision(result.exit), json, &[page], words::terminal(&result), markdown)?;
        Ok(result.exit)
    }
}

/// Draws the heat map of each cell that `wanted` allows.
pub fn figure(campaign: &Campaign, wanted: &Figure, stem: Option<PathBuf>) -> Result<()> {
    if wanted.kind.is_some_and(|kind| kind != Kind::Heatmap) {
        return Err(Error::input("a sweep's only figure is its heat map", "drop --kind"));
    }
    let result = SweepResult::of(campaign)?;
    let chosen = campaign
        .manifest
        .cells
        .iter()
        .zip(&result.sweeps)
        .filter(|(cell, _)| wanted.filter.matches(&cell.axes));
    let maps = chosen.filter_map(|(cell, sweep)| Some((&cell.id, HeatMap::of(sweep)?))).collect_vec();
    if maps.is_empty() {
        return Err(Error::input(
            "no such cell of this sweep has a heat map",
            "check --where, and `mpimatrix report`",
        ));
    } else if maps.len() > 1 && stem.is_some() {
        return Err(Error::input(
            "each cell of a sweep has a figure of its own",
            "choose one with --where, or drop -o",
        ));
    }
    let preset = wanted.preset.unwrap_or(Preset::Blog);
    for (id, map) in &maps {
        let stem = stem.clone().unwrap_or_else(|| campaign.folder.join(format!("figures/{id}-{preset}")));
        for file in map.write(&stem, wanted.title.as_ref().unwrap_or(id), preset, &wanted.format)? {
            print(&format!("{}\n", file.display()))?;
        }
    }
    Ok(())
}

pub fn is_sweep(folder: &Path) -> bool {
    Campaign::open(folder).is_ok_and(|campaign| campaign.manifest.matrix.sweep.is_some())
}

pub fn compare(
    old: &[PathBuf],
    new: &Path,
    judging: &Judging,
    page: &Page,
    files: &CheckFiles,
) -> Result<Exit> {
    refuse_unfitting(judging, false)?;
    let [old] = old else {
        return Err(Error::input("a sweep is compared with just one other", "name two folders"));
    };
    let (old, new) = (Campaign::open(old)?, Campaign::open(new)?);
    crate::judge::check_ignored(&judging.criteria(), [&old.manifest, &new.manifest])?;
    let (old, new) = (SweepResult::of(&old)?, SweepResult::of(&new)?);
    let tolerance = &judging.tolerance;
    let changes =
        SweepChanges::between(&old, &new, tolerance.margin.unwrap_or(new.margin), &tolerance.ignore);
    if let Some(file) = &page.html {
        files::write(file, sweep_page::of_changes(&changes, &Templates::load(page.templates.as_deref())?)?)?;
    }
    let (json, markdown) = (judging.json.then_some(&changes), || words::changes_markdown(&changes));
    files.deliver(
        &decision(changes.exit()),
        json,
        page.html.as_slice(),
        words::changes_terminal(&changes),
        markdown,
    )?;
    Ok(changes.exit())
}
