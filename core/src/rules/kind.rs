//! The list of the kinds of rule in this build.

use super::interface::{Ask, Desk, Details, Figures, Proposer, Timing};
use crate::keys::{ABSENT_RULE, Key, key};
use crate::model::{Build, Context};
use crate::record::Fields;
use crate::settings::{Refused, Section};
use crate::signal::Blind;
use crate::text::Text;

/// Runs `call` in a stack frame of its own, so that a step neither makes room nor prepares for every kind of rule.
#[inline(never)]
fn apart<T>(call: impl FnOnce() -> T) -> T {
    call()
}

/// The same for a proposal, with the arguments in registers.
#[inline(never)]
fn propose_apart<P: Proposer>(
    rule: &P,
    context: &Context,
    desk: &mut Desk,
    details: &mut Option<AnyDetails>,
    wrap: impl Fn(P::Details) -> AnyDetails,
) -> Result<Ask, Blind> {
    let mut own = None;
    let answer = rule.propose(context, desk, &mut own);
    if own.is_some() {
        *details = own.map(wrap);
    }
    answer
}

macro_rules! kinds {
    ($($(#[$feature:meta])* $key:ident => $variant:ident($rule:ty),)+) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Kind {
            Unused,
            $($(#[$feature])* $variant($rule),)+
        }

        impl Kind {
            pub(super) fn compile(kind: Key, rule: &Section, build: &mut Build) -> Result<Self, Refused> {
                match kind {
                    $($(#[$feature])* key::$key => apart(|| <$rule>::compile(rule, build).map(Self::$variant)),)+
                    _ => Err(rule.invalid(ABSENT_RULE)),
                }
            }

            pub(super) fn propose(
                &self,
                context: &Context,
                desk: &mut Desk,
                details: &mut Option<AnyDetails>,
            ) -> Result<Ask, Blind> {
                match self {
                    Self::Unused => Ok(Ask::Silent),
                    $($(#[$feature])* Self::$variant(rule) => propose_apart(rule, context, desk, details, AnyDetails::$variant),)+
                }
            }

            pub fn timing(&self) -> Timing {
                match self {
                    Self::Unused => Timing::default(),
                    $($(#[$feature])* Self::$variant(rule) => rule.timing(),)+
                }
            }

            pub fn restore(&self, stored: Fields, state: &mut [u64]) {
                match self {
                    Self::Unused => {}
                    $($(#[$feature])* Self::$variant(rule) => rule.restore(stored, state),)+
                }
            }

            #[cfg(feature = "sim")]
            pub fn forget_fleet(&self, state: &mut [u64]) {
                match self {
                    Self::Unused => {}
                    $($(#[$feature])* Self::$variant(rule) => rule.forget_fleet(state),)+
                }
            }

            pub fn layout(&self) -> u32 {
                match self {
                    Self::Unused => 0,
                    $($(#[$feature])* Self::$variant(_) => <$rule>::LAYOUT,)+
                }
            }

            pub fn fingerprint(&self) -> u64 {
                match self {
                    Self::Unused => 0,
                    $($(#[$feature])* Self::$variant(rule) => rule.fingerprint(),)+
                }
            }
        }

        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) enum AnyDetails {
            $($(#[$feature])* $variant(<$rule as Proposer>::Details),)+
        }

        impl Details for AnyDetails {
            fn figures(&self) -> Figures {
                match self {
                    $($(#[$feature])* Self::$variant(details) => details.figures(),)+
                }
            }

            fn explain(&self, text: &mut Text) {
                match self {
                    $($(#[$feature])* Self::$variant(details) => details.explain(text),)+
                }
            }

            fn thresholds(&self) -> Option<(f64, f64)> {
                match self {
                    $($(#[$feature])* Self::$variant(details) => details.thresholds(),)+
                }
            }
        }
    };
}

kinds! {
    hpa => Hpa(super::hpa::Hpa),
    #[cfg(feature = "peers")]
    knative => Knative(super::knative::Knative),
    #[cfg(feature = "peers")]
    cron => Cron(super::cron::CronTrigger),
    #[cfg(feature = "native")]
    target => Target(super::target::Target),
    #[cfg(feature = "native")]
    total => Total(super::total::Total),
    #[cfg(feature = "native")]
    queue => Queue(super::queue::Queue),
    #[cfg(feature = "concurrency")]
    concurrency => Concurrency(super::concurrency::Concurrency),
    #[cfg(feature = "step")]
    step => Step(super::step::Step),
    #[cfg(feature = "auto")]
    auto => Auto(super::auto::rule::Auto),
    #[cfg(feature = "slo")]
    slo => Slo(super::slo::rule::Slo),
    #[cfg(feature = "schedule")]
    schedule => Schedule(super::schedule::Schedule),
    #[cfg(feature = "forecast")]
    forecast => Forecast(super::forecast::Forecaster),
    #[cfg(feature = "aws")]
    aws_step => AwsStep(super::aws::AlarmStep),
    #[cfg(feature = "aws")]
    aws_tracking => AwsTracking(super::aws::Tracking),
    #[cfg(feature = "aws")]
    aws_schedule => AwsSchedule(super::aws::Actions),
}
