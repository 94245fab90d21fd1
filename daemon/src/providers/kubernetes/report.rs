//! An Autoscaler's `status`, made from its workload's.

use trimtab_config::spec::Mode;
use trimtab_config::spec::status::{Condition, Objective, Saved, Shadow, Status as Report};

use crate::kubernetes::autoscaler::Admission;
use crate::workload::{Part, Status};

/// A reason and a message, for a condition that holds or one that does not.
type Verdict = Result<(&'static str, String), (&'static str, String)>;

/// A fault may quote the spec, which can be long.
const MAX_MESSAGE_BYTES: usize = 1024;

/// The keys of the problems that are the Autoscaler's own, and not its workload's.
const OWN_PROBLEMS: [&str; 2] = ["spec", "conflict"];

pub fn show_problems(admission: &Admission, status: &mut Status) {
    for (key, problem) in OWN_PROBLEMS.into_iter().zip([accepted(admission).err(), conflict(admission).err()]) {
        match problem {
            Some((_, message)) => status.problems.insert(key.into(), clipped(message)),
            None => status.problems.remove(key),
        };
    }
}

/// Whether the workload has anything to say yet.
pub fn has_turned(status: &Status) -> bool {
    status.requested.is_some() || status.problems.keys().any(|key| !OWN_PROBLEMS.contains(&key.as_str()))
}

fn clipped(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    message
}

pub fn new(admission: &Admission, status: Option<&Status>, earlier: &Report) -> Report {
    let verdicts = [
        ("Accepted", accepted(admission)),
        ("Acting", acting(admission, status)),
        ("Ready", accepted(admission).and_then(|_| ready(admission, status))),
    ];
    let condition = |(kind, verdict): (&str, Verdict)| {
        let holds = if verdict.is_ok() { "True" } else { "False" };
        let (Ok((reason, message)) | Err((reason, message))) = verdict;
        let unchanged = condition_of(earlier, kind).filter(|condition| condition.status == holds);
        Condition {
            r#type: kind.into(),
            status: holds.into(),
            reason: reason.into(),
            message: clipped(message),
            observed_generation: admission.generation,
            last_transition_time: unchanged.map_or_else(now, |condition| condition.last_transition_time.clone()),
        }
    };
    let decision = status.and_then(|status| status.decision.as_ref());
    Report {
        observed_generation: admission.generation,
        target: admission.target.clone(),
        mode: status.map(|status| status.mode),
        min_replicas: status.map(|status| status.min),
        max_replicas: status.map(|status| status.max),
        current_replicas: status.and_then(|status| status.requested),
        ready_replicas: status.and_then(|status| status.ready),
        desired_replicas: decision.map(|decision| decision.desired),
        reason: decision.map(|decision| decision.reason.into()),
        explanation: decision.map(|decision| decision.explanation.trim_end().into()),
        alerts: decision.iter().flat_map(|decision| &decision.alerts).map(|&alert| alert.into()).collect(),
        hold: status.and_then(|status| Some(status.hold?.to_string())),
        objective: status.and_then(|status| status.objective.as_ref()).map(|objective| {
            let (achieved, budget_left) = objective.in_words().unzip();
            Objective { stated: objective.stated.clone(), achieved, budget_left, note: objective.note.clone() }
        }),
        shadow: status.and_then(|status| status.shadow.as_ref()).map(|shadow| Shadow {
            seconds: shadow.seconds as u64,
            replica_seconds: shadow.replica_seconds as u64,
            most_replica_seconds: shadow.most_replica_seconds as u64,
            real_replica_seconds: shadow.real_replica_seconds as u64,
            saturated_seconds: shadow.saturated_seconds as u64,
            changes: shadow.changes,
            unmodelled: shadow.unmodelled.clone(),
        }),
        last_scale_time: earlier.last_scale_time.clone(),
        last_update_time: None,
        conditions: verdicts.into_iter().map(condition).collect(),
        saved: Saved::default(),
    }
}

/// Leaves out the explanation, what has been achieved and a shadow's totals, which move with every reading.
pub fn say_the_same(one: &Report, other: &Report) -> bool {
    let gist = |report: &Report| {
        let known = |figure: Option<String>| figure.map(|_| String::new());
        let objective =
            report.objective.clone().map(|it| Objective { achieved: known(it.achieved), budget_left: None, ..it });
        Report { explanation: None, shadow: None, objective, ..report.clone() }
    };
    gist(one) == gist(other)
}

/// The reason and message of each fault and alert that has just begun.
pub fn warnings(report: &Report, earlier: &Report) -> Vec<(String, String)> {
    let trouble = |report| condition_of(report, "Ready").filter(|condition| condition.status == "False");
    let trouble = trouble(report).filter(|now| trouble(earlier).is_none_or(|before| before.reason != now.reason));
    let alerts = report.alerts.iter().filter(|alert| !earlier.alerts.contains(alert)).map(|alert| {
        let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
        let why = report.explanation.as_deref().unwrap_or_default();
        (alert.split('_').map(capitalized).collect(), format!("Alert {alert}. {why}"))
    });
    trouble.map(|trouble| (trouble.reason.clone(), trouble.message.clone())).into_iter().chain(alerts).collect()
}

fn condition_of<'a>(report: &'a Report, kind: &str) -> Option<&'a Condition> {
    report.conditions.iter().find(|condition| condition.r#type == kind)
}

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn accepted(admission: &Admission) -> Verdict {
    match (&admission.refusal, &admission.target) {
        (None, _) => Ok(("Valid", String::new())),
        (Some(refusal), None) => Err(("InvalidSpec", refusal.clone())),
        (Some(refusal), Some(_)) => Err(("InvalidSpec", format!("{refusal}. The last good spec keeps running"))),
    }
}

fn conflict(admission: &Admission) -> Result<(), (&'static str, String)> {
    let Some(rival) = &admission.rival else { return Ok(()) };
    Err(("Conflict", format!("{rival} controls the target, so this Autoscaler runs in shadow until that is gone")))
}

fn acting(admission: &Admission, status: Option<&Status>) -> Verdict {
    conflict(admission)?;
    match status {
        None => Err(("InvalidSpec", "no spec has been accepted".into())),
        Some(status) if status.mode == Mode::Shadow => Err(("Shadow", "it decides for a modelled fleet".into())),
        Some(status) if status.decision.as_ref().is_some_and(|decision| decision.state == "paused") => {
            Err(("Paused", "the target was paused from outside, such as by scaling it to zero".into()))
        }
        Some(Status { hold: Some(hold), .. }) => Err(("Held", format!("an operator holds the count: {hold}"))),
        Some(_) => Ok(("Acting", String::new())),
    }
}

fn ready(admission: &Admission, status: Option<&Status>) -> Verdict {
    conflict(admission)?;
    let reasons = [
        (Part::Target.name(), "TargetUnavailable"),
        (Part::State.name(), "SnapshotFailed"),
        (Part::Action.name(), "ScaleFailed"),
        ("metrics.", "MetricMissing"),
        (Part::Replica.name(), "ReplicasNotReady"),
        ("hold", "InvalidHold"),
    ];
    for (part, reason) in reasons {
        let problems = status.iter().flat_map(|status| &status.problems).filter(|(place, _)| place.starts_with(part));
        let problems: Vec<_> = problems.map(|(place, problem)| format!("{place}: {problem}")).collect();
        if !problems.is_empty() {
            return Err((reason, problems.join("; ")));
        }
    }
    Ok(("Ready", String::new()))
}
