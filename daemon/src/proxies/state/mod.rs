//! What is known of each proxy, and what each is to be told. Nothing here reads a clock or does I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use trimtab::proxy::{Page, Terms, Worker};
use trimtab_config::HumanDuration;
use trimtab_config::spec::ProxyKind;

use super::setup::Plan;
use super::tally::{Tally, Traffic};
use crate::fault::Fault;

/// Without a poll for this long, a proxy admits everything.
const VALID_MS: u32 = 10_000;
/// A page that is older than this no longer says how things stand.
const FRESH: Duration = Duration::from_millis(1500);
/// How long a worker that is stopping waits for a proxy that may have requests there, and does not answer.
const DRAIN_PATIENCE: Duration = Duration::from_secs(30);
/// The same for one that has closed its port, when the workload is stopping too, as at a shutdown.
const LAST_PATIENCE: Duration = Duration::from_secs(3);
/// While requests are held, turns come this often, so that a replica is soon seen to be ready.
const WAKE_GAP: Duration = Duration::from_secs(1);

/// A proxy's URL, and one of the addresses of its name. With none, it stands for a name that has yet to resolve.
pub type Key = (String, Option<SocketAddr>);

#[derive(Default)]
pub struct Answer {
    pub page: Page,
    pub detail: Detail,
}

#[derive(Default)]
pub struct Detail {
    /// The requests at each worker that has any.
    pub busy: BTreeMap<u32, u32>,
    /// Of a proxy that learns of the workers by itself, those that it still uses.
    pub in_use: BTreeSet<u32>,
    /// What is wrong with the proxy's own configuration, though its page is true.
    pub flaw: Option<Fault>,
}

pub struct Silence {
    pub fault: Fault,
    /// Nothing listens there, so it takes no new requests.
    pub is_closed: bool,
}

struct Link {
    /// When it last answered, or else was first heard of.
    heard: Instant,
    silence: Option<Silence>,
    /// Its name no longer has this address, so it is forgotten once it has no traffic.
    is_unlisted: bool,
    tally: Option<Tally>,
    detail: Detail,
    /// The version of the orders that it last answered.
    obeyed: u64,
    /// At the latest reading.
    traffic: Traffic,
}

impl Link {
    fn new(now: Instant) -> Self {
        let (silence, is_unlisted, tally, detail, obeyed, traffic) = Default::default();
        Self { heard: now, silence, is_unlisted, tally, detail, obeyed, traffic }
    }

    /// Its page, unless it is silent.
    fn page(&self, now: Instant) -> Option<&Page> {
        self.tally.as_ref().filter(|_| self.silence.is_none() && now <= self.heard + FRESH).map(|tally| &tally.latest)
    }
}

/// As in `/status`.
#[derive(Serialize)]
pub struct Shown {
    pub held: u32,
    pub refused: u64,
    pub each: Vec<ShownProxy>,
}

#[derive(Serialize)]
pub struct ShownProxy {
    address: SocketAddr,
    pub answers: bool,
    rate: f64,
    in_flight: f64,
}

pub struct State {
    pub plan: Arc<Plan>,
    /// There is none for a check.
    sender: Option<u64>,
    links: BTreeMap<Key, Link>,
    admission: (f64, Option<u32>),
    is_at_zero: Option<bool>,
    /// There are none until the workload has its crew.
    pub workers: Option<Vec<Worker>>,
    is_last: bool,
    /// Goes up with each change of the orders.
    version: u64,
    /// The first version without each worker that has been ready.
    withdrawn: BTreeMap<u32, u64>,
    refused: u64,
    /// As of the latest turn.
    refused_before: u64,
    woken: Option<Instant>,
}

impl State {
    pub fn new(plan: Arc<Plan>, sender: Option<u64>) -> Self {
        let (links, is_at_zero, workers, is_last, withdrawn, refused, refused_before, woken) = Default::default();
        Self {
            plan,
            sender,
            links,
            admission: (1.0, None),
            is_at_zero,
            workers,
            is_last,
            version: 1,
            withdrawn,
            refused,
            refused_before,
            woken,
        }
    }

    pub fn configure(&mut self, plan: Arc<Plan>, now: Instant) {
        let urls: BTreeSet<_> = plan.spec.urls.iter().map(|http| &http.url).collect();
        self.links.retain(|(url, _), _| urls.contains(url) && plan.spec.key() == self.plan.spec.key());
        for url in urls {
            if self.of(url).next().is_none() {
                self.links.insert((url.clone(), None), Link::new(now));
            }
        }
        self.workers.take_if(|_| !plan.runs_workers);
        self.plan = plan;
    }

    fn of(&mut self, url: &str) -> impl Iterator<Item = (&Key, &mut Link)> {
        self.links.range_mut((url.to_owned(), None)..).take_while(move |((own, _), _)| own == url)
    }

    /// Notes what a name resolves to, and gives the addresses to poll. If it does not, those that are known stay.
    pub fn resolved(&mut self, url: &str, found: Result<Vec<SocketAddr>, Fault>, now: Instant) -> Vec<SocketAddr> {
        match found {
            Ok(addresses) => {
                self.links.remove(&(url.to_owned(), None));
                self.of(url)
                    .for_each(|((_, at), link)| link.is_unlisted = at.is_none_or(|at| !addresses.contains(&at)));
                for address in addresses {
                    self.links.entry((url.to_owned(), Some(address))).or_insert_with(|| Link::new(now));
                }
            }
            Err(fault) => self.failed(&(url.to_owned(), None), Silence { fault, is_closed: true }),
        }
        self.of(url).filter_map(|((_, address), _)| *address).collect()
    }

    pub fn has(&self, key: &Key) -> bool {
        self.links.contains_key(key)
    }

    /// Until the daemon knows how the fleet stands, it lets earlier orders stand or lapse.
    fn is_at_zero(&self) -> Option<bool> {
        let known = if self.plan.runs_workers { self.workers.as_ref().map(Vec::is_empty) } else { self.is_at_zero };
        known.filter(|_| !self.plan.is_shadow).map(|is_at_zero| is_at_zero && self.plan.knows_fleet)
    }

    /// The terms for one proxy, and their version, which is 0 unless they steer.
    pub fn terms(&self, key: &Key) -> (Terms, u64) {
        let saturated = |number: u128| number.try_into().unwrap_or(u32::MAX);
        let watching =
            Terms { threshold_us: self.plan.threshold.map(|it| saturated(it.as_micros())), ..Terms::default() };
        let Some((sender, is_at_zero)) = self.sender.zip(self.is_at_zero()) else { return (watching, 0) };
        let ProxyKind::Sync { max_wait, max_held, .. } = self.plan.spec.kind else { return (watching, self.version) };
        // The limit is the fleet's, so each proxy gets a part, by its share of the arrivals.
        let part = |limit: u32| {
            let total: f64 = self.links.values().map(|link| link.traffic.rate).sum();
            let share = self.links.get(key).filter(|_| total > 0.0).map_or(1.0, |link| link.traffic.rate / total);
            ((f64::from(limit) * share).ceil() as u32).max(1).min(limit)
        };
        let terms = Terms {
            sender: Some(sender),
            valid_ms: if self.is_last { 0 } else { VALID_MS },
            shed: 1.0 - self.admission.0,
            limit: self.admission.1.map(part),
            is_at_zero,
            max_wait_ms: saturated(max_wait.unwrap_or_default().as_millis()),
            max_held,
            ..watching
        };
        (terms, self.version)
    }

    /// Like [`route`](Self::route), it gives whether the orders have changed.
    pub fn follow(&mut self, admission: (f64, Option<u32>), is_at_zero: Option<bool>) -> bool {
        let before = (self.admission, self.is_at_zero());
        (self.admission, self.is_at_zero) = (admission, is_at_zero);
        let has_changed = before != (admission, self.is_at_zero());
        self.version += u64::from(has_changed);
        has_changed
    }

    pub fn route(&mut self, workers: Vec<Worker>, is_last: bool) -> bool {
        if (self.workers.as_ref(), self.is_last) == (Some(&workers), is_last) {
            return false;
        }
        (self.version, self.is_last) = (self.version + 1, is_last);
        let earlier = self.workers.replace(workers).unwrap_or_default();
        self.withdrawn.extend(earlier.iter().map(|worker| (worker.index, self.version)));
        true
    }

    /// Takes the answer to the orders of `version`. Gives whether to wake a turn.
    pub fn answered(&mut self, key: &Key, version: u64, Answer { page, detail }: Answer, now: Instant) -> bool {
        let Some(link) = self.links.get_mut(key) else { return false };
        self.refused += link.tally.get_or_insert(Tally::new(page)).add(page);
        (link.heard, link.silence, link.detail, link.obeyed) = (now, None, detail, version);
        let wakes =
            page.held > 0 && self.is_at_zero() == Some(true) && self.woken.is_none_or(|then| now >= then + WAKE_GAP);
        self.woken = self.woken.filter(|_| !wakes).or(wakes.then_some(now));
        wakes
    }

    pub fn failed(&mut self, key: &Key, silence: Silence) {
        if let Some(link) = self.links.get_mut(key) {
            link.silence = Some(silence);
        }
    }

    pub fn latest(&self, key: &Key) -> Option<Page> {
        Some(self.links.get(key)?.tally.as_ref()?.latest)
    }

    /// The sum over the proxies that answer, if any does, and the first thing that is wrong.
    pub fn read(&mut self, now: Instant, min_window: Duration, is_early: bool) -> (Option<Traffic>, Option<Fault>) {
        let Plan { spec, interval, .. } = &*self.plan;
        let (mut sum, mut is_lacking, mut ids, mut faults) = (None::<Traffic>, false, BTreeSet::new(), Vec::new());
        self.links.retain(|(_, address), link| {
            let page = link.page(now).copied();
            // One proxy may be reached at two addresses.
            let tally = link.tally.as_mut().filter(|_| page.is_some_and(|page| ids.insert(page.id)));
            // A check takes any window, and would take an empty one for no traffic. Given nothing, it reads again.
            let tally = tally.filter(|tally| !(min_window.is_zero() && tally.window().is_zero()));
            let traffic = tally.map(|tally| tally.read(*interval, min_window, is_early));
            link.traffic = traffic.unwrap_or_default();
            sum = traffic.map(|traffic| traffic + sum.unwrap_or_default()).or(sum);
            if link.is_unlisted && (page.is_none() || link.traffic == Traffic::default()) {
                return false;
            }
            let is_retired = now >= link.heard + spec.retire_after;
            is_lacking |= page.is_none() && !is_retired;
            let late = || (now > link.heard + FRESH).then(|| Fault::new("no answer"));
            let fault = match page {
                Some(_) => link.detail.flaw.clone(),
                None => link.silence.as_ref().map(|silence| silence.fault.clone()).or_else(late),
            };
            let fault = fault.map(|fault| address.map_or(fault.clone(), |address| fault.at(address)));
            let retired = format!("left out after {} of silence", HumanDuration(spec.retire_after));
            faults.extend(fault.map(|fault| (is_retired, if is_retired { fault.at(retired) } else { fault })));
            true
        });
        let fault = faults.into_iter().min_by_key(|&(is_retired, _)| is_retired).map(|(_, fault)| fault);
        (sum.map(|sum| Traffic { is_partial: sum.is_partial || is_lacking, ..sum }), fault)
    }

    /// Whether any request has been refused since the call before.
    pub fn has_refused(&mut self) -> bool {
        std::mem::replace(&mut self.refused_before, self.refused) < self.refused
    }

    /// Whether every proxy that answers has the latest orders, and nothing at a replica.
    pub fn is_idle(&self, now: Instant) -> bool {
        let is_idle =
            |link: &Link| link.page(now).is_none_or(|it| link.obeyed >= self.version && it.in_flight <= it.held);
        self.is_at_zero() != Some(true) || self.links.values().all(is_idle)
    }

    pub fn is_drained(&self, index: u32, now: Instant) -> bool {
        let since = self.withdrawn.get(&index).copied().unwrap_or(1);
        let is_done = |link: &Link| {
            let has_heard = link.obeyed >= since && !link.detail.in_use.contains(&index);
            let is_closed = link.silence.as_ref().is_some_and(|silence| silence.is_closed);
            now >= link.heard + if is_closed && self.is_last { LAST_PATIENCE } else { DRAIN_PATIENCE }
                || (!link.detail.busy.contains_key(&index) && (has_heard || is_closed))
        };
        self.workers.as_ref().is_some_and(|workers| workers.iter().all(|worker| worker.index != index))
            && self.links.values().all(is_done)
    }

    pub fn in_flight(&self, index: u32) -> u32 {
        self.links
            .values()
            .filter_map(|link| link.detail.busy.get(&index))
            .fold(0, |sum, &more| sum.saturating_add(more))
    }

    pub fn shown(&self, now: Instant) -> Shown {
        let show = |((_, address), link): (&Key, &Link)| {
            let Traffic { rate, in_flight, .. } = link.traffic;
            Some(ShownProxy { address: (*address)?, answers: link.page(now).is_some(), rate, in_flight })
        };
        let held =
            self.links.values().filter_map(|link| link.page(now)).fold(0u32, |sum, it| sum.saturating_add(it.held));
        Shown { held, refused: self.refused, each: self.links.iter().filter_map(show).collect() }
    }
}

#[cfg(test)]
mod tests;
