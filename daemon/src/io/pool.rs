//! Connections to HTTP servers, shared by every source that names the same server.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http_body_util::Full;
use hyper::Uri;
use hyper::body::Bytes;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tower_service::Service;

use super::blocking::Limiter;
use super::tls::{self, Files, Tls};

/// Enough for a group of workloads with a few sources each. The many connections that a stalled server causes are closed afterwards.
const MAX_IDLE: usize = 128;
/// The most bytes that are parsed before another workload has its turn.
const CHUNK: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Pool {
    pub client: Client<Connector, Full<Bytes>>,
    tls: Arc<Tls>,
}

/// A server with plain HTTP has no [`Files`].
#[derive(Default)]
pub struct Pools {
    by_server: HashMap<(String, Option<Files>), Arc<Pool>>,
    by_files: HashMap<Option<Files>, Arc<Tls>>,
}

impl Pools {
    pub(super) fn for_server(&mut self, uri: &Uri, files: Files) -> Result<Arc<Pool>, trimtab_config::Error> {
        let files = match uri.scheme_str() {
            Some("https") => Some(files),
            _ if files == Files::default() => None,
            _ => {
                let key = if files.ca.is_some() { "ca_file" } else { "cert_file" };
                return Err(trimtab_config::Error::new("needs an https URL").under(key));
            }
        };
        if !self.by_files.contains_key(&files) {
            self.by_files.insert(files.clone(), Arc::new(Tls::new(files.clone())?));
        }
        let tls = self.by_files[&files].clone();
        let server = uri.authority().map(ToString::to_string).unwrap_or_default();
        Ok(self
            .by_server
            .entry((server, files))
            .or_insert_with(|| Arc::new(Pool::new(tls, Resolver::System(Limiter::new(2)))))
            .clone())
    }
}

impl Pool {
    fn new(tls: Arc<Tls>, resolver: Resolver) -> Self {
        let mut tcp = HttpConnector::new_with_resolver(resolver);
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(MAX_IDLE)
            .http1_max_buf_size(CHUNK)
            .build(Connector { tcp, tls: tls.clone() });
        Self { client, tls }
    }

    /// One for a single one of the server's addresses.
    pub fn pinned(&self, address: SocketAddr) -> Self {
        Self::new(self.tls.clone(), Resolver::Pinned(address))
    }
}

/// Makes each connection with the certificates as they are now.
#[derive(Clone)]
pub struct Connector {
    tcp: HttpConnector<Resolver>,
    tls: Arc<Tls>,
}

impl Service<Uri> for Connector {
    type Response = <HttpsConnector<HttpConnector<Resolver>> as Service<Uri>>::Response;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let Self { tcp, tls } = self.clone();
        Box::pin(async move { HttpsConnector::from((tcp, tls.current().await?)).call(uri).await.map_err(tls::advise) })
    }
}

#[derive(Clone)]
pub enum Resolver {
    /// Each server has a limiter, so that one name that hangs holds up no other.
    System(Limiter),
    Pinned(SocketAddr),
}

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        match self.clone() {
            Self::System(limiter) => {
                Box::pin(async move { limiter.run(move || (name.as_str(), 0).to_socket_addrs()).await })
            }
            Self::Pinned(address) => Box::pin(std::future::ready(Ok(vec![address].into_iter()))),
        }
    }
}
