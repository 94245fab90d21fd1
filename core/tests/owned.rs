//! Owned policies and controllers on the heap.
#![cfg(all(feature = "alloc", feature = "full"))]

use trimtab::{Controller, ErrorKind, Inline, Observation, OwnedPolicy, Policy, Reading, Setting, set};

const AUTO: [Setting; 9] = [
    set::max(100),
    set::down_window(3_600_000),
    set::auto(),
    set::rate("arrivals"),
    set::backlog("depth"),
    set::capacity(10.0),
    set::max_wait(30_000),
    set::loss(0.01),
    set::lag(20_000),
];

#[test]
fn an_owned_policy_is_stored_as_the_borrowed_one_is() {
    let policy = Policy::new(&AUTO).unwrap();
    let mut stored = vec![0; policy.stored_len()];
    policy.to_bytes(&mut stored).unwrap();

    let owned = OwnedPolicy::from(policy);
    assert_eq!(owned.to_bytes(), stored);
    assert_eq!(OwnedPolicy::from_bytes(&stored).unwrap(), owned);
    assert_eq!(owned.as_policy().words(), policy.words());
    assert_ne!(OwnedPolicy::from(Policy::new(&AUTO[..8]).unwrap()), owned);
    assert_eq!(OwnedPolicy::from_bytes(&stored[..stored.len() - 1]).unwrap_err().kind(), ErrorKind::Truncated);
}

#[test]
fn the_heap_and_its_clones_decide_as_roomy_inline_memory_does() {
    let policy = Policy::new(&AUTO).unwrap();
    let mut inline = Controller::with_memory(&policy, Inline::<4096, 1024>::default()).unwrap();
    let mut heap = Controller::on_heap(&OwnedPolicy::from(policy).as_policy()).unwrap();
    let (mut random, mut replicas) = (fastrand::Rng::with_seed(1), 1);
    for step in 0..1000 {
        let falling_load = f64::from(500 - step % 500) * (1.0 + random.f64() / 10.0);
        let readings = [Reading::value(falling_load), Reading::value(random.f64() * 20.0)];
        let observation = Observation::new(i64::from(step) * 15_000, replicas, &readings);
        let decision = inline.step(&observation).unwrap();
        heap = heap.clone();
        assert_eq!(heap.step(&observation).unwrap(), decision);
        replicas = decision.desired;
    }
}
