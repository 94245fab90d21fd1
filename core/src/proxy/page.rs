//! What a proxy answers.

use super::lines::{self, Lines, value};
use crate::error::{Error, ErrorKind};
use crate::text::Text;

const HEADING: &str = "trimtab-page 1";

/// A proxy's totals since it started, and how things stand.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Page {
    /// It differs between proxies, and changes when the totals start again.
    pub id: u64,
    /// On the proxy's steady clock.
    pub time_us: u64,
    /// Requests that came, refused ones included.
    pub arrived: u64,
    /// Requests that were answered.
    pub served: u64,
    /// Requests that failed, were refused or passed the threshold.
    pub slow: u64,
    /// Requests that were shed, or could not be held any longer.
    pub refused: u64,
    /// The time that all requests together have spent in flight.
    pub busy_us: u64,
    /// Held ones included.
    pub in_flight: u32,
    /// Requests that wait for a replica.
    pub held: u32,
    /// The threshold in force.
    pub threshold_us: Option<u32>,
    /// Some requests have lately gone uncounted.
    pub is_partial: bool,
}

impl Page {
    /// `busy` is given the index of each worker that has requests, and their number.
    pub fn read(text: &[u8], busy: &mut dyn FnMut(u32, u32)) -> Result<Self, Error> {
        let lines = Lines::open(text, HEADING, "this is not the page that trimtab_sync serves")?;
        let stated =
            |wanted: &str| lines.into_iter().find(|(name, _)| *name == wanted.as_bytes()).map(|(_, text)| text);
        let required = |name| stated(name).ok_or(Error::new(ErrorKind::Corrupt, "the page lacks one of its totals"));
        let page = Self {
            id: value(required("id")?)?,
            time_us: value(required("time_us")?)?,
            arrived: value(required("arrived")?)?,
            served: value(required("served")?)?,
            slow: value(required("slow")?)?,
            refused: value(required("refused")?)?,
            busy_us: value(required("busy_us")?)?,
            in_flight: value(required("in_flight")?)?,
            held: value(required("held")?)?,
            threshold_us: stated("threshold_us").map(value).transpose()?,
            is_partial: stated("partial").map_or(Ok(0u32), value)? > 0,
        };
        for line in lines.workers() {
            let (index, requests) = line?;
            busy(index, value(requests)?);
        }
        Ok(page)
    }

    pub(super) fn write(&self, busy: impl Iterator<Item = (u32, u32)>, text: &mut Text) {
        let numbers = [
            ("id", Some(self.id)),
            ("time_us", Some(self.time_us)),
            ("arrived", Some(self.arrived)),
            ("served", Some(self.served)),
            ("slow", Some(self.slow)),
            ("refused", Some(self.refused)),
            ("busy_us", Some(self.busy_us)),
            ("in_flight", Some(self.in_flight.into())),
            ("held", Some(self.held.into())),
            ("threshold_us", self.threshold_us.map(u64::from)),
            ("partial", self.is_partial.then_some(1)),
        ];
        lines::begin(text, HEADING, &numbers);
        for (index, requests) in busy {
            text.put("worker ").whole(index).put(" ").whole(requests).put("\n");
        }
        text.put("end\n");
    }
}
