//! The ready workers, and which of them takes a request.
//!
//! A request counts itself at a worker and then checks that the worker is still ready. Orders withdraw the worker and
//! then add up the counts. With a fence in the middle of each, one of the two sees the other, so a page that shows a
//! withdrawn worker as idle is the last word on it.

use core::net::{IpAddr, SocketAddr};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU32, fence};

use bytemuck::must_cast;

use super::{Lane, Proxy, count_down, count_up};

/// The least busy of this many takes the request.
const CHOICES: u32 = 8;
/// A choice fails only while orders are being applied.
const ATTEMPTS: usize = 16;
const IS_IPV6: u32 = 1 << 16;

/// One of a daemon's workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Worker {
    /// No other has it until this one is gone.
    pub index: u32,
    #[expect(missing_docs)]
    pub address: SocketAddr,
}

/// The way to the worker with one index: 32 bytes.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Route {
    /// With [`IS_IPV6`]. It is zero unless the worker is ready.
    port: AtomicU32,
    ip: [AtomicU32; 4],
    /// The index of the ready worker that has this place in their list.
    listed: AtomicU32,
    /// The latest orders that named the worker.
    serial: AtomicU32,
    reserved: AtomicU32,
}

/// A request's place at a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    /// The worker's.
    pub index: u32,
    /// In network order: 4 bytes, or 16 for IPv6.
    pub ip: [u8; 16],
    #[expect(missing_docs)]
    pub port: u16,
    #[expect(missing_docs)]
    pub is_ipv6: bool,
    /// How many workers were ready, and so how many tries make sense.
    pub ready: u32,
}

impl Lease {
    /// The worker's.
    pub fn address(&self) -> SocketAddr {
        let [a, b, c, d, ..] = self.ip;
        SocketAddr::new(if self.is_ipv6 { self.ip.into() } else { [a, b, c, d].into() }, self.port)
    }
}

impl Route {
    fn set(&self, address: SocketAddr) {
        let (octets, family) = match address.ip() {
            IpAddr::V4(ip) => ((u128::from(ip.to_bits()) << 96).to_be_bytes(), 0),
            IpAddr::V6(ip) => (ip.octets(), IS_IPV6),
        };
        self.ip.iter().zip(must_cast::<_, [u32; 4]>(octets)).for_each(|(word, value)| word.store(value, Relaxed));
        self.port.store(u32::from(address.port()) | family, Release);
    }
}

impl Proxy<'_> {
    /// New workers are listed before old ones are withdrawn, so a request never finds none in between.
    pub(super) fn set_workers(&self, workers: impl Iterator<Item = Worker>, serial: u32) {
        let mut count = 0;
        for (Worker { index, address }, place) in workers.zip(self.routes) {
            if let Some(route) = self.routes.get(index as usize) {
                route.set(address);
                route.serial.store(serial, Relaxed);
                place.listed.store(index, Release);
                count += 1;
            }
        }
        self.board.ready.store(count, Release);
        let withdrawn = |route: &&Route| route.port.load(Relaxed) != 0 && route.serial.load(Relaxed) != serial;
        self.routes.iter().filter(withdrawn).for_each(|route| route.port.store(0, Relaxed));
        fence(SeqCst);
    }

    /// Each worker that has requests, with their number.
    pub(super) fn busy_workers(&self) -> impl Iterator<Item = (u32, u32)> {
        let named = (0..).zip(self.routes).filter(|(_, route)| route.serial.load(Relaxed) != 0);
        let counts = named.map(|(index, _)| (index, self.sum(|lane| lane.busy.get(index as usize))));
        counts.filter(|&(_, requests)| requests > 0)
    }

    /// A worker for a new request. Each slot goes by its own counts, as nginx's `least_conn` does.
    #[inline(always)]
    pub(super) fn choose(&self, lane: Lane) -> Option<Lease> {
        let ready = self.board.ready.load(Acquire);
        let places = self.routes.get(..ready as usize)?;
        let mut place = Some(lane.cursor.load(Relaxed) as usize).filter(|&place| place < places.len()).unwrap_or(0);
        let mut best = places.get(place)?.listed.load(Acquire);
        lane.cursor.store(place as u32 + 1, Relaxed);
        let requests = |index: u32| lane.busy.get(index as usize).map_or(0, |busy| busy.load(Relaxed));
        let (mut fewest, mut left) = (requests(best), ready.min(CHOICES) - 1);
        while fewest > 0 && left > 0 {
            (place, left) = (if place + 1 < places.len() { place + 1 } else { 0 }, left - 1);
            let index = places.get(place)?.listed.load(Acquire);
            if requests(index) < fewest {
                (best, fewest) = (index, requests(index));
            }
        }
        self.lease(lane.busy, best, ready).or_else(|| self.choose_after(lane.busy, best))
    }

    /// The next ready worker by index, so that tries go round them all however idle a dead one looks.
    #[cold]
    pub(super) fn choose_after(&self, busy: &[AtomicU32], failed: u32) -> Option<Lease> {
        (0..ATTEMPTS).find_map(|_| {
            let ready = self.board.ready.load(Acquire);
            let indices = self.routes.iter().take(ready as usize).map(|place| place.listed.load(Acquire));
            self.lease(busy, indices.min_by_key(|index| index.wrapping_sub(failed).wrapping_sub(1))?, ready)
        })
    }

    #[inline(always)]
    fn lease(&self, busy: &[AtomicU32], index: u32, ready: u32) -> Option<Lease> {
        let (route, busy) = (self.routes.get(index as usize)?, busy.get(index as usize));
        busy.inspect(|busy| count_up(busy));
        fence(SeqCst);
        let port = route.port.load(Acquire);
        if port == 0 {
            busy.inspect(|busy| count_down(busy));
            return None;
        }
        let ip = must_cast(route.ip.each_ref().map(|word| word.load(Relaxed)));
        Some(Lease { index, ip, port: port as u16, is_ipv6: port & IS_IPV6 != 0, ready })
    }
}
