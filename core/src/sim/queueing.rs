//! The waiting that randomness adds to the fluid backlog, and the share of requests that it makes slow.
//!
//! Arrivals are Poisson and service times lognormal. A request's latency has three parts:
//!
//! - Its wait behind the fluid backlog, first in, first out.
//! - A random wait. It meets one with Erlang's probability of delay, and its length is exponential. In a steady state
//!   the mean is Allen and Cunneen's, `service * (1 + cv^2) / 2 / (slots - load)`. Near a full fleet that state takes
//!   many ticks to reach, so the mean follows a reflected diffusion instead.
//! - Its service time.

use core::f64::consts::{PI, SQRT_2, TAU};

use super::queue::least;
use super::{Fleet, Tick};

/// The threshold is divided into this many cells, within each of which service times are taken to be even.
const CELLS: usize = 16;
/// Requests looked at in a tick that has a backlog.
const SAMPLES: u32 = 8;
/// An exponent below which a share is less than one in 10^13.
const NEGLIGIBLE: f64 = -30.0;

/// How requests find a replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Routing {
    /// One queue feeds every free slot. Balancing by the fewest requests in flight comes close.
    Shared,
    /// Each request joins the queue of a replica picked at random.
    Random,
}

/// How a replica serves requests, and when one is slow. In a full fleet, a request takes `slots` over what a replica
/// can serve in a second.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Queueing {
    /// The requests that one replica serves at once.
    pub slots: f64,
    /// A request that takes longer than this is slow.
    pub threshold_ms: u32,
    /// The standard deviation of the logarithm of the service time.
    pub spread: f64,
    /// How much longer a request takes in a full fleet than in an empty one: 0.5 is half as long again.
    pub crowding: f64,
    /// How requests find a replica.
    pub routing: Routing,
    /// Whether the threshold is on the wait alone, as for the time to a language model's first token.
    pub wait_only: bool,
}

impl Queueing {
    /// One shared queue, a spread of 0.5 and no crowding.
    pub const fn new(slots: f64, threshold_ms: u32) -> Self {
        Self { slots, threshold_ms, spread: 0.5, crowding: 0.0, routing: Routing::Shared, wait_only: false }
    }
}

pub(super) struct Latency {
    settings: Queueing,
    /// The service time in a full fleet.
    service_s: f64,
    /// `1 + cv^2`.
    variability: f64,
    threshold_s: f64,
    max_wait_s: f64,
    tick_s: f64,
    /// The share of requests that an empty fleet takes more than so many cells to serve.
    longer: [f64; CELLS + 1],
    /// At the end of the last tick: the backlog, the age of its oldest part, and the mean wait of those who wait.
    backlog: f64,
    age_s: f64,
    wait_s: f64,
    /// What is left of the work that found no replica and no queue. It came within one tick, whatever followed it.
    first: f64,
}

impl Latency {
    pub fn new(fleet: &Fleet, settings: Queueing) -> Self {
        let service_s = settings.slots / (fleet.capacity * fleet.ceiling);
        let (threshold_s, spread) = (f64::from(settings.threshold_ms) / 1000.0, settings.spread.max(1e-6));
        let median = libm::log(service_s / (1.0 + settings.crowding)) - spread * spread / 2.0;
        let longer = |cells: usize| {
            let deviations = (libm::log(threshold_s * cells as f64 / CELLS as f64) - median) / spread;
            if settings.wait_only { 0.0 } else { libm::erfc(deviations / SQRT_2) / 2.0 }
        };
        Self {
            variability: libm::exp(spread * spread),
            max_wait_s: fleet.max_wait_ms.map_or(f64::INFINITY, |wait_ms| f64::from(wait_ms) / 1000.0),
            tick_s: fleet.tick_s(),
            longer: core::array::from_fn(longer),
            backlog: 0.0,
            age_s: 0.0,
            wait_s: 0.0,
            first: 0.0,
            settings,
            service_s,
            threshold_s,
        }
    }

    /// Adds the slow requests and those in flight. A request counts as slow when that becomes known: as it is served or
    /// lost.
    #[inline(never)]
    pub fn follow(&mut self, mut tick: Tick) -> Tick {
        let admitted = tick.offered - tick.shed;
        (tick.slow, tick.in_flight) = (tick.lost, (self.backlog + tick.backlog) / 2.0);
        if tick.served > 0.0 {
            let Queueing { slots, crowding, routing, .. } = self.settings;
            let (load, rate) = (tick.served / tick.capacity, tick.capacity / self.tick_s);
            // Service takes `1 + crowding * busy` times an empty fleet's, and `busy` in turn follows from that.
            let shortening = 1.0 / (1.0 + crowding * (1.0 - load));
            let servers = if routing == Routing::Shared { (rate * self.service_s).max(1.0) } else { slots };
            let (fluid_s, overload) = (tick.backlog / rate, admitted / tick.capacity);
            let (delayed, random_s) = self.random_wait(servers, overload, fluid_s);
            let stretch = shortening * (1.0 + crowding);
            let share = self.slow_share(&tick, delayed, random_s, stretch);
            tick.slow += tick.served * share;
            tick.in_flight += tick.served / self.tick_s * (self.service_s * shortening + delayed * random_s);
            // A request holds its slot for less time than in a full fleet.
            tick.busy += tick.served * shortening - tick.served;
        } else {
            self.wait_s = 0.0;
        }
        let oldest = self.backlog + admitted - tick.backlog;
        self.age_s = if tick.backlog > 0.0 { self.tick_s - self.arrival_s(oldest, admitted) } else { 0.0 };
        let is_cold = tick.ready == 0 && self.backlog == 0.0;
        self.first = if is_cold { tick.backlog } else { least(self.first - oldest.max(0.0), tick.backlog).max(0.0) };
        self.backlog = tick.backlog;
        tick
    }

    /// The chance of a random wait, and its mean length.
    ///
    /// The mean `m` of a diffusion that is reflected at 0 moves as `drift + variance / 2m` while its shape is
    /// exponential. This takes one implicit step, which is the fluid's own if the variance is 0.
    fn random_wait(&mut self, servers: f64, load: f64, fluid_s: f64) -> (f64, f64) {
        let variance = self.service_s * self.variability / servers;
        let drifted = self.wait_s + (load - 1.0) * self.tick_s;
        let push = variance * self.tick_s / 2.0;
        let root = libm::sqrt(drifted * drifted + 4.0 * push);
        let wait_s = if drifted < 0.0 { 2.0 * push / (root - drifted) } else { (root + drifted) / 2.0 };
        // Between two walls, a diffusion without drift is halfway on average.
        let random_s = least(wait_s - fluid_s, (self.max_wait_s - fluid_s) / 2.0).max(0.0);
        self.wait_s = fluid_s + random_s;
        // Crowding speeds up a fleet that is less than full, so it is full as seldom as a larger one.
        let servers = servers * (1.0 + self.settings.crowding);
        (if fluid_s > 0.0 { 1.0 } else { erlang_c(servers, 1.0 - variance / (2.0 * wait_s)) }, random_s)
    }

    /// Of the work served in a tick, when a request takes `stretch` times as long as in an empty fleet.
    fn slow_share(&self, tick: &Tick, delayed: f64, random_s: f64, stretch: f64) -> f64 {
        let cell_s = self.threshold_s * stretch / CELLS as f64;
        let late = self.late(delayed, random_s / cell_s);
        let after = |waited_s: f64| between(&late, (self.threshold_s - waited_s) / cell_s);
        if self.backlog == 0.0 && tick.backlog == 0.0 && tick.lost == tick.shed {
            return after(0.0);
        }
        // Only the work that was served before the backlog ran out has waited behind it.
        let admitted = tick.offered - tick.shed;
        let spare = tick.capacity - admitted;
        let behind = if spare > self.backlog { self.backlog / spare * tick.capacity } else { tick.served };
        let (step, mut sum) = (behind / f64::from(SAMPLES), 0.0);
        for sample in 0..SAMPLES {
            let place = (f64::from(sample) + 0.5) * step;
            let waited_s = place / tick.capacity * self.tick_s - self.arrival_s(place, admitted);
            sum += after(least(waited_s, self.max_wait_s));
        }
        least((sum * step + after(0.0) * (tick.served - behind)) / tick.served, 1.0)
    }

    /// For each number of cells, the share of requests whose random wait and service take longer together.
    fn late(&self, delayed: f64, mean_cells: f64) -> [f64; CELLS + 1] {
        let decay = if mean_cells * NEGLIGIBLE < -1.0 { libm::exp(-1.0 / mean_cells) } else { 0.0 };
        let (within, mut late) = (delayed * least(mean_cells * (1.0 - decay), 1.0), self.longer);
        let [first, rest @ ..] = &mut late;
        // The share that is served in time, but for its wait. An exponential wait has no memory, hence the recurrence.
        let (mut before, mut pushed) = (*first, delayed * (1.0 - *first));
        *first += pushed;
        for share in rest {
            pushed = pushed * decay + within * (before - *share);
            (before, *share) = (*share, *share + pushed);
        }
        late
    }

    /// When the work at `place` in the line arrived, from the start of the tick.
    fn arrival_s(&self, place: f64, admitted: f64) -> f64 {
        let first_s = if self.first > 0.0 { least(self.tick_s, self.age_s) } else { 0.0 };
        match place - self.backlog {
            _ if place < self.first && self.first > 0.0 => first_s * place / self.first - self.age_s,
            ahead if ahead < 0.0 => (self.age_s - first_s) * ahead / (self.backlog - self.first),
            behind if behind < admitted => self.tick_s * behind / admitted,
            _ => self.tick_s,
        }
    }
}

/// Interpolates in a table of shares. Before its start, the share is 1.
fn between(table: &[f64; CELLS + 1], place: f64) -> f64 {
    let whole = place as u8;
    match table.get(usize::from(whole)..) {
        _ if place < 0.0 => 1.0,
        Some([below, above, ..]) => below + (above - below) * (place - f64::from(whole)),
        _ => table[CELLS],
    }
}

/// The chance that all of `servers` are busy, when each is for a share `load` of the time.
///
/// Erlang's formula is `p / ((1 - load) * (1 - tail) + load * p)`, where `p` is the Poisson probability of `servers`
/// and `tail` that of more. Here `p` has Gosper's form of Stirling's formula, and `tail` a bound on Mills' ratio.
fn erlang_c(servers: f64, load: f64) -> f64 {
    let exponent = if load > 0.0 { servers * (1.0 - load + libm::log(load)) } else { NEGLIGIBLE };
    if exponent <= NEGLIGIBLE {
        return 0.0;
    }
    let (chance, busy) = (libm::exp(exponent) / libm::sqrt(TAU * (servers + 1.0 / 6.0)), servers * load);
    let gap = servers + 1.0 - busy;
    let tail = chance * 2.0 * busy / (gap + libm::sqrt(gap * gap + busy * (8.0 / PI)));
    least(chance / ((1.0 - load) * (1.0 - tail) + load * chance), 1.0)
}

#[cfg(test)]
mod tests {
    use super::erlang_c;

    #[test]
    fn the_chance_of_waiting_is_within_three_percent_of_erlangs_recurrence() {
        for servers in [1, 2, 4, 12, 80, 1000] {
            for load in [0.1, 0.5, 0.8, 0.9, 0.99] {
                let busy = f64::from(servers) * load;
                let blocked = (1..=servers).fold(1.0, |last, count| busy * last / (f64::from(count) + busy * last));
                let exact = blocked / (1.0 - load + load * blocked);
                assert!((erlang_c(servers.into(), load) - exact).abs() < 0.03 * exact + 1e-12, "{servers} {load}");
            }
        }
    }
}
