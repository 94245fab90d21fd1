//! `concurrency`: enough replicas for the requests in flight, over a stable window and a short one for bursts.

use bytemuck::{Pod, Zeroable};

use crate::keys::key;
use crate::model::cell::{Count, Time};
use crate::model::{Basis, Build, Context};
use crate::number::{NOISE, ceil_count, finite};
use crate::rules::interface::{Ask, Desk, Details, Figures, Proposer, Timing};
use crate::settings::{Refused, Section};
use crate::signal::slots::{Extent, Slots, slot_at};
use crate::signal::{Across, Blind, Signal};
use crate::text::Text;

/// A longer window has wider slots, so that its memory and the cost of a step are bounded.
const MAX_SLOTS: u32 = 60;

/// Requests of unknown duration count as at most this many times the ready replicas' slots.
const MAX_UNTIMED_GROWTH: f64 = 10.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Concurrency {
    /// Requests in flight if `measured`, or else arrivals a second.
    demand: Signal,
    latency: Option<Signal>,
    backlog: Option<Signal>,
    measured: bool,
    panic_slots: u8,
    slot_ms: u32,
    window_ms: u32,
}

/// The settings that do not fit in the rule. Times are in seconds.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Table {
    per_replica: f64,
    limit: f64,
    /// 0 if not given.
    duration: f64,
    timeout: f64,
    /// 0 for the start-up time.
    drain: f64,
    panic_threshold: f64,
    provisioned: f64,
    cap: f64,
    activation: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Memory {
    extent: Extent,
    /// When the short window was last over the threshold, and the highest count since the panic began.
    panicked_at: Time,
    peak: Count,
    queue: Queue,
}

/// The requests that were waiting at the previous step, and how long each then took. If that was not known, it is 0
/// and the running requests are included.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Queue {
    waiting: f64,
    duration: f64,
}

/// One step's readings, in requests.
struct Demand {
    running: f64,
    waiting: f64,
    /// The slots of the replicas that the reading was taken on.
    slots: f64,
    /// How long a request takes, if that is known.
    duration: Option<f64>,
    partial: bool,
    /// A second signal is missing, so the rest is only a lower bound.
    blind: Option<Blind>,
}

impl Demand {
    /// The most that requests of unknown duration count as, given that there were `earlier` at the previous step.
    fn most_untimed(&self, context: &Context, table: &Table, earlier: f64, drain_s: f64) -> f64 {
        if self.slots == 0.0 {
            // It takes one replica to show how fast they are served.
            return table.per_replica;
        }
        let present = self.running + self.waiting;
        // The fall of a short queue is mostly noise.
        let growth = if present < earlier && earlier > 2.0 * self.slots {
            let clears_in_s = (present - self.slots) / (earlier - present) * context.moment.elapsed_ms as f64 / 1000.0;
            finite(clears_in_s / drain_s).clamp(1.0, MAX_UNTIMED_GROWTH)
        } else {
            MAX_UNTIMED_GROWTH
        };
        (self.slots * growth).max(context.unshed(self.slots, self.slots))
    }
}

/// In requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Averages {
    stable: f64,
    panic: f64,
    waiting: f64,
}

impl Details for Averages {
    fn figures(&self) -> Figures {
        [("stable", self.stable), ("panic", self.panic), ("waiting", self.waiting)].into()
    }

    fn explain(&self, text: &mut Text) {
        text.put("; the short window reads ").number(self.panic).put(", and ").number(self.waiting).put(" are waiting");
    }
}

impl Proposer for Concurrency {
    type Details = Averages;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let measured = rule.has(key::metric);
        if measured == rule.has(key::rate) {
            return Err(rule.invalid("needs either metric or rate"));
        }
        let timed = rule.has(key::concurrency_duration) || rule.has(key::concurrency_latency);
        rule.ensure(measured || timed, key::concurrency_duration, "is required with rate, unless there is a latency")?;
        for key in [key::concurrency_timeout, key::drain] {
            rule.ensure(timed || !rule.has(key), key, "needs duration or latency")?;
        }
        let positive_ms = |key| {
            let ms = rule.whole(key);
            rule.ensure(ms != Some(0), key, "must be above 0").map(|()| ms)
        };
        let seconds = |key| positive_ms(key).map(|ms| ms.map(|ms| f64::from(ms) / 1000.0));
        let per_replica = rule.required(key::per_replica, Section::number)?;
        let table = Table {
            per_replica,
            limit: rule.number(key::limit).unwrap_or(per_replica),
            duration: seconds(key::concurrency_duration)?.unwrap_or(0.0),
            timeout: seconds(key::concurrency_timeout)?.unwrap_or(f64::MAX),
            drain: seconds(key::drain)?.unwrap_or(0.0),
            panic_threshold: rule.number(key::panic_threshold).unwrap_or(2.0),
            provisioned: rule.number(key::concurrency_provisioned).unwrap_or(0.0),
            cap: rule.number(key::concurrency_cap).unwrap_or(f64::MAX),
            activation: rule.number(key::activation).unwrap_or(0.0),
        };
        rule.ensure(table.limit >= per_replica, key::limit, "must not be below per_replica")?;
        rule.ensure(table.panic_threshold > 1.0, key::panic_threshold, "must be above 1")?;
        rule.ensure(table.provisioned <= table.cap, key::concurrency_provisioned, "must not be above cap")?;
        let fits = ceil_count(table.provisioned / table.limit) <= build.plan.max;
        rule.ensure(fits, key::concurrency_provisioned, "needs more replicas than max")?;
        rule.ensure(table.cap > 0.0 || build.plan.min == 0, key::concurrency_cap, "of 0 needs min: 0")?;

        let window_ms = positive_ms(key::stable_window)?.unwrap_or(60_000);
        let panic_ms = positive_ms(key::panic_window)?.unwrap_or(window_ms / 10);
        rule.ensure(panic_ms <= window_ms, key::panic_window, "must not be longer than window")?;
        let slot_ms = build.plan.interval_ms.max(window_ms.div_ceil(MAX_SLOTS)).max(1);
        build.store(&table);
        build.keep::<Memory>(1);
        build.keep::<f64>(window_ms.div_ceil(slot_ms) as usize);
        (build.demands.wakes, build.demands.damped) = (true, true);
        let demand = Signal::required(rule, if measured { key::metric } else { key::rate }, build)?;
        if measured {
            demand.pair_with_fleet(build);
        } else {
            build.demands.let_work_finish(if table.timeout < f64::MAX { table.timeout } else { table.duration });
        }
        Ok(Self {
            demand,
            latency: Signal::optional(rule, key::concurrency_latency, build)?,
            backlog: Signal::optional(rule, key::backlog, build)?,
            measured,
            panic_slots: panic_ms.div_ceil(slot_ms).max(1) as u8,
            slot_ms,
            window_ms,
        })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let Some(table) = desk.table::<Table>() else { return Ok(Ask::Silent) };
        desk.ballot.raise_floor(ceil_count(table.provisioned / table.limit));
        if table.cap < f64::MAX {
            desk.ballot.lower_cap(ceil_count(table.cap / table.per_replica));
        }
        let demand = self.read(context, &table, desk)?;
        let Some((memory, values)) = desk.state_and_cells::<Memory>() else { return Ok(Ask::Silent) };
        let mut slots = Slots { extent: &mut memory.extent, values, sums: &mut [] };
        let before = slots.since(0).next().unwrap_or(0.0);
        let in_flight = self.in_flight(context, &table, &demand, &mut memory.queue, before);
        if let Some(blind) = demand.blind {
            return Err(blind.but_at_least(ceil_count(in_flight / table.per_replica)));
        }

        let now = slot_at(context.moment.now, self.slot_ms);
        self.record(context, &table, &mut slots, in_flight, demand.partial);
        let (stable, recent) = (slots.mean_since(0), slots.mean_since(now + 1 - i64::from(self.panic_slots)));
        let answer = self.count(context, &table, memory, stable / table.per_replica, recent / table.per_replica);

        desk.show(stable, table.per_replica);
        *details = Some(Averages { stable, panic: recent, waiting: demand.waiting });
        desk.ballot.keep_awake_if(stable > table.activation && !context.is_idle_time_stated());
        desk.ballot.keep_awake_if(demand.running > 0.0 && context.could_stop());
        let each = table.limit.min(table.cap / f64::from(context.observation.ready.max(1)));
        desk.ballot.report_load(finite(in_flight / each));
        desk.ballot.limit_in_flight(each);
        desk.ballot.report_partial(demand.partial);
        desk.ballot.report_backlog(demand.waiting);
        let need = (demand.running + demand.waiting) / table.per_replica;
        // No more can be running than the ready replicas have slots for, wherever they are counted.
        let full =
            || if self.measured { context.fills_the_ready(need) } else { self.demand.fills_the_ready(context, need) };
        Ok(context.hold_if_full(context.ask(answer, demand.partial), full))
    }

    fn timing(&self) -> Timing {
        Timing { window_ms: self.window_ms, ..Timing::default() }
    }

    fn fingerprint(&self) -> u64 {
        u64::from(self.slot_ms) << 32 | u64::from(self.window_ms)
    }
}

impl Concurrency {
    fn read(&self, context: &Context, table: &Table, desk: &mut Desk) -> Result<Demand, Blind> {
        let backlog = self.backlog.map(|backlog| backlog.total(context)).transpose();
        let queued = backlog.unwrap_or(None).map_or(0.0, |sample| sample.value);
        let (sample, mut blind) = (self.demand.total(context), backlog.err());
        if sample.is_ok() || queued > 0.0 {
            desk.ballot.report_work(sample.map_or(0.0, |sample| sample.value).max(queued), table.activation);
        }
        let (reading, partial) = match sample {
            Ok(sample) => (sample.value, sample.partial),
            Err(missing) if queued > 0.0 => {
                blind = Some(missing);
                (0.0, false)
            }
            Err(missing) => return Err(missing),
        };

        let latency = self.latency.map(|latency| latency.per_replica(context, Across::Mean)).transpose();
        let stated = Some(table.duration).filter(|&duration| duration > 0.0);
        let duration = latency.unwrap_or(None).map(|read| read.sample.value).or(stated);
        let duration = duration.map(|duration| duration.min(table.timeout));
        let ready = sample.map_or(context.observation.ready, |sample| self.demand.ready_throughout(context, &sample));
        let slots = f64::from(ready) * table.limit;
        let (running, unplaced) = match (self.measured, duration) {
            // Requests beyond the ready replicas' slots are not running, however the host counts them.
            (true, Some(_)) => {
                let running = reading.min(slots);
                (running, reading - running)
            }
            (true, None) => (reading, 0.0),
            (false, Some(duration)) => (finite(reading * duration), 0.0),
            // No requests have no latency, and that is not an outage.
            (false, None) => {
                blind = blind.or(latency.err().filter(|_| reading > 0.0));
                (0.0, 0.0)
            }
        };
        let partial = partial || backlog.is_ok_and(|sample| sample.is_some_and(|sample| sample.partial));
        Ok(Demand { running, waiting: finite(queued + unplaced), slots, duration, partial, blind })
    }

    /// The concurrency that serves arrivals and clears what is waiting within the drain time. `before` is
    /// what it came to at the previous step.
    fn in_flight(&self, context: &Context, table: &Table, demand: &Demand, queue: &mut Queue, before: f64) -> f64 {
        let cleared_s = (queue.waiting - demand.waiting) * queue.duration;
        let earlier = queue.waiting;
        *queue = match demand.duration {
            Some(duration) => Queue { waiting: demand.waiting, duration },
            None => Queue { waiting: finite(demand.running + demand.waiting), duration: 0.0 },
        };
        let startup_s = f64::from(context.startup_ms.max(context.plan.interval_ms)) / 1000.0;
        let drain_s = if table.drain > 0.0 { table.drain } else { startup_s };
        let share = demand.duration.map_or(1.0, |duration| (duration / drain_s).min(1.0));
        let mut arriving = demand.running;
        if self.measured {
            // Slots that are working off the queue are counted with the queue, not again as arrivals.
            let elapsed_s = context.moment.elapsed_ms as f64 / 1000.0;
            let draining = if elapsed_s > 0.0 { finite(cleared_s / elapsed_s).max(0.0) } else { 0.0 };
            arriving = (arriving - draining).max(0.0);
            let unshed = context.unshed(arriving, demand.slots);
            // While a queue drains, busy slots do not show that arrivals have risen, and shedding would magnify the error.
            arriving = if cleared_s > 0.0 { unshed.min(before.max(arriving)) } else { unshed };
        }
        let in_flight = finite(arriving + demand.waiting * share);
        if demand.duration.is_some() {
            in_flight
        } else {
            in_flight.min(demand.most_untimed(context, table, earlier, drain_s))
        }
    }

    /// Writes `in_flight` into the window. Time that was not watched in full may raise the average, but not lower it.
    fn record(&self, context: &Context, table: &Table, slots: &mut Slots, in_flight: f64, partial: bool) {
        let moment = &context.moment;
        let now = slot_at(moment.now, self.slot_ms);
        let unwatched =
            if partial { now } else { slot_at(moment.now - moment.watched_ms(), self.slot_ms).min(now - 1) };
        if context.plan.rewatch && (partial || unwatched > slots.last()) {
            let held = slots.mean_since(0).min(f64::from(context.current) * table.per_replica);
            slots.write(slots.last() + 1..=unwatched, in_flight.max(held));
        }
        if !(context.plan.rewatch && partial) {
            slots.write(slots.last() + 1..=now, in_flight);
        }
    }

    /// The count for the `stable` and the `recent` need, both in replicas.
    fn count(&self, context: &Context, table: &Table, memory: &mut Memory, stable: f64, recent: f64) -> (u32, Basis) {
        let now = context.moment.now;
        if recent * (1.0 + NOISE) >= table.panic_threshold * f64::from(context.observation.ready.max(1)) {
            memory.panicked_at = Time::new(now);
        }
        if now - memory.panicked_at.get() > i64::from(self.window_ms) {
            memory.peak = Count::new(0);
            // A long average of a load that has just come back is no reason to shrink.
            return context.settle(stable.max(recent.min(f64::from(context.current))));
        }
        let peak = context.settle(stable.max(recent)).0.max(memory.peak.replicas());
        memory.peak = Count::new(peak);
        (peak, Basis::Panic)
    }
}
