//! A shadow beside a real fleet, against the same policy acting on that fleet. The real fleet here shares no code with
//! the model: it serves a queue of batches second by second, its start-ups vary, and its steps come a little late.
#![cfg(all(feature = "shadow", feature = "full"))]

use std::collections::VecDeque;
use std::f64::consts::TAU;

use trimtab::sim::Shadow;
use trimtab::{Controller, Decision, Inline, Observation, Policy, Reading, Resume, Setting, log, set};

const DAY_S: usize = 86_400;
const INTERVAL_S: usize = 15;
const CAPACITY: f64 = 10.0;
const LOSS: f64 = 0.001;
/// The `max_wait_s` of a queue that drops nothing.
const PATIENT: usize = usize::MAX;
const DURATION_S: f64 = 0.5;
const START_UNIX_MS: i64 = 1_800_000_000_000;

type Subject = Controller<Inline<1024>>;

fn controller(rule: &[Setting]) -> Subject {
    let settings = [&[set::max(200), set::startup(60_000)], rule].concat();
    Controller::with_memory(&Policy::new(&settings).unwrap(), Inline::default()).unwrap()
}

fn auto(max_wait_ms: u32) -> Vec<Setting<'static>> {
    let metrics = [set::auto(), set::rate("rate"), set::backlog("backlog")];
    [&metrics[..], &[set::capacity(CAPACITY), set::max_wait(max_wait_ms), set::loss(LOSS)]].concat()
}

fn queue(arrivals: Setting<'static>) -> Vec<Setting<'static>> {
    vec![set::queue(), arrivals, set::backlog("backlog"), set::capacity(CAPACITY), set::drain(30_000)]
}

fn concurrency() -> Vec<Setting<'static>> {
    let slots = [set::per_replica(3.5), set::limit(CAPACITY * DURATION_S), set::concurrency_duration(500)];
    [&[set::concurrency(), set::metric("in_flight")], &slots[..]].concat()
}

fn target(metric: &'static str, value: f64) -> Vec<Setting<'static>> {
    vec![set::target(), set::metric(metric), set::value(value)]
}

/// Arrivals a second in each interval: a daily wave that needs 10 to 30 replicas, with slow noise and a few bursts.
fn demand(seed: u64, days: usize) -> Vec<f64> {
    let (mut random, mut noise, mut burst) = (fastrand::Rng::with_seed(seed), 0.0, 0.0);
    let rate = |step: usize| {
        noise = 0.95 * noise + 0.06 * (random.f64() - 0.5);
        burst = 0.9 * burst + if random.f64() < 0.001 { 0.5 * random.f64() } else { 0.0 };
        (200.0 - 100.0 * (TAU * (step * INTERVAL_S) as f64 / DAY_S as f64).cos()) * (1.0 + noise + burst)
    };
    (0..days * DAY_S / INTERVAL_S).map(rate).collect()
}

#[derive(Clone, Copy, Debug, Default)]
struct Bill {
    replica_seconds: f64,
    offered: f64,
    lost: f64,
}

struct Real {
    random: fastrand::Rng,
    max_wait_s: usize,
    now_s: usize,
    /// When each replica is ready, oldest first.
    replicas: Vec<usize>,
    /// When work arrived, and how much of it is left.
    waiting: VecDeque<(usize, f64)>,
    backlog: f64,
    /// For the latest intervals, newest first: arrivals and work served a second, and the mean of the utilization.
    rates: VecDeque<[f64; 3]>,
    bill: Bill,
}

impl Real {
    fn new(count: usize, max_wait_s: usize) -> Self {
        let (random, waiting, rates) = (fastrand::Rng::with_seed(7), VecDeque::new(), VecDeque::new());
        Self {
            random,
            max_wait_s,
            now_s: 0,
            replicas: vec![0; count],
            waiting,
            backlog: 0.0,
            rates,
            bill: Bill::default(),
        }
    }

    fn ready(&self) -> usize {
        self.replicas.iter().rposition(|&ready_s| ready_s <= self.now_s).map_or(0, |last| last + 1)
    }

    fn run_interval(&mut self, rate: f64) {
        let (mut served, mut busy) = (0.0, 0.0);
        for _ in 0..INTERVAL_S {
            self.waiting.push_back((self.now_s, rate));
            let full = CAPACITY * self.ready() as f64;
            let (mut free, mut lost) = (full, 0.0);
            while let Some((arrived_s, left)) = self.waiting.front_mut() {
                let done = left.min(free);
                (*left, free) = (*left - done, free - done);
                if *left > 0.0 && self.now_s - *arrived_s < self.max_wait_s {
                    break;
                }
                lost += *left;
                self.waiting.pop_front();
            }
            self.backlog = if self.waiting.is_empty() { 0.0 } else { (self.backlog + rate - full - lost).max(0.0) };
            (served, busy) = (served + full - free, busy + 1.0 - free / full);
            self.bill.replica_seconds += self.replicas.len() as f64;
            (self.bill.offered, self.bill.lost) = (self.bill.offered + rate, self.bill.lost + lost);
            self.now_s += 1;
        }
        self.rates.push_front([rate, served / INTERVAL_S as f64, busy / INTERVAL_S as f64]);
        self.rates.truncate(5);
    }

    fn reading(&self, metric: &str, t_ms: i64) -> Reading<'static> {
        let [rate, served, busy] = self.rates[0];
        Reading::value(match metric {
            "rate" => rate,
            "served" => served,
            "backlog" => self.backlog,
            "in_flight" => served * DURATION_S + self.backlog,
            "rate_each" => rate / self.ready() as f64,
            "slow" => rate * f64::from(self.backlog > served),
            "cpu" => busy,
            "low_cpu" => 0.4 * busy,
            "percent" => 100.0 * busy,
            "late_cpu" => {
                let age = self.rates.len() - 1;
                return Reading::value(self.rates[age][2]).taken_at(t_ms - (1000 * INTERVAL_S * age) as i64);
            }
            _ => unreachable!("{metric}"),
        })
    }

    /// Runs an interval for each of `rates`, and requests the count that `decide` gives, if any.
    fn run(&mut self, metrics: &[String], rates: &[f64], mut decide: impl FnMut(&Observation) -> Option<u32>) -> Bill {
        self.bill = Bill::default();
        for &rate in rates {
            self.run_interval(rate);
            let t_ms = 1000 * self.now_s as i64 + self.random.i64(0..50);
            let readings: Vec<_> = metrics.iter().map(|metric| self.reading(metric, t_ms)).collect();
            let mut seen = Observation::new(t_ms, self.replicas.len() as u32, &readings).ready(self.ready() as u32);
            seen.unix_ms = Some(START_UNIX_MS + t_ms);
            if let Some(count) = decide(&seen) {
                self.replicas.resize(count as usize, self.now_s + self.random.usize(55..=65));
            }
        }
        self.bill
    }

    fn obey(&mut self, controller: &mut Subject, rates: &[f64]) -> Bill {
        self.run(&names(controller), rates, |seen| Some(controller.step(seen).unwrap().desired))
    }

    fn beside(&mut self, controller: &mut Subject, shadow: &mut Shadow, rates: &[f64]) -> Bill {
        self.run(&names(controller), rates, |real| {
            let _ = step(controller, shadow, real);
            None
        })
    }
}

fn names(controller: &Subject) -> Vec<String> {
    controller.metrics().map(String::from).collect()
}

fn step(controller: &mut Subject, shadow: &mut Shadow, real: &Observation) -> Decision {
    let decision = controller.step(&shadow.observe(real, &mut [Reading::MISSING; 3]).unwrap()).unwrap();
    shadow.apply(&decision);
    decision
}

fn assert_near(what: &str, found: f64, wanted: f64, share: f64) {
    println!("{what}: {:+.1}%", 100.0 * (found / wanted - 1.0));
    assert!((found / wanted - 1.0).abs() <= share, "{what}: {found} against {wanted}");
}

/// A week in shadow beside each of `fleets`, then a day in charge, against eight days in charge.
fn promote(name: &str, rule: &[Setting], max_wait_s: usize, fleets: &[usize]) {
    for seed in 0..2 {
        let rates = demand(seed, 8);
        let (week, day) = rates.split_at(7 * DAY_S / INTERVAL_S);
        let (mut live, mut fleet) = (controller(rule), Real::new(20, max_wait_s));
        let (true_week, true_day) = (fleet.obey(&mut live, week), fleet.obey(&mut live, day));
        for &count in fleets {
            let (mut promoted, mut fleet) = (controller(rule), Real::new(count, max_wait_s));
            let mut shadow = Shadow::new(&promoted);
            let ran = fleet.beside(&mut promoted, &mut shadow, week);
            let (case, summary) = (format!("{name} beside {count}, seed {seed}"), shadow.summary());
            assert_eq!((shadow.unmodelled().count(), shadow.saturated_seconds() < 0.01 * shadow.seconds()), (0, true));
            assert_near(&format!("{case}: reported cost"), summary.replica_seconds, true_week.replica_seconds, 0.1);
            assert!((shadow.real_replica_seconds() / ran.replica_seconds - 1.0).abs() < 0.001);

            if max_wait_s == PATIENT {
                // Days of work that a short fleet left waiting would swamp the comparison.
                (fleet.backlog, fleet.waiting) = (0.0, VecDeque::new());
            }
            promoted.forget_fleet();
            let bill = fleet.obey(&mut promoted, day);
            assert_near(&format!("{case}: cost once promoted"), bill.replica_seconds, true_day.replica_seconds, 0.1);
            if max_wait_s != PATIENT {
                let reported = summary.lost / summary.offered;
                let [live_week, after, live_day] = [true_week, bill, true_day].map(|bill| bill.lost / bill.offered);
                println!("{case}: loss reported {reported:.5} for {live_week:.5}, then {after:.5} for {live_day:.5}");
                assert!((reported - live_week).abs() < LOSS / 2.0 && after < live_day + LOSS, "{case}");
            }
        }
    }
}

#[test]
fn auto_is_promoted_as_if_it_had_been_live() {
    promote("auto", &auto(10_000), 10, &[100, 12]);
}

#[test]
fn auto_with_deadlines_is_promoted_as_if_it_had_been_live() {
    promote("auto, 10 min", &auto(600_000), 600, &[100, 12]);
}

#[test]
fn queues_are_promoted_as_if_they_had_been_live() {
    promote("queue", &queue(set::rate("rate")), PATIENT, &[100, 12]);
    promote("queue by served", &queue(set::served("served")), PATIENT, &[100, 12]);
    promote("concurrency", &concurrency(), PATIENT, &[100, 12]);
}

#[test]
fn per_replica_rules_are_promoted_as_if_they_had_been_live() {
    promote("target", &target("rate_each", 7.0), PATIENT, &[100, 12]);
    // A utilization that is pinned at 1 hides the load, so here no real fleet is short.
    promote("target, late", &target("late_cpu", 0.6), PATIENT, &[100, 45]);
    let hpa = [set::kubernetes_version("1.37"), set::hpa(), set::metric("cpu"), set::hpa_source("Resource")];
    promote("hpa", &[&hpa[..], &[set::hpa_utilization(60)]].concat(), PATIENT, &[100, 45]);
}

#[test]
fn slo_is_not_promoted_with_a_capacity_that_only_the_model_showed() {
    for gauge in [set::in_flight("in_flight"), set::slo_utilization("low_cpu"), set::slo_utilization("cpu")] {
        let rule = slo(gauge);
        let rates = demand(0, 4);
        let (days, day) = rates.split_at(3 * DAY_S / INTERVAL_S + DAY_S / 2 / INTERVAL_S);
        let (hour, rest) = day.split_at(3600 / INTERVAL_S);
        let (mut subject, mut fleet) = (controller(&rule), Real::new(60, 10));
        let mut shadow = Shadow::new(&subject);
        fleet.beside(&mut subject, &mut shadow, days);
        subject.forget_fleet();
        let (first, later) = (fleet.obey(&mut subject, hour), fleet.obey(&mut subject, rest));
        assert_eq!(first.lost, 0.0);
        assert!(first.replica_seconds <= 60.0 * 3600.0);
        assert!(later.lost < 0.01 * later.offered && later.replica_seconds < 2.0 * later.offered / CAPACITY);
    }
}

fn slo(gauge: Setting<'static>) -> [Setting<'static>; 5] {
    [set::slo(), set::rate("rate"), set::slow("slow"), gauge, set::budget(0.01)]
}

/// A shadow of `rule` after `rates`, beside `count` replicas.
fn shadowed(rule: &[Setting], count: usize, rates: &[f64]) -> Shadow {
    let mut subject = controller(rule);
    let mut shadow = Shadow::new(&subject);
    Real::new(count, 10).beside(&mut subject, &mut shadow, rates);
    shadow
}

#[test]
fn the_true_cost_is_within_the_bounds_where_the_policy_does_not_say_what_a_replica_serves() {
    for rule in &["low_cpu", "cpu"].map(|gauge| slo(set::slo_utilization(gauge))) {
        for (seed, count) in [(0, 50), (1, 80)] {
            let rates = demand(seed, 7);
            let truth = Real::new(count, 10).obey(&mut controller(rule), &rates).replica_seconds;
            let shadow = shadowed(rule, count, &rates);
            let (least, most) = (shadow.summary().replica_seconds / truth, shadow.most_replica_seconds() / truth);
            println!("beside {count}: {least:.2} to {most:.2} of the true cost");
            assert!(least < 1.1 && most > 1.0 && shadow.saturated_seconds() == 0.0);
            assert!(shadow.most_replica_seconds() < 1.01 * shadow.real_replica_seconds());
        }
    }
    let told = shadowed(&auto(10_000), 50, &demand(0, 1));
    assert_eq!(told.most_replica_seconds(), told.summary().replica_seconds);
}

#[test]
fn a_fleet_that_is_full_at_a_low_reading_is_noticed() {
    let rates = demand(0, 1);
    let short = rates.iter().filter(|&&rate| rate >= 12.0 * CAPACITY).count() * INTERVAL_S;
    for rule in [&target("low_cpu", 0.25)[..], &slo(set::slo_utilization("low_cpu"))] {
        assert_near("full at 0.4", shadowed(rule, 12, &rates).saturated_seconds(), short as f64, 0.1);
        assert_eq!(shadowed(rule, 45, &rates).saturated_seconds(), 0.0);
    }
}

#[test]
fn a_pinned_utilization_hides_demand_and_the_shadow_says_so() {
    hide_demand(&target("cpu", 0.6));
    hide_demand(&target("percent", 60.0));
}

fn hide_demand(rule: &[Setting]) {
    let rates = demand(0, 2);
    let (first, second) = rates.split_at(rates.len() / 2);
    let (mut live, mut fleet) = (controller(rule), Real::new(20, 10));
    let (true_first, true_second) = (fleet.obey(&mut live, first), fleet.obey(&mut live, second));

    let (mut subject, mut fleet) = (controller(rule), Real::new(12, 10));
    let mut shadow = Shadow::new(&subject);
    fleet.beside(&mut subject, &mut shadow, first);
    println!("pinned: {:+.1}%", 100.0 * (shadow.summary().replica_seconds / true_first.replica_seconds - 1.0));
    assert!(shadow.summary().replica_seconds < true_first.replica_seconds, "it is a lower bound");
    let short = first.iter().filter(|&&rate| rate >= 0.95 * 12.0 * CAPACITY).count() * INTERVAL_S;
    assert_near("pinned: time", shadow.saturated_seconds(), short as f64, 0.02);
    subject.forget_fleet();
    let bill = fleet.obey(&mut subject, second);
    assert_near("pinned: cost once promoted", bill.replica_seconds, true_second.replica_seconds, 0.1);
}

#[test]
fn without_the_model_a_short_fleet_misleads_auto() {
    let rates = demand(0, 2);
    let (mut live, mut misled, mut asked) = (controller(&auto(10_000)), controller(&auto(10_000)), 0.0);
    let truth = Real::new(20, 10).obey(&mut live, &rates);
    Real::new(12, 10).run(&names(&misled), &rates, |real| {
        asked += f64::from(misled.step(real).unwrap().desired) * INTERVAL_S as f64;
        None
    });
    println!("without the model: {:+.1}%", 100.0 * (asked / truth.replica_seconds - 1.0));
    assert!(asked > 1.1 * truth.replica_seconds);
}

#[test]
fn a_restart_changes_no_decision_and_the_log_replays() {
    let (rates, rule, mut buffer) = (demand(3, 1), queue(set::rate("rate")), [0; 4096]);
    let (mut steady, mut restarted, mut logged) = (controller(&rule), controller(&rule), Vec::new());
    let (mut kept, mut carried) = (Shadow::new(&steady), Shadow::new(&restarted));
    let length = log::segment(&restarted, &mut buffer).unwrap();
    logged.extend(&buffer[..length]);
    Real::new(12, PATIENT).run(&names(&steady), &rates, |real| {
        let length = carried.snapshot(&mut buffer).unwrap();
        assert_eq!(length, carried.snapshot_len());
        carried = Shadow::new(&restarted);
        carried.restore(&buffer[..length], Resume::SameClock).unwrap();

        let mut readings = [Reading::MISSING; 2];
        let seen = carried.observe(real, &mut readings).unwrap();
        let decision = restarted.step(&seen).unwrap();
        carried.apply(&decision);
        assert_eq!(decision, step(&mut steady, &mut kept, real));
        let length = log::step(&seen, &decision, &mut buffer).unwrap();
        logged.extend(&buffer[..length]);
        None
    });
    assert_eq!((carried.summary(), carried.seconds()), (kept.summary(), kept.seconds()));
    assert!(kept.summary().changes > 20);

    let (mut replayed, mut steps) = (controller(&rule), 0);
    for entry in log::Reader::new(&logged) {
        if let log::Entry::Step(entry) = entry.unwrap() {
            assert_eq!(entry.with_observation(&mut [0; 64], |seen| replayed.step(seen).unwrap()), Ok(entry.decision()));
            steps += 1;
        }
    }
    assert_eq!(steps, rates.len());
}

#[test]
fn downtime_is_left_out_of_the_totals_and_bad_bytes_change_nothing() {
    let (mut subject, mut buffer) = (controller(&auto(10_000)), [0; 1024]);
    let mut shadow = Shadow::new(&subject);
    Real::new(30, 10).beside(&mut subject, &mut shadow, &[250.0; 100]);
    let (length, before) = (shadow.snapshot(&mut buffer).unwrap(), (*shadow.summary(), shadow.seconds()));
    for cut in 0..length {
        assert!(shadow.restore(&buffer[..cut], Resume::SameClock).is_err());
    }
    assert!(subject.restore(&buffer[..length], Resume::SameClock).is_err());

    let unix_ms = START_UNIX_MS + 1000 * DAY_S as i64;
    shadow.restore(&buffer[..length], Resume::Calendar { now_ms: 0, unix_ms }).unwrap();
    let _ = step(&mut subject, &mut shadow, &Observation::new(0, 30, &[Reading::value(250.0), Reading::value(0.0)]));
    assert_eq!((shadow.summary().replica_seconds, shadow.seconds()), (before.0.replica_seconds, before.1));
}

#[test]
fn a_real_fleet_at_zero_is_no_pause_once_promoted() {
    let (rule, work) =
        ([set::min(0), set::total(), set::metric("rate"), set::per_replica(10.0)], [Reading::value(50.0)]);
    let mut subject = controller(&rule);
    let mut shadow = Shadow::new(&subject);
    for t_ms in [0, 15_000] {
        assert_eq!(step(&mut subject, &mut shadow, &Observation::new(t_ms, 0, &work)).desired, 5);
    }
    subject.forget_fleet();
    assert_eq!(subject.step(&Observation::new(30_000, 0, &work)).unwrap().desired, 5);
}

#[test]
fn a_list_becomes_one_number_and_a_missing_reading_stays_missing() {
    let rule = [&target("cpu", 0.5)[..], &[set::across("max")], &queue(set::rate("rate"))].concat();
    let mut subject = controller(&[&[set::down_window(0)], &rule[..]].concat());
    let mut shadow = Shadow::new(&subject);
    let mut shown = |t_ms, readings: &[Reading], admitted| {
        let mut real = Observation::new(t_ms, 4, readings);
        real.admitted = admitted;
        let decision = step(&mut subject, &mut shadow, &real);
        (subject.proposals().next().unwrap().reading, decision.desired)
    };
    let (cpu, zero) = (Reading::per_replica(&[0.2, 0.5, 0.1, 0.1]).requests(&[2.0; 4]), Reading::value(0.0));
    assert_eq!(shown(0, &[cpu, zero, zero], 1.0), (Some(0.25), 2));
    assert_eq!(shown(15_000, &[cpu, zero, Reading::MISSING], 1.0), (Some(0.5), 2));
    assert_eq!(shown(30_000, &[Reading::MISSING, zero, zero], 1.0), (None, 2));
    assert_eq!(shown(45_000, &[cpu, zero, zero], 0.5), (Some(1.0), 4));
}

#[test]
fn what_the_policy_says_too_little_of_is_named() {
    let lone_backlog = [set::queue(), set::backlog("other"), set::capacity(1.0), set::drain(1000)];
    let untimed = [set::concurrency(), set::metric("in_flight"), set::per_replica(7.0)];
    let subject = controller(&[&lone_backlog[..], &auto(10_000), &untimed].concat());
    let unmodelled: Vec<_> = Shadow::new(&subject).unmodelled().map(|index| names(&subject).remove(index)).collect();
    assert_eq!(unmodelled, ["other", "in_flight"]);

    let total = |metric| [set::total(), set::metric(metric), set::per_replica(7.0)];
    let subject = controller(&[&total("rate")[..], &[set::limit(10.0)], &total("jobs")].concat());
    let mut shadow = Shadow::new(&subject);
    assert_eq!(shadow.unmodelled().collect::<Vec<_>>(), [1]);
    shadow.note_rate(1);
    assert_eq!(shadow.unmodelled().count(), 0);
}

#[test]
fn no_reading_or_clock_leaves_a_state_that_cannot_be_restored() {
    let mut random = fastrand::Rng::with_seed(5);
    let numbers = [f64::NAN, f64::INFINITY, -1.0, 0.0, 5e-324, 1e-9, 3.0, 500.0, 1e300, f64::MAX];
    let timed = [set::concurrency(), set::metric("in_flight"), set::per_replica(3.0), set::concurrency_latency("wait")];
    for rule in [auto(0), auto(u32::MAX >> 1), queue(set::served("served")), timed.to_vec(), target("cpu", 0.6)] {
        let (mut subject, mut buffer, mut t_ms) = (controller(&rule), [0; 1024], 0i64);
        let mut shadow = Shadow::new(&subject);
        for _ in 0..3000 {
            t_ms = t_ms.wrapping_add(random.choice([15_000, 15_000, 15_000, 1, 0, -9, 149_999, i64::MAX]).unwrap());
            let readings: Vec<_> = subject.metrics().map(|_| Reading::value(random.choice(numbers).unwrap())).collect();
            let [replicas, ready] = [(); 2].map(|()| random.choice([0, 1, 9, i32::MAX as u32]).unwrap());
            let _ = step(&mut subject, &mut shadow, &Observation::new(t_ms, replicas, &readings).ready(ready));
            let length = shadow.snapshot(&mut buffer).unwrap();
            Shadow::new(&subject).restore(&buffer[..length], Resume::SameClock).unwrap();
        }
    }
}
