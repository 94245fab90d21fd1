//! A workload's front door, and the readings that it gives. The proxy itself is the crate `trimtab-door`.

use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use tokio::sync::Notify;
use trimtab::meter::Collector;
use trimtab_config::spec::Door as Spec;
use trimtab_door::{Door, Meter, Settings, now_us};

use crate::io::blocking::lock;

/// What a door is opened or edited with.
pub struct Entrance {
    pub address: SocketAddr,
    pub spec: Spec,
    pub threshold: Option<Duration>,
    /// There is none while a configuration is only checked.
    pub listener: Option<TcpListener>,
}

impl Entrance {
    pub fn settings(&self, demand: Arc<Notify>) -> Settings {
        let Spec { max_wait, max_held, timeout, concurrency, trusted, .. } = self.spec.clone();
        let (threshold, max_wait) = (self.threshold, max_wait.unwrap_or_default());
        Settings { threshold, max_wait, max_held, timeout, concurrency, trusted, demand }
    }
}

pub struct FrontDoor {
    pub door: Door,
    pub address: Mutex<SocketAddr>,
    gauge: Mutex<Gauge>,
}

/// The meter at the latest whole reading.
#[derive(Clone)]
struct Gauge {
    collector: Collector,
    at_us: u64,
    slow: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    pub rate: f64,
    pub slow: f64,
    pub served: f64,
    pub in_flight: f64,
    pub held: u32,
    pub is_partial: bool,
}

/// As in `/status`.
#[derive(Serialize)]
pub struct Shown {
    pub address: SocketAddr,
    pub held: u32,
    pub refused: u64,
}

impl FrontDoor {
    pub fn new(door: Door, address: SocketAddr) -> Self {
        Self { gauge: Gauge::new(now_us()).into(), door, address: address.into() }
    }

    /// `is_early` for a turn that a held request has woken.
    pub fn read(&self, interval: Duration, is_early: bool) -> Traffic {
        lock(&self.gauge).read(&self.door.meter, now_us(), interval, is_early)
    }

    pub fn admit(&self, (share, concurrency_limit): (f64, Option<u32>)) {
        self.door.meter.gate.publish(&self.door.meter.slots, share, concurrency_limit);
    }

    pub fn shown(&self) -> Shown {
        let meter = &self.door.meter;
        Shown { address: *lock(&self.address), held: meter.held.load(Relaxed), refused: meter.refused.load(Relaxed) }
    }
}

impl Gauge {
    fn new(at_us: u64) -> Self {
        let mut collector = Collector::new();
        collector.collect(&[], at_us);
        Self { collector, at_us, slow: 0 }
    }

    /// One request in 20 ms is not 50 a second. So an early reading spreads what has come over a whole interval, and is
    /// a lower bound. The next reading counts the same requests.
    fn read(&mut self, meter: &Meter, now_us: u64, interval: Duration, is_early: bool) -> Traffic {
        let mut gauge = Self { at_us: now_us, slow: meter.slow.load(Relaxed), ..self.clone() };
        let is_partial = is_early || Duration::from_micros(now_us - self.at_us) < interval / 2;
        let Some(traffic) = gauge.collector.collect(&meter.slots, now_us) else {
            return Traffic { is_partial, ..Traffic::default() };
        };
        let seconds = traffic.seconds.max(if is_partial { interval.as_secs_f64() } else { 0.0 });
        let (rate, slow) = (f64::from(traffic.arrived) / seconds, (gauge.slow - self.slow) as f64 / seconds);
        // A backlog that has only just formed is all there, though its mean is small.
        let held = meter.held.load(Relaxed);
        let in_flight = (traffic.concurrency * traffic.seconds / seconds).max(held.into());
        if !is_partial {
            *self = gauge;
        }
        Traffic { rate, slow, served: f64::from(traffic.served) / seconds, in_flight, held, is_partial }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_just_after_a_tick_is_one_request_and_counts_once() {
        let (meter, mut gauge, interval) = (Meter::default(), Gauge::new(0), Duration::from_secs(2));
        meter.slots[0].start(19_000);
        meter.held.store(1, Relaxed);
        let one = Traffic { rate: 0.5, slow: 0.0, served: 0.0, in_flight: 1.0, held: 1, is_partial: true };
        assert_eq!(gauge.read(&meter, 20_000, interval, true), one);
        assert_eq!(gauge.read(&meter, 1_900_000, interval, true), one);
        meter.slow.store(1, Relaxed);
        assert_eq!(gauge.read(&meter, 2_000_000, interval, false), Traffic { slow: 0.5, is_partial: false, ..one });
        assert_eq!(gauge.read(&meter, 4_000_000, interval, false), Traffic { rate: 0.0, is_partial: false, ..one });
    }
}
