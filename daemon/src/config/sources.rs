//! The keys of each kind of source, and the source that they make.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::Context;
use super::values::{Texts, Words};
use crate::io::http::{Access, Credentials, Endpoint, Secret};
use crate::source::{self, Measure, Source};

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Spec {
    Prometheus(Box<Prometheus>),
    Scrape(Box<Scrape>),
    Json(Box<Json>),
    Command(Words),
}

/// Declares a source with the keys that all HTTP sources share. Serde's `flatten` would let unknown keys pass.
macro_rules! over_http {
    ($name:ident { $($field:tt)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($field)*
            token_file: Option<PathBuf>,
            username: Option<String>,
            password: Option<String>,
            password_file: Option<PathBuf>,
            ca_file: Option<PathBuf>,
            #[serde(default)]
            headers: BTreeMap<String, String>,
        }

        impl $name {
            fn endpoint(&self, url: &str, context: &mut Context) -> Result<Endpoint, String> {
                let file = |path: &Option<PathBuf>| path.as_ref().map(|path| context.folder.join(path));
                let passwords = [self.password.clone().map(Secret::Text), file(&self.password_file).map(Secret::File)];
                let credentials = credentials(file(&self.token_file), self.username.clone(), passwords)?;
                let access = Access { credentials, ca_file: file(&self.ca_file), headers: self.headers.clone() };
                Endpoint::new(url, access, context.timeout, context.pools)
            }
        }
    };
}

over_http!(Prometheus {
    url: String,
    query: String,
    #[serde(default)]
    per_replica: bool,
});

over_http!(Scrape {
    url: Texts,
    series: String,
    rate: Option<bool>,
    above: Option<f64>,
    #[serde(default)]
    per_replica: bool,
});

over_http!(Json {
    url: String,
    #[serde(default)]
    pointer: String,
});

#[cfg(feature = "kubernetes")]
over_http!(Server {
    url: String,
    namespaces: Option<Vec<String>>,
});

fn credentials(
    token_file: Option<PathBuf>,
    username: Option<String>,
    passwords: [Option<Secret>; 2],
) -> Result<Option<Credentials>, String> {
    match (token_file, username, passwords) {
        (None, None, [None, None]) => Ok(None),
        (Some(path), None, [None, None]) => Ok(Some(Credentials::Bearer(Secret::File(path)))),
        (Some(_), ..) => Err("token_file: cannot go with a username or a password".into()),
        (None, Some(username), [Some(password), None] | [None, Some(password)]) => {
            Ok(Some(Credentials::Basic { username, password }))
        }
        (None, ..) => Err("username: goes with either password_file or password".into()),
    }
}

impl Spec {
    pub fn build(self, context: &mut Context) -> Result<Box<dyn Source>, String> {
        match self {
            Self::Prometheus(spec) => spec.build(context).map_err(|problem| format!("prometheus.{problem}")),
            Self::Scrape(spec) => spec.build(context).map_err(|problem| format!("scrape.{problem}")),
            Self::Json(spec) => spec.build(context).map_err(|problem| format!("json.{problem}")),
            Self::Command(words) => {
                Ok(Box::new(source::Command { program: context.program(words), timeout: context.timeout }))
            }
        }
    }
}

fn query_url(base: &str, query: &str) -> Result<String, String> {
    /// Longer URLs are beyond what hyper and most proxies take, once the query is percent-encoded.
    const MOST_QUERY_BYTES: usize = 16 << 10;
    if !(1..=MOST_QUERY_BYTES).contains(&query.trim().len()) {
        return Err(format!("query: must have from 1 to {MOST_QUERY_BYTES} bytes"));
    }
    Ok(source::Prometheus::url(base, query))
}

impl Prometheus {
    fn build(&self, context: &mut Context) -> Result<Box<dyn Source>, String> {
        let endpoint = self.endpoint(&query_url(&self.url, &self.query)?, context)?;
        Ok(Box::new(source::Prometheus { endpoint, per_replica: self.per_replica }))
    }
}

#[cfg(feature = "kubernetes")]
impl Server {
    pub fn is_open_to(&self, namespace: &str) -> bool {
        self.namespaces.as_ref().is_none_or(|listed| listed.iter().any(|name| name == namespace))
    }

    pub fn ask(&self, query: &str, context: &mut Context) -> Result<Box<dyn Source>, String> {
        let endpoint = self.endpoint(&query_url(&self.url, query)?, context)?;
        Ok(Box::new(source::Prometheus { endpoint, per_replica: false }))
    }
}

impl Scrape {
    fn build(&self, context: &mut Context) -> Result<Box<dyn Source>, String> {
        let measure = Measure::of(self.rate, self.above)?;
        let urls = match &self.url {
            Texts::One(url) => std::slice::from_ref(url),
            Texts::List(urls) => urls,
        };
        let endpoints = urls.iter().map(|url| self.endpoint(url, context)).collect::<Result<_, _>>()?;
        Ok(Box::new(source::Scrape::new(endpoints, self.series.clone(), measure, self.per_replica)?))
    }
}

impl Json {
    fn build(&self, context: &mut Context) -> Result<Box<dyn Source>, String> {
        Ok(Box::new(source::Json::new(self.endpoint(&self.url, context)?, self.pointer.clone())?))
    }
}
