//! The peak of each count and reading in every ten minutes of the last day.

use crc::{CRC_32_ISCSI, Crc, NoTable};

use super::{MISSING, widened};

pub(super) const SLOT_MS: i64 = 600_000;
const SLOTS: usize = 144;
/// Ready and desired.
const COUNTS: usize = 2;
/// The last byte is the version.
const MAGIC: [u8; 4] = *b"day\x01";
const CHECKSUM: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISCSI);

/// A ring of slots for each count, and then for each reading. A slot's number is its Unix time over its length.
#[derive(Default)]
pub struct Day {
    /// The newest.
    pub(super) slot: i64,
    cells: Box<[[u16; SLOTS]]>,
}

impl Day {
    pub(super) fn new(readings: usize) -> Self {
        Self { slot: 0, cells: vec![[MISSING; SLOTS]; COUNTS + readings].into() }
    }

    pub(super) fn push(&mut self, unix_ms: i64, counts: [u16; COUNTS], readings: impl Iterator<Item = f32>) {
        let slot = unix_ms.div_euclid(SLOT_MS);
        // Going on frees the oldest slots. A clock that is set back frees those that are now in the future.
        for freed in (self.slot.min(slot) + 1..=self.slot.max(slot)).take(SLOTS) {
            self.cells.iter_mut().for_each(|ring| ring[place(freed)] = MISSING);
        }
        self.slot = slot;
        counts.into_iter().chain(readings.map(narrowed)).enumerate().for_each(|(at, cell)| self.raise(at, slot, cell));
    }

    fn raise(&mut self, column: usize, slot: i64, cell: u16) {
        let Some(peak) = self.cells.get_mut(column).map(|ring| &mut ring[place(slot)]) else { return };
        if *peak == MISSING || value(column, cell) > value(column, *peak) {
            *peak = cell;
        }
    }

    /// When each slot begins, oldest first.
    pub fn times(&self) -> Vec<i64> {
        ending_at(self.slot).map(|slot| slot * SLOT_MS).collect()
    }

    /// Ready, desired, and then each reading. A slot in which there was no value is not a number.
    pub fn columns(&self) -> impl Iterator<Item = Vec<f32>> {
        let column =
            |(at, ring): (_, &[u16; SLOTS])| ending_at(self.slot).map(|it| value(at, ring[place(it)])).collect();
        self.cells.iter().enumerate().map(column)
    }

    pub(super) fn desired(&self) -> impl Iterator<Item = u16> {
        self.cells.get(1).into_iter().flat_map(|ring| ending_at(self.slot).map(|slot| ring[place(slot)]))
    }

    /// The magic, a body with its length before it, and the body's checksum, all little-endian. The body is the slot, and
    /// then each ring after its name, which has a length too. The counts' names are empty.
    pub(super) fn save<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let mut body = self.slot.to_le_bytes().to_vec();
        for (name, ring) in [""; COUNTS].into_iter().chain(names).zip(&self.cells) {
            body.extend(with_length(name.as_bytes()));
            body.extend(ring.iter().flat_map(|cell| cell.to_le_bytes()));
        }
        MAGIC.into_iter().chain(with_length(&body)).chain(CHECKSUM.checksum(&body).to_le_bytes()).collect()
    }

    pub(super) fn restore<'a>(&mut self, bytes: &[u8], names: impl Iterator<Item = &'a str>) {
        let Some((saved, rings)) = opened(bytes) else { return };
        if self.slot == 0 {
            self.slot = saved;
        }
        let (names, kept) = (Vec::from_iter(names.map(str::as_bytes)), ending_at(self.slot));
        for (at, (name, ring)) in rings.enumerate() {
            let named = || names.iter().position(|&it| it == name).map(|reading| COUNTS + reading);
            let Some(column) = (at < COUNTS).then_some(at).or_else(named) else { continue };
            for slot in ending_at(saved).filter(|slot| kept.contains(slot)) {
                self.raise(column, slot, u16::from_le_bytes(ring.as_chunks().0[place(slot)]));
            }
        }
    }
}

/// A name and its ring.
type Saved<'a> = (&'a [u8], &'a [u8]);

/// The newest slot of a sound saved day, and its rings.
fn opened(bytes: &[u8]) -> Option<(i64, impl Iterator<Item = Saved<'_>>)> {
    let (body, rest) = after_length(bytes.strip_prefix(&MAGIC)?)?;
    let (slot, mut unread) = body.split_first_chunk()?;
    let slot = i64::from_le_bytes(*slot);
    let is_sound = rest.starts_with(&CHECKSUM.checksum(body).to_le_bytes()) && (0..i64::MAX / SLOT_MS).contains(&slot);
    let rings = std::iter::from_fn(move || {
        let (name, rest) = after_length(unread)?;
        let ring;
        (ring, unread) = rest.split_at_checked(2 * SLOTS)?;
        Some((name, ring))
    });
    is_sound.then_some((slot, rings))
}

fn place(slot: i64) -> usize {
    slot.rem_euclid(SLOTS as i64) as usize
}

fn ending_at(slot: i64) -> std::ops::Range<i64> {
    slot + 1 - SLOTS as i64..slot + 1
}

/// A reading is kept as the upper half of an `f32`, which has all of its range, and is right to 0.4%.
fn narrowed(reading: f32) -> u16 {
    if reading.is_nan() { MISSING } else { ((reading.clamp(-3e38, 3e38).to_bits() + 0x8000) >> 16) as u16 }
}

fn value(column: usize, cell: u16) -> f32 {
    if column < COUNTS { widened(cell) } else { f32::from_bits(u32::from(cell) << 16) }
}

fn with_length(bytes: &[u8]) -> impl Iterator<Item = u8> {
    (bytes.len() as u32).to_le_bytes().into_iter().chain(bytes.iter().copied())
}

fn after_length(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: i64 = 3_000_000;

    /// Each row is a slot after the start, the desired count and the readings.
    fn day<const N: usize>(rows: &[(i64, u16, [f32; N])]) -> Day {
        let mut day = Day::new(N);
        for &(slot, count, readings) in rows {
            day.push((START + slot) * SLOT_MS + 1, [MISSING, count], readings.into_iter());
        }
        day
    }

    /// The slots of a column that have a value.
    fn filled(day: &Day, column: usize) -> Vec<(i64, f32)> {
        let slots = day.times().into_iter().map(|unix_ms| unix_ms / SLOT_MS - START);
        slots.zip(day.columns().nth(column).unwrap()).filter(|(_, value)| !value.is_nan()).collect()
    }

    #[test]
    fn peaks_stay_and_gaps_stay_gaps() {
        let day = day(&[(0, 2, [-3.0]), (0, 9, [-1.0]), (0, MISSING, [f32::NAN]), (0, 1, [-2.0]), (5, 0, [f32::NAN])]);
        assert_eq!([0, 1, 2].map(|at| filled(&day, at)), [vec![], vec![(0, 9.0), (5, 0.0)], vec![(0, -1.0)]]);
    }

    #[test]
    fn a_reading_of_any_size_is_kept_closely() {
        for reading in [1e-9, 0.0101, 257.0, 7e4, 3.3e12] {
            assert!((value(COUNTS, narrowed(reading)) / reading - 1.0).abs() < 0.004, "{reading}");
        }
        assert!(value(COUNTS, narrowed(f32::INFINITY)).is_finite());
    }

    #[test]
    fn only_the_day_before_the_clock_is_kept() {
        assert_eq!(filled(&day(&[(0, 7, []), (1, 6, []), (144, 1, [])]), 1), [(1, 6.0), (144, 1.0)]);
        assert_eq!(filled(&day(&[(0, 7, []), (9000, 1, [])]), 1), [(9000, 1.0)]);
        assert_eq!(filled(&day(&[(0, 7, []), (3, 6, []), (1, 1, [])]), 1), [(0, 7.0), (1, 1.0)]);
    }

    #[test]
    fn a_saved_day_is_matched_by_name_before_or_after_the_first_turn() {
        let mut bytes = day(&[(0, 7, [1.0, 2.0]), (9, 4, [3.0, 4.0])]).save(["gone", "rate"].into_iter());
        bytes.extend(b"more");
        for (rows, rates) in [
            (&[][..], &[(0, 2.0), (9, 4.0)][..]),
            (&[(9, 1, [8.0, f32::NAN])], &[(0, 2.0), (9, 8.0)]),
            (&[(150, 1, [8.0, f32::NAN])], &[(9, 4.0), (150, 8.0)]),
            (&[(5, 1, [8.0, f32::NAN])], &[(0, 2.0), (5, 8.0)]),
        ] {
            let mut day = day(rows);
            day.restore(&bytes, ["rate", "new"].into_iter());
            assert_eq!((&filled(&day, 2)[..], filled(&day, 3)), (rates, vec![]));
            assert_eq!(filled(&day, 1).len(), 2);
        }
    }

    #[test]
    fn damaged_bytes_change_nothing() {
        let bytes = day(&[(0, 7, [1.0])]).save(["rate"].into_iter());
        for at in 0..bytes.len() {
            let (mut flipped, mut day) = (bytes.clone(), Day::new(1));
            flipped[at] ^= 0x80;
            day.restore(&flipped, ["rate"].into_iter());
            day.restore(&bytes[..at], ["rate"].into_iter());
            assert_eq!((day.slot, filled(&day, 1)), (0, vec![]));
        }
    }
}
