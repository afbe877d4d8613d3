//! `run` and `resume`: launch what is missing, report, and judge.

use super::flags::{Judging, Look, Placement, SourceFlags};
use super::submit::show_submitted;
use crate::error::{Exit, Result};
use crate::judge::{Decision, Side, reference};
use crate::model::Scheduler;
use crate::present::answers::answers;
use crate::present::check_files::CheckFiles;
use crate::present::report::{self, Templates};
use crate::present::{plan_view, trend_views, views};
use crate::run::check::{Check, Past, Progress, Results};
use crate::run::nights::Nights;
use crate::run::{drive, images};
use crate::store::series::SeriesFolder;
use crate::store::{Campaign, Criteria, Lock};
use crate::{files, note};
use clap::Args;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: SourceFlags,
    /// The new campaign's folder, which the nodes must see [default: NAME-DATE-TIME]
    #[arg(short, long, value_name = "DIR", value_parser = super::flags::destination())]
    output: Option<PathBuf>,
    /// Add the campaign to this folder of nights, and check it against the recent ones that passed
    #[arg(long, value_name = "DIR", conflicts_with_all = ["output", "against"])]
    series: Option<PathBuf>,
    #[command(flatten)]
    finishing: Finishing,
}

#[derive(Args)]
pub struct Resumption {
    /// The campaign's folder
    dir: PathBuf,
    /// Change to slurm or local, if nothing has run yet
    #[arg(long)]
    scheduler: Option<Scheduler>,
    #[command(flatten)]
    finishing: Finishing,
}

#[derive(Args)]
pub struct Finishing {
    /// Submit and return; `resume` finishes the campaign
    #[arg(long, conflicts_with = "git_bisect")]
    detach: bool,
    /// Earlier campaigns to check this one against
    #[arg(long, value_name = "OLD", num_args = 1..)]
    against: Vec<PathBuf>,
    #[command(flatten)]
    placement: Placement,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    look: Look,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let (finishing, source) = (&arguments.finishing, arguments.source.source());
    let check_files = CheckFiles { campaign_to_be: arguments.output.clone(), ..CheckFiles::default() };
    finishing.judging.conduct(check_files, |check_files| {
        let series = arguments.series.as_deref().map(SeriesFolder::open_or_create).transpose()?;
        series.iter().for_each(|series| check_files.add_series(series));
        let expanded = source.load()?;
        let past = match series {
            Some(series) => Past::Series(Nights::read(series, None)?),
            None => Past::Named(Side::open_all(&finishing.against, false)?),
        };
        let templates = Templates::load(finishing.look.templates.as_deref())?;
        let mut manifest = source.plan_here(expanded, finishing.placement.in_allocation)?;
        manifest.criteria =
            Criteria { in_series: arguments.series.is_some(), ..finishing.judging.criteria() };
        if let Past::Named(old) = &past {
            manifest.against = old.iter().map(|side| side.campaign.folder.clone()).collect();
        }
        let check = Check::new(past, manifest.criteria.clone(), &manifest)?;
        let parent = arguments.series.clone().unwrap_or_default();
        let folder =
            arguments.output.clone().unwrap_or_else(|| drive::dated_folder(&parent, &manifest.matrix.name));
        images::require(&manifest, &folder)?;
        let campaign = drive::create(&folder, manifest)?;
        let _lock = Lock::take(&campaign.folder)?;
        drive::announce(&campaign.manifest);
        note!("{}: {}", folder.display(), plan_view::extent(&campaign.manifest));
        Ending { check, templates, flags: finishing, files: check_files }.finish(campaign)
    })
}

pub fn resume(arguments: &Resumption) -> Result<Exit> {
    carry_on(&arguments.dir, &arguments.finishing, |campaign, in_allocation| {
        drive::reopen(campaign, arguments.scheduler, in_allocation)
    })
}

/// Finishes an existing campaign under its lock, once `ready` has prepared it. That is told of `--in-allocation`.
pub fn carry_on(
    folder: &Path,
    finishing: &Finishing,
    ready: impl FnOnce(&mut Campaign, bool) -> Result<()>,
) -> Result<Exit> {
    finishing.judging.conduct(CheckFiles::default(), |check_files| {
        let _lock = Lock::take(&Campaign::open(folder)?.folder)?;
        // Read again, since another runner may have added jobs before it let go.
        let mut campaign = Campaign::open(folder)?;
        let criteria = finishing.judging.criteria().or(&campaign.manifest.criteria);
        let past = if !finishing.against.is_empty() {
            Past::Named(Side::open_all(&finishing.against, false)?)
        } else if criteria.in_series {
            let nights = Nights::read(SeriesFolder::holding(&campaign.folder)?, Some(&campaign.folder))?;
            if !drive::is_finished(&campaign)? {
                campaign.set_undecided()?;
            }
            // The series' own file shows the night as the series judged it.
            let is_on_other_terms = campaign.is_judged_night() && criteria != campaign.manifest.criteria;
            if nights.is_latest(&campaign) && !is_on_other_terms {
                check_files.add_series(&nights.series);
            }
            Past::Series(nights)
        } else {
            Past::Named(Side::open_all(&campaign.manifest.against, false)?)
        };
        let check = Check::new(past, criteria, &campaign.manifest)?;
        let templates = Templates::load(finishing.look.templates.as_deref())?;
        ready(&mut campaign, finishing.placement.in_allocation)?;
        if campaign.manifest.matrix.sweep.is_some() {
            let flags = (&finishing.judging, &finishing.look);
            return super::sweep::resume(campaign, finishing.detach, finishing.placement, flags, check_files);
        }
        Ending { check, templates, flags: finishing, files: check_files }.finish(campaign)
    })
}

/// What the commands do once they have a campaign.
struct Ending<'a> {
    check: Check,
    templates: Templates,
    flags: &'a Finishing,
    files: &'a CheckFiles,
}

impl Ending<'_> {
    fn finish(self, mut campaign: Campaign) -> Result<Exit> {
        match self.check.measure(&mut campaign, self.flags.detach, self.flags.placement.in_allocation)? {
            Progress::Detached(jobs) => {
                show_submitted(self.flags.judging.json, &campaign, jobs).map(|()| Exit::Fine)
            }
            Progress::Judged(results) => self.publish(&campaign, &results),
        }
    }

    fn publish(&self, campaign: &Campaign, results: &Results) -> Result<Exit> {
        let (Results { summary, against }, matrix) = (results, &campaign.manifest.matrix);
        let mut decision = Decision::of(Some((matrix, summary)), against.as_ref(), &self.check.criteria);
        let mut pages = vec![report::write_all(
            &campaign.folder,
            campaign,
            summary,
            &self.templates,
            self.flags.look.average,
        )?];
        let answers = answers(summary, &campaign.manifest);
        let mut terminal = views::campaign(summary, &answers);
        if let Some(against) = against {
            files::write_json(&campaign.folder.join("compare.json"), against)?;
            pages.push(campaign.folder.join("compare.html"));
            files::write(&pages[1], report::regression_page(against, &self.templates)?)?;
            terminal += &format!("\n{}", trend_views::regression(against));
        }
        if let Past::Series(nights) = &self.check.past {
            let standing = reference::standing(&summary.cells, summary.exit(matrix), against.as_ref());
            let history = nights.record(
                &Side::open(&campaign.folder)?,
                standing,
                decision.exit,
                &self.check.criteria,
            )?;
            files::write(&nights.series.history_page(), report::history_page(&history, &self.templates)?)?;
            terminal += &crate::text::wrap("History: ", &trend_views::history_conclusion(&history), 2);
            pages.push(nights.series.history_page());
            decision.add_series(&nights.series, standing);
        }
        let markdown = || {
            let regression =
                against.iter().map(|against| format!("\n{}", trend_views::regression_markdown(against)));
            views::campaign_markdown(summary, &answers) + &regression.collect::<String>()
        };
        let judging = &self.flags.judging;
        self.files.deliver(&decision, judging.json.then_some(results), &pages, terminal, markdown)?;
        Ok(judging.exit(&decision))
    }
}
