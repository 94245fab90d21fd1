//! What a standing queue says of the fleet that it needs.

/// Shorter, and a burst would buy replicas that are idle by the time they are ready.
const DRAIN_S: f64 = 10.0;
/// A queue inside a replica cannot move to a new one, so more than this would not clear it sooner.
const ROOM: f64 = 1.25;
/// Requests in flight that change by less than this share in a reading are a fixed number of clients.
const STEADY: f64 = 0.02;
/// In readings. At 2 s each it is twice the default down window, so replicas that did not pay have gone by then.
const MEMORY: u32 = 300;

/// The replicas that would keep up with `rate` and work off `held` requests in ten seconds.
///
/// `pace` is the answers a second of each of the `ready` replicas while requests were held for them, so it is their
/// capacity. If it is 0, that is not known yet, and the fleet doubles.
pub fn replicas_to_clear(rate: f64, held: u32, pace: f64, ready: u32) -> f64 {
    if pace > 0.0 { (rate + f64::from(held) / DRAIN_S) / pace } else { 2.0 * f64::from(ready) }
}

/// The same for a proxy that passes every request on, so that the queue forms inside the replicas.
///
/// It asks for replicas only while most answers are slow, and goes by the best pace of that spell. A dependency that is
/// slow or full lowers the pace as replicas come, so it cannot make the count run away.
#[derive(Clone, Copy, Debug, Default)]
pub struct Congestion {
    /// The most answers a second of one replica, in this spell or just before it.
    pace: f64,
    /// The same of the whole fleet.
    served: f64,
    /// The requests in flight when the spell began, if there is one.
    began_at: Option<f64>,
    /// Whether requests piled up because answers fell off. Clients that wait would have stopped sending.
    has_stalled: bool,
    doubling: Doubling,
    in_flight: f64,
    ready: u32,
}

impl Congestion {
    /// The replicas that would keep up, with room to work the queue off, or 0. Call it with each whole reading.
    pub fn replicas(&mut self, rate: f64, served: f64, slow: f64, in_flight: f64, ready: u32) -> f64 {
        let was_ready = core::mem::replace(&mut self.ready, ready);
        // A replica that came during the reading may have done little.
        let serving = f64::from(was_ready.min(ready).max(1));
        let (pace, growth) = (served / serving, in_flight - core::mem::replace(&mut self.in_flight, in_flight));
        // A count is within about three standard deviations of its mean.
        let noise = 3.0 * libm::sqrt(in_flight);
        self.has_stalled |= ready > 0 && growth > noise && ROOM * served < self.served && rate <= ROOM * self.served;
        if ready == 0 || slow <= served / 2.0 {
            // No answer at all is the start of a spell, or streams, and says nothing of the pace.
            if served > 0.0 || (rate <= 0.0 && in_flight < 1.0) {
                (self.pace, self.served) = (pace, served);
                self.has_stalled &= growth > noise;
                self.doubling.rest();
            }
            self.began_at = None;
            return 0.0;
        }
        (self.pace, self.served) = (self.pace.max(pace), self.served.max(served));
        let Some(began_at) = self.began_at.replace(self.began_at.unwrap_or(in_flight)).filter(|_| served > 0.0) else {
            return 0.0;
        };
        let are_waiting = !self.has_stalled && growth.abs() <= STEADY * in_flight && in_flight >= 2.0 * serving;
        if are_waiting && was_ready == ready && self.doubling.pays(pace) {
            return 2.0 * serving;
        }
        if growth > 0.0 && in_flight - began_at > noise { ROOM * rate / self.pace } else { 0.0 }
    }
}

/// Clients that each wait for their answer hide the demand, so only a larger fleet can show whether it would answer more.
///
/// This outlasts a spell. Otherwise a dependency that is slow now and then would double the fleet each time.
#[derive(Clone, Copy, Debug, Default)]
struct Doubling {
    /// The best pace of a fleet that was doubled, or 0.
    pace: f64,
    /// The good readings that it takes to forget that.
    remembered_for: u32,
}

impl Doubling {
    fn pays(&mut self, pace: f64) -> bool {
        (self.pace, self.remembered_for) = (self.pace.max(pace), MEMORY);
        ROOM * pace >= self.pace
    }

    fn rest(&mut self) {
        self.remembered_for = self.remembered_for.saturating_sub(1);
        if self.remembered_for == 0 {
            self.pace = 0.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The most that is asked for in five minutes, of a fleet that follows it and answers `answers(ready, second)`.
    fn peak(rate: f64, mut ready: u32, answers: impl Fn(u32, u32) -> (f64, bool)) -> u32 {
        let (mut congestion, mut in_flight) = (Congestion::default(), 0.0f64);
        for second in (0..300).step_by(2) {
            let (most, is_slow) = answers(ready, second);
            let served = most.min(rate + in_flight / 2.0);
            in_flight += 2.0 * (rate - served);
            let slow = if is_slow || in_flight > served { served } else { 0.0 };
            ready = ready.max(libm::ceil(congestion.replicas(rate, served, slow, in_flight, ready)) as u32);
        }
        ready
    }

    #[test]
    fn a_queue_in_the_replicas_asks_for_what_keeps_up() {
        for (rate, wanted) in [(8.0, 1), (40.0, 5), (1000.0, 125)] {
            assert_eq!(peak(rate, 1, |ready, _| (10.0 * f64::from(ready), false)), wanted);
        }
    }

    #[test]
    fn waiting_clients_double_the_fleet_for_as_long_as_that_raises_throughput() {
        // Each replica answers ten a second, and a request is slow from 0.25 s. A dependency allows `most` in all.
        let settled = |clients: f64, most: f64| {
            let mut congestion = Congestion::default();
            (0..100).fold(1, |ready, _| {
                let served = (10.0 * clients.min(ready.into())).min(most);
                let slow = if clients / served > 0.25 { served } else { 0.0 };
                ready.max(congestion.replicas(served, served, slow, clients, ready) as u32)
            })
        };
        assert_eq!(
            [(2.0, 1e9), (4.0, 1e9), (64.0, 1e9), (64.0, 40.0)].map(|(n, most)| settled(n, most)),
            [1, 2, 32, 8]
        );
    }

    /// The fleet after 1,000 readings of `load(ready, reading)`: the waiting clients, and the answers a second.
    fn grown(ready: u32, load: impl Fn(u32, u32) -> (f64, f64)) -> u32 {
        let (mut congestion, mut before) = (Congestion::default(), 0.0);
        (0..1000).fold(ready, |ready, reading| {
            let (clients, served) = load(ready, reading);
            let rate = (served + (clients - core::mem::replace(&mut before, clients)) / 2.0).max(0.0);
            let slow = if clients / served > 0.25 { served } else { 0.0 };
            ready.max(congestion.replicas(rate, served, slow, clients, ready) as u32)
        })
    }

    #[test]
    fn waiting_clients_grow_the_fleet_as_they_come_and_as_their_requests_get_dearer() {
        let served = |pace: f64, clients: u32, ready: u32| (clients.into(), pace * f64::from(clients.min(ready)));
        assert_eq!(grown(1, |ready, at| served(10.0, (1 + at / 10).min(64), ready)), 32);
        // Long after the doublings that 16 clients took, each request takes twice as long.
        assert_eq!(grown(1, |ready, at| served(if at < 500 { 10.0 } else { 5.0 }, 16, ready)), 16);
    }

    #[test]
    fn a_dependency_that_is_slow_now_and_then_doubles_the_fleet_once() {
        assert_eq!(grown(4, |_, at| (64.0, if at % 20 < 10 { 640.0 } else { 64.0 })), 8);
    }

    #[test]
    fn what_replicas_do_not_cure_asks_for_little() {
        // A dependency that fills up, one that takes 20 s from the second minute on, and streams that never end.
        assert_eq!(peak(100.0, 4, |_, second| (if second < 60 { 100.0 } else { 30.0 }, false)), 5);
        assert_eq!(peak(100.0, 4, |_, second| (if (60..80).contains(&second) { 0.0 } else { 100.0 }, second >= 60)), 4);
        assert_eq!(peak(100.0, 4, |_, _| (0.0, false)), 4);
    }
}
