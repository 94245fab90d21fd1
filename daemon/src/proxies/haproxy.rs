//! HAProxy's statistics, as the page that another proxy would serve.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::SocketAddr;
use std::ops::Range;

use serde::Deserialize;
use trimtab::proxy::Page;
use trimtab_door::now_us;

use super::state::{Answer, Detail};
use crate::fault::Fault;

/// The columns that matter, of a frontend, a backend or a server.
#[derive(Deserialize)]
struct Row<'a> {
    #[serde(rename = "# pxname")]
    section: &'a str,
    svname: &'a str,
    /// For a backend, each request counts from when it is chosen, so those that are held or queued do too.
    scur: Option<u32>,
    stot: Option<u64>,
    qcur: Option<u32>,
    hrsp_2xx: Option<u64>,
    hrsp_3xx: Option<u64>,
    hrsp_4xx: Option<u64>,
    status: &'a str,
    agent_status: &'a str,
    addr: &'a str,
}

/// `ports` are the workers', and `before` is the page that this last gave for the same proxy.
pub fn read(
    table: &[u8],
    backend: &str,
    ports: &Range<u32>,
    address: SocketAddr,
    before: Option<Page>,
) -> Result<Answer, Fault> {
    let foreign = |_| Fault::new("the answer is not HAProxy's statistics: the URL must be that of `stats uri`");
    let (mut reader, mut record) = (csv::Reader::from_reader(table), csv::StringRecord::new());
    let headers = reader.headers().map_err(foreign)?.clone();
    let (mut whole, mut at_servers, mut checked) = (None, 0u32, BTreeSet::new());
    let Detail { mut busy, mut in_use, .. } = Detail::default();
    while reader.read_record(&mut record).map_err(foreign)? {
        let row: Row = record.deserialize(Some(&headers)).map_err(foreign)?;
        let requests = row.scur.unwrap_or(0);
        match row.svname {
            _ if row.section != backend => {}
            "FRONTEND" => {}
            "BACKEND" => {
                let served = [row.hrsp_2xx, row.hrsp_3xx, row.hrsp_4xx].into_iter().flatten();
                whole = Some((requests, row.stot.unwrap_or(0), served.fold(0, u64::saturating_add)));
            }
            _ => {
                at_servers = at_servers.saturating_add(requests);
                let port = row.addr.parse::<SocketAddr>().map_or(0, |address| address.port().into());
                if !ports.contains(&port) {
                    continue;
                }
                let is_checked = !row.agent_status.is_empty();
                checked.extend(is_checked.then_some(port));
                let is_out = ["DOWN", "DRAIN", "MAINT"].iter().any(|word| row.status.starts_with(word));
                in_use.extend((is_checked && !is_out).then_some(port - ports.start));
                let count = requests.saturating_add(row.qcur.unwrap_or(0));
                busy.extend((count > 0).then_some((port - ports.start, count)));
            }
        }
    }
    let (in_flight, arrived, served) =
        whole.ok_or_else(|| Fault::new(format!("the statistics have no backend {backend}")))?;
    let time_us = now_us();
    // It has only the count at this moment, so the mean is that of the polls.
    let busy_us = before.map_or(0, |it| it.busy_us + (time_us - it.time_us) * u64::from(in_flight.min(1 << 24)));
    let flaw = ports.clone().find(|port| !checked.contains(port)).map(|port| {
        Fault::new(format!(
            "backend {backend} needs a server with agent-check on port {port}, and `stats show-legends`"
        ))
    });
    let (id, held) =
        (BuildHasherDefault::<DefaultHasher>::default().hash_one(address), in_flight.saturating_sub(at_servers));
    Ok(Answer {
        page: Page { id, time_us, arrived, served, busy_us, in_flight, held, ..Page::default() },
        detail: Detail { busy, in_use, flaw },
    })
}
