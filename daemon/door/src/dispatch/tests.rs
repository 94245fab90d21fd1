use std::net::SocketAddr;

use super::*;
use crate::worker::REST_US;

const SECOND: u64 = 1_000_000;

fn dispatch(workers: u16) -> Dispatch {
    let (max_wait, timeout) = (Duration::from_secs(60), Duration::from_secs(300));
    let (threshold, demand) = (Some(Duration::from_secs(1)), Arc::default());
    let settings =
        Settings { threshold, max_wait, max_held: 100, timeout, concurrency: Some(1), trusted: vec![], demand };
    let mut dispatch = Dispatch::new(settings, Arc::default());
    for port in 0..workers {
        dispatch
            .workers
            .push_mut(Worker::new(SocketAddr::from(([127, 0, 0, 1], port)), Arc::default(), None))
            .is_ready
            .set(true);
    }
    dispatch
}

fn offered(dispatch: &mut Dispatch, key: usize, now_us: u64) -> Option<Result<Lease, Refusal>> {
    if let Poll::Ready(outcome) = dispatch.poll_lease(key, now_us, Waker::noop()) { Some(outcome) } else { None }
}

#[test]
fn one_that_could_not_be_sent_keeps_its_place_in_the_queue() {
    let mut dispatch = dispatch(1);
    let [(first, lease), (second, _)] = [0, 1].map(|now_us| dispatch.arrive(now_us).unwrap());
    dispatch.unsent(first, lease.unwrap(), 2);
    assert!(offered(&mut dispatch, first, 3).is_none());
    dispatch.tick(2 + REST_US);
    let lease = offered(&mut dispatch, first, SECOND);
    assert!(matches!((&lease, offered(&mut dispatch, second, SECOND)), (Some(Ok(_)), None)));
}

#[test]
fn a_worker_that_breaks_off_is_passed_over_but_not_for_long_however_often_it_does() {
    let mut dispatch = dispatch(1);
    let passed_over = (0..10 * SECOND).step_by(1000).filter(|&now_us| {
        dispatch.workers[0].broke_off(now_us);
        dispatch.lease(now_us).is_none()
    });
    assert_eq!(passed_over.count(), 500);
}

#[test]
fn an_offer_of_a_worker_that_has_since_been_withdrawn_is_not_taken() {
    let mut dispatch = dispatch(1);
    let [(first, lease), (second, _)] = [0, 1].map(|now_us| dispatch.arrive(now_us).unwrap());
    drop(lease);
    dispatch.leave(first, 2, None);
    dispatch.workers[0].is_ready.set(false);
    assert!(offered(&mut dispatch, second, 3).is_none());
    assert_eq!((dispatch.workers[0].in_flight(), dispatch.meter.held.load(Relaxed)), (0, 1));
}

#[test]
fn a_request_is_slow_once_from_when_it_passes_the_threshold_and_is_refused_at_the_deadline() {
    let mut dispatch = dispatch(0);
    let (key, _) = dispatch.arrive(0).unwrap();
    let slow_at =
        |dispatch: &mut Dispatch, seconds| (dispatch.tick(seconds * SECOND), dispatch.meter.slow.load(Relaxed)).1;
    assert_eq!([1, 2, 60].map(|seconds| slow_at(&mut dispatch, seconds)), [0, 1, 1]);
    assert!(offered(&mut dispatch, key, 60 * SECOND).is_none());
    dispatch.tick(61 * SECOND);
    assert!(matches!(offered(&mut dispatch, key, 61 * SECOND), Some(Err(Refusal::Expired))));
    assert!(dispatch.leave(key, 61 * SECOND, None));
    assert_eq!(slow_at(&mut dispatch, 62), 1);
}

#[test]
fn a_fleet_that_goes_to_zero_under_a_held_request_is_called_back() {
    let mut dispatch = dispatch(0);
    let demand = dispatch.settings.demand.clone();
    let is_called = || std::pin::pin!(demand.notified()).enable();
    dispatch.expect(1, 1);
    dispatch.arrive(0).unwrap();
    assert!(!is_called());
    dispatch.expect(0, 0);
    assert!(is_called());
}

#[test]
fn the_time_that_a_client_takes_over_its_body_is_not_the_services() {
    let (mut dispatch, upload) = (dispatch(1), Rc::new(Progress::default()));
    let (key, _lease) = dispatch.arrive(0).unwrap();
    dispatch.follow(key, upload.clone());
    let mut slow_at = |now_us| (dispatch.tick(now_us), dispatch.meter.slow.load(Relaxed)).1;
    upload.await_client(SECOND / 2);
    assert_eq!(slow_at(20 * SECOND), 0);
    upload.hear_client(|| 20 * SECOND);
    assert_eq!([20 * SECOND + SECOND / 2, 21 * SECOND].map(slow_at), [0, 1]);
}

#[test]
fn a_client_that_leaves_is_a_failure_only_once_it_has_sent_everything() {
    for has_sent in [false, true] {
        let (mut dispatch, upload) = (dispatch(1), Rc::new(Progress::default()));
        let (key, _lease) = dispatch.arrive(0).unwrap();
        dispatch.follow(key, upload.clone());
        upload.await_client(0);
        if has_sent {
            upload.hear_client(|| 1);
        }
        dispatch.abandon(key, 2);
        assert_eq!(dispatch.meter.slow.load(Relaxed), u64::from(has_sent));
    }
}
