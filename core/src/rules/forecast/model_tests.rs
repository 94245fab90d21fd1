use bytemuck::Zeroable;
use fastrand::Rng;

use super::Model;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// 2026-01-05 00:00.
const MONDAY: i64 = 20_458 * DAY;

/// 10 at night and 100 from 09:00 to 18:00, with an hour's ramp at each end. Times count from Monday.
fn office(time: i64) -> f64 {
    let hour = (time % DAY) as f64 / 3600.0;
    10.0 + 90.0 * (hour - 8.0).min(19.0 - hour).clamp(0.0, 1.0)
}

fn closed_on(days: [i64; 2]) -> impl Fn(i64) -> f64 {
    move |time| if days.contains(&(time / DAY % 7)) { 10.0 } else { office(time) }
}

fn trained(days: i64, interval: usize, mut demand: impl FnMut(i64) -> f64) -> Model {
    let mut model = Model::zeroed();
    (0..days * DAY + interval as i64).step_by(interval).for_each(|time| model.learn(MONDAY + time, demand(time)));
    model
}

/// Over the given days, the forecast is never below the truth or above the truth of the quarter hour on either side.
#[track_caller]
fn assert_follows(model: &Model, days: core::ops::Range<i64>, truth: impl Fn(i64) -> f64, slack: f64) {
    for time in (days.start * DAY + 150..days.end * DAY).step_by(300) {
        let forecast = model.peak(MONDAY + time, MONDAY + time).unwrap();
        let nearby = truth(time - 900).max(truth(time)).max(truth(time + 900));
        let expected = truth(time) - slack..=nearby + slack;
        assert!(expected.contains(&forecast), "day {} {} h: {forecast}", time / DAY, (time % DAY) as f64 / 3600.0);
    }
}

#[test]
fn one_day_is_enough_to_follow_a_ramp() {
    assert_eq!(Model::zeroed().peak(MONDAY, MONDAY + DAY), None);
    for interval in [7, 60, 300] {
        assert_follows(&trained(1, interval, office), 1..8, office, 5.0);
    }
}

#[test]
fn the_peak_covers_the_whole_span() {
    let model = trained(1, 60, office);
    let peak = |from, until| model.peak(MONDAY + DAY + from * HOUR, MONDAY + DAY + until * HOUR).unwrap().round();
    assert_eq!([peak(1, 7), peak(7, 10), peak(3, 23), peak(20, 30)], [10.0, 100.0, 100.0, 10.0]);
}

#[test]
fn coarse_readings_cover_every_hour() {
    for interval in [1800, 3600, 3 * 3600] {
        let model = trained(2, interval, office);
        for (hour, expected) in [(4, 10.0), (13, 100.0), (14, 100.0), (23, 10.0)] {
            let time = MONDAY + 2 * DAY + hour * HOUR + 1200;
            assert_eq!(model.peak(time, time).map(f64::round), Some(expected));
        }
    }
}

#[test]
fn a_week_tells_weekdays_from_the_weekend() {
    assert_follows(&trained(7, 60, closed_on([5, 6])), 7..14, closed_on([5, 6]), 3.0);
}

#[test]
fn two_weeks_learn_what_sets_one_day_apart() {
    let friday_night = |time: i64| office(time) + if time / HOUR % 168 == 4 * 24 + 21 { 300.0 } else { 0.0 };
    assert_follows(&trained(14, 60, friday_night), 14..21, friday_night, 3.0);

    let model = trained(14, 60, closed_on([4, 5]));
    let noons = [0, 3, 4, 5, 6].map(|day| MONDAY + day * DAY + 12 * HOUR);
    assert_eq!(noons.map(|noon| model.peak(noon, noon).unwrap().round()), [100.0, 100.0, 10.0, 10.0, 100.0]);
}

#[test]
fn one_spike_or_outage_on_any_day_is_outvoted() {
    let usual = |time: i64| closed_on([5, 6])(time) + if time / HOUR % 168 == 2 * 24 + 9 { 50.0 } else { 0.0 };
    for day in 14..21 {
        for (upset, length) in [(5000.0, 2400), (0.0, 5 * HOUR), (f64::NAN, DAY)] {
            let during = day * DAY + 8 * HOUR..day * DAY + 8 * HOUR + length;
            let model = trained(day + 2, 300, |time| if during.contains(&time) { upset } else { usual(time) });
            let clean = trained(day + 2, 300, usual);
            for time in (MONDAY..MONDAY + 7 * DAY).step_by(900) {
                let ratio = model.peak(time, time).unwrap() / clean.peak(time, time).unwrap();
                assert!((0.9..1.1).contains(&ratio), "{upset} on day {day}: {ratio} at {}", (time - MONDAY) / HOUR);
            }
        }
    }
}

#[test]
fn a_spike_on_the_first_day_is_soon_forgotten() {
    let spiked = |length| move |time| if (3 * HOUR..3 * HOUR + length).contains(&time) { 5000.0 } else { office(time) };
    assert_follows(&trained(1, 60, spiked(120)), 1..2, office, 3.0);
    assert_follows(&trained(2, 60, spiked(1200)), 2..3, office, 3.0);
}

#[test]
fn a_lasting_change_is_followed_within_three_days() {
    let doubled = |time| office(time) * if time >= 21 * DAY { 2.0 } else { 1.0 };
    assert_follows(&trained(24, 300, doubled), 24..26, doubled, 10.0);
}

#[test]
fn confidence_tells_a_pattern_from_noise() {
    let mut random = Rng::with_seed(1);
    assert_eq!(trained(1, 60, office).confidence(), 0.0);
    assert!(trained(5, 60, |time| office(time) * (0.8 + 0.4 * random.f64())).confidence() > 0.9);
    let erratic = |time| Rng::with_seed((time / HOUR) as u64).f64().powi(4);
    assert!(trained(5, 60, erratic).confidence() < 0.4);
    assert!(trained(6, 60, |time| if time < 5 * DAY { office(time) } else { 1000.0 }).confidence() < 0.5);
}

#[test]
fn idle_hours_are_forecast_as_exactly_zero() {
    let model = trained(3, 60, |time| office(time) - 10.0);
    assert_eq!(model.peak(MONDAY + HOUR, MONDAY + 7 * HOUR), Some(0.0));
}

#[test]
fn any_finite_state_and_any_input_stay_finite() {
    let mut random = Rng::with_seed(2);
    let odd = |random: &mut Rng| match random.u8(..3) {
        0 => random.choice([0.0, -0.0, 1.0, 5e-324, f64::MAX, f64::MIN]).unwrap(),
        1 => random.f64() * 100.0,
        _ => f64::from_bits(random.u64(..)),
    };
    for _ in 0..100 {
        let mut model = Model::zeroed();
        for value in bytemuck::cast_slice_mut::<_, f64>(core::slice::from_mut(&mut model)) {
            *value = Some(odd(&mut random)).filter(|value| value.is_finite()).unwrap_or(0.0);
        }
        let mut time = random.i64(..) >> random.u32(..64);
        for _ in 0..100 {
            time = time.saturating_add(random.i64(-HOUR..4 * HOUR));
            model.learn(time, if random.u8(..20) == 0 { f64::INFINITY } else { odd(&mut random) });
            assert!(model.peak(time, time.saturating_add(900)).is_none_or(|peak| peak >= 0.0 && peak.is_finite()));
            assert!((0.0..=1.0).contains(&model.confidence()));
        }
        assert!(model.peak(i64::MIN, i64::MAX).is_none_or(f64::is_finite));
        assert!(bytemuck::cast_slice::<_, f64>(&[model]).iter().all(|value| value.is_finite()));
    }
}
