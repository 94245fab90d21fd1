//! `traffic.listen`: what the workload's own front door has counted.

use std::time::Duration;

use futures_util::future::BoxFuture;
use trimtab::meter::replicas_to_clear;
use trimtab_config::spec::traffic::Quantity;

use crate::front_door::Traffic;
use crate::sources::{Answer, Found, Round, Source, Value};

pub struct Metered {
    pub quantities: Vec<Quantity>,
    pub interval: Duration,
    pub threshold: Option<Duration>,
}

impl Source for Metered {
    fn read<'a>(&'a mut self, round: &'a Round) -> BoxFuture<'a, Vec<Answer>> {
        // A check opens no door, and so sees no request.
        let door = round.fleet.and_then(|fleet| fleet.door.as_ref());
        let traffic = door.map_or_else(Traffic::default, |door| door.read(self.interval, round.is_early));
        let answer = |quantity: &Quantity| {
            let value = match quantity {
                Quantity::Needed => {
                    let meter = door.map(|front| &front.door.meter);
                    let (pace, ready) = (meter.and_then(|meter| meter.pace()), round.fleet.map_or(0, |it| it.ready));
                    pace.map_or(0.0, |pace| replicas_to_clear(traffic.rate, traffic.held, pace, ready))
                }
                Quantity::Rate => traffic.rate,
                Quantity::Slow => traffic.slow,
                Quantity::Served => traffic.served,
                Quantity::InFlight => traffic.in_flight + round.fleet.map_or(0.0, |fleet| fleet.lent.into()),
            };
            Answer { is_partial: traffic.is_partial, ..Answer::new(Value::One(value), None) }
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
