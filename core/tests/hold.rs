//! An operator's hold: what it overrules, what goes on under it, and how it ends.

use trimtab::log::{self, Entry, Reader};
use trimtab::{
    Alert, Controller, Decision, Hold, Observation, Policy, Reading, Reason, Resume, Setting, Workload, set,
};

const INTERVAL_MS: i64 = 15_000;
/// The default down window, in steps.
const WINDOW: usize = 20;
const FREEZE: Option<Hold> = Some(Hold { replicas: None, until_ms: i64::MAX });

const fn pin(replicas: u32) -> Option<Hold> {
    Some(Hold { replicas: Some(replicas), until_ms: i64::MAX })
}

/// A fleet of which each replica does one job, and which follows every decision.
struct Host {
    controller: Controller,
    t_ms: i64,
    count: u32,
    log: Vec<u8>,
}

impl Host {
    fn new(settings: &[Setting], count: u32) -> Self {
        let settings =
            [&[set::max(10)], settings, &[set::total(), set::metric("jobs"), set::per_replica(1.0)]].concat();
        let controller = Controller::new(&Policy::new(&settings).unwrap()).unwrap();
        let mut log = vec![0; log::segment_len(&controller)];
        log::segment(&controller, &mut log).unwrap();
        Self { controller, t_ms: 0, count, log }
    }

    fn step(&mut self, jobs: f64, hold: Option<Hold>) -> Decision {
        self.t_ms += INTERVAL_MS;
        let (readings, mut buffer) = ([Reading::value(jobs)], [0; 256]);
        let mut seen = Observation::new(self.t_ms, self.count, &readings);
        seen.hold = hold.as_ref();
        let decision = self.controller.step(&seen).unwrap();
        let length = log::step(&seen, &decision, &mut buffer).unwrap();
        self.log.extend(&buffer[..length]);
        self.count = decision.desired;
        decision
    }

    fn counts(&mut self, steps: usize, jobs: f64, hold: Option<Hold>) -> Vec<u32> {
        (0..steps).map(|_| self.step(jobs, hold).desired).collect()
    }
}

#[test]
fn a_freeze_keeps_whatever_count_the_fleet_has_and_says_when_the_policy_wants_more() {
    let mut host = Host::new(&[], 4);
    for (jobs, is_too_low) in [(9.0, true), (4.0, false), (1.0, false), (f64::NAN, false), (99.0, true)] {
        let decision = host.step(jobs, FREEZE);
        assert_eq!((decision.desired, decision.reason), (4, Reason::Held));
        assert_eq!(decision.alerts.contains(Alert::HeldTooLow), is_too_low, "{jobs}");
    }
    host.count = 7;
    assert_eq!(host.step(99.0, FREEZE).desired, 7);
}

#[test]
fn a_pin_overrules_bounds_windows_and_a_pause() {
    let mut host = Host::new(&[set::min(2)], 8);
    assert_eq!([host.step(8.0, None).desired, host.step(1.0, pin(3)).desired], [8, 3]);
    // The down window still has the 8, but the rules want no more than they have.
    assert!(!host.step(1.0, pin(3)).alerts.contains(Alert::HeldTooLow));
    assert!(host.step(1.0, pin(1)).alerts.contains(Alert::HeldTooLow));
    assert_eq!(host.counts(2, 1.0, pin(40)), [40, 40]);
    assert_eq!(host.step(1.0, None).desired, 10);
    host.count = 0;
    assert_eq!(host.step(1.0, None).reason, Reason::Paused);
    assert_eq!(host.step(1.0, pin(5)).desired, 5);
}

#[test]
fn after_a_hold_the_fleet_grows_at_once_and_shrinks_only_after_a_whole_down_window() {
    for settings in [vec![], vec![set::min(0)]] {
        let mut host = Host::new(&settings, 2);
        assert_eq!(host.counts(5 * WINDOW, 0.0, pin(9)), [9; 5 * WINDOW]);
        assert_eq!(host.counts(WINDOW - 1, 0.0, None), [9; WINDOW - 1]);
        assert!(host.step(0.0, None).desired <= 1);
        host.counts(3, 8.0, pin(1));
        assert_eq!(host.step(8.0, None).desired, 8);
    }
}

#[test]
fn a_hold_ends_by_itself_at_its_time() {
    let (mut host, hold) = (Host::new(&[], 2), Some(Hold { replicas: None, until_ms: 3 * INTERVAL_MS }));
    let first = host.step(6.0, hold);
    let explanation = host.controller.explanation(&first).to_string();
    assert!(
        explanation.starts_with("Hold at 2 (held): an operator holds the count for another 30 s."),
        "{explanation}"
    );
    assert_eq!(host.counts(2, 6.0, hold), [2, 6]);
}

#[test]
fn a_zero_that_was_pinned_is_no_pause_but_a_person_s_zero_under_a_freeze_is() {
    let mut host = Host::new(&[], 3);
    host.counts(1, 3.0, None);
    host.counts(5 * WINDOW, 3.0, pin(0));
    assert_eq!(host.step(3.0, pin(0)).state, Workload::ScaledToZero);
    assert_eq!(host.counts(2, 3.0, None), [3, 3]);
    host.count = 0;
    assert_eq!(host.step(3.0, FREEZE).state, Workload::Paused);
    assert_eq!(host.step(3.0, None).state, Workload::Paused);
}

#[test]
fn an_hpa_leaves_a_zero_that_was_pinned() {
    for version in ["1.34", "1.37"] {
        let mut host = Host::new(&[set::min(2), set::kubernetes_version(version)], 3);
        assert_eq!(host.counts(3, f64::NAN, pin(0)), [0; 3]);
        assert_eq!(host.counts(3, f64::NAN, None), [2; 3], "{version}");
    }
}

#[test]
fn a_held_log_replays() {
    let mut host = Host::new(&[], 3);
    for hold in [None, FREEZE, pin(0), None, pin(12), Some(Hold { replicas: Some(1), until_ms: 0 }), None] {
        host.counts(3, 5.0, hold);
    }
    let (mut replica, mut held) = (Host::new(&[], 0).controller, 0);
    for entry in Reader::new(&host.log) {
        match entry.unwrap() {
            Entry::Segment(segment) => replica.restore(segment.snapshot, Resume::SameClock).unwrap(),
            Entry::Step(step) => {
                let replayed = step.with_observation(&mut [0; 64], |seen| replica.step(seen).unwrap()).unwrap();
                assert_eq!(replayed, step.decision());
                held += u32::from(replayed.reason == Reason::Held);
            }
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(held, 9);
}

/// The counts of an `slo` rule whose replicas each serve 10 requests a second, through spells of steps, a rate and a hold.
fn objective(spells: &[(usize, f64, Option<Hold>)]) -> Vec<Decision> {
    use trimtab::builder::Slo;

    let rule = Slo::new("rate", "slow", "cpu", 0.01);
    let policy = Policy::builder(100, &[rule.into()]).build().unwrap();
    let (mut controller, mut count) = (Controller::on_heap(&policy.as_policy()).unwrap(), 10);
    let steps = spells.iter().flat_map(|(steps, rate, hold)| std::iter::repeat_n((*rate, hold), *steps));
    let decide = |(step, (rate, hold)): (i64, (f64, &Option<Hold>))| {
        let load = rate / (10.0 * f64::from(count));
        let value = |name| match name {
            "rate" => rate,
            "slow" => rate * load.min(1.0).powi(30),
            _ => load.min(1.0),
        };
        let readings: Vec<_> = controller.metrics().map(value).map(Reading::value).collect();
        let mut seen = Observation::new(step * INTERVAL_MS, count, &readings);
        seen.hold = hold.as_ref();
        controller.step(&seen).inspect(|decision| count = decision.desired).unwrap()
    };
    (0..).zip(steps).map(decide).collect()
}

#[test]
fn a_rule_that_learns_is_right_soon_after_a_hold_that_was_far_too_low_or_high() {
    const HOUR: usize = 240;
    let unheld = objective(&[(12 * HOUR, 200.0, None)]).pop().unwrap().desired;
    for (count, settles_in) in [(5, WINDOW), (90, 2 * HOUR)] {
        let decisions = objective(&[(4 * HOUR, 200.0, None), (4 * HOUR, 200.0, pin(count)), (4 * HOUR, 200.0, None)]);
        let (held, after) = (&decisions[4 * HOUR + WINDOW..8 * HOUR], &decisions[8 * HOUR..]);
        assert!(held.iter().all(|decision| decision.alerts.contains(Alert::HeldTooLow) == (count < unheld)));
        assert!(after[settles_in..].iter().all(|decision| decision.desired > 20), "{count}");
        assert!(after[2 * HOUR..].iter().all(|decision| decision.desired <= unheld * 3 / 2), "{count}");
        assert!(decisions.iter().all(|decision| !decision.alerts.contains(Alert::FutileGrowth)), "{count}");
    }
}
