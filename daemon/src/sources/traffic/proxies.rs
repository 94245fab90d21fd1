//! `traffic.proxies` and `traffic.haproxy`: the sum of what the workload's proxies have counted.

use std::time::Duration;

use futures_util::future::BoxFuture;
use trimtab::meter::Congestion;
use trimtab_config::spec::traffic::Quantity;

use crate::sources::{Answer, Found, Round, Source, Value};

pub struct Polled {
    pub quantities: Vec<Quantity>,
    pub threshold: Option<Duration>,
    pub congestion: Congestion,
}

impl Source for Polled {
    fn read<'a>(&'a mut self, round: &'a Round) -> BoxFuture<'a, Vec<Answer>> {
        let min_window = Duration::from_millis(round.min_window_ms.unsigned_abs());
        let (traffic, fault) = round.proxies.map(|it| it.read(min_window, round.is_early)).unwrap_or_default();
        let whole = traffic.zip(round.fleet).filter(|_| !round.is_early);
        let needed = whole.map_or(0.0, |(it, fleet)| {
            self.congestion.replicas(it.rate, it.served, it.slow, it.in_flight, fleet.ready)
        });
        let answer = |quantity: &Quantity| {
            let Some(traffic) = traffic else { return Answer::new(Value::Missing, fault.clone()) };
            let value = match quantity {
                Quantity::Needed => needed,
                Quantity::Rate => traffic.rate,
                Quantity::Slow => traffic.slow,
                Quantity::Served => traffic.served,
                Quantity::InFlight => traffic.in_flight,
            };
            Answer { is_partial: traffic.is_partial, ..Answer::new(Value::One(value), fault.clone()) }
        };
        Box::pin(std::future::ready(self.quantities.iter().map(answer).collect()))
    }

    fn needs_fleet(&self) -> bool {
        true
    }

    fn tell(&self, found: &mut Found) {
        found.bound_s = self.threshold.map(|threshold| threshold.as_secs_f64());
    }
}
