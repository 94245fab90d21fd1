//! One request's way through a proxy: shed, held, or passed on.

use core::sync::atomic::Ordering::{Acquire, Relaxed};

use super::routes::Lease;
use super::{Lane, Proxy, count_down, count_up};
use crate::meter::Outcome;

const USUAL_MAX_WAIT_MS: u32 = 60_000;
const USUAL_MAX_HELD: u32 = 16_384;
/// Long enough that every poll which follows an uncounted request says so.
const PARTIAL_MS: u32 = 10_000;

/// Where a request can go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backends {
    /// To the daemon's workers alone.
    Workers,
    /// To those if the daemon runs any, and otherwise to the proxy's own.
    Either,
    /// To the proxy's own alone.
    Own,
}

/// What to do with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Send it to the worker or, without one, to a backend of the proxy's own.
    Pass(Option<Lease>),
    /// Ask again soon, with [`Proxy::resume`].
    Hold,
    /// Answer 503. It has been counted, and is over.
    Refuse,
}

/// How far a request has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It is still held.
    Held,
    /// It was passed on, to the worker with this index or to a backend of the proxy's own.
    Passed(Option<u32>),
}

/// What stays the same while a request lasts.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The slot that its thread owns. With one that the meter lacks it goes uncounted, and the page says so.
    pub slot: usize,
    #[expect(missing_docs)]
    pub backends: Backends,
    /// If not, as for a health check, it keeps its worker from stopping and counts for nothing else. It is never held.
    pub is_demand: bool,
    /// When it came.
    pub started_us: u64,
}

impl Proxy<'_> {
    /// Counts a request that has just come. One that is not refused must be [finished](Self::finish).
    #[inline(always)]
    pub fn admit(&self, request: Request, may_shed: bool) -> Verdict {
        let (now_us, lane) = (request.started_us, self.lane(request.slot));
        let Some((slot, own)) = self.slots.get(request.slot).zip(lane).filter(|_| request.is_demand) else {
            return self.admit_uncounted(request);
        };
        if !may_shed || !self.board.expires.is_ahead(now_us) {
            slot.start(now_us);
        } else if !self.gate.try_start(slot, self.slots, now_us) {
            count_up(own.slow);
            count_up(own.refused);
            return Verdict::Refuse;
        }
        match self.place(request, lane, now_us) {
            Verdict::Hold => self.hold(request, own),
            verdict => verdict,
        }
    }

    #[cold]
    fn admit_uncounted(&self, request: Request) -> Verdict {
        if request.is_demand {
            self.board.partial.set(request.started_us, PARTIAL_MS);
        }
        match self.place(request, self.lane(request.slot), request.started_us) {
            Verdict::Hold if !request.is_demand => Verdict::Refuse,
            verdict => verdict,
        }
    }

    #[cold]
    fn hold(&self, request: Request, lane: Lane) -> Verdict {
        let most = Some(self.board.max_held.load(Relaxed)).filter(|&most| most > 0).unwrap_or(USUAL_MAX_HELD);
        count_up(lane.held);
        if self.sum(|lane| Some(lane.held)) > most { self.refuse(request, request.started_us) } else { Verdict::Hold }
    }

    /// Asks again for a request that is held.
    pub fn resume(&self, request: Request, now_us: u64) -> Verdict {
        let lane = self.lane(request.slot);
        let most_ms = Some(self.board.max_wait_ms.load(Relaxed)).filter(|&ms| ms > 0).unwrap_or(USUAL_MAX_WAIT_MS);
        match self.place(request, lane, now_us) {
            Verdict::Hold if now_us.saturating_sub(request.started_us) < u64::from(most_ms) * 1000 => Verdict::Hold,
            Verdict::Hold => self.refuse(request, now_us),
            verdict => {
                lane.inspect(|lane| count_down(lane.held));
                verdict
            }
        }
    }

    fn refuse(&self, request: Request, now_us: u64) -> Verdict {
        self.lane(request.slot).inspect(|lane| count_up(lane.refused));
        self.finish(request, Stage::Held, now_us, now_us, Outcome::Failed);
        Verdict::Refuse
    }

    #[inline]
    fn takes_worker(&self, backends: Backends) -> bool {
        backends == Backends::Workers || (backends == Backends::Either && self.board.names_workers.load(Acquire) != 0)
    }

    /// How many backends such a request could try now. None is for a proxy's own, unless requests for those are held.
    #[inline]
    pub fn ready(&self, backends: Backends, now_us: u64) -> Option<u32> {
        if self.takes_worker(backends) {
            return Some(self.board.ready.load(Acquire));
        }
        (self.board.is_at_zero.load(Relaxed) != 0 && self.board.expires.is_ahead(now_us)).then_some(0)
    }

    #[inline(always)]
    fn place(&self, request: Request, lane: Option<Lane>, now_us: u64) -> Verdict {
        match self.ready(request.backends, now_us) {
            None => Verdict::Pass(None),
            Some(0) => Verdict::Hold,
            Some(ready) => {
                // Without a lane there is no count to go by, and the time stands in for a turn.
                let lease = lane.map_or_else(
                    || self.choose_after(&[], (now_us as u32).checked_rem(ready).unwrap_or(0)),
                    |lane| self.choose(lane),
                );
                lease.map_or(Verdict::Hold, |lease| Verdict::Pass(Some(lease)))
            }
        }
    }

    /// Moves a request from a worker that has failed it to another, or to the same if that is the only one ready.
    /// With none ready, it stays where it is.
    pub fn retry(&self, request: Request, failed: u32) -> Option<Lease> {
        let busy = self.lane(request.slot).map_or(&[][..], |lane| lane.busy);
        let lease = self.choose_after(busy, failed)?;
        busy.get(failed as usize).inspect(|busy| count_down(busy));
        Some(lease)
    }

    /// Ends a request. Its latency runs until `answered_us`, when its answer began, so that
    /// a long stream is in flight and is not slow.
    #[inline(always)]
    pub fn finish(&self, request: Request, stage: Stage, answered_us: u64, now_us: u64, outcome: Outcome) {
        let Some((slot, lane)) = self.slots.get(request.slot).zip(self.lane(request.slot)) else { return };
        let place = match stage {
            Stage::Held => Some(lane.held),
            Stage::Passed(index) => index.and_then(|index| lane.busy.get(index as usize)),
        };
        place.inspect(|count| count_down(count));
        if !request.is_demand {
            return;
        }
        let latency_us = answered_us.saturating_sub(request.started_us);
        if outcome == Outcome::Failed || latency_us > u64::from(!self.board.threshold_us.load(Relaxed)) {
            count_up(lane.slow);
        }
        slot.finish(now_us.saturating_sub(latency_us), now_us, outcome);
    }
}
