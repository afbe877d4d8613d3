//! Measures a campaign look by look until its questions are settled, and judges it against earlier ones.

use super::drive;
use super::nights::Nights;
use crate::error::Result;
use crate::judge::regression::Regression;
use crate::judge::{self, Side, Summary, Terms, unsettled};
use crate::store::{Campaign, Criteria, Manifest};
use serde::Serialize;

/// The campaigns that a new one may be judged against.
pub enum Past {
    Named(Vec<Side>),
    Series(Nights),
}

pub struct Check {
    pub past: Past,
    pub criteria: Criteria,
}

#[derive(Serialize)]
pub struct Results {
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<Regression>,
}

pub enum Progress {
    /// So many jobs were submitted, and are not waited for.
    Detached(usize),
    Judged(Box<Results>),
}

impl Check {
    /// Refuses criteria that do not fit the campaigns, before anything is launched.
    pub fn new(past: Past, criteria: Criteria, manifest: &Manifest) -> Result<Self> {
        let earlier = match &past {
            Past::Named(old) => old,
            Past::Series(nights) => &nights.others,
        };
        judge::check_ignored(
            &criteria,
            earlier.iter().map(|side| &side.campaign.manifest).chain([manifest]),
        )?;
        Ok(Self { past, criteria })
    }

    pub fn measure(&self, campaign: &mut Campaign, detach: bool, in_allocation: bool) -> Result<Progress> {
        loop {
            if detach && !drive::is_finished(campaign)? {
                return drive::start(campaign, in_allocation).map(Progress::Detached);
            }
            let is_finished = drive::complete(campaign, in_allocation)?;
            let (results, manifest) = (self.judge(campaign)?, &campaign.manifest);
            let wanted = unsettled::cells(manifest, &results.summary, results.against.as_ref());
            match manifest.next_look().filter(|_| is_finished && !wanted.is_empty()) {
                Some(look) => drive::extend(campaign, &wanted, look)?,
                None => return Ok(Progress::Judged(Box::new(results))),
            }
        }
    }

    fn judge(&self, campaign: &Campaign) -> Result<Results> {
        let [old, since_anchor] = match &self.past {
            Past::Named(old) => [old.iter().collect(), Vec::new()],
            Past::Series(nights) => nights.references_for(campaign),
        };
        let against = || {
            let (new, terms) = (Side::open(&campaign.folder)?, Terms::for_regression(&self.criteria));
            Regression::between(&old, &new, &terms)?.anchored(&since_anchor, &new, &terms)
        };
        Ok(Results { summary: Summary::of(campaign)?, against: (!old.is_empty()).then(against).transpose()? })
    }
}
