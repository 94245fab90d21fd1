//! A recommender's history as stored bytes. Unlike a Kubernetes checkpoint, it loses nothing.

use super::histogram::{BUCKETS, Histogram};
use super::pool::{FURTHEST_MS, NEVER};
use super::{MAX_AMOUNT, Recommender, Resource, Setting, Slot};
use crate::error::{Error, ErrorKind};
use crate::record::{self, Fields, Records, Writer, skip_unknown};
use crate::stored::frame;
use crate::stored::snapshot::Resume;

const KIND: u8 = b'V';

const POOL: u16 = 1;
const CPU: u16 = 2;
const MEMORY: u16 = 3;
const SLOT: u16 = 4;

/// Far above any sum of real weights, and far from overflow.
const HEAVIEST: f64 = 1e100;

impl<S: AsRef<[Slot]> + AsMut<[Slot]> + ?Sized> Recommender<S> {
    /// The length of a snapshot taken now.
    pub fn snapshot_len(&self) -> usize {
        record::measure(&|writer| self.write(writer))
    }

    /// Stores all the history at the start of `buffer`, and gives its length.
    pub fn snapshot(&self, buffer: &mut [u8]) -> Result<usize, Error> {
        record::fill(buffer, &|writer| self.write(writer))
    }

    #[inline(never)]
    fn write(&self, writer: &mut Writer) {
        let Self { config, pool, slots } = self;
        frame::write(writer, KIND, &|writer| {
            write_record(writer, POOL, &[pool.latest_ms, pool.first_ms, pool.last_ms, pool.count as i64], &[]);
            for (tag, resource, histogram) in
                [(CPU, Resource::Cpu, &pool.cpu), (MEMORY, Resource::Memory, &pool.memory)]
            {
                let half_life_ms = config.whole_of(resource, Setting::CpuHalfLife) as i64;
                let head = [histogram.reference_ms.unwrap_or(NEVER), half_life_ms, histogram.total.to_bits() as i64];
                let used = histogram.weights.iter().rposition(|&weight| weight != 0.0).map_or(0, |last| last + 1);
                write_record(writer, tag, &head, histogram.weights.get(..used).unwrap_or_default());
            }
            for slot in slots.as_ref().iter().filter(|slot| slot.heard_ms() != NEVER) {
                let Slot { pod, cpu_ms, memory_ms, window_end_ms, real_peak, peak } = *slot;
                let fields = [pod as i64, cpu_ms, memory_ms, window_end_ms, real_peak as i64, peak as i64];
                write_record(writer, SLOT, &fields, &[]);
            }
        });
    }

    /// Replaces the history with a snapshot's. The settings may differ. Bytes that are refused change nothing.
    ///
    /// Downtime counts from the snapshot's latest reading.
    pub fn restore(&mut self, snapshot: &[u8], resume: Resume) -> Result<(), Error> {
        let (config, pool, slots) = (&self.config, &mut self.pool, self.slots.as_mut());
        let records = frame::open_only(snapshot, KIND, "the stored bytes are not a recommender's snapshot")?;
        let latest_ms = check(records, slots.len())?;
        let shift_ms = match resume {
            Resume::SameClock => 0,
            // A recommender's snapshot has no calendar time, so the downtime is unknown.
            Resume::Calendar { now_ms, .. } => now_ms.saturating_sub(latest_ms),
            Resume::NewClock { now_ms, downtime_ms } => {
                now_ms.saturating_sub_unsigned(downtime_ms.unwrap_or(0)).saturating_sub(latest_ms)
            }
        };
        pool.clear(slots);
        let mut slots = slots.iter_mut();
        for (tag, value) in records {
            let mut reader = Reader { fields: Fields(value), shift_ms };
            match tag {
                POOL => {
                    (pool.latest_ms, pool.first_ms, pool.last_ms) = (reader.time(), reader.time(), reader.time());
                    pool.count = reader.whole() as u64;
                }
                CPU => reader.histogram(&mut pool.cpu, config.get(Setting::CpuHalfLife), pool.latest_ms),
                MEMORY => reader.histogram(&mut pool.memory, config.get(Setting::MemoryHalfLife), pool.latest_ms),
                SLOT => {
                    if let Some(slot) = slots.next() {
                        slot.pod = reader.whole() as u64;
                        (slot.cpu_ms, slot.memory_ms, slot.window_end_ms) =
                            (reader.time(), reader.time(), reader.time());
                        (slot.real_peak, slot.peak) = (reader.amount(), reader.amount());
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[inline(never)]
fn write_record(writer: &mut Writer, tag: u16, fields: &[i64], weights: &[f64]) {
    writer.begin(tag, 8 * (fields.len() + weights.len()));
    fields.iter().for_each(|&field| writer.i64(field));
    weights.iter().for_each(|&weight| writer.f64(weight));
}

/// Checks every record, and gives the time of the latest reading.
fn check(records: Records, room: usize) -> Result<i64, Error> {
    let (mut latest_ms, mut pods, mut sound) = (NEVER, 0, true);
    for (tag, value) in records {
        let mut reader = Reader { fields: Fields(value), shift_ms: 0 };
        match tag {
            POOL => latest_ms = reader.time(),
            CPU | MEMORY => {
                reader.whole();
                sound &= reader.whole() > 0 && value.len() <= 8 * (3 + BUCKETS);
                while !reader.fields.is_empty() {
                    sound &= reader.whole() as u64 <= HEAVIEST.to_bits();
                }
            }
            SLOT => pods += 1,
            _ => skip_unknown(tag)?,
        }
    }
    if !sound {
        return Err(Error::new(ErrorKind::Corrupt, "the snapshot holds an impossible histogram"));
    }
    if pods > room {
        return Err(Error::new(ErrorKind::TooSmall, "pods: must be at least").with(pods));
    }
    Ok(latest_ms)
}

/// Reads fields onto the new clock, and into the ranges that the arithmetic relies on.
struct Reader<'a> {
    fields: Fields<'a>,
    shift_ms: i64,
}

impl Reader<'_> {
    #[inline(never)]
    fn whole(&mut self) -> i64 {
        self.fields.i64()
    }

    fn amount(&mut self) -> u64 {
        (self.whole() as u64).min(MAX_AMOUNT)
    }

    #[inline(never)]
    fn time(&mut self) -> i64 {
        match self.whole() {
            NEVER => NEVER,
            t_ms => t_ms.saturating_add(self.shift_ms).clamp(-2 * FURTHEST_MS, 2 * FURTHEST_MS),
        }
    }

    #[inline(never)]
    fn histogram(&mut self, histogram: &mut Histogram, half_life_ms: f64, latest_ms: i64) {
        histogram.reference_ms = Some(self.time()).filter(|&t_ms| t_ms != NEVER);
        let stored_half_life_ms = self.whole() as f64;
        histogram.total = f64::from_bits(self.whole() as u64);
        histogram.weights.fill_with(|| f64::from_bits(self.whole() as u64));
        if stored_half_life_ms != half_life_ms {
            // The past keeps the decay that it had, and the new half-life applies from here on.
            histogram.advance(latest_ms, stored_half_life_ms);
        }
    }
}
