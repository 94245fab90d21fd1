//! Vertical sizing, against cases worked from the Vertical Pod Autoscaler's rules.
#![cfg(all(feature = "vertical", feature = "stored"))]

use std::ops::Range;

use trimtab::vertical::{
    Action, Amounts, Cause, Config, Current, MAX_AMOUNT, Pod, Recommendation, Recommender, Resize, Resource, Setting,
    Sizing, Slot, Update, UpdateMode,
};
use trimtab::{ErrorKind, Resume};

const MINUTE: i64 = 60_000;
const HOUR: u64 = 3_600_000;
const DAY: i64 = 1440;
const MIB: u64 = 1 << 20;
const NONE: Amounts = Amounts { cpu: None, memory: None };

fn both(cpu: u64, memory: u64) -> Amounts {
    Amounts { cpu: Some(cpu), memory: Some(memory) }
}

fn fresh(settings: &[(Setting, f64)]) -> Recommender {
    Recommender::new(&Config::new(settings).unwrap())
}

fn feed(recommender: &mut Recommender, minutes: Range<i64>, usage: Amounts) {
    for minute in minutes {
        assert!(recommender.observe(minute * MINUTE, 1, usage).unwrap());
    }
}

fn after(minutes: i64, usage: Amounts, settings: &[(Setting, f64)]) -> Recommender {
    let mut recommender = fresh(settings);
    feed(&mut recommender, 0..minutes + 1, usage);
    recommender
}

fn range(advice: Option<Recommendation>) -> [u64; 3] {
    advice.map(|advice| [advice.lower, advice.target, advice.upper]).unwrap()
}

fn sizing(recommender: &Recommender) -> Sizing {
    recommender.recommend(&Current::default())
}

fn cpu(recommender: &Recommender) -> [u64; 3] {
    range(sizing(recommender).cpu)
}

fn memory(recommender: &Recommender) -> [u64; 3] {
    range(sizing(recommender).memory)
}

/// The verdict after a day at 500 m, which gives 585 / 587 / 1174.
fn verdict(settings: &[(Setting, f64)], current: Current, pod: Pod) -> Update {
    let recommender = after(DAY, Amounts::cpu(500), settings);
    recommender.config().update(&pod, [recommender.recommend(&current)])
}

fn requesting(millicores: u64) -> Current {
    Current::new(both(millicores, MIB), NONE)
}

#[test]
fn bounds_close_in_as_history_grows() {
    assert_eq!(cpu(&after(0, Amounts::cpu(500), &[])), [25, 587, MAX_AMOUNT]);
    assert_eq!(cpu(&after(60, Amounts::cpu(500), &[])), [559, 587, 14_675]);
    assert_eq!(cpu(&after(DAY, Amounts::cpu(500), &[])), [585, 587, 1174]);
    assert_eq!(cpu(&after(8 * DAY, Amounts::cpu(500), &[])), [586, 587, 660]);
}

#[test]
fn memory_follows_its_peak() {
    assert_eq!(memory(&after(DAY, both(500, 1024 * MIB), &[])), [1_236_186_166, 1_238_659_775, 2_477_319_550]);
    let mut recommender = after(600, both(500, 100 * MIB), &[]);
    feed(&mut recommender, 601..602, both(500, 1024 * MIB));
    feed(&mut recommender, 602..DAY, both(500, 100 * MIB));
    assert_eq!(memory(&recommender)[1], 1_238_659_775);
}

#[test]
fn a_tiny_container_gets_its_share_of_the_pod_minimum() {
    let recommender = after(DAY, both(1, 5 * MIB), &[]);
    assert_eq!((cpu(&recommender), memory(&recommender)), ([25; 3], [262_144_000; 3]));
    assert_eq!(memory(&after(DAY, both(1, 5 * MIB), &[(Setting::Containers, 2.0)])), [131_072_000; 3]);
}

#[test]
fn kills_raise_memory_without_compounding() {
    let mut recommender = after(10, both(500, 400 * MIB), &[]);
    for minute in 11..15 {
        assert!(recommender.out_of_memory(minute * MINUTE, 1, 512 * MIB).unwrap());
        assert_eq!(memory(&recommender)[1], 764_046_746);
    }
    assert_eq!(memory(&after(0, Amounts::memory(644_245_094), &[]))[1], 764_046_746);
    assert!(!recommender.out_of_memory(-DAY * MINUTE, 1, 4096 * MIB).unwrap());
}

#[test]
fn a_kill_adds_at_least_100_mib_to_the_real_peak() {
    let mut recommender = after(10, Amounts::memory(300 * MIB), &[]);
    recommender.out_of_memory(11 * MINUTE, 1, 50 * MIB).unwrap();
    assert_eq!(memory(&recommender), memory(&after(0, Amounts::memory(400 * MIB), &[])));
}

/// The minutes at `then` that it takes to change the target after 8 days at `first`, and both targets.
fn turn(first: u64, then: u64) -> (i64, u64, u64) {
    let mut recommender = after(8 * DAY - 1, Amounts::cpu(first), &[]);
    let before = cpu(&recommender)[1];
    let minutes = (1..8 * DAY).find(|minute| {
        recommender.observe((8 * DAY - 1 + minute) * MINUTE, 1, Amounts::cpu(then)).unwrap();
        cpu(&recommender)[1] != before
    });
    (minutes.unwrap(), before, cpu(&recommender)[1])
}

#[test]
fn the_target_rises_in_hours_and_falls_in_days() {
    assert_eq!(turn(500, 2000), (219, 587, 2406));
    let (minutes, before, after) = turn(2000, 500);
    assert_eq!(((minutes + 3) / 6, before, after), (796, 2406, 587));
}

#[test]
fn decay_is_the_same_after_hundreds_of_half_lives() {
    let turns = [20, 99, 100, 101, 2000].map(|hours| {
        let mut recommender = after(hours * 60 - 3, Amounts::cpu(2000), &[(Setting::CpuHalfLife, HOUR as f64)]);
        (0..600).position(|minute| {
            recommender.observe((hours * 60 - 2 + minute) * MINUTE, 1, Amounts::cpu(500)).unwrap();
            cpu(&recommender)[1] == 587
        })
    });
    assert_eq!(turns, [Some(199); 5]); // log2(10) hours
}

#[test]
fn old_readings_are_dropped_and_silence_changes_nothing_for_eight_days() {
    let mut recommender = after(DAY, both(2000, MIB), &[]);
    assert!(!recommender.observe(DAY * MINUTE, 1, Amounts::cpu(9000)).unwrap());
    assert!(!recommender.observe(0, 1, Amounts::memory(9000 * MIB)).unwrap());
    assert!(recommender.observe(DAY * MINUTE, 1, Amounts::memory(MIB)).unwrap());
    let mut forgetful = recommender.clone();
    feed(&mut recommender, 9 * DAY..9 * DAY + 1, Amounts::cpu(500));
    feed(&mut forgetful, 9 * DAY + 1..9 * DAY + 2, Amounts::cpu(500));
    assert_eq!((cpu(&recommender)[1], cpu(&forgetful)[1]), (2406, 587));
    assert_eq!(sizing(&forgetful).memory, None);
}

#[test]
fn each_pod_gives_one_peak_and_keeps_its_slot_while_it_lives() {
    let config = Config::new(&[(Setting::MemoryTargetPercentile, 0.5)]).unwrap();
    let mut recommender = Recommender::with_slots(&config, [Slot::default(); 3]);
    for minute in 0..100 {
        recommender.observe(minute * MINUTE, 1, Amounts::memory(MIB)).unwrap();
    }
    for pod in [2, 3] {
        recommender.observe(100 * MINUTE, pod, Amounts::memory(1024 * MIB)).unwrap();
    }
    assert_eq!(range(recommender.recommend(&Current::default()).memory)[1], 1_238_659_775);
    assert_eq!(recommender.observe(158 * MINUTE, 4, Amounts::cpu(1)).unwrap_err().kind(), ErrorKind::TooSmall);
    assert!(recommender.observe(159 * MINUTE, 4, Amounts::cpu(1)).unwrap());
}

#[test]
fn rounding_comes_before_the_least_and_most_allowed() {
    let settings = [(Setting::CpuRound, 100.0), (Setting::CpuMax, 550.0), (Setting::MemoryControlled, 0.0)];
    let sizing = sizing(&after(DAY, both(500, MIB), &settings));
    assert_eq!((range(sizing.cpu), sizing.cpu.unwrap().uncapped_target, sizing.memory), ([550; 3], 600, None));
    assert_eq!(cpu(&after(DAY, Amounts::cpu(500), &[(Setting::CpuMin, 700.0)])), [700, 700, 1174]);
}

#[test]
fn limits_keep_their_proportion() {
    let advise = |settings: &[_], request, limit| {
        let current = Current::new(Amounts { cpu: request, ..NONE }, Amounts { cpu: limit, ..NONE });
        after(DAY, Amounts::cpu(500), settings).recommend(&current).cpu.map(|cpu| (cpu.target, cpu.limit)).unwrap()
    };
    assert_eq!(advise(&[], Some(100), Some(300)), (587, Some(1761)));
    assert_eq!(advise(&[], Some(100), None), (587, None));
    assert_eq!(advise(&[], None, Some(300)), (587, Some(587)));
    assert_eq!(advise(&[], Some(300), Some(300)), (587, Some(587)));
    assert_eq!(advise(&[(Setting::RequestsOnly, 1.0)], Some(100), Some(300)), (300, Some(300)));
}

#[test]
fn what_makes_a_pod_a_candidate() {
    let cause = |current, hours| verdict(&[], current, Pod::new(hours * HOUR, 5)).cause;
    assert_eq!(
        [584, 585, 1174, 1175].map(|request| cause(requesting(request), 1) == Cause::OutOfRange),
        [true, false, false, true]
    );
    assert_eq!(cause(Current::default(), 1), Cause::OutOfRange);
    assert_eq!([11, 12].map(|hours| cause(requesting(700), hours)), [Cause::None, Cause::Drift]);
    assert_eq!(cause(requesting(650), 12), Cause::None);
    assert_eq!(cause(requesting(600).killed_after_ms(599_999), 1), Cause::QuickOom);
    assert_eq!(cause(requesting(600).killed_after_ms(600_000), 1), Cause::None);
    assert_eq!(cause(requesting(587).killed_after_ms(1), 1), Cause::None);
    let update = verdict(&[], requesting(700), Pod::new(0, 5));
    assert_eq!((update.difference, update.grows), (113.0 / 700.0, false));
}

#[test]
fn containers_are_added_up_first() {
    let recommender = after(DAY, Amounts::cpu(500), &[]);
    let containers = [474, 700].map(|request| recommender.recommend(&requesting(request)));
    let update = recommender.config().update(&Pod::new(0, 2), containers);
    assert_eq!((update.difference, update.grows, update.cause), (0.0, true, Cause::OutOfRange));
}

#[test]
fn the_eviction_budget() {
    let judge = |least, replicas, running, evicted, is_pending| {
        let mut pod = Pod::new(0, replicas);
        (pod.running, pod.pending, pod.evicted, pod.is_pending) = (running, replicas - running, evicted, is_pending);
        let update = verdict(&[(Setting::MinReplicas, least)], requesting(100), pod);
        (update.evictable, update.action)
    };
    assert_eq!(judge(2.0, 5, 5, 0, false), (2, Action::Evict));
    assert_eq!(judge(2.0, 5, 4, 1, false), (0, Action::Wait));
    assert_eq!(judge(2.0, 5, 3, 0, true), (0, Action::Evict));
    assert_eq!(judge(2.0, 1, 1, 0, false), (0, Action::Wait));
    assert_eq!(judge(1.0, 1, 1, 0, false), (1, Action::Evict));
    assert_eq!(judge(1.0, 1, 1, 1, false), (0, Action::Wait));
}

#[test]
fn each_update_mode() {
    use Action::{AtCreation, Evict, Keep, Wait};
    let resizes = [
        (Resize::None, 0),
        (Resize::Deferred, 300_000),
        (Resize::Deferred, 300_001),
        (Resize::InProgress, HOUR),
        (Resize::InProgress, HOUR + 1),
        (Resize::Failed, 0),
    ];
    for (mode, expected) in [
        (UpdateMode::Off, [Keep; 6]),
        (UpdateMode::Initial, [AtCreation; 6]),
        (UpdateMode::Recreate, [Evict; 6]),
        (UpdateMode::InPlaceOrRecreate, [Action::Resize, Wait, Evict, Wait, Evict, Evict]),
        (UpdateMode::InPlace, [Action::Resize, Wait, Wait, Wait, Wait, Wait]),
    ] {
        let actions = resizes.map(|resize| {
            let mut pod = Pod::new(0, 4);
            (pod.resize, pod.resize_ms) = resize;
            verdict(&[(Setting::UpdateMode, f64::from(mode as u8))], requesting(100), pod).action
        });
        assert_eq!(actions, expected, "{mode:?}");
    }
}

#[test]
fn eviction_requirements() {
    let evicts = |setting, value| {
        [100, 2000]
            .map(|request| verdict(&[(setting, value)], requesting(request), Pod::new(0, 4)).action == Action::Evict)
    };
    assert_eq!(evicts(Setting::RequireCpu, 1.0), [true, false]);
    assert_eq!(evicts(Setting::RequireCpu, 2.0), [false, true]);
    // Memory has no recommendation, which VPA takes for a target of 0.
    assert_eq!(evicts(Setting::RequireEither, 2.0), [true, true]);
    assert_eq!(evicts(Setting::RequireMemory, 1.0), [false, false]);
}

#[test]
fn the_simple_method_takes_nearest_ranks() {
    let (config, mut random) = (Config::new(&[]).unwrap(), fastrand::Rng::with_seed(1));
    for count in 1..=300usize {
        let mut readings: Vec<u64> = (0..count).map(|_| 1 + (random.u64(..1 << 46) >> random.u32(..46))).collect();
        let simple = config.simple(Resource::Memory, &readings).unwrap();
        readings.sort_unstable();
        assert_eq!([simple.request, simple.limit], [50, 99].map(|p| readings[(count * p).div_ceil(100) - 1]));
    }
    assert_eq!(config.simple(Resource::Cpu, &[]), None);
}

#[test]
fn bad_settings_name_themselves() {
    for &(setting, name, _) in Setting::ALL {
        for value in [f64::NAN, -1.0, 1e15] {
            assert!(Config::new(&[(setting, value)]).unwrap_err().to_string().starts_with(&format!("{name}: ")));
        }
        assert_eq!(Setting::from_code(setting as u32), Some(setting));
    }
    assert!(Config::new(&[(Setting::MemoryMin, 2.0), (Setting::MemoryMax, 1.0)]).is_err());
}

fn snapshot(recommender: &Recommender) -> Vec<u8> {
    let mut bytes = vec![0; recommender.snapshot_len()];
    assert_eq!(recommender.snapshot(&mut bytes), Ok(bytes.len()));
    bytes
}

#[test]
fn restoring_on_a_new_clock_at_every_reading_changes_nothing() {
    let settings = [(Setting::CpuHalfLife, HOUR as f64), (Setting::MemoryWindow, 6.0 * HOUR as f64)];
    let (mut steady, mut rebooted, mut random) = (fresh(&settings), fresh(&settings), fastrand::Rng::with_seed(1));
    let mut t_ms = 0;
    for _ in 0..1000 {
        let (downtime, now_ms) = (random.u64(1..HOUR), random.i64(-1 << 50..1 << 50));
        let bytes = snapshot(&rebooted);
        rebooted = fresh(&settings);
        rebooted.restore(&bytes, Resume::NewClock { now_ms, downtime_ms: Some(downtime) }).unwrap();
        t_ms += downtime as i64;
        let (pod, usage, killed) =
            (random.u64(..4), both(random.u64(..3000), random.u64(..2000 * MIB)), random.u8(..) < 9);
        for (recommender, t_ms) in [(&mut steady, t_ms), (&mut rebooted, now_ms)] {
            recommender.observe(t_ms, pod, usage).unwrap();
            if killed {
                recommender.out_of_memory(t_ms, pod, 1500 * MIB).unwrap();
            }
        }
        assert_eq!(sizing(&steady), sizing(&rebooted));
    }
}

#[test]
fn a_longer_half_life_after_a_restore_still_learns() {
    let bytes = snapshot(&after(3 * DAY, Amounts::cpu(500), &[(Setting::CpuHalfLife, HOUR as f64)]));
    let mut recommender = fresh(&[]);
    recommender.restore(&bytes, Resume::SameClock).unwrap();
    feed(&mut recommender, 3 * DAY + 1..3 * DAY + 60, Amounts::cpu(2000));
    assert_eq!(cpu(&recommender)[1], 2406);
}

#[test]
fn damaged_snapshots_are_refused_and_change_nothing() {
    let bytes = snapshot(&after(60, both(500, 400 * MIB), &[]));
    let mut recommender = after(5, Amounts::cpu(100), &[]);
    let before = snapshot(&recommender);
    for length in 0..bytes.len() {
        assert_eq!(recommender.restore(&bytes[..length], Resume::SameClock).unwrap_err().kind(), ErrorKind::Truncated);
    }
    for bit in 0..8 * bytes.len() {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(recommender.restore(&damaged, Resume::SameClock).is_err());
    }
    assert_eq!(snapshot(&recommender), before);
    let mut cramped = Recommender::with_slots(recommender.config(), []);
    assert_eq!(cramped.restore(&bytes, Resume::SameClock).unwrap_err().kind(), ErrorKind::TooSmall);
}

#[test]
fn extreme_readings_and_forged_snapshots_keep_the_arithmetic_in_range() {
    let mut random = fastrand::Rng::with_seed(2);
    let original = snapshot(&after(60, both(500, 400 * MIB), &[]));
    let crc = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
    for _ in 0..3000 {
        let mut bytes = original[..original.len() - 4].to_vec();
        let at = random.usize(12..bytes.len() - 8);
        random.fill(&mut bytes[at..at + 8]);
        bytes.extend(crc.checksum(&bytes).to_le_bytes());
        let mut recommender = fresh(&[]);
        let _ = recommender.restore(&bytes, Resume::NewClock { now_ms: random.i64(..), downtime_ms: None });
        for _ in 0..4 {
            let [a, b, t] = [(); 3].map(|()| random.u64(..) >> random.u32(..64));
            let _ = recommender.observe(t as i64, 1, both(a, b));
            let _ = recommender.out_of_memory((t as i64).wrapping_neg(), 1, a);
            let sizing = recommender.recommend(&Current::new(both(a, b), both(b, a)));
            assert!([sizing.cpu, sizing.memory].iter().flatten().all(|advice| advice.upper <= MAX_AMOUNT));
            assert!(recommender.config().update(&Pod::new(a, b as u32), [sizing; 2]).difference.is_finite());
        }
    }
}
