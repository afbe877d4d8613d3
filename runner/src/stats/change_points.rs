//! Steps in a history, by circular binary segmentation (Olshen and others, 2004, Biostatistics 5).

use super::drift::PRIOR_CAMPAIGNS;
use super::estimate::Estimate;
use super::verdict::ALPHA;
use itertools::Itertools;

/// The indices at which a new level starts. `histories` is how many are searched for the same report,
/// and `least_step` and `assumed_drift` are log ratios.
pub fn change_points(
    levels: &[Estimate],
    histories: usize,
    least_step: f64,
    assumed_drift: f64,
) -> Vec<usize> {
    let count = levels.len();
    // A campaign whose own launches disagree counts for less.
    let weight = |level: &Estimate| {
        1.0 / (assumed_drift.powi(2) + if level.has_interval() { level.variance } else { 0.0 }).max(1e-8)
    };
    // A stretch that reaches the end is one step; any other is a step and a step back.
    let corrected_p = |(start, end): (usize, usize)| {
        let outside = [&levels[..start], &levels[end..]].concat();
        let [inside, outside] = [&levels[start..end], &outside].map(|side| {
            let total: f64 = side.iter().map(weight).sum();
            let mean = side.iter().map(|level| weight(level) * level.mean).sum::<f64>() / total;
            (mean, total, side.iter().map(|level| weight(level) * (level.mean - mean).powi(2)).sum::<f64>())
        });
        // The history's own scatter says how far the assumed variances are off.
        let freedom = (count - 2) as f64 + PRIOR_CAMPAIGNS;
        let scale = (PRIOR_CAMPAIGNS + inside.2 + outside.2) / freedom;
        let step = Estimate {
            mean: inside.0 - outside.0,
            variance: scale * (1.0 / inside.1 + 1.0 / outside.1),
            freedom,
        };
        let rivals = if end == count { count - 1 } else { (count - 1) * (count - 2) / 2 };
        (step.mean.abs() > least_step)
            .then(|| ((start, end), step.p_value() * (2 * rivals * histories) as f64))
    };
    let stretches = (1..count).flat_map(|start| (start + 1..=count).map(move |end| (start, end)));
    let best = stretches.filter_map(corrected_p).min_by(|a, b| a.1.total_cmp(&b.1));
    let Some(((start, end), _)) = best.filter(|best| best.1 < ALPHA) else { return Vec::new() };
    let segments = [0, start, end, count].into_iter().dedup().tuple_windows();
    let within_segment = |(from, to): (usize, usize)| {
        let deeper = change_points(&levels[from..to], histories, least_step, assumed_drift);
        std::iter::once(from).chain(deeper.into_iter().map(move |index| from + index))
    };
    segments.flat_map(within_segment).skip(1).collect()
}
