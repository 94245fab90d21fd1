//! One proxy's traffic between two readings, from its running totals.

use std::ops::Add;
use std::time::Duration;

use trimtab::proxy::Page;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    pub rate: f64,
    pub served: f64,
    pub slow: f64,
    pub in_flight: f64,
    pub is_partial: bool,
}

impl Add for Traffic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            rate: self.rate + other.rate,
            served: self.served + other.served,
            slow: self.slow + other.slow,
            in_flight: self.in_flight + other.in_flight,
            is_partial: self.is_partial || other.is_partial,
        }
    }
}

pub struct Tally {
    /// The page at the latest whole reading, or the first of these totals.
    baseline: Page,
    pub latest: Page,
}

impl Tally {
    pub const fn new(page: Page) -> Self {
        Self { baseline: page, latest: page }
    }

    /// Gives the requests that it has refused since the page before. Totals that have begun again count from here.
    pub fn add(&mut self, page: Page) -> u64 {
        let totals = |page: &Page| [page.time_us, page.arrived, page.served, page.slow, page.refused, page.busy_us];
        let goes_on = totals(&self.latest).into_iter().zip(totals(&page)).all(|(before, now)| before <= now);
        if !goes_on || page.id != self.latest.id {
            *self = Self::new(page);
        }
        page.refused - std::mem::replace(&mut self.latest, page).refused
    }

    pub const fn window(&self) -> Duration {
        Duration::from_micros(self.latest.time_us - self.baseline.time_us)
    }

    /// Rates are over the proxy's own time, so one that was out of reach for a minute brings no surge. As at the front
    /// door, an early or a short reading is spread over a whole interval, and the next counts the same requests.
    pub fn read(&mut self, interval: Duration, min_window: Duration, is_early: bool) -> Traffic {
        let (before, now) = (self.baseline, self.latest);
        let window = self.window();
        let is_short = is_early || window < min_window || window.is_zero();
        let seconds = if is_short { window.max(interval) } else { window }.as_secs_f64();
        let rate = |total: fn(&Page) -> u64| (total(&now) - total(&before)) as f64 / seconds;
        // A backlog that has only just formed is all there, though its mean is small.
        let standing = if window.is_zero() { now.in_flight } else { now.held };
        if !is_short {
            self.baseline = now;
        }
        Traffic {
            rate: rate(|page| page.arrived),
            served: rate(|page| page.served),
            slow: rate(|page| page.slow),
            in_flight: (rate(|page| page.busy_us) / 1e6).max(standing.into()),
            is_partial: is_short || now.is_partial,
        }
    }
}
