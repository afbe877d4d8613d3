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

impl Estimate {
    /// A spread that is known from elsewhere, around zero.
    pub fn noise(variance: f64, freedom: f64) -> Self {
        Self { mean: 0.0, variance, freedom }
    }

    pub fn trimmed(values: Vec<f64>) -> Self {
        Self::trimming(TRIM, values)
    }

    pub fn trimming(share: f64, mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let cut = (share * values.len() as f64) as usize;
        let kept = &values[cut..values.len() - cut];
        let (mean, count) = (mean(kept), kept.len() as f64);
        if values.len() < MIN_ROUNDS {
            return Self { mean, variance: f64::INFINITY, freedom: 1.0 };
        }
        let (low, high) = (kept[0], kept[kept.len() - 1]);
        values.iter_mut().for_each(|value| *value = value.clamp(low, high));
        Self { mean, variance: sum_of_squares(&values) / (count * (count - 1.0)), freedom: count - 1.0 }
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
