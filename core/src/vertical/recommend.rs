//! From the histograms to a target, its bounds and a limit.

use super::pool::Pool;
use super::{Amounts, Config, MAX_AMOUNT, Recommender, Resource, Setting, scale};

/// What a container has now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Current {
    pub(super) requests: Amounts,
    pub(super) limits: Amounts,
    pub(super) killed_after_ms: Option<u64>,
}

impl Current {
    /// A container with these requests and limits.
    pub const fn new(requests: Amounts, limits: Amounts) -> Self {
        Self { requests, limits, killed_after_ms: None }
    }

    /// Its last run ended in an out-of-memory kill, this long after it started.
    #[must_use]
    pub const fn killed_after_ms(self, ms: u64) -> Self {
        Self { killed_after_ms: Some(ms), ..self }
    }
}

/// The size of one resource, in millicores or bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recommendation {
    /// What to request.
    pub target: u64,
    /// A request below this is too small. It nears the target as history grows.
    pub lower: u64,
    /// A request above this is wasteful.
    pub upper: u64,
    /// The target before the least and the most allowed.
    pub uncapped_target: u64,
    /// The limit that goes with the target, if the container has one.
    pub limit: Option<u64>,
    /// How much history there is: in days, by default.
    pub confidence: f64,
}

/// What one container should be given. A resource is absent if it is not controlled or has no readings.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sizing {
    /// In millicores.
    pub cpu: Option<Recommendation>,
    /// In bytes.
    pub memory: Option<Recommendation>,
    pub(super) current: Current,
}

impl<S: ?Sized> Recommender<S> {
    /// What a container that now has `current` should be given.
    pub fn recommend(&self, current: &Current) -> Sizing {
        let size = |resource| recommend(&self.config, &self.pool, current, resource);
        Sizing { cpu: size(Resource::Cpu), memory: size(Resource::Memory), current: *current }
    }
}

#[inline(never)]
fn recommend(config: &Config, pool: &Pool, current: &Current, resource: Resource) -> Option<Recommendation> {
    if !config.controls(resource) {
        return None;
    }
    let histogram = if resource == Resource::Cpu { &pool.cpu } else { &pool.memory };
    let confidence = pool.confidence(config.of(resource, Setting::CpuConfidence));
    let floor = config.whole_of(resource, Setting::CpuPodMin).checked_div(config.whole(Setting::Containers))?;
    let multiple = config.whole_of(resource, Setting::CpuRound);
    let estimate = |percentile, factor: f64| {
        let usage = histogram.percentile(resource, config.of(resource, percentile))?;
        let amount = scale(usage + scale(usage, config.get(Setting::Margin)), factor).max(floor);
        amount.min(MAX_AMOUNT).checked_next_multiple_of(multiple)
    };
    // Without history the factors are 0 and infinity, so a new workload is never out of range.
    let doubt = 1.0 + 0.001 / confidence;
    let lower = estimate(Setting::CpuLowerPercentile, 1.0 / (doubt * doubt))?;
    let uncapped_target = estimate(Setting::CpuTargetPercentile, 1.0)?;
    let upper = estimate(Setting::CpuUpperPercentile, 1.0 + 1.0 / confidence)?;

    let (request, limit) = (current.requests.of(resource), current.limits.of(resource).filter(|&limit| limit != 0));
    let keep_limit = config.whole(Setting::RequestsOnly) != 0;
    let ceiling = limit.filter(|_| keep_limit).unwrap_or(u64::MAX);
    let cap = |amount| config.allowed(resource, amount).min(ceiling);
    let target = cap(uncapped_target);
    let limit = limit.map(|limit| if keep_limit { limit } else { in_proportion(target, limit, request.unwrap_or(0)) });
    Some(Recommendation { target, lower: cap(lower), upper: cap(upper), uncapped_target, limit, confidence })
}

/// `target * limit / request` exactly, by long multiplication, which is much smaller than 128-bit division.
fn in_proportion(target: u64, limit: u64, request: u64) -> u64 {
    let (limit, request) = (limit.min(MAX_AMOUNT), request.min(MAX_AMOUNT));
    let (mut quotient, mut remainder) = (0u64, 0);
    for byte in target.to_be_bytes() {
        let part = remainder * 256 + limit * u64::from(byte);
        let Some(digit) = part.checked_div(request) else { return target };
        quotient = (quotient * 256 + digit).min(MAX_AMOUNT);
        remainder = part - digit * request;
    }
    quotient.max(target)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_exact_at_any_size() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [target, limit, request] = [(); 3].map(|()| 1 + (random.u64(..MAX_AMOUNT) >> random.u32(..47)));
            let exact = (u128::from(target) * u128::from(limit) / u128::from(request)).min(MAX_AMOUNT.into());
            assert_eq!(in_proportion(target, limit, request), (exact as u64).max(target));
        }
    }
}
