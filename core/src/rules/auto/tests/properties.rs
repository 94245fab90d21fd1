//! What holds for every state and every reading.

use bytemuck::Zeroable;

use super::super::{Goal, Learned, Tick, step};
use super::fleet::{Fleet, bursts, wave};

const EXTREMES: [f64; 9] = [0.0, 5e-324, 1e-9, 0.5, 1.0, 300.0, 1e18, 1e308, f64::MAX];

/// Demand that multiplies for ten minutes in every twenty.
fn crowds(time: f64, _: f64, _: &mut fastrand::Rng) -> f64 {
    libm::exp(time % 1_200.0 / 200.0).min(20.0)
}

fn values(learned: &mut Learned) -> &mut [f64] {
    bytemuck::cast_slice_mut(core::slice::from_mut(learned))
}

#[test]
fn the_state_is_small() {
    assert!(size_of::<Learned>() <= 4 * 1024);
}

#[test]
fn more_demand_or_backlog_never_gives_fewer_replicas() {
    let mut random = fastrand::Rng::with_seed(1);
    let fleets = [
        Fleet::service(),
        Fleet::worker(),
        Fleet { interval: 5.0, irregular: true, ..Fleet::worker() },
        Fleet { interval: 5.0, min: 0, speed: 0.7, ..Fleet::service() },
        Fleet { reports_backlog: false, ..Fleet::worker() },
        Fleet { infers_rate: true, admitted: 0.8, ..Fleet::service() },
        Fleet { could_flap: true, ..Fleet::service() },
    ];
    for (mut fleet, traffic) in fleets.into_iter().zip([wave, bursts, bursts, bursts, wave, bursts, crowds]) {
        for _ in 0..100 {
            fleet.run(17.0 * fleet.interval, traffic);
            let (learned, now) = (fleet.learned, fleet.now);
            fleet.now += fleet.interval * f64::from(random.u8(0..3));
            let ready = random.u32(0..=fleet.count());
            let (mut demand, mut backlog, mut least) = (0.0, 0.0, Some(0));
            for _ in 0..40 {
                let count = fleet.advise(ready, demand, backlog).count;
                assert!(count >= least, "{count:?} after {least:?} at {demand}, {backlog}");
                (fleet.learned, least) = (learned, count);
                if random.bool() {
                    demand = demand * 1.2 + random.f64();
                } else {
                    backlog = backlog * 1.4 + random.f64() * 10.0;
                }
            }
            fleet.now = now;
        }
    }
}

#[test]
fn any_finite_state_and_reading_leave_only_finite_numbers() {
    let mut random = fastrand::Rng::with_seed(2);
    let extreme = |random: &mut fastrand::Rng| random.choice(EXTREMES).unwrap();
    let whole = |random: &mut fastrand::Rng| random.choice([0, 1, 7, 60_000, u32::MAX]).unwrap();
    for round in 0..300 {
        let mut learned = Learned::zeroed();
        for value in values(&mut learned).iter_mut().filter(|_| round % 3 > 0) {
            *value = extreme(&mut random) * if random.bool() { 1.0 } else { -1.0 };
        }
        let goal = Goal {
            capacity: extreme(&mut random).max(5e-324),
            max_wait_ms: whole(&mut random),
            loss: extreme(&mut random).min(1.0),
        };
        let mut now_ms = 0_i64;
        for _ in 0..20 {
            now_ms = now_ms.saturating_add(random.choice([0, 1, 60_000, 60_000, 1 << 40, i64::MAX / 2]).unwrap());
            let tick = Tick {
                now_ms,
                gap_ms: whole(&mut random).into(),
                watched_ms: whole(&mut random).into(),
                partial: random.bool(),
                interval_ms: whole(&mut random),
                startup_ms: whole(&mut random),
                requested: whole(&mut random),
                ready: whole(&mut random),
                min: 0,
                max: whole(&mut random),
                rate: (random.u8(0..5) > 0).then(|| extreme(&mut random)),
                backlog: random.bool().then(|| extreme(&mut random)),
                served: random.bool().then(|| extreme(&mut random)),
                admitted: extreme(&mut random).min(1.0),
                could_flap: random.bool(),
            };
            let advice = step(&goal, &mut learned, &tick);
            assert!(
                [advice.outlook.expected, advice.outlook.headroom, advice.outlook.budget_used, advice.load]
                    .iter()
                    .all(|n| n.is_finite() && *n >= 0.0)
            );
            assert!(values(&mut learned).iter().all(|value| value.is_finite()));
        }
    }
}
