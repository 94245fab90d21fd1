//! Keeps a workload running for each Autoscaler, and lets it act only where nothing else controls its target.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::autoscaler::{Autoscaler, Seen};
use super::cluster::Cluster;
use super::pods::Pod;
use super::reference::{Identity, RivalSpec};
use super::scale::Subresource;
use super::snapshots::Snapshots;
use super::spec::{self, Reach, Spec};
use super::watch::{self, AUTOSCALER, HPA, Key, Kind, Object, POD, SCALED_OBJECT, Update};
use crate::config::kubernetes::Servers;
use crate::io::blocking::lock;
use crate::io::journal;
use crate::store::Folder;
use crate::workload::{Definition, Mode, Registry};

pub struct Controller<'a> {
    cluster: Arc<Cluster>,
    servers: &'a Servers,
    folder: Option<Arc<Folder>>,
    registry: Registry,
    namespaces: BTreeMap<String, Namespace>,
    /// The namespaces in which something has changed.
    unsettled: BTreeSet<String>,
    arrivals: u64,
}

#[derive(Default)]
struct Namespace {
    autoscalers: BTreeMap<String, Entry>,
    /// What each HPA and ScaledObject controls.
    rivals: BTreeMap<(Kind, String), Identity>,
}

struct Entry {
    autoscaler: Arc<Autoscaler>,
    /// Creation times are whole seconds, so the order of arrival breaks a tie.
    seniority: (i64, u64),
    /// The target and mode of the last good spec.
    claim: Option<(Identity, Mode)>,
    /// The mode in which that spec is running, if it is.
    running: Option<Mode>,
}

/// Never ends.
pub async fn follow(controller: &RefCell<Controller<'_>>, cluster: &Cluster, namespace: Option<&str>) {
    let rivals = |kind| {
        let target = |object: Object<RivalSpec, IgnoredAny>| object.spec?.target();
        watch::follow(&cluster.api, kind, namespace, target, move |update| {
            cluster.note(kind, &update);
            controller.borrow_mut().update_rivals(kind, update);
            controller.borrow_mut().settle();
        })
    };
    let autoscalers = watch::follow(&cluster.api, AUTOSCALER, namespace, Seen::new, |update| {
        cluster.note(AUTOSCALER, &update);
        controller.borrow_mut().update_autoscalers(update);
        controller.borrow_mut().settle();
    });
    let pods = watch::follow(&cluster.api, POD, namespace, Pod::new, |update| {
        cluster.note(POD, &update);
        lock(&cluster.pods).update(update);
        controller.borrow_mut().settle();
    });
    tokio::join!(rivals(HPA), rivals(SCALED_OBJECT), autoscalers, pods);
}

impl<'a> Controller<'a> {
    pub fn new(cluster: Arc<Cluster>, servers: &'a Servers, folder: Option<Arc<Folder>>, registry: Registry) -> Self {
        let (namespaces, unsettled) = Default::default();
        Self { cluster, servers, folder, registry, namespaces, unsettled, arrivals: 0 }
    }

    /// Each workload saves its snapshot, if the term still lasts.
    pub async fn stop(mut self) {
        self.registry.retain(|_| false);
        self.registry.stop().await;
    }

    fn update_rivals(&mut self, kind: Kind, update: Update<Identity>) {
        match update {
            Update::All(all) => {
                let listed: BTreeSet<_> = all.iter().map(|((namespace, name), _)| (namespace, name)).collect();
                for (namespace, Namespace { rivals, .. }) in &mut self.namespaces {
                    let is_gone =
                        |(of, name): &(Kind, String), _: &mut _| *of == kind && !listed.contains(&(namespace, name));
                    if rivals.extract_if(.., is_gone).count() > 0 {
                        self.unsettled.insert(namespace.clone());
                    }
                }
                all.into_iter().for_each(|(key, target)| self.update_rivals(kind, Update::Put(key, target)));
            }
            Update::Put((namespace, name), target) => {
                let rivals = &mut self.namespaces.entry(namespace.clone()).or_default().rivals;
                if rivals.insert((kind, name), target.clone()) != Some(target) {
                    self.unsettled.insert(namespace);
                }
            }
            Update::Gone((namespace, name)) => {
                self.namespaces.entry(namespace.clone()).or_default().rivals.remove(&(kind, name));
                self.unsettled.insert(namespace);
            }
            Update::Lost(_) => {}
        }
    }

    fn update_autoscalers(&mut self, update: Update<Seen>) {
        match update {
            Update::All(mut all) => {
                let listed: BTreeSet<_> = all.iter().map(|(key, _)| key).collect();
                let known = self.namespaces.iter().flat_map(|(namespace, Namespace { autoscalers, .. })| {
                    autoscalers.keys().map(move |name| (namespace.clone(), name.clone()))
                });
                let gone: Vec<_> = known.filter(|key| !listed.contains(key)).collect();
                gone.iter().for_each(|key| self.remove(key));
                // Of two made in the same second, the one that an earlier leader chose stays in control.
                all.sort_by_cached_key(|(_, seen)| !seen.report().was_acting());
                all.into_iter().for_each(|(key, seen)| self.put(key, &seen));
            }
            Update::Put(key, seen) => self.put(key, &seen),
            Update::Gone(key) => self.remove(&key),
            Update::Lost(_) => {}
        }
    }

    fn entry(&mut self, (namespace, name): &Key) -> Option<&mut Entry> {
        self.namespaces.get_mut(namespace)?.autoscalers.get_mut(name)
    }

    fn remove(&mut self, (namespace, name): &Key) {
        if let Some(entry) = self.namespaces.get_mut(namespace).and_then(|known| known.autoscalers.remove(name)) {
            self.registry.retain(|running| running != entry.autoscaler.full_name);
            self.unsettled.insert(namespace.clone());
        }
    }

    fn read(&self, namespace: &str, json: &str) -> Result<Spec, String> {
        spec::read(json, &Reach { api: &self.cluster.api, servers: self.servers, namespace })
    }

    fn put(&mut self, key: Key, seen: &Seen) {
        let is_known = |entry: &Entry| entry.autoscaler.is(seen);
        let generation = |entry: &Entry| entry.autoscaler.shared().standing.generation;
        if self.entry(&key).is_some_and(|entry| is_known(entry) && generation(entry) == seen.generation) {
            return;
        }
        let spec = self.read(&key.0, &seen.spec);
        let target = spec.as_ref().ok().map(|spec| spec.target.identity());
        // What was learned of one target says nothing of another.
        let moves = |from: Option<Identity>| from.zip(target.as_ref()).is_some_and(|(from, to)| from != *to);
        let claimed = |entry: &Entry| entry.claim.clone().map(|(target, _)| target);
        let has_moved = self.entry(&key).is_some_and(|entry| moves(claimed(entry)));
        if has_moved || !self.entry(&key).is_some_and(|entry| is_known(entry)) {
            self.remove(&key);
            let saved = seen.saved();
            let earlier = saved.spec.as_deref().and_then(|json| Some((json, self.read(&key.0, json).ok()?)));
            let has_moved = has_moved || moves(earlier.as_ref().map(|(_, spec)| spec.target.identity()));
            let autoscaler =
                Autoscaler::new(self.cluster.clone(), key.clone(), seen, saved.state().filter(|_| !has_moved));
            self.arrivals += 1;
            let mut entry =
                Entry { autoscaler, seniority: (seen.created_s, self.arrivals), claim: None, running: None };
            if let Some((json, spec)) = earlier {
                entry.accept(json, &spec);
            }
            self.namespaces.entry(key.0.clone()).or_default().autoscalers.insert(key.1.clone(), entry);
        }

        let Some(entry) = self.entry(&key) else { return };
        let name = entry.autoscaler.full_name.clone();
        match &spec {
            Ok(spec) => {
                entry.accept(&seen.spec, spec);
                spec.warnings.iter().for_each(|warning| journal::note(format_args!("{name}: warning: {warning}")));
            }
            Err(problem) => journal::note(format_args!("{name}: error: {problem}")),
        }
        let is_refused = spec.is_err();
        let mut shared = entry.autoscaler.shared();
        (shared.standing.generation, shared.standing.refusal) = (seen.generation, spec.err());
        drop(shared);
        // Otherwise the status follows the workload's next turn.
        if is_refused {
            entry.autoscaler.report();
        }
        self.unsettled.insert(key.0);
    }

    /// Starts or edits each workload whose spec or mode has changed.
    fn settle(&mut self) {
        if self.unsettled.is_empty() || !self.cluster.every_watch_has_answered() {
            return;
        }
        let mut changed = Vec::new();
        for name in std::mem::take(&mut self.unsettled) {
            let Some(namespace) = self.namespaces.get_mut(&name) else { continue };
            changed.extend(namespace.settle());
            if namespace.autoscalers.is_empty() && namespace.rivals.is_empty() {
                self.namespaces.remove(&name);
            }
        }
        let among = changed.len() as u32;
        for (place, (autoscaler, mode)) in (0..).zip(changed) {
            let json = autoscaler.shared().spec.clone().unwrap_or_default();
            let Ok(Spec { target, policy, metrics, roster, .. }) = self.read(&autoscaler.namespace, &json) else {
                continue;
            };
            let name = autoscaler.full_name.clone();
            let files = self.folder.as_ref().zip(Folder::stem(&name).ok()).map(|(folder, stem)| folder.store(&stem));
            let target = Box::new(Subresource::new(autoscaler.clone(), target, roster));
            let store = Box::new(Snapshots { autoscaler, files });
            self.registry.apply(Definition { name, mode, policy, metrics, target }, store, place, among);
        }
    }
}

impl Namespace {
    /// Gives each target to one controller. Returns the Autoscalers that must now run, or run in another mode.
    fn settle(&mut self) -> Vec<(Arc<Autoscaler>, Mode)> {
        let rivals = self.rivals.iter().map(|((kind, name), target)| (target, (kind.name, name)));
        let mut holders: HashMap<_, _> = rivals.collect();
        let mut entries: Vec<_> = self.autoscalers.iter_mut().collect();
        entries.sort_by_key(|(_, entry)| entry.seniority);
        let mut changed = Vec::new();
        for (name, Entry { autoscaler, claim, running, .. }) in entries {
            let Some((target, wanted)) = &*claim else { continue };
            let holder = (*wanted == Mode::Act).then(|| *holders.entry(target).or_insert((AUTOSCALER.name, name)));
            let rival = holder.filter(|&holder| holder != (AUTOSCALER.name, name));
            // In shadow it goes on learning, and is ready to take over.
            let mode = if rival.is_some() { Mode::Shadow } else { *wanted };
            let mut shared = autoscaler.shared();
            shared.standing.rival = rival.map(|(kind, name)| format!("{kind} {name}"));
            shared.may_act = mode == Mode::Act;
            if running.replace(mode) != Some(mode) {
                changed.push((autoscaler.clone(), mode));
            }
        }
        changed
    }
}

impl Entry {
    fn accept(&mut self, json: &str, spec: &Spec) {
        (self.claim, self.running) = (Some((spec.target.identity(), spec.mode)), None);
        let mut shared = self.autoscaler.shared();
        (shared.spec, shared.standing.target) = (Some(json.into()), Some(spec.target.to_string()));
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.autoscaler.shared().is_retired = true;
    }
}
