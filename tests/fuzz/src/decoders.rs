//! The targets for stored policies, snapshots and logs.

use trimtab::vertical::{Config, Setting};
use trimtab::{Policy, Resume, log};

use crate::input::{Input, Part, append};
use crate::memory::written;
use crate::stepping::{Sizer, Subject, describe, exercise_sizer, sizer_snapshot};
use crate::values::{Values, noise};

pub fn policy(bytes: &[u8]) {
    let mut input = Input::new(bytes);
    let stored = input.frame(b'P').unwrap_or_else(|| bytes.to_vec());
    let Ok(policy) = Policy::from_bytes(&stored).inspect_err(describe) else { return };
    let again = written(policy.stored_len(), |buffer| policy.to_bytes(buffer));
    let reread = Policy::from_bytes(&again).expect("a policy that was written reads");
    assert!(reread.metrics().eq(policy.metrics()) && reread.needs() == policy.needs());
    Subject::new(&policy).exercise(&policy, &mut input.random, 0);
}

/// A controller's snapshot under the policy beside it, or a recommender's.
pub fn snapshot(bytes: &[u8]) {
    let mut input = Input::new(bytes);
    let entropy = noise(&mut input.random, 512);
    let values = &mut Values(&entropy);
    let (now_ms, downtime_ms) = (values.whole(), values.flag().then(|| values.whole() as u64));
    let resume = if values.flag() { Resume::SameClock } else { Resume::NewClock { now_ms, downtime_ms } };
    if let Some(snapshot) = input.frame(b'V') {
        let half_life = [(Setting::CpuHalfLife, values.whole() as f64), (Setting::MemoryHalfLife, 86_400_000.0)];
        let config = Config::new(&half_life).or_else(|_| Config::new(&[])).expect("the defaults");
        let mut sizer = Sizer::with_slots(&config, Default::default());
        exercise_sizer(&mut sizer, &mut Values(&entropy[..32]), 0);
        let before = sizer_snapshot(&sizer);
        match sizer.restore(&snapshot, resume).inspect_err(describe) {
            Ok(()) => exercise_sizer(&mut sizer, values, now_ms),
            Err(_) => assert!(sizer_snapshot(&sizer) == before, "a refused snapshot changed the history"),
        }
        return;
    }
    let (Some(stored), Some(snapshot)) = (input.frame(b'P'), input.frame(b'S')) else { return };
    let Ok(policy) = Policy::from_bytes(&stored) else { return };
    let mut subject = Subject::new(&policy);
    if subject.call(|controller| controller.restore(&snapshot, resume)).is_ok() {
        subject.exercise(&policy, &mut input.random, now_ms);
    }
}

pub fn log(bytes: &[u8]) {
    let input = Input::new(bytes);
    let bytes = if input.parts.is_empty() { bytes.to_vec() } else { assemble(input.parts) };
    let (mut reader, mut replaying) = (log::Reader::new(&bytes), None);
    // Only a cut-off record may fail to move the reader on, and a segment follows it.
    for entry in reader.by_ref().take(bytes.len() + 1) {
        match entry.inspect_err(describe) {
            Ok(log::Entry::Segment(segment)) => {
                replaying = Policy::from_bytes(segment.policy).ok().map(|policy| {
                    let mut subject = Subject::new(&policy);
                    let _ = subject.call(|controller| controller.restore(segment.snapshot, Resume::SameClock));
                    (subject, policy)
                });
            }
            Ok(log::Entry::Step(step)) => {
                let decision = step.decision();
                assert!((0.0..=1.0).contains(&decision.admit), "{decision:?}");
                assert!(decision.alerts.iter().count() <= 32);
                let _ = replaying.as_mut().map(|(subject, _)| subject.replay(&step));
            }
            _ => {}
        }
    }
    assert!(reader.offset() <= bytes.len() && reader.next().is_none(), "the reader does not end");
    while reader.offset() < bytes.len() {
        let damage = reader.offset();
        reader.skip_segment();
        assert!(reader.offset() > damage, "the reader does not get past damage");
        reader.by_ref().take(bytes.len() + 1).for_each(drop);
    }
    if let Some((mut subject, policy)) = replaying {
        subject.twin(&policy);
    }
}

/// A policy or a snapshot goes inside the segment before it.
fn assemble(parts: Vec<Part>) -> Vec<u8> {
    let mut outer: Vec<Part> = Vec::new();
    for part in parts {
        match (outer.last_mut().filter(|last| last.kind == b'L'), part.kind) {
            (Some(segment), b'P') => append(&mut segment.body, (2, &part.frame())),
            (Some(segment), b'S') => append(&mut segment.body, (3, &part.frame())),
            _ => outer.push(part),
        }
    }
    outer.iter().map(Part::frame).collect::<Vec<_>>().concat()
}
