//! Runs each stored policy that is named for ten simulated years. `docs/evidence/assurance.md` says what must hold.

mod calendar;
mod service;

use std::collections::HashMap;
use std::path::Path;
use std::thread;

use calendar::{HOUR, Week, YEARS};
use service::Service;
use trimtab::host::{KEYS, Kind};
use trimtab::{Condition, Controller, Decision, Inline, Observation, Policy, Reading};

/// How far a later year's mean count may be from the third year's, for rules that learn.
const MOST_DRIFT: f64 = 0.01;
/// The wait and the budget of `auto.yaml`.
const AUTO_WAIT_S: f64 = 10.0;
const AUTO_LOSS: f64 = 0.001;

#[derive(Clone, Copy, Default)]
struct Year {
    steps: u64,
    changes: u64,
    /// The sums of the decisions' counts, and of what rules that learn proposed.
    desired: u64,
    learnt: u64,
    offered: f64,
    lost: f64,
    snapshot_len: usize,
}

struct Host<'a> {
    name: &'a str,
    controller: Controller<Inline<2048, 512>>,
    service: Service,
    demand: Vec<f64>,
    t_ms: i64,
}

impl Host<'_> {
    /// Adds a week to its year's totals, and gives a digest of its decisions.
    fn run(&mut self, week: Week, year: &mut Year) -> u64 {
        let Self { name, controller, service, demand, t_ms } = self;
        let interval_ms = i64::from(controller.interval_ms());
        let sensors: Vec<_> = controller.metrics().map(Service::sensor).collect();
        let learner = controller.proposals().position(|proposal| learns(proposal.rule()));
        let (upsets, windows) = (week.upsets(interval_ms), calendar::windows(name));
        let patience_s = if *name == "auto" { AUTO_WAIT_S } else { 600.0 };
        let (mut readings, mut digest) = (vec![Reading::MISSING; sensors.len()], 0);
        for (at, &rate) in (0..).step_by(interval_ms as usize).zip(&*demand) {
            let upset = upsets(at);
            year.offered += rate * interval_ms as f64 / 1e3;
            year.lost += service.serve(rate, interval_ms, patience_s);
            *t_ms += interval_ms + upset.steady_ms;
            for (reading, sensor) in readings.iter_mut().zip(&sensors) {
                *reading = if upset.blind { Reading::MISSING } else { Reading::value(sensor(service)) };
            }
            let unix_ms = week.unix_ms + at + upset.calendar_ms;
            let mut seen = Observation::new(*t_ms, service.requested, &readings).ready(service.ready);
            seen.unix_ms = Some(unix_ms);
            let decision = controller.step(&seen).expect("a sound observation");

            if at == 0 || !windows.is_empty() {
                let open = controller.proposals().filter_map(calendar::is_open);
                assert!(open.eq(calendar::should_be_open(windows, unix_ms)), "{name}: wrong window at {unix_ms}");
            }
            if at % HOUR == 0 {
                year.snapshot_len = year.snapshot_len.max(controller.snapshot_len());
            }
            year.steps += 1;
            year.changes += u64::from(decision.desired != service.requested);
            year.desired += u64::from(decision.desired);
            year.learnt += learner.and_then(|rule| controller.proposals().nth(rule)?.count).map_or(0, u64::from);
            (service.requested, digest) = (decision.desired, fold(digest, &decision));
        }
        digest
    }
}

fn learns(rule: &str) -> bool {
    ["auto", "forecast", "slo"].contains(&rule)
}

/// Mixes a decision into `digest`, with its times taken from the step's own.
fn fold(digest: u64, it: &Decision) -> u64 {
    let count = |count: Option<u32>| count.map_or(u64::MAX, u64::from);
    let fields = [
        u64::from(it.desired) << 32 | (it.reason as u64) << 8 | it.state as u64,
        it.alerts.iter().fold(0, |bits, alert| bits | 1 << alert as u32),
        it.until_ms.map_or(-1, |until_ms| until_ms - it.t_ms) as u64,
        it.admit.to_bits(),
        Condition::ALL.iter().fold(0, |codes, row| codes << 8 | u64::from(it.conditions.code(row.0))),
    ];
    let counts = [it.proposed, it.rule.map(u32::from), it.concurrency_limit, it.warm_pool, it.startup_ms].map(count);
    let mix = |digest: u64, field: u64| (digest.rotate_left(23) ^ field).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    counts.into_iter().fold(fields.into_iter().fold(digest, mix), mix)
}

/// Prints a line of figures, and gives the kinds of rule that ran.
fn soak(name: &str, policy: &Policy) -> Vec<&'static str> {
    let controller = Controller::with_memory(policy, Inline::default()).expect("enough memory");
    let rules: Vec<_> = controller.proposals().map(|proposal| proposal.rule()).collect();
    let demand = service::demand(controller.interval_ms().into());
    let mut host = Host { name, controller, service: Service::new(2), demand, t_ms: -(1 << 32) - 12_345 };
    let (mut years, mut earlier, mut repeated) = ([Year::default(); YEARS], HashMap::new(), 0);
    let is_learning = rules.iter().any(|rule| learns(rule));
    for (number, week) in Week::all().enumerate() {
        let digest = host.run(week, &mut years[week.year()]);
        // The first week begins from nothing.
        if number > 0 && !is_learning {
            let (first, expected) = *earlier.entry(week.pattern()).or_insert((number, digest));
            assert!(digest == expected, "{name}: week {number} differs from week {first}");
            assert!(first < number || week.year() < 2, "{name}: week {number} has no early week to repeat");
            repeated += usize::from(first < number);
        }
    }

    let largest = |years: &[Year]| years.iter().map(|year| year.snapshot_len).max().unwrap_or(0);
    let (early, late) = (largest(&years[..2]), largest(&years[2..]));
    assert!(late <= early, "{name}: the snapshot grew from {early} to {late} bytes");
    assert!(years.iter().all(|year| year.changes >= 2 * 364), "{name}: the fleet does not follow the days");
    let steps: u64 = years.iter().map(|year| year.steps).sum();
    let verdict = if is_learning { check_learning(name, &years) } else { format!("{repeated} weeks repeat") };
    println!("{name:12} {steps:9} steps, snapshots to {early:4} bytes, {verdict}");
    rules
}

fn check_learning(name: &str, years: &[Year; YEARS]) -> String {
    let means = |year: &Year| [year.desired, year.learnt].map(|sum| sum as f64 / year.steps as f64);
    let ratios = years[3..].iter().flat_map(|year| [0, 1].map(|sum| means(year)[sum] / means(&years[2])[sum]));
    let drift = ratios.map(|ratio| (ratio - 1.0).abs()).max_by(f64::total_cmp).unwrap_or(f64::NAN);
    let loss = years.iter().map(|year| year.lost / year.offered).fold(0.0, f64::max);
    let verdict = format!("yearly means within {:.3}%, worst yearly loss {:.4}%", 100.0 * drift, 100.0 * loss);
    assert!(drift <= MOST_DRIFT && loss <= AUTO_LOSS, "{name}: {verdict}");
    verdict
}

fn soak_file(path: &Path) -> Vec<&'static str> {
    let stored = std::fs::read(path).expect("a readable file");
    soak(&path.file_stem().unwrap_or_default().to_string_lossy(), &Policy::from_bytes(&stored).expect("a policy"))
}

fn main() {
    let runs: Vec<_> = std::env::args().skip(1).map(|path| thread::spawn(move || soak_file(path.as_ref()))).collect();
    let soaked: Vec<_> = runs.into_iter().flat_map(|run| run.join().expect("a soak that passes")).collect();
    for key in KEYS.iter().filter(|key| matches!(key.kind, Kind::Rule(_))) {
        assert!(soaked.contains(&key.name), "no policy has the rule {}", key.name);
    }
}
