//! Turns alone: no task, no clock and no I/O.

use trimtabd::fault::Fault;
use trimtabd::fleet::Fleet;
use trimtabd::io::clock::Now;
use trimtabd::sources::Readings;
use trimtabd::stores::{Recorded, Saved, State};
use trimtabd::workload::{Engine, Status};

use super::{spec, spec_with};

const INTERVAL_MS: i64 = 15_000;
/// The default down window, in turns.
const WINDOW: usize = 20;

#[derive(Clone, Copy, Default, PartialEq)]
enum Trouble {
    #[default]
    None,
    Source,
    Target,
    Action,
    /// The target accepts a count, and does nothing.
    Deaf,
    /// Only one replica is ready.
    Unready,
    /// The store fails, as a folder does.
    Disk,
    /// The store fails, as an Autoscaler's status does.
    Status,
}

/// A workload, and a fleet that does as it is told.
struct World {
    spec: spec::Workload,
    engine: Engine,
    status: Status,
    now: Now,
    count: u32,
    stored: Option<State>,
}

impl World {
    fn new(spec: spec::Workload, count: u32) -> Self {
        let (now, mut status) = (Now { steady_ms: 0, unix_ms: 1_800_000_000_000 }, Status::new("w", false));
        let (engine, _) = Engine::start(now, &spec, Ok(None), &mut status).unwrap();
        Self { spec, engine, status, now, count, stored: None }
    }

    /// Gives why the stored state was not used.
    fn restart(&mut self, is_latest: bool) -> Option<Fault> {
        let saved = self.stored.clone().map(|state| Saved { state, is_latest });
        self.status = Status::new("w", false);
        let fault;
        (self.engine, fault) = Engine::start(self.now, &self.spec, Ok(saved), &mut self.status).unwrap();
        fault
    }

    /// Gives the count after the turn.
    fn turn(&mut self, jobs: f64, trouble: Trouble) -> u32 {
        self.now = Now { steady_ms: self.now.steady_ms + INTERVAL_MS, unix_ms: self.now.unix_ms + INTERVAL_MS };
        let unless = |kind| if trouble == kind { Err(Fault::new("it is away")) } else { Ok(()) };
        let readings = Readings::from([("jobs".into(), unless(Trouble::Source).map(|()| jobs).into())]);
        let ready = if trouble == Trouble::Unready { self.count.min(1) } else { self.count };
        let fleet = unless(Trouble::Target).map(|()| Fleet::new(self.count, ready));
        let Some((record, pending)) = self.engine.turn(self.now, &readings, &fleet, &mut self.status) else {
            return self.count;
        };
        let fault = unless(Trouble::Disk).and(unless(Trouble::Status)).err();
        let may_shrink = trouble != Trouble::Status && !(trouble == Trouble::Disk && record.idles);
        if fault.is_none() {
            self.stored = Some(record.state);
        }
        let recorded = Recorded { fault, may_shrink };
        if let Some(change) = self.engine.recorded(pending, &recorded, &mut self.status) {
            let outcome = unless(Trouble::Action);
            if outcome.is_ok() && trouble != Trouble::Deaf {
                self.count = change.to;
            }
            self.engine.acted(self.now, &change, &outcome, &mut self.status);
        }
        self.count
    }

    fn turns(&mut self, turns: usize, jobs: f64, trouble: Trouble) -> Vec<u32> {
        (0..turns).map(|_| self.turn(jobs, trouble)).collect()
    }

    fn problems(&self) -> Vec<&str> {
        self.status.problems.keys().map(String::as_str).collect()
    }

    fn said(&self, words: &str) -> usize {
        self.status.messages.iter().filter(|message| message.contains(words)).count()
    }
}

fn acting(count: u32) -> World {
    World::new(spec("act", ""), count)
}

#[test]
fn a_day_without_a_reading_shrinks_nothing_and_is_told_once() {
    let mut world = acting(9);
    world.turn(90.0, Trouble::None);
    assert_eq!(world.turns(5760, 0.0, Trouble::Source), [9; 5760]);
    assert_eq!((world.problems(), world.said("metrics.jobs: error: it is away")), (vec!["metrics.jobs"], 1));
    assert_eq!(Vec::from_iter(world.status.readings.iter()), [("jobs", None)]);
    let after = world.turns(WINDOW + 2, 10.0, Trouble::None);
    assert_eq!((after[WINDOW - 2], after[WINDOW + 1]), (9, 1));
    assert_eq!((world.problems(), world.said("metrics.jobs: no longer failing")), (vec![], 1));
}

#[test]
fn a_fleet_that_cannot_be_counted_gets_no_decision() {
    let mut world = acting(2);
    assert_eq!(world.turns(100, 300.0, Trouble::Target), [2; 100]);
    assert_eq!((world.status.counters.decisions, world.status.requested, world.problems()), (0, None, vec!["target"]));
    assert_eq!((&world.stored, world.status.readings.get("jobs")), (&None, Some(300.0)));
    assert_eq!(world.turn(300.0, Trouble::None), 30);
}

#[test]
fn an_action_that_failed_is_tried_at_each_decision() {
    let mut world = acting(2);
    assert_eq!(world.turns(5, 80.0, Trouble::Action), [2; 5]);
    assert_eq!((world.problems(), world.status.counters.actions, world.engine.commanded), (vec!["action"], 0, 2));
    assert_eq!(world.status.counters.errors, [0, 0, 5, 0, 0]);
    assert_eq!(world.turn(80.0, Trouble::None), 8);
    assert_eq!((world.problems(), world.status.counters.actions, world.engine.commanded), (vec![], 1, 8));
}

#[test]
fn a_failed_action_that_is_no_longer_needed_is_no_problem() {
    let mut world = acting(2);
    world.turn(80.0, Trouble::Action);
    world.count = 8;
    world.turn(80.0, Trouble::Action);
    assert_eq!(world.problems(), [""; 0]);
}

#[test]
fn a_store_that_fails_stops_no_growth_and_may_stop_shrinking() {
    for (trouble, count, problems) in [(Trouble::Disk, 1, vec!["state"]), (Trouble::Status, 8, vec!["action", "state"])]
    {
        let mut world = acting(2);
        assert_eq!(world.turn(80.0, trouble), 8);
        assert_eq!(world.turns(2 * WINDOW, 10.0, trouble).last(), Some(&count));
        assert_eq!(world.problems(), problems);
        assert_eq!((world.turn(10.0, Trouble::None), world.problems()), (1, vec![]));
    }
}

#[test]
fn nobody_sees_a_decision_before_it_is_recorded() {
    let World { mut engine, mut status, now, .. } = acting(2);
    let readings = Readings::from([("jobs".into(), Ok(80.0).into())]);
    let (_, pending) = engine.turn(now, &readings, &Ok(Fleet::new(2, 2)), &mut status).unwrap();
    assert!(status.decision.is_none());
    engine.recorded(pending, &Ok(()).into(), &mut status);
    assert_eq!(status.decision.unwrap().desired, 8);
}

#[test]
fn a_restart_keeps_the_window_and_a_reboot_watches_a_whole_one() {
    for (is_latest, turns_held) in [(true, WINDOW - 11), (false, WINDOW)] {
        let mut world = acting(9);
        world.turn(90.0, Trouble::None);
        world.turns(10, 10.0, Trouble::None);
        assert_eq!((world.restart(is_latest), world.engine.commanded), (None, 9));
        assert_eq!(
            world.turns(2 * WINDOW, 10.0, Trouble::None).iter().filter(|&&count| count == 9).count(),
            turns_held
        );
    }
}

#[test]
fn a_fleet_that_grew_while_nothing_could_be_saved_gets_a_whole_window_after_a_restart() {
    let mut world = acting(2);
    world.turns(2 * WINDOW, 20.0, Trouble::None);
    assert_eq!(world.turns(5, 90.0, Trouble::Disk).last(), Some(&9));
    world.restart(true);
    assert_eq!(world.turns(2 * WINDOW, 10.0, Trouble::None).iter().filter(|&&count| count == 9).count(), WINDOW);
}

#[test]
fn a_damaged_snapshot_costs_the_history_and_not_the_count() {
    let mut world = acting(9);
    world.turns(2 * WINDOW, 90.0, Trouble::None);
    world.stored.as_mut().unwrap().controller.truncate(40);
    assert!(world.restart(true).is_some());
    assert_eq!(world.turns(WINDOW - 1, 10.0, Trouble::None), [9; WINDOW - 1]);
}

#[test]
fn its_own_zero_wakes_after_a_restart_and_a_persons_does_not() {
    let mut own = World::new(spec("act", "min: 0"), 3);
    assert_eq!(own.turns(3 * WINDOW, 0.0, Trouble::None).last(), Some(&0));
    let mut paused = World::new(spec("act", "min: 0"), 3);
    paused.turn(30.0, Trouble::None);
    paused.count = 0;
    let after_restart = |world: &mut World| (world.restart(false), world.turn(50.0, Trouble::None));
    assert_eq!([&mut own, &mut paused].map(after_restart), [(None, 5), (None, 0)]);
}

#[test]
fn a_shadow_changes_nothing_and_once_promoted_watches_a_whole_window() {
    let mut world = World::new(spec("shadow", ""), 9);
    assert_eq!(world.turns(3 * WINDOW, 10.0, Trouble::None), [9; 3 * WINDOW]);
    assert_eq!(world.status.decision.as_ref().unwrap().desired, 1);
    world.engine.edit(world.now, &spec("act", ""), &mut world.status).unwrap();
    let after = world.turns(WINDOW + 2, 10.0, Trouble::None);
    assert_eq!((after[WINDOW - 2], after[WINDOW + 1]), (9, 1));
}

#[test]
fn a_set_that_changes_nothing_is_a_problem_at_its_third_attempt() {
    let mut world = acting(2);
    world.turns(2, 150.0, Trouble::Deaf);
    assert_eq!(world.problems(), [""; 0]);
    world.turns(50, 150.0, Trouble::Deaf);
    assert_eq!((world.problems(), world.said("action: error: the count is still 2")), (vec!["action"], 1));
    assert_eq!((world.turns(2, 150.0, Trouble::None), world.problems()), (vec![15, 15], vec![]));
}

#[test]
fn a_count_that_is_set_back_each_time_or_stops_at_a_quota_is_a_problem_and_a_ramp_is_not() {
    let problems_with = |allowed: fn(u32) -> u32| {
        let mut world = acting(2);
        for turn in 0..10 {
            world.turn(f64::from(150 + 30 * turn), Trouble::None);
            world.count = allowed(world.count);
        }
        world.problems().len()
    };
    assert_eq!([|_| 2, |count: u32| count.min(10), |count| count].map(problems_with), [1, 1, 0]);
}

#[test]
fn replicas_that_do_not_become_ready_are_a_problem_after_three_start_ups() {
    let mut world = acting(15);
    world.turns(15, 150.0, Trouble::Unready);
    assert_eq!(world.problems(), [""; 0]);
    world.turn(150.0, Trouble::Unready);
    assert_eq!(world.status.problems["replica"], "1 of 15 are ready, and no more have come in 3m45s");
    world.turn(150.0, Trouble::None);
    assert_eq!(world.problems(), [""; 0]);
}

#[test]
fn a_persons_change_and_its_undoing_are_told() {
    let mut world = acting(8);
    for _ in 0..2 {
        world.turns(3, 80.0, Trouble::None);
        world.count = 3;
    }
    world.turns(3, 80.0, Trouble::None);
    assert_eq!((world.said("someone else changed the count from 8 to 3"), world.said("Scale from 3 to 8")), (2, 2));
    assert_eq!((world.said("someone else"), world.problems()), (2, vec![]));
}

#[test]
fn a_zero_that_cannot_be_saved_is_neither_set_nor_published() {
    let mut world = World::new(spec("act", "min: 0"), 3);
    world.turn(30.0, Trouble::None);
    assert_eq!(world.turns(5 * WINDOW, 0.0, Trouble::Disk).last().map(|&count| count > 0), Some(true));
    let decided = world.status.decision.as_ref().unwrap();
    assert_eq!((decided.desired, decided.reason, decided.state), (world.count, "unsaved", "running"));
    assert_eq!((world.restart(true), world.turn(50.0, Trouble::Disk)), (None, 5));
    assert_eq!(world.turns(5 * WINDOW, 0.0, Trouble::None).last(), Some(&0));
}

#[test]
fn a_state_that_could_not_be_read_is_taken_up_later() {
    let mut world = acting(9);
    world.turn(90.0, Trouble::None);
    let saved = || Ok(Some(Saved { state: world.stored.clone().unwrap(), is_latest: true }));
    let (saved, unread) = (saved(), || Err(Fault::new("no descriptors")));
    let damage;
    (world.engine, damage) = Engine::start(world.now, &world.spec, unread(), &mut world.status).unwrap();
    assert_eq!(world.engine.resume(world.now, &world.spec, unread(), &mut world.status), None);
    assert_eq!((damage, world.turn(90.0, Trouble::None), world.problems()), (None, 9, vec!["state"]));
    assert_eq!(world.engine.resume(world.now, &world.spec, saved, &mut world.status), None);
    // Only the stored state knows that the fleet was running.
    world.count = 0;
    assert_eq!((world.turn(90.0, Trouble::None), world.problems()), (0, vec![]));
}

/// The fleet of `publish: {}` is whatever the daemon last published.
fn published(world: &mut World, jobs: f64, trouble: Trouble) -> Option<u32> {
    world.count = world.engine.commanded;
    world.turn(jobs, trouble);
    world.status.decision.as_ref().map(|decided| decided.desired)
}

#[test]
fn a_count_that_nobody_knows_is_published_only_after_a_reading_and_starts_from_it() {
    let slow_to_grow = "up: {limits: [{replicas: 1, per: 1m}]}";
    let mut world = World::new(spec_with("act", slow_to_grow, "publish: {}"), 0);
    assert_eq!([0; 30].map(|_| published(&mut world, 0.0, Trouble::Source)), [None; 30]);
    world.engine.edit(world.now, &world.spec, &mut world.status).unwrap();
    world.stored = Some(world.engine.last_record().state);
    world.restart(true);
    assert_eq!((published(&mut world, 0.0, Trouble::Source), world.status.requested), (None, None));
    assert_eq!(published(&mut world, 400.0, Trouble::None), Some(40));
    assert_eq!(published(&mut world, 10.0, Trouble::None), Some(40));
    world.restart(false);
    assert_eq!(published(&mut world, 0.0, Trouble::Source), Some(40));
}

#[test]
fn a_pause_does_not_carry_over_to_a_fleet_that_nobody_else_can_start() {
    let mut world = acting(3);
    world.turn(30.0, Trouble::None);
    world.count = 0;
    assert_eq!(world.turn(30.0, Trouble::None), 0);
    let workers = spec_with("act", "", "processes: {command: [unused]}");
    world.engine.edit(world.now, &workers, &mut world.status).unwrap();
    assert_eq!(world.turns(2, 30.0, Trouble::None), [0, 3]);
}

#[test]
fn whatever_fails_and_whenever_it_restarts_work_wakes_a_fleet_and_no_zero_is_a_pause() {
    const TROUBLES: [Trouble; 6] =
        [Trouble::Source, Trouble::Target, Trouble::Action, Trouble::Deaf, Trouble::Disk, Trouble::Status];
    let (mut chance, mut wakes) = (fastrand::Rng::with_seed(22), 0);
    let mut world = World::new(spec("act", "min: 0, idle: {after: 1m}, down: {window: 1m}"), 0);
    for _ in 0..4000 {
        let trouble = TROUBLES.get(chance.usize(..10)).copied().unwrap_or_default();
        let jobs = if chance.bool() { 0.0 } else { f64::from(chance.u32(1..300)) };
        for _ in 0..chance.usize(1..20) {
            if chance.usize(..15) == 0 {
                assert_eq!(world.restart(chance.bool()), None);
            }
            let (before, count) = (world.count, world.turn(jobs, trouble));
            let can_act = matches!(trouble, Trouble::None | Trouble::Disk | Trouble::Status);
            assert!(count > 0 || jobs == 0.0 || !can_act, "at {} ms", world.now.steady_ms);
            wakes += u32::from(before == 0 && count > 0);
        }
    }
    assert!(wakes > 200, "{wakes} wakes");
}

#[test]
fn through_a_week_of_faults_it_never_shrinks_early_and_a_restart_changes_nothing() {
    const TROUBLES: [(Trouble, &str); 5] = [
        (Trouble::Source, "metrics.jobs"),
        (Trouble::Target, "target"),
        (Trouble::Action, ""),
        (Trouble::Disk, "state"),
        (Trouble::Status, "state"),
    ];
    let (mut chance, mut world, mut restarted) = (fastrand::Rng::with_seed(21), acting(5), acting(5));
    let (mut needs, mut shrinks, mut restarts) = (Vec::new(), 0, 0);
    while needs.len() < 7 * 5760 {
        let (trouble, problem) = *TROUBLES.get(chance.usize(..10)).unwrap_or(&(Trouble::None, ""));
        let need = chance.u32(1..40);
        for _ in 0..chance.usize(1..60) {
            let before = world.count;
            let count = world.turn(f64::from(need * 10), trouble);
            assert_eq!(restarted.turn(f64::from(need * 10), trouble), count);
            needs.push(if matches!(trouble, Trouble::Source | Trouble::Target) { 0 } else { need });
            if count < before {
                shrinks += 1;
                assert!(matches!(trouble, Trouble::None | Trouble::Disk));
                assert!(needs.iter().rev().take(WINDOW).all(|&need| need <= count), "at turn {}", needs.len());
            }
            assert!(problem.is_empty() || world.problems().contains(&problem));
            if trouble == Trouble::None {
                assert!(world.problems().is_empty() && f64::from(count) * 1.05 >= f64::from(need));
                if chance.usize(..50) == 0 {
                    assert_eq!(restarted.restart(true), None);
                    restarts += 1;
                }
            }
        }
    }
    assert!(shrinks > 100 && restarts > 100, "{shrinks} shrinks, {restarts} restarts");
}

#[test]
fn a_shadow_is_taken_for_forgotten_after_thirty_days_that_may_span_a_restart() {
    let mut world = World::new(spec("shadow", "interval: 1h"), 9);
    let mut is_forgotten_after = |hours: usize| {
        world.restart(true);
        for _ in 0..hours {
            world.now.steady_ms += 3_600_000 - INTERVAL_MS;
            world.turn(90.0, Trouble::None);
        }
        world.status.decision.as_ref().unwrap().alerts.contains(&"shadow_forgotten")
    };
    assert_eq!([29 * 24, 2 * 24].map(&mut is_forgotten_after), [false, true]);
}
