//! The rule in a closed loop with a modelled fleet.

mod fleet;
mod properties;

use crate::estimate::arithmetic::{DAY, HOUR};
use fleet::{CAPACITY, Fleet, bursts, steady, wave};

fn settled(mut fleet: Fleet, days: f64) -> Fleet {
    fleet.run(days * DAY, wave);
    fleet
}

#[test]
fn keeps_each_budget_and_spends_less_on_a_looser_one() {
    let [tight, loose] = [0.0002, 0.002].map(|loss| {
        let outcome = settled(Fleet { loss, ..Fleet::service() }, 2.0).run(3.0 * DAY, wave);
        assert!(outcome.loss() < 1.5 * loss && outcome.alerts == 0, "{loss}: {outcome:?}");
        outcome.cost()
    });
    assert!(loose < tight && tight < 1.12, "{loose} {tight}");
}

#[test]
fn is_generous_until_it_has_evidence() {
    let mut fleet = Fleet::service();
    let first = fleet.advise(30, 30.0, 0.0);
    assert!(first.count >= Some(45) && first.outlook.headroom >= 0.5 && first.outlook.expected == 30.0 * CAPACITY);
    assert!(fleet.run(HOUR, steady(30.0)).cost() > 1.15);
    fleet.run(DAY, steady(30.0));
    assert_eq!(fleet.count(), 30);
}

#[test]
fn watches_before_it_shrinks_at_the_start_and_after_a_gap() {
    let mut fleet = Fleet::service();
    for demand in [10.0, 1.0] {
        let before = fleet.count();
        fleet.run(300.0, steady(demand));
        assert_eq!(fleet.count(), before);
        fleet.run(2.0 * HOUR, steady(demand));
        assert!(fleet.count() < before);
        fleet.now += HOUR;
    }
}

#[test]
fn steady_demand_gets_a_steady_count_that_covers_it() {
    for demand in [0.2, 1.4, 20.4, 1_000.4] {
        let mut fleet = Fleet::service();
        fleet.run(DAY, steady(demand));
        let outcome = fleet.run(DAY, steady(demand));
        assert!(outcome.lost == 0.0 && outcome.changes == 0, "{demand}: {outcome:?}");
        assert!(f64::from(fleet.count()) < demand * 1.01 + 1.0, "{demand}: {}", fleet.count());
    }
}

#[test]
fn answers_a_surge_in_one_step() {
    for interval in [1.0, 15.0, 60.0, 300.0] {
        let mut fleet = settled(Fleet { interval, ..Fleet::service() }, 0.1);
        fleet.run(interval, steady(200.0));
        assert!((180..300).contains(&fleet.count()), "{interval}: {}", fleet.count());
    }
}

#[test]
fn answers_a_surge_even_if_the_clock_has_not_moved() {
    let mut fleet = settled(Fleet::service(), 0.1);
    assert!(fleet.advise(fleet.count(), 200.0, 0.0).count >= Some(180));
}

#[test]
fn is_not_thrown_for_days_by_one_spike_or_by_false_zeros() {
    let calm = settled(Fleet { max: 2_000, ..Fleet::service() }, 2.0);
    for (demand, seconds) in [(150.0, 600.0), (1_500.0, 600.0), (1e307, 60.0), (0.0, HOUR)] {
        let mut fleet = calm.clone();
        fleet.run(seconds, steady(demand));
        fleet.run(2.0 * HOUR, wave);
        let after = fleet.run(DAY, wave);
        assert!(after.cost() < 1.15 && after.loss() < 1.5 * fleet.loss && after.alerts == 0, "{demand}: {after:?}");
    }
}

#[test]
fn holds_through_an_outage_of_its_metrics_and_carries_on() {
    let mut fleet = settled(Fleet::service(), 2.0);
    (fleet.reports_rate, fleet.reports_backlog) = (false, false);
    assert_eq!(fleet.advise(30, 0.0, 0.0).count, None);
    assert_eq!(fleet.run(6.0 * HOUR, wave).changes, 0);
    (fleet.reports_rate, fleet.reports_backlog) = (true, true);
    fleet.run(600.0, wave);
    let after = fleet.run(DAY, wave);
    assert!(after.cost() < 1.1 && after.loss() < 1.5 * fleet.loss, "{after:?}");
}

#[test]
fn grows_on_the_backlog_alone_when_the_rate_is_missing() {
    let mut fleet = Fleet { reports_rate: false, ..Fleet::worker() };
    assert_eq!(fleet.advise(0, 0.0, 0.0).count, None);
    assert_eq!(fleet.advise(0, 0.0, 1_800.0).count, Some(10));
}

#[test]
fn the_backlog_corrects_an_overstated_capacity() {
    for fleet in [Fleet::service(), Fleet { interval: 15.0, ..Fleet::service() }, Fleet::worker()] {
        let mut fleet = settled(Fleet { speed: 0.7, ..fleet }, 1.0);
        let outcome = fleet.run(DAY, wave);
        assert!(outcome.loss() < 1.5 * fleet.loss && outcome.cost() * 0.7 < 1.1, "{outcome:?}");
        assert!((fleet.learned.queue.efficiency() - 0.7).abs() < 0.03);
    }
}

#[test]
fn remembers_an_overstated_capacity_through_a_quiet_day() {
    let mut fleet = settled(Fleet { speed: 0.7, ..Fleet::service() }, 1.0);
    fleet.run(DAY, steady(0.1));
    assert!(fleet.learned.queue.efficiency() < 0.77, "{}", fleet.learned.queue.efficiency());
}

#[test]
fn trusts_the_capacity_again_after_replicas_stood_still() {
    let mut fleet = settled(Fleet::service(), 1.0);
    fleet.speed = 0.0;
    assert!(fleet.run(HOUR, wave).alerts > 0);
    fleet.speed = 1.0;
    fleet.run(12.0 * HOUR, wave);
    let after = fleet.run(DAY, wave);
    assert!(after.cost() < 1.15 && after.alerts == 0, "{after:?}");
}

#[test]
fn works_without_a_backlog() {
    let mut fleet = settled(Fleet { reports_backlog: false, ..Fleet::service() }, 1.0);
    let outcome = fleet.run(2.0 * DAY, wave);
    assert!(outcome.loss() < 1.5 * fleet.loss && outcome.cost() < 1.1, "{outcome:?}");
}

#[test]
fn works_at_any_interval_and_with_irregular_calls() {
    for (interval, days) in [(1.0, 0.25), (15.0, 1.0), (60.0, 2.0), (300.0, 4.0)] {
        for irregular in [false, true] {
            let mut fleet = settled(Fleet { interval, irregular, ..Fleet::service() }, days);
            let outcome = fleet.run(days * DAY, wave);
            assert!(outcome.loss() < 1.5 * fleet.loss && outcome.cost() < 1.2, "{interval} {irregular}: {outcome:?}");
            assert!(f64::from(outcome.changes) < days * 200.0, "{interval} {irregular}: {outcome:?}");
        }
    }
}

#[test]
fn a_worker_meets_its_deadlines_and_sleeps_between_bursts() {
    for (interval, max_wait) in [(1.0, 300.0), (15.0, 300.0), (60.0, 300.0), (300.0, 1_200.0)] {
        let mut fleet = Fleet { interval, max_wait, ..Fleet::worker() };
        let outcome = fleet.run(DAY / 2.0, bursts);
        assert!(outcome.loss() < fleet.loss && outcome.cost() < 1.2, "{interval}: {outcome:?}");
        fleet.run(3.0 * max_wait, steady(0.0));
        assert_eq!(fleet.count(), 0);
    }
}

#[test]
fn allows_for_the_stated_startup() {
    let run = |startup, delay| Fleet { startup, delay, max_wait: 900.0, ..Fleet::worker() }.run(DAY, bursts);
    let (told, misled) = (run(600.0, 0.0), run(60.0, 540.0));
    assert!(told.loss() < 0.001 && misled.loss() > 0.01, "{told:?} {misled:?}");

    let climb = |time: f64, _, _: &mut _| 30.0 + 20.0 * libm::sin(time / 1_700.0);
    let [quick, slow] = [30.0, 600.0].map(|startup| {
        let mut fleet = Fleet { startup, loss: 0.01, ..Fleet::service() };
        fleet.run(DAY, climb);
        let outcome = fleet.run(DAY, climb);
        assert!(outcome.loss() < 1.5 * fleet.loss, "{startup}: {outcome:?}");
        outcome.cost()
    });
    assert!(slow > quick + 0.05, "{quick} {slow}");
}

#[test]
fn any_work_wakes_a_sleeping_fleet() {
    for mut fleet in [Fleet::worker(), Fleet { min: 0, ..Fleet::service() }] {
        fleet.run(DAY, steady(5.0));
        fleet.run(3.0 * HOUR, steady(0.0));
        assert_eq!(fleet.count(), 0);
        fleet.run(60.0, steady(0.001));
        assert_eq!(fleet.count(), 1);
    }
}

#[test]
fn learns_a_peak_that_comes_every_hour_or_every_day() {
    for (period, days) in [(HOUR, 2.0), (DAY, 5.0)] {
        let traffic = |time: f64, _, _: &mut _| if (time + period / 2.0) % period < 600.0 { 60.0 } else { 20.0 };
        let mut fleet = Fleet { loss: 0.0005, ..Fleet::service() };
        fleet.run(days * DAY + period / 4.0, traffic);
        assert!(fleet.count() < 35, "{period}: {} between peaks", fleet.count());
        fleet.run(period / 4.0 - 60.0, traffic);
        assert!(fleet.count() > 50, "{period}: {} before the peak", fleet.count());
    }
}

#[test]
fn alerts_while_stuck_at_max_and_does_not_wind_up() {
    let mut fleet = settled(Fleet::service(), 1.0);
    fleet.max = 12;
    assert!(fleet.run(DAY, wave).alerts > 1_400);
    assert!(fleet.advise(12, 30.0, 300.0).outlook.budget_used > 100.0);
    fleet.max = 1_000;
    fleet.run(HOUR, wave);
    let after = fleet.run(DAY, wave);
    assert!(after.cost() < 1.15 && after.alerts == 0, "{after:?}");
}

#[test]
fn alerts_when_replicas_never_become_ready() {
    let mut fleet = Fleet { delay: DAY, ..Fleet::service() };
    assert!(fleet.run(HOUR, steady(50.0)).alerts > 40);
}

#[test]
fn reports_the_share_of_the_budget_used() {
    let mut fleet = Fleet::service();
    let outcome = fleet.run(DAY, wave);
    let reported = fleet.advise(30, 30.0, 0.0).outlook.budget_used;
    assert!((reported / (outcome.loss() / fleet.loss) - 1.0).abs() < 0.1, "{reported} {outcome:?}");
}
