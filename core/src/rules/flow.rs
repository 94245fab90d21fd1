//! Reads what goes into a queue, waits in it and comes out, for the `queue` and `auto` rules.

use bytemuck::{Pod, Zeroable};

use crate::keys::key;
use crate::model::cell::Time;
use crate::model::{Build, Context};
use crate::number::finite;
use crate::settings::{Refused, Section};
use crate::signal::{Blind, Sample, Signal};

#[derive(Clone, Copy, Debug)]
pub(super) struct FlowSignals {
    pub rate: Option<Signal>,
    pub backlog: Option<Signal>,
    pub served: Option<Signal>,
}

/// A queue's readings at one step.
pub(super) struct Flow {
    /// Arrivals a second, shed ones included.
    pub arrivals: Option<Sample>,
    pub backlog: Option<Sample>,
    pub served: Option<Sample>,
    /// Whether `arrivals` was worked out from the other two.
    pub inferred: bool,
    /// A signal that the rule depends on is missing.
    pub blind: Option<Blind>,
}

impl Flow {
    pub fn is_partial(&self) -> bool {
        self.arrivals.is_some_and(|sample| sample.partial) || self.backlog.is_some_and(|sample| sample.partial)
    }
}

/// The backlog's last reading, and its growth a second up to that.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Growth {
    at: Time,
    backlog: f64,
    rate: f64,
}

impl Growth {
    /// None until there are two readings to compare.
    fn observe(&mut self, context: &Context, backlog: Sample) -> Option<f64> {
        let since = self.at.get();
        let watched = !self.at.is_never() && !context.moment.unwatched && since <= context.moment.now;
        // A reading that is repeated between scrapes leaves the growth as it was.
        if !watched || backlog.at > since {
            let grown = if watched { (backlog.value - self.backlog) / (backlog.at - since) as f64 } else { 0.0 };
            *self = Self { at: Time::new(backlog.at), backlog: backlog.value, rate: finite(grown * 1000.0) };
        }
        watched.then_some(self.rate)
    }
}

impl FlowSignals {
    /// Call it after the rule has reserved its own state, since what it reserves follows that.
    pub fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let signal = |key| Signal::optional(rule, key, build);
        let signals = Self { rate: signal(key::rate)?, backlog: signal(key::backlog)?, served: signal(key::served)? };
        build.keep::<Growth>(signals.can_infer().into());
        Ok(signals)
    }

    pub const fn can_infer(&self) -> bool {
        self.backlog.is_some() && self.served.is_some()
    }

    /// See [`Signal::fills_the_ready`].
    pub fn fill_the_ready(&self, context: &Context, need: f64) -> bool {
        let fills = |signal: &Signal| signal.fills_the_ready(context, need);
        self.rate.as_ref().or(self.served.as_ref()).is_some_and(fills) || self.backlog.as_ref().is_some_and(fills)
    }

    /// The reading of the metric that the rule's proposal names.
    pub fn main_reading(&self, flow: &Flow) -> Option<f64> {
        let main = if self.rate.is_some() { flow.arrivals.filter(|_| !flow.inferred) } else { flow.backlog };
        main.map(|sample| sample.value)
    }

    /// `cells` is what [`compile`](Self::compile) reserved.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn read(&self, context: &Context, cells: &mut [f64]) -> Flow {
        let mut blind = None;
        let mut read = |signal: Option<Signal>, needed: bool| {
            let sample = signal?.total(context);
            blind = blind.or(sample.err().filter(|_| needed));
            sample.ok()
        };
        let (rate, backlog) = (read(self.rate, true), read(self.backlog, true));
        let served = read(self.served, self.rate.is_none());
        let mut flow = Flow { arrivals: rate, backlog, served, inferred: false, blind };
        if let (Some(backlog), Ok([growth])) = (backlog, bytemuck::try_cast_slice_mut::<f64, Growth>(cells)) {
            let growth = growth.observe(context, backlog);
            if let (None, Some(served)) = (rate, served) {
                // What was let in has either been served or has lengthened the queue.
                let value = context.unshed(finite(served.value + growth.unwrap_or(0.0)), f64::MAX);
                let partial = served.partial || backlog.partial || growth.is_none();
                flow.arrivals = Some(Sample { value: if value > 0.0 { value } else { 0.0 }, at: backlog.at, partial });
                flow.inferred = true;
            }
        }
        flow
    }
}
