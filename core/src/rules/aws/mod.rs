//! The policies of EC2 Auto Scaling and Application Auto Scaling.
//!
//! Unlike a native rule, one of these speaks only while its alarm fires. `peers::aws` chooses among those that do.

mod alarm;
mod schedule;
mod series;
mod step;
mod tracking;
mod waiting;

pub(crate) use schedule::Actions;
pub(crate) use step::AlarmStep;
pub(crate) use tracking::Tracking;
pub(crate) use waiting::{Activity, Waiting};

use crate::keys::key;
use crate::model::{Alert, Basis};
use crate::rules::interface::{Ask, Desk};
use crate::settings::{Refused, Section};
use crate::signal::{Blind, Sample};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Service {
    Ec2,
    Application,
}

fn service(rule: &Section) -> Result<Service, Refused> {
    let service = rule.top_of_policy().choice(key::aws_service, &[Service::Ec2, Service::Application]);
    service.ok_or_else(|| rule.invalid("needs aws.service"))
}

/// An alarm outlives a missing reading, so a policy may act without one.
fn answer(count: Option<u32>, sample: Result<Sample, Blind>, desk: &mut Desk) -> Result<Ask, Blind> {
    let Some(count) = count else { return sample.map(|_| Ask::Silent) };
    if sample.is_err() {
        desk.ballot.raise(Alert::SignalMissing);
    }
    Ok(Ask::Damped(count, Basis::Reading))
}
