//! `traffic`, as the daemon's file writes it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::SeqAccess;
use serde::de::value::SeqAccessDeserializer;

use super::shorthand::{self, Shorthand};
use super::sources::{Urls, credentials, over_http};
use crate::error::{Error, Under, require};
use crate::spec::door::{self, USUAL_MAX_HELD};
use crate::spec::proxies::{Proxies, ProxyKind};
use crate::spec::source::{Exporters, Http, Secret, Server};
use crate::spec::traffic::written::with_histogram;
use crate::spec::traffic::{Origin, Traffic};
use crate::spec::values::Period;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum WrittenTraffic {
    Prometheus(Box<PrometheusTraffic>),
    Scrape(Box<ScrapeTraffic>),
    #[serde(deserialize_with = "shorthand::or_keys")]
    Listen(door::Written),
    #[serde(deserialize_with = "shorthand::or_keys")]
    Proxies(Box<SyncTraffic>),
    Haproxy(Box<HaproxyTraffic>),
}

impl Shorthand for door::Written {
    const EXPECTED: &str = "an address and a port, such as 127.0.0.1:8080";

    fn from_text(address: &str) -> Option<Self> {
        Some(address.to_owned().into())
    }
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

impl Shorthand for Box<SyncTraffic> {
    const EXPECTED: &str = "a list of URLs, such as [http://127.0.0.1:8081/trimtab]";

    fn from_text(url: &str) -> Option<Self> {
        Some(SyncTraffic { url: Urls::One(url.into()), ..SyncTraffic::default() }.into())
    }

    fn from_list<'de, A: SeqAccess<'de>>(urls: A) -> Option<Result<Self, A::Error>> {
        let urls = Vec::deserialize(SeqAccessDeserializer::new(urls));
        Some(urls.map(|urls| SyncTraffic { url: Urls::List(urls), ..SyncTraffic::default() }.into()))
    }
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
}
