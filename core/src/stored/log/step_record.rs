//! One observation and its decision, as a log holds them.

use super::STEP;
use crate::error::{Error, ErrorKind};
use crate::model::{Alerts, Conditions, Decision, ForeignReadings, Hold, Observation, Pod, Reading, Reason, Workload};
use crate::number::{MAX_COUNT, usable};
use crate::record::{Fields, MALFORMED, Records, Writer, skip_unknown};
use crate::stored::frame;

const FLEET: u16 = 1;
const STATUS_REPLICAS: u16 = 2;
const UNIX_MS: u16 = 3;
const ADMITTED: u16 = 4;
const PODS: u16 = 5;
const READING: u16 = 6;
const DECISION: u16 = 7;
const HOLD: u16 = 8;

/// A reading's flags.
const TIMED: u32 = 1;
const LISTED: u32 = 2;
const REQUESTS: u32 = 4;
const PARTIAL: u32 = 8;

/// Stands for every unusable number, since NaN's bits differ between platforms.
const MISSING: f64 = -1.0;
/// Stands for a count that a decision or a hold does not have.
const NO_COUNT: u32 = u32::MAX;

const IMPOSSIBLE: Error = Error::new(ErrorKind::Corrupt, "the log holds a decision that no controller can make");

pub(super) fn write(writer: &mut Writer, observation: &Observation, decision: &Decision) {
    let [t_low, t_high] = halves(observation.t_ms as u64);
    let fleet = [t_low, t_high, observation.replicas, observation.ready].map(u32::to_le_bytes);
    let decision = decision_words(decision);
    frame::write(writer, STEP, &|writer| {
        write_record(writer, FLEET, fleet.as_flattened());
        if let Some(status_replicas) = observation.status_replicas {
            write_record(writer, STATUS_REPLICAS, &status_replicas.to_le_bytes());
        }
        if let Some(unix_ms) = observation.unix_ms {
            write_record(writer, UNIX_MS, &unix_ms.to_le_bytes());
        }
        if observation.admitted < 1.0 {
            write_record(writer, ADMITTED, &observation.admitted.to_le_bytes());
        }
        if let Some(pods) = observation.pods {
            writer.record(PODS, &|writer| pods.iter().for_each(|pod| write_pod(writer, pod)));
        }
        if let Some(hold) = observation.hold {
            let [low, high] = halves(hold.until_ms as u64);
            let words = [low, high, hold.replicas.unwrap_or(NO_COUNT)];
            write_record(writer, HOLD, words.map(u32::to_le_bytes).as_flattened());
        }
        for index in 0..observation.reading_count() {
            write_reading(writer, &observation.reading(index));
        }
        write_record(writer, DECISION, decision.as_flattened());
    });
}

/// Unlike `Writer::record`, this need not write its value twice to learn its length.
fn write_record(writer: &mut Writer, tag: u16, value: &[u8]) {
    writer.begin(tag, value.len());
    writer.bytes(value);
}

const fn halves(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}

fn write_pod(writer: &mut Writer, pod: &Pod) {
    writer.i64(pod.started_ms);
    writer.i64(pod.ready_changed_ms);
    writer.u32(pod.phase);
    writer.u32(pod.flags);
}

fn write_reading(writer: &mut Writer, reading: &Reading) {
    let flag = |flag, on| if on { flag } else { 0 };
    let (numbers, requests) =
        reading.each.map_or((core::slice::from_ref(&reading.value), [].as_slice()), |each| (each, reading.requests));
    let flags = flag(TIMED, reading.taken_ms.is_some())
        | flag(LISTED, reading.each.is_some())
        | flag(REQUESTS, !requests.is_empty())
        | flag(PARTIAL, reading.partial);
    let [taken_low, taken_high] = halves(reading.taken_ms.unwrap_or(0) as u64);
    writer.begin(READING, 16 + size_of_val(numbers) + size_of_val(requests));
    writer.bytes([flags, reading.window_ms, taken_low, taken_high].map(u32::to_le_bytes).as_flattened());
    numbers.iter().chain(requests).for_each(|&number| writer.f64(if usable(number) { number } else { MISSING }));
}

fn decision_words(decision: &Decision) -> [[u8; 4]; 14] {
    let Decision { desired, reason, state, alerts, conditions, .. } = *decision;
    let optional = [decision.proposed, decision.rule.map(u32::from), decision.concurrency_limit, decision.warm_pool];
    let [proposed, rule, limit, pool] = optional.map(|count| count.unwrap_or(NO_COUNT));
    let ([a, b], [c, d]) = (halves(decision.admit.to_bits()), halves(decision.until_ms.unwrap_or(i64::MIN) as u64));
    let startup_ms = decision.startup_ms.unwrap_or(0);
    [desired, reason as u32, state as u32, alerts.0, conditions.0, proposed, rule, limit, pool, startup_ms, a, b, c, d]
        .map(u32::to_le_bytes)
}

/// An observation and the decision on it.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    records: Records<'a>,
    decision: Decision,
}

impl<'a> Step<'a> {
    pub(super) fn read(records: Records<'a>) -> Result<Self, Error> {
        records.filter(|(tag, _)| !(FLEET..=HOLD).contains(tag)).try_for_each(|(tag, _)| skip_unknown(tag))?;
        let (mut fleet, mut fields) =
            (find(records, FLEET).ok_or(MALFORMED)?, find(records, DECISION).ok_or(MALFORMED)?);
        let unknown =
            Error::new(ErrorKind::TooNew, "the log is from a later release: it has an unknown reason or state");
        let decision = Decision {
            t_ms: fleet.i64(),
            replicas: fleet.u32(),
            desired: fields.u32(),
            reason: Reason::from_code(fields.u32()).ok_or(unknown)?,
            state: Workload::from_code(fields.u32()).ok_or(unknown)?,
            alerts: Alerts(fields.u32()),
            conditions: Conditions(fields.u32()),
            proposed: optional(fields.u32()),
            rule: u8::try_from(fields.u32()).ok(),
            concurrency_limit: optional(fields.u32()),
            warm_pool: optional(fields.u32()),
            startup_ms: Some(fields.u32()).filter(|&startup_ms| startup_ms > 0),
            admit: fields.f64(),
            until_ms: Some(fields.i64()).filter(|&until_ms| until_ms != i64::MIN),
        };
        if is_possible(&decision) { Ok(Self { records, decision }) } else { Err(IMPOSSIBLE) }
    }

    /// The decision that was logged.
    pub const fn decision(&self) -> Decision {
        self.decision
    }

    /// The scratch words that [`with_observation`](Self::with_observation) needs.
    pub const fn scratch_words(&self) -> usize {
        self.records.0.len() / 8
    }

    /// Gives the logged observation to `visit`. Its lists are unpacked into `scratch`.
    pub fn with_observation<T>(&self, scratch: &mut [u64], visit: impl FnOnce(&Observation) -> T) -> Result<T, Error> {
        let too_small =
            Error::new(ErrorKind::TooSmall, "the scratch words must number at least").with(self.scratch_words());
        let pod_fields = find(self.records, PODS);
        let pod_words = pod_fields.map_or(0, |fields| fields.0.len() / size_of::<Pod>() * (size_of::<Pod>() / 8));
        let scratch = scratch.get_mut(..self.scratch_words()).ok_or(too_small)?;
        let (pods, numbers) = scratch.split_at_mut_checked(pod_words).ok_or(too_small)?;
        let pods: &mut [Pod] = bytemuck::try_cast_slice_mut(pods).map_err(|_| MALFORMED)?;
        let mut fields = pod_fields.unwrap_or(Fields(&[]));
        pods.fill_with(|| Pod {
            started_ms: fields.i64(),
            ready_changed_ms: fields.i64(),
            phase: fields.u32(),
            flags: fields.u32(),
        });
        let numbers: &mut [f64] = bytemuck::must_cast_slice_mut(numbers);
        let stored = readings(self.records).flat_map(|(_, numbers)| numbers.chunks_exact(8));
        numbers.iter_mut().zip(stored).for_each(|(slot, number)| *slot = Fields(number).f64());

        let readings = Unpacked { records: self.records, numbers };
        let hold = find(self.records, HOLD).map(|mut it| Hold { until_ms: it.i64(), replicas: optional(it.u32()) });
        let mut fleet = find(self.records, FLEET).ok_or(MALFORMED)?;
        let mut observation =
            Observation::new(fleet.i64(), fleet.u32(), &[]).with_foreign(&readings).ready(fleet.u32());
        observation.status_replicas = find(self.records, STATUS_REPLICAS).map(|mut fields| fields.u32());
        observation.unix_ms = find(self.records, UNIX_MS).map(|mut fields| fields.i64());
        observation.admitted = find(self.records, ADMITTED).map_or(1.0, |mut fields| fields.f64());
        observation.pods = pod_fields.map(|_| &*pods);
        observation.hold = hold.as_ref();
        Ok(visit(&observation))
    }
}

fn optional(count: u32) -> Option<u32> {
    Some(count).filter(|&count| count != NO_COUNT)
}

/// Whether the answer is in the ranges that hosts rely on. The observation is checked when it is stepped.
fn is_possible(decision: &Decision) -> bool {
    let counts = [Some(decision.desired), decision.proposed, decision.concurrency_limit, decision.warm_pool];
    counts.into_iter().flatten().all(|count| count <= MAX_COUNT) && (0.0..=1.0).contains(&decision.admit)
}

fn find(mut records: Records<'_>, wanted: u16) -> Option<Fields<'_>> {
    records.find(|&(tag, _)| tag == wanted).map(|(_, value)| Fields(value))
}

/// Each reading's fixed fields and the bytes of its numbers.
fn readings(records: Records<'_>) -> impl Iterator<Item = (Fields<'_>, &[u8])> {
    let values = records.filter(|&(tag, _)| tag == READING);
    values.map(|(_, value)| (Fields(value), value.get(16..).unwrap_or_default()))
}

struct Unpacked<'a> {
    records: Records<'a>,
    /// Every reading's numbers, one reading after another.
    numbers: &'a [f64],
}

impl ForeignReadings for Unpacked<'_> {
    fn count(&self) -> usize {
        readings(self.records).count()
    }

    fn get(&self, index: usize) -> Reading<'_> {
        let Some((mut fields, stored)) = readings(self.records).nth(index) else { return Reading::MISSING };
        let start: usize = readings(self.records).take(index).map(|(_, numbers)| numbers.len() / 8).sum();
        let numbers = self.numbers.get(start..start + stored.len() / 8).unwrap_or_default();
        let (flags, window_ms, taken_ms) = (fields.u32(), fields.u32(), fields.i64());
        let listed = if flags & REQUESTS != 0 { numbers.len() / 2 } else { numbers.len() };
        let (each, requests) = numbers.split_at_checked(listed).unwrap_or_default();
        let reading = match each {
            [value] if flags & LISTED == 0 => Reading::value(*value),
            _ => Reading::per_replica(each).requests(requests),
        };
        Reading {
            taken_ms: (flags & TIMED != 0).then_some(taken_ms),
            window_ms,
            partial: flags & PARTIAL != 0,
            ..reading
        }
    }
}
