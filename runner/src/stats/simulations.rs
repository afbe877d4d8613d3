//! Error rates on simulated campaigns, and the functions against values from SciPy.

use super::estimate::critical_t;
use super::*;
use crate::matrix::{Average, Repeats, Unit};
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SIZES: u32 = 23;
const COMPARISONS: usize = 12;
const REPORTS: usize = 200;
const NOISE: f64 = 0.02;

/// How much slower the cell truly is at each power of two.
type Truth = fn(u32) -> f64;
const SAME: Truth = |_| 1.0;

struct World(ChaCha8Rng);

impl World {
    fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn noise(&mut self) -> f64 {
        let (radius, angle): (f64, f64) = (1.0 - self.0.random::<f64>(), self.0.random());
        (NOISE * (-2.0 * radius.ln()).sqrt() * (std::f64::consts::TAU * angle).cos()).exp()
    }

    /// 2% noise for each launch and each size, and 5% of launches disturbed by a factor of 1.3 to 2.
    fn series(&mut self, rounds: u32, truth: Truth, shift: f64) -> Series {
        let mut series = Series::new("latency", Unit::Microseconds);
        for round in 1..=rounds {
            let disturbance = if self.0.random_bool(0.05) { self.0.random_range(1.3..2.0) } else { 1.0 };
            let launch = shift * disturbance * self.noise();
            let values = (0..SIZES)
                .map(|power| (Some(1 << power), launch * truth(power) * self.noise()))
                .collect_vec();
            series.push(Row { round, allocation: Some("1".into()), ..Row::default() }, values);
        }
        series
    }

    /// One report's verdicts. With several looks, each comparison stops at the first that settles it.
    fn report(&mut self, truth: Truth, repeats: Repeats) -> Vec<(Verdict, u32)> {
        let looks = repeats.looks();
        let rules =
            Rules { margin: 1.05f64.ln(), tests: COMPARISONS * (SIZES as usize + 3), looks: looks.len() };
        let mut comparison = |_| {
            let sides = [self.series(repeats.max, truth, 1.0), self.series(repeats.max, SAME, 1.0)];
            let look = |&rounds: &u32| {
                let [cell, baseline] = sides
                    .each_ref()
                    .map(|side| Series { rows: side.rows[..rounds as usize].to_vec(), ..side.clone() });
                (rules.judge(&Contrast::between(&cell, &baseline).unwrap(), false).verdict, rounds)
            };
            looks.iter().map(look).find_or_last(|(verdict, _)| *verdict != Verdict::Inconclusive).unwrap()
        };
        (0..COMPARISONS).map(&mut comparison).collect()
    }

    /// `compare` with its defaults, each cell shifted by 2% noise in each campaign.
    fn compare(&mut self, truth: Truth, old_campaigns: usize) -> Vec<verdict::Judgement> {
        let mut shifted = |truth| {
            let shift = self.noise();
            self.series(10, truth, shift)
        };
        let sides = (0..COMPARISONS)
            .map(|_| (shifted(truth), (0..old_campaigns).map(|_| shifted(SAME)).collect_vec()))
            .collect_vec();
        let cases = sides.iter().map(|(new, old)| (new, old.iter().collect())).collect_vec();
        let contrasts = across_campaigns(&cases, 1.02f64.ln()).0.into_iter().flatten().collect_vec();
        let rules = Rules::for_report(1.1f64.ln(), 1, &contrasts);
        contrasts.iter().map(|contrast| rules.judge(contrast, false)).collect()
    }

    /// The change points of one cell's three bands over 30 campaigns, with a step before `step_at`.
    fn history(&mut self, step_at: usize, step: f64) -> Vec<usize> {
        let campaigns = (0..30).map(|index| {
            let shift = self.noise() * if index >= step_at { step } else { 1.0 };
            self.series(10, SAME, shift)
        });
        let levels = levels(&campaigns.collect_vec().iter().collect_vec()).unwrap();
        let band = |band: usize| {
            change_points(
                &levels.iter().map(|all| all.bands[band].1).collect_vec(),
                3,
                1.05f64.ln(),
                1.02f64.ln(),
            )
        };
        (0..3).flat_map(band).sorted().dedup().collect()
    }
}

fn share(label: &str, outcomes: impl IntoIterator<Item = bool>) -> f64 {
    let outcomes = outcomes.into_iter().collect_vec();
    let share = outcomes.iter().filter(|outcome| **outcome).count() as f64 / outcomes.len() as f64;
    println!("{label}: {:.1}% of {}", 100.0 * share, outcomes.len());
    share
}

fn holds_the_rates(repeats: Repeats, reports: usize) {
    let mut world = World::new(repeats.max.into());
    let mut simulate = |truth, reports| (0..reports).map(|_| world.report(truth, repeats)).collect_vec();
    let each = |reports: &[Vec<(Verdict, u32)>], wanted| {
        reports.iter().flatten().map(|(verdict, _)| *verdict == wanted).collect_vec()
    };
    let label = |what: &str| format!("{} to {} rounds, {what}", repeats.min, repeats.max);
    let same = simulate(SAME, reports);
    let has_alarm =
        |report: &Vec<(Verdict, u32)>| report.iter().any(|(verdict, _)| *verdict <= Verdict::Faster);
    assert!(share(&label("false alarms"), same.iter().map(has_alarm)) <= 0.05);
    assert!(share(&label("equivalent"), each(&same, Verdict::Equivalent)) >= 0.85);
    assert!(
        share(&label("stopped by 20 rounds"), same.iter().flatten().map(|(_, rounds)| *rounds <= 20)) >= 0.9
    );
    assert!(share(&label("20% found"), each(&simulate(|_| 1.2, reports / 4), Verdict::Slower)) >= 0.9);
    let one_size: Truth = |power| if power == 14 { 2.0 } else { 1.0 };
    assert!(share(&label("one size found"), each(&simulate(one_size, reports / 4), Verdict::Slower)) >= 0.9);
    assert!(
        share(&label("7% called equivalent"), each(&simulate(|_| 1.07, reports / 4), Verdict::Equivalent))
            <= 0.05
    );
}

#[test]
fn ten_rounds_hold_the_error_rates() {
    holds_the_rates(Repeats { min: 10, max: 10 }, REPORTS);
}

#[test]
fn stopping_early_holds_them_too() {
    holds_the_rates(Repeats { min: 5, max: 40 }, REPORTS / 2);
}

#[test]
fn compare_allows_for_drift_and_still_finds_a_slowdown() {
    for (old_campaigns, reports) in [(1, REPORTS), (5, REPORTS / 4)] {
        let mut world = World::new(3);
        let exits = (0..reports).map(|_| {
            world.compare(SAME, old_campaigns).iter().any(|j| j.verdict == Verdict::Slower || j.suspected)
        });
        assert!(
            share(&format!("compare with {old_campaigns} old, non-zero exits"), exits.collect_vec()) <= 0.05
        );
        let found = (0..reports / 4)
            .flat_map(|_| world.compare(|_| 1.2, old_campaigns))
            .map(|j| j.verdict == Verdict::Slower);
        assert!(share(&format!("compare with {old_campaigns} old, 20% found"), found) >= 0.9);
    }
}

#[test]
fn history_places_a_step_and_invents_none() {
    let mut world = World::new(4);
    let placed = (1..30).cycle().take(REPORTS / 2).map(|at| {
        let found = world.history(at, 1.15);
        !found.is_empty() && found.iter().all(|found| found.abs_diff(at) <= 1)
    });
    assert!(share("history, step placed", placed.collect_vec()) >= 0.9);
    assert!(
        share("history, false change points", (0..REPORTS).map(|_| !world.history(0, 1.0).is_empty()))
            <= 0.05
    );
}

#[test]
fn a_step_and_its_repair_are_two_change_points() {
    let level = |index: usize| Estimate {
        mean: if (4..7).contains(&index) { 0.4 } else { 0.0 },
        variance: 1e-4,
        freedom: 5.0,
    };
    assert_eq!(change_points(&(0..12).map(level).collect_vec(), 1, 0.05, 0.02), [4, 7]);
}

/// From scipy.stats: trim_mean, ttest_ind(equal_var=False, trim=0.2), t.ppf and quantile_test.
#[test]
fn the_functions_agree_with_scipy() {
    let near =
        |ours: f64, theirs: f64| assert!((ours / theirs - 1.0).abs() < 1e-6, "{ours} against {theirs}");
    let a = vec![10.2, 9.8, 10.5, 10.1, 17.0, 9.9, 10.3, 10.0, 9.4, 10.6, 10.4];
    let b = vec![11.0, 11.9, 10.7, 11.4, 3.0, 11.2, 12.5, 10.9];
    near(Estimate::trimmed(a.clone()).mean, 10.2);
    let difference = Estimate::trimmed(a.clone()).minus(Estimate::trimmed(b));
    near(difference.mean / difference.variance.sqrt(), -3.71144691);
    near(difference.freedom, 7.66593694);
    near(difference.p_value(), 0.00641103659);
    near(critical_t(0.05, 5.0), 2.57058184);
    near(critical_t(0.05 / 312.0, 7.5), 6.9527899);
    let mut series = Series::new("latency", Unit::Microseconds);
    a.iter().for_each(|value| series.push(Row::default(), [(None, *value)]));
    assert_eq!(series.point(0, Average::Median).unwrap().interval, Some([9.8, 10.6]));
}

fn constant(unit: Unit, rounds: u32, value: f64, resolution: f64) -> Series {
    let mut series = Series { resolution, ..Series::new("x", unit) };
    (1..=rounds).for_each(|round| series.push(Row { round, ..Row::default() }, [(Some(8), value)]));
    series
}

fn judge(cell: &Series, baseline: &Series) -> (Verdict, f64) {
    let contrast = Contrast::between(cell, baseline).unwrap();
    (
        Rules::for_report(1.05f64.ln(), 1, [&contrast]).judge(&contrast, false).verdict,
        contrast.overall.mean.exp(),
    )
}

#[test]
fn half_the_bandwidth_is_twice_the_time_but_two_rounds_prove_nothing() {
    let bandwidth = |rounds, value| constant(Unit::MegabytesPerSecond, rounds, value, 0.0);
    let (verdict, slowdown) = judge(&bandwidth(5, 50.0), &bandwidth(5, 100.0));
    assert!(verdict == Verdict::Slower && (slowdown - 2.0).abs() < 1e-9);
    assert_eq!(judge(&bandwidth(2, 50.0), &bandwidth(2, 100.0)), (Verdict::Inconclusive, slowdown));
}

#[test]
fn one_printed_digit_is_no_proof_of_a_difference() {
    let latency = |value| constant(Unit::Microseconds, 10, value, 0.01);
    assert_eq!(judge(&latency(0.18), &latency(0.17)).0, Verdict::Inconclusive);
}

#[test]
fn a_cell_that_lacks_a_size_is_never_equivalent() {
    let cell = constant(Unit::Microseconds, 5, 1.0, 0.0);
    let mut baseline = cell.clone();
    assert_eq!(judge(&cell, &baseline).0, Verdict::Equivalent);
    baseline.push(Row::default(), [(Some(8), 1.0), (Some(16), 1.0)]);
    assert_eq!(judge(&cell, &baseline).0, Verdict::Inconclusive);
}

#[test]
fn no_number_of_rounds_is_promised_where_the_digits_are_too_few() {
    let series = constant(Unit::Microseconds, 10, 0.18, 0.01);
    let contrast = Contrast::between(&series, &series).unwrap();
    let judgement = Rules::for_report(1.05f64.ln(), 1, [&contrast]).judge(&contrast, false);
    assert_eq!((judgement.verdict, judgement.rounds_needed), (Verdict::Inconclusive, None));
}
