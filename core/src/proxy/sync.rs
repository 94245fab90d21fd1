//! Takes a daemon's orders, and answers with the page.

use core::sync::atomic::Ordering::{Relaxed, Release};

use bytemuck::Zeroable;

use super::Proxy;
use super::access::Peer;
use super::orders::Received;
use super::page::Page;
use crate::error::{Error, ErrorKind};
use crate::meter::Collector;
use crate::text::Text;

/// Carries the meter's counters, which wrap, over into totals that do not. Only whoever syncs uses it.
#[derive(Clone, Debug, Zeroable)]
#[repr(C)]
pub struct Ledger {
    id: u64,
    sender: u64,
    arrived: u64,
    served: u64,
    slow: u64,
    refused: u64,
    busy_us: u64,
    serial: u32,
}

impl Ledger {
    /// `id` is a random number, drawn whenever the totals start from zero.
    pub const fn new(id: u64) -> Self {
        Self { id, ..bytemuck::zeroed() }
    }
}

/// Moves `total` on to a counter that has its low bits.
fn follow(total: &mut u64, counter: u32) -> u64 {
    *total = total.wrapping_add(counter.wrapping_sub(*total as u32).into());
    *total
}

impl Proxy<'_> {
    /// Obeys `orders`, unless there are none, and gives the page to `write` in pieces. One caller at a time may use it.
    ///
    /// `token` is the shared secret, or empty. `collector` is the meter's, which nothing else may then collect with.
    pub fn sync(
        &self,
        (ledger, collector): (&mut Ledger, &mut Collector),
        (peer, token): (Peer, &[u8]),
        orders: &[u8],
        now_us: u64,
        write: &mut dyn FnMut(&str),
    ) -> Result<(), Error> {
        if !peer.is_trusted(token) {
            let problem = match token {
                [] => "without a token, only a peer on loopback that is no proxy or browser may sync",
                _ => "the token is missing or wrong",
            };
            return Err(Error::new(ErrorKind::Forbidden, problem));
        }
        if !orders.is_empty() {
            self.obey(ledger, &Received::read(orders)?, now_us)?;
        }
        if let Some(traffic) = collector.collect(self.slots, now_us) {
            ledger.busy_us = ledger.busy_us.wrapping_add((traffic.concurrency * traffic.seconds * 1e6 + 0.5) as u64);
        }
        let page = Page {
            id: ledger.id,
            time_us: now_us,
            arrived: follow(&mut ledger.arrived, collector.arrived()),
            served: follow(&mut ledger.served, collector.served()),
            slow: follow(&mut ledger.slow, self.sum(|lane| Some(lane.slow))),
            refused: follow(&mut ledger.refused, self.sum(|lane| Some(lane.refused))),
            busy_us: ledger.busy_us,
            in_flight: self.slots.iter().fold(0, |sum, slot| sum.saturating_add(slot.in_flight())),
            held: self.sum(|lane| Some(lane.held)),
            threshold_us: Some(!self.board.threshold_us.load(Relaxed)).filter(|&us| us < u32::MAX),
            is_partial: self.board.partial.is_ahead(now_us),
        };
        page.write(self.busy_workers(), &mut Text(write));
        Ok(())
    }

    fn obey(&self, ledger: &mut Ledger, orders: &Received, now_us: u64) -> Result<(), Error> {
        let (board, terms, is_steered) = (self.board, orders.terms, self.board.expires.is_ahead(now_us));
        let set_threshold = || board.threshold_us.store(!terms.threshold_us.unwrap_or(u32::MAX), Relaxed);
        let Some(sender) = terms.sender else {
            (!is_steered && terms.threshold_us.is_some()).then(set_threshold);
            return Ok(());
        };
        if is_steered && sender != ledger.sender {
            return Err(Error::new(ErrorKind::Conflict, "this proxy obeys another workload or another daemon"));
        }
        if orders.workers().any(|worker| worker.index as usize >= self.routes.len()) {
            let problem = "a worker's index is too high: the proxy has room for";
            return Err(Error::new(ErrorKind::TooSmall, problem).with(self.routes.len()));
        }
        (ledger.sender, ledger.serial) = (sender, ledger.serial.wrapping_add(1).max(1));
        set_threshold();
        self.gate.publish(self.slots, 1.0 - terms.shed, terms.limit);
        board.max_wait_ms.store(terms.max_wait_ms, Relaxed);
        board.max_held.store(terms.max_held, Relaxed);
        board.is_at_zero.store(terms.is_at_zero.into(), Relaxed);
        self.set_workers(orders.workers(), ledger.serial);
        board.names_workers.store(orders.names_workers.into(), Release);
        board.expires.set(now_us, terms.valid_ms);
        Ok(())
    }
}
