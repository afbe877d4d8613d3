//! `run` and `resume`: launch what is missing, report, and judge.

use super::steps;
use crate::analysis::answers::answers;
use crate::analysis::attribution::did_not_build;
use crate::analysis::regression::{Regression, Side};
use crate::analysis::{Comparison, Summary};
use crate::campaign::{Campaign, Lock};
use crate::cli::{Finishing, Resume, Run};
use crate::error::{Exit, Result};
use crate::output::{self, junit, views};
use crate::report::{self, Templates};
use crate::{drive, files, note};
use serde::Serialize;

pub fn run(arguments: &Run) -> Result<Exit> {
    let finishing = &arguments.finishing;
    finishing.judging.translate((|| {
        let expanded = arguments.source.load()?;
        let old = Side::open_all(&finishing.against, false)?;
        let templates = Templates::load(finishing.look.templates.as_deref())?;
        let scheduler = arguments.source.scheduler_here(&expanded, finishing.placement.in_allocation)?;
        let mut manifest = drive::plan(expanded, scheduler)?;
        manifest.against = old.iter().map(|side| side.campaign.folder.clone()).collect();
        let folder = arguments.output.clone().unwrap_or_else(|| drive::dated_folder(&manifest.matrix.name));
        let campaign = drive::create(&folder, manifest)?;
        let _lock = Lock::take(&campaign.folder)?;
        steps::announce(&campaign.manifest);
        note!("{}: {}", folder.display(), steps::extent(&campaign.manifest));
        finish(campaign, &old, &templates, finishing)
    })())
}

pub fn resume(arguments: &Resume) -> Result<Exit> {
    let finishing = &arguments.finishing;
    finishing.judging.translate((|| {
        let _lock = Lock::take(&Campaign::open(&arguments.dir)?.folder)?;
        // Read again, since another runner may have added jobs before it let go.
        let mut campaign = Campaign::open(&arguments.dir)?;
        let against =
            if finishing.against.is_empty() { &campaign.manifest.against } else { &finishing.against };
        let old = Side::open_all(against, false)?;
        let templates = Templates::load(finishing.look.templates.as_deref())?;
        drive::reopen(&mut campaign, arguments.scheduler, finishing.placement.in_allocation)?;
        finish(campaign, &old, &templates, finishing)
    })())
}

#[derive(Serialize)]
struct Results {
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    against: Option<Regression>,
}

impl Results {
    fn of(campaign: &Campaign, old: &[Side], finishing: &Finishing) -> Result<Self> {
        let against =
            || Regression::between(old, &Side::open(&campaign.folder)?, &finishing.judging.tolerance.terms());
        Ok(Self { summary: Summary::of(campaign)?, against: (!old.is_empty()).then(against).transpose()? })
    }

    fn comparisons(&self) -> Vec<&Comparison> {
        self.summary
            .comparisons
            .iter()
            .chain(self.against.iter().flat_map(|against| &against.comparisons))
            .collect()
    }
}

fn finish(
    mut campaign: Campaign,
    old: &[Side],
    templates: &Templates,
    finishing: &Finishing,
) -> Result<Exit> {
    let in_allocation = finishing.placement.in_allocation;
    let results = loop {
        if finishing.detach && !drive::is_finished(&campaign)? {
            let submitted = drive::start(&campaign, in_allocation)?;
            let shown = serde_json::json!({"submitted": submitted});
            return output::show(finishing.judging.json, &shown, || steps::detached(&campaign, submitted))
                .map(|()| Exit::Fine);
        }
        let is_finished = drive::complete(&campaign, in_allocation)?;
        let results = Results::of(&campaign, old, finishing)?;
        let manifest = &campaign.manifest;
        let next_look = manifest
            .matrix
            .repeats
            .looks()
            .into_iter()
            .find(|&look| is_finished && look > manifest.last_round());
        let unsettled = next_look
            .map(|look| (look, drive::unsettled(manifest, &results.summary.cells, &results.comparisons())));
        match unsettled.filter(|(_, cells)| !cells.is_empty()) {
            Some((look, cells)) => drive::extend(&mut campaign, &cells, look)?,
            None => break results,
        }
    };
    publish(&campaign, &results, templates, finishing)?;
    let Results { summary, against } = &results;
    if finishing.judging.git_bisect && summary.cells.iter().any(did_not_build) {
        return Ok(Exit::Untestable);
    }
    let regressed = against.as_ref().map_or(Exit::Fine, |against| against.conclusion().0);
    Ok(summary
        .exit(&campaign.manifest.matrix)
        .or(regressed)
        .or(finishing.judging.required(&results.comparisons())))
}

fn publish(
    campaign: &Campaign,
    results: &Results,
    templates: &Templates,
    finishing: &Finishing,
) -> Result<()> {
    let Results { summary, against } = results;
    let mut pages = vec![report::write_all(campaign, summary, templates, finishing.look.average)?];
    if let Some(against) = against {
        files::write_json(&campaign.folder.join("compare.json"), against)?;
        pages.push(campaign.folder.join("compare.html"));
        files::write(&pages[1], report::regression_page(against, templates)?)?;
    }
    let answers = answers(summary, &campaign.manifest.pairs());
    let after = |view: fn(&Regression) -> String| {
        against.iter().map(|against| format!("\n{}", view(against))).collect::<String>()
    };
    finishing.judging.deliver(
        results,
        &pages,
        || views::campaign(summary, &answers) + &after(views::regression),
        || views::campaign_markdown(summary, &answers) + &after(views::regression_markdown),
        || junit::render(Some((&campaign.manifest.matrix, summary)), against.as_ref()),
    )
}
