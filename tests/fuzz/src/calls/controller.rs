//! Calls on a controller, its forecasts and its log.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use trimtab::Policy;
use trimtab_c::controller::*;
use trimtab_c::decision::*;
use trimtab_c::forecast::*;
use trimtab_c::message::*;
use trimtab_c::observation::*;
use trimtab_c::settings::trimtab_setting;
use trimtab_c::status::*;
use trimtab_c::stored::*;

use super::{on, read_bytes, read_text, relocate, sized, spoil, with_message};
use crate::memory::Block;
use crate::stepping::{Subject, open};
use crate::values::Values;

pub struct Host {
    stored: Vec<u8>,
    subject: Subject,
    snapshot: Vec<u8>,
    t_ms: i64,
    replicas: u32,
}

impl Host {
    pub fn new(stored: Vec<u8>) -> Option<Self> {
        let (policy, length, mut bytes) = (stored.as_ptr().cast(), stored.len(), 0);
        let status = with_message(|why| unsafe { trimtab_storage_size_stored(policy, length, &mut bytes, why) });
        (status == TRIMTAB_OK).then(|| {
            let mut block = Block::new(bytes);
            let status =
                unsafe { trimtab_init_stored(block.pointer(), bytes, policy, length, &mut null_mut(), null_mut()) };
            assert_eq!(status, TRIMTAB_OK);
            Self { stored, subject: Subject(block), snapshot: Vec::new(), t_ms: 0, replicas: 3 }
        })
    }

    pub fn call(&mut self, call: u16, values: &mut Values) {
        let block = &mut self.subject.0;
        let controller = block.pointer().cast();
        match call {
            0 => relocate(block, values, trimtab_attach),
            1 => {
                let snapshot = read_bytes(|to, room, length| unsafe { trimtab_snapshot(controller, to, room, length) });
                self.snapshot = snapshot.expect("a snapshot");
            }
            2 => {
                let (now_ms, downtime_ms, snapshot) = (values.after(self.t_ms, 0), values.whole(), &self.snapshot);
                let (from, length) = (snapshot.as_ptr().cast(), snapshot.len());
                let status = on(block, |controller| {
                    with_message(|why| unsafe { trimtab_restore(controller, from, length, now_ms, downtime_ms, why) })
                });
                assert_eq!(status == TRIMTAB_OK, length > 0 && downtime_ms >= TRIMTAB_DOWNTIME_UNKNOWN);
            }
            3 => self.edit(values),
            4 => self.prime(values),
            5 | 6 => self.query(values),
            7 => {
                let (event, t_ms, replicas) = (values.below(4) as u32, values.whole(), values.count());
                read_bytes(|to, room, length| unsafe { trimtab_log_event(event, t_ms, replicas, to, room, length) });
                read_bytes(|to, room, length| unsafe { trimtab_log_segment(controller, to, room, length) });
            }
            8 => {
                let (repeats, arguments) = (values.below(64), values.0);
                (0..repeats).for_each(|_| self.step(&mut Values(arguments)));
            }
            _ => self.step(values),
        }
    }

    /// Initialises again from settings, one of which has an arbitrary key or number.
    fn edit(&mut self, values: &mut Values) {
        let policy = Policy::from_bytes(&self.stored).expect("a checked policy");
        let parts: Vec<_> = policy.settings().map(|setting| setting.parts()).collect();
        let texts: Vec<_> = parts.iter().map(|part| CString::new(part.2).expect("no NUL")).collect();
        let setting = |(&(key, number, _), text): (&(u16, f64, _), &CString)| trimtab_setting {
            key: key.into(),
            number,
            text: if text.is_empty() { null() } else { text.as_ptr() },
        };
        let mut settings: Vec<_> = parts.iter().zip(&texts).map(setting).collect();
        let edited = &mut settings[values.below(parts.len())];
        (edited.key, edited.number) = (values.mostly(edited.key), values.real());
        let (from, count, mut bytes) = (spoil(values, settings.as_ptr()), settings.len(), self.subject.0.len);
        let checked = with_message(|why| unsafe { trimtab_storage_size(from, count, &mut bytes, why) });
        let mut block = Block::new(bytes.min(values.mostly(u32::MAX) as usize));
        let offered = block.len;
        let made = on(&mut block, |memory| {
            with_message(|why| unsafe { trimtab_init(memory, offered, from, count, &mut null_mut(), why) })
        });
        assert_eq!(made == TRIMTAB_OK, checked == TRIMTAB_OK && offered == bytes);
        if made == TRIMTAB_OK {
            let settings = trimtab_c::settings::Settings(&settings);
            let policy = Policy::foreign(&settings).expect("a checked policy");
            self.stored = crate::memory::written(policy.stored_len(), |buffer| policy.to_bytes(buffer));
            self.subject = Subject(block);
        }
    }

    fn prime(&mut self, values: &mut Values) {
        let (rule, count, spacing) = (values.below(4), values.below(200), values.whole());
        let (mut unix_ms, level) = (values.whole(), values.real());
        let mut next = |_| {
            unix_ms = values.after(unix_ms, spacing);
            (unix_ms, if values.flag() { values.real() } else { level })
        };
        let (times, readings): (Vec<_>, Vec<_>) = (0..count).map(&mut next).unzip();
        let (times, readings) = (spoil(values, times.as_ptr()), spoil(values, readings.as_ptr()));
        on(&mut self.subject.0, |controller| {
            with_message(|why| unsafe { trimtab_forecast_prime(controller, rule, times, readings, count, why) })
        });
    }

    fn query(&mut self, values: &mut Values) {
        let (controller, index) = (self.subject.0.pointer().cast(), values.below(4));
        let (index, code) = (values.mostly(index as u32) as usize, values.count());
        let (mut proposal, mut hour) = (sized::<trimtab_proposal>(values), sized::<trimtab_forecast>(values));
        unsafe {
            read_text(values, |to, room, needed| trimtab_explain(controller, to, room, needed));
            read_text(values, |to, room, needed| trimtab_metric_name(controller, index, to, room, needed));
            read_text(values, |to, room, needed| trimtab_status_describe(code, to, room, needed));
            trimtab_metric_index(controller, c"cpu".as_ptr(), &mut 0);
            trimtab_policy_outline(controller, &mut sized(values));
            trimtab_alert_since(controller, code, &mut 0);
            trimtab_rule_proposal(controller, index, &mut proposal);
            with_message(|why| trimtab_forecast_hour(controller, index, code, &mut hour, why));
            for name in
                [trimtab_reason_name, trimtab_state_name, trimtab_alert_name, trimtab_basis_name, trimtab_because_name]
            {
                assert!(!std::ffi::CStr::from_ptr(name(code)).is_empty());
            }
        }
        let figures = [proposal.reading, proposal.release_below, proposal.grow_above, hour.demand, hour.confidence];
        assert!(figures.iter().chain(&proposal.details).all(|it| it.is_finite()), "{figures:?} {:?}", proposal.details);
    }

    fn step(&mut self, values: &mut Values) {
        let policy = open(self.subject.0.pointer());
        self.t_ms = values.after(self.t_ms, policy.interval_ms().into());
        let (t_ms, listed) = (self.t_ms, values.below(6));
        let mut seen: trimtab_observation = sized(values);
        let stride = size_of::<trimtab_reading>() as u32;
        (seen.t_ms, seen.reading_stride) = (t_ms, values.mostly(stride).min(stride));
        seen.replicas = if values.below(4) == 3 { values.count() } else { self.replicas };
        seen.ready = if values.flag() { values.count() } else { seen.replicas };
        let mut numbers = vec![Vec::new(); values.mostly(policy.metrics().count() as u32).min(300) as usize];
        let readings: Vec<_> = numbers.iter_mut().map(|numbers| reading(values, numbers, listed, t_ms)).collect();
        (seen.readings, seen.reading_count) = (spoil(values, readings.as_ptr()), readings.len());
        let flags = values.below(16) as u32;
        (seen.flags, seen.status_replicas) = (values.mostly(flags), values.count());
        (seen.unix_ms, seen.admitted) = (values.after(t_ms, 1_799_422_200_000), values.real());
        let pods: Vec<_> = (0..listed).map(|_| pod(values, t_ms)).collect();
        (seen.pods, seen.pod_count) = (spoil(values, pods.as_ptr()), listed);

        let (seen, mut decision) = (spoil(values, &seen), sized::<trimtab_decision>(values));
        let status = on(&mut self.subject.0, |controller| {
            with_message(|why| unsafe { trimtab_step(spoil(values, controller), seen, &mut decision, why) })
        });
        if status == TRIMTAB_OK {
            assert!(decision.desired <= i32::MAX as u32 && (0.0..=1.0).contains(&decision.admit));
            assert!(decision.proposed.min(decision.concurrency_limit).min(decision.warm_pool) >= TRIMTAB_NONE);
            self.replicas = decision.desired;
        }
        if values.rarely() {
            let controller = self.subject.0.pointer().cast();
            let record = read_bytes(|to, room, length| unsafe { trimtab_log_step(controller, seen, to, room, length) });
            assert!(status != TRIMTAB_OK || record.is_some());
        }
    }

    pub fn finish(&mut self) {
        let mut twin = self.subject.twin(&Policy::from_bytes(&self.stored).expect("a checked policy"));
        assert!(twin.snapshot() == self.subject.snapshot(), "a restored controller has another state");
    }
}

fn reading(values: &mut Values, numbers: &mut Vec<f64>, listed: usize, t_ms: i64) -> trimtab_reading {
    let (kind, timed) = ([1, 1, 1, 1, 1, 2, 2, 0][values.below(8)], values.flag());
    let count = if kind == TRIMTAB_READING_PER_REPLICA { values.mostly(listed as u32).min(40) } else { 0 };
    numbers.extend((0..2 * count).map(|_| values.real()));
    trimtab_reading {
        value: values.real(),
        kind: values.mostly(kind),
        flags: values.mostly(timed.into()),
        t_ms: values.after(t_ms, -5000),
        window_ms: values.count(),
        count,
        per_replica: spoil(values, numbers.as_ptr()),
        requests: if values.flag() { spoil(values, numbers[count as usize..].as_ptr()) } else { null() },
    }
}

fn pod(values: &mut Values, t_ms: i64) -> trimtab_pod {
    let (phase, flags) = (values.below(16).saturating_sub(11), [5, 5, 6, 4, 0, 1, 2, 13][values.below(8)]);
    trimtab_pod {
        started_ms: values.after(t_ms, -400_000),
        ready_changed_ms: values.after(t_ms, -1000),
        phase: values.mostly(phase as u32),
        flags: values.mostly(flags),
    }
}
