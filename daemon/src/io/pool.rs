//! Connections to HTTP servers, shared by every source that names the same server.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http_body_util::Empty;
use hyper::Uri;
use hyper::body::Bytes;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use super::blocking::Limiter;
use super::file;

/// Enough for a group of workloads with a few sources each. The many connections that a stalled server causes are closed afterwards.
const MAX_IDLE: usize = 128;
/// The most bytes that are parsed before another workload has its turn.
const CHUNK: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CA_BYTES: usize = 4 << 20;

pub type Pool = Client<HttpsConnector<HttpConnector<Resolver>>, Empty<Bytes>>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Trust {
    /// Plain HTTP, which spares a small host the system's certificates.
    Nobody,
    System,
    File(PathBuf),
}

#[derive(Default)]
pub struct Pools {
    by_server: HashMap<(String, Trust), Arc<Pool>>,
    by_trust: HashMap<Trust, Arc<ClientConfig>>,
}

impl Pools {
    pub(super) fn for_server(&mut self, uri: &Uri, ca_file: Option<PathBuf>) -> Result<Arc<Pool>, String> {
        let trust = match (uri.scheme_str(), ca_file) {
            (Some("https"), ca_file) => ca_file.map_or(Trust::System, Trust::File),
            (_, None) => Trust::Nobody,
            (_, Some(_)) => return Err("needs an https URL".into()),
        };
        if !self.by_trust.contains_key(&trust) {
            self.by_trust.insert(trust.clone(), Arc::new(tls(&trust)?));
        }
        let tls = self.by_trust[&trust].clone();
        let server = uri.authority().map(ToString::to_string).unwrap_or_default();
        Ok(self.by_server.entry((server, trust)).or_insert_with(|| Arc::new(pool(tls))).clone())
    }
}

fn pool(tls: Arc<ClientConfig>) -> Pool {
    let mut tcp = HttpConnector::new_with_resolver(Resolver(Limiter::new(2)));
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(MAX_IDLE)
        .http1_max_buf_size(CHUNK)
        .build(HttpsConnector::from((tcp, tls)))
}

fn tls(trust: &Trust) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore::empty();
    match trust {
        Trust::Nobody => {}
        Trust::System => _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
        Trust::File(path) => {
            add_file(&mut roots, path).map_err(|error| format!("{}: {error}", path.display()))?;
        }
    }
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone")]
    let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

fn add_file(roots: &mut RootCertStore, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    for certificate in CertificateDer::pem_slice_iter(&file::read(path, MAX_CA_BYTES)?) {
        roots.add(certificate?)?;
    }
    if roots.is_empty() { Err("it holds no PEM certificate".into()) } else { Ok(()) }
}

/// The system's resolver, with a limiter for each server, so that one name that hangs holds up no other.
#[derive(Clone)]
pub struct Resolver(Limiter);

impl tower_service::Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let limiter = self.0.clone();
        Box::pin(async move { limiter.run(move || (name.as_str(), 0).to_socket_addrs()).await })
    }
}
