//! The sources behind `traffic` and `objective`. `trimtab_config` says what to read, and what that comes to.

#[cfg(feature = "kubernetes")]
mod cpu;
mod door;
mod page;
mod prometheus;
mod proxies;
mod scrape;

#[cfg(feature = "kubernetes")]
pub use cpu::PodCpu;
pub use door::Metered;
pub use prometheus::Queried;
pub use proxies::Polled;
pub use scrape::Scraped;
use trimtab_config::Error;
use trimtab_config::spec::traffic::{Measured, Quantity, Term, Values};

use super::{Answer, Value};
use crate::fault::Fault;

/// One turn's traffic.
#[derive(Default)]
struct Reading {
    measured: Measured,
    /// Why there is no count of slow requests.
    no_bound: Option<Fault>,
    window_ms: u32,
    taken_ms: Option<i64>,
    is_partial: bool,
    /// Why it is partial or missing. At a rate's first read, it is missing for no fault.
    fault: Option<Fault>,
}

impl Reading {
    fn failed(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

    fn answers(&self, quantities: &[Quantity]) -> Vec<Answer> {
        let stuck = || Fault::new("requests are in flight and none has ended, so the histogram does not show the load");
        let doubt = self.fault.clone().or_else(|| self.measured.is_stuck.then(stuck));
        let answer = |&quantity: &Quantity| match self.measured.get(quantity) {
            Some(value) => Answer {
                window_ms: self.window_ms,
                taken_ms: self.taken_ms,
                is_partial: self.is_partial || doubt.is_some(),
                ..Answer::new(Value::One(value), doubt.clone())
            },
            None if quantity == Quantity::Slow => Answer::new(Value::Missing, self.no_bound.clone().or(doubt.clone())),
            None if self.measured.rate.is_none() => Answer::new(Value::Missing, doubt.clone()),
            None => {
                Err(Fault::new("the histogram has no _sum, and there is no gauge of the requests in flight")).into()
            }
        };
        quantities.iter().map(answer).collect()
    }
}

/// Adds to an objective's `note` that its share achieved is only a bound, if a request may have been counted twice.
fn noted(note: Option<String>, may_overlap: bool) -> Option<String> {
    let overlap = "the share achieved is a lower bound, as the histogram has no status and a slow failure counts twice";
    note.into_iter().chain(may_overlap.then(|| overlap.into())).reduce(|first, second| format!("{first}; {second}"))
}

fn fault_of(error: &Error) -> Fault {
    Fault::new(error.to_string())
}

/// A line of `trimtabd check`.
fn described(term: Term, query: &str, values: &Values) -> String {
    let value = values.get(&term).map_or_else(|| "none".into(), |value| ((value * 1e3).round() / 1e3).to_string());
    format!("{}: {value} from {query}", term.name())
}
