//! Sources and servers, as the daemon's file writes them.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::error::{Error, Under, require};
use crate::spec::door::{self, USUAL_MAX_HELD};
use crate::spec::proxies::{Proxies, ProxyKind};
use crate::spec::source::{Combine, Credentials, Exporters, Http, Secret, Series, Server, Source};
use crate::spec::traffic::written::with_histogram;
use crate::spec::traffic::{Origin, Traffic};
use crate::spec::values::{Period, Words};

const MAX_URLS: usize = 1024;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum WrittenSource {
    Prometheus(Box<Prometheus>),
    Scrape(Box<Scrape>),
    Json(Box<Json>),
    #[serde(deserialize_with = "command")]
    Command(Command),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Command {
    run: Words,
    #[serde(default)]
    rate: bool,
}

/// A list alone stands for `run`.
fn command<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Command, D::Error> {
    struct Either;
    impl<'de> Visitor<'de> for Either {
        type Value = Command;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a command as a list such as [redis-cli, llen, mail], since no shell splits it")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, words: A) -> Result<Command, A::Error> {
            Ok(Command { run: Words::deserialize(SeqAccessDeserializer::new(words))?, rate: false })
        }

        fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Command, A::Error> {
            Command::deserialize(MapAccessDeserializer::new(keys))
        }
    }
    deserializer.deserialize_any(Either)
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
enum Urls {
    One(String),
    List(Vec<String>),
}

impl Default for Urls {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Urls {
    fn proxies(
        &self,
        kind: ProxyKind,
        retire_after: Option<Period>,
        http: impl Fn(&str) -> Result<Http, Error>,
    ) -> Result<Traffic, Error> {
        let Exporters::Urls(mut urls) = self.exporters(http)? else {
            return Err(Error::new("is a proxy's, so it has no {port} or {index}").under("url"));
        };
        urls.sort_by(|one, other| one.url.cmp(&other.url));
        urls.dedup();
        let Period(retire_after) = retire_after.unwrap_or(Period::seconds::<300>());
        Ok(Origin::Proxies(Proxies { urls, kind, retire_after }.into()).into())
    }

    fn exporters(&self, http: impl Fn(&str) -> Result<Http, Error>) -> Result<Exporters, Error> {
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

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum WrittenTraffic {
    Prometheus(Box<PrometheusTraffic>),
    Scrape(Box<ScrapeTraffic>),
    #[serde(deserialize_with = "door")]
    Listen(door::Written),
    #[serde(deserialize_with = "proxies")]
    Proxies(Box<SyncTraffic>),
    Haproxy(Box<HaproxyTraffic>),
}

/// An address alone stands for `address`.
fn door<'de, D: Deserializer<'de>>(deserializer: D) -> Result<door::Written, D::Error> {
    struct Either;
    impl<'de> Visitor<'de> for Either {
        type Value = door::Written;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an address and a port, such as 127.0.0.1:8080")
        }

        fn visit_str<E>(self, address: &str) -> Result<door::Written, E> {
            Ok(address.to_owned().into())
        }

        fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<door::Written, A::Error> {
            door::Written::deserialize(MapAccessDeserializer::new(keys))
        }
    }
    deserializer.deserialize_any(Either)
}

over_http!(#[derive(Default)] SyncTraffic {
    url: Urls,
    max_wait: Option<Period>,
    max_held: Option<u32>,
    retire_after: Option<Period>,
    advertise: Option<IpAddr>,
});

over_http!(HaproxyTraffic {
    url: Urls,
    backend: String,
    agent: Option<String>,
    retire_after: Option<Period>,
});

/// A URL or a list of them stands for `url`.
fn proxies<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<SyncTraffic>, D::Error> {
    struct Either;
    impl<'de> Visitor<'de> for Either {
        type Value = SyncTraffic;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a list of URLs, such as [http://127.0.0.1:8081/trimtab]")
        }

        fn visit_str<E>(self, url: &str) -> Result<SyncTraffic, E> {
            Ok(SyncTraffic { url: Urls::One(url.into()), ..SyncTraffic::default() })
        }

        fn visit_seq<A: SeqAccess<'de>>(self, urls: A) -> Result<SyncTraffic, A::Error> {
            let url = Urls::List(Vec::deserialize(SeqAccessDeserializer::new(urls))?);
            Ok(SyncTraffic { url, ..SyncTraffic::default() })
        }

        fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<SyncTraffic, A::Error> {
            SyncTraffic::deserialize(MapAccessDeserializer::new(keys))
        }
    }
    deserializer.deserialize_any(Either).map(Box::new)
}

with_histogram!(over_http, PrometheusTraffic { url: String });
with_histogram!(over_http, ScrapeTraffic { url: Urls });

impl WrittenTraffic {
    pub(super) fn check(self) -> Result<Traffic, Error> {
        match self {
            Self::Prometheus(given) => given
                .http(&given.url)
                .and_then(|http| given.traffic(Origin::Prometheus(Server::At(http))))
                .under("prometheus"),
            Self::Scrape(given) => {
                let exporters = given.url.exporters(|url| given.http(url));
                exporters.and_then(|exporters| given.traffic(Origin::Scrape(exporters))).under("scrape")
            }
            Self::Listen(given) => given.check().map(|door| Origin::Door(door.into()).into()).under("listen"),
            Self::Proxies(given) => {
                require(given.max_held != Some(0), "proxies.max_held", "must be at least 1")?;
                let (max_wait, max_held) = (given.max_wait.map(|it| it.0), given.max_held.unwrap_or(USUAL_MAX_HELD));
                let kind = ProxyKind::Sync { max_wait, max_held, advertise: given.advertise };
                given.url.proxies(kind, given.retire_after, |url| given.http(url)).under("proxies")
            }
            Self::Haproxy(given) => {
                let kind = ProxyKind::Haproxy { backend: given.backend.clone(), agent: given.agent.clone() };
                given.url.proxies(kind, given.retire_after, |url| given.http(url)).under("haproxy")
            }
        }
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

fn credentials(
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
