//! A turn that records nothing and changes nothing.

use std::time::Duration;

use tokio::time::sleep;
use trimtab::Error;

use super::definition::{Definition, Lasting};
use super::engine::Engine;
use super::status::Status;
use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::holds::Order;
use crate::io::clock;
use crate::sources::{Answer, Readings};
use crate::stores::{Recorded, Store};

/// What one turn would see and decide.
pub struct DryRun {
    /// Why the stored state cannot be used.
    pub state: Option<Fault>,
    pub readings: Readings,
    pub fleet: Result<Fleet, Fault>,
    pub status: Status,
}

pub async fn dry_run(definition: &mut Definition, mut store: Box<dyn Store>, order: Order) -> Result<DryRun, Error> {
    const BETWEEN_READS: Duration = Duration::from_secs(1);
    let (mut status, mut lasting) = (Status::new(&definition.name, false), Lasting::default());
    let (mut engine, damage) = Engine::start(clock::now(), &definition.spec, store.load().await, &mut status)?;
    lasting.follow_proxies(definition, "", None);
    let state = damage.or(engine.unread.clone());
    store.last_logged().await.inspect(|logged| engine.recall(logged));
    let (mut readings, mut fleet) = definition.read(&mut lasting, clock::now, engine.commanded, 0, false).await;
    if readings.values().any(Answer::awaits_second_read) {
        sleep(BETWEEN_READS).await;
        (readings, fleet) = definition.read(&mut lasting, clock::now, engine.commanded, 0, false).await;
    }
    engine.adapt(clock::now(), definition, &mut status);
    engine.obey(clock::now(), order, &mut status);
    if let Some((_, pending)) = engine.turn(clock::now(), &readings, &fleet, &mut status) {
        engine.recorded(pending, &Recorded::from(Ok(())), &mut status);
    }
    Ok(DryRun { state, readings, fleet, status })
}
