//! Outputs of knative/serving v1.23 for given averages, which no sequence of readings need be able to produce.

use super::*;
use crate::model::{EPOCH, Plan};
use crate::settings::Source;
use crate::{Setting, set};

fn rule(last: Setting<'static>) -> Knative {
    let settings = [set::knative(), set::metric("concurrency"), set::per_replica(70.0), set::limit(100.0), last];
    let plan = Plan::default();
    let first =
        |top: &Section| Knative::compile(&top.all_rules().next().unwrap().1, &mut Build::new(&plan, &mut [], 0));
    Section::read(Source::List(&settings), first).unwrap()
}

fn usual() -> Knative {
    rule(set::stable_window(60_000))
}

fn from_calm(rule: Knative, ready: u32, averages: [f64; 2]) -> (u32, Basis) {
    rule.count(&mut Panic::zeroed(), EPOCH, ready, averages)
}

#[test]
fn a_calm_count_follows_the_stable_average_within_the_down_rate() {
    assert_eq!(from_calm(usual(), 4, [350.0; 2]), (5, Basis::Reading));
    assert_eq!(from_calm(usual(), 10, [70.0; 2]), (5, Basis::Reading));
    assert_eq!([usual().excess_burst_capacity(4, 350.0), usual().excess_burst_capacity(10, 70.0)], [-161.0, 719.0]);
}

#[test]
fn panic_goes_by_the_rounded_count() {
    assert_eq!(from_calm(usual(), 2, [140.0, 210.0]), (2, Basis::Reading));
    assert_eq!(from_calm(usual(), 2, [140.0, 211.0]), (4, Basis::Panic));
    assert_eq!(from_calm(usual(), 1, [10.0, 71.0]), (2, Basis::Panic));
}

#[test]
fn panic_holds_its_peak_through_a_whole_window() {
    let (rule, panic) = (usual(), &mut Panic::zeroed());
    let at = |second: i64| EPOCH + 1000 * second;
    assert_eq!(rule.count(panic, at(0), 2, [140.0, 700.0]).0, 10);
    for second in (2..=60).step_by(2) {
        assert_eq!(rule.count(panic, at(second), 10, [70.0; 2]).0, 10);
    }
    assert_eq!(rule.count(panic, at(62), 10, [70.0; 2]).0, 5);
}

#[test]
fn the_up_rate_is_relative_to_ready_pods() {
    assert_eq!(from_calm(rule(set::knative_up_rate(1.1)), 2, [700.0; 2]).0, 3);
}

#[test]
fn the_activation_scale_applies_only_with_traffic() {
    let rule = rule(set::knative_activation_scale(3));
    assert_eq!([from_calm(rule, 0, [1.0; 2]).0, from_calm(rule, 1, [0.0; 2]).0], [3, 0]);
}

#[test]
fn the_weighted_average_decays_as_knatives_does() {
    for length in 1..=100 {
        let expected = libm::pow(0.0001, 1.0 / f64::from(length)).min(0.8);
        assert!((windows::decay(length) - expected).abs() < 1e-15, "{length}");
    }
}
