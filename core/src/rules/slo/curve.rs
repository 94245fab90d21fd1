//! The share of requests that are slow, as a function of the capacity to spare.

use bytemuck::{Pod, Zeroable};

use super::constants::{LEAST_SPARE, PRIOR_ONSET, PRIOR_WEIGHT, SPARE_POINTS, SPARE_STEP};
use crate::estimate::arithmetic::{TINY, at_least, within};

/// Fading sums at each point, in seconds of mean demand.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Curve {
    points: [Point; SPARE_POINTS],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Point {
    requests: f64,
    slow: f64,
}

/// The slow share at each point.
pub(super) struct Shares([f32; SPARE_POINTS]);

/// What spare replicas are divided by: at mean demand it is demand, and it grows as the root, as a queue's needs do.
pub(super) fn spare_unit(demand: f64, mean: f64) -> f64 {
    at_least(libm::sqrt(demand * at_least(mean, demand / 4.0)), TINY)
}

/// The point below `spare`, and how far it is from there to the next.
fn locate(spare: f64) -> (usize, f64) {
    let place = within((spare - LEAST_SPARE) * (1.0 / SPARE_STEP), 0.0, (SPARE_POINTS - 1) as f64 - TINY);
    let below = place as u32;
    (below as usize, place - f64::from(below))
}

impl Curve {
    pub fn add(&mut self, spare: f64, requests: f64, slow: f64) {
        let (below, beyond) = locate(spare);
        for (point, part) in self.points.iter_mut().skip(below).zip([1.0 - beyond, beyond]) {
            point.requests += part * requests;
            point.slow += part * slow;
        }
    }

    pub fn fade(&mut self, kept: f64) {
        for point in &mut self.points {
            point.requests *= kept;
            point.slow *= kept;
        }
    }

    /// Less to spare is never taken to be better than all the evidence with more.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn shares(&self) -> Shares {
        let mut shares = [0.0; SPARE_POINTS];
        let (mut requests, mut slow) = (PRIOR_WEIGHT, 0.0);
        for (index, (share, point)) in shares.iter_mut().zip(&self.points).enumerate().rev() {
            let spare = LEAST_SPARE + SPARE_STEP * f64::from(index as u32);
            let prior = within((PRIOR_ONSET - spare) / (2.0 * PRIOR_ONSET), 0.0, 1.0);
            let own = (point.slow + PRIOR_WEIGHT * prior * prior) / (at_least(point.requests, 0.0) + PRIOR_WEIGHT);
            (requests, slow) = (requests + at_least(point.requests, 0.0), slow + point.slow);
            // The queue that an overload leaves makes later requests slow too, so a share can pass 1.
            let bounded = within(at_least(own, slow / requests), TINY, 2.0);
            *share = bounded as f32;
        }
        Shares(shares)
    }
}

impl Shares {
    pub fn at(&self, spare: f64) -> f64 {
        let (below, beyond) = locate(spare);
        let Some(&[low, high]) = self.0.get(below..below + 2) else { return 0.0 };
        f64::from(low) + f64::from(high - low) * beyond
    }

    /// The share that is slow even in a fleet that is half idle.
    pub fn floor(&self) -> f64 {
        let [.., last] = self.0;
        last.into()
    }
}
