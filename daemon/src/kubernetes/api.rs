//! Requests to the API server: each within a time, a bounded number at once, and fewer while it is away.

use std::sync::Arc;
use std::time::Duration;

use hyper::header::{ACCEPT, CONTENT_TYPE};
use hyper::{Method, Request};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;
use trimtab_config::HumanDuration;

use crate::fault::Fault;

/// The name in `managedFields`, and of the source of Events.
pub const MANAGER: &str = "trimtabd";
/// For a write, or a read of one object.
pub const TIMEOUT: Duration = Duration::from_secs(5);
/// How often a conditional write is tried. A workload's version changes with each pod that starts.
pub const ATTEMPTS: usize = 5;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// With its jitter and the default interval, decisions resume within 30 s of an outage's end.
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const MAX_MESSAGE_CHARS: usize = 400;

/// Requests of one kind wait only for each other, so an API that hangs holds up no other.
#[derive(Clone, Copy)]
pub enum Queue {
    Lease,
    Scale,
    ResourceMetrics,
    ExternalMetrics,
    Status,
    Events,
}

/// How many requests of each [`Queue`] run at once. Each takes a connection.
const WIDTHS: [usize; 6] = [1, 32, 64, 64, 8, 4];

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
    queues: Arc<[Semaphore; WIDTHS.len()]>,
}

pub struct Failure {
    /// The HTTP status, if there was an answer.
    pub code: Option<u16>,
    pub fault: Fault,
}

impl Failure {
    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    pub fn of(error: &kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            return Fault::caused("the API server did not answer", error).into();
        };
        let message: String = status.message.chars().take(MAX_MESSAGE_CHARS).collect();
        Self { code: Some(status.code), fault: Fault::new(format!("the API answered {}: {message}", status.code)) }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { code: None, fault }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        failure.fault
    }
}

impl Api {
    pub async fn connect() -> Result<Self, String> {
        super::client::connect().await.map(Self::new)
    }

    pub(super) fn new(client: kube::Client) -> Self {
        Self { client, queues: Arc::new(WIDTHS.map(Semaphore::new)) }
    }

    pub async fn get<T: DeserializeOwned>(&self, queue: Queue, path: &str, timeout: Duration) -> Result<T, Failure> {
        within(timeout, async { self.permit(queue).await.send(Method::GET, path, Vec::new()).await }).await
    }

    /// Waits for a place in the queue, so that a writer can look at its term last of all.
    pub async fn permit(&self, queue: Queue) -> Permit<'_> {
        let place = self.queues[queue as usize].acquire().await.expect("a queue is never closed");
        Permit { client: &self.client, _place: place }
    }
}

pub struct Permit<'a> {
    client: &'a kube::Client,
    _place: SemaphorePermit<'a>,
}

impl Permit<'_> {
    pub async fn create<T: DeserializeOwned>(self, path: &str, object: String) -> Result<T, Failure> {
        self.write(Method::POST, path, object).await
    }

    /// A merge patch, which is refused unless the object is still at `version`.
    pub async fn patch<T: DeserializeOwned>(self, path: &str, version: &str, mut patch: Value) -> Result<T, Failure> {
        patch["metadata"]["resourceVersion"] = version.into();
        self.patch_any(path, patch).await
    }

    /// A merge patch of whichever version there is.
    pub async fn patch_any<T: DeserializeOwned>(self, path: &str, patch: Value) -> Result<T, Failure> {
        let body = patch.to_string();
        drop(patch);
        self.write(Method::PATCH, path, body).await
    }

    async fn write<T: DeserializeOwned>(self, method: Method, path: &str, body: String) -> Result<T, Failure> {
        let path = format!("{path}?fieldManager={MANAGER}");
        within(TIMEOUT, self.send(method, &path, body.into())).await
    }

    async fn send<T: DeserializeOwned>(self, method: Method, path: &str, body: Vec<u8>) -> Result<T, Failure> {
        let kind = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header(ACCEPT, "application/json");
        let request = request.header(CONTENT_TYPE, kind).body(body);
        let request = request.map_err(|error| Fault::caused("the request cannot be made", &error))?;
        // On the heap, so that each waiting workload does not hold room for it.
        let text = Box::pin(self.client.request_text(request)).await.map_err(|error| Failure::of(&error))?;
        serde_json::from_str(&text).map_err(|error| Fault::caused("the API's answer is not understood", &error).into())
    }
}

pub async fn within<T>(timeout: Duration, call: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late = |_| Err(Fault::new(format!("the API did not answer within {}", HumanDuration(timeout))).into());
    tokio::time::timeout(timeout, call).await.unwrap_or_else(late)
}

/// Pauses that double.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn next_pause(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
        // Up to a quarter more, so that those who failed together do not return together.
        self.0 + self.0 / 4 * u32::from(random() as u8) / 256
    }
}

pub fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}

/// A read that is made again and again. While the server is away, it repeats its fault for a time without asking.
pub struct Poller {
    api: Api,
    queue: Queue,
    timeout: Duration,
    backoff: Backoff,
    resting: Option<(Instant, Fault)>,
}

impl Poller {
    pub fn new(api: &Api, queue: Queue, timeout: Duration) -> Self {
        Self { api: api.clone(), queue, timeout, backoff: Backoff::default(), resting: None }
    }

    pub async fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T, Fault> {
        if let Some((_, fault)) = self.resting.as_ref().filter(|(until, _)| Instant::now() < *until) {
            return Err(fault.clone());
        }
        let outcome = self.api.get(self.queue, path, self.timeout).await;
        match &outcome {
            Err(Failure { code: None | Some(429 | 500..), fault }) => {
                self.resting = Some((Instant::now() + self.backoff.next_pause(), fault.clone()));
            }
            _ => (self.backoff, self.resting) = (Backoff::default(), None),
        }
        Ok(outcome?)
    }
}

/// As much of an object as a conditional write needs.
#[derive(serde::Deserialize)]
pub struct Versioned {
    pub metadata: Version,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub resource_version: String,
    #[serde(default)]
    pub uid: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit() {
        let mut backoff = Backoff::default();
        for least_ms in [500, 1000, 2000, 4000, 5000, 5000] {
            assert!((least_ms..=least_ms * 5 / 4).contains(&backoff.next_pause().as_millis()));
        }
    }
}
