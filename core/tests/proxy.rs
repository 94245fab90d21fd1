//! A proxy that obeys, driven by the orders that a daemon would write.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use trimtab::meter::{Collector, Gate, Outcome, Slot};
use trimtab::proxy::{
    Backends, Board, Lease, Ledger, Orders, Page, Peer, Proxy, Request, Route, Stage, Terms, Verdict, Worker,
    lane_words,
};
use trimtab::{Error, ErrorKind};

const SECOND: u64 = 1_000_000;
const LOCAL: Peer = Peer { is_local: true, authorization: b"" };

struct Rig {
    proxy: Proxy<'static>,
    books: Mutex<(Ledger, Collector)>,
}

fn many<T: Default>(count: usize) -> &'static [T] {
    Vec::from_iter((0..count).map(|_| T::default())).leak()
}

fn terms() -> Terms {
    Terms { sender: Some(1), valid_ms: 10_000, ..Terms::default() }
}

fn workers(indices: &[u32]) -> Vec<Worker> {
    let address = |index| if index == 3 { "[fe80::1:0]:9" } else { "10.0.0.255:65535" }.parse().unwrap();
    indices.iter().map(|&index| Worker { index, address: address(index) }).collect()
}

fn request(started_us: u64) -> Request {
    Request { slot: 1, backends: Backends::Workers, is_demand: true, started_us }
}

fn index(verdict: Verdict) -> u32 {
    let Verdict::Pass(Some(worker)) = verdict else { panic!("{verdict:?}") };
    worker.index
}

impl Rig {
    fn new() -> Self {
        let (gate, board, slots, routes) =
            (&many::<Gate>(1)[0], &many::<Board>(1)[0], many::<Slot>(2), many::<Route>(4));
        let proxy = Proxy { gate, slots, board, routes, lanes: many::<AtomicU32>(2 * lane_words(4)) };
        Self { proxy, books: (Ledger::new(77), Collector::new()).into() }
    }

    fn send(&self, access: (Peer, &[u8]), orders: &str, now_us: u64) -> Result<(Page, Vec<(u32, u32)>), Error> {
        let (mut text, mut busy, (ledger, collector)) = (String::new(), Vec::new(), &mut *self.books.lock().unwrap());
        self.proxy.sync((ledger, collector), access, orders.as_bytes(), now_us, &mut |piece| text.push_str(piece))?;
        Ok((Page::read(text.as_bytes(), &mut |index, requests| busy.push((index, requests))).unwrap(), busy))
    }

    fn order(&self, terms: Terms, indices: Option<&[u32]>, now_us: u64) -> (Page, Vec<(u32, u32)>) {
        let orders = Orders { terms, workers: indices.map(workers).as_deref() }.to_string();
        self.send((LOCAL, b""), &orders, now_us).unwrap()
    }
}

#[test]
fn the_page_has_running_totals_and_a_stream_is_not_slow() {
    let (rig, terms) = (Rig::new(), Terms { threshold_us: Some(250_000), ..terms() });
    rig.order(terms, Some(&[2]), 0);
    for (answered_us, outcome) in [(250_000, Outcome::Served), (250_001, Outcome::Served), (1, Outcome::Failed)] {
        let stage = Stage::Passed(Some(index(rig.proxy.admit(request(0), true))));
        rig.proxy.finish(request(0), stage, answered_us, 1_024_000, outcome);
    }
    index(rig.proxy.admit(request(1_024_000), true));
    index(rig.proxy.admit(Request { is_demand: false, ..request(1_024_000) }, true));
    let (id, time_us, busy_us, threshold_us) = (77, 2_048_000, 4_096_000, terms.threshold_us);
    let page =
        Page { id, time_us, arrived: 4, served: 2, slow: 2, busy_us, in_flight: 1, threshold_us, ..Page::default() };
    for _ in 0..2 {
        assert_eq!(rig.send((LOCAL, b""), "", time_us), Ok((page, vec![(2, 2)])));
    }
    assert_eq!(rig.proxy.reclaim(1, time_us), Some(1));
    assert_eq!(rig.order(terms, Some(&[]), time_us), (Page { in_flight: 0, ..page }, vec![]));
}

#[test]
fn requests_are_held_up_to_a_cap_and_a_deadline() {
    let (rig, terms) = (Rig::new(), Terms { max_held: 2, max_wait_ms: 5000, ..terms() });
    rig.order(terms, Some(&[]), 0);
    let verdicts = [0, SECOND, SECOND].map(|now_us| rig.proxy.admit(request(now_us), true));
    assert_eq!(verdicts, [Verdict::Hold, Verdict::Hold, Verdict::Refuse]);
    assert_eq!(
        [0, SECOND].map(|began_us| rig.proxy.resume(request(began_us), 5 * SECOND)),
        [Verdict::Refuse, Verdict::Hold]
    );
    let page = rig.order(terms, Some(&[3]), 5 * SECOND).0;
    assert_eq!((page.held, page.in_flight, page.refused, page.slow), (1, 1, 2, 2));
    let Verdict::Pass(Some(lease)) = rig.proxy.resume(request(SECOND), 5 * SECOND) else { panic!() };
    assert_eq!((lease.address(), lease.ready), (workers(&[3])[0].address, 1));
    assert_eq!(rig.order(terms, Some(&[3]), 6 * SECOND).0.held, 0);
}

#[test]
fn once_the_daemon_is_quiet_everything_is_admitted_and_the_workers_stay() {
    let rig = Rig::new();
    let verdicts = |now_us| {
        [Backends::Workers, Backends::Either, Backends::Own]
            .map(|backends| rig.proxy.admit(Request { backends, ..request(now_us) }, true))
    };
    let ip = (0x0a00_00ffu128 << 96).to_be_bytes();
    let (own, worker) =
        (Verdict::Pass(None), Verdict::Pass(Some(Lease { index: 1, ip, port: 65535, is_ipv6: false, ready: 1 })));
    assert_eq!(verdicts(0), [Verdict::Hold, own, own]);
    rig.order(Terms { is_at_zero: true, ..terms() }, None, 0);
    assert_eq!((verdicts(9 * SECOND), verdicts(11 * SECOND)), ([Verdict::Hold; 3], [Verdict::Hold, own, own]));
    rig.order(Terms { shed: 1.0, limit: Some(0), ..terms() }, Some(&[1]), 20 * SECOND);
    assert_eq!((verdicts(29 * SECOND), verdicts(31 * SECOND)), ([Verdict::Refuse; 3], [worker, worker, own]));
    assert_eq!(rig.proxy.admit(request(29 * SECOND), false), worker);
}

#[test]
fn the_least_busy_worker_is_chosen_and_tries_go_round_them_all() {
    let rig = Rig::new();
    rig.order(terms(), Some(&[3, 0, 2]), 0);
    assert_eq!([(); 6].map(|()| index(rig.proxy.admit(request(0), true))), [3, 0, 2, 3, 0, 2]);
    rig.proxy.finish(request(0), Stage::Passed(Some(0)), 0, 0, Outcome::Served);
    let mut tried = index(rig.proxy.admit(request(0), true));
    assert_eq!([(); 4].map(|()| (tried, tried = rig.proxy.retry(request(0), tried).unwrap().index).0), [0, 2, 3, 0]);
    assert_eq!(rig.order(terms(), Some(&[]), 0).1, [(0, 1), (2, 3), (3, 2)]);
    assert_eq!(rig.proxy.retry(request(0), tried), None);
}

#[test]
fn a_request_with_no_slot_is_routed_and_the_page_says_that_it_lacks_some() {
    let rig = Rig::new();
    rig.order(terms(), Some(&[2]), 0);
    assert_eq!(index(rig.proxy.admit(Request { slot: usize::MAX, ..request(0) }, true)), 2);
    assert_eq!([9, 11].map(|seconds| rig.order(terms(), None, seconds * SECOND).0.is_partial), [true, false]);
}

#[test]
fn only_a_local_peer_or_the_token_may_sync() {
    let may = |is_local, authorization: &str, token: &str| {
        let peer = Peer { is_local, authorization: authorization.as_bytes() };
        Rig::new()
            .send((peer, token.as_bytes()), "", 0)
            .map_err(|error| assert_eq!(error.kind(), ErrorKind::Forbidden))
            .is_ok()
    };
    assert!(may(true, "", "") && may(true, "Bearer x", "") && may(false, "Bearer secret", "secret"));
    assert!(!may(false, "", "") && !may(false, "Bearer ", ""));
    for wrong in ["", "Bearer ", "Bearer secre", "Bearer secrets", "Bearer Secret", "Basic  secret", "secret"] {
        assert!(!may(true, wrong, "secret"), "{wrong}");
    }
}

#[test]
fn orders_that_are_refused_change_nothing_and_a_watcher_sets_at_most_the_threshold() {
    let rig = Rig::new();
    rig.order(terms(), Some(&[2]), 0);
    let text = |lines: &str| format!("trimtab-orders 1\nsender 1\nvalid_ms 9\nshed_ppm 1000000\n{lines}end\n");
    let cases = [
        ("GET / HTTP/1.1".into(), ErrorKind::Corrupt),
        (text("").replace("orders 1", "orders 2"), ErrorKind::TooNew),
        (text("").replace("end\n", ""), ErrorKind::Truncated),
        (text("sender 2\n"), ErrorKind::Conflict),
        (text("limit -1\n"), ErrorKind::Corrupt),
        (text("workers 2\nworker 0 1.2.3.4 5\n"), ErrorKind::Corrupt),
        (text("workers 1\nworker 0 1.2.3.256 5\n"), ErrorKind::Corrupt),
        (text("workers 1\nworker 0 1.2.3.4 0\n"), ErrorKind::Corrupt),
        (text("workers 1\nworker 4 1.2.3.4 5\n"), ErrorKind::TooSmall),
    ];
    for (orders, kind) in cases {
        assert_eq!(rig.send((LOCAL, b""), &orders, SECOND).unwrap_err().kind(), kind, "{orders}");
    }
    let watcher = Terms { threshold_us: Some(5), shed: 1.0, ..Terms::default() };
    assert_eq!([1, 11].map(|at| rig.order(watcher, Some(&[]), at * SECOND).0.threshold_us), [None, Some(5)]);
    assert_eq!(index(rig.proxy.admit(request(SECOND), true)), 2);
    rig.send((LOCAL, b""), &text("sender 2\nnew_line 1\n").replace('\n', "\r\n"), 11 * SECOND).unwrap();
    assert_eq!(rig.proxy.admit(request(11 * SECOND), true), Verdict::Refuse);
}

#[test]
fn no_request_reaches_a_worker_that_a_page_has_shown_to_be_drained() {
    let (rig, is_over) = (Rig::new(), AtomicBool::new(false));
    let is_stopped = [false, true].map(AtomicBool::new);
    rig.order(terms(), Some(&[0]), 0);
    std::thread::scope(|scope| {
        let client = scope.spawn(|| {
            while !is_over.load(SeqCst) {
                let index = index(rig.proxy.admit(request(0), true));
                assert!(!is_stopped[index as usize].load(SeqCst));
                rig.proxy.finish(request(0), Stage::Passed(Some(index)), 0, 0, Outcome::Served);
            }
        });
        for (new, old) in [(1, 0), (0, 1)].into_iter().cycle().take(2000) {
            is_stopped[new as usize].store(false, SeqCst);
            while !client.is_finished() && rig.order(terms(), Some(&[new]), 0).1.iter().any(|&(index, _)| index == old)
            {
            }
            is_stopped[old as usize].store(true, SeqCst);
        }
        is_over.store(true, SeqCst);
    });
}
