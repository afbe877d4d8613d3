//! Contrasts between campaigns, which differ by more than their launches suggest.

use super::contrast::{Common, Contrast};
use super::estimate::{Estimate, mean, sum_of_squares};
use super::series::Series;
use itertools::Itertools;

/// The assumed drift weighs as much as this many observed campaigns, so that two or three
/// old campaigns that happen to agree do not make every difference look real.
pub const PRIOR_CAMPAIGNS: f64 = 4.0;

/// Contrasts each new series with the mean of its old ones. Also returns the drift that was allowed
/// for: the standard deviation of a campaign's log time.
pub fn across_campaigns(
    cases: &[(&Series, Vec<&Series>)],
    assumed_drift: f64,
) -> (Vec<Option<Contrast>>, f64) {
    let profiles = cases.iter().map(|(new, old)| {
        let common = Common::of(&[&[*new], &old[..]].concat())?;
        let has_all_sizes = old.last().is_some_and(|old| common.covers(old));
        Some((
            Contrast { has_all_sizes, ..common.levels(new) },
            old.iter().map(|old| common.levels(old)).collect_vec(),
        ))
    });
    let profiles = profiles.collect_vec();

    let repeated = profiles.iter().flatten().map(|(_, old)| old).filter(|old| old.len() > 1).collect_vec();
    let observed = repeated.iter().map(|old| mean(&excess_variances(old))).collect_vec();
    // Cells of one campaign drift together, so only further campaigns add freedom.
    let freedom = repeated.iter().map(|old| old.len() - 1).max().unwrap_or(0) as f64;
    let (pooled, freedom) = if repeated.is_empty() {
        (assumed_drift.powi(2), f64::INFINITY)
    } else {
        let total = PRIOR_CAMPAIGNS + freedom;
        (
            (PRIOR_CAMPAIGNS * assumed_drift.powi(2) + freedom * mean(&observed)) / total,
            total * repeated.len() as f64,
        )
    };

    let contrast = |(new, old): (Contrast, Vec<Contrast>)| {
        let campaigns = old.len() as f64;
        let own_variances = excess_variances(&old);
        let sum = old.into_iter().reduce(|sum, next| sum.combine(&next, Estimate::plus))?;
        let mut contrast = new.combine(&sum, |new, sum| new.minus(sum.times(1.0 / campaigns)));
        for (part, own) in contrast.parts_mut().zip(own_variances) {
            *part = part.plus(Estimate::noise(own.max(pooled) * (1.0 + 1.0 / campaigns), freedom));
        }
        Some(contrast)
    };
    (profiles.into_iter().map(|profile| contrast(profile?)).collect(), pooled.sqrt())
}

/// For each part, the variance between campaigns that their launches do not explain.
fn excess_variances(campaigns: &[Contrast]) -> Vec<f64> {
    let parts = campaigns.iter().map(|campaign| campaign.parts().collect_vec()).collect_vec();
    let excess = |part: usize| {
        let (means, variances): (Vec<_>, Vec<_>) =
            parts.iter().map(|all| (all[part].mean, all[part].variance)).unzip();
        // With one campaign this is NaN, which `max` passes over.
        (sum_of_squares(&means) / (means.len() - 1) as f64 - mean(&variances)).max(0.0)
    };
    (0..parts.iter().map(Vec::len).min().unwrap_or(0)).map(excess).collect()
}
