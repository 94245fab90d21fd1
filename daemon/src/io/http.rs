//! An HTTP request with credentials, within a time and a size.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, HeaderName, HeaderValue, TRANSFER_ENCODING, USER_AGENT};
use hyper::{Method, Request, Response, StatusCode, Uri};
use tokio::time::{Instant, timeout_at};
use trimtab_config::spec::{Credentials, Http, Secret};
use trimtab_config::{Error, HumanDuration, Under};

use super::blocking::Limiter;
use super::file;
use super::pool::{Pool, Pools};
use super::tls::Files;
use crate::fault::{self, Fault};

const MAX_SECRET_BYTES: usize = 64 << 10;
/// How much of a refusal is read, for the reason that it gives.
const MAX_REFUSAL_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Endpoint {
    pool: Arc<Pool>,
    uri: Uri,
    headers: Vec<(HeaderName, HeaderValue)>,
    login: Option<Arc<Login>>,
    timeout: Duration,
}

struct Login {
    credentials: Credentials,
    files: Limiter,
}

impl Endpoint {
    /// Paths start from `folder`. No error repeats the URL or a header's value, since either may hold a secret.
    pub fn new(http: &Http, folder: &Path, timeout: Duration, pools: &mut Pools) -> Result<Self, Error> {
        let (uri, in_url) = parse(&http.url).under("url")?;
        if in_url.is_some() && http.credentials.is_some() {
            return Err(Error::new("holds a user name, so there can be no other credentials").under("url"));
        }
        let header = |(name, value): (&String, &String)| match (name.parse(), value.parse()) {
            (Ok(name), Ok(value)) => Ok((name, value)),
            (Ok(_), Err(_)) => Err(Error::new("must be printable text on one line").under(name)),
            (Err(_), _) => Err(Error::new("a name may have no spaces, colons or the like")),
        };
        let mut credentials = http.credentials.clone().or(in_url);
        if let Some(Credentials::Bearer(Secret::File(path)) | Credentials::Basic(_, Secret::File(path))) =
            &mut credentials
        {
            *path = folder.join(&path);
        }
        let files = Files {
            ca: http.ca_file.as_ref().map(|path| folder.join(path)),
            client: http.client.as_deref().map(|(certificate, key)| (folder.join(certificate), folder.join(key))),
        };
        Ok(Self {
            headers: http.headers.iter().map(header).collect::<Result<_, _>>().under("headers")?,
            pool: pools.for_server(&uri, files)?,
            login: credentials.map(|credentials| Login { credentials, files: Limiter::new(1) }.into()),
            uri,
            timeout,
        })
    }

    /// Another URL of the same scheme, with this one's credentials and timeout.
    pub fn at(&self, url: &str) -> Result<Self, Fault> {
        Ok(Self { uri: parse(url).map_err(|error| Fault::new(format!("the URL {error}")))?.0, ..self.clone() })
    }

    /// Every address that the server's name has now.
    pub async fn addresses(&self, resolver: &Limiter) -> Result<Vec<SocketAddr>, Fault> {
        let host = self.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let port = self.uri.port_u16().unwrap_or(if self.uri.scheme_str() == Some("https") { 443 } else { 80 });
        if let Ok(ip) = host.parse() {
            return Ok(vec![SocketAddr::new(ip, port)]);
        }
        let found = async {
            let found = resolver.run(move || (host, port).to_socket_addrs()).await;
            found.map(Vec::from_iter).map_err(|error| Fault::new(error.to_string()))
        };
        self.by(Instant::now() + self.timeout, found).await.map_err(|fault| fault.at(self.server()))
    }

    /// The same URL, at one of those addresses.
    pub fn pinned(&self, address: SocketAddr) -> Self {
        Self { pool: self.pool.pinned(address).into(), ..self.clone() }
    }

    /// Any status and the whole body, for a PUT of `text` or else a GET. Its faults do not name the server.
    pub async fn exchange(&self, text: Option<String>, max_bytes: usize) -> Result<(StatusCode, Vec<u8>), Fault> {
        let (status, mut body) = self.send("text/plain", text, max_bytes, Instant::now() + self.timeout).await?;
        let whole = body.whole().await?;
        Ok((
            status,
            if status.is_success() { whole } else { body.without_secrets(&String::from_utf8_lossy(&whole)).into() },
        ))
    }

    pub const fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The host and port, which is all of a URL that is ever shown.
    pub fn server(&self) -> &str {
        self.uri.authority().map_or("", |authority| authority.as_str())
    }

    /// The whole body of a successful answer.
    pub async fn get(&self, accept: &'static str, max_bytes: usize) -> Result<Vec<u8>, Fault> {
        let read = async { self.open(accept, max_bytes, Instant::now() + self.timeout).await?.whole().await };
        read.await.map_err(|fault| fault.at(self.server()))
    }

    /// Gives the body of a successful answer to `take`, a chunk at a time.
    pub async fn stream(
        &self,
        accept: &'static str,
        max_bytes: usize,
        mut take: impl FnMut(&[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let read = async {
            let mut body = self.open(accept, max_bytes, Instant::now() + self.timeout).await?;
            while let Some(chunk) = body.chunk().await? {
                take(&chunk)?;
            }
            Ok(())
        };
        read.await.map_err(|fault: Fault| fault.at(self.server()))
    }

    /// The body of a successful answer, yet to be read. Its faults, and this one's, do not name the server.
    pub async fn open(&self, accept: &'static str, max_bytes: usize, deadline: Instant) -> Result<Body<'_>, Fault> {
        let (status, mut body) = self.send(accept, None, max_bytes, deadline).await?;
        if status.is_success() && status != StatusCode::PARTIAL_CONTENT {
            return Ok(body);
        }
        body.max_bytes = MAX_REFUSAL_BYTES;
        // Prometheus and many others say why in this field.
        let refusal = body.whole().await.unwrap_or_default();
        let refusal: serde_json::Value = serde_json::from_slice(&refusal).unwrap_or_default();
        let said = body.without_secrets(refusal["error"].as_str().unwrap_or_default());
        Err(Fault::new(format!("answered {status}")).quoting(&said, []))
    }

    async fn send(
        &self,
        accept: &'static str,
        text: Option<String>,
        max_bytes: usize,
        deadline: Instant,
    ) -> Result<(StatusCode, Body<'_>), Fault> {
        let mut secrets = Vec::new();
        let response = self.by(deadline, self.ask(accept, text, &mut secrets)).await?;
        let status = response.status();
        let has_end = [CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|name| response.headers().contains_key(name));
        let incoming = response.into_body();
        Ok((status, Body { endpoint: self, incoming, deadline, length: 0, max_bytes, has_end, secrets }))
    }

    async fn by<T>(&self, deadline: Instant, step: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        // A timeout alone lets a step pass that is always ready.
        let outcome = timeout_at(deadline, step).await.ok().filter(|_| Instant::now() < deadline);
        outcome.unwrap_or_else(|| Err(Fault::new(format!("no whole answer within {}", HumanDuration(self.timeout)))))
    }

    async fn ask(
        &self,
        accept: &'static str,
        text: Option<String>,
        secrets: &mut Vec<String>,
    ) -> Result<Response<Incoming>, Fault> {
        let method = if text.is_some() { Method::PUT } else { Method::GET };
        let mut request = Request::new(text.unwrap_or_default().into());
        (*request.method_mut(), *request.uri_mut()) = (method, self.uri.clone());
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("trimtabd/", env!("CARGO_PKG_VERSION"))));
        if let Some(login) = &self.login {
            headers.insert(AUTHORIZATION, login.authorization(secrets).await?);
        }
        for (name, value) in &self.headers {
            headers.insert(name, value.clone());
        }
        self.pool.client.request(request).await.map_err(|error| Fault::caused("no answer", &error))
    }
}

impl Login {
    async fn authorization(&self, secrets: &mut Vec<String>) -> Result<HeaderValue, Fault> {
        let (scheme, proof) = match &self.credentials {
            Credentials::Bearer(token) => ("Bearer", self.reveal(token).await?.trim().to_owned()),
            Credentials::Basic(username, password) => {
                let password = self.reveal(password).await?;
                let pair = format!("{username}:{password}");
                let proof = BASE64_STANDARD.encode(&pair);
                // Some services take a token for the name.
                secrets.extend([pair, password, username.clone()]);
                ("Basic", proof)
            }
        };
        let value = format!("{scheme} {proof}").parse().map_err(|_| Fault::new("the token is not one line of text"));
        secrets.push(proof);
        value
    }

    async fn reveal(&self, secret: &Secret) -> Result<String, Fault> {
        match secret {
            Secret::Text(text) => Ok(text.clone()),
            Secret::File(path) => {
                let owned = path.clone();
                let bytes = self.files.run(move || file::read(&owned, MAX_SECRET_BYTES)).await;
                let bytes = bytes.map_err(|error| Fault::caused(format!("cannot read {}", path.display()), &error))?;
                Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
            }
        }
    }
}

pub struct Body<'a> {
    endpoint: &'a Endpoint,
    incoming: Incoming,
    deadline: Instant,
    length: usize,
    max_bytes: usize,
    /// Whether its end can be told from a connection that broke.
    has_end: bool,
    /// Those of the credentials, as they were sent.
    secrets: Vec<String>,
}

impl Body<'_> {
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Fault> {
        let broke_off = |error| Fault::caused("the answer broke off", &error);
        let frame = async { self.incoming.frame().await.transpose().map_err(broke_off) };
        let Some(frame) = self.endpoint.by(self.deadline, frame).await? else { return Ok(None) };
        let chunk = frame.into_data().unwrap_or_default();
        self.length += chunk.len();
        match self.max_bytes >> 10 {
            _ if self.length <= self.max_bytes => Ok(Some(chunk)),
            kib @ ..1024 => Err(Fault::new(format!("the answer is larger than {kib} KiB"))),
            kib => Err(Fault::new(format!("the answer is larger than {} MiB", kib >> 10))),
        }
    }

    pub async fn whole(&mut self) -> Result<Vec<u8>, Fault> {
        let mut whole = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            whole.extend_from_slice(&chunk);
        }
        Ok(whole)
    }

    /// Refuses a body that may go on, unless the server has marked its end.
    pub fn check_end(&self, may_go_on: bool) -> Result<(), Fault> {
        let problem = "the answer may be cut off: it has no Content-Length, and does not end with a newline";
        if may_go_on && !self.has_end { Err(Fault::new(problem)) } else { Ok(()) }
    }

    /// What the server said, less whatever it repeats of the request that may be a secret.
    pub fn without_secrets(&self, said: &str) -> String {
        let Endpoint { uri, headers, .. } = self.endpoint;
        let values = headers.iter().filter_map(|(_, value)| value.to_str().ok());
        let in_headers = values.flat_map(|value| value.split([' ', ';', ',', '=']).chain([value]));
        let in_path = uri.path().split('/').filter(|part| !matches!(*part, "metrics" | "prometheus"));
        let pairs = uri.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with("query="));
        let in_query = pairs.flat_map(|pair| [pair, pair.split_once('=').map_or(pair, |(_, value)| value)]);
        let secrets = self.secrets.iter().map(String::as_str).chain([uri.path()]);
        fault::hide(said, secrets.chain(in_headers).chain(in_path).chain(in_query))
    }
}

/// The URL without its user name and password, and those as credentials.
fn parse(url: &str) -> Result<(Uri, Option<Credentials>), Error> {
    let wrong = || Error::new("must be like http://host:9090/path or https://host/path");
    let uri: Uri = url.trim().parse().map_err(|_| wrong())?;
    let (Some("http" | "https"), Some(authority)) = (uri.scheme_str(), uri.authority().cloned()) else {
        return Err(wrong());
    };
    let (user, server) = authority.as_str().rsplit_once('@').unzip();
    let server = server.unwrap_or(authority.as_str());
    // `Uri` takes a port that is not a number for none, and the request would go to port 80.
    if authority.host().is_empty() || (authority.port().is_none() && server != authority.host()) {
        return Err(wrong());
    }
    let credentials = user.map(|user| {
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (username, password) = user.split_once(':').unwrap_or((user, ""));
        Credentials::Basic(decoded(username), Secret::Text(decoded(password)))
    });
    let mut parts = uri.into_parts();
    parts.authority = Some(server.parse().map_err(|_| wrong())?);
    Ok((Uri::from_parts(parts).map_err(|_| wrong())?, credentials))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_in_the_url_becomes_credentials() {
        let (uri, credentials) = parse("https://me:p%40ss@[::1]:9090/a?b").unwrap();
        assert_eq!(uri, "https://[::1]:9090/a?b");
        let Some(Credentials::Basic(username, Secret::Text(password))) = credentials else { panic!() };
        assert_eq!((username.as_str(), password.as_str()), ("me", "p@ss"));
    }

    #[test]
    fn what_is_not_an_http_url_is_refused() {
        for url in
            ["localhost:9090", "/metrics", "file:///etc/passwd", "http://", "http://a:99999", "http://a:b/c@d", ""]
        {
            assert!(parse(url).is_err(), "{url}");
        }
    }
}
