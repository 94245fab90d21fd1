//! What a policy's rules say that their metrics mean.

use heapless::Vec;

use crate::keys::{Key, key};
use crate::model::{Build, Plan};
use crate::policy::MAX_RULES;
use crate::settings::{Refused, Section, Source};
use crate::signal::{Across, Signal};

/// A metric that the ready replicas share between them.
#[derive(Clone, Copy)]
pub(super) struct Shared {
    pub signal: Signal,
    pub across: Across,
    /// Whether the rule divides each replica's number by its request.
    pub of_request: bool,
    /// The reading at which a replica is full, or infinite if the rule gives no sign of it.
    pub full: f64,
    /// A higher reading shows that the metric has no such ceiling after all.
    pub most: f64,
}

/// How much one replica serves.
#[derive(Clone, Copy)]
pub(super) enum Pace {
    PerSecond(f64),
    /// So many at once, each for the `latency` if that is read, or else for the stated time.
    Slots {
        count: f64,
        latency: Option<Signal>,
        duration_s: Option<f64>,
    },
}

/// A queue of which a rule gives the arrivals, or enough to work them out, and the pace.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub rate: Option<Signal>,
    pub backlog: Option<Signal>,
    pub served: Option<Signal>,
    pub in_flight: Option<Signal>,
    pub pace: Pace,
    pub max_wait_ms: Option<u32>,
}

/// A latency objective, with the utilization that says when a fleet is full.
#[derive(Clone, Copy)]
pub(super) struct Objective {
    pub rate: Signal,
    pub slow: Signal,
    pub utilization: Shared,
    pub budget: f64,
}

/// A set of metrics, with a bit for each index. A policy has at most four for each rule.
type Metrics = u128;

fn metrics(signals: &[Option<Signal>]) -> Metrics {
    signals.iter().flatten().fold(0, |bits, signal| bits | bit(signal.metric.into()))
}

pub(super) const fn bit(index: usize) -> Metrics {
    if index < Metrics::BITS as usize { 1 << index } else { 0 }
}

pub(super) fn indices(metrics: Metrics) -> impl Iterator<Item = usize> {
    (0..Metrics::BITS as usize).filter(move |index| metrics >> index & 1 == 1)
}

/// Any other metric is demand, which does not depend on the fleet.
#[derive(Default)]
pub(super) struct Meanings {
    pub shared: Vec<Shared, MAX_RULES>,
    /// The first that a rule describes. The policy does not say how replicas would divide their time between two.
    pub work: Option<Work>,
    /// The first that a rule gives.
    pub objective: Option<Objective>,
    /// These depend on the fleet, in a way that the policy does not give.
    pub unmodelled: Metrics,
    /// Those of them that count requests in flight.
    pub unmodelled_in_flight: Metrics,
    /// These are demand if they are rates, and could as well be a queue's length.
    pub totals: Metrics,
    /// Those that are known to be rates.
    pub rates: Metrics,
}

impl Meanings {
    /// `source` is that of a policy which has been compiled to `plan`, so nothing in it is refused.
    pub fn of(source: Source, plan: &Plan) -> Self {
        let mut meanings = Self::default();
        let build = Build::new(plan, &mut [], 0);
        let _ =
            Section::read(source, |top| top.all_rules().try_for_each(|(kind, rule)| meanings.add(kind, &rule, &build)));
        let modelled = meanings.work.map_or(0, |work| metrics(&[work.backlog, work.served, work.in_flight]));
        meanings.unmodelled &= !(modelled | metrics(&[meanings.objective.map(|objective| objective.slow)]));
        meanings.unmodelled_in_flight &= !modelled;
        meanings
    }

    fn add(&mut self, kind: Key, rule: &Section, build: &Build) -> Result<(), Refused> {
        let signal = |key| Signal::optional(rule, key, build);
        let metric = signal(key::metric)?;
        let across = shared_across(kind, rule);
        if let Some((signal, across)) = metric.zip(across) {
            let of_request = kind != key::hpa || rule.has(key::hpa_utilization);
            let (full, most) =
                match (rule.number(key::limit), rule.number(key::value).or(rule.number(key::aws_threshold))) {
                    (Some(limit), _) => (limit, f64::INFINITY),
                    (None, Some(..1.0)) => (1.0, f64::INFINITY),
                    // It may be in percent, as CloudWatch's CPU is.
                    (None, Some(5.0..100.0)) => (100.0, 100.0),
                    _ => (if rule.has(key::hpa_utilization) { 1.0 } else { f64::INFINITY }, f64::INFINITY),
                };
            let _ = self.shared.push(Shared { signal, across, of_request, full, most });
        }

        // A `limit` says how much of it a replica can serve.
        let is_total = kind == key::total && !rule.has(key::limit);
        let is_average = kind == key::hpa && across.is_none();
        self.totals |= metrics(&[metric.filter(|_| is_total || is_average)]);

        let in_flight = metric.filter(|_| matches!(kind, key::concurrency | key::knative));
        // `slo`'s `served` differs between fleets only once requests fail, so it stays as it was read.
        let served = signal(key::served)?.filter(|_| kind != key::slo);
        let (rate, backlog) = (signal(key::rate)?, signal(key::backlog)?);
        self.rates |= metrics(&[rate]);
        // Without a queue, `slo`'s requests in flight are the same in any fleet, so they stay as they were read.
        let slow = signal(key::slow)?;
        self.unmodelled |= metrics(&[slow]);
        if let (Some(rate), Some(slow), Some(signal)) = (rate, slow, signal(key::slo_utilization)?) {
            let utilization = Shared { signal, across: Across::Mean, of_request: true, full: 1.0, most: f64::INFINITY };
            let _ = self.shared.push(utilization);
            self.objective.get_or_insert(Objective {
                rate,
                slow,
                utilization,
                budget: rule.number(key::budget).unwrap_or(0.0),
            });
        }
        self.unmodelled |= metrics(&[backlog, served, in_flight]);
        self.unmodelled_in_flight |= metrics(&[in_flight]);

        let latency = signal(key::concurrency_latency)?;
        let duration_s = rule.number(key::concurrency_duration).map(|ms| ms / 1000.0);
        let slots = rule.number(key::limit).or(rule.number(key::per_replica));
        let slots = slots.filter(|_| latency.is_some() || duration_s.is_some());
        let pace = rule.number(key::capacity).map(Pace::PerSecond);
        let pace = pace.or(slots.map(|count| Pace::Slots { count, latency, duration_s }));
        if let (None, Some(pace), Some(_)) = (self.work, pace, rate.or(served).or(in_flight)) {
            self.work = Some(Work { rate, backlog, served, in_flight, pace, max_wait_ms: rule.whole(key::max_wait) });
        }
        Ok(())
    }
}

/// How the rule makes one number of a list, if it takes its `metric` to fall as replicas are added.
fn shared_across(kind: Key, rule: &Section) -> Option<Across> {
    let across = match kind {
        key::target | key::step => rule.text(key::across).map_or(Some(Across::Mean), Across::parse)?,
        key::aws_step | key::aws_tracking => {
            let statistics = [Across::Mean, Across::MIN, Across::MAX, Across::Sum];
            rule.choice(key::aws_statistic, &statistics).unwrap_or(Across::Mean)
        }
        // An HPA adds up the series of a `value`, and multiplies the count by its ratio to the target.
        key::hpa if rule.has(key::hpa_value_milli) => return Some(Across::Sum),
        key::hpa if !matches!(rule.text(key::hpa_source)?, b"Object" | b"External") => Across::Mean,
        _ => return None,
    };
    (across != Across::Sum).then_some(across)
}
