//! A service whose demand is the same every week. `trimtab::sim` keeps its own clock, which the soak must upset.

use crate::calendar::{DAY, HOUR, MINUTE, WEEK};

/// Requests a second that one replica serves.
const CAPACITY: f64 = 10.0;
const STARTUP_MS: i64 = MINUTE;

/// Requests a second at each step of a week: a noisy hump each day, lower at weekends, and nothing at night.
pub fn demand(interval_ms: i64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    let rate = |at: i64| {
        let from_noon = (at % DAY - 12 * HOUR) as f64 / (10 * HOUR) as f64;
        let peak = if at / DAY < 5 { 200.0 } else { 80.0 };
        peak * (1.0 - from_noon * from_noon).max(0.0).powi(2) * (0.9 + 0.2 * random.f64())
    };
    (0..WEEK).step_by(interval_ms as usize).map(rate).collect()
}

#[derive(Default)]
pub struct Service {
    pub requested: u32,
    pub ready: u32,
    starting_ms: i64,
    rate: f64,
    backlog: f64,
}

impl Service {
    pub fn new(replicas: u32) -> Self {
        Self { requested: replicas, ready: replicas, ..Self::default() }
    }

    /// Serves for one interval, and gives the work that waited too long.
    pub fn serve(&mut self, rate: f64, interval_ms: i64, patience_s: f64) -> f64 {
        let waiting = (self.backlog + (rate - CAPACITY * f64::from(self.ready)) * interval_ms as f64 / 1e3).max(0.0);
        (self.rate, self.backlog) = (rate, waiting.min(rate * patience_s));
        self.starting_ms += interval_ms;
        if self.requested <= self.ready || self.starting_ms >= STARTUP_MS {
            (self.ready, self.starting_ms) = (self.requested, 0);
        }
        waiting - self.backlog
    }

    fn busy(&self) -> f64 {
        (self.rate / (CAPACITY * f64::from(self.ready.max(1)))).min(1.0)
    }

    pub fn sensor(metric: &str) -> fn(&Self) -> f64 {
        match metric {
            "arrivals" | "jobs" | "queue" | "requests" => |it| it.rate,
            "concurrency" | "in_flight" => |it| it.rate * 0.7,
            "active" => |it| it.rate * 0.7 + it.backlog,
            "late" => |it| if it.backlog > it.rate { it.rate } else { 0.0 },
            "depth" => |it| it.backlog,
            "cpu" => Self::busy,
            "memory" => |it| 0.5 + 0.4 * it.busy(),
            "latency" => |it| 0.08 / (1.05 - it.busy()),
            "CPUUtilization" | "ECSServiceAverageCPUUtilization" => |it| 100.0 * it.busy(),
            "ECSServiceTotalCPUUtilization" => |it| 100.0 * it.rate / CAPACITY,
            _ => panic!("the soak has no sensor for the metric {metric}"),
        }
    }
}
