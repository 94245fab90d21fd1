//! The tasks around turns, with a pretend outside. Time is paused, and jumps to whatever is waited for next.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep};
use trimtabd::fault::Fault;
use trimtabd::fleet::Fleet;
use trimtabd::holds::Order;
use trimtabd::io::clock::Now;
use trimtabd::sources::{Answer, Round, Source};
use trimtabd::stores::{Record, Recorded, Saved, Store};
use trimtabd::targets::Target;
use trimtabd::workload::{Definition, Registry, StatusMap, TargetKind};

use super::spec;

const FOR_EVER_MS: u64 = 1 << 40;

thread_local!(static ORIGIN: Instant = Instant::now());

fn now() -> Now {
    let steady_ms = ORIGIN.with(Instant::elapsed).as_millis() as i64;
    Now { steady_ms, unix_ms: 1_800_000_000_000 + steady_ms }
}

async fn pass(ms: u64) {
    sleep(Duration::from_millis(ms)).await;
}

#[derive(Default)]
struct Facts {
    jobs: f64,
    count: u32,
    read_ms: u64,
    record_ms: u64,
    scale_ms: u64,
    panics: bool,
    /// What has ended, and when.
    events: Vec<(&'static str, i64)>,
}

/// One workload's source, target and store.
#[derive(Clone)]
struct Outside(Arc<Mutex<Facts>>);

impl Outside {
    fn new(facts: Facts) -> Self {
        Self(Arc::new(Mutex::new(Facts { jobs: 80.0, count: 1, ..facts })))
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.lock().unwrap()
    }

    async fn take(&self, event: &'static str, time_ms: fn(&Facts) -> u64) {
        let time_ms = time_ms(&self.facts());
        if time_ms > 0 {
            pass(time_ms).await;
        }
        self.facts().events.push((event, now().steady_ms));
    }

    fn times(&self, wanted: &str) -> Vec<i64> {
        self.facts().events.iter().filter(|(event, _)| *event == wanted).map(|&(_, t_ms)| t_ms).collect()
    }

    fn apply(&self, registry: &mut Registry, name: &str, policy: &str) {
        registry.apply(vec![self.define(name, policy)]);
    }

    fn define(&self, name: &str, policy: &str) -> (Definition, Box<dyn Store>) {
        let definition = Definition {
            proxies: None,
            name: name.into(),
            spec: spec("act", policy).into(),
            sources: vec![(vec!["jobs".into()], Box::new(self.clone()))],
            target: TargetKind::External(Box::new(self.clone())),
        };
        (definition, Box::new(self.clone()))
    }
}

impl Source for Outside {
    fn read<'a>(&'a mut self, _: &'a Round) -> BoxFuture<'a, Vec<Answer>> {
        Box::pin(async {
            self.take("read", |facts| facts.read_ms).await;
            let panics = self.facts().panics;
            assert!(!panics, "the source was told to");
            vec![Ok(self.facts().jobs).into()]
        })
    }
}

impl Target for Outside {
    fn observe<'a>(&'a mut self, _: &'a Round) -> BoxFuture<'a, Result<Fleet, Fault>> {
        let count = self.facts().count;
        Box::pin(async move { Ok(Fleet::new(count, count)) })
    }

    fn scale(&mut self, replicas: u32) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(async move {
            self.take("scale", |facts| facts.scale_ms).await;
            self.facts().count = replicas;
            Ok(())
        })
    }
}

impl Store for Outside {
    fn load(&mut self) -> BoxFuture<'_, Result<Option<Saved>, Fault>> {
        Box::pin(async { Ok(None) })
    }

    fn record(&mut self, _: Record) -> BoxFuture<'_, Recorded> {
        Box::pin(self.take("record", |facts| facts.record_ms).map(|()| Ok(()).into()))
    }

    fn close(&mut self, _: Record) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(self.take("close", |_| 0).map(Ok))
    }
}

/// A registry with the one workload `w`, at time 0.
fn start(facts: Facts) -> (Registry, Outside) {
    assert_eq!(now().steady_ms, 0);
    let (mut registry, outside) = (Registry::new(StatusMap::default(), now, false), Outside::new(facts));
    outside.apply(&mut registry, "w", "");
    (registry, outside)
}

#[tokio::test(start_paused = true)]
async fn a_decision_is_recorded_before_it_is_carried_out() {
    let (_registry, outside) = start(Facts { read_ms: 100, record_ms: 700, scale_ms: 50, ..Facts::default() });
    pass(1000).await;
    assert_eq!(outside.facts().events, [("read", 100), ("record", 800), ("scale", 850)]);
}

#[tokio::test(start_paused = true)]
async fn a_late_turn_leaves_out_those_that_it_missed_and_keeps_the_phase() {
    let (registry, outside) = start(Facts { scale_ms: 40_000, ..Facts::default() });
    pass(76_000).await;
    assert_eq!(outside.times("read"), [0, 45_000, 60_000, 75_000]);
    let status = registry.statuses.get("w").unwrap();
    let counters = &status.lock().unwrap().counters;
    assert_eq!((counters.turns, counters.late), (4, 1));
}

#[tokio::test(start_paused = true)]
async fn what_hangs_or_panics_touches_no_other_workload_and_a_reload_starts_it_again() {
    let (mut registry, sound) = start(Facts::default());
    let hung = Outside::new(Facts { read_ms: FOR_EVER_MS, ..Facts::default() });
    let broken = Outside::new(Facts { panics: true, ..Facts::default() });
    registry.apply(vec![hung.define("hung", ""), broken.define("broken", "")]);
    pass(3_599_000).await;
    assert_eq!([&sound, &hung, &broken].map(|outside| outside.times("record").len()), [240, 0, 0]);
    broken.facts().panics = false;
    broken.apply(&mut registry, "broken", "");
    pass(1).await;
    assert_eq!(broken.facts().count, 8);
}

#[tokio::test(start_paused = true)]
async fn an_edit_wakes_a_turn_and_the_same_spec_does_not() {
    let (mut registry, outside) = start(Facts::default());
    pass(4000).await;
    outside.apply(&mut registry, "w", "");
    pass(3000).await;
    outside.apply(&mut registry, "w", "min: 20");
    pass(20_000).await;
    assert_eq!((outside.times("read"), outside.times("scale")), (vec![0, 7000, 22_000], vec![0, 7000]));
}

#[tokio::test(start_paused = true)]
async fn an_edit_does_not_wait_for_a_source_that_hangs() {
    let (mut registry, outside) = start(Facts { read_ms: FOR_EVER_MS, ..Facts::default() });
    pass(60_000).await;
    outside.facts().read_ms = 0;
    outside.apply(&mut registry, "w", "min: 2");
    pass(1).await;
    assert_eq!(outside.times("scale"), [60_000]);
}

#[tokio::test(start_paused = true)]
async fn reloads_that_come_faster_than_a_slow_source_starve_no_turn() {
    let (mut registry, outside) = start(Facts { read_ms: 5000, ..Facts::default() });
    for _ in 0..40 {
        pass(1000).await;
        outside.apply(&mut registry, "w", "");
    }
    assert_eq!(outside.times("record"), [5000, 20_000, 35_000]);
}

#[tokio::test(start_paused = true)]
async fn nor_do_edits_that_each_change_something() {
    let (mut registry, outside) = start(Facts { read_ms: 4500, ..Facts::default() });
    for min in 1..=40 {
        pass(1000).await;
        outside.apply(&mut registry, "w", &format!("min: {min}"));
    }
    let records = outside.times("record");
    assert!(records.len() >= 7 && outside.facts().count >= 30, "{records:?}");
}

#[tokio::test(start_paused = true)]
async fn edits_that_keep_coming_do_not_put_off_the_last_of_many_workloads() {
    let (mut registry, last) = start(Facts::default());
    for min in 1..=20 {
        let (others, policy) = (Outside::new(Facts::default()), format!("min: {min}"));
        let others = (0..200).map(|number| others.define(&number.to_string(), ""));
        registry.apply(others.chain([last.define("last", &policy)]).collect());
        registry.retain(|name| name != "w");
        pass(1000).await;
    }
    assert!(last.times("record").len() >= 4, "{:?}", last.times("record"));
}

#[tokio::test(start_paused = true)]
async fn an_edit_waits_for_an_action_and_the_latest_is_taken() {
    let (mut registry, outside) = start(Facts { scale_ms: 3000, ..Facts::default() });
    for policy in ["min: 20", "min: 30", "min: 30"] {
        pass(500).await;
        outside.apply(&mut registry, "w", policy);
    }
    pass(10_000).await;
    assert_eq!((outside.times("scale"), outside.times("read")), (vec![3000, 6000], vec![0, 3000]));
    assert_eq!(outside.facts().count, 30);
}

#[tokio::test(start_paused = true)]
async fn a_demand_wakes_a_turn_and_a_flood_of_them_only_a_few() {
    let (mut registry, outside) = start(Facts::default());
    outside.apply(&mut registry, "w", "");
    pass(2000).await;
    outside.facts().jobs = 200.0;
    // Each change of the order is a demand, though this one holds nothing.
    for order in [Some(Order::default()), None].into_iter().cycle().take(250) {
        registry.holds.set("w", order);
        pass(1).await;
    }
    pass(14_000).await;
    assert_eq!(
        (outside.times("read"), outside.times("scale")),
        (vec![0, 2000, 2100, 2200, 2300, 15_000], vec![0, 2000])
    );
}

#[tokio::test(start_paused = true)]
async fn stopping_waits_for_no_read_and_five_seconds_for_an_action() {
    let (mut registry, reading) = start(Facts { read_ms: FOR_EVER_MS, ..Facts::default() });
    let [slow, hung] = [4000, FOR_EVER_MS].map(|scale_ms| Outside::new(Facts { scale_ms, ..Facts::default() }));
    registry.apply(vec![slow.define("slow", ""), hung.define("hung", "")]);
    pass(1000).await;
    registry.stop().await;
    assert_eq!([&reading, &slow, &hung].map(|outside| outside.times("close")[0]), [1000, 4000, 6000]);
    assert_eq!([&slow, &hung].map(|outside| outside.facts().count), [8, 1]);
}

#[tokio::test(start_paused = true)]
async fn one_that_is_removed_and_added_again_waits_for_its_earlier_self() {
    let (mut registry, earlier) = start(Facts { scale_ms: 3000, ..Facts::default() });
    pass(1000).await;
    registry.retain(|_| false);
    let later = Outside::new(Facts::default());
    later.apply(&mut registry, "w", "");
    pass(5000).await;
    assert_eq!((earlier.times("close"), later.times("read")), (vec![3000], vec![3000]));
}

#[tokio::test(start_paused = true)]
async fn many_workloads_are_spread_over_the_interval() {
    let (mut registry, outside) = start(Facts { record_ms: FOR_EVER_MS, ..Facts::default() });
    registry.apply((0..999).map(|number| outside.define(&number.to_string(), "")).collect());
    pass(14_999).await;
    let reads = outside.times("read");
    let busiest_second = (0..15).map(|second| reads.iter().filter(|&t_ms| t_ms / 1000 == second).count()).max();
    assert_eq!((reads.len(), busiest_second), (1000, Some(81)));
}
