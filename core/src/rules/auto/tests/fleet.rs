//! A small fleet and queue to run the rule against, with generated traffic.

extern crate std;

use std::collections::VecDeque;
use std::vec::Vec;

use bytemuck::Zeroable;

use super::super::{Advice, Goal, Learned, Tick, step};
use crate::estimate::arithmetic::DAY;

/// The stated work per second per replica. Everything else here is in replicas and replica-seconds.
pub const CAPACITY: f64 = 10.0;

/// A daily wave around 30 replicas, and the noise of counting about `CAPACITY` arrivals per replica-second.
pub fn wave(time: f64, seconds: f64, random: &mut fastrand::Rng) -> f64 {
    let mean = 30.0 + 15.0 * libm::sin(time / DAY * core::f64::consts::TAU);
    let minute = 0.2 * (fastrand::Rng::with_seed((time / 60.0) as u64 + 1).f64() - 0.5);
    let counting = (random.f64() - 0.5) * libm::sqrt(12.0 * mean / CAPACITY / seconds.max(1.0));
    mean * (1.0 + minute) + counting
}

/// Half hours of uneven work among more that are silent.
pub fn bursts(time: f64, _: f64, random: &mut fastrand::Rng) -> f64 {
    let busy = fastrand::Rng::with_seed((time / 1_800.0) as u64 + 9).f64() < 0.4;
    if busy { 8.0 * random.f64() } else { 0.0 }
}

pub fn steady(demand: f64) -> impl Fn(f64, f64, &mut fastrand::Rng) -> f64 {
    move |_, _, _| demand
}

#[derive(Clone)]
pub struct Fleet {
    pub interval: f64,
    pub startup: f64,
    pub max_wait: f64,
    pub loss: f64,
    pub min: u32,
    pub max: u32,
    /// What a replica really serves, as a share of `CAPACITY`.
    pub speed: f64,
    /// How much longer than `startup` a replica really takes.
    pub delay: f64,
    pub reports_rate: bool,
    pub reports_backlog: bool,
    /// Whether the rate stands for one that was worked out from the work served.
    pub infers_rate: bool,
    pub admitted: f64,
    pub could_flap: bool,
    pub irregular: bool,
    pub now: f64,
    pub learned: Learned,
    /// When each requested replica serves from, oldest first.
    pub replicas: Vec<f64>,
    /// When work arrived, and how much of it is left.
    pub queue: VecDeque<(f64, f64)>,
    pub random: fastrand::Rng,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub offered: f64,
    pub lost: f64,
    pub paid: f64,
    pub changes: u32,
    pub alerts: u32,
}

impl Outcome {
    pub fn loss(&self) -> f64 {
        self.lost / self.offered
    }

    /// Replica time paid for, over the work offered.
    pub fn cost(&self) -> f64 {
        self.paid / self.offered
    }
}

impl Fleet {
    pub fn service() -> Self {
        Self {
            interval: 60.0,
            startup: 120.0,
            max_wait: 10.0,
            loss: 0.001,
            min: 1,
            max: 100_000,
            speed: 1.0,
            delay: 0.0,
            reports_rate: true,
            reports_backlog: true,
            infers_rate: false,
            admitted: 1.0,
            could_flap: false,
            irregular: false,
            now: 0.0,
            learned: Learned::zeroed(),
            replicas: std::vec![0.0; 30],
            queue: VecDeque::new(),
            random: fastrand::Rng::with_seed(7),
        }
    }

    pub fn worker() -> Self {
        Self { max_wait: 300.0, min: 0, replicas: Vec::new(), ..Self::service() }
    }

    pub fn count(&self) -> u32 {
        self.replicas.len() as u32
    }

    /// Asks the rule, without acting on the answer.
    pub fn advise(&mut self, ready: u32, demand: f64, backlog: f64) -> Advice {
        let goal = Goal { capacity: CAPACITY, max_wait_ms: (self.max_wait * 1e3) as u32, loss: self.loss };
        let tick = Tick {
            now_ms: (self.now * 1e3) as i64,
            gap_ms: (10.0 * self.interval * 1e3) as i64,
            watched_ms: i64::MAX,
            partial: false,
            interval_ms: (self.interval * 1e3) as u32,
            startup_ms: (self.startup * 1e3) as u32,
            requested: self.count(),
            ready,
            min: self.min,
            max: self.max,
            rate: self.reports_rate.then_some(demand * CAPACITY),
            backlog: self.reports_backlog.then_some(backlog * CAPACITY),
            served: self.infers_rate.then_some(demand.min(f64::from(ready)) * CAPACITY),
            admitted: self.admitted,
            could_flap: self.could_flap,
        };
        step(&goal, &mut self.learned, &tick)
    }

    /// Runs for `duration` seconds on `traffic(time, seconds, random)`.
    pub fn run(&mut self, duration: f64, traffic: impl Fn(f64, f64, &mut fastrand::Rng) -> f64) -> Outcome {
        let mut outcome = Outcome::default();
        let end = self.now + duration;
        while self.now < end {
            let seconds = self.interval * if self.irregular { f64::from(self.random.u8(0..9)) / 4.0 } else { 1.0 };
            let demand = traffic(self.now, seconds, &mut self.random);
            let ready = self.replicas.iter().filter(|&&from| from <= self.now).count() as u32;
            self.now += seconds;
            self.queue.push_back((self.now, demand * seconds));
            outcome.offered += demand * seconds;
            outcome.paid += f64::from(self.count()) * seconds;
            outcome.lost += self.serve(f64::from(ready) * self.speed * seconds, demand, seconds);

            let advice = self.advise(ready, demand, self.queue.iter().map(|batch| batch.1).sum());
            let count = advice.count.unwrap_or(self.count()).clamp(self.min, self.max);
            outcome.changes += u32::from(count != self.count());
            outcome.alerts += u32::from(advice.over_budget);
            self.replicas.resize(count as usize, self.now + self.startup + self.delay);
        }
        outcome
    }

    /// Serves the oldest work first, and returns what has then waited too long.
    fn serve(&mut self, mut effort: f64, demand: f64, seconds: f64) -> f64 {
        let mut lost = 0.0;
        for (arrived, work) in &mut self.queue {
            let served = work.min(effort);
            effort -= served;
            *work -= served;
            let patience = *arrived + self.max_wait - self.now;
            let kept = match patience {
                ..=0.0 => 0.0,
                _ if self.max_wait < seconds => work.min(demand * patience),
                _ => *work,
            };
            lost += *work - kept;
            *work = kept;
        }
        self.queue.retain(|batch| batch.1 > 1e-9);
        lost
    }
}
