//! A proxy that obeys a daemon, in the caller's memory: a header, then slots, routes and lanes.

use core::ffi::{c_char, c_void};
use core::slice::from_raw_parts;
use core::sync::atomic::AtomicU32;

use trimtab::meter::{Collector, Gate, Outcome, Slot};
use trimtab::proxy::{Backends, Board, Lease, Ledger, Peer, Proxy, Request, Route, Stage, Verdict, lane_words};

use crate::decision::or_none;
use crate::message::{quietly, report, trimtab_message};
use crate::meter::{TRIMTAB_METER_ALIGN, TRIMTAB_METER_MAX_SLOTS};
use crate::pointer;
use crate::status::{
    TRIMTAB_ABSENT, TRIMTAB_BAD_SIZE, TRIMTAB_HOLD, TRIMTAB_OK, TRIMTAB_SHED, TRIMTAB_TOO_SMALL, TRIMTAB_UNINITIALISED,
    TRIMTAB_UNKNOWN_VALUE, trimtab_status,
};

/// Room for this many workers is enough for any fleet that the daemon runs behind proxies.
pub const TRIMTAB_PROXY_WORKERS: u32 = 2048;

/// In a request's flags: the proxy has backends of its own, for when the daemon runs no workers.
pub const TRIMTAB_HAS_BACKENDS: u32 = 1;
/// In a request's flags: it goes to the proxy's own backends in any case.
pub const TRIMTAB_OWN_BACKENDS: u32 = 2;
/// In a request's flags: it may be held, but is never shed.
pub const TRIMTAB_NEVER_SHED: u32 = 4;
/// In a request's flags: it keeps its worker from stopping and counts for nothing else, as suits a health check. Where
/// another would be held, it is shed.
pub const TRIMTAB_NOT_DEMAND: u32 = 8;

/// A proxy's meter and its latest orders, at the start of the memory that they were initialised in.
pub struct trimtab_proxy {
    _opaque: [u8; 0],
}

/// One request, which the library fills in. This struct never grows.
#[repr(C)]
pub struct trimtab_request {
    /// When it came.
    pub started_us: u64,
    /// As given at its start.
    pub slot: u32,
    /// As given at its start.
    pub flags: u32,
    /// The library's own.
    pub stage: u32,
    /// The index of its worker, if `port` is not 0.
    pub worker: u32,
    /// Its worker's address in network order: 4 bytes, or 16 for IPv6.
    pub ip: [u8; 16],
    /// Its worker's port, or 0 if it goes to a backend of the proxy's own.
    pub port: u16,
    /// 0 or 1.
    pub is_ipv6: u16,
    /// How many workers were ready when it was passed on, and so how many tries make sense.
    pub ready: u32,
}

/// An HTTP request for the page. Start from `TRIMTAB_SYNC_INIT`.
#[repr(C)]
pub struct trimtab_sync {
    /// `sizeof(trimtab_sync)`.
    pub size: u32,
    /// 1 if the peer is on loopback, and sent no `Forwarded`, `X-Forwarded-For`, `X-Real-IP`, `Via` or `Origin` header.
    pub is_local: u32,
    /// The proxy's steady clock.
    pub now_us: u64,
    /// The secret that the proxy shares with the daemon, if it has one. It is then asked of every peer.
    pub token: *const c_char,
    /// The length of `token`.
    pub token_length: usize,
    /// The value of the request's `Authorization` header.
    pub authorization: *const c_char,
    /// The length of `authorization`.
    pub authorization_length: usize,
    /// The body of a PUT, which holds orders. A GET has none.
    pub body: *const c_char,
    /// The length of `body`.
    pub body_length: usize,
}

/// cbindgen:ignore
#[repr(C)]
struct Header {
    stamp: u32,
    slots: u32,
    routes: u32,
    gate: Gate,
    board: Board,
    books: (Ledger, Collector),
}

/// Marks initialised memory. Its last byte goes up whenever the layout changes.
const STAMP: u32 = u32::from_le_bytes(*b"ttp1");
const OVER: u32 = 0;
const HELD: u32 = 1;
const PASSED: u32 = 2;

// `TRIMTAB_PROXY_BYTES` promises these.
const _: () = assert!(size_of::<Header>() <= 4096 && size_of::<Route>() == 32 && lane_words(1) <= 32);
const _: () = assert!(align_of::<Header>() == TRIMTAB_METER_ALIGN as usize);

fn size(slots: u32, routes: u32) -> Option<usize> {
    let bytes = || {
        let (slots, routes) = (slots as usize, routes as usize);
        size_of::<Header>() + slots * (size_of::<Slot>() + 4 * lane_words(routes)) + routes * size_of::<Route>()
    };
    ((1..=TRIMTAB_METER_MAX_SLOTS).contains(&slots) && routes <= TRIMTAB_PROXY_WORKERS).then(bytes)
}

/// The books are left out, since whoever syncs borrows them mutably.
#[inline(always)]
unsafe fn open<'a>(proxy: *const trimtab_proxy) -> Result<Proxy<'a>, trimtab_status> {
    let header = proxy.cast::<Header>();
    pointer::check(header)?;
    // SAFETY: the caller's memory holds at least the stamp, and `trimtab_proxy_init` saw that the rest follows.
    unsafe {
        if (*header).stamp != STAMP {
            return Err(TRIMTAB_UNINITIALISED);
        }
        let (slot_count, route_count) = ((*header).slots as usize, (*header).routes as usize);
        let slots: &[Slot] = from_raw_parts(header.add(1).cast(), slot_count);
        let lanes: &[AtomicU32] = from_raw_parts(slots.as_ptr_range().end.cast(), slot_count * lane_words(route_count));
        let routes = from_raw_parts(lanes.as_ptr_range().end.cast(), route_count);
        Ok(Proxy { gate: &(*header).gate, slots, board: &(*header).board, routes, lanes })
    }
}

#[inline(always)]
fn described(slot: u32, flags: u32, started_us: u64) -> Result<Request, trimtab_status> {
    let backends = match flags & !(TRIMTAB_NEVER_SHED | TRIMTAB_NOT_DEMAND) {
        0 => Backends::Workers,
        TRIMTAB_HAS_BACKENDS => Backends::Either,
        TRIMTAB_OWN_BACKENDS | 3 => Backends::Own,
        _ => return Err(TRIMTAB_UNKNOWN_VALUE),
    };
    Ok(Request { slot: slot as usize, backends, is_demand: flags & TRIMTAB_NOT_DEMAND == 0, started_us })
}

impl trimtab_request {
    #[inline(always)]
    unsafe fn open<'a>(request: *mut Self) -> Result<(&'a mut Self, Request), trimtab_status> {
        pointer::check(request)?;
        // SAFETY: it is aligned and not null, and the caller vouches for the rest.
        let own = unsafe { &mut *request };
        let request = described(own.slot, own.flags, own.started_us)?;
        Ok((own, request))
    }

    #[inline(always)]
    fn follow(&mut self, verdict: Verdict) -> trimtab_status {
        if let Verdict::Pass(Some(Lease { index, ip, port, is_ipv6, ready })) = verdict {
            (self.worker, self.ip, self.port, self.is_ipv6, self.ready) = (index, ip, port, is_ipv6.into(), ready);
        }
        let (stage, status) = match verdict {
            Verdict::Pass(_) => (PASSED, TRIMTAB_OK),
            Verdict::Hold => (HELD, TRIMTAB_HOLD),
            Verdict::Refuse => (OVER, TRIMTAB_SHED),
        };
        self.stage = stage;
        status
    }
}

#[inline(always)]
fn status_of(call: impl FnOnce() -> Result<trimtab_status, trimtab_status>) -> trimtab_status {
    call().unwrap_or_else(|status| status)
}

/// Makes a proxy in `memory`, which has `TRIMTAB_PROXY_BYTES` and is aligned to `TRIMTAB_METER_ALIGN`.
///
/// Each thread or process needs a slot of its own. `workers` is the room for the daemon's, at most
/// `TRIMTAB_PROXY_WORKERS`. `id` is a random number, by which the daemon tells proxies apart and sees a restart. The
/// memory holds no pointers, so processes may share it. There is nothing to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_proxy_init(
    memory: *mut c_void,
    bytes: usize,
    slots: u32,
    workers: u32,
    id: u64,
    proxy: *mut *mut trimtab_proxy,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and every part of a proxy is ready for use when zeroed.
    quietly(|| unsafe {
        let (header, proxy) = (memory.cast::<Header>(), pointer::out(proxy)?);
        let needed = size(slots, workers).ok_or(TRIMTAB_BAD_SIZE)?;
        pointer::check(header)?;
        if bytes < needed {
            return Err(TRIMTAB_TOO_SMALL.into());
        }
        memory.write_bytes(0, needed);
        ((*header).stamp, (*header).slots, (*header).routes) = (STAMP, slots, workers);
        (*header).books.0 = Ledger::new(id);
        proxy.write(header.cast());
        Ok(())
    })
}

/// Obeys a request's orders, and writes the page to answer it with, which needs `TRIMTAB_PAGE_BYTES`.
///
/// Answer a refusal with its message, and with the status 403 for `TRIMTAB_FORBIDDEN`, 409 for `TRIMTAB_CONFLICT` and
/// 400 for any other. Requests go on meanwhile, but only one caller at a time may sync.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_proxy_sync(
    proxy: *mut trimtab_proxy,
    sync: *const trimtab_sync,
    page: *mut c_char,
    capacity: usize,
    length: *mut usize,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and it has the books to itself.
    unsafe {
        report(message, || {
            let (shared, sync, length) = (open(proxy)?, pointer::given(sync)?, pointer::out(length)?);
            let bytes = |text: *const c_char, length| pointer::slice(text.cast::<u8>(), length);
            let authorization = bytes(sync.authorization, sync.authorization_length)?;
            let access = (Peer { is_local: sync.is_local != 0, authorization }, bytes(sync.token, sync.token_length)?);
            if capacity < 512 + 32 * shared.routes.len() {
                return Err(TRIMTAB_TOO_SMALL.into());
            }
            let (mut room, (ledger, collector)) =
                (pointer::buffer(page.cast(), capacity)?.iter_mut(), &mut (*proxy.cast::<Header>()).books);
            let (free, body) = (room.len(), bytes(sync.body, sync.body_length)?);
            let mut write = |piece: &str| piece.bytes().zip(&mut room).for_each(|(byte, place)| *place = byte);
            shared.sync((ledger, collector), access, body, sync.now_us, &mut write)?;
            length.write(free - room.len());
            Ok(())
        })
    }
}

/// Counts a request, and says what to do with it. `flags` is 0 for one that can only go to the daemon's workers.
///
/// `TRIMTAB_OK`: send it on. `TRIMTAB_HOLD`: call `trimtab_proxy_resume` every few milliseconds. `TRIMTAB_SHED`:
/// answer 503. It never waits, and only the slot's owner may make the calls for this request. Times are microseconds,
/// on a steady clock that all users of the proxy share. With a slot that the proxy lacks, the request goes uncounted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_proxy_start(
    proxy: *mut trimtab_proxy,
    slot: u32,
    flags: u32,
    now_us: u64,
    request: *mut trimtab_request,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    status_of(|| unsafe {
        let (proxy, request, place) = (open(proxy)?, described(slot, flags, now_us)?, pointer::out(request)?);
        let verdict = proxy.admit(request, flags & TRIMTAB_NEVER_SHED == 0);
        let (stage, worker, ip, port, is_ipv6, ready) = Default::default();
        let own = trimtab_request { started_us: now_us, slot, flags, stage, worker, ip, port, is_ipv6, ready };
        Ok(place.write(own).follow(verdict))
    })
}

/// Says what to do now with a request that is held, as `trimtab_proxy_start` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_proxy_resume(
    proxy: *mut trimtab_proxy,
    now_us: u64,
    request: *mut trimtab_request,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    status_of(|| unsafe {
        let (proxy, (own, request)) = (open(proxy)?, trimtab_request::open(request)?);
        (own.stage == HELD).then(|| own.follow(proxy.resume(request, now_us))).ok_or(TRIMTAB_UNKNOWN_VALUE)
    })
}

/// Moves a request that its worker did not take to the next ready one, or returns `TRIMTAB_ABSENT` if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_proxy_retry(
    proxy: *mut trimtab_proxy,
    request: *mut trimtab_request,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    status_of(|| unsafe {
        let (proxy, (own, request)) = (open(proxy)?, trimtab_request::open(request)?);
        let worker = (own.stage == PASSED && own.port != 0).then(|| proxy.retry(request, own.worker)).flatten();
        Ok(own.follow(Verdict::Pass(Some(worker.ok_or(TRIMTAB_ABSENT)?))))
    })
}

/// Ends a request with a `TRIMTAB_OUTCOME_*`. One that was shed or has ended already is left alone.
///
/// Its latency runs until `answered_us`, when the head of its answer came, so that a long stream is not slow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_proxy_finish(
    proxy: *mut trimtab_proxy,
    request: *mut trimtab_request,
    answered_us: u64,
    now_us: u64,
    outcome: u32,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    status_of(|| unsafe {
        let (proxy, (own, request)) = (open(proxy)?, trimtab_request::open(request)?);
        let outcome = Outcome::from_code(outcome).ok_or(TRIMTAB_UNKNOWN_VALUE)?;
        let stage = match core::mem::replace(&mut own.stage, OVER) {
            HELD => Stage::Held,
            PASSED => Stage::Passed((own.port != 0).then_some(own.worker)),
            _ => return Ok(TRIMTAB_OK),
        };
        proxy.finish(request, stage, answered_us, now_us, outcome);
        Ok(TRIMTAB_OK)
    })
}

/// Gives the workers that a request with these flags could try: 0 if it would be held, and `TRIMTAB_NONE` if it
/// would go to a backend of the proxy's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_proxy_ready(
    proxy: *const trimtab_proxy,
    flags: u32,
    now_us: u64,
    workers: *mut i32,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    status_of(|| unsafe {
        pointer::out(workers)?.write(or_none(open(proxy)?.ready(described(0, flags, now_us)?.backends, now_us)));
        Ok(TRIMTAB_OK)
    })
}

/// Takes over the slot of an owner that has died. Its requests end now, and no longer keep their workers from stopping.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_proxy_reclaim(proxy: *mut trimtab_proxy, slot: u32, now_us: u64) -> trimtab_status {
    // SAFETY: the caller's pointer is null or valid.
    status_of(|| unsafe {
        open(proxy)?.reclaim(slot as usize, now_us).map(|_| TRIMTAB_OK).ok_or(TRIMTAB_UNKNOWN_VALUE)
    })
}
