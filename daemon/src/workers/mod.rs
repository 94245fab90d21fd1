//! The worker processes that the daemon runs itself. They belong to no definition, so they outlive any edit or upgrade.

mod crew;
mod crews;
mod handover;
mod leftovers;
mod life;
mod ports;
mod roster;
mod supervisor;
mod template;
mod worker;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crew::Crew;
pub use crews::Crews;
pub use handover::Handover;
pub use template::Template;
use tokio::sync::Notify;

use crate::fleet::Fleet;
use crate::front_door::{Entrance, FrontDoor};
use crate::io::blocking::lock;
use crate::io::journal;
use crate::proxies::Proxies;

/// What a workload's definition asks of its crew.
pub struct Orders {
    pub template: Arc<Template>,
    pub entrance: Option<Entrance>,
}

/// A workload's hold on its crew, which stops when this is dropped. With the default nothing runs, as for a check.
#[derive(Default)]
pub struct Workers {
    /// And what wakes the workload's turn.
    crews: Option<(Arc<Crews>, Arc<Notify>)>,
    crew: Option<Arc<Crew>>,
}

impl Workers {
    pub const fn new(crews: Arc<Crews>, demand: Arc<Notify>) -> Self {
        Self { crews: Some((crews, demand)), crew: None }
    }

    /// What wakes the workload's turn.
    pub fn demand(&self) -> Option<Arc<Notify>> {
        self.crews.as_ref().map(|(_, demand)| demand.clone())
    }

    /// Runs `count` workers, and replaces those that differ from the orders. `fleet` is what the next daemon knows them by.
    pub async fn run(
        &mut self,
        name: &str,
        fleet: String,
        Orders { template, entrance }: &mut Orders,
        proxies: Option<Arc<Proxies>>,
        count: u32,
    ) {
        let Some((crews, demand)) = &self.crews else { return };
        let leftovers = if self.crew.is_none() { leftovers::find(&fleet).await } else { Default::default() };
        let crew = self.crew.insert(crews.get(name));
        for (index, leftover) in leftovers {
            crew.outlast(index, leftover, template);
        }
        let (door, window) = {
            let state = &mut *lock(&crew.state);
            (state.fleet, state.is_dismissed, state.proxies) = (fleet, false, proxies);
            state.door.take_if(|_| entrance.is_none());
            (state.door.clone(), state.window)
        };
        if let Some(entrance) = entrance
            && let Some(listener) = entrance.listener.take()
        {
            let (settings, address) =
                (entrance.settings(demand.clone()), listener.local_addr().unwrap_or(entrance.address));
            let has_moved =
                door.as_ref().is_none_or(|front| std::mem::replace(&mut *lock(&front.address), address) != address);
            let opened = match door {
                Some(front) => {
                    front.door.configure(settings, listener);
                    Ok(())
                }
                None => crews.open(settings, listener, window).map(|door| crew.open(FrontDoor::new(door, address))),
            };
            match opened {
                Ok(()) if has_moved => journal::note(format_args!("{name}: the front door is http://{address}/")),
                Ok(()) => {}
                Err(error) => crew.complain(format!("the front door cannot be opened: {error}")),
            }
        }
        crew.change(|roster, now| roster.order(now, template.clone()));
        self.resize(count);
    }

    pub fn resize(&self, count: u32) {
        let crew = self.crew.as_ref().filter(|crew| !lock(&crew.state).is_dismissed);
        crew.inspect(|crew| crew.change(|roster, _| roster.count = count));
    }

    pub fn fleet(&self) -> Option<Fleet> {
        self.crew.as_deref().map(Crew::observe)
    }

    /// Each worker may still finish its work.
    pub fn stop(&mut self) {
        let is_kept = self.crews.as_ref().is_some_and(|(crews, _)| crews.is_handing_over.load(Relaxed));
        self.crew.take().filter(|_| !is_kept).inspect(|crew| crew.dismiss());
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.stop();
    }
}
