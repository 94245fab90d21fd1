//! Which request goes to which worker, and when. It reads no clock and does no I/O.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::time::Duration;

use slab::Slab;

use crate::handle::{Meter, Settings};
use crate::upload::Progress;
use crate::window::{Company, Window};
use crate::worker::{Lease, Worker};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Shed,
    Full,
    Expired,
    Closed,
}

/// A request that has no answer yet.
struct Ticket {
    arrived_us: u64,
    state: State,
    waker: Option<Waker>,
    is_slow: bool,
    upload: Option<Rc<Progress>>,
}

enum State {
    Held,
    Offered(Lease),
    Refused(Refusal),
    /// Since when the worker has had all that there is of it.
    Sent(u64),
    Overdue,
}

pub struct Dispatch {
    pub settings: Settings,
    pub workers: Vec<Rc<Worker>>,
    /// Whether no more workers will come. Those in `workers` then stay until nothing is held.
    pub is_closed: bool,
    pub window: Window,
    wanted: u32,
    starting: u32,
    meter: Arc<Meter>,
    tickets: Slab<Ticket>,
    /// Keys of tickets, the oldest first.
    held: VecDeque<usize>,
    /// Where the next search begins, so that equals take turns.
    next: usize,
}

impl Dispatch {
    pub fn new(settings: Settings, meter: Arc<Meter>) -> Self {
        let (workers, is_closed, mut window, tickets, held): (_, _, Window, _, _) = Default::default();
        window.proven = meter.window.load(Relaxed);
        Self { settings, workers, is_closed, window, wanted: 0, starting: 0, meter, tickets, held, next: 0 }
    }

    pub fn unanswered(&self) -> usize {
        self.tickets.len()
    }

    pub fn expect(&mut self, wanted: u32, starting: u32) {
        (self.wanted, self.starting) = (wanted, starting);
        self.call_for_workers();
    }

    /// Counts a request. Gives its ticket, and its lease if a worker can take it at once.
    pub fn arrive(&mut self, now_us: u64) -> Result<(usize, Option<Lease>), Refusal> {
        let slots = &self.meter.slots;
        if self.held.len() >= self.settings.max_held as usize {
            slots[0].reject();
            return Err(self.turn_away(Refusal::Full));
        }
        if !self.meter.gate.try_start(&slots[0], slots, now_us) {
            return Err(self.turn_away(Refusal::Shed));
        }
        let lease = if self.held.is_empty() { self.lease(now_us) } else { None };
        let state = if lease.is_some() { State::Sent(now_us) } else { State::Held };
        let key = self.tickets.insert(Ticket { arrived_us: now_us, state, waker: None, is_slow: false, upload: None });
        if lease.is_none() {
            if self.held.is_empty() {
                self.window.rest(now_us, self.deepest());
            }
            self.held.push_back(key);
            self.offer(now_us);
            self.call_for_workers();
        }
        Ok((key, lease))
    }

    fn turn_away(&self, why: Refusal) -> Refusal {
        count(&self.meter.refused);
        count(&self.meter.slow);
        why
    }

    pub fn poll_lease(&mut self, key: usize, now_us: u64, waker: &Waker) -> Poll<Result<Lease, Refusal>> {
        let ticket = &mut self.tickets[key];
        match std::mem::replace(&mut ticket.state, State::Sent(now_us)) {
            State::Offered(lease) if lease.worker.is_ready.get() => Poll::Ready(Ok(lease)),
            State::Offered(lease) => {
                self.hold_again(key, lease, now_us);
                self.poll_lease(key, now_us, waker)
            }
            State::Refused(why) => {
                count(&self.meter.refused);
                Poll::Ready(Err(why))
            }
            state => {
                (ticket.state, ticket.waker) = (state, Some(waker.clone()));
                Poll::Pending
            }
        }
    }

    /// Whether the worker has had the request for too long. If not, the waker is told when it has.
    pub fn is_overdue(&mut self, key: usize, waker: &Waker) -> bool {
        let ticket = &mut self.tickets[key];
        ticket.waker.get_or_insert_with(|| waker.clone());
        matches!(ticket.state, State::Overdue)
    }

    /// The request has a body. The time that its client takes over that is not the service's.
    pub fn follow(&mut self, key: usize, upload: Rc<Progress>) {
        self.tickets[key].upload = Some(upload);
    }

    /// More of its body has gone to the worker.
    pub fn sent_more(&mut self, key: usize, now_us: u64) {
        if let State::Sent(since_us) = &mut self.tickets[key].state {
            *since_us = now_us;
        }
    }

    /// The worker took no connection, so the request cannot have run.
    pub fn unsent(&mut self, key: usize, lease: Lease, now_us: u64) {
        lease.worker.rest(now_us);
        self.window.overflowed(now_us);
        self.hold_again(key, lease, now_us);
    }

    fn hold_again(&mut self, key: usize, lease: Lease, now_us: u64) {
        drop(lease);
        self.tickets[key].state = State::Held;
        let arrived_us = self.tickets[key].arrived_us;
        let place = self.held.partition_point(|&other| self.tickets[other].arrived_us < arrived_us);
        self.held.insert(place, key);
        self.offer(now_us);
        self.call_for_workers();
    }

    /// Ends a ticket. It has `company` if it was answered well. Gives whether it has counted as slow.
    pub fn leave(&mut self, key: usize, now_us: u64, company: Option<Company>) -> bool {
        self.end(key, now_us, company, company.is_none())
    }

    /// Ends one that had no answer, which is a failure unless the worker was waiting for the client.
    pub fn abandon(&mut self, key: usize, now_us: u64) {
        let is_clients_turn = self.tickets[key].upload.as_ref().is_some_and(|upload| upload.is_clients_turn());
        self.end(key, now_us, None, !is_clients_turn);
    }

    fn end(&mut self, key: usize, now_us: u64, company: Option<Company>, has_failed: bool) -> bool {
        let mut ticket = self.tickets.remove(key);
        match (&ticket.state, company) {
            (State::Held, _) => self.held.retain(|&other| other != key),
            (State::Sent(since_us), Some(company)) => self.window.answered(now_us, company, now_us - since_us),
            _ => {}
        }
        if has_failed || ticket.is_late(self.settings.threshold, now_us) {
            ticket.count_as_slow(&self.meter);
        }
        drop(ticket.state);
        self.offer(now_us);
        ticket.is_slow
    }

    /// Gives held requests to workers that have room.
    pub fn offer(&mut self, now_us: u64) {
        while let Some(&key) = self.held.front() {
            let state = match self.lease(now_us) {
                Some(lease) => State::Offered(lease),
                None if self.is_closed && !self.has_ready() => State::Refused(Refusal::Closed),
                None => break,
            };
            self.held.pop_front();
            self.tickets[key].turn(state);
        }
        self.meter.held.store(self.held.len() as u32, Relaxed);
    }

    /// Acts on the passing of time.
    pub fn tick(&mut self, now_us: u64) {
        while let Some(&key) = self.held.front()
            && is_past(Some(self.settings.max_wait), self.tickets[key].arrived_us, now_us)
        {
            self.held.pop_front();
            self.tickets[key].turn(State::Refused(Refusal::Expired));
        }
        for (_, ticket) in &mut self.tickets {
            if ticket.is_late(self.settings.threshold, now_us) {
                ticket.count_as_slow(&self.meter);
            }
            if matches!(ticket.state, State::Sent(since_us) if is_past(Some(self.settings.timeout), since_us, now_us)) {
                ticket.turn(State::Overdue);
            }
        }
        let ready = self.workers.iter().filter(|worker| worker.is_ready.get()).count() as u32;
        match self.held.is_empty() || ready == 0 {
            true => self.window.rest(now_us, self.deepest()),
            false => self.window.strain(now_us, ready, self.starting > 0),
        }
        self.offer(now_us);
        if self.is_closed && self.held.is_empty() {
            self.workers.clear();
        }
        self.meter.window.store(self.window.proven, Relaxed);
        self.meter.set_pace(self.window.pace());
    }

    /// A place at the least busy worker that has room.
    fn lease(&mut self, now_us: u64) -> Option<Lease> {
        let (most, window) = (self.settings.concurrency, self.window.limit());
        self.next = if self.next + 1 < self.workers.len() { self.next + 1 } else { 0 };
        let (last, first) = self.workers.split_at(self.next);
        let has_room = |worker: &&Rc<Worker>| {
            let is_within = most.map_or(worker.unanswered() < window, |most| worker.in_flight() < most);
            is_within && worker.is_ready.get() && !worker.is_resting(now_us)
        };
        first.iter().chain(last).filter(has_room).min_by_key(|worker| worker.in_flight()).map(Lease::new)
    }

    fn has_ready(&self) -> bool {
        self.workers.iter().any(|worker| worker.is_ready.get())
    }

    fn deepest(&self) -> u32 {
        self.workers.iter().map(|worker| worker.unanswered()).max().unwrap_or(0)
    }

    fn call_for_workers(&self) {
        if self.wanted == 0 && !self.held.is_empty() {
            self.settings.demand.notify_one();
        }
    }
}

impl Ticket {
    fn turn(&mut self, state: State) {
        self.state = state;
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    fn is_late(&self, threshold: Option<Duration>, now_us: u64) -> bool {
        let awaited_us = self.upload.as_ref().map_or(0, |upload| upload.awaited_us(now_us));
        is_past(threshold, now_us.min(self.arrived_us + awaited_us), now_us)
    }

    fn count_as_slow(&mut self, meter: &Meter) {
        if !std::mem::replace(&mut self.is_slow, true) {
            count(&meter.slow);
        }
    }
}

fn is_past(limit: Option<Duration>, since_us: u64, now_us: u64) -> bool {
    limit.is_some_and(|limit| u128::from(now_us - since_us) > limit.as_micros())
}

/// There is one writer.
pub fn count(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed) + 1, Relaxed);
}

#[cfg(test)]
mod tests;
