//! The metrics that a meter gives, by the names that a policy reads them under.

use super::{Collector, Traffic};

/// One way to read a tick's [`Traffic`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Measure {
    /// `arrivals` or `rate`.
    Arrivals,
    /// `served`.
    Served,
    /// `failed`.
    Failed,
    /// `rejected`.
    Rejected,
    /// `slow_300ms`, `slow_2s` and so on: requests a second that took longer than these seconds, failed or were shed.
    Slow(f64),
    /// `in_flight`.
    InFlight,
    /// `concurrency`.
    Concurrency,
    /// `latency_mean`.
    MeanLatency,
    /// `latency_p95`, `latency_p99.9` and so on, with that share.
    Percentile(f64),
}

impl Measure {
    /// Plain `slow` needs a threshold in seconds.
    pub fn named(name: &str, threshold: Option<f64>) -> Option<Self> {
        let name = name.as_bytes();
        if let Some(time) = name.strip_prefix(b"slow_") {
            let ms = time.strip_suffix(b"ms").and_then(number).map(|ms| ms / 1e3);
            return ms.or_else(|| number(time.strip_suffix(b"s")?)).map(Self::Slow);
        }
        Some(match name {
            b"arrivals" | b"rate" => Self::Arrivals,
            b"served" => Self::Served,
            b"failed" => Self::Failed,
            b"rejected" => Self::Rejected,
            b"slow" => Self::Slow(threshold?),
            b"in_flight" => Self::InFlight,
            b"concurrency" => Self::Concurrency,
            b"latency_mean" => Self::MeanLatency,
            _ => Self::Percentile(number(name.strip_prefix(b"latency_p")?).filter(|&it| it <= 100.0)? / 100.0),
        })
    }

    /// Its value in `traffic`, which is what `collector` last gave. A latency has none if nothing was served.
    pub fn read(self, collector: &Collector, traffic: &Traffic) -> Option<f64> {
        Some(match self {
            Self::Arrivals => traffic.arrival_rate(),
            Self::Served => traffic.served_rate(),
            Self::Failed => traffic.failed_rate(),
            Self::Rejected => traffic.rejected_rate(),
            Self::Slow(seconds) => {
                collector.slower_than(seconds)? * traffic.served_rate()
                    + traffic.failed_rate()
                    + traffic.rejected_rate()
            }
            Self::InFlight => traffic.in_flight.into(),
            Self::Concurrency => traffic.concurrency,
            Self::MeanLatency => traffic.mean_duration?,
            Self::Percentile(share) => collector.latency(share)?,
        })
    }
}

/// Digits above zero, with or without a point. `f64`'s own parser would cost 20 kB of flash.
fn number(text: &[u8]) -> Option<f64> {
    let (mut digits, mut unit, mut has_point) = (0.0, 1.0, false);
    for &byte in text {
        match byte {
            b'.' if !has_point => has_point = true,
            b'0'..=b'9' => {
                (digits, unit) = (digits * 10.0 + f64::from(byte - b'0'), if has_point { unit * 10.0 } else { unit })
            }
            _ => return None,
        }
    }
    Some(digits / unit).filter(|&number| number > 0.0)
}
