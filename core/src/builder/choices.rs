//! The words that a key may choose among.

use core::fmt::Write;

use super::field::Field;
use crate::keys::Key;
use crate::record::Writer;

macro_rules! choice {
    ($(#[$doc:meta])+ $name:ident { $($(#[$about:meta])+ $variant:ident $word:literal,)+ }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])+ $variant,)+
        }

        impl Field for $name {
            fn write(&self, key: Key, writer: &mut Writer) {
                match self { $(Self::$variant => $word,)+ }.write(key, writer);
            }
        }
    };
}

choice! {
    /// What a gap of over ten intervals between steps leads to.
    History {
        /// The controller watches a whole down window before it shrinks the fleet.
        Rewatch "rewatch",
        /// Old proposals lapse, as in Kubernetes, so the first low reading may shrink the fleet.
        Expire "expire",
    }
}

choice! {
    /// Which of a direction's rate limits applies.
    Select {
        /// The one that allows the smallest change.
        Strictest "strictest",
        /// The one that allows the largest change.
        Loosest "loosest",
        /// No change in this direction is allowed.
        Disabled "disabled",
    }
}

choice! {
    /// The one direction in which a rule may move the count.
    Only {
        /// The rule proposes only to grow.
        Up "up",
    }
}

choice! {
    /// What growth that does not raise throughput leads to.
    Futile {
        /// The rule stops growing the fleet, and raises an alert.
        Stop "stop",
        /// The rule raises an alert, and goes on.
        Alert "alert",
    }
}

choice! {
    /// Whether a forecast acts.
    ForecastMode {
        /// It raises the count ahead of the demand that it expects.
        Scale "scale",
        /// It learns and reports, and changes nothing.
        ForecastOnly "forecast_only",
    }
}

/// How one number for each replica becomes one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Across {
    /// The mean.
    Mean,
    /// The largest.
    Max,
    /// The smallest.
    Min,
    /// The sum, for a fleet-wide metric in a [`Step`](super::Step) rule.
    Sum,
    /// A percentile from 0 to 100, with up to three decimals, by nearest rank.
    Percentile(f64),
}

impl Field for Across {
    fn write(&self, key: Key, writer: &mut Writer) {
        let mut text = heapless::String::<{ "p99.999".len() }>::new();
        let word = match self {
            Self::Mean => "mean",
            Self::Max => "max",
            Self::Min => "min",
            Self::Sum => "sum",
            // A longer number is no percentile, and nor is `p`, so the check refuses it by name.
            Self::Percentile(percent) => write!(text, "p{percent}").map_or("p", |()| &text),
        };
        word.write(key, writer);
    }
}
