//! A proxy that meters for a daemon, and obeys it. See `docs/reference/proxies.md`.
//!
//! The daemon sends [`Orders`] a few times a second, and [`Proxy::sync`] answers with a [`Page`] of running totals. In
//! between, [`Proxy::admit`] sheds, holds or routes each request. As with the [meter](crate::meter), every part is ready
//! for use when zeroed and may live in shared memory, and a request takes no lock.

mod access;
mod lines;
mod orders;
mod page;
mod request;
mod routes;
mod sync;

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub use access::Peer;
pub use orders::{Orders, Terms};
pub use page::Page;
pub use request::{Backends, Request, Stage, Verdict};
pub use routes::{Lease, Route, Worker};
pub use sync::Ledger;

use crate::meter::{Gate, Slot};

/// The parts of a proxy that all its threads share.
#[derive(Clone, Copy, Debug)]
pub struct Proxy<'a> {
    /// The meter's.
    pub gate: &'a Gate,
    /// The meter's.
    pub slots: &'a [Slot],
    /// The latest orders.
    pub board: &'a Board,
    /// One for each index that a worker may have.
    pub routes: &'a [Route],
    /// [`lane_words`] for each slot.
    pub lanes: &'a [AtomicU32],
}

/// The words that a slot needs beside the meter's, in whole cache lines.
pub const fn lane_words(routes: usize) -> usize {
    routes.saturating_add(Lane::HEAD + 15) & !15
}

/// The latest orders, as requests read them.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Board {
    expires: Deadline,
    /// Inverted, so that zero means none.
    threshold_us: AtomicU32,
    is_at_zero: AtomicU32,
    names_workers: AtomicU32,
    /// How many of the routes' `listed` count.
    ready: AtomicU32,
    /// Zero for the default, as is the next.
    max_wait_ms: AtomicU32,
    max_held: AtomicU32,
    /// Until then the totals lack a request that had no slot.
    partial: Deadline,
}

/// A time in steps of 65 ms, so that 32 bits span years. Zero has always passed.
#[derive(Debug, Default)]
#[repr(C)]
struct Deadline(AtomicU32);

impl Deadline {
    fn set(&self, now_us: u64, after_ms: u32) {
        let step = (now_us.saturating_add(u64::from(after_ms) * 1000) >> 16) as u32;
        self.0.store(if after_ms == 0 { 0 } else { step.max(1) }, Release);
    }

    #[inline]
    fn is_ahead(&self, now_us: u64) -> bool {
        let step = self.0.load(Acquire);
        step != 0 && step.wrapping_sub((now_us >> 16) as u32).cast_signed() >= 0
    }
}

/// What one slot's owner counts. Only it writes here.
#[derive(Clone, Copy)]
struct Lane<'a> {
    held: &'a AtomicU32,
    slow: &'a AtomicU32,
    refused: &'a AtomicU32,
    /// Where its next search for a worker begins, so that equals take turns.
    cursor: &'a AtomicU32,
    /// Its requests at each worker.
    busy: &'a [AtomicU32],
}

impl Lane<'_> {
    const HEAD: usize = 4;
}

impl<'a> Proxy<'a> {
    #[inline]
    fn lane(&self, slot: usize) -> Option<Lane<'a>> {
        let words = lane_words(self.routes.len());
        let [held, slow, refused, cursor, busy @ ..] = self.lanes.get(slot.checked_mul(words)?..)?.get(..words)? else {
            return None;
        };
        Some(Lane { held, slow, refused, cursor, busy })
    }

    fn sum(&self, word: impl Fn(Lane<'a>) -> Option<&'a AtomicU32>) -> u32 {
        let words = (0..self.slots.len()).filter_map(|slot| word(self.lane(slot)?));
        words.fold(0, |sum, word| sum.wrapping_add(word.load(Relaxed)))
    }

    /// Takes over from an owner that has died, and returns how many requests it left. They no longer keep a worker.
    pub fn reclaim(&self, slot: usize, now_us: u64) -> Option<u32> {
        let lane = self.lane(slot)?;
        lane.busy.iter().chain([lane.held]).for_each(|count| count.store(0, Relaxed));
        Some(self.slots.get(slot)?.reclaim(now_us))
    }
}

#[inline]
fn count_up(count: &AtomicU32) {
    count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
}

#[inline]
fn count_down(count: &AtomicU32) {
    count.store(count.load(Relaxed).saturating_sub(1), Release);
}
