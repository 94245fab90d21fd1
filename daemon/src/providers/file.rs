//! The workloads of a file, which SIGHUP reads again. Any fault refuses the whole file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use trimtab_config::spec::{Settings, Target};
use trimtab_config::{Error, Under};

use super::connect::Connector;
use super::document::Document;
use super::signals::Request;
use super::{Host, Provider, server_socket};
use crate::io::journal;
use crate::io::listeners::{Listeners, Purpose};
use crate::stores::Folder;
use crate::upgrade::{Trial, Upgrade};
use crate::workload::{Definition, Registry};

pub struct File {
    path: PathBuf,
    /// Each with the stem of its files' names.
    pub workloads: Vec<(String, Definition)>,
    /// The server's, and each door's or agent's.
    sockets: Vec<Purpose>,
}

impl Provider for File {
    fn load(document: Document) -> Result<(Settings, Self), String> {
        let (settings, (mut workloads, mut sockets)) = document.read(|node| {
            let (settings, specs) = document.workloads(node)?;
            let (mut connector, mut workloads, mut sockets) = (Connector::new(document.folder.clone()), vec![], vec![]);
            for (name, spec) in specs {
                let field = format!("workloads.{name}");
                let stem = Folder::stem(&name).map_err(Error::new).under(&field)?;
                let mut definition = connector.define(name, Arc::new(spec), None).under(&field)?;
                if let Some((key, address, _)) = definition.socket() {
                    let socket = Purpose::new(&definition.name, address);
                    if sockets.contains(&socket) {
                        return Err(Error::new("is another workload's too").under(key).under(&field));
                    }
                    sockets.push(socket);
                }
                workloads.push((stem, definition));
            }
            Ok((settings, (workloads, sockets)))
        })?;
        if server_socket(&settings).is_some_and(|server| sockets.contains(&server)) {
            return Err(format!("{}: listen: is a front door's or an agent's address too", document.path.display()));
        }
        sockets.extend(server_socket(&settings));
        workloads.shrink_to_fit();
        Ok((settings, Self { path: document.path, workloads, sockets }))
    }

    fn sockets(&self) -> &[Purpose] {
        &self.sockets
    }

    async fn run(self, host: Host) -> Result<Option<Upgrade>, String> {
        let Host { settings, folder, mut registry, view, mut signals, mut listeners, program, server } = host;
        let (path, folder) = (self.path.clone(), folder.ok_or("state: is required")?);
        tokio::spawn(folder.follow_holds(registry.holds.clone()));
        self.apply(&mut registry, &folder, &mut listeners)?;
        let obey = async |request| {
            if request == Request::Upgrade {
                let outcome = Trial::new(settings.state.clone(), &listeners).ask(&program).await;
                return is_taken("upgrade", outcome, &view.reload_failed);
            }
            let path = path.clone();
            let loaded = tokio::task::spawn_blocking(move || Self::load(Document::open(&path)?)).await;
            let outcome = loaded.unwrap_or_else(|panic| Err(panic.to_string())).and_then(|(edited, file)| {
                let fixed = |it: &Settings| (it.listen.clone(), it.access.clone(), it.state.clone());
                if fixed(&edited) != fixed(&settings) {
                    return Err("listen, hosts, expose and state can change only with a restart".to_owned());
                }
                file.apply(&mut registry, &folder, &mut listeners).map(|()| folder.set_limits(edited.limits))
            });
            if is_taken("reload", outcome, &view.reload_failed) {
                journal::note("reloaded");
            }
            false
        };
        let outcome = tokio::select! {
            is_upgrading = signals.until_stopped(obey) => Ok(is_upgrading),
            lost = folder.keep() => Err(lost),
        };
        if outcome == Ok(true) {
            registry.crews.is_handing_over.store(true, Ordering::Relaxed);
            registry.stop().await;
            server.finish().await;
            if !signals.is_stop_waiting() {
                return Ok(Some(Upgrade::new(program, listeners, registry.crews.clone())));
            }
        }
        drop(listeners);
        registry.stop().await;
        registry.crews.retain(|_| false);
        tokio::select! {
            () = registry.crews.ended() => {}
            () = signals.impatience() => registry.crews.kill(),
        }
        outcome.map(|_| None)
    }
}

fn is_taken(what: &str, outcome: Result<(), String>, has_failed: &std::sync::atomic::AtomicBool) -> bool {
    has_failed.store(outcome.is_err(), Ordering::Relaxed);
    let refuse = |problem: &String| {
        journal::note(format_args!("error: the {what} is refused, and nothing has changed: {problem}"));
    };
    outcome.inspect_err(refuse).is_ok()
}

impl File {
    fn apply(mut self, registry: &mut Registry, folder: &Folder, listeners: &mut Listeners) -> Result<(), String> {
        let held: Vec<_> = listeners.descriptors().into_iter().map(|(purpose, _)| purpose).collect();
        let opened = self.workloads.iter_mut().try_for_each(|(_, definition)| {
            let name = definition.name.clone();
            if let Some((key, address, place)) = definition.socket() {
                let listener = listeners.get(&Purpose::new(&name, address));
                *place = Some(listener.map_err(|error| format!("workloads.{name}.{key}: {error}"))?);
            }
            Ok(())
        });
        listeners.retain(if opened.is_ok() { &self.sockets } else { &held });
        opened.map_err(|error: String| format!("{}: {error}", self.path.display()))?;

        let specs: BTreeMap<_, _> = self.workloads.iter().map(|(_, it)| (it.name.as_str(), &it.spec)).collect();
        registry.retain(|name| specs.contains_key(name));
        registry.crews.retain(|name| specs.get(name).is_some_and(|spec| matches!(spec.target, Target::Processes(_))));
        self.workloads.iter().flat_map(|(_, definition)| definition.warnings()).for_each(journal::note);
        registry
            .apply(self.workloads.into_iter().map(|(stem, definition)| (definition, folder.store(&stem))).collect());
        Ok(())
    }
}
