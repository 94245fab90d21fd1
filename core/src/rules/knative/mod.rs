//! `knative`: the Knative Pod Autoscaler. Its scale-down delay, bounds and grace period are the pipeline's.
//!
//! It follows `pkg/autoscaler/scaling/autoscaler.go`, and towards zero `pkg/reconciler/autoscaling/kpa/scaler.go`.

#[cfg(test)]
mod tests;
mod windows;

use bytemuck::{Pod, Zeroable};
use windows::{Marks, Sums, Windows, Write};

use crate::keys::key;
use crate::model::cell::{Count, Flag, Time};
use crate::model::{Basis, Build, Context};
use crate::number::{ceil_exact, finite};
use crate::rules::interface::{Ask, Desk, Details, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::slots::slot_at;
use crate::signal::{Blind, Signal};
use crate::text::Text;

/// Knative waits this long beyond the progress deadline, so that the Deployment can report why it failed.
const DEADLINE_MARGIN_MS: i64 = 30_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Knative {
    signal: Signal,
    windows: Windows,
    activation_scale: u32,
    initial_scale: u32,
    deadline_ms: u32,
    target: f64,
    total: f64,
    panic_threshold: f64,
    up_rate: f64,
    down_rate: f64,
    burst_capacity: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Memory {
    marks: Marks,
    panic: Panic,
    /// When the count was last above zero, when the revision left zero, and when it then became ready.
    wanted_at: Time,
    starting_since: Time,
    active_since: Time,
    /// Whether the initial scale has been reached.
    launched: Flag,
}

/// When the panic window was last over the threshold (never, if calm), and the highest count since the panic began.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Panic {
    at: Time,
    peak: Count,
}

/// In the metric's unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Averages {
    stable: f64,
    panic: f64,
    excess_burst_capacity: f64,
}

impl Details for Averages {
    fn figure(&self, index: usize) -> Option<(&'static str, f64)> {
        [("stable", self.stable), ("panic", self.panic), ("excess_burst_capacity", self.excess_burst_capacity)]
            .get(index)
            .copied()
    }

    fn explain(&self, text: &mut Text) {
        text.put("; the panic window reads ").number(self.panic);
        text.put(if self.excess_burst_capacity < 0.0 { ", and the activator is in the path" } else { "" });
    }
}

impl Proposer for Knative {
    type Details = Averages;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let seconds = |key, default, most: u32, problem| {
            let ms = rule.whole(key).unwrap_or(default);
            rule.ensure(ms.is_multiple_of(1000) && (1..=most).contains(&(ms / 1000)), key, problem).map(|()| ms / 1000)
        };
        let stable_s = seconds(key::stable_window, 60_000, 3600, "must be whole seconds, from 1 s to 1 h")?;
        let tenth_ms = ((stable_s + 5) / 10).max(1) * 1000;
        let panic_s = seconds(key::panic_window, tenth_ms, stable_s, "must be whole seconds, from 1 s to window")?;
        let above_one = |key, default| {
            let number = rule.number(key).unwrap_or(default);
            rule.ensure(number > 1.0, key, "must be above 1").map(|()| number)
        };
        let weighted = rule.choice(key::knative_average, &[false, true]).unwrap_or(false);
        let target = rule.required(key::per_replica, Section::number)?;
        let burst_capacity = rule.number(key::knative_burst_capacity).unwrap_or(211.0);
        let allowed = burst_capacity >= 0.0 || burst_capacity == -1.0;
        rule.ensure(allowed, key::knative_burst_capacity, "must be 0 or more, or -1")?;
        build.demands.wakes = true;
        build.keep::<Memory>(1);
        build.keep::<f64>(stable_s as usize);
        build.cache::<Sums>();
        Ok(Self {
            signal: Signal::required(rule, key::metric, build)?,
            windows: Windows { stable_s: stable_s as u16, panic_s: panic_s as u16, weighted },
            activation_scale: rule.whole(key::knative_activation_scale).unwrap_or(0),
            initial_scale: rule.whole(key::knative_initial_scale).unwrap_or(0),
            deadline_ms: rule.whole(key::knative_progress_deadline).unwrap_or(600_000),
            target,
            total: rule.number(key::limit).unwrap_or(target),
            panic_threshold: above_one(key::panic_threshold, 2.0)?,
            up_rate: above_one(key::knative_up_rate, 1000.0)?,
            down_rate: above_one(key::knative_down_rate, 2.0)?,
            burst_capacity,
        })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let (now, ready) = (context.moment.now, context.observation.ready);
        let sample = self.signal.total(context);
        let Some((memory, values)) = desk.state_and_cells::<Memory>() else { return Ok(Ask::Silent) };
        if context.moment.first && ready > 1 {
            memory.panic = Panic { at: Time::new(now), peak: Count::new(ready) };
        }
        if ready >= self.initial_scale.min(context.plan.max) {
            memory.launched = Flag::new(true);
        }
        let floor = if memory.launched.get() { 0 } else { self.initial_scale };
        let span_ms = context.observation.reading(self.signal.metric.into()).window_ms;
        let seconds = if span_ms > 0 { span_ms.div_ceil(1000) } else { u32::MAX }.into();
        let write = sample.ok().map(|sample| Write { value: sample.value, second: slot_at(sample.at, 1000), seconds });
        let averages = self.windows.observe(&mut memory.marks, values, slot_at(now, 1000), write);
        let outcome = averages.map(|averages| {
            let (count, basis) = self.count(&mut memory.panic, now, ready, averages);
            (averages, self.towards_zero(context, memory, count), basis)
        });

        desk.ballot.raise_floor(floor);
        let Some(([stable, panic], (count, active), basis)) = outcome else {
            // A reading that leaves no data is a whole window late.
            return Err(sample
                .err()
                .unwrap_or(Blind { basis: Basis::Stale, ..Blind::missing(Some(self.signal.metric)) }));
        };
        if let Err(blind) = sample {
            desk.ballot.raise(blind.alert());
        }
        desk.ballot.report_work(sample.map_or(0.0, |sample| sample.value), f64::INFINITY);
        desk.ballot.keep_awake_if(active);
        desk.show(stable, self.target);
        *details = Some(Averages { stable, panic, excess_burst_capacity: self.excess_burst_capacity(ready, panic) });
        Ok(Ask::Count(count, basis))
    }

    fn fingerprint(&self) -> u64 {
        self.windows.stable_s.into()
    }
}

impl Knative {
    fn count(&self, panic: &mut Panic, now: i64, ready: u32, averages: [f64; 2]) -> (u32, Basis) {
        let ready = f64::from(ready.max(1));
        let (lowest, highest) = ((ready / self.down_rate) as u32, ceil_exact(self.up_rate * ready));
        let [stable, burst] = averages.map(|average| ceil_exact(average / self.target));
        let limited = |need: u32| need.max(lowest).min(highest).max(if need > 0 { self.activation_scale } else { 0 });
        if f64::from(burst) / ready >= self.panic_threshold {
            panic.at = Time::new(now);
        } else if now > panic.at.get() + self.window_ms() {
            *panic = Panic::zeroed();
            return (limited(stable), Basis::Reading);
        }
        let peak = panic.peak.replicas().max(limited(stable)).max(limited(burst));
        panic.peak = Count::new(peak);
        (peak, Basis::Panic)
    }

    /// The count, and whether the revision is active. The policy's idle time runs from the last step at which it is.
    fn towards_zero(&self, context: &Context, memory: &mut Memory, count: u32) -> (u32, bool) {
        let (now, plan) = (context.moment.now, context.plan);
        if count > 0 {
            memory.wanted_at = Time::new(now);
        }
        let wanted = count > 0 || now - memory.wanted_at.get() < i64::from(plan.down.window_ms);
        if memory.starting_since.is_never() && (wanted || (context.moment.first && context.current > 0)) {
            memory.starting_since = Time::new(now);
        }
        if memory.starting_since.is_never() {
            return (0, false);
        }
        if memory.active_since.is_never() && context.observation.ready > 0 {
            memory.active_since = Time::new(now);
        }
        if wanted {
            return (count, true);
        }
        // A revision that fails to start gets no grace period, so the idle time comes off its deadline.
        let grace_ms = plan.idle.map_or(0, |idle| idle.after_ms.into());
        let (held, until) = if memory.active_since.is_never() {
            (context.current, memory.starting_since.get() + i64::from(self.deadline_ms) + DEADLINE_MARGIN_MS - grace_ms)
        } else {
            (1, memory.active_since.get() + self.window_ms())
        };
        if now < until {
            return (held.min(context.current), context.current > 0);
        }
        (memory.starting_since, memory.active_since) = (Time::NEVER, Time::NEVER);
        (0, context.current > 0)
    }

    /// Traffic passes through the activator while this is negative.
    fn excess_burst_capacity(&self, ready: u32, panic_average: f64) -> f64 {
        if self.burst_capacity <= 0.0 {
            return self.burst_capacity;
        }
        finite(libm::floor(f64::from(ready) * self.total - self.burst_capacity - panic_average))
    }

    fn window_ms(&self) -> i64 {
        i64::from(self.windows.stable_s) * 1000
    }
}
