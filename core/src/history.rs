//! Timed counts in fixed rings.

use heapless::deque::DequeView;

/// The ring capacities that C and Python choose from.
pub const RING_SIZES: [usize; 7] = [2, 20, 36, 48, 256, 1024, MAX_HISTORY];

/// The most entries that one window or rate limit may need.
pub(crate) const MAX_HISTORY: usize = 4096;

/// Evaluates `$body` with `$size` as a constant: the first of [`RING_SIZES`] that holds `$entries`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_ring_size {
    ($entries:expr, $size:ident => $body:expr) => {
        $crate::with_ring_size!(@ $entries, $size, $body, 0 1 2 3 4 5)
    };
    (@ $entries:expr, $size:ident, $body:expr, $($class:literal)+) => {
        match $entries {
            $(entries if entries <= $crate::host::RING_SIZES[$class] => {
                const $size: usize = $crate::host::RING_SIZES[$class];
                $body
            })+
            _ => {
                const $size: usize = $crate::host::RING_SIZES[6];
                $body
            }
        }
    };
}

/// A count, or a change in one, at a time on the controller's clock.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub struct Entry {
    pub(crate) at: i64,
    pub(crate) value: i32,
}

/// A ring of any compiled size.
pub type Ring = DequeView<Entry>;

/// A controller's rings.
pub(crate) struct History<'a> {
    /// Proposals in the down window, falling from front to back.
    pub highs: &'a mut Ring,
    /// Proposals in the up window, rising from front to back.
    pub lows: &'a mut Ring,
    /// Changes of count, for the rate limits.
    pub events: &'a mut Ring,
    pub ready_counts: &'a mut Ring,
}

impl<'a> From<[&'a mut Ring; 4]> for History<'a> {
    fn from([highs, lows, events, ready_counts]: [&'a mut Ring; 4]) -> Self {
        Self { highs, lows, events, ready_counts }
    }
}

/// How many entries `span_ms` of history needs if every step leaves one.
pub(crate) fn entries_for(span_ms: i64, interval_ms: u32) -> usize {
    let steps = span_ms.checked_div(i64::from(interval_ms)).unwrap_or(0);
    usize::try_from(steps).unwrap_or(usize::MAX).saturating_add(2)
}

/// The compiled size for `span_ms` of history that needs `entries`.
pub(crate) fn ring_size(span_ms: i64, entries: usize) -> u16 {
    // Hosts often call more often than they promise, and room for that is cheap in a small ring.
    const EAGER_INTERVAL_MS: u32 = 2_000;
    let [_, _, small, ..] = RING_SIZES;
    let wanted = entries.max(entries_for(span_ms, EAGER_INTERVAL_MS).min(small));
    RING_SIZES.into_iter().find(|&size| size >= wanted).unwrap_or(MAX_HISTORY) as u16
}

/// Whether `ring` has no room under the policy's `size`, which keeps decisions the same in roomier memory.
pub(crate) fn is_full(ring: &Ring, size: u16) -> bool {
    ring.is_full() || ring.storage_len() >= usize::from(size)
}

/// Drops entries from the front that are `span_ms` old or older.
pub(crate) fn expire(ring: &mut Ring, now: i64, span_ms: u32) {
    let oldest = now - i64::from(span_ms);
    while ring.front().is_some_and(|entry| entry.at <= oldest) {
        ring.pop_front();
    }
}
