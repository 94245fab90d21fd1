//! What the daemon says of a workload: in its messages, and to the server.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use trimtab_config::spec::{self, Hold, Mode};

use super::attainment::Attainment;
use super::decided::Decided;
use super::engine::Engine;
use super::history::History;
use super::latest::Latest;
use crate::account::{self, Changes};
use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::io::clock::Now;
use crate::sources::{Found, Readings};
use crate::{front_door, proxies};

/// What can fail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Source,
    /// Reading the fleet's counts.
    Target,
    /// Setting the count.
    Action,
    Replica,
    State,
}

impl Part {
    pub const ALL: [Self; 5] = [Self::Source, Self::Target, Self::Action, Self::Replica, Self::State];

    pub const fn name(self) -> &'static str {
        ["source", "target", "action", "replica", "state"][self as usize]
    }
}

/// What the modelled fleet and the real one have cost since the workload went into shadow.
#[derive(Serialize)]
pub struct Shadowed {
    pub seconds: f64,
    pub replica_seconds: f64,
    /// The cost if a replica bears no more than real ones have been seen to.
    pub most_replica_seconds: f64,
    pub real_replica_seconds: f64,
    pub offered: f64,
    pub lost: f64,
    pub changes: u64,
    /// For how long the real fleet was full, and so hid some of the demand.
    pub saturated_seconds: f64,
    /// The metrics that the controller sees as the real fleet gave them, though they depend on the fleet.
    pub unmodelled: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Status {
    pub name: String,
    pub mode: Mode,
    pub interval_ms: u32,
    pub min: u32,
    pub max: u32,
    /// The real fleet's counts, unless the target did not answer.
    pub requested: Option<u32>,
    pub ready: Option<u32>,
    /// The daemon's own workers that are finishing their work.
    pub stopping: Option<u32>,
    pub(crate) front_door: Option<Box<front_door::Shown>>,
    pub(crate) proxies: Option<Box<proxies::Shown>>,
    pub readings: Latest,
    pub objective: Option<Box<Attainment>>,
    pub hold: Option<Hold>,
    pub decision: Option<Decided>,
    pub shadow: Option<Box<Shadowed>>,
    /// What is failing now, by the name of the part or of `metrics.NAME`.
    pub problems: BTreeMap<String, String>,
    /// An Autoscaler's, as in its own status.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<spec::status::Condition>,
    #[serde(skip)]
    pub counters: Counters,
    /// Requested, ready and desired, then each of `readings`.
    #[serde(skip)]
    pub history: History,
    #[serde(skip)]
    pub changes: Option<Changes>,
    /// Lines that wait to be written.
    #[serde(skip)]
    pub messages: Vec<String>,
    /// Whether every decision is a message, and not only one that differs from the previous.
    #[serde(skip)]
    is_verbose: bool,
}

#[derive(Default)]
pub struct Counters {
    /// Turns of the loop, whether or not they came to a decision.
    pub turns: u64,
    pub decisions: u64,
    pub actions: u64,
    /// Turns that ended after the next was due.
    pub late: u64,
    pub errors: [u64; Part::ALL.len()],
    /// From when the latest turn was due until it ended.
    pub turn_time: Duration,
}

impl Counters {
    pub(super) fn turn_ended(&mut self, time: Duration, is_late: bool) {
        (self.turns, self.late, self.turn_time) = (self.turns + 1, self.late + u64::from(is_late), time);
    }
}

impl Status {
    pub fn new(name: &str, is_verbose: bool) -> Self {
        Self { name: name.into(), history: History::new(0), is_verbose, ..Self::default() }
    }

    pub(super) fn define(&mut self, spec: &spec::Workload, engine: &Engine) {
        let settings = engine.controller.settings();
        if self.mode != spec.mode {
            self.decision = None;
        }
        (self.mode, self.interval_ms, self.min, self.max) =
            (spec.mode, settings.interval_ms, settings.min, settings.max);
        self.shadow = Shadowed::of(engine);
        let objective = spec.objective.as_deref().map(Attainment::new);
        let kept = self.objective.take().filter(|kept| Some(&kept.stated) == objective.as_ref().map(|new| &new.stated));
        self.objective = kept.or(objective.map(Box::new));
        let readings = Latest::new(spec.shown_metrics());
        if !readings.names().eq(self.readings.names()) {
            let day = self.saved_history();
            self.history = History::new(readings.names().count());
            self.history.restore(&day, readings.names());
            self.problems.retain(|place, _| !place.starts_with("metrics."));
            self.readings = readings;
        }
    }

    pub(super) fn recall(&mut self, history: &[u8], changes: Option<Changes>) {
        self.history.restore(history, self.readings.names());
        self.changes = changes;
    }

    pub(super) fn saved_history(&self) -> Vec<u8> {
        self.history.save(self.readings.names())
    }

    pub(super) fn held(&mut self, hold: Option<Hold>, fault: Option<&Fault>) {
        match (std::mem::replace(&mut self.hold, hold), hold) {
            (earlier, Some(new)) if earlier != hold => self.say(format_args!("hold: {new}")),
            (Some(_), None) => self.say("hold: ended"),
            _ => {}
        }
        self.report_at(Part::State, "hold", fault);
    }

    pub(super) fn found(&mut self, Found { bound_s, note, .. }: Found) {
        let Some(objective) = self.objective.as_mut().filter(|_| bound_s.is_some()) else { return };
        objective.measured_ms = bound_s.map(|seconds| (seconds * 1e6).round() / 1e3);
        if std::mem::replace(&mut objective.note, note.clone()) != note {
            note.inspect(|note| self.say(format_args!("objective: warning: {note}")));
        }
    }

    pub(super) fn observed(&mut self, readings: &Readings, fleet: Option<&Fleet>) {
        for (name, answer) in readings {
            self.readings.set(name, answer.shown());
            self.report_at(Part::Source, &format!("metrics.{name}"), answer.fault.as_ref());
        }
        (self.requested, self.ready) = fleet.map(|fleet| (fleet.requested, fleet.ready)).unzip();
        self.stopping = fleet.and_then(|fleet| fleet.stopping);
        self.front_door = fleet.and_then(|fleet| Some(fleet.door.as_ref()?.shown().into()));
    }

    pub(super) fn decided(&mut self, engine: &Engine, decided: Decided) {
        fn gist(decided: &Decided) -> (u32, &str, &[&str]) {
            (decided.desired, decided.state, &decided.alerts)
        }
        // The same count may be a new change, as when it undoes a person's.
        let is_repeated = |last: &Decided| {
            gist(last) == gist(&decided) && [last.replicas, decided.desired].contains(&decided.replicas)
        };
        if self.is_verbose || !self.decision.as_ref().is_some_and(is_repeated) {
            self.messages.push(self.message(&decided));
        }
        if let Some(objective) = &mut self.objective {
            // Its rule is the last.
            let details = engine.controller.proposals().last().into_iter().flat_map(|proposal| proposal.details());
            let has_requests = objective.achieved.is_some() || self.readings.get("rate") > Some(0.0);
            let has_slow = self.readings.get("slow").is_some();
            let used = details.into_iter().find(|&(name, _)| name == "budget_used").map(|(_, used)| used);
            used.filter(|&used| used > 0.0 || (has_requests && has_slow)).inspect(|&used| objective.spend(used));
        }
        (self.decision, self.shadow) = (Some(decided), Shadowed::of(engine));
        self.counters.decisions += 1;
    }

    /// The explanation's first line and that of the rule behind a change, with the readings and the alerts.
    fn message(&self, decided: &Decided) -> String {
        let readings = self.readings.iter().map(|(name, value)| account::reading(name, value));
        let alerts = decided.alerts.iter().map(|alert| format!("alert {alert}"));
        let facts: Vec<_> = readings.chain(alerts).collect();
        let shadow = if self.mode == Mode::Shadow { " (shadow)" } else { "" };
        let mut lines = decided.explanation.lines().map(str::trim_start);
        let headline = lines.next().unwrap_or_default();
        let rule = decided.rule.as_ref().filter(|_| decided.desired != decided.replicas);
        let cause = rule.and_then(|rule| lines.find(|line| line.starts_with(rule))).map(|line| format!(" {line}"));
        format!("{}{shadow}: {headline} [{}]{}", self.name, facts.join(", "), cause.unwrap_or_default())
    }

    pub(super) fn add_to_history(&mut self, now: Now, desired: Option<u32>) {
        self.history.push(
            now.unix_ms,
            [self.requested, self.ready, desired],
            self.readings.iter().map(|(_, value)| value),
        );
    }

    pub(super) fn say(&mut self, message: impl std::fmt::Display) {
        self.messages.push(format!("{}: {message}", self.name));
    }

    /// Counts a fault, and leaves a message when it begins, changes or ends.
    pub(super) fn report(&mut self, part: Part, fault: Option<&Fault>) {
        self.report_at(part, part.name(), fault);
    }

    fn report_at(&mut self, part: Part, place: &str, fault: Option<&Fault>) {
        let Some(fault) = fault else {
            if self.problems.remove(place).is_some() {
                self.say(format_args!("{place}: no longer failing"));
            }
            return;
        };
        self.counters.errors[part as usize] += 1;
        if self.problems.insert(place.into(), fault.summary().into()).as_deref() != Some(fault.summary()) {
            self.say(format_args!("{place}: error: {}", fault.in_full()));
        }
    }
}

impl Shadowed {
    fn of(engine: &Engine) -> Option<Box<Self>> {
        let shadow = engine.shadow.as_ref()?;
        let (summary, name) = (shadow.summary(), |index| engine.controller.metrics().nth(index).map(String::from));
        Some(Box::new(Self {
            seconds: shadow.seconds(),
            replica_seconds: summary.replica_seconds,
            most_replica_seconds: shadow.most_replica_seconds(),
            real_replica_seconds: shadow.real_replica_seconds(),
            offered: summary.offered,
            lost: summary.lost,
            changes: summary.changes,
            saturated_seconds: shadow.saturated_seconds(),
            unmodelled: shadow.unmodelled().filter_map(name).collect(),
        }))
    }
}
