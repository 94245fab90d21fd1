//! A snapshot: all of a controller's state, and none of its policy.

use bytemuck::Pod;

use super::frame::{self, CRC};
use crate::controller::Controller;
use crate::controller::memory::{Memory, Parts, PartsMut};
use crate::error::{Error, ErrorKind};
use crate::history::{Entry, History, is_full};
use crate::keys::Kind;
use crate::model::{Ballot, END_OF_TIME, EPOCH, Host, State, flag};
use crate::number::MAX_COUNT;
use crate::record::{self, Fields, OPTIONAL, Records, Writer, skip_unknown};
use crate::rules::{Outage, Rule};
use crate::settings::Source;
use crate::stages::{events, stabilize};

const KIND: u8 = b'S';

const TIMES: u16 = 1;
const MARKS: u16 = 2;
const COUNTS: u16 = 3;
const ALERTS: u16 = 4;
const DOWN_WINDOW: u16 = 5;
const HIGHS: u16 = 6;
const LOWS: u16 = 7;
const EVENTS: u16 = 8;
const FLEET: u16 = 9;
const RULE: u16 = 10;
const HOST: u16 = OPTIONAL | 11;
const RING_SIZES: u16 = OPTIONAL | 12;
const OUTLINES: u16 = OPTIONAL | 13;

/// In a snapshot without outlines, a state of this many bytes is taken for that of a rule that learns.
const LEARNED_BYTES: usize = 1024;

const IMPOSSIBLE: Error = Error::new(ErrorKind::Corrupt, "the snapshot holds a state that no controller can be in");

/// How the host's clock now relates to the one that a snapshot was taken on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resume {
    /// The clock has kept its origin.
    SameClock,
    /// The clock has a new origin.
    NewClock {
        /// What it shows now.
        now_ms: i64,
        /// The time from the snapshot's last step until now. If unknown, no time counts as having passed, and the
        /// controller watches a whole down window before it shrinks.
        downtime_ms: Option<u64>,
    },
    /// The clock has a new origin, and the downtime is the calendar time since the snapshot's last step. It is unknown
    /// if the snapshot has no calendar time, or a later one than this. Either way the controller watches a whole down
    /// window before it shrinks, since it may have made steps that the snapshot lacks.
    Calendar {
        /// What the clock shows now.
        now_ms: i64,
        /// Calendar time now.
        unix_ms: i64,
    },
}

impl Resume {
    /// Relates a restored state to the host's clock.
    pub(crate) fn adjust(self, state: &mut State) {
        let (now_ms, downtime_ms) = match self {
            Self::SameClock => return,
            Self::NewClock { now_ms, downtime_ms } => (now_ms, downtime_ms),
            Self::Calendar { now_ms, unix_ms } => {
                state.set(flag::REWATCH, true);
                (now_ms, state.unix_ms().and_then(|saved_ms| unix_ms.saturating_sub(saved_ms).try_into().ok()))
            }
        };
        state.marks.host_ms = now_ms.saturating_sub_unsigned(downtime_ms.unwrap_or(0));
        if downtime_ms.is_none() {
            state.set(flag::REWATCH, true);
            state.set(flag::CALENDAR, false);
        }
    }
}

impl<M: Memory> Controller<M> {
    /// The length of a snapshot taken now.
    pub fn snapshot_len(&self) -> usize {
        record::measure(&|writer| write(writer, &self.memory.parts(), Purpose::Restart))
    }

    /// Stores all the controller's state at the start of `buffer`, and gives its length.
    pub fn snapshot(&self, buffer: &mut [u8]) -> Result<usize, Error> {
        record::fill(buffer, &|writer| write(writer, &self.memory.parts(), Purpose::Restart))
    }

    /// Replaces the controller's state with a snapshot's. Bytes that are refused change nothing.
    ///
    /// The policy may have been edited. A rule keeps its state if its kind and metrics are the same, along with
    /// any setting that the state depends on. A rule that learns also keeps it if only its metrics' names differ. If
    /// anything learned is left over, decisions carry [`Alert::LearningDiscarded`](crate::Alert::LearningDiscarded).
    pub fn restore(&mut self, snapshot: &[u8], resume: Resume) -> Result<(), Error> {
        restore(self.memory.parts_mut(), snapshot, resume)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Restart,
    /// History must then merge where it did, so the snapshot says if the memory was too small for it.
    Replay,
}

/// The entries that each ring can hold, if that is fewer than the policy asks for.
fn short_rings(parts: &Parts) -> Option<[u16; 4]> {
    let plan = &parts.core.policy.plan;
    let mut sizes = plan.rings.to_array();
    for (size, ring) in sizes.iter_mut().zip(parts.rings) {
        *size = ring.storage_capacity().min(usize::from(*size)) as u16;
    }
    (sizes != plan.full_rings.to_array()).then_some(sizes)
}

pub(super) fn write(writer: &mut Writer, parts: &Parts, purpose: Purpose) {
    let state = &parts.core.state;
    frame::write(writer, KIND, &|writer| {
        let wide: [(u16, &[i64]); 4] = [
            (TIMES, bytemuck::must_cast_slice(core::slice::from_ref(&state.at))),
            (MARKS, bytemuck::must_cast_slice(core::slice::from_ref(&state.marks))),
            (ALERTS, &state.alert_since),
            (HOST, bytemuck::must_cast_slice(core::slice::from_ref(&state.host))),
        ];
        for (tag, fields) in wide.into_iter().filter(|&(tag, _)| tag != HOST || state.host != Host::default()) {
            writer.record(tag, &|writer| writer.words(bytemuck::must_cast_slice(fields)));
        }
        let counts: &[u32] = bytemuck::must_cast_slice(core::slice::from_ref(&state.last));
        writer.record(COUNTS, &|writer| counts.iter().for_each(|&count| writer.u32(count)));
        writer.record(DOWN_WINDOW, &|writer| writer.u32(parts.core.policy.plan.down.window_ms));
        if let Some(sizes) = short_rings(parts).filter(|_| purpose == Purpose::Replay) {
            writer.record(RING_SIZES, &|writer| sizes.into_iter().for_each(|size| writer.u32(size.into())));
        }
        for (tag, ring) in [HIGHS, LOWS, EVENTS, FLEET].into_iter().zip(parts.rings) {
            writer.record(tag, &|writer| {
                for entry in ring.iter() {
                    writer.i64(entry.at);
                    writer.u32(entry.value as u32);
                }
            });
        }
        for (index, rule) in parts.active_rules().iter().enumerate() {
            let identity = identity(parts.source(), index, rule).wrapping_add(rule.kind.layout());
            writer.record(RULE, &|writer| {
                writer.u32(identity);
                writer.u32(rule.outage.failures);
                writer.i64(rule.outage.lasted_ms);
                writer.words(parts.words.get(rule.extent.state()).unwrap_or_default());
            });
        }
        if parts.active_rules().iter().any(Rule::learns) {
            writer.record(OUTLINES, &|writer| {
                for (index, rule) in parts.active_rules().iter().enumerate() {
                    writer.u32(outline(parts.source(), index, rule));
                }
            });
        }
    });
}

/// What makes a rule the same rule under an edited policy.
fn identity(source: &[u8], index: usize, rule: &Rule) -> u32 {
    let mut digest = CRC.digest();
    digest.update(&rule.opener.0.to_le_bytes());
    digest.update(&rule.kind.fingerprint().to_le_bytes());
    let settings = Source::Records(source).rule_settings(index);
    // The order of keys in a file means nothing, so the metrics are combined in a way that has none.
    let metrics = settings.filter(|setting| setting.key.kind() == Some(Kind::Metric));
    metrics.fold(digest.finalize(), |sum, metric| {
        let mut digest = CRC.digest();
        digest.update(&metric.key.0.to_le_bytes());
        digest.update(metric.text);
        sum.wrapping_add(digest.finalize())
    })
}

/// Stands for all of a rule but its metrics' names. It is 0 only for a rule that does not learn.
///
/// Every other setting counts, since a new name with a new `per_replica` is likely to be another quantity.
fn outline(source: &[u8], index: usize, rule: &Rule) -> u32 {
    if !rule.learns() {
        return 0;
    }
    let sum = Source::Records(source).rule_settings(index).fold(rule.opener.0.into(), |sum: u32, setting| {
        let mut digest = CRC.digest();
        digest.update(&setting.key.0.to_le_bytes());
        if setting.key.kind() != Some(Kind::Metric) {
            digest.update(&setting.number.to_le_bytes());
            digest.update(setting.text);
        }
        sum.wrapping_add(digest.finalize())
    });
    sum.max(1)
}

/// A rule as a snapshot holds it.
#[derive(Clone, Copy)]
struct StoredRule<'a> {
    identity: u32,
    /// None if the snapshot has no outlines.
    outline: Option<u32>,
    outage: Outage,
    cells: Fields<'a>,
}

impl<'a> StoredRule<'a> {
    fn read(value: &'a [u8], outline: Option<u32>) -> Self {
        let mut cells = Fields(value);
        Self { identity: cells.u32(), outline, outage: Outage { failures: cells.u32(), lasted_ms: cells.i64() }, cells }
    }

    /// Whether it is that rule's state, in the present layout or an earlier one.
    fn is_of(&self, identity: u32, rule: &Rule) -> bool {
        self.identity.wrapping_sub(identity) <= rule.kind.layout()
    }

    /// Each of a snapshot's rules, with a bit that stands for it.
    fn all(records: Records<'a>) -> impl Iterator<Item = (u64, Self)> {
        let mut outlines = records.clone().find(|&(tag, _)| tag == OUTLINES).map(|(_, value)| Fields(value));
        let values = records.filter(|&(tag, _)| tag == RULE).zip(0..u64::BITS);
        values.map(move |((_, value), bit)| (1 << bit, Self::read(value, outlines.as_mut().map(Fields::u32))))
    }

    /// The first that `fits` and is not yet `taken`, so that rules that are alike take their states in order.
    fn take(records: Records<'a>, taken: &mut u64, fits: &dyn Fn(&Self) -> bool) -> Option<Self> {
        let (bit, stored) = Self::all(records).find(|(bit, stored)| *taken & bit == 0 && fits(stored))?;
        *taken |= bit;
        Some(stored)
    }
}

fn entries(value: &[u8]) -> impl Iterator<Item = Entry> {
    let mut fields = Fields(value);
    core::iter::from_fn(move || (!fields.is_empty()).then(|| Entry { at: fields.i64(), value: fields.u32() as i32 }))
}

fn fields_of<T: Pod, Field: Pod>(value: &mut T) -> &mut [Field] {
    bytemuck::must_cast_slice_mut(core::slice::from_mut(value))
}

/// Reads the fixed state, and checks every record.
fn read_state(records: Records) -> Result<State, Error> {
    let mut state = State::default();
    let (mut latest, mut sound) = (0, true);
    let mut see_time = |at: i64| latest = latest.max(at as u64);
    for (tag, value) in records {
        let mut fields = Fields(value);
        match tag {
            // Each field of the host's is at most the time, so the same check bounds them.
            TIMES | ALERTS | HOST => {
                let times = match tag {
                    TIMES => fields_of(&mut state.at),
                    HOST => fields_of(&mut state.host),
                    _ => &mut state.alert_since,
                };
                for time in times {
                    *time = fields.i64();
                    see_time(*time);
                }
            }
            MARKS => fields_of(&mut state.marks).fill_with(|| fields.i64()),
            COUNTS => fields_of(&mut state.last).fill_with(|| fields.u32()),
            DOWN_WINDOW => {}
            HIGHS..=FLEET => entries(value).for_each(|entry| {
                see_time(entry.at);
                sound &= entry.value >= 0 || tag == EVENTS;
            }),
            RULE => {
                let StoredRule { outage, mut cells, .. } = StoredRule::read(value, None);
                sound &= outage.lasted_ms >= 0;
                while !cells.is_empty() {
                    sound &= cells.f64().is_finite();
                }
            }
            _ => skip_unknown(tag)?,
        }
    }
    let (now, last) = (state.at.now, &state.last);
    sound &= (now == 0 || (EPOCH..=END_OF_TIME).contains(&now)) && latest <= now as u64;
    sound &= (last.replicas | last.ready | last.desired) <= MAX_COUNT;
    if sound { Ok(state) } else { Err(IMPOSSIBLE) }
}

fn restore(parts: PartsMut, snapshot: &[u8], resume: Resume) -> Result<(), Error> {
    let records = frame::open_only(snapshot, KIND, "the stored bytes are not a snapshot")?;
    let mut state = read_state(records)?;
    resume.adjust(&mut state);

    let PartsMut { core, rules, words, mut rings } = parts;
    rings.iter_mut().for_each(|ring| ring.clear());
    let History { highs, lows, events: changes, ready_counts: fleet } = rings.into();
    let plan = &mut core.policy.plan;
    plan.rings = plan.full_rings;
    // Entries that merge here raise no alert.
    let merged = &mut Ballot::new(plan);
    for (tag, value) in records {
        match tag {
            // A longer window reaches back to proposals that were not kept.
            DOWN_WINDOW if Fields(value).u32() < plan.down.window_ms => state.set(flag::REWATCH, true),
            RING_SIZES => {
                let mut fields = Fields(value);
                let sizes = plan.full_rings.to_array().map(|full| fields.u32().max(2).min(full.into()) as u16);
                plan.rings = bytemuck::must_cast(sizes);
            }
            HIGHS => entries(value).for_each(|entry| stabilize::push_high(plan, highs, entry, merged)),
            LOWS => entries(value).for_each(|entry| stabilize::push_low(plan, lows, entry, merged)),
            EVENTS => entries(value).for_each(|entry| events::push(plan, changes, entry, merged)),
            FLEET if plan.fleet_span_ms > 0 => entries(value).for_each(|entry| {
                if is_full(fleet, plan.rings.fleet) {
                    fleet.pop_front();
                }
                let _ = fleet.push_back(entry);
            }),
            _ => {}
        }
    }
    let rules = rules.get_mut(..core.policy.plan.rules.into()).unwrap_or_default();
    if restore_rules(records, rules, words, core.policy.source_bytes as usize) {
        state.note_discarded_learning();
    }
    core.state = state;
    Ok(())
}

/// Gives each rule its stored state, if there is one. Returns whether anything that was learned is left over.
fn restore_rules(records: Records, rules: &mut [Rule], words: &mut [u64], source_bytes: usize) -> bool {
    fn source(words: &[u64], bytes: usize) -> &[u8] {
        bytemuck::must_cast_slice(words).get(..bytes).unwrap_or_default()
    }
    // A renamed rule may have only a state that no rule has by identity.
    let (mut claimed, mut taken) = (0, 0);
    for (index, rule) in rules.iter().enumerate() {
        let identity = identity(source(words, source_bytes), index, rule);
        StoredRule::take(records, &mut claimed, &|stored| stored.is_of(identity, rule));
    }
    for (index, rule) in rules.iter_mut().enumerate() {
        let source = source(words, source_bytes);
        let (identity, outline) = (identity(source, index, rule), outline(source, index, rule));
        let found = StoredRule::take(records, &mut taken, &|stored| stored.is_of(identity, rule)).or_else(|| {
            StoredRule::take(records, &mut claimed, &|stored| outline != 0 && stored.outline == Some(outline))
        });
        let StoredRule { outage, cells, .. } = found.unwrap_or(StoredRule::read(&[], None));
        rule.kind.restore(cells, words.get_mut(rule.extent.state()).unwrap_or_default());
        words.get_mut(rule.extent.cache()).unwrap_or_default().fill(0);
        rule.outage = outage;
        rule.stand_down();
    }
    let some_rule_learns = rules.iter().any(Rule::learns);
    StoredRule::all(records).any(|(bit, StoredRule { outline, cells: Fields(bytes), .. })| {
        let learns = outline.map_or(some_rule_learns && bytes.len() >= LEARNED_BYTES, |outline| outline != 0);
        claimed & bit == 0 && learns && bytes.iter().any(|&byte| byte != 0)
    })
}
