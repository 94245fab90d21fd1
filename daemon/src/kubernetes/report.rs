//! An Autoscaler's `status`, made from its workload's.

use serde::{Deserialize, Serialize};

use crate::workload::{Mode, Part, Status};

/// What the controller knows of an Autoscaler, beside how its workload is doing.
#[derive(Clone, Default, PartialEq)]
pub struct Standing {
    pub generation: i64,
    /// Why the present spec is refused.
    pub refusal: Option<String>,
    /// The kind and name of what else controls the target.
    pub rival: Option<String>,
    /// The kind and name of the target, by the spec that is running.
    pub target: Option<String>,
}

/// An absent value is written as null, which removes it.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    observed_generation: i64,
    target: Option<String>,
    mode: Option<Mode>,
    min_replicas: Option<u32>,
    max_replicas: Option<u32>,
    current_replicas: Option<u32>,
    ready_replicas: Option<u32>,
    desired_replicas: Option<u32>,
    reason: Option<String>,
    pub explanation: Option<String>,
    pub alerts: Vec<String>,
    shadow: Option<Shadow>,
    pub last_scale_time: Option<String>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Shadow {
    seconds: u64,
    replica_seconds: u64,
    real_replica_seconds: u64,
    saturated_seconds: u64,
    changes: u64,
    unmodelled: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    status: String,
    pub reason: String,
    pub message: String,
    observed_generation: i64,
    last_transition_time: String,
}

/// A reason and a message, for a condition that holds or one that does not.
type Verdict = Result<(&'static str, String), (&'static str, String)>;

/// A fault may quote the spec, which can be long.
const MOST_MESSAGE_BYTES: usize = 1024;

impl Report {
    pub fn new(standing: &Standing, status: Option<&Status>, earlier: &Self) -> Self {
        let verdicts = [
            ("Accepted", accepted(standing)),
            ("Acting", acting(standing, status)),
            ("Ready", accepted(standing).and_then(|_| ready(standing, status))),
        ];
        let condition = |(kind, verdict): (&str, Verdict)| {
            let holds = if verdict.is_ok() { "True" } else { "False" };
            let (Ok((reason, mut message)) | Err((reason, mut message))) = verdict;
            message.truncate(message.floor_char_boundary(MOST_MESSAGE_BYTES));
            let unchanged = earlier.condition(kind).filter(|condition| condition.status == holds);
            Condition {
                r#type: kind.into(),
                status: holds.into(),
                reason: reason.into(),
                message,
                observed_generation: standing.generation,
                last_transition_time: unchanged.map_or_else(now, |condition| condition.last_transition_time.clone()),
            }
        };
        let decision = status.and_then(|status| status.decision.as_ref());
        Self {
            observed_generation: standing.generation,
            target: standing.target.clone(),
            mode: status.map(|status| status.mode),
            min_replicas: status.map(|status| status.min),
            max_replicas: status.map(|status| status.max),
            current_replicas: status.and_then(|status| status.requested),
            ready_replicas: status.and_then(|status| status.ready),
            desired_replicas: decision.map(|decision| decision.desired),
            reason: decision.map(|decision| decision.reason.into()),
            explanation: decision.map(|decision| decision.explanation.trim_end().into()),
            alerts: decision.iter().flat_map(|decision| &decision.alerts).map(|&alert| alert.into()).collect(),
            shadow: status.and_then(|status| status.shadow.as_ref()).map(|shadow| Shadow {
                seconds: shadow.seconds as u64,
                replica_seconds: shadow.replica_seconds as u64,
                real_replica_seconds: shadow.real_replica_seconds as u64,
                saturated_seconds: shadow.saturated_seconds as u64,
                changes: shadow.changes,
                unmodelled: shadow.unmodelled.clone(),
            }),
            last_scale_time: earlier.last_scale_time.clone(),
            conditions: verdicts.into_iter().map(condition).collect(),
        }
    }

    /// Leaves out the explanation and a shadow's totals, which move with every reading.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        let gist = |report: &Self| Self { explanation: None, shadow: None, ..report.clone() };
        gist(self) == gist(other)
    }

    pub fn was_acting(&self) -> bool {
        self.mode == Some(Mode::Act)
    }

    /// Why the Autoscaler is not ready.
    pub fn trouble(&self) -> Option<&Condition> {
        self.condition("Ready").filter(|condition| condition.status == "False")
    }

    fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == kind)
    }
}

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn accepted(standing: &Standing) -> Verdict {
    match (&standing.refusal, &standing.target) {
        (None, _) => Ok(("Valid", String::new())),
        (Some(refusal), None) => Err(("InvalidSpec", refusal.clone())),
        (Some(refusal), Some(_)) => Err(("InvalidSpec", format!("{refusal}. The last good spec keeps running"))),
    }
}

fn conflict(standing: &Standing) -> Result<(), (&'static str, String)> {
    let Some(rival) = &standing.rival else { return Ok(()) };
    Err(("Conflict", format!("{rival} controls the target, so this Autoscaler runs in shadow until that is gone")))
}

fn acting(standing: &Standing, status: Option<&Status>) -> Verdict {
    conflict(standing)?;
    match status {
        None => Err(("InvalidSpec", "no spec has been accepted".into())),
        Some(status) if status.mode == Mode::Shadow => Err(("Shadow", "it decides for a modelled fleet".into())),
        Some(status) if status.decision.as_ref().is_some_and(|decision| decision.state == "paused") => {
            Err(("Paused", "the target was paused from outside, such as by scaling it to zero".into()))
        }
        Some(_) => Ok(("Acting", String::new())),
    }
}

fn ready(standing: &Standing, status: Option<&Status>) -> Verdict {
    conflict(standing)?;
    let reasons = [
        (Part::Target.name(), "TargetUnavailable"),
        (Part::State.name(), "SnapshotFailed"),
        (Part::Action.name(), "ScaleFailed"),
        ("metrics.", "MetricMissing"),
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
