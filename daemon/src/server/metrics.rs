//! `/metrics`, in Prometheus' text format. What is not known is left out, and never written as 0.

use std::fmt::Write;

use trimtab_config::spec::Mode;

use super::{BATCH, Leadership, Role, View};
use crate::io::blocking::lock;
use crate::workload::{Attainment, Decided, Part, Shadowed, Status};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Takes the labels beside `workload`, and the value.
type Emit<'a> = &'a mut dyn FnMut(&[(&str, &str)], f64);

enum Samples {
    One(fn(&Status) -> Option<f64>),
    OfDecision(fn(&Decided) -> Option<f64>),
    OfObjective(fn(&Attainment) -> Option<f64>),
    OfShadow(fn(&Shadowed) -> f64),
    Labelled(fn(&Status, Emit)),
}

use Samples::{Labelled, OfDecision, OfObjective, OfShadow, One};

/// Each name after `trimtab_`, its help and its samples. One that ends in `_total` is a counter.
const FAMILIES: &[(&str, &str, Samples)] = &[
    (
        "workload_info",
        "1 for each workload, with its mode.",
        Labelled(|status, emit| emit(&[("mode", status.mode.name())], 1.0)),
    ),
    // KEDA or an HPA may act on this one, so a shadow's count has another name.
    ("desired_replicas", "The count that the latest decision asked for.", One(|status| desired(status, Mode::Act))),
    (
        "proposed_replicas",
        "The largest proposal, before windows, limits and bounds.",
        OfDecision(|decided| decided.proposed.map(f64::from)),
    ),
    (
        "requested_replicas",
        "The count that the real fleet was last seen to be set to.",
        One(|status| status.requested.map(f64::from)),
    ),
    (
        "ready_replicas",
        "The replicas of the real fleet that were last seen to serve.",
        One(|status| status.ready.map(f64::from)),
    ),
    ("stopping_replicas", "Workers that are finishing their work.", One(|status| status.stopping.map(f64::from))),
    (
        "held_requests",
        "Requests that wait at the front door or the proxies.",
        One(|status| {
            status.front_door.as_ref().map(|it| it.held).or(status.proxies.as_ref().map(|it| it.held)).map(f64::from)
        }),
    ),
    (
        "refused_requests_total",
        "Requests that the front door or the proxies answered with 503.",
        One(|status| {
            Some(status.front_door.as_ref().map(|it| it.refused).or(status.proxies.as_ref().map(|it| it.refused))?
                as f64)
        }),
    ),
    (
        "answering_proxies",
        "The proxies that answer.",
        One(|status| Some(status.proxies.as_ref()?.each.iter().filter(|proxy| proxy.answers).count() as f64)),
    ),
    (
        "hold_end_timestamp_seconds",
        "When the hold that is in force ends.",
        One(|status| Some(status.hold?.until_unix_ms as f64 / 1000.0)),
    ),
    ("min_replicas", "The policy's minimum.", One(|status| setting(status, status.min))),
    ("max_replicas", "The policy's maximum.", One(|status| setting(status, status.max))),
    ("interval_seconds", "The policy's interval.", One(|status| Some(setting(status, status.interval_ms)? / 1000.0))),
    ("reading", "A metric's latest reading, or the mean of one for each replica.", Labelled(readings)),
    ("source_up", "Whether a metric's latest read gave a number.", Labelled(sources)),
    ("reason", "1 for the reason of the latest decision.", Labelled(reason)),
    ("alert", "1 for each alert that the latest decision carries.", Labelled(alerts)),
    ("problem", "1 for each part that is failing now.", Labelled(problems)),
    ("condition", "Whether each condition of an Autoscaler holds, with its reason.", Labelled(conditions)),
    ("admit_ratio", "The share of load to admit until capacity arrives.", OfDecision(|decided| Some(decided.admit))),
    ("budget_used_ratio", "Recent loss, as a share of the policy's budget.", OfDecision(|decided| decided.budget_used)),
    ("objective_latency_seconds", "The objective's latency.", OfObjective(|it| Some(it.latency_ms as f64 / 1000.0))),
    (
        "objective_target_ratio",
        "The share of requests that must succeed in that time.",
        OfObjective(|it| Some(it.target)),
    ),
    ("objective_achieved_ratio", "The share that has, over about the last week.", OfObjective(|it| it.achieved)),
    ("budget_left_ratio", "What that leaves of the objective's budget.", OfObjective(|it| it.budget_left)),
    (
        "last_decision_timestamp_seconds",
        "When the latest decision was made.",
        OfDecision(|decided| Some(decided.unix_ms as f64 / 1000.0)),
    ),
    (
        "turn_seconds",
        "From when the latest turn was due until it ended.",
        One(|status| Some(status.counters.turn_time.as_secs_f64())),
    ),
    ("decisions_total", "Decisions made.", One(|status| Some(status.counters.decisions as f64))),
    ("actions_total", "Changes of count that the target took.", One(|status| Some(status.counters.actions as f64))),
    ("late_turns_total", "Turns that ended after the next was due.", One(|status| Some(status.counters.late as f64))),
    ("errors_total", "Turns in which a part failed.", Labelled(errors)),
    ("shadow_desired_replicas", "The count that a shadow would ask for.", One(|status| desired(status, Mode::Shadow))),
    ("shadow_replica_seconds_total", "What the modelled fleet has cost.", OfShadow(|shadow| shadow.replica_seconds)),
    (
        "shadow_most_replica_seconds_total",
        "What it would have cost if a replica bears no more than real ones have been seen to.",
        OfShadow(|shadow| shadow.most_replica_seconds),
    ),
    (
        "shadow_real_replica_seconds_total",
        "What the real fleet has cost meanwhile.",
        OfShadow(|shadow| shadow.real_replica_seconds),
    ),
    (
        "shadow_saturated_seconds_total",
        "For how long the real fleet was full. While this rises, the modelled cost is only a lower bound.",
        OfShadow(|shadow| shadow.saturated_seconds),
    ),
    (
        "shadow_unmodelled_metrics",
        "How many metrics are read from the real fleet. Unless it is 0, the modelled cost is not what the policy would cost.",
        OfShadow(|shadow| shadow.unmodelled.len() as f64),
    ),
    ("shadow_offered_total", "Work that came to the modelled fleet.", OfShadow(|shadow| shadow.offered)),
    ("shadow_lost_total", "Work that the modelled fleet lost.", OfShadow(|shadow| shadow.lost)),
];

fn desired(status: &Status, mode: Mode) -> Option<f64> {
    status.decision.as_ref().filter(|_| status.mode == mode).map(|decided| decided.desired.into())
}

/// A workload that has not started has no policy.
fn setting(status: &Status, value: u32) -> Option<f64> {
    (status.interval_ms > 0).then_some(value.into())
}

fn problems(status: &Status, emit: Emit) {
    status.problems.keys().for_each(|part| emit(&[("part", part)], 1.0));
}

fn conditions(status: &Status, emit: Emit) {
    for each in &status.conditions {
        emit(&[("condition", &each.r#type), ("reason", &each.reason)], (each.status == "True").into());
    }
}

fn readings(status: &Status, emit: Emit) {
    for (metric, value) in status.readings.iter() {
        value.inspect(|&value| emit(&[("metric", metric)], value));
    }
}

fn sources(status: &Status, emit: Emit) {
    for (metric, value) in status.readings.iter().filter(|_| status.counters.turns > 0) {
        emit(&[("metric", metric)], value.is_some().into());
    }
}

fn reason(status: &Status, emit: Emit) {
    status.decision.iter().for_each(|decided| emit(&[("reason", decided.reason)], 1.0));
}

fn alerts(status: &Status, emit: Emit) {
    status.decision.iter().flat_map(|decided| &decided.alerts).for_each(|alert| emit(&[("alert", alert)], 1.0));
}

fn errors(status: &Status, emit: Emit) {
    for part in Part::ALL {
        emit(&[("part", part.name())], status.counters.errors[part as usize] as f64);
    }
}

/// The families that describe the daemon itself.
fn own(view: &View) -> String {
    let mut text = heading("build_info", "1, with the daemon's version.");
    let _ = writeln!(text, "trimtab_build_info{{version=\"{}\"}} 1", env!("CARGO_PKG_VERSION"));
    let leadership = view.leadership_now();
    let whether = |holds: fn(&Leadership) -> bool| leadership.as_ref().map(|now| f64::from(holds(now)));
    for (name, help, value) in [
        ("start_time_seconds", "When the daemon started.", Some(view.started_unix_ms as f64 / 1000.0)),
        (
            "reload_failed",
            "Whether the configuration was refused at the latest reload.",
            Some(view.has_refused_reload().into()),
        ),
        ("leader", "Whether this replica holds the Lease.", whether(|now| now.role == Role::Leader)),
        (
            "leaderless",
            "Whether this replica neither leads nor sees a live leader.",
            whether(|now| now.role == Role::Leaderless),
        ),
        (
            "watch_failed",
            "Whether this replica leads, and holds every workload as it cannot watch the cluster.",
            whether(|now| now.role == Role::Leader && now.problem.is_some()),
        ),
    ] {
        text += &heading(name, help);
        text.extend(value.map(|value| format!("trimtab_{name} {value}\n")));
    }
    text
}

pub fn pieces(view: &View) -> impl Iterator<Item = String> + use<> {
    let (own, all) = (own(view), view.statuses.all());
    let starts = (0..all.len()).step_by(BATCH);
    let batches = FAMILIES.iter().flat_map(move |family| starts.clone().map(move |start| (family, start)));
    [own].into_iter().chain(batches.map(move |((name, help, samples), start)| {
        let mut text = if start == 0 { heading(name, help) } else { String::new() };
        all[start..].iter().take(BATCH).for_each(|status| write_samples(&mut text, name, samples, &lock(status)));
        text
    }))
}

fn heading(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP trimtab_{name} {help}\n# TYPE trimtab_{name} {kind}\n")
}

fn write_samples(text: &mut String, name: &str, samples: &Samples, status: &Status) {
    let mut emit = |labels: &[(&str, &str)], value: f64| {
        let _ = write!(text, "trimtab_{name}{{workload=\"{}\"", escaped(&status.name));
        labels.iter().for_each(|(key, value)| _ = write!(text, ",{key}=\"{}\"", escaped(value)));
        let _ = writeln!(text, "}} {value}");
    };
    match samples {
        One(value) => _ = value(status).inspect(|&value| emit(&[], value)),
        OfDecision(value) => _ = status.decision.as_ref().and_then(value).inspect(|&value| emit(&[], value)),
        OfObjective(value) => _ = status.objective.as_deref().and_then(value).inspect(|&value| emit(&[], value)),
        OfShadow(value) => status.shadow.iter().for_each(|shadow| emit(&[], value(shadow))),
        Labelled(each) => each(status, &mut emit),
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
