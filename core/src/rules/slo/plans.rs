//! Several ways to size the fleet, each with a record of what it would have cost and how much would have been slow.
//!
//! A plan is `base + factor * scale`. Its record is kept for a ladder of factors, so the least factor that would have
//! kept the budget can be read off, with its cost. The cheapest plans are then blended.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::budget::weigh;
use super::constants::{CAUTION, FACTOR_RATIO, INCIDENT_TIME, MEMORY, MIN_FACTOR, PEAK_MEMORIES, STEP};
use super::slowness::Curve;
use crate::estimate::Timing;
use crate::estimate::arithmetic::{DAY, TINY, at_least, at_most, follow, push_front, within};
use crate::estimate::constants::{PREDICTIONS_PER_HORIZON, WEIGHT_SQUARINGS};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Plans {
    /// Newest first.
    outlooks: [Outlook; PREDICTIONS_PER_HORIZON + 1],
    peaks: [f64; 2],
    /// The highest demand of the last days, and that without the last hours.
    highest: f64,
    familiar: f64,
    /// The fading sum of all requests, in seconds of mean demand.
    requests: f64,
    incident: f64,
    records: [Record; 8],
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
    slow: [f64; 32],
}

impl Outlook {
    /// Each plan's base and scale, from those that follow demand closely to one that ignores it.
    fn plan(&self, index: usize) -> (f64, f64) {
        let Self { expected, mean, peaks: [short, long], .. } = *self;
        // A typical error is about a tenth of demand.
        let error = at_least(10.0 * self.error, mean / 10.0);
        match index {
            0 => (expected, error),
            1 => (expected, expected.midpoint(mean)),
            2 => (expected, libm::sqrt(error * (expected + mean / 10.0))),
            3 => (short, error),
            4 => (short, short.midpoint(mean)),
            5 => (long, mean),
            6 => (short.midpoint(mean), mean),
            _ => (mean, mean),
        }
    }
}

impl Record {
    /// The least factor at which no more than `allowed` would have been slow.
    fn factor(&self, allowed: f64) -> f64 {
        let mut factor = MIN_FACTOR;
        for (&slow, &next) in self.slow.iter().zip(self.slow.iter().skip(1)) {
            if next <= allowed {
                let part = within((slow - allowed) / at_least(slow - next, TINY), 0.0, 1.0);
                return factor * (1.0 + (FACTOR_RATIO - 1.0) * part);
            }
            factor *= FACTOR_RATIO;
        }
        factor
    }
}

impl Plans {
    /// Takes in present `demand`.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn outlook(&mut self, time: &Timing, demand: f64, expected: f64, error: f64, mean: f64) -> Outlook {
        let [short, long] = &mut self.peaks;
        let [short_memory, long_memory] = PEAK_MEMORIES.map(|horizons| horizons * time.horizon);
        for (peak, memory) in [(short, short_memory), (long, long_memory), (&mut self.highest, MEMORY)] {
            follow(peak, 0.0, time.elapsed, memory);
            *peak = at_least(*peak, demand);
        }
        time.average(&mut self.familiar, self.highest, INCIDENT_TIME);
        let peaks = self.peaks.map(|peak| at_least(peak, expected));
        Outlook { made_at: time.now, expected, error, mean, peaks }
    }

    /// The capacity to have, if the share `aim` may be slow.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn blend(&self, reading: &Reading, outlook: &Outlook, aim: f64) -> f64 {
        let requests = at_least(self.requests, 0.0);
        // The budget is spent a surge at a time, so a small one rests on few of them.
        let surges = 1.0 + reading.budget * requests / reading.time.horizon;
        let caution = 1.0 + CAUTION / (surges * surges);
        let (mut sum, mut weights, mut unit) = (0.0, 0.0, 0.0);
        for (index, record) in self.records.iter().enumerate() {
            // Records start with a faultless past, so that the first surge does not stand for all.
            let factor = record.factor(aim * (requests + INCIDENT_TIME)) * caution;
            let cost = at_least(record.base + factor * record.scale, TINY);
            unit = if index == 0 { cost } else { unit };
            let weight = (0..WEIGHT_SQUARINGS).fold(within(unit / cost, 0.01, 100.0), |ratio, _| ratio * ratio);
            let (base, scale) = outlook.plan(index);
            sum += weight * (base + factor * scale);
            weights += weight;
        }
        // The factor that would have met a surge from below is absurd when applied at the top of it.
        at_most(sum / weights, at_least(2.0 * self.familiar, STEP * self.peaks[1]) + 2.0)
    }

    /// Judges on `demand` what each plan asked for a horizon ago, and files this step's `outlook`.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn learn(&mut self, reading: &Reading, outlook: &Outlook, demand: f64, requests: f64, curve: &Curve) {
        let time = &reading.time;
        if time.resumed {
            self.outlooks.fill(*outlook);
        }
        let due = time.now - time.horizon + time.interval / 2.0;
        let [newest, .., oldest] = &self.outlooks;
        let earlier = self.outlooks.iter().find(|earlier| earlier.made_at <= due).unwrap_or(oldest);
        let (slow, budget) = (curve.at(reading.serving - demand), reading.budget * at_least(self.requests, DAY));
        let requests = requests * weigh(&mut self.incident, time, requests * slow, budget);
        let kept = 1.0 - at_most(time.elapsed / MEMORY, 1.0);
        self.requests = at_least(self.requests, 0.0) * kept + requests;
        for (index, record) in self.records.iter_mut().enumerate() {
            let (base, scale) = earlier.plan(index);
            time.average(&mut record.base, base, MEMORY);
            time.average(&mut record.scale, scale, MEMORY);
            record.slow.iter_mut().for_each(|slow| *slow *= kept);
            let mut headroom = MIN_FACTOR * scale;
            for slow in &mut record.slow {
                let share = curve.at(f64::from(((base + headroom + 0.5) as u32).max(reading.min)) - demand);
                if share <= 0.0 {
                    break;
                }
                (*slow, headroom) = (*slow + requests * share, headroom * FACTOR_RATIO);
            }
        }
        if time.now - newest.made_at >= time.horizon / PREDICTIONS_PER_HORIZON as f64 {
            push_front(&mut self.outlooks, *outlook);
        }
    }
}
