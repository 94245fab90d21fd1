//! A log replays in any memory, even if it was written from one too small for its history.

use trimtab::log::{self, Entry, Reader};
use trimtab::{Alert, Controller, Decision, Inline, Memory, Observation, Policy, Reading, Resume, set};

const SETTINGS: [trimtab::Setting; 5] =
    [set::max(1000), set::interval(1000), set::total(), set::metric("jobs"), set::per_replica(1.0)];

fn roomy() -> Controller<Inline<256, 1024, 1>> {
    Controller::with_memory(&Policy::new(&SETTINGS).unwrap(), Inline::default()).unwrap()
}

/// A load that falls at every step, so that the down window needs an entry for each.
fn run<M: Memory>(controller: &mut Controller<M>, mut watch: impl FnMut(&Observation, &Decision)) {
    let mut replicas = 1000;
    for second in 0..900 {
        let jobs = [Reading::value(f64::from(1000 - second))];
        let seen = Observation::new(i64::from(second) * 1000, replicas, &jobs);
        let decision = controller.step(&seen).unwrap();
        replicas = decision.desired;
        watch(&seen, &decision);
    }
}

fn segment<M: Memory>(controller: &Controller<M>) -> Vec<u8> {
    let mut bytes = vec![0; log::segment_len(controller)];
    log::segment(controller, &mut bytes).unwrap();
    bytes
}

#[test]
fn a_log_from_the_default_memory_replays_in_a_larger_one() {
    let mut controller = Controller::new(&Policy::new(&SETTINGS).unwrap()).unwrap();
    let (mut written, mut buffer, mut merged) = (segment(&controller), [0; 256], false);
    run(&mut controller, |seen, decision| {
        let length = log::step(seen, decision, &mut buffer).unwrap();
        written.extend(&buffer[..length]);
        merged |= decision.alerts.contains(Alert::HistoryMerged);
    });
    assert!(merged);

    let (mut replica, mut steps) = (roomy(), 0);
    for entry in Reader::new(&written) {
        match entry.unwrap() {
            Entry::Segment(segment) => replica.restore(segment.snapshot, Resume::SameClock).unwrap(),
            Entry::Step(step) => {
                let replayed = step.with_observation(&mut [0; 64], |seen| replica.step(seen).unwrap());
                assert_eq!(replayed.unwrap(), step.decision());
                steps += 1;
            }
            other => panic!("{other:?}"),
        }
    }
    assert_eq!((steps, segment(&replica)), (900, segment(&controller)));
}

#[test]
fn a_snapshot_from_the_default_memory_uses_all_of_a_larger_one() {
    let (small, mut large) = (Controller::new(&Policy::new(&SETTINGS).unwrap()).unwrap(), roomy());
    let mut snapshot = vec![0; small.snapshot_len()];
    small.snapshot(&mut snapshot).unwrap();
    large.restore(&snapshot, Resume::SameClock).unwrap();
    run(&mut large, |_, decision| assert!(!decision.alerts.contains(Alert::HistoryMerged)));
}
