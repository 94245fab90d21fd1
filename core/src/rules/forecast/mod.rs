//! `forecast`: has capacity ready for the demand that this time of day and week has brought before.

mod model;

use bytemuck::{Pod, Zeroable};

use crate::calendar::{self, Zone};
use crate::keys::key;
use crate::model::cell::{Flag, Whole};
use crate::model::{Alert, Build, Context, EPOCH};
use crate::number::{ceil_count, finite};
use crate::rules::interface::{Ask, Desk, Details, Figures, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::{Blind, Signal};
use crate::text::Text;
use model::{Model, SLOT_SECONDS};

const HOUR: i64 = 3600;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Forecaster {
    signal: Signal,
    /// Replicas for each unit of demand, buffer included.
    replicas_each: f64,
    activation: f64,
    min_confidence: f64,
    lead_ms: Option<u32>,
    scales: bool,
    /// What AWS multiplies the need by to lift the maximum, or 0.
    max_factor: f64,
    fingerprint: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Learned {
    pub model: Model,
    /// Whether the model runs on calendar time. Until the host gives that, the controller's clock stands in for it.
    on_calendar: Flag,
    /// The latest second seen, on that clock.
    latest: Whole,
    /// The slots that `peak` was worked out for. It changes only when they do.
    span: [Whole; 2],
    peak: f64,
    lifted_max: f64,
}

/// The highest demand within the lead time, and the replicas for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outlook {
    expected: f64,
    need: f64,
    confidence: f64,
}

impl Details for Outlook {
    fn figures(&self) -> Figures {
        [("expected", self.expected), ("need", self.need), ("confidence", self.confidence)].into()
    }

    fn explain(&self, text: &mut Text) {
        text.put("; expects ").number(self.expected).put(", which needs ").number(self.need);
        text.put(" replicas, with a confidence of ").percent(self.confidence);
    }
}

impl Proposer for Forecaster {
    type Details = Outlook;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        const DAY_MS: u32 = 86_400_000;
        let (buffer, lead_ms) = (rule.number(key::buffer).unwrap_or(1.2), rule.whole(key::lead));
        rule.ensure(buffer >= 1.0, key::buffer, "must be at least 1; 1.2 adds a fifth")?;
        rule.ensure(lead_ms <= Some(DAY_MS), key::lead, "may be at most a day")?;
        let max_buffer = rule.number(key::aws_max_buffer);
        rule.ensure(
            max_buffer.is_none() || rule.top_of_policy().has(key::aws_service),
            key::aws_max_buffer,
            "needs aws.service",
        )?;
        let zone = Zone::of(rule)?;
        build.store(&zone);
        build.keep::<Learned>(1);
        build.demands.moves_max |= max_buffer.is_some();
        Ok(Self {
            signal: Signal::required(rule, key::metric, build)?,
            replicas_each: finite(buffer / rule.required(key::per_replica, Section::number)?),
            activation: rule.number(key::activation).unwrap_or(0.0),
            min_confidence: rule.number(key::min_confidence).unwrap_or(0.0),
            lead_ms,
            max_factor: max_buffer.map_or(0.0, |buffer| 1.0 + buffer),
            scales: rule.choice(key::forecast_mode, &[true, false]).unwrap_or(true),
            fingerprint: calendar::fingerprint(&zone),
        })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let Some((zone, learned)) = desk.table_and_state::<Zone, Learned>() else { return Ok(Ask::Silent) };
        let loses_its_clock =
            context.unix_ms.is_some() && !learned.on_calendar.get() && learned.model.confidence() > 0.0;
        if !learned.set_clock(context) {
            desk.finding.metric = None;
            return Ok(without(Blind::missing(None), desk));
        }
        let (now, sample) = (learned.local(zone, learned.latest.get()), self.signal.total(context));
        if let Some(sample) = sample.ok().filter(|sample| !sample.partial) {
            let age_ms = (context.moment.now - sample.at) as u32;
            learned.model.learn(now.saturating_sub((age_ms / 1000).into()), sample.value);
        }
        let (from, until) = self.horizon(context, now);
        let expected = learned.peak(from, until);
        let confidence = learned.model.confidence();

        let need = self.need(expected);
        let count = if self.scales && confidence >= self.min_confidence { ceil_count(need) } else { 0 };
        if cfg!(feature = "aws") && self.max_factor > 0.0 {
            learned.lifted_max = learned.lifted_max.max(finite(f64::from(count) * self.max_factor));
            let lifted = ceil_count(learned.lifted_max);
            desk.ballot.lift_max(lifted);
        }
        if loses_its_clock {
            desk.ballot.raise(Alert::LearningDiscarded);
        }
        desk.ballot.keep_awake_if(count > 0);
        match sample {
            Ok(sample) => desk.show(sample.value, 0.0),
            Err(blind) if self.scales => return Err(blind.but_at_least(count)),
            Err(blind) => return Ok(without(blind, desk)),
        }
        *details = Some(Outlook { expected, need, confidence });
        Ok(if count > 0 { Ask::AtLeast(count) } else { Ask::Silent })
    }

    fn fingerprint(&self) -> u64 {
        // The model is in local time and in the metric's own units, so only the zone matters.
        self.fingerprint.into()
    }
}

impl Forecaster {
    /// The local times whose demand must be provided for now.
    fn horizon(&self, context: &Context, now: i64) -> (i64, i64) {
        let lead_ms = self.lead_ms.unwrap_or(context.startup_ms);
        let after = |ms: u32| now.saturating_add(ms.div_ceil(1000).into());
        if context.plan.quirks.hourly_forecast {
            // The slots at an hour's ends would also take in the hours beside it.
            let hour = |time: i64| time.saturating_sub(time.rem_euclid(HOUR));
            return (
                hour(now).saturating_add(SLOT_SECONDS),
                hour(after(lead_ms)).saturating_add(HOUR - 2 * SLOT_SECONDS),
            );
        }
        // What is not requested now can be requested only at the next step.
        (now, after(lead_ms.saturating_add(context.plan.interval_ms)))
    }

    pub fn need(&self, demand: f64) -> f64 {
        if demand > self.activation { finite(demand * self.replicas_each) } else { 0.0 }
    }
}

/// Reports what is missing, where that is no reason to keep the other rules from shrinking the fleet.
#[cold]
fn without(blind: Blind, desk: &mut Desk) -> Ask {
    desk.finding.basis = blind.basis;
    desk.ballot.raise(blind.alert());
    Ask::Silent
}

impl Learned {
    /// Forgets everything, and learns from pairs of Unix milliseconds and a reading, oldest first.
    pub fn prime(&mut self, zone: &Zone, history: impl Iterator<Item = (i64, f64)>) {
        self.restart_on_calendar();
        for (unix_ms, demand) in history {
            let second = unix_ms.div_euclid(1000);
            self.model.learn(zone.local(second), demand);
            self.latest = Whole::new(second);
        }
        self.model.end_history();
    }

    /// When an hour after the latest one begins, in Unix milliseconds, and the highest demand expected in it.
    pub fn hour_ahead(&self, zone: &Zone, hour: u32) -> (Option<i64>, Option<f64>) {
        let latest = self.latest.get();
        let start = latest.saturating_add(i64::from(hour) * HOUR - self.local(zone, latest).rem_euclid(HOUR));
        let local = self.local(zone, start);
        let unix_ms = self.on_calendar.get().then_some(start.saturating_mul(1000));
        (unix_ms, self.model.peak(local, local.saturating_add(HOUR - 1)))
    }

    /// Returns whether it is known where in the model's week this step is.
    fn set_clock(&mut self, context: &Context) -> bool {
        match (context.unix_ms, self.on_calendar.get()) {
            (None, true) => return false,
            (Some(_), false) => self.restart_on_calendar(),
            _ => {}
        }
        self.latest = Whole::new(context.unix_ms.unwrap_or(context.moment.now - EPOCH).div_euclid(1000));
        true
    }

    /// Forgets everything, in place: a copy would not fit on a microcontroller's stack.
    #[cold]
    fn restart_on_calendar(&mut self) {
        bytemuck::write_zeroes(self);
        self.on_calendar = Flag::new(true);
    }

    fn local(&self, zone: &Zone, second: i64) -> i64 {
        if self.on_calendar.get() { zone.local(second) } else { second }
    }

    fn peak(&mut self, from: i64, until: i64) -> f64 {
        let span = [from, until].map(|local| Whole::new(local.div_euclid(SLOT_SECONDS)));
        if span != self.span {
            (self.span, self.peak) = (span, self.model.peak(from, until).unwrap_or(0.0));
        }
        self.peak
    }
}
