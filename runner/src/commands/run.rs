//! `run` and `resume`: launch what is missing, report, and judge.

use super::judging::{CheckFiles, Outcome};
use super::nights::Nights;
use super::steps;
use crate::analysis::answers::answers;
use crate::analysis::attribution::did_not_build;
use crate::analysis::regression::Regression;
use crate::analysis::{Side, Summary, Terms, reference, unsettled};
use crate::campaign::series::{SeriesFolder, Standing};
use crate::campaign::{Campaign, Criteria, Lock};
use crate::cli::{Finishing, Resume, Run};
use crate::error::{Exit, Result};
use crate::output::{self, trend_views, views};
use crate::report::{self, Templates};
use crate::script::words::quote;
use crate::{drive, files, note};
use serde::Serialize;

pub fn run(arguments: &Run) -> Result<Exit> {
    let finishing = &arguments.finishing;
    finishing.judging.conduct(CheckFiles::for_new_campaign(arguments.output.clone()), |check_files| {
        let series = arguments.series.as_deref().map(SeriesFolder::open_or_create).transpose()?;
        series.iter().for_each(|series| check_files.add_series(series));
        let expanded = arguments.source.load()?;
        let past = match series {
            Some(series) => Past::Series(Nights::read(series, None)?),
            None => Past::Named(Side::open_all(&finishing.against, false)?),
        };
        let templates = Templates::load(finishing.look.templates.as_deref())?;
        let scheduler = arguments.source.scheduler_here(&expanded, finishing.placement.in_allocation)?;
        let mut manifest = drive::plan(expanded, scheduler)?;
        let criteria = Criteria { in_series: arguments.series.is_some(), ..finishing.judging.criteria() };
        manifest.criteria = criteria.clone();
        if let Past::Named(old) = &past {
            manifest.against = old.iter().map(|side| side.campaign.folder.clone()).collect();
        }
        let parent = arguments.series.clone().unwrap_or_default();
        let folder =
            arguments.output.clone().unwrap_or_else(|| drive::dated_folder(&parent, &manifest.matrix.name));
        let campaign = drive::create(&folder, manifest)?;
        let _lock = Lock::take(&campaign.folder)?;
        steps::announce(&campaign.manifest);
        note!("{}: {}", folder.display(), steps::extent(&campaign.manifest));
        Check { past, criteria, templates, finishing, files: check_files }.finish(campaign)
    })
}

pub fn resume(arguments: &Resume) -> Result<Exit> {
    let finishing = &arguments.finishing;
    finishing.judging.conduct(CheckFiles::default(), |check_files| {
        let _lock = Lock::take(&Campaign::open(&arguments.dir)?.folder)?;
        // Read again, since another runner may have added jobs before it let go.
        let mut campaign = Campaign::open(&arguments.dir)?;
        let criteria = finishing.judging.criteria().or(&campaign.manifest.criteria);
        let past = if !finishing.against.is_empty() {
            Past::Named(Side::open_all(&finishing.against, false)?)
        } else if criteria.in_series {
            let series = SeriesFolder::holding(&campaign.folder)?;
            let nights = Nights::read(series, Some(&campaign.folder))?;
            if nights.is_latest(&campaign) {
                check_files.add_series(&nights.series);
            }
            Past::Series(nights)
        } else {
            Past::Named(Side::open_all(&campaign.manifest.against, false)?)
        };
        let templates = Templates::load(finishing.look.templates.as_deref())?;
        drive::reopen(&mut campaign, arguments.scheduler, finishing.placement.in_allocation)?;
        Check { past, criteria, templates, finishing, files: check_files }.finish(campaign)
    })
}

/// The campaigns that a new one may be judged against.
enum Past {
    Named(Vec<Side>),
    Series(Nights),
}

#[derive(Serialize)]
struct Results {
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    against: Option<Regression>,
}

struct Check<'a> {
    past: Past,
    criteria: Criteria,
    templates: Templates,
    finishing: &'a Finishing,
    files: &'a CheckFiles,
}

impl Check<'_> {
    fn finish(self, mut campaign: Campaign) -> Result<Exit> {
        let in_allocation = self.finishing.placement.in_allocation;
        loop {
            if self.finishing.detach && !drive::is_finished(&campaign)? {
                let submitted = drive::start(&campaign, in_allocation)?;
                let shown = serde_json::json!({"submitted": submitted});
                output::show(self.finishing.judging.json, &shown, || steps::detached(&campaign, submitted))?;
                return Ok(Exit::Fine);
            }
            let is_finished = drive::complete(&campaign, in_allocation)?;
            let (results, manifest) = (self.judge(&campaign)?, &campaign.manifest);
            let next_look =
                manifest.matrix.repeats.looks().into_iter().find(|&look| look > manifest.last_round());
            let wanted = unsettled::cells(manifest, &results.summary, results.against.as_ref());
            match next_look.filter(|_| is_finished && !wanted.is_empty()) {
                Some(look) => drive::extend(&mut campaign, &wanted, look)?,
                None => return self.publish(&campaign, &results),
            }
        }
    }

    fn judge(&self, campaign: &Campaign) -> Result<Results> {
        let old = match &self.past {
            Past::Named(old) => old.iter().collect(),
            Past::Series(nights) => nights.reference_for(campaign),
        };
        let against = || {
            Regression::between(&old, &Side::open(&campaign.folder)?, &Terms::for_regression(&self.criteria))
        };
        Ok(Results { summary: Summary::of(campaign)?, against: (!old.is_empty()).then(against).transpose()? })
    }

    fn publish(&self, campaign: &Campaign, results: &Results) -> Result<Exit> {
        let (Results { summary, against }, matrix) = (results, &campaign.manifest.matrix);
        let mut outcome = Outcome::of(Some((matrix, summary)), against.as_ref(), &self.criteria);
        let mut pages =
            vec![report::write_all(campaign, summary, &self.templates, self.finishing.look.average)?];
        let answers = answers(summary, &campaign.manifest);
        let mut terminal = views::campaign(summary, &answers);
        if let Some(against) = against {
            files::write_json(&campaign.folder.join("compare.json"), against)?;
            pages.push(campaign.folder.join("compare.html"));
            files::write(&pages[1], report::regression_page(against, &self.templates)?)?;
            terminal += &format!("\n{}", trend_views::regression(against));
        }
        if let Past::Series(nights) = &self.past {
            let standing = reference::standing(&summary.cells, summary.exit(matrix), against.as_ref());
            let history =
                nights.record(&Side::open(&campaign.folder)?, standing, &self.criteria, &self.templates)?;
            terminal += &format!("History: {history}\n");
            pages.push(nights.series.history_page());
            add_series_advice(&mut outcome, &nights.series, standing);
        }
        let markdown = || {
            let regression =
                against.iter().map(|against| format!("\n{}", trend_views::regression_markdown(against)));
            views::campaign_markdown(summary, &answers) + &regression.collect::<String>()
        };
        let judging = &self.finishing.judging;
        self.files.deliver(&outcome, judging.json.then_some(results), &pages, terminal, markdown)?;
        Ok(if judging.git_bisect && summary.cells.iter().any(did_not_build) {
            Exit::Untestable
        } else {
            outcome.exit
        })
    }
}

/// A night with no reference has been compared with nothing, so it cannot pass.
fn add_series_advice(outcome: &mut Outcome, series: &SeriesFolder, standing: Standing) {
    let folder = series.0.to_string_lossy();
    let is_reference_vague = outcome
        .regression
        .iter()
        .flat_map(|against| against.open())
        .any(|(_, open)| open.needs_better_reference());
    match (outcome.regression.map(|regression| regression.conclusion().0), standing) {
        (None, Standing::LeftOut) => outcome.add(
            Exit::Undecided,
            "The series has no reference yet, and this night cannot be one: that takes three finished rounds, and no failure outside `allow_failure`.".into(),
        ),
        (None, _) => outcome.add(
            Exit::Undecided,
            "The series had no reference, so nothing was checked. This night is now the reference.".into(),
        ),
        (Some(Exit::Failed), _) => outcome.add(
            Exit::Failed,
            format!("If the change is intended, `mpimatrix accept {}` makes it the reference.", quote(&folder)),
        ),
        (Some(Exit::Undecided), Standing::Reference) => {
            outcome.add(Exit::Undecided, "What is lacking is a reference, so this night joins it.".into());
        }
        (Some(Exit::Undecided), _) if is_reference_vague => outcome.add(
            Exit::Undecided,
            format!("If the reference is what is wrong, `mpimatrix accept {}` replaces it.", quote(&folder)),
        ),
        _ => {}
    }
}
