//! `step`: bands on a metric, each with an adjustment to the fleet that produced the reading.

use bytemuck::{Pod, Zeroable};

use crate::keys::{Key, key};
use crate::model::cell::{Count, Time};
use crate::model::{Basis, Build, Context};
use crate::number::{MAX_COUNT, ceil_count};
use crate::rules::interface::{Ask, Desk, Details, Figures, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::{Across, Blind, Signal, fleet};
use crate::text::Text;

const MAX_BANDS: usize = 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    signal: Signal,
    across: Across,
    up: Side,
    /// Its threshold is 0, which no reading is below, if the rule never shrinks.
    down: Side,
    activation: Option<f64>,
}

/// The bands of one direction, which lie beyond one threshold.
#[derive(Clone, Copy, Debug)]
struct Side {
    threshold: f64,
    confirm: u32,
    /// A bit for each of the latest readings that count.
    window: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Band {
    /// The end that faces the other direction's bands.
    edge: f64,
    /// The adjustment is whichever of these two is not 0, or else `exactly`.
    share: f64,
    replicas: u32,
    exactly: u32,
}

/// Which of the latest readings were beyond each threshold, the newest in bit 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Votes {
    above: Count,
    below: Count,
    /// When the newest was taken, and on how many replicas.
    at: Time,
    fleet: Count,
}

/// How near the rule is to acting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Breaches {
    /// Among the latest readings, on the newest one's side.
    seen: u32,
    needed: u32,
    shrinks_below: f64,
    grows_above: f64,
}

impl Details for Breaches {
    fn figures(&self) -> Figures {
        [("breaches", self.seen.into())].into()
    }

    fn explain(&self, text: &mut Text) {
        text.put("; ").whole(self.seen).put(" of the ").whole(self.needed).put(" breaches that a step takes");
    }

    fn thresholds(&self) -> Option<(f64, f64)> {
        Some((self.shrinks_below, self.grows_above))
    }
}

impl Proposer for Step {
    type Details = Breaches;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let signal = Signal::required(rule, key::metric, build)?;
        let across = rule.text(key::across).map_or(Some(Across::Mean), Across::parse);
        let across =
            across.ok_or_else(|| rule.error(key::across, "must be mean, max, min, sum or a percentile like p95"))?;
        rule.ensure(rule.has(key::step_up_band), key::step_up_band, "is required")?;
        let contradicts = rule.has(key::only) && rule.has(key::step_down_band);
        rule.ensure(!contradicts, key::step_down_band, "contradicts only: up")?;
        let up = Side::compile(rule, build, None)?;
        let down = Side::compile(rule, build, Some(up.threshold))?;
        signal.pair_with_fleet(build);
        build.demands.damped = true;
        build.demands.wakes |= across == Across::Sum;
        build.keep::<Votes>(1);
        Ok(Self { signal, across, up, down, activation: rule.number(key::activation) })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let current = context.current;
        let (sample, reading) = if self.across == Across::Sum {
            let sample = self.signal.total(context)?;
            desk.ballot.report_work(sample.value, self.activation.unwrap_or(0.0));
            (sample, sample.value)
        } else if current == 0 {
            return Ok(Ask::Silent);
        } else {
            let sample = self.signal.per_replica(context, self.across)?.sample;
            let reading = context.unshed(sample.value, f64::INFINITY);
            let busy = reading > self.activation.unwrap_or(self.down.threshold);
            desk.ballot.keep_awake_if(busy && !desk.only_up);
            (sample, reading)
        };
        desk.ballot.report_partial(sample.partial && (self.across == Across::Sum || !desk.only_up));
        // A step starts from the replicas that the reading reflects, so those on their way count towards it.
        let (ring, ready) = (context.ready_counts, context.observation.ready);
        let serving = fleet::ready_at(ring, sample.at).unwrap_or(ready);
        let reflected = fleet::ready_throughout(ring, sample.at - self.signal.settling_ms(), sample.at);
        let base = reflected.unwrap_or(serving).min(current);

        let (above, below) = (reading > self.up.threshold, reading < self.down.threshold);
        let Some(votes) = desk.state::<Votes>() else { return Ok(Ask::Silent) };
        votes.make_room(context, &self.signal, sample.at, base);
        let breaches_up = self.up.vote(&mut votes.above, above);
        let breaches_down = self.down.vote(&mut votes.below, below && !sample.partial);

        let bands: &[Band] = bytemuck::try_cast_slice(desk.memory().0).unwrap_or_default();
        let mut count = current;
        // Every band that the reading has passed has a say, so a farther band never does less than a nearer one.
        for band in bands {
            if band.edge < self.up.threshold {
                if reading < band.edge && breaches_down >= self.down.confirm {
                    count = count.min(band.adjust(serving, false));
                }
            } else if reading > band.edge && breaches_up >= self.up.confirm {
                count = count.max(band.adjust(base, true));
            }
        }
        desk.show(reading, 0.0);
        let (seen, needed) = if below { (breaches_down, self.down.confirm) } else { (breaches_up, self.up.confirm) };
        *details = Some(Breaches { seen, needed, shrinks_below: self.down.threshold, grows_above: self.up.threshold });
        Ok(match () {
            () if below && sample.partial => Ask::Count(current, Basis::Partial),
            () if count == current && breaches_up >= self.up.confirm && above && base < current => {
                Ask::Count(current, Basis::Warming)
            }
            () if !above && self.down.threshold == 0.0 => Ask::Silent,
            () => Ask::Count(count, Basis::Reading),
        })
    }

    fn fingerprint(&self) -> u64 {
        self.up.threshold.to_bits() ^ self.down.threshold.to_bits().rotate_left(32)
    }
}

impl Side {
    /// Checks and stores the bands that grow the fleet or, given the threshold of those, the ones that shrink it.
    fn compile(rule: &Section, build: &mut Build, up_threshold: Option<f64>) -> Result<Self, Refused> {
        let [opener, confirm, of, near, far]: [Key; 5] = match up_threshold {
            None => [key::step_up_band, key::step_up_confirm, key::step_up_of, key::band_above, key::band_below],
            _ => [key::step_down_band, key::step_down_confirm, key::step_down_of, key::band_below, key::band_above],
        };
        if rule.items(opener).nth(MAX_BANDS).is_some() {
            return Err(rule.too_many(opener, MAX_BANDS));
        }
        // With this sign, farther from the threshold is larger in both directions.
        let sign = if up_threshold.is_none() { 1.0 } else { -1.0 };
        let mut nearest = None::<f64>;
        for item in rule.items(opener) {
            let edge = item.required(near, Section::number)?;
            if let Some(up_threshold) = up_threshold {
                item.ensure(edge > 0.0, near, "must be above 0, as no reading is below that")?;
                item.ensure(edge != up_threshold, near, "is also the threshold for growing; leave room between them")?;
                item.ensure(edge < up_threshold, near, "overlaps the bands for growing")?;
            }
            let others = rule.items(opener).filter(|other| other.place != item.place);
            let beyond =
                others.filter_map(|other| other.number(near)).map(|at| sign * at).filter(|&at| at >= sign * edge);
            let next = beyond.fold(f64::INFINITY, f64::min);
            item.ensure(next != sign * edge, near, "overlaps another band")?;
            if let Some(end) = item.number(far).map(|end| sign * end) {
                item.ensure(end > sign * edge, key::band_below, "must be more than `above`")?;
                item.ensure(end <= next, far, "overlaps the next band")?;
                let closes = end == next || (end == 0.0 && next.is_infinite());
                item.ensure(closes, far, "leaves a gap, where a worse reading would do nothing")?;
            }
            build.store(&Band::compile(&item, edge, up_threshold.is_none())?);
            nearest = nearest.filter(|&nearest| sign * nearest < sign * edge).or(Some(edge));
        }
        let needed = rule.whole(confirm).or(rule.whole(of)).unwrap_or(1);
        let among = rule.whole(of).unwrap_or(needed);
        rule.ensure((1..=u32::BITS).contains(&among), if rule.has(of) { of } else { confirm }, "must be from 1 to 32")?;
        rule.ensure((1..=among).contains(&needed), confirm, "must be from 1 to `of`")?;
        Ok(Self { threshold: nearest.unwrap_or(0.0), confirm: needed, window: u32::MAX >> (u32::BITS - among) })
    }

    /// Records the newest reading, and counts the breaches.
    fn vote(&self, votes: &mut Count, breach: bool) -> u32 {
        let bits = (votes.get() & !1 | u32::from(breach)) & self.window;
        *votes = Count::new(bits);
        bits.count_ones()
    }
}

impl Band {
    fn compile(item: &Section, edge: f64, up: bool) -> Result<Self, Refused> {
        let (replicas, exactly) = (item.whole(key::band_replicas), item.whole(key::band_exactly));
        let percent = item.number(key::band_percent);
        if u8::from(replicas.is_some()) + u8::from(percent.is_some()) + u8::from(exactly.is_some()) != 1 {
            return Err(item.invalid("needs one of replicas, percent and exactly"));
        }
        item.ensure(replicas != Some(0), key::band_replicas, "must be at least 1")?;
        item.ensure(up || percent <= Some(100.0), key::band_percent, "must be at most 100")?;
        let share = percent.map_or(0.0, |percent| (percent / 100.0).max(f64::MIN_POSITIVE));
        Ok(Self { edge, share, replicas: replicas.unwrap_or(0), exactly: exactly.unwrap_or(0) })
    }

    /// A percentage rounds towards more capacity, but moves at least one replica.
    fn adjust(&self, fleet: u32, up: bool) -> u32 {
        let size = f64::from(fleet);
        let by = match self.replicas {
            0 if self.share == 0.0 => return self.exactly,
            0 if up => ceil_count(size * self.share).max(1),
            0 => fleet.saturating_sub(ceil_count(size - size * self.share)).max(1),
            replicas => replicas,
        };
        if up { fleet.saturating_add(by).min(MAX_COUNT) } else { fleet.saturating_sub(by) }
    }
}

impl Votes {
    /// Frees bit 0 for a new reading. One that is given again takes its own place.
    fn make_room(&mut self, context: &Context, signal: &Signal, at: i64, fleet: u32) {
        let (newest, outage_ms) = (self.at.get(), context.moment.gap_ms.max(signal.max_age_ms.into()));
        let forgets = context.moment.unwatched || at - newest > outage_ms || newest > context.moment.now;
        if !forgets && at <= newest {
            return;
        }
        // High readings say nothing of a larger fleet, nor low ones of a smaller.
        let aged = |votes: Count, outdated| Count::new(if forgets || outdated { 0 } else { votes.get() << 1 });
        *self = Self {
            above: aged(self.above, fleet > self.fleet.get()),
            below: aged(self.below, fleet < self.fleet.get()),
            at: Time::new(at),
            fleet: Count::new(fleet),
        };
    }
}
