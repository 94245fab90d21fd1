//! One workload's workers, and the front door or the proxies before them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use trimtab::proxy;

use super::leftovers::{GRACE, Leftover};
use super::roster::Roster;
use super::template::Template;
use super::worker::Worker;
use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::front_door::FrontDoor;
use crate::io::blocking::lock;
use crate::io::journal;
use crate::proxies::Proxies;

/// How long something that happened once stays a problem, so that a person or a scrape sees it.
const NOTICE: Duration = Duration::from_secs(60);

pub struct Crew {
    pub name: String,
    pub state: Mutex<State>,
    pub changed: Notify,
}

#[derive(Default)]
pub struct State {
    /// What the next daemon knows its workers by.
    pub fleet: String,
    pub roster: Roster,
    /// Those that are stopping too.
    pub workers: BTreeMap<u32, Arc<Worker>>,
    pub door: Option<Arc<FrontDoor>>,
    pub proxies: Option<Arc<Proxies>>,
    /// What the door before an upgrade had found its workers to bear.
    pub window: u32,
    /// Its workload has gone, so it ends with its last worker.
    pub is_dismissed: bool,
    complaint: Option<(Instant, Fault)>,
    refused: u64,
}

impl State {
    /// Tells the door or the proxies how the workers stand.
    pub fn announce(&self) {
        let Self { roster, workers, door, proxies, is_dismissed, .. } = self;
        door.iter().for_each(|front| front.door.expect(roster.count, roster.starting()));
        if let Some(proxies) = proxies {
            let ready =
                workers.iter().filter(|&(&index, _)| roster.standing(index).is_some_and(|(is_ready, _)| is_ready));
            let routed =
                ready.filter_map(|(&index, it)| Some(proxy::Worker { index, address: lock(&it.held).address? }));
            proxies.route(routed.collect(), *is_dismissed);
        }
    }
}

impl Crew {
    pub fn new(name: String) -> Arc<Self> {
        Arc::new(Self { name, state: Mutex::default(), changed: Notify::new() })
    }

    pub fn change(&self, change: impl FnOnce(&mut Roster, Instant)) {
        change(&mut lock(&self.state).roster, Instant::now());
        self.changed.notify_one();
    }

    /// Keeps an index for a worker of a daemon that was killed, until that has gone.
    pub fn outlast(self: &Arc<Self>, index: u32, leftover: Leftover, template: &Template) {
        if lock(&self.state).workers.contains_key(&index) {
            return;
        }
        // One behind a door has lost its requests, and gets no more.
        let patience = template.spec.stop_timeout.map(|period| period.0).or(template.is_served.then_some(GRACE));
        let (crew, ended) = (self.clone(), leftover.outlast(template.stop_signal(), patience));
        self.change(|roster, now| roster.leave(now, index, !template.is_served));
        tokio::spawn(async move {
            ended.await;
            crew.forget(index);
        });
    }

    /// Closes the door, and stops every worker once it has finished.
    pub fn dismiss(&self) {
        let state = &mut *lock(&self.state);
        (state.door, state.is_dismissed, state.roster.count) = (None, true, 0);
        // After an upgrade, there may have been no orders yet.
        state.roster.template =
            state.roster.template.take().or(state.workers.values().next().map(|it| it.template.clone()));
        self.changed.notify_one();
    }

    /// Routes to the workers that are already there, as after an upgrade.
    pub fn open(&self, front: FrontDoor) {
        let State { roster, workers, door, refused, .. } = &mut *lock(&self.state);
        for (index, worker) in workers {
            let held = &mut *lock(&worker.held);
            if let Some((address, (is_ready, _))) = held.address.zip(roster.standing(*index)) {
                held.routes.push_mut(front.door.attach(address)).set_ready(is_ready);
            }
        }
        (*door, *refused) = (Some(front.into()), 0);
    }

    pub fn observe(&self) -> Fleet {
        let (State { roster, workers, door, complaint, refused, .. }, now) = (&mut *lock(&self.state), Instant::now());
        complaint.take_if(|(since, _)| now >= *since + NOTICE);
        let total = door.as_ref().map_or(0, |front| front.door.meter.refused.load(Relaxed));
        let refusal =
            (std::mem::replace(refused, total) < total).then(|| Fault::new("the front door is refusing requests"));
        let mut wanted: Vec<_> =
            workers.iter().filter_map(|(&at, it)| Some((roster.standing(at)?.0, it.place))).collect();
        // During a roll there are more than were asked for.
        wanted.sort_by_key(|&(is_ready, _)| !is_ready);
        wanted.truncate(roster.count as usize);
        Fleet {
            trouble: roster.trouble(now).or(complaint.as_ref().map(|(_, fault)| fault.clone())).or(refusal),
            places: wanted.into_iter().map(|(_, place)| place).collect(),
            stopping: Some(roster.stopping()),
            door: door.clone(),
            lent: workers.values().map(|worker| worker.lent()).sum(),
            ..Fleet::new(roster.count, roster.ready())
        }
    }

    pub fn attach(&self, worker: &Worker, address: SocketAddr) {
        let (door, held) = (lock(&self.state).door.clone(), &mut *lock(&worker.held));
        held.address = Some(address);
        held.routes.extend(door.map(|front| front.door.attach(address)));
    }

    pub fn set_ready(&self, worker: &Worker, is_ready: bool) {
        lock(&worker.held).routes.iter().for_each(|route| route.set_ready(is_ready));
        self.change(|roster, now| roster.set_ready(now, worker.place.index, is_ready));
    }

    pub fn is_ready(&self, worker: &Worker) -> bool {
        lock(&self.state).roster.standing(worker.place.index).is_some_and(|(is_ready, _)| is_ready)
    }

    pub fn holds_requests(&self) -> bool {
        let State { door, proxies, .. } = &*lock(&self.state);
        door.as_ref().is_some_and(|front| front.door.meter.held.load(Relaxed) > 0)
            || proxies.as_ref().is_some_and(|proxies| proxies.shown().held > 0)
    }

    /// Whether the proxies are done with a worker. After an upgrade, that is not known until the crew has its orders.
    pub fn is_drained(&self, worker: &Worker) -> bool {
        let State { roster, proxies, .. } = &*lock(&self.state);
        !worker.template.is_served
            || (roster.template.is_some() && proxies.as_ref().is_none_or(|it| it.is_drained(worker.place.index)))
    }

    pub fn fleet(&self) -> String {
        lock(&self.state).fleet.clone()
    }

    /// The latest that was stated, or else a worker's own.
    pub fn stop_timeout(&self, own: &Template) -> Option<Duration> {
        lock(&self.state).roster.template.as_deref().unwrap_or(own).spec.stop_timeout.map(|period| period.0)
    }

    /// Says that work may have been lost.
    pub fn complain(&self, what: String) {
        journal::note(format_args!("{}: warning: {what}", self.name));
        lock(&self.state).complaint = Some((Instant::now(), Fault::new(what)));
    }

    pub fn forget(&self, index: u32) {
        lock(&self.state).workers.remove(&index);
        self.change(|roster, _| roster.gone(index));
    }
}
