//! Several ways to size the fleet, each with a record of what it would have cost and how much would have been slow.
//!
//! A plan is `base + factor * scale`. Its record is kept for a ladder of factors, so the least factor that would have
//! kept the budget can be read off, with its cost. The cheapest plans are then blended.

use bytemuck::{Pod, Zeroable};

use super::constants::{
    ERRORS_PER_DEMAND, FACTOR_RATIO, FACTORS, LEAST_FACTOR, LONG_PEAK, MEMORY, PRIOR_RECORD, SELECTIVITY, SHORT_PEAK,
};
use super::curve::{Shares, spare_unit};
use crate::estimate::Timing;
use crate::estimate::arithmetic::{TINY, at_least, at_most, follow, push_front, within};
use crate::estimate::constants::PREDICTIONS_PER_HORIZON;

const PLANS: usize = 8;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Plans {
    /// Newest first.
    outlooks: [Outlook; PREDICTIONS_PER_HORIZON + 1],
    peaks: [f64; 2],
    /// The fading sum of all requests, in seconds of mean demand.
    requests: f64,
    records: [Record; PLANS],
}

/// What plans are made from, at one time.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Outlook {
    made_at: f64,
    expected: f64,
    error: f64,
    mean: f64,
    peaks: [f64; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Record {
    /// The means of the plan's two terms.
    base: f64,
    scale: f64,
    /// For each factor, the fading sum of the requests that would have been slow.
    slow: [f64; FACTORS],
}

/// One reading, as the plans are judged on it.
pub(super) struct Trial<'a> {
    pub demand: f64,
    /// In seconds of mean demand.
    pub requests: f64,
    /// The smallest fleet that the policy allows.
    pub least: u32,
    /// The replicas for each unit of demand.
    pub stretch: f64,
    pub shares: &'a Shares,
}

impl Outlook {
    /// Each plan's base and scale, from those that follow demand closely to one that ignores it.
    fn plan(&self, index: usize) -> (f64, f64) {
        let Self { expected, mean, peaks: [short, long], .. } = *self;
        let error = at_least(ERRORS_PER_DEMAND * self.error, mean / ERRORS_PER_DEMAND);
        match index {
            0 => (expected, error),
            1 => (expected, (expected + mean) / 2.0),
            2 => (expected, libm::sqrt(error * (expected + mean / ERRORS_PER_DEMAND))),
            3 => (short, error),
            4 => (short, (short + mean) / 2.0),
            5 => (long, mean),
            6 => ((short + mean) / 2.0, mean),
            _ => (mean, mean),
        }
    }
}

impl Record {
    /// The least factor from which on no more than `allowed` would have been slow.
    fn factor(&self, allowed: f64) -> f64 {
        let (mut factor, mut found) = (LEAST_FACTOR, LEAST_FACTOR);
        for (&slow, &next) in self.slow.iter().zip(self.slow.iter().skip(1)) {
            if slow > allowed {
                let part = at_most((slow - allowed) / at_least(slow - next, TINY), 1.0);
                found = factor * (1.0 + (FACTOR_RATIO - 1.0) * part);
            }
            factor *= FACTOR_RATIO;
        }
        found
    }
}

impl Plans {
    pub fn requests(&self) -> f64 {
        at_least(self.requests, 0.0)
    }

    /// Takes in `present` demand.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn outlook(&mut self, time: &Timing, present: f64, expected: f64, error: f64, mean: f64) -> Outlook {
        for (peak, memory) in self.peaks.iter_mut().zip([SHORT_PEAK, LONG_PEAK]) {
            follow(peak, 0.0, time.elapsed, at_least(memory * time.horizon, time.elapsed));
            *peak = at_least(*peak, present);
        }
        let peaks = self.peaks.map(|peak| at_least(peak, expected));
        Outlook { made_at: time.now, expected, error, mean, peaks }
    }

    /// The capacity to have, if the share `aim` may be slow. Each factor is multiplied by `margin`.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn blend(&self, outlook: &Outlook, aim: f64, margin: f64) -> f64 {
        let (mut sum, mut weights, mut unit) = (0.0, 0.0, 0.0);
        for (index, record) in self.records.iter().enumerate() {
            let factor = record.factor(aim * (self.requests() + PRIOR_RECORD)) * margin;
            let cost = at_least(record.base + factor * record.scale, TINY);
            unit = if index == 0 { cost } else { unit };
            let weight = libm::pow(within(unit / cost, 0.01, 100.0), SELECTIVITY);
            let (base, scale) = outlook.plan(index);
            sum += weight * (base + factor * scale);
            weights += weight;
        }
        sum / weights
    }

    /// Judges what each plan asked for a horizon ago, and files this step's `outlook`.
    pub fn learn(&mut self, time: &Timing, outlook: &Outlook, trial: &Trial) {
        if time.resumed {
            self.outlooks.fill(*outlook);
        }
        let due = time.now - time.horizon + time.interval / 2.0;
        let [newest, .., oldest] = &self.outlooks;
        let earlier = self.outlooks.iter().find(|earlier| earlier.made_at <= due).unwrap_or(oldest);
        let kept = 1.0 - at_most(time.elapsed / MEMORY, 1.0);
        let demand = trial.demand * trial.stretch;
        let per_unit = 1.0 / spare_unit(demand, outlook.mean * trial.stretch);
        self.requests = self.requests() * kept + trial.requests;
        for (index, record) in self.records.iter_mut().enumerate() {
            let (base, scale) = earlier.plan(index);
            time.average(&mut record.base, base, MEMORY);
            time.average(&mut record.scale, scale, MEMORY);
            let (base, mut headroom) = (base * trial.stretch + 0.5, LEAST_FACTOR * scale * trial.stretch);
            for slow in &mut record.slow {
                let count = f64::from(((base + headroom) as u32).max(trial.least));
                let spare = (count - demand) * per_unit;
                *slow = *slow * kept + trial.requests * trial.shares.at(spare);
                headroom *= FACTOR_RATIO;
            }
        }
        if time.now - newest.made_at >= time.horizon / PREDICTIONS_PER_HORIZON as f64 {
            push_front(&mut self.outlooks, *outlook);
        }
    }
}
