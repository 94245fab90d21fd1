//! The core's typed builder, held to the reader of policy files.

use std::collections::BTreeSet;
use std::time::Duration;

use trimtab::builder::*;
use trimtab::host::{KEYS, Kind};
use trimtab::{ErrorKind, OwnedPolicy, Policy};

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn read(text: &str) -> OwnedPolicy {
    trimtab_config::read(text.as_bytes()).unwrap().policy
}

#[track_caller]
fn is_example(name: &str, builder: PolicyBuilder) {
    let text = std::fs::read_to_string(format!("{}/../examples/policies/{name}.yaml", env!("CARGO_MANIFEST_DIR")));
    assert_eq!(builder.build().unwrap().to_bytes(), read(&text.unwrap()).to_bytes());
}

#[test]
fn it_gives_the_bytes_of_each_native_example() {
    let auto = Auto::new("arrivals", 10.0, secs(10), 0.001).backlog("depth");
    is_example("auto", Policy::builder(100, &[auto.into()]).min(1).interval(secs(15)).startup(secs(60)));

    let slo = Slo::new("requests", "late", "cpu", 0.01).in_flight("active");
    is_example("slo", Policy::builder(100, &[slo.into()]).min(2).interval(secs(15)).startup(secs(60)));

    let rules = [Concurrency::new("in_flight", 7.0)
        .limit(10.0)
        .duration(Duration::from_millis(100))
        .window(secs(60))
        .cap(400.0)
        .into()];
    is_example(
        "concurrency",
        Policy::builder(100, &rules).min(0).interval(secs(2)).startup(secs(10)).down_window(secs(30)),
    );

    let queue = |drain| Queue::new("arrivals", "depth", 10.0, secs(drain)).into();
    is_example("queue", Policy::builder(100, &[queue(30)]).min(2).startup(secs(60)));
    let rules = [queue(60), Forecast::new("arrivals", 10.0).zone("EST5EDT,M3.2.0,M11.1.0").into()];
    is_example("forecast", Policy::builder(200, &rules).interval(secs(60)).startup(secs(300)));

    let rules = [Total::new("arrivals", 7.0).limit(10.0).into()];
    let policy = Policy::builder(80, &rules).min(2).adopt_startup(true).warm_pool_min(2).warm_pool_prepared(10);
    is_example("overload", policy.admit_concurrency(20.0));

    let berlin = "CET-1CEST,M3.5.0,M10.5.0/3";
    let rules = [
        Total::new("arrivals", 7.0).into(),
        Schedule::at_least("0 17 * * FRI", "0 2 * * SAT", 30).zone(berlin).into(),
        Schedule::times("2027-11-26 07:30", "2027-11-27 00:00", 3.0).zone(berlin).into(),
        Schedule::at_most("0 3 * * *", "30 3 * * *", 10).zone(berlin).into(),
    ];
    is_example("schedule", Policy::builder(200, &rules).min(2));

    let cpu = Target::new("cpu", 0.6).lag(secs(30)).averaged(secs(60));
    let latency = Target::new("latency", 0.25).gain(0.5).max_factor(1.5).max_age(secs(60));
    let rules = [
        cpu.fallback(Fallback::new(FallbackMode::AtLeast(12)).after(secs(300))).into(),
        latency.fallback(Fallback::new(FallbackMode::GiveUp).after(secs(600))).into(),
    ];
    is_example("signals", Policy::builder(60, &rules).min(2));

    let up = [Band::between(0.7, 0.85, Adjustment::Replicas(1)), Band::above(0.85, Adjustment::Percent(50.0))];
    let down = [Band::below(0.3, Adjustment::Replicas(1))];
    let step = Step::new("cpu", &up).up_confirm(2).up_of(3).down_confirm(4).down_bands(&down);
    is_example("step", Policy::builder(50, &[step.into()]).min(2).startup(secs(60)));

    let cpu = Target::new("cpu", 0.6).across(Across::Percentile(95.0)).limit(1.0);
    is_example(
        "target",
        Policy::builder(50, &[cpu.into(), Target::new("memory", 0.85).only(Only::Up).into()])
            .min(2)
            .startup(secs(90))
            .up_limits(&[Limit::percent(100.0, secs(60))])
            .down_window(secs(300))
            .down_cooldown(secs(120))
            .down_limits(&[Limit::replicas(4, secs(60))]),
    );

    is_example("total", Policy::builder(100, &[Total::new("jobs", 30.0).into()]).up_tolerance(0.0));

    let rules = [Queue::from_backlog("depth", 10.0, secs(60)).activation(5.0).into()];
    let policy = Policy::builder(40, &rules).min(0).startup(secs(30)).idle_after(secs(600));
    is_example("zero", policy.idle_wake_budget(secs(120)).down_window(secs(120)));
}

const EVERY_KEY: &str = "
name: all
min: 3
max: 90
interval: 10s
startup: 20s
adopt_startup: true
history: expire
pausable: false
<<: &signal {max_age: 9m, lag: 1s, averaged: 2s, fallback: {failures: 4, after: 3s, replicas: 5, mode: at_most}}
warmup: 4s
admit: {concurrency: 6}
idle: {replicas: 1, after: 5s, wake_budget: 6s}
warm_pool: {min: 7, prepared: 8}
up: {tolerance: 0.2, window: 7s, cooldown: 8s, limits: [{replicas: 9, per: 30s}], select: loosest}
down: {tolerance: 0.3, window: 9s, cooldown: 11s, limits: [{percent: 10, per: 40s}], select: strictest}
rules:
  - auto: {rate: r, backlog: b, capacity: 2, max_wait: 3s, loss: 1%, only: up, <<: *signal}
  - auto: {backlog: b, served: s, capacity: 2, max_wait: 3s, loss: 1%}
  - slo: {rate: r, slow: s, utilization: u, in_flight: f, budget: 1%, only: up, <<: *signal}
  - slo: {rate: r, slow: s, in_flight: f, served: v, budget: 1%}
  - target: {metric: m, value: 2, warmup: 5s, across: p99.9, only: up, gain: 0.5, max_factor: 3, activation: 4, limit: 6,
             <<: *signal}
  - total: {metric: m, per_replica: 2, only: up, activation: 3, limit: 4, <<: *signal}
  - queue: {rate: r, backlog: b, served: s, capacity: 2, drain: 3s, only: up, activation: 4, futile: alert, <<: *signal}
  - queue: {rate: r, capacity: 2, futile: stop, fallback: {mode: current}}
  - step: {metric: m, warmup: 5s, across: sum, activation: 1, <<: *signal,
           up: {confirm: 2, of: 3, bands: [{above: 8, exactly: 9}]}, down: {confirm: 4, of: 5, bands: [{below: 6, percent: 7}]}}
  - step: {metric: m, only: up, across: max, up: {bands: [{above: 1, replicas: 2}]}, fallback: {replicas: 6}}
  - concurrency: {metric: m, backlog: b, per_replica: 2, only: up, activation: 3, limit: 4, drain: 5s, window: 60s,
                  duration: 7s, timeout: 8s, provisioned: 9, cap: 10, panic: {window: 20s, threshold: 3}, <<: *signal}
  - concurrency: {rate: r, latency: l, per_replica: 2}
  - concurrency: {rate: r, duration: 250ms, per_replica: 2}
  - schedule: {from: 0 8 * * *, until: 0 9 * * *, zone: UTC0, min: 4, max: 50, multiple: 2}
  - forecast: {metric: m, per_replica: 2, activation: 3, zone: UTC0, buffer: 4, lead: 5s, mode: forecast_only,
               min_confidence: 0.6, <<: *signal}
";

fn with_every_key() -> OwnedPolicy {
    macro_rules! signal {
        ($section:expr) => {{
            let fallback = Fallback::new(FallbackMode::AtMost(5)).failures(4).after(secs(3));
            $section.max_age(secs(540)).lag(secs(1)).averaged(secs(2)).fallback(fallback).into()
        }};
    }
    let target = Target::new("m", 2.0).warmup(secs(5)).across(Across::Percentile(99.9)).only(Only::Up).gain(0.5);
    let queue = Queue::new("r", "b", 2.0, secs(3)).served("s").only(Only::Up).activation(4.0);
    let (up, down) = ([Band::above(8.0, Adjustment::Exactly(9))], [Band::below(6.0, Adjustment::Percent(7.0))]);
    let step = Step::new("m", &up).warmup(secs(5)).across(Across::Sum).activation(1.0).down_bands(&down);
    let by_two = [Band::above(1.0, Adjustment::Replicas(2))];
    let concurrency = Concurrency::new("m", 2.0).backlog("b").only(Only::Up).activation(3.0).limit(4.0).drain(secs(5));
    let concurrency = concurrency.window(secs(60)).duration(secs(7)).timeout(secs(8)).provisioned(9.0).cap(10.0);
    let forecast = Forecast::new("m", 2.0).activation(3.0).zone("UTC0").buffer(4.0).lead(secs(5));
    let rules = [
        signal!(Auto::new("r", 2.0, secs(3), 0.01).backlog("b").only(Only::Up)),
        Auto::from_backlog("b", "s", 2.0, secs(3), 0.01).into(),
        signal!(Slo::new("r", "s", "u", 0.01).in_flight("f").only(Only::Up)),
        Slo::from_in_flight("r", "s", "f", 0.01).served("v").into(),
        signal!(target.max_factor(3.0).activation(4.0).limit(6.0)),
        signal!(Total::new("m", 2.0).only(Only::Up).activation(3.0).limit(4.0)),
        signal!(queue.futile(Futile::Alert)),
        Queue::from_rate("r", 2.0).futile(Futile::Stop).fallback(Fallback::new(FallbackMode::Current)).into(),
        signal!(step.up_confirm(2).up_of(3).down_confirm(4).down_of(5)),
        Step::new("m", &by_two)
            .only(Only::Up)
            .across(Across::Max)
            .fallback(Fallback::new(FallbackMode::Static(6)))
            .into(),
        signal!(concurrency.panic_window(secs(20)).panic_threshold(3.0)),
        Concurrency::from_rate_and_latency("r", "l", 2.0).into(),
        Concurrency::from_rate("r", Duration::from_millis(250), 2.0).into(),
        Schedule::at_least("0 8 * * *", "0 9 * * *", 4).zone("UTC0").max(50).multiple(2.0).into(),
        signal!(forecast.mode(ForecastMode::ForecastOnly).min_confidence(0.6)),
    ];
    let (up, down) = ([Limit::replicas(9, secs(30))], [Limit::percent(10.0, secs(40))]);
    let policy: PolicyBuilder = signal!(Policy::builder(90, &rules).name("all").min(3).interval(secs(10)));
    let policy = policy.startup(secs(20)).adopt_startup(true).history(History::Expire).pausable(false).warmup(secs(4));
    let policy = policy.admit_concurrency(6.0).idle_replicas(1).idle_after(secs(5)).idle_wake_budget(secs(6));
    let policy = policy.up_tolerance(0.2).up_window(secs(7)).up_cooldown(secs(8)).up_select(Select::Loosest);
    let policy = policy.down_tolerance(0.3).down_window(secs(9)).down_cooldown(secs(11)).down_select(Select::Strictest);
    policy.up_limits(&up).down_limits(&down).warm_pool_min(7).warm_pool_prepared(8).build().unwrap()
}

#[test]
fn it_writes_each_key_as_a_file_does() {
    assert_eq!(with_every_key(), read(EVERY_KEY));
}

#[test]
fn it_has_every_native_key_in_every_rule_that_takes_it() {
    const TOP: u32 = 1;
    let is_imported = |identifier: &str| {
        ["aws", "cron", "hpa", "keda", "knative", "kubernetes"].iter().any(|peer| identifier.starts_with(peer))
    };
    let native = || KEYS.iter().filter(|key| !is_imported(key.identifier));
    let opened = native().filter_map(|key| match key.kind {
        Kind::Rule(scope) | Kind::Item(scope) => Some(scope),
        _ => None,
    });
    let within = |scope| native().filter(move |key| key.scope & scope != 0).map(move |key| (scope, key.name));
    let mut missing: BTreeSet<_> = opened.chain([TOP]).flat_map(within).collect();
    assert!(missing.len() > 100);

    let (mut section, mut entry) = (TOP, 0);
    for (tag, ..) in with_every_key().as_policy().settings().map(|setting| setting.parts()) {
        let key = KEYS.iter().find(|key| key.tag == tag).unwrap();
        let scope = [entry, section, TOP].into_iter().find(|scope| key.scope & scope != 0).unwrap();
        missing.remove(&(scope, key.name));
        match key.kind {
            Kind::Rule(opened) => (section, entry) = (opened, 0),
            Kind::Item(opened) => entry = opened,
            _ => {}
        }
    }
    assert_eq!(missing, BTreeSet::new());
}

#[test]
fn the_order_of_calls_makes_no_difference_and_the_last_call_wins() {
    let rule = Concurrency::from_rate("r", secs(1), 2.0);
    let one = Policy::builder(9, &[rule.latency("l").backlog("b").into()]).min(5).startup(secs(1)).min(2).build();
    assert_eq!(one, Policy::builder(9, &[rule.backlog("b").latency("l").into()]).min(2).startup(secs(1)).build());
    assert_eq!(one.unwrap().as_policy().metrics().position(|name| name == "l"), Some(2));
}

#[test]
fn the_core_refuses_by_name_what_types_cannot_rule_out() {
    let refusal = |rule: Target| Policy::builder(9, &[rule.into()]).build().unwrap_err().to_string();
    let cpu = Target::new("cpu", 0.5);
    for (rule, field) in [
        (Target::new("", 0.5), "metric"),
        (Target::new("cpu", f64::NAN), "value"),
        (cpu.lag(Duration::from_micros(1)), "lag"),
        (cpu.lag(Duration::MAX), "lag"),
        (cpu.across(Across::Sum), "across"),
        (cpu.across(Across::Percentile(100.5)), "across"),
        (cpu.across(Across::Percentile(99.99999)), "across"),
        (cpu.across(Across::Percentile(f64::NAN)), "across"),
    ] {
        assert!(refusal(rule).starts_with(&format!("rules[0].target.{field}: must ")), "{}", refusal(rule));
    }
    assert!(Policy::builder(9, &[cpu.lag(Duration::from_secs_f32(0.1)).into()]).build().is_ok());
}

#[test]
fn a_short_buffer_is_refused_with_the_length_that_works() {
    let rules = [Total::new("jobs", 30.0).into()];
    let error = Policy::builder(9, &rules).build_in(&mut [0; 8]).unwrap_err();
    let needed = error.to_string().rsplit(' ').next().unwrap().parse().unwrap();
    assert_eq!(error.kind(), ErrorKind::TooSmall);
    assert!(Policy::builder(9, &rules).build_in(&mut vec![0; needed]).is_ok());
    assert!(Policy::builder(9, &rules).build_in(&mut vec![0; needed - 1]).is_err());
}
