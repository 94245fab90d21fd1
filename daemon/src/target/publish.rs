//! A fleet that something else scales, from the count in `/metrics` or `/status`.

use futures_util::future::{BoxFuture, join};

use super::{Fleet, MOST_REPLICAS, Target};
use crate::fault::Fault;
use crate::source::{Source, Value};

#[derive(Default)]
pub struct Publish {
    /// Without this, the published count is taken to have been carried out.
    requested: Option<Box<dyn Source>>,
    ready: Option<Box<dyn Source>>,
    published: u32,
}

impl Publish {
    pub fn new(requested: Option<Box<dyn Source>>, ready: Option<Box<dyn Source>>) -> Self {
        Self { requested, ready, published: 0 }
    }
}

impl Target for Publish {
    fn observe(&mut self) -> BoxFuture<'_, Result<Fleet, Fault>> {
        Box::pin(async {
            let (requested, ready) = join(count(&mut self.requested), count(&mut self.ready)).await;
            let requested = requested.map_err(|fault| fault.at("requested"))?.unwrap_or(self.published);
            let ready = ready.map_err(|fault| fault.at("ready"))?.unwrap_or(requested);
            Ok(Fleet::new(requested, ready))
        })
    }

    fn scale(&mut self, replicas: u32) -> BoxFuture<'_, Result<(), Fault>> {
        self.published = replicas;
        Box::pin(async { Ok(()) })
    }

    fn resume(&mut self, replicas: u32) {
        self.published = replicas;
    }
}

async fn count(source: &mut Option<Box<dyn Source>>) -> Result<Option<u32>, Fault> {
    let Some(source) = source else { return Ok(None) };
    let answer = source.read().await;
    match answer.value {
        Value::One(count) if count.fract() == 0.0 && count <= MOST_REPLICAS.into() => Ok(Some(count as u32)),
        _ => Err(answer.fault.unwrap_or_else(|| Fault::new("the value is not a whole number of replicas"))),
    }
}
