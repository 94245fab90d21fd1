//! Turns alone: no task, no clock and no I/O.

use trimtabd::fault::Fault;
use trimtabd::fleet::Fleet;
use trimtabd::io::clock::Now;
use trimtabd::sources::Readings;
use trimtabd::stores::{Recorded, Saved, State};
use trimtabd::workload::{Engine, Status};

use super::spec;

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
        let fleet = unless(Trouble::Target).map(|()| Fleet::new(self.count, self.count));
        let Some((record, pending)) = self.engine.turn(self.now, &readings, &fleet, &mut self.status) else {
            return self.count;
        };
        let fault = unless(Trouble::Disk).and(unless(Trouble::Status)).err();
        if fault.is_none() {
            self.stored = Some(record.state);
        }
        let recorded = Recorded { fault, may_shrink: trouble != Trouble::Status };
        if let Some(change) = self.engine.recorded(pending, &recorded, &mut self.status) {
            let outcome = unless(Trouble::Action).map(|()| self.count = change.to);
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
    assert_eq!(world.status.readings["jobs"], None);
    let after = world.turns(WINDOW + 2, 10.0, Trouble::None);
    assert_eq!((after[WINDOW - 2], after[WINDOW + 1]), (9, 1));
    assert_eq!((world.problems(), world.said("metrics.jobs: no longer failing")), (vec![], 1));
}

#[test]
fn a_fleet_that_cannot_be_counted_gets_no_decision() {
    let mut world = acting(2);
    assert_eq!(world.turns(100, 300.0, Trouble::Target), [2; 100]);
    assert_eq!((world.status.counters.decisions, world.status.requested, world.problems()), (0, None, vec!["target"]));
    assert_eq!((&world.stored, world.status.readings["jobs"]), (&None, Some(300.0)));
    assert_eq!(world.turn(300.0, Trouble::None), 30);
}

#[test]
fn an_action_that_failed_is_tried_at_each_decision() {
    let mut world = acting(2);
    assert_eq!(world.turns(5, 80.0, Trouble::Action), [2; 5]);
    assert_eq!((world.problems(), world.status.counters.actions, world.engine.commanded), (vec!["action"], 0, 1));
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
