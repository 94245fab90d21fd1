//! Turns what the fleet did into the readings that its controller sees, late and averaged.

use heapless::Vec;

use super::{Fleet, Tick};
use crate::error::{Error, ErrorKind};
use crate::model::{ForeignReadings, Reading};

const MOST_FEEDS: usize = 128;
/// A larger fleet reports its mean, even with a hot key.
const MOST_LISTED: usize = 1024;

/// Something that the model can measure.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Signal {
    /// Served work over ready capacity, up to the fleet's ceiling. In total, the replicas' worth that is busy.
    Utilization,
    /// Arrivals a second. The total includes those that were shed, which no replica sees.
    Rate,
    /// Work served a second.
    Served,
    /// Work that is waiting.
    Backlog,
    /// Work that is waiting or being served.
    Concurrency {
        /// How long serving one unit takes, in seconds.
        service_s: f64,
    },
    /// The seconds that new work will wait, at the present pace. It is the same in total and for each replica.
    Wait,
    /// Replicas that are ready.
    Ready,
    /// Always 1, in total and for each replica, to be multiplied.
    Constant,
    /// A metric that is never read.
    Missing,
    /// Work a second that was lost, or served later than the threshold. It needs [`Queueing`](super::Queueing).
    Slow,
    /// The mean of the work that was waiting or being served. It needs [`Queueing`](super::Queueing).
    InFlight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Spread {
    Total,
    Mean,
    Each,
}

/// What one of a policy's metrics reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Feed {
    signal: Signal,
    spread: Spread,
    scale: f64,
    averaging_ms: Option<u32>,
}

impl Feed {
    /// The signal over the whole fleet.
    pub const fn total(signal: Signal) -> Self {
        Self { signal, spread: Spread::Total, scale: 1.0, averaging_ms: None }
    }

    /// The signal's mean over the ready replicas. It is missing while there are none.
    pub const fn mean(signal: Signal) -> Self {
        Self { spread: Spread::Mean, ..Self::total(signal) }
    }

    /// The mean, or with a hot key one number for each replica.
    pub const fn each(signal: Signal) -> Self {
        Self { spread: Spread::Each, ..Self::total(signal) }
    }

    /// Multiplies the reading, to give it the metric's unit.
    #[must_use]
    pub const fn times(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Makes the reading an average over this long, in place of the fleet's `averaging_ms`.
    #[must_use]
    pub const fn averaged(self, averaging_ms: u32) -> Self {
        Self { averaging_ms: Some(averaging_ms), ..self }
    }

    /// In intervals.
    fn window(&self, fleet: &Fleet, interval_ms: u32) -> u32 {
        self.averaging_ms.unwrap_or(fleet.averaging_ms).div_ceil(interval_ms.max(1)).max(1)
    }

    fn lists(&self, fleet: &Fleet) -> bool {
        self.spread == Spread::Each && fleet.hot_key > 0.0 && !matches!(self.signal, Signal::Wait | Signal::Constant)
    }
}

/// Sums over the ticks of one interval.
#[derive(Default)]
struct Sums {
    offered: f64,
    shed: f64,
    served: f64,
    busy: f64,
    slow: f64,
    in_flight: f64,
}

impl Sums {
    fn admitted(&self) -> f64 {
        if self.shed > 0.0 { (1.0 - self.shed / self.offered).max(0.0) } else { 1.0 }
    }
}

/// The scratch memory holds rows of one number for each feed and the admitted share: first what the controller sees,
/// then a ring with a row for each recent interval. After those come the lists for each replica.
#[derive(Default)]
pub(super) struct Sensors {
    feeds: Vec<Feed, MOST_FEEDS>,
    pub outage: bool,
    sums: Sums,
    interval_ms: u32,
    interval_s: f64,
    /// In intervals.
    lag: usize,
    window: usize,
    windows: Vec<u32, MOST_FEEDS>,
    intervals: usize,
    /// For how long the backlog has stood with nothing served.
    stalled_s: f64,
}

/// The lag and the longest window, in intervals.
fn spans(fleet: &Fleet, interval_ms: u32, feeds: &[Feed]) -> (usize, usize) {
    let longest = feeds.iter().map(|feed| feed.window(fleet, interval_ms)).max();
    (fleet.lag_ms.div_ceil(interval_ms.max(1)) as usize, longest.unwrap_or(1) as usize)
}

impl Sensors {
    pub fn scratch_len(fleet: &Fleet, interval_ms: u32, feeds: &[Feed]) -> usize {
        let (lag, window) = spans(fleet, interval_ms, feeds);
        let lists = if feeds.iter().any(|feed| feed.lists(fleet)) { feeds.len() } else { 0 };
        let rows = lag.saturating_add(window).saturating_add(1);
        rows.saturating_mul(feeds.len() + 1).saturating_add(lists.saturating_mul(MOST_LISTED))
    }

    pub fn new(fleet: &Fleet, interval_ms: u32, feeds: &[Feed], metrics: usize) -> Result<Self, Error> {
        let unfit = Error::new(ErrorKind::Policy, "feeds: needs one for each of the policy's metrics, which number");
        let ((lag, window), interval_s) = (spans(fleet, interval_ms, feeds), f64::from(interval_ms) / 1000.0);
        let feeds = Vec::from_slice(feeds).ok().filter(|feeds| feeds.len() == metrics).ok_or(unfit.with(metrics))?;
        if fleet.queueing.is_none() && feeds.iter().any(|feed| matches!(feed.signal, Signal::Slow | Signal::InFlight)) {
            return Err(Error::new(ErrorKind::Policy, "feeds: slow and in-flight requests need the queueing model"));
        }
        let windows = feeds.iter().map(|feed| feed.window(fleet, interval_ms)).collect();
        Ok(Self { feeds, interval_ms, interval_s, lag, window, windows, ..Self::default() })
    }

    pub fn record(&mut self, tick: &Tick) {
        self.sums.offered += tick.offered;
        self.sums.shed += tick.shed;
        self.sums.served += tick.served;
        self.sums.busy += tick.busy;
    }

    pub fn record_latency(&mut self, tick: &Tick) {
        self.sums.slow += tick.slow;
        self.sums.in_flight += tick.in_flight;
    }

    fn end_interval(&mut self, tick: &Tick) -> Sums {
        let sums = core::mem::take(&mut self.sums);
        self.stalled_s = if sums.served > 0.0 || tick.backlog == 0.0 { 0.0 } else { self.stalled_s + self.interval_s };
        sums
    }

    /// Ends an interval whose last tick was `tick`.
    pub fn read<'a>(&'a mut self, fleet: &Fleet, tick: &Tick, now_ms: i64, scratch: &'a mut [f64]) -> Readings<'a> {
        let sums = self.end_interval(tick);
        let (seen, rest) = scratch.split_at_mut_checked(self.feeds.len() + 1).unwrap_or_default();
        let (ring, lists) = rest.split_at_mut_checked((self.lag + self.window) * seen.len()).unwrap_or_default();
        for (value, feed) in seen.iter_mut().zip(&self.feeds) {
            *value = self.measure(feed, fleet, &sums, tick) * feed.scale;
        }
        if let Some(admitted) = seen.last_mut() {
            *admitted = sums.admitted();
        }
        let (lag, history) = if self.lag + self.window > 1 { self.delay(seen, ring) } else { (0, 0) };
        let admitted = seen.last().copied().unwrap_or(1.0);
        if self.outage {
            seen.fill(f64::NAN);
        }
        let listing = self.feeds.iter().any(|feed| feed.lists(fleet));
        let listed = if listing { self.list(fleet, tick, seen, lists) } else { 0 };
        let taken_ms = now_ms - i64::from(lag) * i64::from(self.interval_ms);
        Readings { sensors: self, values: seen, lists, listed, taken_ms, history, admitted }
    }

    fn measure(&self, feed: &Feed, fleet: &Fleet, sums: &Sums, tick: &Tick) -> f64 {
        let (whole, ready) = (feed.spread == Spread::Total, f64::from(tick.ready));
        let total = match feed.signal {
            Signal::Rate if whole => sums.offered / self.interval_s,
            Signal::Rate => (sums.offered - sums.shed) / self.interval_s,
            Signal::Served => sums.served / self.interval_s,
            Signal::Slow => sums.slow / self.interval_s,
            Signal::InFlight => sums.in_flight * f64::from(fleet.tick_ms) / f64::from(self.interval_ms),
            Signal::Backlog => tick.backlog,
            Signal::Concurrency { service_s } => sums.served / self.interval_s * service_s + tick.backlog,
            Signal::Utilization => {
                let full = tick.full * (f64::from(self.interval_ms) / f64::from(fleet.tick_ms));
                let busy = fleet.utilization(if sums.busy < full { sums.busy / full } else { 1.0 });
                if !whole && tick.ready > 0 {
                    return busy;
                }
                busy * ready
            }
            Signal::Wait if sums.served > 0.0 => return tick.backlog / sums.served * self.interval_s,
            Signal::Wait => return self.stalled_s,
            Signal::Ready => ready,
            Signal::Constant => return 1.0,
            Signal::Missing => f64::NAN,
        };
        match tick.ready {
            _ if whole => total,
            0 => f64::NAN,
            _ => total / ready,
        }
    }

    /// Files `row` and replaces it with the mean of older ones. Returns their lag, and how many there can be.
    fn delay(&mut self, row: &mut [f64], ring: &mut [f64]) -> (u32, u32) {
        let (rows, width, newest) = (self.lag + self.window, row.len(), self.intervals);
        self.intervals += 1;
        for (slot, value) in ring.iter_mut().skip(newest % rows * width).zip(&*row) {
            *slot = *value;
        }
        // Until there is that much history, the first interval stands for the time before it.
        let last = newest.saturating_sub(self.lag);
        for (column, value) in row.iter_mut().enumerate() {
            let window = self.windows.get(column).map_or(self.window, |window| *window as usize);
            let first = last.saturating_sub(window - 1);
            let values = (first..=last).filter_map(|interval| ring.get(interval % rows * width + column));
            let (sum, count) = values
                .filter(|value| !value.is_nan())
                .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
            *value = sum / count;
        }
        ((newest - last) as u32, (last + 1).min(self.window) as u32)
    }

    /// Spreads each mean over the replicas, the first of which has the hot key. Returns the length of each list.
    fn list(&self, fleet: &Fleet, tick: &Tick, means: &[f64], lists: &mut [f64]) -> usize {
        let (count, ready) = (tick.ready as usize, f64::from(tick.ready));
        if !(2..=MOST_LISTED).contains(&count) || tick.served <= 0.0 {
            return 0;
        }
        let hottest = (tick.hot_served / tick.served * ready).max(1.0);
        for ((feed, mean), list) in self.feeds.iter().zip(means).zip(lists.chunks_mut(MOST_LISTED)) {
            let hottest = if feed.lists(fleet) { hottest } else { 1.0 };
            let others = (ready - hottest).max(0.0) / (ready - 1.0);
            for (index, value) in list.iter_mut().take(count).enumerate() {
                *value = mean * if index == 0 { hottest } else { others };
            }
        }
        count
    }
}

/// What the controller sees at one step.
pub(super) struct Readings<'a> {
    sensors: &'a Sensors,
    values: &'a [f64],
    lists: &'a [f64],
    listed: usize,
    taken_ms: i64,
    /// The intervals that there are to average.
    history: u32,
    pub admitted: f64,
}

impl ForeignReadings for Readings<'_> {
    fn count(&self) -> usize {
        self.sensors.feeds.len()
    }

    fn get(&self, index: usize) -> Reading<'_> {
        let Sensors { feeds, windows, interval_ms, .. } = self.sensors;
        let listed = self.listed > 0 && feeds.get(index).is_some_and(|feed| feed.spread == Spread::Each);
        let reading = match self.lists.get(index * MOST_LISTED..index * MOST_LISTED + self.listed) {
            Some(list) if listed => Reading::per_replica(list),
            _ => Reading::value(self.values.get(index).copied().unwrap_or(f64::NAN)),
        };
        let window = windows.get(index).filter(|window| self.history > 1 && **window > 1);
        let window_ms = window.map_or(0, |window| self.history.min(*window).saturating_mul(*interval_ms));
        reading.taken_at(self.taken_ms).window(window_ms)
    }
}
