//! `cron`: KEDA's cron trigger. It is a metric of the HPA, so unlike `schedule` it is subject to tolerance and limits.

use super::hpa::Hpa;
use crate::calendar::{Dialect, Window};
use crate::keys::key;
use crate::model::{Basis, Build, Context};
use crate::rules::interface::{Ask, Desk, Details, Figures, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::Blind;
use crate::text::Text;

#[derive(Clone, Copy, Debug)]
pub(crate) struct CronTrigger {
    replicas: u32,
}

/// The trigger's metric, and its next start and end. A time is 0 if it never comes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Firings {
    replicas: u32,
    seconds_to_start: i64,
    seconds_to_end: i64,
}

impl Details for Firings {
    fn figures(&self) -> Figures {
        [
            ("replicas", self.replicas.into()),
            ("seconds_to_start", self.seconds_to_start as f64),
            ("seconds_to_end", self.seconds_to_end as f64),
        ]
        .into()
    }

    fn explain(&self, text: &mut Text) {
        if self.replicas > 0 {
            text.put(" is open").for_another(self.seconds_to_end).put(": it stands for ").whole(self.replicas);
        } else {
            text.put(" is closed").for_another(self.seconds_to_start);
        }
    }
}

impl Proposer for CronTrigger {
    type Details = Firings;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        if !rule.top_of_policy().has(key::keda_polling) {
            return Err(rule.invalid("needs keda.polling; a native policy has schedule"));
        }
        build.store(&Window::of(rule, Dialect::Keda)?);
        rule.ensure(rule.text(key::from) != rule.text(key::until), key::until, "must differ from the start")?;
        let replicas = rule.required(key::cron_replicas, Section::whole)?;
        rule.ensure(replicas > 0, key::cron_replicas, "must be at least 1")?;
        (build.demands.wakes, build.demands.damped) = (true, true);
        Ok(Self { replicas })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let now = context.unix_ms.ok_or(Blind::missing(None))?.div_euclid(1000);
        let Some(window) = desk.table::<Window>() else { return Ok(Ask::Silent) };
        let [start, end] = [window.from, window.until].map(|cron| cron.next_after(&window.zone, now));
        // KEDA looks only forward, so an end with no start before it opens the window.
        let is_open = end.is_some_and(|end| start.is_none_or(|start| end <= start));
        let replicas = if is_open { self.replicas } else { 0 };
        let seconds_to = |firing: Option<i64>| firing.map_or(0, |firing| firing.saturating_sub(now));
        *details = Some(Firings { replicas, seconds_to_start: seconds_to(start), seconds_to_end: seconds_to(end) });
        desk.finding.basis = if is_open { Basis::Open } else { Basis::Closed };
        desk.ballot.keep_awake_if(is_open);
        Ok(Hpa::OF_REPLICAS.made_up(context, replicas).map_or(Ask::Silent, |(count, basis)| Ask::Count(count, basis)))
    }
}
