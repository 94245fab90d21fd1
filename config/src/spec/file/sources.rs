//! Sources and servers, as the daemon's file writes them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::SeqAccess;
use serde::de::value::SeqAccessDeserializer;

use super::shorthand::{self, Shorthand};
use crate::error::{Error, Under, require};
use crate::spec::source::{Combine, Credentials, Exporters, Http, Secret, Series, Server, Source};
use crate::spec::values::Words;

const MAX_URLS: usize = 1024;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum WrittenSource {
    Prometheus(Box<Prometheus>),
    Scrape(Box<Scrape>),
    Json(Box<Json>),
    #[serde(deserialize_with = "shorthand::or_keys")]
    Command(Command),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Command {
    run: Words,
    #[serde(default)]
    rate: bool,
}

impl Shorthand for Command {
    const EXPECTED: &str = "a command as a list such as [redis-cli, llen, mail], since no shell splits it";

    fn from_list<'de, A: SeqAccess<'de>>(words: A) -> Option<Result<Self, A::Error>> {
        Some(Words::deserialize(SeqAccessDeserializer::new(words)).map(|run| Self { run, rate: false }))
    }
}

impl WrittenSource {
    pub(super) fn check(self) -> Result<Source, Error> {
        match self {
            Self::Prometheus(given) => given
                .http(&given.url)
                .and_then(|http| Source::prometheus(Server::At(http), given.query, given.per_replica, given.rate))
                .under("prometheus"),
            Self::Scrape(given) => given.check().under("scrape"),
            Self::Json(given) => {
                let is_pointer = given.pointer.is_empty() || given.pointer.starts_with('/');
                require(is_pointer, "json.pointer", "must begin with a slash, as in /queues/0/messages")?;
                Ok(Source::Json(given.http(&given.url).under("json")?, given.pointer).or_its_rate(given.rate))
            }
            Self::Command(Command { run, rate }) => Ok(Source::Command(run).or_its_rate(rate)),
        }
    }
}

/// Declares a type with the keys that all HTTP sources share. Serde's `flatten` would let unknown keys pass.
macro_rules! over_http {
    ($(#[$more:meta])* $name:ident { $($field:tt)* }) => {
        $(#[$more])*
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $($field)*
            token_file: Option<PathBuf>,
            username: Option<String>,
            password: Option<String>,
            password_file: Option<PathBuf>,
            ca_file: Option<PathBuf>,
            cert_file: Option<PathBuf>,
            key_file: Option<PathBuf>,
            #[serde(default)]
            headers: BTreeMap<String, String>,
        }

        impl $name {
            pub(super) fn http(&self, url: &str) -> Result<Http, Error> {
                let passwords = [self.password.clone().map(Secret::Text), self.password_file.clone().map(Secret::File)];
                let credentials = credentials(self.token_file.clone(), self.username.clone(), passwords)?;
                require(self.cert_file.is_some() || self.key_file.is_none(), "key_file", "goes with cert_file")?;
                let client =
                    self.cert_file.clone().map(|path| Box::new((path.clone(), self.key_file.clone().unwrap_or(path))));
                let (ca_file, headers) = (self.ca_file.clone(), self.headers.clone());
                Ok(Http { url: url.into(), credentials, ca_file, client, headers })
            }
        }
    };
}
pub(super) use over_http;

over_http!(Prometheus {
    url: String,
    query: String,
    #[serde(default)]
    per_replica: bool,
    rate: Option<bool>,
});

over_http!(Scrape {
    url: Urls,
    series: String,
    rate: Option<bool>,
    above: Option<f64>,
    combine: Option<Combine>,
    per_replica: Option<bool>,
});

over_http!(Json {
    url: String,
    #[serde(default)]
    pointer: String,
    #[serde(default)]
    rate: bool,
});

over_http!(SharedServer {
    pub url: String,
    pub namespaces: Option<Vec<String>>,
});

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a URL or a list of them")]
pub(super) enum Urls {
    One(String),
    List(Vec<String>),
}

impl Urls {
    pub(super) fn exporters(&self, http: impl Fn(&str) -> Result<Http, Error>) -> Result<Exporters, Error> {
        let urls = match self {
            Self::One(url) => std::slice::from_ref(url),
            Self::List(urls) => urls,
        };
        let problem = format!("must be one URL, or a list of at most {MAX_URLS}");
        require((1..=MAX_URLS).contains(&urls.len()), "url", problem)?;
        if urls.iter().any(|url| url.contains("{port}") || url.contains("{index}")) {
            require(urls.len() == 1, "url", "must be one URL if it has {port} or {index}")?;
            return http(&urls[0]).map(Exporters::Workers);
        }
        urls.iter().map(|url| http(url)).collect::<Result<_, _>>().map(Exporters::Urls)
    }
}

impl Scrape {
    fn check(&self) -> Result<Source, Error> {
        let exporters = self.url.exporters(|url| self.http(url))?;
        let of_workers = matches!(exporters, Exporters::Workers(_));
        require(
            !of_workers || self.per_replica != Some(false),
            "per_replica",
            "each worker gives a reading of its own",
        )?;
        let per_replica = self.per_replica.unwrap_or(of_workers);
        Ok(Source::Scrape(exporters, Series::new(&self.series, self.rate, self.above, self.combine, per_replica)?))
    }
}

pub(super) fn credentials(
    token_file: Option<PathBuf>,
    username: Option<String>,
    passwords: [Option<Secret>; 2],
) -> Result<Option<Credentials>, Error> {
    match (token_file, username, passwords) {
        (None, None, [None, None]) => Ok(None),
        (Some(path), None, [None, None]) => Ok(Some(Credentials::Bearer(Secret::File(path)))),
        (Some(_), ..) => Err(Error::new("cannot go with a username or a password").under("token_file")),
        (None, Some(username), [Some(password), None] | [None, Some(password)]) => {
            Ok(Some(Credentials::Basic(username, password)))
        }
        (None, ..) => Err(Error::new("goes with either password_file or password").under("username")),
    }
}
