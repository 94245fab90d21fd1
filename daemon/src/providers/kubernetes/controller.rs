//! Keeps a workload running for each Autoscaler, and lets it act only where nothing else controls its target.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::de::IgnoredAny;
use tokio::sync::Notify;
use tokio::sync::watch::Sender;
use trimtab_config::spec::{self, Mode, Reference};
use trimtab_config::{Error, Under};

use super::reporter::{self, Message};
use super::status_store::StatusStore;
use super::{hold, leaderless, report};
use crate::io::blocking::lock;
use crate::io::journal;
use crate::kubernetes::autoscaler::{Admission, Autoscaler};
use crate::kubernetes::identity::{Identity, RivalSpec};
use crate::kubernetes::pods::Pod;
use crate::kubernetes::watch::{self, AUTOSCALER, HPA, Key, Kind, Object, POD, SCALED_OBJECT, Update};
use crate::kubernetes::{Cluster, Place};
use crate::providers::connect::Connector;
use crate::stores::{Folder, Store};
use crate::workload::{Registry, Status};

pub struct Controller<'a> {
    cluster: Arc<Cluster>,
    connector: &'a mut Connector,
    folder: Option<Arc<Folder>>,
    pub registry: &'a mut Registry,
    namespaces: BTreeMap<String, Namespace>,
    /// The namespaces in which something has changed.
    unsettled: BTreeSet<String>,
    arrivals: u64,
    /// Says that the folder may have files that no workload will remove.
    untidy: Arc<Notify>,
}

#[derive(Default)]
struct Namespace {
    autoscalers: BTreeMap<String, Entry>,
    /// What each HPA and ScaledObject controls.
    rivals: BTreeMap<(Kind, String), Identity>,
}

/// Dropping it ends the Autoscaler's reporter, and its right to act.
struct Entry {
    uid: String,
    admission: Sender<Admission>,
    reporter: reporter::Handle,
    /// Creation times are whole seconds, so the order of arrival breaks a tie.
    seniority: (i64, u64),
    accepted: Option<Accepted>,
    /// The mode in which that is running, if it is.
    running: Option<Mode>,
    hold: Option<Box<hold::Seen>>,
}

/// A good spec.
struct Accepted {
    workload: Arc<spec::Workload>,
    target: Identity,
}

/// Never ends.
pub async fn follow(controller: &RefCell<Controller<'_>>, cluster: &Cluster, namespace: Option<&str>) {
    let rivals = |kind| {
        let target = |object: Object<RivalSpec, IgnoredAny>| object.spec?.target();
        watch::follow(cluster, kind, namespace, target, move |update| {
            cluster.note(kind, &update);
            controller.borrow_mut().update_rivals(kind, update);
            controller.borrow_mut().settle();
        })
    };
    let autoscalers = watch::follow(cluster, AUTOSCALER, namespace, Autoscaler::new, |update| {
        cluster.note(AUTOSCALER, &update);
        controller.borrow_mut().update_autoscalers(update);
        controller.borrow_mut().settle();
    });
    let pods = watch::follow(cluster, POD, namespace, Pod::new, |update| {
        cluster.note(POD, &update);
        lock(&cluster.pods).update(update);
        controller.borrow_mut().settle();
    });
    tokio::join!(rivals(HPA), rivals(SCALED_OBJECT), autoscalers, pods, tidy(controller, namespace));
}

/// Removes the files of Autoscalers that were deleted while they did not run here. Only a list shows which those are.
async fn tidy(controller: &RefCell<Controller<'_>>, scope: Option<&str>) {
    let (folder, untidy) = (controller.borrow().folder.clone(), controller.borrow().untidy.clone());
    let Some(folder) = folder else { return };
    let is_wanted = |stem: &str| {
        let name = percent_encoding::percent_decode_str(stem).decode_utf8_lossy();
        let ours = name.split_once('/').filter(|&(namespace, _)| scope.is_none_or(|scope| scope == namespace));
        ours.is_none_or(|(namespace, name)| controller.borrow_mut().entry(&(namespace.into(), name.into())).is_some())
    };
    loop {
        untidy.notified().await;
        if let Err(error) = folder.retain(is_wanted).await {
            journal::note(format_args!("state: error: cannot remove the files of deleted Autoscalers: {error}"));
        }
    }
}

impl<'a> Controller<'a> {
    pub fn new(
        cluster: Arc<Cluster>,
        connector: &'a mut Connector,
        folder: Option<Arc<Folder>>,
        registry: &'a mut Registry,
    ) -> Self {
        let (namespaces, unsettled, untidy) = Default::default();
        Self { cluster, connector, folder, registry, namespaces, unsettled, arrivals: 0, untidy }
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

    fn update_autoscalers(&mut self, update: Update<Autoscaler>) {
        match update {
            Update::All(mut all) => {
                let listed: BTreeSet<_> = all.iter().map(|(key, _)| key).collect();
                let known = self.namespaces.iter().flat_map(|(namespace, Namespace { autoscalers, .. })| {
                    autoscalers.keys().map(move |name| (namespace.clone(), name.clone()))
                });
                let gone: Vec<_> = known.filter(|key| !listed.contains(key)).collect();
                gone.iter().for_each(|key| self.delete(key));
                // Of two made in the same second, the one that an earlier leader chose stays in control.
                all.sort_by_cached_key(|(_, object)| object.status().mode != Some(Mode::Act));
                all.into_iter().for_each(|(key, object)| self.put(key, &object));
                self.untidy.notify_one();
            }
            Update::Put(key, object) => self.put(key, &object),
            Update::Gone(key) => self.delete(&key),
            Update::Lost(_) => {}
        }
    }

    fn entry(&mut self, (namespace, name): &Key) -> Option<&mut Entry> {
        self.namespaces.get_mut(namespace)?.autoscalers.get_mut(name)
    }

    fn delete(&mut self, key: &Key) {
        let Some(entry) = self.entry(key) else { return };
        entry.admission.send_modify(|admission| admission.is_deleted = true);
        if entry.running.is_none() {
            self.untidy.notify_one();
        }
        self.remove(key);
    }

    fn remove(&mut self, (namespace, name): &Key) {
        if self.namespaces.get_mut(namespace).and_then(|known| known.autoscalers.remove(name)).is_some() {
            let workload = format!("{namespace}/{name}");
            self.registry.retain(|running| running != workload);
            self.registry.holds.set(&workload, None);
            self.unsettled.insert(namespace.clone());
        }
    }

    /// Refuses what the shared reader does, and what this daemon cannot connect, such as a server that it lacks.
    fn read(&mut self, (namespace, name): &Key, json: &str) -> Result<Accepted, Error> {
        let documents = spec::documents(json.as_bytes()).under("spec")?;
        let workload =
            Arc::new(spec::Autoscaler::workload(documents.first().ok_or_else(|| Error::new("spec: is empty"))?)?);
        let place = self.place(namespace, &Sender::default());
        self.connector.define(name.clone(), workload.clone(), Some(&place)).under("spec")?;
        let Reference { api_version, kind, name } = reference(&workload);
        Ok(Accepted { target: Identity::new(api_version, kind, name), workload })
    }

    fn place(&self, namespace: &str, admission: &Sender<Admission>) -> Place {
        Place { cluster: self.cluster.clone(), namespace: namespace.into(), admission: admission.subscribe() }
    }

    fn put(&mut self, key: Key, object: &Autoscaler) {
        self.admit(key.clone(), object);
        let (cluster, holds) = (self.cluster.clone(), self.registry.holds.clone());
        self.entry(&key).into_iter().for_each(|entry| hold::follow(&mut entry.hold, &key, object, &cluster, &holds));
    }

    fn admit(&mut self, key: Key, object: &Autoscaler) {
        if self.entry(&key).is_some_and(|entry| entry.uid != object.uid) {
            self.delete(&key);
        }
        let known = self.entry(&key);
        if let Some((entry, conditions)) = known.as_ref().zip(leaderless::marked(object)) {
            drop(entry.reporter.messages.send(Message::Marked(conditions)));
        }
        if known.is_some_and(|entry| entry.admission.borrow().generation == object.generation) {
            return;
        }
        // A line would be one of JSON that the user never saw.
        let present = self.read(&key, &object.spec).map_err(|error| error.at(None).to_string());
        // What was learned of one target says nothing of another.
        let moves = |from: Option<&Accepted>| {
            from.zip(present.as_ref().ok()).is_some_and(|(from, to)| from.target != to.target)
        };
        let has_moved = self.entry(&key).is_some_and(|entry| moves(entry.accepted.as_ref()));
        if has_moved || self.entry(&key).is_none() {
            self.remove(&key);
            let json = object.status().saved.spec;
            let earlier = json.as_ref().and_then(|json| self.read(&key, json).ok());
            let (admission, resumes) = (Sender::default(), !has_moved && !moves(earlier.as_ref()));
            let statuses = self.registry.statuses.clone();
            let reporter = reporter::spawn(self.place(&key.0, &admission), key.1.clone(), object, resumes, statuses);
            self.arrivals += 1;
            let (uid, seniority) = (object.uid.clone(), (object.created_s, self.arrivals));
            let mut entry = Entry { uid, admission, reporter, seniority, accepted: None, running: None, hold: None };
            json.zip(earlier).into_iter().for_each(|(json, earlier)| entry.accept(json, earlier));
            self.namespaces.entry(key.0.clone()).or_default().autoscalers.insert(key.1.clone(), entry);
        }

        let Some(entry) = self.entry(&key) else { return };
        let refusal = present.map(|accepted| entry.accept(object.spec.to_string(), accepted)).err();
        refusal.iter().for_each(|refusal| journal::note(format_args!("{}/{}: error: {refusal}", key.0, key.1)));
        entry.admission.send_modify(|now| (now.generation, now.refusal) = (object.generation, refusal));
        if entry.accepted.is_none() {
            // No workload runs, so this stands in until one replaces it.
            let mut status = Status::new(&format!("{}/{}", key.0, key.1), false);
            status.mode = object.mode();
            report::show_problems(&entry.admission.borrow(), &mut status);
            self.registry.statuses.insert(status);
        }
        self.unsettled.insert(key.0);
    }

    /// Starts or edits each workload whose spec or mode has changed.
    fn settle(&mut self) {
        if self.unsettled.is_empty() || !self.cluster.every_watch_has_answered() {
            return;
        }
        let mut changed = Vec::new();
        for namespace in std::mem::take(&mut self.unsettled) {
            let Some(mut known) = self.namespaces.remove(&namespace) else { continue };
            for (name, spec) in known.settle() {
                let (entry, name) = (&known.autoscalers[&name], format!("{namespace}/{name}"));
                let place = self.place(&namespace, &entry.admission);
                let files =
                    self.folder.as_ref().zip(Folder::stem(&name).ok()).map(|(folder, stem)| folder.store(&stem));
                // It was connected once when it was read, so this cannot fail.
                let Ok(definition) = self.connector.define(name, spec, Some(&place)) else { continue };
                definition.warnings().for_each(journal::note);
                let store: Box<dyn Store> = Box::new(StatusStore { reporter: entry.reporter.clone(), place, files });
                changed.push((definition, store));
            }
            if !known.autoscalers.is_empty() || !known.rivals.is_empty() {
                self.namespaces.insert(namespace, known);
            }
        }
        self.registry.apply(changed);
    }
}

impl Namespace {
    /// Gives each target to one controller. Returns the Autoscalers that must now run, or run in another mode.
    fn settle(&mut self) -> Vec<(String, Arc<spec::Workload>)> {
        let rivals = self.rivals.iter().map(|((kind, name), target)| (target, (kind.name, name)));
        let mut holders: HashMap<_, _> = rivals.collect();
        let mut entries: Vec<_> = self.autoscalers.iter_mut().collect();
        entries.sort_by_key(|(_, entry)| entry.seniority);
        let mut changed = Vec::new();
        for (name, Entry { admission, accepted, running, .. }) in entries {
            let Some(Accepted { workload, target }) = &*accepted else { continue };
            let holder =
                (workload.mode == Mode::Act).then(|| *holders.entry(target).or_insert((AUTOSCALER.name, name)));
            let rival = holder.filter(|&holder| holder != (AUTOSCALER.name, name));
            // In shadow it goes on learning, and is ready to take over.
            let mode = if rival.is_some() { Mode::Shadow } else { workload.mode };
            // Nobody need be woken: the target looks before each write, and the reporter after each turn.
            admission.send_if_modified(|admission| {
                (admission.rival, admission.may_act) =
                    (rival.map(|(kind, name)| format!("{kind} {name}")), mode == Mode::Act);
                false
            });
            if running.replace(mode) != Some(mode) {
                let mut workload = workload.clone();
                if workload.mode != mode {
                    Arc::make_mut(&mut workload).mode = mode;
                }
                changed.push((name.clone(), workload));
            }
        }
        changed
    }
}

impl Entry {
    fn accept(&mut self, json: String, accepted: Accepted) {
        let target = reference(&accepted.workload).to_string();
        self.admission.send_modify(|admission| (admission.spec, admission.target) = (Some(json), Some(target)));
        (self.accepted, self.running) = (Some(accepted), None);
    }
}

fn reference(workload: &spec::Workload) -> &Reference {
    let spec::Target::Scale(reference) = &workload.target else { unreachable!("an Autoscaler has no other target") };
    reference
}
