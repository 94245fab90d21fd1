//! Carries a shadow through a restart. `docs/reference/formats.md` specifies the bytes.

use super::Shadow;
use super::demand::Demand;
use super::evidence::Evidence;
use crate::Resume;
use crate::error::{Error, ErrorKind};
use crate::model::{END_OF_TIME, EPOCH, State, flag};
use crate::number::{MAX_COUNT, usable};
use crate::record::{self, Writer};
use crate::sim::Summary;
use crate::stored::frame;

const KIND: u8 = b'M';

const CLOCK: u16 = 1;
const FLEET: u16 = 2;
const STARTING: u16 = 3;
const TOTALS: u16 = 4;

const IMPOSSIBLE: Error = Error::new(ErrorKind::Corrupt, "the snapshot holds a state that no shadow can be in");

impl Shadow {
    /// The length of a snapshot taken now.
    pub fn snapshot_len(&self) -> usize {
        record::measure(&|writer| self.write(writer))
    }

    /// Stores the modelled fleet and the totals at the start of `buffer`, and gives the length.
    pub fn snapshot(&self, buffer: &mut [u8]) -> Result<usize, Error> {
        record::fill(buffer, &|writer| self.write(writer))
    }

    fn write(&self, writer: &mut Writer) {
        let (clock, model, summary) = (&self.clock, &self.model, &self.model.summary);
        frame::write(writer, KIND, &|writer| {
            writer.record(CLOCK, &|writer| {
                [clock.at.now, clock.marks.host_ms, clock.marks.calendar_offset].iter().for_each(|&ms| writer.i64(ms));
                writer.u32(clock.last.flags);
            });
            if self.begun {
                writer.record(FLEET, &|writer| {
                    writer.u32(model.replicas.ready);
                    writer.u32(self.real_replicas);
                    writer.f64(model.queue.backlog);
                });
                writer.record(STARTING, &|writer| {
                    for &(until_ms, count) in &model.replicas.starting.waiting {
                        writer.i64(until_ms - i64::from(model.fleet.startup_ms));
                        writer.u32(count);
                    }
                });
            }
            writer.record(TOTALS, &|writer| {
                writer.i64(summary.changes as i64);
                writer.u32(summary.peak_replicas);
                let mut summary = *summary;
                [self.seconds, self.real_replica_seconds].into_iter().for_each(|total| writer.f64(total));
                amounts(&mut summary).into_iter().for_each(|total| writer.f64(*total));
                writer.f64(self.saturated_seconds);
                writer.f64(summary.seconds_at_zero);
                writer.i64(summary.wakes as i64);
                let Evidence { proven, assumed, .. } = self.evidence;
                [self.doubtful_replica_seconds, proven, assumed].into_iter().for_each(|value| writer.f64(value));
            });
        });
    }

    /// Replaces the modelled fleet and the totals with a snapshot's. The policy may have been edited, and bytes that
    /// are refused change nothing. Work that was waiting counts as having just arrived.
    pub fn restore(&mut self, snapshot: &[u8], resume: Resume) -> Result<(), Error> {
        let records = frame::open_only(snapshot, KIND, "the stored bytes are not a shadow's snapshot")?;
        let [mut times, mut fleet, starting, mut totals] = records.values([CLOCK, FLEET, STARTING, TOTALS])?;
        let mut clock = State::default();
        (clock.at.now, clock.marks.host_ms, clock.marks.calendar_offset) = (times.i64(), times.i64(), times.i64());
        clock.set(flag::CALENDAR, times.u32() & flag::CALENDAR != 0);
        let (begun, ready, real_replicas, backlog) = (!fleet.is_empty(), fleet.u32(), fleet.u32(), fleet.f64());
        let mut summary = Summary { changes: totals.i64() as u64, peak_replicas: totals.u32(), ..Summary::default() };
        let (seconds, real_replica_seconds) = (totals.f64(), totals.f64());
        amounts(&mut summary).into_iter().for_each(|total| *total = totals.f64());
        let saturated_seconds = totals.f64();
        (summary.seconds_at_zero, summary.wakes) = (totals.f64(), totals.i64() as u64);
        let [doubtful, proven, assumed] = [(); 3].map(|()| totals.f64());
        let cohorts = || {
            let mut fields = starting;
            core::iter::from_fn(move || (!fields.is_empty()).then(|| (fields.i64(), fields.u32())))
        };

        let now = clock.at.now;
        let requested = cohorts().fold(ready, |sum, (_, count)| sum.saturating_add(count));
        let sound = (now == 0 || (EPOCH..=END_OF_TIME).contains(&now))
            && requested.max(real_replicas) <= MAX_COUNT
            && cohorts().all(|(requested_at, _)| (0..=now).contains(&requested_at))
            && [backlog, seconds, real_replica_seconds, saturated_seconds, summary.seconds_at_zero, doubtful]
                .into_iter()
                .all(is_amount)
            && usable(proven)
            && usable(assumed)
            && amounts(&mut summary).into_iter().all(|total| is_amount(*total));
        if !sound {
            return Err(IMPOSSIBLE);
        }

        resume.adjust(&mut clock);
        (self.clock, self.begun, self.real_replicas, self.demand) = (clock, begun, real_replicas, Demand::default());
        (self.model.summary, self.seconds, self.real_replica_seconds) = (summary, seconds, real_replica_seconds);
        (self.saturated_seconds, self.doubtful_replica_seconds) = (saturated_seconds, doubtful);
        self.evidence = Evidence::default();
        (self.evidence.proven, self.evidence.assumed) = (proven, assumed);
        self.ready_counts.iter_mut().for_each(|ring| ring.clear());
        let model = &mut self.model;
        model.begin(ready, if self.meanings.work.is_some() { backlog } else { 0.0 });
        for (requested_at, count) in cohorts() {
            model.replicas.resize(&model.fleet, model.replicas.requested + count, requested_at);
        }
        Ok(())
    }
}

/// Leaves room for any sum of the largest rates until the clock stops.
fn is_amount(amount: f64) -> bool {
    usable(amount) && amount < 1e200
}

const fn amounts(summary: &mut Summary) -> [&mut f64; 7] {
    let Summary { replica_seconds, seconds_at_max, offered, served, lost, final_backlog, peak_backlog, .. } = summary;
    [replica_seconds, seconds_at_max, offered, served, lost, final_backlog, peak_backlog]
}
