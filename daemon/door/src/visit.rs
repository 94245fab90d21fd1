//! What the door keeps of a request.

use std::rc::Rc;

use trimtab::meter::Outcome;

use crate::client::Client;
use crate::dispatch;
use crate::handle::now_us;
use crate::link::Link;
use crate::worker::Lease;

/// Counts a request while it lasts. If it is dropped before an answer, the client has left.
pub struct Visit {
    pub client: Rc<Client>,
    arrived_us: u64,
    /// Until it is answered.
    ticket: Option<usize>,
    pub lease: Option<Lease>,
    outcome: Outcome,
    is_slow: bool,
}

impl Visit {
    pub fn new(client: Rc<Client>, arrived_us: u64, ticket: usize, lease: Option<Lease>) -> Self {
        client.pace.open.update(|count| count + 1);
        Self { client, arrived_us, ticket: Some(ticket), lease, outcome: Outcome::Failed, is_slow: false }
    }

    pub fn answered(&mut self, is_good: bool) {
        let Some(key) = self.ticket.take() else { return };
        let company = self.lease.as_mut().and_then(|lease| lease.answer(is_good));
        self.outcome = if is_good { Outcome::Served } else { Outcome::Failed };
        self.is_slow = self.client.door.dispatch.borrow_mut().leave(key, now_us(), company);
    }

    /// The worker has broken off its answer.
    pub fn broke_off(&mut self) {
        self.lease.iter().for_each(|lease| lease.worker.broke_off(now_us()));
        self.fail();
    }

    /// An answer that began well has not ended so.
    pub fn fail(&mut self) {
        self.outcome = Outcome::Failed;
        if !std::mem::replace(&mut self.is_slow, true) {
            dispatch::count(&self.client.door.meter.slow);
        }
    }

    /// Keeps the connection for the worker's next request.
    pub fn keep(&self, link: Link) {
        if let Some(lease) = &self.lease {
            lease.worker.links.keep(link, now_us());
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let now_us = now_us();
        if let Some(key) = self.ticket.take() {
            self.client.door.dispatch.borrow_mut().abandon(key, now_us);
        }
        self.lease = None;
        self.client.door.dispatch.borrow_mut().offer(now_us);
        self.client.door.meter.slots[0].finish(self.arrived_us, now_us, self.outcome);
        self.client.pace.open.update(|count| count - 1);
        self.client.pace.moved();
    }
}
