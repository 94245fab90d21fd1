//! Which workers to start and which to stop, to keep a count through crashes and edits. It reads no clock and does no I/O.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use trimtab_config::HumanDuration;

use super::template::Template;
use crate::fault::Fault;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// The least time between two starts in one seat, so that workers which find nothing to do cannot spin.
const SPACING: Duration = Duration::from_millis(100);
/// A worker that has run this long is not in a crash loop. Docker's restart policies use the same time.
const SETTLED: Duration = Duration::from_secs(10);
/// How long a new worker must have been ready to replace an old one: if it passes a probe, and if it merely runs.
const TRIAL: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];
/// After so many failures in a row, the index or its port may be the cause, and is left alone for a time.
const STRIKES: u32 = 3;
const BENCHED: Duration = Duration::from_secs(600);
/// A worker that takes this long to stop may be ignoring its signal.
const LINGERING: Duration = Duration::from_secs(600);
const LOOK_AGAIN: Duration = Duration::from_millis(250);

pub enum Step {
    Start(u32, Arc<Template>),
    Stop(u32),
}

pub enum Ending {
    Finished,
    Failed(Fault),
    /// It was not started, as something else has its port.
    Displaced(Fault),
}

/// The place of one worker that is wanted. It outlives the processes that fail in it.
struct Seat {
    template: Arc<Template>,
    /// When its process was started or, if it has none, when the next is due.
    time: Instant,
    is_running: bool,
    ready_since: Option<Instant>,
    /// Its requests, or 1 for a job.
    load: u32,
    failures: u32,
    trouble: Option<Fault>,
    /// It has passed its trial, or finished a job, since it last failed.
    has_worked: bool,
    /// It is beyond the ports that a proxy is likely to know, and one of those is free again.
    is_astray: bool,
}

struct Leaving {
    since: Instant,
    /// An earlier daemon's worker may never have been told to stop, so no second one starts beside it.
    is_inherited: bool,
}

#[derive(Default)]
pub struct Roster {
    /// Nothing starts or stops until there is one.
    pub template: Option<Arc<Template>>,
    pub count: u32,
    /// The last template that a whole fleet worked with. It serves while a newer one does not.
    pub last_good: Option<Arc<Template>>,
    /// Why a worker of the present template failed, until one has settled.
    failure: Option<Fault>,
    seats: BTreeMap<u32, Seat>,
    leaving: BTreeMap<u32, Leaving>,
    benched: BTreeMap<u32, Instant>,
    lacks_room: bool,
}

impl Seat {
    const fn new(template: Arc<Template>, time: Instant) -> Self {
        let (is_running, ready_since, load, failures, trouble) = (true, None, 0, 0, None);
        Self { template, time, is_running, ready_since, load, failures, trouble, has_worked: false, is_astray: false }
    }

    fn is_old(&self, template: &Template) -> bool {
        self.is_astray || !self.template.runs_like(template)
    }
}

impl Roster {
    pub fn order(&mut self, now: Instant, template: Arc<Template>) {
        self.failure.take_if(|_| self.template.as_ref().is_some_and(|earlier| !earlier.runs_like(&template)));
        self.last_good.take_if(|good| good.is_served != template.is_served);
        for seat in self.seats.values_mut() {
            if seat.template.runs_like(&template) {
                seat.template = template.clone();
            }
            // A reload may have put the cause of a failure right.
            seat.time = seat.time.min(now);
        }
        self.template = Some(template);
    }

    /// Takes on a worker that the daemon had before an upgrade.
    pub fn adopt(&mut self, now: Instant, index: u32, template: Arc<Template>, is_ready: bool, has_worked: bool) {
        self.seats.insert(index, Seat { ready_since: is_ready.then_some(now), has_worked, ..Seat::new(template, now) });
    }

    /// Keeps an index from being used until its worker is [gone](Self::gone).
    pub fn leave(&mut self, now: Instant, index: u32, is_inherited: bool) {
        self.leaving.insert(index, Leaving { since: now, is_inherited });
    }

    pub fn gone(&mut self, index: u32) {
        self.leaving.remove(&index);
    }

    pub fn set_ready(&mut self, now: Instant, index: u32, is_ready: bool) {
        if let Some(seat) = self.seats.get_mut(&index).filter(|seat| seat.is_running) {
            seat.ready_since = seat.ready_since.or(Some(now)).filter(|_| is_ready);
        }
    }

    pub fn set_load(&mut self, index: u32, load: u32) {
        self.seats.entry(index).and_modify(|seat| seat.load = load);
    }

    /// A worker that was still wanted has ended, or must be made to. Its index stays in use until it is gone.
    pub fn ended(&mut self, now: Instant, index: u32, ending: Ending) {
        let Some(seat) = self.seats.get_mut(&index) else { return };
        (seat.is_running, seat.ready_since, seat.load) = (false, None, 0);
        self.leaving.insert(index, Leaving { since: now, is_inherited: false });
        let is_present = self.template.as_ref().is_some_and(|template| template.runs_like(&seat.template));
        let (is_displaced, has_settled) = (matches!(ending, Ending::Displaced(_)), now >= seat.time + SETTLED);
        let (Ending::Failed(fault) | Ending::Displaced(fault)) = ending else {
            (seat.time, seat.failures, seat.trouble, seat.has_worked) = (seat.time + SPACING, 0, None, true);
            self.failure.take_if(|_| is_present);
            return;
        };
        seat.failures = if has_settled && seat.has_worked { 1 } else { seat.failures.saturating_add(1) };
        let backoff = FIRST_BACKOFF.saturating_mul(1 << (seat.failures - 1).min(16)).min(LONGEST_BACKOFF);
        let is_newly_benched =
            (is_displaced || seat.failures % STRIKES == 0) && self.benched.insert(index, now + BENCHED).is_none();
        seat.time = if is_displaced && is_newly_benched { now } else { now + backoff };
        (seat.trouble, seat.has_worked) = (Some(fault.at(format_args!("worker {index}"))), false);
        if is_present && !is_displaced {
            self.failure = seat.trouble.clone();
        }
    }

    /// Whether the next plan will stop a worker, and so would like to know which are busy.
    pub fn will_choose(&mut self, now: Instant) -> bool {
        let Some(template) = self.template.clone() else { return false };
        self.review(now, &template);
        let is_choice = |(is_old, wanted)| (1..self.among(&template, is_old).count()).contains(&wanted);
        self.wanted(&template).into_iter().any(is_choice)
    }

    /// Takes the steps as done.
    pub fn plan(&mut self, now: Instant) -> Vec<Step> {
        let (Some(template), mut steps) = (self.template.clone(), Vec::new()) else { return Vec::new() };
        self.review(now, &template);
        let wanted = self.wanted(&template);
        for (is_old, wanted) in wanted {
            self.trim(now, &template, is_old, wanted, &mut steps);
        }
        self.restart(now, &mut steps);
        self.lacks_room = false;
        for (is_old, wanted) in wanted {
            let Some(own) = (if is_old { self.last_good.clone() } else { Some(template.clone()) }) else { continue };
            let lacking = wanted - self.among(&template, is_old).count();
            let indices: Vec<_> = self.free().take(lacking).collect();
            self.lacks_room |= indices.len() < lacking;
            for index in indices {
                self.seats.insert(index, Seat::new(own.clone(), now));
                steps.push(Step::Start(index, own.clone()));
            }
        }
        // With no index to spare, an old worker must go before its replacement can start.
        let is_stalled = self.leaving.is_empty() && self.among(&template, false).all(|(_, seat)| seat.has_worked);
        if self.lacks_room && is_stalled && self.failure.is_none() {
            self.trim(now, &template, true, self.among(&template, true).count().saturating_sub(1), &mut steps);
        }
        steps
    }

    /// When to plan again, if nothing happens before.
    pub fn next_plan(&self, now: Instant) -> Option<Instant> {
        let is_unsettled = |seat: &Seat| seat.ready_since.is_some() && (!seat.has_worked || seat.failures > 0);
        let is_changing = !self.benched.is_empty() || self.failure.is_some() || self.seats.values().any(is_unsettled);
        let due = self.seats.values().filter(|seat| !seat.is_running && seat.time > now).map(|seat| seat.time);
        due.chain((is_changing && !self.seats.is_empty()).then(|| now + LOOK_AGAIN)).min()
    }

    /// Notes what time has shown.
    fn review(&mut self, now: Instant, template: &Arc<Template>) {
        self.benched.retain(|_, until| *until > now);
        for seat in self.seats.values_mut() {
            let Some(ready_for) = seat.ready_since.map(|since| now - since) else { continue };
            let trial = if self.failure.is_some() { SETTLED } else { TRIAL[usize::from(!seat.template.is_probed())] };
            seat.has_worked |= ready_for >= trial;
            if ready_for >= SETTLED {
                (seat.failures, seat.trouble) = (0, None);
                self.failure.take_if(|_| seat.template.runs_like(template));
            }
        }
        if self.among(template, true).next().is_some() || !self.seats.values().any(|seat| seat.has_worked) {
            return;
        }
        self.last_good = Some(template.clone());
        if template.spec.first_port.is_some() {
            let max = template.spec.room.max;
            let homes = self.free().filter(|index| *index < max && !self.benched.contains_key(index)).count();
            self.seats.range_mut(max..).rev().take(homes).for_each(|(_, seat)| seat.is_astray = true);
        }
    }

    /// How many old workers there should be, and how many new. The first are started first.
    fn wanted(&self, template: &Template) -> [(bool, usize); 2] {
        let inherited = self.leaving.range(..self.count).filter(|(_, leaving)| leaving.is_inherited).count();
        let count = self.count as usize - inherited;
        let good = self.among(template, false).filter(|(_, seat)| seat.has_worked).count();
        let old = self.among(template, true).count();
        let has_fallback = self.last_good.as_ref().is_some_and(|good| !good.runs_like(template));
        if has_fallback && good == 0 && self.failure.is_some() {
            return [(true, count), (false, count.min(1))];
        }
        if has_fallback && good == 0 && old > 0 {
            // One new worker is on trial. It needs an index, if only that of an old one.
            let room = template.spec.room;
            return [(true, count.min(old.max((room.max + room.spare) as usize - 1))), (false, count.min(1))];
        }
        let serving = self.among(template, true).filter(|(_, seat)| seat.ready_since.is_some()).count();
        let (kept, surge) = (serving.min(count.saturating_sub(good)), count.div_ceil(4).max(2));
        [(true, kept), (false, count.min(count + surge - kept))]
    }

    fn among<'a>(&'a self, template: &'a Template, is_old: bool) -> impl Iterator<Item = (&'a u32, &'a Seat)> {
        self.seats.iter().filter(move |(_, seat)| seat.is_old(template) == is_old)
    }

    /// Stops all but `wanted` of the old or the new: those that would be missed least.
    fn trim(&mut self, now: Instant, template: &Template, is_old: bool, wanted: usize, steps: &mut Vec<Step>) {
        let surplus = self.among(template, is_old).count().saturating_sub(wanted);
        let worth = |(&index, seat): (_, &Seat)| {
            (seat.is_running, seat.load, seat.ready_since.is_some(), seat.failures == 0, Reverse(index))
        };
        let mut ranked: Vec<_> = self.among(template, is_old).map(worth).collect();
        ranked.sort_unstable();
        for (is_running, .., Reverse(index)) in ranked.into_iter().take(surplus) {
            self.seats.remove(&index);
            if is_running {
                self.leave(now, index, false);
                steps.push(Step::Stop(index));
            }
        }
    }

    /// Fills the empty seats that are due, at another index if need be.
    fn restart(&mut self, now: Instant, steps: &mut Vec<Step>) {
        let due = self.seats.iter().filter(|(_, seat)| !seat.is_running && seat.time <= now);
        for own in due.map(|(&index, _)| index).collect::<Vec<_>>() {
            let own_if_empty = Some(own).filter(|own| !self.leaving.contains_key(own));
            let index = own_if_empty.filter(|own| !self.benched.contains_key(own)).or_else(|| self.free().next());
            let Some((index, seat)) = index.or(own_if_empty).and_then(|index| Some((index, self.seats.remove(&own)?)))
            else {
                continue;
            };
            steps.push(Step::Start(index, seat.template.clone()));
            self.seats.insert(index, Seat { time: now, is_running: true, ..seat });
        }
    }

    /// Indices that may be used, the best first.
    fn free(&self) -> impl Iterator<Item = u32> {
        let room = self.template.as_ref().map_or(0, |template| template.spec.room.max + template.spec.room.spare);
        let mut benched: Vec<_> = self.benched.keys().copied().filter(|&index| index < room).collect();
        benched.sort_by_key(|index| self.benched[index]);
        let all = (0..room).filter(|index| !self.benched.contains_key(index)).chain(benched);
        all.filter(|index| !self.seats.contains_key(index) && !self.leaving.contains_key(index))
    }

    pub fn is_empty(&self) -> bool {
        self.seats.is_empty() && self.leaving.is_empty()
    }

    /// Whether the worker at `index` is ready and has worked, if it is wanted.
    pub fn standing(&self, index: u32) -> Option<(bool, bool)> {
        self.seats.get(&index).filter(|seat| seat.is_running).map(|seat| (seat.ready_since.is_some(), seat.has_worked))
    }

    pub fn ready(&self) -> u32 {
        self.count.min(self.seats.values().filter(|seat| seat.ready_since.is_some()).count() as u32)
    }

    /// Those that there is no reason to doubt will soon be ready.
    pub fn starting(&self) -> u32 {
        let is_starting = |seat: &&Seat| seat.ready_since.is_none() && seat.failures == 0 && !seat.has_worked;
        self.seats.values().filter(is_starting).count() as u32
    }

    pub fn stopping(&self) -> u32 {
        self.leaving.len() as u32
    }

    pub fn trouble(&self, now: Instant) -> Option<Fault> {
        let template = self.template.as_ref()?;
        let is_rolling = self.seats.values().any(|seat| !seat.template.runs_like(template));
        let halted = self.failure.clone().filter(|_| is_rolling).map(|fault| fault.at("the edit is not rolled out"));
        let inherited = self.leaving.range(..self.count).find(|(_, leaving)| leaving.is_inherited);
        let lingers = |leaving: &Leaving| template.spec.stop_timeout.is_none() && now >= leaving.since + LINGERING;
        let other = match (inherited, self.leaving.iter().find(|(_, leaving)| lingers(leaving))) {
            (Some((index, _)), _) => {
                Some(format!("worker {index}: waits for an earlier daemon's, which is still running"))
            }
            _ if self.lacks_room => Some("a new worker waits for an index, as too many are still stopping".into()),
            (_, Some((index, _))) => Some(format!(
                "worker {index} has not stopped in {}; stop_timeout would kill it",
                HumanDuration(LINGERING)
            )),
            _ => None,
        };
        halted.or_else(|| self.seats.values().find_map(|seat| seat.trouble.clone())).or(other.map(Fault::new))
    }
}

#[cfg(test)]
mod tests;
