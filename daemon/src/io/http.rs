//! An HTTP GET with credentials, within a time and a size.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{ACCEPT, AUTHORIZATION, HeaderName, HeaderValue, USER_AGENT};
use hyper::{Request, Uri};
use trimtab_config::spec::{Credentials, Http, Secret};
use trimtab_config::{Error, HumanDuration, Under};

use super::blocking::Limiter;
use super::file;
use super::pool::{Pool, Pools};
use crate::fault::Fault;

const MAX_SECRET_BYTES: usize = 64 << 10;
/// How much of a refusal is read, for the reason that it gives.
const MAX_REFUSAL_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Endpoint {
    pool: Arc<Pool>,
    uri: Uri,
    headers: Vec<(HeaderName, HeaderValue)>,
    credentials: Option<Credentials>,
    secret_files: Limiter,
    timeout: Duration,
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
        let ca_file = http.ca_file.as_ref().map(|path| folder.join(path));
        Ok(Self {
            headers: http.headers.iter().map(header).collect::<Result<_, _>>().under("headers")?,
            pool: pools.for_server(&uri, ca_file).map_err(Error::new).under("ca_file")?,
            credentials,
            secret_files: Limiter::new(1),
            uri,
            timeout,
        })
    }

    /// The host and port, which is all of a URL that is ever shown.
    pub fn server(&self) -> &str {
        self.uri.authority().map_or("", |authority| authority.as_str())
    }

    /// The whole body of a successful answer.
    pub async fn get(&self, accept: &'static str, max_bytes: usize) -> Result<Vec<u8>, Fault> {
        let mut body = Vec::new();
        self.stream(accept, max_bytes, append_to(&mut body)).await?;
        Ok(body)
    }

    /// Gives the body of a successful answer to `take`, a chunk at a time.
    pub async fn stream(
        &self,
        accept: &'static str,
        max_bytes: usize,
        take: impl FnMut(&[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let outcome = tokio::time::timeout(self.timeout, self.exchange(accept, max_bytes, take)).await;
        let late = |_| Err(Fault::new(format!("no whole answer within {}", HumanDuration(self.timeout))));
        outcome.unwrap_or_else(late).map_err(|fault| fault.at(self.server()))
    }

    async fn exchange(
        &self,
        accept: &'static str,
        max_bytes: usize,
        take: impl FnMut(&[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut request = Request::new(http_body_util::Empty::new());
        *request.uri_mut() = self.uri.clone();
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("trimtabd/", env!("CARGO_PKG_VERSION"))));
        let mut secrets = Vec::new();
        if let Some(credentials) = &self.credentials {
            headers.insert(AUTHORIZATION, self.authorization(credentials, &mut secrets).await?);
        }
        for (name, value) in &self.headers {
            headers.insert(name, value.clone());
        }

        let response = self.pool.request(request).await.map_err(|error| Fault::caused("no answer", &error))?;
        let status = response.status();
        if status.is_success() {
            return read_body(response.into_body(), max_bytes, take).await;
        }
        let mut body = Vec::new();
        let _ = read_body(response.into_body(), MAX_REFUSAL_BYTES, append_to(&mut body)).await;
        // Prometheus and many others say why in this field.
        let refusal: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let in_headers =
            self.headers.iter().filter_map(|(_, value)| value.to_str().ok()).flat_map(str::split_whitespace);
        let in_query = self.uri.query().unwrap_or_default().split(['&', '=']);
        let secrets = secrets.iter().map(String::as_str).chain(in_headers).chain(in_query);
        Err(Fault::new(format!("answered {status}")).quoting(refusal["error"].as_str().unwrap_or_default(), secrets))
    }

    async fn authorization(&self, credentials: &Credentials, secrets: &mut Vec<String>) -> Result<HeaderValue, Fault> {
        let (scheme, proof) = match credentials {
            Credentials::Bearer(token) => ("Bearer", self.reveal(token).await?.trim().to_owned()),
            Credentials::Basic(username, password) => {
                let password = self.reveal(password).await?;
                let proof = BASE64_STANDARD.encode(format!("{username}:{password}"));
                secrets.push(password);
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
                let bytes = self.secret_files.run(move || file::read(&owned, MAX_SECRET_BYTES)).await;
                let bytes = bytes.map_err(|error| Fault::caused(format!("cannot read {}", path.display()), &error))?;
                Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
            }
        }
    }
}

fn append_to(body: &mut Vec<u8>) -> impl FnMut(&[u8]) -> Result<(), Fault> {
    |chunk| {
        body.extend_from_slice(chunk);
        Ok(())
    }
}

async fn read_body(
    mut body: Incoming,
    max_bytes: usize,
    mut take: impl FnMut(&[u8]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut length = 0;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Fault::caused("the answer broke off", &error))?;
        let chunk = frame.into_data().unwrap_or_default();
        length += chunk.len();
        if length > max_bytes {
            return Err(Fault::new(format!("the answer is larger than {} MiB", max_bytes >> 20)));
        }
        take(&chunk)?;
    }
    Ok(())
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
