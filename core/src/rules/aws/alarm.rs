//! A CloudWatch alarm: M of N datapoints beyond a threshold, and what gaps count as.

use super::series::Datapoints;
use crate::rules::interface::{Details, Figures};
use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    InsufficientData,
    Ok,
    Alarm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gaps {
    Missing,
    Ignore,
    Breaching,
    NotBreaching,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Alarm {
    pub threshold: f64,
    pub above: bool,
    pub or_equal: bool,
    pub gaps: Gaps,
    /// M and N.
    pub needed: u16,
    pub periods: u16,
}

/// An alarm, and how many datapoints breached at its latest evaluation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Evaluation {
    pub(super) alarm: Alarm,
    pub(super) breaches: u32,
}

impl Details for Evaluation {
    fn figures(&self) -> Figures {
        [("threshold", self.alarm.threshold), ("breaches", self.breaches.into()), ("needed", self.alarm.needed.into())]
            .into()
    }

    fn explain(&self, text: &mut Text) {
        let Alarm { threshold, above, or_equal, needed, .. } = self.alarm;
        text.put("; ").whole(self.breaches).put(" of the ").whole(needed).put(" datapoints that its alarm takes are ");
        text.put(if or_equal { "at or " } else { "" }).put(if above { "above " } else { "below " }).number(threshold);
    }
}

impl Alarm {
    /// The new state, or `None` to keep the old one, and how many of the datapoints breach.
    pub fn evaluate(&self, datapoints: &Datapoints) -> (Option<State>, u16) {
        let (mut watched, mut real, mut breaches, mut oldest_breach) = (0, 0, 0, 0);
        for point in datapoints.newest(self.periods.into()) {
            if real == self.periods {
                break;
            }
            watched += 1;
            let Some(value) = point else { continue };
            real += 1;
            if if value == self.threshold { self.or_equal } else { (value > self.threshold) == self.above } {
                breaches += 1;
                oldest_breach = if watched <= self.periods { watched } else { oldest_breach };
            }
        }
        // The time before the controller started is not a gap in the metric.
        let shortfall = self.periods.min(watched) - real;
        let state = match self.gaps {
            _ if breaches >= self.needed => Some(State::Alarm),
            Gaps::Breaching if breaches + shortfall >= self.needed => Some(State::Alarm),
            Gaps::Ignore if breaches == real => None,
            Gaps::Missing if breaches == real && oldest_breach >= self.needed => Some(State::Alarm),
            Gaps::Missing if breaches == real => Some(State::InsufficientData),
            _ => Some(State::Ok),
        };
        (state, breaches)
    }
}
