//! Trimmed means and their uncertainty, after Yuen (1974), Biometrika 61.

use statrs::distribution::{ContinuousCDF, StudentsT};
use std::cell::RefCell;
use std::collections::HashMap;

const TRIM: f64 = 0.2;
/// With fewer rounds an estimate has no interval.
pub const MIN_ROUNDS: usize = 3;
/// Beyond this, Student's t is the normal distribution for our purposes.
const MANY: f64 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    /// The squared standard error; infinite where it cannot be estimated.
    pub variance: f64,
    pub freedom: f64,
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn sum_of_squares(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        length => (values[(length - 1) / 2] + values[length / 2]) / 2.0,
    }
}

fn student(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom.clamp(1.0, MANY)).expect("the clamped parameters are valid")
}

/// The t that leaves `alpha` in both tails together. Remembered, since a report asks for few values very often.
pub fn critical_t(alpha: f64, freedom: f64) -> f64 {
    thread_local!(static KNOWN: RefCell<HashMap<(u64, u64), f64>> = RefCell::default());
    let tenths = (freedom.min(MANY) * 10.0 + 1e-6) as u64;
    let compute = || -student(tenths as f64 / 10.0).inverse_cdf(alpha / 2.0);
    KNOWN.with_borrow_mut(|known| *known.entry((alpha.to_bits(), tenths)).or_insert_with(compute))
}

struct Trimmed {
    mean: f64,
    kept: f64,
    /// The values in their own order, with those that were trimmed pulled in to the nearest kept one.
    winsorised: Vec<f64>,
}

impl Trimmed {
    fn of(share: f64, mut values: Vec<f64>) -> Self {
        let mut sorted = values.clone();
        sorted.sort_by(f64::total_cmp);
        let cut = (share * values.len() as f64) as usize;
        let kept = &sorted[cut..values.len() - cut];
        values.iter_mut().for_each(|value| *value = value.max(kept[0]).min(kept[kept.len() - 1]));
        Self { mean: mean(kept), kept: kept.len() as f64, winsorised: values }
    }

    fn estimate(&self, mean: f64, winsorised: &[f64]) -> Estimate {
        if winsorised.len() < MIN_ROUNDS {
            return Estimate { mean, variance: f64::INFINITY, freedom: 1.0 };
        }
        Estimate {
            mean,
            variance: sum_of_squares(winsorised) / (self.kept * (self.kept - 1.0)),
            freedom: self.kept - 1.0,
        }
    }
}

impl Estimate {
    /// A spread that is known from elsewhere, around zero.
    pub fn noise(variance: f64, freedom: f64) -> Self {
        Self { mean: 0.0, variance, freedom }
    }

    pub fn trimmed(values: Vec<f64>) -> Self {
        Self::trimming(TRIM, values)
    }

    pub fn trimming(share: f64, values: Vec<f64>) -> Self {
        let sample = Trimmed::of(share, values);
        sample.estimate(sample.mean, &sample.winsorised)
    }

    /// The difference of two trimmed means whose values come in pairs (Wilcox's form of Yuen's test).
    /// Each side is trimmed on its own, so one side's outlier does not spoil the other's round.
    pub fn paired(pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        let [first, second] = <[Vec<f64>; 2]>::from(pairs.unzip()).map(|side| Trimmed::of(TRIM, side));
        let differences: Vec<f64> =
            first.winsorised.iter().zip(&second.winsorised).map(|(a, b)| a - b).collect();
        first.estimate(first.mean - second.mean, &differences)
    }

    /// The trimmed mean of each pair's difference. Where pairs met the same machine, this cancels its
    /// wandering even in the rounds that `paired` would trim on one side only.
    pub fn of_differences(pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        Self::trimmed(pairs.map(|(first, second)| first - second).collect())
    }

    /// The sum of independent estimates, with Welch and Satterthwaite's degrees of freedom.
    pub fn plus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let freedom = variance.powi(2)
            / (self.variance.powi(2) / self.freedom + other.variance.powi(2) / other.freedom);
        let freedom = if freedom.is_finite() { freedom } else { self.freedom.min(other.freedom) };
        Self { mean: self.mean + other.mean, variance, freedom }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, variance: self.variance * factor * factor, ..self }
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.times(-1.0))
    }

    pub fn has_interval(self) -> bool {
        self.variance.is_finite()
    }

    pub fn half_width(self, alpha: f64) -> f64 {
        critical_t(alpha, self.freedom) * self.variance.sqrt()
    }

    /// The slow end of the interval that leaves `alpha` in both tails together.
    pub fn upper_end(self, alpha: f64) -> f64 {
        self.mean + self.half_width(alpha)
    }

    /// The two-sided p-value against a mean of zero.
    pub fn p_value(self) -> f64 {
        let t = self.mean.abs() / self.variance.sqrt();
        if t.is_nan() { 1.0 } else { 2.0 * student(self.freedom).cdf(-t.min(1e9)) }
    }

    /// The 95% interval, as ratios.
    pub fn ratio_interval(self) -> Option<[f64; 2]> {
        self.has_interval().then(|| [-1.0, 1.0].map(|side| (self.mean + side * self.half_width(0.05)).exp()))
    }
}
