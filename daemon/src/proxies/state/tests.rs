use trimtab_config::spec::{Http, Proxies};

use super::*;

const URL: &str = "http://proxies/trimtab";
const SECOND: Duration = Duration::from_secs(1);

struct Rig {
    state: State,
    began: Instant,
    now: Instant,
}

fn key(port: u16) -> Key {
    (URL.into(), Some(([10, 0, 0, 1], port).into()))
}

fn worker(index: u32) -> Worker {
    Worker { index, address: ([127, 0, 0, 1], 61_000).into() }
}

impl Rig {
    fn new(ports: &[u16], edit: impl FnOnce(&mut Plan)) -> Self {
        let kind = ProxyKind::Sync { max_wait: None, max_held: 1, advertise: None };
        let spec =
            Proxies { urls: vec![Http { url: URL.into(), ..Http::default() }], kind, retire_after: 300 * SECOND };
        let (threshold, is_shadow, ports_) = Default::default();
        let mut plan = Plan {
            spec,
            threshold,
            interval: SECOND,
            poll: SECOND,
            is_shadow,
            knows_fleet: true,
            runs_workers: true,
            ports: ports_,
        };
        edit(&mut plan);
        let (plan, now) = (Arc::new(plan), Instant::now());
        let mut rig = Self { state: State::new(plan.clone(), Some(7)), began: now, now };
        rig.state.configure(plan, now);
        rig.resolve(ports);
        rig
    }

    fn resolve(&mut self, ports: &[u16]) -> usize {
        self.state.resolved(URL, Ok(ports.iter().filter_map(|&port| key(port).1).collect()), self.now).len()
    }

    fn answer(&mut self, port: u16, page: Page, busy: &[(u32, u32)]) -> bool {
        let page = Page { time_us: (self.now - self.began).as_micros() as u64, ..page };
        let (version, detail) =
            (self.state.terms(&key(port)).1, Detail { busy: busy.iter().copied().collect(), ..Detail::default() });
        self.state.answered(&key(port), version, Answer { page, detail }, self.now)
    }

    /// After `seconds`, these proxies answer with their ids and totals. Gives the rate, and whether it is partial.
    fn read(&mut self, seconds: u32, totals: &[(u16, u64, u64)]) -> Option<(f64, bool)> {
        self.now += seconds * SECOND;
        for &(port, id, arrived) in totals {
            self.answer(port, Page { id, arrived, ..Page::default() }, &[]);
        }
        self.state.read(self.now, SECOND / 2, false).0.map(|traffic| (traffic.rate, traffic.is_partial))
    }
}

#[test]
fn totals_add_up_and_neither_a_restart_nor_a_silence_is_a_surge() {
    let mut rig = Rig::new(&[1, 2], |_| {});
    assert_eq!(rig.read(0, &[]), None);
    assert_eq!(rig.read(0, &[(1, 1, 9_000_000), (2, 2, 0)]), Some((0.0, true)));
    assert_eq!(rig.read(2, &[(1, 1, 9_000_020), (2, 2, 60)]), Some((40.0, false)));
    assert_eq!(rig.read(60, &[(1, 1, 9_000_620)]), Some((10.0, true)));
    assert_eq!(rig.read(2, &[(1, 1, 9_000_640), (2, 2, 1920)]), Some((40.0, false)));
    // One restarts with a higher total than it had, and the other with the same id.
    assert_eq!(rig.read(2, &[(1, 1, 5), (2, 3, 50_000)]), Some((0.0, true)));
    assert_eq!(rig.read(2, &[(1, 1, 25), (2, 3, 50_060)]), Some((40.0, false)));
}

#[test]
fn one_proxy_at_two_addresses_counts_once() {
    let mut rig = Rig::new(&[1, 2], |_| {});
    rig.read(0, &[(1, 1, 0), (2, 1, 0)]);
    assert_eq!(rig.read(2, &[(1, 1, 20), (2, 1, 20)]), Some((10.0, false)));
}

#[test]
fn a_silent_proxy_is_retired_and_with_all_silent_there_is_no_reading() {
    let mut rig = Rig::new(&[1, 2], |_| {});
    rig.read(0, &[(1, 1, 0), (2, 2, 0)]);
    assert_eq!(rig.read(299, &[(1, 1, 0)]), Some((0.0, true)));
    assert_eq!(rig.read(2, &[(1, 1, 0)]), Some((0.0, false)));
    let fault = rig.state.read(rig.now, SECOND, false).1.unwrap();
    assert_eq!(fault.summary(), "left out after 5m of silence: 10.0.0.1:2: no answer");
    assert_eq!(rig.read(1000, &[]), None);
}

#[test]
fn an_address_that_a_name_has_lost_counts_until_it_is_idle_or_silent() {
    let mut rig = Rig::new(&[1, 2, 3], |_| {});
    rig.read(0, &[(1, 1, 0), (2, 2, 0), (3, 3, 0)]);
    assert_eq!(rig.state.resolved(URL, Err(Fault::new("no such name")), rig.now).len(), 3);
    assert_eq!(rig.resolve(&[1]), 3);
    assert_eq!(rig.read(2, &[(1, 1, 20), (2, 2, 20)]), Some((20.0, false)));
    assert_eq!(rig.read(2, &[(1, 1, 40), (2, 2, 20)]), Some((10.0, false)));
    assert_eq!(rig.resolve(&[1, 4]), 2);
    assert_eq!(rig.read(2, &[(1, 1, 60)]), Some((10.0, true)));
}

#[test]
fn a_worker_is_drained_once_every_proxy_has_heard_and_finished_or_has_long_been_silent() {
    let mut rig = Rig::new(&[1, 2], |_| {});
    assert!(!rig.state.is_drained(0, rig.now));
    rig.state.route(vec![worker(0), worker(1)], false);
    rig.read(0, &[(1, 0, 0), (2, 0, 0)]);
    assert_eq!([0, 5].map(|index| rig.state.is_drained(index, rig.now)), [false, true]);
    rig.state.route(vec![worker(1)], false);
    rig.answer(1, Page::default(), &[(1, 9)]);
    assert!(!rig.state.is_drained(0, rig.now));
    rig.answer(2, Page::default(), &[(0, 1)]);
    rig.state.failed(&key(2), Silence { fault: Fault::new("refused"), is_closed: true });
    assert_eq!([0, 29, 30].map(|after| rig.state.is_drained(0, rig.now + after * SECOND)), [false, false, true]);
    rig.answer(2, Page::default(), &[]);
    assert!(rig.state.is_drained(0, rig.now));
}

#[test]
fn only_a_workload_that_acts_and_knows_its_fleet_steers_holds_or_wakes() {
    let outcome = |edit: fn(&mut Plan), is_at_zero| {
        let mut rig = Rig::new(&[1], |plan| (plan.runs_workers = false, edit(plan)).1);
        rig.state.follow((0.75, None), is_at_zero);
        let (terms, held) = (rig.state.terms(&key(1)).0, Page { held: 1, ..Page::default() });
        (terms.shed, terms.is_at_zero, rig.answer(1, held, &[]), rig.answer(1, held, &[]))
    };
    assert_eq!(outcome(|_| {}, Some(true)), (0.25, true, true, false));
    assert_eq!(outcome(|_| {}, Some(false)), (0.25, false, false, false));
    assert_eq!(outcome(|_| {}, None), (0.0, false, false, false));
    assert_eq!(outcome(|plan| plan.is_shadow = true, Some(true)), (0.0, false, false, false));
    assert_eq!(outcome(|plan| plan.knows_fleet = false, Some(true)), (0.25, false, false, false));
}

#[test]
fn a_limit_is_shared_out_by_arrivals() {
    let mut rig = Rig::new(&[1, 2, 3], |_| {});
    rig.state.route(vec![worker(0)], false);
    rig.state.follow((1.0, Some(40)), None);
    rig.read(0, &[(1, 1, 0), (2, 2, 0), (3, 3, 0)]);
    rig.read(1, &[(1, 1, 75), (2, 2, 25), (3, 3, 0)]);
    assert_eq!([1, 2, 3].map(|port| rig.state.terms(&key(port)).0.limit), [30, 10, 1].map(Some));
}

#[test]
fn a_check_has_no_reading_until_a_second_page() {
    let mut rig = Rig::new(&[1], |_| {});
    let rates = [100, 130].map(|arrived| {
        rig.now += SECOND;
        rig.answer(1, Page { arrived, ..Page::default() }, &[]);
        rig.state.read(rig.now, Duration::ZERO, false).0.map(|traffic| traffic.rate)
    });
    assert_eq!(rates, [None, Some(30.0)]);
}
