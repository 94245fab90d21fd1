//! Accounts from a decision log. It holds what was seen and answered, so each rule's part is found by replaying it.

use trimtab::log::{Entry, Reader, Segment, Step};
use trimtab::{Controller, Decision, Heap, Observation, Policy, Resume};

use super::{Account, Sieve, rule_name};

const NOT_REPLAYED: &str = "\n  What each rule asked for is not known, as another release made this decision";

/// What a log says of one moment.
#[derive(Default)]
pub struct Moment {
    /// The latest decision that was made by then.
    pub in_force: Option<Account>,
    /// The interval of its policy.
    pub interval_ms: u32,
    /// Up to that decision, oldest first.
    pub changes: Vec<Account>,
    /// When the log's earliest decision was made.
    pub first_unix_ms: Option<i64>,
    /// The time of the first change after the moment, and its decision.
    pub next_change: Option<(i64, Decision)>,
    pub is_damaged: bool,
}

/// Damage is passed over, and is `None`.
fn entries(log: &[u8]) -> impl Iterator<Item = Option<Entry<'_>>> {
    let mut reader = Reader::new(log);
    std::iter::from_fn(move || Some(reader.next()?.inspect_err(|_| reader.skip_segment()).ok()))
}

pub fn last_step(log: &[u8]) -> Option<Step<'_>> {
    entries(log).filter_map(|entry| if let Some(Entry::Step(step)) = entry { Some(step) } else { None }).last()
}

/// Calls `visit` on what a step saw, unless that cannot be read.
pub fn seen<T>(step: &Step, scratch: &mut Vec<u64>, visit: impl FnOnce(&Observation) -> T) -> Option<T> {
    scratch.resize(step.scratch_words(), 0);
    step.with_observation(scratch, visit).ok()
}

pub fn moment(log: &[u8], at_unix_ms: i64) -> Moment {
    let (mut found, mut scratch, mut latest) = (Moment::default(), Vec::new(), None);
    // The calendar clock may have been set back or forth, so the whole log is searched.
    for (place, entry) in entries(log).enumerate() {
        found.is_damaged |= entry.is_none();
        let Some(Entry::Step(step)) = entry else { continue };
        let Some(unix_ms) = seen(&step, &mut scratch, |seen| seen.unix_ms).flatten() else { continue };
        found.first_unix_ms = Some(found.first_unix_ms.map_or(unix_ms, |first| first.min(unix_ms)));
        let decision = step.decision();
        if unix_ms <= at_unix_ms {
            latest = latest.max(Some((unix_ms, place)));
        } else if decision.desired != decision.replicas && found.next_change.is_none_or(|(next, _)| unix_ms < next) {
            found.next_change = Some((unix_ms, decision));
        }
    }
    let Some((_, last)) = latest else { return found };

    let (mut controller, mut sieve) = (None, Sieve::default());
    for (place, entry) in entries(log).enumerate().take(last + 1) {
        match (entry, &mut controller) {
            (Some(Entry::Segment(segment)), _) => controller = restored(&segment),
            (Some(Entry::Step(step)), Some(controller)) => {
                let (logged, is_notable) = (step.decision(), sieve.passes(&step.decision()));
                let account = seen(&step, &mut scratch, |seen| {
                    let agrees = controller.step(seen).is_ok_and(|replayed| replayed == logged);
                    (is_notable || place == last).then(|| account(controller, seen, &logged, agrees))
                });
                let Some(account) = account.flatten() else { continue };
                if place == last {
                    (found.in_force, found.interval_ms) = (Some(account.clone()), controller.interval_ms());
                }
                if is_notable {
                    account.add_to(&mut found.changes);
                }
            }
            _ => {}
        }
    }
    found
}

fn restored(segment: &Segment) -> Option<Controller<Heap>> {
    let mut controller = Controller::on_heap(&Policy::from_bytes(segment.policy).ok()?).ok()?;
    controller.restore(segment.snapshot, Resume::SameClock).ok().map(|()| controller)
}

/// Unless the replay `agrees` with the log, only what the log itself holds is told.
fn account(controller: &Controller<Heap>, seen: &Observation, logged: &Decision, agrees: bool) -> Account {
    let mut account = Account::new(controller, seen, logged);
    if !agrees {
        account.explanation.clear();
        let write = &mut |piece: &str| account.explanation.push_str(piece);
        controller.explanation(logged).write(&mut std::iter::empty(), &|_| None, write);
        account.explanation += NOT_REPLAYED;
        account.rule = rule_name(controller, logged.rule.map(usize::from));
    }
    account
}
